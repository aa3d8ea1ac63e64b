"""Text in any encoding as a UTF-8 file."""

import codecs
import re
from collections import deque
from collections.abc import Iterator

from charset_normalizer import from_bytes

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notice, Notify
from minrisk.base.wording import refusal
from minrisk.data.reading.formats.source import BLOCK_BYTES, Source, copy_of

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
