"""`minrisk mail`, and those of its commands that take mails.

Each imports the filter only when it runs, so that `--help` is instant.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from minrisk.base import formatting
from minrisk.base.errors import MinriskError
from minrisk.base.files.outputs import check_report
from minrisk.cli.mail import store_commands
from minrisk.cli.mail.delivery import TRY_AGAIN, deliver
from minrisk.cli.mail.mail_options import (
    SortedMailCommand,
    cost_options,
    mails_at,
    paths_argument,
    showing_notices,
    sorted_mail_options,
    store_option,
)
from minrisk.cli.options import flag, json_option, report_option, seed_option
from minrisk.cli.printing import heading, notice, progress, say, show, show_json
from minrisk.mail.spam_score import ENOUGH_MAILS

if TYPE_CHECKING:
    from minrisk.mail.clues import Clue, Review

_MIN_SHOWN_EVIDENCE = 0.005  # Less would be printed as 0.00.


@click.group(commands=store_commands.COMMANDS)
def mail() -> None:
    """Filter spam.

    \b
    Example:
      minrisk mail learn --spam ~/Maildir/.Junk --ham ~/Maildir
      minrisk mail check --explain suspicious.eml
    """


@mail.command(cls=SortedMailCommand)
@sorted_mail_options
@store_option
@json_option
def learn(spam: tuple[str, ...], ham: tuple[str, ...], store: str | None, as_json: bool) -> None:
    """Learn spam and ham. A mail counts once, and learning it as the other kind corrects it.

    \b
    Example:
      minrisk mail learn --spam junk.mbox --ham ~/Maildir ~/Maildir/.Archive
      minrisk mail learn --spam < missed.eml
    """
    from minrisk.mail.mail_filter import MailFilter

    if not spam and not ham:
        raise MinriskError("Say what the mails are: --spam PATH, --ham PATH, or both.")
    with showing_notices(), progress("Learning"):
        result = MailFilter(store).learn_sorted(
            spam=mails_at(spam) if spam else None, ham=mails_at(ham) if ham else None
        )
    _tell_of_mails_in_both(result.in_both)
    if as_json:
        learnt = {label: each._asdict() for label, each in result.learnt.items()}
        show_json({"learnt": learnt, "spam": result.spam, "ham": result.ham})
        return
    for label, each in result.learnt.items():
        say(
            f"{label}: {each.new:,} new, {each.moved:,} corrected, {each.unchanged:,} known already"
        )
    say(f"The filter knows {result.spam:,} spam and {result.ham:,} ham.")
    if not result.knows_enough:
        notice(f"It is often unsure until it knows about {ENOUGH_MAILS} of each.")


def _tell_of_mails_in_both(count: int) -> None:
    """Say how many mails were left out for having both labels, if any were."""
    if count:
        notice(f"Left out {count:,} mail(s) that are among both the spam and the ham.")


@mail.command()
@paths_argument
@store_option
@json_option
def forget(paths: tuple[str, ...], store: str | None, as_json: bool) -> None:
    """Undo the learning of the mails at PATH, or on standard input.

    \b
    Example:
      minrisk mail forget mistake.eml
    """
    from minrisk.mail.mail_filter import MailFilter

    with showing_notices():
        result = MailFilter(store, must_exist=True).forget(mails_at(paths))
    summary = f"{result.forgotten:,} forgotten, {result.unchanged:,} not known"
    show(result._asdict(), as_json, summary)


@mail.command()
@paths_argument
@flag("--explain", "Show the words and headers that decided.", is_flag=True)
@cost_options
@store_option
@json_option
def check(
    paths: tuple[str, ...], explain: bool, store: str | None, as_json: bool, **costs: float
) -> None:
    """Print the verdict and the spam probability of each mail at PATH, or on standard input.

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


@mail.command("filter", cls=_DeliveryCommand)
@flag("--learn", "Also learn a new mail by its verdict, unless unsure.", is_flag=True)
@cost_options
@store_option
def filter_(learn: bool, store: str | None, **costs: float) -> None:
    """Copy one mail from standard input to standard output, and add an X-Minrisk header.

    On any failure the mail is copied unchanged, and exit code 75 tells the delivery agent to retry.

    \b
    Example, in .procmailrc:
      :0fw
      | minrisk mail filter --learn
    """
    deliver(store=store, learn=learn, costs=costs)


@mail.command(cls=SortedMailCommand)
@sorted_mail_options
@flag(
    "--folds",
    "Each mail is judged by a filter that learnt the other folds.",
    click.IntRange(2, 100),
    default=5,
)
@cost_options
@seed_option
@report_option
@json_option
def evaluate(
    *,
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    folds: int,
    seed: int,
    report: Path | None,
    force: bool,
    as_json: bool,
    **costs: float,
) -> None:
    """Cross-validate the filter on your own sorted mail. The store is not touched.

    \b
    Example:
      minrisk mail evaluate --spam ~/Maildir/.Junk --ham ~/Maildir --report mail.html
    """
    from minrisk.mail.mail_filter import MailFilter
    from minrisk.output.report.text_tables import evaluation_lines

    if not spam or not ham:
        raise MinriskError("Give both --spam PATH and --ham PATH.")
    check_report(report, *map(Path, spam + ham), force=force)
    spam_filter = MailFilter(must_exist=False, store=None, **costs)
    with showing_notices(), progress("Cross-validating"):
        result = spam_filter.evaluate(
            spam=mails_at(spam), ham=mails_at(ham), folds=folds, seed=seed
        )
    if result.copies:
        notice(f"Left out {result.copies:,} copies of other mails.")
    _tell_of_mails_in_both(result.in_both)

    title = f"{result.mails:,} mails in {result.folds} folds"
    notes = [
        f"Ham lost: {result.lost_ham:,}. Spam let through: {result.missed_spam:,}. "
        f"Unsure: {result.unsure:,}.",
        "Mail changes, so expect new mail to go somewhat worse.",
    ]
    evaluation = result.evaluation
    if report:
        from minrisk.output.report.page import render_report

        render_report(
            evaluation, "The spam filter", path=report, force=force, subtitle=title, notes=notes
        )
        notice(f"Wrote the report to {report}.")
    if as_json:
        errors = {
            "lost_ham": result.lost_ham,
            "missed_spam": result.missed_spam,
            "unsure": result.unsure,
        }
        show_json({"folds": result.folds, **errors, **evaluation.to_dict()})
        return
    say(title, bold=True)
    say(*evaluation_lines(evaluation.figures))
    heading(" ".join(notes))
