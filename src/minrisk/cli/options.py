"""Options that several commands share, and their checks."""

import os
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from minrisk.errors import MinriskError, once_each
from minrisk.files import FORMAT_ENDINGS

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)


def flag(usage: str, help: str, type: Any = None, name: str = "", **more: Any) -> Callable[[F], F]:
    """A Click option, declared as the help shows it: "-o --output" or "--prior CLASS SHARE".

    A list as the `type` holds the choices. `name` is the command's argument, if not the flag's own
    name. The help shows a default unless told not to.
    """
    spellings = [word for word in usage.split() if word.startswith("-")]
    metavar = " ".join(usage.split()[len(spellings) :]) or None
    type = click.Choice(type) if isinstance(type, list) else type
    more.setdefault("show_default", "default" in more)
    names = [*spellings, name] if name else spellings
    return click.option(*names, type=type, metavar=metavar, help=help, **more)


def together(*flags: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator for several options, which the help lists in this order."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(flags), command)


def as_mapping(_: click.Context, option: click.Parameter, pairs: Sequence[Any]) -> dict[str, Any]:
    return once_each(pairs, option.opts[0])


json_option = flag("--json", "Print one JSON object.", name="as_json", is_flag=True)
kind_option = flag(
    "--kind COLUMN KIND",
    "How to model a column: gaussian, categorical, bernoulli, poisson, multinomial, kernel, "
    "text, or ignore to leave it out.",
    (str, str),
    name="kinds",
    multiple=True,
    callback=as_mapping,
)
seed_option = flag(
    "--seed",
    "Seeds every random choice.",
    click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=False,
)
prior_option = flag(
    "--prior CLASS SHARE",
    "A class's share of the live rows, where that differs from training. Give all classes.",
    (str, float),
    name="priors",
    multiple=True,
    callback=lambda *given: as_mapping(*given) or None,
)


def input_files(paths: Sequence[Path]) -> list[Path]:
    from minrisk.reading.folders import files_at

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


def check_report(report: Path | None, *inputs: Path | None) -> None:
    """A report replaces only another page."""
    check_output(report, *inputs)
    if report is None or report.suffix.lower() in (".html", ".htm"):
        return
    with_content = report.is_file() and report.stat().st_size > 0
    if with_content and os.access(report, os.R_OK):
        with report.open("rb") as stream:
            with_content = not stream.read(100).lower().lstrip().startswith(b"<!doctype html")
    if with_content or report.suffix.lower() in FORMAT_ENDINGS:
        raise MinriskError(
            f"The report is a web page, and {report} is none. End the name in .html."
        )


def check_model_output(output: Path, *inputs: Path | None) -> None:
    if output.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".jsonl"):
        raise MinriskError(f"-o names the model file, and {output} is a table. End it in .minrisk.")
    check_output(output, *inputs)


def _is_same(output: Path, path: Path) -> bool:
    try:
        return os.path.samestat(output.stat(), os.fstat(0) if str(path) == "-" else path.stat())
    except OSError:
        return False


scheduler_option = flag(
    "--scheduler ADDRESS", "Run on this Dask cluster, whose workers find FILE at the same path."
)
