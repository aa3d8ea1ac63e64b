"""Parquet files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notify
from minrisk.data.reading.dialect import Dialect, Piece, TableFile
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.header import column_names
from minrisk.data.reading.formats.source import Source

CHUNK_CELLS = 2_000_000
PROBED_ROWS = 1000
_MOST_DIGITS = 38


def open_parquet(source: Source, dialect: Dialect, notify: Notify) -> TableFile:
    with _explained(source):
        schema = _scan(source).collect_schema()
        stored = schema.names()
        limits.check_columns(len(stored), source.name)
        height = _scan(source).select(pl.len()).collect().item()
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _MOST_DIGITS:
            raise MinriskError(
                f"Column {quote(name)} of {source.name} holds decimals of {dtype.precision} "
                f"digits, and at most {_MOST_DIGITS} can be read. Export it as doubles, or as text."
            )
    names = dict(zip(stored, column_names(stored, source.name, notify)))
    step = max(CHUNK_CELLS // max(len(names), 1), 1)
    pieces: list[Piece] = [partial(_rows, source, names, at, step) for at in range(0, height, step)]
    return TableFile(source.name, dialect, _rows(source, names, 0, PROBED_ROWS), pieces, height)


def _scan(source: Source) -> pl.LazyFrame:
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")  # or +05:30 makes it panic
    return pl.scan_parquet(source.path, glob=False, hive_partitioning=False)


def _rows(
    source: Source, names: dict[str, str], start: int, count: int, *_: object
) -> pl.DataFrame:
    with _explained(source):
        cells = _scan(source).slice(start, count).collect().rename(names)
    return cells.with_columns(
        cells[name].to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
        for name, dtype in cells.schema.items()
        if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-"))
    )


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise MinriskError(
            f"{source.name} is damaged Parquet, or has a type that cannot be read. Export it again."
        ) from None
