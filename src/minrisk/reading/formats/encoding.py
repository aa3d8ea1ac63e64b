"""Text in any encoding as a UTF-8 file."""

import codecs
import re
from collections import deque
from collections.abc import Iterator

from charset_normalizer import from_bytes

from minrisk.errors import MinriskError
from minrisk.notices import Notice, Notify
from minrisk.reading.formats.source import BLOCK_BYTES, Source, copy_of
from minrisk.wording import refusal

# Those of docs/files.md, the likeliest first.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
# A block up to where no character of any of them is cut in two.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:.{4})*..[\0-\x7f]{2}")
_PROBED_BYTES = 200_000


def as_utf8(source: Source, given: str | None, notify: Notify) -> tuple[Source, str]:
    """The text in UTF-8 with LF or CRLF line ends, and the encoding that it had."""
    # The first accent may be in the last line.
    accented = None if given else next((b for b in source.blocks() if not b.isascii()), None)
    encoding = given or _encoding_of(accented or source.head(_PROBED_BYTES))
    if encoding == "cp1252" and accented and _is_mostly_utf8(accented):
        encoding = "utf-8"  # so that the line which is not gets named
    if given or encoding != "utf-8":
        source = copy_of(source.name, _transcoded(source, encoding))
    if b"\0" in source.head():
        raise _not_text(source)
    if accented and encoding == "utf-8":
        deque(_transcoded(source, encoding), maxlen=0)  # refuses a line that is not UTF-8
    if encoding == "cp1252" and not given:
        notify(Notice("encoding", source=source.name))
    start = source.head(_PROBED_BYTES).removesuffix(b"\r")
    if start.count(b"\r") > start.count(b"\n"):
        source = copy_of(source.name, _with_line_feeds(source))
    return source, encoding


def _encoding_of(block: bytes) -> str:
    """The likeliest encoding that gives lines of text.

    The library's own ranking is made for prose, and takes some UTF-8 tables for UTF-16.
    """
    if len(block) == BLOCK_BYTES and (whole := _WHOLE_CHARACTERS.match(block)):
        block = whole[0]
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=99, preemptive_behaviour=False)
    ranked = sorted(
        (not re.search("[\r\n]", str(match)), "\0" in str(match), _ENCODINGS.index(match.encoding))
        for match in matches
    )
    return _ENCODINGS[ranked[0][-1] if ranked else 0].replace("_", "-")


def _is_mostly_utf8(block: bytes) -> bool:
    """Read as Windows-1252, such a mix would silently turn each "é" into "Ã©"."""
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
        "{source} is neither text nor a table of a known format. Save it as CSV, Parquet "
        "or xlsx, or give its {--encoding}.",
        source=source.name,
    )
