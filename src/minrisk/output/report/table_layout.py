"""Lay tables and paragraphs out as lines of text that fit the terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from minrisk.base.user_text import printable

# Output that goes to a file or a pipe has this many characters a line, unless COLUMNS is set.
_DEFAULT_WIDTH = 100
# No figure and name could share a narrower line.
_LEAST_WIDTH = 40
# These spaces come before each column.
_GAP = "  "
# Cells are wrapped no narrower than this to keep a table whole. A figure with its interval fits.
_NARROWEST_WRAP = 24
# Paragraphs are wrapped at this many characters, or at a narrower terminal.
_PARAGRAPH_WIDTH = 100
# A name that is cut keeps this many cells of its end.
_KEPT_END = 6


@dataclass(frozen=True)
class Section:
    """A titled table. The first row is the header, and `align` has a < or > for each column."""

    title: str
    rows: list[list[str]]
    align: str
    notes: Sequence[str] = ()


def terminal_width() -> int:
    """Return the number of characters that a line may have."""
    return max(shutil.get_terminal_size((_DEFAULT_WIDTH, 0)).columns, _LEAST_WIDTH)


def paragraph_lines(*paragraphs: str, indent: str = "") -> list[str]:
    """Return the wrapped lines of the paragraphs, with any control characters escaped."""
    width = min(terminal_width(), _PARAGRAPH_WIDTH)
    wrapper = textwrap.TextWrapper(width, initial_indent=indent, subsequent_indent=indent)
    return [line for paragraph in paragraphs for line in wrapper.wrap(printable(paragraph))]


def shortened(text: str, width: int) -> str:
    """Return the text in at most `width` cells. The middle is cut, as ends often differ.

    >>> shortened("days since the last order", 16)
    'days sinc… order'
    """
    from rich.cells import cell_len, chop_cells

    if cell_len(text) <= width:
        return text
    n_end = max(_KEPT_END, width // 3)
    start = chop_cells(text, width - n_end - 1)[0]
    end = chop_cells(text[::-1], n_end)[0][::-1]
    return f"{start}…{end}"


def section_lines(section: Section) -> list[str]:
    """Return a section's title, table and notes, as Python prints them."""
    table = table_lines(section.rows, section.align)
    return [printable(section.title), *table, *map(printable, section.notes)]


def fits(rows: Iterable[Sequence[object]]) -> bool:
    """Return whether the table fits the terminal with each row on one line."""
    return _line_width(_column_widths(_as_text(rows))) <= terminal_width()


def table_lines(rows: Iterable[Sequence[object]], align: str) -> list[str]:
    """Return aligned columns that fit the terminal. `align` has a < or > for each.

    Nothing is cut. Long cells are wrapped, and if that is not enough, the further columns follow
    in blocks below, each with the first column again.
    """
    cells = _as_text(rows)
    line_width = terminal_width()
    widths = _wrapped_widths(_column_widths(cells), line_width)
    lines: list[str] = []
    for block in _blocks(widths, line_width):
        if lines:
            lines.append("")
        for row in cells:
            wrapped = [_wrapped(row[column], widths[column]) for column in block]
            for parts in zip_longest(*wrapped, fillvalue=""):
                padded = [
                    _padded(part, widths[column], align[column])
                    for part, column in zip(parts, block)
                ]
                lines.append((_GAP + _GAP.join(padded)).rstrip())
    return lines


def _as_text(rows: Iterable[Sequence[object]]) -> list[list[str]]:
    return [[printable(str(cell)) for cell in row] for row in rows]


def _column_widths(cells: list[list[str]]) -> list[int]:
    from rich.cells import cell_len

    return [max(map(cell_len, column)) for column in zip(*cells)]


def _line_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * len(widths)


def _wrapped_widths(widths: list[int], line_width: int) -> list[int]:
    """Narrow the widest columns until all fit on a line, or else until any two do."""
    for limit in range(line_width, _NARROWEST_WRAP - 1, -1):
        narrowed = [min(width, limit) for width in widths]
        if _line_width(narrowed) <= line_width:
            return narrowed
    half = line_width // 2 - len(_GAP)
    return [min(width, half) for width in widths]


def _blocks(widths: Sequence[int], line_width: int) -> Iterator[list[int]]:
    """Yield the positions of the columns that are printed together. Each starts with the first."""
    block = [0]
    for column in range(1, len(widths)):
        if _line_width([widths[each] for each in (*block, column)]) > line_width:
            yield block
            block = [0]
        block.append(column)
    yield block


def _wrapped(cell: str, width: int) -> list[str]:
    """Return the lines of a cell. Some scripts' characters take two places each."""
    from rich.cells import cell_len, chop_cells

    if cell_len(cell) <= width:
        return [cell]
    lines = textwrap.wrap(cell, width, subsequent_indent=" ")
    return [part for line in lines for part in chop_cells(line, width)]


def _padded(cell: str, width: int, side: str) -> str:
    from rich.cells import cell_len

    gap = " " * (width - cell_len(cell))
    return cell + gap if side == "<" else gap + cell
