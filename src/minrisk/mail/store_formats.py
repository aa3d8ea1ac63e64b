"""The formats of the mail store, and all that is done so that an older store keeps working.

A new store is laid out in format 1 and then migrated, so each table is defined only once. Only a
writer migrates a store, so a reader may meet any format. docs/mail-method.md describes the tables.
"""

import sqlite3
import zlib

from minrisk.mail.message import FIRST_EDITION, Message

CURRENT_FORMAT = 3
APPLICATION_ID = int.from_bytes(b"mnrk")

_FORMAT_1 = (
    "CREATE TABLE totals (source TEXT PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
    "CREATE TABLE mails (id BLOB PRIMARY KEY, spam INTEGER NOT NULL, by_user INTEGER NOT NULL,"
    " day INTEGER NOT NULL, head BLOB NOT NULL)",
    "CREATE TABLE counts (bucket INTEGER PRIMARY KEY, keys BLOB NOT NULL, spam BLOB NOT NULL,"
    " ham BLOB NOT NULL)",
    "CREATE TABLE pending (keys BLOB NOT NULL, spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
    "CREATE TABLE imported (token BLOB PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL)"
    " WITHOUT ROWID",
    f"PRAGMA application_id = {APPLICATION_ID}",
    "PRAGMA user_version = 1",
)
_FROM_1_TO_2 = (
    "ALTER TABLE mails ADD COLUMN edition INTEGER NOT NULL DEFAULT 1",
    "CREATE TABLE sketches (id BLOB PRIMARY KEY, spam INTEGER NOT NULL, keys BLOB NOT NULL)",
    "CREATE INDEX sketches_by_kind ON sketches (spam, id)",
    "CREATE TABLE calibration (slope REAL NOT NULL, shift REAL NOT NULL, changes INTEGER NOT NULL,"
    " spam BLOB NOT NULL, ham BLOB NOT NULL)",
    "PRAGMA user_version = 2",
)
# Format 3 may pack headers and counts. Each row shows whether it is packed, so older rows stay
# valid, and a delivery that migrates a store has nothing to rewrite.
_FROM_2_TO_3 = ("PRAGMA user_version = 3",)
_MIGRATIONS = (_FROM_1_TO_2, _FROM_2_TO_3)

# A header starts with a line break, which zlib's output never does.
_PLAIN_HEADER_START = b"\n"
_HAS_PLAIN_HEADER = f"substr(head, 1, 1) = x'{_PLAIN_HEADER_START.hex()}'"  # The same, in SQL.


def create_tables(database: sqlite3.Connection) -> None:
    """Lay out an empty database in the current format."""
    with database:
        database.execute("BEGIN")
        for statement in _FORMAT_1:
            database.execute(statement)
        migrate(database)


def migrate(database: sqlite3.Connection) -> None:
    """Bring a store to the current format, inside the caller's transaction."""
    for migration in _MIGRATIONS[_format_of(database) - 1 :]:
        for statement in migration:
            database.execute(statement)


def packed_header(header: bytes) -> bytes:
    """Return a mail's header as the current format stores it."""
    return zlib.compress(header)


def unpacked_header(stored: bytes) -> bytes:
    """Return a mail's header from a store of any format.

    >>> unpacked_header(packed_header(b"\\nTo: me")) == unpacked_header(b"\\nTo: me")
    True
    """
    if not stored or stored.startswith(_PLAIN_HEADER_START):
        return stored
    try:
        return zlib.decompress(stored)
    except zlib.error:
        raise sqlite3.DatabaseError("it is damaged (a header cannot be unpacked)") from None


def has_plain_headers(database: sqlite3.Connection) -> bool:
    """Return whether the store has headers that an older format wrote without packing them."""
    return bool(database.execute(f"SELECT 1 FROM mails WHERE {_HAS_PLAIN_HEADER}").fetchone())


def pack_plain_headers(database: sqlite3.Connection) -> None:
    """Pack the headers that an older format wrote, inside the caller's transaction."""
    database.create_function("packed", 1, packed_header)
    database.execute(f"UPDATE mails SET head = packed(head) WHERE {_HAS_PLAIN_HEADER}")


def migrated_dump_row(table: str, cells: list[object], dump_format: int) -> list[object]:
    """Return a row of a dump as the current format has it."""
    if table == "mails" and dump_format == 1:
        return [*cells, FIRST_EDITION]
    return cells


def has_calibration_table(database: sqlite3.Connection) -> bool:
    """Return whether a store that may not have been migrated can hold a calibration."""
    return _format_of(database) != 1


def former_digest(mail: Message) -> bytes | None:
    """Return the digest under which format 1 stored the mail, if it differs from today's.

    Format 1 knew a mail without a Message-ID by its body alone. A migration cannot change those
    digests, because the store holds no bodies.
    """
    if mail.message_id:
        return None
    return mail._replace(edition=FIRST_EDITION).digest()


def _format_of(database: sqlite3.Connection) -> int:
    """Return the number of the store's format."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])
