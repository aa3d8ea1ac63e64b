"""From the bytes of a CSV file or its kin to a frame of text cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

import polars as pl

from minrisk.errors import MinriskError, listed

Notify = Callable[[str], None]

_SEPARATORS = ",;\t|"
_PROBED_ROWS = 200
_LONGEST_CELL = 1 << 24


def read_delimited(data: bytes, source: str, notify: Notify) -> pl.DataFrame:
    """The cells under the header, all as text. An empty cell is null."""
    csv.field_size_limit(_LONGEST_CELL)
    text = _decode(data, source, notify)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise MinriskError(f"{source} is empty. Give a table with a header and at least one row.")
    declared = re.match(r'"?sep=(.)"?\n', text)
    separator = declared[1] if declared else _guess_separator(text)
    line, names = _find_header(text, separator, skip=bool(declared))
    if line > 1 + bool(declared):
        notify(f"{source}: the header is taken from line {line}; the lines above it are skipped.")
    frame = _read_plain(text, separator, len(names)) if line == 1 else None
    if frame is None:
        frame = _read_checked(text, separator, line, len(names), source)
    return _named(frame, names, source)


def _decode(data: bytes, source: str, notify: Notify) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" in text:
            break
        if encoding == "cp1252":
            notify(f"{source} is not UTF-8, so it is read as Windows-1252.")
        return text
    raise MinriskError(f"{source} is neither text nor Parquet. Save it as CSV in UTF-8.")


def _records(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not wholly empty, with the line that it ends on."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    return ((reader.line_num, row) for row in reader if "".join(row).strip())


def _probe(text: str, separator: str) -> list[tuple[int, list[str]]]:
    return list(islice(_records(text[: _LONGEST_CELL // 8], separator), _PROBED_ROWS))


def _guess_separator(text: str) -> str:
    """The one that splits the most rows into the same number of cells."""

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for _, row in _probe(text, separator) if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=regularity)


def _find_header(text: str, separator: str, skip: bool) -> tuple[int, list[str]]:
    """The first row with more than one cell filled: a title fills one."""
    rows = _probe(text, separator)[skip:] or [(1, [""])]
    filled = [sum(bool(cell.strip()) for cell in row) for _, row in rows]
    wide = sum(count > 2 for count in filled) > len(rows) / 2
    titled = (row for row, count in zip(rows, filled) if count > 1 or len(row[1]) > 1 > wide)
    return next(titled, rows[0])


def _read_plain(text: str, separator: str, width: int) -> pl.DataFrame | None:
    """Polars' reading, if it is provably right: it pads a short row without a word."""
    if not separator.isascii() or f'{separator} "' in text:
        return None
    try:
        frame = pl.read_csv(
            text.encode(), separator=separator, has_header=False, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    lines = text.count("\n") + (not text.endswith("\n"))
    inside = 0
    if '"' in text:
        counts = frame.select(pl.all().str.count_matches(separator, literal=True).sum())
        inside = sum(counts.row(0))
    regular = frame.shape == (lines, width) and text.count(separator) - inside == lines * (
        width - 1
    )
    return frame[1:] if regular else None


def _read_checked(text: str, separator: str, header: int, width: int, source: str) -> pl.DataFrame:
    rows, line = [], header
    try:
        for line, row in _records(text, separator, strict=True):
            if line <= header:
                continue
            if len(row) < width or "".join(row[width:]).strip():
                raise MinriskError(
                    f"Line {line:,} of {source} has {len(row)} cells, but the header has {width}. "
                    f"Complete the row, or put quotes around a cell that holds {separator!r}."
                )
            rows.append([cell or None for cell in row[:width]])
    except csv.Error as error:
        raise MinriskError(
            f"{source} cannot be read after line {line:,}: {error}. Close the quote there, and "
            "double any quote inside a quoted cell."
        ) from None
    return pl.DataFrame(rows, schema={str(j): pl.String for j in range(width)}, orient="row")


def _named(frame: pl.DataFrame, header: list[str], source: str) -> pl.DataFrame:
    """Apply the header. A column without a name is called by its number, or dropped if empty."""
    named = [
        (name.strip() or f"column_{number}", cells)
        for number, (name, cells) in enumerate(zip(header, frame), 1)
        if name.strip() or cells.null_count() < len(cells)
    ]
    if repeated := [name for name, count in Counter(n for n, _ in named).items() if count > 1]:
        raise MinriskError(
            f"Several columns of {source} are named {listed(repeated)}. Rename all but one, or add "
            "a header if the file has none."
        )
    return pl.DataFrame([cells.alias(name) for name, cells in named])
