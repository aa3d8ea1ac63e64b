"""The work of `minrisk mail filter`: the mail comes out whole, or the exit code says to retry."""

import sys
import warnings
from contextlib import suppress

from minrisk.cli.streams import complain, drop_output, tell, write_all

TRY_AGAIN = 75  # EX_TEMPFAIL, on which delivery agents keep the mail


def deliver(store: str | None, learn: bool, costs: dict[str, float]) -> None:
    raw = stamped = None
    try:
        raw = sys.stdin.buffer.read()
        from minrisk.mail.mail_filter import MailFilter
        from minrisk.mail.store import exists

        spam_filter = MailFilter(store, **costs)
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
