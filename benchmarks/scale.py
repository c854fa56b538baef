"""Memory and time on up to a million rows."""

import threading
import time

import psutil
from common import best_time, fitted, header, make_data, row, seconds

from alekit import Explainer

JOBS = {
    "curves": lambda explainer: explainer.effects(),
    "45 pairs": lambda explainer: explainer.interactions(
        [(f"f{a}", f"f{b}") for a in range(10) for b in range(a)]
    ),
    "200 fixed replicates": lambda explainer: explainer.effects(bootstrap=200, refit=False),
}


def extra_memory(call):
    """Return how far the process's resident memory rises during the call."""
    process = psutil.Process()
    before = peak = process.memory_info().rss
    worker = threading.Thread(target=call)
    worker.start()
    while worker.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.002)
    return peak - before


def main():
    X, y = make_data(1_000_000, 50)
    model, tenth = fitted("LightGBM", X[:20_000], y[:20_000]), X[:100_000].copy()
    Explainer(model, X[:100], engine="trees").effects()
    header(
        "LightGBM, 50 features", "100,000 rows", "1,000,000 rows", "ratio", "extra memory / data"
    )
    for name, job in JOBS.items():
        memory = extra_memory(lambda job=job: job(Explainer(model, X, y))) / X.memory_usage().sum()
        small, large = (
            best_time(lambda t=t, job=job: job(Explainer(model, t))) for t in (tenth, X)
        )
        row(name, seconds(small), seconds(large), f"{large / small:.1f}", f"{memory:.2f}")
