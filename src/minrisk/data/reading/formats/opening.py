"""Open a table of any format. Its content says which; its name is not trusted."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import Dialect, Expected, Format, Gaps, Piece, TableFile
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.arff import read_arff
from minrisk.data.reading.formats.delimited import open_delimited
from minrisk.data.reading.formats.frame import already_read, read_json_lines
from minrisk.data.reading.formats.parquet import PROBED_ROWS, open_parquet
from minrisk.data.reading.formats.source import Source, as_utf8, open_source
from minrisk.data.reading.formats.workbook import read_workbook

_STARTS: dict[Format, bytes] = {
    "parquet": rb"PAR1[\0-\x1f]",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "arff": rb"(?i)(?:\xef\xbb\xbf)?(?:\s++|%[^\n]*+)*+@relation\b",
    "jsonl": rb'(?:\xef\xbb\xbf)?(?:\s++|(?:#|//)[^\n]*+)*+(?:\[\s*+)?\{\s*+(?:"|\})',
}
_OTHERS = {
    rb"(?s)PK\x03\x04.{26}model\.json": "a minrisk model. Give a table; the model comes first",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "packed, and not with gzip. Unpack it",
    rb"(?i)(?:\xef\xbb\xbf)?\s*+<(?:\?xml|!doctype|html|table)": "HTML or XML. Save it as CSV",
    rb"%PDF-": "a PDF. Give the table as CSV, Parquet or xlsx",
}


def open_file(path: Path, given: Dialect, expected: Expected, notify: Notify) -> TableFile:
    source = open_source(path)
    form = given.format or _format_of(source)
    dialect = given
    if form not in ("parquet", "workbook"):
        source, encoding = as_utf8(source, given.encoding, expected.encoding, notify)
        form, dialect = given.format or _format_of(source), replace(given, encoding=encoding)
    given.check_use(form, source.name)
    dialect = replace(dialect, format=form)
    if form == "csv":
        found = open_delimited(source, dialect, expected, notify)
    elif form == "parquet":
        found = open_parquet(source, dialect, notify)
    else:
        if form == "workbook":
            frame, dialect = read_workbook(source, dialect, expected, notify)
        else:
            read = read_arff if form == "arff" else read_json_lines
            frame = read(source.path.read_text("utf-8").replace("\0", ""), source.name, notify)
        pieces: list[Piece] = [partial(already_read, frame)]
        found = TableFile(source.name, dialect, frame.head(PROBED_ROWS), pieces, len(frame))
    return replace(found, pieces=[partial(_checked, found.name, piece) for piece in found.pieces])


def _format_of(source: Source) -> Format:
    head = source.head(200_000)
    for start, what in _OTHERS.items():
        if re.match(start, head):
            raise MinriskError(f"{source.name} is {what}.")
    return next((form for form, start in _STARTS.items() if re.match(start, head)), "csv")


def text_names(chunk: pl.DataFrame) -> list[str]:
    """The names of the text columns. It makes no Series, which is slow for thousands."""
    types = zip(chunk.columns, chunk.dtypes)
    return [name for name, dtype in types if isinstance(dtype, pl.String)]


def _checked(source: str, piece: Piece, gaps: Gaps, notify: Notify) -> pl.DataFrame:
    chunk = piece(gaps, notify)
    texts = map(chunk.get_column, text_names(chunk))
    large = (cells for cells in texts if cells.estimated_size() > limits.LONGEST_CELL)
    if any((cells.str.len_bytes() > limits.LONGEST_CELL).any() for cells in large):
        raise limits.too_long(source)
    return _without_blank_rows(chunk)


def _without_blank_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    if any(cells.dtype != pl.String and not cells.has_nulls() for cells in chunk):
        return chunk
    blank = pl.repeat(True, chunk.height, eager=True)
    for cells in sorted(chunk, key=lambda cells: (cells.dtype == pl.String, cells.null_count())):
        text = cells.dtype == pl.String
        blank &= (cells.str.strip_chars() == "").fill_null(True) if text else cells.is_null()
        if not blank.any():
            return chunk
    return chunk.filter(~blank)


_OF_THE_SYSTEM = "desktop.ini", "thumbs.db", "ehthumbs.db", "icon\r"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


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
            found = [each for each in map(Path, matches) if _is_file(each)]
        else:
            found = [path]
        if not found:
            raise MinriskError(f"There is no file in or like {path}. Check the path.")
        files += found
    return files


def _is_data(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    return _is_file(path) and not hidden and path.suffix != ".minrisk"


def _is_file(path: Path) -> bool:
    return path.is_file() and path.name.lower() not in _OF_THE_SYSTEM


def with_folder_columns(file: TableFile, path: Path, given: Sequence[Path]) -> TableFile:
    """A folder such as region=north gives a column, if it lies below the paths that were given."""
    named = (each for each in path.absolute().parents[::-1] if "=" in each.name)
    below = (each for each in named if not all(p.absolute().is_relative_to(each) for p in given))
    pairs = (re.fullmatch("([^=]+)=(.*)", folder.name) for folder in below)
    values = {unquote(pair[1]): unquote(pair[2]) for pair in pairs if pair}
    columns = {n: None if v == _NO_VALUE else v for n, v in values.items() if n not in file.probe}
    if not columns:
        return file
    pieces: list[Piece] = [partial(_read, piece, columns) for piece in file.pieces]
    return replace(file, probe=_extended(file.probe, columns), pieces=pieces)


def _read(piece: Piece, columns: dict[str, str | None], gaps: Gaps, notify: Notify) -> pl.DataFrame:
    return _extended(
        piece({n: gap for n, gap in gaps.items() if n not in columns}, notify), columns
    )


def _extended(cells: pl.DataFrame, columns: dict[str, str | None]) -> pl.DataFrame:
    return cells.hstack([pl.Series(n, [v] * cells.height, pl.String) for n, v in columns.items()])
