"""The default model's accuracy score on the real tables: MINRISK_DATA=... accuracy.py [--live].

The score is the geometric mean over tables of (ours + 0.01) / (early-stopped LightGBM's + 0.01).
LightGBM's figures are the recorded ones. With --live it is also fitted here, to compare the time.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB

import minrisk


def read_table(path: Path):
    table = pd.read_parquet(path)
    table = table[table.groupby("class")["class"].transform("size") >= 10].dropna(axis=1, how="all")
    y = np.unique(table.pop("class").astype(str), return_inverse=True)[1]
    words = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    table = table.astype(dict.fromkeys(words, "category"))
    return table.drop(columns=[name for name in words if table[name].nunique() > 200]), y


def splits(X, y):
    for seed in range(3 if len(y) < 2500 else 1):
        yield train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)


def figures(proba, y) -> tuple[float, float, float]:
    """Error, log loss, and the top class's calibration error in 10 bins of equal mass."""
    right, confidence = proba.argmax(axis=1) == y, proba.max(axis=1)
    bins = np.array_split(np.argsort(confidence), 10)
    calibration = sum(abs((right[rows] - confidence[rows]).sum()) for rows in bins) / len(y)
    log_loss = -np.log(np.maximum(proba[np.arange(len(y)), y], 1e-15)).mean()
    return 1 - right.mean(), log_loss, calibration


def seconds(work, *arguments) -> float:
    time.sleep(0.05)  # lets the other side's spinning threads go idle
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def fit_lightgbm(X, y, stopped: bool) -> None:
    import lightgbm

    X = X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)
    if not stopped:
        lightgbm.LGBMClassifier(verbose=-1).fit(X, y)
        return
    X, X_stop, y, y_stop = train_test_split(X, y, test_size=0.15, stratify=y, random_state=0)
    stop = lightgbm.early_stopping(15, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        peer = lightgbm.LGBMClassifier(n_estimators=500, verbose=-1)
        peer.fit(X, y, eval_set=[(X_stop, y_stop)], callbacks=[stop])


def tables(data: Path, live: bool) -> None:
    peers = (
        pd.read_csv(data / "reference/peers.csv").query("model == 'lightgbm'").set_index("table")
    )
    minrisk.BayesClassifier().fit(*read_table(data / "tables/adult.parquet"))  # loads the kernels
    results = {}
    for path in sorted(data.glob("tables/*.parquet")):
        X, y = read_table(path)
        runs = []
        for X_train, X_test, y_train, y_test in splits(X, y):
            model = minrisk.BayesClassifier()
            times = [seconds(model.fit, X_train, y_train)]
            times += [
                seconds(fit_lightgbm, X_train, y_train, stop) for stop in (True, False) if live
            ]
            runs.append([*figures(model.predict_proba(X_test), y_test), *times])
        error, log_loss, calibration, *times = np.mean(runs, axis=0)
        results[path.stem] = {
            "rows": len(y),
            "error": error,
            "log loss": log_loss,
            "error ratio": (error + 0.01) / (peers.error[path.stem] + 0.01),
            "loss ratio": (log_loss + 0.01) / (peers.log_loss[path.stem] + 0.01),
            "calibration": calibration,
        } | dict(zip(["seconds", "stopped", "default"], times))
    table = pd.DataFrame(results).T.astype({"rows": int})
    print(table.round(3).to_string())
    scores = np.exp(np.log(table[["error ratio", "loss ratio"]]).mean())
    print(f"score: error {scores.iloc[0]:.3f}, log loss {scores.iloc[1]:.3f}")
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
    if not os.environ.get("MINRISK_DATA"):
        sys.exit("Skipped: MINRISK_DATA does not name the folder of real data.")
    tables(Path(os.environ["MINRISK_DATA"]), "--live" in sys.argv)
    text(Path(os.environ["MINRISK_DATA"]))
