"""What null draws and bootstraps cost."""

import time
from pathlib import Path

import numpy as np
from common import best_time, fitted, header, make_data, row, seconds
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from alekit import Explainer, datasets, fit_distribution

DATA = Path(__file__).parents[1] / "tests" / "data"


class TimedForest(RandomForestRegressor):
    seconds = 0.0

    def fit(self, X, y):
        start = time.perf_counter()
        super().fit(X, y)
        TimedForest.seconds += time.perf_counter() - start
        return self


def one_hot(model):
    encoder = make_column_transformer(
        (OneHotEncoder(), ["cut", "color", "clarity"]), remainder="passthrough"
    )
    return make_pipeline(encoder, model)


def plain_loop(model, X, y, n_draws):
    rng = np.random.default_rng(0)
    for _ in range(n_draws):
        noisy = X.assign(noise=rng.normal(size=len(X)))
        Explainer(clone(model).fit(noisy, y), noisy, y).effects("noise")


def plain_replicate(model, X, y):
    drawn = np.random.default_rng().integers(len(X), size=len(X))
    rows = X.iloc[drawn]
    Explainer(clone(model).fit(rows, y[drawn]), rows).effects()


def noise_draws(model, X, y, n_draws, n_jobs=-1):
    start = time.perf_counter()
    Explainer(model, X, y, n_jobs=n_jobs).null_distribution(method="noise", n_draws=n_draws)
    return time.perf_counter() - start


def main():
    X = datasets.load_diamonds()
    y = X.pop("price")
    header("job", "alekit", "compared with", "ratio")

    linear = one_hot(LinearRegression()).fit(X, y)
    ours = best_time(lambda: noise_draws(linear, X, y, 1_000))
    loop = best_time(lambda: plain_loop(linear, X, y, 1_000), most=1)
    row(
        "1,000 noise draws, linear",
        seconds(ours),
        f"a plain loop, {seconds(loop)}",
        f"{loop / ours:.0f}x",
    )

    forest = one_hot(TimedForest(random_state=0)).fit(X, y)
    TimedForest.seconds = 0.0
    one = noise_draws(forest, X, y, 200, n_jobs=1)
    outside = one - TimedForest.seconds
    row(
        "200 noise draws, forest: outside `fit`",
        seconds(outside),
        f"in all, {seconds(one)}",
        f"{outside / one:.1%}",
    )
    two = noise_draws(one_hot(RandomForestRegressor(random_state=0)).fit(X, y), X, y, 200, n_jobs=2)
    row(
        "the same on two cores, from cold",
        seconds(two),
        f"one core, {seconds(one)}",
        f"{one / two:.2f}x",
    )

    X, y = make_data()
    linear = fitted("linear", X, y)
    once = best_time(lambda: plain_replicate(linear, X, y))
    for count in (100, 1_000):
        ours = best_time(lambda n=count: Explainer(linear, X, y).effects(bootstrap=n))
        label, loop = f"{count:,} refitting replicates, linear, 20,000 x 20", count * once
        row(label, seconds(ours), f"a plain loop, {seconds(loop)}", f"{loop / ours:.0f}x")

    forest = fitted("forest", X, y)
    ours = best_time(lambda: Explainer(forest, X).effects(bootstrap=1_000, refit=False))
    single = best_time(lambda: Explainer(forest, X, engine="predict").effects(), most=1)
    row(
        "1,000 fixed replicates, forest, 20,000 x 20",
        seconds(ours),
        f"one pass of the predict engine, {seconds(single)}",
        f"{single / ours:.0f}x",
    )

    residuals = np.loadtxt(DATA / "diamonds_gam_residuals.csv", skiprows=1)
    for sample in (residuals, fit_distribution(residuals).sample(10**6, 0)):
        row(
            f"`fit_distribution`, {len(sample):,} values",
            seconds(best_time(lambda s=sample: fit_distribution(s))),
            "",
            "",
        )
