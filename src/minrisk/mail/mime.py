"""Decode a MIME mail into the text that its reader would see.

Broken input gives what can be read of it. The parts are found in one flat scan, so nesting of
any depth costs nothing more. A mail that was learnt under an earlier edition of the rules is read
by that edition, so that it gives the same features again.
"""

import binascii
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from minrisk.mail.charsets import as_utf8
from minrisk.mail.html_text import text_and_markup
from minrisk.mail.message import (
    CURRENT_EDITION,
    FIRST_EDITION,
    MAX_HEADER_BYTES,
    SECOND_EDITION,
    Message,
    starts_with_field,
    unfolded,
)

# These limits bound the time that a hostile mail can take. Stored counts depend on them.
_MAX_BODY_BYTES = 4 * 1024 * 1024  # How much of the body is searched for parts.
_MAX_TEXT_BYTES = 64 * 1024  # How much text is read, and again how much of the file names.
_MAX_TAGS = 50_000  # How many HTML tags are read. Text after them is not, as it may be hidden.
_MAX_BOUNDARIES = 20_000  # How many boundary lines are followed.

_CONTENT_FIELD = re.compile(rb"\ncontent-([a-z-]++)[ \t]*+:\s*+(.*(?:\n[ \t].*)*+)", re.IGNORECASE)
_PARAMETER = re.compile(
    rb'(boundary|charset|name)\*?\s*+=\s*+(?:"([^"]*+)"|([^\s;"]++))', re.IGNORECASE
)
_EXTENDED_PARAMETER = re.compile(
    rb'(boundary|charset|name)(?=\*)(?:\*(\d{1,4}))?(\*?)\s*+=\s*+(?:"([^"]*+)"|([^\s;"]++))',
    re.IGNORECASE,
)
_DASHED_LINE = re.compile(rb"\n--(.*)")
_ENCODED_WORD = re.compile(rb"=\?([^?\s]{1,60})\?([bq])\?([^?\n]*+)\?=(?:\s++(?==\?))?", re.I)
_ENCLOSED_MAIL = b"message/rfc822"
_TYPES_WITH_TEXT = b"text", b"multipart/", b"message/"
_NOT_BASE64 = bytes(c for c in range(256) if not (bytes([c]).isalnum() or c in b"+/"))

# Spam puts these characters, given in UTF-8, inside words. No reader sees them.
_ZERO_WIDTH = (
    rb"\xc2\xad|\xcd\x8f|\xe1\xa0\x8e|\xe2\x80[\x8b-\x8f\xaa-\xae]|\xe2\x81[\xa0-\xaf]"
    rb"|\xef\xb8[\x80-\x8f]|\xef\xbb\xbf|\xf3\xa0[\x80-\x87][\x80-\xbf]"
    rb"|\xd8\x9c|\xe1\xa0[\x8b-\x8d]|\xe1\x85\x9f|\xe1\x9e[\xb4\xb5]|\xe3\x85\xa4"
)


class Content(NamedTuple):
    """A mail's visible text, its HTML tags, and its parts' types and file names, all in UTF-8."""

    text: bytes
    markup: bytes
    parts: bytes


class _PartHeader(NamedTuple):
    """What the header of a MIME part says of its content."""

    media_type: bytes
    transfer_encoding: bytes
    parameters: dict[bytes, bytes]


_PLAIN_TEXT = _PartHeader(b"text/plain", b"", {})


def content_of(message: Message) -> Content:
    """Return what a reader would see of the mail. Attachments give only their type and name.

    >>> content_of(Message(b"\\nContent-Type: text/html", b"<b>Fish</b> &amp; chips"))
    Content(text=b'Fish & chips', markup=b'<b></b>', parts=b'text/html')
    """
    texts = []
    tags = []
    descriptions = []
    room_for_text = _MAX_TEXT_BYTES
    room_for_names = _MAX_TEXT_BYTES
    room_for_tags = _MAX_TAGS
    for part, data in _leaf_parts(message):
        name = part.parameters.get(b"name", b"")[:room_for_names]
        room_for_names -= len(name)
        descriptions += [part.media_type, header_text(name, message.edition)]
        if room_for_text <= 0 or not part.media_type.startswith(_TYPES_WITH_TEXT):
            continue
        charset = part.parameters.get(b"charset", b"")
        is_html = part.media_type == b"text/html"
        if is_html and message.edition > SECOND_EDITION:  # Only what is seen takes up room.
            html = as_utf8(_transfer_decoded(data, part.transfer_encoding), charset)
            text, markup = text_and_markup(html, message.edition, max_tags=room_for_tags)
            room_for_tags -= len(markup)
            text = _without_padding(_without_zero_width(_html_unescaped(text)))
            text = text[:room_for_text].decode(errors="ignore").encode()
            room_for_text -= len(text)
        else:
            # Quoted-printable takes up to three bytes for one.
            decoded = _transfer_decoded(data[: 3 * room_for_text], part.transfer_encoding)
            decoded = decoded[:room_for_text]
            room_for_text -= len(decoded)
            text = as_utf8(decoded, charset, message.edition)
            markup = []
            if is_html:
                text, markup = text_and_markup(text, message.edition, max_tags=len(text))
                text = _html_unescaped(text)
            if message.edition > FIRST_EDITION:
                text = _without_zero_width(text)
        texts.append(text)
        tags += markup
    parts = as_utf8(b" ".join(filter(None, descriptions))[:_MAX_TEXT_BYTES])
    all_markup = b"".join(tags)
    if message.edition > SECOND_EDITION:
        all_markup = all_markup[:_MAX_TEXT_BYTES]
    return Content(text=b"\n".join(texts), markup=all_markup, parts=parts)


def _without_padding(text: bytes) -> bytes:
    """Return a long text with single spaces, as HTML shows it, so that blanks take up no room."""
    if len(text) <= _MAX_TEXT_BYTES:
        return text
    return b" ".join(text.split(maxsplit=_MAX_TEXT_BYTES))


def top_level_parts(message: Message) -> list[Message]:
    """Return the parts of a multipart/mixed mail, each with its header. Other mail has none.

    Unlike `_leaf_parts`, this neither opens nested parts nor cuts the body short. An attached mail
    must come out whole, or its digest would differ from that of the mail itself.
    """
    header = _part_header(message.header, message.edition)
    if header.media_type != b"multipart/mixed" or b"boundary" not in header.parameters:
        return []
    boundary = header.parameters[b"boundary"].rstrip()
    body = b"\n" + message.body
    parts: list[Message] = []
    line = _next_boundary(body, 0, [boundary])
    while line and line[1].rstrip() == boundary and len(parts) < _MAX_BOUNDARIES:
        start = line.end()
        line = _next_boundary(body, start, [boundary])
        part_header, _, content = body[start : line.start() if line else None].partition(b"\n\n")
        parts.append(Message(part_header, content))
    return parts


def enclosed_mail(part: Message) -> bytes | None:
    """Return the bytes of the mail that this part is, by its type or its file name, or None."""
    header = _part_header(part.header, part.edition)
    name = header_text(header.parameters.get(b"name", b""))
    if header.media_type == _ENCLOSED_MAIL or name.lower().endswith(b".eml"):
        return _transfer_decoded(part.body, header.transfer_encoding)
    return None


def _leaf_parts(message: Message) -> Iterator[tuple[_PartHeader, bytes]]:
    """Yield each stretch of the body between boundary lines, with the header that applies to it."""
    part = _part_header(message.header, message.edition)
    body = message.body[:_MAX_BODY_BYTES]
    header_follows = part.media_type == _ENCLOSED_MAIL
    if not header_follows and b"boundary" not in part.parameters:
        yield part, body
        return

    body = b"\n" + body
    start = 0  # The line break before the stretch that is being read.
    blank_line = -1  # It is kept, or else each part without a blank line would search again.
    default_types: dict[bytes, bytes] = {}  # By boundary, the type of parts that declare none.
    default_type = b""
    for _ in range(_MAX_BOUNDARIES):
        while header_follows:  # An enclosed mail has a second header.
            if blank_line < start:
                blank_line = _next_blank_line(body, start)
            header, start = _header_at(body, start, blank_line)
            part = _part_header(header, message.edition, default_type)
            header_follows = part.media_type == _ENCLOSED_MAIL
            default_type = b""
        if b"boundary" in part.parameters:
            boundary = part.parameters[b"boundary"].rstrip()
            is_digest = part.media_type == b"multipart/digest" and message.edition > FIRST_EDITION
            default_types[boundary] = _ENCLOSED_MAIL if is_digest else b""
        line = _next_boundary(body, start, default_types)
        if line is None:
            break
        if line.start() > start:
            yield part, body[start + 1 : line.start()]
        boundary = line[1].rstrip()
        part = _PLAIN_TEXT
        start = line.end()
        header_follows = boundary in default_types  # A closing line has two more dashes.
        default_type = default_types.get(boundary, b"")
    yield part, body[start + 1 :]


def _next_blank_line(body: bytes, start: int) -> int:
    """Return where the next blank line is, or a position that no header can reach."""
    position = body.find(b"\n\n", start)
    return position if position >= 0 else len(body) + MAX_HEADER_BYTES


def _header_at(body: bytes, start: int, blank_line: int) -> tuple[bytes, int]:
    """Return the header after the line break at `start`, if any, and where its content starts."""
    if blank_line + 2 <= start + MAX_HEADER_BYTES:
        block = body[start + 1 : blank_line]
        if starts_with_field(block):
            return b"\n" + block, blank_line + 1
    if blank_line == start:
        return b"", start + 1
    return b"", start


def _next_boundary(body: bytes, start: int, boundaries: Container[bytes]) -> re.Match[bytes] | None:
    """Return the next line that opens or closes a part with one of these boundaries."""
    for line in _DASHED_LINE.finditer(body, start):
        name = line[1].rstrip()
        if name in boundaries or name.removesuffix(b"--") in boundaries:
            return line
    return None


def _part_header(header: bytes, edition: int, default_type: bytes = b"") -> _PartHeader:
    """Read the `Content-` fields of a header.

    Of two types or encodings a mail program may take either, so the more revealing one counts.
    """
    matches = _CONTENT_FIELD.findall(header[:MAX_HEADER_BYTES])
    pairs = [(name.lower(), value) for name, value in matches]
    if edition > FIRST_EDITION:  # The last pair of each name is the one that counts.
        pairs.reverse()
        pairs.sort(key=lambda pair: _revealing_rank(pair[1]))
    fields = dict(pairs)

    content_type = fields.get(b"type", default_type)
    media_type = b"".join(content_type.partition(b";")[0].lower().split()[:1])
    encoding = fields.get(b"transfer-encoding", b"").strip().lower()
    parameter_text = fields.get(b"disposition", b"") + b";" + content_type
    parameters = {
        name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(parameter_text)
    }
    if edition > FIRST_EDITION:
        if b"*" in parameter_text:
            parameters |= _extended_parameters(parameter_text)
        if media_type == b"message/global":
            media_type = _ENCLOSED_MAIL
        encoding = encoding.partition(b"(")[0].strip(b' \t\n;"')
    if b"/" not in media_type:
        media_type = b"text/plain"
    return _PartHeader(media_type, encoding, parameters)


def _revealing_rank(value: bytes) -> int:
    """Rank a type or an encoding by how much text it can reveal."""
    value = value.lower()
    if value.startswith(b"multipart/"):
        return 2
    if value.startswith((*_TYPES_WITH_TEXT, b"base64", b"quoted-printable")):
        return 1
    return 0


def _extended_parameters(text: bytes) -> dict[bytes, bytes]:
    """Return the parameters in numbered pieces, or with a charset and %-escapes (RFC 2231)."""
    from urllib.parse import unquote_to_bytes

    pieces: dict[bytes, dict[int, bytes]] = {}
    charsets = {}
    for name, number, is_escaped, quoted, bare in _EXTENDED_PARAMETER.findall(text):
        name = name.lower()
        value = quoted or bare
        index = int(number or 0)
        if is_escaped:
            if index == 0 and value.count(b"'") > 1:
                charsets[name], _language, value = value.split(b"'", 2)
            value = unquote_to_bytes(value)
        pieces.setdefault(name, {})[index] = value

    parameters = {}
    for name, by_index in pieces.items():
        joined = b"".join(by_index[index] for index in sorted(by_index))
        parameters[name] = as_utf8(joined, charsets.get(name, b""))
    return parameters


def header_text(value: bytes, edition: int = CURRENT_EDITION) -> bytes:
    """Return a header, or a piece of one, in UTF-8 and with its encoded words decoded (RFC 2047).

    >>> header_text(b"=?iso-8859-1?q?Gr=FC=DFe_an?= =?utf-16?b?//5kAGkAYwBoAA==?=").decode()
    'Grüße andich'
    """
    value = as_utf8(value)
    if b"=?" in value:
        value = _ENCODED_WORD.sub(lambda word: _decoded_word(word, edition), value)
    return _without_zero_width(value) if edition > FIRST_EDITION else value


def field_text(message: Message, name: bytes) -> str:
    """Return the mail's first header field of this name as one line of text, or else "".

    >>> field_text(Message(b"\\nSubject: =?iso-8859-1?q?Gr=FC=DFe?=\\n an dich", b""), b"subject")
    'Grüße an dich'
    """
    match = re.search(rb"(?i)\n%b[ \t]*:(.*)" % re.escape(name), unfolded(message.header))
    value = header_text(match[1]) if match else b""
    return " ".join(value.decode(errors="replace").split())


def _decoded_word(word: re.Match[bytes], edition: int) -> bytes:
    """Decode one encoded word. It keeps no line break, with which it could start a field."""
    charset, encoding, data = word.groups()
    if encoding in b"bB":
        data = _transfer_decoded(data, b"base64")
    else:
        data = binascii.a2b_qp(data, header=True)
    return as_utf8(data, charset, edition).replace(b"\n", b" ")


def _transfer_decoded(data: bytes, encoding: bytes) -> bytes:
    """Undo quoted-printable or base64, and leave any other encoding as it is."""
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(data)
    if encoding != b"base64":
        return data
    letters = data.partition(b"=")[0].translate(None, _NOT_BASE64)
    if len(letters) % 4 == 1:  # One letter is less than a byte.
        letters = letters[:-1]
    return binascii.a2b_base64(letters + b"==")


def _without_zero_width(text: bytes) -> bytes:
    """Return the text without the invisible characters that can break a word up."""
    return text if text.isascii() else re.sub(_ZERO_WIDTH, b"", text)


def _html_unescaped(text: bytes) -> bytes:
    """Replace HTML's character references. The commonest one needs no import of `html`."""
    if b"&" in text:
        text = text.replace(b"&nbsp;", b" ")
    if b"&" not in text:
        return text
    from html import unescape

    # Python refuses to read a number of thousands of digits.
    shortened = re.sub(r"(&#\d{9})\d+", r"\1", text.decode())
    return unescape(shortened).encode(errors="replace")
