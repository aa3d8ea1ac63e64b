"""The result of `evaluate`: its figures, each computed when it is first read, and its displays.

Members marked `:meta private:` serve minrisk's other modules, and are not a promise to users.
"""

import math
import numbers
import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, safe_log
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.table import Strings
from minrisk.evaluation.few_labels.sample_sheet import Strata
from minrisk.evaluation.few_labels.stratified import (
    StratifiedRows,
    follow_strata,
    with_other_labels,
)
from minrisk.evaluation.inputs.score_columns import Reversal, are_probabilities, as_columns
from minrisk.evaluation.intervals.estimate import (
    LEAST_PROBABILITY,
    Bounds,
    Estimate,
    check_share,
    quotient_bounds,
    undefined,
    with_known_bounds,
)
from minrisk.evaluation.intervals.priors import KnownPriors, Priors, prior_factors
from minrisk.evaluation.intervals.sampling import SamplingDesign
from minrisk.evaluation.metrics.calibration import Calibration, CalibrationCurve
from minrisk.evaluation.metrics.confusion import (
    Average,
    AverageKind,
    ClassCounts,
    Counts,
    MatrixBootstrap,
    Statistic,
    check_beta,
    f_score,
    matrix_figure,
    plain_counts,
)
from minrisk.evaluation.metrics.net_benefit import DecisionCurve, decision_curve, net_benefit
from minrisk.evaluation.metrics.outcomes import Choices, Focus, Outcomes, count_outcomes
from minrisk.evaluation.metrics.ranking import Curve, Reliability, ScoredRows
from minrisk.evaluation.metrics.raters import Raters
from minrisk.evaluation.threshold_tuning import Objective, flagged_out_of_fold

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from minrisk.evaluation.details import Details
    from minrisk.evaluation.figures import Figures

# How a threshold came about, where the user did not give it.
ThresholdBasis: TypeAlias = Literal["cross-validated", "break-even", "refused"]

_NOT_PROBABILITIES = "the scores are not probabilities"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """How good some decisions and scores are. Every figure has a `value`, `low` and `high`.

    `counts`, `precision`, `recall`, `specificity`, `f`, `auc`, `average_precision` and `curve` are
    of the `positive` class against the rest; `by_class[label]` gives them for any class. Rejected
    rows count only in `coverage`, `cost` and the figures of the scores.
    """

    positive: Label | None
    outcomes: Outcomes
    design: SamplingDesign
    threshold: float | None = None
    """The threshold that made the decisions, on the scale of the scores that the user gave."""
    threshold_basis: ThresholdBasis | None = None
    raters: Raters | None = None
    scores: Floats | None = None
    """The scores as [rows] or [rows, classes], after any `reversal`."""
    reversal: Reversal | None = None
    has_rows: bool = True
    """Whether the user gave rows, and not just the four counts."""
    has_costs: bool = False
    beta: float = 1.0
    """The beta of the F score that tables and plots show."""
    segment_of_row: Strings | None = None
    focus: Focus | None = None

    @property
    def classes(self) -> tuple[Label, ...]:
        """The classes, in the order of `matrix`."""
        return self.outcomes.classes

    @property
    def confidence(self) -> float:
        """The confidence level of the intervals."""
        return self.design.intervals.confidence

    # Figures of the decisions

    @property
    def matrix(self) -> Floats:
        """The confusion matrix [true class, decided class], without the rows that got no class."""
        return self.outcomes.matrix

    @cached_property
    def counts(self) -> Counts:
        """`tp`, `fp`, `tn` and `fn`: the true and false positives and negatives."""
        k = self._position
        negatives = np.delete(self.outcomes.class_counts.actual, k).sum()
        fp = np.delete(self.matrix[:, k], k).sum()
        fn = np.delete(self.matrix[k], k).sum()
        return plain_counts(tp=self.matrix[k, k], fp=fp, tn=max(negatives - fp, 0), fn=fn)

    @property
    def precision(self) -> Estimate:
        """TP / (TP + FP): the share of the flagged rows that are positive."""
        return self.design.predictive_value(
            hits=self.counts.tp,
            total=self.counts.tp + self.counts.fp,
            rows=lambda: (self._is_positive, self._is_flagged),
            if_none=f"no row is taken for {quote(self.positive)}",
        )

    @property
    def recall(self) -> Estimate:
        """TP / (TP + FN): the share of the positive rows that are flagged."""
        return self.design.proportion_of_counts(
            hits=self.counts.tp,
            total=self.counts.tp + self.counts.fn,
            rows=lambda: (self._is_flagged, self._is_positive & self._is_decided),
            if_none=f"no decided row is {quote(self.positive)}",
        )

    @property
    def specificity(self) -> Estimate:
        """TN / (TN + FP): the share of the other rows that are left alone."""
        return self.design.proportion_of_counts(
            hits=self.counts.tn,
            total=self.counts.tn + self.counts.fp,
            rows=lambda: (~self._is_flagged, ~self._is_positive & self._is_decided),
            if_none=f"every decided row is {quote(self.positive)}",
        )

    @property
    def npv(self) -> Estimate:
        """TN / (TN + FN), the negative predictive value: how many unflagged rows are negative."""
        return self.design.predictive_value(
            hits=self.counts.tn,
            total=self.counts.tn + self.counts.fn,
            rows=lambda: (~self._is_positive, ~self._is_flagged & self._is_decided),
            if_none=f"every decided row is taken for {quote(self.positive)}",
        )

    @property
    def prevalence(self) -> Estimate:
        """The share of all rows that are positive."""
        return self.design.class_share(self._position)

    @cached_property
    def missed(self) -> Estimate:
        """FN: the number of positive rows that are not flagged, in a sample's whole table."""
        share = self.design.proportion(self._is_positive & self._is_decided & ~self._is_flagged)
        n_rows = float(self.outcomes.counts.sum())
        value = self.counts.fn
        low = min(share.low * n_rows, value)
        high = max(share.high * n_rows, value)
        return with_known_bounds(value, low, high, share.method)

    @property
    def labels_to_halve(self) -> dict[str, int]:
        """The number of further labels that would halve each interval of a sample to label.

        The keys are "precision", "recall", "prevalence" and "missed", or without a positive class,
        "accuracy". A figure that is exact or undefined is left out, as are all for other rows.
        """
        return self.figures.sample.labels_to_halve if self.figures.sample else {}

    @property
    def positive_likelihood_ratio(self) -> Estimate:
        """Recall / (1 - specificity): the factor by which a flag multiplies the odds."""
        return _likelihood_ratio(self.recall, _complement(self.specificity), "flagged")

    @property
    def negative_likelihood_ratio(self) -> Estimate:
        """(1 - recall) / specificity: the factor by which no flag multiplies the odds."""
        return _likelihood_ratio(_complement(self.recall), self.specificity, "left alone")

    def f(self, beta: float = 1.0) -> Estimate:
        """Return (1 + beta^2) P R / (beta^2 P + R), in which recall counts beta times as much."""
        beta = check_beta(beta)
        tp = self.counts.tp
        fp = self.counts.fp
        tn = self.counts.tn
        fn = self.counts.fn
        if not tp + fp + fn:
            return undefined(f"no decided row is {quote(self.positive)}, or taken for it")
        value = float(f_score(correct=tp, predicted=tp + fp, actual=tp + fn, beta=beta))
        matrix = np.array([[tn, fp], [fn, tp]], np.float64)

        def statistic(counts: ClassCounts) -> Floats:
            return counts.f(beta)[..., 1]

        def cells() -> tuple[Integers, Integers]:
            actual = np.where(self._is_positive, 1, 0)
            return actual, np.where(self._is_decided, self._is_flagged, -1)

        def bounds() -> Bounds:
            if resampled := self.design.resampled_bounds(
                value, lambda: matrix_figure(matrix, statistic, *cells())
            ):
                return resampled
            units = self.design.class_unit_weights(matrix, statistic, cells)
            return MatrixBootstrap(matrix, units, self.design.intervals).bounds(value, statistic)

        return Estimate(value, "bootstrap", find_bounds=bounds)

    @property
    def accuracy(self) -> Estimate:
        """The share of the decided rows that got their own class."""
        return self.design.proportion_of_counts(
            hits=float(np.trace(self.matrix)),
            total=float(self.matrix.sum()),
            rows=lambda: (self.outcomes.predicted == self.truth.codes, self._is_decided),
            if_none="no row is given a class",
        )

    @cached_property
    def mcc(self) -> Estimate:
        """Matthews' correlation of the true and the decided class, from -1 to 1."""
        if math.isnan(self.outcomes.class_counts.mcc()):
            return undefined("the true or the decided class is always the same")
        return self._bootstrapped(ClassCounts.mcc, least=-1.0)

    @cached_property
    def kappa(self) -> Estimate:
        """Cohen's kappa of the true and the decided class: 0 is chance, and 1 is perfect."""
        if math.isnan(self.outcomes.class_counts.kappa()):
            return undefined("the true and the decided class are always one and the same")
        return self._bootstrapped(ClassCounts.kappa, least=-1.0)

    @cached_property
    def cost(self) -> Estimate:
        """The mean cost of a row. Without costs, each error costs 1 and a rejection nothing."""
        return self.design.mean_cost(self.outcomes)

    @property
    def coverage(self) -> Estimate:
        """The share of rows that got a class, rather than a rejection or another action."""
        return self.design.proportion_of_counts(
            hits=float(self.matrix.sum()),
            total=float(self.outcomes.counts.sum()),
            rows=lambda: (self._is_decided, np.ones_like(self._is_decided)),
            if_none="there are no rows",
        )

    @property
    def macro(self) -> Average:
        """The plain mean of the classes' figures."""
        return self._average("macro")

    @property
    def micro(self) -> Average:
        """The figures of the classes' summed counts, which all equal the accuracy."""
        return self._average("micro")

    @property
    def weighted(self) -> Average:
        """The mean of the classes' figures, weighted by their rows."""
        return self._average("weighted")

    # Figures of the scores

    @property
    def curve(self) -> Curve:
        """Precision, recall and the false positive rate at every distinct score."""
        curve = self.scored_rows.ranking.curve
        if self.reversal is None:
            return curve
        return replace(curve, thresholds=self.reversal.undo(curve.thresholds))

    @cached_property
    def auc(self) -> Estimate:
        """The chance that a positive row outscores another; a tie counts half."""
        if self.in_focus is not self:
            return self.in_focus.auc
        return self._undefined_if_one_class() or self.scored_rows.auc()

    @cached_property
    def average_precision(self) -> Estimate:
        """The area under the steps of the precision-recall curve."""
        return self._undefined_if_one_class() or self.scored_rows.average_precision()

    @cached_property
    def ks(self) -> Estimate:
        """Kolmogorov and Smirnov's statistic: the largest |recall - false positive rate|."""
        if self.in_focus is not self:
            return self.in_focus.ks
        return self._undefined_if_one_class() or self.scored_rows.ks()

    def top_accuracy(self, k: int = 3) -> Estimate:
        """Return the share of rows whose class is among the k with the highest scores."""
        scores = self.required_scores
        if scores.ndim == 1 or not isinstance(k, numbers.Integral) or k < 1:
            raise MinriskError("Give a score for every class, and a whole k of 1 or more.")
        of_true_class = self._true_class_scores()[:, None]
        is_earlier_class = np.arange(len(self.classes)) < self.truth.codes[:, None]
        is_ahead = (scores > of_true_class) | ((scores == of_true_class) & is_earlier_class)
        return self.design.proportion(is_ahead.sum(axis=1) < k)

    @cached_property
    def log_loss(self) -> Estimate:
        """The mean of -log p(true class), with p at least 1e-15."""
        if not self._are_probabilities:
            return undefined(_NOT_PROBABILITIES)
        probabilities = self._true_class_scores()
        # A loss has no upper limit. A row that is as sure as these and wrong stands in for one.
        if_wrong = np.average(_log_losses(1 - probabilities), weights=self.truth.weights)
        return self.design.mean(_log_losses(probabilities), np.array([[0.0], [if_wrong]]))

    @cached_property
    def brier(self) -> Estimate:
        """The mean squared error of the probability; over two classes, summed over them."""
        if not self._are_probabilities:
            return undefined(_NOT_PROBABILITIES)
        scores = self.required_scores
        of_true_class = self._true_class_scores()
        errors = (1 - of_true_class) ** 2
        most = 1.0
        if scores.ndim == 2 and scores.shape[1] > 2:
            errors += (scores**2).sum(axis=1) - of_true_class**2
            most = 2.0
        return self.design.mean(errors, np.array([[0.0], [most]]))

    @cached_property
    def reliability(self) -> Reliability:
        """The reliability curve of the positive class, or without one, of each row's likeliest."""
        if not self._are_probabilities:
            raise MinriskError(f"There is no reliability curve, as {_NOT_PROBABILITIES}.")
        rows = self.likeliest_class_rows() if self.positive is None else self.scored_rows
        return rows.reliability()

    @property
    def calibration_slope(self) -> Estimate:
        """The slope of a logistic regression of the truth on the log-odds. Under 1 is too sure."""
        return self._calibration.slope if self._calibration else undefined(_NOT_PROBABILITIES)

    @property
    def calibration_intercept(self) -> Estimate:
        """That regression's intercept with the slope fixed at 1. Under 0, too much is expected."""
        return self._calibration.intercept if self._calibration else undefined(_NOT_PROBABILITIES)

    @property
    def observed_to_expected(self) -> Estimate:
        """The number of positives, over the sum of their class's probabilities on all rows."""
        if self._calibration is None:
            return undefined(_NOT_PROBABILITIES)
        return self._calibration.observed_to_expected

    @property
    def calibration_curve(self) -> CalibrationCurve | None:
        """A smooth calibration curve with its band, or None where the slope is undefined."""
        return self._calibration.curve if self._calibration else None

    def net_benefit(self, threshold: float) -> Estimate:
        """Return (TP - FP x t / (1 - t)) / n, with the probabilities of at least t flagged.

        It counts true positives, less false ones at the rate that the threshold t implies.
        Without probabilities, it is the net benefit of the decisions as they are.
        """
        threshold = check_share(threshold, "The threshold of the net benefit")
        if self.in_focus is not self:
            return self.in_focus.net_benefit(threshold)
        is_flagged = self._is_flagged
        if self.has_probabilities:
            is_flagged = self.scored_rows.scores >= threshold
        return net_benefit(is_flagged, self._is_positive, self.design, threshold)

    @cached_property
    def decision_curve(self) -> DecisionCurve:
        """The net benefit at thresholds from 0.001 to 0.95, beside that of flagging all rows."""
        if not self._are_probabilities:
            raise MinriskError(f"There is no decision curve, as {_NOT_PROBABILITIES}.")
        return decision_curve(self.in_focus.scored_rows)

    # Parts

    @cached_property
    def by_class(self) -> "dict[Label, Evaluation]":
        """This evaluation with each class in turn as the positive one."""
        return {label: self.for_class(label) for label in self.classes}

    @cached_property
    def segments(self) -> "dict[str, Evaluation]":
        """This evaluation on the rows of each segment of `by`."""
        if self.segment_of_row is None:
            return {}
        codes = self.segment_of_row.codes
        names = self.segment_of_row.levels
        return {name: self.for_rows(np.flatnonzero(codes == k)) for k, name in enumerate(names)}

    # Displays. Their modules import this one, and Matplotlib is slow to import.

    def to_dict(self) -> dict[str, Any]:
        """Return every figure that applies, with its interval, as `--json` prints them."""
        result = self.figures.to_dict() | self.details.to_dict()
        for of_segment, segment in zip(result.get("segments", []), self.segments.values()):
            of_segment.update(segment.details.to_dict())
        return result

    def to_frame(self) -> "pl.DataFrame":
        """Return every figure that applies as a row of a Polars frame.

        The columns are `figure`, `class`, `segment`, `value`, `low` and `high`. The class is null
        for a figure of all classes, and the segment for one of all rows.
        """
        return self.figures.to_frame(self.details.estimates)

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        title: str = "Evaluation",
        *,
        force: bool = False,
    ) -> str:
        """Return the report as one offline page. With a `path`, it is also written there.

        It replaces only an empty file or another report, unless `force` is true.
        """
        from minrisk.output.report.page import render_report

        return render_report(self, title, path=path, force=force)

    def plot(self, name: str, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the report's plots on Matplotlib axes, or on new ones, and return them.

        The plots are "dots", "scores", "thresholds", "cost", "precision_recall", "roc",
        "reliability", "calibration", "decision_curve", "gains" and "savings".
        """
        from minrisk.output.report.plots import draw

        return draw(self, name, ax)

    def _repr_html_(self) -> str:
        from minrisk.output.report.page import render_summary

        return render_summary(self, [])

    def __repr__(self) -> str:
        from minrisk.output.report.text_tables import evaluation_text

        return evaluation_text(self.figures)

    # For minrisk's other modules

    @cached_property
    def figures(self) -> "Figures":
        """Every figure that applies, which all displays read. :meta private:"""
        from minrisk.evaluation.figures import figures_of

        return figures_of(self)

    @cached_property
    def details(self) -> "Details":
        """The further figures that a journal expects. :meta private:"""
        from minrisk.evaluation.details import details_of

        return details_of(self)

    @property
    def truth(self) -> Labels:
        """The true class of each row, with its weight and group. :meta private:"""
        return self.design.truth

    @property
    def required_scores(self) -> Floats:
        """The scores, or a refusal if there are none. :meta private:"""
        if self.scores is None:
            raise MinriskError("This figure needs scores for the class. Give them as scores=.")
        return self.scores

    @property
    def has_probabilities(self) -> bool:
        """Whether there are scores, and they can be probabilities. :meta private:"""
        return self.scores is not None and self._are_probabilities

    @cached_property
    def scored_rows(self) -> ScoredRows:
        """The positive class's scores, and which rows are of it. :meta private:"""
        scores = self.required_scores
        if scores.ndim == 2:
            scores = scores[:, self._position]
        return ScoredRows(scores, self._is_positive, self.design)

    def likeliest_class_rows(self) -> ScoredRows:
        """Return each row's highest score, and whether its class is right. :meta private:"""
        scores = self.required_scores
        is_right = scores.argmax(axis=1) == self.truth.codes
        return ScoredRows(scores.max(axis=1), is_right, self.design)

    def stated_probabilities(self) -> ScoredRows | None:
        """Return those of the class in focus, or of each row's likeliest class. :meta private:"""
        if not self.has_probabilities:
            return None
        if self.positive is not None or self.focus:
            return self.in_focus.scored_rows
        return self.likeliest_class_rows()

    def row_log_losses(self) -> Floats:
        """Return what each row would lose if it were of each class, [rows, classes].

        :meta private:
        """
        scores = self.required_scores
        return _log_losses(scores if scores.ndim == 2 else as_columns(scores, self._position))

    @cached_property
    def in_focus(self) -> "Evaluation":
        """This evaluation, with the rarer of two classes as positive if none is. :meta private:"""
        if self.positive is None and self.focus:
            return self.for_class(self.focus.label)
        return self

    def for_class(self, label: Label) -> "Evaluation":
        """Return this evaluation with `label` as the positive class. :meta private:"""
        if label == self.positive:
            return self
        has_all_scores = self.scores is not None and self.scores.ndim == 2
        scores = self.scores if has_all_scores else None
        return replace(self, positive=label, threshold=None, scores=scores, focus=None)

    def for_rows(self, rows: Integers) -> "Evaluation":
        """Return this evaluation on the rows at these positions. :meta private:"""
        truth = self.truth[rows]
        choices = Choices(self.outcomes.actions, self.outcomes.taken[rows])
        return replace(
            self,
            outcomes=count_outcomes(truth, choices, self.outcomes.prices[rows]),
            design=self.design.for_rows(truth),
            scores=None if self.scores is None else self.scores[rows],
            raters=None,
            segment_of_row=None,
        )

    def of_sample(self, strata: Strata) -> "Evaluation":
        """Return this evaluation with the intervals of a stratified sample.

        The truth's `groups` must be positions among the sample's rows.

        :meta private:
        """
        truth, like = with_other_labels(self.truth)
        taken = self.outcomes.taken[like]
        scores = None if self.scores is None else self.scores[like]
        ranked = scores
        if scores is not None and scores.ndim == 2:
            ranked = None if self.positive is None else scores[:, self._position]
        design = StratifiedRows(
            truth,
            self.design.intervals,
            is_survey=True,
            strata=strata,
            decisions_follow_strata=follow_strata(strata.of_row[truth.groups], taken, ranked),
        )
        choices = Choices(self.outcomes.actions, taken)
        return replace(
            self,
            outcomes=count_outcomes(truth, choices, self.outcomes.prices[like]),
            design=design,
            scores=scores,
            segment_of_row=self.segment_of_row and self.segment_of_row[like],
        )

    def under_priors(self, priors: Priors | None) -> "Evaluation":
        """Return how the same decisions do where the classes have these shares. :meta private:"""
        if priors is None:
            return self
        design = KnownPriors.of(self.design, prior_factors(self.truth, priors))
        choices = Choices(self.outcomes.actions, self.outcomes.taken)
        outcomes = count_outcomes(design.truth, choices, self.outcomes.prices)
        return replace(self, outcomes=outcomes, design=design)

    def with_times(self, times: Floats | None) -> "Evaluation":
        """Return this evaluation with each row's time in its `truth`. :meta private:"""
        if times is not None and isinstance(self.design, StratifiedRows):
            times = times[self.truth.groups]  # A sample has several entries for each row.
        return replace(self, design=self.design.for_rows(replace(self.truth, times=times)))

    def cross_validated(self, threshold: float, objective: Objective) -> "Evaluation":
        """Return this evaluation with each fold flagged by the threshold that the others chose.

        `threshold` is the one that all rows chose. The figures of the scores stay as they are.

        :meta private:
        """
        voted_rows = None
        if self.raters and self.truth.groups is None:
            voted_rows = np.nonzero(self.raters.shares * self.raters.weights[:, None])[0]
        flagged = flagged_out_of_fold(
            self.scored_rows.scores,
            self.scored_rows.is_positive,
            self.truth,
            objective=objective,
            seed=self.design.intervals.seed,
            voted_rows=voted_rows,
        )

        # A row that counts as several may be flagged in part, and then becomes two rows.
        parts = np.column_stack([self.truth.weights - flagged, flagged])
        rows, is_flagged = np.nonzero(parts)
        truth = self.truth[rows]
        if truth.given_weights is not None:
            truth = replace(truth, given_weights=parts[rows, is_flagged])

        scores = self.required_scores[rows]
        predicted = np.where(is_flagged, self._position, self._likeliest_other_class(scores))
        choices = Choices(self.classes, predicted)
        result = replace(
            self,
            outcomes=count_outcomes(truth, choices, self.outcomes.prices[rows]),
            design=self.design.for_rows(truth),
            threshold=threshold,
            threshold_basis="cross-validated",
            scores=scores,
            segment_of_row=self.segment_of_row and self.segment_of_row[rows],
        )
        if not isinstance(self.design, StratifiedRows):
            return result
        # The folds' thresholds differ a little, which hides no further decisions in any stratum.
        result = result.of_sample(self.design.strata)
        return replace(result, design=replace(self.design, truth=result.truth))

    def excess_log_loss(self) -> Estimate:
        """Return the log loss minus that of always stating the classes' shares. :meta private:"""
        truth = self.truth
        of_shares = -safe_log(truth.totals() / truth.weights.sum())[truth.codes]
        excess = _log_losses(self._true_class_scores()) - of_shares
        # No row is thought to be more extreme than those that were seen.
        extremes = np.full((2, 1), np.average(excess, weights=truth.weights))
        return self.design.mean(excess, extremes)

    @property
    def _position(self) -> int:
        """The positive class's position among the classes, or a refusal if there is none."""
        if self.positive is None:
            raise MinriskError(
                f"This figure is of one class, and none of {listed(self.classes)} plainly is the "
                "positive one. Give positive=, or read by_class[label] or macro."
            )
        return self.classes.index(self.positive)

    @property
    def _is_positive(self) -> Flags:
        return np.asarray(self.truth.codes == self._position)

    @property
    def _is_flagged(self) -> Flags:
        return np.asarray(self.outcomes.predicted == self._position)

    @property
    def _is_decided(self) -> Flags:
        return self.outcomes.predicted >= 0

    @cached_property
    def _are_probabilities(self) -> bool:
        return are_probabilities(self.required_scores)

    @cached_property
    def _calibration(self) -> Calibration | None:
        rows = self.stated_probabilities() if self._are_probabilities else None
        return None if rows is None else Calibration(rows)

    def _true_class_scores(self) -> Floats:
        """Return the probability or score that each row's true class got."""
        scores = self.required_scores
        if scores.ndim == 2:
            return scores[np.arange(len(scores)), self.truth.codes]
        return np.where(self._is_positive, scores, 1 - scores)

    def _likeliest_other_class(self, scores: Floats) -> Integers | int:
        """Return the class that each row of these scores gets if it is not flagged."""
        if scores.ndim == 1:
            return 1 - self._position
        others = np.where(np.arange(len(self.classes)) == self._position, -np.inf, scores)
        return np.asarray(others.argmax(axis=1))

    def _undefined_if_one_class(self) -> Estimate | None:
        """Return an undefined figure unless there are positive rows and others to rank."""
        is_positive = self.scored_rows.labelled_outcomes
        if not is_positive.any():
            return undefined(f"no row is {quote(self.positive)}")
        if is_positive.all():
            return undefined(f"every row is {quote(self.positive)}")
        return None

    def _average(self, kind: AverageKind) -> Average:
        return Average(
            kind=kind,
            classes=self.classes,
            counts=self.outcomes.class_counts,
            class_totals=self.outcomes.class_totals,
            accuracy=self.accuracy,
            estimate=partial(self._bootstrapped, least=0.0),
        )

    def _bootstrapped(self, statistic: Statistic, *, least: float) -> Estimate:
        """Return a statistic of the whole confusion matrix, which is never under `least`."""
        value = float(statistic(self.outcomes.class_counts))

        def cells() -> tuple[Integers, Integers]:
            return self.truth.codes, self.outcomes.predicted

        def bounds() -> Bounds:
            if resampled := self.design.resampled_bounds(
                value, lambda: matrix_figure(self.matrix, statistic, *cells())
            ):
                return resampled
            units = self.design.class_unit_weights(self.matrix, statistic, cells)
            bootstrap = self._plain_bootstrap
            if not np.array_equal(units, bootstrap.unit_weights):
                bootstrap = replace(bootstrap, unit_weights=units)
            low, high = bootstrap.bounds(value, statistic)
            return max(low, least), high

        return Estimate(value, "bootstrap", find_bounds=bounds)

    @cached_property
    def _plain_bootstrap(self) -> MatrixBootstrap:
        """The resamples in which a weight of 1 is one row, which several figures share."""
        return MatrixBootstrap(self.matrix, np.ones(len(self.classes)), self.design.intervals)


def _complement(share: Estimate) -> Estimate:
    """Return 1 minus the share, with its interval."""
    return replace(
        share, value=1 - share.value, find_bounds=lambda: (1 - share.high, 1 - share.low)
    )


def _likelihood_ratio(of_positives: Estimate, of_negatives: Estimate, outcome: str) -> Estimate:
    """Return how many times as often the positive rows have an outcome as the negative ones."""
    if reason := of_positives.undefined or of_negatives.undefined:
        return undefined(reason)
    if not of_negatives.value:
        return undefined(f"no negative row is {outcome}")
    bounds = partial(quotient_bounds, of_positives, of_negatives)
    return Estimate(of_positives.value / of_negatives.value, "mover", find_bounds=bounds)


def _log_losses(probabilities: Floats) -> Floats:
    """Return the negative log of each probability, which is first kept away from 0."""
    return np.asarray(-np.log(np.maximum(probabilities, LEAST_PROBABILITY)))
