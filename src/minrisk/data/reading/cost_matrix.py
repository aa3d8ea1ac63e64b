"""A file of costs: a row for each true class, and a column for each action."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import Sentence, refusal, sentence_of
from minrisk.base.notice_templates import NOTICE_TEMPLATES
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.cells import is_filler, open_cells
from minrisk.data.reading.dialect import DecimalMark, Dialect, Expected
from minrisk.data.reading.targets import plain_floats
from minrisk.data.reading.values.gaps import stripped, without_gaps
from minrisk.data.reading.values.reader import ValueReader

_NAME_OR_NUMBER = re.compile(r""""[^"]*"|'[^']*'|[^\W\d][\w. ]*|(\d+[.,][\d.,]+)""")
_ACTION_HEADINGS = ("action", "decision", "decided", "predicted", "prediction")


def read_cost_matrix(
    path: Path, decimal: DecimalMark | None, notify: Notify
) -> list[tuple[str, str, float | str]]:
    """Each true class, action and cost. A cost that is no number is left as text."""

    def with_advice(notice: Notice) -> None:
        about = notice._sentence
        notify(Notice("cost-matrix", about=about) if _names_other_options(about) else notice)

    try:
        given, expected = Dialect(decimal=decimal), Expected(header=True)
        cells = open_cells(path, given, with_advice, expected, every_row=True)
        columns = cells.whole(cells.columns)
    except MinriskError as error:
        if _names_other_options(about := sentence_of(error)):
            raise refusal(NOTICE_TEMPLATES["cost-matrix"], about=about) from None
        raise
    reader = replace(cells.reader.quietly(), usual_dates=())
    first, *actions = (c for c in columns if not is_filler(c))
    if first.name.casefold() in _ACTION_HEADINGS:
        raise MinriskError(
            f"The first column of {path} is {quote(first.name)}, so the matrix seems turned. "
            "Give a row for each true class, and a column of costs for each action."
        )
    found = []
    for action in actions:
        if any(re.search(r"\d\s*%", str(cell)) for cell in action):
            raise MinriskError(
                f"{path} has a percentage under {quote(action.name)}. Give costs as plain "
                "numbers, such as 0.5 for 50%."
            )
        written = without_gaps(action.cast(str), None, numbers=True)
        for true, cell, number in zip(
            stripped(first.cast(str)), written, plain_floats(action, reader)
        ):
            amount = cell and _with_points(cell, reader) if number is None else number
            if true is None or amount in (None, ""):
                raise MinriskError(
                    f"{path} has no cost for {quote(true)} under {quote(action.name)}. "
                    "Give a row for each true class, and a column of costs for each action."
                )
            found.append((str(true), action.name, amount))
    if not found:
        raise MinriskError(f"{path} has only one column. Add a column of costs for each action.")
    return found


def _with_points(amount: str, reader: ValueReader) -> str:
    """The numbers in a sum are written as the file's others are."""

    def plain(found: re.Match[str]) -> str:
        number = found[1] and plain_floats(pl.Series(amount, [found[1]]), reader)[0]
        return found[0] if number is None else repr(number)

    has_commas = reader.dialect.decimal == "," or reader.dialect.separator == ";"
    return _NAME_OR_NUMBER.sub(plain, amount) if has_commas else amount


def _names_other_options(sentence: Sentence) -> bool:
    return sentence.template.count("{--") > sentence.template.count("{--decimal")
