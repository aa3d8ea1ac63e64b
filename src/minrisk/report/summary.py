"""The result in plain words."""

from itertools import compress

from minrisk.evaluation.estimate import figure
from minrisk.evaluation.figures import Figures
from minrisk.report.text import commonest_errors, count


def percent(share: float) -> str:
    """A share as a percentage, never rounded to all or nothing."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.02 or 0.98 < share < 1 else f"{share:.0%}"


def _likely(estimate: Figures) -> str:
    low, high = percent(estimate["low"]), percent(estimate["high"])
    return percent(estimate["value"]) + (f" (likely {low} to {high})" if low != high else "")


def plain_summary(figures: Figures) -> list[str]:
    sentences = _finding(figures) if figures["counts"] and any(figures["counts"].values()) else []
    if figures["accuracy"]["value"] is not None:
        # On the same rows as the accuracy: those that were given a class.
        is_class = [action in figures["classes"] for action in figures["actions"]]
        decided = [sum(compress(row, is_class)) for row in figures["confusion"]]
        largest = max(decided) / (sum(decided) or 1)
        sentences.append(
            f"{_likely(figures['accuracy']).capitalize()} of the decisions are right. Always "
            f"naming the largest class would get {percent(largest)}."
        )
    else:
        sentences.append("No row is given a class: each is rejected or gets another action.")
    if not figures["counts"]:
        for cell, true, action in commonest_errors(figures, most=1):
            mistake = f"to take “{true}” for “{action}”"
            sentences.append(f"The commonest mistake is {mistake}: {count(cell)} rows.")
    if "coverage" in figures and 0 < figures["coverage"]["value"] < 1:
        left = percent(1 - figures["coverage"]["value"])
        sentences.append(
            f"That leaves out the {left} of rows that are handed on rather than given a class."
        )
    if figures["has_costs"]:
        cost, constant = figures["cost"], figures["best_constant"]
        verdict = (
            "clearly cheaper" if cost["high"] < constant["cost"]
            else "cheaper, though that could be chance" if cost["value"] < constant["cost"]
            else "no cheaper"
        )  # fmt: skip
        sentences.append(
            f"A row costs {figure(cost['value'])} on average. Always choosing "
            f"“{constant['action']}”, the best that can be done blindly, costs "
            f"{figure(constant['cost'])}, so this is {verdict}."
        )
    if (raters := figures.get("raters")) and raters["agreement"]["value"] is not None:
        agreement = percent(raters["agreement"]["value"])
        sentences.append(
            f"The truth itself is in dispute: two raters agree on {agreement} of rows. A row "
            "counts for each class by its share of the votes."
        )
    return sentences


def _finding(figures: Figures) -> list[str]:
    counts, positive = figures["counts"], figures["positive"]
    actual, flagged = counts["tp"] + counts["fn"], counts["tp"] + counts["fp"]
    sentences = []
    if actual:
        sentences.append(
            f"It finds {_likely(figures['recall'])} of the {count(actual)} rows that are "
            f"“{positive}”, and misses {count(counts['fn'])}."
        )
    if flagged:
        sentences.append(
            f"Of the {count(flagged)} rows that it flags, {_likely(figures['precision'])} "
            f"really are “{positive}”. The other {count(counts['fp'])} are false alarms."
        )
    return sentences if flagged else [*sentences, f"It flags no row as “{positive}”."]
