"""What each question costs in the library and from the command line, on few rows and on many."""

import tempfile
from pathlib import Path

import numpy as np
from cold import command
from common import best_time, fitted, header, make_data, row, seconds
from tables import load

import alekit
from alekit import Explainer

SIZES = (500, 50_000)
# label: (the call, the flags)
QUESTIONS = {
    "curves and contrasts": (lambda e: e().effects().contrasts(), ""),
    "p-values": (lambda e: e().effects(p_values=True), "--p-values"),
    "p-values with clusters": (
        lambda e: e(cluster="site").effects(p_values=True),
        "--p-values --cluster site",
    ),
    "1,000 fixed replicates": (
        lambda e: e().effects(bootstrap=1_000, refit=False),
        "--bootstrap 1000 --no-refit",
    ),
    "curves by a group": (lambda e: e().effects(by="f1"), "--by f1"),
    "subgroups of a feature": (lambda e: e().subgroups("f0"), "--subgroups f0"),
    "a comparison": (
        lambda e: alekit.compare({"a": (fx := e().effects()), "b": fx}).table(),
        "--compare other.alekit",
    ),
}


def timed(n_rows, folder):
    """Yield each question's time in the library and from the command line."""
    X, y = make_data(n_rows, seed=2)
    (model := fitted("LightGBM", X, y).booster_).save_model(folder / "model.txt")
    data = X.round(5).assign(y=y, site=np.arange(n_rows) % 50)
    data.to_csv(folder / "data.csv", index=False)

    def explainer(**more):
        return Explainer(model, data[[*X, "y", *more.values()]], "y", **more)

    explainer().effects().save(folder / "other.alekit")
    for call, flags in QUESTIONS.values():
        line = f"explain data.csv --model model.txt --target y --json {flags}"
        yield (
            seconds(best_time(lambda call=call: call(explainer), 1)),
            command(folder, *line.split()),
        )


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, places = Path(name), ("library", "command line")
        header("LightGBM, 20 features", *(f"{p}, {n:,} rows" for n in SIZES for p in places))
        each = [list(timed(n_rows, folder)) for n_rows in SIZES]
        for label, few, many in zip(QUESTIONS, *each, strict=True):
            row(label, *few, *many)
        X, y = load("flights")
        X.assign(late=y).to_csv(folder / "flights.csv", index=False)
        took = command(folder, "explain", "flights.csv", "--target", "late", "--fit", "boosting")
        print(f"\n`--fit boosting` on {len(X):,} flights: {took}.")
