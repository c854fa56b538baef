"""Links between a model's raw score and its response, and which one a model's answers show."""

from collections.abc import Callable

import numpy as np

from alekit._core.arrays import Array


def sigmoid(margin: Array) -> Array:
    result: Array = np.exp(-np.maximum(margin, -700))
    result += 1
    return np.reciprocal(result, out=result)


def softmax(margin: Array) -> Array:
    # With the classes first, each step runs over long vectors instead of short ones.
    result = np.moveaxis(margin, -1, 0).copy()
    result -= result.max(0)
    np.exp(result, out=result)
    result /= result.sum(0)
    return np.moveaxis(result, 0, -1)


def _normal(raw: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(ndtr(raw))


INVERSES: dict[str, Callable[[Array], Array]] = {
    "identity": np.asarray,
    "log": np.exp,
    "logit": sigmoid,
    "softmax": softmax,
    "probit": _normal,
    "cloglog": lambda raw: -np.expm1(-np.exp(raw)),
    "inverse": np.reciprocal,
}


def link_between(raw: Array, response: Array) -> str | None:
    """Return the link that turns one into the other, or None if it is none of these."""
    if raw.shape[1] == 1:
        response = response[:, -1:]
    if raw.shape != response.shape:
        return None
    with np.errstate(all="ignore"):
        found = {name: inverse(raw) for name, inverse in INVERSES.items()}
    return next(
        (n for n, own in found.items() if np.allclose(own, response, 1e-4, 1e-7, True)), None
    )


def log_odds(probabilities: Array, floor: float) -> Array:
    """Return each class's log odds against the rest. A probability of 0 counts as `floor`."""
    rest = 1 - probabilities
    if probabilities.shape[-1] == 2:
        # Near 1, the other class has more digits.
        rest = probabilities[..., ::-1]
    return floored_log(probabilities, floor) - floored_log(rest, floor)


def floored_log(values: Array, floor: float) -> Array:
    return np.log(np.where(values <= 0, floor, values))
