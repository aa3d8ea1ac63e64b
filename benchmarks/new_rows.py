"""How often new rows are refused, rightly and wrongly: MINRISK_DATA=... new_rows.py [SUITE]...

Each real table is cut in two, at random and in its own order, and a model is trained on the first
half, or on 300 of its rows. The second half is then checked in batches: as it comes, sorted by
each column, 30% dearer, with one wild row, and with one column in other units.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
from real_tables import data_folder

import minrisk
from minrisk.predictor.monitoring.ledger import Ledger
from minrisk.predictor.monitoring.other_units import FEWEST_VALUES, rescaling, size_histogram

BATCH_ROWS = 5, 20, 200, 2000
FACTORS = 0.001, 0.01, 0.25, 4.3, 10, 100
MOST_ROWS, MOST_BATCHES = 40_000, 10
Tally = dict[tuple[str, str], list[bool]]


def batches_of(values: np.ndarray, rows: int) -> Iterator[np.ndarray]:
    """Yield evenly spaced runs, with the first and the last among them."""
    if len(values) >= rows:
        count = min(MOST_BATCHES, len(values) // rows + 1)
        for start in np.linspace(0, len(values) - rows, count).astype(int):
            yield values[start : start + rows]


def check_units(ledger: Ledger, new: pl.DataFrame, prefix: str, tally: Tally) -> None:
    for name, trained in ledger.histograms().items():
        values = new[name].cast(pl.Float64).to_numpy()
        for rows in BATCH_ROWS:
            cases = [("sorted", each) for each in batches_of(np.sort(values), rows)]
            for batch in batches_of(values, rows):
                cases += [("as it comes", batch), ("30% dearer", 1.3 * batch)]
                cases += [("one wild row", np.append(batch[1:], 1e12))]
                if size_histogram(batch).sum() >= FEWEST_VALUES:
                    cases += [(f"times {factor}", factor * batch) for factor in FACTORS]
            for case, batch in cases:
                refused = rescaling(trained, size_histogram(batch)) is not None
                tally[prefix + case, f"{rows} rows"].append(refused)


def is_repeat(predictor: minrisk.Predictor, rows: pl.DataFrame) -> bool:
    try:
        predictor.update(rows, accept_units=True)
    except minrisk.MinriskError as error:
        return "already counted" in str(error)
    return False


def check_table(table: pl.DataFrame, tally: Tally) -> None:
    for rows in table, table.sample(fraction=1, shuffle=True, seed=0):
        half = rows.height // 2
        new = rows[half:]
        for old in rows[:half], rows[:half].sample(min(300, half), seed=0):
            if old["class"].n_unique() < 2:
                continue
            predictor = minrisk.train(old, "class", model="naive", independent=True)
            saved = predictor
            check_units(saved.ledger, new, "", tally)
            inferred = Ledger.inferred(saved.model, saved.references)
            check_units(inferred, new, "older file, ", tally)
            cases = {
                "update: new rows": [new, new[:200], new[:20], new[:1]],
                "update: training rows, shuffled": [old.sample(fraction=1, shuffle=True, seed=1)],
                "update: training rows and as many new": [pl.concat([old, new[: old.height]])],
                "update: half of the training rows": [old[::2]],
            }
            for case, batches in cases.items():
                tally[case, "any"] += [is_repeat(predictor, batch) for batch in batches]


if __name__ == "__main__":
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    found: Tally = defaultdict(list)
    for suite in sys.argv[1:] or ("tables", "business"):
        for path in sorted(data_folder().glob(f"{suite}/*.parquet")):
            check_table(pl.read_parquet(path).head(MOST_ROWS), found)
    for (case, size), refusals in sorted(found.items()):
        print(f"{case:40}{size:>10}{sum(refusals):8,} of {len(refusals):7,} refused")
