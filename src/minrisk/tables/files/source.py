"""Make any input a plain file that can be read again: pipes, gzip, and text in other encodings."""

import codecs
import gzip
import os
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from minrisk.errors import MinriskError
from minrisk.kernels.engine import job_of
from minrisk.kernels.threads import map_in_order
from minrisk.tables.files import limits
from minrisk.tables.files.dialect import Notify

BLOCK_BYTES = 1 << 20
CACHED_BYTES = 1 << 17  # stays in the processor's cache
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def count_of(data: bytes, sign: str) -> int:
    """As `data.count`, but several times faster."""
    if not sign.isascii():
        return data.count(sign.encode())
    text, starts = np.frombuffer(data, np.uint8), range(0, len(data), CACHED_BYTES)
    return int(sum(np.count_nonzero(text[at : at + CACHED_BYTES] == ord(sign)) for at in starts))


class Survey(NamedTuple):
    """Of one block."""

    is_ascii: bool
    double_quotes: int


class Source:
    """`path` has the bytes, and messages call it `name`. A temporary copy goes with this object."""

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

    @cached_property
    def survey(self) -> list[Survey]:
        """One pass, which most files never need repeated."""

        def look(offset: int) -> Survey:
            block = self.read(offset, BLOCK_BYTES)
            is_ascii = np.frombuffer(block, np.uint8).max(initial=0) < 128
            return Survey(is_ascii, count_of(block, '"') if b'"' in block else 0)

        with job_of(self.size):
            return list(map_in_order(look, range(0, self.size, BLOCK_BYTES)))

    def count(self, sign: str, start: int, stop: int) -> int:
        """How often the sign stands from `start` to `stop`. Blocks of known count are not read."""
        total = 0
        for at in range(start - start % BLOCK_BYTES, stop, BLOCK_BYTES):
            part = range(max(at, start), min(at + BLOCK_BYTES, stop))
            known = self.survey[at // BLOCK_BYTES].double_quotes if sign == '"' else None
            if known is not None and (not known or len(part) == BLOCK_BYTES):
                total += known
            else:
                total += count_of(self.read(part.start, len(part)), sign)
        return total

    def line_at(self, offset: int) -> int:
        return 1 + self.count("\n", 0, offset)

    def blocks(self) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as stream:
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")


def open_source(path: Path) -> Source:
    try:
        if str(path) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise MinriskError("Nothing is piped in. Name a file in place of -.")
            source = _copy_of("standard input", _blocks_of(sys.stdin.buffer))
        else:
            with path.open("rb") as stream:
                whole = path.is_file()
                source = (
                    Source(str(path), path) if whole else _copy_of(str(path), _blocks_of(stream))
                )
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return _copy_of(source.name, _unpacked(source)) if source.head(2) == b"\x1f\x8b" else source


def _blocks_of(stream: BinaryIO | BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK_BYTES), b"")


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            Path(path).unlink()


def _copy_of(name: str, blocks: Iterable[bytes]) -> Source:
    handle, path = tempfile.mkstemp(prefix="minrisk-")
    copy = Source(name, Path(path))
    remove = weakref.finalize(copy, _remove, path, os.getpid())
    try:
        with os.fdopen(handle, "wb") as stream:
            stream.writelines(blocks)
    except BaseException as error:
        remove()
        if isinstance(error, OSError):
            raise MinriskError(
                f"Cannot copy {name} to {tempfile.gettempdir()}: {error.strerror}. Free space "
                "there, or set TMPDIR."
            ) from None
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
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MinriskError(f"{source.name} is damaged gzip ({error}). Get it again.") from None


def as_utf8(source: Source, given: str | None, notify: Notify) -> tuple[Source, str]:
    """The text in UTF-8 with LF or CRLF line ends, and the encoding that it had."""
    head = source.head()
    encoding = given or _wide_encoding(head) or _narrow_encoding(source, notify)
    if given or encoding != "utf-8":
        source = _copy_of(source.name, _transcoded(source, encoding))
        head = source.head()
    if b"\0" in head:
        raise _not_text(source)
    start = head[:200_000].removesuffix(b"\r")
    if start.count(b"\r") > start.count(b"\n"):
        source = _copy_of(source.name, _with_line_feeds(source))
    return source, encoding


def _with_line_feeds(source: Source) -> Iterator[bytes]:
    with source.path.open(encoding="utf-8") as stream:
        yield from iter(lambda: stream.read(BLOCK_BYTES).encode(), b"")


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = (head[start:2000:2].count(0) / max(len(head[:2000]) // 2, 1) for start in (0, 1))
    if len(head) % 2 == 0 and min(even, odd) < 0.1 < 0.4 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _narrow_encoding(source: Source, notify: Notify) -> str:
    """All of the file is looked at: the first accent may be in its last line."""
    decoder, has_utf8 = codecs.getincrementaldecoder("utf-8")(), False
    if b"\0" in source.head():
        raise _not_text(source)
    try:
        for block in () if all(each.is_ascii for each in source.survey) else source.blocks():
            if not block.isascii() or decoder.getstate()[0]:
                has_utf8 |= not decoder.decode(block).isascii()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        text = error.object.decode(errors="replace")
        wrong = text.count("\ufffd")
        if has_utf8 or len(text) - len(text.encode("ascii", "ignore")) > 2 * wrong:
            return "utf-8-sig"  # partly UTF-8, so decoding it will name the line that is not
        notify(
            f"{source.name} is not UTF-8, so it is read as Windows-1252. --encoding sets another."
        )
        return "cp1252"
    return "utf-8"


def _transcoded(source: Source, encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for block in source.blocks():
            text = decoder.decode(block)
            line += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise MinriskError(
            f"Line {line:,} of {source.name} is not valid {encoding}. Give the file's --encoding, "
            "such as cp1252 or shift_jis; if it mixes several, save it again as UTF-8."
        ) from None


def _not_text(source: Source) -> MinriskError:
    return MinriskError(
        f"{source.name} is neither text nor a table of a known format. Save it as CSV, Parquet "
        "or xlsx, or give its --encoding."
    )
