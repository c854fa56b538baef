"""Conditions on a feature, and the variable whose levels are sets of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._data.column import Coding, Column
from alekit._data.feature import Variable
from alekit._data.labels import as_texts
from alekit._data.table import Table

_LEVELS_NAMED = 5


@dataclass(frozen=True)
class Condition:
    """A number lies in (low, high], or a level is among `levels`."""

    variable: Variable
    coding: Coding
    low: float = -np.inf
    high: float = np.inf
    levels: tuple[float, ...] | None = None
    with_missing: bool = False

    def holds(self, values: Array) -> Array:
        if self.levels is None:
            inside = (values > self.low) & (values <= self.high)
        else:
            inside = np.isin(values, self.levels)
        return np.where(np.isnan(values), self.with_missing, inside)

    def text(self, name: str) -> str:
        if self.levels == () or self.low == self.high:
            return f"{name} is missing"
        if self.levels is not None:
            texts = self._texts(self.levels)
            rest = [f"{len(texts) - _LEVELS_NAMED} more"] * (len(texts) > _LEVELS_NAMED)
            listed = ", ".join(texts[:_LEVELS_NAMED] + rest)
            text = f"{name} = {listed}" if len(texts) == 1 else f"{name} in {{{listed}}}"
        else:
            bounds = self._texts([end for end in (self.low, self.high) if np.isfinite(end)])
            if not bounds:
                return f"{name} is known"
            text = f"{name} {'>' if np.isfinite(self.low) else '≤'} {bounds[0]}"
            text = f"{bounds[0]} < {name} ≤ {bounds[1]}" if len(bounds) == 2 else text
        return text + " or missing" * self.with_missing

    def _texts(self, numbers: Sequence[float]) -> list[str]:
        is_plain = self.coding == Coding()
        values = np.array(numbers) if is_plain else self.coding.labels(np.array(numbers, np.int64))
        return as_texts(values, self.coding.timezone and str(self.coding.timezone))


Rule = tuple[Condition, ...]


def narrowed(rule: Rule, condition: Condition) -> Rule:
    """Add a condition, which takes the place of an earlier one on its feature."""
    return (*(own for own in rule if own.variable != condition.variable), condition)


@dataclass(frozen=True)
class RuleVariable(Variable):
    rules: tuple[Rule, ...] = ()

    def read(self, table: Table) -> Column:
        codes = np.zeros(len(table), np.intp)
        for code, rule in enumerate(self.rules):
            holds = [own.holds(own.variable.read(table).floats()) for own in rule]
            codes[np.all(holds, 0)] = code
        return Column(codes, None, Coding())
