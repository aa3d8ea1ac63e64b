"""How large a column's numbers are, and whether new ones are plainly in other units.

Other units multiply every number by one factor. So on a logarithmic scale the whole distribution
moves and keeps its shape, and lands where training had next to nothing. A sorted run of rows or a
rich segment moves too, but it is narrower, and training had as many such values.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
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
"""Fewer may be unusual rows."""
_FEWEST_TRAINED = 10
_LEAST_GAP = 8.0  # the factor beyond training's extreme from which on the shape does not matter
_LEAST_SIGNED_FACTOR = 10.0  # where a percent sign has come or gone
_CLEAR_Z = 3.0
_RARE_SHARE = 0.005  # of training's values, at most, lie in a bin that is rare
_SURPLUS = 4  # times as many values as training had make a rare bin strange
_NORMAL_DECILE_RANGE = 2.56  # in standard deviations
_MEDIAN_ERROR = 1.25  # the standard error of a normal median, over that of the mean
_LARGEST_BIN_SHARE = 0.15  # a model's bin that holds more hides how large its values are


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
# the best customers lie from the usual ones, and so needs more. Prices that treble are drift.
_SUFFICIENT = (
    _Evidence(factor=40, values=FEWEST_VALUES, strange_share=0.1, distortion=0.5),
    _Evidence(factor=6, values=30, strange_share=0.3, distortion=0.25),
    _Evidence(factor=8, values=10, strange_share=0.9, distortion=0.1),
)
# So many of the values, such as one file of several, are also judged apart from the rest.
_LEAST_PART = 0.25
_OF_A_PART = _Evidence(factor=40, values=30, strange_share=1, distortion=0.25)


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
    counts = np.bincount(sizes.view(np.int32) >> _DROPPED_BITS, weights, BINS).astype(np.float64)
    counts[[0, -2, -1]] = 0
    return counts


def estimated_sizes(reference: Reference) -> Sizes | None:
    """Return what the model itself tells of a column's sizes, unless that is too vague."""
    if reference.edges is None or reference.is_date:
        return None
    points, weights = np.asarray(reference.spread.points)[1:], reference.spread.weights[1:]
    if not len(points) or weights.max() > _LARGEST_BIN_SHARE * weights.sum():
        return None
    if not reference.is_shaped and points[0] <= 0 <= points[-1]:  # it may be far from normal
        return None
    counts = size_histogram(points, weights)
    if not len(used := np.flatnonzero(counts)):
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
    if trained.sum() < _FEWEST_TRAINED or new.sum() < (1 if sign_changed else FEWEST_VALUES):
        return None
    before, after = _deciles(trained), _deciles(new)
    is_plain = (
        (sign_changed and abs(after[1] - before[1]) >= _in_bins(_LEAST_SIGNED_FACTOR))
        or _lies_far_beyond(trained, before, after)
        or any(_has_moved_whole(trained, new, before, after, needed) for needed in _SUFFICIENT)
    )
    if not is_plain:
        strange = np.where(_are_strange(trained, new), new, 0)
        if strange.sum() >= max(_LEAST_PART * new.sum(), _OF_A_PART.values):
            after = _deciles(strange)
            is_plain = _has_moved_whole(trained, strange, before, after, _OF_A_PART)
    return Rescaling(_size_at(before[1]), _size_at(after[1])) if is_plain else None


def _are_strange(trained: Floats, new: Floats) -> Flags:
    """Return the bins in which training had next to nothing, and the new rows have much more."""
    return np.asarray((trained <= _RARE_SHARE * trained.sum()) & (new > _SURPLUS * trained))


def _lies_far_beyond(trained: Floats, before: Floats, after: Floats) -> bool:
    """`before` and `after` are the deciles. A wide column's next extreme may be further out."""
    used = np.flatnonzero(trained)
    gap = max(after[0] - (used[-1] + 1), used[0] - after[2])
    return bool(gap >= _in_bins(_LEAST_GAP) + (before[2] - before[0]) / 2)


def _has_moved_whole(
    trained: Floats, new: Floats, before: Floats, after: Floats, needed: _Evidence
) -> bool:
    """Return whether all deciles have moved alike, and to where training had next to nothing."""
    shifts, width = after - before, before[2] - before[0]
    deviation = width / _NORMAL_DECILE_RANGE
    error = _MEDIAN_ERROR * deviation * math.sqrt(1 / trained.sum() + 1 / new.sum())
    if new.sum() < needed.values or abs(shifts[1]) < max(_in_bins(needed.factor), _CLEAR_Z * error):
        return False
    if np.ptp(shifts) > needed.distortion * width + 1:  # the bins blur a decile by up to one
        return False
    strange = new[_are_strange(trained, new)].sum()
    return bool(strange >= max(needed.strange_share * new.sum(), FEWEST_VALUES))


def _deciles(counts: Floats) -> Floats:
    """Return the first, fifth and ninth decile, as positions among the bins."""
    running = np.cumsum(counts)
    ranks = np.array([0.1, 0.5, 0.9]) * running[-1]
    bins = np.searchsorted(running, ranks)
    return np.asarray(bins + 1 - (running[bins] - ranks) / counts[bins])


def _in_bins(factor: float) -> float:
    return _BINS_A_DOUBLING * math.log2(factor)


def _size_at(position: float) -> float:
    size = np.int32(position * 2**_DROPPED_BITS).view(np.float32)
    return float(f"{size:.1g}")


_PERCENT_CODES = "new-percents", "lost-percents"


def other_units(predictor: Predictor, sizes: Histograms, notices: Iterable[Notice]) -> list[Notice]:
    """Return a notice for each column in other units. `notices` are those of reading the rows."""
    notices = list(notices)
    found = {each.columns[0]: each for each in notices if each.code == "other-currency"}
    signed = {each.columns[0] for each in notices if each.code in _PERCENT_CODES}
    trained = predictor.counted.sizes
    for name in (name for name in sizes if name in trained and name not in found):
        change = rescaling(trained[name].histogram(), sizes[name], sign_changed=name in signed)
        if change:
            found[name] = Notice("other-units", name, before=change.before, after=change.after)
    return list(found.values())


def refuse_other_units(found: list[Notice]) -> None:
    """Raise the refusal for what `other_units` has found, if anything."""
    if not found:
        return
    first, *rest = found
    template = "{first}" + (" The same goes for {others}." if rest else "")
    raise refusal(
        template + " Convert it, or give {--accept-units} if the numbers are right.",
        first=first._sentence,
        others=tuple(each.columns[0] for each in rest),
    )


Histograms = dict[str, Floats]
"""The `size_histogram` of some columns, by name."""


def size_histograms(names: Sequence[str], table: Table) -> Histograms:
    """Return the histograms of those of the named columns that the table has as numbers."""
    columns = dict(zip(table.names or (), map(table.column, range(table.n_columns))))
    return {
        name: size_histogram(values)
        for name in names
        if isinstance(values := columns.get(name), np.ndarray)
    }


def add_histograms(first: Histograms, second: Histograms) -> Histograms:
    """Return the histograms of both sets of rows."""
    both = {name: first[name] + second[name] for name in first.keys() & second.keys()}
    return {**first, **second, **both}
