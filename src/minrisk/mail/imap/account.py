"""The public class for an IMAP account, which the command uses as any program does."""

import copy
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from minrisk.base.errors import MinriskError, quote
from minrisk.base.extras import require_extra
from minrisk.base.messages import refusal
from minrisk.mail import store
from minrisk.mail.imap.address import parse_address
from minrisk.mail.imap.folders import find_layout
from minrisk.mail.imap.journal import open_journal
from minrisk.mail.imap.sorting import ImapPass, Progress, Sorter
from minrisk.mail.mail_filter import MailFilter

PASSWORD_VARIABLE = "MINRISK_IMAP_PASSWORD"

# The pause before reconnecting doubles from the first of these to the second.
_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 900

_KEYWORD = re.compile(r"[$\w.-]+", re.ASCII)

Secret = str | Callable[[], str]


class ImapAccount:
    """An IMAP account whose spam a `MailFilter` files. It needs the extra `imap`.

    The first pass learns from the junk folder and the inbox's read mail, and moves nothing. Later
    ones learn from the user's moves into and out of junk, file new spam, and flag unsure mail.

    Args:
        url: `imaps://USER@HOST[:PORT]`. Plain `imap://` is allowed only on loopback.
        spam_filter: The filter, with its store and its costs. By default `MailFilter()`.
        password: The password, or a function that returns it for each connection. By default
            $MINRISK_IMAP_PASSWORD.
        token: An OAuth access token in place of the password, or a function that returns one.
        junk: The junk folder's name. By default the one that the server marks as such.
        trash: The trash folder's name, if the server does not mark it and the name is unusual.
        unsure_flag: The keyword that unsure mail gets, in place of the flag that all clients show.

    >>> import minrisk
    >>> minrisk.ImapAccount("imaps://ann@mail.example.org", password=lambda: "secret")
    ImapAccount('imaps://ann@mail.example.org')
    """

    def __init__(
        self,
        url: str,
        spam_filter: MailFilter | None = None,
        *,
        password: Secret | None = None,
        token: Secret | None = None,
        junk: str | None = None,
        trash: str | None = None,
        unsure_flag: str | None = None,
    ) -> None:
        self._address = parse_address(url)
        require_extra("IMAP", "imap", "imapclient")
        if password is not None and token is not None:
            raise MinriskError("Both a password and a token are given. Keep one.")
        if unsure_flag is not None and not _KEYWORD.fullmatch(unsure_flag):
            raise MinriskError(
                f"{quote(unsure_flag)} is not an IMAP keyword. Give one like $Unsure."
            )
        self._url = url
        self._filter = spam_filter or MailFilter()
        self._is_token = token is not None
        self._secret = token if self._is_token else password
        self._junk = junk
        self._trash = trash
        self._unsure_flag = unsure_flag or "\\Flagged"

    def __repr__(self) -> str:
        return f"ImapAccount({self._url!r})"

    def sort(self, *, dry_run: bool = False, progress: Progress | None = None) -> ImapPass:
        """Make one pass. A dry run changes nothing, neither on the server nor in the store.

        In the first run, `progress` gets a folder's name, the mails read so far, and their total.
        """
        with self._working_filter(dry_run) as spam_filter:
            (result,) = self._passes(spam_filter, dry_run, progress, watching=False)
        return result

    def watch(
        self,
        *,
        dry_run: bool = False,
        progress: Progress | None = None,
        on_retry: Callable[[MinriskError, float], None] | None = None,
    ) -> Iterator[ImapPass]:
        """Yield a pass whenever the inbox changes, and at least every five minutes, without end.

        After a failure it reconnects, and `on_retry` gets the error and the pause in seconds. Until
        one pass has succeeded, any error but a failed connection is raised.
        """
        from minrisk.mail.imap.server import ConnectionLostError

        has_worked = False
        pause = _FIRST_PAUSE_SECONDS
        with self._working_filter(dry_run) as spam_filter:
            while True:
                try:
                    passes = self._passes(spam_filter, dry_run, progress, watching=True)
                    for earlier_passes, result in enumerate(passes):
                        has_worked = True
                        if earlier_passes:  # Waiting works too, so the connection is sound.
                            pause = _FIRST_PAUSE_SECONDS
                        yield result
                except MinriskError as error:
                    if not has_worked and not isinstance(error, ConnectionLostError):
                        raise
                    if on_retry:
                        on_retry(error, pause)
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _passes(
        self, spam_filter: MailFilter, dry_run: bool, progress: Progress | None, *, watching: bool
    ) -> Iterator[ImapPass]:
        """Yield the passes of one connection."""
        from minrisk.mail.imap.server import connect

        with (
            open_journal(self._journal_path(spam_filter)) as journal,
            connect(self._address, self._read_secret(), is_token=self._is_token) as server,
        ):
            while True:
                sorter = Sorter(
                    server,
                    journal,
                    spam_filter,
                    find_layout(server.folders(), junk=self._junk, trash=self._trash),
                    unsure_flag=self._unsure_flag,
                    dry_run=dry_run,
                    progress=progress,
                )
                result = sorter.run()
                if result.stats:  # A dry run has worked in a temporary copy of the store.
                    result = replace(result, stats=replace(result.stats, store=self._filter.store))
                yield result
                if not watching:
                    return
                server.wait(sorter.positions)

    def _read_secret(self) -> str:
        """Return the password or the token."""
        secret = self._secret() if callable(self._secret) else self._secret
        if secret is None:
            secret = os.environ.get(PASSWORD_VARIABLE)
        if not secret:
            raise refusal(
                "There is no password. Give {--password-command} or set {variable}.",
                variable=PASSWORD_VARIABLE,
            )
        if re.search("[\0\r\n\ud800-\udfff]", secret):
            raise MinriskError("The password is not one line of text. Check where it comes from.")
        return secret

    def _journal_path(self, spam_filter: MailFilter) -> Path:
        """Return the file of this account's journal, in the filter's folder."""
        name = sha256(self._address.identity().encode()).hexdigest()[:16]
        return Path(spam_filter.store, f"imap-{name}.sqlite")

    @contextmanager
    def _working_filter(self, dry_run: bool) -> Iterator[MailFilter]:
        """Yield the filter to work with: this one under a lock, or a copy for a dry run."""
        journal = self._journal_path(self._filter)
        with ExitStack() as stack:
            spam_filter = self._filter
            try:
                has_store = store.exists(self._filter.store)
                if dry_run:
                    spam_filter = copy.copy(self._filter)
                    spam_filter.store = stack.enter_context(TemporaryDirectory(prefix="minrisk-"))
                    if has_store:
                        spam_filter.restore(self._filter.dump_lines())
                    if has_store and journal.exists():
                        with open_journal(journal) as original:
                            original.copy_to(self._journal_path(spam_filter))
                elif not has_store:  # A new store has to learn the account from its start.
                    for outdated in journal.parent.glob("imap-*.sqlite"):
                        outdated.unlink()
                store.ensure(spam_filter.store)
                if not dry_run:
                    stack.enter_context(FileLock(journal.with_suffix(".lock"), timeout=0))
            except Timeout:
                raise MinriskError(
                    "Another minrisk is filtering this account. Stop it, or let it finish."
                ) from None
            except OSError as error:
                raise MinriskError(
                    f"Cannot write {error.filename}: {error.strerror}. Check its folder."
                ) from error
            yield spam_filter
