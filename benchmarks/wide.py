"""Other sizes, containers and models: is `auto` near the better engine, and ahead of the peers?"""

import lightgbm
import numpy as np
import polars as pl
from common import best_time, effector_effects, fitted, header, make_data, peer_time, row, seconds
from sklearn import ensemble

from alekit import Explainer


def compare(label, model, X, peer):
    engines = "predict", "additive" if "linear" in label else "trees"
    auto, *times = (
        best_time(lambda e=e: Explainer(model, X, engine=e).effects(), 0.7)
        for e in ("auto", *engines)
    )
    engine = Explainer(model, X).effects().engine
    row(label, engine, seconds(auto), f"{auto / min(times):.1f}", f"{peer() / auto:.1f}x")


def sizes():
    everything, quickest = ("forest", "LightGBM", "XGBoost", "linear"), ("XGBoost", "linear")
    shapes = dict.fromkeys([(200, 20), (20_000, 5)], everything)
    # On these, a peer needs minutes for the slower models.
    shapes |= dict.fromkeys([(20_000, 200), (1_000_000, 5)], quickest)
    for (n_rows, n_columns), names in shapes.items():
        X, y = make_data(n_rows, n_columns)
        for name in names:
            model = fitted(name, X[:20_000], y[:20_000])
            label = f"{name}, {n_rows:,} x {n_columns}"
            compare(label, model, X, lambda m=model, X=X: peer_time(m, X))


def kinds():
    X, y = make_data()
    for label, table in {"polars": pl.from_pandas(X), "NumPy": np.ascontiguousarray(X)}.items():
        for name in ("LightGBM", "linear"):
            model = fitted(name, table, y)
            compare(
                f"{name}, {label}",
                model,
                table,
                lambda m=model: best_time(lambda: effector_effects(m, np.ascontiguousarray(X))),
            )
    classes = np.digitize(y, np.quantile(y, np.arange(1, 10) / 10))
    others = {
        "LightGBM, 10 classes": lightgbm.LGBMClassifier(n_estimators=30, verbose=-1).fit(
            X, classes
        ),
        "forest, 10 classes": ensemble.RandomForestClassifier(n_jobs=-1).fit(X, classes),
        "GradientBoosting": ensemble.GradientBoostingRegressor(subsample=0.2).fit(X, y),
    }
    for label, model in others.items():
        compare(label, model, X, lambda m=model: peer_time(m, X))


def main():
    X, y = make_data(200)
    Explainer(fitted("LightGBM", X, y), X, engine="trees").effects()
    header("case", "engine", "alekit", "against the best engine", "speed-up")
    sizes()
    kinds()
