"""Real tables. The peers take no text, so they get the same model on encoded columns."""

import lightgbm
import tables
import xgboost
from common import best_time, header, peer_time, row, seconds
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from alekit import Explainer

ROWS_FITTED = 50_000


def models(classifies):
    kind = "Classifier" if classifies else "Regressor"
    forest = RandomForestClassifier if classifies else RandomForestRegressor
    return {
        "forest": forest(min_samples_leaf=5, n_jobs=-1, random_state=0),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(n_estimators=300, verbose=-1),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(n_estimators=300),
    }


def main():
    header("table", "model", "alekit", "faster peer", "speed-up")
    for name in ("Ames", "diamonds", "flights"):
        X, y = tables.load(name)
        levels = list(X.select_dtypes("category"))
        X = X.assign(**{column: X[column].cat.codes for column in levels}).astype(float)
        X = X.fillna(X.median())
        some = X.sample(min(len(X), ROWS_FITTED), random_state=0).index
        for label, model in models(y.dtype == bool).items():
            model.fit(X.loc[some], y[some])
            ours = best_time(
                lambda m=model, X=X, c=levels: Explainer(m, X, categorical=c).effects()
            )
            peer, shape = peer_time(model, X), f"{name}, {len(X):,} x {X.shape[1]}"
            row(shape, label, seconds(ours), seconds(peer), f"{peer / ours:.1f}x")
