"""Tune a threshold for an objective, and judge that choice by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.labels import Label, Labels
from minrisk.evaluation.metrics.confusion import f_score
from minrisk.evaluation.metrics.ranking import Curve, with_none_flagged

# A tuned threshold is judged by cross-validation with the usual number of folds.
FOLDS = 10
# Figures that differ by less than this share of the largest are tied, as that is only rounding.
_TIE_TOLERANCE = 1e-14


@dataclass(frozen=True, eq=False)
class Objective:
    """What a threshold is tuned for: the best F-`beta`, the least cost, or else Youden's J.

    `costs` is as `flagging_costs` returns it. `weight_factors` multiply the weights of the
    negative and the positive rows, for a class mix unlike theirs.
    """

    beta: float | None = None
    costs: Floats | None = None
    weight_factors: tuple[float, float] = (1.0, 1.0)

    def __str__(self) -> str:
        if self.costs is not None:
            return "the least cost"
        return (
            "the best Youden's J"
            if self.beta is None
            else f"the best F{formatting.number(self.beta)}"
        )

    def _weighted(self, curve: Curve) -> Curve:
        """Return the curve for the class mix that the threshold is meant for."""
        of_negatives, of_positives = self.weight_factors
        return Curve(curve.thresholds, tp=curve.tp * of_positives, fp=curve.fp * of_negatives)

    def best(self, curve: Curve) -> tuple[Curve, int, float]:
        """Return the thresholds that were tried, the position of the best, and its figure."""
        if self.costs is not None:
            curve = with_none_flagged(curve)
            figures = mean_costs(self._weighted(curve), self.costs)
        elif self.beta is not None:
            figures = f_scores(self._weighted(curve), self.beta)
        else:
            figures = curve.recall - curve.false_positive_rate
        utility = figures if self.costs is None else -figures
        is_best = utility >= utility.max() - _TIE_TOLERANCE * np.abs(utility).max()
        point = int(np.argmax(is_best))
        return curve, point, float(figures[point])


def flagging_costs(
    matrix: Floats, classes: tuple[Label, ...], actions: tuple[Label, ...], positive: Label | None
) -> Floats:
    """Return two classes' cost matrix[classes, actions] as [is positive, is flagged]."""
    order = sorted(classes, key=lambda label: label == positive)
    rows = [classes.index(label) for label in order]
    columns = [actions.index(label) for label in order]
    return matrix[np.ix_(rows, columns)]


def mean_costs(curve: Curve, costs: Floats) -> Floats:
    """Return the mean cost of a row at each threshold, for costs[is positive, is flagged]."""
    tn = curve.fp[-1] - curve.fp
    fn = curve.tp[-1] - curve.tp
    cells = np.stack([tn, curve.fp, fn, curve.tp])
    return np.asarray(costs.ravel() @ cells / (curve.tp[-1] + curve.fp[-1]))


def f_scores(curve: Curve, beta: float) -> Floats:
    """Return F-beta at each threshold."""
    return f_score(correct=curve.tp, predicted=curve.flagged, actual=curve.tp[-1], beta=beta)


def flagged_out_of_fold(
    scores: Floats,
    is_positive: Flags,
    labels: Labels,
    *,
    objective: Objective,
    seed: int,
    voted_rows: Integers | None,
) -> Floats:
    """Return the weight of each row that is flagged by the threshold tuned on the other folds.

    Groups stay whole. So do the votes on one row, where `voted_rows` says which row each is on.
    """
    order = np.lexsort((is_positive, -scores))
    binary = Labels(
        classes=(False, True),
        codes=is_positive.astype(np.int32),
        given_weights=labels.given_weights,
        groups=voted_rows if labels.groups is None else labels.groups,
    )
    ranked = binary[order]
    scores = scores[order]
    flagged = np.zeros(len(order))
    for held_out in _fold_weights(ranked, np.random.default_rng(seed)):
        threshold = _tuned(scores, ranked.codes == 1, ranked.weights - held_out, objective)
        flagged[order] += np.where(scores >= threshold, held_out, 0.0)
    return flagged


def _fold_weights(labels: Labels, random: np.random.Generator) -> Iterator[Floats]:
    """Yield the weight that each row has in each fold."""
    weights = labels.weights
    if labels.groups is not None or (weights == 1).all():
        folds = stratified_folds(labels, FOLDS, random.permutation(len(weights)))
        for fold in range(FOLDS):
            yield np.where(folds == fold, weights, 0.0)
        return
    # A weight of k is k rows, and each of them falls in a fold independently.
    remaining = weights.astype(np.int64)
    for folds_left in range(FOLDS, 0, -1):
        drawn = random.binomial(remaining, 1 / folds_left)
        remaining = remaining - drawn
        yield drawn.astype(np.float64)


def _tuned(scores: Floats, is_positive: Flags, weights: Floats, objective: Objective) -> float:
    """Return the best threshold on descending scores. Rows of one class flag all or nothing."""
    is_kept = weights > 0
    scores = scores[is_kept]
    weights = weights[is_kept]
    is_positive = is_positive[is_kept]
    if not is_positive.any():
        return np.inf
    if is_positive.all():
        return -np.inf
    is_last_of_ties = np.append(scores[1:] != scores[:-1], True)
    tp = np.cumsum(np.where(is_positive, weights, 0.0))[is_last_of_ties]
    fp = np.cumsum(np.where(is_positive, 0.0, weights))[is_last_of_ties]
    curve, point, _ = objective.best(Curve(scores[is_last_of_ties], tp, fp))
    return float(curve.thresholds[point])
