"""Recognise and load libraries that alekit does not require."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def comes_from(thing: Any, package: str, *class_names: str) -> bool:
    """Tell whether `thing` derives from a class of `package`, without importing the package."""
    return any(
        cls.__module__.partition(".")[0] == package
        and (not class_names or cls.__name__ in class_names)
        for cls in type(thing).__mro__
    )


def is_exactly(thing: Any, package: str, *class_names: str) -> bool:
    """Like `comes_from`, but false for users' subclasses, which may behave differently."""
    cls = type(thing)
    return cls.__module__.partition(".")[0] == package and cls.__name__ in class_names


class WithSettings(Generic[P, R]):
    """Runs a function under the scikit-learn configuration that held when this was made.

    Other threads and processes start with the defaults, under which a pipeline may do otherwise.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._function, sklearn = function, sys.modules.get("sklearn")
        self._settings = sklearn and sklearn.get_config()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if not self._settings:
            return self._function(*args, **kwargs)
        with importlib.import_module("sklearn").config_context(**self._settings):
            return self._function(*args, **kwargs)


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which comes with alekit's '{extra}' "
            f'extra. In a clone of alekit, run: pip install ".[{extra}]"'
        ) from error
