"""Outcomes whose dependence on a table's features is known."""

import lightgbm
import numpy as np
import pandas as pd
from scipy import stats

_SHAPES = (
    lambda z: z,
    lambda z: np.tanh(2 * z),
    np.abs,
    lambda z: np.maximum(z, 0),
    lambda z: (z > 0.3) * 1.0,
)


def booster(n_estimators=60, **settings):
    return lightgbm.LGBMRegressor(n_estimators=n_estimators, verbose=-1, n_jobs=1, **settings)


def _unit(values):
    return (values - values.mean()) / (values.std() or 1)


def _normal_scores(column, rng):
    """Levels get a random order, and a gap is in the middle."""
    if column.dtype == "category":
        column = column.cat.rename_categories(rng.permutation(len(column.cat.categories))).astype(
            float
        )
    return np.nan_to_num(stats.norm.ppf((column.rank() - 0.5) / column.count()))


def smooth(X, _, rng):
    """Three features with sizes 1, 0.7 and 0.3, an interaction in half of the runs, and R² 0.6."""
    while True:
        used = rng.choice(X.columns, 3, replace=False).tolist()
        scores = [_normal_scores(X[name], rng) for name in used]
        terms = [_unit(_SHAPES[rng.integers(len(_SHAPES))](z)) for z in scores]
        if all(term.any() for term in terms):
            break
    mean = np.dot([1, 0.7, 0.3], terms) + 0.5 * rng.integers(2) * _unit(scores[0] * scores[1])
    return X, mean + rng.normal(size=len(X)) * mean.std() * np.sqrt(0.4 / 0.6), used


def rough(X, y, rng):
    """A booster of the real outcome, on half of the features and 40% of the rows, is the truth on
    the other rows. Its errors there, with random signs, are the noise."""
    used, order = (
        rng.permutation(X.columns)[: -(-X.shape[1] // 2)].tolist(),
        rng.permutation(len(X)),
    )
    first, rest = np.split(order, [int(0.4 * len(X))])
    model = booster(100, min_child_samples=min(20, len(first) // 8)).fit(
        X[used].iloc[first], y.iloc[first] * 1.0
    )
    mean = model.predict(X[used].iloc[rest])
    noise = (y.iloc[rest].to_numpy() - mean) * rng.choice([-1, 1], len(rest))
    return X.iloc[rest], mean + noise, used


USELESS = ["independent", "skewed", "correlated", "binary", "many levels", "square", "product"]


def seven_kinds(seed, weak_slope, n_rows=300):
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


# Each of these returns X, y and settings for which the feature u is useless.


def spread_follows_it(rng):
    X = pd.DataFrame({"a": rng.normal(size=300), "u": rng.lognormal(size=300)})
    return X, X.a + X.u * rng.normal(size=300), {}


def set_by_a_large_factor(rng):
    codes, (own, shared) = rng.integers(100, size=600), rng.normal(size=(2, 600))
    effect = shared[codes]
    X = pd.DataFrame({"town": pd.Categorical(codes), "u": effect + own})
    return X, effect + rng.normal(size=600), {}


def follows_the_season(rng):
    day = np.arange(1_095)
    season = np.sin(2 * np.pi * day / 365)
    X = pd.DataFrame({"day": day, "u": season + 0.3 * rng.normal(size=len(day))})
    return X, season + 0.3 * rng.normal(size=len(day)), {}


def rows_repeated(rng):
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "u"])
    y = (X.a + rng.normal(size=100)).to_numpy()
    return X.iloc[np.arange(400) % 100], y[np.arange(400) % 100], {}


def coin_per_school(rng, n_schools=30):
    school = np.repeat(np.arange(n_schools), 20)
    X = pd.DataFrame(
        {"a": rng.normal(size=len(school)), "u": rng.permutation(n_schools)[school] % 2}
    )
    return (
        X,
        X.a + rng.normal(size=n_schools)[school] + rng.normal(size=len(X)),
        {"cluster": school},
    )


def coin_per_six_schools(rng):
    return coin_per_school(rng, 6)


def rare_flag_and_mostly_zeros(rng):
    X = pd.DataFrame({"a": rng.normal(size=1_000), "u": rng.random(1_000) < 0.025})
    return X, (rng.random(1_000) < 0.08 * np.exp(X.a / 2)) * rng.gamma(2, size=1_000), {}


TRAPS = (
    spread_follows_it,
    set_by_a_large_factor,
    follows_the_season,
    rows_repeated,
    coin_per_school,
    coin_per_six_schools,
    rare_flag_and_mostly_zeros,
)
