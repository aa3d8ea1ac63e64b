"""How often monitor is right: MINRISK_DATA=... monitoring.py [MODEL]

A model is trained on a random half of each table, and batches are drawn from the other.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
import polars as pl
from real_tables import data_folder

import minrisk

TABLES = "tables/credit_g", "tables/telco_churn", "tables/adult", "tables/bank_marketing"
TABLES += "business/home_equity", "business/give_me_credit", "business/hotel"
SIZES, RUNS = (50, 500, 5000, 50_000), 8


def faults(batch: pl.DataFrame, needed: dict[str, str], random):
    """Each kind's name, the column that it hits, and the rows with it."""
    numbers = [n for n, holds in needed.items() if holds == "number" and batch[n].n_unique() > 10]
    levels = [
        n for n, holds in needed.items() if holds == "category" and batch[n].dtype == pl.String
    ]
    if numbers:
        name = str(random.choice(numbers))
        yield "other units", name, batch.with_columns(pl.col(name) * random.choice([100, 0.01]))
    if levels:  # the level of a random row
        name = str(random.choice(levels))
        level = batch[name].drop_nulls().sample(1, seed=int(random.integers(1e6))).item()
        yield "a renamed level", name, batch.with_columns(pl.col(name).replace(level, "renamed"))
    name = str(random.choice([n for n in needed if batch[n].null_count() < batch.height / 2]))
    yield (
        "a third lost",
        name,
        batch.with_columns(pl.when(pl.int_range(batch.height) % 3 > 0).then(name)),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    random, found, misses = np.random.default_rng(0), defaultdict(list), []
    withheld = 0
    for name in TABLES:
        table = pl.read_parquet(data_folder() / f"{name}.parquet").cast({pl.Categorical: pl.String})
        table = table.sample(fraction=1, shuffle=True, seed=0)
        past, new = table[: table.height // 2], table[table.height // 2 :]
        predictor = minrisk.train(past, "class", model=(sys.argv[1:] or ["auto"])[0])
        needed = predictor.needed
        for size in (size for size in SIZES if size < 2 * new.height):
            for run in range(RUNS if size < new.height else 1):
                batch = new.sample(min(size, new.height), seed=run).drop("class")
                found["false alarm", size].append(bool(predictor.monitor(batch).drifted))
                for kind, column, rows in faults(batch, needed, random):
                    found[kind, size].append(column in predictor.monitor(rows).drifted)
        for column in [n for n in needed if new[n].dtype.is_numeric()][:4]:
            chosen = new.filter(pl.col(column) > pl.col(column).median())
            if chosen.height >= 200:
                result = predictor.monitor(chosen).to_dict()
                expected = result["expected"]["accuracy"]["value"]
                if expected is None:
                    withheld += 1
                else:
                    misses.append(expected - result["observed"]["accuracy"]["value"])
    for (kind, size), runs in sorted(found.items()):
        print(f"{kind}, up to {size:,} rows: {sum(runs)} of {len(runs)}")
    print(
        f"Accuracy is off by {100 * np.mean(np.abs(misses)):.2f} points, {len(misses)} selections"
    )
    print(f"No accuracy is expected for {withheld} more.")
