"""What a reader would see of a mail. One flat scan, so nesting of any depth costs nothing more."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from minrisk.mail.decoding import as_utf8, header_text, transfer_decoded
from minrisk.mail.message import LONGEST_HEAD, Message, split_head

LONGEST_BODY = 4 * 1024 * 1024
LONGEST_TEXT = 64 * 1024
MOST_DASHED_LINES = 20_000

_CONTENT_FIELD = re.compile(rb"\ncontent-([a-z-]++)[ \t]*+:\s*+(.*(?:\n[ \t].*)*+)", re.IGNORECASE)
_PARAMETER = re.compile(
    rb'(boundary|charset|name)\*?\s*+=\s*+(?:"([^"]*+)"|([^\s;"]++))', re.IGNORECASE
)
_DASHED_LINE = re.compile(rb"\n--(.*)")
_TAG = re.compile(rb"(<[a-zA-Z/!?][^<>]*+>)")


class Content(NamedTuple):
    """All in UTF-8: the visible text, the HTML tags, and the parts' types and file names."""

    text: bytes
    markup: bytes
    parts: bytes


class _Part(NamedTuple):
    type: bytes
    encoding: bytes
    parameters: dict[bytes, bytes]


def content_of(message: Message) -> Content:
    """Attachments give only their type and name.

    >>> content_of(Message(b"\\nContent-Type: text/html", b"<b>Fish</b> &amp; chips"))
    Content(text=b'Fish & chips', markup=b'<b></b>', parts=b'text/html')
    """
    texts, markup, parts, room = [], [], [], LONGEST_TEXT
    room_for_names = LONGEST_TEXT
    for part, data in _leaves(message):
        name = part.parameters.get(b"name", b"")[:room_for_names]
        room_for_names -= len(name)
        parts += [part.type, header_text(name)]
        if room > 0 and part.type.startswith((b"text", b"multipart/", b"message/")):
            decoded = transfer_decoded(data[: 3 * room], part.encoding)[:room]
            room -= len(decoded)
            text = as_utf8(decoded, part.parameters.get(b"charset", b""))
            if part.type == b"text/html":
                pieces = _TAG.split(text)
                text = _unescaped(b"".join(pieces[::2]))
                markup += pieces[1::2]
            texts.append(text)
    described = as_utf8(b" ".join(filter(None, parts))[:LONGEST_TEXT])
    return Content(b"\n".join(texts), b"".join(markup), described)


def _unescaped(text: bytes) -> bytes:
    if b"&" in text:
        text = text.replace(b"&nbsp;", b" ")
    if b"&" not in text:
        return text
    from html import unescape

    # Python refuses to read a number of thousands of digits.
    return unescape(re.sub(r"(&#\d{9})\d+", r"\1", text.decode())).encode(errors="replace")


def _described(head: bytes) -> _Part:
    fields = {name.lower(): value for name, value in _CONTENT_FIELD.findall(head[:LONGEST_HEAD])}
    declared = fields.get(b"type", b"")
    found = _PARAMETER.findall(fields.get(b"disposition", b"") + b";" + declared)
    kind = b"".join(declared.partition(b";")[0].lower().split()[:1])
    return _Part(
        kind if b"/" in kind else b"text/plain",
        fields.get(b"transfer-encoding", b"").strip().lower(),
        {name.lower(): quoted or bare for name, quoted, bare in found},
    )


def _leaves(message: Message) -> Iterator[tuple[_Part, bytes]]:
    """Each stretch between boundary lines, with the header that applies to it."""
    part, body = _described(message.head), message.body[:LONGEST_BODY]
    boundaries: set[bytes] = set()
    start, opens_part = 0, part.type == b"message/rfc822"
    if not opens_part and b"boundary" not in part.parameters:
        yield part, body
        return
    body, blank = b"\n" + body, -1
    for _ in range(MOST_DASHED_LINES):
        while opens_part:  # an enclosed mail has a second header
            if blank < start:  # or else each part without a blank line would search again
                blank = at if (at := body.find(b"\n\n", start)) >= 0 else len(body) + LONGEST_HEAD
            end = blank if blank + 2 <= start + LONGEST_HEAD else -1
            head = split_head(body[start + 1 : max(end, start)])[0]
            part, start = (
                _described(head),
                end + 1 if head else start + body.startswith(b"\n\n", start),
            )
            opens_part = part.type == b"message/rfc822"
        if b"boundary" in part.parameters:
            boundaries.add(part.parameters[b"boundary"].rstrip())
        line = _next_boundary(body, start, boundaries)
        if line is None:
            break
        if line.start() > start:
            yield part, body[start + 1 : line.start()]
        part, start, opens_part = _described(b""), line.end(), line[1].rstrip() in boundaries
    yield part, body[start + 1 :]


def _next_boundary(body: bytes, start: int, boundaries: set[bytes]) -> re.Match[bytes] | None:
    for line in _DASHED_LINE.finditer(body, start):
        name = line[1].rstrip()
        if name in boundaries or name.removesuffix(b"--") in boundaries:
            return line
    return None
