"""Learn and forget mails. The store knows each mail by its digest, so none counts twice."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple

from minrisk.base.errors import MinriskError
from minrisk.mail import feature_counts, feature_keys, skipped_lessons, store, store_formats
from minrisk.mail.feature_counts import Change
from minrisk.mail.forwarded import attached_mails, unwrapped
from minrisk.mail.message import Message, batches
from minrisk.mail.sharing import features_of_all
from minrisk.mail.spam_score import ENOUGH_MAILS, Label, Totals

if TYPE_CHECKING:
    from minrisk.mail.mailboxes import MailSource

# From this many mails on, NumPy saves more time than it takes to start.
_MIN_MAILS_FOR_BULK = 64
# A refit reads all counts, so it waits until this share of the rarer class has changed.
_REFIT_SHARE = 0.01
_SECONDS_PER_DAY = 86_400

_Outcome = Literal["new", "moved", "forgotten", "unchanged"]


class Learnt(NamedTuple):
    """What learning or forgetting did to the mails.

    Attributes:
        new: How many mails the filter did not know before.
        moved: How many it had learnt as the other class.
        forgotten: How many it no longer knows.
        unchanged: How many were left as they were.
    """

    new: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0


class LearntSorted(NamedTuple):
    """What learning sorted mail did, and what the filter then knows.

    Attributes:
        learnt: The `Learnt` of each class that was given, under "spam" and "ham".
        spam, ham: How many mails of each class the filter knows now.
        in_both: How many mails were left out because they are among both the spam and the ham.
        knows_enough: Whether the filter knows enough of both classes to decide clear cases.
    """

    learnt: dict[str, Learnt]
    spam: int
    ham: int
    in_both: int
    knows_enough: bool


def learn(folder: str, mails: Iterable[Message], *, is_spam: bool) -> Learnt:
    """Learn mails that a user has labelled. One that is known as the other class moves.

    Of a mail that only forwards others as attachments, those are learnt in its place.
    """

    def learn_one(update: _Update, mail: Message) -> list[_Outcome]:
        labelled = unwrapped(mail)
        if mail not in labelled:  # An earlier release may have learnt the wrapper itself.
            update.forget(mail, is_spam=None)
        return [update.learn(each, is_spam=is_spam, by_user=True) for each in labelled]

    learnt = _in_batches(folder, mails, learn_one)
    with _after_lesson():
        _refit_if_due(folder)
        with store.transaction(folder) as database:
            would_shrink = store_formats.has_plain_headers(database)
        if would_shrink:
            compact(folder)
    return learnt


def learn_sorted(folder: str, spam: "MailSource | None", ham: "MailSource | None") -> LearntSorted:
    """Learn spam, ham or both, as a user has sorted them."""
    learnt: dict[str, Learnt] = {}
    in_both = 0
    if spam and ham:
        learnt, in_both = _learn_both(folder, spam, ham)
    elif spam:
        learnt["spam"] = learn(folder, spam.undeleted_messages(), is_spam=True)
    elif ham:
        learnt["ham"] = learn(folder, ham.undeleted_messages(), is_spam=False)
    with store.transaction(folder) as database:
        totals = store.totals_of(database)
        knows_enough = store.rarer_class_size(database) >= ENOUGH_MAILS
    return LearntSorted(
        learnt=learnt, spam=totals.spam, ham=totals.ham, in_both=in_both, knows_enough=knows_enough
    )


def _learn_both(
    folder: str, spam: "MailSource", ham: "MailSource"
) -> tuple[dict[str, Learnt], int]:
    """Learn both classes, and count the mails that are among both. Those are left alone."""
    spam.check_separate_from(ham)
    spams: Iterable[Message]
    if spam.can_be_read_twice:
        spam_digests = {mail.digest() for mail in spam.undeleted_messages(quiet=True)}
        spams = spam.undeleted_messages()
    else:
        spams = list(spam.undeleted_messages())
        spam_digests = {mail.digest() for mail in spams}
    in_both = set()

    def only_ham() -> Iterator[Message]:
        for mail in ham.undeleted_messages():
            digest = mail.digest()
            if digest in spam_digests:
                in_both.add(digest)
            else:
                yield mail

    learnt_ham = learn(folder, only_ham(), is_spam=False)
    only_spam = (mail for mail in spams if mail.digest() not in in_both)
    learnt_spam = learn(folder, only_spam, is_spam=True)
    return {"spam": learnt_spam, "ham": learnt_ham}, len(in_both)


def learn_verdict(folder: str, mail: Message, label: Label) -> Exception | None:
    """Learn a new mail by its verdict. A known one is left alone, so no correction is undone.

    Nothing that goes wrong here may hold back the verdict, so an error is returned, not raised.
    Unless the store was only busy, it is also recorded for `stats`.
    """
    timeout = store.DELIVERY_TIMEOUT_SECONDS
    try:
        if label == "unsure" or attached_mails(mail):  # A wrapper's verdict fits neither side.
            return None
        with store.transaction(folder, write=True, timeout=timeout) as database:
            update = _Update(database)
            outcome = update.learn(mail, is_spam=label == "spam", by_user=False)
            update.write()
    except store.StoreBusyError as error:
        return error
    except Exception as error:
        skipped_lessons.record(folder, error)
        return error
    if outcome == "new":
        skipped_lessons.clear(folder)
    return None


def forget(folder: str, mails: Iterable[Message], *, is_spam: bool | None = None) -> Learnt:
    """Unlearn mails. If `is_spam` is given, only those that were learnt as that class go.

    The file is then written anew, as its free space may hold earlier copies of their rows. That
    is done even if no mail was known, so that running it again finishes an interrupted run.
    """

    def forget_one(update: _Update, mail: Message) -> list[_Outcome]:
        outcome = update.forget(mail, is_spam=is_spam)
        if outcome == "forgotten":
            return [outcome]
        return [update.forget(each, is_spam=is_spam) for each in attached_mails(mail)] or [outcome]

    learnt = _in_batches(folder, mails, forget_one)
    with _after_lesson():
        _refit_if_due(folder)
    if store.exists(folder):
        compact(folder)
    return learnt


def compact(folder: str) -> None:
    """Make the store as small as it can be without loss, with no trace of what it has dropped."""
    from minrisk.mail import bulk_counts

    with store.transaction(folder, write=True) as database:
        bulk_counts.repack(database)  # A pending change has all the keys of its mail.
        store_formats.pack_plain_headers(database)
    store.vacuum(folder)


@contextmanager
def _after_lesson() -> Iterator[None]:
    """Turn a failure of upkeep into a warning. The lesson is committed, and the next one retries.

    Without memory to spare, even NumPy's import fails.
    """
    try:
        yield
    except (MemoryError, ImportError, MinriskError) as error:
        from minrisk.base.notices import Notice, warn

        warn(Notice("upkeep-put-off", cause=skipped_lessons.cause_of(error)))


def _refit_if_due(folder: str) -> None:
    """Refit the calibration in a transaction of its own, if enough has changed since the last."""
    with store.transaction(folder) as database:
        if not _is_refit_due(database):
            return
    from minrisk.mail.held_out import refit_calibration

    with store.transaction(folder, write=True) as database:
        refit_calibration(database)


def _is_refit_due(database: store.Database) -> bool:
    """Return whether the calibration lacks, or lags too far behind, the mails that users label."""
    if not store_formats.has_calibration_table(database):
        return False
    row = database.execute("SELECT changes FROM calibration").fetchone()
    if row is None:
        return bool(database.execute("SELECT 1 FROM sketches").fetchone())
    return bool(row[0] > _REFIT_SHARE * min(store.totals_of(database)))


def today() -> int:
    """Return the number of days since 1970, which is how the store dates a mail."""
    return int(time.time() // _SECONDS_PER_DAY)


def _in_batches(
    folder: str, mails: Iterable[Message], action: Callable[["_Update", Message], list[_Outcome]]
) -> Learnt:
    """Apply the action to each mail, with one transaction for each batch."""
    outcomes = Counter[str]()
    for batch in batches(mails):
        with store.transaction(folder, write=True) as database:
            update = _Update(database)
            for mail in batch:
                outcomes.update(action(update, mail))
            update.write()
    return Learnt(**outcomes)


class _Entry(NamedTuple):
    """A mail with its digest and its class."""

    digest: bytes
    mail: Message
    is_spam: bool


class _Step(NamedTuple):
    """A mail whose features' spam and ham counts are each to change by -1, 0 or 1."""

    mail: Message
    spam: int
    ham: int


class _Update:
    """The changes of one transaction.

    `learn` and `forget` change the table of mails at once. `write` then brings the counts and the
    sketches in line with it.
    """

    def __init__(self, database: store.Database) -> None:
        self._database = database
        self._steps: list[_Step] = []
        self._labelled: dict[bytes, _Entry] = {}  # The mails that a user has labelled, by digest.
        self._user_changes = 0
        self._has_removed_sketch = False

    def learn(self, mail: Message, *, is_spam: bool, by_user: bool) -> _Outcome:
        """Count the mail as this class, in the place of the copy that the store may know."""
        digest = mail.digest()
        known = self._find(digest, mail)
        if known:
            if not by_user:
                return "unchanged"
            # Delivery only adds fields. Keeping the shortest header makes the order irrelevant.
            headers = known.mail.header, mail.header
            mail = mail._replace(header=min(headers, key=lambda header: (len(header), header)))

        if not known or known.mail != mail or known.is_spam != is_spam:
            if known:
                self._remove(known)
            self._add_step(mail, is_spam, 1)
            if by_user:
                self._user_changes += 1
        if by_user:
            self._labelled[digest] = _Entry(digest, mail, is_spam)
        header = store_formats.packed_header(mail.header)
        row = digest, is_spam, by_user, today(), header, mail.edition
        self._database.execute("REPLACE INTO mails VALUES (?, ?, ?, ?, ?, ?)", row)

        if not known:
            return "new"
        return "unchanged" if known.is_spam == is_spam else "moved"

    def forget(self, mail: Message, *, is_spam: bool | None) -> _Outcome:
        """Remove the mail if the store knows it, as this class if one is given."""
        known = self._find(mail.digest(), mail)
        if not known or is_spam not in (None, known.is_spam):
            return "unchanged"
        self._remove(known)
        self._user_changes += 1
        return "forgotten"

    def write(self) -> None:
        """Write the sketches and the counts, and note how far the calibration now lags."""
        sampled = self._make_room_for_sketches()
        changes = self._extract_features(sampled)
        before = store.totals_of(self._database)
        totals = Totals(
            spam=before.spam + sum(change.spam for change in changes),
            ham=before.ham + sum(change.ham for change in changes),
        )
        if changes:
            store.set_totals(self._database, totals)
            self._write_counts(changes)
        lag = max(self._user_changes, len(sampled))
        if self._has_removed_sketch:  # The calibration rests on that mail, so a refit is due.
            lag += sum(totals)
        if lag:
            self._database.execute("UPDATE calibration SET changes = changes + ?", (lag,))

    def _find(self, digest: bytes, mail: Message) -> _Entry | None:
        """Return the mail as it was learnt, or None if the store does not know it."""
        if known := self._stored_under(digest, mail.body):
            return known
        former_digest = store_formats.former_digest(mail)
        known = self._stored_under(former_digest, mail.body) if former_digest else None
        # Other mails with the same body had that digest too.
        if known and Message(known.mail.header, mail.body).digest() == digest:
            return known
        return None

    def _stored_under(self, digest: bytes, body: bytes) -> _Entry | None:
        query = "SELECT head, edition, spam FROM mails WHERE id = ?"
        row = self._database.execute(query, (digest,)).fetchone()
        if row is None:
            return None
        stored_header, edition, is_spam = row
        header = store_formats.unpacked_header(stored_header)
        return _Entry(digest, Message(header, body, edition), bool(is_spam))

    def _remove(self, known: _Entry) -> None:
        self._add_step(known.mail, known.is_spam, -1)
        self._database.execute("DELETE FROM mails WHERE id = ?", (known.digest,))
        cursor = self._database.execute("DELETE FROM sketches WHERE id = ?", (known.digest,))
        if cursor.rowcount > 0:
            self._has_removed_sketch = True

    def _add_step(self, mail: Message, is_spam: bool, step: int) -> None:
        if is_spam:
            self._steps.append(_Step(mail, spam=step, ham=0))
        else:
            self._steps.append(_Step(mail, spam=0, ham=step))

    def _make_room_for_sketches(self) -> list[_Entry]:
        """Return the labelled mails that join the calibration's sample, and drop those that leave.

        The sample is each class's lowest digests, so it does not depend on the order of learning.
        """
        joining: set[bytes] = set()
        for is_spam in {entry.is_spam for entry in self._labelled.values()}:
            rows = self._database.execute("SELECT id FROM sketches WHERE spam = ?", (is_spam,))
            stored = {digest for (digest,) in rows}
            offered = {each.digest for each in self._labelled.values() if each.is_spam == is_spam}
            ordered = sorted(stored | offered)
            joining |= set(ordered[: store.MAX_SKETCHES]) - stored
            if len(ordered) > store.MAX_SKETCHES:
                query = "DELETE FROM sketches WHERE spam = ? AND id >= ?"
                self._database.execute(query, (is_spam, ordered[store.MAX_SKETCHES]))
        return [self._labelled[digest] for digest in joining]

    def _extract_features(self, sampled: list[_Entry]) -> list[Change]:
        """Store the sketches of the sampled mails, and return the changes to the counts.

        One pass does both, so that no mail is read twice.
        """
        unsketched = {entry.mail: entry for entry in sampled}
        only_sketched = unsketched.keys() - {step.mail for step in self._steps}
        steps = self._steps + [_Step(mail, spam=0, ham=0) for mail in only_sketched]
        changes = []
        all_features = features_of_all([step.mail for step in steps])
        for step, features in zip(steps, all_features, strict=True):
            if entry := unsketched.pop(step.mail, None):
                sketch = _sketch_of(features, mail_count=len(steps))
                row = entry.digest, entry.is_spam, sketch
                self._database.execute("REPLACE INTO sketches VALUES (?, ?, ?)", row)
            if step.spam or step.ham:
                changes.append(Change(b"".join(features), step.spam, step.ham))
        return changes

    def _write_counts(self, changes: list[Change]) -> None:
        """Add the changes to the counts, in bulk if there are enough of them."""
        if len(changes) < _MIN_MAILS_FOR_BULK:
            feature_counts.add_changes(self._database, changes)
            return
        from minrisk.mail import bulk_counts

        bulk_counts.save(self._database, bulk_counts.load(self._database).plus(changes))


def _sketch_of(features: feature_keys.Features, *, mail_count: int) -> bytes:
    """Return a mail's sketch, by the way that is quicker for this many mails."""
    if mail_count < _MIN_MAILS_FOR_BULK:
        return feature_keys.sketch_of(features)
    from minrisk.mail import bulk_counts

    return bulk_counts.sketch_of(features)
