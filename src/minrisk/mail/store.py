"""The SQLite file in which the filter keeps what it has learnt: opening it, and transactions."""

import os
import sqlite3
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from minrisk.errors import MinriskError
from minrisk.mail.score import Totals

VERSION = 2
APPLICATION_ID = int.from_bytes(b"mnrk")
FILE_NAME = "mail.sqlite"
PATIENCE_SECONDS = 120
DELIVERY_SECONDS = 4  # to read, and again to learn: Dovecot gives a filter 10 in all

Database = sqlite3.Connection

_TABLES = (
    "totals (source TEXT PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
    "mails (id BLOB PRIMARY KEY, spam INTEGER NOT NULL, by_user INTEGER NOT NULL,"
    " day INTEGER NOT NULL, head BLOB NOT NULL)",
    "counts (bucket INTEGER PRIMARY KEY, keys BLOB NOT NULL, spam BLOB NOT NULL, ham "
    "BLOB NOT NULL)",
    "pending (keys BLOB NOT NULL, spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
    "imported (token BLOB PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL) WITHOUT ROWID",
)
_TO_FORMAT_2 = (
    "ALTER TABLE mails ADD COLUMN edition INTEGER NOT NULL DEFAULT 1",
    "CREATE TABLE sketches (id BLOB PRIMARY KEY, spam INTEGER NOT NULL, keys BLOB NOT NULL)",
    "CREATE INDEX sketches_by_kind ON sketches (spam, id)",
    "CREATE TABLE calibration (slope REAL NOT NULL, shift REAL NOT NULL, changes INTEGER NOT NULL,"
    " spam BLOB NOT NULL, ham BLOB NOT NULL)",
    "PRAGMA user_version = 2",
)


def default_folder() -> str:
    if named := os.environ.get("MINRISK_MAIL_STORE"):
        return named
    places = {"win32": "~/AppData/Local", "darwin": "~/Library/Application Support"}
    named = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_DATA_HOME")
    usual = os.path.expanduser(places.get(sys.platform, "~/.local/share"))
    return os.path.join(named or usual, "minrisk")


def file_in(folder: str) -> str:
    return os.path.join(folder, FILE_NAME)


def exists(folder: str) -> bool:
    """False only where that is certain: a store that is out of reach is not an empty one."""
    try:
        os.stat(file_in(folder))
    except FileNotFoundError:
        return False
    except OSError as error:
        raise _unusable(folder, error) from error
    return True


@contextmanager
def opened(
    folder: str, *, create: bool = False, patience: float = PATIENCE_SECONDS
) -> Iterator[Database]:
    """The store, outside any transaction. One that does not exist reads as empty."""
    try:
        if create and not exists(folder):
            _create(folder)
        path = file_in(folder) if exists(folder) else ":memory:"
        database = sqlite3.connect(path, timeout=patience, isolation_level=None)
        with closing(database):
            database.execute("PRAGMA cache_spill = OFF")  # so readers wait only for the commit
            database.execute("PRAGMA secure_delete = OFF")  # it doubles what is written
            _lay_out(database) if path == ":memory:" else _check(database, folder)
            yield database
    except sqlite3.Error as error:
        raise _unusable(folder, error) from error
    except OSError as error:
        if error.filename is None:  # not ours: the caller's own output failed
            raise
        raise _unusable(folder, error) from error


def ensure(folder: str) -> None:
    """Make an empty store where there is none."""
    with opened(folder, create=True):
        pass


@contextmanager
def transaction(
    folder: str, *, write: bool = False, patience: float = PATIENCE_SECONDS
) -> Iterator[Database]:
    """All of the block's changes are kept, or none; and it sees nobody else's."""
    with opened(folder, create=write, patience=patience) as database, database:
        database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        if write:
            _upgrade(database)
        yield database


@contextmanager
def temporary_copy(database: Database) -> Iterator[Database]:
    with closing(sqlite3.connect("")) as copy:
        database.backup(copy)
        _upgrade(copy)
        yield copy


def totals_of(database: Database, source: str = "learnt") -> Totals:
    row = database.execute("SELECT spam, ham FROM totals WHERE source = ?", (source,)).fetchone()
    return Totals(*row or (0, 0))


def set_totals(database: Database, totals: Totals, source: str = "learnt") -> None:
    database.execute("REPLACE INTO totals VALUES (?, ?, ?)", (source, *totals))


def version_of(database: Database) -> int:
    """Only a writer upgrades a store, so a reader may meet format 1."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(database: Database) -> None:
    for statement in _TO_FORMAT_2 if version_of(database) == 1 else ():
        database.execute(statement)


def _lay_out(database: Database) -> None:
    with database:
        database.execute("BEGIN")
        for table in _TABLES:
            database.execute(f"CREATE TABLE {table}")
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute("PRAGMA user_version = 1")
        _upgrade(database)


def _create(folder: str) -> None:
    """The file appears whole, so that an empty one is known to be damaged."""
    with suppress(FileExistsError):
        os.makedirs(folder, mode=0o700)
        parent = os.stat(os.path.dirname(os.path.abspath(folder))).st_mode
        if parent & stat.S_ISGID and parent & stat.S_IWGRP:
            os.chmod(folder, 0o2770)
    draft = f"{file_in(folder)}.{os.urandom(6).hex()}"
    os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    try:
        _share_as_folder(draft, os.stat(folder))
        with closing(sqlite3.connect(draft, isolation_level=None)) as database:
            _lay_out(database)
        try:
            os.link(draft, file_in(folder))
        except OSError:  # another process was faster, or this file system has no links
            if not exists(folder):
                os.rename(draft, file_in(folder))
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _share_as_folder(path: str, folder: os.stat_result) -> None:
    """Give the folder's group its rights, unless it merely may read as everyone may."""
    group, others = folder.st_mode >> 3 & 0o6, folder.st_mode & 0o6
    if hasattr(os, "chown") and group and (group != others or folder.st_mode & stat.S_ISGID):
        with suppress(PermissionError):
            os.chown(path, -1, folder.st_gid)
            os.chmod(path, 0o600 | group << 3)


def _check(database: Database, folder: str) -> None:
    application, version, page = database.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_size"
    ).fetchone()
    if not (size := os.path.getsize(file_in(folder))) or size % page:
        raise damaged("it is cut short" if size else "it is empty")
    if application != APPLICATION_ID:
        raise MinriskError(f"{file_in(folder)} is not a mail store. Choose another folder.")
    if version > VERSION:
        raise MinriskError(
            f"The mail store in {folder} has format {version}, and this minrisk reads up to "
            f"{VERSION}. Upgrade minrisk."
        )


def is_busy(error: MinriskError) -> bool:
    return getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def damaged(cause: str) -> sqlite3.DatabaseError:
    return sqlite3.DatabaseError(f"it is damaged ({cause})")


def _unusable(folder: str, error: OSError | sqlite3.Error) -> MinriskError:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if isinstance(error, OSError) or code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
        remedy = "Name a folder that you may read and write."
    elif code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        remedy = "Free space on its disk, and try again."
    elif code == sqlite3.SQLITE_BUSY:
        remedy = "Try again when the other program has finished."
    else:
        remedy = f"Move {FILE_NAME} away, then restore a dump or learn again."
    cause = getattr(error, "strerror", None) or error
    return MinriskError(f"Cannot use the mail store in {folder}: {cause}. {remedy}")
