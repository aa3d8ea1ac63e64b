"""Speed beside the peers, through the public interface: speed.py [ROW]..."""

import sys

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import PowerTransformer
from timing import header, race, race_models, report
from tree_peer import PgmpyTree

import minrisk


def normal_classes(rows: int, columns: int, classes: int):
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    X = random.normal(size=(rows, columns))
    X += random.normal(scale=0.2, size=(classes, columns))[y]
    return X, y


def gaussian() -> None:
    for classes in (2, 10):
        X, y = normal_classes(1_000_000, 50, classes)
        name = f"Gaussian 1M x 50, {classes} classes"
        race_models(name, minrisk.NaiveBayes(), GaussianNB(var_smoothing=0), X, y)


def categorical() -> None:
    X, y = normal_classes(1_000_000, 50, 2)
    X = np.clip(2 * X + 5, 0, 9).astype(np.int64)
    for order, layout in ("C", "row-major"), ("F", "column-major"):
        ours = minrisk.NaiveBayes(kinds="categorical")
        name = f"Categorical 1M x 50, {layout}"
        race_models(name, ours, CategoricalNB(), np.asarray(X, order=order), y, rounds=3)


def discriminants() -> None:
    X, y = normal_classes(500_000, 50, 2)
    peers = [
        ("LDA", "shared", LinearDiscriminantAnalysis),
        ("QDA", "full", QuadraticDiscriminantAnalysis),
    ]
    for name, covariance, peer in peers:
        ours = minrisk.GaussianBayes(covariance, shrinkage=0)
        race_models(f"{name} 500k x 50", ours, peer(solver="eigen"), X, y)


def yeo_johnson() -> None:
    X = np.random.default_rng(0).gamma(2, size=(200_000, 20)) - 1
    ours, peer = minrisk.YeoJohnson(), PowerTransformer()
    report("Yeo-Johnson 200k x 20, fit", *race(lambda: ours.fit(X), lambda: peer.fit(X), rounds=3))
    np.testing.assert_allclose(ours.lambdas_, peer.lambdas_, atol=1e-4)


def tree() -> None:
    X, y = normal_classes(100_000, 30, 2)
    X = np.clip(X + np.roll(X, 1, axis=1) + 2.5, 0, 4).astype(np.int64)
    frame = pd.DataFrame(X.astype(str), columns=[f"x{j}" for j in range(30)], dtype="category")
    ours, peer = minrisk.TreeAugmentedBayes(), PgmpyTree()
    report("TAN 100k x 30, fit", *race(lambda: ours.fit(frame, y), lambda: peer.fit(frame, y), 1))
    few = frame[:2000]  # all of them would take the peer minutes
    seconds = race(lambda: ours.predict_proba(few), lambda: peer.predict_proba(few), 1)
    report("TAN 2,000 x 30, predict_proba", *seconds)
    assert set(map(frozenset, ours.edges_)) == peer.edges


def default() -> None:
    from lightgbm import LGBMClassifier

    clustered = make_classification(200_000, 50, n_informative=20, random_state=0)
    for name, (X, y) in {"normal": normal_classes(200_000, 50, 2), "clustered": clustered}.items():
        ours, peer = minrisk.BayesClassifier(), LGBMClassifier(verbose=-1)
        race_models(f"Default 200k x 50, {name}", ours, peer, X, y, same=False, rounds=3)
        errors = (
            1 - m.fit(X[:150_000], y[:150_000]).score(X[150_000:], y[150_000:])
            for m in (ours, peer)
        )
        print("  error on a held-out quarter: {:.4f} beside {:.4f}".format(*errors))


ROWS = {
    row.__name__: row for row in (gaussian, categorical, discriminants, yeo_johnson, tree, default)
}

if __name__ == "__main__":
    header()
    for row in sys.argv[1:] or ROWS:
        ROWS[row]()
