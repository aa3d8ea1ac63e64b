"""A program as the formulas of one row of a spreadsheet."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from xlsxwriter.utility import xl_col_to_name

from minrisk.output.export.cell_formats import SPACES, UNREADABLE_CODE, NumberFormat, Spellings
from minrisk.output.export.program import Operand, Value

ROW = "\0"  # stands for the row's number in a formula
EXCEL_1970 = 25_569
_MOST_ARGUMENTS = 255  # of one of Excel's functions
_OPERATIONS = {
    "add": "({0}+{1})",
    "subtract": "({0}-{1})",
    "multiply": "({0}*{1})",
    "divide": "({0}/{1})",
    "abs": "ABS({0})",
    "at_most": "{0}<={1}",
    "where": "IF({0},{1},{2})",
    "is_gap": "ISERROR({0})",
}
_USUAL_SPACES = "\t\n\r\xa0\u202f\u3000"
_DOTTED_I = "\u0130"  # LOWER may make a plain i of it, and `predict` does not


class Formulas:
    """The columns of the scoring sheet: those to paste into, then one for each named value.

    `percents` are the columns whose numbers had a percent sign in training.
    """

    def __init__(self, inputs: list[str], percents: Collection[str]) -> None:
        self.inputs, self.columns = inputs, list[tuple[str, str]]()
        self._percents = percents

    def cell(self, column: str) -> str:
        return f"${xl_col_to_name(self.inputs.index(column))}{ROW}"

    def as_written(self, column: str) -> str:
        """Return the cell's number. A sheet stores as 0.12 the 12% that training read as 12."""
        cell = self.cell(column)
        if column not in self._percents:
            return cell
        return f'IF(LEFT(CELL("format",{cell}))="P",ROUND({cell}*100,10),{cell})'

    def apply(self, operation: str, *operands: Operand) -> Value:
        texts = [
            x.code if isinstance(x, Value) else "NA()" if x != x else repr(float(x))
            for x in operands
        ]
        if operation in ("sum", "least"):
            return Value(self, nested("SUM" if operation == "sum" else "MIN", texts))
        return Value(self, _OPERATIONS[operation].format(*texts))

    def named(self, value: Value, hint: str) -> Value:
        self.columns.append((hint, value.code))
        return Value(self, f"${xl_col_to_name(len(self.inputs) + len(self.columns) - 1)}{ROW}")

    def number(self, column: str, written: NumberFormat) -> Value:
        number = f"IF(ISNUMBER({self.cell(column)}),{self.as_written(column)},NA())"
        return Value(self, number) - EXCEL_1970 * written.is_date


def nested(function: str, arguments: list[str]) -> str:
    """Return a call of SUM, MIN or OR, as calls within a call if there are too many arguments."""
    if len(arguments) > _MOST_ARGUMENTS:
        starts = range(0, len(arguments), _MOST_ARGUMENTS)
        runs = (arguments[start : start + _MOST_ARGUMENTS] for start in starts)
        return nested(function, [nested(function, run) for run in runs])
    return f"{function}({','.join(arguments)})"


def level_bin(
    sheet: Any, number: int, cell: str, spellings: Spellings, bin_of_code: Sequence[int]
) -> str:
    """Write the lists for the `number`th column of the card, and return the formula of its bin.

    Texts are found by EXACT, as a look-up would take * and ? for patterns. LOWER and TRIM give the
    normal form of most texts. Any other gets #N/A unless it is listed.
    """
    lists = _Lists(sheet, 3 * number, bin_of_code)
    text = f'{cell}&""'
    form = text
    for space in _USUAL_SPACES:
        form = f'SUBSTITUTE({form},_xlfn.UNICHAR({ord(space)})," ")'
    form = f"LOWER(TRIM({form}))"
    lowered = {letter.lower(): fold for letter, fold in spellings.cases.items()}
    for letter, fold in lowered.items():
        if letter != fold:  # such as the final sigma
            form = f'SUBSTITUTE({form},"{letter}","{fold}")'

    found = str(bin_of_code[spellings.unseen])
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
        by_number = lists.by_number(cell, spellings.numbers, str(bin_of_code[spellings.unseen]))
        found = f"IF(ISNUMBER({cell}),{by_number},{found})"
    return found


class _Lists:
    """Two columns of the sheet `Spellings`: keys, and 1 + the bin of each, or -1 if unreadable."""

    def __init__(self, sheet: Any, column: int, bin_of_code: Sequence[int]) -> None:
        self._sheet, self._column, self._bin_of_code = sheet, column, bin_of_code
        self._rows = 0

    def range_of(self, keys: Sequence[object]) -> str:
        """Write the keys under those that are there, and return their range."""
        reference = self._write(self._column, keys)
        self._rows += len(keys)
        return reference

    def by_text(self, text: str, codes: Mapping[str, int], otherwise: str) -> str:
        keys = [f"[{key}]" for key in codes]
        return self._looked_up(f'EXACT({{keys}},"["&{text}&"]")', keys, codes.values(), otherwise)

    def by_number(self, number: str, codes: Mapping[float, int], otherwise: str) -> str:
        return self._looked_up(f"({{keys}}={number})", list(codes), codes.values(), otherwise)

    def _looked_up(
        self, test: str, keys: Sequence[object], codes: Collection[int], otherwise: str
    ) -> str:
        if not keys:
            return otherwise
        marks = [-1 if code == UNREADABLE_CODE else self._bin_of_code[code] + 1 for code in codes]
        values = self._write(self._column + 1, marks)
        mark = f"SUMPRODUCT({test.replace('{keys}', self.range_of(keys))}*{values})"
        return f"CHOOSE(SIGN({mark})+2,NA(),{otherwise},{mark}-1)"

    def _write(self, column: int, cells: Sequence[object]) -> str:
        self._sheet.write_column(self._rows, column, cells)
        letters = xl_col_to_name(column)
        return f"Spellings!${letters}${self._rows + 1}:${letters}${self._rows + len(cells)}"
