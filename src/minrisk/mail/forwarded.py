"""Find the mails that someone has forwarded as attachments, to report them as spam or as ham.

A wrapper is a mail that has such attachments, and at most a short note of its own.
"""

import re

from minrisk.mail.message import Message, parse
from minrisk.mail.mime import content_of, enclosed_mail, header_text, top_level_parts

# A mail that says more than this of its own is not a wrapper. The second limit holds where the
# subject says that the mail is forwarded, and leaves room for a signature and a disclaimer.
_MAX_NOTE_WORDS = 50
_MAX_FORWARDING_NOTE_WORDS = 400

# These limits bound the time that a hostile mail can take.
_MAX_NOTE_BYTES = 128 * 1024  # How much of a wrapper's other parts is read.
_MAX_DEPTH = 3  # How many wrappers around one mail are opened.

_FORWARDING_SUBJECT = r"(?i)\nsubject:\s*+(?:\[[^\]\n]*+\]\s*+)?\[?(?:fwd?|wg|tr|rv|enc|转发)\s*+:"
# A bounce encloses the user's own mail, which must not take the bounce's label.
_BOUNCE = rb"(?i)\n(?:return-path:\s*+<>|from:.*(?:mailer-daemon|postmaster@))"


def attached_mails(mail: Message, depth: int = _MAX_DEPTH) -> list[Message]:
    r"""Return the mails that this one only passes on. The list is empty if it is not a wrapper.

    >>> attached_mails(parse(b"Content-Type: message/rfc822\n\nSubject: Pills\n\nBuy"))[0].body
    b'Buy'
    """
    if not depth:
        return []
    parts = top_level_parts(mail) or [mail]
    enclosed = [enclosed_mail(part) for part in parts]
    if not any(enclosed) or re.search(_BOUNCE, mail.header):
        return []

    note_words = _word_count([part for part, raw in zip(parts, enclosed) if raw is None])
    is_forwarded = re.search(_FORWARDING_SUBJECT.encode(), header_text(mail.header))
    if note_words > (_MAX_FORWARDING_NOTE_WORDS if is_forwarded else _MAX_NOTE_WORDS):
        return []
    attached = [parse(raw) for raw in enclosed if raw]
    return [inner for each in attached if each.header for inner in unwrapped(each, depth - 1)]


def unwrapped(mail: Message, depth: int = _MAX_DEPTH) -> list[Message]:
    """Return the mails that a wrapper passes on, or else the mail itself."""
    return attached_mails(mail, depth) or [mail]


def _word_count(parts: list[Message]) -> int:
    """Return the number of words that a reader sees at the start of these parts."""
    count = 0
    room = _MAX_NOTE_BYTES
    for part in parts:
        body = part.body[:room]
        room -= len(body)
        count += len(content_of(part._replace(body=body)).text.split())
    return count
