"""Where a user waits: python benchmarks/waiting.py [JOB]..."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from real_tables import data_folder, for_peers, read_table, splits
from scale import write
from timing import header, race, report

import minrisk

# It reads the file, and writes as many columns as `predict` does.
POLARS = """
import polars as pl
rows = pl.read_csv("rows.csv")
rows.select("y", p=pl.col("x1") / 7, q=pl.col("x2") / 7).write_csv("theirs.csv")
"""


def one_row() -> None:
    """300 calls, on the first 13 columns. Each side gets the types that it was fitted on."""
    for name in "tables/adult", "tables/telco_churn", "business/home_equity", "business/bank_churn":
        X, y = read_table(data_folder() / f"{name}.parquet")
        X = X.iloc[:, :13]
        ours, peer = minrisk.BayesClassifier().fit(X, y), LGBMClassifier(verbose=-1).fit(X, y)
        predictor = minrisk.train(X.assign(label=y), "label")
        frames, records = [X[k : k + 1] for k in range(300)], X[:300].to_dict("records")
        frame, record, theirs = race(
            lambda m=ours, rows=frames: list(map(m.predict_proba, rows)),
            lambda m=predictor, rows=records: list(map(m.predict, rows)),
            lambda m=peer, rows=frames: list(map(m.predict_proba, rows)),
        )
        report(f"{name}, one row of a frame", frame, theirs)
        report(f"{name}, one dict", record, theirs)


def business() -> None:
    """`predict_proba` on the held-out rows, repeated to 100,000, beside LightGBM's defaults."""
    ratios = []
    for path in sorted((data_folder() / "business").glob("*.parquet")):
        X, rest, y, _ = next(splits(*read_table(path)))
        rest = rest.iloc[np.arange(100_000) % len(rest)]
        ours = minrisk.BayesClassifier().fit(X, y)
        peer = LGBMClassifier(verbose=-1).fit(for_peers(X), y)
        works = partial(ours.predict_proba, rest), partial(peer.predict_proba, for_peers(rest))
        report(path.stem, *(seconds := race(*works, rounds=3)))
        ratios.append(seconds[1] / seconds[0])
    print(f"Geometric mean: {np.exp(np.log(ratios).mean()):.2f} times faster")


def command(line: str, **environment: str) -> None:
    arguments = [sys.executable, "-m", "minrisk", *line.split()]
    subprocess.run(arguments, env=os.environ | environment, check=True, capture_output=True)


def write_customers() -> None:
    """200,000 rows of 22 columns: those of the scale benchmark, and two numbers that interact."""
    write(Path(), 250_000)
    rows, random = pl.read_csv("rows.csv")[:200_000], np.random.default_rng(1)
    a, noise = random.normal(size=(2, rows.height))
    b = np.where(rows["y"] == "bad", np.sin(3 * a), 0) + noise
    rows.with_columns(a=a.round(3), b=b.round(3)).write_csv("rows.csv")


def first_job() -> None:
    write_customers()
    hotel = f"{data_folder()}/business/hotel.parquet --target class"
    for name, job in {"200k x 22": "rows.csv --target y", "hotel": hotel}.items():
        seconds = np.empty((3, 2))
        for row in seconds:
            shutil.rmtree("cache", ignore_errors=True)
            for side, model in enumerate(["cold", "warm"]):
                start = time.perf_counter()
                command(f"train {job} -o {model}", NUMBA_CACHE_DIR="cache")
                row[side] = time.perf_counter() - start
        assert Path("cold").read_bytes() == Path("warm").read_bytes()
        report(f"The first train of {name}, beside the second", *np.median(seconds, axis=0))


def reasons() -> None:
    write_customers()
    command("train rows.csv --target y -o m")
    plain = "predict m rows.csv -o out.csv"
    works = (partial(command, plain + more) for more in (" --explain 3", ""))
    report("--explain 3 on 200k rows, beside plain predict", *race(*works, rounds=3))


def streaming() -> None:
    write_customers()
    command("train rows.csv --target y --kind a ignore --kind b ignore -o m")
    write(Path(), 10_000_000)
    ours = partial(command, "predict m rows.csv -o ours.csv")
    theirs = partial(subprocess.run, [sys.executable, "-c", POLARS], check=True)
    report("predict on 10M rows of CSV, beside Polars", *race(ours, theirs, rounds=3))


if __name__ == "__main__":
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    os.environ["MINRISK_DATA"] = str(data_folder().resolve())
    header()
    jobs = {job.__name__: job for job in (one_row, business, first_job, reasons, streaming)}
    for chosen in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            jobs[chosen]()
