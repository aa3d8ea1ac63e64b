"""Parse one column of numbers or dates.

`learn_format` looks at a column once and returns its format. `ColumnParser.parse` only applies one.
"""

import re
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec
import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import Sentence, refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.dialect import DateOrder, DecimalMark, Dialect
from minrisk.data.reading.values import dates, numerals, units
from minrisk.data.reading.values.column_format import CLOCK, USUAL_LAST_YEAR, ColumnFormat
from minrisk.data.reading.values.gaps import without_gaps
from minrisk.data.tables.levels import TRUTHS

PROBED_ROWS = 1000
"""About how many cells of a column a guess looks at."""

# A whole number from this size on is rather an ID than an amount, so it keeps every digit.
_LONG_NUMBER = 1e11
# A column is refused if most of its cells, and at least this many, cannot be read.
_FEWEST_REFUSED_CELLS = 5
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9:.]+(?:Z|[+-][0-9:]+)?)?$"


class NotNumbersError(MinriskError):
    """Most cells of a column of numbers or dates are something else."""

    sentence: Sentence

    @classmethod
    def of(cls, stray: pl.Series) -> "NotNumbersError":
        """Return the error for a column with these cells."""
        sentence = Sentence(
            "Column {column} is modelled as numbers, but most of its cells are not: "
            "{cells:3}. Correct them, or train with {--kind categorical}.",
            {"column": stray.name, "cells": distinct_cells(stray)},
        )
        error = cls(str(sentence))
        error.sentence = sentence
        return error


@dataclass(frozen=True)
class Conventions:
    """What training settled for all columns of the files that a model reads.

    Attributes:
        date_order: The training file's order of day and month.
        is_strict: Whether the column formats decide each cell, so that no other row has a say.
            They do in model files from format 3 on.
        is_mark_contradicted: Whether the new rows speak against training's decimal mark, without
            settling another.
        counts_days: Whether a duration is a number of days, as it is for an estimator and for a
            model file before format 3.
    """

    date_order: DateOrder | None = None
    is_strict: bool = False
    is_mark_contradicted: bool = False
    counts_days: bool = False


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A column's values, and what its cells showed of how they are written.

    Attributes:
        values: Numbers or dates, with null for a gap or a stray cell.
        text: The cells that gave a value, without their unit. It is None if none needed parsing.
        days: What the cells give as dates, even if most are numbers.
        order: The order of day and month that the cells showed.
        decimal: The decimal mark that they showed, if that is not their file's.
        moments: A cell of each form that the dates had.
    """

    values: pl.Series
    text: pl.Series | None = None
    days: pl.Series | None = None
    order: DateOrder | None = None
    decimal: DecimalMark | None = None
    moments: dates.Examples = field(default_factory=dict)


@dataclass(frozen=True)
class ColumnParser:
    """Reads cells by a column's format, which it never changes.

    Attributes:
        expects_dates: Whether dates or numbers win in a column that has both. With None, the
            commoner do.
    """

    format: ColumnFormat
    dialect: Dialect
    conventions: Conventions
    notify: Notify
    expects_dates: bool | None = None

    def parse(self, cells: pl.Series) -> ParsedColumn:
        """Return the cells as numbers or dates. An unreadable one is reported, and is null."""
        return self.parse_prepared(self.prepare(cells))

    def prepare(self, cells: pl.Series) -> pl.Series:
        """Return the cells with a type if they need no parsing, or else as text without gaps."""
        if cells.dtype in (pl.Categorical, pl.Enum):
            cells = cells.cast(pl.String)
        if self.format.unit == CLOCK:
            cells = units.times_as_text(cells)
        if cells.dtype == pl.Duration:
            return self._durations(cells)
        if cells.dtype == pl.String and self.conventions.counts_days and not self.format.unit:
            cells = units.written_days(cells)
        if cells.dtype == pl.Boolean and self.conventions.is_strict and not self.format.is_flag:
            cells = cells.cast(pl.String)  # a stray word, as it would be beside a number
        if cells.dtype != pl.String:
            return cells
        if self.dialect.missing is None and (plain := self._plain_numbers(cells)) is not None:
            return plain.fill_nan(None) if plain.dtype.is_float() else plain
        text = without_gaps(cells, self.dialect.missing, numbers=True)
        plain = self._plain_numbers(text)
        return text if plain is None else plain

    def parse_prepared(self, cells: pl.Series) -> ParsedColumn:
        """Return the values of cells that `prepare` has returned."""
        parsed = self._parse_text(cells) if cells.dtype == pl.String else self._parse_typed(cells)
        return replace(parsed, values=numerals.without_given_gaps(parsed.values, self.dialect))

    def _durations(self, cells: pl.Series) -> pl.Series:
        """Return typed durations as numbers of the column's unit, if that is a unit of time."""
        converted = units.in_unit(cells, self.format.unit)
        if converted is not None:
            return converted
        if self.conventions.is_strict and cells.count():
            raise MinriskError(
                f"Column {quote(cells.name)} holds durations, and in training it held none. Give "
                "numbers in training's unit."
            )
        return cells

    @property
    def _known_mark(self) -> DecimalMark | None:
        """The decimal mark that holds before any cell is seen."""
        if self.conventions.is_strict and self.format.decimal:
            return self.format.decimal
        return self.dialect.decimal

    def _plain_numbers(self, text: pl.Series) -> pl.Series | None:
        """Return the numbers by a quick cast, or None if any cell needs a closer look."""
        plain = numerals.plain_numbers(text, self._known_mark)
        may_be_thousands = (
            plain is not None
            and plain.dtype.is_float()
            and self.dialect.doubts_points
            and text.str.contains(numerals.THOUSANDS_OR_NOT).any()
        )
        return None if may_be_thousands else plain

    def _parse_typed(self, cells: pl.Series) -> ParsedColumn:
        """Return cells that have a type already. Dates must be on training's clock."""
        if not dates.is_dated(cells):
            return ParsedColumn(cells)
        moments = dates.typed_forms(cells)
        if self.format.moments == ("day",) and "zoned" in moments:
            return ParsedColumn(dates.local_days(cells), moments=moments)
        dates.check_zones(cells.name, moments, self.format.moments)
        return ParsedColumn(cells, moments=moments)

    def _parse_text(self, written: pl.Series) -> ParsedColumn:
        """Return text as dates or as numbers. The two share no scale, so the rarer are stray."""
        if self.format.moments == ("day",):
            written = dates.without_written_zones(written)
        days, order = self._days(written)

        text = written
        if days.count() <= text.count() / 2 or self.conventions.is_strict:
            text = self._without_unit(text)
        if days.count() == text.count():
            amounts = days.clear()
            own_mark = None
        else:
            amounts, own_mark = self._amounts(text)

        are_dates = days.count() > amounts.count()
        if self.expects_dates is not None and days.count() and amounts.count():
            are_dates = self.expects_dates
        values = days if are_dates else amounts
        if values.count() < text.count():
            if are_dates or self.expects_dates or self.format.moments or self.format.unit == CLOCK:
                dates.refuse_zone_names(written.filter(values.is_null()))
            self._report_several_units(written)
            if not are_dates:
                values = self._with_yes_and_no(text, values)
            self._report_strays(text, values)

        read = text.filter(values.is_not_null())
        if mixed := numerals.mixed_units(read):
            self.notify(Notice("mixed-units", text.name, cells=tuple(mixed)))
        parsed = ParsedColumn(values, text=read, days=days, order=order, decimal=own_mark)
        if are_dates:
            moments = dates.written_forms(read)
            return replace(parsed, values=self._dates(text.name, days, moments), moments=moments)
        self._report_other_currency(read)
        return parsed

    def _days(self, text: pl.Series) -> tuple[pl.Series, DateOrder | None]:
        """Return the cells as days since 1970, and the order of day and month that they showed."""
        given = self.dialect.date_order
        is_strict = self.conventions.is_strict
        trained = self.conventions.date_order
        if is_strict and self.format.order:
            trained = self.format.order
        if self.expects_dates and given != "ymd" and not self.format.year_first:
            text = dates.with_padded_dates(text)
        read = partial(dates.read_days, text, last_year=self.format.last_year)
        found = read(
            given or ("ymd" if self.format.year_first else None),
            doubt_dots=trained == "mdy",
            strict=is_strict and given in ("dmy", "mdy"),
        )

        is_open = found.doubt or found.order not in (None, trained)
        if is_strict and trained and is_open and not given and not self.format.year_first:
            if found.doubt:
                self.notify(Notice("date-order", text.name, cell=found.doubt, order=trained))
            days = dates.days_as_trained(text, trained, self.format.last_year, self.dialect)
            return days, found.order
        if not found.doubt:
            return found.days, found.order
        if not (file_order := self.conventions.date_order):
            raise _unclear_order(text.name, found.doubt)
        self.notify(Notice("date-order", text.name, cell=found.doubt, order=file_order))
        return read(file_order).days, found.order

    def _dates(self, name: str, days: pl.Series, moments: dates.Examples) -> pl.Series:
        """Return the days as dates, or as moments, which are in UTC if the text had zones."""
        dates.check_zones(name, moments, self.format.moments)
        values = dates.as_dates(days).alias(name)
        if "zoned" in moments and values.dtype == pl.Datetime:
            return values.dt.replace_time_zone("UTC")
        return values

    def _without_unit(self, text: pl.Series) -> pl.Series:
        """Return the cells without the column's unit, and tell if some numbers lack it."""
        bare = units.without_unit(text, self.format.unit)
        had_unit = (bare != text).fill_null(False)
        if had_unit.any():
            lacking = text.filter(~had_unit & (numerals.parse_by_any_mark(text) != 0))
            if len(lacking):
                examples = text.filter(had_unit)[0], lacking[0]
                self.notify(Notice("mixed-units", text.name, cells=examples))
        return bare

    def _amounts(self, text: pl.Series) -> tuple[pl.Series, DecimalMark | None]:
        """Return the numbers, and the decimal mark that they showed if that is not the file's.

        A cell that fits either mark, such as 1,234, follows its column, or else the file.
        """
        by_point = numerals.parse(text, ".")
        by_comma = numerals.parse(text, ",")
        fitting_only: dict[DecimalMark, pl.Series] = {
            ".": text.filter(by_point.is_not_null() & by_comma.is_null()),
            ",": text.filter(by_comma.is_not_null() & by_point.is_null()),
        }
        shown = [mark for mark, cells in fitting_only.items() if len(cells)]
        ambiguous = text.filter((by_point != by_comma).fill_null(False))

        mark = self._strict_mark(ambiguous) if self.conventions.is_strict else None
        usual = mark or self.dialect.decimal or next(iter(shown), None)
        own_mark = None
        if mark is None:
            mark = shown[0] if len(shown) == 1 else self.dialect.decimal
            own_mark = None if mark == self.dialect.decimal else mark

        is_doubtful = shown or self.dialect.doubts_points or ambiguous.str.contains(",").any()
        if mark is None and len(ambiguous) and is_doubtful:
            raise numerals.unclear_mark(f"Column {quote(text.name)}", ambiguous[0])
        if unusual := [fitting_only[each][0] for each in shown if each != usual]:
            self.notify(Notice("mixed-marks", text.name, cell=unusual[0], usual=usual))
        if mark == ",":
            return by_comma.fill_null(by_point), own_mark
        return by_point.fill_null(by_comma), own_mark

    def _strict_mark(self, ambiguous: pl.Series) -> DecimalMark | None:
        """Return the mark for the cells that fit either, or None if their file must show it."""
        mark = self._known_mark
        if not len(ambiguous) or (mark is None and self.dialect.doubts_points):
            return mark
        thousands_sign = "." if mark == "," else ","
        grouped = ambiguous.filter(ambiguous.str.contains(thousands_sign, literal=True))
        if not len(grouped):
            return mark or "."
        is_unclear = self.conventions.is_mark_contradicted if mark else not self.dialect.has_locale
        if is_unclear:
            raise numerals.unclear_mark(f"Column {quote(ambiguous.name)}", grouped[0])
        return mark

    def _with_yes_and_no(self, text: pl.Series, amounts: pl.Series) -> pl.Series:
        """Read yes and no in a flag. One "no" among measurements is a stray word, and no zero."""
        is_strict = self.conventions.is_strict
        is_flag = self.format.is_flag if is_strict else amounts.is_in([0.0, 1.0]).all()
        if is_flag:
            truths = text.str.to_lowercase().replace_strict(TRUTHS, default=None)
            return amounts.fill_null(truths.cast(pl.Float64))
        if (amounts.abs() >= _LONG_NUMBER).any():
            return numerals.whole_numbers(text, amounts)
        return amounts

    def _report_several_units(self, text: pl.Series) -> None:
        """Tell if the cells are measures in more than one unit."""
        if found := units.several_units(evenly_spaced(text.drop_nulls())):
            self.notify(Notice("several-units", text.name, units=found))

    def _report_strays(self, text: pl.Series, values: pl.Series) -> None:
        """Tell of the cells that gave no value, or refuse the column if they are the most."""
        stray = text.filter(values.is_null()).drop_nulls()
        if len(stray) >= _FEWEST_REFUSED_CELLS and len(stray) > values.count():
            raise NotNumbersError.of(stray)
        if len(stray):
            examples = distinct_cells(stray)
            self.notify(Notice("stray-cells", stray.name, count=len(stray), cells=examples))

    def _report_other_currency(self, text: pl.Series) -> None:
        """Tell if most of the numbers are in a currency that the column's format lacks."""
        usual = list(self.format.currencies)
        if self.format.unit:
            usual.insert(0, numerals.currency_of(self.format.unit))
        if usual and (cell := numerals.foreign_cell(text, usual)):
            self.notify(Notice("other-currency", text.name, cell=cell, usual=usual[0]))


def learn_format(cells: pl.Series, plain: ColumnParser) -> tuple[ColumnFormat, ParsedColumn]:
    """Return the format of a column, and its cells as that reads them.

    `plain` is a parser with the default format. The century and the unit are found first, since
    parsing needs them. The rest is what that one pass showed.
    """
    written = cells
    if cells.dtype != pl.Duration or not plain.conventions.counts_days:
        cells = units.times_as_text(cells)
    cells = plain.prepare(cells)
    found = ColumnFormat()
    if cells.dtype == pl.String:
        found = dates.year_format(cells, plain.dialect.date_order, plain.notify)
        found = msgspec.structs.replace(found, unit=_learn_unit(cells, plain.notify))
    parsed = replace(plain, format=found).parse_prepared(cells)
    found = msgspec.structs.replace(found, is_styled=_is_styled(written, parsed.values))
    return _completed(found, parsed), parsed


def _learn_unit(text: pl.Series, notify: Notify) -> str | None:
    """Return the unit of most cells, and tell that it is dropped. Dates have none."""
    filled = text.drop_nulls()
    unit = units.shared_unit(evenly_spaced(filled))
    if unit is None or dates.read_days(text).days.count() > len(filled) / 2:
        return None
    notify(Notice("times" if unit == CLOCK else "unit", text.name, cell=filled[0]))
    return unit


def _completed(found: ColumnFormat, parsed: ParsedColumn) -> ColumnFormat:
    """Return the format with what parsing the column showed."""
    last_year = found.last_year
    if parsed.days is not None and last_year == USUAL_LAST_YEAR and not found.year_first:
        last_year = dates.last_year_of(parsed.days)

    moments = tuple(parsed.moments)
    if moments and dates.are_whole_days(parsed.values):
        moments = ("day",)

    currencies: list[str] = []
    if parsed.text is not None:
        if dates.is_dated(parsed.values):
            dates.check_one_clock(parsed.text, parsed.moments)
        else:
            currencies = sorted(numerals.currencies_in(parsed.text).drop_nulls().unique())
    return msgspec.structs.replace(
        found,
        last_year=last_year,
        order=parsed.order,
        decimal=parsed.decimal,
        moments=moments,
        currencies=tuple(currencies),
    )


def _is_styled(written: pl.Series, values: pl.Series) -> bool:
    """Return whether any value was written otherwise than as a plain number or an ISO date."""
    if written.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    text = written.filter(values.is_not_null()).cast(pl.String).str.strip_chars()
    if dates.is_dated(values):
        return not text.str.contains(_ISO_DATE).all()
    plain = text.cast(pl.Float64, strict=False)
    return not plain.eq_missing(values.drop_nulls().cast(pl.Float64)).all()


def _unclear_order(name: str, cell: str) -> MinriskError:
    """Return the error for a date whose day and month cannot be told apart."""
    has_whole_year = re.search(r"\d{4}", cell)
    ending = "." if has_whole_year else "; or the year: {--date-order ymd}."
    return refusal(
        "Column {column} holds {cell!r}, which could start with the day or the month. "
        "Say which: {--date-order dmy} or {--date-order mdy}" + ending,
        column=name,
        cell=cell,
    )


def distinct_cells(cells: pl.Series) -> tuple[str, ...]:
    """Return each different cell once, in the column's order."""
    return tuple(cells.unique(maintain_order=True))


def evenly_spaced(cells: pl.Series, most: int = PROBED_ROWS) -> pl.Series:
    """Return up to `most` cells, from all over the column."""
    return cells.gather_every(len(cells) // most + 1)
