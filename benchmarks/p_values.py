"""What the score test costs, in fits of the model and as features are added."""

import numpy as np
from common import best_time, fitted, header, make_data, row, seconds

from alekit import Explainer


def main():
    X, y = make_data()
    fit = best_time(lambda: fitted("LightGBM", X, y))
    header("p-values on 20,000 x 20", "all features", "in LightGBM fits", "all pairs", "in fits")
    for name in ("LightGBM", "LightGBM classifier"):
        explainer = Explainer(
            fitted(name, X, y), X, y > np.median(y) if "classifier" in name else y
        )
        explainer.effects()
        asks = explainer.effects, explainer.interactions
        times = [best_time(lambda ask=ask: ask(p_values=True), most=1) for ask in asks]
        row(name, *(cell for took in times for cell in (seconds(took), f"{took / fit:.0f}")))

    header("features of 5,000 rows", "all p-values")
    for n_columns in (20, 200):
        X, y = make_data(5_000, n_columns)
        explainer = Explainer(fitted("LightGBM", X, y), X, y)
        row(n_columns, seconds(best_time(lambda e=explainer: e.effects(p_values=True), most=1)))
