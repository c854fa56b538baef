"""pyGAM's models."""

import copy
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._models.adapter import Adapter, Training, as_rates
from alekit._support.libraries import comes_from


class PyGAM(Adapter):
    fit_call = "type(model)().fit(X, y)"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not hasattr(model, "coef_"):
            raise ValueError(f"This {self.name} is not fitted. Call model.fit(X, y) first.")
        self.responses = ("proba" if hasattr(model, "predict_proba") else "predict", "raw")
        self._counts = comes_from(model, "pygam", "PoissonGAM")
        self.takes_offset = self._counts or str(model.link) == "identity"

    def predict(self, X: Any, response: str, times: Array | None) -> Any:
        model = self.model
        mean = model.predict_mu(as_table(X).floats())
        return model.link.link(mean, model.distribution) if response == "raw" else mean

    def refit(self, training: Training) -> Adapter:
        import pygam

        X = as_table(training.X).floats()
        # The copy keeps the knots and any smoothing penalties that a grid search chose.
        model = copy.deepcopy(self.model)
        del model.coef_, model.statistics_
        if training.noise:
            model.terms = model.terms + pygam.l(X.shape[1] - 1)
        y, weights, offset = training.y, training.sample_weight, training.total_offset
        if self._counts and offset is not None:
            return PyGAM(model.fit(X, y, exposure=np.exp(offset), weights=weights))
        y, weights = as_rates(training)
        return PyGAM(model.fit(X, y if training.offset is None else y - offset, weights=weights))
