"""A comparison of models as tables of text, for the terminal and the page alike."""

from minrisk.base import formatting
from minrisk.base.user_text import printable
from minrisk.decisions.rule import bound_in_words
from minrisk.evaluation.comparing.changes import Changes
from minrisk.evaluation.comparing.verdict import FIGURE_NAMES, ModelComparison, Standing
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.output.report.details_text import further_figures
from minrisk.output.report.figure_words import overall_names, rows_in_words, with_bounds
from minrisk.output.report.table_layout import Section, section_lines

_PROMISE_STATUSES = {
    "kept": "keeps its promise of {goal} on these rows",
    "broken": "breaks its promise of {goal} on these rows",
    "unclear": "misses its promise of {goal} on these rows, though that could be chance",
    "unchecked": "promises {goal}, which this comparison cannot check",
}


def compared_rows(comparison: ModelComparison) -> str:
    """Return which rows the models were compared on, such as "500 rows in 90 groups"."""
    figures = comparison[comparison.first].evaluation.figures
    words = rows_in_words(figures)
    if figures.groups:
        words += f" in {figures.groups:,} groups"
    if comparison.left_out:
        words += f", without {comparison.left_out:,} that may have been trained on"
    return words


def comparison_sections(comparison: ModelComparison) -> list[Section]:
    """Return the tables of the models, of any promises, and of where each rival differs."""
    differing = [_changes(comparison, standing) for standing in comparison.models]
    return [_standings(comparison), *filter(None, [_promises(comparison), *differing])]


def comparison_text(comparison: ModelComparison) -> str:
    """Return a comparison as Python prints it: its tables, and then the verdict."""
    lines = []
    for section in comparison_sections(comparison):
        lines += [*section_lines(section), ""]
    return "\n".join([*lines, printable(comparison.summary)])


def side_by_side(comparison: ModelComparison) -> Section:
    """Return the figures that all the models have, with a column for each model."""
    figures = [standing.evaluation.figures for standing in comparison.models]
    shown = [overall_names(each) for each in figures]
    rows = [["Figure", *(standing.name for standing in comparison.models)]]
    for key, name in shown[0].items():
        if all(key in names for names in shown):
            as_text = _money_with_bounds if key == "cost" else with_bounds
            rows.append([name, *(as_text(each.overall[key]) for each in figures)])
    further = [further_figures(standing.evaluation) for standing in comparison.models]
    for name in further[0]:
        if all(name in each for each in further):
            rows.append([name, *(with_bounds(each[name]) for each in further)])
    return Section("The figures side by side", rows, "<" * len(rows[0]))


def _money(amount: float) -> str:
    """Return an amount with its closing zeros, so that 23.0 stands beside 24.3."""
    return f"{amount:#.3g}" if 0 < abs(amount) < 99.95 else formatting.money(amount)


def _money_with_bounds(estimate: Estimate) -> str:
    """Return an amount with its interval in brackets."""
    return f"{_money(estimate.value)} ({_money(estimate.low)} to {_money(estimate.high)})"


def _standings(comparison: ModelComparison) -> Section:
    """Return each model's figure and its difference from the first, best first."""
    as_text = _money if comparison.figure == "cost" else formatting.figure

    def interval(estimate: Estimate) -> str:
        return f"{as_text(estimate.low)} to {as_text(estimate.high)}"

    name = FIGURE_NAMES[comparison.figure]
    level = formatting.confidence_level(comparison.confidence)
    paired_level = formatting.confidence_level(round(comparison.interval_level, 3))
    header = ["Model", name[0].upper() + name[1:], f"{level} interval"]
    rows = [[*header, "Difference", f"{paired_level} interval"]]
    for standing in comparison.models:
        row = [standing.name, as_text(standing.value.value), interval(standing.value)]
        if standing.difference is None:
            row += ["in use", ""]
        else:
            row += [as_text(standing.difference.value), interval(standing.difference)]
        rows.append(row)
    note = (
        f"Each difference from {comparison.first} is measured row by row, so it can be clear even "
        f"if the models' own intervals overlap. The verdict is “replace” only if a difference's "
        f"whole interval is on the better side. Its level of {paired_level} is chosen so that a "
        "rival that is no better passes this test at most "
        f"{formatting.confidence_level(1 - comparison.confidence)} of the time."
    )
    return Section(f"The models by {name}, best first", rows, "<><><", [note])


def _promises(comparison: ModelComparison) -> Section | None:
    """Return what each model's own rule achieves, if any of the models has made a promise."""
    notes = []
    for standing in comparison.models:
        if promise := standing.promise:
            goal = bound_in_words(promise.figure, promise.target)
            notes.append(f"{standing.name} {_PROMISE_STATUSES[promise.status].format(goal=goal)}.")
    if not notes:
        return None
    notes.append(f"The verdict goes by the {FIGURE_NAMES[comparison.figure]}, not by the promises.")

    if any((each.evaluation.outcomes.predicted < 0).any() for each in comparison.models):
        notes.append("A row that a model gives no class does not count in that model's figures.")

    positive = comparison[comparison.first].evaluation.figures.positive
    if positive is None:
        title = "The rows that each model decides"
        rows = [["Model", "Decided", "Accuracy"]]
    else:
        title = f"The rows that each model flags as “{positive}”"
        rows = [["Model", "Flagged", "Precision", "Recall"]]
    for standing in comparison.models:
        figures = standing.evaluation.figures
        overall = figures.overall
        if counts := figures.counts:
            size = formatting.count(counts.tp + counts.fp)
            estimates = [overall["precision"], overall["recall"]]
        else:
            size = formatting.percent(overall["coverage"].value if "coverage" in overall else 1)
            estimates = [overall["accuracy"]]
        rows.append([standing.name, size, *map(with_bounds, estimates)])
    return Section(title, rows, "<>".ljust(len(rows[0]), "<"), notes)


def _changes(comparison: ModelComparison, rival: Standing) -> Section | None:
    """Return how many of the rival's decisions differ from the first model's, and who is right."""
    if rival.changes is None:
        return None

    has_costs = comparison.figure == "cost"

    def table_row(changes: Changes) -> list[str]:
        name = "all rows" if changes.segment is None else changes.segment
        if changes.column is not None:
            name = f"{changes.column}: {name}"
        share = formatting.percent(changes.changed / changes.rows) if changes.rows else ""
        sizes = map(formatting.count, (changes.rows, changes.changed))
        wins = map(formatting.count, (changes.better, changes.worse))
        excess = [formatting.money(changes.excess)] if has_costs else []
        return [name, *sizes, share, *wins, *excess]

    wins = "is cheaper" if has_costs else "is right"
    header = ["Where", "Rows", "Changed", "Share", f"{rival.name} {wins}"]
    rows = [[*header, f"{comparison.first} {wins}", *(["Cost change"] if has_costs else [])]]
    rows += map(table_row, (rival.changes, *rival.segments))
    title = f"Where {rival.name} decides differently from {comparison.first}"
    return Section(title, rows, "<".ljust(len(rows[0]), ">"))
