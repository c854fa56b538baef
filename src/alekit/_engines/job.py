"""All that the choice and the making of an engine may depend on."""

from dataclasses import dataclass

from alekit._core.arrays import Array
from alekit._data.rows import Rows
from alekit._engines.plan import Plan, Tick
from alekit._models.predictor import Predictor


@dataclass(frozen=True)
class Job:
    predictor: Predictor
    plan: Plan
    n_rows: int
    rows: Rows  # all of them, or a sample
    # A few real rows and their pins, on which an engine is checked against the model.
    trial_rows: Rows
    trial_pins: Array
    repeats: int = 1  # how many such jobs there will be, as with refits
    n_threads: int = 1
    tick: Tick | None = None
    quiet: bool = True
