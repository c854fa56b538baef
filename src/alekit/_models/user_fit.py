"""Refits through the user's own `fit=`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alekit._data.containers import take_rows
from alekit._models.adapter import Adapter, Training, repeated_rows
from alekit._models.functions import parameters_of
from alekit._models.registry import adapt

_PER_ROW = ("sample_weight", "exposure", "offset", "cluster")


@dataclass(frozen=True)
class UserFit:
    fit: Callable[..., Any]
    y: Any  # as the user gave it, so that a pandas outcome comes back as one
    labels: Any  # the index of a pandas X, by which `fit` may look up more about its rows

    def __call__(self, training: Training) -> Adapter:
        X, y, rows, weights = training.X, training.y, training.rows, training.sample_weight
        taken = parameters_of(self.fit)
        per_row = {name: getattr(training, name) for name in _PER_ROW if name in taken}
        if "offset" in taken and "exposure" not in taken:
            per_row["offset"] = training.total_offset
        options = {name: values for name, values in per_row.items() if values is not None}
        if weights is not None and "sample_weight" not in taken:
            repeats = repeated_rows(weights, "your fit function")
            X, y, rows = take_rows(X, repeats), y[repeats], rows[repeats]
            options = {name: values[repeats] for name, values in options.items()}
        index = None if self.labels is None else self.labels[rows]
        X, outcome = X if index is None else X.set_axis(index), y
        if isinstance(self.y, pd.Series | pd.DataFrame):
            outcome = self.y.iloc[rows].set_axis(range(len(rows)) if index is None else index)
        with _seeded_globals(training.seed):
            model = self.fit(X, outcome, **options)
        if model is None:
            raise TypeError("fit returned None. It must return the fitted model.")
        return adapt(model)


@contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """Make a fit that draws from a global generator repeatable, and restore that generator."""
    with ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng(devices=[]))
            torch.default_generator.manual_seed(seed)
        yield
