"""Import the kernel, which Numba compiles or takes from its cache."""

import functools
import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alekit._support.messages import note

_KERNEL = "alekit._engines.trees.kernel"
_NOTICE = "alekit is compiling its tree walk, which takes a few seconds once per installation."


@functools.cache
def load_kernel(quiet: bool = True) -> Any:
    with _collector_paused():
        from numba.core import event

        class Notice(event.Listener):  # type: ignore[misc]
            is_due = not quiet

            def on_start(self, _: Any) -> None:
                if self.is_due:
                    self.is_due = False
                    note(_NOTICE)

            def on_end(self, _: Any) -> None:
                pass

        with event.install_listener("numba:compile", Notice()):
            return importlib.import_module(_KERNEL)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading Numba makes so many objects that Python's collector would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # This moves the new objects to the oldest generation without looking through them.
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()
