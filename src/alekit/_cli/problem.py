"""From the flags and the file to a model, its columns and its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._cli.model_file import load_model
from alekit._cli.model_inputs import model_inputs
from alekit._cli.outcome import Outcome, read_outcome, task_and_outcome
from alekit._cli.screening import usable_columns
from alekit._cli.settings import PAIR_CHOICES, Settings
from alekit._models.registry import adapt
from alekit._reading.data_file import DataFile
from alekit._support.checks import listing
from alekit._support.messages import note


@dataclass(frozen=True)
class Named:
    """The columns that the flags name."""

    features: list[str]
    categorical: list[str]
    by: str | None
    pairs: list[tuple[str, ...]]

    @property
    def asked_about(self) -> list[str]:
        paired = [name for pair in self.pairs for name in pair]
        return [*self.features, *paired, *filter(None, [self.by])]

    def within(self, spelling: dict[str, str]) -> "Named":
        """Return the names as the model's table spells them, or raise if it lacks one."""
        if lacking := [name for name in self.asked_about if name not in spelling]:
            raise ValueError(f"The model does not use {listing(lacking)}, so it has no effect.")
        return Named(
            [spelling[name] for name in self.features],
            [spelling[name] for name in self.categorical if name in spelling],
            self.by and spelling[self.by],
            [tuple(spelling[name] for name in pair) for pair in self.pairs],
        )


@dataclass(frozen=True)
class Problem:
    model: Any
    X: pd.DataFrame
    y: Any
    per_row: dict[str, Any]
    named: Named
    validation: tuple[str, dict[str, float]] | None = None  # how it was scored, and the scores


def set_up(data: DataFile, settings: Settings) -> Problem:
    named = Named(
        data.find_all("--features", settings.features),
        data.find_all("--categorical", settings.categorical),
        settings.by and data.find("--by", settings.by),
        _named_pairs(data, settings.pairs),
    )
    if named.by in named.features:
        raise ValueError(f"{named.by!r} is both in --features and --by. Group by another column.")
    outcome = read_outcome(data, settings, named.categorical)
    excluded = data.find_all("--exclude", settings.exclude)
    candidates = [name for name in data.names if name not in (*outcome.columns, *excluded)]
    make = _with_fitted_model if settings.model is None else _with_saved_model
    return make(data, settings, named, outcome, candidates)


def _with_saved_model(
    data: DataFile, settings: Settings, named: Named, outcome: Outcome, candidates: list[str]
) -> Problem:
    assert settings.model is not None
    model = load_model(settings.model, settings.allow_pickle)
    if settings.needs_refits and not adapt(model).refittable:
        raise ValueError(
            "This saved model does not record how to refit it, which null distributions and "
            "--bootstrap need. Give --p-values alone, and --no-refit for intervals."
        )
    X = model_inputs(model, data, candidates, named.categorical)[outcome.rows]
    spelling = {data.find("--model", name): name for name in X}
    if settings.target and outcome.columns[0] in spelling:
        raise ValueError(
            f"--target {outcome.columns[0]!r} is an input of the model. Name its outcome."
        )
    if settings.exclude and not named.features:
        shown = [name for name in spelling if name in candidates and name != named.by]
        named = replace(named, features=shown)
    return Problem(
        model, X.reset_index(drop=True), outcome.y, outcome.per_row, named.within(spelling)
    )


def _with_fitted_model(
    data: DataFile, settings: Settings, named: Named, outcome: Outcome, candidates: list[str]
) -> Problem:
    from alekit._cli.fitting import fit_model

    X = data.read(candidates, named.categorical)[outcome.rows].reset_index(drop=True)
    kept = [*data.find_all("--keep", settings.keep), *named.asked_about, *named.categorical]
    X = X[usable_columns(X, kept)]
    named = named.within({name: name for name in X})
    task, y = task_and_outcome(outcome.y, settings)
    if settings.classes and task != "classification":
        raise ValueError("--class needs a classifier. Remove it, or give --task classification.")
    note(f"Fitting a {settings.fit} model ({task}); rows: {len(X):,}, columns: {X.shape[1]:,}.")
    model, validation = fit_model(
        settings, task, X, np.asarray(y), outcome.per_row, named.categorical
    )
    return Problem(model, X, y, outcome.per_row, named, validation)


def _named_pairs(data: DataFile, given: Sequence[str]) -> list[tuple[str, ...]]:
    if len(given) == 1 and given[0] in PAIR_CHOICES:
        return []
    texts = [part for v in given for part in (v.split(",") if v.count(":") > 1 else [v])]
    return [_pair(data, text) for text in texts]


def _pair(data: DataFile, text: str) -> tuple[str, ...]:
    # A name may itself hold a colon.
    halves = [(text[:i], text[i + 1 :]) for i, character in enumerate(text) if character == ":"]
    if not halves:
        raise ValueError(f"--pairs takes {listing(PAIR_CHOICES)} or columns as A:B; got {text!r}.")
    pair = next((half for half in halves if set(half) <= set(data.names)), halves[0])
    return tuple(data.find("--pairs", name) for name in pair)
