"""`minrisk mail check` and `filter`."""

from itertools import tee
from typing import TYPE_CHECKING

import click

from minrisk.cli.mail import options as shared
from minrisk.cli.mail.delivery import TRY_AGAIN, deliver
from minrisk.cli.options import flag, json_option
from minrisk.cli.output import say, show_json

if TYPE_CHECKING:
    from minrisk.mail.explanation import Clue


@click.command()
@click.argument("paths", type=shared.MAILS, nargs=-1, metavar="[PATH]...")
@flag("--explain", "Show the words and headers that decided.", is_flag=True)
@shared.cost_options
@shared.store_option
@json_option
def check(paths: tuple[str, ...], explain: bool, store: str, as_json: bool, **costs: float) -> None:
    """Print the verdict and the spam probability of each mail at PATH, or on standard input.

    \b
    Example:
      minrisk mail check --explain suspicious.eml
      minrisk mail check ~/Maildir | grep ^spam
    """
    from minrisk.mail.explanation import SHOWN_CLUES
    from minrisk.mail.mail_filter import MailFilter

    spam_filter = MailFilter(store, **costs)
    shared.require_store(store)
    shared.check_paths(paths or "-")
    mails, ahead = tee(shared.found_at(paths or "-"))
    results = []
    for found, verdict in zip(mails, spam_filter.check_all(each.raw for each in ahead)):
        name = found.name.encode(errors="backslashreplace").decode()
        result = {"mail": name, **verdict._asdict()}
        clues = spam_filter.explain(found.raw) if explain else []
        if as_json:
            results.append(result | ({"clues": clues[:SHOWN_CLUES]} if explain else {}))
            continue
        say(f"{verdict.label:<6} {verdict.probability:.6f} {name}", bold=explain)
        if explain:
            _show_clues(clues, SHOWN_CLUES)
    if as_json:
        show_json({"mails": results})


def _show_clues(clues: "list[Clue]", most: int) -> None:
    shown = [clue for clue in clues[:most] if abs(clue.evidence) >= 0.005]
    rest = clues[len(shown) :]
    rows = [(clue.evidence, f"{clue.place:<16} {clue.text}".rstrip()) for clue in shown]
    for spam in True, False:
        if others := [clue.evidence for clue in rest if (clue.evidence > 0) == spam]:
            rows.append((sum(others), f"{len(others):,} weaker clues"))
    for evidence, text in rows:
        say(f"  {evidence:+6.2f} {'spam' if evidence > 0 else 'ham':<4}  {text}")
    if rows:
        say(f"  {sum(evidence for evidence, _ in rows):+6.2f} in all, as the log-odds of spam")
    else:
        say("  No clues: the filter must first learn both spam and ham.")


class _InDelivery(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(TRY_AGAIN)


@click.command("filter", cls=_InDelivery)
@flag("--learn", "Also learn a new mail by its verdict, unless unsure.", is_flag=True)
@shared.cost_options
@shared.store_option
def filter_(learn: bool, store: str, **costs: float) -> None:
    """Copy one mail from standard input to standard output, and add an X-Minrisk header.

    On any failure the mail is copied unchanged, and exit code 75 tells the delivery agent to retry.

    \b
    Example, in .procmailrc:
      :0fw
      | minrisk mail filter --learn
    """
    deliver(store, learn, costs)
