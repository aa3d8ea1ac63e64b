"""`minrisk mail check` and `filter`: give the verdict on mails."""

from typing import TYPE_CHECKING

import click

from minrisk.base import formatting
from minrisk.cli.mail.delivery import TRY_AGAIN, deliver
from minrisk.cli.mail.mail_options import cost_options, mails_at, paths_argument, store_option
from minrisk.cli.mail.mail_printing import showing_notices
from minrisk.cli.options import flag, json_option
from minrisk.cli.printing import say, show_json

if TYPE_CHECKING:
    from minrisk.mail.clues import Clue, Review

_MIN_SHOWN_EVIDENCE = 0.005  # Less would be printed as 0.00.


@click.command()
@paths_argument
@flag("--explain", "Show the words and headers that decided.", is_flag=True)
@cost_options
@store_option
@json_option
def check(
    paths: tuple[str, ...], explain: bool, store: str | None, as_json: bool, **costs: float
) -> None:
    """Print the verdict on each mail.

    Each mail at PATH, or on standard input, gets a line with its spam probability.

    \b
    Example:
      minrisk mail check --explain suspicious.eml
      minrisk mail check ~/Maildir | grep ^spam
    """
    from minrisk.mail.mail_filter import MailFilter

    spam_filter = MailFilter(store, must_exist=True, **costs)
    with showing_notices():
        reviews = spam_filter.review(mails_at(paths), explain=explain)
        if as_json:
            show_json({"mails": [_review_as_json(review, explain) for review in reviews]})
            return
        for review in reviews:
            probability = formatting.probability(review.probability)
            say(f"{review.label:<6} {probability} {_name_of(review)}", bold=explain)
            if explain:
                _show_clues(review.clues)


def _name_of(review: "Review") -> str:
    """Return the mail's path, with any bytes that are not valid text escaped."""
    return review.mail.encode(errors="backslashreplace").decode()


def _review_as_json(review: "Review", with_clues: bool) -> dict[str, object]:
    """Return what `--json` prints of one reviewed mail."""
    from minrisk.mail.clues import SHOWN_CLUES

    result = {"mail": _name_of(review), "label": review.label, "probability": review.probability}
    if with_clues:
        result["clues"] = review.clues[:SHOWN_CLUES]
    return result


def _show_clues(clues: "list[Clue]") -> None:
    """Print the strongest clues, the sums of the others on each side, and the total."""
    from minrisk.mail.clues import SHOWN_CLUES

    if not clues:
        say("  No clues: the filter must first learn both spam and ham.")
        return
    shown = [clue for clue in clues[:SHOWN_CLUES] if abs(clue.evidence) >= _MIN_SHOWN_EVIDENCE]
    rows = [(clue.evidence, f"{clue.place:<16} {clue.text}".rstrip()) for clue in shown]
    weaker = [clue.evidence for clue in clues[len(shown) :]]
    for_spam = [evidence for evidence in weaker if evidence > 0]
    for_ham = [evidence for evidence in weaker if evidence < 0]
    rows += [(sum(side), f"{len(side):,} weaker clues") for side in (for_spam, for_ham) if side]
    for evidence, text in rows:
        say(f"  {formatting.signed(evidence):>6} {'spam' if evidence > 0 else 'ham':<4}  {text}")
    total = sum(evidence for evidence, _ in rows)
    say(f"  {formatting.signed(total):>6} in all, as the log-odds of spam")


class _DeliveryCommand(click.Command):
    """A command on whose misuse the delivery agent must keep the mail, and not bounce it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(TRY_AGAIN)


@click.command("filter", cls=_DeliveryCommand)
@flag("--learn", "Also learn a new mail by its verdict, unless unsure.", is_flag=True)
@cost_options
@store_option
def filter_(learn: bool, store: str | None, **costs: float) -> None:
    """Add the verdict to a mail during delivery.

    The mail is copied from standard input to standard output, with an X-Minrisk header. On any
    failure it is copied unchanged, and exit code 75 tells the delivery agent to retry.

    \b
    Example, in .procmailrc:
      :0fw
      | minrisk mail filter --learn
    """
    deliver(store=store, learn=learn, costs=costs)
