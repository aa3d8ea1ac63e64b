"""`evaluate`: check any classifier's labels and scores, decide where it has not, and count."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, warn
from minrisk.data.tables.labels import Label, Labels, python_scalar, sorted_classes
from minrisk.data.tables.levels import look_alikes
from minrisk.data.tables.table import Strings
from minrisk.decisions.costs import (
    UNDECIDED,
    Costs,
    actions_of,
    as_costs,
    cost_columns,
    priced_choices,
    row_amounts,
)
from minrisk.decisions.decide import Decision, decide, given_amounts
from minrisk.decisions.formulas import Amount
from minrisk.decisions.prices import Prices
from minrisk.evaluation.evaluation import Evaluation, ThresholdBasis
from minrisk.evaluation.few_labels.sample_sheet import Strata, labels_with_rows
from minrisk.evaluation.few_labels.stratified import StratifiedRows
from minrisk.evaluation.inputs.given_columns import given_columns
from minrisk.evaluation.inputs.score_columns import (
    Reversal,
    are_probabilities,
    as_columns,
    check_columns,
    check_reversible,
    column_names_of,
    notice_if_reversed,
    sorted_by_class,
    within_unit_range,
)
from minrisk.evaluation.inputs.truth import (
    PerRow,
    Truth,
    find_positive,
    read_truth,
    weights_or_strata,
)
from minrisk.evaluation.intervals.estimate import IntervalMethod, Intervals
from minrisk.evaluation.intervals.priors import Priors
from minrisk.evaluation.intervals.sampling import sampling_design
from minrisk.evaluation.metrics.confusion import Counts
from minrisk.evaluation.metrics.outcomes import (
    Choices,
    count_outcomes,
    focus_of,
    new_classes,
    with_predicted_classes,
)
from minrisk.evaluation.metrics.ranking import Ranking

_CELLS = ("tp", "fp", "tn", "fn")
# A column with more classes than this is taken for an ID, whose matrix would fill the memory.
_MOST_CLASSES = 2000
_UNUSED_THRESHOLD = (
    "The threshold would not be used. Leave it out, or give the positive class with one column "
    "of scores and no predictions."
)


def evaluate(
    truth: PerRow | None = None,
    scores: PerRow | None = None,
    predicted: PerRow | Decision | None = None,
    positive: Label | None = None,
    threshold: float | None = None,
    *,
    costs: Costs | Mapping[tuple[Any, Any], Amount] | None = None,
    sample_weight: PerRow | Strata | None = None,
    survey_weights: bool = False,
    groups: PerRow | None = None,
    by: PerRow | Strings | None = None,
    data: object = None,
    classes: Sequence[Label] | Array | None = None,
    vote_share: PerRow | None = None,
    counts: Mapping[str, float] | Counts | None = None,
    priors: Priors | None = None,
    lower_is_positive: bool = False,
    confidence: float = 0.95,
    interval: IntervalMethod = "wilson",
    seed: int = 0,
) -> Evaluation:
    """Return precision, recall, F-beta, AUC, cost and more, each with an interval.

    Args:
        truth: [rows] labels, or [rows, raters] where people disagree; None marks no vote.
        scores: [rows], higher for the positive class; or [rows, classes], as from `predict_proba`.
            A frame's columns are matched by name if they are named like `<class>` or `p_<class>`.
        predicted: [rows] decisions, or a `decide` result. "undecided" marks a rejected row.
        positive: The class to find. It is inferred only from plain pairs such as 1 and 0, true
            and false, yes and no, ja and nein, spam and ham.
        threshold: Without predictions, scores of at least this are flagged. Without it, costs
            decide. Without those, a sample is cut where it was drawn for, probabilities at 0.5 and
            other scores where as many rows are flagged as are positive; scores for over two
            classes give the likeliest one.
            With those and no `positive`, a row whose highest score is under it stays undecided.
        costs: For the figure `cost`. Without predictions or a threshold, each row gets the action
            with the least expected cost, which takes probabilities.
        sample_weight: [rows]. A whole weight of k counts as k rows, in the intervals too. If any
            is fractional, they are survey weights.
        survey_weights: The weights, though whole, only say what each row stands for, so the
            intervals use the effective number of rows.
        groups: [rows], whose each row is, where several are of one customer or patient. The
            intervals then count groups, and are for new groups.
        by: [rows], each one's segment, such as its region, for `segments`. Numbers with over 10
            values are cut into fifths, and segments of under 20 rows are pooled.
        data: The same rows as a frame or a mapping of columns, for costs that name columns. The
            truth, scores, predictions, vote shares, groups and `by` may then be names in it. If
            the rows come from `sample_to_label`, the figures are those of the whole table, and a
            row without a label is left out.
        classes: The classes of the scores' columns, if they are not the truth's in sorted order.
        vote_share: [rows], the positive class's share of the votes, in place of `truth`.
        counts: {"tp", "fp", "tn", "fn"}, in place of all rows.
        priors: Each class's share where the classifier will be used, if these rows have another
            mix, as a case-control study does. The figures are then for that mix. The scores and
            the decisions stay as they are.
        lower_is_positive: Lower scores mean the positive class, so scores of at most the
            threshold are flagged. Scores from 0 to 1 are then the probability of the rest.
        interval: "exact" gives Clopper and Pearson's interval for proportions in place of
            Wilson's, and "delong" gives pROC's plain interval for the AUC.
        seed: Of the bootstrap.

    >>> e = evaluate(["bad", "bad", "good", "good"], [0.9, 0.4, 0.6, 0.1], positive="bad")
    >>> e.counts, e.auc.value, e.recall
    (Counts(tp=1, fp=1, tn=1, fn=1), 0.75, 0.500 (0.027 to 0.973))
    >>> round(evaluate(counts={"tp": 45, "fp": 101, "tn": 849, "fn": 5}).f(beta=2).value, 4)
    0.6503
    """
    intervals = Intervals(confidence, interval, seed)
    pricing = as_costs(costs)
    is_number = isinstance(threshold, numbers.Real) and not math.isnan(threshold)
    if threshold is not None and not is_number:
        raise MinriskError(f"The threshold is {quote(threshold)}. Give a number.")
    if counts is not None:
        of_rows = (truth, scores, predicted, sample_weight, classes, vote_share, groups, by, data)
        has_rows = any(argument is not None for argument in of_rows)
        if has_rows or threshold is not None or survey_weights or lower_is_positive:
            raise MinriskError("Counts take the place of rows and a threshold. Give only one kind.")
        counted = _of_counts(counts, positive, pricing, intervals, has_costs=costs is not None)
        return counted.under_priors(priors)
    if scores is None and predicted is None:
        raise MinriskError("There is nothing to judge. Give scores, predictions or both.")

    columns = (truth, scores, predicted, vote_share, groups, by)
    has_names = any(isinstance(column, str) for column in columns)
    truth, scores, predicted, vote_share, groups, by = given_columns(
        data, *columns, has_weights=sample_weight is not None
    )
    given = read_truth(
        truth,
        weights=weights_or_strata(sample_weight, data),
        groups=groups,
        survey_weights=survey_weights,
        vote_share=vote_share,
        positive=positive,
        allow_one_class=positive is not None or classes is not None,
    )
    choices = None if predicted is None else Choices.of(given.decisions(predicted))
    if vote_share is not None and choices:
        given = _with_other_class_named(given, choices, pricing)
    labels, values = _match_classes(
        given, scores, choices=choices, classes=classes, positive=positive, costs=pricing
    )
    is_one_column = values is not None and values.ndim == 1
    if classes is None and (values is None or is_one_column):
        _check_typed_labels(given, choices, python_scalar(positive))
    positive = find_positive(
        labels.classes, positive, needed_for="A column of scores" if is_one_column else ""
    )
    if (given.strata or has_names) and not row_amounts(pricing):
        data = None  # It has served as the sample, or given the named columns.
    amounts = given_amounts(data, pricing, given.n_rows)
    amounts = {name: column[given.rows] for name, column in amounts.items()}
    if threshold is None and choices is None and costs is None and labels.n_classes == 2:
        assert values is not None
        if positive is not None:
            own = values if is_one_column else values[:, labels.classes.index(positive)]
            threshold = _threshold_of_sample(given, own, lower_is_positive)
    reversal = None
    if lower_is_positive:
        values = check_reversible(values)
        reversal = Reversal.of(values)
        values = reversal.apply(values)

    if choices is not None:
        if threshold is not None:
            raise MinriskError(_UNUSED_THRESHOLD)
        decided = _Decided(choices)
    else:
        assert values is not None
        if is_one_column and positive is not None:
            labels = _against_the_rest(labels, positive)
        decided = _decide_by_scores(
            labels,
            values,
            positive=positive,
            threshold=threshold,
            costs=None if costs is None else pricing,
            amounts=amounts,
            reversal=reversal,
        )

    outcomes = count_outcomes(labels, decided.choices, Prices.of(pricing, labels.classes, amounts))
    evaluation = Evaluation(
        positive=positive,
        outcomes=outcomes,
        design=sampling_design(labels, intervals, given.is_survey),
        threshold=decided.threshold,
        threshold_basis=decided.basis,
        raters=given.raters(intervals),
        scores=values,
        reversal=reversal,
        has_costs=costs is not None,
        segment_of_row=None if by is None else given.segments(by),
        focus=focus_of(outcomes, labels, positive),
    )
    if notice := reversal_notice(evaluation):
        warn(notice)
    if given.strata:
        evaluation = evaluation.of_sample(given.strata)
    if notice := stray_label_notice(evaluation):
        warn(notice)
    return evaluation.under_priors(priors)


def reversal_notice(evaluation: Evaluation) -> Notice | None:
    """Return a notice if the evaluation's one column of scores clearly runs the other way."""
    scores = evaluation.scores
    if scores is None or scores.ndim == 2 or evaluation.positive is None:
        return None
    return notice_if_reversed(
        scores,
        evaluation.truth,
        evaluation.positive,
        lower_is_positive=evaluation.reversal is not None,
    )


def stray_label_notice(evaluation: Evaluation) -> Notice | None:
    """Return a notice of a sample's labels, of many classes, that no decision or score names."""
    design = evaluation.design
    if not isinstance(design, StratifiedRows) or not design.strata.is_for_table:
        return None
    truth = evaluation.truth
    scores = evaluation.scores
    if truth.n_classes <= 2 or (scores is not None and scores.ndim == 2):
        return None
    assert truth.groups is not None
    rows_of = {
        label: truth.groups[(truth.codes == code) & (truth.weights > 0)]
        for code, label in enumerate(truth.classes)
        if code not in evaluation.outcomes.predicted
    }
    return Notice("stray-labels", labels=labels_with_rows(rows_of)) if rows_of else None


def _of_counts(
    counts: Mapping[str, float] | Counts,
    positive: Label | None,
    costs: Costs,
    intervals: Intervals,
    *,
    has_costs: bool,
) -> Evaluation:
    """Return the evaluation of the four counts, which become four weighted rows."""
    cells = asdict(counts) if isinstance(counts, Counts) else counts
    if not _are_counts(cells):
        raise MinriskError(
            f"The counts are {quote(cells)}. Give tp, fp, tn and fn: none negative, and not all 0."
        )
    if cost_columns(costs):
        raise MinriskError("Counts have no columns for the costs to name. Give numbers, or rows.")
    label = "positive" if positive is None else python_scalar(positive)
    others_in_costs = {name for pair in costs.amounts for name in pair} - {label}
    if len(others_in_costs) == 1:
        other = others_in_costs.pop()
    elif positive is None:
        other = "negative"
    else:
        other = f"not {label}"
    classes = (other, label)
    weights = np.array([cells[name] for name in _CELLS], float)
    truth = Labels(classes, codes=np.array([1, 0, 0, 1]), given_weights=weights)
    choices = Choices(classes, codes=np.array([1, 1, 0, 0]))
    return Evaluation(
        positive=label,
        outcomes=count_outcomes(truth, choices, Prices.of(costs, classes, {})),
        design=sampling_design(truth, intervals),
        has_rows=False,
        has_costs=has_costs,
    )


def _are_counts(cells: object) -> bool:
    """Return whether the value gives a confusion matrix's four cells, not all of them 0."""
    if not isinstance(cells, Mapping) or set(cells) != set(_CELLS):
        return False
    if not all(isinstance(count, numbers.Real) for count in cells.values()):
        return False
    return all(0 <= count < math.inf for count in cells.values()) and any(cells.values())


# Which classes there are


def _match_classes(
    truth: Truth,
    scores: PerRow | None,
    *,
    choices: Choices | None,
    classes: Sequence[Label] | Array | None,
    positive: Label | None,
    costs: Costs,
) -> tuple[Labels, Floats | None]:
    """Return the labels coded by all the classes there are, and the scores in their order.

    The truth may lack classes that `classes`, the scores' columns or the predictions name.
    """
    labels = truth.labels
    values = None if scores is None else truth.scores(scores)
    if classes is None and values is not None and values.ndim == 2:
        classes, values = sorted_by_class(column_names_of(scores), values, labels.classes)
    if classes is None and labels.n_classes == 1:
        classes = _classes_of_batch(labels.classes[0], python_scalar(positive), choices)
    if classes is not None:
        labels = labels.among(tuple(dict.fromkeys(map(python_scalar, classes))))
    elif choices and (values is None or values.ndim == 1):
        labels = with_predicted_classes(labels, choices, costs)
    if labels.n_classes > _MOST_CLASSES:
        raise MinriskError(
            f"There are {labels.n_classes:,} classes, like an ID. Check the columns."
        )
    if values is not None and values.ndim == 2:
        check_columns(values, labels.classes)
    return labels, values


def _check_typed_labels(truth: Truth, choices: Choices | None, positive: Label | None) -> None:
    """Refuse a sample's stray labels, if the classifier plainly knows just two classes."""
    decided = [action for action in choices.actions if action != UNDECIDED] if choices else []
    has_positive = positive is not None or find_positive(decided, None) is not None
    if not decided or (len(decided) <= 2 and has_positive):
        truth.refuse_stray_labels(positive, decided)


def _classes_of_batch(only: Label, positive: Label, choices: Choices | None) -> tuple[Label, ...]:
    """Return at least two classes for a batch whose rows are all of the class `only`."""
    named = {only, positive}
    if choices:
        named.update(choices.actions)
    named.discard(UNDECIDED)
    if len(named) == 1:
        named.add(f"not {only}" if isinstance(only, str) else type(only)(not only))
    if pair := look_alikes(named):
        raise MinriskError(f"The classes would be {listed(pair)}. Spell them alike.")
    return sorted_classes(named)


def _with_other_class_named(truth: Truth, choices: Choices, costs: Costs) -> Truth:
    """Return a truth of vote shares, whose negative class is named as the predictions name it."""
    other, positive = truth.labels.classes
    new = new_classes(truth.labels, choices, costs)
    if not new:
        return truth
    if len(new) > 1 or other in choices.actions or positive not in choices.actions:
        raise MinriskError(
            f"Vote shares tell {quote(positive)} from one other class, but the predictions hold "
            f"{listed(choices.actions)}. Name the positive class, and predict it or one other."
        )
    return replace(truth, labels=replace(truth.labels, classes=(new[0], positive)))


def _against_the_rest(labels: Labels, positive: Label) -> Labels:
    """Return two classes, as one column of scores can only tell its class from the rest."""
    if labels.n_classes <= 2:
        return labels
    codes = (labels.codes == labels.classes.index(positive)).astype(np.int32)
    return replace(labels, classes=(f"not {positive}", positive), codes=codes)


# Decisions from scores


@dataclass(frozen=True, eq=False)
class _Decided:
    """The choices, and the threshold that made them, if one did, on the scale that was given."""

    choices: Choices
    threshold: float | None = None
    basis: ThresholdBasis | None = None


def _threshold_of_sample(truth: Truth, scores: Floats, lower_is_positive: bool) -> float | None:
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


def _decide_by_scores(
    labels: Labels,
    scores: Floats,
    *,
    positive: Label | None,
    threshold: float | None,
    costs: Costs | None,
    amounts: Mapping[str, Floats],
    reversal: Reversal | None,
) -> _Decided:
    """Decide by the threshold, else by the costs, else by a plain default.

    The scores are [rows] or [rows, classes], and any `reversal` was applied to them already.
    """
    classes = labels.classes
    position = 0 if positive is None else classes.index(positive)
    if threshold is None and costs is not None:
        decision = decide(_probabilities(scores, position), classes, costs, data=amounts or None)
        return _Decided(Choices.of(decision.action))
    can_cut = positive is not None and len(classes) == 2
    if threshold is None and scores.ndim == 2 and not (can_cut and within_unit_range(scores)):
        return _Decided(Choices(classes, scores.argmax(axis=1)))
    if threshold is not None and positive is None and len(classes) > 2:
        return _Decided(_with_rejection(scores, classes, threshold, costs), float(threshold))
    if not can_cut:
        raise MinriskError(_UNUSED_THRESHOLD)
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
    return _Decided(Choices(classes, gets_second_class.astype(np.int8)), float(threshold), basis)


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
            "Costs decide by probabilities, and these scores are none. Give a {--threshold}, or "
            "the decisions as {--predicted}. `--best cost` and `choose_threshold` find the "
            "threshold with the least cost."
        )
    columns = as_columns(scores, position)
    return np.asarray(columns / columns.sum(axis=1, keepdims=True))


def _check_flagging(costs: Costs, classes: tuple[Label, ...], positive: Label) -> None:
    """Refuse costs whose actions a threshold cannot take."""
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
