"""The classifiers that `minrisk optimum` ranks, and the files it exchanges with other programs."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import minrisk
from minrisk.arrays import Floats
from minrisk.cli.output import notice
from minrisk.decisions.costs import Costs
from minrisk.errors import MinriskError, quote
from minrisk.optimum.gap import Gap, fresh_rows, gap_of_predictions, training_rows
from minrisk.optimum.problem import Problem
from minrisk.tables.cells import open_cells
from minrisk.tables.files.dialect import Dialect
from minrisk.tables.files.write import write_file
from minrisk.tables.results import read_decisions, read_numbers


def our_models() -> dict[str, Any]:
    return {
        "auto": minrisk.BayesClassifier,
        "naive": minrisk.NaiveBayes,
        "tan": minrisk.TreeAugmentedBayes,
        "lda": lambda: minrisk.GaussianBayes("shared"),
        "qda": minrisk.GaussianBayes,
    }


def find_classifier(name: str) -> Any:
    """The class or function that `module:Class` names. The current folder is searched last."""
    module, _, attribute = name.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), attribute)
    except Exception as error:
        raise MinriskError(
            f"Cannot load the classifier {quote(name)} ({error}). Give module:Class, such as "
            "sklearn.linear_model:LogisticRegression."
        ) from None
    finally:
        sys.path.pop()


def write_samples(folder: Path, problem: Problem, n_train: int, n_test: int, seed: int) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MinriskError(
            f"Cannot make {folder}: {error.strerror}. Choose another path."
        ) from None
    X, y = training_rows(problem, n_train, seed)
    write_file([_frame(X).with_columns(pl.Series("class", y))], folder / "train.csv")
    write_file([_frame(fresh_rows(problem, n_test, seed)[0])], folder / "test.csv")


def _frame(X: Floats) -> pl.DataFrame:
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)})


def score_file(path: Path, problem: Problem, costs: Costs | None) -> Gap:
    """The file repeats the rows, so that predictions cannot be matched to the wrong sample."""
    opened = open_cells([path], Dialect(), notice)
    cells = opened.whole(text=["prediction"])
    reader, every = opened.reader, np.ones(cells.height, bool)

    def block(names: list[str], purpose: str) -> Floats:
        return np.column_stack(
            [read_numbers(cells, name, purpose, reader, every) for name in names]
        )

    X = block([f"x{j}" for j in range(problem.n_columns)], "a column of test.csv")
    names = [f"p_{label}" for label in problem.classes]
    proba = block(names, "a probability") if set(names) & set(cells.columns) else None
    predicted = read_decisions(cells, "prediction", problem.classes, reader, every)
    return gap_of_predictions(problem, X, predicted, proba, costs=costs)
