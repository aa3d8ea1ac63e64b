"""Print what several `minrisk mail` commands have to say."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from minrisk.base import formatting
from minrisk.cli.printing import notice, say, show_json
from minrisk.mail.spam_score import ENOUGH_MAILS, MIN_BACKTEST_MAILS

if TYPE_CHECKING:
    from minrisk.mail.upkeep import MailStats

_INDENT = " " * 10  # The width of the labels of `show_stats`.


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


def tell_of_too_few_mails() -> None:
    """Say that the filter has not learnt enough yet."""
    notice(
        f"The filter needs both spam and ham, and is often unsure until it knows about "
        f"{ENOUGH_MAILS} of each."
    )


def show_stats(stats: "MailStats", as_json: bool) -> None:
    """Print what the store holds, and its backtest."""
    if as_json:
        show_json(stats)
        return
    say(f"Store     {stats.store} ({formatting.megabytes(stats.size_bytes)})")
    learnt = f"{stats.spam:,} spam and {stats.ham:,} ham"
    if stats.automatic:
        learnt += f", {stats.automatic:,} of them from the filter's own verdicts"
    say(f"Learnt    {learnt}")
    say(f"Features  {stats.features:,}")
    if stats.imported_spam or stats.imported_ham:
        say(f"Imported  a word list of {stats.imported_spam:,} spam and {stats.imported_ham:,} ham")
    if stats.not_learning:
        say(f"Fault     The last delivery could not learn. {stats.not_learning}")
    say(
        f"Verdicts  spam from a probability of {formatting.number(stats.spam_cutoff)}, and ham up "
        f"to {formatting.number(stats.ham_cutoff)}"
    )
    _show_backtest(stats)


def _show_backtest(stats: "MailStats") -> None:
    """Print the error rates on the later mail, or else what is needed to measure them."""
    counts = stats.expected
    if not counts["is_sufficient"]:
        needed = 2 * MIN_BACKTEST_MAILS  # The earlier half is only learnt.
        say(f"Backtest  none: it needs about {needed} dated mails of each class, labelled by you")
        if stats.spam and stats.ham and not (counts["spam"] and counts["ham"]):
            say(f"{_INDENT}To label mail that the filter already knows, learn it again.")
        return
    say("Backtest  on the later half of your labelled mail, judged by the earlier mail:")
    _show_errors("ham lost", counts["lost_ham"], counts["unsure_ham"], total=counts["ham"])
    _show_errors(
        "spam let through", counts["missed_spam"], counts["unsure_spam"], total=counts["spam"]
    )
    say(f"{_INDENT}These are past rates. A new kind of spam can get through far more often.")


def _show_errors(error: str, wrong: int, unsure: int, *, total: int) -> None:
    """Print the shares of one label's mails that were wrong, and that were unsure."""
    say(
        f"{_INDENT}{formatting.percent(wrong / total, decimals=1)} of {error} "
        f"({wrong:,} of {total:,}), and {formatting.percent(unsure / total, decimals=1)} unsure"
    )
