"""Whether first reasons are true and stable: MINRISK_DATA=... reasons.py [TABLE]...

For flagged test rows, the first reason is set beside Shapley values that are sampled through
predict_proba alone, against real training rows; and beside another seed's reasons.
"""

import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from real_tables import data_folder, read_table, splits

import minrisk

TABLES = "tables/credit_g", "tables/telco_churn", "tables/adult", "business/bank_churn"
TABLES += "business/home_equity", "business/give_me_credit", "business/california"
ROWS, WALKS = 200, 400


def sampled_values(model, rows, background):
    """[rows, columns], by walks from a training row to the row in a random order."""
    random, d = np.random.default_rng(0), rows.shape[1]
    both, values = pd.concat([rows, background]), np.zeros(rows.shape)
    own = np.tile(np.arange(len(rows)), (d + 1, 1))
    for _ in range(WALKS):
        order, start = (
            random.permutation(d),
            len(rows) + random.integers(len(background), size=len(rows)),
        )
        ranks = np.argsort(order)
        steps = {
            name: both[name].array[np.where(np.arange(d + 1)[:, None] > rank, own, start).ravel()]
            for name, rank in zip(both, ranks)
        }
        p = model.predict_proba(pd.DataFrame(steps))
        values[:, order] += np.diff(np.log(p[:, 1] / p[:, 0]).reshape(d + 1, -1), axis=0).T
    return values / WALKS


def contributions(model, rows):
    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/m")
        return minrisk.Predictor.load(f"{folder}/m").contributions(rows, 1)[rows.columns].to_numpy()


def among_top(first, values, count: int) -> float:
    return (np.argsort(-values, axis=1)[:, :count] == first[:, None]).any(axis=1).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or TABLES:
        X, y = read_table(data_folder() / f"{name}.parquet")
        X, new, y, _ = next(splits(X, (y == np.bincount(y).argmin()) * 1))
        model, other = (minrisk.BayesClassifier(random_state=seed).fit(X, y) for seed in (0, 1))
        rows = new[model.predict(new) == 1].head(ROWS)
        first = contributions(model, rows).argmax(axis=1)
        outside = among_top(first, sampled_values(model, rows, X), 2)
        stable = among_top(first, contributions(other, rows), 3)
        print(f"{name}: {outside:.1%} true, {stable:.1%} stable")
