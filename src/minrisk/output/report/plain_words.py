"""An evaluation's result in plain words. Each helper returns its sentences, or none."""

from itertools import compress

from minrisk.base import formatting
from minrisk.evaluation.figures import Figures
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.output.report.action_words import ActionWords, class_words
from minrisk.output.report.figure_words import method_notes, money_bounds, with_bounds
from minrisk.output.report.text_tables import commonest_errors


def verdict(figures: Figures, target: str | None = None) -> list[str]:
    """Return two or three sentences on how good the classifier is, and on what it saves."""
    sentences = _handed_on(figures)
    money = _money(figures)
    if finding := _finding(figures, target):
        return sentences + finding + (money or _accuracy(figures))
    ranking = _ranking(figures, target)
    if not _withholds_accuracy(figures, target):
        sentences += _accuracy(figures)
    return sentences + ranking + money


def _withholds_accuracy(figures: Figures, target: str | None) -> bool:
    """Return whether the verdict gives the money in place of the accuracy.

    The cheapest decisions are not those that are most often right, so accuracy would mislead. But
    if rows are handed on, the reader needs to know how many of the others are decided rightly.
    """
    if not figures.has_costs:
        return False
    if _finding(figures, target):
        return True
    return bool(_ranking(figures, target)) and not _handed_on(figures)


def plain_summary(figures: Figures, target: str | None = None) -> list[str]:
    """Return the verdict, followed by what else a reader of the report should know."""
    sentences = verdict(figures, target)
    if _withholds_accuracy(figures, target):
        sentences += [
            f"{sentence} These decisions aim at the least cost, and not at the fewest errors."
            for sentence in _accuracy(figures)
        ]
    if figures.counts is None:
        for mistake in commonest_errors(figures, most=1):
            sentences.append(
                f"The commonest mistake is to decide “{mistake.predicted}” for a row that has "
                f"{class_words(mistake.true, target)}: {formatting.count(mistake.rows)} rows."
            )
    if figures.raters and not figures.raters.agreement.undefined:
        agreement = formatting.percent(figures.raters.agreement.value)
        sentences.append(
            f"The truth itself is in dispute: two raters agree on {agreement} of rows. A row "
            "counts for each class by its share of the votes."
        )
    return sentences + method_notes(figures)


def _likely(share: Estimate) -> str:
    """Return a share as a percentage, with its interval unless both ends read the same."""
    value, low, high = map(formatting.percent, (share.value, share.low, share.high))
    return value if low == high else f"{value} (likely {low} to {high})"


def _handed_on(figures: Figures) -> list[str]:
    """Say how many rows got no class, if some did and some did not."""
    coverage = figures.overall.get("coverage")
    if coverage is None or not 0 < coverage.value < 1:
        return []
    share = formatting.percent(1 - coverage.value).capitalize()
    return [f"{share} of the rows are handed on rather than given a class."]


def _accuracy(figures: Figures) -> list[str]:
    """Say how many decisions are right, against always naming the largest class."""
    if not figures.decides_classes:
        return []
    accuracy = figures.overall["accuracy"]
    if accuracy.undefined:
        return ["No row is given a class: each is rejected or gets another action."]
    # The baseline is on the same rows as the accuracy: those that were given a class.
    is_class = [action in figures.classes for action in figures.actions]
    decided = [sum(compress(row, is_class)) for row in figures.confusion]
    baseline = formatting.percent(max(decided) / (sum(decided) or 1))
    noun = "decided rows" if _handed_on(figures) else "decisions"
    return [
        f"Accuracy: {_likely(accuracy)} of the {noun} are right, where always naming the "
        f"largest class would get {baseline}."
    ]


def _ranking(figures: Figures, target: str | None) -> list[str]:
    """Say how well the scores rank the classes or the rows."""
    if "top_3_accuracy" in figures.overall:
        share = _likely(figures.overall["top_3_accuracy"])
        return [
            f"Top-3 accuracy: the true class is among the likeliest three for {share} of the rows."
        ]
    if figures.gains is None or figures.focus is None:
        return []
    gain = formatting.percent(figures.gains[1].gain)
    return [
        f"Gain: the fifth of the rows that it ranks highest holds {gain} of those with "
        f"{class_words(figures.focus.label, target)}. The AUC is "
        f"{with_bounds(figures.overall['auc'])}."
    ]


def _money(figures: Figures) -> list[str]:
    """Say what a row costs, and what that saves against taking one action on all rows alike."""
    if not figures.has_costs:
        return []
    cost = figures.overall["cost"]
    constant = figures.best_constant
    saving = figures.saving
    policy = ActionWords.of(figures).policy(constant.action)
    costs = (
        f"A row costs {formatting.figure(cost.value)} on average, against "
        f"{formatting.figure(constant.cost)} for {policy}, the best policy without a model"
    )
    if cost.value >= constant.cost:
        return [f"{costs}, so this is no cheaper."]
    is_clear = cost.high < constant.cost if saving is None else saving.low > 0
    conclusion = "clearly cheaper" if is_clear else "cheaper, though that could be chance"
    sentences = f"{costs}, so this is {conclusion}."
    if saving is not None:
        sentences += (
            f" On {formatting.count(figures.rows)} such rows it saves "
            f"{formatting.money(saving.value)} (likely {money_bounds(saving)}) against {policy}"
            f"{_other_saving(figures)}."
        )
    return [sentences]


def _other_saving(figures: Figures) -> str:
    """Return the clause on the saving against acting on none, or on all: whichever is not best."""
    curve = figures.savings
    if curve is None:
        return ""
    if curve.action != figures.best_constant.action:
        baseline = ActionWords.of(figures).policy(curve.action)
        baseline_cost = curve.cost_on_all
    else:
        is_flag = curve.action in figures.classes
        baseline = "flagging none" if is_flag else f"never choosing “{curve.action}”"
        baseline_cost = curve.cost_on_none
    saved = baseline_cost - sum(totals.cost for totals in figures.by_action)
    return f", and {formatting.money(saved)} against {baseline}" if saved > 0 else ""


def _finding(figures: Figures, target: str | None) -> list[str]:
    """Say how many rows of the positive class are found, and how many flags are false alarms."""
    counts = figures.counts
    if counts is None or figures.positive is None:
        return []
    if not any((counts.tp, counts.fp, counts.tn, counts.fn)):
        return []
    the_class = class_words(figures.positive, target)
    n_positives = counts.tp + counts.fn
    n_flagged = counts.tp + counts.fp
    sentences = []
    if n_positives:
        noun = "decided rows" if _handed_on(figures) else "rows"
        sentences.append(
            f"Recall: it flags {_likely(figures.overall['recall'])} of the "
            f"{formatting.count(n_positives)} {noun} with {the_class}, and misses "
            f"{formatting.count(counts.fn)}."
        )
    if n_flagged:
        sentences.append(
            f"Precision: {_likely(figures.overall['precision'])} of the "
            f"{formatting.count(n_flagged)} flagged rows have {the_class}, and "
            f"{formatting.count(counts.fp)} are false alarms."
        )
    else:
        sentences.append("It flags no row.")
    return sentences
