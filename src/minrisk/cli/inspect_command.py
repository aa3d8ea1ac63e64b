"""`minrisk inspect`: what a model holds, or how a file is read."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minrisk.base.errors import MinriskError
from minrisk.base.files.writing import check_report
from minrisk.cli import options as shared
from minrisk.cli.options import flag, table_command
from minrisk.cli.printing import (
    heading,
    listener,
    notice,
    say,
    say_wrapped,
    show_json,
    show_sections,
    show_table,
)

if TYPE_CHECKING:
    from minrisk.data.reading.dataset import ColumnProfile
    from minrisk.data.reading.dialect import Dialect
    from minrisk.output.report.table_layout import Section
    from minrisk.predictor.inspecting.inspect import FileDescription, ModelDescription

# A table in the terminal has at most this many rows.
_MOST_SHOWN = 100


@table_command
@click.argument("path", metavar="MODEL|FILE", type=shared.FILE)
@shared.kind_option
@flag("--report", "Also write a MODEL's effects to this HTML file.", shared.FILE)
@shared.force_option
@shared.json_option
def inspect(
    path: Path,
    kinds: dict[str, str],
    dialect: "Dialect",
    report: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Show what a MODEL holds, or how a FILE is read.

    \b
    Example:
      minrisk inspect loans.csv
      minrisk inspect loans.minrisk --report effects.html
    """
    from minrisk.predictor.inspecting.inspect import describe_file
    from minrisk.predictor.storage.archive import is_model_file

    if path.suffix == ".minrisk" or is_model_file(path):
        if kinds or dialect.given():
            raise MinriskError("--kind and the reading flags are for a table. Leave them out.")
        _inspect_model(path, report, force=force, as_json=as_json)
        return
    if report:
        raise MinriskError("--report shows a model, and this is a table. Train one on it first.")
    description = describe_file(path, dialect, listener().notify, kinds)
    if as_json:
        show_json(description.to_dict())
    else:
        _show_file(description)


def _inspect_model(path: Path, report: Path | None, *, force: bool, as_json: bool) -> None:
    """Print what the model file holds, and write its page to `report` if there is one."""
    from minrisk.output.report.model_text import meaning_sentences
    from minrisk.predictor.inspecting.inspect import describe_model
    from minrisk.predictor.predictor import Predictor

    check_report(report, path, force=force)
    predictor = Predictor.load(path)
    description = describe_model(predictor)
    if report:
        predictor.to_html(report, force=force)
        notice(f"Wrote the report to {report}.")
    if as_json:
        show_json({"file": str(path)} | description.to_dict())
    else:
        _show_model(path, description)
        say_wrapped(*meaning_sentences(predictor))


def show_profiles(profiles: "Sequence[ColumnProfile]") -> None:
    """Print what each of a table's columns holds."""
    from minrisk.output.report.model_text import profiles_table

    _show_first_rows(profiles_table(profiles))


def _show_first_rows(section: "Section") -> None:
    """Print a table without its title, and say how many rows are left out."""
    header, *rows = section.rows
    show_table(header, rows[:_MOST_SHOWN], section.align)
    if len(rows) > _MOST_SHOWN:
        say(f"  and {len(rows) - _MOST_SHOWN:,} more, which --json lists")


def _show_file(description: "FileDescription") -> None:
    """Print a table's reading options and its columns."""
    from minrisk.output.report.model_text import options_table

    say(f"{description.file}: {description.rows:,} rows", bold=True)
    _show_first_rows(options_table(description))
    heading("Columns; --kind COLUMN KIND overrides a guess")
    show_profiles(description.columns)


def _show_model(path: Path, description: "ModelDescription") -> None:
    """Print a model's classes and its rule, and then its card or its columns."""
    from minrisk.output.report import model_text

    target = f" of {description.target}" if description.target else ""
    say(f"{path}: {description.model} model{target}, {round(description.rows):,} rows", bold=True)
    if description.refit_reason:
        say(f"A refit is due, as {description.refit_reason}.")
    _show_first_rows(model_text.classes_table(description))
    heading("Decision")
    _show_rule(description)
    if description.monotone:
        heading(f"As a column grows, the probability of {description.monotone_class} only goes")
        show_table(["column", "direction"], description.monotone.items(), "<<")
    if description.card:
        heading("Scorecard")
        say_wrapped(model_text.card_in_words(description.card))
        show_sections(model_text.card_sections(description.card))
        return
    for section in model_text.column_sections(description):
        heading(section.title)
        _show_first_rows(section)


def _show_rule(description: "ModelDescription") -> None:
    """Print how a row is decided."""
    from minrisk.output.report.action_words import amount_text
    from minrisk.output.report.model_text import costs_table

    if costs := description.costs:
        say("  The action with the least expected cost, under these costs:")
        _show_first_rows(costs_table(costs, description))
        if costs.reject is not None:
            say(f"  A row is left undecided where that exceeds {amount_text(costs.reject)}.")
    elif description.cutoff and description.cutoff.positive is None:
        say_wrapped(str(description.cutoff), indent="  ")
    elif description.cutoff:
        rule = f"{description.cutoff} Any other row gets the likeliest other class."
        say_wrapped(rule, indent="  ")
    else:
        say("  The most probable class.")
