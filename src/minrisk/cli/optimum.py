"""`minrisk optimum`: rank classifiers by their gap to the optimum of a known problem."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minrisk.cli import options as shared
from minrisk.cli.costs import cost_options, given_costs
from minrisk.cli.goals import report_option
from minrisk.cli.output import notice, progress, say, show_json, show_table
from minrisk.errors import MinriskError

if TYPE_CHECKING:
    from minrisk.optimum.gap import Gap
    from minrisk.optimum.risk import Optimum


@click.command()
@click.argument("name", metavar="PROBLEM")
@click.option(
    "--classifier",
    "classifiers",
    multiple=True,
    metavar="MODULE:CLASS",
    help="Also rank this classifier, made without arguments.",
)
@click.option(
    "--n-train",
    "sizes",
    type=click.IntRange(2),
    multiple=True,
    metavar="N",
    help="Training rows. Repeat it for a learning curve.  "
    "[default: 5000; with a report also 100, 300 and 1000]",
)
@click.option(
    "--n-test",
    type=click.IntRange(2),
    default=50_000,
    show_default=True,
    metavar="N",
    help="Test rows.",
)
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    metavar="N",
    help="Training samples of each size.",
)
@cost_options
@click.option(
    "--write-sample",
    type=shared.FILE,
    metavar="FOLDER",
    help="Only write train.csv and test.csv there, for another program.",
)
@click.option(
    "--predictions",
    type=shared.FILE,
    multiple=True,
    help="Also rank a copy of test.csv with the column prediction, and perhaps p_<class>.",
)
@shared.seed_option
@report_option
@shared.json_option
def optimum(
    name: str,
    classifiers: tuple[str, ...],
    sizes: tuple[int, ...],
    n_test: int,
    repeats: int,
    amounts: tuple[tuple[str, str, float], ...],
    costs_file: Path | None,
    reject_cost: float | None,
    write_sample: Path | None,
    predictions: tuple[Path, ...],
    seed: int,
    report: Path | None,
    as_json: bool,
) -> None:
    """Rank classifiers by their gap to the best possible one on a PROBLEM.

    PROBLEM is a .toml file, or one of flowers, xor, twonorm, ringnorm, ringnorm-delve, threenorm,
    waveform, led7, fukunaga-i-i, fukunaga-i-4i and fukunaga-i-lambda.

    \b
    Example:
      minrisk optimum flowers --classifier sklearn.svm:SVC --report flowers.html
    """
    from minrisk.cli import contest
    from minrisk.optimum.gap import decisions_of, fitted_copy, gap_to_optimum
    from minrisk.optimum.named import NAMED
    from minrisk.optimum.problem import Problem
    from minrisk.report.optimum import plane_of, write_optimum_report

    is_file = name not in NAMED and (name.lower().endswith(".toml") or Path(name).is_file())
    problem = Problem.from_toml(name) if is_file else Problem.named(name)
    shared.check_output(report, Path(name), costs_file, *predictions)
    costs = given_costs(amounts, costs_file, reject_cost, problem.classes, None)
    if write_sample:
        if classifiers or predictions or report or costs or len(sizes) > 1:
            raise MinriskError(
                "--write-sample only writes one sample. Rank classifiers in a second call."
            )
        contest.write_samples(write_sample, problem, max(sizes, default=5000), n_test, seed)
        notice(f"Wrote train.csv and test.csv to {write_sample}.")
        if as_json:
            show_json({"output": str(write_sample)})
        return
    sizes = sizes or ((100, 300, 1000, 5000) if report else (5000,))
    makers = contest.our_models() | {given: contest.find_classifier(given) for given in classifiers}
    gaps = {str(path): contest.score_file(path, problem, costs) for path in predictions}
    failures, regions, plane = {}, {}, plane_of(problem) if report else None
    # What another library prints must not mix with the results.
    with progress("Fitting", len(makers)) as advance, redirect_stdout(sys.stderr):
        best = problem.bayes_error(costs)
        for label, make in makers.items():
            try:
                gaps[label] = gap_to_optimum(
                    make(), problem, sizes, seed, costs=costs, repeats=repeats, n_test=n_test
                )
                if plane is not None:
                    fitted = fitted_copy(make(), problem, max(sizes), seed)
                    regions[label] = decisions_of(fitted, problem, plane, costs)[0]
            except (Exception, SystemExit) as error:  # one crash must not lose the others' results
                failures[label] = f"{type(error).__name__}: {error}"[:300]
            advance()
    gaps = dict(sorted(gaps.items(), key=lambda entry: entry[1].value))
    sentences = _sentences(best, gaps, failures, "error" if costs is None else "cost")
    table = _table(gaps, "Error" if costs is None else "Cost")
    if report:
        write_optimum_report(
            report,
            f"The optimum of {Path(name).stem}",
            sentences,
            table,
            problem,
            costs,
            gaps,
            regions,
        )
        notice(f"Wrote the report to {report}.")
    if as_json:
        ranked = [{"name": label} | _plain(gap) for label, gap in gaps.items()]
        show_json({"problem": name, "optimum": best, "classifiers": ranked, "failures": failures})
        return
    say(sentences[0], bold=True)
    for sentence in [*sentences[1:], ""]:
        say(sentence)
    show_table(table[0], table[1:], "<>>>>>")


def _plain(gap: "Gap") -> dict[str, Any]:
    fields = {key: value for key, value in asdict(gap).items() if key not in ("optimum", "curve")}
    return fields | ({"curve": [_plain(point) for point in gap.curve]} if gap.curve else {})


def _sentences(
    best: "Optimum", gaps: "dict[str, Gap]", failures: dict[str, str], noun: str
) -> list[str]:
    how = f"standard error {best.standard_error:.1g}" if best.method == "monte carlo" else "exact"
    sentences = [
        f"The Bayes {'error' if noun == 'error' else 'risk'} is {best.value:.6f} ({best.method}, "
        f"{how}): no classifier can have a lower mean {noun}."
    ]
    for label, gap in list(gaps.items())[:1]:
        # Nobody here knows what a file of predictions was trained on.
        rows = f"With {gap.n_train:,} training rows, " if gap.n_train else ""
        sentences.append(f"{rows}{label} comes nearest: {gap.value:.4f} above that.")
    return sentences + [f"{label} failed: {cause}" for label, cause in failures.items()]


def _table(gaps: "dict[str, Gap]", noun: str) -> list[list[str]]:
    rows = [["Classifier", noun, "Excess", "95% interval", "Disagrees", "Distance"]]
    for label, gap in gaps.items():
        distance = "" if gap.distance is None else f"{gap.distance:.4f}"
        interval = f"{gap.low:.4f} to {gap.high:.4f}"
        rows.append(
            [
                label,
                f"{gap.error:.4f}",
                f"{gap.value:.4f}",
                interval,
                f"{gap.disagreement:.1%}",
                distance,
            ]
        )
    return rows
