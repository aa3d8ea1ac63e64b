"""A scorecard as a workbook: the card, and a sheet whose formulas score the rows pasted into it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import BinaryIO, NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.models.scorecard.card import (
    Card,
    CardDescription,
    Line,
    card_of,
    describe_card,
    scale_edges,
)
from minrisk.models.terms import axes_of
from minrisk.models.transforms.bins import Edges
from minrisk.output.export.cell_formats import (
    SPACES,
    UNREADABLE_CODE,
    NumberFormat,
    Spellings,
    gap_numbers,
    number_format,
    spellings_of,
)
from minrisk.output.export.program import Operand, Operation, Value
from minrisk.output.export.table_file import MOST_SHEET_COLUMNS, text_only_sheet
from minrisk.output.export.translation import choice
from minrisk.predictor.predictor import Predictor

# Stands for the row's number in a formula, until that is written into a row.
ROW = "\0"
# Excel's number for the 1st of January 1970.
EXCEL_1970 = 25_569
# Each column of the card has this many in the sheet `Spellings`: keys, marks, and an empty one.
LIST_COLUMNS = 3
# One of Excel's functions takes at most this many arguments.
_MOST_ARGUMENTS = 255
_OPERATIONS: dict[Operation, str] = {
    "add": "({0}+{1})",
    "subtract": "({0}-{1})",
    "multiply": "({0}*{1})",
    "divide": "({0}/{1})",
    "abs": "ABS({0})",
    "at_most": "{0}<={1}",
    "where": "IF({0},{1},{2})",
    "is_gap": "ISERROR({0})",
}
# The spaces that a formula turns into plain ones. A text with any other is unreadable.
_USUAL_SPACES = "\t\n\r\xa0\u202f\u3000"
# LOWER may make a plain i of this letter, and `predict` does not.
_DOTTED_I = "\u0130"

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


class FormulaColumn(NamedTuple):
    """A column of the scoring sheet, whose formula has `ROW` in place of the row's number."""

    heading: str
    formula: str


class Formulas:
    """The `Arithmetic` whose values are formulas, and in which a gap is the error #N/A.

    Attributes:
        inputs: The names of the sheet's first columns, into which rows are pasted.
        columns: The columns after those, one for each named value.
    """

    def __init__(self, inputs: list[str], percents: Collection[str]) -> None:
        """Start a sheet. `percents` are the inputs whose numbers had a percent sign in training."""
        self.inputs = inputs
        self.columns: list[FormulaColumn] = []
        self._percents = percents

    def cell(self, column: str) -> str:
        """Return the reference to an input's cell."""
        return f"${xl_col_to_name(self.inputs.index(column))}{ROW}"

    def as_written(self, column: str) -> str:
        """Return the cell's number. A sheet stores as 0.12 the 12% that training read as 12."""
        cell = self.cell(column)
        if column not in self._percents:
            return cell
        return f'IF(LEFT(CELL("format",{cell}))="P",ROUND({cell}*100,10),{cell})'

    def apply(self, operation: Operation, *operands: Operand) -> Value:
        """Return the formula of an operation."""
        codes = [_code_of(operand) for operand in operands]
        if operation == "sum":
            return Value(self, nested("SUM", codes))
        if operation == "least":
            return Value(self, nested("MIN", codes))
        return Value(self, _OPERATIONS[operation].format(*codes))

    def named(self, value: Value, hint: str) -> Value:
        """Give the value a column under the heading `hint`, and return the reference to it."""
        return self.add_column(hint, value.code)

    def add_column(self, heading: str, formula: str) -> Value:
        """Add a column after the others, and return the reference to its cell."""
        position = len(self.inputs) + len(self.columns)
        self.columns.append(FormulaColumn(heading, formula))
        return Value(self, f"${xl_col_to_name(position)}{ROW}")

    def number(self, column: str, written: NumberFormat) -> Value:
        """Return an input's number, or its days since 1970. Any text is a gap."""
        number = Value(self, f"IF(ISNUMBER({self.cell(column)}),{self.as_written(column)},NA())")
        return number - EXCEL_1970 if written.is_date else number


def _code_of(operand: Operand) -> str:
    """Return the formula of a value or a constant."""
    if isinstance(operand, Value):
        return operand.code
    return "NA()" if math.isnan(operand) else repr(float(operand))


def nested(function: str, arguments: list[str]) -> str:
    """Return a call of SUM, MIN or OR, as calls within a call if there are too many arguments."""
    if len(arguments) > _MOST_ARGUMENTS:
        starts = range(0, len(arguments), _MOST_ARGUMENTS)
        runs = (arguments[start : start + _MOST_ARGUMENTS] for start in starts)
        return nested(function, [nested(function, run) for run in runs])
    return f"{function}({','.join(arguments)})"


def level_bin(
    sheet: Worksheet, number: int, cell: str, spellings: Spellings, bin_of_code: Sequence[int]
) -> str:
    """Write the lists for the `number`th column of the card, and return the formula of its bin.

    Texts are found by EXACT, as a look-up would take * and ? for patterns. LOWER and TRIM give the
    normal form of most texts. Any other gets #N/A unless it is listed.
    """
    lists = _Lists(sheet, LIST_COLUMNS * number, bin_of_code)
    text = f'{cell}&""'
    form = text
    for space in _USUAL_SPACES:
        form = f'SUBSTITUTE({form},_xlfn.UNICHAR({ord(space)})," ")'
    form = f"LOWER(TRIM({form}))"
    lowered = {letter.lower(): fold for letter, fold in spellings.cases.items()}
    for letter, fold in lowered.items():
        if letter != fold:  # such as the final sigma
            form = f'SUBSTITUTE({form},"{letter}","{fold}")'

    # Each look-up is put around those that it overrules, so the last resort comes first.
    unseen_bin = str(bin_of_code[spellings.unseen])
    found = unseen_bin
    rare_spaces = set(SPACES) - {" ", *_USUAL_SPACES}
    doubtful = lists.range_of(sorted({*spellings.doubtful, *rare_spaces}))
    is_doubtful = f"SUMPRODUCT(--ISNUMBER(FIND({doubtful},{text})))>0"
    if spellings.has_numerals:  # such as 007 or 1.0
        digits = f'SUBSTITUTE(SUBSTITUTE({form},",",""),".","")'
        is_padded = f'OR(LEFT({form})="0",LEN({digits})<LEN({form}))'
        found = f"IF(AND(ISNUMBER(VALUE({digits})),{is_padded}),NA(),{found})"
    found = f"IF({is_doubtful},NA(),{found})"
    found = lists.by_text(form, spellings.loose, otherwise=found)
    found = f'IF(ISNUMBER(FIND("{_DOTTED_I}",{text})),NA(),{found})'
    found = lists.by_text(text, {**spellings.levels, **spellings.exact}, otherwise=found)
    if spellings.numbers:
        by_number = lists.by_number(cell, spellings.numbers, otherwise=unseen_bin)
        found = f"IF(ISNUMBER({cell}),{by_number},{found})"
    return found


class _Lists:
    """Two columns of the sheet `Spellings`: keys, and the *mark* of each.

    A mark is 1 + the key's bin, or -1 if it is unreadable. So the sum of the marks of the keys
    that match a cell is 0 if none does.
    """

    def __init__(self, sheet: Worksheet, column: int, bin_of_code: Sequence[int]) -> None:
        self._sheet = sheet
        self._column = column
        self._bin_of_code = bin_of_code
        self._rows = 0

    def range_of(self, keys: Sequence[object]) -> str:
        """Write the keys under those that are there, and return their range."""
        reference = self._write(self._column, keys)
        self._rows += len(keys)
        return reference

    def by_text(self, text: str, codes: Mapping[str, int], otherwise: str) -> str:
        """Return the formula of a text's bin. Brackets keep an empty key from being no cell."""
        keys = [f"[{key}]" for key in codes]
        return self._looked_up(f'EXACT({{keys}},"["&{text}&"]")', keys, codes.values(), otherwise)

    def by_number(self, number: str, codes: Mapping[float, int], otherwise: str) -> str:
        """Return the formula of a number's bin."""
        return self._looked_up(f"({{keys}}={number})", list(codes), codes.values(), otherwise)

    def _looked_up(
        self, test: str, keys: Sequence[object], codes: Collection[int], otherwise: str
    ) -> str:
        """Write the keys, and return the formula of the bin of the one that passes the test."""
        if not keys:
            return otherwise
        marks = [-1 if code == UNREADABLE_CODE else self._bin_of_code[code] + 1 for code in codes]
        values = self._write(self._column + 1, marks)
        mark = f"SUMPRODUCT({test.replace('{keys}', self.range_of(keys))}*{values})"
        return f"CHOOSE(SIGN({mark})+2,NA(),{otherwise},{mark}-1)"

    def _write(self, column: int, cells: Sequence[object]) -> str:
        """Write the cells into the column's first free rows, and return their range."""
        self._sheet.write_column(self._rows, column, cells)
        letters = xl_col_to_name(column)
        return f"Spellings!${letters}${self._rows + 1}:${letters}${self._rows + len(cells)}"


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
        "and this many more double them": scale.double,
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
