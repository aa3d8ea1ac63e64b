"""Write to the standard streams in a delivery, where a mail must never be cut short unnoticed."""

import os
import sys
from contextlib import suppress
from typing import BinaryIO, TextIO

from minrisk.base.errors import MinriskError
from minrisk.base.user_text import printable


def write_all(stream: BinaryIO, *pieces: bytes | memoryview) -> None:
    """Write the pieces whole, although an unbuffered stream may take only a part at a time."""
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            written = stream.write(rest) or 0
            rest = rest[written:]
    stream.flush()


def complain(error: BaseException) -> None:
    """Print the error on standard error, with its type unless it is one of ours."""
    cause = str(error) if isinstance(error, MinriskError) else f"{type(error).__name__}: {error}"
    tell(f"Error: {cause}")


def tell(line: str) -> None:
    """Print a line on standard error. A log that is full or closed does not hold up the mail."""
    with suppress(OSError, AttributeError):
        try:
            sys.stderr.write(printable(line) + "\n")
        except OSError:
            _silence(sys.stderr)


def drop_output() -> None:
    """Discard whatever standard output has not taken yet."""
    _silence(sys.stdout)


def _silence(stream: TextIO) -> None:
    """Point the stream at the null device, or its flush on exit would change the exit code."""
    with suppress(OSError, AttributeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
