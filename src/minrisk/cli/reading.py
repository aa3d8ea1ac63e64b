"""The flags that override a guess about a file, for every command that reads a table."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from minrisk.cli.options import FILE, flag, together

_FORMATS = ["csv", "workbook", "parquet", "jsonl", "arff"]
_reading_options = together(
    flag("--format NAME", "csv (any delimited text), workbook, parquet, jsonl or arff.", _FORMATS),
    flag("--sheet NAME", "A workbook's sheet, by name or by number from 1."),
    flag("--encoding NAME", "Such as utf-8, cp1252 or shift_jis."),
    flag("--separator SIGN", "One character, or tab, space or none."),
    flag("--quote SIGN", "One character, or none."),
    flag("--skip N", "The number of lines above the table.", int),
    flag("--header/--no-header", "Whether the first row names the columns.", default=None),
    flag(
        "--ragged",
        "For a row with too few or too many cells.  [default: stop]",
        ["stop", "fill", "skip"],
    ),
    flag("--decimal", "The decimal mark.", [".", ","]),
    flag("--date-order", "For dates like 01/02/2024 or 24/02/01.", ["dmy", "mdy", "ymd"]),
    flag(
        "--missing TEXT",
        "What means missing, beside a blank and in place of ?, NA, null and the like.",
        multiple=True,
    ),
    flag("--exact-text", "Keep values apart that differ in case or spaces.", is_flag=True),
    flag("--keep-totals", "Keep rows that look like totals or further headers.", is_flag=True),
)
# Click makes the options only for a command. Each table command then lists them after its own.
_OPTIONS = click.command()(_reading_options(lambda: None)).params
_NAMES = [str(option.name) for option in _OPTIONS]

files_argument = click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)


class _ReadsTables(click.Command):
    """Lists these flags under a heading of their own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for title, wanted in ("Options", False), ("Reading files (guessed unless given)", True):
            rows = [each.get_help_record(ctx) for each in options if (each in _OPTIONS) == wanted]
            with formatter.section(title):
                formatter.write_dl([row for row in rows if row])


def table_command(function: Callable[..., None]) -> click.Command:
    """A command whose function takes the flags as one `dialect`."""

    @wraps(function)
    def with_dialect(**arguments: Any) -> None:
        from minrisk.data.reading.dialect import Dialect

        flags = {name: arguments.pop(name) for name in _NAMES}
        flags["missing"] = flags["missing"] or None
        function(dialect=Dialect(**flags), **arguments)

    command = click.command(cls=_ReadsTables)(with_dialect)
    command.params += _OPTIONS
    return command
