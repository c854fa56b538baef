"""Open a saved result."""

from alekit._results.about import About, Bootstrap, Failure, Testing
from alekit._results.distribution import FittedDistribution
from alekit._results.effect import Axis, Effect
from alekit._results.effects import Effects
from alekit._results.null import Fingerprint, NullDistribution
from alekit._results.storage import read_result
from alekit._support.files import StrPath

# The names of these classes and of their fields are part of the file format.
_PARTS = (About, Axis, Bootstrap, Effect, Failure, Fingerprint, FittedDistribution, Testing)


def load(path: StrPath) -> Effects | NullDistribution:
    """Read a result that `save` wrote. No model is needed, and no code in the file is run.

    Raises `ValueError` if the file is damaged, is not a result, or comes from a newer alekit.
    """
    result: Effects | NullDistribution = read_result(path, _PARTS, (Effects, NullDistribution))
    return result
