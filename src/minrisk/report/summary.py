"""The result in plain words."""

from itertools import compress

from minrisk.evaluation.estimate import figure
from minrisk.evaluation.figures import Figures
from minrisk.report.business import money_bounds
from minrisk.report.text import (
    commonest_errors,
    count,
    method_notes,
    money,
    names_classes,
    percent,
    with_bounds,
)


def _likely(estimate: Figures) -> str:
    low, high = percent(estimate["low"]), percent(estimate["high"])
    return percent(estimate["value"]) + (f" (likely {low} to {high})" if low != high else "")


def verdict(figures: Figures) -> list[str]:
    """In two or three sentences: how good it is, and what it saves."""
    saved = _money(figures) if figures["has_costs"] else []
    if found := _finding(figures):
        return _handed_on(figures) + found + (saved or _accuracy(figures))
    ranking = _ranking(figures)  # the cheapest decisions are not those that are most often right
    found = ranking if saved and ranking else _accuracy(figures) + ranking
    return _handed_on(figures) + found + saved


def plain_summary(figures: Figures) -> list[str]:
    sentences = verdict(figures)
    if figures["has_costs"] and (_finding(figures) or _ranking(figures)):
        sentences += _accuracy(figures)
    if not figures["counts"]:
        for cell, true, action in commonest_errors(figures, most=1):
            mistake = f"to take “{true}” for “{action}”"
            sentences.append(f"The commonest mistake is {mistake}: {count(cell)} rows.")
    if (raters := figures.get("raters")) and raters["agreement"]["value"] is not None:
        agreement = percent(raters["agreement"]["value"])
        sentences.append(
            f"The truth itself is in dispute: two raters agree on {agreement} of rows. A row "
            "counts for each class by its share of the votes."
        )
    return sentences + method_notes(figures)


def _handed_on(figures: Figures) -> list[str]:
    if not 0 < (share := figures.get("coverage", {"value": 1})["value"]) < 1:
        return []
    return [
        f"{percent(1 - share).capitalize()} of the rows are handed on rather than given a class."
    ]


def _accuracy(figures: Figures) -> list[str]:
    if not names_classes(figures):
        return []
    if figures["accuracy"]["value"] is None:
        return ["No row is given a class: each is rejected or gets another action."]
    # On the same rows as the accuracy: those that were given a class.
    is_class = [action in figures["classes"] for action in figures["actions"]]
    decided = [sum(compress(row, is_class)) for row in figures["confusion"]]
    noun = "decided rows" if _handed_on(figures) else "decisions"
    return [
        f"{_likely(figures['accuracy']).capitalize()} of the {noun} are right, where "
        f"always naming the largest class would get {percent(max(decided) / (sum(decided) or 1))}."
    ]


def _ranking(figures: Figures) -> list[str]:
    if top := figures.get("top_3_accuracy"):
        return [f"The right class is among the likeliest three for {_likely(top)} of the rows."]
    if not (deciles := figures.get("gains")):
        return []
    return [
        f"The fifth of the rows that it ranks highest holds {percent(deciles[1]['gain'])} of those "
        f"that are “{figures['focus']['class']}”, and the AUC is {with_bounds(figures['auc'])}."
    ]


def _money(figures: Figures) -> list[str]:
    cost, constant = figures["cost"], figures["best_constant"]
    words = (
        f"A row costs {figure(cost['value'])} on average, against {figure(constant['cost'])} for "
        f"always choosing “{constant['action']}”, the best that can be done blindly"
    )
    saved = figures.get("saving")
    if cost["value"] >= constant["cost"]:
        return [f"{words}, so this is no cheaper."]
    is_clear = saved["low"] > 0 if saved else cost["high"] < constant["cost"]
    judged = "clearly cheaper" if is_clear else "cheaper, though that could be chance"
    if saved:
        judged += f": it saves {money(saved['value'])} (likely {money_bounds(saved)})"
        judged += f" on {count(figures['rows'])} such rows"
    return [f"{words}, so this is {judged}."]


def _finding(figures: Figures) -> list[str]:
    counts, positive = figures["counts"], figures["positive"]
    if not counts or not any(counts.values()):
        return []
    actual, flagged = counts["tp"] + counts["fn"], counts["tp"] + counts["fp"]
    sentences, rows = [], "decided rows" if _handed_on(figures) else "rows"
    if actual:
        sentences.append(
            f"It finds {_likely(figures['recall'])} of the {count(actual)} {rows} that are "
            f"“{positive}”, and misses {count(counts['fn'])}."
        )
    if flagged:
        sentences.append(
            f"Of the {count(flagged)} rows that it flags, {_likely(figures['precision'])} "
            f"really are “{positive}”, and {count(counts['fp'])} are false alarms."
        )
    return sentences if flagged else [*sentences, f"It flags no row as “{positive}”."]
