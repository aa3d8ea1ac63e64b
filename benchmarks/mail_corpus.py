"""SpamAssassin's public corpus without the headers that give the label away, and its splits."""

import os
import re
import tarfile
from pathlib import Path
from typing import NamedTuple

_TELLING = re.compile(
    rb"^(?:x-(?:spam|old-spam|virus|antivirus|imap)[^:\n]*|x-bogosity|x-keywords|x-uid|x-status"
    rb"|status|lines|content-length):.*\n(?:[ \t].*\n)*",
    re.IGNORECASE | re.MULTILINE,
)


class Mail(NamedTuple):
    spam: bool
    lot: int  # the first byte of the listed SHA-256
    raw: bytes


def corpus() -> list[Mail]:
    """Oldest first."""
    folder = Path(os.environ["MINRISK_DATA"], "mail")
    with tarfile.open(folder / "spamassassin.tar.xz") as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    rows = [line.split("\t") for line in files["spamassassin/index.tsv"].decode().splitlines()]
    return [
        Mail(label == "spam", int(digest[:2], 16), _cleaned(files[f"spamassassin/{path}"]))
        for label, path, _, digest in rows
    ]


def _cleaned(raw: bytes) -> bytes:
    raw = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
    head, gap, body = raw.partition(b"\n\n")
    return _TELLING.sub(b"", head + gap[:1]) + gap[1:] + body


def splits(mails: list[Mail]) -> dict[str, tuple[list[Mail], list[Mail]]]:
    """The mails to learn and to test on."""
    upper, cut = [mail for mail in mails if mail.lot >= 128], int(0.7 * len(mails))
    return {
        "half": ([mail for mail in mails if mail.lot < 128], upper),
        "time": (mails[:cut], mails[cut:]),
        "small": ([mail for mail in mails if mail.lot < 8], upper),
    }
