"""How often each null calls a feature significant, and how often intervals cover the truth."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
from common import header, row
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from alekit import Explainer

ALPHA = 0.05
METHODS = ("conditional", "noise")
USELESS = ["independent", "skewed", "correlated", "binary", "many levels", "square", "product"]
TESTED = [*USELESS, "weak"]


def behind(encoder, *steps):
    encode = make_column_transformer(
        (encoder, ["many levels"]), remainder="passthrough", sparse_threshold=0
    )
    return make_pipeline(encode, *steps)


# name: (model, data sets, slope of the weak feature, which gives each model a middling power)
STUDIES = {
    "OLS": (lambda: behind(OneHotEncoder(), LinearRegression()), 600, 0.22),
    "LightGBM": (lambda: lightgbm.LGBMRegressor(n_estimators=60, verbose=-1, n_jobs=1), 400, 0.24),
    "forest": (
        lambda: behind(
            OrdinalEncoder(),
            RandomForestRegressor(30, max_features=0.5, min_samples_leaf=3, random_state=0),
        ),
        200,
        0.28,
    ),
    "logistic": (lambda: behind(OneHotEncoder(), LogisticRegression(max_iter=500)), 300, 0.35),
    "logistic, scaled": (
        lambda: behind(OneHotEncoder(), StandardScaler(), LogisticRegression()),
        300,
        0.35,
    ),
}


def make_data(seed, weak_slope, n_rows=300):
    """Given the real features a, b, c and weak, y does not depend on the USELESS ones."""
    rng = np.random.default_rng(seed)
    a, b, c, weak, *noise = rng.normal(size=(11, n_rows))
    X = pd.DataFrame({"a": a, "b": b, "c": c, "weak": weak, "independent": noise[0]})
    X["skewed"] = np.exp(noise[1])
    X["correlated"] = 0.9 * a + np.sqrt(1 - 0.9**2) * noise[2]
    X["binary"] = (b + 0.7 * noise[3] > 0).astype(int)
    X["many levels"] = pd.Categorical(rng.choice(list("abcdefghijklmnopqrst"), n_rows))
    X["square"] = a**2 + 0.5 * noise[4]
    X["product"] = b * c + 0.5 * noise[5]
    return X, a + 0.6 * a**2 + b + 0.5 * c + 0.7 * b * c + weak_slope * weak + noise[6]


def p_values(study, seed):
    """Return ALED's p-value, at the default speed, as (METHODS, TESTED)."""
    make_model, _, slope = STUDIES[study]
    X, y = make_data(seed, slope)
    y = y > np.median(y) if study.startswith("logistic") else y
    explainer = Explainer(make_model().fit(X, y), X, y, n_jobs=1, progress=False)
    nulls = (explainer.null_distribution(TESTED, method=method, rng=seed) for method in METHODS)
    results = (explainer.effects(TESTED, p_values=null).statistics() for null in nulls)
    return [result.set_index("term").aled_p[TESTED] for result in results]


def coverage(seed, n_replicates=200):
    """Return the share of grid points at which an OLS model's interval holds the true curve."""
    rng = np.random.default_rng(seed)
    a, other, noise = rng.normal(size=(3, 100))
    X, y = np.column_stack([a, 0.5 * a + other]), 2 * a + other + noise
    explainer = Explainer(LinearRegression().fit(X, y), X, y, n_jobs=1, progress=False)
    effect = explainer.effects(0, bootstrap=n_replicates, rng=seed)[0]
    # The slope given the other column is 1.5, and the population's mean of a is 0.
    truth = 1.5 * effect.grid[0][:, None]
    return np.mean((effect.low <= truth) & (truth <= effect.high))


def main():
    parallel = joblib.Parallel(-1)
    header("model (data sets)", "null", *TESTED)
    for study, (_, count, _) in STUDIES.items():
        found = np.array(parallel(joblib.delayed(p_values)(study, seed) for seed in range(count)))
        for method, shares in zip(METHODS, (found <= ALPHA).mean(0), strict=True):
            row(f"{study} ({count})", method, *(f"{share:.1%}" for share in shares))
    covered = np.mean(parallel(joblib.delayed(coverage)(seed) for seed in range(600)))
    print(f"\n95% intervals for OLS cover the true curve {covered:.1%} of the time.")
