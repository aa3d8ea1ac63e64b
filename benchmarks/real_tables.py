"""The real tables, their splits, and the figures of the accuracy score."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

PEERS = {
    "tables": ("peers.csv", "lightgbm"),
    "business": ("business_peers.csv", "lightgbm"),
    "texts": ("text_peers.csv", "tfidf-logistic"),
}
# The recorded error and log loss of LightGBM on the one large table.
ALL_FLIGHTS = 0.18760, 0.43267


def data_folder() -> Path:
    if not os.environ.get("MINRISK_DATA"):
        sys.exit("Skipped: MINRISK_DATA does not name the folder of real data.")
    return Path(os.environ["MINRISK_DATA"])


def read_table(path: Path):
    table = pd.read_parquet(path)
    table = table[table.groupby("class")["class"].transform("size") >= 10].dropna(axis=1, how="all")
    y = np.unique(table.pop("class").astype(str), return_inverse=True)[1]
    if path.parent.name == "texts":
        return table, y
    dates = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("date")]
    table = table.assign(**{name: pd.to_datetime(table[name]) for name in dates})
    words = [name for name in table if table[name].dtype.kind not in "biufM"]
    table = table.astype(dict.fromkeys(words, "category"))
    return table.drop(columns=[name for name in words if table[name].nunique() > 200]), y


def for_peers(X):
    """Plain names, and each date as days since 1970, weekday, month and hour."""
    for name in X.select_dtypes("datetime"):
        at, days = X[name].dt, (X[name] - pd.Timestamp(0)) / pd.Timedelta(days=1)
        parts = {"": days, " weekday": at.day_of_week, " month": at.month, " hour": at.hour}
        X = X.assign(**{name + part: values for part, values in parts.items()})
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)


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


def recorded_score(suite: str, model: str) -> tuple[float, float]:
    """Return the error score and the log loss score of another model's recorded figures."""
    recorded = pd.read_csv(data_folder() / "reference" / PEERS[suite][0])
    rows = recorded[recorded["model"] == model].itertuples()
    found = [ratios(suite, row.table, row.error, row.log_loss) for row in rows]
    return tuple(np.exp(np.log(found).mean(axis=0)))


def ratios(suite: str, table: str, error: float, log_loss: float) -> tuple[float, float]:
    """(ours + 0.01) / (the recorded peer's + 0.01), for the error and for the log loss."""
    if suite == "large":
        return (error + 0.01) / (ALL_FLIGHTS[0] + 0.01), (log_loss + 0.01) / (ALL_FLIGHTS[1] + 0.01)
    file, peer = PEERS[suite]
    theirs = (
        pd.read_csv(data_folder() / "reference" / file)
        .set_index(["model", "table"])
        .loc[peer]
        .loc[table]
    )
    return (error + 0.01) / (theirs.error + 0.01), (log_loss + 0.01) / (theirs.log_loss + 0.01)
