"""Put the verdict into a mail's header, and touch no other byte."""

import re
from collections.abc import Iterable

from minrisk.mail.message import envelope_end

_BLANK_LINE = re.compile(rb"^\r?\n", re.MULTILINE)


def stamped(raw: bytes, name: str, value: str) -> list[bytes | memoryview]:
    """The pieces of the mail, with this field last in its header and no other of that name.

    >>> b"".join(stamped(b"x-v: forged\\n more\\nTo: me\\n\\nX-V: kept", "X-V", "Spam"))
    b'To: me\\nX-V: Spam\\n\\nX-V: kept'
    """
    start = envelope_end(raw)
    crlf = raw[start : raw.find(b"\n", start) + 1].endswith(b"\r\n")
    field = f"{name}: {value}".encode() + (b"\r\n" if crlf else b"\n")
    blank = _BLANK_LINE.search(raw, start)
    end = reach = blank.start() if blank else len(raw)
    if blank and blank[0] == b"\r\n" and not crlf:
        # To procmail, a lone CR does not end the header, so a forgery could hide behind one.
        reach = raw.find(b"\n\n", end) + 1 or len(raw)
    forged = re.compile(rb"^%b[ \t]*:.*(?:\n[ \t].*)*+\n?" % re.escape(name.encode()), re.I | re.M)
    head = forged.sub(b"", raw[start:end])
    at = len(head) if head.endswith(b"\n") else _last_field(head)
    whole, behind_cr = memoryview(raw), forged.sub(b"", raw[end:reach])
    return [whole[:start], head[:at], field, head[at:], behind_cr, whole[reach:]]


def _last_field(head: bytes) -> int:
    """A header that is cut short has no line end to put ours after."""
    found = re.match(rb"(?s).*\n(?=[^ \t])", head)
    return found.end() if found else 0


def with_subject_tag(raw: bytes, tag: bytes) -> bytes:
    r"""The mail with this before its subject, unless it stands there already.

    >>> with_subject_tag(b"Subject: Hi\n\nSubject: x", b"[SPAM]")
    b'Subject: [SPAM] Hi\n\nSubject: x'
    """
    if not tag:
        return raw
    if (at := _subject_start(raw)) is None:
        return b"".join(stamped(raw, "Subject", tag.decode(errors="replace")))
    return raw if raw.startswith(tag, at) else b"".join([raw[:at], tag, b" ", raw[at:]])


def without_subject_tags(raw: bytes, tags: Iterable[bytes]) -> bytes:
    """Our own tag must teach nothing, and make no other mail of it."""
    for tag in filter(None, tags):
        if (at := _subject_start(raw)) is not None and raw.startswith(tag + b" ", at):
            raw = raw[:at] + raw[at + len(tag) + 1 :]
        elif at is not None and raw.startswith((tag + b"\n", tag + b"\r\n"), at):  # it had none
            raw = raw[: raw.rfind(b"\n", 0, at) + 1] + raw[raw.index(b"\n", at) + 1 :]
    return raw


def _subject_start(raw: bytes) -> int | None:
    blank = _BLANK_LINE.search(raw)
    found = re.search(rb"(?im)^subject[ \t]*:[ \t]*", raw[: blank.start()] if blank else raw)
    return found.end() if found else None
