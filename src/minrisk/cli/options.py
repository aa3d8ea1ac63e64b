"""Options that several commands share, and their checks."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from minrisk.errors import MinriskError, once_each

FILE = click.Path(path_type=Path, readable=False)


def _as_mapping(_: click.Context, option: click.Parameter, pairs: Sequence[Any]) -> dict[str, Any]:
    return once_each(pairs, option.opts[0])


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
kind_option = click.option(
    "--kind",
    "kinds",
    type=(str, str),
    multiple=True,
    callback=_as_mapping,
    metavar="COLUMN KIND",
    help="How to model a column: gaussian, categorical, bernoulli, poisson, multinomial, kernel, "
    "text, or ignore to leave it out.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seeds every random choice."
)
prior_option = click.option(
    "--prior",
    "priors",
    type=(str, float),
    multiple=True,
    callback=lambda *given: _as_mapping(*given) or None,
    metavar="CLASS SHARE",
    help="A class's share of the live rows, where that differs from training. Give all classes.",
)


def input_files(paths: Sequence[Path]) -> list[Path]:
    from minrisk.reading.cells import files_at

    return files_at(paths)


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse a bad output path before any long work."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        fault = "is a folder" if output.is_dir() else "is in a folder that does not exist"
        raise MinriskError(f"The output {output} {fault}. Choose another path.")
    if output.is_file() and any(path and _is_same(output, path) for path in inputs):
        raise MinriskError(f"The output {output} is also an input. Choose another path.")


def check_model_output(output: Path, *inputs: Path | None) -> None:
    if output.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".jsonl"):
        raise MinriskError(f"-o names the model file, and {output} is a table. End it in .minrisk.")
    check_output(output, *inputs)


def _is_same(output: Path, path: Path) -> bool:
    try:
        return os.path.samestat(output.stat(), os.fstat(0) if str(path) == "-" else path.stat())
    except OSError:
        return False


scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask cluster, whose workers find FILE at the same path.",
)
