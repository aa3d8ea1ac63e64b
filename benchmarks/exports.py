"""Whether exports agree with predict, and how fast: MINRISK_DATA=... exports.py [agreement|speed]

Run it from the project's folder, with the extra `dev` and PostgreSQL installed. After `agreement`,
name models to try only those.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from real_tables import data_folder
from timing import race

import minrisk

sys.path.append(str(Path(__file__).parent.parent))
from tests.output.export import engines

MODELS = "naive", "scorecard", "lda", "qda", "tan", "auto"
ROWS = 150


def trained(table: pl.DataFrame, model: str):
    """Return a model without any text. A test table saves the fits of cross-validation."""
    table = table.sample(fraction=1, shuffle=True, seed=0)
    train = partial(
        minrisk.train, table[ROWS:], "class", model=model, test=table[:ROWS], independent=True
    )
    predictor = train()
    texts = [each["name"] for each in predictor.describe()["columns"] if each["kind"] == "text"]
    return train(kinds=dict.fromkeys(texts, "ignore")) if texts else predictor


def awkward(table: pl.DataFrame, predictor) -> pl.DataFrame:
    """A third of the rows are on bin edges, and a third have gaps and new levels."""
    random = np.random.default_rng(0)
    rows = table.drop("class").sample(ROWS, seed=1).select(list(predictor.needed))
    rows = rows.cast({pl.Categorical: pl.String, pl.selectors.numeric(): pl.Float64})
    # Some tables store numbers as text. A new level there would be a stray cell, and get NULL.
    rows = rows.cast(dict.fromkeys(predictor.numbers, pl.Float64))
    for aspect, spread in predictor.shapley.typical.marginals.items():
        name = predictor.model.plan.name_of(aspect.column)
        if spread.edges and rows[name].dtype == pl.Float64:
            rows = rows.with_columns(rows[name].scatter(range(50), random.choice(spread.edges, 50)))
    for row, name in zip(range(50, 100), random.choice(rows.columns, 50).tolist()):
        rows[row, name] = "never seen" if row % 2 and rows[name].dtype == pl.String else None
    return rows


def agreement(*models: str) -> None:
    paths = sorted(
        p for suite in ("tables", "business") for p in data_folder().glob(f"{suite}/*.parquet")
    )
    with engines.postgresql() as connection:
        runs = {"duckdb": engines.in_duckdb, "sqlite": engines.in_sqlite, "onnx": engines.in_onnx}
        runs["postgresql"] = partial(engines.in_postgresql, connection)
        for model in models or MODELS:
            tally, worst = Counter(), 0.0
            for path in paths:
                table = pl.read_parquet(path)
                if model == "scorecard" and table["class"].n_unique() > 2:
                    continue
                rows = awkward(table, predictor := trained(table, model))
                may_lack = np.ones(ROWS, bool) if model in ("lda", "qda", "tan") else None
                for name, run in runs.items():
                    try:
                        export = (
                            predictor.to_onnx()
                            if name == "onnx"
                            else predictor.to_sql(name, "cases")
                        )
                    except minrisk.MinriskError:
                        tally[f"refused {path.stem}"] += 1
                        continue
                    found = run(export, rows)
                    wrong, error = engines.differences(found, predictor.predict(rows), may_lack)
                    tally.update(exports=1, wrong=wrong, gaps=sum(row[0] is None for row in found))
                    if wrong or error > 1e-9:
                        print(f"  {model}, {path.stem}, {name}: {wrong} wrong, off by {error:.1e}")
                    worst = max(worst, error)
            print(f"{model}: off by at most {worst:.1e}; {dict(tally)}", flush=True)


def speed() -> None:
    table = pl.read_parquet(data_folder() / "tables/telco_churn.parquet")
    predictor, none = minrisk.train(table, "class"), table.cast({pl.Categorical: pl.String}).clear()
    with engines.postgresql() as connection:
        runs = {
            "duckdb": engines.in_duckdb,
            "postgresql": partial(engines.in_postgresql, connection),
        }
        for name, run in (runs | {"sqlite": engines.in_sqlite}).items():
            statement, start = predictor.to_sql(name, "cases"), time.perf_counter()
            run(statement, none)
            seconds = time.perf_counter() - start
            print(f"{name}: {len(statement) / 1000:.0f} kB, {seconds:.2f} s on no rows")
    with tempfile.TemporaryDirectory() as folder:
        predictor.save(f"{folder}/m")
        table.sample(1_000_000, with_replacement=True, seed=0).write_parquet(
            f"{folder}/new.parquet"
        )
        duckdb.execute(f"CREATE VIEW cases AS SELECT * FROM '{folder}/new.parquet'")
        copy = f"COPY ({predictor.to_sql('duckdb', 'cases')}) TO '{folder}/theirs.parquet'"
        command = [
            sys.executable,
            "-m",
            "minrisk",
            "predict",
            "m",
            "new.parquet",
            "-o",
            "ours.parquet",
        ]
        predict = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        ours, theirs = race(predict, partial(duckdb.execute, copy), rounds=3)
    print(
        f"A million rows: DuckDB {theirs:.1f} s, {theirs / ours:.2f} times predict's {ours:.1f} s"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    part, *arguments = sys.argv[1:] or [None]
    for each in [part] if part else ["speed", "agreement"]:
        globals()[each](*arguments)
