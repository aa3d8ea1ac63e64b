"""Standard streams in a delivery chain, where a mail that is cut short must never pass as whole."""

import os
import sys
from contextlib import suppress
from typing import BinaryIO, TextIO

from minrisk.errors import MinriskError
from minrisk.words import printable


def write_all(stream: BinaryIO, *pieces: bytes | memoryview) -> None:
    """An unbuffered stream may take only a part at a time."""
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            rest = rest[stream.write(rest) or 0 :]
    stream.flush()


def complain(error: BaseException) -> None:
    cause = str(error) if isinstance(error, MinriskError) else f"{type(error).__name__}: {error}"
    tell(f"Error: {cause}")


def tell(line: str) -> None:
    """A log that is full or closed must not hold up the mail."""
    with suppress(OSError, AttributeError):
        try:
            sys.stderr.write(printable(line) + "\n")
        except OSError:
            _silence(sys.stderr)


def drop_output() -> None:
    _silence(sys.stdout)


def _silence(stream: TextIO) -> None:
    """Or else Python fails again when it flushes on exit, and changes the exit code."""
    with suppress(OSError, AttributeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
