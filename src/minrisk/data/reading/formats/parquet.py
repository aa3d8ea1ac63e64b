"""Open a Parquet file, and read it chunk by chunk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import Dialect, TableFile
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import column_names
from minrisk.data.reading.formats.source import Source

CHUNK_CELLS = 2_000_000
"""About how many cells of a Parquet file, or of a frame, are read at once."""

# Polars reads decimals of up to this many digits.
_MOST_DIGITS = 38


def rows_a_chunk(n_columns: int) -> int:
    """Return how many rows a chunk of a table with this many columns has."""
    return max(CHUNK_CELLS // max(n_columns, 1), 1)


def open_parquet(source: Source, dialect: Dialect, notify: Notify) -> TableFile:
    """Open the file, and refuse a column of a type that cannot be read."""
    with _explaining_damage(source):
        schema = _scan(source).collect_schema()
        stored_names = schema.names()
        limits.check_columns(len(stored_names), source.name)
        height = _scan(source).select(pl.len()).collect().item()
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _MOST_DIGITS:
            raise MinriskError(
                f"Column {quote(name)} of {source.name} holds decimals of {dtype.precision} "
                f"digits, and at most {_MOST_DIGITS} can be read. Export it as doubles, or as text."
            )
    names = dict(zip(stored_names, column_names(stored_names, source.name, notify)))
    read_rows = partial(_read_rows, source, names)
    step = rows_a_chunk(len(names))
    return TableFile(
        name=source.name,
        dialect=dialect,
        probe=read_rows(0, limits.PROBED_ROWS),
        chunk_readers=[partial(read_rows, start, step) for start in range(0, height, step)],
        rows=height,
    )


def _scan(source: Source) -> pl.LazyFrame:
    """Return a lazy frame of the one file."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")  # or +05:30 makes it panic
    return pl.scan_parquet(source.path, glob=False, hive_partitioning=False)


def _read_rows(
    source: Source, names: dict[str, str], start: int, count: int, *_: object
) -> pl.DataFrame:
    """Return some rows under their new names, with the times at a fixed offset in UTC."""
    with _explaining_damage(source):
        cells = _scan(source).slice(start, count).collect().rename(names)
    return cells.with_columns(
        cells[name].to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
        for name, dtype in cells.schema.items()
        if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-"))
    )


@contextmanager
def _explaining_damage(source: Source) -> Iterator[None]:
    """Turn Polars' errors about the file into one that says what to do."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise MinriskError(
            f"{source.name} is damaged Parquet, or has a type that cannot be read. Export it again."
        ) from None
