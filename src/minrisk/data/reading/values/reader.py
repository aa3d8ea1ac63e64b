"""From cells of text to numbers, dates, categories and gaps."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec
import polars as pl

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify, ignore_notice
from minrisk.data.reading.dialect import DateOrder, DecimalMark, Dialect
from minrisk.data.reading.values import zones
from minrisk.data.reading.values.column_format import CLOCK, USUAL_LAST_YEAR, ColumnFormat
from minrisk.data.reading.values.dates import (
    as_dates,
    check_dates,
    days_as_trained,
    habit_of_days,
    has_locale,
    has_percents,
    is_dated,
    note_percents,
    read_days,
    year_habit,
)
from minrisk.data.reading.values.gaps import NEWER_GAPS, is_na_a_category, without_gaps
from minrisk.data.reading.values.numerals import (
    THOUSANDS_OR_NOT,
    are_codes,
    currencies_in,
    currency_of,
    foreign_cell,
    mixed_units,
    numbers_among,
    parse,
    plain_numbers,
    whole_numbers,
    would_lose_digits,
)
from minrisk.data.reading.values.units import (
    as_clock,
    in_unit,
    is_time_of_day,
    several_units,
    shared_unit,
    without_unit,
    written_days,
)
from minrisk.data.tables.levels import BOOLEANS, TRUTHS, folded, unify_spellings

# A column is one of numbers if no more than this share of its cells are something else.
_STRAY_SHARE = 0.05
# Up to this share, it was probably meant as one.
_DOUBTFUL_SHARE = 0.2
# More different values than both of these are IDs or prose, whose spellings stay as they are.
_FEW_VALUES, _DISTINCT_SHARE = 50, 0.9
_PROBED_ROWS, _FEW_BANDS = 1000, 20
_NEWER_GAPS = frozenset(NEWER_GAPS)
_LONG_NUMBER = 1e11  # a whole number from here on is rather an ID than an amount


@dataclass(frozen=True)
class ValueReader:
    """Reads the columns of one file, which share a decimal mark and an order of day and month.

    Cells that have a type already keep it.
    """

    dialect: Dialect
    notify: Notify
    date_orders: set[DateOrder] = field(default_factory=set)
    """Those that some column has settled."""
    usual_order: DateOrder | None = None
    date_columns: set[str] = field(default_factory=set)
    """Those that have come out as dates."""
    usual_dates: Collection[str] | None = None
    """The columns that must be dates, if that is not left to their cells."""
    percent_columns: set[str] = field(default_factory=set)
    """Those whose numbers have had a percent sign."""
    usual_percents: Collection[str] | None = None
    """Those that had one in training."""
    habits: dict[str, ColumnFormat] = field(default_factory=dict)
    """Those that differ from the plainest."""
    settled: bool = False
    """Whether the habits are training's, and so are not guessed."""
    fixed: bool = False
    """Whether they say all that a cell's reading needs, as they do in model files from format 3."""
    is_mark_contradicted: bool = False
    """Whether the new rows speak against training's decimal mark, without settling another."""
    counts_days: bool = False
    """Whether a typed duration is a number of days, as for an estimator and an older model."""

    @property
    def settled_order(self) -> DateOrder | None:
        """The order of day and month, if the columns read so far show just one."""
        return next(iter(self.date_orders)) if len(self.date_orders) == 1 else None

    def quietly(self) -> "ValueReader":
        return replace(self, notify=ignore_notice)

    def learn(self, name: str, **facts: object) -> None:
        """Add to a column's habit, unless the habits are settled."""
        habit = self.habits.get(name, ColumnFormat())
        if not self.settled and (changed := msgspec.structs.replace(habit, **facts)) != habit:
            self.habits[name] = changed

    def guess(self, cells: pl.Series) -> pl.Series:
        """Numbers or dates if nearly all cells are; otherwise booleans or text."""
        if cells.dtype.is_float():
            return cells.fill_nan(None) if math.isnan(cells.sum()) else cells
        if (
            is_dated(cells)
            or cells.dtype in (pl.Time, pl.Duration)
            or (cells.dtype == pl.String and self._is_measured(cells))
        ):
            return self.numbers(cells)
        text = self.text(cells)
        if text.dtype == pl.String and _are_booleans(text.drop_nulls().head(5)):
            values = text.drop_nulls().unique()
            if 0 < len(values) <= 2 and _are_booleans(values):
                return text.replace_strict({v: BOOLEANS[folded(v)] for v in values}, default=None)
        return text

    def _is_measured(self, cells: pl.Series) -> bool:
        """Whether a column of text holds numbers or dates, rather than words or codes."""
        probe = self._probe(cells).drop_nulls()
        if len(probe) < 100 < len(cells) // _PROBED_ROWS * 100:  # mostly gaps
            probe = self._probe(self._without_gaps(cells).drop_nulls())
        if not probe.str.contains(r"\d").any():
            return not len(probe) and not self.text(cells).count()
        if units := several_units(probe):
            self.notify(Notice("several-units", cells.name, units=units))
        probe = without_unit(probe, unit := shared_unit(probe))
        if probe.str.contains(r"^\pL{4,}\D*\d{0,3}$").sum() > max(_DOUBTFUL_SHARE * len(probe), 1):
            return False  # plainly words, which spares parsing them
        habit = year_habit(probe, self.dialect.date_order, ignore_notice)
        readable = read_days(probe, "ymd" if habit.year_first else None).days
        readable = readable.fill_null(parse(probe, ".")).fill_null(parse(probe, ","))
        stray = probe.filter(readable.is_null())
        if unit and len(stray) and probe.n_unique() <= _FEW_BANDS:
            return False  # bands such as "1 car" and "3 to 4", none of which may be lost
        if len(stray) <= max(_STRAY_SHARE * len(probe), len(probe) >= 5):
            if unit not in (None, CLOCK):
                return not are_codes(probe)
            return not are_codes(cells) and not would_lose_digits(cells)
        if len(stray) <= _DOUBTFUL_SHARE * len(probe):
            self.notify(Notice("mostly-numbers", cells.name, cells=_examples(stray)))
        return False

    def _probe(self, cells: pl.Series) -> pl.Series:
        return self._without_gaps(_spread(cells, _PROBED_ROWS))

    def _without_gaps(self, cells: pl.Series) -> pl.Series:
        return without_gaps(cells, self.dialect.missing, numbers=True)

    def numbers(self, cells: pl.Series) -> pl.Series:
        """Numbers or dates. A cell that cannot be read is reported, and counts as missing."""
        if cells.dtype in (pl.Categorical, pl.Enum):
            cells = cells.cast(pl.String)
        if is_time_of_day(cells) and (not self.settled or self._habit(cells).unit == CLOCK):
            cells = cells.cast(pl.Time).dt.to_string("%H:%M:%S%.f")
        if cells.dtype == pl.Duration:
            cells = self._durations(cells)
        elif self.counts_days and cells.dtype == pl.String and not self._habit(cells).unit:
            cells = written_days(cells)
        if cells.dtype == pl.Boolean and self.fixed and not self._habit(cells).is_flag:
            cells = cells.cast(pl.String)  # a stray word, as it would be beside a number
        parsed = self._parsed(cells) if cells.dtype == pl.String else self._typed(cells)
        values = self._without_given_gaps(parsed)
        if is_dated(values):
            self.date_columns.add(cells.name)
        if signed := has_percents(cells, values):
            self.percent_columns.add(cells.name)
        if self.usual_dates is not None:
            check_dates(values, wanted=cells.name in self.usual_dates)
        if self.usual_percents is not None:
            wanted = cells.name in self.usual_percents
            note_percents(values, self.notify, found=signed, wanted=wanted)
        return values

    def _durations(self, cells: pl.Series) -> pl.Series:
        """Return them as a file would write them, or as numbers of training's unit."""
        unit = self._habit(cells).unit
        if unit == CLOCK or not (self.settled or self.counts_days):
            return as_clock(cells)
        if (converted := in_unit(cells, unit)) is not None:
            return converted
        if self.fixed and cells.count():
            raise MinriskError(
                f"Column {quote(cells.name)} holds durations, and in training it held none. Give "
                "numbers in training's unit."
            )
        return cells

    def _typed(self, cells: pl.Series) -> pl.Series:
        """Return cells that need no parsing. Those of dates must be on training's clock."""
        if not is_dated(cells):
            return cells
        usual, found = self._habit(cells).moments, zones.typed_forms(cells)
        if not self.settled:
            self._learn_moments(cells, found)
        elif usual == ("day",) and "zoned" in found:
            return zones.local_days(cells)
        else:
            zones.check_zones(cells.name, found, usual)
        return cells

    def _learn_moments(self, dates: pl.Series, found: zones.Examples) -> None:
        if found:
            forms = ("day",) if zones.are_whole_days(dates) else tuple(found)
            self.learn(dates.name, moments=forms)

    def _parsed(self, cells: pl.Series) -> pl.Series:
        if self.dialect.missing is None and (plain := self._plain(cells)) is not None:
            return plain.fill_nan(None) if plain.dtype.is_float() else plain
        text = self._without_gaps(cells)
        if (plain := self._plain(text)) is not None:
            return plain
        if self.settled and self._habit(text).moments == ("day",):
            text = zones.without_written_zones(text)
        days, written = self._days(text), text
        if days.count() * 2 <= text.count() or (self.fixed and self._habit(text).unit):
            text = self._without_unit(text)
        amounts = days.clear() if days.count() == text.count() else self._by_mark(text)
        # The two have no common scale, so the rarer are stray.
        dated = days.count() > amounts.count()
        if self.usual_dates is not None and days.count() and amounts.count():
            dated = cells.name in self.usual_dates
        values = days if dated else amounts
        if values.count() < text.count():
            self._report_units(written)
            values = values if dated else self._with_truths(text, values)
            self._report_strays(text.filter(values.is_null()).drop_nulls(), values.count())
        if mixed := mixed_units(text.filter(values.is_not_null())):
            self.notify(Notice("mixed-units", cells.name, cells=tuple(mixed)))
        if not dated:
            self._note_currencies(text.filter(values.is_not_null()))
        return self._moments(text, values) if dated else values

    def _note_currencies(self, text: pl.Series) -> None:
        """Learn the currency signs of these numbers, or tell if they are not training's."""
        habit = self._habit(text)
        if not self.settled:
            found = currencies_in(text).drop_nulls().unique()
            self.learn(text.name, currencies=tuple(sorted({*habit.currencies, *found})))
            return
        usual = [currency_of(habit.unit), *habit.currencies] if habit.unit else habit.currencies
        if usual and (cell := foreign_cell(text, usual)):
            self.notify(Notice("other-currency", text.name, cell=cell, usual=usual[0]))

    def _with_truths(self, text: pl.Series, amounts: pl.Series) -> pl.Series:
        """Read yes and no in a flag. One "no" among measurements is a stray word, and no zero."""
        is_flag = self._habit(text).is_flag if self.fixed else amounts.is_in([0.0, 1.0]).all()
        if not is_flag:
            is_long = (amounts.abs() >= _LONG_NUMBER).any()
            return whole_numbers(text, amounts) if is_long else amounts
        truths = text.str.to_lowercase().replace_strict(TRUTHS, default=None).cast(pl.Float64)
        return amounts.fill_null(truths)

    def _report_units(self, text: pl.Series) -> None:
        probe = _spread(text.drop_nulls(), _PROBED_ROWS)
        if units := several_units(probe):
            self.notify(Notice("several-units", text.name, units=units))

    def _moments(self, text: pl.Series, days: pl.Series) -> pl.Series:
        """Return the days as dates, or as moments, which are in UTC if the text had zones."""
        dates, read = as_dates(days).alias(text.name), text.filter(days.is_not_null())
        found = zones.written_forms(read)
        if self.settled:
            zones.check_zones(text.name, found, self._habit(text).moments)
        else:
            zones.check_one_clock(read, found)
            self._learn_moments(dates, found)
        is_zoned = "zoned" in found and dates.dtype == pl.Datetime
        return dates.dt.replace_time_zone("UTC") if is_zoned else dates

    def _habit(self, cells: pl.Series) -> ColumnFormat:
        return self.habits.get(cells.name, ColumnFormat())

    def _without_unit(self, text: pl.Series) -> pl.Series:
        if not self.settled and (unit := shared_unit(_spread(text.drop_nulls(), _PROBED_ROWS))):
            self.learn(text.name, unit=unit)
            example = text.drop_nulls()[0]
            self.notify(Notice("times" if unit == CLOCK else "unit", text.name, cell=example))
        bare = without_unit(text, self._habit(text).unit)
        if (changed := (bare != text).fill_null(False)).any():
            others = text.filter(~changed & (parse(text, ".").fill_null(parse(text, ",")) != 0))
            if len(others):
                self.notify(
                    Notice("mixed-units", text.name, cells=(text.filter(changed)[0], others[0]))
                )
        return bare

    def _mark(self, text: pl.Series) -> DecimalMark | None:
        return (self._habit(text).decimal if self.fixed else None) or self.dialect.decimal

    def _plain(self, text: pl.Series) -> pl.Series | None:
        plain = plain_numbers(text, self._mark(text))
        if plain is not None and plain.dtype.is_float() and self.dialect.doubts_points:
            return None if text.str.contains(THOUSANDS_OR_NOT).any() else plain
        return plain

    def _without_given_gaps(self, cells: pl.Series) -> pl.Series:
        if not self.dialect.missing or not cells.dtype.is_numeric():
            return cells
        gaps = numbers_among(self.dialect.missing, self.dialect.decimal)
        width = pl.Float32 if cells.dtype == pl.Float32 else pl.Float64
        is_gap = cells.cast(width).is_in(pl.Series(gaps, dtype=width).implode())
        return cells.set(is_gap.fill_null(False), None)

    def _report_strays(self, stray: pl.Series, readable: int) -> None:
        if len(stray) >= 5 and len(stray) > readable:
            raise refusal(
                "Column {column} is modelled as numbers, but most of its cells are not: "
                "{cells:3}. Correct them, or train with {--kind categorical}.",
                column=stray.name,
                cells=_examples(stray),
            )
        if len(stray):
            self.notify(Notice("stray-cells", stray.name, count=len(stray), cells=_examples(stray)))

    def _days(self, text: pl.Series) -> pl.Series:
        given = self.dialect.date_order
        if not self.settled:
            found = year_habit(text, given, self.notify)
            self.learn(text.name, last_year=found.last_year, year_first=found.year_first)
        habit = self._habit(text)
        usual = habit.order if self.fixed and habit.order else self.usual_order
        read = partial(read_days, text, last_year=habit.last_year)
        days, order, doubt = read(
            given or ("ymd" if habit.year_first else None),
            doubt_dots=usual == "mdy",
            strict=self.fixed and given in ("dmy", "mdy"),
        )
        if not self.settled and habit.last_year == USUAL_LAST_YEAR and not habit.year_first:
            self.learn(text.name, last_year=habit_of_days(days).last_year)
        self.learn(text.name, order=order)
        self.date_orders.update([order] if order else [])
        is_open = doubt or order not in (None, usual)
        if self.fixed and usual and is_open and not given and not habit.year_first:
            if doubt:
                self.notify(Notice("date-order", text.name, cell=doubt, order=usual))
            return days_as_trained(
                text, lambda each: read(each, strict=True).days, usual, self.dialect
            )
        if doubt and self.usual_order:
            self.notify(Notice("date-order", text.name, cell=doubt, order=self.usual_order))
            return read(self.usual_order).days
        if doubt:
            raise refusal(
                "Column {column} holds {cell!r}, which could start with the day or the month. "
                "Say which: {--date-order dmy} or {--date-order mdy}"
                + ("." if re.search(r"\d{4}", doubt) else "; or the year: {--date-order ymd}."),
                column=text.name,
                cell=doubt,
            )
        return days

    def _by_mark(self, text: pl.Series) -> pl.Series:
        """Parse numbers. A cell that either decimal mark fits follows its column, or the file."""
        point, comma = parse(text, "."), parse(text, ",")
        only: dict[DecimalMark, pl.Series] = {
            ".": text.filter(point.is_not_null() & comma.is_null()),
            ",": text.filter(comma.is_not_null() & point.is_null()),
        }
        shown = [mark for mark, cells in only.items() if len(cells)]
        either = text.filter((point != comma).fill_null(False))
        mark = self._fixed_mark(either) if self.fixed else None
        usual = mark or self.dialect.decimal or next(iter(shown), None)
        if mark is None:
            mark = shown[0] if len(shown) == 1 else self.dialect.decimal
            self.learn(text.name, decimal=None if mark == self.dialect.decimal else mark)
        doubtful = shown or self.dialect.doubts_points or either.str.contains(",").any()
        if mark is None and len(either) and doubtful:
            raise unclear_mark(f"Column {quote(text.name)}", either[0])
        if odd := [only[each][0] for each in shown if each != usual]:
            self.notify(Notice("mixed-marks", text.name, cell=odd[0], usual=usual))
        return comma.fill_null(point) if mark == "," else point.fill_null(comma)

    def _fixed_mark(self, either: pl.Series) -> DecimalMark | None:
        """Return the mark for the cells that fit either, or None if their file must show it."""
        mark = self._mark(either)
        if not len(either) or (mark is None and self.dialect.doubts_points):
            return mark
        grouped = either.filter(either.str.contains("." if mark == "," else ",", literal=True))
        if not len(grouped):
            return mark or "."
        if self.is_mark_contradicted if mark else not has_locale(self.dialect):
            raise unclear_mark(f"Column {quote(either.name)}", grouped[0])
        return mark

    def text(self, cells: pl.Series, known: Collection[str] | None = None) -> pl.Series:
        """Categories, each in one spelling. `known` are those that a model already has."""
        if cells.dtype in (pl.Categorical, pl.Enum):
            reader = self
            if self.dialect.format == "arff":  # it declares its categories, and has ? for a gap
                gaps = self.dialect.missing or ()
                reader = replace(self, dialect=replace(self.dialect, missing=gaps))
            return reader.text(cells.cast(pl.String), known).cast(pl.Categorical)
        if cells.dtype != pl.String:
            return self._without_given_gaps(cells)
        probe = _spread(cells, 5 * _PROBED_ROWS)
        if probe.n_unique() > max(_FEW_VALUES, _DISTINCT_SHARE * probe.count()) and not known:
            return self._each_without_gaps(cells, known)
        written = cells.unique().drop_nulls()
        meant = self._each_without_gaps(written, known)
        if not self.dialect.exact_text and (known or self.dialect.format != "arff"):
            meant = self._unified(cells, written, meant, known or ())
        if not (changed := meant.ne_missing(written)).any():
            return cells
        return cells.replace(written.filter(changed), meant.filter(changed))

    def _each_without_gaps(self, cells: pl.Series, known: Collection[str] | None) -> pl.Series:
        text = without_gaps(cells, self.dialect.missing, numbers=False)
        if known and text.null_count() > cells.null_count() and self.dialect.missing is None:
            levels = [level for level in known if level.lower() in _NEWER_GAPS]
            text = cells.zip_with(cells.is_in(levels).fill_null(False), text) if levels else text
        if self.dialect.missing is None and (is_na := (text == "NA").fill_null(False)).any():
            return text if self._keeps_na(text.filter(~is_na), known) else text.set(is_na, None)
        return text

    def _keeps_na(self, others: pl.Series, known: Collection[str] | None) -> bool:
        if known is not None:
            return "NA" in known or self._habit(others).keeps_na
        return is_na_a_category(others.drop_nulls().head(_PROBED_ROWS).to_list())

    def _unified(
        self, cells: pl.Series, written: pl.Series, meant: pl.Series, known: Collection[str]
    ) -> pl.Series:
        spelling = unify_spellings(meant.drop_nulls(), known)
        if len(set(spelling.values())) < len(spelling):  # only then does the commonest matter
            counts = cells.replace(written, meant).drop_nulls().alias("value").value_counts()
            by_frequency = counts.sort("count", "value", descending=[True, False])["value"]
            spelling = unify_spellings(by_frequency, known)
        elif all(old == new for old, new in spelling.items()):
            return meant
        if known and BOOLEANS.keys() >= set(known):
            return meant.replace(spelling)
        pairs = [f"{quote(old)} as {quote(new)}" for old, new in spelling.items() if old != new]
        more = f" and {len(pairs) - 3:,} more" * (len(pairs) > 3)
        self.notify(Notice("spellings", cells.name, pairs=", ".join(pairs[:3]) + more))
        return meant.replace(spelling)


def _are_booleans(text: pl.Series) -> bool:
    return all(folded(cell) in BOOLEANS for cell in text)


def _examples(cells: pl.Series) -> tuple[str, ...]:
    return tuple(cells.unique(maintain_order=True))


def _spread(cells: pl.Series, most: int) -> pl.Series:
    return cells.gather_every(len(cells) // most + 1)


def unclear_mark(place: str, cell: str) -> MinriskError:
    return refusal(
        "{place} holds {cell!r}, whose {sign} could mark decimals or thousands. Say which sign "
        "marks decimals: {--decimal ,} or {--decimal .}",
        place=place,
        cell=cell,
        sign="comma" if "," in cell else "point",
    )
