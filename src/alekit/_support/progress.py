"""A progress bar that appears only once work has gone on for a while."""

import sys
import time
from typing import Any, Self

_QUIET_SECONDS = 2.0


class Progress:
    """Counts work towards `total`. `show=None` draws only in a terminal or notebook."""

    def __init__(self, label: str, total: float, show: bool | None) -> None:
        self.total = total
        self._label = label
        self._done = 0.0
        self._bar: Any = None
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._wanted = watched if show is None else show
        self._due = time.monotonic() + (0 if show else _QUIET_SECONDS)

    def advance(self, amount: float = 1) -> None:
        self._done += amount
        if self._bar is None and self._wanted and time.monotonic() >= self._due:
            self._bar = self._start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done, total=self.total)

    def _start(self) -> Any:
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=console.Console(stderr=True),
            redirect_stdout=False,
        )
        bar.add_task(self._label, total=self.total, completed=int(self._done))
        bar.start()
        return bar

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
