"""Evaluate: judge and compare the classifiers whose results are in a file."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs, actions_of, cost_columns
from minrisk.decisions.prices import UNDECIDED
from minrisk.evaluation.compare import compare
from minrisk.evaluation.cross_validation import cross_validated
from minrisk.evaluation.inputs import find_positive
from minrisk.evaluation.score_columns import class_of_probability
from minrisk.evaluation.thresholds import Threshold, choose_threshold
from minrisk.notices import MinriskWarning, Notice, Notify
from minrisk.reading.targets import typed_label
from minrisk.tables.labels import Label
from minrisk.wording import refusal
from minrisk.workflows.evaluate import evaluate, reversal_notice
from minrisk.workflows.evaluated_rows import EvaluatedRows, read_rows
from minrisk.workflows.evaluation import Evaluation

_TESTS = {"delong": "DeLong's test", "mcnemar": "McNemar's test", "jackknife": "a jackknife"}


@dataclass(frozen=True, eq=False)
class Judged:
    """Each classifier's evaluation and chosen threshold by its name, and their paired tests."""

    classifiers: dict[str, tuple[Evaluation, Threshold | None]]
    comparisons: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        results = [
            {"name": name, **e.to_dict(), "chosen": chosen and _describe(chosen)}
            for name, (e, chosen) in self.classifiers.items()
        ]
        return {"classifiers": results, "comparisons": self.comparisons}

    def write_report(self, path: Path, source: Path | None, *, force: bool) -> str:
        """Of the first classifier, whose name it returns."""
        from minrisk.report.page import render_report  # Matplotlib is slow to import

        name, (first, chosen) = next(iter(self.classifiers.items()))
        notes = [chosen._worded(flags=True)] if chosen else []
        notes += [each["summary"] for each in self.comparisons]
        title = f"Evaluation of {name}" + (f" in {source.name}" if source else "")
        render_report(first, title, path=path, force=force, notes=notes)
        return name


def evaluate_file(file: Path | None, options: Mapping[str, Any], notify: Notify) -> Judged:
    """The options are those of `minrisk evaluate`. Without a file, its `counts` are judged."""
    given = options["costs"].read(options["dialect"].decimal, notify)
    if file:
        rows = read_rows(file, options, given.carried(options["by"]), notify)
    else:
        counts = dict(zip(("tp", "fp", "tn", "fn"), options["counts"]))
        rows = EvaluatedRows({"counts": counts}, {"counts": {}})
    named = tuple(dict.fromkeys(label for cost in options["costs"].cells for label in cost[:2]))
    classes = rows.classes or named or ("negative", "positive")
    costs = given.for_classes(classes)
    with warnings.catch_warnings(action="ignore", category=MinriskWarning):  # given below, by name
        judged = {name: _judge(rows, name, costs, options) for name in rows.classifiers}
    for name, (e, chosen) in judged.items():
        if notice := reversal_notice(e):
            notify(Notice(notice.code, name, **{**notice.facts, "where": f" of {name}"}))
        if chosen and chosen.threshold is None and not chosen._wrong_way:
            notify(Notice("promise-refused", name=name))
        if len(rows.classes) > len(e.classes):
            rest = tuple(label for label in rows.classes if label != e.positive)
            notify(Notice("against-the-rest", name=name, positive=e.positive, rest=rest))
    return Judged(judged, _comparisons(rows, options, notify))


def _positive(rows: EvaluatedRows, options: Mapping[str, Any]) -> Label | None:
    if options["positive"] is None:
        return None
    classes = rows.classes
    if len(classes) == 1 and classes[0] in (0, 1):  # the positive class may be the absent one
        classes = (*classes, type(classes[0])(not classes[0]))
    return typed_label(options["positive"], classes)


def _is_lower_positive(rows: EvaluatedRows, name: str, options: Mapping[str, Any]) -> bool:
    """The probability of the other class is lower for the positive one, without being told."""
    if options["lower_is_positive"]:
        return True
    scores = rows.classifiers[name].get("scores")
    if scores is None or scores.ndim == 2:
        return False
    column = name if name in options["score"] else options["score"][0]
    owner = class_of_probability(column, rows.classes)
    positive = _positive(rows, options)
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
    rows: EvaluatedRows, name: str, costs: Costs | None, options: Mapping[str, Any]
) -> tuple[Evaluation, Threshold | None]:
    given = rows.classifiers[name]
    shared: dict[str, Any] = rows.common | {
        "positive": _positive(rows, options),
        "lower_is_positive": _is_lower_positive(rows, name, options),
        "seed": options["seed"],
    }
    threshold = options["threshold"]
    if rows.percents and threshold is not None and threshold > 1:  # given in percent too
        threshold /= 100
    chosen = None
    if given.keys() == {"scores"} and (goal := _goal(options, costs, rows.classes)):
        chosen = _choose(rows, given["scores"], shared | goal)
        threshold = chosen.threshold

    arguments = shared | given | rows.extras
    arguments |= {"confidence": options["confidence"], "interval": options["interval"]}
    if chosen and threshold is None:
        undecided = np.full(len(given["scores"]), UNDECIDED)
        arguments["data"] = None  # no decisions, so no costs
        e = evaluate(**arguments, predicted=undecided)
        e = replace(e, _threshold_basis="refused")
    else:
        e = evaluate(**arguments, threshold=threshold, costs=costs)
        if chosen and chosen._objective:
            e = cross_validated(e, threshold, chosen._objective)
    return replace(e, _beta=options["beta"] or 1.0), chosen


def _goal(
    options: Mapping[str, Any], costs: Costs | None, classes: tuple[Label, ...]
) -> dict[str, Any]:
    """Return the goal for `choose_threshold`. Costs that no one threshold follows are none."""
    if options["best"] == "youden":
        return {"youden": True}
    if options["best"] == "cost":
        return {"costs": costs or {}} if not costs or _is_one_threshold(costs, classes) else {}
    for name in "min_precision", "min_recall":
        if options[name]:
            return {name: options[name], "confidence": options["confidence"]}
    return {"beta": options["beta"]} if options["beta"] else {}


def _choose(rows: EvaluatedRows, scores: Floats, arguments: Mapping[str, Any]) -> Threshold:
    if "truth" not in rows.common:
        raise refusal("A threshold is chosen on true labels. Give {--truth}, or a {--threshold}.")
    if scores.ndim == 1:
        return choose_threshold(scores=scores, **arguments)
    # The truth may lack some of the columns' classes, so they go by name.
    named = pl.DataFrame(scores, [f"p_{label}" for label in rows.classes], orient="row")
    return choose_threshold(scores=named, **arguments)


def _is_one_threshold(costs: Costs, classes: tuple[Label, ...]) -> bool:
    is_plain = not cost_columns(costs) and costs.reject is None
    return is_plain and set(actions_of(costs, classes)) == set(classes)


def _describe(chosen: Threshold) -> dict[str, Any]:
    names = "goal", "threshold", "best_promise", "more_rows"
    return {name: getattr(chosen, name) for name in names} | {"summary": chosen._worded(flags=True)}


def _comparisons(
    rows: EvaluatedRows, options: Mapping[str, Any], notify: Notify
) -> list[dict[str, Any]]:
    if len(rows.classifiers) > 1 and (options["vote_share"] or len(options["truth"]) > 1):
        notify(Notice("not-compared"))
        return []
    upright = {
        name: {"scores": -own["scores"]} if _is_lower_positive(rows, name, options) else own
        for name, own in rows.classifiers.items()
    }
    found = []
    for (a, first), (b, second) in combinations(upright.items(), 2):
        both = {f"{k}_a": v for k, v in first.items()} | {f"{k}_b": v for k, v in second.items()}
        intervals = {name: options[name] for name in ("confidence", "interval")}
        result = compare(**rows.common, **both, positive=_positive(rows, options), **intervals)
        test = f"{result.figure.replace('auc', 'AUC')}, by {_TESTS[result.test]}"
        found.append(
            {
                "a": a,
                "b": b,
                "test": result.test,
                "difference": result.difference.to_dict(),
                "p_value": result.p_value,
                "summary": f"{a} minus {b} in {test}: {result.difference}, p = "
                f"{result.p_value:.3g}.",
            }
        )
    return found
