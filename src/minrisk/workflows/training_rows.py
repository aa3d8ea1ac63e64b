"""The rows that a model is trained on: held in memory, or streamed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from minrisk.densities.families import FAMILIES
from minrisk.models.model import Model
from minrisk.notices import Notice
from minrisk.reading.cells import Cells
from minrisk.reading.dataset import ColumnProfile, Dataset, read_training_rows
from minrisk.reading.first_pass import StreamedRows, is_large, stream_for_training
from minrisk.reading.kinds import IGNORE
from minrisk.reading.relations import Relations, first_days
from minrisk.tables.labels import Label, Labels
from minrisk.tables.table import Table
from minrisk.training import fitting
from minrisk.training.fitting import Options
from minrisk.training.holdout import Tested, fit_and_test, tested_folds
from minrisk.training.streaming import fit_and_test_stream, fit_stream, sample_of, sampled_share
from minrisk.workflows.listener import Listener

_NO_NUMBER = r"\d[-/: ]\w|\d\.\d+\.\d|[A-DF-Za-df-z]"


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """`count` is of the rows with a label, and `dated` says that their times are dates."""

    profiles: tuple[ColumnProfile, ...]
    classes: tuple[Label, ...]
    count: int
    relations: Relations
    dated: bool
    fit_and_test: Callable[[Options, int, bool], Tested]
    """From the options, the seed, and whether the test rows stay out of the model."""
    fit: Callable[[Options, int], tuple[Model, Table, Labels]]
    """The model of all rows, and some of them."""
    check_each: Callable[[Callable[[int, Table, Labels], None]], None]
    """Calls a function on each part."""


@contextmanager
def training_rows(
    cells: Cells,
    target: str,
    kinds: Mapping[str, str],
    relations: Relations,
    scheduler: str | None,
    listener: Listener,
) -> Iterator[TrainingRows]:
    kinds, dated = relations.with_kinds(kinds), False
    if relations.time:
        start = next(cells.chunks())[relations.time].cast(str, strict=False).str.strip_chars()
        dated = (days := first_days(start)).str.contains(_NO_NUMBER).any()
        if (days != start).any():  # each later month would be an unseen level
            kinds = {relations.time: IGNORE, **kinds}
    if scheduler is None and not is_large(cells):
        with listener.progress("Reading", None):
            read = read_training_rows(cells, target, kinds, FAMILIES, relations)
        with listener.progress("Training", tested_folds(read[1]) + 1) as advance:
            yield _held(*read, dated, advance)
        return
    passes = 6 if relations.group else 5 if relations.time else 3
    with listener.running("Training", cells, passes, scheduler) as runner:
        found = stream_for_training(cells, target, kinds, FAMILIES, runner, relations)
        yield _streamed(found, dated, is_large(cells))
    for notice in *[Notice("streamed")] * is_large(cells), *found.stream.notices:
        listener.notify(notice)


def _held(
    dataset: Dataset, labels: Labels, relations: Relations, dated: bool, advance: Callable[[], None]
) -> TrainingRows:
    table = dataset.table

    def test(options: Options, seed: int, apart: bool) -> Tested:
        return fit_and_test(table, labels, options, seed, advance, keep_apart=apart)

    def fit(options: Options, _: int) -> tuple[Model, Table, Labels]:
        return fitting.fit(table, labels, options), table, labels

    facts = dataset.profiles, labels.classes, table.n_rows, relations, dated
    return TrainingRows(*facts, test, fit, lambda check: check(0, table, labels))


def _streamed(found: StreamedRows, dated: bool, large: bool) -> TrainingRows:
    def test(options: Options, seed: int, apart: bool) -> Tested:
        # A small file gets the model that it would get in memory.
        return fit_and_test_stream(found, options, seed, keep_apart=apart, replan=not large)

    def fit(options: Options, seed: int) -> tuple[Model, Table, Labels]:
        share = sampled_share(found, len(found.profiles))
        return fit_stream(found.stream, options), *sample_of(found, share, seed)

    facts = found.profiles, found.classes, found.rows, found.relations, dated
    return TrainingRows(*facts, test, fit, lambda check: found.stream.fold(check, lambda *_: None))
