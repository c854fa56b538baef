"""From the flags and the file to a model, its columns and its outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alekit._cli.data_file import DataFile
from alekit._cli.messages import note
from alekit._cli.model_file import load_model, model_inputs
from alekit._cli.settings import Settings
from alekit._models.survival import survival_outcome
from alekit._support.checks import listing

_MOST_GUESSED_CLASSES, _MOST_CLASSES = 10, 100
_MOST_SURVIVAL_TIMES = 300
_EVENT_WORDS = {
    **dict.fromkeys(
        ("1", "1.0", "true", "yes", "y", "dead", "died", "death", "deceased", "event"), True
    ),
    **dict.fromkeys(("0", "0.0", "false", "no", "n", "alive", "living", "censored"), False),
}


@dataclass(frozen=True)
class Problem:
    model: Any
    X: pd.DataFrame
    y: Any
    weights: Any
    features: list[str]
    categorical: list[str]
    by: str | None
    score_kind: str | None = None
    scores: dict[str, float] | None = None


def set_up(data: DataFile, settings: Settings) -> Problem:
    roles = {
        role: data.find(f"--{role}", name)
        for role in ("target", "time", "event", "weights")
        if (name := getattr(settings, role)) is not None
    }
    if len(set(roles.values())) < len(roles):
        raise ValueError(
            f"{' and '.join(f'--{role}' for role in roles)} must name different columns."
        )
    features, excluded, categorical = (
        data.find_all(f"--{flag}", getattr(settings, flag))
        for flag in ("features", "exclude", "categorical")
    )
    by = settings.by and data.find("--by", settings.by)
    candidates = [name for name in data.names if name not in (*roles.values(), *excluded)]
    outcome = data.read(list(roles.values()), categorical).set_axis(list(roles), axis=1)
    is_known = outcome.replace([np.inf, -np.inf], np.nan).notna().all(axis=1).to_numpy()
    if roles and not is_known.all():
        note(f"Left out {(~is_known).sum():,} rows without a value for {listing(roles.values())}.")
    rows = is_known if roles else slice(None)
    outcome = outcome[rows].infer_objects()
    weights = outcome["weights"].to_numpy() if "weights" in roles else None

    if settings.model is not None:
        model = load_model(settings.model, settings.allow_pickle)
        X = model_inputs(model, data, candidates, categorical)[rows]
        # The model's own spelling of a name wins.
        own = {data.find("--model", name): name for name in X}
        features = [own.get(n, n) for n in features] or [
            own[n] for n in own if n not in (*excluded, by)
        ]
        y = _outcome(outcome, roles)
        return Problem(
            model,
            X,
            y,
            weights,
            features,
            [own.get(n, n) for n in categorical],
            own.get(by or "", by),
        )

    from alekit._cli.fitting import fit_model, usable_columns

    X = data.read(candidates, categorical)[rows]
    X = X[usable_columns(X, [*features, *categorical, *filter(None, [by])])]
    for name in (*features, *filter(None, [by])):
        if name not in X:
            raise ValueError(f"{name!r} is the outcome, the weights or excluded: it has no effect.")
    y, task = _outcome(outcome, roles), "survival"
    if "target" in roles:
        task = settings.task or _guess_task(y)
        y = _checked_target(y, task)
    elif settings.fit == "forest":
        y = _coarse_times(y)
    categorical = [name for name in categorical if name in X]
    note(f"Fitting a {settings.fit} model ({task}) to {len(X):,} rows and {X.shape[1]:,} columns.")
    if weights is not None and (weights.dtype.kind not in "fiu" or (weights < 0).any()):
        raise ValueError(
            f"--weights: column {roles['weights']!r} must hold numbers, none negative."
        )
    fitted = fit_model(
        settings.fit, task, X, np.asarray(y), weights, categorical, settings.seed, settings.jobs
    )
    features = features or [name for name in X if name != by]
    return Problem(
        fitted.model, X, y, weights, features, categorical, by, fitted.score_kind, fitted.scores
    )


def _outcome(outcome: pd.DataFrame, roles: dict[str, str]) -> Any:
    if "target" in roles:
        y = outcome["target"].rename(roles["target"])
        return (
            y.astype(np.int64)
            if y.dtype.kind == "f" and (y.abs() < 2**53).all() and not (y % 1).any()
            else y
        )
    if "time" not in roles:
        return None
    time, event = outcome["time"], outcome["event"].astype(str).str.casefold().map(_EVENT_WORDS)
    if time.dtype.kind not in "fiu" or (time < 0).any():
        raise ValueError(f"--time: column {roles['time']!r} must hold numbers, none negative.")
    if event.isna().any() or not event.any():
        raise ValueError(
            f"--event: column {roles['event']!r} must hold 1 or yes for an event, and 0 or "
            "no for a censored row, with some events; it has "
            f"{listing(outcome['event'].unique(), 6)}. Recode it."
        )
    return survival_outcome(time, event.astype(bool))


def _guess_task(y: pd.Series) -> str:
    is_few = y.dtype.kind in "iu" and y.nunique() <= min(_MOST_GUESSED_CLASSES, len(y) / 5)
    if is_few and y.nunique() > 2:
        note(
            f"Took the {y.nunique()} values of {y.name!r} as classes; else give --task regression."
        )
    return (
        "classification"
        if y.dtype.kind not in "fiu" or is_few or y.nunique() == 2
        else "regression"
    )


def _checked_target(y: pd.Series, task: str) -> pd.Series:
    if y.nunique() < 2:
        raise ValueError(
            f"--target: column {y.name!r} does not vary, so there is nothing to predict."
        )
    if task == "regression":
        if y.dtype.kind not in "fiub":
            raise ValueError(
                f"--task regression needs numbers, but {y.name!r} holds {y.iloc[0]!r}."
            )
        return y.astype(float)
    if y.nunique() > min(_MOST_CLASSES, max(len(y) / 2, 2)):
        raise ValueError(
            f"--target: column {y.name!r} has {y.nunique():,} different values, such as "
            f"{y.iloc[0]!r}: too many for classes. Choose another column, or make it numbers."
        )
    return y if y.dtype.kind in "iub" else y.astype(str)


def _coarse_times(y: Any) -> Any:
    """A survival forest keeps a curve over all distinct times in every node, so bound them."""
    if len(np.unique(y["time"])) <= _MOST_SURVIVAL_TIMES:
        return y
    note(f"Rounded the times up to {_MOST_SURVIVAL_TIMES} quantiles, to keep the forest small.")
    knots = np.quantile(y["time"], np.linspace(0, 1, _MOST_SURVIVAL_TIMES), method="higher")
    return survival_outcome(knots[np.searchsorted(knots, y["time"])], y["event"])
