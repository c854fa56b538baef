"""20,000 x 20, warm, from `Explainer(...)` to result, against effector and PyALE."""

import time

from common import (
    MODELS,
    AsRegressor,
    best_time,
    fitted,
    header,
    make_data,
    peer_time,
    pyale,
    row,
    seconds,
)

from alekit import Explainer


def share_outside(model, X, y):
    inside = 0.0

    def timed(table):
        nonlocal inside
        start = time.perf_counter()
        predictions = model.predict(table)
        inside += time.perf_counter() - start
        return predictions

    start = time.perf_counter()
    Explainer(timed, X, y).effects()
    return 1 - inside / (time.perf_counter() - start)


def main():
    X, y = make_data(seed=3)
    models = {name: fitted(name, X, y) for name in MODELS if name not in ("CatBoost", "linear")}
    Explainer(models["LightGBM"], X, engine="trees").effects()

    header("all effects", "engine", "alekit", "faster peer", "speed-up", "in `predict` calls")
    for name, model in models.items():
        ours = best_time(lambda model=model: Explainer(model, X).effects())
        peer, once = peer_time(model, X), best_time(lambda m=model: AsRegressor(m).predict(X))
        engine = Explainer(model, X).effects().engine
        row(name, engine, seconds(ours), seconds(peer), f"{peer / ours:.1f}x", f"{ours / once:.1f}")

    header("all 190 pairs, ranked", "alekit", "PyALE, one pair x 190", "speed-up")
    for name in ("forest", "LightGBM", "LightGBM classifier"):
        ours = best_time(lambda m=models[name]: Explainer(m, X).interactions().statistics())
        peer = 190 * best_time(lambda m=models[name]: pyale(m, X, ["f0", "f1"]))
        row(name, seconds(ours), seconds(peer), f"{peer / ours:.0f}x")

    print(f"\nMLP: {share_outside(models['MLP'], X, y):.1%} of the time is outside the model.")
