"""`minrisk export` and `minrisk serve`: a model's decisions for other programs."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import click

import minrisk
from minrisk.base.extras import require_extra
from minrisk.base.files.file_kinds import EXPORT
from minrisk.base.files.writing import check_output
from minrisk.cli import options as shared
from minrisk.cli.options import FILE, flag
from minrisk.cli.printing import reporting, show


@click.command()
@click.argument("model_file", metavar="MODEL", type=FILE)
@flag("-o --output", "A .sql or .onnx file, or for a scorecard .xlsx.", FILE, required=True)
@flag("--database", "For SQL.", ["duckdb", "postgresql", "sqlite"])
@flag("--table NAME", "For SQL: the table or view to read, or SCHEMA.NAME.")
@flag("--keep COLUMN", "For SQL: also select this column.", multiple=True)
@shared.force_option
@shared.json_option
def export(model_file: Path, output: Path, force: bool, as_json: bool, **flags: Any) -> None:
    """Write MODEL and its decision rule as SQL, ONNX or an Excel workbook.

    \b
    Example:
      minrisk export loans.minrisk -o loans.sql --database postgresql --table applications
    """
    check_output(output, EXPORT, model_file, force=force)
    with reporting():
        minrisk.Predictor.load(model_file).export(output, force=force, **flags)
    size = output.stat().st_size
    show({"output": str(output), "bytes": size}, as_json, f"Wrote {output}, of {size:,} bytes.")


@click.command()
@click.argument("model_file", metavar="MODEL", type=FILE)
@flag(
    "--host ADDRESS",
    "The address to listen on. Unless it is loopback, set a token in MINRISK_TOKEN.",
    default="127.0.0.1",
)
@flag(
    "--port PORT",
    "The port to listen on. 0 picks a free port.",
    click.IntRange(0, 65535),
    default=8000,
)
@flag("--no-token", "Let anyone who can reach the address use the model.", is_flag=True)
def serve(model_file: Path, host: str, port: int, no_token: bool) -> None:
    """Serve MODEL's decisions, on a web page and to programs.

    Open the printed address in a browser to decide one case at a time. A program posts a JSON
    list of rows to /predict. If the file MODEL is replaced, the server loads the new model.

    \b
    Example:
      minrisk serve loans.minrisk --port 8000
    """
    require_extra("The server", "serve", "starlette", "uvicorn")
    from minrisk.output.server import serving

    token = os.environ.get(serving.TOKEN_VARIABLE, "").strip() or None
    announce = partial(click.echo, err=True)
    serving.serve(model_file, host, port, token=token, no_token=no_token, announce=announce)
