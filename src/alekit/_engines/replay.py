"""Let a scikit-learn wrapper combine given answers with its own code, in place of its members'."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from alekit._core.arrays import Array
from alekit._engines.plan import Unsupported
from alekit._support.libraries import WithSettings


class _Replay(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for one member. Its "rows" are all the members' answers."""

    def __init__(self, member: Any, method: str, index: int) -> None:
        def answer(given: _Answers) -> Array:
            own = given.each[index]
            if own.shape[1] > 1:
                return own
            return np.hstack([1 - own, own]) if method == "predict_proba" else own[:, 0]

        answer.__name__, self.classes_ = method, getattr(member, "classes_", None)
        setattr(self, method, answer)


class _Answers:
    def __init__(self, answers: Sequence[Array]) -> None:
        self.each = [answer.reshape(-1, answer.shape[-1]) for answer in answers]

    def __len__(self) -> int:
        return len(self.each[0])


def replaying(
    wrapper: Any, response: str
) -> tuple[list[tuple[Any, str]], Callable[[Sequence[Array]], Array]]:
    """Return each member with the method that is called on it, and what combines their answers."""
    if getattr(wrapper, "passthrough", False):
        raise Unsupported("the stack's last estimator sees the columns too (passthrough)")
    calls: list[tuple[Any, str]] = []
    twin, own = copy.copy(wrapper), "predict_proba" if response == "proba" else "predict"

    def replay(member: Any, method: str) -> _Replay:
        calls.append((member, method))
        return _Replay(member, method, len(calls) - 1)

    if hasattr(wrapper, "regressor_"):
        twin.regressor_ = replay(wrapper.regressor_, own)
    elif hasattr(wrapper, "calibrated_classifiers_"):
        twin.calibrated_classifiers_ = list(map(copy.copy, wrapper.calibrated_classifiers_))
        for fold in twin.calibrated_classifiers_:
            has_scores = hasattr(fold.estimator, "decision_function")
            fold.estimator = replay(fold.estimator, "decision_function" if has_scores else own)
    else:
        methods = getattr(wrapper, "stack_method_", [own] * len(wrapper.estimators_))
        twin.estimators_, twin.n_jobs = list(map(replay, wrapper.estimators_, methods)), None

    def combine(answers: Sequence[Array]) -> Array:
        found = np.asarray(getattr(twin, own)(_Answers(answers)), float)
        return found.reshape(*answers[0].shape[:-1], -1)

    return calls, WithSettings(combine)
