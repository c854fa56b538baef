"""Fit a statsmodels model again, with the settings that it and its result remember."""

import copy
import inspect
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._models.adapter import Training
from alekit._models.design import Design
from alekit._support.libraries import comes_from

_SHARED = (
    "family", "M", "loglike_method", "p", "inflation", "truncation",
    "link", "link_precision", "distr", "cov_struct", "update_dep", "use_sqrt",
)  # fmt: skip
_PER_ROW = (
    "weights", "freq_weights", "var_weights", "sigma", "exog_re", "exog_precision", "dep_data",
)  # fmt: skip


def init_names(model: Any) -> set[str]:
    """Return the arguments that the model's class or its parents take."""
    own = set(inspect.signature(type(model)).parameters)
    return own | ({"freq_weights", "var_weights"} if hasattr(model, "smoother") else set())


def can_refit(result: Any) -> bool:
    """A penalty is not remembered, and the others tie rows together in ways that copies break."""
    model = result.model
    is_penalised = type(result).__name__.startswith(("Regularized", "L1"))
    is_tied = getattr(model, "k_vc", 0) or np.ndim(getattr(model, "sigma", 0)) > 1
    return model.endog is not None and not (is_penalised or is_tied)


def refitted(result: Any, design: Design, endog: Array, training: Training) -> Any:
    given = result.model
    if np.any(getattr(given, "n_trials", 1) != 1):
        trials = given.n_trials[training.rows]
        endog = np.column_stack([endog * trials, (1 - endog) * trials])
    linear, options = design.linear(training.X), _model_options(given, training)
    if design.smoother is not None:
        smoother = copy.copy(design.smoother)
        smoother.basis, smoother.nobs = design.smooth(training.X), len(linear)
        options |= {"smoother": smoother, "alpha": given.alpha}
    model = type(given)(endog, linear if linear.shape[1] else None, **options)
    refit = model.fit(**_fit_options(result, model))
    if _has_converged(result) and not _has_converged(refit):
        raise RuntimeError("the refit did not converge")
    return refit


def _model_options(model: Any, training: Training) -> dict[str, Any]:
    names, recorded = init_names(model), model._get_init_kwds()
    known = {
        name: value
        for name in names.intersection(_SHARED + _PER_ROW)
        if (value := recorded.get(name, getattr(model, name, None))) is not None
    }
    options = {name: copy.deepcopy(known[name]) for name in _SHARED if name in known}
    if np.ndim(getattr(options.get("family"), "n", 1)):
        options["family"].n = 1  # a binomial family keeps the trials of its last fit
    for name in _PER_ROW:
        if np.ndim(known.get(name, 0)):
            options[name] = np.asarray(known[name])[training.rows]
    if training.counts is not None:
        weighing = "freq_weights" if "freq_weights" in options else "weights"
        options[weighing] = (
            training.counts if weighing == "freq_weights" else training.sample_weight
        )
    if training.total_offset is not None:
        options["offset"] = training.total_offset
    if "zerodist" in names:
        for part, kind, power in ((model.model1, "zerodist", "pzero"), (model.model2, "dist", "p")):
            if (own := getattr(part.model_main, "parameterization", None)) is not None:
                options |= {kind: "negbin", power: own}
    if "groups" in names:
        # A cluster that was drawn twice must be two groups.
        pairs = pd.MultiIndex.from_arrays(
            [training.cluster, np.asarray(model.groups)[training.rows]]
        )
        options["groups"] = pairs.factorize()[0]
    if "time" in names:
        times = np.empty_like(model.time)
        for label, own in zip(model.group_labels, model.time_li, strict=True):
            times[model.group_indices[label]] = own
        options["time"] = times[training.rows]
    return options


def _fit_options(result: Any, model: Any) -> dict[str, Any]:
    settings = getattr(result, "mle_settings", None) or {}
    options = {
        "disp": 0,
        "q": getattr(result, "q", None),
        "reml": getattr(result.model, "reml", None),
        "scale_est": getattr(result, "fit_options", {}).get("scale_est"),
        "maxiter": settings.get("maxiter"),
    }
    if not comes_from(model, "statsmodels", "MixedLM", "GLM", "HurdleCountModel", "RLM"):
        options["method"] = settings.get("optimizer")
    taken = inspect.signature(model.fit).parameters
    return {name: value for name, value in options.items() if name in taken and value is not None}


def _has_converged(result: Any) -> bool:
    found = (getattr(result, "mle_retvals", None) or {}).get("converged")
    return bool(np.all(getattr(result, "converged", True) if found is None else found))
