"""Choose the columns that a built-in model is fitted on."""

import re
from collections.abc import Collection

import pandas as pd

from alekit._support.checks import listing
from alekit._support.messages import note

_NAMED_ID = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^(index|rownames?)$)|[a-z]I[dD]$|^[A-Z]ID$")
_FEW_VALUES, _MOST_TEXTS = 15, 1_000
MOST_LEVELS, _OTHER = 250, "(other)"  # histogram boosting takes no more


def is_text(values: pd.Series) -> bool:
    return bool(values.dtype.kind not in "fiumMb")


def usable_columns(X: pd.DataFrame, kept_anyway: Collection[str]) -> list[str]:
    """Return the columns without empty ones, identifiers and free text.

    They are sorted, so that the order of a file's columns does not change a seeded model.
    """
    kept = []
    for name in sorted(X, key=str.casefold):
        if name not in kept_anyway and (reason := _unusable(name, X[name].dropna())):
            note(f"Left out {name!r}: {reason}. Give --keep to use it.")
        else:
            kept.append(name)
    if not kept:
        raise ValueError(
            "No column is left to predict from. Give --keep with one that was left out."
        )
    return kept


def _unusable(name: str, values: pd.Series) -> str | None:
    if not len(values):
        return "it is empty"
    if (n_distinct := values.nunique()) <= _FEW_VALUES:
        return None
    if is_text(values):
        is_free = n_distinct > min(_MOST_TEXTS, len(values) / 2)
        return f"its {n_distinct:,} texts look like identifiers or free text" if is_free else None
    if values.dtype.kind not in "fiu" or (values % 1).any():
        return None
    steps = values.diff().dropna()
    is_row_number = values.iloc[0] <= 1 and steps.min() > 0 and steps.median() == 1
    return "it looks like an identifier" if is_row_number or _NAMED_ID.search(name) else None


def with_few_levels(frames: list[pd.DataFrame], categorical: Collection[str]) -> list[pd.DataFrame]:
    """Give the rarest of very many levels one name. The last frame is the one that is fitted."""
    for name, values in frames[-1].items():
        if (name in categorical or is_text(values)) and values.nunique() > MOST_LEVELS:
            common = values.value_counts().sort_index().nlargest(MOST_LEVELS - 1).index
            n_rare = values.nunique() - len(common)
            note(f"The {n_rare:,} rarest levels of {name!r} count as one, named {_OTHER!r}.")
            frames = [X.assign(**{name: _lumped(X[name], common)}) for X in frames]
    return frames


def _lumped(values: pd.Series, common: pd.Index) -> pd.Series:
    return values.astype(str).astype(object).where(values.isin(common), _OTHER).mask(values.isna())


def check_known_levels(held_out: pd.DataFrame, training: pd.DataFrame) -> None:
    for name in (name for name in held_out if is_text(held_out[name])):
        levels = set(held_out[name].dropna())
        if unseen := levels - set(training[name]):
            found = f"--train lacks {listing(sorted(unseen, key=str), 5)} in column {name!r}"
            if unseen == levels:
                raise ValueError(f"{found}. Spell its levels alike in both, or give --exclude.")
            note(f"{found}, so the model knows nothing about those rows.")
