"""The first call in a new process, and the command line from start to exit."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
from common import fitted, header, make_data, row, seconds

FIRST_CALL = """
import sys, time, joblib, alekit
model, X = joblib.load(sys.argv[1])
start = time.perf_counter()
fx = alekit.Explainer(model, X, engine=sys.argv[2]).effects()
print(time.perf_counter() - start, fx.engine)
"""


def first_call(path, engine, cache):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    took, ran = subprocess.check_output(
        [sys.executable, "-c", FIRST_CALL, path, engine], env=env, text=True
    ).split()
    return seconds(float(took)) + f" ({ran})" * (engine == "auto")


def command(folder, *arguments):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "alekit", *arguments], cwd=folder, check=True, capture_output=True
    )
    return seconds(time.perf_counter() - start)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header(
            "first call",
            "predict",
            "auto, never compiled",
            "walk, compiling",
            "walk, cached",
            "auto, cached",
        )
        for model, n_rows in (("forest", 20_000), ("LightGBM", 20_000), ("LightGBM", 200)):
            X, y = make_data(n_rows)
            path, cache = folder / "job", folder / f"{model}{n_rows}"
            joblib.dump((fitted(model, X, y), X), path)
            runs = [
                ("predict", cache),
                ("auto", f"{cache}-auto"),
                ("trees", cache),
                ("trees", cache),
                ("auto", cache),
            ]
            row(f"{model}, {n_rows:,} x 20", *(first_call(path, *run) for run in runs))

        X, y = make_data()
        fitted("LightGBM", X, y).booster_.save_model(folder / "model.txt")
        header("command line", "seconds")
        row("`alekit demo`", command(folder, "demo"))
        for n_rows in (200, 20_000, 1_000_000):
            make_data(n_rows)[0].round(5).to_csv(folder / "data.csv", index=False)
            took = command(folder, "explain", "data.csv", "--model", "model.txt", "--json")
            row(f"a saved LightGBM on a CSV of {n_rows:,} x 20, `--json`", took)
