"""The rows that `minrisk train` learns from: held in memory, or streamed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from minrisk.cli.output import notice, progress
from minrisk.cli.running import running
from minrisk.densities.families import FAMILIES
from minrisk.kernels.helper import Helper
from minrisk.tables.cells import Cells
from minrisk.tables.dataset import ColumnReading, read_training_rows
from minrisk.tables.labels import Label
from minrisk.tables.survey import is_large, survey_for_training
from minrisk.training.fitting import Options
from minrisk.training.streaming import fit_and_test_stream
from minrisk.training.testing import Tested, fit_and_test, tested_folds


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """`fit(options, seed, keep_apart)` keeps the test rows out of the model for good, or not."""

    readings: tuple[ColumnReading, ...]
    classes: tuple[Label, ...]
    count: int
    fit: Callable[[Options, int, bool], Tested]


@contextmanager
def training_rows(
    cells: Cells,
    target: str,
    kinds: Mapping[str, str],
    scheduler: str | None,
    helper: "Helper | None",
) -> Iterator[TrainingRows]:
    if scheduler is None and not is_large(cells):
        yield _held(cells, target, kinds, helper)
        return
    with running("Training", cells, 3, scheduler) as runner:
        found = survey_for_training(cells, target, kinds, FAMILIES, runner)

        def fit(options: Options, seed: int, keep_apart: bool) -> Tested:
            # A small file gets the model that it would get in memory.
            return fit_and_test_stream(
                found.stream,
                options,
                found.rows,
                seed,
                keep_apart=keep_apart,
                replan=not is_large(cells),
            )

        yield TrainingRows(found.readings, found.classes, found.rows, fit)
    if is_large(cells):
        notice("The file is read part by part. The columns' ranges and gaps are those of a sample.")
    for message in found.stream.notices.messages():
        notice(message)


def _held(
    cells: Cells, target: str, kinds: Mapping[str, str], helper: "Helper | None"
) -> TrainingRows:
    with progress("Reading"):
        dataset, labels = read_training_rows(cells, target, kinds, FAMILIES)

    def fit(options: Options, seed: int, keep_apart: bool) -> Tested:
        with progress("Training", tested_folds(dataset.table.n_rows) + 1) as advance:
            return fit_and_test(
                dataset.table, labels, options, seed, advance, keep_apart=keep_apart, helper=helper
            )

    return TrainingRows(dataset.readings, labels.classes, dataset.table.n_rows, fit)
