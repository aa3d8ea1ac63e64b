"""Choose a threshold for the job, exactly over all scores."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.decisions.costs import Costs, as_costs
from minrisk.errors import MinriskError
from minrisk.evaluation.confusion import Counts, check_beta, tidy
from minrisk.evaluation.direction import negated, reversed_scores
from minrisk.evaluation.estimate import Intervals, check_share
from minrisk.evaluation.estimate import figure as figure_text
from minrisk.evaluation.inputs import Truth, in_groups, one_class_scores, read_truth
from minrisk.evaluation.ranking import Curve, Ranking
from minrisk.evaluation.rounding import limit_texts, threshold_texts
from minrisk.evaluation.tuning import Objective, flagged_out_of_fold
from minrisk.notices import Notice
from minrisk.tables.labels import Label


@dataclass(frozen=True, eq=False, repr=False)
class Threshold:
    """Flag the rows with `score >= threshold`, or with `<=` where lower scores are positive.

    Attributes:
        threshold: None where the data cannot keep the promise, or the scores run the other way.
            It is infinite if flagging none is best.
        positive: The class that is flagged.
        goal: What was asked for, in words.
        counts: At the threshold, on the given rows, as are `precision` and `recall`. Those rows
            chose a tuned threshold, so expect `cross_validated` of new ones.
        value: The F-beta, mean cost, Youden's J, precision or recall there.
    """

    threshold: float | None
    positive: Label
    goal: str
    counts: Counts | None = None
    value: float = math.nan
    _shortfall: Callable[[], tuple[float | None, int | None]] | None = field(default=None)
    _text: str = ""
    _promised: str | None = None
    _objective: Objective | None = None
    _out_of_fold: Callable[[], Counts] | None = field(default=None)
    _wrong_way: Notice | None = None

    @property
    def precision(self) -> float:
        """TP / (TP + FP) at the threshold, on the given rows."""
        c = self.counts
        return c.tp / (c.tp + c.fp) if c and c.tp + c.fp else math.nan

    @property
    def recall(self) -> float:
        """TP / (TP + FN) at the threshold, on the given rows."""
        return self.counts.tp / (self.counts.tp + self.counts.fn) if self.counts else math.nan

    def __getstate__(self) -> dict[str, Any]:
        computed = {"_advice": self._advice, "cross_validated": self.cross_validated}
        return self.__dict__ | computed | {"_shortfall": None, "_out_of_fold": None}

    @cached_property
    def _advice(self) -> tuple[float | None, int | None]:
        return self._shortfall() if self._shortfall else (None, None)

    @property
    def best_promise(self) -> float | None:
        """After a refusal: about the highest target that these rows can promise, if any."""
        return self._advice[0]

    @property
    def more_rows(self) -> int | None:
        """After a refusal: about how many more labelled rows it would take; None if none would."""
        return self._advice[1]

    @cached_property
    def cross_validated(self) -> Counts | None:
        """For a tuned threshold: the counts with each fold flagged by the other folds' choice."""
        return self._out_of_fold() if self._out_of_fold else None

    def __repr__(self) -> str:
        return self._worded(flags=False)

    def _worded(self, *, flags: bool) -> str:
        if self._wrong_way:
            cause = self._wrong_way._sentence.worded(flags=flags)
            return f"No threshold is set for {self.goal}. {cause}"
        if self.threshold is None:
            return self._refusal()
        if math.isinf(self.threshold):
            return f"For {self.goal}, flag no row."
        advice = f"For {self.goal}, flag scores of {self._text}."
        if counts := self.cross_validated:
            held_out = replace(self, counts=counts)
            return (
                f"{advice} Cross-validated, that has precision {figure_text(held_out.precision)} "
                f"and recall {figure_text(held_out.recall)}."
            )
        # The promised figure chose the threshold, so only the other one is stated.
        other = "recall" if self._promised == "precision" else "precision"
        return f"{advice} On the rows given, that has {other} {getattr(self, other):.3f}."

    def _refusal(self) -> str:
        sentences = [f"These rows cannot promise {self.goal}."]
        if self.best_promise:
            sentences.append(f"The most that they can promise is about {self.best_promise}.")
        if self.more_rows is None:
            sentences.append("More rows would not help: the scores must improve.")
        else:
            sentences.append(f"It would take about {self.more_rows:,} more labelled rows.")
        return " ".join(sentences)


def choose_threshold(
    truth: Any,
    scores: Any,
    positive: Any = None,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float = 0.95,
    beta: float | None = None,
    costs: Costs | Mapping[tuple[Any, Any], float] | None = None,
    youden: bool = False,
    sample_weight: Any = None,
    survey_weights: bool = False,
    groups: Any = None,
    lower_is_positive: bool = False,
    seed: int = 0,
) -> Threshold:
    """The threshold on scores[rows] for one goal; without any, for the best F1.

    Args:
        min_precision: Promise at least this precision on new rows, and flag as many as that allows.
        min_recall: Promise at least this recall on new rows, and flag as few as that allows.
        confidence: A promise fails on at most 1 - confidence of the samples that it could be
            made from. The model must not have been fitted on these rows.
        beta: The best F-beta.
        costs: The least mean cost.
        youden: The best recall + specificity - 1.
        sample_weight, survey_weights, groups: As for `evaluate`. A promise counts the groups.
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
    Intervals(confidence, seed=seed)
    given = in_groups(read_truth(truth, sample_weight), groups, survey_weights)
    if lower_is_positive:
        scores = negated(given, scores)
    label, values, is_positive = one_class_scores(given, scores, positive, "A threshold")
    curve = Ranking.of(values, is_positive, given.labels.given_weights).curve
    wrong_way = reversed_scores(values, is_positive, given.labels, label, lower_is_positive)

    for figure, target in ("precision", min_precision), ("recall", min_recall):
        if target is not None:
            target = check_share(target, f"min_{figure}")
            counted = _counted(given, curve, values, is_positive, figure, target)
            if wrong_way:
                goal = promise_in_words(figure, target, confidence)
                return Threshold(None, label, goal, _wrong_way=wrong_way)
            return _promise(
                given, curve, counted, label, figure, target, confidence, lower_is_positive
            )

    if confidence != 0.95:
        raise MinriskError("Only min_precision and min_recall have a confidence. Leave it out.")
    if costs is not None:
        objective = Objective(amounts=_flagging_costs(as_costs(costs), given.labels.classes, label))
    elif youden:
        objective = Objective()
    else:
        objective = Objective(beta=check_beta(1.0 if beta is None else beta))
    if wrong_way:
        return Threshold(None, label, str(objective), _wrong_way=wrong_way)
    curve, point, value = objective.best(curve)
    chosen = _at(curve, point, label, str(objective), value, lower_is_positive)
    # The caller may change the scores before the counts are read.
    out_of_fold = partial(_counts_out_of_fold, given, values.copy(), is_positive, objective, seed)
    return replace(chosen, _objective=objective, _out_of_fold=out_of_fold)


def _flagging_costs(costs: Costs, classes: tuple[Label, ...], positive: Label) -> Floats:
    actions, matrix = costs.matrix(classes)
    if len(classes) != 2 or set(actions) != set(classes) or costs.reject is not None:
        raise MinriskError(
            "One threshold chooses between two classes, with no other action and no rejection. "
            "For these costs, use minrisk.decide."
        )
    return by_flagging(matrix, classes, actions, positive)


def by_flagging(
    matrix: Floats, classes: tuple[Label, ...], actions: tuple[Label, ...], positive: Label | None
) -> Floats:
    """Two classes' matrix[classes, actions] as [truly positive, flagged], each 0 or 1."""
    order = sorted(classes, key=lambda label: label == positive)
    return matrix[np.ix_([classes.index(c) for c in order], [actions.index(c) for c in order])]


def _at(
    curve: Curve, point: int, positive: Label, goal: str, value: float, lower: bool
) -> Threshold:
    """With `lower`, the curve is that of the negated scores."""
    tp, fp = curve.tp[point], curve.fp[point]
    counts = Counts(*map(tidy, (tp, fp, curve.fp[-1] - fp, curve.tp[-1] - tp)))
    threshold = float(curve.thresholds[point])
    next_score = curve.thresholds[point + 1 : point + 2]
    if lower:
        threshold = 0.0 - threshold
        text = "at most " + limit_texts([threshold], -next_score)[0]
    else:
        text = "at least " + threshold_texts([threshold], next_score)[0]
    return Threshold(threshold, positive, goal, counts, value, _text=text)


def _counts_out_of_fold(
    truth: Truth, scores: Floats, is_positive: Flags, objective: Objective, seed: int
) -> Counts:
    voted_rows = None if truth.shares is None else np.arange(truth.n_rows)[truth.rows]
    flagged = flagged_out_of_fold(scores, is_positive, truth.labels, objective, seed, voted_rows)
    left = truth.labels.weights - flagged
    return Counts(
        tp=tidy(flagged[is_positive].sum()),
        fp=tidy(flagged[~is_positive].sum()),
        tn=tidy(left[~is_positive].sum()),
        fn=tidy(left[is_positive].sum()),
    )


def _counted(
    truth: Truth, curve: Curve, scores: Floats, positive: Flags, figure: str, target: float
) -> Curve:
    """The curve in independent rows, on which a promise rests."""
    from minrisk.evaluation.promises import as_independent

    if truth.shares is not None:
        raise MinriskError(
            "A promise rests on counting rows, so it takes no votes. Give one label a row."
        )
    if truth.labels.groups is None:
        return curve
    return as_independent(curve, truth.labels, scores, positive, figure, target, truth.survey)


def _promise(
    truth: Truth,
    curve: Curve,
    counted: Curve,
    positive: Label,
    figure: str,
    target: float,
    confidence: float,
    lower: bool,
) -> Threshold:
    from minrisk.evaluation import promises

    rows = truth.labels.weights.sum() if truth.labels.groups is None else truth.n_rows
    find, best, growth = (
        (promises.precision_point, promises.best_precision, promises.growth_for_precision)
        if figure == "precision"
        else (promises.recall_point, promises.best_recall, promises.growth_for_recall)
    )
    goal = promise_in_words(figure, target, confidence)
    if (point := find(counted, target, confidence)) is not None:
        value = float(getattr(curve, figure)[point])
        return replace(_at(curve, point, positive, goal, value, lower), _promised=figure)

    def shortfall() -> tuple[float | None, int | None]:
        times = growth(counted, target, confidence)
        more = None if times is None else int(float(f"{max((times - 1) * rows, 1):.2g}"))
        return best(counted, target, confidence), more

    return Threshold(None, positive, goal, _shortfall=shortfall)


def promise_in_words(figure: str, target: float, confidence: float) -> str:
    return f"a {figure} of at least {target:g}, at {100 * confidence:g}% confidence"
