"""What a shape costs in AUC: MINRISK_DATA=... shapes.py [monotone] [scorecard]

The scorecard is set beside optbinning's, with its defaults, on the two-class business tables.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from real_tables import data_folder, read_table, splits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import minrisk
from minrisk.estimators.weighted import ScorecardClassifier

# As a lender would state them, for the risk of default.
DIRECTIONS = {
    "business/give_me_credit": {
        "RevolvingUtilizationOfUnsecuredLines": "up",
        "NumberOfTime30-59DaysPastDueNotWorse": "up",
        "NumberOfTime60-89DaysPastDueNotWorse": "up",
        "NumberOfTimes90DaysLate": "up",
        "DebtRatio": "up",
        "MonthlyIncome": "down",
        "age": "down",
    },
    "tables/credit_g": {
        "duration": "up",
        "credit_amount": "up",
        "installment_commitment": "up",
        "age": "down",
    },
}


def tested(model, X, new, y, truth) -> tuple[float, float]:
    """The AUC, and the seconds to fit."""
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    return roc_auc_score(truth, model.predict_proba(new)[:, 1]), seconds


def monotone() -> None:
    for name, directions in DIRECTIONS.items():
        X, y = read_table(data_folder() / f"{name}.parquet")
        y, areas = (y == np.bincount(y).argmin()) * 1, []
        for seed in range(5 if len(y) > 2500 else 20):
            split = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
            models = (minrisk.BayesClassifier(monotone=each) for each in (None, directions))
            areas.append([tested(model, *split)[0] for model in models])
        free, held = np.mean(areas, axis=0)
        print(f"{name}: AUC {free:.4f} free and {held:.4f} monotone, a cost of {free - held:.4f}")


def scorecard() -> None:
    from optbinning import BinningProcess, Scorecard

    results = {}
    for path in sorted(data_folder().glob("business/*.parquet")):
        X, y = read_table(path)
        if y.max() > 1:
            continue
        X = X.assign(**{j: (X[j] - X[j].min()).dt.days for j in X.select_dtypes("datetime")})
        X = X.astype(dict.fromkeys(X.select_dtypes(bool), int))
        levels = list(X.select_dtypes("category"))
        binning = BinningProcess(list(X), categorical_variables=levels)
        peer = Scorecard(binning, LogisticRegression(max_iter=1000))
        ours = tested(ScorecardClassifier(), *next(splits(X, y)))
        results[path.stem] = (
            *ours,
            *tested(peer, *next(splits(X.astype(dict.fromkeys(levels, object)), y))),
        )
    table = pd.DataFrame(results, ["AUC", "seconds", "optbinning's AUC", "its seconds"]).T
    print(table.round(3), table.mean().round(4), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["monotone", "scorecard"]:
        globals()[part]()
