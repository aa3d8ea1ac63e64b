"""What held-out rows cost, and what row costs add to `predict`: MINRISK_DATA=... money.py

The peers get constant costs: each amount at its training mean. All are judged by the rows' own.
"""

import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from real_tables import data_folder, for_peers, read_table
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split
from timing import race

import minrisk

# The amount; and the shares of it that a missed case and a false alarm cost.
TABLES = {
    "tables/credit_g": ("credit_amount", 0.6, 0.15),
    "tables/telco_churn": ("MonthlyCharges", 6.0, 2.0),
    "business/home_equity": ("LOAN", 0.6, 0.15),
}
FIXED = 0.1  # a false alarm also costs this share of the mean amount's, whatever the row's
SPLITS = 10


def paid(y, flagged, missing, alarm) -> float:
    return np.where(y, missing * (1 - flagged), alarm * flagged).mean()


def one_split(X, y, seed: int, column: str, lost: float, forgone: float) -> dict[str, float]:
    X, new, y, truth = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    mean = X[column].mean()
    fixed = FIXED * lost * mean
    missing, alarm = lost * mean, forgone * mean + fixed
    by_row = {(1, 0): f"{lost}*{column}", (0, 1): f"{forgone}*{column} + {fixed}"}
    ours = minrisk.MinRiskClassifier(minrisk.BayesClassifier(), by_row).fit(X, y)
    flagged = {"row costs": ours.predict(new)}
    flagged["constant"] = ours.set_params(costs={(1, 0): missing, (0, 1): alarm}).predict(new)
    scorer = make_scorer(partial(paid, missing=missing, alarm=alarm), greater_is_better=False)
    peer = LGBMClassifier(verbose=-1)
    for name, each in (
        ("LightGBM", peer),
        ("tuned", TunedThresholdClassifierCV(peer, scoring=scorer)),
    ):
        flagged[name] = each.fit(for_peers(X), y).predict(for_peers(new))
    own = lost * new[column], forgone * new[column] + fixed
    return {name: paid(truth, each, *own) for name, each in flagged.items()}


def costs() -> None:
    results = {}
    for name, terms in TABLES.items():
        X, y = read_table(data_folder() / f"{name}.parquet")
        y = (y == np.bincount(y).argmin()) * 1
        results[name] = pd.DataFrame(one_split(X, y, k, *terms) for k in range(SPLITS)).mean()
    table = pd.DataFrame(results).T
    print(table.round(1), table.div(table["row costs"], axis=0).mean().round(3), sep="\n")


def speed() -> None:
    table = pd.read_parquet(data_folder() / "tables/telco_churn.parquet")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        table.sample(500_000, replace=True, random_state=0).to_csv(f"{folder}/new.csv", index=False)
        no, yes = sorted(set(table["class"]))
        for name, amount in ("rows", "6*MonthlyCharges + 40"), ("constant", 430):
            costs = {(yes, no): amount, (no, yes): 150}
            minrisk.train(table, "class", model="naive", costs=costs).save(f"{folder}/{name}")
        commands = [
            [sys.executable, "-m", "minrisk", "predict", name, "new.csv", "-o", "out.csv"]
            for name in ("rows", "constant")
        ]
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        rows, constant = race(*(partial(run, command) for command in commands), rounds=7)
    print(f"predict on 500,000 rows: {rows:.2f} s, {rows / constant:.2f} times constant costs'")


if __name__ == "__main__":
    costs()
    speed()
