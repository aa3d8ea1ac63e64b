"""What stands around a table's cells: closing separators, R's row names, and notes below."""

import re
from itertools import pairwise

from minrisk.data.reading.formats.cell_shapes import is_numeric
from minrisk.data.reading.formats.header import is_prose
from minrisk.data.reading.formats.records import Record, usual_width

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
