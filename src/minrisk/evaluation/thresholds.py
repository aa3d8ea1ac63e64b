"""`choose_threshold`: the threshold that serves a goal best, found exactly over all scores."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from minrisk.base import formatting
from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, notice_sentence
from minrisk.data.tables.labels import Label, Labels
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.rule import Promise, PromisedFigure
from minrisk.evaluation.few_labels.sample_sheet import Strata
from minrisk.evaluation.inputs.given_columns import given_columns
from minrisk.evaluation.inputs.score_columns import notice_if_reversed
from minrisk.evaluation.inputs.truth import PerRow, Truth, read_truth, sample_weights
from minrisk.evaluation.intervals.estimate import Intervals, check_share
from minrisk.evaluation.intervals.priors import Priors, prior_factors
from minrisk.evaluation.metrics.confusion import Counts, check_beta, plain_counts
from minrisk.evaluation.metrics.ranking import Curve, ScoredRows
from minrisk.evaluation.threshold_tuning import (
    Objective,
    flagged_out_of_fold,
    flagging_costs,
)

PRECISION_UNDER_PRIORS = (
    "A promise of precision holds for the rows' own class mix. Leave {--prior} out, or promise the "
    "recall."
)


class _Advice(NamedTuple):
    """What could be promised instead, and how many more rows the promise would take."""

    best_promise: float | None = None
    more_rows: int | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Threshold:
    """Flag the rows with `score >= threshold`, or with `<=` where lower scores are positive.

    Attributes:
        threshold: None where the data cannot keep the promise, or the scores run the other way.
            It is infinite if flagging none is best.
        positive: The class that is flagged. With None, the threshold is on each row's highest
            score: a flagged row gets that class, and a true positive is a right decision.
        goal: What was asked for, in words.
        counts: At the threshold, on the given rows, as are `precision` and `recall`. Those rows
            chose a tuned threshold, so expect `cross_validated` of new ones.
        value: The F-beta, mean cost, Youden's J, precision or recall there.
    """

    threshold: float | None
    positive: Label | None
    goal: str
    counts: Counts | None = None
    value: float = math.nan
    flagged_scores: str = ""
    """Which scores are flagged, such as "at least 0.5"."""
    promised_figure: PromisedFigure | None = None
    objective: Objective | None = None
    """What the threshold was tuned for, unless it keeps a promise."""
    reversal_notice: Notice | None = None
    """The notice that the scores run the other way, if that is why there is no threshold."""
    find_advice: Callable[[], _Advice] | None = None
    find_cross_validated: Callable[[], Counts] | None = None

    @property
    def precision(self) -> float:
        """TP / (TP + FP) at the threshold, on the given rows."""
        counts = self.counts
        if counts is None or not counts.tp + counts.fp:
            return math.nan
        return counts.tp / (counts.tp + counts.fp)

    @property
    def recall(self) -> float:
        """TP / (TP + FN) at the threshold, on the given rows."""
        counts = self.counts
        if counts is None:
            return math.nan
        return counts.tp / (counts.tp + counts.fn)

    @property
    def best_promise(self) -> float | None:
        """After a refusal: about the highest target that these rows can promise, if any."""
        return self._advice.best_promise

    @property
    def more_rows(self) -> int | None:
        """After a refusal: about how many more labelled rows it would take; None if none would."""
        return self._advice.more_rows

    @cached_property
    def cross_validated(self) -> Counts | None:
        """The counts of a tuned threshold, with each fold flagged by the other folds' choice."""
        return self.find_cross_validated() if self.find_cross_validated else None

    def worded(self, *, flags: bool) -> str:
        """Return the result in sentences, with options as flags or arguments. :meta private:"""
        if self.reversal_notice:
            cause = notice_sentence(self.reversal_notice).worded(flags=flags)
            return f"No threshold is set for {self.goal}. {cause}"
        if self.threshold is None:
            return self._refusal()
        if math.isinf(self.threshold):
            return f"For {self.goal}, flag no row."
        if self.positive is None and self.counts:
            decided = self.counts.tp + self.counts.fp
            share = formatting.percent(decided / (decided + self.counts.tn + self.counts.fn))
            return (
                f"For {self.goal}, decide the rows whose highest score is {self.flagged_scores}. "
                f"That is {share} of the rows given."
            )
        advice = f"For {self.goal}, flag scores of {self.flagged_scores}."
        if self.cross_validated:
            held_out = replace(self, counts=self.cross_validated)
            precision = formatting.figure(held_out.precision)
            recall = formatting.figure(held_out.recall)
            return f"{advice} Cross-validated, that has precision {precision} and recall {recall}."
        # The promised figure chose the threshold, so only the other one is stated.
        if self.promised_figure == "precision":
            other = f"recall {formatting.figure(self.recall)}"
        else:
            other = f"precision {formatting.figure(self.precision)}"
        return f"{advice} On the rows given, that has {other}."

    def __repr__(self) -> str:
        return self.worded(flags=False)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, which has the results in place of the rows behind them."""
        computed = {"_advice": self._advice, "cross_validated": self.cross_validated}
        return self.__dict__ | computed | {"find_advice": None, "find_cross_validated": None}

    @cached_property
    def _advice(self) -> _Advice:
        return self.find_advice() if self.find_advice else _Advice()

    def _refusal(self) -> str:
        sentences = [f"These rows cannot promise {self.goal}."]
        if self.best_promise:
            sentences.append(f"The most that they can promise is about {self.best_promise}.")
        if self.more_rows is None:
            sentences.append("More rows would not help: the scores must improve.")
        else:
            more_rows = formatting.count(self.more_rows)
            sentences.append(f"It would take about {more_rows} more labelled rows.")
        return " ".join(sentences)


def choose_threshold(
    truth: PerRow,
    scores: PerRow,
    positive: Label | None = None,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float = 0.95,
    beta: float | None = None,
    costs: Costs | Mapping[tuple[Any, Any], float] | None = None,
    youden: bool = False,
    sample_weight: PerRow | Strata | None = None,
    survey_weights: bool = False,
    groups: PerRow | None = None,
    data: object = None,
    priors: Priors | None = None,
    lower_is_positive: bool = False,
    seed: int = 0,
) -> Threshold:
    """Return the threshold on scores[rows] for one goal; without any, for the best F1.

    Args:
        min_precision: Promise at least this precision on new rows, and flag as many as that allows.
            With scores for over two classes and no `positive`, promise this share of right
            decisions, by a threshold on each row's highest score under which it stays undecided.
        min_recall: Promise at least this recall on new rows, and flag as few as that allows.
        confidence: A promise fails on at most 1 - confidence of the samples that it could be
            made from. The model must not have been fitted on these rows.
        beta: The best F-beta.
        costs: The least mean cost.
        youden: The best recall + specificity - 1.
        sample_weight, survey_weights, groups: As for `evaluate`. A promise counts the groups.
        data: The rows from `sample_to_label`, if these are a sample, as for `evaluate`.
        priors: As for `evaluate`, for two classes. The counts are then for that mix. Recall does
            not depend on it, so it can still be promised, but precision cannot.
        lower_is_positive: Lower scores mean the positive class, so scores of at most the
            threshold are flagged.
        seed: Of the folds that judge a tuned threshold.

    Among equally good thresholds, the one that flags least is chosen. Scores with an AUC clearly
    under 0.5 get none.

    >>> choose_threshold([0, 0, 0, 1, 1, 1], [0.01, 0.998, 0.999, 0.9996, 0.9998, 1]).threshold
    0.9996
    >>> refused = choose_threshold([0, 1] * 10, [0.1, 0.9] * 10, min_recall=0.9)
    >>> refused.threshold, refused.best_promise, refused.more_rows
    (None, 0.74, 38)
    """
    goals = [goal is not None for goal in (min_precision, min_recall, beta, costs)]
    if sum(goals) + bool(youden) > 1:
        raise MinriskError("A threshold serves one goal. Give only one of them.")
    if min_precision is not None and priors is not None:
        raise refusal(PRECISION_UNDER_PRIORS)
    intervals = Intervals(confidence, seed=seed)
    truth, scores = given_columns(data, truth, scores, has_weights=sample_weight is not None)
    weights = sample_weights(sample_weight, data)
    given = read_truth(truth, weights=weights, groups=groups, survey_weights=survey_weights)
    given = given.with_other_labels()
    has_many_columns = min_precision is not None and given.scores(scores)[0].size > 2
    rejects = has_many_columns and positive is None and not lower_is_positive
    label = None
    if rejects:
        values, is_positive = given.highest_scores(scores)
    else:
        label, values = given.positive_scores(
            scores, positive, purpose="A threshold", negate=lower_is_positive
        )
        is_positive = given.labels.codes == given.labels.classes.index(label)
    # The scores are copied, as the caller may change them before the lazy results are read.
    rows = ScoredRows(values.copy(), is_positive, given.design(intervals, values))
    search = _Search(
        given,
        rows,
        positive=label,
        lower_is_positive=lower_is_positive,
        weight_factors=_weight_factors(given.labels, priors, label),
    )

    if min_precision is not None:
        figure: PromisedFigure = "accuracy" if rejects else "precision"
        return search.promised(figure, check_share(min_precision, "min_precision"))
    if min_recall is not None:
        return search.promised("recall", check_share(min_recall, "min_recall"))
    if confidence != 0.95:
        raise MinriskError("Only min_precision and min_recall have a confidence. Leave it out.")
    if costs is not None:
        assert label is not None
        matrix = _costs_of_one_threshold(as_costs(costs), given.labels.classes, label)
        return search.tuned(Objective(costs=matrix))
    if youden:
        return search.tuned(Objective())
    return search.tuned(Objective(beta=check_beta(1.0 if beta is None else beta)))


def _weight_factors(
    truth: Labels, priors: Priors | None, positive: Label | None
) -> tuple[float, float]:
    """Return the factors of the negative and the positive rows' weights under the priors."""
    if priors is None:
        return 1.0, 1.0
    if truth.n_classes != 2:
        raise refusal("A threshold under {--prior} takes two classes. Pool the others into one.")
    factors = prior_factors(truth, priors)
    position = truth.classes.index(positive)
    return float(factors[1 - position]), float(factors[position])


def _costs_of_one_threshold(costs: Costs, classes: tuple[Label, ...], positive: Label) -> Floats:
    """Return the costs as [is positive, is flagged], or refuse if no threshold can follow them."""
    actions, matrix = costs.matrix(classes)
    if len(classes) != 2 or set(actions) != set(classes) or costs.reject is not None:
        raise MinriskError(
            "One threshold chooses between two classes, with no other action and no rejection. "
            "For these costs, use minrisk.decide."
        )
    return flagging_costs(matrix, classes, actions, positive)


@dataclass(frozen=True, eq=False)
class _Search:
    """The rows on which a threshold is chosen. With `lower_is_positive`, the scores are negated."""

    truth: Truth
    rows: ScoredRows
    positive: Label | None
    lower_is_positive: bool
    weight_factors: tuple[float, float]

    def tuned(self, objective: Objective) -> Threshold:
        """Return the threshold that is best on these rows."""
        objective = replace(objective, weight_factors=self.weight_factors)
        goal = str(objective)
        if refused := self._refused_if_reversed(goal):
            return refused
        curve, point, value = objective.best(self.rows.ranking.curve)
        return replace(
            self._at(curve, point, goal=goal, value=value),
            objective=objective,
            find_cross_validated=partial(self._counts_out_of_fold, objective),
        )

    def promised(self, figure: PromisedFigure, target: float) -> Threshold:
        """Return the threshold that promises the figure, or a refusal with advice."""
        from minrisk.evaluation.promises import PrecisionTest, RecallTest  # SciPy is slow to import

        if self.truth.vote_shares is not None:
            raise MinriskError(
                "A promise rests on counting rows, so it takes no votes. Give one label a row."
            )
        design = self.rows.design
        confidence = design.intervals.confidence
        goal = str(Promise(figure=figure, target=target, confidence=confidence))
        if refused := self._refused_if_reversed(goal):
            return refused
        test_class = RecallTest if figure == "recall" else PrecisionTest
        test = test_class(target, confidence)
        independent = test.independent_curve(self.rows)
        point = test.point(independent)
        if point is not None:
            curve = self.rows.ranking.curve
            chosen = self._at(curve, point, goal=goal, value=float(test.figure(curve)[point]))
            return replace(chosen, promised_figure=figure)

        def advice() -> _Advice:
            growth = test.needed_growth(independent)
            more_rows = None
            if growth is not None:
                needed = max((growth - 1) * design.n_rows, 1)
                more_rows = int(formatting.round_to_digits(needed, digits=2))
            return _Advice(test.best_target(independent), more_rows)

        return Threshold(threshold=None, positive=self.positive, goal=goal, find_advice=advice)

    def _refused_if_reversed(self, goal: str) -> Threshold | None:
        if self.positive is None:
            return None
        notice = notice_if_reversed(
            self.rows.scores,
            self.truth.labels,
            self.positive,
            lower_is_positive=self.lower_is_positive,
        )
        if notice is None:
            return None
        return Threshold(threshold=None, positive=self.positive, goal=goal, reversal_notice=notice)

    def _at(self, curve: Curve, point: int, *, goal: str, value: float) -> Threshold:
        """Return the threshold at a point of the curve, on the scale that the user gave."""
        tp = curve.tp[point]
        fp = curve.fp[point]
        threshold = float(curve.thresholds[point])
        next_score = curve.thresholds[point + 1 : point + 2]
        if self.lower_is_positive:
            threshold = 0.0 - threshold
            flagged_scores = "at most " + formatting.limit_texts([threshold], -next_score)[0]
        else:
            flagged_scores = "at least " + formatting.threshold_texts([threshold], next_score)[0]
        return Threshold(
            threshold=threshold,
            positive=self.positive,
            goal=goal,
            counts=self._counts(tp=tp, fp=fp, tn=curve.fp[-1] - fp, fn=curve.tp[-1] - tp),
            value=value,
            flagged_scores=flagged_scores,
        )

    def _counts(self, *, tp: float, fp: float, tn: float, fn: float) -> Counts:
        """Return the rows' counts for the class mix that the threshold is meant for."""
        of_negatives, of_positives = self.weight_factors
        return plain_counts(
            tp=tp * of_positives, fp=fp * of_negatives, tn=tn * of_negatives, fn=fn * of_positives
        )

    def _counts_out_of_fold(self, objective: Objective) -> Counts:
        is_positive = self.rows.is_positive
        flagged = flagged_out_of_fold(
            self.rows.scores,
            is_positive,
            self.truth.labels,
            objective=objective,
            seed=self.rows.design.intervals.seed,
            voted_rows=self.truth.voted_rows,
        )
        unflagged = self.truth.labels.weights - flagged
        return self._counts(
            tp=flagged[is_positive].sum(),
            fp=flagged[~is_positive].sum(),
            tn=unflagged[~is_positive].sum(),
            fn=unflagged[is_positive].sum(),
        )
