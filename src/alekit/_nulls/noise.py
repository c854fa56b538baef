"""R's null: add a column of noise, refit, and measure that column."""

from dataclasses import dataclass, replace

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import bin_positions
from alekit._core.sample import Sample
from alekit._data.feature import Variable
from alekit._data.groups import Groups
from alekit._data.source import summarise
from alekit._engines.predict import predict_all
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._models.adapter import NOISE_COLUMN, SURVIVAL_RESPONSES
from alekit._models.survival import events_and_times
from alekit._nulls.null import projected_sizes, refitted_sizes
from alekit._nulls.projection import Projection
from alekit._nulls.residuals import fit_distribution
from alekit._refits.least_squares import LinearFit
from alekit._refits.refitter import Refitter, stream
from alekit._results.distribution import FittedDistribution
from alekit._results.null import Draws


@dataclass(frozen=True)
class NoiseNull:
    refitter: Refitter
    groups: Groups | None
    seed: int
    serves: dict[str, str]
    bin_counts: dict[str, int]  # by key
    residuals: Array | None
    distribution: FittedDistribution
    projection: Projection | None

    @classmethod
    def of(
        cls, refitter: Refitter, question: Question, seed: int, linear: LinearFit | None
    ) -> "NoiseNull":
        setup = refitter.setup
        if NOISE_COLUMN in setup.rows.table.names:
            raise ValueError(
                f"method='noise' adds the column {NOISE_COLUMN!r}, which X has. Rename it."
            )
        counts = {f.name: setup.binning.bin_count(f.name) for [f] in question.terms}
        several = len(set(counts.values())) > 1
        serves = {
            name: f"{NOISE_COLUMN} ({n} bins)" if several else NOISE_COLUMN
            for name, n in counts.items()
        }
        by_key = {serves[name]: count for name, count in counts.items()}
        whole = Projection.beside(linear) if linear else None
        return cls(
            refitter,
            question.groups,
            seed,
            serves,
            by_key,
            *_residuals(setup.on(refitter.training)),
            whole,
        )

    @property
    def is_projected(self) -> bool:
        return self.projection is not None

    def described(self, draws: Draws) -> Draws:
        found = {"residuals": self.residuals, "residual_distribution": self.distribution}
        return replace(draws, serves=self.serves, **found)  # type: ignore[arg-type]

    def draw(self, key: str, number: int) -> Array:
        setup, rng = self.refitter.setup, stream(self.seed, NOISE_COLUMN, number)
        columns = [self.distribution.sample(len(rows), rng) for rows in self.refitter.row_sets]
        noise = columns[-1]
        if self.projection is not None:
            sample = Sample.of(noise, setup.rows.weights)
            edges = setup.features.edges(sample, self.bin_counts[key])
            if (values := self.projection.values(noise[:, None], edges[:, None])) is not None:
                grid = setup.features.binned_grid(edges, sample, has_missing=False)
                return projected_sizes(self.refitter, grid, bin_positions(noise, edges), values)
        return self._with_column(columns, self.bin_counts[key], rng)

    def _with_column(self, columns: list[Array], n_bins: int, rng: np.random.Generator) -> Array:
        last = len(self.refitter.training.table.labels)
        changed = [
            replace(rows, table=rows.table.with_floats(last, noise, NOISE_COLUMN))
            for rows, noise in zip(self.refitter.row_sets, columns, strict=True)
        ]
        rows = changed[-1]
        variable, maker = Variable(NOISE_COLUMN, (last,)), self.refitter.setup.on(rows).features
        summary = summarise(rows, variable)
        edges = maker.edges(summary.sample, n_bins)
        feature = maker.on_points(variable, summary, edges, numeric=True)
        return refitted_sizes(self.refitter, changed, feature, self.groups, rng)

    def check(self, draws: Draws) -> None:
        """Draws that are all 0 come from a sparse model, or from one that never saw the column."""
        setup, rounding = self.refitter.setup, self.refitter.yardstick.rounding
        if self.is_projected or any(s[..., 0].max() > rounding for s in draws.sizes.values()):
            return
        rows = self.refitter.training
        outcome, survival = setup.predictor.natural().observed(rows), events_and_times(rows.y)
        hint = survival[1] if survival else None if outcome is None else outcome[:, -1]
        if hint is None or not self._reaches_model(hint, rounding):
            raise ValueError(
                f"The noise column {NOISE_COLUMN!r}, the last of X, never reaches the estimator, "
                "so its null would be all zeros. Pass a fit= that uses every column that it is "
                "given, or use method='conditional'."
            )

    def _reaches_model(self, hint: Array, rounding: float) -> bool:
        """Tell whether a refit uses the column when it gives away much of the outcome."""
        rng = stream(self.seed, "reach", 0)
        hint = np.nan_to_num(hint - np.nanmean(hint)) / (np.nanstd(hint) or 1)
        telling = hint + rng.normal(scale=0.5, size=len(hint))
        # A large scale gets past a penalty on coefficients.
        columns = [np.resize(telling * 1e3, len(rows)) for rows in self.refitter.row_sets]
        return bool(self._with_column(columns, 10, rng)[..., 0].max() > rounding)


def _residuals(setup: Setup) -> tuple[Array | None, FittedDistribution]:
    """Return the residuals and their family; a standard normal if there are none to speak of."""
    rows, standard = setup.rows, FittedDistribution("Normal", {"mean": 0.0, "sd": 1.0}, np.nan)
    if setup.predictor.response in SURVIVAL_RESPONSES:
        return None, standard
    natural = setup.predictor.natural(all_outputs=False)
    if (outcome := natural.observed(rows)) is None or natural.response == "raw":
        return None, standard
    residuals = outcome - predict_all(natural, rows)
    residuals = (residuals if rows.weights is None else residuals[rows.weights > 0]).T.ravel()
    residuals = residuals[np.isfinite(residuals)]
    if len(residuals) < 5 or residuals.std() <= 1e-7 * np.nanstd(outcome):
        return residuals, standard
    return residuals, fit_distribution(residuals)
