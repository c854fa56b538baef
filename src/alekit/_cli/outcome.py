"""The outcome and what else belongs to each row, from the columns that the flags name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alekit._cli.settings import Settings
from alekit._core.arrays import Array
from alekit._models.survival import survival_outcome
from alekit._reading.data_file import DataFile, narrowed
from alekit._support.checks import listing
from alekit._support.messages import note

_FEW_VALUES, _MOST_CLASSES = 10, 100
_MOST_SURVIVAL_TIMES = 300
_EVENTS = ("1", "1.0", "true", "yes", "y", "dead", "died", "death", "deceased", "event")
_CENSORINGS = ("0", "0.0", "false", "no", "n", "alive", "living", "censored")


@dataclass(frozen=True)
class Outcome:
    columns: list[str]
    rows: Any  # of the file, that have all those columns
    y: Any
    per_row: dict[str, Any]  # by the arguments of an Explainer

    def of(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that have an outcome."""
        return X[self.rows].reset_index(drop=True)


def read_outcome(
    data: DataFile, settings: Settings, as_levels: list[str], classes: Sequence[Any] = ()
) -> Outcome:
    """`classes` are a saved model's, which may be texts that look like numbers."""
    names = {
        role: data.find(f"--{role}", name)
        for role in (
            "target",
            "time",
            "event",
            "weights",
            "counts",
            "cluster",
            "exposure",
            "offset",
        )
        if (name := getattr(settings, role)) is not None
    }
    columns = list(names.values())
    if not columns:
        return Outcome([], slice(None), None, {})
    if len(set(columns)) < len(columns):
        flags = " and ".join(f"--{role}" for role in names)
        raise ValueError(f"{flags} must name different columns.")
    are_texts = classes and all(isinstance(label, str) for label in classes)
    texts = {names.get("target", ""): classes} if are_texts else None
    frame = data.read(columns, [*as_levels, names.get("cluster", "")], texts)
    rows = (frame.notna() & ~frame.isin([np.inf, -np.inf])).all(axis=1).to_numpy()
    if not rows.all():
        note(f"Left out {(~rows).sum():,} rows without a value for {listing(columns)}.")
    found = {role: frame[name][rows].infer_objects() for role, name in names.items()}

    y = None
    if "target" in found:
        y = pd.Series(narrowed(found["target"].to_numpy()), name=names["target"])
    elif "time" in found:
        y = survival_outcome(_amounts("--time", found["time"]), _events(found["event"]))
    amounts = {"weights": "sample_weight", "counts": "counts", "exposure": "exposure"}
    per_row = {
        key: _amounts(f"--{role}", found[role]) for role, key in amounts.items() if role in found
    }
    per_row |= {role: found[role].to_numpy() for role in ("cluster", "offset") if role in found}
    return Outcome(columns, rows, y, per_row)


def _amounts(flag: str, values: pd.Series) -> Array:
    if values.dtype.kind not in "fiu" or (values < 0).any():
        raise ValueError(f"{flag}: column {values.name!r} must hold numbers, none negative.")
    return np.asarray(values, float)


def _events(values: pd.Series) -> Array:
    words = values.astype(str).str.casefold()
    if not words.isin(_EVENTS + _CENSORINGS).all() or not words.isin(_EVENTS).any():
        raise ValueError(
            f"--event: column {values.name!r} must hold 1 or yes for an event, and 0 or no for a "
            f"censored row, with some events; it has {listing(values.unique(), 6)}. "
            "Recode it or, if those are labels of 0 and 1, give --no-value-labels."
        )
    return np.asarray(words.isin(_EVENTS))


def task_and_outcome(y: Any, settings: Settings, as_levels: bool) -> tuple[str, Any]:
    """Return what kind of built-in model to fit, and y as that model takes it."""
    if settings.target is None:
        return "survival", _coarse_times(y) if settings.fit == "forest" else y
    if y.nunique() < 2:
        raise ValueError(f"--target: column {y.name!r} does not vary, so it cannot be predicted.")
    implied = "regression" if settings.exposure else "classification" if as_levels else None
    if (settings.task or implied or _plain_task(y)) == "regression":
        if y.dtype.kind not in "fiub":
            raise ValueError(f"A regression needs numbers, but {y.name!r} holds {y[0]!r}.")
        return "regression", y.astype(float)
    if y.nunique() > min(_MOST_CLASSES, max(len(y) / 2, 2)):
        raise ValueError(
            f"--target: column {y.name!r} has {y.nunique():,} different values, such as "
            f"{y[0]!r}: too many for classes. Choose another column, or make it numbers."
        )
    return "classification", y if y.dtype.kind in "iub" else y.astype(str)


def _plain_task(y: pd.Series) -> str:
    if y.dtype.kind not in "fiu" or y.nunique() == 2:
        return "classification"
    if y.dtype.kind == "f" or y.nunique() > min(_FEW_VALUES, len(y) / 2):
        return "regression"
    raise ValueError(
        f"--target: the values of {y.name!r} ({listing(sorted(y.unique().tolist()))}) could be "
        "amounts or codes of classes. Give --task regression or --task classification."
    )


def _coarse_times(y: Array) -> Array:
    """A survival forest keeps a curve over all distinct times in every node, so bound them."""
    if len(np.unique(y["time"])) <= _MOST_SURVIVAL_TIMES:
        return y
    note(f"Rounded the times up to {_MOST_SURVIVAL_TIMES} quantiles, to keep the forest small.")
    knots = np.quantile(y["time"], np.linspace(0, 1, _MOST_SURVIVAL_TIMES), method="higher")
    return survival_outcome(knots[np.searchsorted(knots, y["time"])], y["event"])
