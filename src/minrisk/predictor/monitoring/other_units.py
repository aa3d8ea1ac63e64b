"""How large a column's numbers are, and whether new ones are plainly in other units.

Other units multiply every number by one factor. So on a logarithmic scale the whole distribution
moves and keeps its shape, and lands where training had next to nothing. A sorted run of rows or a
rich segment moves too, but it is narrower, and training had as many such values.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec
import numpy as np
import polars as pl

from minrisk.base import formatting
from minrisk.base.arrays import Array, Flags, Floats
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, NoticeTally, ignore_notice, notice_sentence
from minrisk.base.runtime.threads import map_job
from minrisk.data.reading.cells import Cells, Part
from minrisk.data.reading.dataset import read_as
from minrisk.data.reading.targets import plain_floats
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.table import Table
from minrisk.predictor.monitoring.drift import Reference

if TYPE_CHECKING:
    from minrisk.predictor.predictor import Predictor

# A size's bin is the exponent and first binary digit of its 32-bit float. The edges are 1, 1.5, 2,
# 3, 4, 6 and so on. Zero falls into the first bin, and gaps into the last two.
BINS = 512
_DROPPED_BITS = 22
_BINS_A_DOUBLING = 2

FEWEST_VALUES = 5
"""This many new values are needed to tell other units, as fewer may be unusual rows."""

# Fewer training values say too little of a column's sizes.
_FEWEST_TRAINED = 10
# From this factor beyond training's extreme on, the shape of the new values does not matter.
_LEAST_FACTOR_BEYOND = 8.0
# This factor suffices where a percent sign has come or gone.
_LEAST_PERCENT_FACTOR = 10.0
# The median must have moved by this many standard errors.
_Z_THRESHOLD = 3.0
# A bin is strange if it held at most this share of training's values, and now holds this many
# times as many values as it did.
_RARE_SHARE = 0.005
_SURPLUS = 4
# The distance from a normal's first decile to its ninth, in standard deviations.
_NORMAL_DECILE_RANGE = 2.56
# The standard error of a normal's median, over that of its mean.
_MEDIAN_ERROR = 1.25
# A model's bin that holds more than this share of the rows hides how large its values are.
_LARGEST_BIN_SHARE = 0.15
# The codes of the notices that a percent sign has come or gone.
_PERCENT_CODES = "new-percents", "lost-percents"

Histograms = dict[str, Floats]
"""The `size_histogram` of some columns, by name."""


class _Deciles(NamedTuple):
    """The first, fifth and ninth decile of some sizes, as positions among the bins."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class _Evidence:
    """What suffices to call a change one of units. `benchmarks/new_rows.py` measures the result.

    Attributes:
        factor: By which the median has moved, at least.
        values: How many the new values are, at least.
        strange_share: Of the new values, at least, that lie where training had next to none.
        distortion: By how much of training's width, at most, the deciles' shifts differ.
    """

    factor: float
    values: int
    strange_share: float
    distortion: float


# Cents, thousands and percents move the numbers far. Many a currency moves them no further than
# the best customers lie from the usual ones, and so needs more.
_SUFFICIENT = (
    _Evidence(factor=40, values=FEWEST_VALUES, strange_share=0.1, distortion=0.5),
    _Evidence(factor=6, values=30, strange_share=0.3, distortion=0.25),
    _Evidence(factor=8, values=10, strange_share=0.9, distortion=0.1),
)
# This many of the values, such as the last months of a file, are also judged apart from the rest.
_LEAST_PART = 0.25
_OF_A_PART = _Evidence(factor=40, values=30, strange_share=1, distortion=0.25)
# In a tight column, a near currency shows too. This factor takes in 3 and leaves out 2.
_OF_A_TIGHT_COLUMN = _Evidence(factor=2.6, values=30, strange_share=0.4, distortion=0.2)
# Its strange values lie beyond all but this share of training's.
_TAIL_SHARE = 0.01
# Numbers up to this size may be months, weeks or hours, which treble as time goes on.
_LARGEST_CALENDAR_NUMBER = 64


class Sizes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How many of a column's numbers, without zeros and signs, fall into each of these bins."""

    bins: tuple[Annotated[int, msgspec.Meta(ge=0, lt=BINS)], ...]
    counts: tuple[Annotated[int, msgspec.Meta(ge=1, le=2**53)], ...]

    def __post_init__(self) -> None:
        if len(self.bins) != len(self.counts):
            raise ValueError("the counts of sizes do not fit their bins")

    @classmethod
    def of(cls, counts: Floats) -> Sizes:
        """Keep the bins of a histogram, [BINS], that hold anything."""
        rounded = np.rint(counts).astype(np.int64)
        bins = np.flatnonzero(rounded)
        return cls(tuple(bins.tolist()), tuple(rounded[bins].tolist()))

    def histogram(self) -> Floats:
        """Return the count in every bin, [BINS]."""
        counts = np.zeros(BINS)
        counts[list(self.bins)] = self.counts
        return counts


def size_histogram(values: Array, weights: Floats | None = None) -> Floats:
    """Return how many of the finite values other than zero fall into each bin, [BINS]."""
    with np.errstate(over="ignore"):
        sizes = np.abs(values.astype(np.float32))
    bins = sizes.view(np.int32) >> _DROPPED_BITS
    counts = np.bincount(bins, weights, BINS).astype(np.float64)
    counts[[0, -2, -1]] = 0
    return counts


def estimated_sizes(reference: Reference) -> Sizes | None:
    """Return what the model itself tells of a column's sizes, unless that is too vague."""
    if reference.edges is None or reference.is_date:
        return None
    points = np.asarray(reference.marginal.points)[1:]
    weights = reference.marginal.weights[1:]
    if not len(points) or weights.max() > _LARGEST_BIN_SHARE * weights.sum():
        return None
    if not reference.has_true_shape and points[0] <= 0 <= points[-1]:  # It may be far from normal.
        return None
    counts = size_histogram(points, weights)
    used = np.flatnonzero(counts)
    if not len(used):
        return None
    # The model's outermost bins are open, so heavy tails are assumed beyond them.
    beyond = np.maximum(used[0] - np.arange(BINS), np.arange(BINS) - used[-1])
    tails = weights.max() * 0.5 ** (beyond / _BINS_A_DOUBLING) / _BINS_A_DOUBLING
    return Sizes.of(np.where(beyond > 0, tails, counts))


@dataclass(frozen=True)
class Rescaling:
    """The median size of a column's numbers, roughly, in training and now."""

    before: float
    after: float


def rescaling(trained: Floats, new: Floats, *, sign_changed: bool = False) -> Rescaling | None:
    """Return the change between two histograms of sizes, if it is plainly one of units.

    Where a percent sign has come or gone, `sign_changed`, one value is evidence enough.
    """
    fewest_new = 1 if sign_changed else FEWEST_VALUES
    if trained.sum() < _FEWEST_TRAINED or new.sum() < fewest_new:
        return None
    before = _deciles(trained)
    after = _deciles(new)
    shift = abs(after.median - before.median)
    if (
        (sign_changed and shift >= _in_bins(_LEAST_PERCENT_FACTOR))
        or _lies_far_beyond(trained, before, after)
        or any(_has_moved_whole(trained, new, before, after, needed) for needed in _SUFFICIENT)
        or _has_left_tight_range(trained, new, before, after)
    ):
        return Rescaling(_size_at(before.median), _size_at(after.median))

    strange = np.where(_are_strange(trained, new), new, 0)
    if strange.sum() >= max(_LEAST_PART * new.sum(), _OF_A_PART.values):
        of_part = _deciles(strange)
        if _has_moved_whole(trained, strange, before, of_part, _OF_A_PART):
            return Rescaling(_size_at(before.median), _size_at(of_part.median))
    return None


def _are_strange(trained: Floats, new: Floats) -> Flags:
    """Return the bins in which training had next to nothing, and the new rows have much more."""
    return np.asarray((trained <= _RARE_SHARE * trained.sum()) & (new > _SURPLUS * trained))


def _lies_far_beyond(trained: Floats, before: _Deciles, after: _Deciles) -> bool:
    """Return whether nine in ten new values lie far beyond one of training's extremes.

    A wide column needs a larger distance, since its next extreme may be further out.
    """
    used = np.flatnonzero(trained)
    distance = max(after.low - (used[-1] + 1), used[0] - after.high)
    return bool(distance >= _in_bins(_LEAST_FACTOR_BEYOND) + (before.high - before.low) / 2)


def _has_moved_whole(
    trained: Floats, new: Floats, before: _Deciles, after: _Deciles, needed: _Evidence
) -> bool:
    """Return whether all deciles have moved alike, and to where training had next to nothing."""
    width = before.high - before.low
    deviation = width / _NORMAL_DECILE_RANGE
    standard_error = _MEDIAN_ERROR * deviation * math.sqrt(1 / trained.sum() + 1 / new.sum())
    least_shift = max(_in_bins(needed.factor), _Z_THRESHOLD * standard_error)
    if new.sum() < needed.values or abs(after.median - before.median) < least_shift:
        return False
    shifts = np.subtract(after, before)
    if np.ptp(shifts) > needed.distortion * width + 1:  # The bins blur a decile by up to one.
        return False
    strange = new[_are_strange(trained, new)].sum()
    return bool(strange >= max(needed.strange_share * new.sum(), FEWEST_VALUES))


def _has_left_tight_range(trained: Floats, new: Floats, before: _Deciles, after: _Deciles) -> bool:
    """Return whether the values have kept their width, and many have left training's range."""
    needed = _OF_A_TIGHT_COLUMN
    shift = after.median - before.median
    if min(new.sum(), trained.sum()) < needed.values or abs(shift) < _in_bins(needed.factor):
        return False
    if _size_at(max(before.median, after.median)) < _LARGEST_CALENDAR_NUMBER:
        return False
    width = before.high - before.low
    # The bins blur a decile by half a bin, and by a whole one if the values fill only one or two.
    if np.ptp(np.subtract(after, before)) > max(needed.distortion * width + 0.5, 1):
        return False
    if shift < 0:  # The tail is then the lower one.
        trained = trained[::-1]
        new = new[::-1]
    tail_start = _positions(trained, [1 - _TAIL_SHARE])[0]
    share_in_tail = np.clip(np.arange(1, BINS + 1) - tail_start, 0, 1)
    least = max(needed.strange_share * new.sum(), _SURPLUS * _TAIL_SHARE * trained.sum())
    return bool(new @ share_in_tail >= least)


def _deciles(counts: Floats) -> _Deciles:
    """Return the deciles of a histogram."""
    low, median, high = _positions(counts, [0.1, 0.5, 0.9])
    return _Deciles(low, median, high)


def _positions(counts: Floats, shares: Sequence[float]) -> Floats:
    """Return the quantiles of a histogram, with the values spread evenly within each bin."""
    cumulative = np.cumsum(counts)
    ranks = np.array(shares) * cumulative[-1]
    bins = np.searchsorted(cumulative, ranks)
    return np.asarray(bins + 1 - (cumulative[bins] - ranks) / counts[bins])


def _in_bins(factor: float) -> float:
    """Return by how many bins this factor moves a size."""
    return _BINS_A_DOUBLING * math.log2(factor)


def _size_at(position: float) -> float:
    """Return the size at a position among the bins, to one significant digit."""
    size = np.int32(position * 2**_DROPPED_BITS).view(np.float32)
    return formatting.round_to_digits(float(size), digits=1)


def other_units(predictor: Predictor, sizes: Histograms, notices: Iterable[Notice]) -> list[Notice]:
    """Return a notice for each column in other units. `notices` are those of reading the rows."""
    notices = list(notices)
    found = {each.columns[0]: each for each in notices if each.code == "other-currency"}
    sign_changed = {each.columns[0] for each in notices if each.code in _PERCENT_CODES}
    trained = predictor.ledger.sizes
    for name, histogram in sizes.items():
        if name in found or name not in trained:
            continue
        change = rescaling(trained[name].histogram(), histogram, sign_changed=name in sign_changed)
        if change:
            found[name] = Notice("other-units", name, before=change.before, after=change.after)
    return list(found.values())


def refuse_other_units(found: list[Notice], file: str | None = None) -> None:
    """Raise the refusal for what `other_units` has found, if anything, in one `file` or all."""
    if not found:
        return
    first, *rest = found
    template = "{first}" + (" The same goes for {others}." if rest else "")
    if file:
        template = "{file}: " + template
    raise refusal(
        template + " Convert it. If the numbers are right, as for rows of a kind that training "
        "lacked, give {--accept-units}.",
        file=file,
        first=notice_sentence(first),
        others=tuple(each.columns[0] for each in rest),
    )


def size_histograms(names: Sequence[str], table: Table) -> Histograms:
    """Return the histograms of those of the named columns that the table has as numbers."""
    columns = {name: table.column(j) for j, name in enumerate(table.names or ())}
    return {
        name: size_histogram(values)
        for name in names
        if isinstance(values := columns.get(name), np.ndarray)
    }


def add_histograms(first: Histograms, second: Histograms) -> Histograms:
    """Return the histograms of both sets of rows."""
    both = {name: first[name] + second[name] for name in first.keys() & second.keys()}
    return {**first, **second, **both}


@dataclass(frozen=True, eq=False)
class SizesRead:
    """The sizes of some rows' numbers, and the notices that reading those rows gave."""

    sizes: Histograms = field(default_factory=dict)
    notices: NoticeTally = field(default_factory=NoticeTally)

    def merge(self, other: SizesRead) -> SizesRead:
        """Return the sizes and notices of both sets of rows."""
        return SizesRead(add_histograms(self.sizes, other.sizes), self.notices.merge(other.notices))


@dataclass(frozen=True, eq=False)
class UnitCheck:
    """Judges the units of an open table: of each of several files, and of all its rows.

    If it `accepts` other units, it returns notices of them, and otherwise it refuses them.
    """

    predictor: Predictor
    cells: Cells
    accepts: bool

    def judge(self, by_file: Mapping[int, SizesRead]) -> list[Notice]:
        """Judge all the rows, given what was read in the file at each position."""
        found: dict[str, Notice] = {}
        if len(self.cells.files) > 1:
            for file, read in by_file.items():
                found |= self._judge(read, self.cells.files[file])
        found |= self._judge(reduce(SizesRead.merge, by_file.values(), SizesRead()), None)
        return list(found.values())

    def judge_ahead(self) -> list[Notice]:
        """Judge the rows before they are worked on.

        Only a few parts of each file are read, so spaced that no refused stretch fits between two.
        One that looks wrong may only be sorted, so all parts then decide.
        """
        parts: list[Part] = []
        for _, grouped in groupby(self.cells.parts, attrgetter("file")):
            of_file = list(grouped)
            parts += of_file[:: max(int(_LEAST_PART * len(of_file)), 1)]
        probes = list(self._read_parts(parts))
        probes.append(reduce(SizesRead.merge, probes, SizesRead()))
        return self.judge(self._read_files()) if any(map(self._looks_wrong, probes)) else []

    def _looks_wrong(self, read: SizesRead) -> bool:
        """Return whether some rows would be refused by themselves."""
        return bool(other_units(self.predictor, read.sizes, read.notices))

    def _judge(self, read: SizesRead, file: str | None) -> dict[str, Notice]:
        """Refuse the columns in other units, or return a notice for each by its name."""
        found = other_units(self.predictor, read.sizes, read.notices)
        if not self.accepts:
            refuse_other_units(found, file)
        return {notice.columns[0]: notice for notice in found}

    def _read_files(self) -> dict[int, SizesRead]:
        """Return the sizes in each file, by the file's position."""
        parts = self.cells.parts
        by_file: dict[int, SizesRead] = defaultdict(SizesRead)
        for part, read in zip(parts, self._read_parts(parts)):
            by_file[part.file] = by_file[part.file].merge(read)
        return by_file

    def _read_parts(self, parts: Sequence[Part]) -> Iterator[SizesRead]:
        """Return the sizes in each of the parts, which threads read."""
        return map_job(self._read_part, parts, self.cells.rows * len(self.cells.columns))

    def _read_part(self, part: Part) -> SizesRead:
        """Return the sizes in one part. Only its columns of numbers are parsed."""
        wanted = self.predictor.model_columns
        rows = part.read(ignore_notice, wanted.text)
        notices = NoticeTally()
        shared_reader = self.cells.reader
        reader = replace(shared_reader, notify=notices.add, formats=dict(shared_reader.formats))
        kinds = dict(zip(wanted.names, wanted.kinds))
        sizes = {}
        for name in self.predictor.numbers:
            if name in wanted.needed and rows.height:
                values = read_as(rows[name], kinds[name], reader, None)
                if isinstance(values, np.ndarray):
                    sizes[name] = size_histogram(values)
        return SizesRead(sizes | self.sizes_only_in_costs(rows, reader), notices)

    def sizes_only_in_costs(self, rows: pl.DataFrame, reader: ValueReader) -> Histograms:
        """Return the sizes of the amounts that the costs name, and that are not features."""
        amounts = set(self.predictor.amounts.values()) - set(self.predictor.model_columns.needed)
        return {
            name: size_histogram(plain_floats(rows[name], reader).to_numpy())
            for name in amounts & set(rows.columns)
        }
