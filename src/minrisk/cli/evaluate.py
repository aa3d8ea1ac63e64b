"""`minrisk evaluate`: judge any classifier by a file of its scores or decisions."""

from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.cli import options as shared
from minrisk.cli.costs import cost_options, given_costs
from minrisk.cli.goals import at_most_one, goal_options, report_option
from minrisk.cli.output import heading, notice, progress, say, show_json
from minrisk.cli.reading import table_command
from minrisk.cli.rows_to_judge import Rows, read_rows
from minrisk.errors import MinriskError, listed, quote

if TYPE_CHECKING:
    from minrisk.evaluation.evaluation import Evaluation
    from minrisk.evaluation.thresholds import Threshold
    from minrisk.tables.labels import Label


@table_command
@click.argument("file", type=shared.FILE, required=False)
@click.option(
    "--truth",
    multiple=True,
    metavar="COLUMN",
    help="The true labels. Repeat it for several raters.",
)
@click.option(
    "--vote-share",
    metavar="COLUMN",
    help="In place of --truth: the positive class's share of the votes.",
)
@click.option(
    "--score",
    multiple=True,
    metavar="COLUMN",
    help="Scores, higher for the positive class. Repeat it to compare classifiers, or to give "
    "a p_<class> column for every class.",
)
@click.option(
    "--predicted",
    multiple=True,
    metavar="COLUMN",
    help="Decisions. Repeat it to compare classifiers.",
)
@click.option("--weight", metavar="COLUMN", help="How many rows each row stands for.")
@click.option("--counts", type=float, nargs=4, metavar="TP FP TN FN", help="In place of a FILE.")
@goal_options
@click.option("--threshold", type=float, help="Flag scores of at least this.  [default: 0.5]")
@click.option(
    "--best",
    type=click.Choice(["cost", "youden"]),
    help="Set the threshold with the least cost, or the best recall + specificity.",
)
@cost_options
@click.option(
    "--interval",
    type=click.Choice(["wilson", "exact"]),
    default="wilson",
    show_default=True,
    help="The interval of proportions.",
)
@shared.seed_option
@report_option
@shared.json_option
def evaluate(file: Path | None, report: Path | None, as_json: bool, **flags: Any) -> None:
    """Judge any classifier by a FILE of true labels and its scores or decisions.

    \b
    Example:
      minrisk evaluate results.csv --truth outcome --score p_bad --positive bad --report r.html
      minrisk evaluate --counts 45 101 849 5
    """
    from minrisk.report.figures import figures_of

    shared.check_output(report, file, flags["costs_file"])
    _check_flags(file, flags)
    with progress("Evaluating"):
        rows = (
            read_rows(file, flags)
            if file
            else Rows(
                {"counts": dict(zip(("tp", "fp", "tn", "fn"), flags["counts"]))}, {"counts": {}}
            )
        )
        judged = {name: _judge(rows, given, flags) for name, given in rows.classifiers.items()}
        beta = flags["beta"] or 1.0
        results = [
            {"name": name, **figures_of(e, beta), "chosen": chosen and _describe(chosen)}
            for name, (e, chosen) in judged.items()
        ]
        comparisons = _comparisons(rows, flags)
        if report:
            from minrisk.report.page import render_report

            name, (first, chosen) = next(iter(judged.items()))
            notes = [str(chosen)] * bool(chosen) + [each["summary"] for each in comparisons]
            title = f"Evaluation of {name}" + (f" in {file.name}" if file else "")
            render_report(first, title, path=report, notes=notes, beta=beta)
            notice(f"Wrote the report on {name} to {report}.")
    for name, (e, chosen) in judged.items():
        _notice_doubts(name, e, chosen)
        if len(rows.classes) > len(e.classes):
            rest = [label for label in rows.classes if label != e.positive]
            notice(f"{name} tells {quote(e.positive)} from the rest: {listed(rest)} count as one.")
    result = {"classifiers": results, "comparisons": comparisons}
    show_json(result) if as_json else _show(result, [e for e, _ in judged.values()])


def _check_flags(file: Path | None, flags: dict[str, Any]) -> None:
    names = "min_precision", "min_recall", "beta", "best", "threshold"
    goal = at_most_one(**{name: flags[name] for name in names})
    columns = any(flags[name] for name in ("truth", "vote_share", "score", "predicted", "weight"))
    if bool(file) == bool(flags["counts"]) or (flags["counts"] and columns):
        raise MinriskError("Give either a FILE and its columns, or --counts.")
    if not file and (given := set(flags["dialect"].given()) - {"decimal"}):
        raise MinriskError(f"--{min(given).replace('_', '-')} is for a FILE. Leave it out.")
    if file and bool(flags["truth"]) == bool(flags["vote_share"]):
        raise MinriskError("Name the true labels with --truth, or else give --vote-share.")
    if file and not (flags["score"] or flags["predicted"]):
        raise MinriskError("There is nothing to judge. Name a column with --score or --predicted.")
    if goal not in (None, "--beta") and (flags["predicted"] or not flags["score"]):
        raise MinriskError(f"{goal} sets a threshold. Give it with --score, and no --predicted.")


def _positive(rows: Rows, flags: dict[str, Any]) -> "Label | None":
    from minrisk.tables.targets import typed_label

    return None if flags["positive"] is None else typed_label(flags["positive"], rows.classes)


def _judge(
    rows: Rows, given: dict[str, Any], flags: dict[str, Any]
) -> "tuple[Evaluation, Threshold | None]":
    from minrisk.evaluation.evaluate import evaluate
    from minrisk.evaluation.thresholds import choose_threshold

    positive, threshold, chosen = _positive(rows, flags), flags["threshold"], None
    named = tuple(dict.fromkeys(label for cost in flags["amounts"] for label in cost[:2]))
    classes = rows.classes or named or ("negative", "positive")
    costs = given_costs(
        flags["amounts"],
        flags["costs_file"],
        flags["reject_cost"],
        classes,
        flags["dialect"].decimal,
    )
    goal = {name: flags[name] for name in ("min_precision", "min_recall", "beta") if flags[name]}
    if flags["best"]:
        goal = {"youden": True} if flags["best"] == "youden" else {"costs": costs or {}}
    if goal and given.keys() == {"scores"}:
        if "truth" not in rows.common:
            raise MinriskError(
                "A threshold is chosen on true labels. Give --truth, or a --threshold."
            )
        if flags["min_precision"] or flags["min_recall"]:
            goal["confidence"] = flags["confidence"]
        chosen = choose_threshold(**rows.common, **given, positive=positive, **goal)
        threshold = chosen.threshold
    options = {name: flags[name] for name in ("confidence", "interval", "seed")}
    threshold = 0.5 if threshold is None else threshold
    return evaluate(
        **rows.common, **given, positive=positive, threshold=threshold, costs=costs, **options
    ), chosen


def _notice_doubts(name: str, e: "Evaluation", chosen: "Threshold | None") -> None:
    if chosen and chosen.threshold is None:
        notice(f"No threshold on {name} keeps the promise, so its figures are those at 0.5.")
    others = {f"p_{label}": label for label in e.classes if label != e.positive}
    if name in others and e.threshold is not None:
        notice(
            f"Column {quote(name)} is taken as the score for {quote(e.positive)}. If it is the "
            f"probability of {quote(others[name])}, name that class with --positive."
        )


def _describe(chosen: "Threshold") -> dict[str, Any]:
    names = "goal", "threshold", "best_promise", "more_rows"
    return {name: getattr(chosen, name) for name in names} | {"summary": str(chosen)}


def _comparisons(rows: Rows, flags: dict[str, Any]) -> list[dict[str, Any]]:
    from minrisk.evaluation.compare import compare

    if len(rows.classifiers) > 1 and (flags["vote_share"] or len(flags["truth"]) > 1):
        notice("The classifiers are not tested against each other: that needs one label a row.")
        return []
    found = []
    for (a, first), (b, second) in combinations(rows.classifiers.items(), 2):
        both = {f"{k}_a": v for k, v in first.items()} | {f"{k}_b": v for k, v in second.items()}
        result = compare(
            **rows.common, **both, positive=_positive(rows, flags), confidence=flags["confidence"]
        )
        test = "AUC, by DeLong's test" if result.test == "delong" else "accuracy, by McNemar's test"
        found.append(
            {
                "a": a,
                "b": b,
                "test": result.test,
                "difference": result.difference.to_dict(),
                "p_value": result.p_value,
                "summary": f"{a} minus {b} in {test}: {result.difference}, p = "
                f"{result.p_value:.3g}.",
            }
        )
    return found


def _show(result: dict[str, Any], evaluations: "list[Evaluation]") -> None:
    from minrisk.report.sweep import threshold_text
    from minrisk.report.text import count, evaluation_lines

    for number, (figures, e) in enumerate(zip(result["classifiers"], evaluations)):
        cut = f", flagging scores of at least {text}" if (text := threshold_text(e)) else ""
        title = f"{figures['name']}: {count(figures['rows'])} rows{cut}"
        heading(title) if number else say(title, bold=True)
        for line in evaluation_lines(figures):
            say(line)
        if figures["chosen"]:
            heading(figures["chosen"]["summary"])
    if result["comparisons"]:
        heading("Paired comparisons")
    for comparison in result["comparisons"]:
        say(f"  {comparison['summary']}")
