"""Choose a family for residuals by AIC among maximum-likelihood fits."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.families import FAMILIES, standardised
from alekit._results.distribution import FittedDistribution

# Beyond this many values, the search sees both tails exactly and the middle as weighted points.
_EXACT_TAIL, _MIDDLE_POINTS = 1_000, 3_000
# The start and limits of each shape parameter. Student's nu must exceed 2 for there to be an sd.
_XI, _STUDENT_NU, _ERROR_NU = (1.0, 0.02, 50.0), (5.0, 2.001, 1_000.0), (1.5, 0.2, 50.0)
# Many equal residuals would otherwise drive the scale to 0 and the likelihood to infinity.
_SCALE = (1.0, 1e-3, 1e3)


@np.errstate(over="ignore")  # a far value has a density of 0 in a family with a light tail
def fit_distribution(residuals: Any) -> FittedDistribution:
    """Fit eleven families by maximum likelihood, and return the one with the lowest AIC.

    The families are normal, Student t and generalised error, the Fernandez-Steel skewed form of
    each, Laplace, logistic, Cauchy, Gumbel and uniform.

    Parameters
    ----------
    residuals : array-like
        At least five finite numbers, not all equal.

    Returns
    -------
    FittedDistribution

    References
    ----------
    Fernandez, C. and Steel, M. F. J. (1998). On Bayesian modeling of fat tails and skewness.
    Journal of the American Statistical Association, 93(441).

    Examples
    --------
    >>> alekit.fit_distribution(np.random.default_rng(0).gumbel(size=2_000)).family
    'Gumbel'
    """
    values = np.sort(np.asarray(residuals, float), axis=None)
    if not np.isfinite(values).all():
        raise ValueError("residuals must be finite; got NaN or infinity. Drop those values first.")
    if len(values) < 5 or values[0] == values[-1]:
        raise ValueError(
            f"residuals must be at least 5 numbers, not all equal; got {len(values)}, "
            f"with {len(np.unique(values))} distinct."
        )
    median = float(np.median(values))
    deviation = float(np.abs(values - median).mean())
    exact = {
        "Normal": [values.mean(), values.std()],
        "Laplace": [median, deviation],
        "Uniform": [values[0], values[-1]],
    }
    points, weights = _condensed((values - median) / deviation)

    fits = []
    for family, (names, shape) in FAMILIES.items():
        parameters = exact.get(family)
        if parameters is None:
            location, scale, *rest = _search(family, points, weights)
            parameters = [median + deviation * location, deviation * scale, *rest]
        location, scale, rest = standardised(family, parameters)
        densities = shape.log_density((values - location) / scale, *rest)
        likelihood = float(densities.sum() - len(values) * math.log(scale))
        fits.append(
            FittedDistribution(
                family, dict(zip(names, map(float, parameters), strict=True)), likelihood
            )
        )
    fits.sort(key=lambda fit: fit.aic)
    return replace(fits[0], candidates=tuple(fits))


def _condensed(values: Array) -> tuple[Array, Array]:
    if len(values) <= 2 * _EXACT_TAIL + _MIDDLE_POINTS:
        return values, np.ones(len(values))
    middle = np.linspace(_EXACT_TAIL, len(values) - _EXACT_TAIL, _MIDDLE_POINTS, endpoint=False)
    starts = np.r_[:_EXACT_TAIL, middle.astype(int), len(values) - _EXACT_TAIL : len(values)]
    weights = np.diff(starts, append=len(values)).astype(float)
    return np.add.reduceat(values, starts) / weights, weights


def _search(family: str, points: Array, weights: Array) -> list[float]:
    """Search the location and the logs of the rest, without gradients, which a cusp breaks."""
    from scipy.optimize import minimize

    names, shape = FAMILIES[family]
    nu = _STUDENT_NU if "Student" in family else _ERROR_NU
    start, low, high = np.log([_SCALE, *({"nu": nu, "xi": _XI}[name] for name in names[2:])]).T
    total = weights.sum()

    def parameters(free: Array) -> list[float]:
        return [free[0], *np.exp(np.minimum(np.maximum(free[1:], low), high)).tolist()]

    def loss(free: Array) -> float:
        location, scale, *rest = parameters(free)
        fit = weights @ shape.log_density((points - location) / scale, *rest)
        beyond_limits = np.maximum(low - free[1:], free[1:] - high).max(initial=0)
        return float(total * (math.log(scale) + beyond_limits) - fit)

    first = np.array([0.0, *start])
    simplex = np.vstack([first, first + 0.3 * np.eye(len(first))])
    options = {"initial_simplex": simplex, "xatol": 2e-5, "fatol": 1e-3, "maxfev": 2_000}
    return parameters(minimize(loss, first, method="Nelder-Mead", options=options).x)
