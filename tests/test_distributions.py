"""R's univariateML, and each density's own integral, are the oracles."""

import json

import numpy as np
import pytest
from helpers import DATA
from scipy import integrate, stats

from alekit import FittedDistribution, fit_distribution
from alekit._core.families import FAMILIES, standardised

R_FITS = json.loads((DATA / "diamonds_residual_fits.json").read_text())


def test_matches_r_on_the_diamonds_residuals():
    best = fit_distribution(np.loadtxt(DATA / "diamonds_gam_residuals.csv", skiprows=1))
    assert best.family == "Skew Student-t"
    assert best.parameters == pytest.approx(R_FITS[0]["parameters"], rel=0.01)
    assert best.aic == pytest.approx(R_FITS[0]["aic"], abs=0.01)
    ours = {fit.family: fit.log_likelihood for fit in best.candidates}
    assert len(ours) == 11
    for fit in R_FITS:
        assert ours[fit["family"]] == pytest.approx(fit["log_likelihood"], abs=0.5)


@pytest.mark.parametrize("fit", R_FITS, ids=lambda fit: fit["family"])
def test_draws_follow_the_density(fit):
    draws = FittedDistribution(fit["family"], fit["parameters"], 0.0).sample(20_000, 0)
    location, scale, rest = standardised(fit["family"], list(fit["parameters"].values()))
    z = np.linspace(*np.quantile((draws - location) / scale, [0.02, 0.98]), 2_000)
    mass = integrate.cumulative_trapezoid(
        np.exp(FAMILIES[fit["family"]].shape.log_density(z, *rest)), z
    )
    assert (
        np.abs(stats.ecdf(draws).cdf.evaluate(location + scale * z[1:]) - 0.02 - mass).max() < 0.015
    )


def test_recovers_its_own_family_from_a_million_residuals():
    truth = {"mean": 3.0, "sd": 2.0, "nu": 5.0, "xi": 1.5}
    found = fit_distribution(FittedDistribution("Skew Student-t", truth, 0.0).sample(10**6, 0))
    assert found.parameters == pytest.approx(truth, rel=0.02)


@pytest.mark.parametrize("residuals", [[1, 2], [3.0] * 9, [1, 2, 3, 4, np.nan]])
def test_bad_residuals(residuals):
    with pytest.raises(ValueError, match="residuals must be"):
        fit_distribution(residuals)
