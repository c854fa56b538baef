"""Write files whole or not at all."""

import os
import platform
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath) -> Path:
    """Return the path, or raise now what writing to it would raise after the work."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise ValueError(f"Cannot write {target}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise ValueError(
            f"Cannot write {target}: the folder {target.parent} does not exist. Create it first."
        )
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {target}: it is not a regular file. Give another name.")
    if not os.access(target.parent, os.W_OK):
        raise ValueError(f"Cannot write {target}: {target.parent} is read-only. Choose another.")
    return target


def _draft_prefix() -> str:
    """A process's number means nothing on another machine that shares the folder."""
    return f".alekit-{zlib.crc32(platform.node().encode()):08x}-"


def _remove_abandoned_drafts(folder: Path) -> None:
    """A process that was killed as it wrote could not remove its own."""
    for draft in folder.glob(f"{_draft_prefix()}*-*.tmp"):
        import psutil

        writer = draft.name.split("-")[2]
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            with suppress(OSError):
                draft.unlink()


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete."""
    target = check_writable(path).resolve()
    _remove_abandoned_drafts(target.parent)
    draft = target.with_name(f"{_draft_prefix()}{os.getpid()}-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
