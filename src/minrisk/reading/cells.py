"""One or more open files as one table of cells, to be read whole or piece by piece."""

import glob
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from string import digits
from typing import Any

import numpy as np
import polars as pl

from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.notices import Notice, Notify
from minrisk.reading.dialect import DecimalMark, Dialect, Expected, Gaps, Piece, TableFile
from minrisk.reading.extra_rows import without_headers, without_total
from minrisk.reading.formats.frame import open_frame
from minrisk.reading.formats.header import numbered
from minrisk.reading.formats.opening import open_file, text_names
from minrisk.reading.values.gaps import without_gaps
from minrisk.reading.values.numerals import mark_of
from minrisk.reading.values.reader import ValueReader, unclear_mark
from minrisk.runtime.threads import map_in_order
from minrisk.tables.spellings import matcher
from minrisk.wording import refusal


@dataclass(frozen=True, eq=False)
class Part:
    """A run of rows that any process can read."""

    piece: Piece
    gaps: Gaps
    names: Mapping[str, str]
    """The table's name for each of the file's columns, in the table's order."""
    drops_headers: bool
    drops_total: bool

    def read(self, notify: Notify, text: Collection[str] = ()) -> pl.DataFrame:
        """Read the rows. The columns in `text` stay as they were written."""
        gaps = {own: gap for own, gap in self.gaps.items() if self.names.get(own) not in text}
        cells = self.piece(gaps, notify)
        cells = without_headers(cells, notify) if self.drops_headers else cells
        cells = without_total(cells, notify) if self.drops_total else cells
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

    def find(self, name: str, purpose: str) -> str:
        return find_name(self.columns, name, purpose)


def no_rows(source: str) -> MinriskError:
    return MinriskError(f"{source} is empty: it has no rows. Give a table with at least one.")


def joined(chunks: Sequence[pl.DataFrame]) -> pl.DataFrame:
    try:
        return pl.concat(chunks, how="vertical_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise MinriskError(
            f"The files' columns differ in type ({cause}). Export them alike."
        ) from None


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """Filtered text would keep all of its part's text in memory."""
    return pl.DataFrame([cells + "" if cells.dtype == pl.String else cells for cells in rows])


def find_name(columns: Sequence[str], name: str, purpose: str) -> str:
    """The column that a user means: by name in any case, or by number from 1, -1 the last."""
    if found := matcher(dict(zip(columns, columns)))(name):
        return found
    position = {"first": "1", "last": "-1"}.get(name, name)
    if position.removeprefix("-").isdecimal() and 0 < abs(int(position[:9])) <= len(columns):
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
) -> Cells:
    """Open paths or a frame as one table.

    `every_row` keeps repeated headers and totals. `usual` is the training file's dialect.
    """
    notify, usual = cache(notify), usual or Dialect()  # a file may be read more than once
    paths = files_at(paths_in(data))
    files = [open_file(path, given, expected or Expected(), notify) for path in paths]
    first = (files := files or [open_frame(data, given, notify)])[0]
    if paths and usual.separator != first.dialect.separator:
        usual = Dialect()
    mark = given.decimal or _mark(files, usual.decimal, notify)
    reader = ValueReader(replace(first.dialect, decimal=mark), notify, usual_order=usual.date_order)
    parts = []
    for file in files:
        names, gaps = _aligned(file, first), _plain_numbers(file, reader.dialect)
        for piece in file.pieces:
            drops_total = piece is file.pieces[-1] and not (every_row or given.keep_totals)
            parts.append(Part(piece, gaps, names, not every_row, drops_total))
    name = first.name + f" and {len(files) - 1:,} more" * (len(files) > 1)
    return Cells(name, first.probe.columns, parts, sum(file.rows for file in files), reader)


def paths_in(data: object) -> list[Path]:
    """The paths in `data`: none, unless it is a path or a list of them."""
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [Path(item).expanduser() for item in items]
    return []


def files_at(paths: Sequence[Path]) -> list[Path]:
    """The files at the paths. A folder or pattern gives its own by name, but no hidden ones."""
    files = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112, as `Path.is_dir` raises where this says no
            found = [each for each in sorted(path.rglob("*")) if _is_data(each, path)]
        elif not os.path.lexists(path) and any(sign in str(path) for sign in "*?["):
            matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
            found = [each for each in map(Path, matches) if each.is_file()]
        else:
            found = [path]
        if not found:
            raise MinriskError(f"There is no file in or like {path}. Check the path.")
        files += found
    return files


def _is_data(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    return path.is_file() and not hidden and path.suffix != ".minrisk"


def _aligned(file: TableFile, first: TableFile) -> dict[str, str]:
    own, wanted = file.probe.columns, first.probe.columns
    if own == wanted:
        return dict(zip(own, own))
    find = matcher(dict(zip(own, own)))
    names = {found: name for name in wanted if (found := find(name))}
    if len(names) < max(len(own), len(wanted)):
        odd = [n for n in wanted if n not in names.values()] + [n for n in own if n not in names]
        raise MinriskError(
            f"{file.name} and {first.name} differ in their columns: only one has {listed(odd, 3)}. "
            "Give files of one table."
        )
    return names


def _mark(files: list[TableFile], usual: DecimalMark | None, notify: Notify) -> DecimalMark | None:
    found = [(file, *mark_of(file.probe)) for file in files]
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
    is_code = cells.str.contains(r"^0\d|^9\d{18}$|\d{20}$|^\s+$").fill_null(False).to_numpy()
    plain = np.setdiff1d(column[is_number], column[is_code | (is_word & ~is_gap)])
    gaps = dict(zip(column[is_word].tolist(), cells.filter(is_word)))
    return {names[j]: gaps.get(j, "") for j in plain.tolist()}


def is_unnamed_and_empty(cells: pl.Series) -> bool:
    return not cells.count() and cells.name.rstrip(digits) == numbered(0)[:-1]
