"""A comparison of models in sentences and tables, for the terminal and the page alike."""

from minrisk.base import formatting
from minrisk.base.user_text import printable
from minrisk.evaluation.changes import Changes
from minrisk.evaluation.estimate import Estimate
from minrisk.evaluation.verdict import FIGURE_NAMES, ModelComparison, Standing
from minrisk.output.report.text_tables import (
    Section,
    overall_names,
    rows_in_words,
    table_lines,
    with_bounds,
)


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
    """Return the table of the models, and one for each rival on where its decisions differ."""
    differing = [_changes(comparison, standing) for standing in comparison.models]
    return [_standings(comparison), *filter(None, differing)]


def comparison_text(comparison: ModelComparison) -> str:
    """Return a comparison as Python prints it: its tables, and then the verdict."""
    lines = []
    for section in comparison_sections(comparison):
        lines += [printable(section.title), *table_lines(section.rows, section.align)]
        lines += [*map(printable, section.notes), ""]
    return "\n".join([*lines, printable(comparison.summary)])


def side_by_side(comparison: ModelComparison) -> Section:
    """Return the figures that all the models have, with a column for each model."""
    figures = [standing.evaluation.figures for standing in comparison.models]
    shown = [overall_names(each) for each in figures]
    rows = [["Figure", *(standing.name for standing in comparison.models)]]
    for key, name in shown[0].items():
        if all(key in names for names in shown):
            rows.append([name, *(with_bounds(each.overall[key]) for each in figures)])
    return Section("The figures side by side", rows, "<" * len(rows[0]))


def _standings(comparison: ModelComparison) -> Section:
    """Return each model's figure and its difference from the first, best first."""
    as_text = formatting.money if comparison.figure == "cost" else formatting.figure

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
        f"A difference is from {comparison.first} on the same rows, so it can be clear where the "
        "models' own intervals overlap."
    )
    return Section(f"The models by {name}, best first", rows, "<><><", [note])


def _changes(comparison: ModelComparison, rival: Standing) -> Section | None:
    """Return how many of the rival's decisions differ from the first model's, and who is right."""
    if rival.changes is None:
        return None

    def table_row(changes: Changes) -> list[str]:
        name = "all rows" if changes.segment is None else changes.segment
        if changes.column is not None:
            name = f"{changes.column}: {name}"
        share = formatting.percent(changes.changed / changes.rows) if changes.rows else ""
        sizes = map(formatting.count, (changes.rows, changes.changed))
        wins = map(formatting.count, (changes.better, changes.worse))
        return [name, *sizes, share, *wins]

    wins = "is cheaper" if comparison.figure == "cost" else "is right"
    header = ["Where", "Rows", "Changed", "Share", f"{rival.name} {wins}"]
    rows = [[*header, f"{comparison.first} {wins}"]]
    rows += map(table_row, (rival.changes, *rival.segments))
    return Section(f"Where {rival.name} decides otherwise than {comparison.first}", rows, "<>>>>>")
