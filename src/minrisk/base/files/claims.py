"""Tell the temporary files of a living process from those of one that was killed.

A process holds each of its temporary files open and locked. The system ends the lock with the
process, however that dies, so whoever can take the lock may remove the file.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

TOKEN = "minrisk-[0-9a-f]{16}"
"""The pattern of what `new_token` gives."""


def new_token() -> str:
    """Return a name that no other file has."""
    return f"minrisk-{os.urandom(8).hex()}"


def claimed(path: Path, mode: int) -> BinaryIO:
    """Create the file, which belongs to this process until the returned stream is closed."""
    while True:
        stream = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        if sys.platform != "win32":
            with suppress(OSError):  # on a file system without locks, nobody can take it over
                fcntl.flock(stream, fcntl.LOCK_EX)
        if path.exists():
            return stream
        stream.close()  # another run removed it in the moment before it was locked


def abandoned(folder: Path, pattern: re.Pattern[str]) -> Iterator[Path]:
    """Yield this user's files with such a name whose process is gone, each while it is locked."""
    try:
        names = list(filter(pattern.fullmatch, os.listdir(folder)))  # noqa: PTH208
    except OSError:
        return
    for path in map(folder.joinpath, names):
        with suppress(OSError):  # it is in use, or another run has just removed it
            if path.is_symlink() or not path.is_file():
                continue
            if sys.platform == "win32":
                path.replace(path)  # which Windows refuses while the file is open
                yield path
            elif path.stat().st_uid == os.geteuid():
                with path.open("rb") as stream:
                    fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    yield path
