"""What a reader would see of a mail. One flat scan, so nesting of any depth costs nothing more."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from minrisk.mail.decoding import as_utf8, header_text, transfer_decoded, without_invisible
from minrisk.mail.hiding import shown_texts
from minrisk.mail.message import LONGEST_HEAD, Message, split_head

LONGEST_BODY = 4 * 1024 * 1024
LONGEST_TEXT = 64 * 1024
MOST_DASHED_LINES = 20_000

_CONTENT_FIELD = re.compile(rb"\ncontent-([a-z-]++)[ \t]*+:\s*+(.*(?:\n[ \t].*)*+)", re.IGNORECASE)
_PARAMETER = re.compile(
    rb'(boundary|charset|name)\*?\s*+=\s*+(?:"([^"]*+)"|([^\s;"]++))', re.IGNORECASE
)
_EXTENDED = re.compile(
    rb'(boundary|charset|name)(?=\*)(?:\*(\d{1,4}))?(\*?)\s*+=\s*+(?:"([^"]*+)"|([^\s;"]++))',
    re.IGNORECASE,
)
_WITH_TEXT = b"text", b"multipart/", b"message/"
_REVEALING = *_WITH_TEXT, b"multipart/", b"base64", b"quoted-printable"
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
        parts += [part.type, header_text(name, message.edition)]
        if room > 0 and part.type.startswith(_WITH_TEXT):
            decoded = transfer_decoded(data[: 3 * room], part.encoding)[:room]
            room -= len(decoded)
            text = as_utf8(decoded, part.parameters.get(b"charset", b""), message.edition)
            if part.type == b"text/html":
                pieces = _TAG.split(text)
                text = _unescaped(
                    b"".join(shown_texts(pieces) if message.edition > 1 else pieces[::2])
                )
                markup += pieces[1::2]
            texts.append(without_invisible(text) if message.edition > 1 else text)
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


def _described(head: bytes, edition: int, usual: bytes = b"") -> _Part:
    """Of two types or encodings a reader may take either, so the more revealing counts."""
    found = [(name.lower(), value) for name, value in _CONTENT_FIELD.findall(head[:LONGEST_HEAD])]
    if edition > 1:
        found.reverse()
        found.sort(key=lambda field: sum(map(field[1].lower().startswith, _REVEALING)))
    fields = dict(found)
    declared = fields.get(b"type", usual)
    both = fields.get(b"disposition", b"") + b";" + declared
    parameters = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(both)}
    if edition > 1 and b"*" in both:
        parameters |= _extended(both)
    kind = b"".join(declared.partition(b";")[0].lower().split()[:1])
    encoding = fields.get(b"transfer-encoding", b"").strip().lower()
    if edition > 1:
        kind = b"message/rfc822" if kind == b"message/global" else kind
        encoding = encoding.partition(b"(")[0].strip(b' \t\n;"')
    return _Part(kind if b"/" in kind else b"text/plain", encoding, parameters)


def _extended(text: bytes) -> dict[bytes, bytes]:
    """Parameters that come in numbered pieces, or with a charset and %-escapes (RFC 2231)."""
    from urllib.parse import unquote_to_bytes

    pieces: dict[bytes, dict[int, bytes]] = {}
    charsets = {}
    for name, number, star, quoted, bare in _EXTENDED.findall(text):
        name, value, place = name.lower(), quoted or bare, int(number or 0)
        if star and not place and value.count(b"'") > 1:
            charsets[name], _, value = value.split(b"'", 2)
        pieces.setdefault(name, {})[place] = unquote_to_bytes(value) if star else value
    joined = {name: b"".join(own[k] for k in sorted(own)) for name, own in pieces.items()}
    return {name: as_utf8(value, charsets.get(name, b"")) for name, value in joined.items()}


def _leaves(message: Message) -> Iterator[tuple[_Part, bytes]]:
    """Each stretch between boundary lines, with the header that applies to it."""
    part, body = _described(message.head, message.edition), message.body[:LONGEST_BODY]
    boundaries: dict[bytes, bytes] = {}  # with the type of their parts that declare none
    usual = b""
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
                _described(head, message.edition, usual),
                end + 1 if head else start + body.startswith(b"\n\n", start),
            )
            opens_part, usual = part.type == b"message/rfc822", b""
        if b"boundary" in part.parameters:
            is_digest = part.type == b"multipart/digest" and message.edition > 1
            boundaries[part.parameters[b"boundary"].rstrip()] = b"message/rfc822" * is_digest
        line = _next_boundary(body, start, boundaries)
        if line is None:
            break
        if line.start() > start:
            yield part, body[start + 1 : line.start()]
        part, start, opens_part = _described(b"", 1), line.end(), line[1].rstrip() in boundaries
        usual = boundaries.get(line[1].rstrip(), b"")
    yield part, body[start + 1 :]


def _next_boundary(body: bytes, start: int, boundaries: Container[bytes]) -> re.Match[bytes] | None:
    for line in _DASHED_LINE.finditer(body, start):
        name = line[1].rstrip()
        if name in boundaries or name.removesuffix(b"--") in boundaries:
            return line
    return None
