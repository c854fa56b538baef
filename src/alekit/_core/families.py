"""The eleven families of residual distributions: log densities and random draws.

The densities are scipy.stats'. The symmetric shapes have unit variance, and their skewed forms
(Fernandez and Steel 1998) are rescaled to keep it, so that `mean` and `sd` are their own.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from alekit._core.arrays import Array

Rng = np.random.Generator


class Shape(NamedTuple):
    """A distribution at location 0 and scale 1. Each function ends with the shape parameters."""

    log_density: Callable[..., Any]
    draw: Callable[..., Any]
    mean_absolute: Callable[..., float] = lambda: math.nan


class Family(NamedTuple):
    parameters: tuple[str, ...]  # location, scale, then those of the shape
    shape: Shape


def _log_density(name: str) -> Callable[..., Any]:
    def of_scipy(z: Array, *shape: float, **place: float) -> Any:
        from scipy import stats

        return getattr(stats, name).logpdf(z, *shape, **place)

    return of_scipy


def _t_mean_absolute(nu: float) -> float:
    gammas = math.exp(math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2))
    return 2 * math.sqrt((nu - 2) / math.pi) * gammas / (nu - 1)


def _error_width(nu: float) -> float:
    return math.exp((math.lgamma(1 / nu) - math.lgamma(3 / nu)) / 2)


def _error_draw(rng: Rng, n: int, nu: float) -> Any:
    return rng.uniform(-1, 1, n) * rng.gamma(1 + 1 / nu, size=n) ** (1 / nu) * _error_width(nu)


_NORMAL = Shape(
    _log_density("norm"),
    lambda rng, n: rng.standard_normal(n),
    lambda: math.sqrt(2 / math.pi),
)
_STUDENT = Shape(
    lambda z, nu: _log_density("t")(z, nu, scale=math.sqrt((nu - 2) / nu)),
    lambda rng, n, nu: rng.standard_t(nu, n) * math.sqrt((nu - 2) / nu),
    _t_mean_absolute,
)
_ERROR = Shape(
    lambda z, nu: _log_density("gennorm")(z, nu, scale=_error_width(nu)),
    _error_draw,
    lambda nu: _error_width(nu) * math.exp(math.lgamma(2 / nu) - math.lgamma(1 / nu)),
)


def _skewed(shape: Shape) -> Shape:
    """Stretch the right half by xi, the last parameter, and shrink the left half by it."""

    def mean_and_sd(rest: list[float], xi: float) -> tuple[float, float]:
        m = shape.mean_absolute(*rest)
        return m * (xi - 1 / xi), math.sqrt((1 - m * m) * (xi**2 + xi**-2) + 2 * m * m - 1)

    def log_density(z: Array, *parameters: float) -> Any:
        *rest, xi = parameters
        mean, sd = mean_and_sd(rest, xi)
        raw = z * sd + mean
        magnitude = np.maximum(raw / xi, raw * -xi)
        return shape.log_density(magnitude, *rest) + math.log(2 * sd / (xi + 1 / xi))

    def draw(rng: Rng, n: int, *parameters: float) -> Any:
        *rest, xi = parameters
        mean, sd = mean_and_sd(rest, xi)
        stretch = np.where(rng.random(n) < xi / (xi + 1 / xi), xi, -1 / xi)
        return (np.abs(shape.draw(rng, n, *rest)) * stretch - mean) / sd

    return Shape(log_density, draw)


FAMILIES = {
    "Normal": Family(("mean", "sd"), _NORMAL),
    "Student-t": Family(("mean", "sd", "nu"), _STUDENT),
    "Generalized Error": Family(("mean", "sd", "nu"), _ERROR),
    "Skew Normal": Family(("mean", "sd", "xi"), _skewed(_NORMAL)),
    "Skew Student-t": Family(("mean", "sd", "nu", "xi"), _skewed(_STUDENT)),
    "Skew Generalized Error": Family(("mean", "sd", "nu", "xi"), _skewed(_ERROR)),
    "Laplace": Family(
        ("mu", "sigma"), Shape(_log_density("laplace"), lambda r, n: r.laplace(size=n))
    ),
    "Logistic": Family(
        ("location", "scale"), Shape(_log_density("logistic"), lambda r, n: r.logistic(size=n))
    ),
    "Cauchy": Family(("location", "scale"), Shape(_log_density("cauchy"), Rng.standard_cauchy)),
    "Gumbel": Family(
        ("mu", "sigma"), Shape(_log_density("gumbel_r"), lambda r, n: r.gumbel(size=n))
    ),
    "Uniform": Family(("min", "max"), Shape(np.zeros_like, lambda r, n: r.random(n))),
}


def standardised(family: str, parameters: list[float]) -> tuple[float, float, list[float]]:
    """Return the location, the scale and the shape's own parameters."""
    location, second, *rest = parameters
    return location, second - location if family == "Uniform" else second, rest
