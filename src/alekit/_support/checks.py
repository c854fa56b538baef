"""Argument checks whose errors name the argument, what was given and the fix."""

import difflib
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np


def listing(items: Iterable[Any], limit: int = 20) -> str:
    """Return the first items as text, and how many more there are."""
    shown = [repr(plain(item)) for item in items]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def plain(value: Any) -> Any:
    """Return a NumPy number or string as the Python one, which prints without its type."""
    is_time = isinstance(value, np.datetime64 | np.timedelta64)
    return value.item() if isinstance(value, np.generic) and not is_time else value


def unknown(argument: str, given: Any, known: Sequence[Any], noun: str) -> str:
    """Return the message for a name that is not among the known ones, with a suggestion."""
    by_lower = {str(name).lower(): name for name in known}
    close = difflib.get_close_matches(str(given).lower(), by_lower, n=1)
    hint = f" Did you mean {plain(by_lower[close[0]])!r}?" if close else ""
    return f"{argument}: there is no {noun} {plain(given)!r}.{hint} Choose from {listing(known)}."


def check_choice(argument: str, given: Any, choices: Sequence[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise ValueError(f"{argument} must be one of {listing(choices)}; got {given!r}.")


def check_count(argument: str, given: Any, low: int, high: int) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral):
        raise TypeError(f"{argument} must be a whole number; got {given!r}.")
    if not low <= int(given) <= high:
        raise ValueError(f"{argument} must be from {low:,} to {high:,}; got {given}.")
    return int(given)


def as_list(given: Any) -> list[Any]:
    """Return one item or several as a list."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    return [plain(item) for item in given]


def as_seed(rng: Any) -> int:
    """Return the one integer from which every random stream of a run is derived."""
    if isinstance(rng, Integral):
        return check_count("rng", rng, 0, 2**128)
    if rng is not None and not isinstance(rng, np.random.Generator | np.random.SeedSequence):
        raise TypeError(f"rng must be an integer, a numpy.random.Generator or None; got {rng!r}.")
    return int(np.random.default_rng(rng).integers(2**63))
