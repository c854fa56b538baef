"""Take a model apart into the plain estimators inside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alekit._core.arrays import Array
from alekit._engines.plan import Unsupported
from alekit._models.adapter import Adapter
from alekit._models.answers import ask
from alekit._models.registry import adapt
from alekit._support.libraries import is_exactly

# From each member's answer to the model's. Outputs are the last axis of each.
Combine = Callable[[Sequence[Array]], Array]

_PASSING_ON = ("FixedThresholdClassifier", "FrozenEstimator", "TunedThresholdClassifierCV")
_COMBINING = (
    "CalibratedClassifierCV", "MultiOutputRegressor", "OneVsRestClassifier", "StackingClassifier",
    "StackingRegressor", "TransformedTargetRegressor", "VotingClassifier", "VotingRegressor",
)  # fmt: skip
_RESPONSES = {"predict": "predict", "predict_proba": "proba", "decision_function": "raw"}


@dataclass(frozen=True)
class Member:
    steps: Sequence[Any]  # from the user's table to this estimator's input
    adapter: Adapter  # of the estimator alone
    response: str
    times: Array | None

    @property
    def estimator(self) -> Any:
        return self.adapter.model

    def answer(self, prepared: Any, response: str | None = None) -> Array:
        return ask(self.adapter, prepared, response or self.response, self.times)[0]


class Whole(NamedTuple):
    members: list[Member]
    combine: Combine | None  # None for a lone member whose answer is the model's
    has_jumps: bool = False  # with flat stretches between them, on which many rows tie

    def answer(self, answers: Sequence[Array]) -> Array:
        return answers[0] if self.combine is None else self.combine(answers)


def taken_apart(
    adapter: Adapter, response: str, times: Array | None, before: Sequence[Any] = ()
) -> Whole:
    own, final = adapter.unwrapped()
    steps = [*before, *own]

    def inner(model: Any, response: str, *more: Any) -> Whole:
        found = adapt(model)
        if response not in found.responses:
            raise Unsupported(f"{type(final).__name__} holds a {found.name} that gives labels")
        return taken_apart(found, response, times, [*steps, *more])

    if is_exactly(final, "sklearn", *_PASSING_ON):
        return inner(vars(final).get("estimator_", final.estimator), response)
    is_natural = response == adapter.responses[0] != "raw"
    if is_natural and is_exactly(final, "sklearn", *_COMBINING):
        from alekit._engines.replay import replaying

        calls, combine = replaying(final, response)
        whole = _joined([inner(model, _RESPONSES[method]) for model, method in calls], combine)
        return whole._replace(
            has_jumps=whole.has_jumps or getattr(final, "method", "") == "isotonic"
        )
    if is_natural and is_bagging(final) and not is_bagged_trees(final):
        bags = zip(final.estimators_, final.estimators_features_, strict=True)
        wholes = [inner(model, response, _Chosen(columns)) for model, columns in bags]
        return _joined(wholes, lambda answers: np.asarray(np.mean(answers, 0)))
    alone = adapter if final is adapter.model else adapt(final)
    return Whole([Member(steps, alone, response, times)], None)


def is_bagging(model: Any) -> bool:
    return is_exactly(model, "sklearn", "BaggingRegressor", "BaggingClassifier")


def is_bagged_trees(model: Any) -> bool:
    """These are read as one forest, which spares a check of each tree."""
    return is_bagging(model) and type(model.estimators_[0]).__module__.startswith("sklearn.tree")


def _joined(wholes: Sequence[Whole], combine: Combine) -> Whole:
    bounds = np.cumsum([0, *(len(whole.members) for whole in wholes)])

    def nested(answers: Sequence[Array]) -> Array:
        parts = zip(wholes, bounds, bounds[1:], strict=False)
        return combine([whole.answer(answers[start:stop]) for whole, start, stop in parts])

    members = [member for whole in wholes for member in whole.members]
    return Whole(members, nested, any(whole.has_jumps for whole in wholes))


@dataclass(frozen=True)
class _Chosen:
    """The columns that one of a bagging's estimators sees."""

    columns: Array
    column_wise = True

    def transform(self, X: Any) -> Any:
        return (X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))[:, self.columns]
