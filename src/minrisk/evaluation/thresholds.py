"""Choose a threshold for the job, exactly over all scores."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.decisions.costs import Costs, as_costs
from minrisk.errors import MinriskError
from minrisk.evaluation.confusion import Counts, check_beta, f_score, tidy
from minrisk.evaluation.estimate import check_share
from minrisk.evaluation.inputs import Truth, in_groups, one_class_scores, read_truth
from minrisk.evaluation.ranking import Curve, Ranking
from minrisk.evaluation.rounding import threshold_texts
from minrisk.tables.labels import Label
from minrisk.wording import refusal


@dataclass(frozen=True, eq=False, repr=False)
class Threshold:
    """Flag the rows with `score >= threshold`.

    Attributes:
        threshold: None where the data cannot keep the promise; infinite if flagging none is best.
        positive: The class that is flagged.
        goal: What was asked for, in words.
        counts: At the threshold, on the given rows, as are `precision` and `recall`.
        value: The F-beta, mean cost, Youden's J, precision or recall there.
    """

    threshold: float | None
    positive: Label
    goal: str
    counts: Counts | None = None
    value: float = math.nan
    _shortfall: Callable[[], tuple[float | None, int | None]] | None = field(default=None)
    _text: str = ""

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
        return {"_advice": self._advice, **self.__dict__, "_shortfall": None}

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

    def __repr__(self) -> str:
        if self.threshold == math.inf:
            return f"For {self.goal}, flag no row."
        if self.threshold is not None:
            return (
                f"For {self.goal}, flag scores of at least {self._text}. On the rows "
                f"given, that has precision {self.precision:.3f} and recall {self.recall:.3f}."
            )
        best = f"The most that they can promise is about {self.best_promise}. " * bool(
            self.best_promise
        )
        if self.more_rows is None:
            return (
                f"These rows cannot promise {self.goal}. {best}More rows would not help: the "
                "scores must improve."
            )
        return (
            f"These rows cannot promise {self.goal}. {best}It would take about "
            f"{self.more_rows:,} more labelled rows."
        )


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

    Among equally good thresholds, the highest is chosen.

    >>> choose_threshold([0, 0, 0, 1, 1, 1], [0.01, 0.998, 0.999, 0.9996, 0.9998, 1]).threshold
    0.9996
    >>> refused = choose_threshold([0, 1] * 10, [0.1, 0.9] * 10, min_recall=0.9)
    >>> refused.threshold, refused.best_promise, refused.more_rows
    (None, 0.74, 38)
    """
    goals = [goal is not None for goal in (min_precision, min_recall, beta, costs)]
    if sum(goals) + bool(youden) > 1:
        raise MinriskError("A threshold serves one goal. Give only one of them.")
    check_share(confidence, "confidence")
    given = in_groups(read_truth(truth, sample_weight), groups, survey_weights)
    label, values, is_positive = one_class_scores(given, scores, positive, "A threshold")
    curve = Ranking.of(values, is_positive, given.labels.given_weights).curve
    for figure, target in ("precision", min_precision), ("recall", min_recall):
        if target is not None:
            target = check_share(target, f"min_{figure}")
            counted = _counted(given, curve, values, is_positive, figure, target, survey_weights)
            return _promise(given, curve, counted, label, figure, target, confidence)
    if confidence != 0.95:
        raise MinriskError("Only min_precision and min_recall have a confidence. Leave it out.")
    if costs is not None:
        amounts = _flagging_costs(as_costs(costs), given.labels.classes, label)
        curve = with_none_flagged(curve)
        spent = mean_costs(curve, amounts)
        return _at(curve, _first_best(-spent), label, "the least cost", spent)
    if youden:
        merit, goal = curve.recall - curve.false_positive_rate, "the best Youden's J"
    else:
        beta = check_beta(1.0 if beta is None else beta)
        merit = f_score(curve.tp, curve.tp + curve.fp, curve.tp[-1], beta)
        goal = f"the best F{beta:g}"
    return _at(curve, _first_best(merit), label, goal, merit)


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


def with_none_flagged(curve: Curve) -> Curve:
    """The curve, after a first point whose threshold is above all scores."""
    return Curve(
        np.append(np.inf, curve.thresholds), np.append(0, curve.tp), np.append(0, curve.fp)
    )


def mean_costs(curve: Curve, amounts: Floats) -> Floats:
    cells = np.stack([curve.fp[-1] - curve.fp, curve.fp, curve.tp[-1] - curve.tp, curve.tp])
    return np.asarray(amounts.ravel() @ cells / (curve.tp[-1] + curve.fp[-1]))


def _first_best(merit: Floats) -> int:
    return int(np.argmax(merit >= merit.max() - 1e-14 * np.abs(merit).max()))


def _at(curve: Curve, point: int, positive: Label, goal: str, values: Floats) -> Threshold:
    tp, fp = curve.tp[point], curve.fp[point]
    counts = Counts(*map(tidy, (tp, fp, curve.fp[-1] - fp, curve.tp[-1] - tp)))
    threshold = float(curve.thresholds[point])
    (text,) = threshold_texts([threshold], curve.thresholds[point + 1 : point + 2])
    return Threshold(threshold, positive, goal, counts, float(values[point]), _text=text)


def _counted(
    truth: Truth,
    curve: Curve,
    scores: Floats,
    positive: Flags,
    figure: str,
    target: float,
    survey: bool,
) -> Curve:
    """The curve in independent rows, on which a promise rests."""
    from minrisk.evaluation.promises import as_independent

    weights = truth.labels.weights
    if truth.shares is not None or (not survey and (weights != np.floor(weights)).any()):
        raise refusal(
            "A promise rests on counting rows, so it takes neither votes nor fractional weights. "
            "Give one label a row, from a fair sample, or mark {--survey-weights}."
        )
    if truth.labels.groups is None:
        return curve
    return as_independent(curve, truth.labels, scores, positive, figure, target, survey)


def _promise(
    truth: Truth,
    curve: Curve,
    counted: Curve,
    positive: Label,
    figure: str,
    target: float,
    confidence: float,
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
        return _at(curve, point, positive, goal, getattr(curve, figure))

    def shortfall() -> tuple[float | None, int | None]:
        times = growth(counted, target, confidence)
        more = None if times is None else int(float(f"{max((times - 1) * rows, 1):.2g}"))
        return best(counted, target, confidence), more

    return Threshold(None, positive, goal, _shortfall=shortfall)


def promise_in_words(figure: str, target: float, confidence: float) -> str:
    return f"a {figure} of at least {target:g}, at {100 * confidence:g}% confidence"
