"""Check that refits reproduce the given model, up to its own randomness."""

import itertools
import time
from dataclasses import replace

import numpy as np

from alekit._core.arrays import Array, some_rows
from alekit._engines.predict import predict_all
from alekit._refits.refitter import Refitter, stream
from alekit._support.threads import quiet

_ROWS_COMPARED = 5_000
_ATTEMPTS = 4
# As shares of the predictions' spread and of their size.
_SOLVER_TOLERANCE, _ROUNDING = 1e-3, 1e-9
# A fit that breaks a few ties at random often repeats itself, so a slight gap gets all the refits.
_SLIGHT = 0.1
# If the model is one more refit, its distance from a refit is like theirs from each other. The
# largest of the three distances among three refits is rarely under half of such a distance.
_FURTHER = 2.0
# Doubt is settled with more refits before it becomes an error. The excess is then Student's t with
# 19 degrees of freedom, which passes 6.5 about twice in a million; 1.5 merely asks for more refits.
_FEWEST_REFITS, _MOST_REFITS = 3, 20
_DOUBTFUL_EXCESS, _REFUSED_EXCESS = 1.5, 6.5


def _distance(first: Array, second: Array) -> float:
    return float(np.sqrt(np.nanmean((first - second) ** 2)))


def _excess_error(given: Array, refits: list[Array], y: Array | None) -> float:
    """Return how much worse than its refits the model fits y, in their standard deviations.

    A model that overfits does worse on rows that it never saw.
    """
    if y is None:
        return 0.0
    own, *errors = (np.nanmean(np.abs(predictions - y)) for predictions in (given, *refits))
    return float((own - np.mean(errors)) / (np.std(errors, ddof=1) + 0.005 * np.mean(errors)))


def controlled(refitter: Refitter) -> Refitter:
    """Return the refitter, timed, once it has been seen to reproduce the model."""
    with quiet():
        return replace(refitter, seconds=_control_seconds(refitter))


def _control_seconds(refitter: Refitter) -> float:
    """Raise unless refits on the unchanged data give the model again. Return one's seconds."""
    rows, natural = refitter.training, refitter.setup.predictor.natural()
    sample = rows.take(some_rows(len(rows), _ROWS_COMPARED))
    given = predict_all(natural, sample)
    y = None if natural.response == "raw" else natural.observed(sample)
    seeds = itertools.count()

    def refitted(control: bool) -> Array:
        for _ in range(_ATTEMPTS):
            rng = stream(0, "control", next(seeds))
            # A fit that fixes its own seed still shows its randomness under another row order.
            order = None if control else rng.permutation(len(rows))
            try:
                model = refitter.refit(
                    rows if order is None else rows.take(order), rng, order, control=control
                )
                return predict_all(model.natural(), sample)
            except Exception as error:
                failure = error
        raise ValueError(
            f"Refitting the model on the unchanged X and y failed with {failure!r}. "
            "Check that they are its training data, or pass fit=."
        ) from failure

    start = time.perf_counter()
    refits = [refitted(control=True)]
    seconds, gap = time.perf_counter() - start, _distance(given, refits[0])
    spread = _distance(given, np.nanmean(given, 0))
    tolerance = _SOLVER_TOLERANCE * spread
    if gap <= tolerance + _ROUNDING * np.nanmax(np.abs(given)):
        return seconds
    refits += [refitted(control=False) for _ in range(_FEWEST_REFITS - 2)]
    while True:
        refits.append(refitted(control=False))
        own = max(itertools.starmap(_distance, itertools.combinations(refits, 2)))
        allowed, is_last = tolerance + own * _FURTHER, len(refits) == _MOST_REFITS
        # Few refits understate their spread too easily to refuse on, or to pass much on.
        limits = (_FEWEST_REFITS, _MOST_REFITS), (_DOUBTFUL_EXCESS, _REFUSED_EXCESS)
        most_excess = np.interp(len(refits), *limits)
        if gap <= allowed and not _excess_error(given, refits, y) > most_excess:
            return seconds
        if is_last or gap > max(3 * allowed, _SLIGHT * spread):
            break
    advice = "the model was fitted with settings that alekit cannot see: pass fit="
    advice = "fit does not repeat how the model was fitted" if refitter.user_fit else advice
    why = f"their predictions differ by {gap:.3g} (root mean square), and refits' by {own:.3g}"
    raise ValueError(
        "A control refit on X and y does not reproduce the model: "
        f"{'the model fits y much worse' if gap <= allowed else why}. "
        "Refits need the model's own training data, with the same y, weights and exposure. "
        f"If these are, {advice}. If X is held out, pass train=(X_train, y_train), or "
        "bootstrap with refit=False."
    )
