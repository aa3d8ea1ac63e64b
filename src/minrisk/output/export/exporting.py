"""Export: the whole decision, for a database, an ONNX runtime or a spreadsheet."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import EXPORT
from minrisk.base.files.writing import replacing
from minrisk.base.notices import Notice, Notify
from minrisk.predictor.predictor import Predictor


def require_extra(name: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MinriskError(
            f"This needs the extra {name!r}. Install minrisk again with [{name}] after its path or "
            f"wheel. In a clone, that is: pip install '.[{name}]'"
        )


def sql_of(
    predictor: Predictor, database: str, table: str, keep: Sequence[str], notify: Notify
) -> str:
    from minrisk.output.export.sql_statement import to_sql

    statement = to_sql(predictor, database, table, keep)
    _tell_limits(predictor, "NULL", notify)
    return statement


def onnx_of(predictor: Predictor, notify: Notify) -> Any:
    require_extra("onnx", "onnx")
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
    """In the format that the path's ending names."""
    if (ending := path.suffix.lower()) not in (".sql", ".onnx", ".xlsx"):
        raise MinriskError(f"Cannot export to {path.name}. End the name in .sql, .onnx or .xlsx.")
    if ending != ".sql" and (database or table or keep):
        raise MinriskError("--database, --table and --keep are for a .sql file. Leave them out.")
    with replacing(path, EXPORT, force=force) as stream:
        if ending == ".xlsx":
            from minrisk.output.export.card_workbook import write_card

            write_card(predictor, stream)
        elif ending == ".onnx":
            stream.write(onnx_of(predictor, notify).SerializeToString())
        elif database and table:
            stream.write(sql_of(predictor, database, table, keep, notify).encode())
        else:
            raise MinriskError(
                "A statement is for one database and table. Give --database and --table."
            )


def _tell_limits(predictor: Predictor, gap: str, notify: Notify) -> None:
    if predictor.model.plan.recipe.model in ("tan", "lda", "qda"):
        notify(Notice("export-gaps", gap=gap))
