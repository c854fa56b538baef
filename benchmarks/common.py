"""Data, models, peers and timing for the benchmarks."""

import time
from contextlib import suppress

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

N_BINS = 25
MODELS = {
    "forest": lambda: ensemble.RandomForestRegressor(100, n_jobs=-1, random_state=0),
    "LightGBM": lambda: lightgbm.LGBMRegressor(n_estimators=300, verbose=-1),
    "HistGradientBoosting": lambda: ensemble.HistGradientBoostingRegressor(
        max_iter=300, early_stopping=False
    ),
    "XGBoost": lambda: xgboost.XGBRegressor(n_estimators=300),
    "CatBoost": lambda **more: catboost.CatBoostRegressor(
        verbose=0, allow_writing_files=False, **more
    ),
    "LightGBM classifier": lambda: lightgbm.LGBMClassifier(n_estimators=300, verbose=-1),
    "linear": LinearRegression,
    "MLP": lambda: MLPRegressor(hidden_layer_sizes=(256, 256), max_iter=3, random_state=0),
}


def make_data(n_rows=20_000, n_columns=20, seed=0):
    """Correlated normal features, all of which matter, with an interaction and a curve."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, n_columns))
    values += 0.5 * rng.normal(size=(n_rows, 1))
    y = values[:, 0] * values[:, 1] + np.sin(2 * values[:, 2]) + rng.normal(size=n_rows)
    y += values @ (rng.normal(size=n_columns) / np.sqrt(n_columns))
    return pd.DataFrame(values, columns=[f"f{j}" for j in range(n_columns)]), y


def fitted(name, X, y):
    return MODELS[name]().fit(X, y > np.median(y) if "classifier" in name else y)


def best_time(call, budget=1.5, most=15):
    """Return the fastest of several runs. Only a slow call is run just once."""
    times = []
    while len(times) < most and (sum(times) < budget or (len(times) < 2 and times[0] < 3 * budget)):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


class AsRegressor:
    """Gives the peers the one output that they can explain."""

    def __init__(self, model):
        classifies = hasattr(model, "predict_proba")
        self.predict = (lambda X: model.predict_proba(X)[:, 1]) if classifies else model.predict


class OnArrays:
    """Gives a model that needs its frame's names and dtypes the arrays that effector passes."""

    def __init__(self, model, X):
        self.model, self.columns = AsRegressor(model), X.columns
        self.whole = {name: X[name].dtype for name in X if X[name].dtype.kind == "i"}

    def predict(self, array):
        frame = pd.DataFrame(array, columns=self.columns)
        return np.asarray(self.model.predict(frame.astype(self.whole) if self.whole else frame))


def effector_effects(model, X):
    import effector

    method = effector.ALE(np.asarray(X), AsRegressor(model).predict, nof_instances="all")
    method.fit("all", binning_method=effector.axis_partitioning.Fixed(nof_bins=N_BINS))


def pyale(model, X, features):
    import PyALE

    return PyALE.ale(
        X, AsRegressor(model), features, grid_size=N_BINS, include_CI=False, plot=False
    )


def peer_time(model, X):
    """Return the seconds that the faster of effector and PyALE takes for all effects.

    A peer that cannot explain the model, or meets values that it refuses, does not count.
    """
    array, times = np.ascontiguousarray(X), []
    try:
        AsRegressor(model).predict(array[:2])
        on_arrays = model
    except Exception:
        on_arrays = OnArrays(model, X)
    for call in (
        lambda: effector_effects(on_arrays, array),
        lambda: [pyale(model, X, [name]) for name in X],
    ):
        with suppress(Exception):
            times.append(best_time(call))
    return min(times)


def seconds(value):
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def header(*columns):
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
