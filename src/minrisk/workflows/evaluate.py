"""Judge any classifier by its labels and scores."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from minrisk.arrays import Array, Floats
from minrisk.decisions.amounts import Amount
from minrisk.decisions.costs import Costs, actions_of, as_costs, cost_columns
from minrisk.decisions.decide import decide, given_amounts
from minrisk.decisions.prices import UNDECIDED, Prices
from minrisk.errors import MinriskError, listed, quote
from minrisk.evaluation.estimate import Intervals
from minrisk.evaluation.grouping import grouping_of
from minrisk.evaluation.inputs import (
    Truth,
    as_columns,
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
from minrisk.tables.labels import Label, Labels, plain, sorted_classes
from minrisk.tables.spellings import look_alikes
from minrisk.wording import refusal
from minrisk.workflows.evaluation import Evaluation

_CELLS = ("tp", "fp", "tn", "fn")
_MOST_CLASSES = 2000


def evaluate(
    truth: Any = None,
    scores: Any = None,
    predicted: Any = None,
    positive: Any = None,
    threshold: float = 0.5,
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
    confidence: float = 0.95,
    interval: Literal["wilson", "exact"] = "wilson",
    seed: int = 0,
) -> Evaluation:
    """Precision, recall, F-beta, AUC, cost and more, each with an interval.

    Args:
        truth: [rows] labels, or [rows, raters] where people disagree; None marks no vote.
        scores: [rows], higher for the positive class; or [rows, classes], as from `predict_proba`.
            A frame's columns are matched by name if they are named like `<class>` or `p_<class>`.
        predicted: [rows] decisions, or a `decide` result. "undecided" marks a rejected row.
            Without them, scores of at least `threshold` are flagged; scores for over two classes,
            or with no positive one, give the action with the least expected cost.
        positive: The class to find. It is inferred only from plain pairs such as 1 and 0, true
            and false, yes and no, ja and nein, spam and ham.
        costs: For the figure `cost`.
        sample_weight: [rows]. A weight of k counts as k rows, in the intervals too.
        survey_weights: The weights only say what each row stands for, so the intervals use the
            effective number of rows.
        groups: [rows], whose each row is, where several are of one customer or patient. The
            intervals then count groups, and are for new groups.
        by: [rows], each one's segment, such as its region, for `segments`. Numbers with over 10
            values are cut into fifths, and segments of under 20 rows are pooled.
        data: The same rows as a frame or a mapping of columns, for costs that name columns.
        classes: The classes of the scores' columns, if they are not the truth's in sorted order.
        vote_share: [rows], the positive class's share of the votes, in place of `truth`.
        counts: {"tp", "fp", "tn", "fn"}, in place of all rows.
        interval: For proportions: Wilson's, or Clopper and Pearson's exact one.
        seed: Of the bootstrap.

    >>> e = evaluate(["bad", "bad", "good", "good"], [0.9, 0.4, 0.6, 0.1], positive="bad")
    >>> e.counts, e.auc.value, e.recall
    (Counts(tp=1, fp=1, tn=1, fn=1), 0.75, 0.500 (0.095 to 0.905))
    >>> round(evaluate(counts={"tp": 45, "fp": 101, "tn": 849, "fn": 5}).f(beta=2).value, 4)
    0.6503
    """
    intervals, rule = Intervals(confidence, interval, seed), as_costs(costs)
    if not isinstance(threshold, numbers.Real) or math.isnan(threshold):
        raise MinriskError(f"The threshold is {quote(threshold)}. Give a number.")
    if counts is not None:
        rows = truth, scores, predicted, sample_weight, classes, vote_share, groups, by, data
        if threshold != 0.5 or survey_weights or any(part is not None for part in rows):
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
    cuts = choices is None and label is not None and (one_column or labels.n_classes == 2)
    amounts = {name: x[given.rows] for name, x in given_amounts(data, rule, given.n_rows).items()}
    if cuts and labels.n_classes == 2 and label not in actions_of(rule, labels.classes):
        if threshold != 0.5:
            raise MinriskError(
                f"A threshold flags rows as {quote(label)}, which is no action of these costs. "
                "Leave it out, and each row gets its cheapest action."
            )
        cuts = False
    if threshold != 0.5 and not cuts:
        raise MinriskError(
            "The threshold would not be used. Leave it out, or give the positive class with one "
            "column of scores and no predictions."
        )
    if cuts and rule.reject is not None:
        raise refusal(
            "A threshold rejects no row, so the reject cost would not be used. Give the decisions "
            "too, as {--predicted}, say from `decide`."
        )
    raters = None
    if given.shares is not None:
        weights = np.bincount(
            np.arange(given.n_rows)[given.rows], given.labels.weights, given.n_rows
        )
        raters = Raters(given.labels.classes, given.shares, given.votes, weights * 1.0, intervals)
    if choices is None:
        assert values is not None
        if cuts and label is not None:
            labels, choices = _flagged(labels, values, label, threshold)
        else:
            position = 0 if label is None else labels.classes.index(label)
            choices = _best_actions(labels.classes, as_columns(values, position), costs, amounts)
    outcomes = count_outcomes(labels, choices, Prices.of(rule, labels.classes, amounts))
    used = float(threshold) if cuts else None
    found = Evaluation(label, used, raters, outcomes, intervals, labels, values, costs is not None)
    return replace(
        found,
        _grouping=grouping_of(labels, outcomes, survey_weights, intervals),
        _segmenting=None if by is None else given.segments(by, survey_weights),
        _focus=focus_of(outcomes, labels, label),
    )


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


def _flagged(
    labels: Labels, scores: Floats, positive: Label, threshold: float
) -> tuple[Labels, Choices]:
    position = labels.classes.index(positive)
    flagged = (scores[:, position] if scores.ndim == 2 else scores) >= threshold
    if labels.n_classes > 2:  # one column of scores can only tell its class from the rest
        codes = (labels.codes == position).astype(np.int32)
        labels, position = replace(labels, classes=(f"not {positive}", positive), codes=codes), 1
    return labels, Choices(labels.classes, (flagged == bool(position)).astype(np.int8))


def _best_actions(
    classes: tuple[Label, ...], scores: Floats, costs: Any, amounts: Mapping[str, Floats]
) -> Choices:
    if costs is None:
        return Choices(classes, scores.argmax(axis=1))
    return Choices.of(decide(scores, classes, costs, data=amounts or None).action)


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
