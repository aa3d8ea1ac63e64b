"""Borderline rows, doubtful labels and drift in text, on real data.

Run `python benchmarks/doubts.py borderline|labels|drift`, with `--seeds N`.
"""

import argparse
import warnings

import numpy as np
import polars as pl
from real_tables import data_folder, figures

import minrisk

FIRST_LABELS = 10  # for each class
FURTHER_LABELS = 400
CHANGED_SHARE = 0.05
BATCHES_OF_SIZE = {50: 10, 500: 10, 3000: 1}


def shuffled(name: str, seed: int) -> pl.DataFrame:
    table = pl.read_parquet(data_folder() / f"{name}.parquet")
    return table[np.random.default_rng(seed).permutation(table.height)]


def borderline(seed: int) -> None:
    """Learn ten labels a class of banking77, and then either borderline rows or random ones."""
    table = shuffled("texts/banking77", seed)
    test, rest = table[:4000], table[4000:]
    is_first = pl.int_range(pl.len()).over("class") < FIRST_LABELS
    first, pool = rest.filter(is_first), rest.filter(~is_first)
    predictor = minrisk.train(first, "class")
    picked = predictor.predict(pool, keep=pool.columns, borderline=FURTHER_LABELS)
    predictors = {
        "first": predictor,
        "random": minrisk.train(pl.concat([first, pool[:FURTHER_LABELS]]), "class"),
        "borderline": minrisk.train(pl.concat([first, picked[pool.columns]]), "class"),
    }
    for name, each in predictors.items():
        truth = np.searchsorted(each.classes, test["class"].to_list())
        error, log_loss, _ = figures(each.predict_proba(test), truth)
        print(f"seed {seed}, {name}: error {error:.3f}, log loss {log_loss:.3f}", flush=True)


def labels(seed: int) -> None:
    """Change 5% of the labels, and judge the list of that length and the estimate."""
    for name in "segment", "spambase", "telco_churn":
        table = pl.read_parquet(data_folder() / "tables" / f"{name}.parquet")
        classes, codes = np.unique(table["class"].to_list(), return_inverse=True)
        random = np.random.default_rng(seed)
        changed = random.choice(table.height, round(CHANGED_SHARE * table.height), replace=False)
        codes[changed] += random.integers(1, len(classes), len(changed))
        noisy = table.with_columns(pl.Series("class", classes[codes % len(classes)]))
        doubts = minrisk.doubtful_labels(noisy, "class", top=table.height, explain=0)
        right = np.isin(doubts["row"][: len(changed)] - 1, changed).mean()
        line = f"seed {seed}, {name}: {len(changed)} changed, {right:.3f} of the list right"
        print(f"{line}, {doubts['probability'].sum():.0f} estimated", flush=True)
        if seed == 0:
            doubts = minrisk.doubtful_labels(table, "class", top=table.height, explain=0)
            print(f"{name}: none changed, {doubts['probability'].sum():.0f} estimated", flush=True)


def drift(seed: int) -> None:
    """Count the batches in which `monitor` names the text, for small and large training tables."""
    random = np.random.default_rng(seed)
    banking = shuffled("texts/banking77", seed)
    movies = shuffled("texts/movie_reviews", seed)
    is_known = pl.col("class").is_in(banking["class"].unique(maintain_order=True)[:38].to_list())
    sources = {
        "38 intents": (banking.filter(is_known), banking.filter(~is_known)),
        "banking77": (banking, movies),
        "movie_reviews": (movies, banking),
    }
    for name, (own, other) in sources.items():
        for n_trained in 300, 3000:
            predictor = minrisk.train(own[:n_trained], "class")
            for kind in "fair", "a third blank", "other subject", "a fifth other":
                named = []
                for size, count in BATCHES_OF_SIZE.items():
                    batches = (
                        batch(kind, own[n_trained:], other, size, random) for _ in range(count)
                    )
                    alarms = sum(bool(predictor.monitor(each).drifted) for each in batches)
                    named.append(f"{alarms} of {count}")
                print(f"{name}, {n_trained} rows, {kind}: {', '.join(named)}", flush=True)


def batch(kind: str, own: pl.DataFrame, other: pl.DataFrame, size: int, random) -> pl.DataFrame:
    """Draw texts like training's, and put blanks or the other texts in place of some."""
    texts, others = (
        table["text"][random.choice(table.height, size, replace=False)].to_list()
        for table in (own, other)
    )
    if kind == "a third blank":
        texts[: size // 3] = [None] * (size // 3)
    elif kind == "a fifth other":
        texts[: size // 5] = others[: size // 5]
    elif kind == "other subject":
        texts = others
    return pl.DataFrame({"text": texts})


if __name__ == "__main__":
    jobs = {"borderline": borderline, "labels": labels, "drift": drift}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    for seed in range(arguments.seeds):
        jobs[arguments.job](seed)
