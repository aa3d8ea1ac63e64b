"""Options that several commands share, and their checks."""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from minrisk.base.errors import once_each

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
force_option = flag("--force", "Replace an output file, whatever it holds.", is_flag=True)
units_option = flag(
    "--accept-units",
    "Go on even if a column is plainly in other units than in training.",
    is_flag=True,
)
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
    from minrisk.data.reading.folders import files_at

    return files_at(paths)


scheduler_option = flag(
    "--scheduler ADDRESS", "Run on this Dask cluster, whose workers find FILE at the same path."
)
