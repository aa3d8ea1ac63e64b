"""Find where a table starts and ends, whether its first row is a header, and its columns' names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from statistics import median_high

from minrisk.base.notices import Notice, Notify, ignore_notice
from minrisk.data.reading.dialect import Expected
from minrisk.data.reading.formats.splitting import Record, is_numeric, usual_width
from minrisk.data.reading.values.gaps import is_gap
from minrisk.data.tables.levels import folded

# How much of a table the guesses about its header look at.
_PROBED_COLUMNS = 300
_PROBED_ROWS = 20
# A table that has not started after this many rows is taken to start at the top.
_MOST_TITLE_ROWS = 50
# Notes that have several cells, as the rows of the table do, are looked for in this many rows.
_MOST_WIDE_NOTES = 10
_MOST_NOTES_BELOW = 30
# A column is one of numbers, or of another shape, if over this share of its values are.
_TYPICAL_SHARE = 0.8
# A column is one of categories if it has this many rows for each different value. To tell a header
# from a row of data takes more than to tell a second header row from one.
_ROWS_A_LEVEL = 5
_ROWS_A_LEVEL_UNDER_HEADER = 10
# Without quotes, it takes this many rows to show that their first cells are R's row names.
_FEWEST_ROW_NAMES = 5
_ROW_NAMES = "row.names"

_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE = re.compile(r"\d{4}[-/]\d\d.*|\d\d?[-/.]\d\d?[-/.]\d\d.*|\d\d?/\d{4}")
# A workbook's reader adds this to a date.
_MIDNIGHT = " 00:00:00"
_NOTE_START = re.compile(
    r"(?i)_{5}|```$|[#*©]\W* ?\w+ |\(\d+ rows?\b"
    r"|(?:sources?|notes?|quelle|stand|hinweis|fuente|nota) ?: "
)
_SEVERAL_WORDS = re.compile(r"[^\W\d]{2}:? +\S")


def default_name(position: int) -> str:
    """Return the name of an unnamed column, whose position counts from 0."""
    return f"column_{position + 1}"


def is_default_name(name: str) -> bool:
    """Return whether a name is one that an unnamed column gets."""
    return re.fullmatch(r"column_\d+", name) is not None


def column_names(cells: Sequence[str], source: str, notify: Notify) -> list[str]:
    """Return distinct, unpadded names. A blank one is numbered, and a repeated one gets a count."""
    names = [
        " ".join(cell.strip("\ufeff").split()) or default_name(position)
        for position, cell in enumerate(cells)
    ]
    # Polars would take a name like ^x$ for a regular expression.
    if patterns := {name for name in names if name.startswith("^") and name.endswith("$")}:
        notify(Notice("pattern-names", *sorted(patterns), source=source))
        names = [f"{name}_" if name in patterns else name for name in names]

    taken = set(names)
    counts = Counter[str]()
    renamed = []
    for position, name in enumerate(names):
        counts[name] += 1
        if counts[name] == 1:
            continue
        while (counted := f"{name}_{counts[name]}") in taken:
            counts[name] += 1
        names[position] = counted
        taken.add(counted)
        renamed.append(counted)
    if renamed:
        notify(Notice("repeated-names", *renamed, source=source))
    return names


def count_expected_names(cells: Sequence[str], expected: Expected) -> int:
    """Return how many of the expected names are among the cells. Numbers do not count."""
    wanted = {folded(name) for name in expected.names if not is_numeric(name)}
    return len(wanted & set(map(folded, cells))) if wanted else 0


def find_header(
    rows: list[Record], skip: int | None, header: bool | None, expected: Expected
) -> tuple[list[Record], bool]:
    """Return the rows from the table's first on, and whether that is a header.

    Two rows may come back as one header. A given `skip` or `header` is not guessed.
    """
    start = _count_title_rows(rows, expected) if skip is None else 0
    if header is None and expected.header is not False:
        is_counted = skip is None and _numbers_the_columns(rows[start:])
        if is_counted and _finds_as_many(rows[start + 1], rows[start], expected):
            start += 1
        for top in range(max(start - 1, 0), start + 1):
            both = joined_header(rows[top:], expected.names)
            if both and _finds_as_many(both, rows[start], expected):
                return [both, *(row for row in rows if row.line > both.last_line)], True
    table = rows[start:]
    return table, _has_header(table, expected) if header is None else header


def note_guesses(
    source: str, first: Record, rows: list[Record], header: bool | None, notify: Notify
) -> None:
    """Tell what was guessed about the `first` row. `header` is None if it was not guessed."""
    if first not in rows:
        notify(Notice("two-row-header", source=source, line=first.line, next=first.last_line))
    if first.line > rows[0].line:
        notify(Notice("title-rows", source=source, line=first.line))
    if header and all(is_numeric(cell) for cell in first.cells if cell.strip()):
        notify(Notice("numeric-header", source=source, line=first.line))
    if header is False:
        last = default_name(len(first.cells) - 1)
        notify(Notice("no-header", source=source, line=first.line, last=last))


def _count_title_rows(rows: list[Record], expected: Expected) -> int:
    """Return how many of the rows are titles and notes above the table."""
    n_names = [count_expected_names(row.cells, expected) for row in rows[:2]]
    if n_names[0] == 0 and n_names[-1] > 1:  # The first row names groups of columns.
        return 1
    width, _ = usual_width(rows)
    if n_notes := _count_wide_notes(rows, width, expected):
        return n_notes

    usually_filled = median_high(row.filled for row in rows)
    for position, (row, following) in enumerate(pairwise(rows[: _MOST_TITLE_ROWS + 1])):
        if len(row.cells) == width and count_expected_names(row.cells, expected):
            return position
        first_cell = row.cells[0]
        is_one_cell = row.filled == 1 < usually_filled and bool(first_cell.strip())
        is_sparse = (is_one_cell or row.filled < usually_filled / 2) and not is_numeric(first_cell)
        stands_apart = following.line > row.last_line + 1 or first_cell.startswith("#")
        if not is_sparse and not (stands_apart and len(row.cells) != width):
            return position + _count_labelled_notes(rows[position:], width)
    return len(rows) - 1 if len(rows) <= _MOST_TITLE_ROWS else 0


def _count_wide_notes(rows: list[Record], width: int, expected: Expected) -> int:
    """Return how many rows stand above the header, if the last of them is as full as a header."""
    for position, (row, following) in enumerate(pairwise(rows[:_MOST_WIDE_NOTES])):
        if count_expected_names(row.cells, expected):
            return 0
        if not _are_words(following) or len(following.cells) != width or _is_prose(following):
            continue
        recurs = any(
            cell == name
            for below in rows[position + 2 :]
            for cell, name in zip(below.cells, following.cells)
        )
        is_sentence = _is_prose(row) and not recurs
        is_above_names = _are_words(row) and count_expected_names(following.cells, expected)
        return position + 1 if is_sentence or is_above_names else 0
    return 0


def _count_labelled_notes(rows: list[Record], width: int) -> int:
    """Return how many rows like "Exported:,2024-01-01" stand above a plain row of names."""
    is_full = [row.filled == width for row in rows[:_MOST_WIDE_NOTES]]
    n_notes = is_full.index(True) if any(is_full) else 0
    notes = rows[:n_notes]
    if not notes or not all(row.cells[0].strip() for row in notes):
        return 0
    names, *body = (row.cells[:_PROBED_COLUMNS] for row in rows[n_notes : n_notes + _PROBED_ROWS])
    if any(is_numeric(name) or is_gap(name) for name in names):
        return 0
    numeric = [column for column, cells in enumerate(zip(*body)) if all(map(is_numeric, cells))]
    # A row that names those columns too is the header, over units or a row with stray words.
    is_header = any(all(_has_word_at(row, column) for column in numeric) for row in notes)
    return 0 if is_header else n_notes


def _is_prose(row: Record) -> bool:
    """Return whether the row is a sentence, cut up at its commas."""
    return len(row.cells) > 1 and all(cell.startswith(" ") for cell in row.cells[1:])


def _are_words(row: Record) -> bool:
    """Return whether most of the row's cells are filled, and none with a number."""
    return row.filled > len(row.cells) / 2 and not any(map(is_numeric, row.cells))


def _has_word_at(row: Record, column: int) -> bool:
    """Return whether the row has a cell in the column that is neither blank nor a number."""
    cell = row.cells[column].strip() if column < len(row.cells) else ""
    return bool(cell) and not is_numeric(cell)


def _has_header(rows: list[Record], expected: Expected) -> bool:
    """Return whether the first row is a header. It is, unless it is plainly like the rest."""
    if count_expected_names(rows[0].cells, expected) or (expected.header and not expected.names):
        return True
    first, *rest = (row.cells[:_PROBED_COLUMNS] for row in rows)
    rest = [cells for cells in rest if cells != first]  # Joined files repeat their header.

    numbers_above_numbers = []
    votes_for_data = 0
    for name, *column in zip(*(map(str.strip, cells) for cells in (first, *rest))):
        values = [cell for cell in column if not is_gap(cell)]
        if not values or is_gap(name):
            continue
        if sum(map(is_numeric, values)) > _TYPICAL_SHARE * len(values):
            if not is_numeric(name):
                return True
            numbers_above_numbers.append(name)
        elif name in values:
            votes_for_data += 2
        elif len(set(values)) * _ROWS_A_LEVEL_UNDER_HEADER <= len(values):
            votes_for_data -= 1
    if not _count_up(numbers_above_numbers):
        votes_for_data += len(numbers_above_numbers)
    return votes_for_data <= 0 and expected.header is not False


def _count_up(names: list[str]) -> bool:
    """Return whether the names are consecutive positions or years, which can head columns."""
    if len(names) < 2 or not all(name.isdecimal() for name in names):
        return False
    numbers = list(map(int, names))
    first = numbers[0]
    is_no_accident = first in (0, 1) or 1900 <= first <= 2100 or len(numbers) > 4
    return is_no_accident and numbers == list(range(first, first + len(numbers)))


def _numbers_the_columns(rows: list[Record]) -> bool:
    """Return whether the first row only counts the columns, above a row of their names."""
    if len(rows) < 3 or rows[1].filled < len(rows[1].cells):
        return False
    counted = [cell.strip() for cell in rows[0].cells if cell.strip()]
    names, *body = (row.cells[:_PROBED_COLUMNS] for row in rows[1:_PROBED_ROWS])
    if not _count_up(counted) or int(counted[0]) > 1 or any(map(is_gap, names)):
        return False
    has_numbers = any(all(map(is_numeric, column)) for column in zip(*body))
    return has_numbers and not any(map(is_numeric, names))


def _finds_as_many(header: Record, other: Record, expected: Expected) -> bool:
    """Return whether the header has as many of the expected names as the other row would give."""
    wanted = set(map(folded, expected.names))

    def count_found(row: Record) -> int:
        return len(wanted & set(map(folded, column_names(row.cells, "", ignore_notice))))

    return count_found(header) >= count_found(other)


def joined_header(rows: Sequence[Record], wanted: Collection[str]) -> Record | None:
    """Return the first two rows as one header, if they plainly are one.

    The upper row has headings, each over a group of columns, and the lower row has names. A column
    is called by its heading and its name, unless only one of those is `wanted`.

    >>> table = [["ID", "Spend", ""], ["", "2023", "2024"], ["a", "5", "7"], ["b", "6", "8"]]
    >>> joined_header([Record(k, k, cells) for k, cells in enumerate(table)], ()).cells
    ['ID', 'Spend 2023', 'Spend 2024']
    """
    if len(rows) < 3 or len(rows[0].cells) > len(rows[1].cells):
        return None
    lower = [cell.strip().removesuffix(_MIDNIGHT) for cell in rows[1].cells]
    upper = [cell.strip().removesuffix(_MIDNIGHT) for cell in rows[0].cells]
    upper += [""] * (len(lower) - len(upper))
    headings = _spread_headings(upper, lower)
    runs = [list(run) for _, run in groupby(range(len(lower)), headings.__getitem__)]
    groups = [run for run in runs if len(run) > 1 and headings[run[0]]]

    body = [row.cells for row in rows[2:] if len(row.cells) == len(lower)]
    columns = [[cell.strip() for cell in cells if not is_gap(cell)] for cells in zip(*body)]
    if not groups or not body or not _are_names(lower, groups, columns):
        return None
    used = [
        name for name, heading, values in zip(lower, upper, columns) if name or heading or values
    ]
    if _are_values(upper, columns) or (all(used) and _need_no_headings(used, groups)):
        return None
    names = _joined_names(headings, lower, set(map(folded, wanted)))
    if index_names := _index_names(names, rows[2], columns):
        return Record(rows[0].line, rows[2].last_line, [*index_names, *names[len(index_names) :]])
    return Record(rows[0].line, rows[1].last_line, names)


def _index_names(names: list[str], third: Record, columns: list[list[str]]) -> list[str]:
    """Return the first columns' names, if they stand alone in a third row, as in pandas."""
    cells = [cell.strip() for cell in third.cells[: third.filled]]
    if not all(cells) or any(names[: len(cells)]) or any(map(is_numeric, cells)):
        return []
    are_names = all(
        _is_unlike(cell, [value for value in values if value != cell])
        for cell, values in zip(cells, columns)
    )
    return cells if are_names else []


def _spread_headings(upper: list[str], lower: list[str]) -> list[str]:
    """Return each column's heading.

    A merged heading is stored in its first column, and holds for the named columns after it. It
    ends early once it has the same names as the heading before it.
    """
    headings = list(upper)
    previous_names: list[str] = []
    start = 0
    for column in range(1, len(upper)):
        is_complete = len(previous_names) > 1 and lower[start:column] == previous_names
        if not upper[column] and lower[column] and lower[column - 1] and not is_complete:
            headings[column] = headings[column - 1]
        else:
            previous_names = lower[start:column]
            start = column
    return headings


def _need_no_headings(names: list[str], groups: list[list[int]]) -> bool:
    """Return whether a full row of names stands alone: as distinct words, or under one title."""
    is_under_title = len(groups) == 1 and len(groups[0]) == len(names)
    return is_under_title or (len(set(names)) == len(names) and not any(map(is_numeric, names)))


def _are_values(upper: list[str], columns: list[list[str]]) -> bool:
    """Return whether any supposed heading is a value such as its column has."""
    return any(
        cell in values or (is_numeric(cell) and not _is_unlike(cell, values))
        for cell, values in zip(upper, columns)
        if cell
    )


def _are_names(lower: list[str], groups: list[list[int]], columns: list[list[str]]) -> bool:
    """Return whether the cells under the headings name their columns, rather than start them."""
    names_by_group = [[lower[column] for column in group] for group in groups]
    if any(any(map(is_gap, names)) or len(set(names)) < len(names) for names in names_by_group):
        return False
    grouped = {column for group in groups for column in group}
    ungrouped = [column for column, cell in enumerate(lower) if cell and column not in grouped]
    if any(lower[column] in columns[column] or is_numeric(lower[column]) for column in ungrouped):
        return False

    count_from_one = all(
        name == str(number) for names in names_by_group for number, name in enumerate(names, 1)
    )
    if count_from_one and not ungrouped and len(grouped) < len(lower):
        return True
    recurring = [lower[column] for column in grouped if lower[column] in columns[column]]
    if not all(map(_YEAR.fullmatch, recurring)):
        return False
    unlike = {column for column in grouped if _is_unlike(lower[column], columns[column])}
    return bool(unlike) and not any(is_numeric(lower[column]) for column in grouped - unlike)


def _is_unlike(cell: str, values: list[str]) -> bool:
    """Return whether the cell has another shape than the values, or is none of their few levels."""
    if not values:
        return False
    n_of_same_shape = list(map(_shape, values)).count(_shape(cell))
    if n_of_same_shape <= (1 - _TYPICAL_SHARE) * len(values):
        return True
    return not is_numeric(cell) and len(set(values)) * _ROWS_A_LEVEL <= len(values)


def _shape(cell: str) -> str:
    """Return whether a cell looks like a year, a date, a number or a word."""
    if _YEAR.fullmatch(cell):
        return "year"
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if is_numeric(cell) else "word"


def _joined_names(headings: list[str], lower: list[str], wanted: set[str]) -> list[str]:
    """Return each column's heading and name together, or the one of them that is wanted."""
    counts = Counter(map(folded, headings + lower))
    names = []
    for parts in zip(headings, lower):
        whole = " ".join(dict.fromkeys(part for part in parts if part))
        asked = [part for part in parts if folded(part) in wanted and counts[folded(part)] == 1]
        names.append(asked[0] if asked and folded(whole) not in wanted else whole)
    return names


def fitted_to_header(rows: list[Record], lines: list[str], separator: str) -> list[Record]:
    """Mend a header that is shorter than all rows below it, where the cause is plain.

    The rows may end in separators, or start with R's row names. `rows` itself comes back if nothing
    is mended. `lines` has the text of line 1 at position 1.
    """
    width, _ = usual_width(rows)
    start = next((position for position, row in enumerate(rows) if len(row.cells) == width), 0)
    if not start:
        return rows
    header = rows[start - 1]
    n_names = len(header.cells)
    if header.filled < 2 or n_names >= width:
        return rows
    if _is_prose(header) or any(map(is_numeric, header.cells)):
        return rows

    body = [row for row in rows[start:] if len(row.cells) == width]
    if not any("".join(row.cells[n_names:]).strip() for row in body):
        shortened = [
            row._replace(cells=row.cells[:n_names]) if len(row.cells) == width else row
            for row in rows[start:]
        ]
        return rows[:start] + shortened
    if n_names + 1 == width and _start_with_row_names(header, body, lines, separator):
        completed = header._replace(cells=[_ROW_NAMES, *header.cells])
        return [*rows[: start - 1], completed, *rows[start:]]
    return rows


def _start_with_row_names(
    header: Record, body: list[Record], lines: list[str], separator: str
) -> bool:
    """Return whether the rows' first cells are their names, as R writes them without a heading."""
    names = [row.cells[0] for row in body]
    if len(set(names)) < max(len(names), 2):
        return False
    are_quoted = all(lines[row.line].startswith('"') for row in (header, *body))
    if are_quoted and any(map(is_numeric, body[0].cells)):
        return True

    numbers = [int(name) for name in names if name.isdecimal() and len(name) < 10]
    if separator == ",":  # A decimal comma makes rows longer too, so this takes an exact count.
        are_counted = numbers == list(range(1, len(names) + 1))
    else:
        are_counted = len(numbers) == len(names) and all(a < b for a, b in pairwise(numbers))
    are_words = separator in "\t;" and not is_numeric(names[0])  # Few cells hold these signs.
    return (are_counted or are_words) and (are_quoted or len(names) >= _FEWEST_ROW_NAMES)


def count_notes_below(rows: list[Record], width: int) -> int:
    """Return how many of the last rows are notes: text after an empty line, or like "Source: "."""
    if width < 2:
        return 0
    is_padded = sum(map(_is_prose, rows)) > len(rows) / 2  # Each separator has a space after it.
    n_notes = 0
    for from_end in range(1, min(len(rows) - 1, _MOST_NOTES_BELOW) + 1):
        row = rows[-from_end]
        above = rows[:-from_end]
        if (is_padded and len(row.cells) == width) or not _may_be_note(row, width):
            break
        stands_apart = row.line > above[-1].last_line + 1 and not _is_double_spaced(above)
        has_words = any(_SEVERAL_WORDS.search(_text_of(each)) for each in rows[-from_end:])
        is_set_off = stands_apart and (has_words or len(row.cells) == 1)
        if is_set_off or _NOTE_START.match(_text_of(row)):
            n_notes = from_end
    return n_notes


def _text_of(row: Record) -> str:
    """Return the row's cells as one text."""
    return " ".join(row.cells).strip()


def _may_be_note(row: Record, width: int) -> bool:
    """Return whether a row starts with a word, and is not filled as the table's rows are."""
    first, *rest = row.cells
    if not first.strip() or is_numeric(first):
        return False
    if _is_prose(row) or len(row.cells) > width:
        return True
    if first.endswith(":"):
        return row.filled < width
    if len(row.cells) < width:
        return not any(map(is_numeric, rest))
    return row.filled == 1 and width > 2


def _is_double_spaced(rows: list[Record]) -> bool:
    """Return whether an empty line follows each of the last few rows."""
    last = rows[-4:]
    return len(last) == 4 and all(below.line > row.last_line + 1 for row, below in pairwise(last))
