"""Judge and compare the classifiers whose scores or decisions are columns of a file."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError
from minrisk.base.messages import option, refusal
from minrisk.base.notices import MinriskWarning, Notice, Notify
from minrisk.data.reading.cells import find_column, open_cells
from minrisk.data.reading.dialect import Dialect, Expected
from minrisk.data.reading.relations import Carried, read_groups
from minrisk.data.reading.targets import (
    is_in_percent,
    read_decisions,
    read_numbers,
    read_votes,
    typed_label,
)
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.labels import Label, sorted_classes
from minrisk.data.tables.table import Strings, Table
from minrisk.decisions.costs import UNDECIDED, Costs, actions_of, cost_columns
from minrisk.decisions.given_costs import GivenCosts, at_most_one, given_priors
from minrisk.evaluation.comparing.paired_tests import compare
from minrisk.evaluation.comparing.verdict import ModelComparison, compare_evaluations
from minrisk.evaluation.evaluate_rows import evaluate, reversal_notice, stray_label_notice
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.few_labels.sample_file import refuse_other_weights, strata_in
from minrisk.evaluation.few_labels.sample_sheet import NO_LABELS, Strata, check_label_column
from minrisk.evaluation.few_labels.typed_labels import normalised_labels
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.evaluation.inputs.score_columns import class_of_probability, named_classes
from minrisk.evaluation.intervals.estimate import IntervalMethod
from minrisk.evaluation.judged import Judged, JudgedClassifier, JudgedPair
from minrisk.evaluation.metrics.confusion import Counts
from minrisk.evaluation.thresholds import Threshold, choose_threshold

# One classifier's rounded probabilities may miss their sum by this share of it.
_SUM_TOLERANCE = 0.05


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    """The options of `minrisk evaluate`, whose help describes them. Most name columns."""

    dialect: Dialect
    costs: GivenCosts
    truth: tuple[str, ...]
    vote_share: str | None
    score: tuple[str, ...]
    predicted: tuple[str, ...]
    weight: str | None
    survey_weights: bool
    group: str | None
    by: str | None
    counts: tuple[float, float, float, float] | None
    positive: str | None
    lower_is_positive: bool
    threshold: float | None
    min_precision: float | None
    min_recall: float | None
    beta: float | None
    best: Literal["cost", "youden"] | None
    priors: dict[str, float] | None
    confidence: float
    interval: IntervalMethod
    seed: int


@dataclass(frozen=True, eq=False)
class _Classifier:
    """A classifier's scores[rows] or scores[rows, classes], its decisions, or both."""

    name: str
    scores: Floats | None = None
    predicted: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rows:
    """The columns of a file of results, named as the arguments of `evaluate` are.

    Attributes:
        scores_name_classes: Whether there is a column of scores for each of the `classes`.
        scores_were_percents: Whether scores had a percent sign, and were divided by 100.
    """

    classes: tuple[Label, ...]
    classifiers: list[_Classifier]
    truth: Array | None
    vote_share: Floats | None
    sample_weight: Floats | Strata | None
    groups: Array | None
    data: Table | None
    by: Array | Strings | None
    scores_name_classes: bool
    scores_were_percents: bool


def evaluate_file(file: Path | None, options: EvaluateOptions, notify: Notify) -> Judged:
    """Judge the classifiers in the file, or without one, the options' `counts`."""
    _check_options(file, options)
    given_costs = options.costs.read(options.dialect.decimal, notify)
    if file is None:
        return Judged([_judge_counts(options, given_costs)], pairs=[])
    rows = _read_rows(file, options, given_costs.carried(options.by), notify)
    costs = given_costs.for_classes(rows.classes)
    # The notices are given below, with each classifier's name.
    with warnings.catch_warnings(action="ignore", category=MinriskWarning):
        classifiers = [_judge(rows, each, costs, options) for each in rows.classifiers]
    for classifier in classifiers:
        _give_notices(classifier, rows.classes, notify)
    if len(classifiers) > 1 and (options.vote_share or len(options.truth) > 1):
        notify(Notice("not-compared"))
        return Judged(classifiers, pairs=[])
    pairs = [_compare(rows, a, b, options) for a, b in combinations(rows.classifiers, 2)]
    if options.priors:  # Unlike the AUC of two classes, the rest depends on the rows' own mix.
        are_two_classes = len(rows.classes) == 2
        pairs = [pair for pair in pairs if pair.comparison.figure == "auc" and are_two_classes]
    return Judged(classifiers, pairs, _verdict(classifiers, options))


def _verdict(
    classifiers: list[JudgedClassifier], options: EvaluateOptions
) -> ModelComparison | None:
    """Return whether a later classifier should replace the first, if there are several."""
    if len(classifiers) < 2 or options.confidence <= 0.5:
        return None
    evaluations = {each.name: each.paired for each in classifiers}
    return compare_evaluations(evaluations, by=options.by)


def _check_options(file: Path | None, options: EvaluateOptions) -> None:
    """Refuse options that contradict each other, or that leave nothing to judge."""
    goal = at_most_one(
        min_precision=options.min_precision,
        min_recall=options.min_recall,
        beta=options.beta,
        best=options.best,
        threshold=options.threshold,
    )
    row_options = (
        options.truth,
        options.vote_share,
        options.score,
        options.predicted,
        options.weight,
        options.survey_weights,
        options.group,
        options.by,
    )
    if bool(file) == bool(options.counts) or (options.counts and any(row_options)):
        raise MinriskError("Give either a FILE and its columns, or --counts.")
    if not file and (given := set(options.dialect.given()) - {"decimal"}):
        raise refusal("{option} is for a FILE. Leave it out.", option=option(min(given)))
    if file and bool(options.truth) == bool(options.vote_share):
        raise MinriskError("Name the true labels with --truth, or else give --vote-share.")
    if file and not (options.score or options.predicted):
        raise MinriskError("There is nothing to judge. Name a column with --score or --predicted.")
    if goal and goal != "beta" and (options.predicted or not options.score):
        message = "{goal} sets a threshold. Give it with --score, and no --predicted."
        raise refusal(message, goal=option(goal))


def _judge_counts(options: EvaluateOptions, costs: GivenCosts) -> JudgedClassifier:
    """Evaluate the four counts of a confusion matrix."""
    assert options.counts is not None
    tp, fp, tn, fn = options.counts
    named = tuple(dict.fromkeys(label for cell in options.costs.cells for label in cell[:2]))
    evaluation = evaluate(
        counts=Counts(tp=tp, fp=fp, tn=tn, fn=fn),
        costs=costs.for_classes(named or ("negative", "positive")),
        positive=_positive((), options),
        threshold=options.threshold,
        lower_is_positive=options.lower_is_positive,
        confidence=options.confidence,
        interval=options.interval,
        seed=options.seed,
    )
    evaluation = _under_priors(evaluation, options)
    return JudgedClassifier("counts", replace(evaluation, beta=options.beta or 1.0))


def _under_priors(evaluation: Evaluation, options: EvaluateOptions) -> Evaluation:
    """Return the evaluation for the class mix that the options give, if they give one."""
    return evaluation.under_priors(given_priors(options.priors, evaluation.classes))


def _read_rows(file: Path, options: EvaluateOptions, carried: Carried, notify: Notify) -> _Rows:
    """Read the columns that the options name. Rows that no rater has labelled are left out.

    Those of a sample to label stay, as `evaluate` gives their weight to the others.
    """
    label_columns = options.truth + options.predicted
    if options.group:
        label_columns += (options.group,)
    opened = open_cells([file], options.dialect, notify, Expected(label_columns + options.score))
    text_columns = [opened.find(name, "to take as labels") for name in label_columns]
    carried = carried.found_in(opened, text_columns[0] if options.truth else None)
    if carried.by:
        text_columns.append(carried.by)
    cells = opened.whole(text=text_columns)
    reader = opened.reader

    truth = None
    vote_share = None
    strata = strata_in(cells, reader)
    if strata and options.weight:
        refuse_other_weights(find_column(cells, options.weight, "of weights").name)
    weights: Floats | Strata | None = strata
    groups = None
    kept = np.ones(cells.height, bool)
    classes: tuple[Label, ...]
    if options.vote_share:
        vote_share = read_numbers(cells, options.vote_share, "the votes", reader, kept)
        if is_in_percent(cells, options.vote_share):
            vote_share = vote_share / 100
        classes = (0, 1)
        if options.positive is not None and options.positive != "1":
            classes = (f"not {options.positive}", options.positive)
    elif strata:
        check_label_column(cells.columns, text_columns[: len(options.truth)], notify)
        truth, classes = _read_typed_labels(cells, options.truth, reader)
    else:
        votes, classes = read_votes(cells, options.truth, reader)
        kept = np.not_equal(votes, np.array(None)).any(axis=1)
        if len(options.truth) > 1 and not kept.all():
            notify(Notice("no-votes", count=np.count_nonzero(~kept)))
        truth = votes[kept] if votes.shape[1] > 1 else np.array(votes[kept, 0].tolist())
    if options.weight and not strata:
        weights = read_numbers(cells, options.weight, "the weights", reader, kept)
    if options.group:
        column = find_column(cells, options.group, "to take as the groups")
        groups = read_groups(column.filter(kept), reader)

    scores = {name: read_numbers(cells, name, "the scores", reader, kept) for name in options.score}
    in_percent = [name for name in scores if is_in_percent(cells, name)]
    for name in in_percent:
        scores[name] = scores[name] / 100
    column_classes = _classes_of_one_classifier(scores, classes)
    if column_classes:
        classes = sorted_classes(set(column_classes))
        order = [column_classes.index(label) for label in classes]
        scores = {"probabilities": np.column_stack(list(scores.values()))[:, order]}
    decisions = {
        name: read_decisions(cells, name, classes, reader, kept) for name in options.predicted
    }
    table = carried.table_of(cells.filter(kept), reader, np.flatnonzero(kept))
    carried_arguments = carried.as_arguments(table, reader)
    return _Rows(
        classes=classes,
        classifiers=_classifiers(scores, decisions),
        truth=truth,
        vote_share=vote_share,
        sample_weight=weights,
        groups=groups,
        data=carried_arguments["data"],
        by=carried_arguments["by"],
        scores_name_classes=bool(column_classes),
        scores_were_percents=bool(in_percent),
    )


def _read_typed_labels(
    cells: pl.DataFrame, names: tuple[str, ...], reader: ValueReader
) -> tuple[Array, tuple[Label, ...]]:
    """Return a sample's labels [rows, raters], with None where there is none, and the classes."""
    if not any(find_column(cells, name, "to take as the truth").count() for name in names):
        raise MinriskError(NO_LABELS)
    typed, _ = read_votes(cells, names, reader.quietly())
    votes = normalised_labels(typed)
    return votes, sorted_classes(set(votes.ravel()) - {None})


def _classes_of_one_classifier(
    scores: dict[str, Floats], classes: tuple[Label, ...]
) -> list[Label] | None:
    """Return each column's class, if the columns are all one classifier's and not several's."""
    if len(scores) < 2:
        return None
    named = named_classes(list(scores), classes)
    if not named:
        return None
    totals = np.sum(list(scores.values()), axis=0)
    adds_up = any(np.allclose(totals, whole, rtol=_SUM_TOLERANCE) for whole in (1, 100))
    is_named_as_ours = len(named) == len(classes) and all(name.startswith("p_") for name in scores)
    return named if adds_up or is_named_as_ours or len(classes) > 2 else None


def _classifiers(scores: dict[str, Floats], decisions: dict[str, Array]) -> list[_Classifier]:
    """Return a classifier for each column, or a single one that has both scores and decisions."""
    if not decisions:
        return [_Classifier(name, scores=column) for name, column in scores.items()]
    if not scores:
        return [_Classifier(name, predicted=column) for name, column in decisions.items()]
    if len(scores) > 1 or len(decisions) > 1:
        raise refusal("To compare classifiers, give only {--score} or only {--predicted}.")
    (only_scores,) = scores.values()
    ((name, predicted),) = decisions.items()
    return [_Classifier(name, scores=only_scores, predicted=predicted)]


def _positive(classes: tuple[Label, ...], options: EvaluateOptions) -> Label | None:
    """Return the class that `--positive` names, with the type that the labels have."""
    if options.positive is None:
        return None
    if len(classes) == 1 and classes[0] in (0, 1):  # The positive class may be the absent one.
        (only,) = classes
        classes = (only, type(only)(not only))
    return typed_label(options.positive, classes)


def _is_lower_positive(rows: _Rows, classifier: _Classifier, options: EvaluateOptions) -> bool:
    """Return whether lower scores mean the positive class.

    They do if the user says so, or if the column is named as the other class's probability.
    """
    if options.lower_is_positive:
        return True
    if classifier.scores is None or classifier.scores.ndim == 2:
        return False
    column = classifier.name if classifier.name in options.score else options.score[0]
    owner = class_of_probability(column, rows.classes)
    positive = _positive(rows.classes, options)
    if positive not in rows.classes and len(rows.classes) > 1:
        positive = find_positive(rows.classes, positive)
    if owner is None or positive is None or owner == positive:
        return False
    if len(rows.classes) > 2:
        raise refusal(
            "Column {column} is the probability of {owner!r}, which does not tell {positive!r} "
            "from the rest. Give that class's column, or change {--positive}.",
            column=column,
            owner=owner,
            positive=positive,
        )
    return True


def _judge(
    rows: _Rows, classifier: _Classifier, costs: Costs | None, options: EvaluateOptions
) -> JudgedClassifier:
    """Evaluate one classifier, at the threshold that the options give or ask for."""
    evaluate_scores = partial(
        evaluate,
        rows.truth,
        classifier.scores,
        positive=_positive(rows.classes, options),
        sample_weight=rows.sample_weight,
        survey_weights=options.survey_weights,
        groups=rows.groups,
        by=rows.by,
        classes=rows.classes if rows.scores_name_classes and options.truth else None,
        vote_share=rows.vote_share,
        lower_is_positive=_is_lower_positive(rows, classifier, options),
        confidence=options.confidence,
        interval=options.interval,
        seed=options.seed,
    )
    chosen = _choose_threshold(rows, classifier, costs, options)
    of_scores = None
    if chosen is None:
        threshold = options.threshold
        if rows.scores_were_percents and threshold is not None and threshold > 1:
            threshold /= 100  # It was given in percent too.
        evaluation = evaluate_scores(
            predicted=classifier.predicted, threshold=threshold, costs=costs, data=rows.data
        )
    elif chosen.threshold is None:
        evaluation = _of_scores_alone(evaluate_scores, classifier)
    else:
        evaluation = evaluate_scores(threshold=chosen.threshold, costs=costs, data=rows.data)
        if chosen.objective:
            if evaluation.truth.groups is None and evaluation.truth.weights.max() > 1:
                of_scores = _under_priors(_of_scores_alone(evaluate_scores, classifier), options)
            evaluation = evaluation.cross_validated(chosen.threshold, chosen.objective)
    evaluation = replace(_under_priors(evaluation, options), beta=options.beta or 1.0)
    scores_name = ", ".join(options.score) if options.predicted else None
    return JudgedClassifier(classifier.name, evaluation, chosen, of_scores, scores_name)


def _of_scores_alone(
    evaluate_scores: Callable[..., Evaluation], classifier: _Classifier
) -> Evaluation:
    """Return the classifier's evaluation without any decisions."""
    assert classifier.scores is not None
    evaluation = evaluate_scores(predicted=np.full(len(classifier.scores), UNDECIDED))
    return replace(evaluation, threshold_basis="refused")


def _choose_threshold(
    rows: _Rows, classifier: _Classifier, costs: Costs | None, options: EvaluateOptions
) -> Threshold | None:
    """Return the threshold for the options' goal, if they have one and the classifier needs one."""
    if classifier.scores is None or classifier.predicted is not None:
        return None
    goal = _goal(options, costs, rows.classes)
    if not goal:
        return None
    if rows.truth is None:
        raise refusal("A threshold is chosen on true labels. Give {--truth}, or a {--threshold}.")
    scores: Floats | pl.DataFrame = classifier.scores
    if classifier.scores.ndim == 2:  # The truth may lack some columns' classes, so they go by name.
        names = [f"p_{label}" for label in rows.classes]
        scores = pl.DataFrame(classifier.scores, names, orient="row")
    return choose_threshold(
        rows.truth,
        scores,
        _positive(rows.classes, options),
        sample_weight=rows.sample_weight,
        survey_weights=options.survey_weights,
        groups=rows.groups,
        lower_is_positive=_is_lower_positive(rows, classifier, options),
        priors=given_priors(options.priors, rows.classes),
        seed=options.seed,
        **goal,
    )


def _goal(
    options: EvaluateOptions, costs: Costs | None, classes: tuple[Label, ...]
) -> dict[str, Any]:
    """Return the arguments of `choose_threshold` that state the goal, or none.

    Costs that no single threshold can follow are not a goal, and decide each row by themselves.
    """
    if options.best == "youden":
        return {"youden": True}
    if options.best == "cost":
        if costs is None:
            return {"costs": Costs()}
        return {"costs": costs} if _has_one_threshold(costs, classes) else {}
    if options.min_precision:
        return {"min_precision": options.min_precision, "confidence": options.confidence}
    if options.min_recall:
        return {"min_recall": options.min_recall, "confidence": options.confidence}
    return {"beta": options.beta} if options.beta else {}


def _has_one_threshold(costs: Costs, classes: tuple[Label, ...]) -> bool:
    """Return whether the costs are the same for all rows, and their actions are the classes."""
    is_plain = not cost_columns(costs) and costs.reject is None
    return is_plain and set(actions_of(costs, classes)) == set(classes)


def _give_notices(classifier: JudgedClassifier, classes: tuple[Label, ...], notify: Notify) -> None:
    """Tell of reversed scores, of a refused promise, and of stray or pooled classes."""
    name = classifier.name
    evaluation = classifier.evaluation
    chosen = classifier.chosen
    if notice := reversal_notice(evaluation):
        facts = {**notice.facts, "where": f" of {name}"}
        notify(Notice(notice.code, name, **facts))
    if notice := stray_label_notice(classifier.paired):
        notify(notice)
    if chosen and chosen.threshold is None and not chosen.reversal_notice:
        notify(Notice("promise-refused", name=name))
    if len(classes) > len(evaluation.classes):
        rest = tuple(label for label in classes if label != evaluation.positive)
        notify(Notice("against-the-rest", name=name, positive=evaluation.positive, rest=rest))


def _compare(rows: _Rows, a: _Classifier, b: _Classifier, options: EvaluateOptions) -> JudgedPair:
    """Return the paired test of two classifiers."""

    def higher_for_positive(classifier: _Classifier) -> Floats | None:
        if classifier.scores is not None and _is_lower_positive(rows, classifier, options):
            return -classifier.scores
        return classifier.scores

    assert rows.truth is not None
    comparison = compare(
        rows.truth,
        scores_a=higher_for_positive(a),
        scores_b=higher_for_positive(b),
        positive=_positive(rows.classes, options),
        predicted_a=a.predicted,
        predicted_b=b.predicted,
        sample_weight=rows.sample_weight,
        survey_weights=options.survey_weights,
        groups=rows.groups,
        confidence=options.confidence,
        interval=options.interval,
    )
    return JudgedPair(a.name, b.name, comparison)
