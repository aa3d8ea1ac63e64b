"""The figures of some decisions and scores. Each is computed when it is first read."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.errors import MinriskError, listed, quote
from minrisk.evaluation import confusion
from minrisk.evaluation.confusion import Counts, Tally, check_beta, f_score, tidy
from minrisk.evaluation.estimate import Estimate, Intervals, undefined
from minrisk.evaluation.means import Mean
from minrisk.evaluation.outcomes import Outcomes
from minrisk.evaluation.ranking import Curve, Ranking, area_under_curve
from minrisk.evaluation.raters import Raters
from minrisk.evaluation.reliability import Reliability, reliability_of
from minrisk.tables.labels import Label, Labels

_LEAST_PROBABILITY = 1e-15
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
    _shared: dict[str, Tally] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[Label, ...]:
        """The classes, in the order of `matrix`."""
        return self._outcomes.classes

    @property
    def confidence(self) -> float:
        """Of the intervals."""
        return self._intervals.confidence

    @cached_property
    def matrix(self) -> Floats:
        """[true class, decided class], without the rows that got no class."""
        return self._outcomes.by_classes()

    @cached_property
    def by_class(self) -> dict[Label, Self]:
        """This evaluation with each class in turn as the positive one."""
        scores = self._scores if self._scores is None or self._scores.ndim == 2 else None
        return {
            label: self
            if label == self.positive
            else replace(self, positive=label, threshold=None, _scores=scores)
            for label in self.classes
        }

    @cached_property
    def counts(self) -> Counts:
        """`tp`, `fp`, `tn` and `fn`: the true and false positives and negatives."""
        k, matrix = self._position, self.matrix
        others = np.arange(len(matrix)) != k
        cells = (
            matrix[k, k],
            matrix[others, k].sum(),
            matrix[others][:, others].sum(),
            matrix[k, others].sum(),
        )
        return Counts(*map(tidy, cells))

    @property
    def precision(self) -> Estimate:
        """TP / (TP + FP): the share of the flagged rows that are positive."""
        c = self.counts
        return self._intervals.proportion(c.tp, c.tp + c.fp, f"no row is taken for {self._name}")

    @property
    def recall(self) -> Estimate:
        """TP / (TP + FN): the share of the positive rows that are flagged."""
        c = self.counts
        return self._intervals.proportion(c.tp, c.tp + c.fn, f"no decided row is {self._name}")

    @property
    def specificity(self) -> Estimate:
        """TN / (TN + FP): the share of the other rows that are left alone."""
        c = self.counts
        return self._intervals.proportion(c.tn, c.tn + c.fp, f"every decided row is {self._name}")

    def f(self, beta: float = 1.0) -> Estimate:
        """(1 + beta^2) P R / (beta^2 P + R). Recall counts beta times as much as precision."""
        beta, c = check_beta(beta), self.counts
        if not c.tp + c.fp + c.fn:
            return undefined(f"no decided row is {self._name}, or taken for it")

        def resample() -> Floats:
            cells = np.array([[c.tp, c.fn], [c.fp, c.tn]])
            tp, fn, fp, _ = confusion.resampled_cells(cells, self._intervals)[2].T
            return f_score(tp, tp + fp, tp + fn, beta)

        return self._intervals.bootstrap(
            float(f_score(c.tp, c.tp + c.fp, c.tp + c.fn, beta)), resample
        )

    @property
    def accuracy(self) -> Estimate:
        """The share of the decided rows that got their own class."""
        right, decided = float(np.trace(self.matrix)), float(self.matrix.sum())
        return self._intervals.proportion(right, decided, "no row is given a class")

    @cached_property
    def mcc(self) -> Estimate:
        """Matthews' correlation of the true and the decided class, from -1 to 1."""
        if math.isnan(value := float(Tally.of(self.matrix).mcc())):
            return undefined("the true or the decided class is always the same")
        return self._intervals.bootstrap(value, lambda: self._resampled().mcc())

    @cached_property
    def cost(self) -> Estimate:
        """The mean cost of a row. Without costs, each error costs 1 and a rejection nothing."""

        def resample() -> Floats:
            rows, columns, draws = confusion.resampled_cells(self._outcomes.counts, self._intervals)
            return np.asarray(draws @ self._outcomes.amounts[rows, columns] / draws.sum(axis=1))

        return self._intervals.bootstrap(self._outcomes.cost, resample)

    @property
    def coverage(self) -> Estimate:
        """The share of rows that got a class, rather than a rejection or another action."""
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
        if one_sided := self._one_sided():
            return one_sided
        scores, positive, weights = self._own_scores()
        value = area_under_curve(scores, positive) if weights is None else self._ranking.area
        return Estimate(value, "delong", None, lambda: self._ranking.bounds(value, self._intervals))

    @cached_property
    def average_precision(self) -> Estimate:
        """The area under the steps of the precision-recall curve."""
        return self._one_sided() or self._ranking.average_precision(self._intervals)

    @cached_property
    def log_loss(self) -> Estimate:
        """The mean of -log p(true class), with p at least 1e-15."""
        if not self._are_probabilities:
            return undefined(_NOT_PROBABILITIES)
        logs = np.log(np.maximum(self._true_probabilities(), _LEAST_PROBABILITY))
        return self._intervals.mean(-logs, self._scored()[0].weights)

    @cached_property
    def brier(self) -> Estimate:
        """The mean squared error of the probability; over two classes, summed over them."""
        if not self._are_probabilities:
            return undefined(_NOT_PROBABILITIES)
        (truth, scores), own = self._scored(), self._true_probabilities()
        errors = (1 - own) ** 2
        if scores.ndim == 2 and scores.shape[1] > 2:
            errors += (scores**2).sum(axis=1) - own**2
        return self._intervals.mean(errors, truth.weights)

    @cached_property
    def reliability(self) -> Reliability:
        """Of the positive class's probability; without one, of each row's likeliest class."""
        if not self._are_probabilities:
            raise MinriskError(f"There is no reliability curve, as {_NOT_PROBABILITIES}.")
        if self.positive is not None:
            return reliability_of(self._ranking, self._intervals)
        truth, scores = self._scored()
        top = Ranking.of(
            scores.max(axis=1), scores.argmax(axis=1) == truth.codes, truth.given_weights
        )
        return reliability_of(top, self._intervals)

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
        return Mean(
            kind, self.classes, self.matrix, self.accuracy, self._intervals, self._resampled
        )

    def _resampled(self) -> Tally:
        if "resampled" not in self._shared:
            self._shared["resampled"] = confusion.resampled_tally(self.matrix, self._intervals)
        return self._shared["resampled"]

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
        occurs = self._outcomes.counts[self._position].any()
        return None if occurs else undefined(f"no row is {self._name}")

    @cached_property
    def _are_probabilities(self) -> bool:
        scores = self._scored()[1]
        sum_to_one = scores.ndim == 1 or bool(np.abs(scores.sum(axis=1) - 1).max() < 1e-2)
        return bool(scores.min() >= 0 and scores.max() <= 1) and sum_to_one

    def _true_probabilities(self) -> Floats:
        truth, scores = self._scored()
        if scores.ndim == 2:
            return scores[np.arange(len(scores)), truth.codes]
        return np.where(truth.codes == self._position, scores, 1 - scores)
