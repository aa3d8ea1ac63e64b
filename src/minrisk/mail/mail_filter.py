"""The spam filter's public class, which the commands use as any program does.

A delivery imports this module, so whatever filtering one mail does not need is imported late.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import tee
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from minrisk.base.errors import MinriskError, quote
from minrisk.mail import classifying, learning, skipped_lessons, spam_score
from minrisk.mail import store as stores
from minrisk.mail.learning import Learnt, LearntSorted
from minrisk.mail.message import parse, stamped
from minrisk.mail.spam_score import Label, MailCosts

if TYPE_CHECKING:
    from email.message import Message as EmailMessage

    from minrisk.mail.clues import Clue, Review
    from minrisk.mail.held_out import MailEvaluation
    from minrisk.mail.mailboxes import MailSource
    from minrisk.mail.upkeep import LineSource, MailStats

Mail: TypeAlias = "bytes | EmailMessage | os.PathLike[str]"
Mails: TypeAlias = "Mail | Iterable[Mail]"

_FIELD_NAME = "X-Minrisk"
_NOT_LEARNT = " (not learnt: run minrisk mail stats)"


class Verdict(NamedTuple):
    """The filter's verdict on one mail.

    Attributes:
        label: "spam", "ham" or "unsure".
        probability: The probability that the mail is spam.
    """

    label: Label
    probability: float


class MailFilter:
    """A Bayes spam filter. Any number of threads and processes may share its store.

    A mail is bytes, an `email.message.Message`, or a `pathlib.Path`. Where many are taken, a path
    may be an mbox, a Maildir or a folder of files, and a warning names what is left out of it.

    With a spam probability p, the verdict is the cheapest of three. Spam costs
    (1 - p) * lost_ham_cost, ham costs p * missed_spam_cost, and unsure costs unsure_cost.

    Args:
        store: The store's folder. By default $MINRISK_MAIL_STORE, or else the user's data folder.
        lost_ham_cost: The cost of a good mail in the spam folder.
        missed_spam_cost: The cost of a spam in the inbox.
        unsure_cost: The cost of looking at a mail yourself.
        must_exist: Refuse a folder that has no store. Otherwise the first learning makes one.

    >>> import minrisk, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> spam_filter = minrisk.MailFilter(folder.name)
    >>> offers = [b"Subject: Cheap pills\\n\\nBuy %d now, free shipping" % n for n in range(25)]
    >>> notes = [b"Subject: Minutes\\n\\nThe team met in room %d today" % n for n in range(25)]
    >>> spam_filter.learn(offers, "spam").new, spam_filter.learn(notes, "ham").new
    (25, 25)
    >>> spam_filter.check(b"Subject: Pills\\n\\nFree shipping, buy now").label
    'spam'
    >>> folder.cleanup()
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        lost_ham_cost: float = spam_score.DEFAULT_LOST_HAM_COST,
        missed_spam_cost: float = spam_score.DEFAULT_MISSED_SPAM_COST,
        unsure_cost: float = spam_score.DEFAULT_UNSURE_COST,
        must_exist: bool = False,
    ) -> None:
        self.store = os.path.abspath(os.path.expanduser(store or stores.default_folder()))
        self._costs = MailCosts(lost_ham_cost, missed_spam_cost, unsure_cost)
        self._cutoffs = self._costs.cutoffs()
        if must_exist:
            stores.require(self.store)

    def __repr__(self) -> str:
        return f"MailFilter({self.store!r})"

    def learn(self, mails: Mails, label: Literal["spam", "ham"]) -> Learnt:
        """Count each mail once. One that was learnt as the other class moves."""
        if label not in ("spam", "ham"):
            raise MinriskError(f"The label is {quote(label)}. Give 'spam' or 'ham'.")
        messages = _source(mails).undeleted_messages()
        return learning.learn(self.store, messages, is_spam=label == "spam")

    def learn_sorted(
        self, *, spam: "Mails | None" = None, ham: "Mails | None" = None
    ) -> LearntSorted:
        """Learn spam and ham together. A mail that is among both is left out."""
        spam_source = None if spam is None else _source(spam)
        ham_source = None if ham is None else _source(ham)
        return learning.learn_sorted(self.store, spam_source, ham_source)

    def forget(self, mails: Mails) -> Learnt:
        """Undo the learning of each mail. That is exact, unless the store was pruned since."""
        return learning.forget(self.store, _source(mails).messages())

    def check(self, mail: Mail) -> Verdict:
        """Return the verdict on one mail."""
        return self._verdict(classifying.probability(self.store, parse(_bytes_of(mail))))

    def check_all(self, mails: Mails) -> Iterator[Verdict]:
        """Yield the verdict on each mail, in order, and far faster than one by one."""
        return map(self._verdict, classifying.probabilities(self.store, _source(mails).messages()))

    def review(self, mails: Mails, *, explain: bool = False) -> "Iterator[Review]":
        """Yield each mail's path with its verdict, and with its clues if `explain` is set."""
        from minrisk.mail.clues import Review

        raw_mails, ahead = tee(_source(mails).raw_mails())
        verdicts = self.check_all(mail.raw for mail in ahead)
        for mail, verdict in zip(raw_mails, verdicts):
            yield Review(
                mail=mail.name,
                label=verdict.label,
                probability=verdict.probability,
                clues=self.explain(mail.raw) if explain else [],
            )

    def explain(self, mail: Mail) -> "list[Clue]":
        """Return the clues, strongest first. Their `evidence` adds up to log(p / (1 - p))."""
        from minrisk.mail.clues import explain

        return explain(self.store, parse(_bytes_of(mail)))

    def filter(self, mail: Mail, *, learn: bool = False) -> bytes:
        """Return the mail with one X-Minrisk field. `learn` learns a new mail by its verdict."""
        raw = _bytes_of(mail)
        message = parse(raw)
        timeout = stores.DELIVERY_TIMEOUT_SECONDS
        verdict = self._verdict(classifying.probability(self.store, message, timeout))
        value = f"{verdict.label.capitalize()}, probability={verdict.probability:.6f}"
        if learn and (error := learning.learn_verdict(self.store, message, verdict.label)):
            from minrisk.base.notices import Notice, warn

            if isinstance(error, stores.StoreBusyError):
                warn(Notice("store-busy"))
            else:
                warn(Notice("lesson-skipped", cause=skipped_lessons.cause_of(error)))
                value += _NOT_LEARNT
        del message  # It may be large.
        return b"".join(stamped(raw, _FIELD_NAME, value))

    def evaluate(
        self, *, spam: Mails, ham: Mails, folds: int = 5, seed: int = 0
    ) -> "MailEvaluation":
        """Test a new filter with these costs on sorted mail, by date. The store is not touched."""
        from minrisk.mail.held_out import cross_validate

        spam_source = _source(spam)
        ham_source = _source(ham)
        spam_source.check_separate_from(ham_source)
        return cross_validate(
            spam_source.undeleted_messages(),
            ham_source.undeleted_messages(),
            self._costs,
            folds=folds,
            seed=seed,
        )

    def stats(self) -> "MailStats":
        """Return how much has been learnt, and the errors of a backtest under these costs."""
        from minrisk.mail.upkeep import stats_of

        return stats_of(self.store, self._cutoffs)

    def prune(
        self, *, min_count: int = 2, older_than: int | None = None
    ) -> "tuple[MailStats, MailStats]":
        """Drop the features that fewer than `min_count` mails have. Return stats before and after.

        `older_than` also drops the headers of mails that were learnt by their verdict that many
        days ago. They stay counted, but can no longer be forgotten or moved.
        """
        from minrisk.mail.upkeep import prune

        stores.require(self.store)
        before = self.stats()
        prune(self.store, min_count=min_count, older_than=older_than)
        return before, self.stats()

    def dump(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the whole store to a private file. Only `force` replaces one that is not a dump."""
        from minrisk.mail.upkeep import dump_to_file

        stores.require(self.store)
        dump_to_file(self.store, path, force=force)

    def dump_lines(self) -> Iterator[bytes]:
        """Yield the lines that `dump` would write."""
        from minrisk.mail.upkeep import dump_lines

        stores.require(self.store)
        return dump_lines(self.store)

    def restore(self, source: "LineSource", *, replace: bool = False) -> "MailStats":
        """Make the store from a dump's path or lines. Only `replace` discards what it knows."""
        from minrisk.mail.upkeep import restore

        restore(self.store, source, replace=replace)
        return self.stats()

    def import_word_list(self, source: "LineSource") -> "MailStats":
        """Start from bogofilter's word list, given as the path or the lines of `bogoutil -d`."""
        from minrisk.mail.upkeep import import_word_list

        import_word_list(self.store, source)
        return self.stats()

    def _verdict(self, probability: float) -> Verdict:
        return Verdict(self._cutoffs.label(probability), probability)


def _source(mails: Mails) -> "MailSource":
    """Return the reader of these mails, which is imported only when it is needed."""
    from minrisk.mail.mailboxes import MailSource

    return MailSource(mails)


def _bytes_of(mail: Mail) -> bytes:
    """Return one mail's bytes. A delivery gives bytes, and so never imports `mailboxes`."""
    if isinstance(mail, bytes):
        return mail
    from minrisk.mail.mailboxes import bytes_of

    return bytes_of(mail)
