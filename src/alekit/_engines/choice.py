"""Choose the engine from the job alone, and say why."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from alekit._engines import additive, trees
from alekit._engines.job import Job
from alekit._engines.plan import Engine, Unsupported
from alekit._engines.predict import PredictEngine
from alekit._models.adapter import Adapter


class Shortcut(NamedTuple):
    """An engine that is quicker than predicting. Each function may raise `Unsupported`."""

    check_model: Callable[[Adapter], object]
    check_worth: Callable[[Job], None]
    make: Callable[[Job], Engine]
    reason: str


# The first that serves is taken, and the predict engine serves any model.
_SHORTCUTS = {
    "additive": Shortcut(
        additive.check_model,
        additive.check_worth,
        additive.make,
        "the terms add up to the model's predict",
    ),
    "trees": Shortcut(
        trees.reader_of, trees.check_worth, trees.make, "the walk matches the model's predict"
    ),
}
ENGINES = ("auto", *_SHORTCUTS, "predict")


@dataclass(frozen=True)
class Chosen:
    engine: Engine
    name: str
    reason: str


def choose_engine(wanted: str, job: Job) -> Chosen:
    reason = "engine='predict' was asked for"
    for name, shortcut in _candidates(wanted).items():
        serves = False
        try:
            shortcut.check_model(job.predictor.adapter)
            serves = True
            if wanted == "auto":
                shortcut.check_worth(job)
            return Chosen(shortcut.make(job), name, shortcut.reason)
        except Unsupported as why:
            if wanted == name:
                raise ValueError(
                    f"engine={name!r} cannot be used: {why}. Use engine='auto' or 'predict'."
                ) from why
            reason = str(why)
            if serves:
                break
    return Chosen(PredictEngine(job.predictor, job.tick), "predict", reason)


def must_predict(wanted: str, adapter: Adapter) -> bool:
    """Tell, without calling the model, whether only the predict engine can serve it."""
    for shortcut in _candidates(wanted).values():
        try:
            shortcut.check_model(adapter)
        except Unsupported:
            continue
        return False
    return True


def _candidates(wanted: str) -> dict[str, Shortcut]:
    return {name: shortcut for name, shortcut in _SHORTCUTS.items() if wanted in ("auto", name)}
