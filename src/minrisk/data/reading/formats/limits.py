"""How much of a file is taken. docs/files.md states these."""

from minrisk.base.errors import MinriskError
from minrisk.base.messages import refusal

MOST_COLUMNS = 100_000
MOST_CLASSES = 1000
LONGEST_CELL = 10_000_000
LONGEST_ROW = 50_000_000
LARGEST_WORKBOOK = 1_000_000_000
MOST_SHEET_CELLS = 30_000_000
# A gzip file may unpack to the larger of these two.
GZIP_BYTES, GZIP_RATIO = 250_000_000, 100


def check_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise refusal(
            "{source} has {count:,} columns, and the limit is {most:,}. Check the {--separator}, "
            "or give a table this wide to an estimator, as a matrix.",
            source=source,
            count=count,
            most=MOST_COLUMNS,
        )


def too_long(source: str, what: str = "cell") -> MinriskError:
    limit = LONGEST_CELL if what == "cell" else LONGEST_ROW
    return MinriskError(
        f"{source} has a {what} that is longer than the limit of {limit // 10**6} MB. Shorten it, "
        "or look for a quote that is never closed."
    )
