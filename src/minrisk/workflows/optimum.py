"""Rank classifiers by their gap to a known optimum, and exchange rows with other programs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs
from minrisk.errors import MinriskError
from minrisk.export.table_file import write_file
from minrisk.files.kinds import PROBLEM_SAMPLE
from minrisk.files.writing import check_replaceable
from minrisk.notices import Notify
from minrisk.optimum.gap import Gap, decisions_of, fitted_copy, gap_of_predictions, gap_to_optimum
from minrisk.optimum.problem import Problem, fresh_rows, training_rows
from minrisk.optimum.risk import Optimum
from minrisk.reading.cells import open_cells
from minrisk.reading.dialect import Dialect
from minrisk.reading.results import read_decisions, read_numbers
from minrisk.report.optimum import optimum_plots, plane_of
from minrisk.report.page import render
from minrisk.workflows.listener import Listener


def write_samples(
    folder: Path, problem: Problem, n_train: int, n_test: int, seed: int, *, force: bool
) -> None:
    training_path, test_path = folder / "train.csv", folder / "test.csv"
    for path in training_path, test_path:
        check_replaceable(path, PROBLEM_SAMPLE, force=force)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MinriskError(
            f"Cannot make {folder}: {error.strerror}. Choose another path."
        ) from None
    X, y = training_rows(problem, n_train, seed)
    write_file(
        [_frame(X).with_columns(pl.Series("class", y))], training_path, PROBLEM_SAMPLE, force=force
    )
    write_file(
        [_frame(fresh_rows(problem, n_test, seed)[0])], test_path, PROBLEM_SAMPLE, force=force
    )


def _frame(X: Floats) -> pl.DataFrame:
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)})


def _score_file(path: Path, problem: Problem, costs: Costs | None, notify: Notify) -> Gap:
    """The gap of the predictions in a file.

    The file repeats the rows, so that predictions cannot be matched to the wrong sample.
    """
    opened = open_cells([path], Dialect(), notify)
    cells = opened.whole(text=["prediction"])
    reader, every = opened.reader, np.ones(cells.height, bool)

    def block(names: list[str], purpose: str) -> Floats:
        columns = [read_numbers(cells, name, purpose, reader, every) for name in names]
        return np.column_stack(columns)

    X = block([f"x{j}" for j in range(problem.n_columns)], "a column of test.csv")
    names = [f"p_{label}" for label in problem.classes]
    proba = block(names, "a probability") if set(names) & set(cells.columns) else None
    predicted = read_decisions(cells, "prediction", problem.classes, reader, every)
    return gap_of_predictions(problem, X, predicted, proba, costs=costs)


def rank_classifiers(
    name: str,
    problem: Problem,
    makers: Mapping[str, Callable[[], Any]],
    predictions: Sequence[Path],
    report: Path | None,
    listener: Listener,
    *,
    force: bool,
    **trial: Any,
) -> tuple[dict[str, Any], list[str], list[list[str]]]:
    """The result as data, in sentences and as a table. `trial` goes to `gap_to_optimum`."""
    costs, sizes = trial["costs"], trial["n_train"]
    gaps = {str(path): _score_file(path, problem, costs, listener.notify) for path in predictions}
    failures, regions, plane = {}, {}, plane_of(problem) if report else None
    with listener.progress("Fitting", len(makers)) as advance:
        best = problem.bayes_error(costs)
        for label, make in makers.items():
            try:
                gaps[label] = gap_to_optimum(make(), problem, **trial)
                if plane is not None:
                    fitted = fitted_copy(make(), problem, max(sizes), trial["seed"])
                    regions[label] = decisions_of(fitted, problem, plane, costs)[0]
            except (Exception, SystemExit) as error:  # one crash must not lose the others' results
                failures[label] = f"{type(error).__name__}: {error}"[:300]
            advance()
    gaps = dict(sorted(gaps.items(), key=lambda entry: entry[1].value))
    sentences = _sentences(best, gaps, failures, "error" if costs is None else "cost")
    table = _table(gaps, "Error" if costs is None else "Cost")
    if report:
        title = f"The optimum of {Path(name).stem}"
        plots = optimum_plots(problem, costs, gaps, regions)
        render(
            "optimum.html",
            report,
            force=force,
            title=title,
            sentences=sentences,
            table=table,
            plots=plots,
        )
    ranked = [{"name": label} | _plain(gap) for label, gap in gaps.items()]
    result = {"problem": name, "optimum": best, "classifiers": ranked, "failures": failures}
    return result, sentences, table


def _plain(gap: Gap) -> dict[str, Any]:
    fields = {key: value for key, value in asdict(gap).items() if key not in ("optimum", "curve")}
    return fields | ({"curve": [_plain(point) for point in gap.curve]} if gap.curve else {})


def _sentences(
    best: Optimum, gaps: dict[str, Gap], failures: dict[str, str], noun: str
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


def _table(gaps: dict[str, Gap], noun: str) -> list[list[str]]:
    rows = [["Classifier", noun, "Excess", "95% interval", "Disagrees", "Distance"]]
    for label, gap in gaps.items():
        distance = "" if gap.distance is None else f"{gap.distance:.4f}"
        interval = f"{gap.low:.4f} to {gap.high:.4f}"
        error, excess = f"{gap.error:.4f}", f"{gap.value:.4f}"
        rows.append([label, error, excess, interval, f"{gap.disagreement:.1%}", distance])
    return rows
