"""The first call in a new process, and the command line from start to exit."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
from common import best_time, effector_effects, fitted, header, make_data, row, seconds

CALLS = """
import sys, time, joblib, alekit
model, X = joblib.load(sys.argv[1])
for _ in range(2):
    start = time.perf_counter()
    fx = alekit.Explainer(model, X).effects()
    print(time.perf_counter() - start)
"""


def two_calls(path, cache):
    """Return the seconds of a new process's first and second call, with default settings."""
    env = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    run = subprocess.run(
        [sys.executable, "-c", CALLS, path], env=env, capture_output=True, check=True
    )
    return [float(took) for took in run.stdout.split()]


def command(folder, *arguments):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "alekit", *arguments], cwd=folder, check=True, capture_output=True
    )
    return seconds(time.perf_counter() - start)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header("16,000 x 20", "effector", "first call ever", "second call", "a later process")
        X, y = make_data(16_000)
        for name in ("LightGBM", "forest", "XGBoost"):
            model, path, cache = fitted(name, X, y), folder / "job", folder / name
            joblib.dump((model, X), path)
            peer = best_time(lambda m=model, X=X: effector_effects(m, np.ascontiguousarray(X)))
            times = [*two_calls(path, cache), two_calls(path, cache)[0]]
            row(name, seconds(peer), *(f"{seconds(t)} ({peer / t:.1f}x)" for t in times))

        X, y = make_data()
        fitted("LightGBM", X, y).booster_.save_model(folder / "model.txt")
        header("command line", "seconds")
        row("`alekit demo`", command(folder, "demo"))
        for n_rows in (200, 20_000, 1_000_000):
            make_data(n_rows)[0].round(5).to_csv(folder / "data.csv", index=False)
            took = command(folder, "explain", "data.csv", "--model", "model.txt", "--json")
            row(f"a saved LightGBM on a CSV of {n_rows:,} x 20, `--json`", took)
