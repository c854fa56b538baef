"""The flags of `alekit explain`, checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Settings:
    target: str | None = None
    time: str | None = None
    event: str | None = None
    weights: str | None = None
    model: Path | None = None
    allow_pickle: bool = False
    fit: str = "forest"
    task: str | None = None
    features: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    pairs: Sequence[str] = ()
    classes: Sequence[str] = ()
    response: Any = "auto"
    times: Sequence[float] = ()
    bins: int | None = None
    by: str | None = None
    bootstrap: int = 0
    refit: bool = True
    p_values: bool = False
    method: Any = "conditional"
    speed: Any = "fast"
    draws: int | None = None
    checkpoint: Path | None = None
    seed: int = 0
    jobs: int = -1

    def __post_init__(self) -> None:
        if (self.time is None) != (self.event is None):
            raise ValueError("Survival data needs both --time and --event.")
        if self.target is not None and self.time is not None:
            raise ValueError("Give either --target, or --time and --event.")
        if self.target is None and self.time is None:
            if self.model is None:
                raise ValueError("Say what to predict: --target COLUMN, or --time and --event.")
            if self.p_values or (self.bootstrap and self.refit):
                raise ValueError(
                    "--p-values and --bootstrap refit the model, so they need --target."
                )
        if self.jobs == 0:
            raise ValueError("--jobs must be a number of workers, or -1 for all cores.")
