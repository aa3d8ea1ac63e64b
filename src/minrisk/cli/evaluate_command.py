"""`minrisk evaluate`: judge any classifier by a file of its scores or decisions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.base.files.writing import check_report
from minrisk.cli import options as shared
from minrisk.cli.options import (
    FILE,
    by_option,
    cost_options,
    costs_from,
    flag,
    goal_options,
    report_option,
    table_command,
)
from minrisk.cli.printing import (
    heading,
    listener,
    notice,
    progress,
    say,
    show_comparison,
    show_json,
    show_sections,
)

if TYPE_CHECKING:
    from minrisk.evaluation.judged import Judged


@table_command
@click.argument("file", type=FILE, required=False)
@flag("--truth COLUMN", "The true labels. Repeat it for several raters.", multiple=True)
@flag("--vote-share COLUMN", "In place of --truth: the positive class's share of the votes.")
@flag(
    "--score COLUMN",
    "Scores, higher for the positive class. Repeat it to compare classifiers with the first, "
    "or to give a p_<class> column for every class.",
    multiple=True,
)
@flag("--lower-is-positive", "Lower scores mean the positive class.", is_flag=True)
@flag(
    "--predicted COLUMN",
    "Decisions. Repeat it to compare classifiers with the first.",
    multiple=True,
)
@flag(
    "--weight COLUMN",
    "How many rows each row stands for. Fractional weights are taken as survey weights.",
)
@flag(
    "--survey-weights",
    "Take whole weights as survey weights too, so that they do not narrow the intervals.",
    is_flag=True,
)
@flag(
    "--group COLUMN",
    "Each row's group, such as its customer. Intervals and promises then count groups.",
)
@by_option
@flag(
    "--counts TP FP TN FN",
    "The four cells of a confusion matrix, in place of a FILE.",
    float,
    nargs=4,
)
@goal_options
@flag(
    "--threshold",
    "Flag scores of at least this. By default, any costs decide, or else the threshold that a "
    "sample was drawn for. Otherwise probabilities are cut at 0.5, and other scores so that as "
    "many rows are flagged as are positive.",
    float,
)
@flag(
    "--best",
    "Set the threshold with the least cost, or the best recall + specificity.",
    ["cost", "youden"],
)
@cost_options
@shared.prior_option
@flag(
    "--interval",
    "The method of the intervals. exact uses Clopper-Pearson for proportions, and delong uses "
    "DeLong's interval for the AUC.",
    ["wilson", "exact", "delong"],
    default="wilson",
)
@shared.seed_option
@shared.details_option
@report_option
@shared.json_option
def evaluate(
    file: Path | None, report: Path | None, force: bool, as_json: bool, details: bool, **flags: Any
) -> None:
    """Judge any classifier by a FILE of true labels and its scores or decisions.

    \b
    Example:
      minrisk evaluate results.csv --truth outcome --score p_bad --positive bad --report r.html
      minrisk evaluate --counts 45 101 849 5
    """
    from minrisk.evaluation.evaluate_file import EvaluateOptions, evaluate_file

    costs = costs_from(flags)
    check_report(report, file, costs.path, force=force)
    with progress("Evaluating"):
        judged = evaluate_file(file, EvaluateOptions(costs=costs, **flags), listener().notify)
        result = judged.to_dict()  # The figures are computed here, under the progress bar.
        if report:
            judged.write_report(report, file, force=force)
            notice(f"Wrote the report to {report}.")
    if as_json:
        show_json(result)
    else:
        _show(judged, details=details)


def _show(judged: "Judged", *, details: bool) -> None:
    """Print each classifier's figures, and then the paired tests and the verdict."""
    from minrisk.output.report.business_tables import business_sections
    from minrisk.output.report.details_text import details_sections
    from minrisk.output.report.figure_words import rows_in_words
    from minrisk.output.report.sweep import flagged_scores
    from minrisk.output.report.text_tables import evaluation_lines

    for number, classifier in enumerate(judged.classifiers):
        figures = classifier.evaluation.figures
        title = f"{classifier.title}: {rows_in_words(figures)}"
        if figures.groups:
            title += f" in {figures.groups:,} groups"
        if flagged := flagged_scores(classifier.evaluation):
            verb = "deciding at highest" if figures.positive is None else "flagging"
            title += f", {verb} scores of {flagged}"
        if number:
            say("")
        say(title, bold=True)
        say(*evaluation_lines(figures))
        if details:
            show_sections(details_sections(classifier.evaluation))
        show_sections(business_sections(figures).values())
        if classifier.chosen:
            heading(classifier.chosen.worded(flags=True))
    if judged.pair_lines:
        heading("Paired comparisons")
    for line in judged.pair_lines:
        say(f"  {line}")
    if judged.verdict:
        show_comparison(judged.verdict)
