"""The results that are kept as files of each format version, and how to make them again."""

import contextlib
import itertools
import json

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from alekit import Explainer, load

TABLES = ("table", "statistics", "regions", "scores", "coefficients")
TABLES_SINCE_2 = (*TABLES, "contrasts", "observed")
# Exact arithmetic keeps the data, and so its fingerprint, the same on every machine.
STEPS = np.arange(12)
X = pd.DataFrame({"x": STEPS**2 / 4, "flag": STEPS % 2 == 1})
y = 2 * X.x + 3 * X.flag + STEPS * 7 % 5 / 2


def linear(**settings):
    return Explainer(LinearRegression().fit(X, y), X, y, n_bins=4, n_jobs=1, **settings)


def checkpoint(path, **settings):
    calls = itertools.count()

    def fit(X, y):
        if (call := next(calls)) in (2, 6):
            raise KeyboardInterrupt if call == 6 else RuntimeError("did not converge")
        return LinearRegression().fit(X, y)

    with contextlib.suppress(KeyboardInterrupt):
        linear(fit=fit, **settings).null_distribution(n_draws=9, checkpoint=path)
    return load(path)


def others():
    frame = X.assign(
        x=X.x.mask(STEPS == 3),
        kind=list("abc") * 4,
        when=pd.date_range("2024-03-25", periods=12, tz="Europe/Paris"),
        wait=pd.to_timedelta(STEPS * 5 % 12, "h"),
    )

    def model(d):
        return d.x.fillna(9) * d.when.dt.day * (1 + (d.kind == "b")) + d.wait.dt.seconds * d.flag

    explainer, outcome = Explainer(model, frame, n_bins=3), Surv.from_arrays(STEPS % 4 > 0, y % 7)
    cox = CoxPHSurvivalAnalysis(1).fit(X, outcome)
    return {
        "dates": explainer.effects(),
        "pairs": explainer.interactions([("x", "kind"), ("when", "x")], bootstrap=9, refit=False),
        "groups": explainer.effects(["x", "kind"], by="flag", bootstrap=9, refit=False),
        "dependence": explainer.partial_dependence("x"),
        "survival": Explainer(cox, X, outcome, n_bins=3).effects(),
        "conditional": linear().null_distribution(),
    }


def tables_of(result, names=TABLES):
    """Return every table that the result has, as text with all digits."""
    found = {}
    for name in names:
        with contextlib.suppress(AttributeError, ValueError):
            # Contrasts are computed from what is stored, so their last bits may vary by machine.
            digits = "%.9g" if name == "contrasts" else None
            table = getattr(result, name)()
            found[name] = table.to_csv(index=False, lineterminator="\n", float_format=digits)
    return found


def write(folder):
    """Make the files of a new format version."""
    folder.mkdir()
    labelled = linear(labels={"x": "Dose"}, cluster=STEPS // 2)
    split = pd.DataFrame({"x": np.arange(200.0), "side": np.arange(200) % 2})
    results = others() | {
        "effects": labelled.effects(bootstrap=9, p_values=True),
        "noise": linear().null_distribution(method="noise", n_draws=9),
        "checkpoint": checkpoint(folder / "checkpoint.alekit"),
        "subgroups": Explainer(lambda d: d.x * d.side, split, n_bins=3).subgroups("x"),
    }
    for kind, result in results.items():
        result.save(folder / f"{kind}.alekit")
    tables = {kind: tables_of(result, TABLES_SINCE_2) for kind, result in results.items()}
    (folder / "tables.json").write_text(json.dumps(tables, indent=1) + "\n")
