"""The rows that a model is trained on: held in memory, or streamed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE, in_plain_words
from minrisk.data.reading.dataset import ColumnProfile, read_training_rows
from minrisk.data.reading.first_pass import StreamedRows, is_large, stream_for_training
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.relations import Relations, first_days, times_in
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.table import Strings, Table
from minrisk.models.fitting import fit as fitting
from minrisk.models.fitting.fit import Options
from minrisk.models.fitting.holdout import Tested, fit_and_test, tested_folds
from minrisk.models.fitting.splits import Holdout
from minrisk.models.fitting.streaming import fit_and_test_stream, fit_stream
from minrisk.models.model import Model
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.design.design import Design, RowGroups, TimeOrder
from minrisk.predictor.design.find_design import find_design
from minrisk.predictor.design.row_samples import RowSample, Samples
from minrisk.predictor.design.time_drift import time_columns
from minrisk.predictor.listener import Listener

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class TrainingRows(ABC):
    """The rows that have a label. `read_as` has the kind by which each column's cells were read."""

    profiles: tuple[ColumnProfile, ...]
    read_as: Mapping[str, str]
    relations: Relations
    samples: Samples

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.samples.random.labels.classes

    @property
    def count(self) -> int:
        return self.samples.n_rows

    @property
    def kinds(self) -> dict[str, str]:
        return {profile.name: profile.kind for profile in self.profiles}

    @abstractmethod
    def following(self, design: Design) -> "TrainingRows":
        """Return the same rows, with the groups and times of the design in their labels."""

    @abstractmethod
    def fit(self, options: Options) -> Model:
        """Return the model of all rows."""

    @abstractmethod
    def fit_and_test(self, options: Options, holdout: Holdout) -> Tested:
        """Return the model, and its probabilities for rows that it did not see."""

    @abstractmethod
    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        """Work on each part with its number, and merge the results."""


@dataclass(frozen=True, eq=False)
class _Held(TrainingRows):
    listener: Listener

    def following(self, design: Design) -> TrainingRows:
        table, labels = self.samples.random.table, self.samples.random.labels
        if design.oversampling:
            table, labels = design.oversampling.without_copies(table, labels)
        every = RowSample(table, design.marked(table, labels), self.samples.random.kinds)
        return replace(self, samples=Samples(every, table.n_rows))

    def fit(self, options: Options) -> Model:
        with self.listener.progress("Training", None):
            return fitting.fit(self.samples.random.table, self.samples.random.labels, options)

    def fit_and_test(self, options: Options, holdout: Holdout) -> Tested:
        table, labels = self.samples.random.table, self.samples.random.labels
        with self.listener.progress("Training", tested_folds(labels) + 1) as advance:
            return fit_and_test(table, labels, options, holdout, advance)

    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        return work(0, self.samples.random.table, self.samples.random.labels)


@dataclass(frozen=True, eq=False)
class _Streamed(TrainingRows):
    found: StreamedRows
    is_large: bool

    def following(self, design: Design) -> TrainingRows:
        random = self.samples.random
        random = replace(random, labels=_marked_part(design, random.table, random.labels, 0))
        stream = replace(self.found.stream, load=_MarkingLoader(self.found.stream.load, design))
        found = replace(self.found, stream=stream, sample=(random.table, random.labels))
        return replace(self, samples=replace(self.samples, random=random), found=found)

    def fit(self, options: Options) -> Model:
        return fit_stream(self.found.stream, options)

    def fit_and_test(self, options: Options, holdout: Holdout) -> Tested:
        # A small file gets the model that it would get in memory.
        return fit_and_test_stream(self.found, options, holdout, replan=not self.is_large)

    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        return self.found.stream.fold(work, merge)


@dataclass(frozen=True, eq=False)
class _MarkingLoader:
    """Loads a part of a stream, and marks its rows by the design."""

    load: Callable[[Any, Notify], tuple[Table, Labels]]
    design: Design

    def __call__(self, placed: tuple[int, Any], notify: Notify) -> tuple[Table, Labels]:
        table, labels = self.load(placed, notify)
        return table, _marked_part(self.design, table, labels, first_row=placed[0])


def _marked_part(design: Design, table: Table, labels: Labels, first_row: int) -> Labels:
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
) -> Iterator[TrainingRows]:
    """Read a small table into memory, or make the first pass over a large one."""
    if scheduler is None and not is_large(cells):
        yield _read_whole(cells, target, kinds, relations, listener)
        return
    passes = 5 if relations.group or relations.time else 3
    with listener.running("Training", cells, passes, scheduler) as runner:
        found = stream_for_training(cells, target, kinds, FAMILIES, runner, relations)
        yield _Streamed(
            profiles=found.profiles,
            read_as={profile.name: profile.kind for profile in found.profiles},
            relations=found.relations,
            samples=_samples_of(found),
            found=found,
            is_large=is_large(cells),
        )
    if is_large(cells):
        listener.notify(Notice("streamed"))
    for notice in found.stream.notices:
        listener.notify(notice)


def _read_whole(
    cells: Cells, target: str, given: Mapping[str, str], relations: Relations, listener: Listener
) -> TrainingRows:
    with listener.progress("Reading", None):
        dataset, labels, relations = read_training_rows(cells, target, given, FAMILIES, relations)
    table, labels = fitting.weighty_rows(dataset.table, labels)
    read_as = dataset.kinds
    for name, kind in dataset.kinds.items():
        if kind == IGNORE and name not in given:  # an ID, which was read before it was left out
            read_as[name] = "categorical" if isinstance(table.named(name), Strings) else "gaussian"
    every = RowSample(table, labels, tuple(dataset.kinds.values()))
    return _Held(dataset.profiles, read_as, relations, Samples(every, table.n_rows), listener)


def _samples_of(found: StreamedRows) -> Samples:
    assert found.sample is not None
    table, labels = found.sample
    names = [profile.name for profile in found.profiles]
    kinds = tuple(profile.kind for profile in found.profiles)
    whole_values = {
        None if key is None else names.index(key): RowSample(*drawn, kinds)
        for key, drawn in found.whole_values.items()
        if key is None or key in names
    }
    random = RowSample(table, labels, kinds, sampling_fraction=table.n_rows / found.rows)
    return Samples(random, found.rows, whole_values)


_NO_NUMBER = r"\d[-/: ]\w|\d\.\d+\.\d|[A-DF-Za-df-z]"


@dataclass(frozen=True, eq=False)
class Declared:
    """The design that the user declared, and the kinds by which the table must then be read."""

    design: Design
    kinds: dict[str, str]

    @classmethod
    def of(
        cls,
        cells: Cells,
        relations: Relations,
        kinds: Mapping[str, str],
        horizon: LabelHorizon | None,
    ) -> "Declared":
        kinds = relations.with_kinds(kinds)
        together = RowGroups("declared", (relations.group,)) if relations.group else None
        if relations.time is None:
            return cls(Design(together), kinds)
        written = next(cells.chunks())[relations.time].cast(str, strict=False).str.strip_chars()
        days = first_days(written)
        if (days != written).any():  # each later month would be an unseen level
            kinds = {relations.time: IGNORE, **kinds}
        dated = days.str.contains(_NO_NUMBER).any()
        if horizon:
            numbers = days.cast(float, strict=False).to_numpy()
            horizon = horizon.for_column(relations.time, numbers, dated=dated)
        time = TimeOrder(relations.time, dated, declared=True, horizon=horizon)
        return cls(Design(together, time), kinds)


def design_of(rows: TrainingRows, declared: Design, horizon: LabelHorizon | None) -> Design:
    """Return the declared design, completed by a search of the rows."""
    if horizon and declared.time is None:
        declared = replace(declared, time=_only_time(rows, horizon))
    return find_design(rows.samples, declared, reserved=set(rows.relations.columns.values()))


def _only_time(rows: TrainingRows, horizon: LabelHorizon) -> TimeOrder:
    """A horizon needs a time. Where the table has just one, the user need not name it."""
    sample = rows.samples.random
    found = time_columns(sample)
    if len(found) != 1:
        raise refusal("{--horizon} needs the column that says when each row was. Give {--time}.")
    name = sample.name_of(found[0].column)
    times = times_in(sample.table.named(name))
    horizon = horizon.for_column(name, times, dated=found[0].dated)
    return TimeOrder(name, found[0].dated, declared=False, horizon=horizon)


def rows_by_design(rows: TrainingRows, design: Design, given: Mapping[str, str]) -> TrainingRows:
    """Return the rows as the design marks them, without the features that it leaves out."""
    reasons = design.left_out(rows.kinds, given)
    profiles = tuple(
        replace(profile, kind=IGNORE, detail=reasons[profile.name], holds=in_plain_words(IGNORE))
        if profile.name in reasons
        else profile
        for profile in rows.profiles
    )
    if all(profile.kind == IGNORE for profile in profiles):  # nothing else is there to learn from
        profiles = rows.profiles
    return replace(rows.following(design), profiles=profiles)


def findings(design: Design) -> Iterator[Notice]:
    """Yield a notice for each thing that the search found, and that the user did not declare."""
    if design.oversampling:
        yield Notice("oversampled", classes=tuple(design.oversampling.rows_per_original))
    where = "" if design.tests_new_groups else " in the model's folds and the intervals"
    match design.together:
        case RowGroups(reason="entity" | "shared value", columns=columns):
            yield Notice("repeated-entity", *columns, where=where)
        case RowGroups(reason="near copies", columns=columns):
            yield Notice("near-copies", *columns, where=where)
        case RowGroups(reason="copies") if not design.oversampling:
            yield Notice("exact-copies")
    if design.time and design.time.drifts and not design.time.declared:
        yield Notice("later-rows-worse", design.time.column)
