"""Do the rankings on real tables make sense beside partial dependence and SHAP?"""

import itertools

import lightgbm
import numpy as np
import pandas as pd
import shap
import tables
from common import header, row

from alekit import Explainer

_ROWS_FOR_SHAP, _ROWS_FOR_PAIRS, _PAIRED = 3_000, 300, 10


def sizes(name):
    """Return each feature's mean absolute effect by each method, on the scale of the margin."""
    X, y = tables.load(name)
    kind = lightgbm.LGBMClassifier if y.dtype == bool else lightgbm.LGBMRegressor
    model = kind(verbose=-1, min_child_samples=min(20, len(X) // 20)).fit(X, y)
    ours, theirs = (Explainer(model, X, response="raw", convention=c) for c in ("rows", "r"))
    results = {"ALE": ours.effects(), "R": theirs.effects(), "PD": ours.partial_dependence()}
    found = pd.DataFrame({k: fx.statistics().set_index("term").aled for k, fx in results.items()})
    parts = model.predict(X.sample(min(len(X), _ROWS_FOR_SHAP), random_state=0), pred_contrib=True)
    found["SHAP"] = pd.Series(np.abs(parts[:, :-1]).mean(0), X.columns)
    return found.sort_values("ALE", ascending=False), results, model


def pair_sizes(name, model, names):
    """Return the size of each pair among `names`, by ALE and by SHAP's interaction values."""
    X, _ = tables.load(name)
    pairs = list(itertools.combinations(names, 2))
    some = X.sample(min(len(X), _ROWS_FOR_PAIRS), random_state=0)
    codes = some.apply(lambda c: c.cat.codes.where(c.notna()) if c.dtype == "category" else c)
    values = shap.TreeExplainer(model).shap_interaction_values(codes.to_numpy(float))
    theirs = pd.DataFrame(np.abs(values).mean(0), X.columns, X.columns)
    ours = Explainer(model, X, response="raw").interactions(pairs).statistics().set_index("term")
    return ours.aled, pd.Series({f"{a}:{b}": 2 * theirs[a][b] for a, b in pairs})


def main():
    header(
        "table",
        "correlation with PD",
        "with SHAP",
        "R's with SHAP",
        "pairs with SHAP",
        "explained",
        "by PD",
        "by R's",
    )
    for name in tables.TABLES:
        found, results, model = sizes(name)
        ours, theirs = pair_sizes(name, model, found.index[:_PAIRED])
        pairs = (("ALE", "PD"), ("ALE", "SHAP"), ("R", "SHAP"))
        row(
            name,
            *(f"{found[a].corr(found[b]):.2f}" for a, b in pairs),
            f"{ours.corr(theirs):.2f}",
            *(f"{results[key].explained_variance:.0%}" for key in ("ALE", "PD", "R")),
        )
