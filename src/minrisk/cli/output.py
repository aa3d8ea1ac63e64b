"""Results go to standard output; notices and progress go to standard error."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click


def printable(text: str) -> str:
    """Escape what a terminal would obey, so that users' text stays text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def notice(message: str) -> None:
    click.echo(f"Note: {printable(message)}", err=True)


def say(text: str = "", *, bold: bool = False) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    line = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    click.echo(click.style(line, bold=True) if bold else line)


def heading(text: str) -> None:
    say()
    say(text, bold=True)


def show_json(result: object) -> None:
    """One object. An undefined figure is null."""
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(result)))


def figure(value: float) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def show_table(header: Sequence[object], rows: Iterable[Sequence[object]], align: str) -> None:
    """Aligned columns that never wrap or cut a figure. `align` has a < or > for each column."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths))
        cells = (
            cell + gap if side == "<" else gap + cell for cell, gap, side in zip(line, gaps, align)
        )
        say(f"  {'  '.join(cells)}".rstrip())


@contextmanager
def progress(description: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar while the block runs, on a terminal only. Yields the call that advances it."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(description, total=steps)
        yield lambda: bar.advance(task)
