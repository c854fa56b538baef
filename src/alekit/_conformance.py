"""One suite of checks that every adapter passes."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array, some_rows
from alekit._data.rows import Rows
from alekit._measure.measure import Yardstick
from alekit._measure.setup import Setup
from alekit._models.adapter import TIMED_RESPONSES
from alekit._models.answers import are_probabilities, ask
from alekit._models.functions import Function
from alekit._models.predictor import Predictor
from alekit._refits.control import controlled
from alekit._refits.refitter import Refitter
from alekit._support.threads import quiet

_ROWS_TRIED = 200


@dataclass(frozen=True)
class _Subject:
    refitter: Refitter
    rows: Rows

    @property
    def predictor(self) -> Predictor:
        return self.refitter.setup.predictor.natural()

    def answer(self, response: str, rows: Rows | None = None, times: Array | None = None) -> Array:
        if times is None and response in TIMED_RESPONSES:
            times = self.predictor.times
        return ask(self.predictor.adapter, (rows or self.rows).table.copy(), response, times)[0]

    def refit(self, drawn: Array) -> Array:
        rows = self.refitter.training.take(drawn)
        return self.refitter.refit(rows, np.random.default_rng(1), drawn).natural()(self.rows)

    @property
    def responses(self) -> tuple[str, ...]:
        adapter = self.predictor.adapter
        return (self.predictor.response,) if isinstance(adapter, Function) else adapter.responses


def _close(first: Array, second: Array) -> bool:
    slack = 1e-5 * np.nanmax(np.abs(second), initial=0)
    return first.shape == second.shape and bool(np.allclose(first, second, 0, slack, True))


def _depends_on_its_row_alone(subject: _Subject) -> bool:
    """a row's prediction depends on no other row, and on no order"""
    chosen = np.arange(len(subject.rows))[::-3]
    return all(
        _close(subject.answer(name, subject.rows.take(chosen)), subject.answer(name)[chosen])
        for name in subject.responses
    )


def _gives_probabilities(subject: _Subject) -> bool:
    """probabilities lie between 0 and 1"""
    named = {"proba", "survival"}.intersection(subject.responses)
    return all(are_probabilities(subject.answer(name)) for name in named)


def _has_classes_in_order(subject: _Subject) -> bool:
    """each class's output is no lower in that class's rows than in the others"""
    predictor = subject.predictor
    if not predictor.classifies or (flags := predictor.observed(subject.rows)) is None:
        return True
    found = predictor(subject.rows)
    centred = flags - flags.mean(0), found - found.mean(0)
    chance = 3 * np.sqrt((centred[0] ** 2).mean(0) * (centred[1] ** 2).sum(0))
    return bool(((centred[0] * centred[1]).sum(0) >= -chance - 1e-9).all())


def _has_times_in_order(subject: _Subject) -> bool:
    """columns follow the times as they were given, and survival never rises"""
    if (times := subject.predictor.times) is None or "survival" not in subject.responses:
        return True
    forwards, backwards = (
        subject.answer("survival", times=np.sort(times)[::step]) for step in (1, -1)
    )
    return _close(backwards[:, ::-1], forwards) and not (np.diff(forwards) > 1e-6).any()


def _survives_pickling(subject: _Subject) -> bool:
    """it predicts the same after pickling, unless `picklable` is False"""
    import cloudpickle

    predictor = subject.predictor
    copy = pickle.loads(cloudpickle.dumps(predictor)) if predictor.adapter.picklable else predictor
    return _close(copy(subject.rows), predictor(subject.rows))


def _refits_to_itself(subject: _Subject) -> bool:
    """a refit on the unchanged rows gives the model again"""
    return controlled(subject.refitter).seconds > 0


def _refits_to_its_rows(subject: _Subject) -> bool:
    """one seed gives one refit, other rows give another, and the given model stays as it is"""
    before, every = subject.predictor(subject.rows), np.arange(len(subject.refitter.training))
    whole, first, second = map(subject.refit, (every, every[every % 5 > 0], every[every % 5 > 0]))
    is_constant = not np.ptp(before, axis=0).any()
    is_moved = is_constant or not np.array_equal(first, whole)
    return is_moved and _close(first, second) and _close(subject.predictor(subject.rows), before)


_OF_OUTPUTS: list[Callable[[_Subject], bool]] = [
    _depends_on_its_row_alone,
    _gives_probabilities,
    _has_classes_in_order,
    _has_times_in_order,
    _survives_pickling,
]
_OF_REFITS: list[Callable[[_Subject], bool]] = [_refits_to_itself, _refits_to_its_rows]


def conform(setup: Setup, user_fit: Any) -> list[str]:
    refitter = Refitter(setup, user_fit, Yardstick([], 0.0), np.inf)
    subject = _Subject(refitter, setup.rows.take(some_rows(len(setup.rows), _ROWS_TRIED)))
    can_refit = (user_fit or setup.predictor.adapter.refittable) and refitter.training.y is not None
    checks, failed = _OF_OUTPUTS + _OF_REFITS * bool(can_refit), []
    with quiet():
        for check in checks:
            try:
                failed += [] if check(subject) else [str(check.__doc__)]
            except Exception as error:
                failed.append(f"{check.__doc__} ({type(error).__name__}: {error})")
    if failed:
        lines = "".join(f"\n- {line}" for line in failed)
        raise ValueError(f"For this {setup.predictor.adapter.name}, it is not true that:{lines}")
    return [str(check.__doc__) for check in checks]
