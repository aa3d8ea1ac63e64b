"""Where a table starts, whether its first row names the columns, and what they are called."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high

from minrisk.base.notices import Notice, Notify, ignore_notice
from minrisk.data.reading.dialect import Expected
from minrisk.data.reading.formats.cell_shapes import is_gap, is_numeric
from minrisk.data.reading.formats.headings import joined_header
from minrisk.data.reading.formats.records import Record, usual_width
from minrisk.data.tables.levels import folded

_PROBED_COLUMNS, _MOST_WIDE_NOTES = 300, 10
_MOST_TITLE_ROWS = 50  # a table that has not started by then is taken to start at the top
_NUMERIC_SHARE = 0.8  # a column with more numbers than this among its values is one of numbers


def names_found(cells: Sequence[str], expected: Expected) -> int:
    wanted = {folded(name) for name in expected.names if not is_numeric(name)}
    return len(wanted & set(map(folded, cells))) if wanted else 0


def first_of_table(rows: list[Record], expected: Expected) -> int:
    """How many of the rows are titles and notes above the table."""
    width, usual = usual_width(rows)[0], median_high(row.filled for row in rows)
    named = [names_found(row.cells, expected) for row in rows[:2]]
    if named[0] == 0 and named[-1] > 1:  # under a row that names groups of columns
        return 1
    for position, (row, following) in enumerate(pairwise(rows[:_MOST_WIDE_NOTES])):
        if names_found(row.cells, expected):
            break
        if _are_words(following) and len(following.cells) == width and not is_prose(following):
            below = (r.cells for r in rows[position + 2 :])
            is_new = not any(a == b for cells in below for a, b in zip(cells, following.cells))
            if (is_prose(row) and is_new) or (
                names_found(following.cells, expected) and _are_words(row)
            ):
                return position + 1
            break
    for position, (row, following) in enumerate(pairwise(rows[: _MOST_TITLE_ROWS + 1])):
        if len(row.cells) == width and names_found(row.cells, expected):
            return position
        numeric = any(map(is_numeric, row.cells[:1]))
        lone = row.filled == 1 < usual and bool(row.cells[0].strip()) and not numeric
        apart = following.line > row.last_line + 1 or row.cells[0].startswith("#")
        sparse = row.filled * 2 < usual and not numeric
        if not (lone or sparse or (apart and len(row.cells) != width)):
            return position + _notes_above_names(rows[position:], width)
    return len(rows) - 1 if len(rows) <= _MOST_TITLE_ROWS else 0


def is_prose(row: Record) -> bool:
    """Whether the row is a sentence, cut up at its commas."""
    return len(row.cells) > 1 and all(cell.startswith(" ") for cell in row.cells[1:])


def _are_words(row: Record) -> bool:
    return row.filled * 2 > len(row.cells) and not any(map(is_numeric, row.cells))


def _notes_above_names(rows: list[Record], width: int) -> int:
    """How many rows like "Exported:,2024-01-01" stand above a plain row of names."""
    full = next((at for at, row in enumerate(rows[:10]) if row.filled == width), 0)
    if not full or not all(row.cells[0].strip() for row in rows[:full]):
        return 0
    names, *body = (row.cells[:_PROBED_COLUMNS] for row in rows[full : full + 20])
    if any(is_numeric(name) or is_gap(name) for name in names):
        return 0
    numeric = [j for j, column in enumerate(zip(*body)) if all(map(is_numeric, column))]
    # A row that names those columns too is the header, over units or a row with stray words.
    is_named = any(all(_is_word(row.cells, j) for j in numeric) for row in rows[:full])
    return 0 if is_named else full


def _is_word(cells: list[str], position: int) -> bool:
    cell = "".join(cells[position : position + 1]).strip()
    return bool(cell) and not is_numeric(cell)


def has_header(rows: list[Record], expected: Expected) -> bool:
    """Whether the first row names the columns: it does, unless it is plainly like the others."""
    first, *rest = (row.cells[:_PROBED_COLUMNS] for row in rows)
    if names_found(rows[0].cells, expected) or (expected.header and not expected.names):
        return True
    if expected.header is False and not rest:
        return False
    rest = [cells for cells in rest if cells != first]  # joined files repeat their header
    numbers, like_data = [], 0
    for name, *column in zip(*(map(str.strip, cells) for cells in (first, *rest))):
        values = [cell for cell in column if not is_gap(cell)]
        if not values or is_gap(name):
            continue
        if sum(map(is_numeric, values)) > _NUMERIC_SHARE * len(values):
            if not is_numeric(name):
                return True
            numbers.append(name)
        elif name in values:
            like_data += 2
        elif len(set(values)) * 10 <= len(values):
            like_data -= 1
    if not _count_up(numbers):
        like_data += len(numbers)
    return like_data <= 0 and expected.header is not False


def _count_up(names: list[str]) -> bool:
    """Whether the names are consecutive positions or years, which can head columns."""
    if len(names) < 2 or not all(name.isdecimal() for name in names):
        return False
    first, *_ = numbers = list(map(int, names))
    is_likely = first in (0, 1) or 1900 <= first <= 2100 or len(numbers) > 4
    return is_likely and numbers == list(range(first, first + len(numbers)))


def numbered(position: int) -> str:
    return f"column_{position + 1}"


def column_names(cells: Sequence[str], source: str, notify: Notify) -> list[str]:
    """Distinct, unpadded names. A blank one is numbered, and a repeated one gets a count."""
    names = [" ".join(cell.strip("\ufeff").split()) or numbered(j) for j, cell in enumerate(cells)]
    if patterns := {name for name in names if name[0] == "^" and name[-1] == "$"}:
        # Polars would take such a name for a regular expression.
        notify(Notice("pattern-names", *sorted(patterns), source=source))
        names = [name + "_" * (name in patterns) for name in names]
    taken, seen, renamed = set(names), Counter[str](), []
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            names[position] = f"{name}_{seen[name]}"
            taken.add(names[position])
            renamed.append(names[position])
    if renamed:
        notify(Notice("repeated-names", *renamed, source=source))
    return names


def find_header(
    rows: list[Record], skip: int | None, header: bool | None, expected: Expected
) -> tuple[list[Record], bool]:
    """The rows from the table's first on, and whether that is a header. Two rows may make one."""
    start = 0 if skip is not None else first_of_table(rows, expected)
    if header is None and expected.header is not False:
        if skip is None and _numbers_the_columns(rows[start:]):
            start += _finds_as_many(rows[start + 1], rows[start], expected)
        for top in range(max(start - 1, 0), start + 1):
            both = joined_header(rows[top:], expected.names)
            if both and _finds_as_many(both, rows[start], expected):
                return [both, *rows[top + 2 :]], True
    rows = rows[start:]
    return rows, has_header(rows, expected) if header is None else header


def _numbers_the_columns(rows: list[Record]) -> bool:
    """Whether the first row only counts the columns, above a row of their names."""
    if len(rows) < 3 or rows[1].filled < len(rows[1].cells):
        return False
    counted = [cell.strip() for cell in rows[0].cells if cell.strip()]
    names, *body = (row.cells[:_PROBED_COLUMNS] for row in rows[1:20])
    if not _count_up(counted) or int(counted[0]) > 1 or any(map(is_gap, names)):
        return False
    has_numbers = any(all(map(is_numeric, column)) for column in zip(*body))
    return has_numbers and not any(map(is_numeric, names))


def _finds_as_many(header: Record, other: Record, expected: Expected) -> bool:
    """Whether the header has as many of the expected names as the other row would give."""
    wanted = set(map(folded, expected.names))
    first, second = (column_names(row.cells, "", ignore_notice) for row in (header, other))
    return len(wanted & set(map(folded, first))) >= len(wanted & set(map(folded, second)))


def note_guesses(
    source: str, first: Record, rows: list[Record], header: bool | None, notify: Notify
) -> None:
    """Tell what was guessed about the `first` of the rows. `header` is None if it was no guess."""
    if first not in rows:
        notify(Notice("two-row-header", source=source, line=first.line, next=first.last_line))
    if first.line > rows[0].line:
        notify(Notice("title-rows", source=source, line=first.line))
    if header and all(is_numeric(cell) for cell in first.cells if cell.strip()):
        notify(Notice("numeric-header", source=source, line=first.line))
    if header is False:
        last = numbered(len(first.cells) - 1)
        notify(Notice("no-header", source=source, line=first.line, last=last))
