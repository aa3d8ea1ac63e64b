"""Make decisions from scores: by a given threshold, else by the costs, else by a plain default."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs, actions_of
from minrisk.decisions.decide import decide
from minrisk.errors import MinriskError, quote
from minrisk.evaluation.direction import Reversal, within_unit_range
from minrisk.evaluation.inputs import as_columns
from minrisk.evaluation.outcomes import Choices
from minrisk.evaluation.ranking import Ranking
from minrisk.tables.labels import Label, Labels
from minrisk.wording import refusal

UNUSED_THRESHOLD = (
    "The threshold would not be used. Leave it out, or give the positive class with one column "
    "of scores and no predictions."
)
_ROUNDING = 1e-2


@dataclass(frozen=True, eq=False)
class Decided:
    """The choices, and the threshold that made them, if one did, on the scale that was given."""

    choices: Choices
    threshold: float | None = None
    basis: Literal["break-even"] | None = None


def against_the_rest(labels: Labels, positive: Label) -> Labels:
    """Return two classes, as one column of scores can only tell its class from the rest."""
    if labels.n_classes <= 2:
        return labels
    codes = (labels.codes == labels.classes.index(positive)).astype(np.int32)
    return replace(labels, classes=(f"not {positive}", positive), codes=codes)


def decide_by_scores(
    labels: Labels,
    scores: Floats,
    positive: Label | None,
    threshold: float | None,
    costs: Costs | None,
    amounts: Mapping[str, Floats],
    reversal: Reversal | None,
) -> Decided:
    """Decide on scores[rows] or scores[rows, classes], which the `reversal` has already turned."""
    classes = labels.classes
    position = 0 if positive is None else classes.index(positive)
    if threshold is None and costs is not None:
        posterior = _probabilities(scores, position)
        return Decided(Choices.of(decide(posterior, classes, costs, data=amounts or None).action))
    can_cut = positive is not None and len(classes) == 2
    if threshold is None and scores.ndim == 2 and not (can_cut and within_unit_range(scores)):
        return Decided(Choices(classes, scores.argmax(axis=1)))
    if not can_cut:
        raise MinriskError(UNUSED_THRESHOLD)
    if costs is not None:
        _check_flagging(costs, classes, classes[position])

    own = scores[:, position] if scores.ndim == 2 else scores
    basis: Literal["break-even"] | None = None
    if threshold is None and within_unit_range(own):
        threshold = 0.5
    elif threshold is None:
        basis = "break-even"
        threshold = _break_even(own, labels, position)
        if reversal:
            threshold = float(reversal.back(threshold))
    flagged = own >= (reversal.turn(threshold) if reversal else threshold)
    choices = Choices(classes, (flagged == bool(position)).astype(np.int8))
    return Decided(choices, float(threshold), basis)


def _probabilities(scores: Floats, position: int) -> Floats:
    """Return [rows, classes] probabilities. Rounded ones are made to add up to 1."""
    adds_up = scores.ndim == 1 or np.abs(scores.sum(axis=1) - 1).max() < _ROUNDING
    if not within_unit_range(scores) or not adds_up:
        raise refusal(
            "Costs decide by probabilities, and these scores are none. Give a {--threshold}, or "
            "the decisions as {--predicted}. `--best cost` and `choose_threshold` find the "
            "threshold with the least cost."
        )
    columns = as_columns(scores, position)
    return np.asarray(columns / columns.sum(axis=1, keepdims=True))


def _check_flagging(costs: Costs, classes: tuple[Label, ...], positive: Label) -> None:
    if positive not in actions_of(costs, classes):
        raise MinriskError(
            f"A threshold flags rows as {quote(positive)}, which is no action of these costs. "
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
            "The scores are no probabilities and the rows are of one class, so nothing says where "
            "to cut. Give a {--threshold}."
        )
    if labels.given_weights is not None:
        curve = Ranking.of(scores, is_positive, labels.given_weights).curve
        return float(curve.thresholds[np.abs(curve.tp + curve.fp - curve.tp[-1]).argmin()])
    # Without weights no sort is needed, which would double the time of an AUC.
    positives = np.count_nonzero(is_positive)
    top = np.partition(scores, -positives)[-positives:]
    higher = top[top > top[0]]
    excess = np.count_nonzero(scores >= top[0]) - positives
    if len(higher) and positives - len(higher) <= excess:  # leaving the ties out comes nearer
        return float(higher.min())
    return float(top[0])
