"""`minrisk mail evaluate`: cross-validate the filter on sorted mail."""

from pathlib import Path

import click

from minrisk.base.errors import MinriskError
from minrisk.base.files.writing import check_report
from minrisk.cli.mail.mail_options import (
    SortedMailCommand,
    cost_options,
    mails_at,
    sorted_mail_options,
)
from minrisk.cli.mail.mail_printing import showing_notices, tell_of_mails_in_both
from minrisk.cli.options import flag, json_option, report_option, seed_option
from minrisk.cli.printing import heading, notice, progress, say, say_wrapped, show_json


@click.command(cls=SortedMailCommand)
@sorted_mail_options
@flag(
    "--folds",
    "The number of folds. They follow the mails' dates, or are shuffled if the mails have none.",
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
    tell_of_mails_in_both(result.in_both)

    title = f"{result.mails:,} mails in {result.folds} folds"
    if result.in_date_order:
        title += ", in date order"
        caveat = (
            "Each fold was judged by earlier mail alone, so the oldest mails were only learnt. "
            "A new kind of spam can get through far more often."
        )
    else:
        caveat = "Too few mails have dates to test in their order, so expect new mail to go worse."
    notes = [
        f"Ham lost: {result.lost_ham:,}. Spam let through: {result.missed_spam:,}. "
        f"Unsure: {result.unsure:,}.",
        "Precision, recall and accuracy leave the unsure mails out.",
        caveat,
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
        design = {"folds": result.folds, "in_date_order": result.in_date_order}
        show_json({**design, **errors, **evaluation.to_dict()})
        return
    say(title, bold=True)
    say(*evaluation_lines(evaluation.figures))
    heading(notes[0])
    say_wrapped(" ".join(notes[1:]))
