"""Code the sample's numbers and categories, and judge each column by itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, safe_log
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.kernels.codes import count_codes
from minrisk.data.tables.columns import codes_of, numbers_of
from minrisk.data.tables.levels import RARE, slot_offsets, slots_without_rare
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Columns, holds_dates
from minrisk.models.default.column_terms import RESOLUTIONS, NestedBins, sum_by_bin
from minrisk.models.default.hyperparameters import TUNING
from minrisk.models.default.judged_rows import JudgedRows
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.transforms.bins import Edges, distinct_values, quantile_edges
from minrisk.models.transforms.calendar import Horizon, varying_date_parts
from minrisk.models.transforms.coding import Coding, values_to_bin

# A cut must gain this many nats, and half a nat a class, to be more than the best of many by luck.
_CLEAR_GAIN = 5.0


def nested_cuts(counts: Floats, starts: Integers, rounds: int, doubt: float = 0.0) -> Integers:
    """For counts[classes, slots] in runs that begin at `starts`, split every run `rounds` times.

    Returns for each slot the round in which a cut was put before it, or `rounds` if none was.
    `doubt` is how many more nats than usual a cut must gain to be chosen by the classes.
    """
    slots = np.arange(counts.shape[1])
    running = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    depths = np.full(len(slots), rounds)
    depths[starts] = -1
    for depth in range(rounds):
        begins = np.flatnonzero(depths < depth)
        run = np.cumsum(depths < depth) - 1
        left = running[:, :-1] - running[:, begins[run]]
        right = running[:, np.append(begins[1:], len(slots))[run]] - running[:, :-1]
        gain = _likelihood(left) + _likelihood(right) - _likelihood(left + right)
        clear = np.maximum.reduceat(gain, begins)[run] > _CLEAR_GAIN + doubt + len(counts) / 2
        merit = np.where(clear, gain, -np.abs(left.sum(axis=0) - right.sum(axis=0)))
        merit[begins] = -np.inf
        is_best = (merit == np.maximum.reduceat(merit, begins)[run]) & (merit > -np.inf)
        best = np.minimum.reduceat(np.where(is_best, slots, len(slots)), begins)
        depths[best[best < len(slots)]] = depth
    return depths


def _likelihood(counts: Floats) -> Floats:
    counts = np.maximum(counts, 0.0)
    totals = counts.sum(axis=0)
    return np.asarray((counts * safe_log(counts)).sum(axis=0) - totals * safe_log(totals))


_FINE_BINS = 254  # with a gap and an unseen level, a code then fits a byte
_GROUPS_A_BIN = 8
_FEWEST_TO_TELL = 12
_FEW_COLUMNS = 64
_IDLE_RESOLUTIONS = 1, 3  # they smooth the next finer one, but add nothing as terms
_FEWEST_CODES, _ROWS_A_CODE = 16, 3
_LABELLED_RESOLUTIONS = RESOLUTIONS - 2


@dataclass(frozen=True, eq=False)
class CodedSample:
    coding: Coding
    codes: Integers
    numbers: Floats
    counts: list[Floats]
    """Each column's [classes, codes], by the sample's own weights."""
    signs: dict[int, int]
    """Of the monotone columns, by their position in the coding."""

    @classmethod
    def of(
        cls,
        sample: Sample,
        numbers: Columns,
        flags: Columns,
        categories: Columns,
        signs: Mapping[int, int],
    ) -> "CodedSample":
        """`flags` are those of the numbers that are only absent or present.

        A date that has a sign is a plain number, as its parts would go up and down.
        """
        dated = [
            j
            for j in numbers
            if isinstance(sample.table.cells, list)
            and holds_dates(sample.table.column(j))
            and j not in signs
        ]
        days = {
            j: own for j in dated if not np.isnan(own := numbers_of(sample.table, (j,))[:, 0]).all()
        }
        calendar = varying_date_parts(days), tuple(Horizon.of(j, own) for j, own in days.items())
        x = np.asfortranarray(values_to_bin(sample.table, numbers, *calendar))
        weights, labels, is_flag = (
            sample.labels.weights,
            sample.labels,
            np.flatnonzero(np.isin(numbers, flags)),
        )

        groups = 0 if labels.groups is None else len(np.unique(labels.groups))

        def edges_of(position: int) -> Edges:
            if position in is_flag:
                return (0.0,)
            distinct, mass = distinct_values(x[:, position], weights)
            # A bin for each group would look harmless with that group left out, but catch new ones.
            is_trait = groups / 2 < len(distinct) <= groups
            bins = (
                min(max(groups // _GROUPS_A_BIN, _GROUPS_A_BIN), _FINE_BINS)
                if is_trait
                else _FINE_BINS
            )
            return tuple(quantile_edges(distinct, mass, bins).tolist())

        edges = tuple(map_in_order(edges_of, range(x.shape[1])))
        coding = Coding(numbers, edges, categories, _common_levels(sample, categories), *calendar)
        codes = coding.codes(sample.table)
        counts = count_codes(codes, coding.offsets, labels.codes, weights, labels.n_classes)
        by_column = [counts[:, a:b] for a, b in pairwise(coding.offsets)]
        placed = {k: signs[j] for k, j in enumerate(numbers) if j in signs}
        return cls(coding, codes, x, by_column, placed)

    def entropy(self) -> float:
        shares = (counts.sum(axis=0) / counts.sum() for counts in self.counts)
        return -sum(float(share @ safe_log(share)) for share in shares)

    def is_measured(self) -> bool:
        """Whether several numbers have a bin for most rows."""
        rows = max(self.codes.shape[1], _FEWEST_TO_TELL)
        return sum(len(edges) >= 0.6 * rows for edges in self.coding.edges) > 1


def _common_levels(sample: Sample, columns: Columns) -> tuple[tuple[str, ...], ...]:
    """Each column's levels from the most frequent down, as many as there are fine bins."""
    if not columns:
        return ()
    counted = LevelCounts.of(codes_of(sample.table, columns), sample.labels).tidy()
    levels, slots = slots_without_rare(counted.levels)
    totals = counted.counts.sum(axis=0)[slots]
    return tuple(
        tuple(labels[k] for k in np.argsort(-totals[start + 1 : stop], kind="stable")[:_FINE_BINS])
        for labels, (start, stop) in zip(levels, pairwise(slot_offsets(levels)))
    )


def cut_numbers(coded: CodedSample, unit: float) -> list[NestedBins]:
    """2, 4, 8 and 16 bins chosen by the label, then about 60 and all the fine ones."""
    singles = []
    counts = coded.counts[: len(coded.coding.edges)]
    step = max(1, 2000 // len(counts[0])) if counts else 1  # bounds the memory for many classes
    # A lucky cut carries its rows' labels, and the more columns there are, the more are lucky.
    doubt = np.log(max(len(counts), 1)) + 0.5 * np.log(max(len(counts) / _FEW_COLUMNS, 1))
    for start in range(0, len(counts), step):
        known = [column[:, 1:] / unit for column in counts[start : start + step]]
        offsets = np.cumsum([0, *(column.shape[1] for column in known)])
        depths = nested_cuts(np.hstack(known), offsets[:-1], _LABELLED_RESOLUTIONS, doubt)
        for first, stop in pairwise(offsets):
            own = depths[first + 1 : stop]
            own += (own == _LABELLED_RESOLUTIONS) & (np.arange(len(own)) % 5 != 2)
            singles.append(NestedBins(tuple(own.tolist())))
    return singles


@dataclass(frozen=True, eq=False)
class ColumnTerms:
    """One column's terms by resolution, and the most nats that any of them gains alone."""

    terms: dict[int, Array]
    gain: float


def judge_number(rows: JudgedRows, codes: Integers, single: NestedBins) -> ColumnTerms:
    counts = rows.count(codes, len(single.depths) + 2)
    terms, gain, posterior = {}, -np.inf, rows.prior
    for resolution, bins in single.binnings():
        by_code = np.ascontiguousarray(sum_by_bin(counts, bins)[:, bins])
        posterior = rows.posterior(codes, by_code, posterior, TUNING.strength_at(resolution))
        if resolution not in _IDLE_RESOLUTIONS:
            terms[resolution] = rows.evidence(posterior)
        if resolution in (0, 2):
            gain = max(gain, rows.gain(posterior))
    return ColumnTerms(terms if np.count_nonzero(counts.sum(axis=0)) > 1 else {}, gain)


def possible_codes(coded: CodedSample, cases: float) -> list[int]:
    """The columns of whole numbers that recur, but are too many for bins to tell well apart."""
    ordered = {each.column for each in coded.coding.horizons}
    ordered |= {coded.coding.numbers[position] for position in coded.signs}
    return [
        column
        for column, edges, x in zip(coded.coding.numbers, coded.coding.edges, coded.numbers.T)
        if len(edges) >= _FEWEST_CODES
        and column not in ordered
        and not (x % 1 > 0).any()
        and len(np.unique(x)) * _ROWS_A_CODE <= cases
    ]


def judge_category(rows: JudgedRows, sample: Sample, column: int) -> ColumnTerms:
    coded = codes_of(sample.table, (column,))
    counts = rows.count(coded.codes[0], len(coded.levels[0]) + 1)
    posterior = rows.posterior(coded.codes[0], counts, rows.prior, TUNING.strength)
    if RARE in coded.levels[0]:  # the model will skip those rows' levels
        is_rare = coded.codes[0, : rows.n] == 1 + coded.levels[0].index(RARE)
        posterior = np.where(is_rare, rows.prior, posterior)
    varies = np.count_nonzero(counts.sum(axis=0)) > 1
    return ColumnTerms({0: rows.evidence(posterior)} if varies else {}, rows.gain(posterior))
