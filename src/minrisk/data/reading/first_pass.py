"""A first pass over files too large to hold: their labels, and rows to guess the kinds from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from minrisk.base.arrays import Flags, offsets_of
from minrisk.base.notices import NoticeTally, Notify, ignore_notice
from minrisk.data.reading.cells import Cells, Part, detached, is_filler, joined, no_rows
from minrisk.data.reading.column_kinds import is_named_id
from minrisk.data.reading.dataset import ColumnProfile, Dataset, guess_columns, text_columns
from minrisk.data.reading.formats.limits import MOST_CLASSES
from minrisk.data.reading.relations import Carried, Relations, read_times
from minrisk.data.reading.rules import ModelColumns
from minrisk.data.reading.targets import (
    check_classes,
    label_values,
    note_look_alikes,
    note_unlabelled,
    typed_label,
)
from minrisk.data.reading.values.gaps import without_gaps
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.labels import Label, Labels, sorted_classes
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.stream import Fold, Stream
from minrisk.data.tables.table import Strings, Table

_MANY_VALUES = 100  # in the first rows; a random sample shows the entities of a column with fewer
_PROBED_ROWS = 20_000
_MOST_COLUMNS = 12
_SAMPLED_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1_000_000, 1000, 5000
_MOST_EXCESS = 3  # times a part's fair share of the rows, which a very common value would pass


@dataclass(frozen=True, eq=False)
class Drawn:
    """Some rows, and `by_key[keys, rows]`, which says for which of the keys each was drawn."""

    cells: pl.DataFrame
    by_key: Flags


@dataclass(frozen=True)
class WholeValueSampler:
    """Draws a `share` of the values of each key. A key is one column, or all the coarse ones."""

    keys: dict[str | None, tuple[str, ...]]
    share: float

    @classmethod
    def of(cls, first: pl.DataFrame, rows: int, skipped: Collection[str]) -> "WholeValueSampler":
        """Choose the keys from the first rows of a table that has about so many `rows`."""
        probe = [cells.head(_PROBED_ROWS) for cells in first if cells.name not in skipped]
        probe = [cells for cells in probe if not cells.dtype.is_nested()]
        distinct = {cells.name: cells.n_unique() for cells in probe}
        # IDs come first, then other names and codes, and then measurements, which may be traits.
        fine = [cells for cells in probe if distinct[cells.name] >= _MANY_VALUES]
        fine.sort(key=lambda cells: (not is_named_id(cells.name), not _may_be_names(cells)))
        keys: dict[str | None, tuple[str, ...]] = {}
        keys |= {cells.name: (cells.name,) for cells in fine[:_MOST_COLUMNS]}
        if coarse := tuple(name for name, count in distinct.items() if count < _MANY_VALUES):
            keys[None] = coarse
        wanted = _SAMPLED_CELLS / first.width / max(len(keys), 1)
        return cls(keys, float(np.clip(wanted, _FEWEST_ROWS, _MOST_ROWS)) / rows)

    def draw(self, cells: pl.DataFrame) -> Drawn:
        """Return a part's rows whose value is among the sampled ones of any key."""
        bar = np.uint64(min(self.share, 0.5) * 2.0**64)
        most = int(_MOST_EXCESS * self.share * cells.height) + _MANY_VALUES
        is_drawn = np.zeros((len(self.keys), cells.height), bool)
        for flags, columns in zip(is_drawn, self.keys.values()):
            hashes = pl.DataFrame([_comparable(cells[name]) for name in columns]).hash_rows()
            flags[np.flatnonzero(hashes.to_numpy() < bar)[:most]] = True
        rows = np.flatnonzero(is_drawn.any(axis=0))
        return Drawn(detached(cells[rows]), is_drawn[:, rows])


def _may_be_names(cells: pl.Series) -> bool:
    return not cells.dtype.is_float() or bool((cells == cells.floor()).all())


def _comparable(cells: pl.Series) -> pl.Series:
    """Parts code their categories each in their own way, so those are hashed as text."""
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


# Beyond both of these, a file is read part by part.
MOST_HELD_ROWS, MOST_HELD_CELLS = 100_000, 5_000_000
_SAMPLED_ROWS, _SAMPLED_CELLS_2 = 100_000, 1_000_000
_ENOUGH_VALUES = 100


def is_large(cells: Cells) -> bool:
    return cells.rows > MOST_HELD_ROWS and cells.rows * len(cells.columns) > MOST_HELD_CELLS


@dataclass(frozen=True, eq=False)
class _Seen:
    """How often each `label` is written, in all and `by_part`, and a sample of the rows.

    `spare` has a few values of each column from the parts in which the sample found none.
    `whole_values` has each part's samples by value.
    """

    counts: pl.DataFrame
    rows: list[pl.DataFrame]
    spare: dict[str, pl.Series]
    by_part: list[pl.DataFrame]
    whole_values: list[Drawn]


@dataclass(frozen=True, eq=False)
class _Loader:
    """`codes` has the class of each way to write a label, or -1 for none."""

    wanted: ModelColumns
    reader: ValueReader
    target: str
    written: pl.Series
    codes: pl.Series
    classes: tuple[Label, ...]
    relations: Relations
    every: bool

    def __call__(self, placed: tuple[int, Part], notify: Notify) -> tuple[Table, Labels]:
        start, part = placed
        cells = part.read(notify, {self.target, *self.wanted.text, *self.relations.text})
        return self.typed(cells, start, notify)

    def typed(self, cells: pl.DataFrame, start: int, notify: Notify) -> tuple[Table, Labels]:
        """Return the cells that have a label. `start` is the position of the first in the file."""
        codes = self.codes_of(cells[self.target])
        rows, reader = start + np.flatnonzero(codes >= 0), replace(self.reader, notify=notify)
        if (codes < 0).any():
            cells, codes = cells.filter(codes >= 0), codes.filter(codes >= 0)
        table = self.wanted.table_of(cells, reader, every=self.every)
        labels = Labels(self.classes, codes.to_numpy())
        return table, self.relations.attached(labels, cells, reader, rows)

    def codes_of(self, cells: pl.Series) -> pl.Series:
        labels = _comparable_2(cells).cast(self.written.dtype)
        return labels.replace_strict(self.written, self.codes, default=-1, return_dtype=pl.Int32)


@dataclass(frozen=True, eq=False)
class StreamedRows:
    """`rows` counts those with a label.

    For training, there is also a random `sample`, which the `profiles` describe, and the samples
    that `WholeValueSampler` draws.
    """

    stream: Stream
    classes: tuple[Label, ...]
    rows: int
    relations: Relations
    profiles: tuple[ColumnProfile, ...] = ()
    sample: tuple[Table, Labels] | None = None
    whole_values: Mapping[str | None, tuple[Table, Labels]] = field(default_factory=dict)


def stream_for_training(
    cells: Cells,
    target: str,
    given: Mapping[str, str],
    known: Collection[str],
    runner: Fold,
    relations: Relations,
) -> StreamedRows:
    share = min(_SAMPLED_ROWS, _SAMPLED_CELLS_2 / len(cells.columns) + 1000) / max(cells.rows, 1)
    text, sampler = text_columns(given) | relations.text, None
    if is_large(cells) and cells.parts:
        first = cells.parts[0].read(ignore_notice, {target, *text})
        sampler = WholeValueSampler.of(first, cells.rows, {target, *relations.columns.values()})
    seen = _look(cells, target, text, share if is_large(cells) else 1, runner, sampler)
    sample, rows, notices = joined(seen.rows), int(seen.counts["count"].sum()), NoticeTally()
    reader = replace(cells.reader, notify=notices.add)
    others = pl.DataFrame([column for column in sample if column.name != target])
    kept = {*given, *seen.spare}
    columns = [c for c in others if c.name in kept or not is_filler(c)]
    if not columns:
        guess_columns(others, given, known, reader)  # which says what is wrong
    scale, profiles, levels = rows / max(sample.height, 1), [], {}
    for column in columns:
        dataset = _guess(column, seen.spare.get(column.name), given, known, reader, scale)
        (reading,), values = dataset.profiles, dataset.table.column(0)
        spares = dataset.table.n_rows - sample.height
        missing = min(round(reading.missing * scale), rows - spares)
        profiles.append(replace(reading, missing=missing))
        if isinstance(values, Strings) and reading.kind == "categorical":
            levels[column.name] = values.levels
    wanted = ModelColumns(tuple(r.name for r in profiles), tuple(r.kind for r in profiles), levels)
    labelled = sample.filter(label_values(sample[target], reader.quietly()).is_not_null())
    relations = relations.scaled_to(labelled, reader)
    if relations.time:
        read_times(labelled[relations.time], reader)  # which settles how the times are written
    found = _streamed(cells, target, seen, wanted, runner, relations)
    check_classes(target, len(found.classes), found.rows)
    stream = replace(found.stream, notices=notices)
    assert isinstance(stream.load, _Loader)
    # A fault in the costs' columns is left to a later pass, which knows the row's number.
    loader = replace(stream.load, relations=replace(relations, carried=Carried()))
    return replace(
        found,
        stream=stream,
        profiles=tuple(profiles),
        sample=loader.typed(sample, 0, ignore_notice),
        whole_values=_by_key(sampler, seen.whole_values, loader) if sampler else {},
    )


def _by_key(
    sampler: WholeValueSampler, parts: list[Drawn], loader: _Loader
) -> dict[str | None, tuple[Table, Labels]]:
    """Return the labelled rows that were drawn for each of the sampler's keys, if there are any."""
    cells = joined([part.cells for part in parts])
    is_labelled = (loader.codes_of(cells[loader.target]) >= 0).to_numpy()
    if not is_labelled.any():
        return {}
    table, labels = loader.typed(cells, 0, ignore_notice)
    by_key = np.hstack([part.by_key for part in parts])[:, is_labelled]
    drawn = zip(sampler.keys, map(np.flatnonzero, by_key))
    return {key: (table[rows], labels[rows]) for key, rows in drawn if len(rows)}


def _guess(
    column: pl.Series,
    spare: pl.Series | None,
    given: Mapping[str, str],
    known: Collection[str],
    reader: ValueReader,
    scale: float,
) -> Dataset:
    """A sampled value stands for `scale` of the file's, which tells a counter from rare amounts."""
    count, cells = len(_values(column, reader.dialect.missing)), column.to_frame()
    if spare is not None and count < _ENOUGH_VALUES:
        cells = joined([cells, spare.to_frame()])
    own = {name: given[name] for name in cells.columns if name in given}
    return guess_columns(cells, own, known, reader, sampled_from=round(count * scale))


def _values(cells: pl.Series, missing: Collection[str] | None) -> pl.Series:
    if cells.dtype == pl.String:
        return without_gaps(cells, missing, numbers=True).drop_nulls()
    return cells.drop_nulls()


def _has_values(cells: pl.Series, missing: Collection[str] | None) -> bool:
    return any(len(_values(some, missing)) for some in (cells.head(5), cells))


def stream_for_model(
    cells: Cells,
    target: str,
    wanted: ModelColumns,
    classes: Sequence[Label],
    runner: Fold,
    relations: Relations,
) -> StreamedRows:
    """Labels that spell one of the model's classes are that class."""
    seen, relations = _look(cells, target, (), 0, runner), relations.found_in(cells, target)
    found = _streamed(cells, target, seen, wanted, runner, relations, classes)
    check_classes(target, len(found.classes), found.rows)
    return found


def _look(
    cells: Cells,
    target: str,
    text: Collection[str],
    share: float,
    runner: Fold,
    sampler: WholeValueSampler | None = None,
) -> _Seen:
    if not cells.parts:
        raise no_rows(cells.name)
    look = partial(_look_at, target, text, share, cells.reader.dialect.missing, sampler)
    seen: _Seen = runner(look, cells.parts, partial(_merge, target))
    return seen


def _look_at(
    target: str,
    text: Collection[str],
    share: float,
    missing: Collection[str] | None,
    sampler: WholeValueSampler | None,
    number: int,
    part: Part,
) -> _Seen:
    cells = part.read(ignore_notice, {target, *text})  # later passes give the notices
    drawn = np.random.default_rng(number).random(cells.height) < share
    counts = _comparable_2(cells[target]).alias("label").value_counts().cast({"count": pl.Int64})
    sample, spare = detached(cells.filter(drawn)), {}
    for column in sample if share else ():
        if not _has_values(column, missing) and len(found := _values(cells[column.name], missing)):
            spare[column.name] = detached(found.head(_ENOUGH_VALUES).to_frame()).to_series()
    return _Seen(counts, [sample], spare, [counts], [sampler.draw(cells)] if sampler else [])


def _comparable_2(labels: pl.Series) -> pl.Series:
    return labels.cast(pl.String) if labels.dtype in (pl.Categorical, pl.Enum) else labels


def _merge(target: str, first: _Seen, second: _Seen) -> _Seen:
    counts = joined([first.counts, second.counts]).group_by("label").sum()
    if counts.height > 10 * MOST_CLASSES:
        check_classes(target, counts.height, int(counts["count"].sum()))
    spare = second.spare | first.spare
    for name in first.spare.keys() & second.spare.keys():
        both = joined([seen.spare[name].to_frame() for seen in (first, second)])
        spare[name] = both.to_series().head(_ENOUGH_VALUES)
    return _Seen(
        counts=counts,
        rows=first.rows + second.rows,
        spare=spare,
        by_part=first.by_part + second.by_part,
        whole_values=first.whole_values + second.whole_values,
    )


def _streamed(
    cells: Cells,
    target: str,
    seen: _Seen,
    wanted: ModelColumns,
    runner: Fold,
    relations: Relations,
    known: Sequence[Label] = (),
) -> StreamedRows:
    counts = seen.counts.sort("label")
    # Each a few times over, by the logarithm of its count, so that the commonest spelling wins.
    times = np.log2(counts["count"].to_numpy()).astype(np.int64) + 1
    repeated = counts["label"].gather(np.repeat(np.arange(counts.height), times)).alias(target)
    labels = label_values(repeated, cells.reader).gather(np.cumsum(times) - 1).to_list()
    if known:
        labels = [None if each is None else _as_known(each, known) for each in labels]
    classes = sorted_classes(set(labels) - {None})
    codes = pl.Series([-1 if label is None else classes.index(label) for label in labels])
    rows = int(counts["count"].filter(codes >= 0).sum())
    note_unlabelled(target, int(counts["count"].sum()) - rows, cells.reader)
    reader = cells.reader
    note_look_alikes(target, (*known, *classes), reader)
    order = reader.dialect.date_order or reader.settled_order
    order = order or (None if reader.fixed else reader.usual_order)
    dialect = replace(reader.dialect, date_order=order)
    dates = reader.usual_dates if known else tuple(reader.date_columns)
    # Without this reader's `notify`, which cannot travel to a cluster.
    settled = replace(reader.quietly(), dialect=dialect, usual_dates=dates, settled=True)
    settled = replace(settled, date_orders=set(), date_columns=set(), percent_columns=set())
    settled = replace(settled, fixed=reader.fixed or not known)
    load = _Loader(wanted, settled, target, counts["label"], codes, classes, relations, not known)
    sizes = [int(p["count"].filter(load.codes_of(p["label"]) >= 0).sum()) for p in seen.by_part]
    starts = offsets_of([int(part["count"].sum()) for part in seen.by_part]).tolist()
    stream = Stream(list(zip(starts, cells.parts)), load, runner, offsets_of(sizes))
    return StreamedRows(stream, classes, rows, relations)


def _as_known(label: Label, classes: Sequence[Label]) -> Label:
    meant = typed_label(label_of(label), classes)
    return meant if meant in classes or isinstance(classes[0], str) else label
