"""From the flags and the file to a model, its columns and its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._cli.model_file import Saved, load_model
from alekit._cli.model_inputs import model_inputs
from alekit._cli.outcome import Outcome, read_outcome, task_and_outcome
from alekit._cli.screening import check_known_levels, is_text, usable_columns, with_few_levels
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
    train: tuple[Any, ...] | None = None  # as an Explainer takes it
    validation: tuple[str, dict[str, float]] | None = None  # how it was scored, and the scores


def set_up(data: DataFile, training: DataFile | None, settings: Settings) -> Problem:
    named = Named(
        data.find_all("--features", settings.features),
        data.find_all("--categorical", settings.categorical),
        settings.by and data.find("--by", settings.by),
        _named_pairs(data, settings.pairs),
    )
    if named.by in named.features:
        raise ValueError(f"{named.by!r} is both in --features and --by. Group by another column.")
    if training is not None and not (settings.target or settings.time):
        raise ValueError("--train is for fits and refits, which need --target.")
    saved = load_model(settings.model, settings.allow_pickle) if settings.model else None
    classes = adapt(saved.model).classes if saved else None
    outcome = read_outcome(data, settings, named.categorical, classes or ())
    excluded = data.find_all("--exclude", settings.exclude)
    candidates = [name for name in data.names if name not in (*outcome.columns, *excluded)]
    given = data, training, settings, named, outcome, candidates
    return _with_saved_model(saved, *given) if saved else _with_fitted_model(*given)


def _with_saved_model(
    saved: Saved,
    data: DataFile,
    training: DataFile | None,
    settings: Settings,
    named: Named,
    outcome: Outcome,
    candidates: list[str],
) -> Problem:
    if settings.needs_refits and not adapt(saved.model).refittable:
        raise ValueError(
            "This saved model does not record how to refit it, which null distributions and "
            "--bootstrap need. Give --p-values alone, and --no-refit for intervals."
        )
    X = _kept(model_inputs(saved, data, candidates, named.categorical), outcome)
    spelling = {data.find("--model", name): name for name in X}
    if settings.target and outcome.columns[0] in spelling:
        raise ValueError(
            f"--target {outcome.columns[0]!r} is an input of the model. Name its outcome."
        )
    if settings.exclude and not named.features:
        shown = [name for name in spelling if name in candidates and name != named.by]
        named = replace(named, features=shown)
    train = None
    if training is not None:
        own = read_outcome(training, settings, named.categorical, adapt(saved.model).classes or ())
        inputs = model_inputs(
            saved, training, training.find_all("--train", [*spelling]), named.categorical
        )
        train = _kept(inputs, own).set_axis(X.columns, axis=1), own.y, own.per_row
    return Problem(saved.model, X, outcome.y, outcome.per_row, named.within(spelling), train)


def _with_fitted_model(
    data: DataFile,
    training: DataFile | None,
    settings: Settings,
    named: Named,
    outcome: Outcome,
    candidates: list[str],
) -> Problem:
    from alekit._cli.fitting import Fitting

    files = [data] if training is None else [data, training]
    outcomes = [outcome, *(read_outcome(own, settings, named.categorical) for own in files[1:])]
    frames = list(map(_kept, _read_alike(files, candidates, named.categorical), outcomes))
    kept = [*data.find_all("--keep", settings.keep), *named.asked_about, *named.categorical]
    usable = usable_columns(frames[-1], kept)
    frames = [X[usable] for X in frames]
    if training is not None:
        check_known_levels(frames[0], frames[1])
    frames = with_few_levels(frames, named.categorical)
    task, y = task_and_outcome(outcomes[-1].y, settings, outcome.columns[0] in named.categorical)
    named = named.within({name: name for name in frames[0]})
    if settings.classes and task != "classification":
        raise ValueError("--class needs a classifier. Remove it, or give --task classification.")
    X, per_row = frames[-1], outcomes[-1].per_row
    note(f"Fitting a {settings.fit} model ({task}); rows: {len(X):,}, columns: {X.shape[1]:,}.")
    fitting = Fitting.of(settings, task, X, np.asarray(y), per_row, named.categorical)
    model = fitting.fitted(slice(None))
    if training is None:
        return Problem(model, X, y, per_row, named, None, fitting.validation(model))
    own = (
        outcome.y.astype(y.dtype if y.dtype.kind in "fiub" else str)
        if settings.target
        else outcome.y
    )
    return Problem(model, frames[0], own, outcome.per_row, named, (X, y, per_row))


def _read_alike(
    files: list[DataFile], names: list[str], as_levels: list[str]
) -> list[pd.DataFrame]:
    """Read the same columns of each file. One that is text in any is text in all."""
    frames = []
    for file in files:
        own = [file.find("--train", name) for name in names]
        levels = [b for a, b in zip(names, own, strict=True) if a in as_levels]
        frames.append(file.read(own, levels).set_axis(names, axis=1))
    for name in names:
        if len({is_text(X[name]) for X in frames}) > 1:
            for file, X in zip(files, frames, strict=True):
                own_name = file.find("--train", name)
                texts = file.read([own_name], (), {own_name: ()})[own_name]
                X[name] = texts.astype(str).astype(object).mask(texts.isna())
    return frames


def _kept(X: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    return X[outcome.rows].reset_index(drop=True)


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
