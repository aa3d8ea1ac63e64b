"""Numbers as people write them: with thousands separators, units and either decimal mark."""

import polars as pl

from minrisk.tables.files.dialect import DecimalMark

_CURRENCIES = "USD|EUR|GBP|CHF"
_UNITS = rf"\s*(?:[\p{{Sc}}%]|^(?:{_CURRENCIES})|(?:{_CURRENCIES})$)\s*"
_DIGITS = (
    r"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}})"
    r"(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?$"
)


def parse(text: pl.Series, mark: DecimalMark) -> pl.Series:
    """Numbers with this decimal mark, and any other sign between thousands. Null for the rest.

    >>> parse(pl.Series(["1.234,5 €", "(7)", "12%", "1.5"]), ",").to_list()
    [1234.5, -7.0, 12.0, None]
    """
    group = r"[,\s'\u2019]" if mark == "." else r"[.\s'\u2019]"
    cell = pl.first().str.normalize("NFKC").str.strip_chars().str.replace_all(_UNITS, "")
    cell = cell.str.replace("^[\u2212\u2013]", "-").str.replace(r"^([+-])\s+", "$1")
    cell = cell.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # an accountant's negatives
    pattern = _DIGITS.format(group=group, mark=f"[{mark}]") + r"|(?i)^[+-]?inf(?:inity)?$"
    digits = pl.first().str.replace_all(group, "").str.replace(mark, ".", literal=True)
    number = pl.when(pl.first().str.contains(pattern)).then(digits.cast(pl.Float64, strict=False))
    return text.to_frame().select(cell).select(number).to_series().alias(text.name)


def plain_numbers(text: pl.Series, mark: DecimalMark | None) -> pl.Series | None:
    """The quick way, if every cell is only digits and the mark."""
    if mark == ",":
        if text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    for dtype in pl.Int64, pl.Float64:
        if text.head(20).cast(dtype, strict=False).count() == text.head(20).count():
            numbers = text.cast(dtype, strict=False)
            if numbers.count() == text.count():
                return numbers
    return None


def mark_of(cells: pl.DataFrame) -> tuple[DecimalMark | None, str | None]:
    """The mark that the unambiguous numbers use; and else a cell whose point could be either."""
    texts = [column for column in cells if column.dtype == pl.String][:500]
    text = pl.concat([pl.Series([], dtype=pl.String), *texts])
    text = text.filter(text.str.contains(r"^\D{0,5}[.,\d]*[.,]\d")).unique(maintain_order=True)
    point, comma = (parse(text, mark).is_not_null() for mark in (".", ","))
    by_point, by_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if by_point != by_comma:
        return "." if by_point > by_comma else ",", None
    unclear = text.filter(point & comma & text.str.contains(".", literal=True))
    return None, unclear[0] if len(unclear) else None
