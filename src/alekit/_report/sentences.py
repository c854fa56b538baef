"""Plain sentences made from a result's numbers."""

from itertools import pairwise

import numpy as np

from alekit._core.arrays import Array
from alekit._results.about import About
from alekit._results.contrasts import contrast, point_pairs
from alekit._results.numbers import number, short
from alekit._results.records import Axis, Series, TermResult

APPARENT_SCORE = "Score on these rows"
ALPHA = 0.05
# A turn is mentioned if it moves the curve by this share of its range.
_NOTABLE = 0.2
_SCORE_NAMES = {"r2": "R²", "auc": "AUC", "mae": "MAE", "rmse": "RMSE", "log_loss": "log loss"}
_SCORE_NAMES |= {"poisson_deviance": "Poisson deviance"}
# A level is quoted if it has this share of the rows, or is among the commonest two.
_WORTH_QUOTING = 0.03


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.00095 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def score_name(name: str) -> str:
    return _SCORE_NAMES.get(name, name)


def score_text(scores: dict[str, float]) -> str:
    return ", ".join(f"{score_name(k)} {number(v)}" for k, v in scores.items() if np.isfinite(v))


def describe(effect: TermResult, series: Series) -> str:
    about, [axis] = effect.about, effect.axes
    points, all_texts = (
        np.flatnonzero(~np.isnan(series.values[: len(axis.points)])),
        point_texts(axis),
    )
    values, texts = series.values[points], [all_texts[i] for i in points]
    subject = f"{_where(about, series)} {about.scale(series.output)}"
    gap = np.nan_to_num(series.values[-1]) if axis.has_missing else 0
    if not values.any() and not gap:
        return f"{subject} does not change with {axis.title}."
    if len(values) < 2 or not np.ptp(values):
        shape = f"is the same for all values of {axis.title}"
    elif axis.kind == "levels" or len(axis.points) == 2:
        quoted = contrast_sentence(effect, series).removesuffix(".")
        subject, shape = ("", quoted) if quoted else (subject, f"differs by {axis.title}")
    else:
        shape = _course(axis.title, values, texts)
    if about.response in ("proba", "survival") and len(values) and np.ptp(values) > 1:
        shape += " (more than 1, as the steps are measured on different rows)"
    if gap:
        side = "above" if gap > 0 else "below"
        shape += f", and is {number(abs(gap))} {side} its average where {axis.title} is missing"
    if (
        subject
        and len(values) > 2
        and np.ptp(values)
        and (quoted := contrast_sentence(effect, series))
    ):
        subject = f"{quoted} In all, the {about.scale(series.output)}"
    return f"{subject} {shape}{verdict(about, effect.name, series)}.".strip()


def contrast_sentence(effect: TermResult, series: Series | None = None) -> str:
    """Quote the upper quartile against the lower, or the common level that differs most."""
    about, [axis] = effect.about, effect.axes
    series = series or max(effect.series(), key=lambda own: own.statistics["aled"])
    counts = effect.counts.sum(0)
    least = min(_WORTH_QUOTING * counts.sum(), np.sort(counts)[-2:].min())
    pairs = [
        p for p in point_pairs(effect) if axis.kind == "bins" or counts[p[1].nodes].sum() >= least
    ]
    if not (found := [contrast(effect, *pair) for pair in pairs]):
        return ""
    best = max(found, key=lambda own: np.nan_to_num(abs(own.numbers[0, *series.index]), nan=-1))
    numbers = best.numbers[:, *series.index]
    if np.isnan(numbers[0]):
        return ""
    if about.ratio_name:
        estimate, low, high = np.exp(numbers)
        claim = f"{about.ratio_label(series.output, capital=False)} is {number(estimate)}"
        against = "against"
    else:
        estimate, (low, high) = abs(numbers[0]), np.sort(numbers[1:] * (np.sign(numbers[0]) or 1))
        side, against = "higher" if numbers[0] >= 0 else "lower", "than when it is"
        claim = f"{about.scale(series.output)} is {number(estimate)} {side}"
    if about.bootstrap is not None and np.isfinite(low):
        claim += f" ({about.bootstrap.label}: {number(low)} to {number(high)})"
    values = f"{short(best.end)} {against} {short(best.start)}"
    return f"{_where(about, series)} {claim} when {axis.title} is {values}."


def _where(about: About, series: Series) -> str:
    return f"Where {about.group_label(series.group, 'is')}, the" if about.groups else "The"


def point_texts(axis: Axis) -> list[str]:
    """Round a measured number further than tables do, while the points stay distinct."""
    if axis.kind == "bins" and axis.points.dtype.kind == "f":
        texts = [number(point) for point in axis.points]
        if len(set(texts)) == len(texts) and not (axis.points.round(2) == axis.points).all():
            return texts
    return axis.texts


def _turning_points(values: Array) -> list[int]:
    """Return the ends, and between them those extremes at which the curve notably turns."""
    turns = sorted({0, int(values.argmin()), int(values.argmax()), len(values) - 1})
    least = _NOTABLE * np.ptp(values)
    if len(turns) > 2 and abs(values[turns[1]] - values[0]) < least:
        del turns[1]
    if len(turns) > 2 and abs(values[turns[-2]] - values[-1]) < least:
        del turns[-2]
    return turns


def _course(name: str, values: Array, texts: list[str]) -> str:
    legs: list[str] = []
    for start, end in pairwise(_turning_points(values)):
        change = values[end] - values[start]
        span = (
            f"up to {texts[end]}" if legs else f"as {name} goes from {texts[start]} to {texts[end]}"
        )
        legs.append(f"{'rises' if change > 0 else 'falls'} by {number(abs(change))} {span}")
    if len(legs) > 1:
        return ", then ".join(legs)
    # Name the stretch that holds the middle 70% of the change, if it is a small part of the grid.
    progress = (values - values[0]) / (values[-1] - values[0])
    end = int(np.argmax(progress >= 0.85))
    start = int(np.flatnonzero(progress[:end] <= 0.15)[-1])
    is_focused = end - start <= (len(values) - 1) / 2
    return legs[0] + (f", mostly between {texts[start]} and {texts[end]}" if is_focused else "")


def verdict(about: About, name: str, series: Series) -> str:
    if about.testing is None:
        return ""
    p, adjusted = series.statistics["aled_p"], series.statistics["aled_p_holm"]
    text = p_value(p)
    stated = (
        f"p {text}"
        if text.startswith("<")
        else f"p {'≈' if about.testing.approximate else '='} {text}"
    )
    if p > ALPHA and name in about.testing.missed:
        return f"; the data show an effect, but not this one ({stated})"
    if p > ALPHA:
        others = " and the other features" if about.testing.method != "noise" else ""
        return f"; chance{others} could explain this ({stated})"
    if adjusted > ALPHA:
        return (
            f"; this is more than chance ({stated}), but not after allowing for the number of tests"
        )
    return f"; this is more than chance ({stated})"
