"""What `meaning=True` gains on real texts, and what it costs in CPU time.

    python benchmarks/meaning.py [accuracy] [language] [time]

Each case is tested on 30% of its table. The peers are logistic regressions, on TF-IDF and on the
encoder's own vectors. Each takes the penalty with the least log loss in cross-validation.
"""

import string
import subprocess
import sys
import time

import numpy as np
from real_tables import data_folder, figures, read_table, splits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import minrisk
from minrisk.models.meaning.embedding import embedder_of
from minrisk.models.meaning.encoder_files import find_encoder

# Each case is a table, and how many labels of each class are learnt. None is all of them.
CASES = [
    ("banking77", 10),
    ("banking77", None),
    ("movie_reviews", 100),
    ("movie_reviews", None),
]
TIMED_CASES = [("banking77", 10), ("movie_reviews", 1000)]
TIMED_JOBS = ("embed", "train", "train-with-meaning")


def case(table, labels_per_class):
    """Return the learnt rows, the test rows, and the labels of each."""
    X, X_test, y, y_test = next(splits(*read_table(data_folder() / "texts" / f"{table}.parquet")))
    of_classes = [np.flatnonzero(y == label)[:labels_per_class] for label in np.unique(y)]
    learnt = np.sort(np.concatenate(of_classes))
    return X.iloc[learnt], X_test, y[learnt], y_test


def logistic(X, y, X_test):
    """Return the test probabilities of a logistic regression with a tuned penalty."""
    grid = {"C": [1, 10, 100, 1000]}
    search = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss", cv=3)
    return search.fit(X, y).predict_proba(X_test)


def on_tfidf(X, y, X_test):
    tfidf = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    return logistic(tfidf.fit_transform(X["text"]), y, tfidf.transform(X_test["text"]))


def on_vectors(X, y, X_test):
    embedder = embedder_of(find_encoder(True))
    vectors = embedder.of_texts(X["text"].tolist()).astype(float)
    return logistic(vectors, y, embedder.of_texts(X_test["text"].tolist()).astype(float))


def on_words(X, y, X_test):
    return minrisk.BayesClassifier(kinds="text").fit(X, y).predict_proba(X_test)


def with_meaning(X, y, X_test):
    return minrisk.BayesClassifier(kinds="text", meaning=True).fit(X, y).predict_proba(X_test)


def accuracy():
    """Print each model's error and log loss, and ours as a share of the peers'."""
    for table, labels_per_class in CASES:
        X, X_test, y, y_test = case(table, labels_per_class)
        print(f"{table}, {labels_per_class or 'all'} labels a class")
        found = {}
        for model in (on_tfidf, on_vectors, on_words, with_meaning):
            found[model] = np.array(figures(model(X, y, X_test), y_test)[:2])
            print("  {:14} {:.3f} / {:.3f}".format(model.__name__, *found[model]), flush=True)
        for peer in (on_tfidf, on_vectors):
            shares = found[with_meaning] / found[peer]
            print("  against {:10} {:.2f} / {:.2f}".format(peer.__name__, *shares))


def language():
    """Print the figures on a language that no encoder knows: English with each letter replaced."""
    letters = string.ascii_lowercase
    cipher = str.maketrans(letters, letters[7:] + letters[:7])
    for table, labels_per_class in [("banking77", 10), ("movie_reviews", 100)]:
        X, X_test, y, y_test = case(table, labels_per_class)
        X = X.assign(text=X["text"].str.lower().str.translate(cipher))
        X_test = X_test.assign(text=X_test["text"].str.lower().str.translate(cipher))[:1000]
        print(f"{table} in cipher, {labels_per_class} labels a class")
        for model in (on_words, with_meaning):
            found = figures(model(X, y, X_test), y_test[:1000])
            print("  {:14} {:.3f} / {:.3f}".format(model.__name__, *found), flush=True)


def run_timed(job, table, labels_per_class):
    """Print the CPU seconds of one job, which include loading the encoder."""
    X, _, y, _ = case(table, int(labels_per_class))
    start = time.process_time()
    if job == "embed":
        embedder_of(find_encoder(True)).of_texts(X["text"].unique().tolist())
    else:
        minrisk.train(X.assign(label=y), "label", meaning=job == "train-with-meaning")
    print(time.process_time() - start)


def times():
    """Print what `meaning` adds to `train`, as a multiple of embedding each text once."""
    for table, labels_per_class in TIMED_CASES:
        seconds = []
        # Each job has its own process, so none finds another's vectors. The first one is not
        # counted, because it fills Numba's cache.
        for job in ("train-with-meaning", *TIMED_JOBS):
            command = [sys.executable, "-W", "ignore", __file__, job, table, str(labels_per_class)]
            seconds.append(float(subprocess.check_output(command)))
        _, embedding, without, whole = seconds
        print(
            f"{table}, {labels_per_class} labels a class: embedding {embedding:.1f} s, train "
            f"{without:.1f} s, with meaning {whole:.1f} s, which adds "
            f"{(whole - without) / embedding:.2f} times the embedding",
            flush=True,
        )


if __name__ == "__main__":
    asked = sys.argv[1:] or ["accuracy", "language", "time"]
    if asked[0] in TIMED_JOBS:
        run_timed(*asked)
    if "accuracy" in asked:
        accuracy()
    if "language" in asked:
        language()
    if "time" in asked:
        times()
