"""Parts of a table end to end, where a column's type may differ between them."""

from collections.abc import Sequence

import polars as pl

from minrisk.data.reading.formats.stored import with_closing_zero
from minrisk.data.reading.values.durations import as_clock
from minrisk.data.tables.frames import EXACT_INTEGERS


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
