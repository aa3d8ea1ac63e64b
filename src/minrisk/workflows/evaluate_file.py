"""Evaluate: judge and compare the classifiers whose results are in a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs, actions_of, cost_columns
from minrisk.decisions.decide import Decision, decide
from minrisk.evaluation.compare import compare
from minrisk.evaluation.inputs import as_columns, find_positive
from minrisk.evaluation.thresholds import Threshold, choose_threshold
from minrisk.notices import Notice, Notify
from minrisk.reading.targets import typed_label
from minrisk.tables.labels import Label
from minrisk.wording import refusal
from minrisk.workflows.evaluate import evaluate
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

    def write_report(self, path: Path, source: Path | None) -> str:
        """Of the first classifier, whose name it returns."""
        from minrisk.report.page import render_report  # Matplotlib is slow to import

        name, (first, chosen) = next(iter(self.classifiers.items()))
        notes = [str(chosen)] * bool(chosen) + [each["summary"] for each in self.comparisons]
        title = f"Evaluation of {name}" + (f" in {source.name}" if source else "")
        render_report(first, title, path=path, notes=notes)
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
    judged = {name: _judge(rows, own, costs, options) for name, own in rows.classifiers.items()}
    for name, (e, chosen) in judged.items():
        if chosen and chosen.threshold is None:
            notify(Notice("promise-refused", name=name))
        is_cut = e.threshold is not None and options["threshold"] is None and not chosen
        if is_cut and (highest := float(rows.classifiers[name]["scores"].max())) > 1:
            notify(Notice("no-probabilities", name, highest=highest))
        others = {f"p_{label}": label for label in e.classes if label != e.positive}
        if name in others and e.threshold is not None:
            notify(Notice("other-class-score", name, positive=e.positive, other=others[name]))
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


def _judge(
    rows: EvaluatedRows, given: dict[str, Any], costs: Costs | None, options: Mapping[str, Any]
) -> tuple[Evaluation, Threshold | None]:
    positive, threshold, chosen = _positive(rows, options), options["threshold"], None
    if rows.percents and threshold is not None and threshold > 1:  # given in percent too
        threshold /= 100
    goal = {
        name: options[name] for name in ("min_precision", "min_recall", "beta") if options[name]
    }
    if options["best"]:
        goal = {"youden": True} if options["best"] == "youden" else {"costs": costs or {}}
    if options["best"] == "cost" and costs and not _is_one_threshold(costs, rows.classes):
        given = given | {"predicted": _cheapest(rows, given["scores"], positive, costs)}
    if goal and given.keys() == {"scores"}:
        if "truth" not in rows.common:
            raise refusal(
                "A threshold is chosen on true labels. Give {--truth}, or a {--threshold}."
            )
        if options["min_precision"] or options["min_recall"]:
            goal["confidence"] = options["confidence"]
        own = given["scores"]
        if own.ndim == 2:  # the truth may lack some of their classes
            own = pl.DataFrame(own, [f"p_{label}" for label in rows.classes], orient="row")
        chosen = choose_threshold(**rows.common, scores=own, positive=positive, **goal)
        threshold = chosen.threshold
    common = rows.common | {name: options[name] for name in ("confidence", "interval", "seed")}
    threshold = 0.5 if threshold is None else threshold
    e = evaluate(
        **common, **given, **rows.extras, positive=positive, threshold=threshold, costs=costs
    )
    return replace(e, _beta=options["beta"] or 1.0), chosen


def _is_one_threshold(costs: Costs, classes: tuple[Label, ...]) -> bool:
    is_plain = not cost_columns(costs) and costs.reject is None
    return is_plain and set(actions_of(costs, classes)) == set(classes)


def _cheapest(
    rows: EvaluatedRows, scores: Floats, positive: Label | None, costs: Costs | None
) -> Decision:
    """Row by row, where no one threshold can follow the costs."""
    if scores.ndim == 1:
        label = find_positive(rows.classes, positive, "A column of scores")
        scores = as_columns(scores, int(label == rows.classes[-1]))
    return decide(scores, rows.classes, costs, data=rows.extras["data"])


def _describe(chosen: Threshold) -> dict[str, Any]:
    names = "goal", "threshold", "best_promise", "more_rows"
    return {name: getattr(chosen, name) for name in names} | {"summary": str(chosen)}


def _comparisons(
    rows: EvaluatedRows, options: Mapping[str, Any], notify: Notify
) -> list[dict[str, Any]]:
    if len(rows.classifiers) > 1 and (options["vote_share"] or len(options["truth"]) > 1):
        notify(Notice("not-compared"))
        return []
    found = []
    for (a, first), (b, second) in combinations(rows.classifiers.items(), 2):
        both = {f"{k}_a": v for k, v in first.items()} | {f"{k}_b": v for k, v in second.items()}
        positive, confidence = _positive(rows, options), options["confidence"]
        result = compare(**rows.common, **both, positive=positive, confidence=confidence)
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
