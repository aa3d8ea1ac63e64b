"""Results go to standard output; notices and progress go to standard error."""

import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from minrisk.base.user_text import printable

if TYPE_CHECKING:
    from minrisk.output.report.text_tables import Section
    from minrisk.predictor.listener import Listener


def notice(message: str) -> None:
    click.echo(f"Note: {printable(message)}", err=True)


def listener(*, bars: bool = True) -> "Listener":
    """Words a workflow's notices with flags, and shows its progress."""
    from minrisk.predictor.listener import Listener

    shown = partial(progress, shown=bars)
    return Listener(lambda found: notice(found._sentence.worded(flags=True)), shown, notice)


def say(*lines: str, bold: bool = False) -> None:
    """Print each line, with whatever the terminal cannot show escaped."""
    encoding, bold = sys.stdout.encoding or "utf-8", bold and not os.environ.get("NO_COLOR")
    for text in lines:
        line = printable(text).encode(encoding, "backslashreplace").decode(encoding)
        click.echo(click.style(line, bold=True) if bold else line)


def heading(text: str) -> None:
    say("")
    say(text, bold=True)


def show_json(result: object) -> None:
    """Print the result as one JSON object, in which an undefined figure is null."""
    import json

    import msgspec

    data = msgspec.json.format(msgspec.json.encode(result))
    if sys.stdout.isatty():  # JSON escapes only ASCII's control characters
        data = "".join(
            c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in data.decode()
        ).encode()
    click.echo(data)


def show(result: object, as_json: bool, *lines: str) -> None:
    """Print the result as JSON, or else the lines that say it in words."""
    show_json(result) if as_json else say(*lines)


def show_table(header: Sequence[object], rows: Iterable[Sequence[object]], align: str) -> None:
    from minrisk.output.report.text_tables import table_lines

    say(*table_lines([header, *rows], align))


def say_wrapped(*paragraphs: str) -> None:
    say(*(line for text in paragraphs for line in textwrap.wrap(printable(text), 100)))


def show_sections(sections: "Iterable[Section]") -> None:
    for section in sections:
        heading(section.title)
        show_table(section.rows[0], section.rows[1:], section.align)
        say_wrapped(*section.notes)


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
