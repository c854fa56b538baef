"""An engine may change the speed, never the answer: compare it with the model before use."""

from dataclasses import replace

import numpy as np

from alekit._core.arrays import Array
from alekit._engines.job import Job
from alekit._engines.plan import Engine, Unsupported
from alekit._engines.predict import PredictEngine

_CONTRASTS_TRIED = 60


def check_effects(engine: Engine, job: Job, tolerance: float) -> None:
    """Compare a few real rows' predictions and local effects with the predict engine's."""
    plan, rows, pins = job.plan, job.trial_rows, job.trial_pins
    some = replace(plan, terms=plan.terms[:: max(-(-plan.spans[-1].stop // _CONTRASTS_TRIED), 1)])
    expected, predictions = PredictEngine(job.predictor).local_effects(rows, some, pins, True)
    found, own = engine.local_effects(rows, some, pins, True)
    assert predictions is not None and own is not None
    allowed = tolerance * np.abs(np.append(predictions, expected)).max()
    compare(own, predictions, allowed, "predictions on real rows")
    compare(found, expected, allowed, "local effects on real rows")


def compare(found: Array, expected: Array, allowed: float, what: str) -> None:
    gap = np.abs(found - expected).max(initial=0)
    if not gap <= allowed:
        raise Unsupported(f"the engine differs from the model's own {what} (by {gap:.3g})")
