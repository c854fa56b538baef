"""The flags of `alekit explain`, checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Among how many of the strongest features each choice of --pairs looks.
PAIR_CHOICES = {"all": None, "top": 6, "none": 0}


@dataclass(frozen=True)
class Settings:
    target: str | None
    time: str | None
    event: str | None
    weights: str | None
    counts: str | None
    cluster: str | None
    exposure: str | None
    offset: str | None
    model: Path | None
    allow_pickle: bool
    fit: str
    task: str | None
    features: Sequence[str]
    keep: Sequence[str]
    exclude: Sequence[str]
    categorical: Sequence[str]
    pairs: Sequence[str]
    classes: Sequence[str]
    response: Any
    times: Sequence[float]
    bins: int | None
    level_order: Any
    convention: Any
    by: str | None
    subgroups: Sequence[str]
    at: Sequence[str]
    reference: Sequence[str]
    ratios: bool
    compare: Sequence[Path]
    labels: Sequence[str]
    bootstrap: int
    refit: bool
    p_values: bool
    by_null: bool
    method: Any
    speed: Any
    draws: int | None
    checkpoint: Path | None
    seed: int
    jobs: int

    @property
    def needs_refits(self) -> bool:
        return self.by_null or (self.bootstrap > 0 and self.refit)

    def __post_init__(self) -> None:
        if (self.time is None) != (self.event is None):
            raise ValueError("Survival data needs both --time and --event.")
        if self.target is not None and self.time is not None:
            raise ValueError("Give either --target, or --time and --event.")
        if self.target is None and self.time is None:
            if self.model is None:
                raise ValueError("Say what to predict: --target COLUMN, or --time and --event.")
            if self.needs_refits or self.p_values:
                raise ValueError(
                    "--p-values and --bootstrap use the outcome, so they need --target."
                )
        if self.by_null and self.cluster:
            raise ValueError(
                "A null distribution cannot allow for --cluster. Give --p-values alone."
            )
        if self.offset and self.model is None:
            raise ValueError("The built-in models take no --offset. Give --exposure, or --model.")
        if self.exposure and (self.time or self.task == "classification"):
            raise ValueError("--exposure goes with a --target that is a count or an amount.")
        if self.jobs == 0:
            raise ValueError("--jobs must be a number of workers, or -1 for all cores.")
        if self.bootstrap == 1:
            raise ValueError("--bootstrap 1 gives no interval. Ask for 100 replicates or more.")
        if self.time is not None and self.task is not None:
            raise ValueError("--task goes with --target. Survival data needs none.")
        if self.times and self.target is not None:
            raise ValueError("--times goes with survival data, given by --time and --event.")
