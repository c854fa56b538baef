"""Accumulated local effects for any model, with intervals and p-values that hold their level."""

from alekit import datasets
from alekit._explainer import Explainer
from alekit._models.adapter import Adapter, Training
from alekit._nulls.residuals import fit_distribution
from alekit._report.writing import report
from alekit._results.comparison import Comparison, compare
from alekit._results.distribution import FittedDistribution
from alekit._results.effect import Effect
from alekit._results.effects import Effects
from alekit._results.null import NullDistribution
from alekit._storage.files import load
from alekit._version import __version__

__all__ = [
    "Adapter",
    "Comparison",
    "Effect",
    "Effects",
    "Explainer",
    "FittedDistribution",
    "NullDistribution",
    "Training",
    "__version__",
    "compare",
    "datasets",
    "fit_distribution",
    "load",
    "report",
]
