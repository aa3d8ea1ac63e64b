"""The figures of some decisions and scores. Each is computed when it is first read."""

import math
import numbers
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from minrisk.arrays import Flags, Floats, Integers
from minrisk.errors import MinriskError, listed, quote
from minrisk.evaluation.confusion import Counts, Tally, check_beta, f_score, tidy
from minrisk.evaluation.confusion_intervals import Figure, MatrixBootstrap, class_units
from minrisk.evaluation.direction import Reversal
from minrisk.evaluation.estimate import Estimate, Intervals, undefined
from minrisk.evaluation.grouping import Grouping, grouping_of
from minrisk.evaluation.means import Mean
from minrisk.evaluation.outcomes import Choices, Focus, Outcomes, count_outcomes
from minrisk.evaluation.ranking import Curve, Ranking, area_under_curve
from minrisk.evaluation.ranking_intervals import (
    GroupedScores,
    auc_bounds,
    auc_method,
    average_precision_bounds,
    ks_margin,
)
from minrisk.evaluation.raters import Raters
from minrisk.evaluation.reliability import Reliability, reliability_of
from minrisk.evaluation.stakes import cost_extremes
from minrisk.tables.labels import Label, Labels
from minrisk.tables.table import Strings

_LEAST_PROBABILITY = 1e-15
_NONE_DECIDED = "no row is given a class"
_NOT_PROBABILITIES = "the scores are not probabilities"


@dataclass(frozen=True, eq=False, repr=False)
class Metrics:
    """What `workflows.evaluation.Evaluation` offers, without the ways to show it."""

    positive: Label | None
    threshold: float | None
    raters: Raters | None
    _outcomes: Outcomes
    _intervals: Intervals
    _truth: Labels | None = None
    _scores: Floats | None = None
    _has_costs: bool = False
    _beta: float = 1.0
    _grouping: Grouping | None = None
    _segmenting: Strings | None = None
    _focus: Focus | None = None
    _reversal: Reversal | None = None
    _threshold_basis: Literal["cross-validated", "break-even", "refused"] | None = None
    _shared: dict[str, MatrixBootstrap] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[Label, ...]:
        """The classes, in the order of `matrix`."""
        return self._outcomes.classes

    @property
    def confidence(self) -> float:
        """Of the intervals."""
        return self._intervals.confidence

    @property
    def matrix(self) -> Floats:
        """[true class, decided class], without the rows that got no class."""
        return self._outcomes.by_classes

    @cached_property
    def by_class(self) -> dict[Label, Self]:
        """This evaluation with each class in turn as the positive one."""
        return {label: self._for_class(label) for label in self.classes}

    @cached_property
    def counts(self) -> Counts:
        """`tp`, `fp`, `tn` and `fn`: the true and false positives and negatives."""
        k, tally = self._position, self._outcomes.tally
        tp, others = tally.hits[k], np.delete(tally.actual, k).sum()
        fp = np.delete(self.matrix[:, k], k).sum()
        return Counts(*map(tidy, (tp, fp, max(others - fp, 0), np.delete(self.matrix[k], k).sum())))

    @property
    def precision(self) -> Estimate:
        """TP / (TP + FP): the share of the flagged rows that are positive."""
        c, k, if_none = self.counts, self._position, f"no row is taken for {self._name}"
        if rows := self._grouping:
            return rows.proportion(rows.truth.codes == k, rows.decided == k, if_none)
        return self._intervals.proportion(c.tp, c.tp + c.fp, if_none)

    @property
    def recall(self) -> Estimate:
        """TP / (TP + FN): the share of the positive rows that are flagged."""
        c, k, if_none = self.counts, self._position, f"no decided row is {self._name}"
        if rows := self._grouping:
            counted = (rows.truth.codes == k) & (rows.decided >= 0)
            return rows.proportion(rows.decided == k, counted, if_none)
        return self._intervals.proportion(c.tp, c.tp + c.fn, if_none)

    @property
    def specificity(self) -> Estimate:
        """TN / (TN + FP): the share of the other rows that are left alone."""
        c, k, if_none = self.counts, self._position, f"every decided row is {self._name}"
        if rows := self._grouping:
            counted = (rows.truth.codes != k) & (rows.decided >= 0)
            return rows.proportion(rows.decided != k, counted, if_none)
        return self._intervals.proportion(c.tn, c.tn + c.fp, if_none)

    def f(self, beta: float = 1.0) -> Estimate:
        """(1 + beta^2) P R / (beta^2 P + R). Recall counts beta times as much as precision."""
        beta, c = check_beta(beta), self.counts
        if not c.tp + c.fp + c.fn:
            return undefined(f"no decided row is {self._name}, or taken for it")
        value = float(f_score(c.tp, c.tp + c.fp, c.tp + c.fn, beta))

        def figure(tally: Tally) -> Floats:
            return tally.f(beta)[..., 1]

        def bounds() -> tuple[float, float]:
            matrix = np.array([[c.tn, c.fp], [c.fn, c.tp]], np.float64)
            units = np.ones(2)
            if rows := self._grouping:
                actual = np.where(rows.truth.codes == self._position, 1, 0)
                chosen = np.where(rows.decided < 0, -1, rows.decided == self._position)
                units = class_units(matrix, figure, rows, actual, chosen)
            return MatrixBootstrap(matrix, units, self._intervals).bounds(value, figure)

        return Estimate(value, "bootstrap", None, bounds)

    @property
    def accuracy(self) -> Estimate:
        """The share of the decided rows that got their own class."""
        if rows := self._grouping:
            return rows.proportion(
                rows.decided == rows.truth.codes, rows.decided >= 0, _NONE_DECIDED
            )
        right, decided = float(np.trace(self.matrix)), float(self.matrix.sum())
        return self._intervals.proportion(right, decided, _NONE_DECIDED)

    @cached_property
    def mcc(self) -> Estimate:
        """Matthews' correlation of the true and the decided class, from -1 to 1."""
        if math.isnan(value := float(self._outcomes.tally.mcc())):
            return undefined("the true or the decided class is always the same")
        return self._of_tally(value, Tally.mcc, -1.0)

    @cached_property
    def cost(self) -> Estimate:
        """The mean cost of a row. Without costs, each error costs 1 and a rejection nothing."""
        outcomes = self._outcomes
        extremes = cost_extremes(outcomes.prices)
        if self._grouping or outcomes.amounts is None:
            return self._mean_of(self._paid(), extremes)
        return self._intervals.mean(outcomes.amounts.ravel(), outcomes.counts.ravel(), extremes)

    @property
    def coverage(self) -> Estimate:
        """The share of rows that got a class, rather than a rejection or another action."""
        if rows := self._grouping:
            return rows.proportion(rows.decided >= 0, np.ones(len(rows.decided), bool), "")
        total = float(self._outcomes.counts.sum())
        return self._intervals.proportion(float(self.matrix.sum()), total, "there are no rows")

    @property
    def macro(self) -> Mean:
        """The plain mean of the classes' figures."""
        return self._mean("macro")

    @property
    def micro(self) -> Mean:
        """The figures of the classes' summed counts, which all equal the accuracy."""
        return self._mean("micro")

    @property
    def weighted(self) -> Mean:
        """The mean of the classes' figures, weighted by their rows."""
        return self._mean("weighted")

    @property
    def curve(self) -> Curve:
        """Precision, recall and the false positive rate at every distinct score."""
        return self._ranking.curve

    @cached_property
    def auc(self) -> Estimate:
        """The chance that a positive row outscores another; a tie counts half."""
        if (own := self._in_focus) is not self:
            return own.auc
        if one_sided := self._one_sided():
            return one_sided
        scores, positive, weights = self._own_scores()
        value = area_under_curve(scores, positive) if weights is None else self._ranking.area

        def bounds() -> tuple[float, float]:
            low, high = auc_bounds(self._ranking, self._intervals, self._grouped_scores())
            return min(low, value), max(high, value)

        return Estimate(value, auc_method(self._intervals), None, bounds)

    @cached_property
    def average_precision(self) -> Estimate:
        """The area under the steps of the precision-recall curve."""
        if one_sided := self._one_sided():
            return one_sided

        def bounds() -> tuple[float, float]:
            return average_precision_bounds(self._ranking, self._intervals, self._grouped_scores())

        return Estimate(self._ranking.average_precision, "score", None, bounds)

    @cached_property
    def ks(self) -> Estimate:
        """Kolmogorov and Smirnov's: the largest |recall - false positive rate| of any threshold."""
        own = self._in_focus
        if one_sided := own._one_sided():
            return one_sided
        curve = own.curve
        value = float(np.abs(curve.recall - curve.false_positive_rate).max())

        def bounds() -> tuple[float, float]:
            margin = ks_margin(curve, self._intervals, own._grouped_scores())
            return max(value - margin, 0.0), min(value + margin, 1.0)

        return Estimate(value, "dkw", None, bounds)

    def top_accuracy(self, k: int = 3) -> Estimate:
        """The share of rows whose class is among the k with the highest scores."""
        truth, scores = self._scored()
        if scores.ndim == 1 or not isinstance(k, numbers.Integral) or k < 1:
            raise MinriskError("Give a score for every class, and a whole k of 1 or more.")
        own, earlier = (
            self._true_probabilities()[:, None],
            np.arange(truth.n_classes) < truth.codes[:, None],
        )
        return self._share_of(((scores > own) | ((scores == own) & earlier)).sum(axis=1) < k)

    @cached_property
    def segments(self) -> dict[str, Self]:
        """With `by`, this evaluation on each segment's rows."""
        if not (by := self._segmenting):
            return {}
        return {
            name: self._within(np.flatnonzero(by.codes == k)) for k, name in enumerate(by.levels)
        }

    @cached_property
    def log_loss(self) -> Estimate:
        """The mean of -log p(true class), with p at least 1e-15."""
        if not self._are_probabilities:
            return undefined(_NOT_PROBABILITIES)
        # A loss has no upper limit. A row that is as sure as these and wrong stands in for one.
        doubts = np.maximum(1 - self._true_probabilities(), _LEAST_PROBABILITY)
        if_wrong = np.average(-np.log(doubts), weights=self._labelled().weights)
        return self._mean_of(self._log_losses(), np.array([[0.0], [if_wrong]]))

    @cached_property
    def brier(self) -> Estimate:
        """The mean squared error of the probability; over two classes, summed over them."""
        if not self._are_probabilities:
            return undefined(_NOT_PROBABILITIES)
        scores, own = self._scored()[1], self._true_probabilities()
        errors = (1 - own) ** 2
        most = 1.0
        if scores.ndim == 2 and scores.shape[1] > 2:
            errors += (scores**2).sum(axis=1) - own**2
            most = 2.0
        return self._mean_of(errors, np.array([[0.0], [most]]))

    @cached_property
    def reliability(self) -> Reliability:
        """Of the positive class's probability; without one, of each row's likeliest class."""
        if not self._are_probabilities:
            raise MinriskError(f"There is no reliability curve, as {_NOT_PROBABILITIES}.")
        truth, scores = self._scored()
        if self.positive is not None:
            own, hits, _ = self._own_scores()
        else:
            own, hits = scores.max(axis=1), scores.argmax(axis=1) == truth.codes
        ranking = (
            self._ranking
            if self.positive is not None
            else Ranking.of(own, hits, truth.given_weights)
        )
        rows = self._grouping
        return reliability_of(ranking, self._intervals, (rows, own, hits) if rows else None)

    def _within(self, rows: Integers) -> Self:
        """The same figures on some of the rows."""
        truth, whole = self._labelled()[rows], self._outcomes
        choices = Choices(whole.actions, whole.taken[rows])
        outcomes = count_outcomes(truth, choices, whole.prices[rows])
        survey = bool(self._grouping and self._grouping.survey)
        return replace(
            self,
            raters=None,
            _outcomes=outcomes,
            _truth=truth,
            _scores=None if self._scores is None else self._scores[rows],
            _grouping=grouping_of(truth, outcomes, survey, self._intervals),
            _segmenting=None,
            _shared={},
        )

    def _for_class(self, label: Label) -> Self:
        scores = self._scores if self._scores is None or self._scores.ndim == 2 else None
        other = replace(self, positive=label, threshold=None, _scores=scores, _focus=None)
        return self if label == self.positive else other

    @cached_property
    def _in_focus(self) -> Self:
        """With the rarer of two classes as the positive one, if none is."""
        return self._for_class(self._focus.label) if self._focus and self.positive is None else self

    def _labelled(self) -> Labels:
        assert self._truth is not None
        return self._truth

    def _paid(self) -> Floats:
        return self._outcomes.prices.paid(self._labelled().codes, self._outcomes.taken)

    def _share_of(self, hits: Flags) -> Estimate:
        if rows := self._grouping:
            return rows.proportion(hits, np.ones(len(hits), bool), "")
        weights = self._labelled().weights
        return self._intervals.proportion(float(weights @ hits), float(weights.sum()), "")

    def _mean_of(self, values: Floats, extremes: Floats | None = None) -> Estimate:
        """Without `extremes`, no row is thought to be more extreme than those that were seen."""
        if extremes is None:
            extremes = np.full((2, 1), np.average(values, weights=self._labelled().weights))
        if self._grouping:
            return self._grouping.mean(values, extremes)
        return self._intervals.mean(values, self._labelled().weights, extremes)

    def _of_tally(self, value: float, figure: Figure, least: float) -> Estimate:
        def bounds() -> tuple[float, float]:
            low, high = self._bootstrap_for(figure).bounds(value, figure)
            return max(low, least), high

        return Estimate(value, "bootstrap", None, bounds)

    @property
    def _position(self) -> int:
        if self.positive is None:
            raise MinriskError(
                f"This figure is of one class, and none of {listed(self.classes)} plainly is the "
                "positive one. Give positive=, or read by_class[label] or macro."
            )
        return self.classes.index(self.positive)

    @property
    def _name(self) -> str:
        return quote(self.positive)

    def _mean(self, kind: Literal["macro", "micro", "weighted"]) -> Mean:
        return Mean(kind, self._outcomes, self.accuracy, self._of_tally)

    def _bootstrap_for(self, figure: Figure) -> MatrixBootstrap:
        if rows := self._grouping:
            units = class_units(self.matrix, figure, rows, rows.truth.codes, rows.decided)
            return MatrixBootstrap(self.matrix, units, self._intervals)
        independent = MatrixBootstrap(self.matrix, np.ones(len(self.classes)), self._intervals)
        return self._shared.setdefault("bootstrap", independent)

    def _grouped_scores(self) -> GroupedScores | None:
        if not self._grouping:
            return None
        scores, positive, _ = self._own_scores()
        return GroupedScores(self._grouping, scores, positive)

    def _scored(self) -> tuple[Labels, Floats]:
        if self._truth is None or self._scores is None:
            raise MinriskError("This figure needs scores for the class. Give them as scores=.")
        return self._truth, self._scores

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking.of(*self._own_scores())

    def _own_scores(self) -> tuple[Floats, Flags, Floats | None]:
        truth, scores = self._scored()
        own = scores[:, self._position] if scores.ndim == 2 else scores
        return own, truth.codes == self._position, truth.given_weights

    def _one_sided(self) -> Estimate | None:
        self._scored()
        occurs = self._outcomes.totals > 0
        if not occurs[self._position]:
            return undefined(f"no row is {self._name}")
        return None if occurs.sum() > 1 else undefined(f"every row is {self._name}")

    @cached_property
    def _are_probabilities(self) -> bool:
        scores = self._scored()[1]
        sum_to_one = scores.ndim == 1 or bool(np.abs(scores.sum(axis=1) - 1).max() < 1e-2)
        return bool(scores.min() >= 0 and scores.max() <= 1) and sum_to_one

    def _log_losses(self) -> Floats:
        return -np.log(np.maximum(self._true_probabilities(), _LEAST_PROBABILITY))

    def _true_probabilities(self) -> Floats:
        truth, scores = self._scored()
        if scores.ndim == 2:
            return scores[np.arange(len(scores)), truth.codes]
        return np.where(truth.codes == self._position, scores, 1 - scores)
