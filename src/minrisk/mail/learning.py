"""Learn and forget mails. The store knows each one, so none counts twice."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from minrisk.mail import counts, store
from minrisk.mail.message import Message
from minrisk.mail.score import Totals
from minrisk.mail.sharing import features_of_all

BATCH_MAILS, BATCH_BYTES = 4000, 64 * 1024 * 1024
MANY_CHANGES = 64  # from here, starting NumPy pays


class Learnt(NamedTuple):
    """How many mails were new, moved from the other kind, forgotten, or left as they were."""

    new: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0


def learn(folder: str, mails: Iterable[Message], spam: bool) -> Learnt:
    return _enter(folder, mails, lambda ledger, mail: ledger.learn(mail, spam, by_user=True))


def learn_verdict(folder: str, mail: Message, label: str) -> None:
    """This never changes a mail that the store knows, so it undoes no correction."""
    if label != "unsure":
        _enter(folder, [mail], lambda ledger, _: ledger.learn(mail, label == "spam", by_user=False))


def forget(folder: str, mails: Iterable[Message], spam: bool | None = None) -> Learnt:
    """With `spam` given, only those mails that were learnt as that kind."""
    return _enter(folder, mails, lambda ledger, mail: ledger.forget(mail, spam))


def _enter(
    folder: str, mails: Iterable[Message], enter: Callable[["_Ledger", Message], str]
) -> Learnt:
    outcomes = Counter[str]()
    for batch in batches(mails):
        with store.transaction(folder, write=True) as database:
            ledger = _Ledger(database)
            outcomes.update(enter(ledger, mail) for mail in batch)
            ledger.write()
    return Learnt(**outcomes)


def batches(mails: Iterable[Message]) -> Iterator[list[Message]]:
    """Bound the memory, and the time for which others wait for the store."""
    batch, size = [], 0
    for mail in mails:
        batch.append(mail)
        size += len(mail.body) + len(mail.head)
        if len(batch) == BATCH_MAILS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def today() -> int:
    return int(time.time() // 86400)


class _Ledger:
    """One transaction's changes."""

    def __init__(self, database: store.Database) -> None:
        self.database = database
        self.mails: list[Message] = []
        self.steps: list[tuple[int, int]] = []

    def learn(self, mail: Message, spam: bool, by_user: bool) -> str:
        identity = mail.identity()
        known = self._known(identity, mail)
        if known and not by_user:
            return "unchanged"
        if known:
            # Delivery only adds fields. Keeping the shortest header makes the order irrelevant.
            mail = min(known[0], mail, key=lambda copy: (len(copy.head), copy.head))
        if known != (mail, spam):
            if known:
                self._count(*known, -1)
            self._count(mail, spam, 1)
        row = identity, spam, by_user, today(), mail.head
        self.database.execute("REPLACE INTO mails VALUES (?, ?, ?, ?, ?)", row)
        return "new" if not known else "unchanged" if known[1] == spam else "moved"

    def forget(self, mail: Message, spam: bool | None) -> str:
        identity = mail.identity()
        known = self._known(identity, mail)
        if not known or spam not in (None, known[1]):
            return "unchanged"
        self._count(*known, -1)
        self.database.execute("PRAGMA secure_delete = ON")  # leave no trace of the header
        self.database.execute("DELETE FROM mails WHERE id = ?", (identity,))
        return "forgotten"

    def write(self) -> None:
        if not self.mails:
            return
        totals = map(sum, zip(store.totals_of(self.database), *self.steps))
        store.set_totals(self.database, Totals(*totals))
        keys = map(b"".join, features_of_all(self.mails))
        changes = (counts.Change(each, *step) for each, step in zip(keys, self.steps))
        if len(self.mails) < MANY_CHANGES:
            counts.apply(self.database, changes)
            return
        first = next(changes)  # the second process works while NumPy starts
        from minrisk.mail import bulk

        bulk.save(self.database, bulk.load(self.database).plus(chain([first], changes)))

    def _known(self, identity: bytes, mail: Message) -> tuple[Message, bool] | None:
        """The mail as it was learnt, and whether as spam."""
        query = "SELECT head, spam FROM mails WHERE id = ?"
        row = self.database.execute(query, (identity,)).fetchone()
        return (Message(row[0], mail.body), bool(row[1])) if row else None

    def _count(self, mail: Message, spam: bool, step: int) -> None:
        self.mails.append(mail)
        self.steps.append((step * spam, step * (not spam)))
