"""Code the sample, choose the rows that terms are compared on, and validate each column."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio, safe_log
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.kernels.codes import count_codes
from minrisk.data.tables.columns import codes_of, numbers_of
from minrisk.data.tables.groups import effective_sample_size
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import RARE, slot_offsets, slots_without_rare
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Columns, Table, holds_dates
from minrisk.models.default.column_terms import NestedBins, sum_by_bin
from minrisk.models.default.hyperparameters import BINNING, SAMPLING, TUNING
from minrisk.models.kernels.column_groups import leave_group_out, leave_one_out
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.transforms.bins import Edges, distinct_values, quantile_edges
from minrisk.models.transforms.coding import Coding, Horizon, values_to_bin, varying_date_parts

# This weight, in rows, keeps the log share of a class without validation rows finite.
_CLASS_PSEUDO_COUNT = 1e-3


@dataclass(frozen=True, eq=False)
class ValidationRows:
    """A sample whose rows are all counted, and whose first `n` rows also validate the terms.

    Attributes:
        labels: The labels of all rows, with the weights by which they are counted.
        cases: How many independent cases each validation row is, [n]. One case is left out of the
            counts that predict the row, or its whole group if it has one.
        loss_weights: Each validation row's weight in the loss, [n]. A rare class that the sample
            kept whole counts in full here, and in proportion in the counts.
        unit: The weight in the whole table that stands for one independent row.
    """

    labels: Labels
    cases: Floats
    loss_weights: Array
    unit: float

    @classmethod
    def of(cls, sample: Sample, cases: Floats) -> "ValidationRows":
        """Return the sample's validation rows. Each row stands for cases[rows] cases."""
        labels = sample.labels
        effective_size = float(cases.sum())
        if labels.groups is not None:
            effective_size = min(effective_size, effective_sample_size(labels))
        unit = float(labels.weights.sum() / effective_size)

        count_weights = (
            sample.sampling_weights * labels.weights.sum() / sample.sampling_weights.sum() / unit
        )
        oversampling = ratio(
            np.bincount(labels.codes, labels.weights / unit),
            np.bincount(labels.codes, count_weights),
        )
        loss_weights = count_weights * oversampling[labels.codes]
        if labels.groups is not None:
            cases = count_weights

        n = min(
            len(labels.codes),
            SAMPLING.max_validation_rows,
            SAMPLING.max_validation_cells // (labels.n_classes - 1),
        )
        return cls(
            labels=Labels(labels.classes, labels.codes, count_weights, groups=labels.groups),
            cases=cases[:n],
            loss_weights=loss_weights[:n].astype(np.float32),
            unit=unit,
        )

    @property
    def n(self) -> int:
        """Return the number of validation rows."""
        return len(self.cases)

    @property
    def n_classes(self) -> int:
        """Return the number of classes."""
        return self.labels.n_classes

    @cached_property
    def case_weights(self) -> Floats:
        """Return the weight of one case of each validation row, [n]."""
        return np.asarray(self.labels.weights[: self.n] * (1 / self.cases))

    @cached_property
    def group_starts(self) -> Integers | None:
        """Return where each group of validation rows starts and the last ends, [groups + 1]."""
        groups = self.labels.groups
        if groups is None:
            return None
        starts = np.flatnonzero(np.r_[True, groups[1:] != groups[:-1], True])
        return starts[: np.searchsorted(starts, self.n) + 1]

    @cached_property
    def true_classes(self) -> Integers:
        """Return each validation row's class, [n]."""
        return self.labels.codes[: self.n]

    @cached_property
    def one_hot(self) -> Array:
        """Return 1 for each validation row's class and 0 for the others, [classes, n]."""
        return np.asarray(self.true_classes == np.arange(self.n_classes)[:, None], np.float32)

    @cached_property
    def true_positions(self) -> Integers:
        """Return where each row's class is in a flattened [classes, n] array, [n]."""
        return self.true_classes.astype(np.int64) * self.n + np.arange(self.n)

    @cached_property
    def count_shares(self) -> Floats:
        """Return the classes' shares of the counts, [classes]."""
        return np.asarray(self.labels.totals() / self.labels.weights.sum())

    @cached_property
    def loss_shares(self) -> Array:
        """Return the classes' shares of the loss weights, [classes]."""
        totals = np.bincount(self.true_classes, self.loss_weights, self.n_classes)
        smoothed = totals + _CLASS_PSEUDO_COUNT
        return np.asarray(smoothed / smoothed.sum(), np.float32)

    @cached_property
    def prior(self) -> Array:
        """Return the classes' shares of the counts for each validation row, [classes, n]."""
        return np.repeat(self.count_shares.astype(np.float32)[:, None], self.n, axis=1)

    def count(self, cells: Integers, n_cells: int) -> Floats:
        """Return the counts [classes, n_cells] of all rows, whose cells are cells[rows]."""
        offsets = np.array([0, n_cells])
        labels = self.labels
        return count_codes(cells[None], offsets, labels.codes, labels.weights, self.n_classes)

    def held_out_posterior(
        self, cells: Integers, counts: Floats, parent: Array, strength: float
    ) -> Array:
        """Return p(class | cell) for each validation row without it or its group, [classes, n].

        The counts[classes, cells] are shrunk toward parent[classes, n] by `strength` rows.
        """
        labels = self.labels
        if self.group_starts is None:
            return leave_one_out(counts, cells, labels.codes, self.case_weights, parent, strength)
        return leave_group_out(
            counts, cells, labels.codes, labels.weights, self.group_starts, parent, strength
        )

    def term_of(self, posterior: Array) -> Array:
        """Return each class's log likelihood ratio to the first class, [classes - 1, n]."""
        inverse_prior_odds = (self.count_shares[0] / self.count_shares[1:, None]).astype(np.float32)
        return np.asarray(np.log(posterior[1:] / posterior[0] * inverse_prior_odds))

    def gain(self, posterior: Array) -> float:
        """Return by how many nats posterior[classes, n] predicts the rows better than the prior."""
        lift = posterior.ravel()[self.true_positions] / self.prior.ravel()[self.true_positions]
        normalisers = (self.loss_shares / self.prior[:, 0]) @ posterior
        return float(self.loss_weights @ np.log(lift / normalisers))


def against_first_class(evidence: Array) -> Array:
    """Return evidence[classes, n] less that of the first class, as a term [classes - 1, n]."""
    return np.asarray(evidence[1:] - evidence[0], np.float32)


@dataclass(frozen=True, eq=False)
class CodedSample:
    """A sample's numbers and categories as codes.

    Attributes:
        coding: The fine bins and the listed levels.
        codes: Each row's codes, [positions in the coding, rows].
        numbers: The values that were binned, [rows, binned positions].
        counts: For each position, the sample's weight in each class and code, [classes, codes].
        signs: The direction of each monotone column, by its position.
    """

    coding: Coding
    codes: Integers
    numbers: Floats
    counts: list[Floats]
    signs: dict[int, int]

    @classmethod
    def of(
        cls,
        sample: Sample,
        numbers: Columns,
        flags: Columns,
        categories: Columns,
        signs: Mapping[int, int],
    ) -> "CodedSample":
        """Learn a coding from the sample, and return the sample in it.

        `flags` are those of the numbers that are only absent or present. A date that has a sign is
        a plain number, as its parts would go up and down.
        """
        labels = sample.labels
        days = _days_by_column(sample.table, [column for column in numbers if column not in signs])
        date_parts = varying_date_parts(days)
        horizons = tuple(Horizon.of(column, values) for column, values in days.items())
        x = np.asfortranarray(values_to_bin(sample.table, numbers, date_parts, horizons))
        flag_positions = np.flatnonzero(np.isin(numbers, flags))
        n_groups = 0 if labels.groups is None else len(np.unique(labels.groups))

        def edges_of(position: int) -> Edges:
            """Return the fine edges of the number at this position."""
            if position in flag_positions:
                return (0.0,)
            return _fine_edges(x[:, position], labels.weights, n_groups)

        coding = Coding(
            numbers=numbers,
            edges=tuple(map_in_order(edges_of, range(x.shape[1]))),
            categories=categories,
            levels=_common_levels(sample, categories),
            parts=date_parts,
            horizons=horizons,
        )
        codes = coding.codes(sample.table)
        counts = count_codes(codes, coding.offsets, labels.codes, labels.weights, labels.n_classes)
        return cls(
            coding=coding,
            codes=codes,
            numbers=x,
            counts=[counts[:, start:stop] for start, stop in pairwise(coding.offsets)],
            signs={numbers.index(column): signs[column] for column in numbers if column in signs},
        )

    def entropy(self) -> float:
        """Return the entropy of a row's codes in nats, with the columns taken as independent."""
        distributions = (counts.sum(axis=0) / counts.sum() for counts in self.counts)
        return -sum(float(shares @ safe_log(shares)) for shares in distributions)

    def is_continuous(self) -> bool:
        """Return whether several numbers have nearly a bin for each row."""
        n_rows = max(self.codes.shape[1], SAMPLING.min_rows_to_weight)
        min_edges = BINNING.continuous_bins_per_row * n_rows
        return sum(len(edges) >= min_edges for edges in self.coding.edges) > 1


def _days_by_column(table: Table, columns: list[int]) -> dict[int, Floats]:
    """Return the days [rows] of each of the columns that holds at least one date."""
    if not isinstance(table.cells, list):
        return {}
    found = {}
    for column in columns:
        if holds_dates(table.column(column)):
            days = numbers_of(table, (column,))[:, 0]
            if not np.isnan(days).all():
                found[column] = days
    return found


def _fine_edges(values: Floats, weights: Floats, n_groups: int) -> Edges:
    """Return the edges of the quantile bins of values[rows]."""
    distinct, totals = distinct_values(values, weights)
    n_bins = BINNING.max_bins
    # A bin for each group would look harmless with that group left out, but would catch new ones.
    has_value_per_group = n_groups / 2 < len(distinct) <= n_groups
    if has_value_per_group:
        n_bins = min(max(n_groups // BINNING.groups_per_bin, BINNING.min_group_bins), n_bins)
    return tuple(quantile_edges(distinct, totals, n_bins).tolist())


def _common_levels(sample: Sample, columns: Columns) -> tuple[tuple[str, ...], ...]:
    """Return each column's levels from the most frequent down, as many as there are fine bins."""
    if not columns:
        return ()
    counted = LevelCounts.of(codes_of(sample.table, columns), sample.labels).tidy()
    levels, slots = slots_without_rare(counted.levels)
    totals = counted.counts.sum(axis=0)[slots]
    common = []
    for column_levels, (start, stop) in zip(levels, pairwise(slot_offsets(levels))):
        order = np.argsort(-totals[start + 1 : stop], kind="stable")
        common.append(tuple(column_levels[k] for k in order[: BINNING.max_bins]))
    return tuple(common)


def nested_cuts(counts: Floats, starts: Integers, rounds: int, penalty: float = 0.0) -> Integers:
    """Split each run of counts[classes, slots] in two, `rounds` times over.

    The runs begin at `starts`. A run is cut where the labels' log likelihood gains most, if that
    gain beats the usual threshold by `penalty` nats, and otherwise at its median.

    Return the round in which a cut was put before each slot, or `rounds` if none was, [slots].
    """
    n_classes, n_slots = counts.shape
    slots = np.arange(n_slots)
    cumulative = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    min_gain = BINNING.min_cut_gain + penalty + n_classes / 2
    depths = np.full(n_slots, rounds)
    depths[starts] = -1
    for depth in range(rounds):
        run_starts = np.flatnonzero(depths < depth)
        run_stops = np.append(run_starts[1:], n_slots)
        run_of_slot = np.cumsum(depths < depth) - 1
        left = cumulative[:, :-1] - cumulative[:, run_starts[run_of_slot]]
        right = cumulative[:, run_stops[run_of_slot]] - cumulative[:, :-1]

        gain = _log_likelihood(left) + _log_likelihood(right) - _log_likelihood(left + right)
        is_significant = np.maximum.reduceat(gain, run_starts)[run_of_slot] > min_gain
        imbalance = np.abs(left.sum(axis=0) - right.sum(axis=0))
        merit = np.where(is_significant, gain, -imbalance)
        merit[run_starts] = -np.inf

        best_merit = np.maximum.reduceat(merit, run_starts)[run_of_slot]
        is_best = (merit == best_merit) & (merit > -np.inf)
        first_best = np.minimum.reduceat(np.where(is_best, slots, n_slots), run_starts)
        depths[first_best[first_best < n_slots]] = depth
    return depths


def _log_likelihood(counts: Floats) -> Floats:
    """Return the log likelihood of counts[classes, bins] under each bin's own shares, [bins]."""
    counts = np.maximum(counts, 0.0)
    totals = counts.sum(axis=0)
    return np.asarray((counts * safe_log(counts)).sum(axis=0) - totals * safe_log(totals))


def cut_numbers(coded: CodedSample, unit: float) -> list[NestedBins]:
    """Return each number's nested bins: 2, 4, 8 and 16 by the labels, about 60, and all."""
    counts = coded.counts[: len(coded.coding.edges)]
    if not counts:
        return []
    n_columns = len(counts)
    batch_size = max(1, BINNING.max_batch_cells // len(counts[0]))
    # A chance cut carries its rows' labels, and the more columns there are, the more such cuts.
    penalty = np.log(n_columns) + 0.5 * np.log(max(n_columns / BINNING.wide_columns, 1))
    rounds = BINNING.supervised_resolutions
    spacing = BINNING.fine_edges_per_cut

    nested = []
    for first in range(0, n_columns, batch_size):
        without_gaps = [column[:, 1:] / unit for column in counts[first : first + batch_size]]
        offsets = np.cumsum([0, *(column.shape[1] for column in without_gaps)])
        batch_depths = nested_cuts(np.hstack(without_gaps), offsets[:-1], rounds, penalty)
        for start, stop in pairwise(offsets):
            depths = batch_depths[start + 1 : stop]
            is_spaced = np.arange(len(depths)) % spacing == spacing // 2
            depths[(depths == rounds) & ~is_spaced] = rounds + 1
            nested.append(NestedBins(tuple(depths.tolist())))
    return nested


def possibly_nominal(coded: CodedSample, n_cases: float) -> list[int]:
    """Return the columns of whole numbers that recur, but are too many for bins to tell apart."""
    coding = coded.coding
    ordered = {horizon.column for horizon in coding.horizons}
    ordered |= {coding.numbers[position] for position in coded.signs}
    return [
        column
        for column, edges, values in zip(coding.numbers, coding.edges, coded.numbers.T)
        if len(edges) >= BINNING.min_nominal_edges
        and column not in ordered
        and not (values % 1 > 0).any()
        and len(np.unique(values)) * BINNING.min_cases_per_level <= n_cases
    ]


@dataclass(frozen=True, eq=False)
class ColumnTerms:
    """One column's held-out evidence.

    Attributes:
        terms: A term [classes - 1, n] for each resolution. A constant column has none.
        gain: The nats by which the column alone beats the prior.
    """

    terms: dict[int, Array]
    gain: float


def validate_number(rows: ValidationRows, codes: Integers, nested: NestedBins) -> ColumnTerms:
    """Return the held-out terms of a number with codes[rows], at each useful resolution."""
    counts = rows.count(codes, len(nested.depths) + 2)
    terms = {}
    gain = -np.inf
    posterior = rows.prior
    for resolution, bins in nested.binnings():
        bin_counts = np.ascontiguousarray(sum_by_bin(counts, bins)[:, bins])
        strength = TUNING.strength_at(resolution)
        posterior = rows.held_out_posterior(codes, bin_counts, posterior, strength)
        if resolution not in BINNING.smoothing_only_resolutions:
            terms[resolution] = rows.term_of(posterior)
        if resolution in BINNING.ranking_resolutions:
            gain = max(gain, rows.gain(posterior))
    return ColumnTerms(terms if _varies(counts) else {}, gain)


def validate_category(rows: ValidationRows, sample: Sample, column: int) -> ColumnTerms:
    """Return the held-out term of a column that is taken as a category, at resolution 0."""
    coded = codes_of(sample.table, (column,))
    codes = coded.codes[0]
    levels = coded.levels[0]
    counts = rows.count(codes, len(levels) + 1)
    posterior = rows.held_out_posterior(codes, counts, rows.prior, TUNING.strength)
    if RARE in levels:  # The fitted model will skip those rows' levels.
        is_rare = codes[: rows.n] == 1 + levels.index(RARE)
        posterior = np.where(is_rare, rows.prior, posterior)
    terms = {0: rows.term_of(posterior)} if _varies(counts) else {}
    return ColumnTerms(terms, rows.gain(posterior))


def _varies(counts: Floats) -> bool:
    """Return whether more than one code of counts[classes, codes] occurs."""
    return bool(np.count_nonzero(counts.sum(axis=0)) > 1)
