"""Public corpora without the headers that give the label away, and their splits."""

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
    part: str


def corpus(name: str = "spamassassin") -> list[Mail]:
    """Oldest first. The `second` one has the parts enron and csdmc."""
    folder = Path(os.environ["MINRISK_DATA"], "mail")
    with tarfile.open(folder / f"{name}.tar.xz") as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    rows = [line.split("\t") for line in files[f"{name}/index.tsv"].decode().splitlines()]
    return [
        Mail(kind == "spam", int(digest[:2], 16), _cleaned(files[f"{name}/{path}"]), path[:5])
        for kind, path, _, digest in rows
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


def second_splits(first: list[Mail], second: list[Mail]) -> dict[str, tuple[list, list]]:
    enron, csdmc = ([mail for mail in second if mail.part == part] for part in ("enron", "csdmc"))
    upper = splits(enron)["half"][1]
    return {
        "enron half": splits(enron)["half"],
        "enron small": ([mail for mail in enron if mail.lot < 12], upper),
        "second half": splits(second)["half"],
        "to csdmc": (first, csdmc),
        "from csdmc": (csdmc, first),
    }
