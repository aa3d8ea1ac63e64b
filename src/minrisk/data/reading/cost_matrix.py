"""Read a file of costs, which has a row for each true class and a column for each action."""

import re
from pathlib import Path
from string import Formatter

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import Sentence, refusal, sentence_of
from minrisk.base.notice_templates import NOTICE_TEMPLATES
from minrisk.base.notices import Notice, Notify, notice_sentence
from minrisk.data.reading.cells import is_filler, open_cells
from minrisk.data.reading.dialect import DecimalMark, Dialect, Expected
from minrisk.data.reading.targets import plain_floats
from minrisk.data.reading.values.gaps import stripped, without_gaps
from minrisk.data.reading.values.reader import ValueReader

# A column's name, with or without quotes, or in the group a number that has a decimal mark.
_NAME_OR_NUMBER = re.compile(r""""[^"]*"|'[^']*'|[^\W\d][\w. ]*|(\d+[.,][\d.,]+)""")
_ACTION_HEADINGS = ("action", "decision", "decided", "predicted", "prediction")
_LAYOUT = "Give a row for each true class, and a column of costs for each action."


def read_cost_matrix(
    path: Path, decimal: DecimalMark | None, notify: Notify
) -> list[tuple[str, str, float | str]]:
    """Return each true class, action and cost. A cost that is not a number is left as text."""
    table, reader = _read_cells(path, decimal, notify)
    first, *actions = (column for column in table if not is_filler(column))
    if first.name.casefold() in _ACTION_HEADINGS:
        raise MinriskError(
            f"The first column of {path} is {quote(first.name)}, so the matrix seems turned. "
            + _LAYOUT
        )
    if not actions:
        raise MinriskError(f"{path} has only one column. Add a column of costs for each action.")

    true_classes = stripped(first.cast(pl.String))
    entries = []
    for action in actions:
        if any(re.search(r"\d\s*%", str(cell)) for cell in action):
            raise MinriskError(
                f"{path} has a percentage under {quote(action.name)}. Give costs as plain "
                "numbers, such as 0.5 for 50%."
            )
        written = without_gaps(action.cast(pl.String), None, numbers=True)
        for true_class, cell, number in zip(true_classes, written, plain_floats(action, reader)):
            if true_class is None or (number is None and not cell):
                raise MinriskError(
                    f"{path} has no cost for {quote(true_class)} under {quote(action.name)}. "
                    + _LAYOUT
                )
            cost = _with_decimal_points(cell, reader) if number is None else number
            entries.append((str(true_class), action.name, cost))
    return entries


def _read_cells(
    path: Path, decimal: DecimalMark | None, notify: Notify
) -> tuple[pl.DataFrame, ValueReader]:
    """Return the cells as written. A message that advises an option says that none holds here."""

    def notify_with_advice(notice: Notice) -> None:
        if _names_other_options(NOTICE_TEMPLATES[notice.code]):
            notice = Notice("cost-matrix", about=notice_sentence(notice))
        notify(notice)

    given = Dialect(decimal=decimal)
    try:
        cells = open_cells(path, given, notify_with_advice, Expected(header=True), every_row=True)
        return cells.whole(cells.columns), cells.reader
    except MinriskError as error:
        about: Sentence = sentence_of(error)
        if _names_other_options(about.template):
            raise refusal(NOTICE_TEMPLATES["cost-matrix"], about=about) from None
        raise


def _names_other_options(template: str) -> bool:
    """Return whether a message's template has a field for any option but the decimal mark."""
    fields = [field for _, field, _, _ in Formatter().parse(template) if field]
    return any(field.startswith("--") and not field.startswith("--decimal") for field in fields)


def _with_decimal_points(formula: str, reader: ValueReader) -> str:
    """Return a formula with decimal points, where the file may write its numbers with commas."""
    if reader.dialect.decimal != "," and reader.dialect.separator != ";":
        return formula

    def rewritten(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        number = plain_floats(pl.Series(formula, [found[1]]), reader)[0]
        return found[0] if number is None else repr(number)

    return _NAME_OR_NUMBER.sub(rewritten, formula)
