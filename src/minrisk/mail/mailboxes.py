"""Find the mails in a file, an mbox, a Maildir or a folder of files."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from minrisk.errors import MinriskError
from minrisk.mail.message import BYTE_ORDER_MARK, LONGEST_HEAD, envelope_end, starts_with_field

CHUNK_BYTES = 1024 * 1024
_LONGEST_LINES = 2048
# gzip, ZIP, xz, bzip2, Zstandard, Outlook's .msg and .pst, PDF, and UTF-16 text
_NOT_MAIL = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd",
             b"\xd0\xcf\x11\xe0", b"!BDN", b"%PDF-", b"\xff\xfe", b"\xfe\xff")  # fmt: skip
# Bodies may have lines that start with "From ", so a separator needs a header field after it.
_THEN_FIELD = rb".{0,900}\n>?(?:From |[!-9;-~]{1,80}:)"
_DATED = rb"(?=.{0,300} \d?\d:\d\d)"
_PACKERS = {"gzip": b"\x1f\x8b", "bz2": b"BZh", "lzma": b"\xfd7zXZ"}
_PACKERS["compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"] = (
    b"\x28\xb5\x2f\xfd"
)
_LARGEST_UNPACKED = 256 * 1024 * 1024
# Maildir's trashed mails, and MH's removed ones and backups
_DELETED_NAME = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$|^[,#]+\d+(?:#|\.orig)?$|^\d+(?:~|\.orig)$")
_DELETED_FLAGS = {
    b"x-mozilla-status": rb"\w{3}[89a-f]",
    b"x-mozilla-status2": rb"\w\w[2367abef]\w{5}",
    b"x-evolution": rb"\w{8}-\w{3}[2367abef]",
    b"x-status": rb"[AFT]*D[AFT]*",
}


class Found(NamedTuple):
    """A mail's bytes, its file, and its number from 1 if that file is an mbox."""

    raw: bytes
    path: str
    number: int | None = None
    lead: bytes = b""
    """What the file has before its first mail: a byte order mark, or blank lines."""
    listed: bool = False
    """Whether it was found in a folder, and not named itself."""

    @property
    def name(self) -> str:
        return self.path if self.number is None else f"{self.path}:{self.number}"


def mails_at(
    path: str, *, split: bool = True, skipped: Callable[[str], None] | None = None
) -> Iterator[Found]:
    """A folder's subfolders are left out: they often hold the other kind of mail."""
    try:
        if not os.path.isdir(path):
            with open(path, "rb") as stream:
                yield from mails_in(_unpacked(stream, path), path, split=split)
            return
        for file in _files_in(path):
            yield from _mails_in_folder_file(file, split and not _is_maildir(path), skipped)
    except OSError as error:
        name = error.filename or path
        raise MinriskError(f"Cannot read {name}: {error.strerror}. Check the path.") from error


def mails_in(stream: BinaryIO, path: str, *, split: bool = True) -> Iterator[Found]:
    """Without `split`, all of the stream is one mail, even if it is empty."""
    if not split:
        yield Found(stream.read(), path)
        return
    first = stream.read(CHUNK_BYTES)
    start = first.removeprefix(BYTE_ORDER_MARK)
    _check_format(start, "Standard input" if path == "-" else path)
    if envelope_end(box := start.lstrip(b"\r\n")):
        for number, raw in enumerate(_split_mbox(box, stream), 1):
            yield Found(raw, path, number, first[: -len(box)] if number == 1 else b"")
    elif start.strip():
        yield Found(start + stream.read(), path, lead=first[: -len(start)])


def _unpacked(stream: "io.BufferedReader[Any]", path: str) -> "io.BufferedReader[Any]":
    """Dovecot may compress each mail of a Maildir. One that cannot be unpacked stays as it is."""
    start = stream.peek(8)
    name = next((name for name, mark in _PACKERS.items() if start.startswith(mark)), None)
    if not name or os.path.basename(os.path.dirname(os.path.abspath(path))) not in ("cur", "new"):
        return stream
    from importlib import import_module

    with (
        suppress(Exception),
        import_module(name).open(path) as unpacking,
    ):  # each has its own errors
        if len(mail := unpacking.read(_LARGEST_UNPACKED)) < _LARGEST_UNPACKED:
            return io.BufferedReader(io.BytesIO(mail))
    return stream


def without_deleted(
    mails: Iterable[Found], skipped: Callable[[Found], None] = lambda _: None
) -> Iterator[Found]:
    """Mail programs only mark the copy that a moved mail leaves. One given alone is meant."""
    rest = iter(mails)
    first = list(islice(rest, 2))
    for found in chain(first, rest):
        is_meant = len(first) == 1 and not found.listed and (found.path == "-" or not found.number)
        if is_meant or not _is_deleted(found):
            yield found
        else:
            skipped(found)


def _is_deleted(found: Found) -> bool:
    if _DELETED_NAME.search(os.path.basename(found.path)):
        return True
    head = re.split(rb"\n\r?\n", found.raw[:LONGEST_HEAD], maxsplit=1)[0] if found.number else b""
    # The mail program's own field comes first; a sender could have forged a later one.
    firsts = (re.search(rb"(?im)^%b: *+([\w-]*)" % name, head) for name in _DELETED_FLAGS)
    return any(
        m and re.fullmatch(flag, m[1], re.I) for m, flag in zip(firsts, _DELETED_FLAGS.values())
    )


def only_mail_at(path: str) -> bytes:
    mails = list(islice(mails_at(path), 2))
    if len(mails) != 1:
        raise MinriskError(f"{path} holds {'several mails' if mails else 'no mail'}. Give one.")
    return mails[0].raw


def looks_like_mail(start: bytes) -> bool:
    start = start.removeprefix(BYTE_ORDER_MARK).lstrip(b"\r\n")
    return bool(envelope_end(start)) or starts_with_field(start)


def _check_format(start: bytes, name: str) -> None:
    if start.startswith(_NOT_MAIL) or (b"\0" in start[:100] and not looks_like_mail(start)):
        raise MinriskError(
            f"{name} is packed, or in a format other than mail's. Unpack it, or save the mail as "
            ".eml or mbox."
        )
    if start.startswith(b"From ") and b"\r\r" in start and b"\n" not in start:
        raise MinriskError(f"{name} is an mbox whose lines end in CR. Convert them to LF.")


def _split_mbox(start: bytes, stream: BinaryIO) -> Iterator[bytes]:
    # Without a date or an address, only a blank line before it tells.
    bare = rb"(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))(?=(?:[ -]*|%b)\r?\n|%b)"
    if re.match(_DATED, start):
        senders = [_DATED, bare % (b"", b"(?!)")]
    else:
        own = start[5:_LONGEST_LINES].partition(b"\n")[0].rstrip()
        senders = [_DATED, bare % (re.escape(own), rb"\S*@|\S+ (?:\w{3} ){2} ?\d")]
        senders += [rb"(?=\S*@)"] * (b"@" in own)
    separator = re.compile(rb"\nFrom (?:%b)%b" % (b"|".join(senders), _THEN_FIELD))
    buffer, searched = bytearray(start), 0
    while True:
        taken = 0
        while found := separator.search(buffer, max(searched, taken)):
            yield bytes(buffer[taken : found.start() + 1])
            taken = found.start() + 1
        del buffer[:taken]
        searched = max(len(buffer) - _LONGEST_LINES, 0)
        if not (more := stream.read(CHUNK_BYTES)):
            break
        buffer += more
    yield bytes(buffer)


def _is_maildir(folder: str) -> bool:
    return any(os.path.isdir(os.path.join(folder, name)) for name in ("new", "cur"))


def _files_in(folder: str) -> list[str]:
    inner = [os.path.join(folder, name) for name in ("new", "cur")]
    folders = filter(os.path.isdir, inner) if _is_maildir(folder) else [folder]
    entries = [entry for each in folders for entry in sorted(os.scandir(each), key=os.fspath)]
    files = [entry.path for entry in entries if entry.is_file() and not entry.name.startswith(".")]
    if not files and (inside := [entry.path for entry in entries if entry.is_dir()]):
        raise MinriskError(f"{folder} holds only folders. Name those to read, such as {inside[0]}.")
    return files


def _mails_in_folder_file(
    path: str, split: bool, skipped: Callable[[str], None] | None
) -> Iterator[Found]:
    try:
        with open(path, "rb") as packed:
            if looks_like_mail((stream := _unpacked(packed, path)).peek(_LONGEST_LINES)):
                yield from (
                    each._replace(listed=True) for each in mails_in(stream, path, split=split)
                )
                return
    except FileNotFoundError:  # a mail program has just moved it
        pass
    if skipped:
        skipped(path)
