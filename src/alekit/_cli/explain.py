"""The work of `alekit explain`."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from alekit._cli.data_file import DataFile
from alekit._cli.outputs import Findings, Outputs
from alekit._cli.problem import Problem, set_up
from alekit._cli.settings import Settings
from alekit._data.binning import DEFAULT_BINS
from alekit._explainer import Explainer
from alekit._models.registry import adapt
from alekit._results.effects import Effects
from alekit._support.checks import unknown

_FEATURES_PAIRED = 6


def explain(data: DataFile, settings: Settings, outputs: Outputs) -> None:
    named_pairs = _named_pairs(data, settings.pairs)
    problem = set_up(data, settings)
    if (settings.p_values or (settings.bootstrap and settings.refit)) and not adapt(
        problem.model
    ).refittable:
        raise ValueError(
            "This saved model does not record how to refit it, which --p-values and --bootstrap "
            "need. Give --bootstrap N --no-refit for intervals with the model held fixed."
        )
    with_bins = partial(
        Explainer,
        problem.model,
        problem.X,
        problem.y,
        sample_weight=problem.weights,
        response=settings.response,
        target=_classes(problem, settings.classes),
        times=settings.times or None,
        categorical=problem.categorical or None,
        n_jobs=settings.jobs,
    )
    explainer = with_bins(n_bins=settings.bins or DEFAULT_BINS)
    null = settings.p_values and explainer.null_distribution(
        problem.features,
        method=settings.method,
        speed=settings.speed,
        n_draws=settings.draws,
        by=problem.by,
        checkpoint=settings.checkpoint,
        rng=settings.seed,
    )
    effects = explainer.effects(
        problem.features,
        by=problem.by,
        bootstrap=settings.bootstrap,
        refit=settings.refit,
        p_values=null,
        rng=settings.seed,
    )
    pairs = named_pairs or _chosen_pairs(effects, settings.pairs, outputs.has_report)
    # A surface needs a few rows per cell.
    pair_bins = settings.bins or min(max(math.isqrt(len(problem.X) // 2), 4), DEFAULT_BINS)
    interactions = with_bins(n_bins=pair_bins).interactions(pairs) if pairs else None
    outputs.write(
        Findings(effects, interactions, data.path.name, problem.score_kind, problem.scores or {})
    )


def _classes(problem: Problem, given: Sequence[str]) -> list[Any] | None:
    """Match the text of --class with the labels, which may be numbers."""
    if not given:
        return None
    labels = adapt(problem.model).classes
    if labels is None:
        has_labels = problem.y is not None and problem.score_kind is None
        labels = (
            np.unique(problem.y).tolist() if has_labels else [int(t) for t in given if t.isdigit()]
        )
        if problem.score_kind is not None:
            raise ValueError(
                "--class applies to classification. Remove it, or give --task classification."
            )
    by_text = {str(label).casefold(): label for label in labels} | {
        str(label): label for label in labels
    }
    for text in given:
        if text not in by_text and text.casefold() not in by_text:
            raise ValueError(unknown("--class", text, labels, "class"))
    return [by_text.get(text, by_text.get(text.casefold())) for text in given]


def _named_pairs(data: DataFile, given: Sequence[str]) -> list[tuple[str, ...]]:
    if len(given) == 1 and given[0] in ("all", "top", "none"):
        return []
    pairs = []
    for text in (
        part for value in given for part in (value.split(",") if value.count(":") > 1 else [value])
    ):
        halves = [(text[:i], text[i + 1 :]) for i, character in enumerate(text) if character == ":"]
        if not halves:
            raise ValueError(f"--pairs takes all, top, none or two columns as A:B; got {text!r}.")
        pair = next((half for half in halves if set(half) <= set(data.names)), halves[0])
        pairs.append(tuple(data.find("--pairs", name) for name in pair))
    return pairs


def _chosen_pairs(
    effects: Effects, given: Sequence[str], has_report: bool
) -> list[tuple[str, ...]]:
    choice = given[0] if given else "top" if has_report else "none"
    count = {"all": None, "top": _FEATURES_PAIRED, "none": 0}[choice]
    return list(itertools.combinations([effect.term for effect in effects.ranked()[:count]], 2))
