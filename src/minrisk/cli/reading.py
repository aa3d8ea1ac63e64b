"""The flags that override a guess about a file, for every command that reads a table."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from minrisk.cli.options import FILE

_FLAGS: dict[str, dict[str, Any]] = {
    "--format": {
        "type": click.Choice(["csv", "workbook", "parquet", "jsonl", "arff"]),
        "metavar": "NAME",
        "help": "csv (any delimited text), workbook, parquet, jsonl or arff.",
    },
    "--sheet": {"metavar": "NAME", "help": "A workbook's sheet, by name or by number from 1."},
    "--encoding": {"metavar": "NAME", "help": "Such as utf-8, cp1252 or shift_jis."},
    "--separator": {"metavar": "SIGN", "help": "One character, or tab, space or none."},
    "--quote": {"metavar": "SIGN", "help": "One character, or none."},
    "--skip": {"type": int, "metavar": "N", "help": "The number of lines above the table."},
    "--header/--no-header": {"default": None, "help": "Whether the first row names the columns."},
    "--ragged": {
        "type": click.Choice(["stop", "fill", "skip"]),
        "help": "For a row with too few or too many cells.  [default: stop]",
    },
    "--decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "--date-order": {"type": click.Choice(["dmy", "mdy"]), "help": "For dates like 01/02/2024."},
    "--missing": {
        "multiple": True,
        "metavar": "TEXT",
        "help": "What means missing, beside a blank and in place of ?, NA, null and the like.",
    },
    "--exact-text": {"is_flag": True, "help": "Keep values apart that differ in case or spaces."},
    "--keep-totals": {"is_flag": True, "help": "Keep a last row that starts with 'Total'."},
}
_NAMES = [flag[2:].partition("/")[0].replace("-", "_") for flag in _FLAGS]

files_argument = click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)


class _ReadsTables(click.Command):
    """Lists these flags under a heading of their own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        for title, wanted in ("Options", False), ("Reading files (guessed unless given)", True):
            rows = (
                each.get_help_record(ctx) for each in options if (each.name in _NAMES) == wanted
            )
            with formatter.section(title):
                formatter.write_dl([row for row in rows if row])


def table_command(function: Callable[..., None]) -> click.Command:
    """A command whose function takes the flags as one `dialect`."""

    @wraps(function)
    def with_dialect(**arguments: Any) -> None:
        from minrisk.reading.dialect import Dialect

        flags = {name: arguments.pop(name) for name in _NAMES}
        flags["missing"] = flags["missing"] or None
        function(dialect=Dialect(**flags), **arguments)

    command = click.command(cls=_ReadsTables)(with_dialect)
    command.params += [click.Option([flag], **options) for flag, options in _FLAGS.items()]
    return command
