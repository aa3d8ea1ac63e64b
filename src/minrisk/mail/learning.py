"""Learn and forget mails. The store knows each one, so none counts twice."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from minrisk.errors import MinriskError
from minrisk.mail import counts, sketches, store
from minrisk.mail.message import Message
from minrisk.mail.score import Totals
from minrisk.mail.sharing import features_of_all

BATCH_MAILS, BATCH_BYTES = 4000, 64 * 1024 * 1024
MANY_CHANGES = 64  # from here, starting NumPy pays
_REFIT_SHARE = 0.01  # of the rarer kind


class Learnt(NamedTuple):
    """How many mails were new, moved from the other kind, forgotten, or left as they were."""

    new: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0


def learn(folder: str, mails: Iterable[Message], spam: bool) -> Learnt:
    return _enter(folder, mails, lambda ledger, mail: ledger.learn(mail, spam, by_user=True))


def learn_verdict(folder: str, mail: Message, label: str) -> bool:
    """This never changes a mail that the store knows, so it undoes no correction.

    False if the store was busy: a delivery must not wait for a lesson that nobody asked for.
    """
    if label == "unsure":
        return True
    try:
        with store.transaction(folder, write=True, patience=store.DELIVERY_SECONDS) as database:
            ledger = _Ledger(database)
            ledger.learn(mail, label == "spam", by_user=False)
            ledger.write()
    except MinriskError as error:
        if not store.is_busy(error):
            raise
        return False
    return True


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


class _Known(NamedTuple):
    key: bytes
    mail: Message
    spam: bool


class _Ledger:
    """One transaction's changes."""

    def __init__(self, database: store.Database) -> None:
        self.database = database
        self.mails: list[Message] = []
        self.steps: list[tuple[int, int]] = []
        self.labelled: dict[bytes, tuple[Message, bool]] = {}
        self.lessons, self.is_record_changed = 0, False

    def learn(self, mail: Message, spam: bool, by_user: bool) -> str:
        identity = mail.identity()
        known = self._known(identity, mail)
        if known and not by_user:
            return "unchanged"
        if known:
            # Delivery only adds fields. Keeping the shortest header makes the order irrelevant.
            mail = mail._replace(head=min(known.mail.head, mail.head, key=lambda h: (len(h), h)))
        if not known or (known.mail, known.spam) != (mail, spam):
            if known:
                self._remove(known)
            self._count(mail, spam, 1)
            self.lessons += by_user
        if by_user:
            self.labelled[identity] = mail, spam
        row = identity, spam, by_user, today(), mail.head, mail.edition
        self.database.execute("REPLACE INTO mails VALUES (?, ?, ?, ?, ?, ?)", row)
        return "new" if not known else "unchanged" if known.spam == spam else "moved"

    def forget(self, mail: Message, spam: bool | None) -> str:
        known = self._known(mail.identity(), mail)
        if not known or spam not in (None, known.spam):
            return "unchanged"
        self.database.execute("PRAGMA secure_delete = ON")  # leave no trace of the mail
        self._remove(known)
        self.lessons += 1
        return "forgotten"

    def write(self) -> None:
        wanted = sketches.admitted(self.database, ((k, v[1]) for k, v in self.labelled.items()))
        recorded = {self.labelled[key][0]: (key, self.labelled[key][1]) for key in wanted}
        mails = [*self.mails, *(recorded.keys() - self.mails)]
        in_bulk, changes = len(mails) >= MANY_CHANGES, []
        for mail, features, steps in zip_longest(mails, features_of_all(mails), self.steps):
            if row := recorded.pop(mail, None):
                sketch = sketches.sketch_of(features, in_bulk=in_bulk)
                self.database.execute("REPLACE INTO sketches VALUES (?, ?, ?)", (*row, sketch))
            if steps:
                changes.append(counts.Change(b"".join(features), *steps))
        totals = Totals(*map(sum, zip(store.totals_of(self.database), *self.steps)))
        loaded = None
        if changes:
            store.set_totals(self.database, totals)
        if len(changes) >= MANY_CHANGES:
            from minrisk.mail import bulk

            bulk.save(self.database, loaded := bulk.load(self.database).plus(changes))
        elif changes:
            counts.apply(self.database, changes)
        if self._is_refit_due(max(self.lessons, len(wanted)), totals):
            from minrisk.mail.refitting import refit

            refit(self.database, loaded)

    def _is_refit_due(self, lessons: int, totals: Totals) -> bool:
        """A refit loads all counts, so in a large store it waits for several new mails."""
        if not lessons:
            return False
        self.database.execute("UPDATE calibration SET changes = changes + ?", (lessons,))
        row = self.database.execute("SELECT changes FROM calibration").fetchone()
        return not row or self.is_record_changed or row[0] > _REFIT_SHARE * min(totals)

    def _known(self, identity: bytes, mail: Message) -> _Known | None:
        """The mail as it was learnt. Format 1 knew one without a Message-ID by its body alone."""
        query = "SELECT head, edition, spam FROM mails WHERE id = ?"
        for key in [identity] if mail.has_id else [identity, mail._replace(edition=1).identity()]:
            row = self.database.execute(query, (key,)).fetchone()
            if row and (key == identity or Message(row[0], mail.body).identity() == identity):
                return _Known(key, Message(row[0], mail.body, row[1]), bool(row[2]))
        return None

    def _remove(self, known: _Known) -> None:
        self._count(known.mail, known.spam, -1)
        self.database.execute("DELETE FROM mails WHERE id = ?", (known.key,))
        gone = self.database.execute("DELETE FROM sketches WHERE id = ?", (known.key,))
        self.is_record_changed |= gone.rowcount > 0

    def _count(self, mail: Message, spam: bool, step: int) -> None:
        self.mails.append(mail)
        self.steps.append((step * spam, step * (not spam)))
