"""A scorecard as a workbook: the card, and a sheet whose formulas score the rows pasted into it."""

from typing import Any, BinaryIO

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.data.reading.values.gaps import FORMULA_GAPS
from minrisk.models.scorecard.card import Card, Line, card_of
from minrisk.models.scorecard.card_description import describe_card, scale_edges
from minrisk.models.terms import axes_of
from minrisk.models.transforms.bins import Edges
from minrisk.output.export.cell_formats import gap_numbers, number_format, spellings_of
from minrisk.output.export.program import Value
from minrisk.output.export.sheet_formulas import EXCEL_1970, ROW, Formulas, level_bin, nested
from minrisk.output.export.translation import choice
from minrisk.predictor.predictor import Predictor

SCORED_ROWS = 1000
_MOST_FORMULA_CHARACTERS, _MOST_COLUMNS = 8192, 16_384  # Excel's limits


def write_card(predictor: Predictor, stream: BinaryIO) -> None:
    model = predictor.model
    if not (card := card_of(model.densities)) or not (
        described := describe_card(model, predictor.dates)
    ):
        raise refusal(
            "Only a scorecard fits a workbook. Train with {--model scorecard}, or export SQL."
        )
    _check_zones(predictor)
    with Workbook(stream, {"in_memory": True}) as book:
        shown, scoring, lists = map(book.add_worksheet, ("Card", "Score", "Spellings"))
        for sheet in shown, scoring, lists:  # `write` would make formulas and links of text
            sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
        starts = _write_bins(book, shown, card, described, predictor)
        percents = (predictor.reading and predictor.reading.percents) or ()
        formulas, points = Formulas(list(predictor.needed), percents), []
        for number, (axis, line) in enumerate(zip(axes_of(card.factor.coding), card.factor.lines)):
            name = model.plan.name_of(axis.column)
            if axis.edges is None:
                found = level_bin(
                    lists,
                    number,
                    formulas.cell(name),
                    spellings_of(predictor, axis),
                    line.bin_of_code,
                )
            else:
                edges = scale_edges(axis.edges, line)
                found = _number_bin(formulas, name, starts[name], len(edges), predictor)
                found = _special_bin(formulas, name, axis.edges, line, found)
            # A gap's bin is listed last.
            bins, count = (
                f"Card!$C${starts[name]}:$C${starts[name] + len(line.offsets) - 1}",
                len(line.offsets),
            )
            points.append(
                Value(formulas, f"INDEX({bins},MOD({found}-1,{count})+1)").named(f"points_{name}")
            )
        total = Value(formulas, f"Card!$C$3+SUM({points[0].code}:{points[-1].code})").named(
            "points"
        )
        risk = f"1/(1+Card!$C$5*2^(({total.code}-Card!$C$4)/Card!$C$6))"
        p = [Value(formulas, risk if k == card.factor.positive else f"1-{risk}") for k in (0, 1)]
        p = [each.named(f"p_{label}") for each, label in zip(p, model.classes)]
        visible = len(formulas.columns)
        choices, position = choice(formulas, predictor, p)
        lists.write_column(0, 3 * len(points), list(choices))
        column = xl_col_to_name(3 * len(points))
        Value(
            formulas, f"INDEX(Spellings!${column}$1:${column}${len(choices)},{position.code}+1)"
        ).named("prediction")
        _check_size(formulas)
        _write_formulas(book, scoring, formulas, visible)


def _write_bins(
    book: Any, sheet: Any, card: Card, described: dict[str, Any], predictor: Predictor
) -> dict[str, int]:
    """Each column's first row, counting from 1."""
    bold, rate, fixed = map(
        book.add_format, ({"bold": True}, {"num_format": "0.0%"}, {"num_format": "0.000"})
    )
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    sheet.write(
        0, 0, f"Scorecard: the more points, the less likely is {described['positive']}", bold
    )
    sheet.write(
        1, 0, f"Paste up to {SCORED_ROWS:,} rows into Score. For more, fill its formulas down."
    )
    facts = (
        "Base points",
        "These points",
        "are these odds to 1 against",
        "and so many more double them",
    )
    sheet.write_column(2, 1, facts)
    sheet.write_column(2, 2, [card.base, *described["scale"].values()])
    headings = (
        "Column",
        "Bin",
        "Points",
        "Rows",
        "Rate",
        "Weight of evidence",
        "Information value",
        "Up to",
    )
    sheet.write_row(7, 0, headings, bold)
    for columns, width, style in (
        ("A:A", 28, None),
        ("B:B", 50, None),
        ("C:H", 18, None),
        ("E:E", 10, rate),
        ("F:G", 18, fixed),
    ):
        sheet.set_column(columns, width, style)
    edges = {
        predictor.model.plan.name_of(axis.column): scale_edges(axis.edges or (), line)
        for axis, line in zip(axes_of(card.factor.coding), card.factor.lines)
    }
    starts, row = {}, 8
    for column in described["columns"]:
        starts[name := column["name"]], is_date = row + 1, column["name"] in predictor.dates
        sheet.write(row, 0, name, bold)
        sheet.write(row, 6, column["information_value"])
        sheet.write_column(
            row, 7, np.add(edges[name], EXCEL_1970 * is_date).tolist(), day if is_date else None
        )
        for each in column["bins"]:
            sheet.write_row(
                row,
                1,
                [each[key] for key in ("bin", "points", "rows", "rate", "weight_of_evidence")],
            )
            row += 1
    return starts


def _special_bin(formulas: Formulas, name: str, edges: Edges, line: Line, otherwise: str) -> str:
    """A special code has a narrow interval of its own, whatever bin lies around it."""
    cell, number = formulas.cell(name), formulas.as_written(name)
    bins, found = line.bin_of_code[1:], otherwise
    for own in range(len(line.offsets) - len(line.special), len(line.offsets)):
        held = [k for k, each in enumerate(bins) if each == own]
        low, high = edges[held[0] - 1], edges[held[-1]]
        found = f"IF(IF(ISNUMBER({cell}),AND({number}>{low!r},{number}<={high!r})),{own},{found})"
    return found


def _number_bin(formulas: Formulas, name: str, start: int, edges: int, predictor: Predictor) -> str:
    """Text that means no gap gives #N/A."""
    cell, number = formulas.cell(name), formulas.as_written(name)
    given = predictor.reading and predictor.reading.missing
    gaps = ",".join('"' + text.replace('"', '""') + '"' for text in ["", *(given or FORMULA_GAPS)])
    under = f"SUMPRODUCT(--(Card!$H${start}:$H${start + edges - 1}<{number}))" if edges else "0"
    tests = [f'TRIM({cell}&"")={{{gaps}}}', *(f"{cell}={gap!r}" for gap in gap_numbers(predictor))]
    return f"IF({nested('OR', tests)},0,IF(ISNUMBER({cell}),1+{under},NA()))"


def _check_zones(predictor: Predictor) -> None:
    for name in predictor.needed:
        if not number_format(predictor, name).moments & {"day", "local"}:
            raise MinriskError(
                f"Column {quote(name)} had a time zone in training, and a workbook's cells have "
                "none. Train on times without a zone, or export as .sql or .onnx."
            )


def _check_size(formulas: Formulas) -> None:
    margin = 100  # for the test for an empty row, and for the digits of the row's number
    longest = max(len(text) + 6 * text.count(ROW) for _, text in formulas.columns) + margin
    width = len(formulas.inputs) + len(formulas.columns)
    if longest > _MOST_FORMULA_CHARACTERS or width > _MOST_COLUMNS:
        raise MinriskError(
            f"This scorecard is too large for Excel: it needs {width:,} columns, and a formula of "
            f"{longest:,} characters. Train on fewer columns, or export it as .sql or .onnx."
        )


def _write_formulas(book: Any, sheet: Any, formulas: Formulas, visible: int) -> None:
    first, count = len(formulas.inputs), len(formulas.columns)
    sheet.write_row(0, 0, formulas.inputs, book.add_format({"bold": True, "bg_color": "#fdf3d7"}))
    sheet.write_row(
        0, first, [name for name, _ in formulas.columns], book.add_format({"bold": True})
    )
    sheet.set_column(0, first + count - 1, 16)
    sheet.set_column(
        first + visible - 2, first + visible - 1, 12, book.add_format({"num_format": "0.0%"})
    )
    sheet.set_column(first + visible, first + count - 2, options={"hidden": True})
    sheet.freeze_panes(1, 0)
    is_empty = f"COUNTA($A{ROW}:${xl_col_to_name(first - 1)}{ROW})=0"
    for row in range(1, SCORED_ROWS + 1):
        for k, (_, formula) in enumerate(formulas.columns):
            text = f'=IF({is_empty},"",{formula})'.replace(ROW, str(row + 1))
            sheet.write_formula(row, first + k, text, None, "")
