"""What is measured: which terms, in which groups, and by which moves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import Grid
from alekit._core.links import Move
from alekit._data.feature import Feature
from alekit._data.features import Features
from alekit._data.groups import Groups, within_groups
from alekit._data.places import members
from alekit._data.rows import Rows
from alekit._engines.plan import Plan, Term, features_of
from alekit._measure import dependence


@dataclass(frozen=True)
class Question:
    maker: Features
    kind: str  # "effects", "interactions" or "partial_dependence"
    terms: Sequence[Term]
    groups: Groups | None
    seen: Mapping[Feature, Sequence[Feature]]  # each feature as each group, or all rows, see it
    main_effects: str

    @classmethod
    def of(
        cls,
        maker: Features,
        kind: str,
        terms: Sequence[Term],
        groups: Groups | None = None,
        main_effects: str = "ale",
    ) -> "Question":
        features = features_of(terms)
        seen = within_groups(maker, features, groups) if groups else {f: [f] for f in features}
        return cls(maker, kind, terms, groups, seen, main_effects)

    @property
    def is_dependence(self) -> bool:
        return self.kind == "partial_dependence"

    @property
    def n_groups(self) -> int:
        return len(self.groups.labels) if self.groups else 1

    def grids(self, term: Term) -> list[list[Grid]]:
        """Return the term's grids for each group."""
        return [[self.seen[f][group].grid for f in term] for group in range(self.n_groups)]

    def members(self, rows: Rows, part: slice | Array) -> Sequence[slice | Array]:
        """Return each group's rows, counted within `part`."""
        if self.groups is None:
            return [slice(None)]
        return members(rows.positions(self.groups.feature)[part], self.n_groups)

    @cached_property
    def _moves(self) -> dict[Feature, Sequence[Move]]:
        if self.is_dependence:
            return {feature: dependence.moves(feature.grid) for feature in self.seen}
        return {
            feature: max((own.grid.links.moves for own in groups), key=len)
            for feature, groups in self.seen.items()
        }

    def plan(self, terms: Sequence[Term]) -> Plan:
        """Return the plan for some of the terms. Every plan lists the features in one order."""
        used = set(features_of(terms))
        moves = {f: own if f in used else () for f, own in self._moves.items()}
        return Plan(moves, terms, self.is_dependence)

    def pins(self, plan: Plan, rows: Rows, part: slice | Array) -> Array:
        """Return the grid point of each of the plan's pins, for each row of `part`."""
        positions = {feature: rows.positions(feature)[part] for feature in features_of(plan.terms)}
        pins, groups = plan.no_pins(len(next(iter(positions.values())))), self.members(rows, part)
        for feature, cells in positions.items():
            first = plan.pins_of[feature].start
            for own, group in zip(self.seen[feature], groups, strict=True):
                if self.is_dependence:
                    points = dependence.pins(own.grid, cells[group])
                else:
                    points = np.take(own.grid.links.targets, cells[group], axis=1)
                pins[first : first + len(points), group] = points
        return pins
