"""Bad input gets an error that names the cause."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import numbers
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alekit import Explainer

X, y = numbers(40, 3)
CLASSIFIER = LogisticRegression().fit(X, np.where(y > 0, "yes", "no"))


def total(d):
    return d.a + d.b


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:0]}, "X is empty"),
        ({"X": X[[]]}, "X is empty"),
        ({"X": None}, "X is required"),
        ({"X": X.a.to_numpy()}, r"reshape\(-1, 1\)"),
        ({"X": pl.from_pandas(X).lazy()}, r"X.collect\(\)"),
        ({"X": X[["a", "b", "a"]]}, "duplicate columns: 'a'"),
        ({"y": y[1:]}, "y has length 39 but X has 40 rows"),
        ({"X": X[::-1], "y": y.sort_values()}, "y has the rows of X in another order"),
        ({"y": y.sort_values()}, "y has the rows of X in another order"),
        ({"X": X[::-1], "sample_weight": y**2}, "sample_weight has the rows of X in another"),
        ({"convention": "R"}, "convention must be one of 'rows', 'r'"),
        ({"sample_weight": [1, 2]}, "sample_weight has length 2"),
        ({"sample_weight": -np.ones(40)}, "not negative"),
        ({"sample_weight": np.zeros(40)}, "0 for every row"),
        ({"model": RandomForestRegressor()}, "not fitted"),
        ({"model": make_pipeline(StandardScaler(), LinearRegression())}, "not fitted"),
        ({"model": LinearRegression}, "fitted instance"),
        ({"model": "forest"}, "model must be"),
        ({"model": CLASSIFIER, "target": "Yes"}, "no class 'Yes'. Did you mean 'yes'"),
        ({"model": CLASSIFIER, "y": y > 0}, "the model's classes are 'no', 'yes'"),
        ({"model": CLASSIFIER, "times": [1]}, "Remove times"),
        ({"response": "probability"}, "response must be one of"),
        ({"n_bins": 0}, "n_bins must be from 1"),
        ({"n_bins": 10**9}, "n_bins must be from 1 to 10,000"),
        ({"n_bins": [0, 1]}, "n_bins must be a count, or"),
        ({"n_bins": {"z": 3}}, "n_bins: there is no feature 'z'"),
        ({"n_bins": {"a": [1, 0]}}, "must increase"),
        ({"n_bins": {"a": [90, 99]}}, "No row of 'a'"),
        ({"categorical": {"k": ["a", "b"]}}, "not one-hot"),
        ({"level_order": {"a": [1]}}, "level_order for 'a' lacks"),
        ({"engine": "trees"}, "not a tree model"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"X": X.assign(b=np.nan)}, "no value for 'b'"),
    ],
)
def test_explainer(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Explainer(**{"model": total, "X": X, **arguments}).effects()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ex: ex.effects("y"), "no feature 'y'. Choose from 'a', 'b', 'c'"),
        (lambda ex: ex.effects([]), "features is empty"),
        (lambda ex: ex.effects("a", by="a"), "both in features and by"),
        (lambda ex: ex.effects(bootstrap=True), "whole number"),
        (lambda ex: ex.effects(confidence_level=95), "between 0 and 1"),
        (lambda ex: ex.effects(p_values="noise"), "null_distribution"),
        (lambda ex: ex.null_distribution(), r"def fit\(X, y\)"),
        (lambda ex: ex.effects(bootstrap=9), r"def fit\(X, y\)"),
        (lambda ex: ex.effects()["z"], "no term 'z'"),
        (lambda ex: ex.effects().regions(), "bootstrap=200"),
        (lambda ex: ex.interactions(["a", "b", "c"]), "pairs of two"),
        (lambda ex: ex.interactions([("a", "a")]), "two different"),
    ],
)
def test_methods(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(Explainer(total, X, y))


def test_limits_are_refused_before_any_prediction():
    def never(d):
        pytest.fail("the model was called")

    n_rows = 6_000
    wide = pd.DataFrame(
        {"id": [f"r{i}" for i in range(n_rows)], "a": range(n_rows), "b": range(n_rows)}
    )
    explainer = Explainer(never, wide, n_bins=1_000)
    with pytest.raises(ValueError, match="6,000 levels; the limit is 5,000"):
        explainer.effects()
    with pytest.raises(ValueError, match="1,000,000 cells; the limit is 100,000"):
        explainer.interactions(("a", "b"))
    with pytest.raises(ValueError, match="makes 300 groups"):
        Explainer(never, wide.assign(b=wide.b % 300), categorical="b").effects("a", by="b")
    with pytest.raises(ValueError, match="would hold"):
        Explainer(never, wide, n_bins=6_000).effects("a", bootstrap=100_000, refit=False)
    many = np.random.default_rng(0).normal(size=(15_000, 200))
    with pytest.raises(ValueError, match=r"1,194,000,000 predictions.*Name the pairs"):
        Explainer(never, many).interactions()


def test_a_slow_request_for_pairs_says_so_at_once():
    import time

    calls = []

    def slow(array):
        calls.append(len(array))
        time.sleep(len(array) * 1e-4)
        return array[:, 0]

    data = np.random.default_rng(0).normal(size=(5_000, 20))
    with pytest.raises(UserWarning, match=r"3,800,000 predictions.*Name the pairs"):
        Explainer(slow, data).interactions()
    assert sum(calls) < len(data)


def test_results_are_frozen():
    fx = Explainer(total, X).effects()
    with pytest.raises(ValueError, match="read-only"):
        fx["a"].values[0] = 1
    with pytest.raises(AttributeError):
        fx.engine = None
    with pytest.raises(TypeError, match="cannot be changed"):
        fx["a"]._term.statistics["aled"] = 0


def test_import_and_a_small_job_load_no_heavy_library():
    script = """
import sys, alekit
assert not {"numba", "matplotlib", "sklearn", "scipy.stats"} & set(sys.modules)
from sklearn.ensemble import RandomForestRegressor
data = alekit.datasets.load_airquality().dropna()
X = data.drop(columns="Ozone")
assert alekit.Explainer(RandomForestRegressor().fit(X, data.Ozone), X).effects().engine == "predict"
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


CAPPED = """
import resource, sys, zipfile
import numpy as np, pandas as pd, psutil, pytest, alekit

with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    with archive.open("manifest.json", "w") as member:
        for _ in range(600):
            member.write(bytes(2**20))
rows = np.arange(200_000)
X = pd.DataFrame({"id": rows.astype(str), "a": rows, "b": rows, "zip": (rows % 4_000).astype(str)})
alekit.Explainer(lambda d: d.a, X[:99]).effects()

room = psutil.Process().memory_info().vms + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (room, room))
seconds = int(sum(psutil.Process().cpu_times()[:2])) + 10
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
explainer = alekit.Explainer(lambda d: d.a, X, n_bins=10_000)
for too_large in (
    lambda: alekit.load(sys.argv[1]),
    lambda: explainer.effects("id"),
    lambda: explainer.interactions(("a", "b")),
    lambda: explainer.interactions(("a", "zip")),
    lambda: explainer.effects("a", bootstrap=100_000, refit=False),
):
    with pytest.raises(ValueError, match="limit"):
        too_large()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_refusals_fit_under_a_cap_on_memory_and_time(tmp_path):
    subprocess.run([sys.executable, "-c", CAPPED, tmp_path / "bomb.alekit"], check=True)
