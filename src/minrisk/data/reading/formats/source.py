"""Make any input, such as a pipe or gzip, a plain file that can be read again."""

import codecs
import gzip
import os
import re
import signal
import sys
import tempfile
import weakref
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes

from minrisk.base.errors import MinriskError
from minrisk.base.files.scratch import ScratchFolder, new_token, remove_leftovers, shared_folder
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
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


# Those of docs/files.md, the likeliest first.
_UNMARKED = ["utf_16_le", "utf_16_be"]
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", *_UNMARKED]
# A block up to where no character of any of them is cut in two.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:.{4})*..[\0-\x7f]{2}")
_MARGIN, _PROBED_BYTES = 256, 200_000


def as_utf8(
    source: Source, given: str | None, usual: str | None, notify: Notify
) -> tuple[Source, str]:
    """The text in UTF-8 with LF or CRLF line ends, and the encoding that it had.

    `usual` is training's, which takes the place of Windows-1252.
    """
    starts = (k * BLOCK_BYTES for k, block in enumerate(source.blocks()) if not block.isascii())
    start = None if given else next(starts, None)  # the first accent may be in the last line
    accented = None if start is None else source.read(start, BLOCK_BYTES + _MARGIN)
    encoding = given or _encoding_of(accented or source.head(_PROBED_BYTES))
    if encoding == "cp1252" and accented and _is_mostly_utf8(accented) and not usual:
        encoding = "utf-8"  # so that the line which is not gets named
    if usual and not given and encoding in (None, "cp1252"):
        given = encoding = usual
    if encoding is None:
        raise _not_text(source)
    if given or encoding != "utf-8":
        source = copy_of(source.name, _transcoded(source, encoding))
    if _is_binary(source.head()):
        raise _not_text(source)
    if accented and encoding == "utf-8":
        deque(_transcoded(source, encoding), maxlen=0)  # refuses a line that is not UTF-8
    if encoding == "cp1252" and not given:
        notify(Notice("encoding", source=source.name))
    head = source.head(_PROBED_BYTES).removesuffix(b"\r")
    if head.count(b"\r") > head.count(b"\n"):
        source = copy_of(source.name, _with_line_feeds(source))
    return source, encoding


def _encoding_of(block: bytes) -> str | None:
    """The likeliest encoding that gives lines of text.

    The library's own ranking is made for prose, and takes some UTF-8 tables for UTF-16.
    """
    if len(block) == BLOCK_BYTES + _MARGIN and (whole := _WHOLE_CHARACTERS.match(block)):
        block = whole[0]
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False)
    # Nearly any bytes are UTF-16 without a byte order mark, but only a table's have line breaks.
    texts = {
        m.encoding: str(m)
        for m in matches
        if m.encoding not in _UNMARKED or re.search("[\r\n]", str(m))
    }
    if not texts:
        return None
    return min(
        texts, key=lambda name: (_is_binary(texts[name].encode()), _ENCODINGS.index(name))
    ).replace("_", "-")


def _is_binary(data: bytes) -> bool:
    """Text may be padded with NUL bytes, and have a stray one in a line."""
    if b"\0" not in data:
        return False
    text = data.rstrip(b"\0")
    return not text or text.count(b"\0") > min(text.count(b"\n"), len(text) // 20)


def _is_mostly_utf8(block: bytes) -> bool:
    """Whether the block is UTF-8 but for a few bytes.

    Read as Windows-1252, such a mix would silently turn each "é" into "Ã©".
    """
    text = block.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) > 2 * text.count("\ufffd")


def _with_line_feeds(source: Source) -> Iterator[bytes]:
    with source.path.open(encoding="utf-8") as stream:
        yield from iter(lambda: stream.read(BLOCK_BYTES).encode(), b"")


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
        raise refusal(
            "Line {line:,} of {source} is not valid {encoding}. Give the file's {--encoding}, "
            "such as cp1252 or shift_jis; if it mixes several, save it again as UTF-8.",
            line=line,
            source=source.name,
            encoding=encoding,
        ) from None


def _not_text(source: Source) -> MinriskError:
    return refusal(
        "{source} is neither text nor a table of a known format, or its encoding is not Unicode or "
        "Windows-1252. Save it as CSV, Parquet or xlsx, or give its {--encoding}.",
        source=source.name,
    )
