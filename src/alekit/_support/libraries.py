"""Recognise and load libraries that alekit does not require."""

import importlib
from types import ModuleType
from typing import Any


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


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which comes with alekit's '{extra}' "
            f'extra. In a clone of alekit, run: pip install ".[{extra}]"'
        ) from error
