"""Choose the columns for a built-in model, and fit it."""

import numpy as np
import pandas as pd

from alekit._cli.outcome import Outcome, read_outcome, task_and_outcome
from alekit._cli.problem import Named, Problem
from alekit._cli.screening import check_known_levels, is_text, usable_columns, with_few_levels
from alekit._cli.settings import Settings
from alekit._reading.data_file import DataFile
from alekit._support.messages import note


def with_fitted_model(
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
    frames = list(map(Outcome.of, outcomes, _read_alike(files, candidates, named.categorical)))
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
        return Problem(model, X, y, per_row, named, validation=fitting.validation(model))
    own = (
        outcome.y.astype(y.dtype if y.dtype.kind in "fiub" else str)
        if settings.target
        else outcome.y
    )
    return Problem(model, frames[0], own, outcome.per_row, named, train=(X, y, per_row))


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
