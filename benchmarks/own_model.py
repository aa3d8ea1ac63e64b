"""What `train` adds to the fits of the user's LightGBM: own_model.py [--cpu] [ROWS]...

The ratio is the time of `train` over that of the calls of `fit` within the same run. With `--cpu`
it is of CPU time on one thread, which a busy machine distorts less. Last come the time of a row's
reasons, and how they compare with Shapley values from twenty times as many walks.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import minrisk
from minrisk.explaining import sampled_shapley

ON_CPU = "--cpu" in sys.argv
clock = time.process_time if ON_CPU else time.perf_counter
ROUNDS = 5
fit_seconds = []


class TimedLightGBM(LGBMClassifier):
    def fit(self, X, y):
        start = clock()
        super().fit(X, y)
        fit_seconds.append(clock() - start)
        return self


def table(rows: int) -> pd.DataFrame:
    """Sixteen numbers and four categories, some of which interact."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 16))
    codes = random.integers([3, 5, 10, 30], size=(rows, 4))
    log_odds = x[:, :6] @ np.linspace(1, 0.2, 6) + x[:, 0] * x[:, 1] + codes[:, 0] - 2
    frame = pd.DataFrame(x.round(3)).add_prefix("x")
    for number, column in enumerate(codes.T):
        frame[f"c{number}"] = pd.Categorical(np.char.add("level ", column.astype(str)))
    is_bad = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    return frame.assign(y=np.where(is_bad, "bad", "good"))


def trained(data: object) -> minrisk.Predictor:
    model = TimedLightGBM(verbose=-1, n_jobs=1 if ON_CPU else None)
    return minrisk.train(data, "y", model=model, costs={("bad", "good"): 5})


def report_training(name: str, data: object) -> None:
    trained(data)  # pays for imports and compiling
    seconds = []
    for _ in range(ROUNDS):
        fit_seconds.clear()
        start = clock()
        trained(data)
        seconds.append((clock() - start, sum(fit_seconds)))
    whole, fits = np.median(seconds, axis=0)
    ratio = np.median([each / of_fits for each, of_fits in seconds])
    print(f"{name:<24}{whole:>8.2f} s{fits:>8.2f} s{len(fit_seconds):>6}{ratio:>8.2f}", flush=True)


def report_reasons() -> None:
    frame = table(10_200)
    rows = frame[-200:]
    predictor = trained(frame[:-200])
    start = clock()
    values = predictor.contributions(rows).to_numpy()[:, :-1]
    milliseconds = 1000 * (clock() - start) / len(rows)
    sampled_shapley._PREDICTIONS_PER_ROW *= 20
    sampled_shapley._MOST_STARTS *= 20
    closer = trained(frame[:-200]).contributions(rows).to_numpy()[:, :-1]
    same_first = np.mean(np.abs(values).argmax(axis=1) == np.abs(closer).argmax(axis=1))
    error = np.abs(values - closer).mean()
    print(f"Reasons: {milliseconds:.1f} ms a row, off by {error:.3f} in log-odds on average,")
    print(f"with the same strongest column in {same_first:.0%} of the rows")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sizes = [int(each) for each in sys.argv[1:] if each != "--cpu"] or [10_000, 30_000, 200_000]
    print(f"{'':<24}{'train':>10}{'its fits':>10}{'fits':>6}{'ratio':>8}")
    for size in sizes:
        frame = table(size)
        report_training(f"{size:,} rows, frame", frame)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            frame.to_csv(path, index=False)
            report_training(f"{size:,} rows, CSV", path)
    report_reasons()
