"""Fit users' names into a plot: by their width, over several lines, and in a font that has them.

Widths are in cells, as in a terminal: a Latin letter takes one, and a Chinese character two.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from rich.cells import cell_len, chop_cells

from minrisk.base.user_text import printable
from minrisk.output.report.table_layout import shortened

# A line may end after a space, an underscore or a slash.
_WORD = re.compile(r"[^ _/]+[ _/]*|[ _/]+")
# Matplotlib's font of this name has a placeholder for every character, and no real one.
_PLACEHOLDER_FONT = "Last Resort"
_REGULAR_WEIGHT = 400


def told_apart(labels: Sequence[object], width: int) -> list[str]:
    """Return the labels in at most `width` cells each, cut so that different ones still differ.

    >>> told_apart(["the sum of euros in the last year", "the sum of items in the last year"], 16)
    ['the …euros… year', 'the …items… year']
    """
    texts = [printable(str(label)) for label in labels]
    alike = defaultdict(set)
    for text in texts:
        alike[shortened(text, width)].add(text)
    names = {}
    for name, group in alike.items():
        if len(group) == 1:
            names[group.pop()] = name
            continue
        n_common = len(list(takewhile(lambda column: len(set(column)) == 1, zip(*group))))
        for text in group:
            start = chop_cells(text, width // 4)[0]
            end = chop_cells(text[::-1], width // 3)[0][::-1]
            room = width - cell_len(start + end) - 2
            differing = chop_cells(text[n_common:] or " ", room)[0]
            names[text] = f"{start}…{differing}…{end}"
    if len(set(names.values())) < len(names):  # They differ in too many places, so are numbered.
        for number, text in enumerate(dict.fromkeys(texts), 1):
            suffix = f" #{number}"
            names[text] = shortened(text, width - len(suffix)) + suffix
    return [names[text] for text in texts]


def wrapped(text: str, width: int) -> str:
    r"""Return the text in lines of at most `width` cells. Its own line breaks stay.

    >>> wrapped("mean unit_price in 90 days", 12)
    'mean unit_\nprice in 90\ndays'
    """
    lines = []
    for paragraph in text.split("\n"):
        line = ""
        for word in _WORD.findall(paragraph):
            if cell_len((line + word).rstrip()) <= width:
                line += word
            elif cell_len(word.rstrip()) <= width:
                lines.append(line)
                line = word
            else:
                *whole_lines, line = chop_cells(line + word, width)
                lines += whole_lines
        lines.append(line)
    return "\n".join(line.strip() for line in lines if line.strip())


def use_installed_fonts(artist: Artist) -> None:
    """Give each text in the artist installed fonts for the characters that its own font lacks."""
    for text in artist.findobj(Text):
        characters = {each for each in text.get_text() if not each.isascii()}
        if not characters:
            continue
        own = _characters_of(font_manager.findfont(text.get_fontproperties()))
        further = {_family_with(each) for each in characters if ord(each) not in own}
        families = [*text.get_fontfamily(), *sorted(filter(None, further))]
        text.set_fontfamily(list(dict.fromkeys(families)))


@cache
def _characters_of(path: str) -> frozenset[int]:
    """Return the code points that the font in this file draws."""
    return frozenset(FT2Font(path).get_charmap())


@cache
def _family_with(character: str) -> str | None:
    """Return the first installed family that has the character, if any has it."""
    for font in _regular_fonts():
        if ord(character) in _characters_of(font.fname):
            return font.name
    return None


@cache
def _regular_fonts() -> list[font_manager.FontEntry]:
    """Return the upright fonts of regular weight that can be opened, those without serifs first."""
    fonts = []
    for font in font_manager.fontManager.ttflist:
        is_regular = font.style == "normal" and font.weight == _REGULAR_WEIGHT
        # Matplotlib keeps its list of fonts on disk, so one may have been removed since.
        is_there = os.access(font.fname, os.R_OK)
        if is_regular and is_there and not font.name.startswith(_PLACEHOLDER_FONT):
            fonts.append(font)
    return sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name))
