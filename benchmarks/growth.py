"""Ten times the size should cost about ten times as much, in bounded memory."""

import io
import tempfile
import tracemalloc
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import best_time, fitted, header, make_data, row, seconds
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import alekit
from alekit import Explainer


def linear(n_columns):
    X, y = make_data(n_columns=n_columns)
    model = fitted("linear", X[:3_000], y[:3_000])
    return lambda: Explainer(model, X).effects()


def logistic(n_columns):
    X, y = make_data(n_columns=n_columns)
    model = LogisticRegression().fit(X[:3_000], y[:3_000] > 0)
    return lambda: Explainer(model, X).effects()


def report(n_columns, n_bins=None):
    X, y = make_data(n_columns=n_columns)
    effects = Explainer(fitted("LightGBM", X, y), X, y, n_bins=n_bins).effects()

    def write():
        with tempfile.TemporaryDirectory() as folder:
            alekit.report(Path(folder, "report.html"), effects)

    return write


def plot(n_classes):
    X, _ = make_data(2_000, 3)
    slopes = np.random.default_rng(0).normal(size=(3, n_classes))
    effects = Explainer(lambda d: softmax(d.to_numpy() @ slopes, 1), X).effects("f0")

    def draw():
        effects.plot().savefig(io.BytesIO(), format="png")
        plt.close("all")

    return draw


def many_replicates():
    codes = np.arange(3_800) % 1_900
    X = pd.DataFrame({"level": pd.Categorical(codes)})
    explainer = Explainer(lambda d: np.sin(d.level.to_numpy()), X)
    tracemalloc.start()
    time = best_time(lambda: explainer.effects(bootstrap=100_000, refit=False), most=1)
    peak = tracemalloc.get_traced_memory()[1] / 2**30
    tracemalloc.stop()
    print(f"\n100,000 fixed replicates of 1,900 levels: {seconds(time)}, at most {peak:.2f} GiB.")


def main():
    plt.switch_backend("agg")
    header("job", "size", "time", "ten times the size", "ratio")
    for label, make, size, unit in [
        ("a linear model", linear, 200, "features"),
        ("a logistic model", logistic, 200, "features"),
        ("a report", report, 20, "features"),
        ("a report of 5 features", lambda n: report(5, n), 300, "bins"),
        ("a plot", plot, 10, "classes"),
    ]:
        small, large = (best_time(make(n)) for n in (size, 10 * size))
        row(label, f"{size} {unit}", seconds(small), seconds(large), f"{large / small:.1f}")
    many_replicates()
