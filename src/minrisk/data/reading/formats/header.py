"""Where a table starts, whether its first row names the columns, and what they are called."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from statistics import median_high

from minrisk.base.notices import Notice, Notify, ignore_notice
from minrisk.data.reading.dialect import Expected
from minrisk.data.reading.formats.records import Record, is_gap, is_numeric, usual_width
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


_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE = re.compile(r"\d{4}[-/]\d\d.*|\d\d?[-/.]\d\d?[-/.]\d\d.*|\d\d?/\d{4}")
_MIDNIGHT = " 00:00:00"  # which a workbook's reader adds to a date
_PLAIN_SHARE = 0.8  # of a column's cells, which makes their shape the column's
_ROWS_A_LEVEL = 5


def joined_header(rows: Sequence[Record], wanted: Collection[str]) -> Record | None:
    """Return the first two rows as one header, if they plainly are one.

    A column is called by its heading and its name, unless only one of those is `wanted`.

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
    columns = [[cell.strip() for cell in own if not is_gap(cell)] for own in zip(*body)]
    if not groups or not body or not _are_names(lower, groups, columns):
        return None
    used = [cell for cell, heading, own in zip(lower, upper, columns) if cell or heading or own]
    if _is_data(upper, columns) or (all(used) and _stand_alone(used, groups)):
        return None
    names = _names(headings, lower, set(map(folded, wanted)))
    return Record(rows[0].line, rows[1].last_line, names)


def _spread_headings(upper: list[str], lower: list[str]) -> list[str]:
    """A merged heading is stored in its first column, and holds for the named ones after it.

    It ends early once it has the same names as the heading before it.
    """
    headings, previous, start = list(upper), list[str](), 0
    for j in range(1, len(upper)):
        is_complete = len(previous) > 1 and lower[start:j] == previous
        if not upper[j] and lower[j] and lower[j - 1] and not is_complete:
            headings[j] = headings[j - 1]
        else:
            previous, start = lower[start:j], j
    return headings


def _stand_alone(lower: list[str], groups: list[list[int]]) -> bool:
    """Whether a full row needs no headings: its names are distinct words, or it has a title."""
    is_title = len(groups) == 1 and len(groups[0]) == len(lower)
    return is_title or (len(set(lower)) == len(lower) and not any(map(is_numeric, lower)))


def _is_data(upper: list[str], columns: list[list[str]]) -> bool:
    """Whether a supposed heading is a value, as its column has them."""
    pairs = [(cell, values) for cell, values in zip(upper, columns) if cell]
    return any(
        cell in values or (is_numeric(cell) and not _is_unlike(cell, values))
        for cell, values in pairs
    )


def _are_names(lower: list[str], groups: list[list[int]], columns: list[list[str]]) -> bool:
    """Whether the cells under the headings name their columns, rather than start them."""
    grouped = {j for group in groups for j in group}
    names = [[lower[j] for j in group] for group in groups]
    if any(any(map(is_gap, own)) or len(set(own)) < len(own) for own in names):
        return False
    others = [j for j, cell in enumerate(lower) if cell and j not in grouped]
    if any(lower[j] in columns[j] or is_numeric(lower[j]) for j in others):
        return False
    are_counted = all(own == [str(k + 1) for k in range(len(own))] for own in names)
    if are_counted and not others and len(grouped) < len(lower):
        return True
    if any(lower[j] in columns[j] and not _YEAR.fullmatch(lower[j]) for j in grouped):
        return False
    unlike = {j for j in grouped if _is_unlike(lower[j], columns[j])}
    return bool(unlike) and not any(is_numeric(lower[j]) for j in grouped - unlike)


def _is_unlike(cell: str, values: list[str]) -> bool:
    """Whether the cell has another shape than the values, or is none of their few levels."""
    shapes = Counter(map(_shape, values))
    if not values or shapes[_shape(cell)] <= (1 - _PLAIN_SHARE) * len(values):
        return bool(values)
    return not is_numeric(cell) and len(set(values)) * _ROWS_A_LEVEL <= len(values)


def _shape(cell: str) -> str:
    if _YEAR.fullmatch(cell):
        return "year"
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if is_numeric(cell) else "word"


def _names(headings: list[str], lower: list[str], wanted: set[str]) -> list[str]:
    counts = Counter(map(folded, headings + lower))
    names = []
    for parts in zip(headings, lower):
        whole = " ".join(dict.fromkeys(filter(None, parts)))
        asked = [part for part in parts if folded(part) in wanted and counts[folded(part)] == 1]
        names.append(asked[0] if asked and folded(whole) not in wanted else whole)
    return names


ROW_NAMES = "row.names"
_MOST_NOTES, _FEWEST_COUNTED = 30, 5
_NOTE_START = re.compile(
    r"(?i)_{5}|[#*©]\W* ?\w+ |\(\d+ rows?\b|(?:sources?|notes?|quelle|stand|hinweis|fuente|nota) "
    r"?: "
)


def fitted_to_header(rows: list[Record], lines: list[str], separator: str) -> list[Record]:
    """Mend a header that is shorter than all rows below it, where the cause is plain.

    `lines` has the text of line 1 at position 1.
    """
    width = usual_width(rows)[0]
    start = next((at for at, row in enumerate(rows) if len(row.cells) == width), 0)
    if not start or not 1 < (header := rows[start - 1]).filled <= len(header.cells) < width:
        return rows
    count, body = len(header.cells), [row for row in rows[start:] if len(row.cells) == width]
    if is_prose(header) or any(map(is_numeric, header.cells)):
        return rows
    if not any("".join(row.cells[count:]).strip() for row in body):
        cut = (
            r._replace(cells=r.cells[:count]) if len(r.cells) == width else r for r in rows[start:]
        )
        return [*rows[:start], *cut]
    names = [row.cells[0] for row in body]
    if count + 1 != width or len(set(names)) < max(len(names), 2):
        return rows
    are_quoted = all(lines[row.line].startswith('"') for row in (header, *body))
    numbers = [int(name) for name in names if name.isdecimal() and len(name) < 10]
    are_counted = len(numbers) == len(names) and all(a < b for a, b in pairwise(numbers))
    is_plain = separator in "\t;" and not is_numeric(names[0])  # few cells hold these signs
    if separator == ",":  # a decimal comma makes rows longer too
        are_counted = numbers == list(range(1, len(names) + 1))
    if ((are_counted or is_plain) and (are_quoted or len(names) >= _FEWEST_COUNTED)) or (
        are_quoted and any(map(is_numeric, body[0].cells))
    ):
        return [
            *rows[: start - 1],
            header._replace(cells=[ROW_NAMES, *header.cells]),
            *rows[start:],
        ]
    return rows


def notes_below(rows: list[Record], width: int) -> int:
    """How many of a table's last rows are notes: text after an empty line, or like "Source: "."""
    count, is_spaced = 0, sum(map(is_prose, rows)) * 2 > len(rows)
    for k in range(1, min(len(rows) - 1, _MOST_NOTES) + 1):
        row, above = rows[-k], rows[-k - 1]
        if width < 2 or (is_spaced and len(row.cells) == width) or not _may_be_note(row, width):
            break
        words = " ".join(row.cells).strip()
        is_apart = row.line > above.last_line + 1 and not _is_double_spaced(rows[:-k])
        is_text = any(re.search(r"[^\W\d]{2}:? +\S", " ".join(r.cells).strip()) for r in rows[-k:])
        if (is_apart and (is_text or len(row.cells) == 1)) or _NOTE_START.match(words):
            count = k
    return count


def _may_be_note(row: Record, width: int) -> bool:
    first, *rest = row.cells
    if not first.strip() or is_numeric(first):
        return False
    if first.endswith(":") or is_prose(row) or len(row.cells) > width:
        return len(row.cells) != width or row.filled < width or is_prose(row)
    if len(row.cells) < width:
        return not any(map(is_numeric, rest))
    return row.filled == 1 and width > 2


def _is_double_spaced(rows: list[Record]) -> bool:
    return len(rows) > 3 and all(b.line > a.last_line + 1 for a, b in pairwise(rows[-4:]))
