"""Sample a large file by its values, so that all the rows of a sampled entity are there.

A random sample of millions of rows seldom holds two rows of one customer. Here a row is drawn by
the hash of its value in a column, so the rows that share the value are drawn together.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.base.arrays import Flags
from minrisk.data.reading.cells import detached
from minrisk.data.reading.identifiers import is_named_id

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
