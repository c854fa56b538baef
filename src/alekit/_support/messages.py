"""What alekit says. Results go to stdout, everything else to stderr."""

import sys
from typing import TextIO


def say(text: str, stream: TextIO | None = None) -> None:
    """Print without control characters, with which a file's text could steer the terminal."""
    stream = stream or sys.stdout
    clean = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    encoding = stream.encoding or "utf-8"
    print(clean.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def note(text: str) -> None:
    say(text, sys.stderr)
