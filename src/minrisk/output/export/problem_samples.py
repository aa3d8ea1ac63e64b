"""Write samples of a known problem, for a classifier in another program."""

from pathlib import Path

import polars as pl

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import PROBLEM_SAMPLE
from minrisk.base.files.writing import check_replaceable
from minrisk.evaluation.optimum.leaderboard import Experiment
from minrisk.evaluation.optimum.problem import fresh_rows, training_rows
from minrisk.output.export.table_file import write_file


def write_samples(experiment: Experiment, folder: Path, *, force: bool) -> None:
    """Write train.csv with its classes and test.csv without them, for another program."""
    training_path = folder / "train.csv"
    test_path = folder / "test.csv"
    for path in training_path, test_path:
        check_replaceable(path, PROBLEM_SAMPLE, force=force)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MinriskError(
            f"Cannot make {folder}: {error.strerror}. Choose another path."
        ) from None
    X, y = training_rows(experiment.problem, max(experiment.training_sizes), experiment.seed)
    labelled = _frame(X).with_columns(pl.Series("class", y))
    write_file([labelled], training_path, PROBLEM_SAMPLE, force=force)
    X, _ = fresh_rows(experiment.problem, experiment.n_test, experiment.seed)
    write_file([_frame(X)], test_path, PROBLEM_SAMPLE, force=force)


def _frame(X: Floats) -> pl.DataFrame:
    """Return X[rows, columns] as a frame with the columns x0, x1 and so on."""
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)})
