"""Results go to standard output; notices and progress go to standard error."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from minrisk.base.notices import notice_sentence
from minrisk.base.user_text import printable

if TYPE_CHECKING:
    from minrisk.base.notices import Notice
    from minrisk.evaluation.comparing.verdict import ModelComparison
    from minrisk.output.report.table_layout import Section
    from minrisk.predictor.listener import Listener


def notice(message: object) -> None:
    """Print a remark on standard error."""
    click.echo(f"Note: {printable(str(message))}", err=True)


def _show_notice(found: "Notice") -> None:
    """Print a notice, with any option in it named as a flag."""
    notice(notice_sentence(found).worded(flags=True))


def listener(*, bars: bool = True) -> "Listener":
    """Return the listener that prints a job's notices, and shows its progress if `bars`."""
    from minrisk.predictor.listener import Listener

    return Listener(
        notify=_show_notice, progress=partial(progress, shown=bars), inform=notice, uses_flags=True
    )


def reporting(
    *, bars: bool = True, holds_batches_back: bool = False, silenced: Collection[str] = ()
) -> AbstractContextManager[None]:
    """Return the context in which public calls report to the terminal, and give no warnings.

    Notices with the `silenced` codes are not printed, as the command shows them in its result.
    """
    from minrisk.predictor.listener import reporting_to

    def notify(found: "Notice") -> None:
        if found.code not in silenced:
            _show_notice(found)

    return reporting_to(
        replace(listener(bars=bars), notify=notify, holds_batches_back=holds_batches_back)
    )


def say(*lines: str, bold: bool = False) -> None:
    """Print each line, with whatever the terminal cannot show escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    bold = bold and not os.environ.get("NO_COLOR")
    for text in lines:
        line = printable(text).encode(encoding, "backslashreplace").decode(encoding)
        click.echo(click.style(line, bold=True) if bold else line)


def heading(text: str) -> None:
    """Print a blank line, and then the text in bold."""
    say("")
    say(text, bold=True)


def show_json(result: object) -> None:
    """Print the result as one JSON object, in which an undefined figure is null."""
    import json

    import msgspec

    data = msgspec.json.format(msgspec.json.encode(result))
    if sys.stdout.isatty():  # JSON escapes only ASCII's control characters.
        characters = (
            character
            if character.isprintable() or character == "\n"
            else json.dumps(character)[1:-1]
            for character in data.decode()
        )
        data = "".join(characters).encode()
    click.echo(data)


def show(result: object, as_json: bool, *lines: str) -> None:
    """Print the result as JSON, or else the lines that say it in words."""
    if as_json:
        show_json(result)
    else:
        say(*lines)


def show_table(header: Sequence[object], rows: Iterable[Sequence[object]], align: str) -> None:
    """Print a table. `align` has < or > for each column."""
    from minrisk.output.report.table_layout import table_lines

    say(*table_lines([header, *rows], align))


def say_wrapped(*paragraphs: str, indent: str = "") -> None:
    """Print each paragraph, wrapped to the width of a line."""
    from minrisk.output.report.table_layout import paragraph_lines

    say(*paragraph_lines(*paragraphs, indent=indent))


def show_sections(sections: "Iterable[Section]") -> None:
    """Print each section's title, table and notes."""
    for section in sections:
        heading(section.title)
        show_table(section.rows[0], section.rows[1:], section.align)
        say_wrapped(*section.notes)


def show_comparison(comparison: "ModelComparison") -> None:
    """Print the tables of a comparison of models, and then its verdict."""
    from minrisk.output.report.comparison_tables import comparison_sections
    from minrisk.output.report.table_layout import paragraph_lines

    show_sections(comparison_sections(comparison))
    say("")
    say(*paragraph_lines(comparison.summary), bold=True)


@contextmanager
def progress(
    description: str, steps: int | None = None, *, shown: bool = True
) -> Iterator[Callable[[], None]]:
    """Show a bar while the block runs, on a terminal only. Yields the call that advances it."""
    if not shown or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=steps)
        yield lambda: bar.advance(task)
