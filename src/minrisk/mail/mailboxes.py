"""Read mails from wherever users keep them: bytes, a file, an mbox, a Maildir or a folder."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

from minrisk.base.errors import MinriskError, quote
from minrisk.mail.message import (
    BYTE_ORDER_MARK,
    MAX_HEADER_BYTES,
    Message,
    envelope_end,
    parse,
    starts_with_field,
)

STANDARD_INPUT = "-"

CHUNK_BYTES = 1024 * 1024  # How much of an mbox is read at a time.
_SEPARATOR_BYTES = 2048  # This holds an mbox's longest `From ` line and the field name after it.
_MAX_UNPACKED_BYTES = 256 * 1024 * 1024  # A compressed mail that grows beyond this is left out.

# The first bytes of a compressed file, by the module that unpacks it.
_COMPRESSIONS = {
    "gzip": b"\x1f\x8b",
    "bz2": b"BZh",
    "lzma": b"\xfd7zXZ",
    "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd": b"\x28\xb5\x2f\xfd",
}
_OTHER_FORMATS = (
    b"\x1f\x8b",  # gzip
    b"PK\x03\x04",  # ZIP
    b"\xfd7zXZ",  # xz
    b"BZh9",  # bzip2
    b"\x28\xb5\x2f\xfd",  # Zstandard
    b"\xd0\xcf\x11\xe0",  # Outlook's .msg
    b"!BDN",  # Outlook's .pst
    b"%PDF-",
    b"\xff\xfe",  # UTF-16, little-endian
    b"\xfe\xff",  # UTF-16, big-endian
)
# Bodies may have lines that start with "From ", so a separator needs a header field after it.
_THEN_A_FIELD = rb".{0,900}\n>?(?:From |[!-9;-~]{1,80}:)"
_HAS_TIME = rb"(?=.{0,300} \d?\d:\d\d)"
_AFTER_BLANK_LINE = rb"(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))"
# These are the names of a Maildir's trashed mails, and of MH's removed mails and backups.
_DELETED_NAME = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$|^[,#]+\d+(?:#|\.orig)?$|^\d+(?:~|\.orig)$")
# These are the fields, and their values, by which mail programs mark a mail in an mbox as deleted.
_DELETED_FLAGS = {
    b"x-mozilla-status": rb"\w{3}[89a-f]",
    b"x-mozilla-status2": rb"\w\w[2367abef]\w{5}",
    b"x-evolution": rb"\w{8}-\w{3}[2367abef]",
    b"x-status": rb"[AFT]*D[AFT]*",
}


class PathArgument:
    """A path as a command line gives it: it keeps its spelling, and "-" is standard input."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __fspath__(self) -> str:
        return self._path


class RawMail(NamedTuple):
    """A mail's bytes, and where they were found.

    Attributes:
        raw: The bytes.
        path: Their file, which is empty if they came from none.
        number: The mail's number from 1, if the file is an mbox.
        prefix: What the file has before its first mail: a byte order mark, or blank lines.
        is_from_folder: Whether the file was found in a folder, and not named itself.
    """

    raw: bytes
    path: str
    number: int | None = None
    prefix: bytes = b""
    is_from_folder: bool = False

    @property
    def name(self) -> str:
        """The path, with the mail's number if it has one."""
        return self.path if self.number is None else f"{self.path}:{self.number}"


class MailSource:
    """The mails that a caller has given: one mail or path, or any iterable of them.

    A path that does not exist is refused at once, before anything is learnt. Only the paths that
    an iterator yields are checked later. What reading leaves out is reported in warnings, whose
    module takes long to import and so waits until one is due.
    """

    def __init__(self, mails: object) -> None:
        self._mails = mails
        items = list(_flattened(mails, into=Sequence))
        self.paths = [os.fspath(each) for each in items if isinstance(each, os.PathLike)]
        self.stdin_count = sum(map(_is_standard_input, items))
        for each in items:
            if not isinstance(each, os.PathLike) or _is_standard_input(each):
                continue
            if not os.path.exists(each):
                raise MinriskError(f"{os.fspath(each)} does not exist. Check the path.")
        if self.stdin_count > 1 or (self.stdin_count and (not sys.stdin or sys.stdin.isatty())):
            raise _no_standard_input()
        # A pipe or an iterator gives its mails only once.
        self.can_be_read_twice = (
            not self.stdin_count
            and len(self.paths) == len(items)
            and all(os.path.isfile(path) or os.path.isdir(path) for path in self.paths)
        )

    def raw_mails(self, *, quiet: bool = False) -> Iterator[RawMail]:
        """Yield every mail, in order."""
        skipped: list[str] = []
        for each in _flattened(self._mails, into=Iterable):
            if not isinstance(each, os.PathLike):
                yield RawMail(bytes_of(each), path="")
                continue
            if _is_standard_input(each):
                name = "Standard input"
                mails = mails_in(sys.stdin.buffer, STANDARD_INPUT)
            else:
                name = os.fspath(each)
                mails = mails_at(name, on_skipped=skipped.append)
            if first := next(mails, None):
                yield first
                yield from mails
            elif not quiet:
                from minrisk.base.notices import Notice, warn

                warn(Notice("no-mail", source=name))
        if skipped and not quiet:
            from minrisk.base.notices import Notice, warn

            warn(Notice("not-mail", files=tuple(map(os.path.basename, skipped))))

    def messages(self) -> Iterator[Message]:
        """Yield every mail, parsed."""
        return (parse(mail.raw) for mail in self.raw_mails())

    def undeleted_messages(self, *, quiet: bool = False) -> Iterator[Message]:
        """Yield the mails that are not marked as deleted, parsed. Only these may be learnt."""
        deleted: list[str] = []
        for mail in without_deleted(self.raw_mails(quiet=quiet), on_deleted=deleted.append):
            yield parse(mail.raw)
        if deleted and not quiet:
            from minrisk.base.notices import Notice, warn

            warn(Notice("deleted-mail", count=len(deleted), mails=tuple(deleted)))

    def check_separate_from(self, other: "MailSource") -> None:
        """Refuse a path that is given both as spam and as ham."""
        if self.stdin_count and other.stdin_count:
            raise _no_standard_input()
        if both := set(map(os.path.realpath, self.paths)) & set(map(os.path.realpath, other.paths)):
            raise MinriskError(f"{min(both)} is given as spam and as ham. Keep one.")


def _flattened(mails: object, *, into: type) -> Iterator[object]:
    """Yield the items of nested containers of the type `into`, or else the thing itself."""
    # Text, bytes, an open file and an `email` message are iterable, but not over mails.
    is_single = isinstance(mails, str | bytes | bytearray | memoryview | io.IOBase | os.PathLike)
    if is_single or hasattr(mails, "as_bytes") or not isinstance(mails, into):
        yield mails
    elif isinstance(mails, Iterable):
        for each in mails:
            yield from _flattened(each, into=into)


def _is_standard_input(path: object) -> bool:
    """Return whether the argument stands for standard input."""
    return isinstance(path, PathArgument) and os.fspath(path) == STANDARD_INPUT


def _no_standard_input() -> MinriskError:
    """Return the error for a call that names no mail and pipes none in."""
    return MinriskError("Name a mail, an mbox or a folder, or pipe one in.")


def bytes_of(mail: object) -> bytes:
    """Return the bytes of exactly one mail, which is bytes, an `email` message or a path."""
    if isinstance(mail, bytes | bytearray | memoryview):
        return bytes(mail)
    if hasattr(mail, "as_bytes"):
        try:
            return bytes(mail.as_bytes())
        except UnicodeEncodeError:  # It was parsed from text.
            return str(mail).encode(errors="replace")
    if not isinstance(mail, os.PathLike):
        raise MinriskError(
            f"{quote(mail)} is not a mail. Give bytes, an email.message.Message or a pathlib.Path."
        )
    path = os.fspath(mail)
    mails = list(islice(mails_at(path), 2))
    if len(mails) != 1:
        raise MinriskError(f"{path} holds {'several mails' if mails else 'no mail'}. Give one.")
    return mails[0].raw


def mails_at(
    path: str, *, split: bool = True, on_skipped: Callable[[str], None] = lambda _: None
) -> Iterator[RawMail]:
    """Yield the mails of a file or a folder. Subfolders often hold the other class, so not theirs.

    Without `split`, each file is one mail. `on_skipped` gets a folder's files that are not mails.
    """
    try:
        if not os.path.isdir(path):
            with open(path, "rb") as stream:
                yield from mails_in(_unpacked(stream, path), path, split=split)
            return
        may_hold_mboxes = split and not _is_maildir(path)
        for file in _files_in(path):
            yield from _mails_in_folder_file(file, split=may_hold_mboxes, on_skipped=on_skipped)
    except OSError as error:
        name = error.filename or path
        raise MinriskError(f"Cannot read {name}: {error.strerror}. Check the path.") from error


def mails_in(stream: BinaryIO, path: str, *, split: bool = True) -> Iterator[RawMail]:
    """Yield the mails of a stream. Without `split`, all of it is one mail, even if it is empty."""
    if not split:
        yield RawMail(stream.read(), path)
        return
    chunk = stream.read(CHUNK_BYTES)
    start = chunk.removeprefix(BYTE_ORDER_MARK)
    _check_format(start, "Standard input" if path == STANDARD_INPUT else path)
    mbox_start = start.lstrip(b"\r\n")
    if envelope_end(mbox_start):
        prefix = chunk[: -len(mbox_start)]
        for number, raw in enumerate(_split_mbox(mbox_start, stream), 1):
            yield RawMail(raw, path, number, prefix=prefix if number == 1 else b"")
    elif start.strip():
        yield RawMail(start + stream.read(), path, prefix=chunk[: -len(start)])


def without_deleted(
    mails: Iterable[RawMail], *, on_deleted: Callable[[str], None]
) -> Iterator[RawMail]:
    """Yield the mails that are not marked as deleted, and give `on_deleted` the others' names.

    A mail program that moves a mail only marks the copy that stays behind. But a mail that is
    given alone, by its file or on standard input, is meant whatever its marks.
    """
    rest = iter(mails)
    first = list(islice(rest, 2))
    if len(first) == 1:
        only = first[0]
        if not only.is_from_folder and (only.path == STANDARD_INPUT or not only.number):
            yield only
            return
    for mail in chain(first, rest):
        if _is_deleted(mail):
            on_deleted(mail.name)
        else:
            yield mail


def _is_deleted(mail: RawMail) -> bool:
    """Return whether its file's name, or a field of a mail in an mbox, marks it as deleted."""
    if _DELETED_NAME.search(os.path.basename(mail.path)):
        return True
    if not mail.number:
        return False
    header = re.split(rb"\n\r?\n", mail.raw[:MAX_HEADER_BYTES], maxsplit=1)[0]
    for name, flag in _DELETED_FLAGS.items():
        # The mail program's own field comes first. A sender could have forged a later one.
        field = re.search(rb"(?im)^%b: *+([\w-]*)" % name, header)
        if field and re.fullmatch(flag, field[1], re.IGNORECASE):
            return True
    return False


def _unpacked(stream: "io.BufferedReader[Any]", path: str) -> "io.BufferedReader[Any]":
    """Return a mail that Dovecot has compressed in a Maildir unpacked, and any other as it is."""
    start = stream.peek(8)
    module = next((name for name, magic in _COMPRESSIONS.items() if start.startswith(magic)), None)
    if not module or os.path.basename(os.path.dirname(os.path.abspath(path))) not in ("cur", "new"):
        return stream
    from importlib import import_module

    # Each module has errors of its own for a damaged file.
    with suppress(Exception), import_module(module).open(path) as unpacking:
        mail = unpacking.read(_MAX_UNPACKED_BYTES)
        if len(mail) < _MAX_UNPACKED_BYTES:
            return io.BufferedReader(io.BytesIO(mail))
    return stream


def _looks_like_mail(start: bytes) -> bool:
    """Return whether a file begins with an mbox's envelope or with a header field."""
    start = start.removeprefix(BYTE_ORDER_MARK).lstrip(b"\r\n")
    return bool(envelope_end(start)) or starts_with_field(start)


def _check_format(start: bytes, name: str) -> None:
    """Refuse a file that would be misread as one mail, or as one header field."""
    is_binary = b"\0" in start[:100] and not _looks_like_mail(start)
    if is_binary or start.startswith(_OTHER_FORMATS):
        raise MinriskError(
            f"{name} is packed, or in a format other than mail's. Unpack it, or save the mail as "
            ".eml or mbox."
        )
    is_mail = start.startswith(b"From ") or starts_with_field(start)
    if is_mail and b"\r\r" in start and b"\n" not in start:
        raise MinriskError(f"{name} has lines that end in CR alone. Convert them to LF.")


def _separator_pattern(start: bytes) -> re.Pattern[bytes]:
    """Return the pattern of the `From ` lines of the mbox that starts with these bytes.

    A line with a time is always a separator, and so is a bare one after a blank line. If the
    first line has no time, then lines like that one are separators too.
    """
    bare = rb"[ -]*\r?\n"
    if re.match(_HAS_TIME, start):
        forms = [_HAS_TIME, rb"%b(?=%b)" % (_AFTER_BLANK_LINE, bare)]
    else:
        sender = start[len(b"From ") : _SEPARATOR_BYTES].partition(b"\n")[0].rstrip()
        same_sender = re.escape(sender) + rb"\r?\n"
        address = rb"\S*@"
        date_without_time = rb"\S+ (?:\w{3} ){2} ?\d"
        endings = b"|".join([bare, same_sender, address, date_without_time])
        forms = [_HAS_TIME, rb"%b(?=%b)" % (_AFTER_BLANK_LINE, endings)]
        if b"@" in sender:
            forms.append(rb"(?=%b)" % address)
    return re.compile(rb"\nFrom (?:%b)%b" % (b"|".join(forms), _THEN_A_FIELD))


def _split_mbox(start: bytes, stream: BinaryIO) -> Iterator[bytes]:
    """Yield each mail of an mbox with its `From ` line. `start` is what has been read of it."""
    separator = _separator_pattern(start)
    buffer = bytearray(start)
    search_start = 0
    while True:
        mail_start = 0
        while match := separator.search(buffer, max(search_start, mail_start)):
            mail_end = match.start() + 1
            yield bytes(buffer[mail_start:mail_end])
            mail_start = mail_end
        del buffer[:mail_start]
        search_start = max(len(buffer) - _SEPARATOR_BYTES, 0)  # A separator may span two chunks.
        chunk = stream.read(CHUNK_BYTES)
        if not chunk:
            break
        buffer += chunk
    yield bytes(buffer)


def _maildir_folders(folder: str) -> list[str]:
    """Return those of a Maildir's `new` and `cur` that the folder has."""
    paths = [os.path.join(folder, name) for name in ("new", "cur")]
    return [path for path in paths if os.path.isdir(path)]


def _is_maildir(folder: str) -> bool:
    """Return whether the folder has a Maildir's subfolders."""
    return bool(_maildir_folders(folder))


def _files_in(folder: str) -> list[str]:
    """Return the files of a Maildir or a folder, in order and without the hidden ones."""
    folders = _maildir_folders(folder) or [folder]
    entries = [entry for each in folders for entry in sorted(os.scandir(each), key=os.fspath)]
    files = [entry.path for entry in entries if entry.is_file() and not entry.name.startswith(".")]
    subfolders = [entry.path for entry in entries if entry.is_dir()]
    if subfolders and not files:
        raise MinriskError(
            f"{folder} holds only folders. Name those to read, such as {subfolders[0]}."
        )
    return files


def _mails_in_folder_file(
    path: str, *, split: bool, on_skipped: Callable[[str], None]
) -> Iterator[RawMail]:
    """Yield the mails of one of a folder's files, or report that it has none."""
    # A mail program may have just moved the file.
    with suppress(FileNotFoundError), open(path, "rb") as file:
        stream = _unpacked(file, path)
        if _looks_like_mail(stream.peek(_SEPARATOR_BYTES)):
            for mail in mails_in(stream, path, split=split):
                yield mail._replace(is_from_folder=True)
            return
    on_skipped(path)
