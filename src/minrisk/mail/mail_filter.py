"""The spam filter as a Python class."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from minrisk.errors import MinriskError, quote
from minrisk.mail import judging, learning, verdict
from minrisk.mail import store as stores
from minrisk.mail.message import Message, parse
from minrisk.mail.stamping import stamped

if TYPE_CHECKING:
    from email.message import Message as EmailMessage

    from minrisk.mail.explanation import Clue
    from minrisk.mail.upkeep import Stats

Mail: TypeAlias = "bytes | EmailMessage | os.PathLike[str]"
HEADER = "X-Minrisk"
_WHOLE = str, bytes, bytearray, memoryview, io.IOBase  # iterable, but not over mails


class Verdict(NamedTuple):
    """`label` is "spam", "ham" or "unsure", and `probability` is that of spam."""

    label: str
    probability: float


class MailFilter:
    """A Bayes spam filter. Any number of threads and processes may share its store.

    A mail is bytes, an `email.message.Message`, or a `pathlib.Path`. Where many are taken, a path
    may be an mbox, a Maildir or a folder of files.

    Parameters
    ----------
    store : the store's folder. By default $MINRISK_MAIL_STORE, or else the user's data folder.
    lost_ham_cost, missed_spam_cost, unsure_cost : with a spam probability p, the verdict is the
        cheapest of spam, (1 - p) * lost_ham_cost; ham, p * missed_spam_cost; and unsure.

    Examples
    --------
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
        lost_ham_cost: float = verdict.LOST_HAM_COST,
        missed_spam_cost: float = verdict.MISSED_SPAM_COST,
        unsure_cost: float = verdict.UNSURE_COST,
    ) -> None:
        self.store = os.path.abspath(os.path.expanduser(store or stores.default_folder()))
        self._cutoffs = verdict.cheapest_cutoffs(lost_ham_cost, missed_spam_cost, unsure_cost)

    def __repr__(self) -> str:
        return f"MailFilter({self.store!r})"

    def learn(
        self, mails: "Mail | Iterable[Mail]", label: Literal["spam", "ham"]
    ) -> learning.Learnt:
        """Count each mail once; one that was learnt as the other kind moves."""
        if label not in ("spam", "ham"):
            raise MinriskError(f"The label is {quote(label)}. Give 'spam' or 'ham'.")
        return learning.learn(self.store, _parsed(mails, lessons=True), label == "spam")

    def forget(self, mails: "Mail | Iterable[Mail]") -> learning.Learnt:
        """Undo the learning of each mail: exactly, unless the store was pruned since."""
        return learning.forget(self.store, _parsed(mails))

    def check(self, mail: Mail) -> Verdict:
        """The verdict on one mail."""
        return self._verdict(judging.probability(self.store, parse(_bytes_of(mail))))

    def check_all(self, mails: "Mail | Iterable[Mail]") -> Iterator[Verdict]:
        """The verdict on each mail, in order, and far faster than one by one."""
        return map(self._verdict, judging.probabilities(self.store, _parsed(mails)))

    def explain(self, mail: Mail) -> "list[Clue]":
        """Clues, strongest first, whose `evidence` adds up to log(p / (1 - p))."""
        from minrisk.mail.explanation import explain

        return explain(self.store, parse(_bytes_of(mail)))

    def filter(self, mail: Mail, *, learn: bool = False) -> bytes:
        """The mail with one X-Minrisk header. With `learn`, a new mail is learnt by its verdict."""
        raw = _bytes_of(mail)
        parsed = parse(raw)
        found = self._verdict(judging.probability(self.store, parsed, stores.DELIVERY_SECONDS))
        if learn and not learning.learn_verdict(self.store, parsed, found.label):
            from minrisk.notices import Notice, warn

            warn(Notice("store-busy"))
        del parsed  # it may be large
        value = f"{found.label.capitalize()}, probability={found.probability:.6f}"
        return b"".join(stamped(raw, HEADER, value))

    def stats(self) -> "Stats":
        """How much has been learnt, and what errors to expect under these costs."""
        from minrisk.mail.upkeep import stats_of

        return stats_of(self.store, self._cutoffs)

    def _verdict(self, probability: float) -> Verdict:
        return Verdict(self._cutoffs.label(probability), probability)


def _bytes_of(mail: object) -> bytes:
    if isinstance(mail, bytes | bytearray | memoryview):
        return bytes(mail)
    if hasattr(mail, "as_bytes"):
        try:
            return bytes(mail.as_bytes())
        except UnicodeEncodeError:  # it was parsed from text
            return str(mail).encode(errors="replace")
    if not isinstance(mail, os.PathLike):
        raise MinriskError(
            f"{quote(mail)} is not a mail. Give bytes, an email.message.Message or a pathlib.Path."
        )
    from minrisk.mail.mailboxes import only_mail_at

    return only_mail_at(os.fspath(mail))


def _parsed(mails: object, *, lessons: bool = False) -> Iterator[Message]:
    if isinstance(mails, os.PathLike):
        from minrisk.mail.mailboxes import mails_at, without_deleted

        found = mails_at(os.fspath(mails))
        yield from (parse(each.raw) for each in (without_deleted(found) if lessons else found))
    elif isinstance(mails, _WHOLE) or hasattr(mails, "as_bytes") or not isinstance(mails, Iterable):
        yield parse(_bytes_of(mails))
    else:
        for mail in mails:
            yield from _parsed(mail, lessons=lessons)
