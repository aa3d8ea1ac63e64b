"""An evaluation as plain data: the one source of the text, the JSON and the page."""

from dataclasses import asdict
from typing import Any

from minrisk.evaluation.confusion import tidy
from minrisk.evaluation.estimate import Estimate
from minrisk.evaluation.metrics import Metrics
from minrisk.tables.labels import Label

Figures = dict[str, Any]


def figures_of(e: Metrics) -> Figures:
    outcomes, scores = e._outcomes, e._scores
    overall: dict[str, Estimate] = {}
    if e.positive is not None:
        overall |= _of_class(e) | {"specificity": e.specificity}
    overall |= {"accuracy": e.accuracy, "mcc": e.mcc}
    if not set(outcomes.actions) <= set(e.classes):
        overall["coverage"] = e.coverage
    if e.positive is not None and scores is not None:
        overall |= {"auc": e.auc, "average_precision": e.average_precision}
    if scores is not None and e._are_probabilities:
        overall |= {"log_loss": e.log_loss, "brier": e.brier}
    action, cost = outcomes.best_constant()
    result: Figures = {
        "rows": tidy(round(outcomes.counts.sum(), 6)),
        "classes": list(e.classes),
        "actions": list(outcomes.actions),
        "confusion": [[tidy(round(cell, 6)) for cell in row] for row in outcomes.counts.tolist()],
        "positive": e.positive,
        "threshold": e.threshold,
        "beta": e._beta,
        "confidence": e.confidence,
        "counts": None if e.positive is None else asdict(e.counts),
        **_plain(overall | {"cost": e.cost}),
        "has_costs": e._has_costs,
        "best_constant": {"action": action, "cost": cost},
        "by_class": [_class_row(e, label) for label in e.classes],
    }
    if rows := e._grouping:
        result["effective_groups"] = rows.effective_groups()
        result |= {"groups": rows.n_groups} if rows.n_groups < len(rows.members) else {}
    for mean in (e.macro, e.micro, e.weighted) if len(e.classes) > 2 else ():
        result[mean.kind] = _plain(
            {"precision": mean.precision, "recall": mean.recall, "f": mean.f(e._beta)}
        )
    if e.raters:
        names, shares = list(map(str, e.raters.classes)), e.raters.shares
        disputed = [
            {"row": row + 1, "shares": {c: s for c, s in zip(names, shares[row].tolist()) if s}}
            for row in e.raters.disputed().tolist()
        ]
        result["raters"] = _plain({"agreement": e.raters.agreement, "kappa": e.raters.kappa})
        result["raters"]["disputed"] = disputed
    return result


def _of_class(e: Metrics) -> dict[str, Estimate]:
    return {"precision": e.precision, "recall": e.recall, "f": e.f(e._beta)}


def _class_row(e: Metrics, label: Label) -> Figures:
    own = e._for_class(label)  # not kept, as each holds a ranking of all rows
    figures = _of_class(own)
    if e._scores is not None and e._scores.ndim == 2 and len(e.classes) > 2:
        figures["auc"] = own.auc
    return {"class": label, **_plain(figures)}


def _plain(figures: dict[str, Estimate]) -> Figures:
    return {name: estimate.to_dict() for name, estimate in figures.items()}
