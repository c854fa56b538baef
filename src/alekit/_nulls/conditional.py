"""The conditional null: redraw a feature from its distribution given the others, and refit."""

from dataclasses import dataclass, replace

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._data.feature import Feature
from alekit._data.groups import Groups
from alekit._data.rows import Rows
from alekit._data.table import Pick
from alekit._measure.question import Question
from alekit._nulls.null import projected_sizes, refitted_sizes
from alekit._nulls.projection import Projection
from alekit._nulls.samplers import Sampler, make_samplers
from alekit._refits.least_squares import LinearFit
from alekit._refits.refitter import Refitter, stream
from alekit._results.null import Draws


@dataclass(frozen=True)
class ConditionalNull:
    refitter: Refitter
    groups: Groups | None
    seed: int
    features: dict[str, Feature]
    samplers: list[dict[str, Sampler]]  # for each of the refitter's sets of rows
    projections: dict[str, Projection | None]

    @classmethod
    def of(
        cls, refitter: Refitter, question: Question, seed: int, linear: LinearFit | None
    ) -> "ConditionalNull":
        features = {feature.name: feature for [feature] in question.terms}
        binning, listed = refitter.setup.binning, [*features.values()]
        samplers = [make_samplers(binning, rows, listed) for rows in refitter.row_sets]
        projections = {
            name: Projection.instead_of(linear, f) if linear else None
            for name, f in features.items()
        }
        return cls(refitter, question.groups, seed, features, samplers, projections)

    @property
    def is_projected(self) -> bool:
        return all(self.projections.values())

    def described(self, draws: Draws) -> Draws:
        determination = {name: sampler.determination for name, sampler in self.samplers[0].items()}
        return replace(
            draws, serves={name: name for name in self.features}, determination=determination
        )

    def draw(self, key: str, number: int) -> Array:
        rows, feature = self.refitter.setup.rows, self.features[key]
        rng = stream(self.seed, key, number)
        sets = self.refitter.row_sets
        each = [
            own[key].donors(len(rows), rng) for own, rows in zip(self.samplers, sets, strict=True)
        ]
        donors = each[-1]
        if (fast := self.projections[key]) is not None:
            assert fast.own is not None and fast.at_points is not None
            if (values := fast.values(fast.own[donors], fast.at_points)) is not None:
                positions = rows.positions(feature)[donors]
                return projected_sizes(self.refitter, feature.grid, positions, values)
        drawn = [_permuted(*pair, feature) for pair in zip(sets, each, strict=True)]
        return refitted_sizes(self.refitter, drawn, feature, self.groups, rng)

    def check(self, draws: Draws) -> None:
        pass


def _permuted(rows: Rows, donors: Array, feature: Feature) -> Rows:
    table = rows.table.stack([{j: Pick(rows.table.cells(j), donors) for j in feature.cells}])
    return replace(rows, table=as_table(table))
