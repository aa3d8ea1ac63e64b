"""Find the files at a path, and open each by its format. Its content says which, not its name."""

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
from minrisk.data.reading.dialect import (
    ChunkReader,
    Dialect,
    Expected,
    Format,
    NumberColumns,
    TableFile,
)
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.arff import read_arff
from minrisk.data.reading.formats.delimited import open_delimited
from minrisk.data.reading.formats.frame import held_file
from minrisk.data.reading.formats.json_lines import read_json_lines
from minrisk.data.reading.formats.parquet import open_parquet
from minrisk.data.reading.formats.source import Source, as_utf8, open_source
from minrisk.data.reading.formats.workbook import read_workbook

# How a file of each format starts. Comments before its start may take up this many bytes.
_SIGNATURE_BYTES = 200_000
_SIGNATURES: dict[Format, bytes] = {
    "parquet": rb"PAR1[\0-\x1f]",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "arff": rb"(?i)(?:\xef\xbb\xbf)?(?:\s++|%[^\n]*+)*+@relation\b",
    "jsonl": rb'(?:\xef\xbb\xbf)?(?:\s++|(?:#|//)[^\n]*+)*+(?:\[\s*+)?\{\s*+(?:"|\})',
}
# The first bytes of files that are not tables, and what the user is told of each.
_NO_TABLES = {
    rb"(?s)PK\x03\x04.{26}model\.json": "a minrisk model. Give a table; the model comes first",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "packed, and not with gzip. Unpack it",
    rb"(?i)(?:\xef\xbb\xbf)?\s*+<(?:\?xml|!doctype|html|table)": "HTML or XML. Save it as CSV",
    rb"%PDF-": "a PDF. Give the table as CSV, Parquet or xlsx",
}
_SYSTEM_FILES = ("desktop.ini", "thumbs.db", "ehthumbs.db", "icon\r")
_HIDDEN_STARTS = (".", "_", "~$")
# Hive and Spark name a folder so if its rows have no value in the column.
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"


def paths_in(data: object) -> list[Path]:
    """Return the paths in `data`, which are none unless it is a path or a list of them."""
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [Path(item).expanduser() for item in items]
    return []


def files_at(paths: Sequence[Path]) -> list[Path]:
    """Return the files at the paths. A folder or a pattern gives its own, sorted by name."""
    files = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112, as `Path.is_dir` raises where this says no
            found = [each for each in sorted(path.rglob("*")) if _is_data_in(path, each)]
        elif not os.path.lexists(path) and any(sign in str(path) for sign in "*?["):
            matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
            found = [each for each in map(Path, matches) if _is_users_file(each)]
        else:
            found = [path]
        if not found:
            raise MinriskError(f"There is no file in or like {path}. Check the path.")
        files += found
    return files


def _is_data_in(folder: Path, path: Path) -> bool:
    """Return whether a path in the folder is a file that is neither hidden nor a model."""
    is_hidden = any(part.startswith(_HIDDEN_STARTS) for part in path.relative_to(folder).parts)
    return _is_users_file(path) and not is_hidden and path.suffix != ".minrisk"


def _is_users_file(path: Path) -> bool:
    """Return whether the path is a file that the operating system did not put there."""
    return path.is_file() and path.name.lower() not in _SYSTEM_FILES


def open_file(path: Path, given: Dialect, expected: Expected, notify: Notify) -> TableFile:
    """Open one file. Its chunks come without blank rows, and are checked against the limits."""
    source = open_source(path)
    file_format = given.format or _format_of(source)
    encoding = given.encoding
    if file_format not in ("parquet", "workbook"):
        source, encoding = as_utf8(source, given.encoding, expected.encoding, notify)
        file_format = given.format or _format_of(source)  # UTF-16 hides how a text starts.
    given.check_use(file_format, source.name)

    dialect = replace(given, format=file_format, encoding=encoding)
    file = _open_by_format(source, dialect, expected, notify)
    readers: list[ChunkReader] = [
        partial(_read_checked, file.name, read) for read in file.chunk_readers
    ]
    return replace(file, chunk_readers=readers)


def _format_of(source: Source) -> Format:
    """Return the format that the file's start shows, and refuse a file that is not a table."""
    head = source.head(_SIGNATURE_BYTES)
    for signature, description in _NO_TABLES.items():
        if re.match(signature, head):
            raise MinriskError(f"{source.name} is {description}.")
    for file_format, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return file_format
    return "csv"


def _open_by_format(
    source: Source, dialect: Dialect, expected: Expected, notify: Notify
) -> TableFile:
    """Open the file in the dialect's format. Only delimited text and Parquet come in chunks."""
    if dialect.format == "csv":
        return open_delimited(source, dialect, expected, notify)
    if dialect.format == "parquet":
        return open_parquet(source, dialect, notify)
    if dialect.format == "workbook":
        frame, dialect = read_workbook(source, dialect, expected, notify)
    else:
        text = source.path.read_text("utf-8-sig").replace("\0", "")
        read = read_arff if dialect.format == "arff" else read_json_lines
        frame = read(text, source.name, notify)
    return held_file(source.name, dialect, frame, [frame])


def text_names(chunk: pl.DataFrame) -> list[str]:
    """Return the names of the text columns. It makes no Series, which is slow for thousands."""
    types = zip(chunk.columns, chunk.dtypes)
    return [name for name, dtype in types if isinstance(dtype, pl.String)]


def _read_checked(
    source: str, read: ChunkReader, number_columns: NumberColumns, notify: Notify
) -> pl.DataFrame:
    """Return a chunk without its blank rows, and refuse one with a cell that is too long."""
    chunk = read(number_columns, notify)
    for cells in map(chunk.get_column, text_names(chunk)):
        is_large = cells.estimated_size() > limits.LONGEST_CELL
        if is_large and (cells.str.len_bytes() > limits.LONGEST_CELL).any():
            raise limits.too_long(source)
    return _without_blank_rows(chunk)


def _without_blank_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that have any value. The columns that rule out the most come first."""
    if any(cells.dtype != pl.String and not cells.has_nulls() for cells in chunk):
        return chunk
    is_blank = pl.repeat(True, chunk.height, eager=True)
    for cells in sorted(chunk, key=lambda cells: (cells.dtype == pl.String, cells.null_count())):
        if cells.dtype == pl.String:
            is_blank &= (cells.str.strip_chars() == "").fill_null(True)
        else:
            is_blank &= cells.is_null()
        if not is_blank.any():
            return chunk
    return chunk.filter(~is_blank)


def with_folder_columns(file: TableFile, path: Path, given: Sequence[Path]) -> TableFile:
    """Return the file with a column for each folder such as region=north below the given paths."""
    columns: dict[str, str | None] = {}
    for folder in reversed(path.absolute().parents):
        pair = re.fullmatch("([^=]+)=(.*)", folder.name)
        if not pair or all(each.absolute().is_relative_to(folder) for each in given):
            continue
        name, value = map(unquote, pair.groups())
        if name not in file.probe:
            columns[name] = None if value == _NO_PARTITION_VALUE else value
    if not columns:
        return file
    readers: list[ChunkReader] = [
        partial(_read_with_constants, read, columns) for read in file.chunk_readers
    ]
    return replace(file, probe=_with_constants(file.probe, columns), chunk_readers=readers)


def _read_with_constants(
    read: ChunkReader,
    constants: dict[str, str | None],
    number_columns: NumberColumns,
    notify: Notify,
) -> pl.DataFrame:
    """Return a chunk with the folders' columns, which its file does not have."""
    own_numbers = {name: gap for name, gap in number_columns.items() if name not in constants}
    return _with_constants(read(own_numbers, notify), constants)


def _with_constants(cells: pl.DataFrame, constants: dict[str, str | None]) -> pl.DataFrame:
    """Return the cells with a further column of text for each constant."""
    return cells.hstack(
        [pl.Series(name, [value] * cells.height, pl.String) for name, value in constants.items()]
    )
