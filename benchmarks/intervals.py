"""How often 95% intervals hold the true curve."""

import numpy as np
import pandas as pd
import truths
from calibration import repeated
from common import header, row
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from alekit import Explainer


def covered(model, X, y, truth, seed, n_replicates, **settings):
    """Return the share of a's grid points at which the interval holds the truth."""
    explainer = Explainer(model.fit(X, y), X, y, n_jobs=1, progress=False, **settings)
    effect = explainer.effects("a", bootstrap=n_replicates, rng=seed)["a"]
    expected = truth(effect.grid[0])[:, None]
    return np.mean((effect.low <= expected) & (expected <= effect.high))


def of_ols(seed, n_replicates=200):
    a, other, noise = np.random.default_rng(seed).normal(size=(3, 100))
    X = pd.DataFrame({"a": a, "b": 0.5 * a + other})
    # The slope given b is 1.5, and the population's mean of a is 0.
    y = 2 * a + other + noise
    return covered(LinearRegression(), X, y, lambda x: 1.5 * x, seed, n_replicates)


def of_clustered_ols(seed, n_replicates=200, declared=True):
    rng, school = np.random.default_rng(seed), np.repeat(np.arange(30), 20)
    a, noise = rng.normal(size=(2, 30))[:, school] + rng.normal(size=(2, len(school))) / 2
    X, settings = pd.DataFrame({"a": a}), {"cluster": school} if declared else {}
    return covered(LinearRegression(), X, a + noise, lambda x: x, seed, n_replicates, **settings)


def of_trees(seed, model):
    a, own, c, noise = np.random.default_rng(seed).normal(size=(4, 500))
    X = pd.DataFrame({"a": a, "b": 0.6 * a + 0.8 * own, "c": c})
    return covered(model, X, a + np.sin(2 * a) + X.b + noise, lambda x: x + np.sin(2 * x), seed, 50)


def main():
    forest = RandomForestRegressor(30, max_features=0.5, min_samples_leaf=5, random_state=0)
    header("model (data sets)", "grid points covered")
    for label, study, count, *arguments in (
        ("OLS, 100 rows", of_ols, 150),
        ("OLS, 30 clusters of 20 rows", of_clustered_ols, 150),
        ("the same without `cluster=`", of_clustered_ols, 40, 200, False),
        ("forest, 500 rows", of_trees, 30, forest),
        ("LightGBM, 500 rows", of_trees, 30, truths.booster(100)),
    ):
        row(f"{label} ({count})", f"{np.mean(repeated(study, count, *arguments)):.1%}")
