"""Make a first pass over files too large to hold: count their labels, and sample their rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from minrisk.base.arrays import Flags, offsets_of
from minrisk.base.notices import NoticeTally, Notify, ignore_notice
from minrisk.data.reading.cells import Cells, Part, detached, is_filler, joined, no_rows
from minrisk.data.reading.column_kinds import is_named_id
from minrisk.data.reading.dataset import ColumnProfile, guess_columns, text_columns
from minrisk.data.reading.formats.limits import MOST_CLASSES
from minrisk.data.reading.relations import Carried, Relations
from minrisk.data.reading.rules import ModelColumns
from minrisk.data.reading.targets import (
    check_classes,
    label_values,
    note_look_alikes,
    note_unlabelled,
    typed_label,
)
from minrisk.data.reading.values.gaps import without_gaps
from minrisk.data.reading.values.reader import SeenColumns, ValueReader, categories_as_text
from minrisk.data.tables.labels import Label, Labels, sorted_classes
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.stream import Fold, Stream
from minrisk.data.tables.table import Strings, Table

# A table with more rows and more cells than these is read part by part.
MOST_HELD_ROWS = 100_000
MOST_HELD_CELLS = 5_000_000

# The random sample has about this many cells and some extra rows, but never more rows than this.
_SAMPLED_CELLS = 1_000_000
_EXTRA_SAMPLED_ROWS = 1000
_SAMPLED_ROWS = 100_000
# A column's kind is guessed from at least this many values, if the file has them.
_ENOUGH_VALUES = 100
# The pass stops early once the labels have this many spellings, as they are then no classes.
_MOST_LABEL_SPELLINGS = 10 * MOST_CLASSES

# A column is a key of its own if its first rows have many different values. With fewer, the random
# sample shows its entities.
_PROBED_ROWS = 20_000
_MANY_VALUES = 100
_MOST_KEYS = 12
# The bounds on the number of rows that are drawn for each key.
_FEWEST_DRAWN_ROWS = 1000
_MOST_DRAWN_ROWS = 5000
# A part gives at most this many times its fair share of rows, which a very common value would pass.
_MOST_EXCESS = 3


@dataclass(frozen=True, eq=False)
class StreamedRows:
    """A table that is read part by part.

    Attributes:
        rows: The number of rows that have a label.
        profiles: For training, what the sample shows of each column.
        sample: For training, a random sample of the rows.
        whole_values: For training, the rows that `WholeValueSampler` drew for each key.
    """

    stream: Stream
    classes: tuple[Label, ...]
    rows: int
    relations: Relations
    profiles: tuple[ColumnProfile, ...] = ()
    sample: tuple[Table, Labels] | None = None
    whole_values: Mapping[str | None, tuple[Table, Labels]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Drawn:
    """Some rows, and `by_key` with shape [keys, rows], which says for which keys each was drawn."""

    cells: pl.DataFrame
    by_key: Flags


@dataclass(frozen=True)
class WholeValueSampler:
    """Draws all the rows of some values of each key, so that repeated entities show in a sample.

    Attributes:
        keys: The columns of each key. A column with many values is a key under its own name, and
            all the others together are the key None.
        share: The share of each key's values that is drawn.
    """

    keys: dict[str | None, tuple[str, ...]]
    share: float

    @classmethod
    def of(cls, first: pl.DataFrame, rows: int, skipped: Collection[str]) -> "WholeValueSampler":
        """Choose the keys from the first rows of a table that has about this many `rows`."""
        probe = [
            cells.head(_PROBED_ROWS)
            for cells in first
            if cells.name not in skipped and not cells.dtype.is_nested()
        ]
        n_distinct = {cells.name: cells.n_unique() for cells in probe}
        fine = [cells for cells in probe if n_distinct[cells.name] >= _MANY_VALUES]
        coarse = tuple(name for name, count in n_distinct.items() if count < _MANY_VALUES)
        # IDs come first, then other names and codes, and then measurements, which may be traits.
        fine.sort(key=lambda cells: (not is_named_id(cells.name), _has_fractions(cells)))

        keys: dict[str | None, tuple[str, ...]] = {
            cells.name: (cells.name,) for cells in fine[:_MOST_KEYS]
        }
        if coarse:
            keys[None] = coarse
        affordable = _SAMPLED_CELLS / first.width / max(len(keys), 1)
        rows_a_key = float(np.clip(affordable, _FEWEST_DRAWN_ROWS, _MOST_DRAWN_ROWS))
        return cls(keys=keys, share=rows_a_key / rows)

    def draw(self, cells: pl.DataFrame) -> Drawn:
        """Return a part's rows whose value is among the sampled ones of any key."""
        hash_limit = np.uint64(min(self.share, 0.5) * 2.0**64)
        most_rows = int(_MOST_EXCESS * self.share * cells.height) + _MANY_VALUES
        is_drawn = np.zeros((len(self.keys), cells.height), bool)
        for key, columns in enumerate(self.keys.values()):
            hashes = pl.DataFrame([categories_as_text(cells[name]) for name in columns]).hash_rows()
            is_drawn[key, np.flatnonzero(hashes.to_numpy() < hash_limit)[:most_rows]] = True
        rows = np.flatnonzero(is_drawn.any(axis=0))
        return Drawn(cells=detached(cells[rows]), by_key=is_drawn[:, rows])


def _has_fractions(cells: pl.Series) -> bool:
    """Return whether any cell is a number that is not whole."""
    return cells.dtype.is_float() and not (cells == cells.floor()).all()


@dataclass(frozen=True, eq=False)
class _Survey:
    """What the first pass found in some parts.

    Attributes:
        label_counts: How often each spelling of a label occurs, in the columns `label` and `count`.
        label_counts_by_part: The same for each part.
        samples: Each part's random rows.
        spare_values: A few values of each column, from the parts whose sample had none.
        drawn: Each part's rows that the `WholeValueSampler` drew.
    """

    label_counts: pl.DataFrame
    label_counts_by_part: list[pl.DataFrame]
    samples: list[pl.DataFrame]
    spare_values: dict[str, pl.Series]
    drawn: list[Drawn]


@dataclass(frozen=True, eq=False)
class _LabelCoder:
    """The classes, and for each of the `spellings` of a label its class's code, or -1 for none."""

    classes: tuple[Label, ...]
    spellings: pl.Series
    codes: pl.Series

    def codes_of(self, cells: pl.Series) -> pl.Series:
        """Return each cell's code, or -1 where it has no label."""
        labels = categories_as_text(cells).cast(self.spellings.dtype)
        return labels.replace_strict(self.spellings, self.codes, default=-1, return_dtype=pl.Int32)

    def count_labelled(self, label_counts: pl.DataFrame) -> int:
        """Return how many of the counted rows have a label."""
        return int(label_counts["count"].filter(self.codes_of(label_counts["label"]) >= 0).sum())


@dataclass(frozen=True, eq=False)
class _PartLoader:
    """Reads a part's labelled rows by the formats that have been learnt, in any process.

    Attributes:
        every_column: Whether the columns that the model ignores are read too.
    """

    columns: ModelColumns
    reader: ValueReader
    target: str
    coder: _LabelCoder
    relations: Relations
    every_column: bool

    def __call__(self, placed: tuple[int, Part], notify: Notify) -> tuple[Table, Labels]:
        """Return the labelled rows of a part, which comes with the position of its first row."""
        start, part = placed
        cells = part.read(notify, {self.target, *self.columns.text, *self.relations.text})
        return self.typed(cells, start, notify)

    def typed(self, cells: pl.DataFrame, start: int, notify: Notify) -> tuple[Table, Labels]:
        """Return the cells that have a label. `start` is the position of the first in the file."""
        codes = self.coder.codes_of(cells[self.target])
        is_labelled = codes >= 0
        if not is_labelled.all():
            cells = cells.filter(is_labelled)
            codes = codes.filter(is_labelled)
        reader = replace(self.reader, notify=notify)
        table = self.columns.table_of(cells, reader, every=self.every_column)
        labels = Labels(self.coder.classes, codes.to_numpy())
        rows = start + np.flatnonzero(is_labelled)
        return table, self.relations.attached(labels, cells, reader, rows)


def is_large(cells: Cells) -> bool:
    """Return whether a table is too large to be held in memory at once."""
    return cells.rows > MOST_HELD_ROWS and cells.rows * len(cells.columns) > MOST_HELD_CELLS


def stream_for_training(
    cells: Cells,
    target: str,
    given: Mapping[str, str],
    known: Collection[str],
    runner: Fold,
    relations: Relations,
) -> StreamedRows:
    """Learn each column's kind and format from a sample, and return a stream that applies them."""
    text = text_columns(given) | relations.text
    share = 1.0
    sampler = None
    if is_large(cells) and cells.parts:
        sample_size = min(_SAMPLED_ROWS, _SAMPLED_CELLS / len(cells.columns) + _EXTRA_SAMPLED_ROWS)
        share = sample_size / cells.rows
        first = cells.parts[0].read(ignore_notice, {target, *text})
        sampler = WholeValueSampler.of(first, cells.rows, {target, *relations.columns.values()})
    survey = _survey(cells, target, text, share, runner, sampler)
    sample = joined(survey.samples)

    notices = NoticeTally()
    learner = replace(cells.reader, notify=notices.add)
    features = pl.DataFrame([column for column in sample if column.name != target])
    profiles, columns = _guess_from_sample(features, survey, given, known, learner)
    labelled = sample.filter(label_values(sample[target], learner.quietly()).is_not_null())
    relations = relations.scaled_to(labelled, learner).with_time_format(labelled, learner)

    trained = replace(
        cells.reader,
        conventions=replace(cells.reader.conventions, is_strict=True),
        expected_dates=tuple(cells.reader.seen.dates),
    )
    loader = _PartLoader(
        columns=columns,
        reader=_for_any_process(trained),
        target=target,
        coder=_label_coder(survey.label_counts, target, cells.reader),
        relations=relations,
        every_column=True,
    )
    found = _streamed_rows(cells, survey, loader, runner)

    # A fault in the costs' columns is left to a later pass, which knows the row's number.
    sample_loader = replace(loader, relations=replace(relations, carried=Carried()))
    return replace(
        found,
        stream=replace(found.stream, notices=notices),
        profiles=profiles,
        sample=sample_loader.typed(sample, 0, ignore_notice),
        whole_values=_rows_by_key(sampler, survey.drawn, sample_loader) if sampler else {},
    )


def stream_for_model(
    cells: Cells,
    target: str,
    wanted: ModelColumns,
    classes: Sequence[Label],
    runner: Fold,
    relations: Relations,
) -> StreamedRows:
    """Return a stream of labelled rows for a model. A label may spell its class in any way."""
    survey = _survey(cells, target, text=(), share=0, runner=runner)
    loader = _PartLoader(
        columns=wanted,
        reader=_for_any_process(cells.reader),
        target=target,
        relations=relations.found_in(cells, target),
        coder=_label_coder(survey.label_counts, target, cells.reader, classes),
        every_column=False,
    )
    return _streamed_rows(cells, survey, loader, runner)


def _survey(
    cells: Cells,
    target: str,
    text: Collection[str],
    share: float,
    runner: Fold,
    sampler: WholeValueSampler | None = None,
) -> _Survey:
    """Read every part once, and keep a random `share` of its rows."""
    if not cells.parts:
        raise no_rows(cells.name)
    survey_part = partial(_survey_part, target, text, share, cells.reader.dialect.missing, sampler)
    survey: _Survey = runner(survey_part, cells.parts, partial(_merge_surveys, target))
    return survey


def _survey_part(
    target: str,
    text: Collection[str],
    share: float,
    missing: Collection[str] | None,
    sampler: WholeValueSampler | None,
    number: int,
    part: Part,
) -> _Survey:
    """Return the survey of one part, whose `number` seeds its sample."""
    cells = part.read(ignore_notice, {target, *text})  # Later passes give the notices.
    labels = categories_as_text(cells[target]).alias("label")
    label_counts = labels.value_counts().cast({"count": pl.Int64})
    is_sampled = np.random.default_rng(number).random(cells.height) < share
    sample = detached(cells.filter(is_sampled))

    spare_values = {}
    if share:
        for column in sample:
            if not _has_values(column, missing) and len(
                found := _values(cells[column.name], missing)
            ):
                spare_values[column.name] = detached(
                    found.head(_ENOUGH_VALUES).to_frame()
                ).to_series()
    return _Survey(
        label_counts=label_counts,
        label_counts_by_part=[label_counts],
        samples=[sample],
        spare_values=spare_values,
        drawn=[sampler.draw(cells)] if sampler else [],
    )


def _values(cells: pl.Series, missing: Collection[str] | None) -> pl.Series:
    """Return the cells that are not gaps."""
    if cells.dtype == pl.String:
        cells = without_gaps(cells, missing, numbers=True)
    return cells.drop_nulls()


def _has_values(cells: pl.Series, missing: Collection[str] | None) -> bool:
    """Return whether any cell holds a value. The first few settle most columns quickly."""
    return any(len(_values(some, missing)) for some in (cells.head(5), cells))


def _merge_surveys(target: str, first: _Survey, second: _Survey) -> _Survey:
    """Return the survey of the parts of both."""
    label_counts = joined([first.label_counts, second.label_counts]).group_by("label").sum()
    if label_counts.height > _MOST_LABEL_SPELLINGS:
        check_classes(target, label_counts.height, int(label_counts["count"].sum()))
    spare_values = second.spare_values | first.spare_values
    for name in first.spare_values.keys() & second.spare_values.keys():
        both = joined([first.spare_values[name].to_frame(), second.spare_values[name].to_frame()])
        spare_values[name] = both.to_series().head(_ENOUGH_VALUES)
    return _Survey(
        label_counts=label_counts,
        label_counts_by_part=first.label_counts_by_part + second.label_counts_by_part,
        samples=first.samples + second.samples,
        spare_values=spare_values,
        drawn=first.drawn + second.drawn,
    )


def _guess_from_sample(
    sample: pl.DataFrame,
    survey: _Survey,
    given: Mapping[str, str],
    known: Collection[str],
    reader: ValueReader,
) -> tuple[tuple[ColumnProfile, ...], ModelColumns]:
    """Return each column's profile, with its gaps scaled to the whole file, and how to read it."""
    never_fillers = {*given, *survey.spare_values}
    columns = [each for each in sample if each.name in never_fillers or not is_filler(each)]
    if not columns:
        guess_columns(sample, given, known, reader)  # This raises the error for such a table.
    n_rows = int(survey.label_counts["count"].sum())
    scale = n_rows / max(sample.height, 1)

    profiles = []
    levels = {}
    for column in columns:
        name = column.name
        n_values = len(_values(column, reader.dialect.missing))
        cells = column.to_frame()
        if name in survey.spare_values and n_values < _ENOUGH_VALUES:
            cells = joined([cells, survey.spare_values[name].to_frame()])
        own_kind = {name: given[name]} if name in given else {}
        # The number of values in the whole file tells a row counter from rare amounts.
        dataset = guess_columns(cells, own_kind, known, reader, round(n_values * scale))

        (profile,) = dataset.profiles
        n_spare = cells.height - sample.height
        n_gaps = min(round(profile.missing * scale), n_rows - n_spare)
        profiles.append(replace(profile, missing=n_gaps))
        values = dataset.table.column(0)
        if isinstance(values, Strings) and profile.kind == "categorical":
            levels[name] = values.levels
    model_columns = ModelColumns(
        names=tuple(profile.name for profile in profiles),
        kinds=tuple(profile.kind for profile in profiles),
        levels=levels,
    )
    return tuple(profiles), model_columns


def _label_coder(
    label_counts: pl.DataFrame, target: str, reader: ValueReader, known: Sequence[Label] = ()
) -> _LabelCoder:
    """Return the class of each spelling of a label. `known` are the classes that a model has."""
    label_counts = label_counts.sort("label")
    spellings = label_counts["label"]
    # Each is read a few times over, by the logarithm of its count, so that the commonest wins.
    repeats = np.log2(label_counts["count"].to_numpy()).astype(np.int64) + 1
    repeated = spellings.gather(np.repeat(np.arange(len(spellings)), repeats)).alias(target)
    labels = label_values(repeated, reader).gather(np.cumsum(repeats) - 1).to_list()
    if known:
        labels = [None if label is None else _as_known(label, known) for label in labels]

    classes = sorted_classes(set(labels) - {None})
    codes = pl.Series([-1 if label is None else classes.index(label) for label in labels])
    note_unlabelled(target, int(label_counts["count"].filter(codes < 0).sum()), reader)
    note_look_alikes(target, (*known, *classes), reader)
    return _LabelCoder(classes=classes, spellings=spellings, codes=codes)


def _as_known(label: Label, classes: Sequence[Label]) -> Label:
    """Return the class that the label spells, or else the label, as text if the classes are."""
    meant = typed_label(label_of(label), classes)
    return meant if meant in classes or isinstance(classes[0], str) else label


def _for_any_process(reader: ValueReader) -> ValueReader:
    """Return a reader that learns nothing more, and has no `notify`, which cannot be sent away."""
    order = reader.dialect.date_order or reader.seen.date_order
    if not order and not reader.conventions.is_strict:
        order = reader.conventions.date_order
    dialect = replace(reader.dialect, date_order=order)
    return replace(reader.quietly(), dialect=dialect, is_trained=True, seen=SeenColumns())


def _streamed_rows(
    cells: Cells, survey: _Survey, loader: _PartLoader, runner: Fold
) -> StreamedRows:
    """Return the stream of the table's labelled rows, and refuse a target that has no classes."""
    by_part = survey.label_counts_by_part
    n_labelled = [loader.coder.count_labelled(counts) for counts in by_part]
    check_classes(loader.target, len(loader.coder.classes), sum(n_labelled))
    starts = offsets_of([int(counts["count"].sum()) for counts in by_part]).tolist()
    return StreamedRows(
        stream=Stream(list(zip(starts, cells.parts)), loader, runner, offsets_of(n_labelled)),
        classes=loader.coder.classes,
        rows=sum(n_labelled),
        relations=loader.relations,
    )


def _rows_by_key(
    sampler: WholeValueSampler, parts: list[Drawn], loader: _PartLoader
) -> dict[str | None, tuple[Table, Labels]]:
    """Return the labelled rows that were drawn for each of the sampler's keys, if there are any."""
    cells = joined([part.cells for part in parts])
    is_labelled = (loader.coder.codes_of(cells[loader.target]) >= 0).to_numpy()
    if not is_labelled.any():
        return {}
    table, labels = loader.typed(cells, 0, ignore_notice)
    by_key = np.hstack([part.by_key for part in parts])[:, is_labelled]
    rows_of_key = zip(sampler.keys, map(np.flatnonzero, by_key))
    return {key: (table[rows], labels[rows]) for key, rows in rows_of_key if len(rows)}
