"""Time and peak memory of the commands on 1M and 10M rows: python benchmarks/scale.py."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PART_ROWS = 250_000


def write(folder: Path, rows: int) -> None:
    """14 numbers, some with gaps, and 6 categories."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    with (folder / "rows.csv").open("wb") as stream:
        for part in range(rows // PART_ROWS):
            y = random.random(PART_ROWS) < 0.3
            columns = {f"x{j}": random.normal(y * j / 20).round(4) for j in range(12)}
            columns["whole"] = random.poisson(3 + y)
            columns["gappy"] = np.where(
                random.random(PART_ROWS) < 0.1, np.nan, random.normal(y).round(2)
            )
            for j, levels in enumerate([2, 3, 5, 10, 50, 1000]):
                codes = random.binomial(levels - 1, 0.4 + 0.1 * y / levels**0.5)
                columns[f"c{j}"] = "level " + pl.Series(codes).cast(str)
            frame = pl.DataFrame(columns | {"y": np.where(y, "bad", "good")}, nan_to_null=True)
            frame.write_csv(stream, include_header=part == 0)
    pl.scan_csv(folder / "rows.csv").sink_parquet(folder / "rows.parquet")


def run(folder: str, *arguments: str) -> str:
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - start:>8.1f} s{usage.ru_maxrss / 1000:>7.0f} MB"


if __name__ == "__main__" and len(sys.argv) > 1:
    write(Path(), int(sys.argv[1]))  # in a process of its own: a child inherits our peak memory
elif __name__ == "__main__":
    for rows, shown in (1_000_000, False), (1_000_000, True), (10_000_000, True):
        with tempfile.TemporaryDirectory() as folder:
            run(folder, str(Path(__file__).resolve()), str(rows))
            for name in ["rows.csv", "rows.parquet"][: 1 + shown]:  # the first round compiles
                train = run(folder, "-m", "minrisk", "train", name, "--target", "y", "-o", "m")
                predict = run(folder, "-m", "minrisk", "predict", "m", name, "-o", f"out-{name}")
                if shown:
                    print(f"{rows:>12,} {name:<14}train{train}   predict{predict}", flush=True)
