"""Tune a threshold for a figure, and flag each row by a threshold that it did not help to tune."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Flags, Floats, Integers
from minrisk.evaluation.confusion import f_score
from minrisk.evaluation.ranking import Curve
from minrisk.tables.groups import deal_folds
from minrisk.tables.labels import Labels

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Objective:
    """The best F-`beta`, the least cost by amounts[truly positive, flagged], or Youden's J."""

    beta: float | None = None
    amounts: Floats | None = None

    def __str__(self) -> str:
        if self.amounts is not None:
            return "the least cost"
        return "the best Youden's J" if self.beta is None else f"the best F{self.beta:g}"

    def best(self, curve: Curve) -> tuple[Curve, int, float]:
        """Return the thresholds that were tried, the position of the best, and its figure."""
        if self.amounts is not None:
            curve = with_none_flagged(curve)
            figures = mean_costs(curve, self.amounts)
        elif self.beta is not None:
            figures = f_score(curve.tp, curve.tp + curve.fp, curve.tp[-1], self.beta)
        else:
            figures = curve.recall - curve.false_positive_rate
        merit = figures if self.amounts is None else -figures
        point = int(np.argmax(merit >= merit.max() - 1e-14 * np.abs(merit).max()))
        return curve, point, float(figures[point])


def with_none_flagged(curve: Curve) -> Curve:
    """The curve, after a first point whose threshold is above all scores."""
    return Curve(
        np.append(np.inf, curve.thresholds), np.append(0, curve.tp), np.append(0, curve.fp)
    )


def mean_costs(curve: Curve, amounts: Floats) -> Floats:
    cells = np.stack([curve.fp[-1] - curve.fp, curve.fp, curve.tp[-1] - curve.tp, curve.tp])
    return np.asarray(amounts.ravel() @ cells / (curve.tp[-1] + curve.fp[-1]))


def flagged_out_of_fold(
    scores: Floats,
    is_positive: Flags,
    labels: Labels,
    objective: Objective,
    seed: int,
    voted_rows: Integers | None = None,
) -> Floats:
    """Return the weight of each row that is flagged by the threshold tuned on the other folds.

    Groups stay whole. So do the votes on one row, where `voted_rows` says which row each is on.
    """
    order = np.lexsort((is_positive, -scores))
    groups = voted_rows if labels.groups is None else labels.groups
    ranked = Labels((False, True), is_positive.astype(np.int32), labels.given_weights, None, groups)
    ranked = ranked[order]
    scores = scores[order]
    flagged = np.zeros(len(order))
    for held_out in _folds(ranked, np.random.default_rng(seed)):
        threshold = _tuned(scores, ranked.codes == 1, ranked.weights - held_out, objective)
        flagged[order] += np.where(scores >= threshold, held_out, 0.0)
    return flagged


def _folds(labels: Labels, random: np.random.Generator) -> Iterator[Floats]:
    """Yield the weight that each row has in each fold."""
    weights = labels.weights
    if labels.groups is not None or (weights == 1).all():
        folds = deal_folds(labels, FOLDS, random.permutation(len(weights)))
        for fold in range(FOLDS):
            yield np.where(folds == fold, weights, 0.0)
        return
    # A weight of k is k rows, and each of them falls in a fold of its own accord.
    left = weights.astype(np.int64)
    for folds_left in range(FOLDS, 0, -1):
        drawn = random.binomial(left, 1 / folds_left)
        left = left - drawn
        yield drawn.astype(np.float64)


def _tuned(scores: Floats, is_positive: Flags, weights: Floats, objective: Objective) -> float:
    """Return the best threshold on descending scores. Rows of one class flag all or nothing."""
    kept = weights > 0
    scores = scores[kept]
    weights = weights[kept]
    is_positive = is_positive[kept]
    if not is_positive.any():
        return np.inf
    if is_positive.all():
        return -np.inf
    ends = np.append(scores[1:] != scores[:-1], True)
    tp = np.cumsum(np.where(is_positive, weights, 0.0))[ends]
    fp = np.cumsum(np.where(is_positive, 0.0, weights))[ends]
    curve, point, _ = objective.best(Curve(scores[ends], tp, fp))
    return float(curve.thresholds[point])
