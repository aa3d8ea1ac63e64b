"""The default model's accuracy score: MINRISK_DATA=... accuracy.py [--live] [SUITE]...

The suites are business, tables, texts and large. The score is the geometric mean over a suite's
tables of (ours + 0.01) / (the peer's + 0.01). The peer's figures are the recorded ones. With
--live, early-stopped LightGBM is also fitted here, to compare the time.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from real_tables import (
    PEERS,
    data_folder,
    figures,
    for_peers,
    ratios,
    read_table,
    recorded_score,
    splits,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB

import minrisk

# The most trees, the learning rate and the idle rounds of the recorded LightGBM.
LIGHTGBM = {"tables": (500, 0.1, 15), "business": (1000, 0.05, 30), "large": (1000, 0.05, 30)}
# These business tables were added last.
LAST_EIGHT = (
    "bird_strikes crash_injury diamond_cut flight_delays grants health_insurance loan_grade "
    "police_stops"
)


def seconds(work, *arguments) -> float:
    time.sleep(0.05)  # lets the other side's spinning threads go idle
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def fit_lightgbm(X, y, trees: int, rate: float, idle: int):
    import lightgbm

    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.15, stratify=y, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        peer = lightgbm.LGBMClassifier(n_estimators=trees, learning_rate=rate, verbose=-1)
        stop = lightgbm.early_stopping(idle, verbose=False)
        return peer.fit(X, y, eval_set=[(X_stop, y_stop)], callbacks=[stop])


def score(suite: str, live: bool) -> None:
    results = {}
    for path in sorted(data_folder().glob(f"{suite}/*.parquet")):
        X, y = read_table(path)
        runs = []
        for X_train, X_test, y_train, y_test in splits(X, y):
            model = minrisk.BayesClassifier()
            times = [seconds(model.fit, X_train, y_train)]
            if live and suite in LIGHTGBM:
                times.append(seconds(fit_lightgbm, for_peers(X_train), y_train, *LIGHTGBM[suite]))
            runs.append([*figures(model.predict_proba(X_test), y_test), *times])
        error, log_loss, *rest = np.mean(runs, axis=0)
        row = len(y), error, log_loss, *ratios(suite, path.stem, error, log_loss), *rest
        names = "rows,error,log loss,error ratio,loss ratio,calibration,seconds,LightGBM's"
        results[path.stem] = dict(zip(names.split(","), row))
    table = pd.DataFrame(results).T.astype({"rows": int})
    print(table.round(3).to_string())
    scores = np.exp(np.log(table[["error ratio", "loss ratio"]]).mean())
    print(f"{suite}: error {scores.iloc[0]:.3f}, log loss {scores.iloc[1]:.3f}")
    if suite == "business":
        recorded = recorded_score(suite, "catboost")
        print(f"CatBoost, as recorded: error {recorded[0]:.3f}, log loss {recorded[1]:.3f}")
        scores = np.exp(np.log(table.loc[LAST_EIGHT.split(), ["error ratio", "loss ratio"]]).mean())
        print(f"the last eight: error {scores.iloc[0]:.3f}, log loss {scores.iloc[1]:.3f}")
    print("seconds to fit:", table.iloc[:, 6:].sum().round(1).to_dict())


def text(data: Path) -> None:
    lines = (data / "files/sms-spam.tsv").read_text("utf-8").splitlines()
    y, texts = np.array([line.split("\t", 1) for line in lines], object).T
    errors = []
    for seed in range(5):
        X, X_test, known, truth = train_test_split(
            texts, y, test_size=0.3, stratify=y, random_state=seed
        )
        words = CountVectorizer().fit(X)
        counts, test_counts = words.transform(X), words.transform(X_test)
        accuracy = (
            minrisk.BayesClassifier().fit(X[:, None], known).score(X_test[:, None], truth),
            minrisk.BayesClassifier().fit(counts, known).score(test_counts, truth),
            MultinomialNB().fit(counts, known).score(test_counts, truth),
        )
        errors.append(1 - np.array(accuracy))
    print(
        "sms-spam error: on text {:.4f}, on counts {:.4f}, MultinomialNB {:.4f}".format(
            *np.mean(errors, axis=0)
        )
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    for name in "tables/adult", "business/california":  # loads the kernels
        minrisk.BayesClassifier().fit(*read_table(data_folder() / f"{name}.parquet"))
    suites = [name for name in sys.argv[1:] if name != "--live"] or [*PEERS, "large"]
    for suite in suites:
        score(suite, "--live" in sys.argv)
    if "texts" in suites:
        text(data_folder())
