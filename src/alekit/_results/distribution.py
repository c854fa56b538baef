"""A distribution fitted to residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.families import FAMILIES, standardised
from alekit._results.frozen import Frozen


@dataclass(frozen=True, repr=False)
class FittedDistribution(Frozen):
    """A maximum-likelihood fit.

    Attributes
    ----------
    family : str
        Such as "Skew Student-t".
    parameters : dict
        Such as `mean`, `sd`, `nu` and `xi`.
    log_likelihood : float
    candidates : tuple of FittedDistribution
        The fits of all eleven families, best first.

    Examples
    --------
    >>> alekit.fit_distribution([0, 1, 2, 3, 4, 5])
    Uniform(min=0, max=5)
    """

    family: str
    parameters: dict[str, float]
    log_likelihood: float
    candidates: tuple["FittedDistribution", ...] = ()

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * len(self.parameters) - 2 * self.log_likelihood

    def sample(self, n: int, rng: Any = None) -> Array:
        """Return `n` random draws. `rng` is a seed or a `numpy.random.Generator`.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> alekit.fit_distribution([0, 1, 2, 3, 4, 5]).sample(3, rng=0).round(1)
        array([3.2, 1.3, 0.2])
        """
        location, scale, rest = standardised(self.family, list(self.parameters.values()))
        draws: Array = FAMILIES[self.family].shape.draw(np.random.default_rng(rng), n, *rest)
        return location + scale * draws

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value:.6g}" for name, value in self.parameters.items())
        return f"{self.family}({parameters})"
