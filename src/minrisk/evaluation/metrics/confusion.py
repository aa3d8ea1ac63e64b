"""Figures of a confusion matrix, such as F-beta and MCC, and their bootstrap intervals.

Each formula takes arrays, so it also serves resamples and curves.
"""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.base.errors import MinriskError, quote
from minrisk.data.tables.labels import Label
from minrisk.evaluation.intervals.estimate import (
    Bounds,
    Estimate,
    Intervals,
    WeightedFigure,
    n_resamples,
    undefined,
)

# These pseudo-rows keep an empty cell from looking certain. As in Clopper and Pearson's interval,
# they are wrong for the lower end and right for the upper end. See benchmarks/intervals.py.
_PSEUDO_ROWS = 1.5
# A finite difference moves a count by this share of all rows, about the root of a float's epsilon.
_RELATIVE_STEP = 1e-8
# An empty cell is given this share of the mean cell, to find what a row in it would do.
_SMOOTHING = 1e-4

AverageKind: TypeAlias = Literal["macro", "micro", "weighted"]


@dataclass(frozen=True)
class Counts:
    """True and false positives and negatives. They are whole numbers unless the weights are not."""

    tp: float
    fp: float
    tn: float
    fn: float


def int_if_whole(count: float) -> float:
    """Return a count as a plain int if it is whole, and else as a plain float."""
    return int(count) if float(count).is_integer() else float(count)


def plain_counts(*, tp: float, fp: float, tn: float, fn: float) -> Counts:
    """Return the counts as Python's own numbers, which print well and go into JSON."""
    return Counts(
        tp=int_if_whole(tp), fp=int_if_whole(fp), tn=int_if_whole(tn), fn=int_if_whole(fn)
    )


def check_beta(beta: object) -> float:
    """Return the beta of an F score as a float, or refuse it unless it is a positive number."""
    if not isinstance(beta, numbers.Real) or not 0 < float(beta) < 1e100:
        raise MinriskError(f"beta is {quote(beta)}. Give a number above 0; 2 favours recall.")
    return float(beta)


def f_score(
    *, correct: Array | float, predicted: Array | float, actual: Array | float, beta: float
) -> Floats:
    """Return (1 + beta^2) P R / (beta^2 P + R). Beta 0 gives precision, and infinity recall."""
    if beta == math.inf:
        return ratio(correct, actual, math.nan)
    return ratio((1 + beta**2) * correct, beta**2 * actual + predicted, math.nan)


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """The margins and the diagonal of a confusion matrix, each with shape [..., classes].

    Attributes:
        actual: The rows that are of each class.
        predicted: The rows that are taken for each class.
        correct: The rows that are both.
    """

    actual: Floats
    predicted: Floats
    correct: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "ClassCounts":
        """Return the counts of matrix[..., true class, predicted class]."""
        return cls(
            actual=matrix.sum(axis=-1),
            predicted=matrix.sum(axis=-2),
            correct=matrix.diagonal(axis1=-2, axis2=-1),
        )

    def f(self, beta: float) -> Floats:
        """Return each class's F-beta, with shape [..., classes]."""
        return f_score(
            correct=self.correct, predicted=self.predicted, actual=self.actual, beta=beta
        )

    def mcc(self) -> Floats:
        """Return Matthews' correlation of the true and the predicted class, with shape [...]."""
        total = self.actual.sum(axis=-1, keepdims=True)
        actual = ratio(self.actual, total)
        predicted = ratio(self.predicted, total)
        covariance = ratio(self.correct, total).sum(axis=-1) - (actual * predicted).sum(axis=-1)
        actual_variance = (actual * (1 - actual)).sum(axis=-1)
        predicted_variance = (predicted * (1 - predicted)).sum(axis=-1)
        return ratio(covariance, np.sqrt(actual_variance * predicted_variance), math.nan)

    def kappa(self) -> Floats:
        """Return Cohen's kappa of the true and the predicted class, with shape [...]."""
        total = self.actual.sum(axis=-1, keepdims=True)
        by_chance = (ratio(self.actual, total) * ratio(self.predicted, total)).sum(axis=-1)
        observed = ratio(self.correct, total, math.nan).sum(axis=-1)
        return ratio(observed - by_chance, 1 - by_chance, math.nan)


Statistic: TypeAlias = Callable[[ClassCounts], Floats]


def statistic_influence(
    matrix: Floats, statistic: Statistic, actual: Integers, predicted: Integers
) -> Floats:
    """Return each row's effect on a statistic of the matrix, for a unit of its weight.

    `actual` and `predicted` are each row's place in the matrix. A row that got no class has -1.
    """
    counts = ClassCounts.of(matrix)
    has_errors = (matrix - np.diag(counts.correct)).any()
    if not has_errors:  # The finite differences would be only rounding.
        return np.zeros(len(actual))
    gradient = _gradient(counts, statistic)
    influence = gradient.actual[actual] + gradient.predicted[predicted]
    influence += np.where(actual == predicted, gradient.correct[actual], 0.0)
    influence[predicted < 0] = 0.0
    return influence


def matrix_figure(
    matrix: Floats, statistic: Statistic, actual: Integers, predicted: Integers
) -> WeightedFigure:
    """Return a statistic of the matrix as a function of the weights of the rows in it."""

    def of_weights(weights: Floats, rows: Integers) -> Floats:
        is_decided = predicted[rows] >= 0
        rows = rows[is_decided]
        draws = weights[:, is_decided]
        return statistic(_counts_of_cells(draws, actual[rows], predicted[rows], len(matrix)))

    # With a little weight in every cell, an error has an influence even if none was made.
    smoothed = matrix + _SMOOTHING * matrix.mean()
    influence = statistic_influence(smoothed, statistic, actual, predicted)
    return WeightedFigure((actual, predicted), influence, of_weights)


def _gradient(counts: ClassCounts, statistic: Statistic) -> ClassCounts:
    """Return the statistic's derivative by each of the counts, by finite differences."""
    n_classes = len(counts.actual)
    step = _RELATIVE_STEP * counts.actual.sum()
    steps = step * np.eye(n_classes)
    copies = ClassCounts(
        actual=np.tile(counts.actual, (n_classes, 1)),
        predicted=np.tile(counts.predicted, (n_classes, 1)),
        correct=np.tile(counts.correct, (n_classes, 1)),
    )

    def derivative(moved: ClassCounts) -> Floats:
        return np.asarray(np.nan_to_num((statistic(moved) - statistic(counts)) / step))

    return ClassCounts(
        actual=derivative(replace(copies, actual=copies.actual + steps)),
        predicted=derivative(replace(copies, predicted=copies.predicted + steps)),
        correct=derivative(replace(copies, correct=copies.correct + steps)),
    )


@dataclass(frozen=True, eq=False)
class MatrixBootstrap:
    """A Bayesian bootstrap of matrix[true class, predicted class].

    `unit_weights[classes]` has the weight that counts as one independent row of each class.
    """

    matrix: Floats
    unit_weights: Floats
    intervals: Intervals

    def bounds(self, value: float, statistic: Statistic) -> Bounds:
        """Return the interval of a statistic that is higher for better decisions."""
        worse, better = self._resamples
        low, _ = self.intervals.percentiles(value, statistic(worse))
        _, high = self.intervals.percentiles(value, statistic(better))
        return low, high

    @cached_property
    def _resamples(self) -> tuple[ClassCounts, ClassCounts]:
        """The resampled counts with wrong pseudo-rows, and those with right ones."""
        random = self.intervals.random()
        n_classes = len(self.matrix)
        actual, predicted = np.nonzero(self.matrix)
        n_cells = len(actual)
        n_draws = n_resamples(n_cells)

        units = self.unit_weights[actual]
        effective_rows = self.matrix[actual, predicted] / units
        cells = units * random.gamma(effective_rows, size=(n_draws, n_cells))
        drawn = _counts_of_cells(cells, actual, predicted, n_classes)

        pseudo = random.gamma(_PSEUDO_ROWS / n_classes, size=(n_draws, n_classes))
        pseudo = self.unit_weights * pseudo
        offsets = random.integers(1, max(n_classes, 2), size=(n_draws, 1))
        wrong_classes = (np.arange(n_classes) + offsets) % n_classes
        worse = ClassCounts(
            actual=drawn.actual + pseudo,
            predicted=drawn.predicted + _sums_by_class(pseudo, wrong_classes, n_classes),
            correct=drawn.correct,
        )
        better = ClassCounts(
            actual=drawn.actual + pseudo,
            predicted=drawn.predicted + pseudo,
            correct=drawn.correct + pseudo,
        )
        return worse, better


def _counts_of_cells(
    draws: Floats, actual: Integers, predicted: Integers, n_classes: int
) -> ClassCounts:
    """Return the counts of draws[resamples, cells], given each cell's place in the matrix."""
    is_correct = actual == predicted
    return ClassCounts(
        actual=_sums_by_class(draws, actual, n_classes),
        predicted=_sums_by_class(draws, predicted, n_classes),
        correct=_sums_by_class(draws[:, is_correct], actual[is_correct], n_classes),
    )


def _sums_by_class(draws: Floats, classes: Integers, n_classes: int) -> Floats:
    """Sum draws[resamples, cells] by the cells' classes, to shape [resamples, classes]."""
    places = np.arange(len(draws))[:, None] * n_classes + classes
    sums = np.bincount(places.ravel(), draws.ravel(), len(draws) * n_classes)
    return sums.reshape(-1, n_classes).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Average:
    """Precision, recall and F over all classes. An average is undefined if a class's figure is.

    A class whose rows are all rejected is never found, so it counts as 0 in the macro averages.

    Attributes:
        counts: The counts of the rows that got a class.
        class_totals: The weight of each class, with its rejected rows.
        estimate: The function that gives a statistic of the counts its interval.
    """

    kind: AverageKind
    classes: tuple[Label, ...]
    counts: ClassCounts
    class_totals: Floats
    accuracy: Estimate
    estimate: Callable[[Statistic], Estimate]

    @property
    def precision(self) -> Estimate:
        """The average of the classes' precisions."""
        return self._of_f_scores(0.0)

    @property
    def recall(self) -> Estimate:
        """The average of the classes' recalls."""
        return self._of_f_scores(math.inf)

    def f(self, beta: float = 1.0) -> Estimate:
        """Return the average of the classes' F-beta scores."""
        return self._of_f_scores(check_beta(beta))

    def __repr__(self) -> str:
        return f"{self.kind} precision {self.precision}, recall {self.recall}, F1 {self.f()}"

    def _of_f_scores(self, beta: float) -> Estimate:
        counts = self.counts
        if self.kind == "micro" or not counts.actual.any():
            return self.accuracy
        if self.kind == "weighted":
            is_counted = counts.actual > 0
        else:
            is_counted = counts.actual + counts.predicted > 0
        is_all_rejected = (self.class_totals > 0) & (counts.actual == 0)
        is_undefined = is_counted & ~is_all_rejected & np.isnan(counts.f(beta))
        if is_undefined.any():
            return undefined(f"it is undefined for {quote(self.classes[is_undefined.argmax()])}")

        def average(resampled: ClassCounts) -> Floats:
            if self.kind == "weighted":
                weights = np.where(is_counted, resampled.actual, 0.0)
            else:
                weights = np.where(is_counted | is_all_rejected, 1.0, 0.0)
            total = (np.nan_to_num(resampled.f(beta)) * weights).sum(axis=-1)
            return ratio(total, weights.sum(axis=-1))

        return self.estimate(average)
