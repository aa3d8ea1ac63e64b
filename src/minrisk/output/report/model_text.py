"""Describe a model or a file in tables and sentences, for the terminal, a notebook and the page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from minrisk.base import formatting
from minrisk.base.errors import listed
from minrisk.base.user_text import printable
from minrisk.data.history.recipe import CUTOFF
from minrisk.data.reading.column_kinds import IGNORE, in_plain_words
from minrisk.data.reading.dataset import ColumnProfile
from minrisk.models.meaning.meaning_factor import WeightedMeaning
from minrisk.models.scorecard.card import CardDescription
from minrisk.output.report.action_words import amount_text
from minrisk.output.report.advice import advice_for
from minrisk.output.report.plain_words import plain_summary
from minrisk.output.report.table_layout import Section
from minrisk.predictor.inspecting.inspect import (
    CostTable,
    FileDescription,
    ModelDescription,
    TreeEdge,
)
from minrisk.predictor.predictor import Predictor

_MOST_NOTICES = 5
# A column with gaps in this share of the rows is worth a mention.
_MANY_GAPS = 0.2
# The sentences on the columns name at most this many of each kind.
_MOST_NAMED_COLUMNS = 4


def options_table(description: FileDescription) -> Section:
    """Return each reading option with the value that it was given or guessed to have."""
    dialect = description.dialect
    values = description.options
    values["missing"] = ", ".join(dialect.missing or ["?, NA, null and the like"])
    if not dialect.exact_text:
        values["exact_text"] = "no: case and spaces do not count"
    rows = [["option", "taken as"]]
    for name, value in values.items():
        if value is not None:
            text = ("yes" if value else "no") if isinstance(value, bool) else str(value)
            rows.append([f"--{name.replace('_', '-')}", text])
    return Section("", rows, "<<")


def profiles_table(profiles: Sequence[ColumnProfile]) -> Section:
    """Return what each of a table's columns holds."""
    rows = [[each.name, each.holds, f"{each.missing:,}", each.detail] for each in profiles]
    return Section("", [["column", "read as", "missing", "values"], *rows], "<<><")


def columns_in_words(profiles: Sequence[ColumnProfile], n_rows: int, *, is_log: bool) -> str:
    """Say what the columns were read as, and name those that are left out or have many gaps.

    The features of an event log have gaps by design, so their gaps are expected.
    """
    used = [each for each in profiles if each.kind != IGNORE]
    names_by_type = defaultdict(list)
    for each in used:
        names_by_type[each.holds].append(each.name)
    # A type that only a column or two have is the likeliest to be a wrong guess, so they are named.
    types = [
        f"{holds} ({', '.join(names) if len(names) <= 2 else f'{len(names):,} columns'})"
        for holds, names in names_by_type.items()
    ]
    verb = "is" if len(used) == 1 else "are"
    sentences = [f"{len(used):,} of {len(profiles):,} {verb} used."]
    if is_log:
        sentences = [f"The model uses {formatting.counted(len(used), 'feature')} made of the log."]
        profiles = [each for each in profiles if each.name != CUTOFF]  # The user's file lacks it.
    if len(used) == 1:
        sentences.append(f"The column “{used[0].name}” has the type “{used[0].holds}”.")
    else:
        sentences.append(f"Their types: {', '.join(types)}.")
    left_out = [f"{each.name} ({each.detail})" for each in profiles if each.kind == IGNORE]
    with_gaps = [
        f"{each.name} ({each.missing:,})"
        for each in sorted(used, key=lambda each: -each.missing)
        if not is_log and each.missing >= _MANY_GAPS * n_rows
    ]
    for title, columns in ("Left out", left_out), ("Many missing values", with_gaps):
        if columns:
            n_more = len(columns) - _MOST_NAMED_COLUMNS
            more = f" and {n_more:,} more" if n_more > 0 else ""
            sentences.append(f"{title}: {', '.join(columns[:_MOST_NAMED_COLUMNS])}{more}.")
    return " ".join(sentences)


def meaning_sentences(predictor: Predictor) -> list[str]:
    """Return a sentence that names the text encoder, if the model uses one."""
    for factor in predictor.model.plan.factors:
        if isinstance(factor, WeightedMeaning):
            return [f"The model also uses the meaning of the text, from {factor.encoder.name}."]
    return []


def classes_table(description: ModelDescription) -> Section:
    """Return each class's training rows and prior."""
    rows = [["class", "rows", "prior"]]
    for label, weight, prior in zip(
        description.classes, description.class_rows, description.priors
    ):
        rows.append([str(label), formatting.count(weight), formatting.figure(prior)])
    return Section("", rows, "<>>")


def costs_table(costs: CostTable, description: ModelDescription) -> Section:
    """Return the cost of each action for each true class."""
    rows = [["true \\ decided", *map(str, costs.actions)]]
    for label, amounts in zip(description.classes, costs.matrix):
        rows.append([str(label), *map(amount_text, amounts)])
    return Section("", rows, "<" + ">" * len(costs.actions))


def column_sections(description: ModelDescription) -> Iterator[Section]:
    """Yield the columns by their importance, and then any transforms and any tree."""
    rows = [["column", "read as", "importance"]]
    for column in description.columns:
        importance = "" if column.importance is None else formatting.figure(column.importance)
        rows.append([column.name, in_plain_words(column.kind), importance])
    title = "Columns by importance: how far each moves a row's log-odds, on average"
    yield Section(title, rows, "<<>")
    if description.overlaps:
        rows = [["columns", "association"]]
        for overlap in description.overlaps:
            rows.append([" and ".join(overlap.names), formatting.figure(overlap.association, 2)])
        yield Section("Columns that say much the same, and so share their importance", rows, "<>")
    if description.derived:
        rows = [["formula"], *([formula] for formula in description.derived)]
        yield Section("Ratios and differences that the model reads too", rows, "<")
    if description.lambdas:
        rows = [["column", "lambda"]]
        for name, exponent in description.lambdas.items():
            rows.append([name, formatting.number(exponent, formatting.ROUGH_DIGITS)])
        yield Section("Yeo-Johnson transform", rows, "<>")
    if description.edges:
        rows = [["column", "strength (mutual information, nats)"], *_tree_rows(description.edges)]
        title = "Tree: each column depends on the class and on the column that it is under"
        yield Section(title, rows, "<>")


def _tree_rows(edges: Sequence[TreeEdge]) -> list[list[str]]:
    """Return each column, indented under its parent, with the strength of that edge."""
    edges_from = defaultdict(list)
    for edge in edges:
        edges_from[edge.parent].append(edge)
    root = edges[0].parent
    rows = [[str(root), ""]]
    # A tree may be a chain of thousands of columns, so a stack takes the place of recursion.
    waiting = [(0, edge) for edge in reversed(edges_from[root])]
    while waiting:
        depth, edge = waiting.pop()
        rows.append([f"{'| ' * depth}+ {edge.child}", formatting.figure(edge.strength, decimals=4)])
        waiting += [(depth + 1, below) for below in reversed(edges_from[edge.child])]
    return rows


def card_in_words(card: CardDescription) -> str:
    """Return the sentences that say how to read a scorecard."""
    points = formatting.number(card.scale.points)
    odds = formatting.number(card.scale.odds)
    double = formatting.number(card.scale.double)
    return (
        f"Start from {card.base_points:,} points, and add each column's. The more points, the "
        f"less likely is “{card.positive}”: {points} are odds of {odds} to 1 against it, and "
        f"every {double} more double them. The rate is its share of a bin's rows. A weight of "
        "evidence above 0 speaks against it."
    )


def card_sections(card: CardDescription) -> Iterator[Section]:
    """Yield a table for each column, with one row for each bin."""
    for column in card.columns:
        rows = [["Bin", "Points", "Rows", "Rate", "Weight of evidence"]]
        for each in column.bins:
            rate = "" if each.rate is None else f"{formatting.figure(100 * each.rate, 1)}%"
            evidence = formatting.figure(each.weight_of_evidence)
            rows.append([each.bin, str(each.points), formatting.count(each.rows), rate, evidence])
        title = f"{column.name}: information value {formatting.figure(column.information_value)}"
        yield Section(title, rows, "<>>>>")


def summary_text(predictor: Predictor) -> str:
    """Return what the predictor is, its figures if it was just trained, its rule and notices."""
    lines = [_introduction(predictor)]
    if predictor.evaluation:
        lines += plain_summary(predictor.evaluation.figures, predictor.target)
    lines += [_rule(predictor), *_notes(predictor)]
    return "\n".join(printable(line) for line in lines)


def summary_html(predictor: Predictor) -> str:
    """Return the same as a fragment of HTML."""
    from minrisk.output.report.page import render_summary  # Matplotlib is slow to import.

    sentences = [_introduction(predictor), _rule(predictor), *_notes(predictor)]
    return render_summary(predictor.evaluation, sentences, predictor.target)


def _introduction(predictor: Predictor) -> str:
    """Return the sentence on the model, and those that lead to the figures of its test."""
    model = predictor.model
    text = (
        f"Predictor of {predictor.target or 'the classes'} ({listed(predictor.classes)}): the "
        f"{model.name} model of {round(model.summary.totals.sum()):,} rows and "
        f"{formatting.counted(len(model.plan.used_columns), 'column')}."
    )
    if training := predictor.training:
        text += f" {' '.join(training.headline)} {training.tested_on}:"
    return text


def _rule(predictor: Predictor) -> str:
    """Return the sentence on how rows are decided."""
    if predictor.training:
        return advice_for(predictor).sentences["Rule"]
    if predictor.cutoff:
        return str(predictor.cutoff)
    if predictor.costs:
        return "Each row gets the action of least expected cost."
    return "Each row gets the likeliest class."


def _notes(predictor: Predictor) -> list[str]:
    """Return the last notices first, as those are the caveats, which matter most."""
    notes = [f"Note: {notice}" for notice in reversed(predictor.notices[-_MOST_NOTICES:])]
    if len(predictor.notices) > _MOST_NOTICES:
        notes.append("The other notices are in .notices.")
    return notes
