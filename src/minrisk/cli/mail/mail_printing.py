"""Print what several `minrisk mail` commands have to say."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from minrisk.base import formatting
from minrisk.cli.printing import notice, say, show_json

if TYPE_CHECKING:
    from minrisk.mail.upkeep import MailStats

_STEADY_MAILS = 200  # With fewer tested mails of a kind, the stated errors come with a caution.


@contextmanager
def showing_notices() -> Iterator[None]:
    """Print each warning that the filter gives in the block as a note."""
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: notice(str(message))
        yield


def tell_of_mails_in_both(count: int) -> None:
    """Say how many mails were left out for having both labels, if any were."""
    if count:
        notice(f"Left out {count:,} mail(s) that are among both the spam and the ham.")


def show_stats(stats: "MailStats", as_json: bool) -> None:
    """Print what the store holds."""
    if as_json:
        show_json(stats)
        return
    say(f"Store     {stats.store} ({formatting.megabytes(stats.size_bytes)})")
    say(f"Learnt    {stats.spam:,} spam and {stats.ham:,} ham; {stats.automatic:,} automatically")
    say(f"Features  {stats.features:,}")
    if stats.imported_spam or stats.imported_ham:
        say(f"Imported  a word list of {stats.imported_spam:,} spam and {stats.imported_ham:,} ham")
    if stats.not_learning:
        say(f"Fault     The last delivery could not learn. {stats.not_learning}")
    expected = stats.expected
    if not (expected["spam"] and expected["ham"]):
        say("Expect    unknown until you have it learn both kinds; mail that it knows will do")
        return
    tested = "the later mail" if expected["in_date_order"] else "mail like that learnt"
    say(
        f"Expect    with spam from {formatting.number(stats.spam_cutoff)} and ham up to "
        f"{formatting.number(stats.ham_cutoff)}, as on {tested}:"
    )
    _show_errors("ham lost", expected["lost_ham"], expected["unsure_ham"], total=expected["ham"])
    _show_errors(
        "spam let through", expected["missed_spam"], expected["unsure_spam"], total=expected["spam"]
    )
    if expected["in_date_order"] and min(expected["spam"], expected["ham"]) < _STEADY_MAILS:
        say("          So few mails cover few kinds, and new mail may go much worse.")


def _show_errors(error: str, wrong: int, unsure: int, *, total: int) -> None:
    """Print the shares of one label's mails that were wrong, and that were unsure."""
    say(
        f"          {formatting.percent(wrong / total, decimals=1)} of {error} "
        f"({wrong:,} of {total:,}), and {formatting.percent(unsure / total, decimals=1)} unsure"
    )
