"""Compile with Numba: once per installation, and for one signature."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# The kernel allocates nothing and never divides, so it needs no reference counts or exceptions.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def dense(dtype: Any, n_axes: int = 1) -> Any:
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), n_axes, "C")


def strided(dtype: Any, n_axes: int = 1) -> Any:
    return dense(dtype, n_axes).copy(layout="A", readonly=True)


def bundle(cls: type, *members: Any) -> Any:
    return numba.types.BaseTuple.from_types(members, cls)


def entry(*signature: Any) -> Callable[[F], F]:
    """Compile now, for this one signature. Left alone, Numba compiles again for each layout."""

    def decorate(function: F) -> F:
        options = {"nogil": True, **_OPTIONS}
        try:
            return cast(F, numba.njit([signature], cache=True, **options)(function))
        except RuntimeError:  # there is no writable folder for the cache
            return cast(F, numba.njit([signature], **options)(function))

    return decorate


def step(function: F) -> F:
    """Compile a function that only the kernel calls."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
