"""How often planted subgroups are found, and what finding them costs."""

import numpy as np
import pandas as pd
import truths
from calibration import repeated
from common import best_time, fitted, header, make_data, row, seconds

from alekit import Explainer

# name: (the rows in which the slope of x differs, the features that the rules should name)
PLANTED = {
    "a threshold": (lambda d: d.a > 0.4, {"a"}),
    "a set of levels": (lambda d: d.g.isin(["p", "s"]), {"g"}),
    "two rules together": (lambda d: (d.a > 0) & (d.b <= 0.5), {"a", "b"}),
    "none": (lambda d: d.a > np.inf, set()),
}


def is_recovered(seed, name, n_rows=2_000):
    """Tell whether a booster's rules name the planted features, and no others."""
    rng, (inside, expected) = np.random.default_rng(seed), PLANTED[name]
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)) + rng.normal(size=(n_rows, 1)) / 2)
    X = X.set_axis([*"xabc"], axis=1).assign(g=pd.Categorical(rng.choice([*"pqrstu"], n_rows)))
    y = X.x * (1 - 2 * inside(X)) + np.sin(2 * X.a) + X.c + rng.normal(size=n_rows) / 2
    rules = Explainer(truths.booster(100).fit(X, y), X, n_jobs=1).subgroups("x")["x"].groups
    return {word for rule in rules for word in rule.split() if word in X} == expected


def regional_effects(model, X):
    import effector

    method = effector.ALE(np.asarray(X), model.predict, nof_instances="all")
    method.find_regions(0)


def main(count=100):
    header(f"planted ({count} data sets)", "recovered")
    for name in PLANTED:
        row(name, f"{np.mean(repeated(is_recovered, count, name)):.0%}")
    X, y = make_data()
    model = fitted("LightGBM", X, y)
    ours = best_time(lambda: Explainer(model, X).subgroups("f0"))
    peer = best_time(lambda: regional_effects(model, X))
    header("LightGBM, 20,000 x 20", "alekit", "effector", "speed-up")
    row("one feature's subgroups", seconds(ours), seconds(peer), f"{peer / ours:.1f}x")
