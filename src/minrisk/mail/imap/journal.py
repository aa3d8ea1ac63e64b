"""Remember what was seen and done in one account, in an SQLite file beside the store.

It holds folders' names, UIDs, sizes and hashes, and no text of any mail.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from minrisk.base.errors import MinriskError
from minrisk.mail.message import parse

Role = Literal["inbox", "junk"]
Action = Literal["file", "flag"]
Status = Literal["kept", "filing", "junk", "returning"]
"""What became of a mail.

A mail that is "kept" is never judged again. One that is "filing" is expected in the junk folder by
the filter's own move. One that is "returning" came back to the inbox, and is yet to be learnt.
"""

_FORMAT = 1
_TABLES = f"""
BEGIN;
CREATE TABLE account (is_taught INTEGER NOT NULL);
INSERT INTO account VALUES (0);
CREATE TABLE mails (key BLOB PRIMARY KEY, status TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX returning_mails ON mails (status) WHERE status = 'returning';
-- The inbox and the junk folder, and the mails in them. A UID is null after a renumbering.
CREATE TABLE roles (role TEXT PRIMARY KEY, folder TEXT NOT NULL, validity INTEGER NOT NULL);
CREATE TABLE copies (role TEXT NOT NULL, uid INTEGER, key BLOB NOT NULL, size INTEGER NOT NULL);
CREATE UNIQUE INDEX copies_by_uid ON copies (role, uid);
CREATE INDEX copies_by_key ON copies (key, role, uid);
-- What is still to be done to mails in the inbox.
CREATE TABLE plans (key BLOB PRIMARY KEY, uid INTEGER NOT NULL, action TEXT NOT NULL);
-- The mails that have left the junk folder, and how far other folders were searched for such.
CREATE TABLE departures (key BLOB PRIMARY KEY, size INTEGER NOT NULL);
CREATE TABLE marks (folder TEXT PRIMARY KEY, validity INTEGER NOT NULL, uid INTEGER NOT NULL);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class Plan(NamedTuple):
    """A mail in the inbox that is still to be filed or flagged."""

    key: bytes
    uid: int


def key_of(raw: bytes) -> bytes:
    """Return what identifies one delivery of a mail, in any folder.

    The whole header counts. So a spam that is sent again does not look as if it was moved back.
    """
    mail = parse(raw)
    digest = sha256(mail.header + b"\n\n")
    digest.update(mail.body)
    return digest.digest()[:16]


@contextmanager
def open_journal(path: Path) -> Iterator["Journal"]:
    """Yield the journal in this file, which is made if need be. What is not committed is lost."""
    try:
        path.touch(mode=0o600)
    except OSError as error:
        raise MinriskError(f"Cannot write {path}: {error.strerror}. Check its folder.") from error
    try:
        with closing(sqlite3.connect(path)) as database:
            (found_format,) = database.execute("PRAGMA user_version").fetchone()
            if found_format > _FORMAT:
                raise MinriskError(f"{path} was written by a later minrisk. Upgrade minrisk.")
            if not found_format:
                database.executescript(_TABLES)
            yield Journal(database)
    except sqlite3.Error as error:
        raise MinriskError(
            f"Cannot use {path}: {error}. Check its disk. If it is damaged, move it away, and the "
            "next run is a first run."
        ) from error


class Journal:
    """What is known of one account."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._execute = database.execute

    def commit(self) -> None:
        """Make all changes so far last."""
        self._database.commit()

    def copy_to(self, path: Path) -> None:
        """Write a copy of the journal, which is whole even while another program writes."""
        with closing(sqlite3.connect(path)) as copy:
            self._database.backup(copy)

    def is_taught(self) -> bool:
        """Return whether the first run has come to its end."""
        return bool(self._execute("SELECT is_taught FROM account").fetchone()[0])

    def set_taught(self) -> None:
        """Record the end of the first run."""
        self._execute("UPDATE account SET is_taught = 1")

    def status(self, key: bytes) -> Status | None:
        """Return what became of the mail, or None if it was never seen."""
        row = self._execute("SELECT status FROM mails WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def set_status(self, key: bytes, status: Status) -> None:
        """Record what became of the mail."""
        self._execute("REPLACE INTO mails VALUES (?, ?)", (key, status))

    def set_folder(self, role: Role, folder: str, validity: int) -> None:
        """Record the folder that has this role. If its UIDs no longer hold, none is used again."""
        query = "SELECT folder, validity FROM roles WHERE role = ?"
        if self._execute(query, (role,)).fetchone() == (folder, validity):
            return
        self._execute("REPLACE INTO roles VALUES (?, ?, ?)", (role, folder, validity))
        self._execute("UPDATE copies SET uid = NULL WHERE role = ?", (role,))
        if role == "inbox":
            self._execute("DELETE FROM plans")

    def uids(self, role: Role) -> set[int]:
        """Return the UIDs that were seen in the folder."""
        rows = self._execute("SELECT uid FROM copies WHERE role = ? AND uid NOT NULL", (role,))
        return {uid for (uid,) in rows}

    def holds(self, role: Role, key: bytes) -> bool:
        """Return whether the mail was in the folder when that was last read."""
        query = "SELECT 1 FROM copies WHERE key = ? AND role = ? AND uid NOT NULL"
        return self._execute(query, (key, role)).fetchone() is not None

    def add_copy(self, role: Role, uid: int, key: bytes, size: int) -> bool:
        """Record a mail in the folder. Return whether it is new there, and not renumbered.

        Any plan for a renumbered mail of the inbox is given up.
        """
        query = "SELECT rowid FROM copies WHERE key = ? AND role = ? AND uid IS NULL"
        former = self._execute(query, (key, role)).fetchone()
        if former:
            self._execute("DELETE FROM copies WHERE rowid = ?", former)
            if role == "inbox":
                # It may have been filed and moved back since, so it is left where it is.
                self.keep_if_unfiled(key)
        self._execute("INSERT INTO copies VALUES (?, ?, ?, ?)", (role, uid, key, size))
        return not former

    def remove_copies(self, role: Role, uids: Iterable[int]) -> None:
        """Record that these mails have left the folder."""
        rows = [(role, uid) for uid in uids]
        where = "FROM copies WHERE role = ? AND uid = ?"
        if role == "junk":
            self._database.executemany(f"REPLACE INTO departures SELECT key, size {where}", rows)
        self._database.executemany(f"DELETE {where}", rows)

    def unsee(self, role: Role, uid: int) -> None:
        """Take back the record of a mail in the folder, so that it is read again."""
        self._execute("DELETE FROM copies WHERE role = ? AND uid = ?", (role, uid))

    def end_renumbering(self, role: Role) -> None:
        """Drop the mails that were not found again, and give up filing those of the inbox."""
        where = "FROM copies WHERE role = ? AND uid IS NULL"
        if role == "inbox":
            for (key,) in self._execute(f"SELECT key {where}", (role,)).fetchall():
                self.keep_if_unfiled(key)
        self._execute(f"DELETE {where}", (role,))

    def returned(self) -> list[int]:
        """Return the UIDs of the inbox's mails that came from the junk folder, and have left it."""
        rows = self._execute(
            "SELECT key, uid FROM mails CROSS JOIN copies USING (key) "
            "WHERE status = 'returning' AND role = 'inbox' AND uid NOT NULL ORDER BY uid"
        )
        return [uid for key, uid in rows.fetchall() if not self.holds("junk", key)]

    def plan(self, action: Action, key: bytes, uid: int) -> None:
        """Record what is to be done to a mail in the inbox."""
        self._execute("REPLACE INTO plans VALUES (?, ?, ?)", (key, uid, action))

    def plans(self, action: Action) -> list[Plan]:
        """Return the mails that this is still to be done to."""
        query = "SELECT key, uid FROM plans WHERE action = ? ORDER BY uid"
        return [Plan(key, uid) for key, uid in self._execute(query, (action,))]

    def drop_plan(self, key: bytes) -> None:
        """Record that nothing more is to be done to the mail."""
        self._execute("DELETE FROM plans WHERE key = ?", (key,))

    def keep_if_unfiled(self, key: bytes) -> None:
        """Give up any plan for the mail, and no longer expect it in the junk folder."""
        self.drop_plan(key)
        self._execute(
            "UPDATE mails SET status = 'kept' WHERE key = ? AND status = 'filing'", (key,)
        )

    def departures(self) -> dict[bytes, int]:
        """Return the sizes of the mails that have left the junk folder for a place unknown."""
        query = "SELECT key, size FROM departures JOIN mails USING (key) WHERE status != 'kept'"
        rows = self._execute(query).fetchall()
        return {key: size for key, size in rows if not self.holds("junk", key)}

    def drop_departures(self) -> None:
        """Record that the search for those mails is over."""
        self._execute("DELETE FROM departures")

    def mark(self, folder: str, validity: int) -> int:
        """Return the folder's first UID that was not searched yet."""
        query = "SELECT uid FROM marks WHERE folder = ? AND validity = ?"
        row = self._execute(query, (folder, validity)).fetchone()
        return row[0] if row else 1

    def set_mark(self, folder: str, validity: int, uid: int) -> None:
        """Record that the folder was searched up to this UID."""
        self._execute("REPLACE INTO marks VALUES (?, ?, ?)", (folder, validity, uid))
