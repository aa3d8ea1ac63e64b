"""Export: the whole decision, for a database, an ONNX runtime or a spreadsheet."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from minrisk.base.errors import MinriskError
from minrisk.base.files.kinds import EXPORT
from minrisk.base.files.writing import replacing
from minrisk.base.notices import Notice, Notify
from minrisk.predictor.storage.model_file import Saved


def require_extra(name: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MinriskError(
            f"This needs the extra {name!r}. Install minrisk again with [{name}] after its path or "
            f"wheel. In a clone, that is: pip install '.[{name}]'"
        )


def sql_of(saved: Saved, database: str, table: str, keep: Sequence[str], notify: Notify) -> str:
    from minrisk.output.export.sql import to_sql

    statement = to_sql(saved, database, table, keep)
    _tell_limits(saved, "NULL", notify)
    return statement


def onnx_of(saved: Saved, notify: Notify) -> Any:
    require_extra("onnx", "onnx")
    from minrisk.output.export.onnx_graph import to_onnx

    graph = to_onnx(saved)
    _tell_limits(saved, "NaN", notify)
    return graph


def export_file(
    saved: Saved,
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

            write_card(saved, stream)
        elif ending == ".onnx":
            stream.write(onnx_of(saved, notify).SerializeToString())
        elif database and table:
            stream.write(sql_of(saved, database, table, keep, notify).encode())
        else:
            raise MinriskError(
                "A statement is for one database and table. Give --database and --table."
            )


def _tell_limits(saved: Saved, gap: str, notify: Notify) -> None:
    if saved.model.plan.recipe.model in ("tan", "lda", "qda"):
        notify(Notice("export-gaps", gap=gap))
