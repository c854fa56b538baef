"""How often the score test finds useless features and real ones."""

import warnings

import joblib
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
import tables
import truths
from common import header, row
from lifelines import CoxPHFitter

from alekit import Explainer

# table: data sets
REAL = {"airquality": 300, "penguins": 200, "liver": 80, "wages": 100, "credit": 60, "diamonds": 40}
_MOST_ROWS = 20_000


def repeated(function, count, *arguments):
    return joblib.Parallel(-1)(joblib.delayed(function)(seed, *arguments) for seed in range(count))


def p_of(result, column="aled_p"):
    return result.statistics().groupby("term")[column].first()


def boosted(X, y, **settings):
    model = truths.booster(min_child_samples=min(20, len(X) // 15), min_data_per_group=5).fit(X, y)
    return Explainer(model, X, y, n_jobs=1, progress=False, **settings)


def on_real_table(seed, name, truth):
    """Return the useless features' p-values, and that of the truth's first feature."""
    rng, (X, y) = np.random.default_rng(seed), tables.load(name)
    rows = rng.permutation(len(X))[: round(_MOST_ROWS / (0.6 if truth is truths.rough else 1))]
    X, y, used = truth(X.iloc[rows], y.iloc[rows], rng)
    tested = [*X.columns.difference(used), *used[: truth is truths.smooth]]
    found = p_of(boosted(X, y).effects(tested, p_values=True))
    return found.drop(used[0], errors="ignore").to_numpy(), found.get(used[0], np.nan)


def of_seven_kinds(seed, classifies):
    X, y = truths.seven_kinds(seed, 0.2)
    explainer = boosted(X, (y > np.median(y)) * 1 if classifies else y)
    return p_of(explainer.effects(truths.USELESS, p_values=True))[truths.USELESS]


def in_trap(seed, trap):
    X, y, settings = trap(np.random.default_rng(seed))
    return p_of(boosted(X, y, **settings).effects("u", p_values=True)).item()


# family: the slopes of a feature and of a product that its Wald test finds in about 80%
SLOPES = {
    "OLS": (0.135, 0.11),
    "logistic": (0.31, 0.27),
    "Poisson": (0.115, 0.085),
    "Cox": (0.17, 0.145),
}


def against_wald(seed, family, of_pair, shared=0.5):
    """Return the Wald test's p-value and alekit's, for a correctly specified model."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        rng.normal(size=(400, 4)) + shared * rng.normal(size=(400, 1)), columns=[*"abcu"]
    )
    term, formula = ("b:u", "a + b * u + c") if of_pair else ("u", "a + b + c + u")
    linear = (
        0.5 * data.a + 0.3 * data.b + SLOPES[family][of_pair] * data.u * (data.b if of_pair else 1)
    )
    with warnings.catch_warnings(action="ignore"):
        if family == "Cox":
            event, censoring = rng.exponential(np.exp(-linear)), rng.exponential(2, len(data))
            data = data.assign(time=np.minimum(event, censoring), event=event < censoring)
            model = CoxPHFitter().fit(data, "time", "event", formula=formula)
            wald, explainer = model.summary.p[term], Explainer(model, data, response="risk")
        else:
            kind, data["y"] = {
                "OLS": (sm.families.Gaussian, linear + rng.normal(size=len(data))),
                "logistic": (sm.families.Binomial, (linear > rng.logistic(size=len(data))) * 1),
                "Poisson": (sm.families.Poisson, rng.poisson(np.exp(linear))),
            }[family]
            model = smf.glm(f"y ~ {formula}", data, family=kind()).fit()
            wald, explainer = model.pvalues[term], Explainer(model, response="raw")
    if of_pair:
        return wald, p_of(explainer.interactions(("b", "u"), p_values=True)).item()
    return wald, p_of(explainer.effects("u", p_values=True)).item()


def without_interaction(seed, correlation, n_rows):
    """Return the p-values of a pair and of groups, whose features act nonlinearly but add up."""
    rng = np.random.default_rng(seed)
    a, own, c, noise = rng.normal(size=(4, n_rows))
    b = correlation * a + np.sqrt(1 - correlation**2) * own
    X = pd.DataFrame(
        {"a": a, "b": b, "c": c, "g": pd.qcut(b + rng.normal(size=n_rows) / 2, 3, False)}
    )
    shapes = rng.permutation(
        [np.square, np.abs, lambda z: 2.0 * (z > 0.5), lambda z: np.sin(2 * z)]
    )
    explainer = boosted(X, shapes[0](a) + shapes[1](b) + c + X.g + noise, categorical="g")
    groups = p_of(explainer.effects("a", by="g", p_values=True), "groups_p")
    return p_of(explainer.interactions(("a", "b"), p_values=True)).item(), groups.item()


def shares(p_values, level=0.05):
    return [f"{share:.1%}" for share in np.atleast_1d((np.array(p_values) <= level).mean(0))]


def real():
    columns = "smooth: 0.05", "0.01", "strongest found", "rough: 0.05", "0.01"
    header("table (data sets)", "rows", *columns)
    for name, count in REAL.items():
        cells = []
        for truth in (truths.smooth, truths.rough):
            useless, strongest = zip(*repeated(on_real_table, count, name, truth), strict=True)
            cells += [*shares(np.concatenate(useless)), *shares(np.concatenate(useless), 0.01)]
            cells += shares(strongest) * (truth is truths.smooth)
        row(f"{name} ({count})", f"{min(len(tables.load(name)[1]), _MOST_ROWS):,}", *cells)


def kinds(count=300):
    header(f"outcome ({count} data sets)", *truths.USELESS)
    for label, classifies in (("a number", False), ("two classes", True)):
        row(label, *shares(repeated(of_seven_kinds, count, classifies)))


def traps(count=300):
    header(f"a useless feature ({count} data sets)", "significant")
    for trap in truths.TRAPS:
        row(trap.__name__.replace("_", " "), *shares(repeated(in_trap, count, trap)))


def power(count=200):
    columns = "feature: Wald", "alekit", "pair: Wald", "alekit", "related pair: Wald", "alekit"
    header(f"model ({count} data sets)", *columns)
    for family in SLOPES:
        cases = (False, 0.5), (True, 0), (True, 0.5)
        found = [repeated(against_wald, count, family, *case) for case in cases]
        row(family, *shares(np.hstack(found)))


def pairs(count=150):
    header(f"no interaction ({count} data sets)", "pair", "groups")
    for correlation, n_rows in ((0, 300), (0.8, 300), (0.8, 3_000)):
        found = repeated(without_interaction, count, correlation, n_rows)
        row(f"{n_rows:,} rows, correlation {correlation}", *shares(found))


def main():
    for study in (real, kinds, traps, power, pairs):
        study()
