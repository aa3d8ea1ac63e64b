"""Rank several classifiers by their gap to the optimum of one known problem."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.base.notices import Notify
from minrisk.data.reading.cells import open_cells
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.targets import read_decisions, read_numbers
from minrisk.decisions.costs import Costs
from minrisk.evaluation.optimum.gap import (
    Classifier,
    Gap,
    fitted_copy,
    gap_of_predictions,
    gap_to_optimum,
    predictions_of,
)
from minrisk.evaluation.optimum.problem import (
    Problem,
)
from minrisk.evaluation.optimum.risk import Optimum

# The error of a classifier that crashed is cut to this many characters.
_LONGEST_FAILURE = 300


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    """Several classifiers on one problem.

    Attributes:
        name: The problem's name, or the path of its file.
        gaps: Each classifier's gap, the smallest first.
        failures: The error of each classifier that crashed.
    """

    name: str
    problem: Problem
    costs: Costs | None
    optimum: Optimum
    gaps: dict[str, Gap]
    failures: dict[str, str]

    def to_dict(self) -> dict[str, object]:
        """Return the ranking as `--json` prints it."""
        return {
            "problem": self.name,
            "optimum": self.optimum,
            "classifiers": [{"name": name, **_figures_of(gap)} for name, gap in self.gaps.items()],
            "failures": self.failures,
        }


def _figures_of(gap: Gap) -> dict[str, object]:
    """Return a gap's attributes, without the optimum that all gaps share."""
    figures = {name: value for name, value in vars(gap).items() if name not in ("optimum", "curve")}
    if gap.curve:
        figures["curve"] = [_figures_of(point) for point in gap.curve]
    return figures


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A problem, and how classifiers are trained and tested on it, as for `gap_to_optimum`."""

    name: str
    problem: Problem
    costs: Costs | None
    training_sizes: tuple[int, ...]
    n_test: int
    repeats: int
    seed: int


def rank_classifiers(
    experiment: Experiment,
    factories: Mapping[str, Callable[[], Classifier]],
    prediction_files: Sequence[Path],
    notify: Notify,
    advance: Callable[[], None],
    *,
    report: Path | None,
    force: bool,
) -> Leaderboard:
    """Rank the classifiers that the factories make, and those whose predictions are in files.

    With `report`, also write a page there.
    """
    from minrisk.output.report.leaderboard_page import plane_of, write_leaderboard

    problem = experiment.problem
    gaps = {str(path): _gap_of_file(experiment, path, notify) for path in prediction_files}
    failures = {}
    regions = {}
    plane = plane_of(problem) if report else None
    optimum = problem.bayes_error(experiment.costs)
    for name, factory in factories.items():
        try:
            gaps[name] = _gap_of_classifier(experiment, factory())
            if plane is not None:
                regions[name] = _actions_at(experiment, factory(), plane)
        except (Exception, SystemExit) as error:  # One crash must not lose the other results.
            failures[name] = f"{type(error).__name__}: {error}"[:_LONGEST_FAILURE]
        advance()
    leaderboard = Leaderboard(
        name=experiment.name,
        problem=problem,
        costs=experiment.costs,
        optimum=optimum,
        gaps={name: gaps[name] for name in sorted(gaps, key=lambda name: gaps[name].value)},
        failures=failures,
    )
    if report:
        write_leaderboard(leaderboard, regions, report, force=force)
    return leaderboard


def _gap_of_classifier(experiment: Experiment, classifier: Classifier) -> Gap:
    """Return the classifier's gap under the experiment's settings."""
    return gap_to_optimum(
        classifier,
        experiment.problem,
        n_train=experiment.training_sizes,
        seed=experiment.seed,
        costs=experiment.costs,
        repeats=experiment.repeats,
        n_test=experiment.n_test,
    )


def _actions_at(experiment: Experiment, classifier: Classifier, points: Floats) -> Array:
    """Return the classifier's action at each point, after it has learnt the largest sample."""
    size = max(experiment.training_sizes)
    fitted = fitted_copy(classifier, experiment.problem, n=size, seed=experiment.seed)
    return predictions_of(fitted, experiment.problem, points, experiment.costs).actions


def _gap_of_file(experiment: Experiment, path: Path, notify: Notify) -> Gap:
    """Return the gap of the predictions in a file.

    The file repeats the rows, so that predictions cannot be matched to the wrong sample.
    """
    problem = experiment.problem
    opened = open_cells([path], Dialect(), notify)
    cells = opened.whole(text=["prediction"])
    all_rows = np.ones(cells.height, bool)

    def read_columns(names: list[str], purpose: str) -> Floats:
        columns = [read_numbers(cells, name, purpose, opened.reader, all_rows) for name in names]
        return np.column_stack(columns)

    X = read_columns([f"x{j}" for j in range(problem.n_columns)], "a column of test.csv")
    probability_names = [f"p_{label}" for label in problem.classes]
    probabilities = None
    if set(probability_names) & set(cells.columns):
        probabilities = read_columns(probability_names, "a probability")
    predicted = read_decisions(cells, "prediction", problem.classes, opened.reader, all_rows)
    return gap_of_predictions(problem, X, predicted, probabilities, costs=experiment.costs)
