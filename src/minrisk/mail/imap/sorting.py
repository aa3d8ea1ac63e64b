"""One pass over an account: learn from the user's moves, then file and flag the new mail.

A pass may be interrupted at any moment, and two rules let the next one finish it. A mail is learnt
before the journal records that, since learning it twice counts once. A change on the server is
recorded as a plan before it is made, so that the filter's own move is never taken for the user's.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notice, warn
from minrisk.mail import skipped_lessons, store
from minrisk.mail.forwarded import attached_mails
from minrisk.mail.imap.folders import INBOX, Layout
from minrisk.mail.imap.journal import Journal, Role, key_of
from minrisk.mail.mail_filter import MailFilter, Verdict
from minrisk.mail.message import parse
from minrisk.mail.mime import field_text
from minrisk.mail.spam_score import Label

if TYPE_CHECKING:
    from minrisk.mail.imap.server import Fetched, Position, Server
    from minrisk.mail.upkeep import MailStats

Progress = Callable[[str, int, int], None]
"""Takes a folder's name, how many of its new mails have been read, and how many there are."""

# These flags show that a user or a mail program has dealt with the mail. A read mail may have been
# dragged to the inbox, or rescued from junk before any pass saw it there.
_HANDLED_FLAGS = {"\\seen", "\\answered", "\\draft", "$notjunk", "notjunk", "nonjunk"}


@dataclass(frozen=True)
class PreviewedMail:
    """A new mail that a dry run would file or flag.

    Attributes:
        label: "spam" if it would be filed, and "unsure" if it would be flagged.
        probability: The probability that it is spam.
        sender, subject: Its From and Subject fields, decoded.
    """

    label: Label
    probability: float
    sender: str
    subject: str


@dataclass(frozen=True)
class ImapPass:
    """What one pass over an IMAP account did, or would have done in a dry run.

    Attributes:
        junk: The junk folder's name.
        is_first: Whether this was the first run, which only learns.
        learnt_spam, learnt_ham: How many mails were learnt, or corrected, as each class.
        checked: How many new mails were judged.
        filed: How many mails were moved to the junk folder.
        flagged: How many were flagged as unsure.
        stats: After the first run, the `MailStats` of the store. Otherwise None.
        preview: In a dry run, the new mails that would be filed or flagged. Each has a `label`, a
            `probability`, a `sender` and a `subject`.
    """

    junk: str
    is_first: bool
    learnt_spam: int
    learnt_ham: int
    checked: int
    filed: int
    flagged: int
    stats: "MailStats | None"
    preview: tuple[PreviewedMail, ...] = ()


class Sorter:
    """The work of one pass. After `run`, `positions` has where each folder stood when read."""

    def __init__(
        self,
        server: "Server",
        journal: Journal,
        spam_filter: MailFilter,
        layout: Layout,
        *,
        unsure_flag: str,
        dry_run: bool,
        progress: Progress | None,
    ) -> None:
        self._server = server
        self._journal = journal
        self._filter = spam_filter
        self._layout = layout
        self._unsure_flag = unsure_flag
        self._dry_run = dry_run
        self._progress = progress
        self._is_first = not journal.is_taught()
        self._counts = Counter[str]()
        # The mails that this pass has judged. A second copy of one has not come back from junk.
        self._judged: set[bytes] = set()
        self._preview: list[PreviewedMail] = []
        self._cannot_learn = False
        self.positions: dict[str, Position] = {}

    def run(self) -> ImapPass:
        """Make the pass."""
        self._read_junk()
        self._read_inbox()
        self._learn_returned()
        self._learn_departed()
        self._carry_out_plans()
        stats = None
        if self._is_first:
            for folder in self._layout.wanted:
                if position := self._server.position(folder):
                    self._journal.set_mark(folder, position.validity, position.next_uid)
            stats = self._filter.stats()
            self._journal.set_taught()
        self._journal.commit()
        return ImapPass(
            junk=self._layout.junk,
            is_first=self._is_first,
            learnt_spam=self._counts["spam"],
            learnt_ham=self._counts["ham"],
            checked=self._counts["checked"],
            filed=self._counts["filed"],
            flagged=self._counts["flagged"],
            stats=stats,
            preview=tuple(self._preview),
        )

    def _arrivals(self, role: Role, folder: str) -> Iterator[list[tuple[bytes, "Fetched"]]]:
        """Yield batches of the mails that came to the folder, with their keys.

        A batch is committed when the caller has dealt with it, and asks for the next.
        """
        position = self._server.open(folder)
        self.positions[folder] = position
        self._journal.set_folder(role, folder, position.validity)
        present = self._server.uids()
        known = self._journal.uids(role)
        self._journal.remove_copies(role, known - present)
        unknown = sorted(present - known)
        done = 0
        for batch in self._server.batches(unknown):
            arrivals = []
            for mail in batch:
                key = key_of(mail.raw)
                if self._journal.add_copy(role, mail.uid, key, mail.size):
                    arrivals.append((key, mail))
            yield arrivals
            self._journal.commit()
            done += len(batch)
            if self._progress and self._is_first:
                self._progress(folder, done, len(unknown))
        self._journal.end_renumbering(role)
        self._journal.commit()

    def _read_junk(self) -> None:
        """Learn what came to the junk folder as spam, unless the filter put it there."""
        for arrivals in self._arrivals("junk", self._layout.junk):
            lessons = []
            for key, mail in arrivals:
                if self._journal.status(key) in ("filing", "junk"):
                    self._journal.set_status(key, "junk")
                else:
                    lessons.append((key, mail))
            is_learnt = self._learn([mail.raw for _, mail in lessons], "spam")
            for key, mail in lessons:
                if is_learnt:
                    self._journal.set_status(key, "junk")
                else:  # The next pass reads it again, and it is never judged meanwhile.
                    self._journal.set_status(key, "kept")
                    self._journal.unsee("junk", mail.uid)

    def _read_inbox(self) -> None:
        """Judge the mails that were never seen, and note those that came back from junk."""
        for arrivals in self._arrivals("inbox", INBOX):
            new = []
            for key, mail in arrivals:
                status = self._journal.status(key)
                if status is None:
                    self._journal.set_status(key, "kept")
                    new.append((key, mail))
                elif status != "kept" and key not in self._judged:
                    self._journal.drop_plan(key)
                    self._journal.set_status(key, "returning")
            if self._is_first:
                read = [mail.raw for _, mail in new if "\\seen" in mail.flags]
                # A mail that only forwards others may be a report of spam, so it is not learnt.
                self._learn([raw for raw in read if not attached_mails(parse(raw))], "ham")
            else:
                self._judge(new)

    def _judge(self, mails: list[tuple[bytes, "Fetched"]]) -> None:
        """Plan to file the spam among these mails, and to flag the unsure ones."""
        mails = [(key, mail) for key, mail in mails if not mail.flags & _HANDLED_FLAGS]
        if not mails:
            return
        with store.transaction(self._filter.store) as database:
            knows_both = store.rarer_class_size(database) > 0
        verdicts = list(self._filter.check_all([mail.raw for _, mail in mails]))
        for (key, mail), verdict in zip(mails, verdicts, strict=True):
            self._judged.add(key)
            if verdict.label == "ham" or not knows_both:
                continue
            if verdict.label == "spam":
                self._journal.set_status(key, "filing")
                self._journal.plan("file", key, mail.uid)
            else:
                self._journal.plan("flag", key, mail.uid)
            if self._dry_run:
                self._preview.append(_previewed(mail.raw, verdict))
        self._counts["checked"] += len(mails)

    def _learn_returned(self) -> None:
        """Learn the mails that the user moved from junk to the inbox, which is still open."""
        for batch in self._server.batches(self._journal.returned()):
            self._learn_rescued(batch)

    def _learn_departed(self) -> None:
        """Look for the mails that left junk among what is new in the folders of wanted mail."""
        departed = self._journal.departures()
        sizes = set(departed.values())
        for folder in self._layout.wanted if departed else []:
            position = self._server.position(folder)
            if position is None:
                continue
            start = self._journal.mark(folder, position.validity)
            if start >= position.next_uid:
                continue
            self._server.open(folder)
            new = sorted(uid for uid in self._server.uids() if uid >= start)
            candidates = [uid for uid, size in self._server.sizes(new) if size in sizes]
            for batch in self._server.batches(candidates):
                self._learn_rescued([mail for mail in batch if key_of(mail.raw) in departed])
            if self._cannot_learn:
                return  # The next pass searches again.
            self._journal.set_mark(folder, position.validity, position.next_uid)
        self._journal.drop_departures()
        self._journal.commit()

    def _learn_rescued(self, mails: list["Fetched"]) -> None:
        """Learn mails that the user took out of junk as ham, and never move them again."""
        if not self._learn([mail.raw for mail in mails], "ham"):
            return
        for mail in mails:
            key = key_of(mail.raw)
            self._journal.set_status(key, "kept")
            self._journal.drop_plan(key)
        self._journal.commit()

    def _learn(self, mails: list[bytes], label: Literal["spam", "ham"]) -> bool:
        """Learn the mails, and return whether that worked. A failure does not stop the filing."""
        if not mails:
            return True
        if self._cannot_learn:
            return False
        try:
            learnt = self._filter.learn(mails, label)
        except MinriskError as error:
            if self._is_first:
                raise
            warn(Notice("moves-put-off", cause=skipped_lessons.cause_of(error)))
            self._cannot_learn = True
            return False
        self._counts[label] += learnt.new + learnt.moved
        return True

    def _carry_out_plans(self) -> None:
        """Flag and file what this pass has planned, and what an interrupted one has left."""
        to_flag = self._journal.plans("flag")
        to_file = self._journal.plans("file")
        if self._dry_run:
            self._counts.update(flagged=len(to_flag), filed=len(to_file))
            for plan in to_flag + to_file:
                self._journal.keep_if_unfiled(plan.key)
            return
        if not (to_flag or to_file) or not self._open_inbox_to_write():
            return

        present = self._server.uids()
        unsure = [plan.uid for plan in to_flag if plan.uid in present]
        self._server.add_flag(unsure, self._unsure_flag)
        self._counts["flagged"] = len(unsure)
        for plan in to_flag:
            self._journal.drop_plan(plan.key)
        self._journal.commit()
        if not to_file:
            return

        waiting = [plan for plan in to_file if plan.uid in present]
        uncopied = [plan for plan in waiting if self._journal.status(plan.key) == "filing"]
        self._server.transfer([plan.uid for plan in uncopied], self._layout.junk)
        self._read_junk()
        # An original goes only when the same mail has been read back from the junk folder.
        arrived = [plan for plan in to_file if self._journal.holds("junk", plan.key)]
        moved = set(uncopied) if self._server.can_move else set()
        if originals := [plan.uid for plan in arrived if plan not in moved]:
            if not self._open_inbox_to_write():
                return
            self._server.remove_originals(originals)
        self._counts["filed"] = len(set(waiting).intersection(arrived))
        expected_in_junk = {*waiting, *arrived}
        for plan in to_file:
            if plan in expected_in_junk:
                self._journal.drop_plan(plan.key)
            else:  # The user moved it away first, so any later move to junk is theirs too.
                self._journal.keep_if_unfiled(plan.key)

    def _open_inbox_to_write(self) -> bool:
        """Open the inbox, and return whether the UIDs in the plans still mean the same mails."""
        return self._server.open(INBOX, write=True).validity == self.positions[INBOX].validity


def _previewed(raw: bytes, verdict: Verdict) -> PreviewedMail:
    """Return the verdict, with the fields by which the user can recognise the mail."""
    mail = parse(raw)
    return PreviewedMail(
        label=verdict.label,
        probability=verdict.probability,
        sender=field_text(mail, b"from"),
        subject=field_text(mail, b"subject"),
    )
