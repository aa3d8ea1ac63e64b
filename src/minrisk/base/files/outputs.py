"""Refuse a bad output before any long work."""

import os
from pathlib import Path

from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import MODEL, REPORT, Kind
from minrisk.base.files.writing import FORMAT_ENDINGS, check_replaceable

_TABLE_ENDINGS = ".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".jsonl"


def check_output(output: Path | None, kind: Kind, *inputs: Path | None, force: bool) -> None:
    """Refuse a path that cannot be written, or whose file must stay. An input always must."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        fault = "is a folder" if output.is_dir() else "is in a folder that does not exist"
        raise MinriskError(f"The output {output} {fault}. Choose another path.")
    if output.is_file() and any(path and _is_same(output, path) for path in inputs):
        raise MinriskError(f"The output {output} is also an input. Choose another path.")
    check_replaceable(output, kind, force=force)


def check_report(report: Path | None, *inputs: Path | None, force: bool) -> None:
    """Do as `check_output` does, and refuse a name that promises another format than HTML."""
    check_output(report, REPORT, *inputs, force=force)
    if report and not force and report.suffix.lower() in FORMAT_ENDINGS - {".html", ".htm"}:
        raise MinriskError(
            f"The report is a web page, and {report} is none. End the name in .html."
        )


def check_model_output(output: Path, *inputs: Path | None, force: bool) -> None:
    """Do as `check_output` does, and refuse a name that promises a table."""
    if not force and output.suffix.lower() in _TABLE_ENDINGS:
        raise MinriskError(
            f"-o names the model file, and {output} is a table. End it in .minrisk, "
            "or give --force."
        )
    check_output(output, MODEL, *inputs, force=force)


def _is_same(output: Path, path: Path) -> bool:
    """Return whether both paths lead to one file. The path "-" is standard input."""
    try:
        status = os.fstat(0) if str(path) == "-" else path.stat()
        return os.path.samestat(output.stat(), status)
    except OSError:
        return False
