"""What the flags ask about: a model, its columns and its outcome."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from alekit._support.checks import listing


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
    by: Any = None  # each row's group, if the model does not see that column
    train: tuple[Any, ...] | None = None  # as an Explainer takes it
    validation: tuple[str, dict[str, float]] | None = None  # how it was scored, and the scores
