"""Make any input, such as a pipe or gzip, a plain file that can be read again."""

import gzip
import os
import signal
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

from minrisk.base.errors import MinriskError
from minrisk.base.files.scratch import ScratchFolder, new_token, remove_leftovers, shared_folder
from minrisk.data.reading.formats import limits

BLOCK_BYTES = 1 << 20


class Source:
    """A plain file that can be read again.

    `path` has the bytes, and messages call it `name`. A temporary copy goes with this object.
    """

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path.absolute()

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def head(self, size: int = BLOCK_BYTES) -> bytes:
        return self.read(0, size)

    def read(self, offset: int, size: int) -> bytes:
        try:
            with self.path.open("rb") as stream:
                stream.seek(offset)
                return stream.read(size)
        except OSError as error:
            raise MinriskError(
                f"Cannot read {self.name}: {error.strerror}. It must stay where it is; on a "
                "cluster, every worker must find it at the same path, unpacked and in UTF-8."
            ) from None

    def line_at(self, offset: int) -> int:
        starts = range(0, offset, BLOCK_BYTES)
        return 1 + sum(self.read(at, min(BLOCK_BYTES, offset - at)).count(b"\n") for at in starts)

    def blocks(self) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as stream:
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")


def open_source(path: Path) -> Source:
    remove_leftovers()
    if hasattr(signal, "siginterrupt"):  # Polars has Ctrl-C restart a read that waits on a pipe
        signal.siginterrupt(signal.SIGINT, True)
    try:
        if str(path) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise MinriskError("Nothing is piped in. Name a file in place of -.")
            source = copy_of("standard input", _blocks_of(sys.stdin.buffer))
        else:
            with path.open("rb") as stream:
                name = str(path)
                source = Source(name, path) if path.is_file() else copy_of(name, _blocks_of(stream))
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return copy_of(source.name, _unpacked(source)) if source.head(2) == b"\x1f\x8b" else source


def _blocks_of(stream: BinaryIO | BufferedIOBase) -> Iterator[bytes]:
    """One call of the system each, so that a signal is seen before the next wait."""
    return iter(partial(getattr(stream, "read1", stream.read), BLOCK_BYTES), b"")


def _remove(folder: ScratchFolder, file_name: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            (folder.path / file_name).unlink()


def copy_of(name: str, blocks: Iterable[bytes]) -> Source:
    try:
        return _copy_in(shared_folder(), name, blocks)
    except OSError as error:
        raise MinriskError(
            f"Cannot copy {name} to {tempfile.gettempdir()}: {error.strerror}. Free space "
            "there, or set TMPDIR."
        ) from None


def _copy_in(folder: ScratchFolder, name: str, blocks: Iterable[bytes]) -> Source:
    """The copy holds on to the folder, which goes with the last copy in it."""
    copy = Source(name, folder.path / new_token())
    remove = weakref.finalize(copy, _remove, folder, copy.path.name, os.getpid())
    try:
        with copy.path.open("xb") as stream:
            stream.writelines(blocks)
    except BaseException:
        remove()
        raise
    return copy


def _unpacked(source: Source) -> Iterator[bytes]:
    size = 0
    try:
        with source.path.open("rb") as packed, gzip.open(packed) as stream:
            for block in _blocks_of(stream):
                size += len(block)
                if size > max(limits.GZIP_BYTES, limits.GZIP_RATIO * packed.tell()):
                    raise MinriskError(
                        f"{source.name} unpacks to over {limits.GZIP_BYTES // 10**6} MB at over "
                        f"{limits.GZIP_RATIO} to 1, the limit for a gzip file. If you trust it, "
                        "unpack it yourself."
                    )
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise MinriskError(f"{source.name} is damaged gzip. Get it again.") from None
