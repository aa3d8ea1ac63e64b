"""An evaluation as plain data: the one source of the text, the JSON and the page."""

from dataclasses import asdict
from typing import Any

from minrisk.evaluation.confusion import tidy
from minrisk.evaluation.estimate import Estimate, undefined
from minrisk.evaluation.gains import deciles, saving, savings
from minrisk.evaluation.metrics import Metrics
from minrisk.evaluation.segments import calibration, differences, flagged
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
    if e._focus and scores is not None:
        overall |= {"auc": e.auc, "ks": e.ks}
    if e.positive is not None and scores is not None:
        overall["average_precision"] = e.average_precision
    if scores is not None and scores.ndim == 2 and len(e.classes) > 3:
        overall["top_3_accuracy"] = e.top_accuracy(3)
    if scores is not None and e._are_probabilities:
        overall |= {"log_loss": e.log_loss, "brier": e.brier}
    is_refused = e._threshold_basis == "refused"
    overall["cost"] = undefined("no threshold was set") if is_refused else e.cost
    action, cost = outcomes.best_constant()
    result: Figures = {
        "rows": tidy(round(outcomes.counts.sum(), 6)),
        "classes": list(e.classes),
        "actions": list(outcomes.actions),
        "confusion": [[tidy(round(cell, 6)) for cell in row] for row in outcomes.counts.tolist()],
        "positive": e.positive,
        "threshold": e.threshold,
        "threshold_basis": e._threshold_basis,
        "lower_is_positive": e._reversal is not None,
        "beta": e._beta,
        "confidence": e.confidence,
        "counts": None if e.positive is None else asdict(e.counts),
        **_plain(overall),
        "has_costs": e._has_costs,
        "best_constant": {"action": action, "cost": cost},
        "by_class": [_class_row(e, label) for label in e.classes],
    }
    result |= _for_business(e)
    if rows := e._grouping:
        result["effective_groups"] = rows.effective_groups()
        result |= {"groups": rows.n_groups} if rows.n_groups < len(rows.members) else {}
        if rows.survey:
            voted = e.raters and int((e.raters._weights > 0).sum())
            result["survey_rows"] = voted or len(rows.members)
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


def _for_business(e: Metrics) -> Figures:
    outcomes, result = e._outcomes, Figures()
    by_action = zip(
        outcomes.actions, outcomes.counts.T.round(6).tolist(), outcomes.spent.sum(axis=0)
    )
    if e._has_costs:
        result["by_action"] = [
            {"action": action, "rows": list(map(tidy, rows)), "cost": float(cost)}
            for action, rows, cost in by_action
        ]
    if e._truth is None:  # only counts
        return result
    if e._has_costs:
        result |= {"saving": saving(e).to_dict(), "savings": savings(e)}
    if e._focus and (share := flagged(e)):
        focus = {"class": e._focus.label, "action": outcomes.actions[e._focus.action]}
        result |= {"focus": focus, "flagged": share.to_dict()}
        if e._scores is not None:
            result["gains"] = None if e.auc.undefined else deciles(e._in_focus)
    result["calibration"] = calibration(e)
    if e.segments:
        result["segments"] = [
            {"segment": name, **figures_of(own), "differs": differs}
            for (name, own), differs in zip(e.segments.items(), differences(e))
        ]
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
