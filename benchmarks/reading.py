"""Read clean CSV files beside Polars: python benchmarks/reading.py."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import header, race, report

import minrisk

ROWS = 1_000_000
random = np.random.default_rng(0)


def words(count: int) -> pl.Series:
    return pl.Series([f"level {k}" for k in range(count)]).gather(random.integers(0, count, ROWS))


KINDS = {
    "fraction": lambda: pl.Series(random.normal(size=ROWS).round(5)),
    "whole": lambda: pl.Series(random.integers(0, 10_000, ROWS)),
    "gappy": lambda: pl.Series(np.where(random.random(ROWS) < 0.1, np.nan, 2.5), nan_to_null=True),
    "category": lambda: words(12),
    "quoted": lambda: words(12) + ", or so",
    "id": lambda: "c-" + pl.Series(random.permutation(ROWS)).cast(str),
}
TABLES = {
    "20 numbers": ["fraction"] * 15 + ["whole"] * 5,
    "15 numbers, 5 categories": ["fraction"] * 10 + ["whole"] * 5 + ["category"] * 5,
    "10 numbers, 10 categories": ["fraction"] * 10 + ["category"] * 10,
    "the same with IDs, quotes and gaps": [
        "id",
        "quoted",
        *["category"] * 8,
        *["fraction", "gappy"] * 5,
    ],
}

if __name__ == "__main__":
    header()
    for name, kinds in TABLES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "clean.csv")
            pl.DataFrame({f"{kind}{j}": KINDS[kind]() for j, kind in enumerate(kinds)}).write_csv(
                path
            )
            report(
                f"1M rows, {name}",
                *race(
                    lambda p=path: minrisk.read_table(p), lambda p=path: pl.read_csv(p), rounds=7
                ),
            )
            assert minrisk.read_table(path).equals(pl.read_csv(path))
