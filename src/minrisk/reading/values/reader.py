"""From cells of text to numbers, dates, categories and gaps."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from minrisk.errors import MinriskError, quote
from minrisk.notices import Notice, Notify, unheard
from minrisk.reading.dialect import DateOrder, DecimalMark, Dialect
from minrisk.reading.values.dates import as_dates, read_days
from minrisk.reading.values.gaps import is_na_a_category, without_gaps
from minrisk.reading.values.habits import CLOCK, Habit
from minrisk.reading.values.numerals import (
    THOUSANDS_OR_NOT,
    are_codes,
    mixed_units,
    numbers_among,
    parse,
    plain_numbers,
)
from minrisk.reading.values.scales import check_dates, has_percents, is_dated, note_percents
from minrisk.reading.values.units import is_time_of_day, shared_unit, without_unit
from minrisk.reading.values.years import habit_of_days, year_habit
from minrisk.tables.spellings import BOOLEANS, TRUTHS, folded, unify
from minrisk.wording import refusal

# A column is one of numbers if no more than this share of its cells are something else.
_STRAY_SHARE = 0.05
# Up to this share, it was probably meant as one.
_DOUBTFUL_SHARE = 0.2
# More different values than both of these are IDs or prose, whose spellings stay as they are.
_FEW_VALUES, _DISTINCT_SHARE = 50, 0.9
_PROBED_ROWS, _FEW_BANDS = 1000, 20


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
    habits: dict[str, Habit] = field(default_factory=dict)
    """Those that differ from the plainest."""
    settled: bool = False
    """Whether the habits are training's, and so are not guessed."""

    @property
    def settled_order(self) -> DateOrder | None:
        """The order of day and month, if the columns read so far show just one."""
        return next(iter(self.date_orders)) if len(self.date_orders) == 1 else None

    def quietly(self) -> "ValueReader":
        return replace(self, notify=unheard)

    def guess(self, cells: pl.Series) -> pl.Series:
        """Numbers or dates if nearly all cells are; otherwise booleans or text."""
        if cells.dtype.is_float():
            return cells.fill_nan(None) if math.isnan(cells.sum()) else cells
        if (
            is_dated(cells)
            or cells.dtype == pl.Time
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
        probe = without_unit(probe, unit := shared_unit(probe))
        if probe.str.contains(r"^\pL{4,}\D*\d{0,3}$").sum() > max(_DOUBTFUL_SHARE * len(probe), 1):
            return False  # plainly words, which spares parsing them
        habit = year_habit(probe, self.dialect.date_order, unheard)
        readable = read_days(probe, "ymd" if habit.year_first else None).days
        readable = readable.fill_null(parse(probe, ".")).fill_null(parse(probe, ","))
        stray = probe.filter(readable.is_null())
        if unit and len(stray) and probe.n_unique() <= _FEW_BANDS:
            return False  # bands such as "1 car" and "3 to 4", none of which may be lost
        if len(stray) <= max(_STRAY_SHARE * len(probe), len(probe) >= 5):
            if unit not in (None, CLOCK):
                return not are_codes(probe)
            return not are_codes(cells)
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
        parsed = self._parsed(cells) if cells.dtype == pl.String else cells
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

    def _parsed(self, cells: pl.Series) -> pl.Series:
        if self.dialect.missing is None and (plain := self._plain(cells)) is not None:
            return plain.fill_nan(None) if plain.dtype.is_float() else plain
        text = self._without_gaps(cells)
        if (plain := self._plain(text)) is not None:
            return plain
        days = self._days(text)
        if days.count() * 2 <= text.count():
            text = self._without_unit(text)
        amounts = days.clear() if days.count() == text.count() else self._by_mark(text)
        # The two have no common scale, so the rarer are stray.
        dated = days.count() > amounts.count()
        if self.usual_dates is not None and days.count() and amounts.count():
            dated = cells.name in self.usual_dates
        values = days if dated else amounts
        if values.count() < text.count():
            truths = text.str.to_lowercase().replace_strict(TRUTHS, default=None).cast(pl.Float64)
            # One "no" among measurements is a stray word, and not a zero.
            values = values.fill_null(truths) if values.is_in([0.0, 1.0]).all() else values
            self._report_strays(text.filter(values.is_null()).drop_nulls(), values.count())
        if mixed := mixed_units(text.filter(values.is_not_null())):
            self.notify(Notice("mixed-units", cells.name, cells=tuple(mixed)))
        return as_dates(values).alias(cells.name) if dated else values

    def _habit(self, cells: pl.Series) -> Habit:
        return self.habits.get(cells.name, Habit())

    def _without_unit(self, text: pl.Series) -> pl.Series:
        if not self.settled and (unit := shared_unit(_spread(text.drop_nulls(), _PROBED_ROWS))):
            self.habits[text.name] = Habit(unit)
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

    def _plain(self, text: pl.Series) -> pl.Series | None:
        plain = plain_numbers(text, self.dialect.decimal)
        if plain is not None and plain.dtype.is_float() and self.dialect.doubts_points:
            return None if text.str.contains(THOUSANDS_OR_NOT).any() else plain
        return plain

    def _without_given_gaps(self, cells: pl.Series) -> pl.Series:
        if not self.dialect.missing or not cells.dtype.is_numeric():
            return cells
        gaps = numbers_among(self.dialect.missing, self.dialect.decimal)
        return cells.set(cells.cast(pl.Float64).is_in(gaps).fill_null(False), None)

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
        given, doubt_dots = self.dialect.date_order, self.usual_order == "mdy"
        if not self.settled and (found := year_habit(text, given, self.notify)) != Habit():
            self.habits[text.name] = found
        habit = self._habit(text)
        read = partial(read_days, text, last_year=habit.last_year)
        days, order, doubt = read(
            given or ("ymd" if habit.year_first else None), doubt_dots=doubt_dots
        )
        if not self.settled and habit == Habit() and (found := habit_of_days(days)) != habit:
            self.habits[text.name] = found
        self.date_orders.update([order] if order else [])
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
        mark = shown[0] if len(shown) == 1 else self.dialect.decimal
        doubtful = shown or self.dialect.doubts_points or either.str.contains(",").any()
        if mark is None and len(either) and doubtful:
            raise unclear_mark(f"Column {quote(text.name)}", either[0])
        usual = self.dialect.decimal or next(iter(shown), None)
        if odd := [only[each][0] for each in shown if each != usual]:
            self.notify(Notice("mixed-marks", text.name, cell=odd[0], usual=usual))
        return comma.fill_null(point) if mark == "," else point.fill_null(comma)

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
        if self.dialect.missing is None and (is_na := (text == "NA").fill_null(False)).any():
            others = text.filter(~is_na).drop_nulls().head(_PROBED_ROWS).to_list()
            if not (is_na_a_category(others) if known is None else "NA" in known):
                return text.set(is_na, None)
        return text

    def _unified(
        self, cells: pl.Series, written: pl.Series, meant: pl.Series, known: Collection[str]
    ) -> pl.Series:
        spelling = unify(meant.drop_nulls(), known)
        if len(set(spelling.values())) < len(spelling):  # only then does the commonest matter
            counts = cells.replace(written, meant).drop_nulls().alias("value").value_counts()
            by_frequency = counts.sort("count", "value", descending=[True, False])["value"]
            spelling = unify(by_frequency, known)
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
