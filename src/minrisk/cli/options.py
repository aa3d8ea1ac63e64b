"""Options that several commands share, and their checks."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import minrisk
from minrisk.base.errors import MinriskError, unique_mapping

if TYPE_CHECKING:
    from minrisk import History
    from minrisk.decisions.given_costs import GivenCosts

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(path_type=Path, readable=False)


def flag(usage: str, help: str, type: Any = None, name: str = "", **more: Any) -> Callable[[F], F]:
    """Return a Click option, declared as the help shows it: "-o --output" or "--prior CLASS SHARE".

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
    """Return one decorator for several options, which the help lists in this order."""

    def add_all(command: F) -> F:
        for add in reversed(flags):
            command = add(command)
        return command

    return add_all


def as_mapping(_: click.Context, option: click.Parameter, pairs: Sequence[Any]) -> dict[str, Any]:
    """Return a repeated option's pairs as a mapping, and refuse a key that comes twice."""
    return unique_mapping(pairs, option.opts[0])


json_option = flag("--json", "Print one JSON object.", name="as_json", is_flag=True)
details_option = flag(
    "--details",
    "Also print NPV, the likelihood ratios, kappa, the calibration and the net benefit.",
    is_flag=True,
)
force_option = flag("--force", "Replace an output file, whatever it holds.", is_flag=True)
units_option = flag(
    "--accept-units",
    "Go on even if a column is clearly not in the units that it had in training.",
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
    "A class's share of the new rows, if that differs from the labelled rows. Repeat it for every "
    "class.",
    (str, float),
    name="priors",
    multiple=True,
    callback=lambda context, option, pairs: as_mapping(context, option, pairs) or None,
)


def input_files(paths: Sequence[Path]) -> list[Path]:
    """Return the files that the paths, folders and patterns stand for."""
    from minrisk.data.reading.formats.opening import files_at

    return files_at(paths)


scheduler_option = flag(
    "--scheduler ADDRESS", "Run on this Dask cluster, whose workers find FILE at the same path."
)


cost_options = together(
    flag(
        "--cost TRUE ACTION AMOUNT",
        "What ACTION costs when the class is TRUE: a number, a column, or a sum of products such "
        "as '0.6*amount + 40'. Other errors cost 1.",
        (str, str, str),
        name="amounts",
        multiple=True,
    ),
    flag(
        "--costs",
        "A cost matrix: a row for each true class, named in the first column, and a column "
        "for each action.",
        FILE,
        name="costs_file",
    ),
    flag(
        "--reject-cost AMOUNT",
        "The cost of handing a row to a person. Riskier rows are left 'undecided'.",
    ),
)


def costs_from(flags: dict[str, Any]) -> "GivenCosts":
    """Take the three `cost_options` out of `flags`, and return the costs that they give."""
    from minrisk.decisions.given_costs import GivenCosts

    cells = flags.pop("amounts")
    path = flags.pop("costs_file")
    reject = flags.pop("reject_cost")
    if path and cells:
        raise MinriskError("Both --cost and --costs are given. Put all costs in one of them.")
    return GivenCosts(cells=tuple(cells), path=path, reject=reject)


join_option = flag("--join FILE", "A table with one row for each entity of an event log.", FILE)
as_of_option = flag(
    "--as-of DATE",
    "For an event log, the day on which to decide.  [default: the day after its last event]",
)
history_options = together(
    flag(
        "--who COLUMN",
        "FILE is an event log, and this column identifies the customer or other entity.",
    ),
    flag("--when COLUMN", "The column of each event's date."),
    flag(
        "--active DURATION",
        "An entity is a row if it had an event in this time before a cut-off.  [default: four "
        "horizons, and at least 28d]",
    ),
    flag("--outcome COLUMN VALUE", "Predict events of this kind, and not just any.", (str, str)),
    join_option,
)


def history_from(flags: dict[str, Any]) -> "History | None":
    """Take the options that describe an event log out of `flags`, and return them, if any are set.

    The horizon is then taken out too.
    """
    given = {name: flags.pop(name) for name in ("who", "when", "active", "outcome")}
    if all(value is None for value in given.values()):
        return None
    given["horizon"] = flags.pop("horizon")
    if lacking := [f"--{name}" for name in ("who", "when", "horizon") if given[name] is None]:
        raise MinriskError(
            f"An event log needs --who, --when and --horizon. Add {' and '.join(lacking)}."
        )
    return minrisk.History(**given)


_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)

report_option = together(
    flag("--report", "Also write a report to this HTML file.", FILE), force_option
)


goal_options = together(
    flag(
        "--positive LABEL",
        "The class to find. Obvious ones, such as 1, yes and spam, are inferred.",
    ),
    flag(
        "--min-precision P",
        "Set a threshold that promises this precision. With over two classes and no --positive, "
        "it promises this share of right decisions, and leaves the other rows 'undecided'.",
        _SHARE,
    ),
    flag("--min-recall R", "Set a threshold that promises this recall.", _SHARE),
    flag(
        "--beta B",
        "Set the threshold with the best F-beta. 2 favours recall, and 0.5 precision.",
        click.FloatRange(0, min_open=True),
    ),
    flag(
        "--confidence C",
        "The confidence level of the intervals and of any promise.",
        _SHARE,
        default=0.95,
    ),
)
by_option = flag("--by COLUMN", "Also give the figures for each segment, such as each region.")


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
        "What to do with a row that has too few or too many cells.  [default: stop]",
        ["stop", "fill", "skip"],
    ),
    flag("--decimal", "The decimal mark.", [".", ","]),
    flag(
        "--date-order",
        "The order of day, month and year in dates like 01/02/2024 or 24/02/01.",
        ["dmy", "mdy", "ymd"],
    ),
    flag(
        "--missing TEXT",
        "A text that marks a missing value, beside a blank. It replaces ?, NA, null and the like.",
        multiple=True,
    ),
    flag("--exact-text", "Keep values apart that differ in case or spaces.", is_flag=True),
    flag("--keep-totals", "Keep rows that look like totals or further headers.", is_flag=True),
)
# Click makes the options only for a command. Each table command then lists them after its own.
_READING_OPTIONS = click.command()(_reading_options(lambda: None)).params
_READING_NAMES = [str(option.name) for option in _READING_OPTIONS]

files_argument = click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)


class _ReadsTables(click.Command):
    """A command whose help lists the reading options under a heading of their own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the command's own options, and then the reading options."""
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        sections: dict[str, Sequence[click.Parameter]] = {
            "Options": [option for option in options if option not in _READING_OPTIONS],
            "Reading files (guessed unless given)": _READING_OPTIONS,
        }
        for title, listed in sections.items():
            rows = [option.get_help_record(ctx) for option in listed]
            with formatter.section(title):
                formatter.write_dl([row for row in rows if row])


def table_command(function: Callable[..., None]) -> click.Command:
    """Return a command with the reading options, which its function takes as one `dialect`."""

    @wraps(function)
    def with_dialect(**arguments: Any) -> None:
        from minrisk.data.reading.dialect import Dialect

        flags = {name: arguments.pop(name) for name in _READING_NAMES}
        flags["missing"] = flags["missing"] or None
        function(dialect=Dialect(**flags), **arguments)

    command = click.command(cls=_ReadsTables)(with_dialect)
    command.params += _READING_OPTIONS
    return command
