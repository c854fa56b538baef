"""What a result measured and how, and the words in which to say so."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from alekit._models.adapter import TIMED_RESPONSES
from alekit._results.frozen import Frozen

DETERMINED = 0.9  # R-squared on the other features
QUESTIONS = {
    "score": "does the feature add anything, given the others?",
    "pairs": "do the two features do more than add up, given the others?",
    "conditional": "does the feature add anything, given the others?",
    "noise": "is the effect larger than an unrelated column's?",
}
_SCALES = {
    "predict": "prediction",
    "proba": "probability",
    "raw": "raw score",
    "log": "log",
    "rmst": "restricted mean survival",
    "survival": "survival probability",
    "cumulative_hazard": "cumulative hazard",
    "risk": "risk score",
}
_RATIOS = {"log odds": "odds ratio", "log hazard": "hazard ratio", "log probability": "risk ratio"}
_RATIOS |= {"log": "ratio", "minus log median time": "acceleration factor"}


@dataclass(frozen=True)
class Failure:
    """A refit that raised, and was left out."""

    feature: str | None
    draw: int
    error: str


class Count(NamedTuple):
    fewest: int
    most: int

    def __str__(self) -> str:
        return f"{self.most:,}" if self.fewest == self.most else f"{self.fewest:,} to {self.most:,}"


def failures_line(failures: tuple[Failure, ...]) -> list[str]:
    if not failures:
        return []
    return [
        f"Refits that failed and were left out: {len(failures):,}. The first: {failures[0].error}"
    ]


@dataclass(frozen=True)
class Bootstrap(Frozen):
    n_replicates: int
    refit: bool
    confidence_level: float
    failures: tuple[Failure, ...] = ()
    scores: dict[str, Any] = field(default_factory=dict)  # columns of a table
    coefficients: dict[str, Any] = field(default_factory=dict)
    halves: bool = False  # were drawn without replacement

    @property
    def label(self) -> str:
        fixed = "" if self.refit else " (model held fixed)"
        return f"{100 * self.confidence_level:g}% interval{fixed}"

    def lines(self) -> list[str]:
        how = "refitting the model" if self.refit else "which leave out the model's own uncertainty"
        line = f"{self.label}: {self.n_replicates:,} bootstrap replicates, {how}."
        return [line, *failures_line(self.failures)]


@dataclass(frozen=True)
class Testing(Frozen):
    method: str
    fewest_draws: int = 0
    most_draws: int = 0
    approximate: bool = False
    failures: tuple[Failure, ...] = ()
    determined: tuple[str, ...] = ()  # features that the others almost determine
    missed: tuple[str, ...] = ()  # terms that matter in the data, but not as the model has them
    n_sampled: int | None = None

    def lines(self, kind: str = "effects") -> list[str]:
        question = QUESTIONS["pairs" if kind == "interactions" else self.method]
        if self.method == "score":
            sample = f" on a sample of {self.n_sampled:,} rows" if self.n_sampled else ""
            how = f"score test{sample}"
        else:
            each = " per feature" if self.method == "conditional" else ""
            how = f"{self.method} null, {Count(self.fewest_draws, self.most_draws)} draws{each}, "
            how += "approximate" if self.approximate else "exact"
        lines = [f"p-values ask: {question} ({how})"]
        if self.missed:
            names = ", ".join(self.missed)
            lines.append(f"The data show an effect that the model misses or has wrong: {names}.")
        if self.determined:
            lines.append(
                f"Almost determined by the other features: {', '.join(self.determined)}. Such a "
                "feature adds little to them, so its p-value can be large even if it matters."
            )
        return lines + failures_line(self.failures)


@dataclass(frozen=True)
class About(Frozen):
    kind: str  # "effects", "interactions" or "partial_dependence"
    model: str
    n_rows: int
    n_columns: int
    library: str  # of the tables
    response: str
    classifies: bool
    outputs: tuple[Any, ...]
    medians: tuple[float, ...]  # of the outcome, per output
    score: dict[str, float]  # on the explained rows
    engine: str
    engine_reason: str
    settings: dict[str, str]
    version: str
    outcome: str | None = None  # the name of y
    by: str | None = None
    groups: tuple[Any, ...] = ()
    seed: int | None = None
    bootstrap: Bootstrap | None = None
    testing: Testing | None = None
    means: tuple[float, ...] = ()  # of the outcome, per output
    floors: tuple[float, ...] = ()  # 0 if the outcome is never negative, else minus infinity
    cancelling: tuple[tuple[str, str], ...] = ()
    uneven: tuple[str, ...] = ()  # if the curves explain little, the features most to blame
    n_clusters: int | None = None
    has_copies: bool = False  # the clusters are rows that were found to be copies
    scale_name: str | None = None  # such as "log odds", if it says more than the response
    per_exposure: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    n_events: int | None = None
    is_held_out: bool = False
    heterogeneity_removed: float | None = None  # by the rules of subgroups

    def label(self, name: Any) -> str:
        return self.labels.get(name, str(name))

    def group_label(self, group: Any, verb: str = "=") -> str:
        is_named = self.by and self.heterogeneity_removed is None
        return f"{self.label(self.by)} {verb} {group}" if is_named else str(group)

    @property
    def unit(self) -> tuple[str, bool]:
        """Effects with the same unit and outputs can be compared."""
        name = "predict" if self.scale_name == "identity" else self.scale_name or self.response
        return name, self.per_exposure

    @property
    def ratio_name(self) -> str | None:
        name = _RATIOS.get(self.scale_name or "")
        return "rate ratio" if name == "ratio" and self.per_exposure else name

    def ratio_label(self, output: Any = None, *, capital: bool = True) -> str:
        name = str(self.ratio_name)
        output = self.outputs[0] if len(self.outputs) == 1 else output
        if self.classifies and output is not None:
            name += (
                f" of {self.label(self.outcome)} = {output}" if self.outcome else f" of {output}"
            )
        elif name == "ratio":
            name += f" of {self.natural().scale(output)}"
        return name[0].upper() + name[1:] if capital else name

    def natural(self) -> "About":
        """Return the same, on the scale that the outcome has."""
        if self.response not in ("raw", "log"):
            return self
        return replace(self, response="proba" if self.classifies else "predict", scale_name=None)

    @property
    def title(self) -> str:
        return {
            "effects": "Accumulated local effects",
            "interactions": "Interactions",
            "partial_dependence": "Partial dependence",
        }[self.kind]

    def output_label(self, output: Any) -> str:
        """Return how a legend names an output."""
        is_time = self.response in TIMED_RESPONSES and isinstance(output, float)
        return f"time {output:g}" if is_time else str(output)

    def scale(self, output: Any = None) -> str:
        """Return what the effects change: one output if given or if there is only one."""
        output = self.outputs[0] if len(self.outputs) == 1 else output
        return self._scale_of(output) + " per unit of exposure" * self.per_exposure

    def _scale_of(self, output: Any) -> str:
        response = "predict" if self.scale_name == "identity" else self.response
        scale = (
            self.scale_name if response == self.response and self.scale_name else _SCALES[response]
        )
        if scale == "log":
            return f"log of {replace(self, scale_name='identity')._scale_of(output)}"
        if output is None or output in ("prediction", "risk"):
            return (
                f"{scale} of each {self.label(self.outcome)}"
                if self.classifies and self.outcome
                else scale
            )
        if self.classifies:
            return (
                f"{scale} of {self.label(self.outcome)} = {output}"
                if self.outcome
                else f"{scale} of {output}"
            )
        if response == "predict":
            return (
                f"predicted {self.label(output)}" if isinstance(output, str) else f"output {output}"
            )
        is_timed = self.response in TIMED_RESPONSES
        return f"{scale} {'at' if is_timed else 'of'} {self.output_label(output)}"

    def lines(self) -> list[str]:
        by = f", by {self.label(self.by)}" if self.by else ""
        events = "" if self.n_events is None else f", {self.n_events:,} events"
        first = f"{self.title} on {self.scale()}{by}: {self.model}, {self.n_rows:,} rows{events}."
        found = [first, *(self.bootstrap.lines() if self.bootstrap else ())]
        found += self.testing.lines(self.kind) if self.testing else ()
        if (share := self.heterogeneity_removed) is not None:
            found.append(
                f"The rules remove {share:.0%} of the heterogeneity."
                if self.groups
                else "No rule on the other features explains how the local effects vary."
            )
        if self.has_copies:
            found.append(
                f"The rows are copies of {self.n_clusters:,} distinct ones, and count as that "
                "many. If each is an observation of its own, pass counts=."
            )
        elif self.n_clusters:
            found.append(f"The rows come in {self.n_clusters:,} clusters, which this allows for.")
        by_null = self.testing is not None and self.testing.method != "score"
        is_weighted = self.settings["weighted"] == "True" or (by_null and "counts" in self.settings)
        if (self.bootstrap or self.testing) and is_weighted:
            found.append("Each row counts as one observation here, whatever its weight.")
        return found

    def cautions(self) -> list[str]:
        found = [
            f"The effects of {first} and {second} are large but mostly cancel, since the two move "
            "together. Read them as one, or leave one out of the model."
            for first, second in self.cancelling
        ]
        if self.uneven:
            found.append(
                "The curves explain little of this model, as its features act together. The "
                f"effects of {', '.join(self.uneven)} differ most between rows: look at their "
                "pairs or groups."
            )
        return found
