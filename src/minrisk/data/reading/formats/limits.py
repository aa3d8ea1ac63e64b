"""How much of a file is taken. docs/files.md states the limits."""

from typing import Literal

from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal

MOST_COLUMNS = 100_000
MOST_CLASSES = 1000
MOST_SHEET_CELLS = 30_000_000
# These three are in bytes, and a workbook counts as it is unpacked.
LONGEST_CELL = 10_000_000
LONGEST_ROW = 50_000_000
LARGEST_WORKBOOK = 1_000_000_000
# A gzip file may unpack to this many bytes, or to this many times its size if that is more.
GZIP_BYTES = 250_000_000
GZIP_RATIO = 100

PROBED_ROWS = 1000
"""How many of a file's first rows are read when it is opened, for the guesses about its cells."""


def check_columns(count: int, source: str) -> None:
    """Refuse a table with too many columns."""
    if count > MOST_COLUMNS:
        raise refusal(
            "{source} has {count:,} columns, and the limit is {most:,}. Check the {--separator}, "
            "or give a table this wide to an estimator, as a matrix.",
            source=source,
            count=count,
            most=MOST_COLUMNS,
        )


def too_long(source: str, what: Literal["cell", "row"] = "cell") -> MinriskError:
    """Return the error for a cell or a row that is too long."""
    limit = LONGEST_CELL if what == "cell" else LONGEST_ROW
    return MinriskError(
        f"{source} has a {what} that is longer than the limit of {limit // 10**6} MB. Shorten it, "
        "or look for a quote that is never closed."
    )
