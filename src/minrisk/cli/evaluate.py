"""`minrisk evaluate`: judge any classifier by a file of its scores or decisions."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.cli import options as shared
from minrisk.cli.costs import cost_options, given_costs
from minrisk.cli.goals import at_most_one, goal_options, report_option
from minrisk.cli.output import heading, notice, progress, say, show_json
from minrisk.errors import MinriskError

if TYPE_CHECKING:
    from minrisk.evaluation.evaluation import Evaluation
    from minrisk.evaluation.thresholds import Threshold
    from minrisk.tables.labels import Label


@click.command()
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
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the bootstrap.")
@shared.decimal_option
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
            _read(file, flags)
            if file
            else _Rows(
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
    (show_json if as_json else _show)({"classifiers": results, "comparisons": comparisons})


@dataclass(frozen=True)
class _Rows:
    """The arguments of `evaluate` that all classifiers share, and each one's own."""

    common: dict[str, Any]
    classifiers: dict[str, dict[str, Any]]
    classes: "tuple[Label, ...]" = ()


def _check_flags(file: Path | None, flags: dict[str, Any]) -> None:
    names = "min_precision", "min_recall", "beta", "best", "threshold"
    goal = at_most_one(**{name: flags[name] for name in names})
    columns = any(flags[name] for name in ("truth", "vote_share", "score", "predicted", "weight"))
    if bool(file) == bool(flags["counts"]) or (flags["counts"] and columns):
        raise MinriskError("Give either a FILE and its columns, or --counts.")
    if file and bool(flags["truth"]) == bool(flags["vote_share"]):
        raise MinriskError("Name the true labels with --truth, or else give --vote-share.")
    if file and not (flags["score"] or flags["predicted"]):
        raise MinriskError("There is nothing to judge. Name a column with --score or --predicted.")
    if goal not in (None, "--beta") and (flags["predicted"] or not flags["score"]):
        raise MinriskError(f"{goal} sets a threshold. Give it with --score, and no --predicted.")


def _read(file: Path, flags: dict[str, Any]) -> _Rows:
    import numpy as np

    from minrisk.tables.read import read_cells
    from minrisk.tables.results import read_decisions, read_numbers, read_votes
    from minrisk.tables.values import ValueReader

    cells = read_cells(file, notice)
    reader, kept = ValueReader.of(cells, flags["decimal"], notice), np.ones(cells.height, bool)
    classes: tuple[Label, ...]
    if flags["truth"]:
        votes, classes = read_votes(cells, flags["truth"], notice)
        kept = np.not_equal(votes, np.array(None)).any(axis=1)
        if len(flags["truth"]) > 1 and not kept.all():
            notice(
                f"{np.count_nonzero(~kept):,} row(s) have no vote. They are left out, and "
                "not numbered."
            )
        common = {"truth": votes[kept] if votes.shape[1] > 1 else np.array(votes[kept, 0].tolist())}
    else:
        common = {"vote_share": read_numbers(cells, flags["vote_share"], "the votes", reader, kept)}
        classes = (
            (0, 1)
            if flags["positive"] in (None, "1")
            else (f"not {flags['positive']}", flags["positive"])
        )
    if flags["weight"]:
        common["sample_weight"] = read_numbers(cells, flags["weight"], "the weights", reader, kept)
    scores = {
        name: read_numbers(cells, name, "the scores", reader, kept) for name in flags["score"]
    }
    if set(scores) == set(by_class := [f"p_{label}" for label in classes]):
        scores = {"probabilities": np.column_stack([scores[name] for name in by_class])}
    decisions = {name: read_decisions(cells, name, classes, kept) for name in flags["predicted"]}
    if scores and decisions:
        if len(scores) > 1 or len(decisions) > 1:
            raise MinriskError("To compare classifiers, give only --score or only --predicted.")
        both = {"scores": scores.popitem()[1], "predicted": decisions.popitem()[1]}
        return _Rows(common, {flags["predicted"][0]: both}, classes)
    key = "scores" if scores else "predicted"
    return _Rows(common, {name: {key: own} for name, own in (scores or decisions).items()}, classes)


def _positive(rows: _Rows, flags: dict[str, Any]) -> "Label | None":
    return (
        None if flags["positive"] is None else shared.typed_label(flags["positive"], rows.classes)
    )


def _judge(
    rows: _Rows, given: dict[str, Any], flags: dict[str, Any]
) -> "tuple[Evaluation, Threshold | None]":
    from minrisk.evaluation.evaluate import evaluate
    from minrisk.evaluation.thresholds import choose_threshold

    positive, threshold, chosen = _positive(rows, flags), flags["threshold"], None
    named = tuple(dict.fromkeys(label for cost in flags["amounts"] for label in cost[:2]))
    classes = rows.classes or named or ("negative", "positive")
    costs = given_costs(
        flags["amounts"], flags["costs_file"], flags["reject_cost"], classes, flags["decimal"]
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


def _describe(chosen: "Threshold") -> dict[str, Any]:
    names = "goal", "threshold", "best_promise", "more_rows"
    return {name: getattr(chosen, name) for name in names} | {"summary": str(chosen)}


def _comparisons(rows: _Rows, flags: dict[str, Any]) -> list[dict[str, Any]]:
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
                "{result.p_value:.3g}.",
            }
        )
    return found


def _show(result: dict[str, Any]) -> None:
    from minrisk.report.text import count, evaluation_lines

    for number, figures in enumerate(result["classifiers"]):
        cut = (
            ""
            if figures["threshold"] is None
            else f", flagging scores of at least {figures['threshold']:.6g}"
        )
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
