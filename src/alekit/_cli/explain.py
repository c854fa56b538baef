"""The work of `alekit explain`."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from alekit._cli.outputs import Findings, Outputs
from alekit._cli.problem import Problem
from alekit._cli.setting_up import set_up
from alekit._cli.settings import PAIR_CHOICES, Settings
from alekit._explainer import Explainer
from alekit._models.registry import adapt
from alekit._reading.data_file import DataFile
from alekit._results.comparison import compare
from alekit._results.effects import Effects, result_of
from alekit._storage.files import load
from alekit._support.checks import unknown
from alekit._support.messages import note

_RATIO_RESPONSES = {"predict": "log", "proba": "raw", "raw": "raw"}
_ROWS_WORTH_NOTES = 50_000


def explain(
    data: DataFile, training: DataFile | None, settings: Settings, outputs: Outputs
) -> None:
    others = {path.stem: _saved_effects(path) for path in settings.compare}
    at, reference, labels = (
        _assignments(data, *flag)
        for flag in (
            ("--at", settings.at),
            ("--reference", settings.reference),
            ("--label", settings.labels),
        )
    )
    split = data.find_all("--subgroups", settings.subgroups)
    problem = set_up(data, training, settings)
    named, response = problem.named, settings.response
    by = named.by if problem.by is None else problem.by
    if settings.ratios and response == "auto":
        response = _RATIO_RESPONSES.get(adapt(problem.model).responses[0], "risk")
    explainer = Explainer(
        problem.model,
        problem.X,
        problem.y,
        **problem.per_row,
        train=problem.train,
        response=response,
        labels={
            k: v
            for k, v in labels.items()
            if k in problem.X or k == getattr(problem.y, "name", None)
        },
        target=_classes(problem, settings.classes),
        times=settings.times or None,
        n_bins=settings.bins,
        categorical=named.categorical or None,
        level_order=settings.level_order,
        convention=settings.convention,
        n_jobs=settings.jobs,
    )
    if len(problem.X) > _ROWS_WORTH_NOTES:
        note("Measuring the effects.")
    null = settings.by_null and explainer.null_distribution(
        named.features or None,
        method=settings.method,
        speed=settings.speed,
        n_draws=settings.draws,
        by=by,
        checkpoint=settings.checkpoint,
        rng=settings.seed,
    )
    effects = explainer.effects(
        named.features or None,
        by=by,
        bootstrap=settings.bootstrap,
        refit=settings.refit,
        p_values=null or settings.p_values,
        rng=settings.seed,
    )
    if settings.ratios and not result_of(effects).about.ratio_name:
        raise ValueError(
            f"--ratios: the {result_of(effects).about.scale()} is no log of odds, a hazard or a "
            "rate. Remove the flag, or use --fit linear on two classes, counts or survival data."
        )
    pairs = named.pairs or _chosen_pairs(effects, settings.pairs, outputs.has_report)
    tested = settings.p_values and not settings.by_null
    interactions = (
        explainer.interactions(pairs, p_values=tested, rng=settings.seed) if pairs else None
    )

    details = {"File": data.path.name}
    if settings.model is None:
        details["Fitted"] = f"by alekit, as --fit {settings.fit} with seed {settings.seed}"
    scale = "ratio" if settings.ratios else "difference"
    ends = {name: text.split(",") for name, text in at.items()}
    found = Findings(
        effects,
        interactions,
        details,
        problem.validation,
        effects.contrasts(at=ends, reference=reference, scale=scale),
        scale,
        bool(at or reference or settings.ratios),
        [explainer.subgroups(name) for name in split],
        compare({"this model": effects, **others}) if others else None,
    )
    outputs.write(found)


def _saved_effects(path: Path) -> Effects:
    if not isinstance(saved := load(path), Effects):
        raise ValueError(f"--compare {path} holds a null distribution. Name a file from --out.")
    return saved


def _assignments(data: DataFile, flag: str, given: Sequence[str]) -> dict[str, str]:
    if bare := [text for text in given if "=" not in text]:
        raise ValueError(f"{flag} takes a column, then =, then its value; got {bare[0]!r}.")
    return {data.find(flag, name): value for name, _, value in (t.partition("=") for t in given)}


def _classes(problem: Problem, given: Sequence[str]) -> list[Any] | None:
    """Match the texts of --class with the labels, which may be numbers."""
    if not given:
        return None
    labels = adapt(problem.model).classes
    if labels is None and problem.y is not None:
        labels = np.unique(problem.y).tolist()
    known = [str(label) for label in labels or ()]
    texts = [part for text in given for part in ([text] if text in known else text.split(","))]
    if labels is None:
        return [int(text) if text.isdecimal() else text for text in texts]
    return [_label(text, labels) for text in texts]


def _label(text: str, labels: list[Any]) -> Any:
    exact = [label for label in labels if str(label) == text]
    alike = [label for label in labels if str(label).casefold() == text.casefold()]
    if not alike:
        raise ValueError(unknown("--class", text, labels, "class"))
    return (exact or alike)[0]


def _chosen_pairs(
    effects: Effects, given: Sequence[str], has_report: bool
) -> list[tuple[str, ...]]:
    default = "top" if has_report else "none"
    strongest = effects.ranked()[: PAIR_CHOICES[given[0] if given else default]]
    return list(itertools.combinations([effect.term for effect in strongest], 2))
