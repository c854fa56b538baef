"""Write files whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete."""
    target = check_writable(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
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
