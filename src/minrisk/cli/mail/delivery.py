"""Run `minrisk mail filter`: the mail comes out whole, or the exit code says to try again."""

import sys
import warnings
from contextlib import suppress

from minrisk.cli.streams import complain, drop_output, tell, write_all

TRY_AGAIN = 75  # This is EX_TEMPFAIL, on which delivery agents keep the mail.


def deliver(*, store: str | None, learn: bool, costs: dict[str, float]) -> None:
    """Copy the mail from standard input to standard output, with the verdict in its header.

    `costs` has `MailFilter`'s arguments by name. On a failure the mail is copied unchanged.
    """
    raw = None
    stamped = None
    try:
        raw = sys.stdin.buffer.read()
        # Even a broken installation must not lose the mail, so the imports are in here.
        from minrisk.mail.mail_filter import MailFilter
        from minrisk.mail.store import exists

        spam_filter = MailFilter(store, must_exist=False, **costs)
        if not exists(spam_filter.store):
            tell(f"Note: There is no mail store in {spam_filter.store}, so all mail is Unsure.")
        warnings.showwarning = lambda message, *_, **__: tell(f"Note: {message}")
        stamped = spam_filter.filter(raw, learn=learn)
        write_all(sys.stdout.buffer, stamped)
    except (Exception, KeyboardInterrupt) as error:
        complain(error)
        if raw and stamped is None:
            with suppress(OSError):
                write_all(sys.stdout.buffer, raw)
        drop_output()
        sys.exit(TRY_AGAIN)
