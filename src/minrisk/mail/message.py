"""A mail as the filter knows it: the same, whatever delivery and mail programs did to it."""

import re
from typing import NamedTuple

LONGEST_HEAD = 64 * 1024
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

# Filters and mail programs write these, so they would give the label away.
_NOT_EVIDENCE = re.compile(
    rb"\n(?:x-(?:minrisk|bogosity|(?:old-)?spam|rspamd|(?:anti)?virus|keywords|uid|status|imap"
    rb"|mozilla-|evolution|gmail-labels|junk|label)[^:\n]*+|status|lines|content-length)"
    rb"[ \t]*+:.*(?:\n[ \t].*)*+",
    re.IGNORECASE,
)
_STARTS_WITH_FIELD = re.compile(rb"[!-9;-~]++[ \t]*+:")
_USUAL_FIELD = re.compile(rb"\n(?:received|message-id|from|subject):", re.IGNORECASE)
_MESSAGE_ID = re.compile(rb"\nmessage-id[ \t]*:(.*(?:\n[ \t].*)*+)", re.IGNORECASE)
_NAMING = re.compile(rb"\n((?:from|subject|date)[ \t]*:.*(?:\n[ \t].*)*+)", re.IGNORECASE)


class Message(NamedTuple):
    """Lines end in LF. Each field of `head` has a line break before it.

    `edition` is that of the rules by which it is read. To forget a mail takes those that learnt it.
    """

    head: bytes
    body: bytes
    edition: int = 2

    @property
    def has_id(self) -> bool:
        return bool((found := _MESSAGE_ID.search(self.head)) and found[1].strip())

    def identity(self) -> bytes:
        """A digest of the Message-ID and the body, which delivery leaves alone.

        Without a Message-ID, the sender, subject and date stand in.
        """
        from hashlib import sha256

        found = _MESSAGE_ID.search(self.head)
        digest = sha256(b"".join(found[1].split()) + b"\n" if found else b"\n")
        if self.edition > 1 and not self.has_id:
            fields = sorted(b"".join(field.lower().split()) for field in _NAMING.findall(self.head))
            digest.update(b"\0".join([*fields, b""]))
        digest.update(self.body)
        return digest.digest()[:16]


def parse(raw: bytes) -> Message:
    """Any bytes are a mail. Text that has no header is all body.

    >>> parse(b"From me Mon\\nTo: you\\r\\nStatus: RO\\r\\n\\r\\n>From here\\r\\n")
    Message(head=b'\\nTo: you', body=b'From here', edition=2)
    """
    raw = raw.removeprefix(BYTE_ORDER_MARK)
    raw = raw[envelope_end(raw) :]
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n")
    if raw.startswith(b"\n"):
        return Message(b"", _unquoted(raw[1:].rstrip()))
    first, blank_line, body = raw.partition(b"\n\n")
    head = _NOT_EVIDENCE.sub(b"", b"\n" + first[: LONGEST_HEAD - 1])
    # A header may start with a stray line, such as a quoted envelope.
    if head and not starts_with_field(head[1:]) and not _USUAL_FIELD.search(head):
        head, body = b"", b"".join([head[1:], first[LONGEST_HEAD - 1 :], blank_line, body])
    return Message(head.rstrip(), _unquoted(body.rstrip()))


def envelope_end(raw: bytes) -> int:
    """Where the `From ` line of an mbox or a delivery agent ends; 0 without one."""
    enveloped = raw.startswith(b"From ") and not starts_with_field(raw)
    return raw.find(b"\n") + 1 if enveloped else 0


def starts_with_field(text: bytes) -> bool:
    return _STARTS_WITH_FIELD.match(text) is not None


def split_head(entity: bytes) -> tuple[bytes, bytes]:
    if not starts_with_field(entity):
        return b"", entity.removeprefix(b"\n")
    head, _, body = entity.partition(b"\n\n")
    return b"\n" + head, body


def unfolded(head: bytes) -> bytes:
    return head.replace(b"\n\t", b" ").replace(b"\n ", b" ")


def _unquoted(body: bytes) -> bytes:
    """Each mbox that a mail passes through may put one more `>` before a line's `From `."""
    if b">From " not in body:
        return body
    # By stretches of whole lines, since `re.sub` takes much memory for each match.
    stretches = re.finditer(rb"(?s).{1,1000000}[^\n]*\n?", body)
    return b"".join([re.sub(rb"(?m)^>++(?=From )", b"", each[0]) for each in stretches])
