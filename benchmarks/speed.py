"""Speed beside the peers, through the public interface: speed.py [ROW]..."""

import sys

import numpy as np
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from timing import header, race_models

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


ROWS = {"gaussian": gaussian, "categorical": categorical}

if __name__ == "__main__":
    header()
    for row in sys.argv[1:] or ROWS:
        ROWS[row]()
