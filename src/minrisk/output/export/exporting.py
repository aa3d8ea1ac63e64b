"""Export the whole decision, for a database, an ONNX runtime or a spreadsheet.

Each format's module is imported when it is asked for, as its library is slow to import or optional.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from minrisk.base.errors import MinriskError
from minrisk.base.extras import require_extra
from minrisk.base.files.file_kinds import EXPORT
from minrisk.base.files.writing import replacing
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.decisions.costs import cost_columns
from minrisk.predictor.predictor import Predictor

if TYPE_CHECKING:
    import onnx

# The models that sum out or integrate out a gap, which no export can.
_MARGINALISING_MODELS = "tan", "lda", "qda"


def sql_of(
    predictor: Predictor, database: str, table: str, keep: Sequence[str], notify: Notify
) -> str:
    """Return the decision as one SELECT from the table, with the columns in `keep`."""
    from minrisk.output.export.sql_statement import to_sql

    predictor.model.native("export")
    statement = to_sql(predictor, database, table, keep)
    _tell_limits(predictor, "NULL", notify)
    if styled := _styled_columns(predictor):
        notify(Notice("export-types", *styled))
    return statement


def onnx_of(predictor: Predictor, notify: Notify) -> onnx.ModelProto:
    """Return the decision as an ONNX graph."""
    predictor.model.native("export")
    require_extra("An ONNX export", "onnx", "onnx")
    from minrisk.output.export.onnx_graph import to_onnx

    graph = to_onnx(predictor)
    _tell_limits(predictor, "NaN", notify)
    return graph


def export_file(
    predictor: Predictor,
    path: Path,
    database: str | None,
    table: str | None,
    keep: Sequence[str],
    notify: Notify,
    *,
    force: bool,
) -> None:
    """Write the decision to a file, in the format that the path's ending names."""
    predictor.model.native("export")
    ending = path.suffix.lower()
    if ending not in (".sql", ".onnx", ".xlsx"):
        raise MinriskError(f"Cannot export to {path.name}. End the name in .sql, .onnx or .xlsx.")
    if ending != ".sql" and (database or table or keep):
        raise refusal("{--database}, {--table} and {--keep} are for a .sql file. Leave them out.")
    with replacing(path, EXPORT, force=force) as stream:
        if ending == ".xlsx":
            from minrisk.output.export.card_workbook import write_card

            write_card(predictor, stream)
        elif ending == ".onnx":
            stream.write(onnx_of(predictor, notify).SerializeToString())
        elif database and table:
            stream.write(sql_of(predictor, database, table, keep, notify).encode())
        else:
            raise refusal(
                "An SQL export needs a database and a table. Give {--database} and {--table}."
            )


def _styled_columns(predictor: Predictor) -> list[str]:
    """Return the needed columns that training had as text which SQL cannot read as values."""
    formats = predictor.reading.column_formats if predictor.reading else {}
    styled = {name for name, each in formats.items() if each.is_styled or each.unit}
    read = [*predictor.needed, *cost_columns(predictor.costs)]
    return [name for name in dict.fromkeys(read) if name in styled]


def _tell_limits(predictor: Predictor, gap: str, notify: Notify) -> None:
    """Give a notice if rows with gaps get no decision. `gap` is what the format gives them."""
    if predictor.model.plan.recipe.model in _MARGINALISING_MODELS:
        notify(Notice("export-gaps", gap=gap))
