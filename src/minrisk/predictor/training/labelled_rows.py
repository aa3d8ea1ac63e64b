"""Read the labelled rows that a model is trained on: into memory, or as a stream.

Only the reading and the split differ between the two. Fitting and testing are the same for both.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE, in_plain_words
from minrisk.data.reading.dataset import ColumnProfile, read_training_rows
from minrisk.data.reading.first_pass import StreamedRows, is_large, stream_for_training
from minrisk.data.reading.relations import Relations
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.stream import Stream
from minrisk.data.tables.table import Strings, Table
from minrisk.models.fitting.fit import InMemory, InParts, Rows, without_zero_weights
from minrisk.models.fitting.holdout import TableSplit, TestSplit
from minrisk.models.fitting.splits import Holdout
from minrisk.models.fitting.stream_split import StreamSplit
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.row_samples import RowSample, Samples
from minrisk.predictor.listener import Listener

# The usual number of passes over a stream, for the progress bar: read, plan and count. A test by
# groups or by time is followed by a second fit, which plans and counts again.
_PASSES = 3
_PASSES_WITH_REFIT = 5

FitProgress = AbstractContextManager[Callable[[], None]]
"""Shows progress while it is open, and gives the function to call after each fit."""


@dataclass(frozen=True, eq=False)
class TrainingRows(ABC):
    """The rows that have a label.

    Attributes:
        profiles: What each column holds, and the kind by which it is modelled.
        read_as: The kind by which each column's cells were read, even if it is then left out.
        relations: The columns of groups, times and weights.
        samples: The rows that are in memory, on which the test design is found.
    """

    profiles: tuple[ColumnProfile, ...]
    read_as: Mapping[str, str]
    relations: Relations
    samples: Samples

    @property
    def classes(self) -> tuple[Label, ...]:
        """Return the classes, in order."""
        return self.samples.random.labels.classes

    @property
    def count(self) -> int:
        """Return the number of rows."""
        return self.samples.n_rows

    @property
    def kinds(self) -> dict[str, str]:
        """Return the kind by which each column is modelled."""
        return {profile.name: profile.kind for profile in self.profiles}

    def with_design(self, design: Design, given: Mapping[str, str]) -> "TrainingRows":
        """Return the rows as the design marks them, without the features that it leaves out.

        A column keeps any kind that the user has `given`.
        """
        return self._marked(design).without(design.left_out(self.kinds, given))

    def without(self, reasons: Mapping[str, str]) -> "TrainingRows":
        """Return the rows with these columns left out, each for its reason.

        If that would leave no feature to learn from, all the columns stay.
        """
        profiles = tuple(
            _left_out(profile, reasons[profile.name]) if profile.name in reasons else profile
            for profile in self.profiles
        )
        if all(profile.kind == IGNORE for profile in profiles):
            profiles = self.profiles
        return replace(self, profiles=profiles)

    @property
    @abstractmethod
    def parts(self) -> Rows:
        """Return all the rows, for a fit or another pass over them."""

    @abstractmethod
    def split(self, holdout: Holdout) -> TestSplit:
        """Return the division of the rows into those that are learnt and those that are tested."""

    @abstractmethod
    def progress(self, listener: Listener, n_fits: int | None) -> FitProgress:
        """Return the display of progress for this many fits."""

    @abstractmethod
    def _marked(self, design: Design) -> "TrainingRows":
        """Return the same rows, with the groups and times of the design in their labels."""


def _left_out(profile: ColumnProfile, reason: str) -> ColumnProfile:
    """Return the profile of a column that is not a feature, for this reason."""
    return replace(profile, kind=IGNORE, detail=reason, holds=in_plain_words(IGNORE))


@dataclass(frozen=True, eq=False)
class _TableRows(TrainingRows):
    """Rows that are in memory, so that their random sample is all of them."""

    @property
    def parts(self) -> Rows:
        return InMemory(self.samples.random.table, self.samples.random.labels)

    def split(self, holdout: Holdout) -> TestSplit:
        return TableSplit(self.samples.random.table, self.samples.random.labels, holdout)

    def progress(self, listener: Listener, n_fits: int | None) -> FitProgress:
        return listener.progress("Training", n_fits)

    def _marked(self, design: Design) -> TrainingRows:
        table = self.samples.random.table
        labels = self.samples.random.labels
        if design.oversampling:
            table, labels = design.oversampling.without_copies(table, labels)
        every_row = RowSample(table, design.marked(table, labels), self.samples.random.kinds)
        return replace(self, samples=Samples(every_row, table.n_rows))


@dataclass(frozen=True, eq=False)
class _StreamRows(TrainingRows):
    """Rows that are loaded part by part, as their file `is_large` or a cluster was asked for."""

    stream: Stream
    is_large: bool

    @property
    def parts(self) -> Rows:
        return InParts(self.stream)

    def split(self, holdout: Holdout) -> TestSplit:
        sample = InMemory(self.samples.random.table, self.samples.random.labels)
        return StreamSplit(self.stream, sample, self.count, holdout, is_large=self.is_large)

    def progress(self, listener: Listener, n_fits: int | None) -> FitProgress:
        return nullcontext(lambda: None)  # the stream's runner shows the progress of its passes

    def _marked(self, design: Design) -> TrainingRows:
        random = self.samples.random
        random = replace(random, labels=_marked_part(design, random.table, random.labels, 0))
        stream = replace(self.stream, load=_MarkingLoader(self.stream.load, design))
        return replace(self, samples=replace(self.samples, random=random), stream=stream)


@dataclass(frozen=True, eq=False)
class _MarkingLoader:
    """Loads a part of a stream, and marks its rows by the design."""

    load: Callable[[Any, Notify], tuple[Table, Labels]]
    design: Design

    def __call__(self, placed: tuple[int, Any], notify: Notify) -> tuple[Table, Labels]:
        table, labels = self.load(placed, notify)
        return table, _marked_part(self.design, table, labels, first_row=placed[0])


def _marked_part(design: Design, table: Table, labels: Labels, first_row: int) -> Labels:
    """Return a part's labels with their groups and times, and with oversampling weighted back."""
    labels = design.marked(table, labels, first_row)
    return design.oversampling.weighted_back(labels) if design.oversampling else labels


@contextmanager
def training_rows(
    cells: Cells,
    target: str,
    kinds: Mapping[str, str],
    relations: Relations,
    scheduler: str | None,
    listener: Listener,
    *,
    may_stream: bool,
) -> Iterator[TrainingRows]:
    """Read a small table into memory, or make the first pass over a large one."""
    if not may_stream or (scheduler is None and not is_large(cells)):
        yield _read_whole(cells, target, kinds, relations, listener)
        return
    passes = _PASSES_WITH_REFIT if relations.group or relations.time else _PASSES
    with listener.running("Training", cells, passes, scheduler) as runner:
        found = stream_for_training(cells, target, kinds, FAMILIES, runner, relations)
        yield _StreamRows(
            profiles=found.profiles,
            read_as={profile.name: profile.kind for profile in found.profiles},
            relations=found.relations,
            samples=_samples_of(found),
            stream=found.stream,
            is_large=is_large(cells),
        )
    if is_large(cells):
        listener.notify(Notice("streamed"))
    for notice in found.stream.notices:
        listener.notify(notice)


def _read_whole(
    cells: Cells, target: str, given: Mapping[str, str], relations: Relations, listener: Listener
) -> TrainingRows:
    """Read all the rows that have a label and a weight above 0."""
    with listener.progress("Reading", None):
        dataset, labels, relations = read_training_rows(cells, target, given, FAMILIES, relations)
    table, labels = without_zero_weights(dataset.table, labels)
    read_as = dataset.kinds
    for name, kind in dataset.kinds.items():
        if kind == IGNORE and name not in given:  # an ID, which was read before it was left out
            read_as[name] = "categorical" if isinstance(table.named(name), Strings) else "gaussian"
    every_row = RowSample(table, labels, tuple(dataset.kinds.values()))
    return _TableRows(
        profiles=dataset.profiles,
        read_as=read_as,
        relations=relations,
        samples=Samples(every_row, table.n_rows),
    )


def _samples_of(found: StreamedRows) -> Samples:
    """Return the samples that the first pass over a stream has drawn."""
    assert found.sample is not None
    table, labels = found.sample
    names = [profile.name for profile in found.profiles]
    kinds = tuple(profile.kind for profile in found.profiles)
    whole_values = {
        None if key is None else names.index(key): RowSample(drawn_table, drawn_labels, kinds)
        for key, (drawn_table, drawn_labels) in found.whole_values.items()
        if key is None or key in names
    }
    random = RowSample(table, labels, kinds, sampling_fraction=table.n_rows / found.rows)
    return Samples(random, found.rows, whole_values)
