"""Read the columns of one table as numbers, dates, categories and gaps."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import msgspec
import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import Notice, Notify, ignore_notice
from minrisk.data.reading.dialect import DateOrder, Dialect
from minrisk.data.reading.values import dates, numerals, units
from minrisk.data.reading.values.column_format import CLOCK, ColumnFormat
from minrisk.data.reading.values.column_parser import (
    PROBED_ROWS,
    ColumnParser,
    Conventions,
    distinct_cells,
    evenly_spaced,
    learn_format,
)
from minrisk.data.reading.values.gaps import NA, NEWER_GAPS, is_na_a_category, without_gaps
from minrisk.data.tables.levels import BOOLEANS, folded, unify_spellings

# A column holds numbers if no more than this share of its cells are something else.
_STRAY_SHARE = 0.05
# Up to this share, it was probably meant to hold numbers, and the user is told.
_DOUBTFUL_SHARE = 0.2
# From this many cells on, one stray cell is allowed whatever its share.
_FEWEST_CELLS_FOR_A_STRAY = 5
# A probe with fewer values than this is drawn again from the cells that are not gaps.
_FEWEST_PROBED_VALUES = 100
# Up to this many different measures with strays among them are bands, such as "3 to 4 cars".
_MOST_BANDS = 20
# Text with more different values than this count, and than this share of its cells, is IDs or
# prose, whose spellings stay as they are.
_FEW_VALUES = 50
_DISTINCT_SHARE = 0.9
_PROBED_TEXT_ROWS = 5000
_SHOWN_SPELLINGS = 3
_WORD = r"^\pL{4,}\D*\d{0,3}$"


@dataclass(frozen=True)
class SeenColumns:
    """What the columns showed while their formats were learnt.

    Attributes:
        date_orders: The orders of day and month that some column settled.
        dates: The columns that held dates.
        percents: The columns whose numbers had a percent sign.
    """

    date_orders: set[DateOrder] = field(default_factory=set)
    dates: set[str] = field(default_factory=set)
    percents: set[str] = field(default_factory=set)

    @property
    def date_order(self) -> DateOrder | None:
        """The order of day and month, if the columns showed just one."""
        return next(iter(self.date_orders)) if len(self.date_orders) == 1 else None


@dataclass(frozen=True)
class ValueReader:
    """Reads the columns of one table, which share a dialect. Cells that have a type keep it.

    A column's format is learnt the first time that it is read, and is only applied after that.

    Attributes:
        formats: Each column's format, by name.
        is_trained: Whether the formats are complete. Nothing is learnt then, and a column that has
            none is read by the default format.
        expected_dates: The columns that must hold dates, while all others must hold numbers. With
            None, the cells decide.
        expected_percents: The columns that had percent signs in training, if that is known.
    """

    dialect: Dialect
    notify: Notify
    conventions: Conventions = field(default_factory=Conventions)
    formats: dict[str, ColumnFormat] = field(default_factory=dict)
    is_trained: bool = False
    expected_dates: Collection[str] | None = None
    expected_percents: Collection[str] | None = None
    seen: SeenColumns = field(default_factory=SeenColumns)

    def quietly(self) -> "ValueReader":
        """Return the same reader without notices."""
        return replace(self, notify=ignore_notice)

    def format_of(self, name: str) -> ColumnFormat:
        """Return a column's format, or the default if none has been learnt."""
        return self.formats.get(name, ColumnFormat())

    def for_side_column(self, name: str, known: ColumnFormat | None = None) -> "ValueReader":
        """Return a quiet reader for a column of times, weights or amounts, which is not a feature.

        It applies the `known` format or the column's own. Without either it learns one, and keeps
        that to itself.
        """
        known = known or self.formats.get(name)
        return ValueReader(
            dialect=self.dialect,
            notify=ignore_notice,
            conventions=self.conventions,
            formats={name: known} if known else {},
            seen=replace(self.seen, dates=set()),
        )

    def learn_words(self, name: str, *, is_flag: bool = False, keeps_na: bool = False) -> None:
        """Record what yes, no and NA mean in a column, so that no later batch has to show it."""
        if not self.is_trained and (is_flag or keeps_na):
            known = self.format_of(name)
            self.formats[name] = msgspec.structs.replace(known, is_flag=is_flag, keeps_na=keeps_na)

    def guess(self, cells: pl.Series) -> pl.Series:
        """Return numbers or dates if nearly all cells are such, and otherwise booleans or text."""
        if cells.dtype.is_float():
            return cells.fill_nan(None) if math.isnan(cells.sum()) else cells
        if cells.dtype.is_temporal() or (cells.dtype == pl.String and self._holds_numbers(cells)):
            return self.numbers(cells)
        return _as_booleans_if_all_are(self.text(cells))

    def _holds_numbers(self, cells: pl.Series) -> bool:
        """Return whether a column of text holds numbers or dates, rather than words or codes."""
        probe = self._probe(cells)
        if not probe.str.contains(r"\d").any():
            return not len(probe) and not self.text(cells).count()  # The column is empty.
        if found := units.several_units(probe):
            self.notify(Notice("several-units", cells.name, units=found))
        unit = units.shared_unit(probe)
        probe = units.without_unit(probe, unit)
        if probe.str.contains(_WORD).sum() > max(_DOUBTFUL_SHARE * len(probe), 1):
            return False  # They are plainly words, which spares parsing them.

        stray = self._unreadable(probe)
        if unit and len(stray) and probe.n_unique() <= _MOST_BANDS:
            return False  # None of the bands may be lost.
        allowed = _STRAY_SHARE * len(probe)
        if len(probe) >= _FEWEST_CELLS_FOR_A_STRAY:
            allowed = max(allowed, 1)
        if len(stray) <= allowed:
            if unit not in (None, CLOCK):
                return not numerals.are_codes(probe)
            return not numerals.are_codes(cells) and not numerals.would_lose_digits(cells)
        if len(named := dates.with_zone_names(stray)) > len(stray) / 2:
            self.notify(Notice("zone-names", cells.name, cell=named[0]))
        elif len(stray) <= _DOUBTFUL_SHARE * len(probe):
            examples = distinct_cells(stray)[:3]  # A sample cannot say how many there are.
            self.notify(Notice("mostly-numbers", cells.name, cells=examples))
        return False

    def _probe(self, cells: pl.Series) -> pl.Series:
        """Return a sample of the cells that are not gaps."""
        missing = self.dialect.missing
        probe = without_gaps(evenly_spaced(cells), missing, numbers=True).drop_nulls()
        if len(probe) < _FEWEST_PROBED_VALUES and len(cells) >= 2 * PROBED_ROWS:
            return evenly_spaced(without_gaps(cells, missing, numbers=True).drop_nulls())
        return probe

    def _unreadable(self, text: pl.Series) -> pl.Series:
        """Return the cells that are neither dates nor numbers."""
        year_first = dates.year_format(text, self.dialect.date_order, ignore_notice).year_first
        days = dates.read_days(text, "ymd" if year_first else None).days
        return text.filter(days.is_null() & numerals.parse_by_any_mark(text).is_null())

    def numbers(self, cells: pl.Series) -> pl.Series:
        """Return numbers or dates. A cell that cannot be read is reported, and counts as a gap."""
        name = cells.name
        expects_dates = None if self.expected_dates is None else name in self.expected_dates
        parser = ColumnParser(
            format=self.format_of(name),
            dialect=self.dialect,
            conventions=self.conventions,
            notify=self.notify,
            expects_dates=expects_dates,
        )
        if self.is_trained or name in self.formats:
            parsed = parser.parse(cells)
        else:
            self.formats[name], parsed = learn_format(cells, parser)
        has_percents = parsed.text is not None and numerals.has_percents(parsed.text)

        if not self.is_trained:
            if parsed.order:
                self.seen.date_orders.add(parsed.order)
            if dates.is_dated(parsed.values):
                self.seen.dates.add(name)
            if has_percents:
                self.seen.percents.add(name)
        if expects_dates is not None:
            _check_dates(parsed.values, expected=expects_dates)
        self._report_percents(parsed.values, found=has_percents)
        return parsed.values

    def _report_percents(self, values: pl.Series, *, found: bool) -> None:
        """Tell if percent signs have come or gone since training.

        A workbook stores as 0.12 what its CSV export writes as 12%.
        """
        if self.expected_percents is None:
            return
        expected = values.name in self.expected_percents
        if found and not expected:
            self.notify(Notice("new-percents", values.name))
        elif expected and not found and values.dtype.is_numeric() and (values != 0).any():
            self.notify(Notice("lost-percents", values.name))

    def text(self, cells: pl.Series, known: Collection[str] | None = None) -> pl.Series:
        """Return categories, each in one spelling. `known` are those that a model already has."""
        is_arff = self.dialect.format == "arff"  # It declares its categories, and has ? for a gap.
        if cells.dtype in (pl.Categorical, pl.Enum):
            reader = self
            if is_arff:
                dialect = replace(self.dialect, missing=self.dialect.missing or ())
                reader = replace(self, dialect=dialect)
            return reader.text(cells.cast(pl.String), known).cast(pl.Categorical)
        if cells.dtype != pl.String:
            return numerals.without_given_gaps(cells, self.dialect)

        probe = evenly_spaced(cells, _PROBED_TEXT_ROWS)
        if probe.n_unique() > max(_FEW_VALUES, _DISTINCT_SHARE * probe.count()) and not known:
            return self._text_without_gaps(cells, known)
        written = cells.unique().drop_nulls()
        meant = self._text_without_gaps(written, known)
        if not self.dialect.exact_text and (known or not is_arff):
            meant = self._in_one_spelling(cells, written, meant, known or ())
        is_changed = meant.ne_missing(written)
        if not is_changed.any():
            return cells
        return cells.replace(written.filter(is_changed), meant.filter(is_changed))

    def _text_without_gaps(self, cells: pl.Series, known: Collection[str] | None) -> pl.Series:
        """Return the stripped cells with null for a gap. A known category is never a gap."""
        text = without_gaps(cells, self.dialect.missing, numbers=False)
        if self.dialect.missing is not None:
            return text
        if known and text.null_count() > cells.null_count():
            newer_gaps = set(NEWER_GAPS)
            if levels := [level for level in known if level.lower() in newer_gaps]:
                text = cells.zip_with(cells.is_in(levels).fill_null(False), text)
        is_na = (text == NA).fill_null(False)
        if is_na.any() and not self._keeps_na(text.filter(~is_na), known):
            return text.set(is_na, None)
        return text

    def _keeps_na(self, others: pl.Series, known: Collection[str] | None) -> bool:
        """Return whether NA is a category in the column that has these other cells."""
        if known is not None:
            return NA in known or self.format_of(others.name).keeps_na
        return is_na_a_category(others.drop_nulls().head(PROBED_ROWS).to_list())

    def _in_one_spelling(
        self, cells: pl.Series, written: pl.Series, meant: pl.Series, known: Collection[str]
    ) -> pl.Series:
        """Return `meant` with each value in its known spelling, or else in its commonest.

        `written` has the different cells, and `meant` has the same without padding and gaps.
        """
        spelling = unify_spellings(meant.drop_nulls(), known)
        if len(set(spelling.values())) < len(spelling):  # Only then does the commonest matter.
            counts = cells.replace(written, meant).drop_nulls().alias("value").value_counts()
            by_frequency = counts.sort("count", "value", descending=[True, False])["value"]
            spelling = unify_spellings(by_frequency, known)
        pairs = [f"{quote(old)} as {quote(new)}" for old, new in spelling.items() if old != new]
        if not pairs:
            return meant
        is_flag = known and BOOLEANS.keys() >= set(known)
        if not is_flag:
            shown = ", ".join(pairs[:_SHOWN_SPELLINGS])
            if len(pairs) > _SHOWN_SPELLINGS:
                shown += f" and {len(pairs) - _SHOWN_SPELLINGS:,} more"
            self.notify(Notice("spellings", cells.name, pairs=shown))
        return meant.replace(spelling)


def categories_as_text(cells: pl.Series) -> pl.Series:
    """Return categories as text, since each part of a table codes them in its own way."""
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


def _as_booleans_if_all_are(text: pl.Series) -> pl.Series:
    """Return a column of true and false as booleans, and any other column as it is."""

    def are_booleans(cells: pl.Series) -> bool:
        return all(folded(cell) in BOOLEANS for cell in cells)

    if text.dtype != pl.String or not are_booleans(text.drop_nulls().head(5)):
        return text
    values = text.drop_nulls().unique()
    if not 0 < len(values) <= 2 or not are_booleans(values):
        return text
    return text.replace_strict({value: BOOLEANS[folded(value)] for value in values}, default=None)


def _check_dates(values: pl.Series, *, expected: bool) -> None:
    """Refuse dates where numbers belong, and numbers where dates do.

    Excel counts its days from 1900, and makes a date of 1.5.
    """
    if dates.is_dated(values) != expected and values.count():
        found = "numbers" if expected else "dates"
        wanted = "dates" if expected else "numbers"
        raise MinriskError(
            f"Column {quote(values.name)} holds {found}, such as {values.drop_nulls()[0]}, "
            f"where {wanted} belong. Give {wanted}; in a workbook, format the cells as such."
        )
