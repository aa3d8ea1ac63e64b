"""Turn scores into decisions for `evaluate`: by a threshold, by costs or by a default rule."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.data.tables.labels import Label, Labels
from minrisk.decisions.costs import (
    Costs,
    actions_of,
    priced_choices,
)
from minrisk.decisions.decide import decide
from minrisk.evaluation.evaluation import ThresholdBasis
from minrisk.evaluation.inputs.score_columns import (
    Reversal,
    are_probabilities,
    as_columns,
    within_unit_range,
)
from minrisk.evaluation.inputs.truth import Truth
from minrisk.evaluation.metrics.outcomes import (
    Choices,
)
from minrisk.evaluation.metrics.ranking import Ranking

UNUSED_THRESHOLD = (
    "The threshold would not be used. Leave it out, or give the positive class with one column "
    "of scores and no predictions."
)


@dataclass(frozen=True, eq=False)
class Decided:
    """The choices, and the threshold that made them, if one did, on the scale that was given."""

    choices: Choices
    threshold: float | None = None
    basis: ThresholdBasis | None = None


def threshold_of_sample(truth: Truth, scores: Floats, lower_is_positive: bool) -> float | None:
    """Return the threshold that a sample was drawn for, if it was drawn by these scores."""
    cut = truth.strata.cut_of(scores, truth.rows) if truth.strata else None
    if cut is None:
        return None
    if cut.lower_is_positive and not lower_is_positive:
        raise refusal(
            "The sample was drawn with {--lower-is-positive}. Give it here too, or give a "
            "{--threshold} to flag the higher scores."
        )
    return cut.threshold


def decide_by_scores(
    labels: Labels,
    scores: Floats,
    *,
    positive: Label | None,
    threshold: float | None,
    costs: Costs | None,
    amounts: Mapping[str, Floats],
    reversal: Reversal | None,
) -> Decided:
    """Decide by the threshold, else by the costs, else by a plain default.

    The scores are [rows] or [rows, classes], and any `reversal` was applied to them already.
    """
    classes = labels.classes
    position = 0 if positive is None else classes.index(positive)
    if threshold is None and costs is not None:
        decision = decide(_probabilities(scores, position), classes, costs, data=amounts or None)
        return Decided(Choices.of(decision.action))
    can_cut = positive is not None and len(classes) == 2
    if threshold is None and scores.ndim == 2 and not (can_cut and within_unit_range(scores)):
        return Decided(Choices(classes, scores.argmax(axis=1)))
    if threshold is not None and positive is None and len(classes) > 2:
        return Decided(_with_rejection(scores, classes, threshold, costs), float(threshold))
    if not can_cut:
        raise MinriskError(UNUSED_THRESHOLD)
    if costs is not None:
        _check_flagging(costs, classes, classes[position])

    if scores.ndim == 2:
        scores = scores[:, position]
    basis: ThresholdBasis | None = None
    if threshold is None and within_unit_range(scores):
        threshold = 0.5
    elif threshold is None:
        basis = "break-even"
        threshold = _break_even(scores, labels, position)
        if reversal:
            threshold = float(reversal.undo(threshold))
    is_flagged = scores >= (reversal.apply(threshold) if reversal else threshold)
    gets_second_class = is_flagged if position == 1 else ~is_flagged
    return Decided(Choices(classes, gets_second_class.astype(np.int8)), float(threshold), basis)


def _with_rejection(
    scores: Floats, classes: tuple[Label, ...], threshold: float, costs: Costs | None
) -> Choices:
    """Give each row of scores[rows, classes] its best class, or reject it under the threshold."""
    if costs is not None:
        raise MinriskError(
            "Costs and a threshold on the highest score each say which rows stay undecided. Leave "
            "the costs out, or give a reject cost in place of the threshold."
        )
    choices, _ = priced_choices(Costs(reject=0), classes)
    is_decided = scores.max(axis=1) >= threshold
    return Choices(choices, np.where(is_decided, scores.argmax(axis=1), len(classes)))


def _probabilities(scores: Floats, position: int) -> Floats:
    """Return probabilities[rows, classes]. Rounded ones are made to add up to 1."""
    if not are_probabilities(scores):
        raise refusal(
            "Costs need probabilities, and these scores are not. Give a {--threshold}, or "
            "the decisions as {--predicted}. `--best cost` and `choose_threshold` find the "
            "threshold with the least cost."
        )
    columns = as_columns(scores, position)
    return np.asarray(columns / columns.sum(axis=1, keepdims=True))


def _check_flagging(costs: Costs, classes: tuple[Label, ...], positive: Label) -> None:
    """Refuse costs whose actions a threshold cannot take."""
    if positive not in actions_of(costs, classes):
        raise MinriskError(
            f"A threshold flags rows as {quote(positive)}, which is not an action of these costs. "
            "Leave it out, and each row gets its cheapest action."
        )
    if costs.reject is not None:
        raise MinriskError(
            "A threshold rejects no row, so the reject cost would not be used. Leave the threshold "
            "out, and each row gets its cheapest action."
        )


def _break_even(scores: Floats, labels: Labels, position: int) -> float:
    """Return the threshold that flags about as many rows as are positive."""
    is_positive = labels.codes == position
    if is_positive.all() or not is_positive.any():
        raise refusal(
            "The scores are not probabilities and all rows are of one class, so there is no "
            "default threshold. Give a {--threshold}."
        )
    if labels.given_weights is not None:
        curve = Ranking.of(scores, is_positive, labels.given_weights).curve
        return float(curve.thresholds[np.abs(curve.flagged - curve.tp[-1]).argmin()])
    # Without weights no sort is needed, which would double the time of an AUC.
    n_positives = np.count_nonzero(is_positive)
    top = np.partition(scores, -n_positives)[-n_positives:]
    above_ties = top[top > top[0]]
    too_many_with_ties = np.count_nonzero(scores >= top[0]) - n_positives
    too_few_without_ties = n_positives - len(above_ties)
    if len(above_ties) and too_few_without_ties <= too_many_with_ties:
        return float(above_ties.min())
    return float(top[0])
