"""From cells of text to numbers, dates, categories and gaps."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from minrisk.errors import MinriskError, listed, quote
from minrisk.tables.dates import read_days
from minrisk.tables.delimited import Notify

DecimalMark = Literal[".", ","]

_GAPS = ["", "?", "#n/a", "null", "nan"]
# These can be categories, such as Namibia or no garage, but never numbers.
_GAPS_AMONG_NUMBERS = [
    "na",
    "n/a",
    "none",
    "-",
    "--",
    ".",
    "\\n",
    "<na>",
    "nat",
    "\u2013",
    "\u2014",
]
_UNITS = r"\s*(?:[$€£¥%]|^(?:USD|EUR|GBP|CHF)|(?:USD|EUR|GBP|CHF)$)\s*"
_DIGITS = (
    r"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?$"
)
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# A column is one of numbers if no more than this share of its cells are something else.
_STRAY_SHARE = 0.05
# Up to this share, it was probably meant as one.
_DOUBTFUL_SHARE = 0.2


def as_text(cells: pl.Series) -> pl.Series:
    """Text without padding, and null for a gap. Cells that have a type already keep it."""
    if cells.dtype != pl.String:
        return cells
    text = cells.str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():
        text = text.str.normalize("NFC")  # a Mac may store an accent apart from its letter
    return text.set(text.str.to_lowercase().is_in(_GAPS).fill_null(False), None)


@dataclass(frozen=True)
class ValueReader:
    """Reads the columns of one file, which share a decimal mark."""

    mark: DecimalMark | None
    notify: Notify

    @classmethod
    def of(cls, frame: pl.DataFrame, mark: DecimalMark | None, notify: Notify) -> "ValueReader":
        """Unless it is given, the mark is the one that the file's unambiguous numbers use."""
        if mark is None:
            texts = [cells.head(1000) for cells in frame if cells.dtype == pl.String]
            text = pl.concat([pl.Series([], dtype=pl.String), *texts]).unique()
            point, comma = (_parse(text, each).is_not_null() for each in (".", ","))
            by_point, by_comma = (point & ~comma).sum(), (comma & ~point).sum()
            mark = None if by_point == by_comma else "." if by_point > by_comma else ","
            unclear = text.filter(point & comma & text.str.contains(".", literal=True))
            if mark is None and len(unclear):
                notify(
                    f"The point in {quote(unclear[0])} is taken to mark decimals. If it marks "
                    "thousands, give --decimal ,"
                )
        return cls(mark, notify)

    def guess(self, cells: pl.Series) -> pl.Series:
        """Numbers if nearly all cells are numbers or dates; otherwise text."""
        if cells.dtype != pl.String:
            return cells
        text = _without_gaps(cells)
        filled = text.drop_nulls()
        probe = filled.gather_every(len(filled) // 1000 + 1)
        if probe.str.contains(r"^0\d+$").any():  # codes, such as postcodes
            return as_text(cells)
        days, doubt = read_days(probe)
        point, comma = _parse(probe, "."), _parse(probe, ",")
        readable = days.fill_null(point if point.count() >= comma.count() else comma)
        stray = probe.filter(readable.is_null())
        if len(stray) > max(_STRAY_SHARE * len(probe), len(probe) >= 5):
            if len(stray) <= _DOUBTFUL_SHARE * len(probe):
                self.notify(
                    f"Column {quote(cells.name)} is mostly numbers, but is not read as such "
                    f"because of {listed(stray.unique(maintain_order=True), 3)}. To count those "
                    "as missing, give it the --kind gaussian."
                )
            return as_text(cells)
        if doubt and read_days(filled)[1]:
            self.notify(f"{_unclear_date(cells.name, doubt)} As it is, it is not read as dates.")
            return as_text(cells)
        return self.numbers(cells)

    def numbers(self, cells: pl.Series) -> pl.Series:
        """The cells as numbers. One that cannot be read is reported, and counts as missing."""
        if cells.dtype != pl.String:
            return cells
        if self.mark != ",":
            plain = cells.cast(pl.Float64, strict=False)
            if plain.null_count() == cells.null_count():
                return plain.fill_nan(None)
        text = _without_gaps(cells)
        days, doubt = read_days(text)
        if doubt:
            raise MinriskError(_unclear_date(cells.name, doubt))
        values = self._by_mark(text).fill_null(days)
        values = values.fill_null(text.str.to_lowercase().replace_strict(_TRUTH, default=None))
        if len(stray := text.filter(values.is_null()).drop_nulls()):
            examples = listed(stray.unique(maintain_order=True), 3)
            if len(stray) >= 5 and len(stray) > values.count():
                raise MinriskError(
                    f"Column {quote(cells.name)} is modelled as numbers, but most of its cells "
                    f"are not: {examples}. Correct them, or train with another --kind for it."
                )
            self.notify(
                f"Column {quote(cells.name)} is read as numbers, so {len(stray):,} of its cells "
                f"count as missing: {examples}."
            )
        return values

    def _by_mark(self, text: pl.Series) -> pl.Series:
        point, comma = _parse(text, "."), _parse(text, ",")
        if point.count() != comma.count():
            return point if point.count() > comma.count() else comma
        differing = text.filter((point != comma).fill_null(False))
        if self.mark is None and differing.str.contains(",", literal=True).any():
            raise MinriskError(
                f"Column {quote(text.name)} holds {quote(differing[0])}, whose comma could mark "
                "decimals or thousands. Say which sign marks decimals: --decimal , or --decimal ."
            )
        return comma if self.mark == "," else point


def _without_gaps(cells: pl.Series) -> pl.Series:
    text = as_text(cells)
    return text.set(text.str.to_lowercase().is_in(_GAPS_AMONG_NUMBERS).fill_null(False), None)


def _parse(text: pl.Series, mark: str) -> pl.Series:
    """Numbers with this decimal mark, and any other sign between thousands. Null for the rest."""
    group = r"[,\s'\u2019]" if mark == "." else r"[.\s'\u2019]"
    cell = pl.first().str.strip_chars().str.replace_all(_UNITS, "")
    cell = cell.str.replace("\u2212", "-", literal=True).str.replace(r"^([+-])\s+", "$1")
    cell = cell.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # an accountant's negatives
    pattern = _DIGITS.format(group=group, mark=f"[{mark}]") + r"|(?i)^[+-]?inf(?:inity)?$"
    digits = cell.str.replace_all(group, "").str.replace(mark, ".", literal=True)
    number = pl.when(cell.str.contains(pattern)).then(digits.cast(pl.Float64, strict=False))
    return text.to_frame().select(number).to_series().alias(text.name)


def _unclear_date(name: str, cell: str) -> str:
    return (
        f"Column {quote(name)} holds {quote(cell)}, which could start with the day or the month. "
        "Write its dates as YYYY-MM-DD."
    )
