"""Create and open the SQLite file in which the filter keeps what it has learnt."""

import math
import os
import sqlite3
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal

from minrisk.base.errors import MinriskError
from minrisk.mail import store_formats
from minrisk.mail.spam_score import Calibration, Totals

FILE_NAME = "mail.sqlite"

# How long a command waits for a store that another program is writing to.
TIMEOUT_SECONDS = 120
# How long a delivery waits to read, and again to learn. Dovecot gives a filter 10 seconds in all.
DELIVERY_TIMEOUT_SECONDS = 4

# The most mails of each class whose sketches are kept for the calibration.
MAX_SKETCHES = 1000

_SIZE_LIMIT_REMEDY = (
    "Run `minrisk mail prune`, or raise the limit, which in Postfix is mailbox_size_limit."
)

Database = sqlite3.Connection
CountSource = Literal["learnt", "imported"]
"""Where counts come from: the mails learnt here, or bogofilter's word list."""


def default_folder() -> str:
    """Return $MINRISK_MAIL_STORE, or else `minrisk` in the user's data folder."""
    if folder := os.environ.get("MINRISK_MAIL_STORE"):
        return folder
    if sys.platform == "win32":
        data_folder = os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/AppData/Local")
    else:
        usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
        data_folder = os.environ.get("XDG_DATA_HOME") or os.path.expanduser(usual)
    return os.path.join(data_folder, "minrisk")


def file_in(folder: str) -> str:
    """Return the path of the store in this folder."""
    return os.path.join(folder, FILE_NAME)


def exists(folder: str) -> bool:
    """Return whether the folder has a store. One that is out of reach raises an error."""
    try:
        os.stat(file_in(folder))
    except FileNotFoundError:
        return False
    except OSError as error:
        raise _unusable(folder, error) from error
    return True


def require(folder: str) -> None:
    """Refuse a folder that has no store."""
    if not exists(folder):
        raise MinriskError(
            f"There is no mail store in {folder}. Learn some mail first, as with "
            "`minrisk mail learn`, or name another store."
        )


def ensure(folder: str) -> None:
    """Make an empty store where there is none."""
    with opened(folder, create=True):
        pass


@contextmanager
def opened(
    folder: str, *, create: bool = False, timeout: float = TIMEOUT_SECONDS
) -> Iterator[Database]:
    """Yield the store, outside any transaction. One that does not exist reads as empty."""
    try:
        if create and not exists(folder):
            _create(folder)
        is_on_disk = exists(folder)
        path = file_in(folder) if is_on_disk else ":memory:"
        with closing(sqlite3.connect(path, timeout=timeout, isolation_level=None)) as database:
            database.execute("PRAGMA cache_spill = OFF")  # Readers then wait only for the commit.
            database.execute("PRAGMA secure_delete = OFF")  # Forgetting rewrites the whole file.
            if is_on_disk:
                _check_file(database, folder)
            else:
                store_formats.create_tables(database)
            yield database
    except sqlite3.Error as error:
        raise _unusable(folder, error) from error
    except OSError as error:
        if error.filename is None:  # It is the caller's output that failed, and not the store.
            raise
        raise _unusable(folder, error) from error


@contextmanager
def transaction(
    folder: str, *, write: bool = False, timeout: float = TIMEOUT_SECONDS
) -> Iterator[Database]:
    """Yield the store in a transaction. One that writes first creates or migrates the store."""
    with opened(folder, create=write, timeout=timeout) as database, database:
        if write:
            _check_size_limit(folder)
        database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        if write:
            store_formats.migrate(database)
        yield database


def vacuum(folder: str) -> None:
    """Write the file anew, without its free space and the deleted rows that linger in it."""
    with opened(folder) as database:
        _check_size_limit(folder)
        database.execute("PRAGMA cache_spill = ON")  # The whole store need not fit in memory.
        database.execute("VACUUM")


@contextmanager
def temporary_copy(database: Database) -> Iterator[Database]:
    """Yield a private copy of the store, in the current format."""
    with closing(sqlite3.connect("")) as copy:
        database.backup(copy)
        store_formats.migrate(copy)
        yield copy


def totals_of(database: Database, source: CountSource = "learnt") -> Totals:
    """Return how many spam and ham the counts from this source are of."""
    row = database.execute("SELECT spam, ham FROM totals WHERE source = ?", (source,)).fetchone()
    spam, ham = row or (0, 0)
    return Totals(spam, ham)


def set_totals(database: Database, totals: Totals, source: CountSource = "learnt") -> None:
    """Store how many spam and ham the counts from this source are of."""
    database.execute("REPLACE INTO totals VALUES (?, ?, ?)", (source, totals.spam, totals.ham))


def rarer_class_size(database: Database) -> int:
    """Return the number of mails of the rarer class, in the source that has more of them."""
    return max(min(totals_of(database, "learnt")), min(totals_of(database, "imported")))


def calibration_of(database: Database) -> Calibration:
    """Return the stored calibration, or one that corrects nothing."""
    if store_formats.has_calibration_table(database):
        for slope, shift in database.execute("SELECT slope, shift FROM calibration").fetchall():
            return Calibration(slope, shift)
    return Calibration()


def _create(folder: str) -> None:
    """Create the store. The file appears whole, so that an empty one is known to be damaged."""
    with suppress(FileExistsError):
        os.makedirs(folder, mode=0o700)
        parent_mode = os.stat(os.path.dirname(os.path.abspath(folder))).st_mode
        if parent_mode & stat.S_ISGID and parent_mode & stat.S_IWGRP:
            os.chmod(folder, 0o2770)
    draft = f"{file_in(folder)}.{os.urandom(6).hex()}"
    os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    try:
        _share_with_group(draft, os.stat(folder))
        with closing(sqlite3.connect(draft, isolation_level=None)) as database:
            store_formats.create_tables(database)
        try:
            os.link(draft, file_in(folder))
        except OSError:  # Another process was faster, or this file system has no links.
            if not exists(folder):
                os.rename(draft, file_in(folder))
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _share_with_group(path: str, folder: os.stat_result) -> None:
    """Give the folder's group the same rights to the file, if the folder is shared with it.

    A folder is shared if it is setgid, or if its group has other rights than everybody has.
    """
    group_rights = (folder.st_mode >> 3) & 0o6
    public_rights = folder.st_mode & 0o6
    is_shared = group_rights != public_rights or folder.st_mode & stat.S_ISGID
    if hasattr(os, "chown") and group_rights and is_shared:
        with suppress(PermissionError):
            os.chown(path, -1, folder.st_gid)
            os.chmod(path, 0o600 | (group_rights << 3))


def _check_file(database: Database, folder: str) -> None:
    """Refuse a file that is damaged, is not a mail store, or has a newer format."""
    query = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_size"
    application_id, store_format, page_size = database.execute(query).fetchone()
    size = os.path.getsize(file_in(folder))
    if size == 0:
        raise damaged("it is empty")
    if size % page_size:
        raise damaged("it is cut short")
    if application_id != store_formats.APPLICATION_ID:
        raise MinriskError(f"{file_in(folder)} is not a mail store. Choose another folder.")
    if store_format > store_formats.CURRENT_FORMAT:
        raise MinriskError(
            f"The mail store in {folder} has format {store_format}, and this minrisk reads up to "
            f"{store_formats.CURRENT_FORMAT}. Upgrade minrisk."
        )


def _file_size_limit() -> float:
    """Return the size in bytes beyond which this process may not write to a file."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    return math.inf if limit == resource.RLIM_INFINITY else limit


def _check_size_limit(folder: str) -> None:
    """Refuse to change a store that is larger than this process may write.

    The rollback of such a change would fail as well. Its journal would stay, and no process under
    the same limit could even read the store.
    """
    if os.path.getsize(file_in(folder)) > _file_size_limit():
        raise MinriskError(
            f"Cannot change the mail store in {folder}: it is over this process's limit on a "
            f"file's size. {_SIZE_LIMIT_REMEDY}"
        )


class StoreBusyError(MinriskError):
    """Another program held the store for longer than the timeout."""


def damaged(cause: str) -> sqlite3.DatabaseError:
    """Return the error for a store whose content is wrong. `opened` adds the folder and remedy."""
    return sqlite3.DatabaseError(f"it is damaged ({cause})")


def _unusable(folder: str, error: OSError | sqlite3.Error) -> MinriskError:
    """Return an error that names the cause and the remedy."""
    extended_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    code = extended_code & 0xFF
    cause = getattr(error, "strerror", None) or error
    fault = f"Cannot use the mail store in {folder}: {cause}."
    if isinstance(error, OSError) or code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
        return MinriskError(f"{fault} Name a folder that you may read and write.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        remedy = "Free space on its disk, and try again."
        if _file_size_limit() < math.inf:
            remedy += f" Or it has reached the limit on a file's size. {_SIZE_LIMIT_REMEDY}"
        return MinriskError(f"{fault} {remedy}")
    if code == sqlite3.SQLITE_BUSY:
        return StoreBusyError(f"{fault} Try again when the other program has finished.")
    return MinriskError(f"{fault} Move {FILE_NAME} away, then restore a dump or learn again.")
