"""A scorecard as a workbook: the card, and a sheet whose formulas score the rows pasted into it."""

from collections.abc import Mapping
from typing import BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.models.scorecard.card import Card, Line, card_of
from minrisk.models.scorecard.card_description import CardDescription, describe_card, scale_edges
from minrisk.models.terms import axes_of
from minrisk.models.transforms.bins import Edges
from minrisk.output.export.cell_formats import gap_numbers, number_format, spellings_of
from minrisk.output.export.program import Value
from minrisk.output.export.sheet_formulas import (
    EXCEL_1970,
    LIST_COLUMNS,
    ROW,
    Formulas,
    level_bin,
    nested,
)
from minrisk.output.export.table_file import MOST_SHEET_COLUMNS, text_only_sheet
from minrisk.output.export.translation import choice
from minrisk.predictor.predictor import Predictor

# The scoring sheet has its formulas in this many rows.
SCORED_ROWS = 1000
# Excel's limit on a formula's length.
_MOST_FORMULA_CHARACTERS = 8192
# A formula grows by the test for an empty row, and by a row's number of up to seven digits.
_EMPTY_TEST_CHARACTERS = 100
_MOST_ROW_DIGITS = 7

# The cells of the sheet `Card` that hold the base points and the scale.
_BASE_POINTS = "Card!$C$3"
_SCALE_POINTS = "Card!$C$4"
_SCALE_ODDS = "Card!$C$5"
_POINTS_TO_DOUBLE = "Card!$C$6"
# The table of bins has its headings in this row, counted from 0.
_HEADINGS_ROW = 7
_HEADINGS = (
    "Column",
    "Bin",
    "Points",
    "Rows",
    "Rate",
    "Weight of evidence",
    "Information value",
    "Up to",
)


def write_card(predictor: Predictor, stream: BinaryIO) -> None:
    """Write the workbook of a scorecard, with the sheets `Card`, `Score` and `Spellings`."""
    model = predictor.model.native("export")
    card = card_of(model.densities)
    description = describe_card(model, predictor.dates)
    if not card or not description:
        raise refusal(
            "Only a scorecard fits a workbook. Train with {--model scorecard}, or export SQL."
        )
    _check_zones(predictor)
    with Workbook(stream, {"in_memory": True}) as book:
        card_sheet = text_only_sheet(book, "Card")
        score_sheet = text_only_sheet(book, "Score")
        spellings_sheet = text_only_sheet(book, "Spellings")
        first_rows = _write_card_sheet(book, card_sheet, card, description, predictor)

        percents = predictor.reading.percents if predictor.reading else ()
        formulas = Formulas(list(predictor.needed), percents or ())
        points = _add_points(formulas, spellings_sheet, card, first_rows, predictor)
        posterior = _add_probabilities(formulas, points, card, predictor)
        n_visible = len(formulas.columns)

        choices, position = choice(formulas, predictor, posterior)
        choices_column = LIST_COLUMNS * len(points)
        spellings_sheet.write_column(0, choices_column, list(choices))
        letters = xl_col_to_name(choices_column)
        choices_range = f"Spellings!${letters}$1:${letters}${len(choices)}"
        formulas.add_column("prediction", f"INDEX({choices_range},{position.code}+1)")

        _check_size(formulas)
        _write_score_sheet(book, score_sheet, formulas, n_visible)


def _write_card_sheet(
    book: Workbook, sheet: Worksheet, card: Card, description: CardDescription, predictor: Predictor
) -> dict[str, int]:
    """Write the scale and the bins, and return the row of each column's first bin, from 1."""
    bold = book.add_format({"bold": True})
    percentage = book.add_format({"num_format": "0.0%"})
    three_decimals = book.add_format({"num_format": "0.000"})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    sheet.set_column("A:A", 28)
    sheet.set_column("B:B", 50)
    sheet.set_column("C:H", 18)
    sheet.set_column("E:E", 10, percentage)
    sheet.set_column("F:G", 18, three_decimals)

    positive = predictor.model.classes[card.factor.positive]
    title = f"Scorecard: the more points, the less likely is {positive}"
    advice = f"Paste up to {SCORED_ROWS:,} rows into Score. For more, fill its formulas down."
    scale = card.factor.scale
    facts = {
        "Base points": card.base,
        "These points": scale.points,
        "are these odds to 1 against": scale.odds,
        "and so many more double them": scale.double,
    }
    sheet.write("A1", title, bold)
    sheet.write("A2", advice)
    sheet.write_column("B3", list(facts))
    sheet.write_column("C3", list(facts.values()))
    sheet.write_row(_HEADINGS_ROW, 0, _HEADINGS, bold)

    edges = {
        predictor.model.plan.name_of(axis.column): scale_edges(axis.edges or (), line)
        for axis, line in zip(axes_of(card.factor.coding), card.factor.lines)
    }
    first_rows = {}
    row = _HEADINGS_ROW + 1
    for column in description.columns:
        name = column.name
        first_rows[name] = row + 1
        sheet.write(row, _HEADINGS.index("Column"), name, bold)
        sheet.write(row, _HEADINGS.index("Information value"), column.information_value)
        if name in predictor.dates:
            days = [edge + EXCEL_1970 for edge in edges[name]]
            sheet.write_column(row, _HEADINGS.index("Up to"), days, day)
        else:
            sheet.write_column(row, _HEADINGS.index("Up to"), edges[name])
        for entry in column.bins:
            cells = [entry.bin, entry.points, entry.rows, entry.rate, entry.weight_of_evidence]
            sheet.write_row(row, _HEADINGS.index("Bin"), cells)
            row += 1
    return first_rows


def _add_points(
    formulas: Formulas,
    spellings_sheet: Worksheet,
    card: Card,
    first_rows: Mapping[str, int],
    predictor: Predictor,
) -> list[Value]:
    """Add a column of points for each column of the card, and return their cells."""
    points = []
    for number, (axis, line) in enumerate(zip(axes_of(card.factor.coding), card.factor.lines)):
        name = predictor.model.plan.name_of(axis.column)
        first_row = first_rows[name]
        if axis.edges is None:
            spellings = spellings_of(predictor, axis)
            cell = formulas.cell(name)
            its_bin = level_bin(spellings_sheet, number, cell, spellings, line.bin_of_code)
        else:
            n_edges = len(scale_edges(axis.edges, line))
            its_bin = _number_bin(formulas, name, first_row, n_edges, predictor)
            its_bin = _special_bin(formulas, name, axis.edges, line, otherwise=its_bin)
        n_bins = len(line.offsets)
        listed_points = f"Card!$C${first_row}:$C${first_row + n_bins - 1}"
        # A gap has bin 0, which the card lists last.
        formula = f"INDEX({listed_points},MOD({its_bin}-1,{n_bins})+1)"
        points.append(formulas.add_column(f"points_{name}", formula))
    return points


def _add_probabilities(
    formulas: Formulas, points: list[Value], card: Card, predictor: Predictor
) -> list[Value]:
    """Add the column of total points and that of each class's probability, and return those."""
    total = formulas.add_column("points", f"{_BASE_POINTS}+SUM({points[0].code}:{points[-1].code})")
    odds_against = f"{_SCALE_ODDS}*2^(({total.code}-{_SCALE_POINTS})/{_POINTS_TO_DOUBLE})"
    of_positive = f"1/(1+{odds_against})"
    posterior = []
    for code, label in enumerate(predictor.model.classes):
        formula = of_positive if code == card.factor.positive else f"1-{of_positive}"
        posterior.append(formulas.add_column(f"p_{label}", formula))
    return posterior


def _special_bin(formulas: Formulas, name: str, edges: Edges, line: Line, otherwise: str) -> str:
    """Return the formula of a special value's bin, a narrow interval within another."""
    cell = formulas.cell(name)
    number = formulas.as_written(name)
    bin_of_interval = line.bin_of_code[1:]
    n_bins = len(line.offsets)
    formula = otherwise
    for special_bin in range(n_bins - len(line.special), n_bins):
        intervals = [k for k, its_bin in enumerate(bin_of_interval) if its_bin == special_bin]
        low = edges[intervals[0] - 1]
        high = edges[intervals[-1]]
        is_inside = f"IF(ISNUMBER({cell}),AND({number}>{low!r},{number}<={high!r}))"
        formula = f"IF({is_inside},{special_bin},{formula})"
    return formula


def _number_bin(
    formulas: Formulas, name: str, first_row: int, n_edges: int, predictor: Predictor
) -> str:
    """Return the formula of a number's bin. It gives 0 for a gap, and #N/A for any other text."""
    cell = formulas.cell(name)
    gap_texts = number_format(predictor, name).gaps
    literals = ",".join('"' + text.replace('"', '""') + '"' for text in gap_texts)
    gap_tests = [f'TRIM({cell}&"")={{{literals}}}']
    gap_tests += [f"{cell}={gap!r}" for gap in gap_numbers(predictor)]
    edges_under = "0"
    if n_edges:
        edges = f"Card!$H${first_row}:$H${first_row + n_edges - 1}"
        edges_under = f"SUMPRODUCT(--({edges}<{formulas.as_written(name)}))"
    return f"IF({nested('OR', gap_tests)},0,IF(ISNUMBER({cell}),1+{edges_under},NA()))"


def _check_zones(predictor: Predictor) -> None:
    """Refuse a card that reads times with a zone."""
    for name in predictor.needed:
        if not number_format(predictor, name).moments & {"day", "local"}:
            raise MinriskError(
                f"Column {quote(name)} had a time zone in training, and a workbook's cells have "
                "none. Train on times without a zone, or export as .sql or .onnx."
            )


def _check_size(formulas: Formulas) -> None:
    """Refuse a card that needs more columns, or a longer formula, than Excel allows."""
    longest_row = "9" * _MOST_ROW_DIGITS
    lengths = [len(column.formula.replace(ROW, longest_row)) for column in formulas.columns]
    longest = max(lengths) + _EMPTY_TEST_CHARACTERS
    width = len(formulas.inputs) + len(formulas.columns)
    if longest > _MOST_FORMULA_CHARACTERS or width > MOST_SHEET_COLUMNS:
        raise MinriskError(
            f"This scorecard is too large for Excel: it needs {width:,} columns, and a formula of "
            f"{longest:,} characters. Train on fewer columns, or export it as .sql or .onnx."
        )


def _write_score_sheet(
    book: Workbook, sheet: Worksheet, formulas: Formulas, n_visible: int
) -> None:
    """Write the headings and the formulas.

    Of the formulas' columns, the first `n_visible` are shown, which end with the two probabilities.
    So is the last one, the prediction. Those between are the steps of the choice.
    """
    n_inputs = len(formulas.inputs)
    first_hidden = n_inputs + n_visible
    last = n_inputs + len(formulas.columns) - 1
    headings = [column.heading for column in formulas.columns]
    sheet.write_row(0, 0, formulas.inputs, book.add_format({"bold": True, "bg_color": "#fdf3d7"}))
    sheet.write_row(0, n_inputs, headings, book.add_format({"bold": True}))
    sheet.set_column(0, last, 16)
    percentage = book.add_format({"num_format": "0.0%"})
    sheet.set_column(first_hidden - 2, first_hidden - 1, 12, percentage)
    sheet.set_column(first_hidden, last - 1, options={"hidden": True})
    sheet.freeze_panes(1, 0)

    is_empty = f"COUNTA($A{ROW}:${xl_col_to_name(n_inputs - 1)}{ROW})=0"
    for row in range(1, SCORED_ROWS + 1):
        for position, column in enumerate(formulas.columns, n_inputs):
            formula = f'=IF({is_empty},"",{column.formula})'.replace(ROW, str(row + 1))
            sheet.write_formula(row, position, formula, value="")
