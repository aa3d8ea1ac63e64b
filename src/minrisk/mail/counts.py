"""How many spam and ham have each feature, a few mails at a time.

Keys are kept sorted, in buckets by their top bits. A mail touches thousands of buckets, so its
change waits in `pending` until several can be written at once. `bulk` is the twin for many mails.
"""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from minrisk.mail.features import scrambled
from minrisk.mail.store import Database, damaged

BUCKET_SHIFT = 19
MOST_PENDING = 24


class Change(NamedTuple):
    """Add `spam` and `ham`, each -1, 0 or 1, to each of these unscrambled keys once."""

    keys: bytes
    spam: int
    ham: int


def look_up(database: Database, keys: set[int]) -> dict[int, tuple[int, int]]:
    """The spam and ham counts of those scrambled keys that have any."""
    found = {}
    for bucket, wanted in _by_bucket(keys):
        stored, spam, ham = _columns(database, bucket)
        for key in wanted:
            at = bisect_left(stored, key)
            if at < len(stored) and stored[at] == key:
                found[key] = spam[at], ham[at]
    for key, steps in _pending_steps(database, keys).items():
        found[key] = _stepped(found.get(key, (0, 0)), steps)
    return found


def apply(database: Database, changes: Iterable[Change]) -> None:
    rows = [(array("I", set(scrambled(keys))).tobytes(), spam, ham) for keys, spam, ham in changes]
    database.executemany("INSERT INTO pending VALUES (?, ?, ?)", rows)
    if database.execute("SELECT count(*) FROM pending").fetchone()[0] > MOST_PENDING:
        _settle(database)


def checked(keys: bytes, spam: bytes, ham: bytes) -> tuple[bytes, bytes, bytes]:
    if not len(keys) // 4 * 4 == len(keys) == len(spam) == len(ham):
        raise damaged("counts of the wrong length")
    return keys, spam, ham


def pending_changes(database: Database) -> list[Change]:
    """Their keys are scrambled already."""
    rows = database.execute("SELECT keys, spam, ham FROM pending")
    return [Change(checked(keys, keys, keys)[0], spam, ham) for keys, spam, ham in rows]


def _pending_steps(database: Database, among: set[int] | None = None) -> dict[int, tuple[int, int]]:
    spam, ham = Counter[int](), Counter[int]()
    for change in pending_changes(database):
        every = memoryview(change.keys).cast("I")
        keys = every if among is None else among.intersection(every)
        for counter, step in (spam, change.spam), (ham, change.ham):
            if step:
                counter.update(keys) if step > 0 else counter.subtract(keys)
    return {key: (spam.get(key, 0), ham.get(key, 0)) for key in spam.keys() | ham.keys()}


def _stepped(counts: tuple[int, int], steps: tuple[int, int]) -> tuple[int, int]:
    """Only forgetting a pruned feature would go below zero."""
    return max(counts[0] + steps[0], 0), max(counts[1] + steps[1], 0)


def _by_bucket(keys: Iterable[int]) -> Iterator[tuple[int, Iterator[int]]]:
    return groupby(sorted(keys), BUCKET_SHIFT.__rrshift__)


def _columns(database: Database, bucket: int) -> tuple["array[int]", "array[int]", "array[int]"]:
    query = "SELECT keys, spam, ham FROM counts WHERE bucket = ?"
    keys, spam, ham = checked(*database.execute(query, (bucket,)).fetchone() or (b"", b"", b""))
    return array("I", keys), array("I", spam), array("I", ham)


def _settle(database: Database) -> None:
    steps = _pending_steps(database)
    for bucket, changed in _by_bucket(steps):
        columns = stored, spam, ham = _columns(database, bucket)
        for key in changed:
            at = bisect_left(stored, key)
            if at == len(stored) or stored[at] != key:
                for column, value in zip(columns, (key, 0, 0)):
                    column.insert(at, value)
            spam[at], ham[at] = _stepped((spam[at], ham[at]), steps[key])
            if not (spam[at] or ham[at]):
                del stored[at], spam[at], ham[at]
        database.execute("REPLACE INTO counts VALUES (?, ?, ?, ?)", (bucket, *columns))
    database.execute("DELETE FROM pending")
