"""`evaluate`: check any classifier's labels and scores, decide where it has not, and count."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from minrisk.base.arrays import Array
from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notice, warn
from minrisk.data.tables.labels import Label, Labels, python_scalar
from minrisk.data.tables.table import Strings
from minrisk.decisions.costs import (
    Costs,
    as_costs,
    cost_columns,
    row_amounts,
)
from minrisk.decisions.decide import Decision, given_amounts
from minrisk.decisions.formulas import Amount
from minrisk.decisions.prices import Prices
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.few_labels.sample_sheet import Strata
from minrisk.evaluation.few_labels.stratified import StratifiedRows
from minrisk.evaluation.few_labels.typed_labels import labels_with_rows
from minrisk.evaluation.inputs.classes import (
    against_the_rest,
    check_typed_labels,
    match_classes,
    with_other_class_named,
)
from minrisk.evaluation.inputs.given_columns import given_columns
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.evaluation.inputs.score_columns import (
    Reversal,
    check_reversible,
    notice_if_reversed,
)
from minrisk.evaluation.inputs.truth import PerRow, read_truth, weights_or_strata
from minrisk.evaluation.intervals.estimate import IntervalMethod, Intervals
from minrisk.evaluation.intervals.priors import Priors
from minrisk.evaluation.intervals.sampling import sampling_design
from minrisk.evaluation.metrics.confusion import Counts
from minrisk.evaluation.metrics.outcomes import (
    Choices,
    count_outcomes,
    focus_of,
)
from minrisk.evaluation.score_decisions import (
    UNUSED_THRESHOLD,
    Decided,
    decide_by_scores,
    threshold_of_sample,
)

_CELLS = ("tp", "fp", "tn", "fn")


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
        given = with_other_class_named(given, choices, pricing)
    labels, values = match_classes(
        given, scores, choices=choices, classes=classes, positive=positive, costs=pricing
    )
    is_one_column = values is not None and values.ndim == 1
    if classes is None and (values is None or is_one_column):
        check_typed_labels(given, choices, python_scalar(positive))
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
            threshold = threshold_of_sample(given, own, lower_is_positive)
    reversal = None
    if lower_is_positive:
        values = check_reversible(values)
        reversal = Reversal.of(values)
        values = reversal.apply(values)

    if choices is not None:
        if threshold is not None:
            raise MinriskError(UNUSED_THRESHOLD)
        decided = Decided(choices)
    else:
        assert values is not None
        if is_one_column and positive is not None:
            labels = against_the_rest(labels, positive)
        decided = decide_by_scores(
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
