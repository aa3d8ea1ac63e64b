"""What one cell looks like, for finding a table's header and its ends."""

import re

from minrisk.data.reading.values.gaps import USUAL_GAPS

_NUMERIC = re.compile(r"[\s$€£¥(+\u2212-]*[.,]?\d[\d.,:/'\sTZ+-]*(?:[eE][+-]?\d+)?[\s$€£¥%)]*")
_GAPS = {"na", "none", "-", ".", *USUAL_GAPS} - {"nat"}


def is_numeric(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time."""
    return len(cell) < 50 and _NUMERIC.fullmatch(cell) is not None


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in _GAPS
