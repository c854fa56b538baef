"""Refits through the user's own `fit=`."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alekit._data.containers import take_rows
from alekit._models.adapter import Adapter, Training, repeated_rows
from alekit._models.registry import adapt


@dataclass(frozen=True)
class UserFit:
    fit: Callable[..., Any]
    y: Any  # as the user gave it, so that a pandas outcome comes back as one

    def __call__(self, training: Training) -> Adapter:
        X, y, rows, weights = training.X, training.y, training.rows, training.sample_weight
        options = {}
        if weights is not None and "sample_weight" in inspect.signature(self.fit).parameters:
            options["sample_weight"] = weights
        elif weights is not None:
            repeats = repeated_rows(weights, "your fit function")
            X, y, rows = take_rows(X, repeats), y[repeats], rows[repeats]
        if isinstance(X, pd.DataFrame):
            X = X.reset_index(drop=True)
        outcome = y
        if isinstance(self.y, pd.Series | pd.DataFrame):
            outcome = self.y.iloc[rows].reset_index(drop=True)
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
