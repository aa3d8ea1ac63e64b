"""Write the steps of a decision as the formulas of one row of a spreadsheet."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from minrisk.output.export.cell_formats import SPACES, UNREADABLE_CODE, NumberFormat, Spellings
from minrisk.output.export.program import Operand, Operation, Value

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
