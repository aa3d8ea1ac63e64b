"""`minrisk mail evaluate`: how well the filter would do on your own mail."""

from pathlib import Path
from typing import Any

import click

from minrisk.cli.goals import report_option
from minrisk.cli.mail import options as shared
from minrisk.cli.mail.learn import Labelled, labelled_options
from minrisk.cli.options import flag, json_option, seed_option
from minrisk.cli.output import heading, notice, progress, say, show_json
from minrisk.cli.outputs import check_report
from minrisk.errors import MinriskError
from minrisk.mail.verdict import cheapest_cutoffs


@click.command(cls=Labelled)
@labelled_options
@flag(
    "--folds",
    "Each mail is judged by a filter that learnt the other folds.",
    click.IntRange(2, 100),
    default=5,
)
@shared.cost_options
@seed_option
@report_option
@json_option
def evaluate(
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    report: Path | None,
    force: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Cross-validate the filter on your own sorted mail. The store is not touched.

    \b
    Example:
      minrisk mail evaluate --spam ~/Maildir/.Junk --ham ~/Maildir --report mail.html
    """
    from minrisk.decisions.costs import Costs
    from minrisk.decisions.prices import UNDECIDED
    from minrisk.mail.validation import cross_validate
    from minrisk.report.text import evaluation_lines
    from minrisk.workflows.evaluate import evaluate as judge

    if not spam or not ham:
        raise MinriskError("Give both --spam PATH and --ham PATH.")
    shared.check_paths(spam + ham)
    check_report(report, *map(Path, spam + ham), force=force)
    folds, seed = flags["folds"], flags["seed"]
    lost, missed, unsure = flags["lost_ham_cost"], flags["missed_spam_cost"], flags["unsure_cost"]
    cutoffs = cheapest_cutoffs(lost, missed, unsure)
    with progress("Cross-validating"):
        found = cross_validate(shared.lessons_at(spam), shared.lessons_at(ham), folds, seed)
        verdicts = [cutoffs.label(each) for each in found.probabilities]
        decided = [verdict.replace("unsure", UNDECIDED) for verdict in verdicts]
        costs = Costs({("ham", "spam"): lost, ("spam", "ham"): missed}, reject=unsure)
        e = judge(found.truth, found.probabilities, decided, "spam", costs=costs, seed=seed)
    if found.repeats:
        notice(f"Left out {found.repeats:,} copies of other mails.")
    if found.in_both:
        notice(f"Left out {found.in_both:,} mails that are among both the spam and the ham.")
    pairs = list(zip(found.truth, verdicts))
    errors = {
        "lost_ham": pairs.count(("ham", "spam")),
        "missed_spam": pairs.count(("spam", "ham")),
        "unsure": verdicts.count("unsure"),
    }
    title = f"{len(pairs):,} mails in {folds} folds"
    summary = "Ham lost: {lost_ham:,}. Spam let through: {missed_spam:,}. Unsure: {unsure:,}."
    notes = [summary.format(**errors), "Mail changes, so expect new mail to go somewhat worse."]
    if report:
        from minrisk.report.page import render_report

        render_report(e, "The spam filter", path=report, force=force, subtitle=title, notes=notes)
        notice(f"Wrote the report to {report}.")
    if as_json:
        show_json({"folds": folds, **errors, **e.to_dict()})
        return
    say(title, bold=True)
    say(*evaluation_lines(e.to_dict()))
    heading(" ".join(notes))
