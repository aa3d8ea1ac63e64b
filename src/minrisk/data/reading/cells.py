"""One or more open files as one table of cells, to be read whole or piece by piece."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from string import digits

import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.reading.dialect import DecimalMark, Dialect, Expected, Gaps, Piece, TableFile
from minrisk.data.reading.extra_rows import (
    further_headers,
    without_headers,
    without_totals,
)
from minrisk.data.reading.formats.frame import open_frame
from minrisk.data.reading.formats.header import numbered
from minrisk.data.reading.formats.opening import (
    files_at,
    open_file,
    paths_in,
    text_names,
    with_folder_columns,
)
from minrisk.data.reading.formats.stored import with_closing_zero
from minrisk.data.reading.values.dates import PLAIN_EVIDENCE, has_locale
from minrisk.data.reading.values.gaps import without_gaps
from minrisk.data.reading.values.numerals import MarkEvidence, mark_of
from minrisk.data.reading.values.reader import ValueReader, unclear_mark
from minrisk.data.reading.values.units import as_clock
from minrisk.data.tables.frames import EXACT_INTEGERS
from minrisk.data.tables.levels import spelling_matcher


def stacked(parts: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Integers that a float would round become text, if another part has another type."""
    schemas = [part.collect_schema() for part in parts]

    def is_long(name: str) -> bool:
        long = (pl.col(name).cast(pl.Float64).abs() >= EXACT_INTEGERS).any()
        whole = (p for p, own in zip(parts, schemas) if name in own and own[name].is_integer())
        return any(part.select(long).collect().item() for part in whole)

    mixed = [n for n, dtype in schemas[0].items() if any(s.get(n, dtype) != dtype for s in schemas)]
    if long := list(filter(is_long, mixed)):
        text = pl.col(long).cast(pl.String).str.strip_suffix(".0").replace("NaN", None)
        parts = [part.with_columns(text) for part in parts]
    return pl.concat(parts, how="vertical_relaxed", rechunk=False)


def readable_as_text(chunks: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Write fractions and durations so that they read back, where another chunk has text."""
    texts = {cells.name for chunk in chunks for cells in chunk if cells.dtype == pl.String}
    return [c.with_columns(_as_text(own) for own in c if own.name in texts) for c in chunks]


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() or cells.dtype.is_decimal():
        return with_closing_zero(cells.cast(pl.String))
    return as_clock(cells) if cells.dtype == pl.Duration else cells


_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True, eq=False)
class Part:
    """A run of rows that any process can read."""

    piece: Piece
    gaps: Gaps
    names: Mapping[str, str]
    """The table's name for each of the file's columns, in the table's order."""
    every_row: bool
    further_headers: int
    may_have_totals: bool

    def read(self, notify: Notify, text: Collection[str] = ()) -> pl.DataFrame:
        """Read the rows. The columns in `text` stay as they were written."""
        gaps = {own: gap for own, gap in self.gaps.items() if self.names.get(own) not in text}
        cells = self.piece(gaps, notify)[self.further_headers :]
        cells = cells if self.every_row else without_headers(cells, notify)
        if self.may_have_totals:
            cells = without_totals(cells, notify, keep=self.every_row)
        if cells.columns == list(self.names.values()):
            return cells
        return pl.DataFrame([cells.get_column(own).alias(name) for own, name in self.names.items()])


@dataclass(frozen=True, eq=False)
class Cells:
    """An open table, whose parts are read on demand.

    `rows` is about how many there are. `reader.dialect` has the guesses for the first file.
    """

    name: str
    columns: list[str]
    parts: list[Part]
    rows: int
    reader: ValueReader

    def chunks(self, text: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        found = False
        for chunk in map_in_order(lambda part: part.read(self.reader.notify, text), self.parts):
            if chunk.height:
                found = True
                yield chunk
        if not found:
            raise no_rows(self.name)

    def whole(self, text: Collection[str] = ()) -> pl.DataFrame:
        chunks = list(self.chunks(text))
        if len(chunks) == 1:
            return chunks[0]
        as_text = [set(text_names(chunk)) for chunk in chunks]
        if any(each != as_text[0] for each in as_text):
            chunks = list(self.chunks(set(text).union(*as_text)))
        return joined(chunks)

    def renamed(self, names: Mapping[str, str]) -> "Cells":
        def new(name: str) -> str:
            return names.get(name, name)

        parts = [replace(p, names={own: new(n) for own, n in p.names.items()}) for p in self.parts]
        return replace(self, columns=list(map(new, self.columns)), parts=parts)

    def as_written(self, names: Collection[str]) -> "Cells":
        """Return the table with these columns of delimited text never read as plain numbers."""

        def of_part(part: Part) -> Part:
            gaps = {own: gap for own, gap in part.gaps.items() if part.names.get(own) not in names}
            return replace(part, gaps=gaps)

        return replace(self, parts=list(map(of_part, self.parts)))

    def find(self, name: str, purpose: str) -> str:
        return find_name(self.columns, name, purpose)


def no_rows(source: str) -> MinriskError:
    return MinriskError(f"{source} is empty: it has no rows. Give a table with at least one.")


def joined(chunks: Sequence[pl.DataFrame]) -> pl.DataFrame:
    try:
        if all(chunk.dtypes == chunks[0].dtypes for chunk in chunks):
            return pl.concat(chunks, rechunk=False)
        return stacked([chunk.lazy() for chunk in readable_as_text(chunks)]).collect()
    except pl.exceptions.PolarsError:
        odd = [c.name for c in chunks[0] if any(each[c.name].dtype != c.dtype for each in chunks)]
        raise MinriskError(
            f"The files differ in type, or in time zone, in {listed(odd, 3)}. Export them alike."
        ) from None


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """Filtered text would keep all of its part's text in memory."""
    return pl.DataFrame([cells + "" if cells.dtype == pl.String else cells for cells in rows])


def find_name(columns: Sequence[str], name: str, purpose: str) -> str:
    """The column that a user means: by name in any case, or by number from 1, -1 the last."""
    if found := spelling_matcher(dict(zip(columns, columns)))(name):
        return found
    position = {"first": "1", "last": "-1"}.get(name, name)
    if (
        position.removeprefix("-").isdecimal()
        and len(position) < 20
        and 0 < abs(int(position)) <= len(columns)
    ):
        return columns[int(position) - (int(position) > 0)]
    raise MinriskError(f"There is no column {quote(name)} {purpose}. {suggest(name, columns)}")


def find_column(cells: pl.DataFrame, name: str, purpose: str) -> pl.Series:
    return cells.get_column(find_name(cells.columns, name, purpose))


def open_cells(
    data: object,
    given: Dialect,
    notify: Notify,
    expected: Expected | None = None,
    *,
    every_row: bool = False,
    usual: Dialect | None = None,
    fixed: bool = False,
) -> Cells:
    """Open paths or a frame as one table.

    `every_row` keeps repeated headers and totals. `usual` is the training file's dialect.
    If that is `fixed`, a few rows do not overrule it.
    """
    notify, usual = cache(notify), usual or Dialect()  # a file may be read more than once
    paths = paths_in(data)
    files = [
        with_folder_columns(open_file(path, given, expected or Expected(), notify), path, paths)
        for path in files_at(paths)
    ]
    first = (files := files or [open_frame(data, given, notify)])[0]
    reader = _reader_for(files, given, usual, notify, fixed=fixed)
    columns = [
        name
        for name in first.probe.columns
        if not _STORED_INDEX.fullmatch(name) or all(name in file.probe for file in files)
    ]
    parts = []
    for file in files:
        names, gaps = _aligned(file, columns, first.name), _plain_numbers(file, reader.dialect)
        headers = (
            further_headers(file.probe) if file.dialect.header and not given.keep_totals else 0
        )
        if headers:
            notify(Notice("further-headers", source=file.name, count=headers))
        for piece in file.pieces:
            has_totals = piece is file.pieces[-1] and not given.keep_totals
            parts.append(
                Part(piece, gaps, names, every_row, headers * (piece is file.pieces[0]), has_totals)
            )
    name = first.name + f" and {len(files) - 1:,} more" * (len(files) > 1)
    return Cells(name, columns, parts, sum(file.rows for file in files), reader)


def _reader_for(
    files: list[TableFile], given: Dialect, usual: Dialect, notify: Notify, *, fixed: bool
) -> ValueReader:
    """Return a reader with the decimal mark and the order of dates that hold for the files."""
    dialect, trained_mark = files[0].dialect, usual.decimal
    has_own_habits = has_locale(dialect) if fixed else dialect.format is not None
    if has_own_habits and usual.separator != dialect.separator:
        usual = Dialect()
    mark, is_contradicted = given.decimal, False
    if mark is None:
        evidence = [mark_of(file.probe) for file in files]
        expected = usual.decimal or (None if dialect.doubts_points else ".")
        against = [e.votes for e in evidence if e.mark not in (None, expected, trained_mark)]
        is_plain = sum(against) >= PLAIN_EVIDENCE
        if fixed and expected and not has_locale(dialect):
            mark, is_contradicted = usual.decimal, is_plain
        elif fixed and expected and against and not is_plain:
            mark, is_contradicted = usual.decimal, True
        else:
            mark = _mark(files, evidence, usual.decimal, notify)
    return ValueReader(
        replace(dialect, decimal=mark),
        notify,
        usual_order=usual.date_order,
        fixed=fixed,
        is_mark_contradicted=is_contradicted,
    )


def _aligned(file: TableFile, wanted: list[str], first: str) -> dict[str, str]:
    own = [
        name for name in file.probe.columns if name in wanted or not _STORED_INDEX.fullmatch(name)
    ]
    if own == wanted:
        return dict(zip(own, own))
    find = spelling_matcher(dict(zip(own, own)))
    names = {found: name for name in wanted if (found := find(name))}
    if len(names) < max(len(own), len(wanted)):
        odd = [n for n in wanted if n not in names.values()] + [n for n in own if n not in names]
        raise MinriskError(
            f"{file.name} and {first} differ in their columns: only one has {listed(odd, 3)}. "
            "Give files of one table."
        )
    return names


def _mark(
    files: list[TableFile], evidence: list[MarkEvidence], usual: DecimalMark | None, notify: Notify
) -> DecimalMark | None:
    found = [(file, own.mark, own.unclear) for file, own in zip(files, evidence)]
    users = {mark: file.name for file, mark, _ in found if mark}
    if len(users) > 1:
        raise refusal(
            "{comma} marks decimals with a comma, and {point} with a point. Save them alike, or "
            "give the {--decimal} that holds for a number like 1.234.",
            comma=users[","],
            point=users["."],
        )
    mark = next(iter(users), None)
    file, _, unclear = next((each for each in found if each[2]), found[0])
    if mark == "," and unclear and file.dialect.separator != ";":
        notify(Notice("thousands-point", cell=unclear))
    if mark or not unclear:
        return mark or usual
    if usual == ",":
        notify(Notice("thousands-as-trained", cell=unclear))
    elif not usual and file.dialect.doubts_points:
        raise unclear_mark(file.name, unclear)
    elif not usual:
        notify(Notice("decimal-point", cell=unclear))
    return usual


def _plain_numbers(file: TableFile, dialect: Dialect) -> dict[str, str]:
    """The columns that Polars may read as numbers, and how each spells a gap."""
    if dialect.decimal == "," or dialect.missing is not None or file.dialect.format != "csv":
        return {}
    # All columns end to end, since each call of Polars costs as much as thousands of cells.
    cells, names = pl.concat(file.probe, rechunk=True), file.probe.columns
    column = np.repeat(np.arange(len(names)), file.probe.height)
    is_number = cells.cast(pl.Float64, strict=False).is_not_null().to_numpy()
    is_word = cells.is_not_null().to_numpy() & ~is_number
    is_gap = without_gaps(cells, None, numbers=True).is_null().to_numpy()
    is_code = (
        cells.str.contains(r"^0\d|^-?\d{16,}$|\d{20}$|^\s+$|^[0-9]+[Ee][0-9]+$")
        .fill_null(False)
        .to_numpy()
    )
    plain = np.setdiff1d(column[is_number], column[is_code | (is_word & ~is_gap)])
    gaps = dict(zip(column[is_word].tolist(), cells.filter(is_word)))
    return {names[j]: gaps.get(j, "") for j in plain.tolist()}


def is_filler(cells: pl.Series) -> bool:
    """Whether a column is empty and has no name, or is the index that pandas stored."""
    is_unnamed = cells.name.rstrip(digits) == numbered(0)[:-1]
    return (is_unnamed and not cells.count()) or bool(_STORED_INDEX.fullmatch(cells.name))
