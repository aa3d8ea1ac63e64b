"""Read an event log, whose rows may come in any order, into buckets of whole entities.

A bucket is kept compressed, and is small enough to be unpacked and sorted. So a log needs far less
memory than its table would.
"""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, NoticeTally, Notify, ignore_notice
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.history.periods import date_of
from minrisk.data.history.span import Span
from minrisk.data.reading.cells import Cells, Part, detached, is_filler, joined, no_rows
from minrisk.data.reading.column_kinds import IGNORE, is_named_id
from minrisk.data.reading.dataset import guess_columns, read_as
from minrisk.data.reading.relations import first_days
from minrisk.data.reading.rules import ModelColumns
from minrisk.data.reading.values.column_parser import NotNumbersError
from minrisk.data.reading.values.dates import MILLISECONDS_A_DAY, is_dated, with_padded_dates
from minrisk.data.reading.values.gaps import without_gaps
from minrisk.data.reading.values.reader import ValueReader, categories_as_text
from minrisk.data.tables.table import Column, Strings, holds_dates

# The columns that each bucket has beside the log's own. No column of a user's can have these names.
ENTITY = "\0entity"
"""The entity's key, which is the same for each spelling of it."""
SPELLING = "\0spelling"
"""The entity as it was written."""
MOMENT = "\0moment"
"""The event's time, in milliseconds since 1970."""
DAY = "\0day"
"""The event's day since 1970."""
_BUCKET = "\0bucket"

NUMBER = "gaussian"
CATEGORY = "categorical"

# A bucket holds about this many cells.
_BUCKET_CELLS = 3_000_000
# The columns' kinds and formats are learnt from about this many cells.
_SAMPLED_CELLS = 1_000_000
# Whole numbers under such a name are codes, whose sum would mean nothing.
_CODE_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:no|num|number|code|sku|zip|postcode|phone|year|month)\.?$)"
    r"|[a-z](?:No|Number|Code)$"
)
# Whole numbers whose ranks correlate this much with the time are serial numbers.
_SERIAL_CORRELATION = 0.98
_COMPACT_DATE = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)$"
# A moment outside the years 1000 to 9000 is a placeholder, and too near the calendar's ends.
_EARLIEST_DAY = -354_285
_LATEST_DAY = 2_567_655


@dataclass(frozen=True, eq=False)
class EventLog:
    """The events that have an entity and a date.

    Attributes:
        name: What messages call the log.
        span: The days that it covers.
        day_counts: The days that have events in ascending order, with the `count` of each.
        packed: For each bucket, its pieces as Parquet.
    """

    name: str
    span: Span
    day_counts: pl.DataFrame
    packed: list[list[bytes]]

    def buckets(self) -> Iterator[pl.DataFrame]:
        """Yield each bucket's events, in the order of their entities and then of their times."""
        for pieces in filter(None, self.packed):
            events = joined([pl.read_parquet(io.BytesIO(piece)) for piece in pieces])
            yield events.sort(ENTITY, MOMENT)

    def count_events(self) -> int:
        """Return the number of events."""
        return int(self.day_counts["count"].sum())

    def count_entities(self) -> int:
        """Return the number of entities that have any of those events."""
        is_counted = pl.col(DAY).is_in(self.day_counts[DAY].implode())
        count = 0
        for pieces in filter(None, self.packed):
            parts = [pl.read_parquet(io.BytesIO(each), columns=[ENTITY, DAY]) for each in pieces]
            count += joined(parts).filter(is_counted)[ENTITY].n_unique()
        return count

    def before(self, day: int) -> "EventLog":
        """Return the log as if it had been exported just before that day.

        The buckets keep the later events, which no feature at a cut-off up to then looks at.
        """
        days = self.day_counts.filter(pl.col(DAY) < day)
        if days.is_empty():
            raise refusal(
                "{source} has no event before {day}. Give a later {--as-of}.",
                source=self.name,
                day=date_of(day),
            )
        return replace(self, span=_span_of(days), day_counts=days)


def learn_columns(cells: Cells, who: str, when: str, given: Mapping[str, str]) -> ModelColumns:
    """Learn the formats of a log's columns, and return which are numbers and which are categories.

    All others are left out: IDs, free text, and further dates, which may be written in later.
    """
    sample = _sample_of(cells, {who, when, *given})
    reader = cells.reader
    moments = _moments(sample[when], reader.quietly())
    others = [each for each in sample if each.name not in (who, when) and not is_filler(each)]
    kinds = {}
    levels = {}
    for written in others:
        name = written.name
        kind, values = _guess_kind(written, given.get(name), moments, reader)
        kinds[name] = kind
        if isinstance(values, Strings) and kind == CATEGORY:
            levels[name] = values.levels
    return ModelColumns(names=tuple(kinds), kinds=tuple(kinds.values()), levels=levels)


def _sample_of(cells: Cells, text: set[str]) -> pl.DataFrame:
    """Return random rows from all parts of the log."""
    share = _SAMPLED_CELLS / max(cells.rows * len(cells.columns), 1)
    if share >= 1:
        return cells.whole(text)

    def draw(numbered: tuple[int, Part]) -> pl.DataFrame:
        number, part = numbered
        rows = part.read(ignore_notice, text)
        return detached(rows.filter(np.random.default_rng(number).random(rows.height) < share))

    return joined(list(map_in_order(draw, list(enumerate(cells.parts)))))


def _guess_kind(
    written: pl.Series, given: str | None, moments: pl.Series, reader: ValueReader
) -> tuple[str, Column]:
    """Return a column's kind in the log, and its values. A `given` kind settles it."""
    name = written.name
    if given == IGNORE:
        return IGNORE, np.zeros(0)
    if given not in (None, NUMBER, CATEGORY):
        raise MinriskError(
            f"Column {quote(name)} of the log is given the kind {quote(given)}. Give {NUMBER} for "
            f"a number, {CATEGORY}, or {IGNORE}."
        )
    # What the guess has to say is passed on only if the guess stands.
    notices: list[Notice] = []
    guesser = replace(reader, notify=notices.append)
    kinds = {name: given} if given else {}
    dataset = guess_columns(written.to_frame(), kinds, (NUMBER, CATEGORY), guesser)
    kind = dataset.kinds[name]
    values = dataset.table.column(0)
    if kind == "text" or holds_dates(values):
        holds = "free text" if kind == "text" else "other dates"
        reader.notify(Notice("unused-in-log", name, holds=holds))
        return IGNORE, values
    if not given and kind == NUMBER and _are_codes(name, values, moments):
        return _guess_kind(written, CATEGORY, moments, reader)
    unneeded = {"stray-cells"}  # Reading the whole log counts the stray cells.
    if _is_named_as_code(name):  # Nobody expects a phone number to be read as a number.
        unneeded |= {"look-alikes", "mostly-numbers"}
    for notice in notices:
        if notice.code not in unneeded:
            reader.notify(notice)
    return kind, values


def _is_named_as_code(name: str) -> bool:
    """Return whether a column's name says that it holds IDs or codes."""
    return is_named_id(name) or bool(_CODE_NAME.search(name))


def _are_codes(name: str, values: Column, moments: pl.Series) -> bool:
    """Return whether numbers name things, as a product's code or an invoice's number does."""
    numbers = as_series(values)
    if not (numbers == numbers.floor()).all():
        return False
    if _is_named_as_code(name):
        return True
    both = pl.DataFrame({"number": numbers, "moment": moments}).drop_nulls()
    correlation = both.select(pl.corr("number", "moment", method="spearman").fill_nan(0)).item()
    return bool(correlation and correlation > _SERIAL_CORRELATION)


def read_log(
    cells: Cells, who: str, when: str, columns: ModelColumns, kept: Sequence[str] = ()
) -> EventLog:
    """Return the log with the columns that are used, and with the `kept` ones as they are written.

    Each kept column is under its `kept_name`.
    """
    notify = cells.reader.notify
    n_cells = cells.rows * (len(columns.needed) + len(kept) + 3)
    reading = _PartReader(
        reader=cells.reader,
        who=who,
        when=when,
        columns=columns,
        kept=tuple(kept),
        n_buckets=max(math.ceil(n_cells / _BUCKET_CELLS), 1),
    )
    packed: list[list[bytes]] = [[] for _ in range(reading.n_buckets)]
    day_counts = []
    notices = NoticeTally()
    n_rows = 0
    for part in map_in_order(reading.read, cells.parts):
        for bucket, piece in part.pieces.items():
            packed[bucket].append(piece)
        day_counts.append(part.days)
        notices = notices.merge(part.notices)
        n_rows += part.n_rows
    if not n_rows:
        raise no_rows(cells.name)
    for notice in notices:
        notify(notice)

    days = pl.concat(day_counts).group_by(DAY).sum().sort(DAY)
    n_events = int(days["count"].sum())
    if not n_events:
        raise MinriskError(
            f"No row of {cells.name} has both {quote(who)} and a date in {quote(when)}. Name the "
            "column of the entities' IDs and the column of the events' dates."
        )
    if n_events < n_rows:
        notify(Notice("incomplete-events", who, when, count=n_rows - n_events, who=who, when=when))
    return EventLog(name=cells.name, span=_span_of(days), day_counts=days, packed=packed)


def note_strays(log: EventLog, notify: Notify) -> None:
    """Tell of the events that are dated far after the end of the log, and so count nowhere."""
    if log.span.strays:
        notify(Notice("stray-dates", count=log.span.strays, last=date_of(log.span.end - 1)))


def note_holes(log: EventLog, first: int, last: int, notify: Notify) -> None:
    """Tell of each long stretch without events that reaches between these two days."""
    for start, end in log.span.holes:
        if start <= last and end >= first:
            notify(Notice("hole-in-log", source=log.name, start=date_of(start), end=date_of(end)))


def kept_name(column: str) -> str:
    """Return the name under which a bucket holds a column as it was written."""
    return f"\0kept {column}"


def _span_of(days: pl.DataFrame) -> Span:
    """Return the span of the days that have these counts of events."""
    return Span.of(days[DAY].to_numpy().astype(np.int64), days["count"].to_numpy())


@dataclass(frozen=True, eq=False)
class _ReadPart:
    """One part of a log.

    Attributes:
        pieces: Its events as Parquet, by the number of their bucket.
        days: The `count` of its events on each day.
        n_rows: The number of its rows, with those that lack an entity or a date.
    """

    pieces: dict[int, bytes]
    days: pl.DataFrame
    n_rows: int
    notices: NoticeTally


@dataclass(frozen=True, eq=False)
class _PartReader:
    """Reads the parts of a log by the formats that have been learnt, on any thread."""

    reader: ValueReader
    who: str
    when: str
    columns: ModelColumns
    kept: tuple[str, ...]
    n_buckets: int

    def read(self, part: Part) -> _ReadPart:
        """Return the part's events, divided among the buckets."""
        notices = NoticeTally()
        reader = replace(self.reader, notify=notices.add)
        cells = part.read(self.reader.notify, {self.who, self.when, *self.kept, *self.columns.text})
        keys = entity_keys(cells[self.who], reader)
        moments = _moments(cells[self.when], reader)
        typed = [
            keys.alias(ENTITY),
            categories_as_text(cells[self.who]).alias(SPELLING),
            moments.alias(MOMENT),
            (moments // MILLISECONDS_A_DAY).cast(pl.Int32).alias(DAY),
        ]
        for name, kind in zip(self.columns.names, self.columns.kinds):
            if kind != IGNORE:
                values = read_as(cells[name], kind, reader, self.columns.levels.get(name))
                typed.append(as_series(values).alias(name))
        typed += [categories_as_text(cells[name]).alias(kept_name(name)) for name in self.kept]
        events = pl.DataFrame(typed).drop_nulls([ENTITY, MOMENT])

        pieces = {}
        buckets = events.with_columns((pl.col(ENTITY).hash() % self.n_buckets).alias(_BUCKET))
        for (bucket,), rows in buckets.partition_by(
            _BUCKET, as_dict=True, include_key=False
        ).items():
            stream = io.BytesIO()
            rows.write_parquet(stream, compression="lz4", statistics=False)
            pieces[int(bucket)] = stream.getvalue()
        days = events[DAY].value_counts().cast({"count": pl.Int64})
        return _ReadPart(pieces=pieces, days=days, n_rows=cells.height, notices=notices)


def as_series(values: Column) -> pl.Series:
    """Return a typed column as text or as finite numbers, with null for a gap."""
    if isinstance(values, Strings):
        levels = pl.Series([*values.levels, None], dtype=pl.String)
        return levels.gather(values.codes.astype(np.int64) % len(levels))
    numbers = np.asarray(values, np.float64)
    return pl.Series(np.where(np.isfinite(numbers), numbers, np.nan), nan_to_null=True)


def entity_keys(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return each row's entity as a key, or null for none.

    The key is the same for "A7" and "a7", and for 7, 7.0 and 007, which a spreadsheet makes of one.
    """
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.dtype.is_integer() and reader.dialect.missing is None:
        return cells.cast(pl.String)
    text = without_gaps(cells.cast(pl.String), reader.dialect.missing, numbers=False)
    if reader.dialect.exact_text:
        return text
    folded = text.str.normalize("NFKC").str.to_lowercase()
    return folded.str.replace(r"^0*(\d+?)(?:[.,]0)?$", "$1")


def _moments(cells: pl.Series, reader: ValueReader) -> pl.Series:
    """Return each event's time in milliseconds since 1970, or null for none. A zone becomes UTC."""
    written = cells
    if not is_dated(cells):
        text = cells.cast(pl.String).str.strip_chars()
        text = with_padded_dates(text.str.replace(_COMPACT_DATE, "$1-$2-$3"))
        cells = first_days(text)
    try:
        times = reader.numbers(cells)
    except NotNumbersError:
        times = cells
    if not times.count():
        return pl.Series([None] * len(cells), dtype=pl.Int64)
    if not is_dated(times):
        example = written.filter(times.is_not_null())[0]
        raise MinriskError(
            f"Column {quote(cells.name)} should hold the events' dates, but has cells like "
            f"{quote(example)}. Write them as dates, such as 2024-06-13 or 2024-06-13 14:30."
        )
    moments = times.dt.epoch("ms")
    is_on_calendar = (moments // MILLISECONDS_A_DAY).is_between(_EARLIEST_DAY, _LATEST_DAY)
    return moments.set(~is_on_calendar.fill_null(True), None)
