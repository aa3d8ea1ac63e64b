"""How wide a page's table must be. Where it has less room, each of its rows becomes a block.

Widths are in cells, which is the unit `ch` of a style sheet.
"""

from collections.abc import Sequence

from rich.cells import cell_len

from minrisk.base import formatting
from minrisk.evaluation.figures import Figures
from minrisk.output.report.lettering import told_apart

# A longer word than this may be broken anywhere, unless it is in a column of figures.
LONGEST_WORD = 14
# The widths for which the style sheet has a rule. The last is more than any page has.
WIDTHS = (30, 35, 40, 45, 50, 55, 60, 70, 80, 90, 100, 115, 130, 1000)
# The counts of a confusion matrix have this share of its width, and the true classes the rest.
COUNTS_SHARE = 0.76

# A column of phrases is not made narrower than this.
_LEAST_PHRASE = 10
# What a column needs beside its content, in a table and in a confusion matrix.
_PADDING = 1.2
_MATRIX_PADDING = 0.6
# The counts of two classes are set this many times larger.
_LARGE_TYPE = 1.4
# With more actions than this, their names stand upright, unless they are as short as a count.
_MOST_LEVEL_TITLES = 5
_SHORT_TITLE = 3
# An upright name is cut to this many cells, and a horizontal one gets at least this many a line.
_UPRIGHT_TITLE = 26
_LEVEL_TITLE = 6


def has_long_word(cell: object) -> bool:
    """Return whether a cell has a word that may have to be broken."""
    return _longest_word(cell) > LONGEST_WORD


def needed_width(rows: Sequence[Sequence[object]], align: str = "") -> int:
    """Return the first of the `WIDTHS` at which the table fits with every figure whole.

    The first row is the header. A column whose `align` is > holds figures.

    >>> needed_width([["Bin", "Points"], ["a long list of levels, which wraps", "12"]], "<>")
    30
    """
    total = 0.0
    for (title, *cells), side in zip(zip(*rows), align.ljust(len(rows[0]), "<")):
        width = max(map(_longest_word, cells), default=0)
        if side == "<":
            widest = max((cell_len(str(cell)) for cell in cells), default=0)
            width = max(min(width, LONGEST_WORD), min(widest, _LEAST_PHRASE))
        total += max(width, min(_longest_word(title), LONGEST_WORD)) + _PADDING
    return _rounded_up(total)


def upright_titles(figures: Figures) -> list[str]:
    """Return the actions' names to stand upright over the confusion matrix, or none if they fit."""
    names = told_apart(figures.actions, _UPRIGHT_TITLE)
    do_fit = len(names) <= _MOST_LEVEL_TITLES or max(map(cell_len, names)) <= _SHORT_TITLE
    return [] if do_fit else names


def matrix_width(figures: Figures, *, is_large: bool) -> int:
    """Return the first of the `WIDTHS` at which the confusion matrix fits, in equal columns."""
    widths = [len(formatting.count(count)) for row in figures.confusion for count in row]
    if not upright_titles(figures):
        widths += [min(cell_len(str(action)), _LEVEL_TITLE) for action in figures.actions]
    column = max(2, *widths) + _MATRIX_PADDING
    if is_large:
        column *= _LARGE_TYPE
    return _rounded_up(len(figures.actions) * column / COUNTS_SHARE)


def _longest_word(cell: object) -> int:
    """Return the width of the longest part of a cell that has no space."""
    return max(map(cell_len, str(cell).split()), default=0)


def _rounded_up(width: float) -> int:
    """Return the first of the `WIDTHS` that is at least `width`."""
    return next((each for each in WIDTHS if each >= width), WIDTHS[-1])
