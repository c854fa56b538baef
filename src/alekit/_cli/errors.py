"""Tell a user's mistake from a fault in alekit."""

import dis
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alekit._version import __version__

USER_ERROR, FAILURE = 2, 1
_MODEL_LIBRARIES = {
    "catboost",
    "_catboost",
    "lightgbm",
    "sklearn",
    "sksurv",
    "statsmodels",
    "xgboost",
}


def verdict(error: Exception) -> tuple[str, int]:
    """Return what to say, and the exit code."""
    if isinstance(error, ValueError | TypeError | ImportError) and _is_deliberate(error):
        return f"Error: {error}", USER_ERROR
    if isinstance(error, OSError | MemoryError):
        return f"Error: {str(error) or 'There is not enough memory.'}", FAILURE
    return (
        f"Internal error in alekit {__version__}: {error!r}. This is not your mistake. To report "
        "it, run the command again with ALEKIT_DEBUG=1 set, and put the command and all that it "
        "prints into an issue in alekit's repository."
    ), FAILURE


def _is_deliberate(error: Exception) -> bool:
    """alekit's own `raise` statements check input. An error from anywhere else is a slip."""
    last = error.__traceback__
    assert last is not None
    while last.tb_next is not None:
        last = last.tb_next
    is_raise = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raise and last.tb_frame.f_globals.get("__name__", "").startswith("alekit.")


@contextmanager
def blaming_the_model(path: Path | None) -> Iterator[None]:
    """A saved model that fails on the data does not fit the file, which the user can mend."""
    try:
        yield
    except Exception as error:
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames}
        if path is None or packages.isdisjoint(_MODEL_LIBRARIES):
            raise
        reason = (str(error).strip().splitlines() or [repr(error)])[0]
        raise ValueError(
            f"The model in {path} refuses the data: {reason} Check that the file's columns and "
            "values are those that it was trained on."
        ) from error
