"""Import a kernel, which Numba compiles or takes from its cache."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alekit._support.messages import note

_NOTICE = "alekit is compiling its tree walk, which takes a few seconds once per installation."
_loaded: dict[str, Any] = {}


def load_kernel(name: str, quiet: bool = True) -> Any:
    if name not in _loaded:
        _loaded[name] = _imported(f"{__package__}.{name}", quiet)
    return _loaded[name]


def _imported(module: str, quiet: bool) -> Any:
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
            return importlib.import_module(module)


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
