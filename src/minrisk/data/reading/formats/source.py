"""Turn any input, such as a pipe, gzip or text in a code page, into a file to read many times."""

import codecs
import gzip
import os
import re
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

import chardet

from minrisk.base.errors import MinriskError
from minrisk.base.files.scratch import ScratchFolder, new_token, remove_leftovers, shared_folder
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.formats import limits

BLOCK_BYTES = 1 << 20
_GZIP_START = b"\x1f\x8b"

# The encodings that are detected, as docs/files.md lists them. Windows-1250 and Windows-1251 are
# not among them: a table has too few words to tell them from Windows-1252, and an amount in pounds
# would turn into a word (benchmarks/text_encodings.py).
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1252", "cp932", "gb18030")
# The encoding is detected from this many bytes, of which a few come before the first accent.
_SAMPLE_BYTES = 200_000
_LEADING_BYTES = 1024
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


class Source:
    """A plain file that can be read many times. A temporary copy is deleted with this object.

    Attributes:
        name: What messages call the file.
        path: Where its bytes are.
    """

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path.absolute()

    @property
    def size(self) -> int:
        """The number of bytes in the file."""
        return self.path.stat().st_size

    def head(self, size: int = BLOCK_BYTES) -> bytes:
        """Return the first `size` bytes."""
        return self.read(0, size)

    def read(self, offset: int, size: int) -> bytes:
        """Return up to `size` bytes from `offset` on."""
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
        """Return the number, from 1, of the line that holds the byte at `offset`."""
        line = 1
        for start in range(0, offset, BLOCK_BYTES):
            line += self.read(start, min(BLOCK_BYTES, offset - start)).count(b"\n")
        return line

    def blocks(self) -> Iterator[bytes]:
        """Yield the whole file, a block at a time."""
        with self.path.open("rb", buffering=0) as stream:
            while block := stream.read(BLOCK_BYTES):
                yield block


def open_source(path: Path) -> Source:
    """Return the file at the path, or standard input for "-". Pipes and gzip are copied first."""
    remove_leftovers()
    if hasattr(signal, "siginterrupt"):  # Polars has Ctrl-C restart a read that waits on a pipe.
        signal.siginterrupt(signal.SIGINT, True)
    try:
        source = _standard_input() if str(path) == "-" else _file_or_pipe(path)
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if source.head(len(_GZIP_START)) == _GZIP_START:
        return copy_of(source.name, _unpacked(source))
    return source


def _standard_input() -> Source:
    """Return a copy of what is piped in."""
    if sys.stdin is None or sys.stdin.isatty():
        raise MinriskError("Nothing is piped in. Name a file in place of -.")
    return copy_of("standard input", _blocks_of(sys.stdin.buffer))


def _file_or_pipe(path: Path) -> Source:
    """Return a regular file as it is, and a copy of anything that can be read only once."""
    with path.open("rb") as stream:
        if path.is_file():
            return Source(str(path), path)
        return copy_of(str(path), _blocks_of(stream))


def _blocks_of(stream: BinaryIO | BufferedIOBase) -> Iterator[bytes]:
    """Yield blocks of one system call each, so that a signal is seen before the next wait."""
    read = getattr(stream, "read1", stream.read)
    return iter(partial(read, BLOCK_BYTES), b"")


def copy_of(name: str, blocks: Iterable[bytes]) -> Source:
    """Write the blocks to a temporary file, and return it under `name`."""
    try:
        return _copy_in(shared_folder(), name, blocks)
    except OSError as error:
        raise MinriskError(
            f"Cannot copy {name} to {tempfile.gettempdir()}: {error.strerror}. Free space "
            "there, or set TMPDIR."
        ) from None


def _copy_in(folder: ScratchFolder, name: str, blocks: Iterable[bytes]) -> Source:
    """Return a copy that keeps the folder alive, so that the folder goes with its last copy."""
    copy = Source(name, folder.path / new_token())
    remove = weakref.finalize(copy, _remove, folder, copy.path.name, os.getpid())
    try:
        with copy.path.open("xb") as stream:
            stream.writelines(blocks)
    except BaseException:
        remove()
        raise
    return copy


def _remove(folder: ScratchFolder, file_name: str, owner_pid: int) -> None:
    """Delete a copy, unless this process is only a fork of the one that made it."""
    if os.getpid() == owner_pid:
        with suppress(OSError):
            (folder.path / file_name).unlink()


def _unpacked(source: Source) -> Iterator[bytes]:
    """Yield the content of a gzip file, and refuse one that grows beyond the limit."""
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


def detect_encoding(sample: bytes) -> str | None:
    """Return Python's name for the encoding of the bytes, or None if they are not text.

    >>> detect_encoding("city\\nKöln\\n".encode("utf-16"))
    'utf-16'
    """
    found = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )
    return found["encoding"]


def is_unicode(encoding: str) -> bool:
    """Return whether an encoding, under any of its names, is one of Unicode's or plain ASCII."""
    return codecs.lookup(encoding).name.startswith(("utf", "ascii"))


def as_utf8(
    source: Source, given: str | None, trained: str | None, notify: Notify
) -> tuple[Source, str]:
    """Return the text in UTF-8 with LF or CRLF line ends, and the encoding that it had.

    `given` is the user's encoding. `trained` is the code page of the training file, which holds
    for every later file that is not Unicode.
    """
    sample = _telling_bytes(source)
    encoding = given or detect_encoding(sample)
    if encoding is None:
        raise refusal(
            "{source} is neither text nor a table of a known format. Save it as CSV, Parquet or "
            "xlsx, or give its {--encoding}.",
            source=source.name,
        )
    if not given and not is_unicode(encoding):
        encoding = trained or encoding
        if not trained:
            notify(Notice("encoding", source=source.name, encoding=encoding))
    if encoding != "utf-8":
        source = copy_of(source.name, _transcoded(source, encoding))
    elif sample:
        _check_utf8(source)
    return _with_line_feeds(source), encoding


def _telling_bytes(source: Source) -> bytes:
    """Return the bytes from just before the first that is not ASCII, which may be in the last line.

    A file of plain ASCII has none. One byte more than is examined shows that the file goes on.
    """
    if b"\0" in source.head(2):  # as in UTF-16 without a byte order mark
        return source.head(_SAMPLE_BYTES + 1)
    offset = 0
    for block in source.blocks():
        if not block.isascii() and (first := _NOT_ASCII.search(block)):
            return source.read(max(offset + first.start() - _LEADING_BYTES, 0), _SAMPLE_BYTES + 1)
        offset += len(block)
    return b""


def _check_utf8(source: Source) -> None:
    """Refuse a file with a line that is not UTF-8."""
    for _ in _transcoded(source, "utf-8"):
        pass


def _transcoded(source: Source, encoding: str) -> Iterator[bytes]:
    """Yield the file as UTF-8, and name the first line that is not valid in the encoding."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for block in source.blocks():
            text = decoder.decode(block)
            line += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise refusal(
            "Line {line:,} of {source} is not valid {encoding}. Give the file's {--encoding}, "
            "such as cp1252 or shift_jis; if it mixes several, save it again as UTF-8.",
            line=line,
            source=source.name,
            encoding=encoding,
        ) from None


def _with_line_feeds(source: Source) -> Source:
    """Return the file, or a copy with LF if its lines end in CR alone, as on an old Mac."""
    head = source.head(_SAMPLE_BYTES).removesuffix(b"\r")
    if head.count(b"\r") <= head.count(b"\n"):
        return source
    with source.path.open(encoding="utf-8") as stream:
        return copy_of(source.name, iter(lambda: stream.read(BLOCK_BYTES).encode(), b""))
