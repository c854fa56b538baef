"""Without a link, a move changes all rows alike, and so no row needs to be moved."""

from typing import NamedTuple

import numpy as np

from alekit._core.arrays import Array
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._engines.additive.coefficients import Coefficients
from alekit._engines.columns import Columns
from alekit._engines.margins import MarginEngine
from alekit._engines.plan import Engine, Plan, Unsupported


class Straight(NamedTuple):
    """A model whose response is a plain sum of terms."""

    engine: MarginEngine
    columns: Columns
    terms: Coefficients

    @classmethod
    def of(cls, engine: Engine) -> "Straight | None":
        if not isinstance(engine, MarginEngine) or engine.is_linked:
            return None
        [part] = engine.parts
        return (
            cls(engine, part.columns, part.margins)
            if isinstance(part.margins, Coefficients)
            else None
        )

    def covers(self, plan: Plan) -> bool:
        """Tell whether the values at the grid points give all of the plan's local effects."""
        return all(len(term) == 1 and self.has_term(term[0]) for term in plan.terms)

    def has_term(self, feature: Feature) -> bool:
        is_mixed = feature in (self.columns.mixed or ())
        return feature.grid.n_points > 0 and not (is_mixed or feature.grid.has_missing)

    def values(self) -> dict[Feature, Array]:
        """Return each feature's term at its grid points."""
        columns = self.columns
        terms = self.terms.by_feature(
            columns.at_points, columns.known_owners, len(columns.features)
        )
        selected = self.engine.predictor.select(terms[:-1])
        return {
            f: own[: f.grid.n_points] for f, own in zip(columns.features, selected, strict=True)
        }

    def predictions(self, rows: Rows) -> Array | None:
        """Return None if the model has its own answer to some row, or its own error."""
        blocks = map(rows.take, self.engine.blocks(rows))
        try:
            margins = np.concatenate([self.terms.of(self.columns.matrix(b.table)) for b in blocks])
        except Unsupported:
            return None
        return self.engine.response(
            margins if rows.offset is None else margins + rows.offset[:, None]
        )
