"""Judge any classifier by its labels and scores."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from minrisk.arrays import Array
from minrisk.decisions.costs import Amount, Costs, as_costs, cost_columns
from minrisk.decisions.decide import given_amounts
from minrisk.decisions.prices import UNDECIDED, Prices
from minrisk.errors import MinriskError, listed, quote
from minrisk.evaluation.deciding import (
    UNUSED_THRESHOLD,
    Decided,
    against_the_rest,
    decide_by_scores,
)
from minrisk.evaluation.direction import Reversal, check_reversible, reversed_scores
from minrisk.evaluation.estimate import Intervals
from minrisk.evaluation.grouping import grouping_of
from minrisk.evaluation.inputs import (
    Truth,
    check_columns,
    find_positive,
    in_groups,
    read_truth,
)
from minrisk.evaluation.outcomes import (
    Choices,
    count_outcomes,
    focus_of,
    new_classes,
    with_predicted_classes,
)
from minrisk.evaluation.raters import Raters
from minrisk.evaluation.score_columns import by_class, column_names_of
from minrisk.notices import Notice, warn
from minrisk.tables.labels import Label, Labels, plain, sorted_classes
from minrisk.tables.spellings import look_alikes
from minrisk.workflows.evaluation import Evaluation

_CELLS = ("tp", "fp", "tn", "fn")
_MOST_CLASSES = 2000


def evaluate(
    truth: Any = None,
    scores: Any = None,
    predicted: Any = None,
    positive: Any = None,
    threshold: float | None = None,
    *,
    costs: Costs | Mapping[tuple[Any, Any], Amount] | None = None,
    sample_weight: Any = None,
    survey_weights: bool = False,
    groups: Any = None,
    by: Any = None,
    data: Any = None,
    classes: Sequence[Any] | Array | None = None,
    vote_share: Any = None,
    counts: Mapping[str, float] | None = None,
    lower_is_positive: bool = False,
    confidence: float = 0.95,
    interval: Literal["wilson", "exact", "delong"] = "wilson",
    seed: int = 0,
) -> Evaluation:
    """Precision, recall, F-beta, AUC, cost and more, each with an interval.

    Args:
        truth: [rows] labels, or [rows, raters] where people disagree; None marks no vote.
        scores: [rows], higher for the positive class; or [rows, classes], as from `predict_proba`.
            A frame's columns are matched by name if they are named like `<class>` or `p_<class>`.
        predicted: [rows] decisions, or a `decide` result. "undecided" marks a rejected row.
        positive: The class to find. It is inferred only from plain pairs such as 1 and 0, true
            and false, yes and no, ja and nein, spam and ham.
        threshold: Without predictions, scores of at least this are flagged. Without it, costs
            decide. Without those, probabilities are cut at 0.5 and other scores where as many rows
            are flagged as are positive; scores for over two classes give the likeliest one.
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
        data: The same rows as a frame or a mapping of columns, for costs that name columns.
        classes: The classes of the scores' columns, if they are not the truth's in sorted order.
        vote_share: [rows], the positive class's share of the votes, in place of `truth`.
        counts: {"tp", "fp", "tn", "fn"}, in place of all rows.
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
    intervals, rule = Intervals(confidence, interval, seed), as_costs(costs)
    is_number = isinstance(threshold, numbers.Real) and not math.isnan(threshold)
    if threshold is not None and not is_number:
        raise MinriskError(f"The threshold is {quote(threshold)}. Give a number.")
    if counts is not None:
        rows = truth, scores, predicted, sample_weight, classes, vote_share, groups, by, data
        if survey_weights or lower_is_positive or any(x is not None for x in (*rows, threshold)):
            raise MinriskError("Counts take the place of rows and a threshold. Give only one kind.")
        return _of_counts(counts, positive, rule, intervals, costs is not None)
    if scores is None and predicted is None:
        raise MinriskError("There is nothing to judge. Give scores, predictions or both.")
    lone = positive is not None or classes is not None
    given = read_truth(truth, sample_weight, vote_share, positive, lone=lone)
    given = in_groups(given, groups, survey_weights)
    choices = None if predicted is None else Choices.of(given.decisions(predicted))
    if vote_share is not None and choices:
        given = _with_other_class_named(given, choices, rule)
    labels = given.labels
    values = None if scores is None else given.scores(scores, by_name=False)
    if classes is None and values is not None and values.ndim == 2:
        classes, values = by_class(column_names_of(scores), values, labels.classes)
    if classes is None and labels.n_classes == 1:
        classes = _both_classes(labels.classes[0], plain(positive), choices)
    if classes is not None:
        labels = labels.among(tuple(dict.fromkeys(map(plain, classes))))
    elif choices and (values is None or values.ndim == 1):
        labels = with_predicted_classes(labels, choices, rule)
    if labels.n_classes > _MOST_CLASSES:
        raise MinriskError(
            f"There are {labels.n_classes:,} classes, like an ID. Check the columns."
        )
    if values is not None and values.ndim == 2:
        check_columns(values, labels.classes)
    one_column = values is not None and values.ndim == 1
    label = find_positive(labels.classes, positive, "A column of scores" if one_column else "")
    amounts = {name: x[given.rows] for name, x in given_amounts(data, rule, given.n_rows).items()}
    reversal = None
    if lower_is_positive:
        values = check_reversible(values)
        reversal = Reversal.of(values)
        values = reversal.turn(values)

    if choices is not None:
        if threshold is not None:
            raise MinriskError(UNUSED_THRESHOLD)
        decided = Decided(choices)
    else:
        assert values is not None
        if one_column and label is not None:
            labels = against_the_rest(labels, label)
        deciding = None if costs is None else rule
        decided = decide_by_scores(labels, values, label, threshold, deciding, amounts, reversal)

    outcomes = count_outcomes(labels, decided.choices, Prices.of(rule, labels.classes, amounts))
    found = Evaluation(
        positive=label,
        threshold=decided.threshold,
        raters=_raters(given, intervals),
        _outcomes=outcomes,
        _intervals=intervals,
        _truth=labels,
        _scores=values,
        _has_costs=costs is not None,
        _grouping=grouping_of(labels, outcomes, given.survey, intervals),
        _segmenting=None if by is None else given.segments(by),
        _focus=focus_of(outcomes, labels, label),
        _reversal=reversal,
        _threshold_basis=decided.basis,
    )
    if notice := reversal_notice(found):
        warn(notice)
    return found


def reversal_notice(e: Evaluation) -> Notice | None:
    """Return a notice if one column of scores clearly runs the other way."""
    if e._scores is None or e._scores.ndim == 2 or e.positive is None:
        return None
    scores, is_positive, _ = e._own_scores()
    return reversed_scores(scores, is_positive, e._labelled(), e.positive, e._reversal is not None)


def _raters(truth: Truth, intervals: Intervals) -> Raters | None:
    if truth.shares is None:
        return None
    rows = np.arange(truth.n_rows)[truth.rows]
    weights = np.bincount(rows, truth.labels.weights, truth.n_rows).astype(np.float64)
    if truth.survey:  # so that they add up to Kish's effective number of rows
        weights *= weights.sum() / (weights @ weights)
    return Raters(truth.labels.classes, truth.shares, truth.votes, weights, intervals)


def _both_classes(only: Label, positive: Label, choices: Choices | None) -> tuple[Label, ...]:
    """For a batch whose rows are all of one class."""
    named = {only, positive, *(choices.actions if choices else ())} - {UNDECIDED}
    if len(named) == 1:
        named.add(f"not {only}" if isinstance(only, str) else type(only)(not only))
    if pair := look_alikes(named):
        raise MinriskError(f"The classes would be {listed(pair)}. Spell them alike.")
    return sorted_classes(named)


def _with_other_class_named(truth: Truth, choices: Choices, costs: Costs) -> Truth:
    """Vote shares name only the positive class, so the predictions may name the other."""
    other, positive = truth.labels.classes
    if not (new := new_classes(truth.labels, choices, costs)):
        return truth
    if len(new) > 1 or other in choices.actions or positive not in choices.actions:
        raise MinriskError(
            f"Vote shares tell {quote(positive)} from one other class, but the predictions hold "
            f"{listed(choices.actions)}. Name the positive class, and predict it or one other."
        )
    labels = replace(truth.labels, classes=(new[0], positive))
    return replace(truth, labels=labels)


def _of_counts(
    counts: Mapping[str, float], positive: Any, costs: Costs, intervals: Intervals, has_costs: bool
) -> Evaluation:
    cells = dict(counts) if isinstance(counts, Mapping) else dict(getattr(counts, "__dict__", {}))
    sound = all(isinstance(c, numbers.Real) and 0 <= float(c) < math.inf for c in cells.values())
    if cells.keys() != set(_CELLS) or not sound or not sum(cells.values()):
        raise MinriskError(
            f"The counts are {quote(cells)}. Give tp, fp, tn and fn: none negative, and not all 0."
        )
    label = "positive" if positive is None else plain(positive)
    named = {name for pair in costs.amounts for name in pair} - {label}
    other = named.pop() if len(named) == 1 else "negative" if positive is None else f"not {label}"
    truth = Labels(
        (other, label), np.array([1, 0, 0, 1]), np.array([cells[c] for c in _CELLS], float)
    )
    if cost_columns(costs):
        raise MinriskError("Counts have no columns for the costs to name. Give numbers, or rows.")
    choices = Choices(truth.classes, np.array([1, 1, 0, 0]))
    outcomes = count_outcomes(truth, choices, Prices.of(costs, truth.classes, {}))
    return Evaluation(label, None, None, outcomes, intervals, _has_costs=has_costs)
