"""`minrisk export`: the whole decision as SQL, ONNX or a workbook."""

from pathlib import Path
from typing import Any

import click

from minrisk.base.files.kinds import EXPORT
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, flag
from minrisk.cli.output import listener, show
from minrisk.cli.outputs import check_output


@click.command()
@click.argument("model_file", metavar="MODEL", type=FILE)
@flag("-o --output", "A .sql or .onnx file, or for a scorecard .xlsx.", FILE, required=True)
@flag("--database", "For SQL.", ["duckdb", "postgresql", "sqlite"])
@flag("--table NAME", "For SQL: the table or view to read, or SCHEMA.NAME.")
@flag("--keep COLUMN", "For SQL: also select this column.", multiple=True)
@shared.force_option
@shared.json_option
def export(model_file: Path, output: Path, as_json: bool, **flags: Any) -> None:
    """Write MODEL's whole decision for a database, an ONNX runtime or a spreadsheet.

    \b
    Example:
      minrisk export loans.minrisk -o loans.sql --database postgresql --table applications
    """
    from minrisk.output.export.exporting import export_file
    from minrisk.predictor.storage.model_file import load

    check_output(output, EXPORT, model_file, force=flags["force"])
    export_file(load(model_file), output, notify=listener().notify, **flags)
    size = output.stat().st_size
    show({"output": str(output), "bytes": size}, as_json, f"Wrote {output}, of {size:,} bytes.")
