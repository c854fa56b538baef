"""Read the coefficients of each library's additive models."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import as_table, with_codes
from alekit._engines.members import Member
from alekit._models.formulas import formula_names
from alekit._models.pygam import PyGAM
from alekit._models.statsmodels import Statsmodels
from alekit._support.libraries import is_exactly

_SCIKIT_LEARN = ("sklearn.linear_model", "sklearn.svm", "sklearn.discriminant_analysis")


def dense(X: Any) -> Array:
    return np.asarray(with_codes(X, {}), float)


@dataclass(frozen=True)
class Linear:
    """margins = steps(the estimator's input) @ slopes + intercept"""

    slopes: Array
    intercept: Array
    steps: Sequence[Any] = ()
    mixed: set[int] = field(default_factory=set)  # input columns that share a term with others
    natural: Callable[[Array], Any] | None = None  # its response, sooner, from what `steps` give
    is_single: bool = False  # it was fitted in 32 bits


@dataclass(frozen=True)
class _Design:
    transform: Callable[[Any], Any]


def reader_for(member: Member) -> Callable[[Member, Any], Linear] | None:
    model = member.estimator
    if type(member.adapter) is Statsmodels:
        return _statsmodels
    if type(member.adapter) is PyGAM and type(model).__module__.startswith("pygam"):
        return _pygam
    is_linear = type(model).__module__.startswith(_SCIKIT_LEARN) or (
        is_exactly(model, "sksurv", "CoxPHSurvivalAnalysis") and member.response == "risk"
    )
    return _coefficients if is_linear and hasattr(model, "coef_") else None


def _coefficients(member: Member, prepared: Any) -> Linear:
    model = member.estimator
    slopes = dense(model.coef_[None] if np.ndim(model.coef_) == 1 else model.coef_).T
    intercept = np.asarray(getattr(model, "intercept_", 0.0), float)
    return Linear(slopes, intercept, is_single=model.coef_.dtype == np.float32)


def _statsmodels(member: Member, prepared: Any) -> Linear:
    adapter, names = member.adapter, as_table(prepared).names
    assert isinstance(adapter, Statsmodels)
    design = adapter.design
    # Quotes in a term's name would hide the columns between them, so factors go one by one.
    terms = (
        {name for factor in term.factors for name in formula_names(_code(factor))}
        for term in getattr(design.spec, "terms", ())
    )
    inputs = ({j for j, name in enumerate(names) if name in term} for term in terms)
    return Linear(
        adapter.slopes(), np.zeros(()), [_Design(design)], _shared(inputs), adapter.of_design
    )


def _code(factor: Any) -> str:
    return str(factor.name() if hasattr(factor, "name") else factor)


def _pygam(member: Member, prepared: Any) -> Linear:
    model = member.estimator
    inputs = (
        {*np.ravel(term.feature), getattr(term, "by", None)} - {None}
        for term in model.terms
        if not term.isintercept
    )
    design = _Design(lambda X: model._modelmat(as_table(X).floats()))
    return Linear(model.coef_[:, None], np.zeros(()), [design], _shared(inputs))


def _shared(inputs: Iterable[set[Any]]) -> set[int]:
    return {position for term in inputs if len(term) > 1 for position in term}
