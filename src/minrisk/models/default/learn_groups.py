"""Search for column groups whose joint counts say more than the terms so far."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.runtime.threads import map_in_order
from minrisk.models.default.coded_sample import ValidationRows, nested_cuts
from minrisk.models.default.column_terms import NestedBins
from minrisk.models.default.group_terms import NO_PARENT, ColumnGroup
from minrisk.models.default.hyperparameters import BINNING, GROUP_SEARCH, SELECTION, SOLVER, TUNING
from minrisk.models.default.learn_weights import TermWeights
from minrisk.models.default.log_likelihood import derivatives_of, free_classes
from minrisk.models.kernels.column_groups import residual_gains, split_cells, thin


@dataclass(frozen=True, eq=False)
class Binning:
    """One way to merge a column's codes into a few bins.

    Attributes:
        column: The column's position in the coding.
        bins: The bin of each code, [codes].
        supervised_levels: How many levels were placed by their rows' labels.
    """

    column: int
    bins: Integers
    supervised_levels: int = 0

    @property
    def size(self) -> int:
        """Return the number of bins."""
        return int(self.bins.max()) + 1


def binnings_of(column: int, counts: Floats, nested: NestedBins | None) -> list[Binning]:
    """Return the distinct binnings of a column with counts[classes, codes], coarsest first.

    A number has `nested` bins, and a category has none.
    """
    if nested is None:
        binnings = _category_binnings(column, counts)
    else:
        binnings = _number_binnings(column, counts, nested)
    occurs = counts.sum(axis=0) > 0
    distinct: dict[tuple[bytes, int], Binning] = {}
    for binning in binnings:
        used_bins = binning.bins[occurs]
        changes = used_bins[1:] != used_bins[:-1]
        if changes.any():
            n_used = int(np.count_nonzero(np.bincount(used_bins)))
            distinct.setdefault((changes.tobytes(), n_used), binning)
    return sorted(distinct.values(), key=lambda binning: binning.size)


def _number_binnings(column: int, counts: Floats, nested: NestedBins) -> Iterator[Binning]:
    """Yield a number's supervised bins, and then quantile bins that fall between those."""
    for resolution, bins in nested.binnings():
        if resolution < BINNING.supervised_resolutions:
            yield Binning(column, bins)
    if counts.shape[1] >= BINNING.min_unsupervised_codes:
        totals = counts[:, 1:].sum(axis=0)
        totals = np.minimum(totals, totals.sum() * BINNING.max_code_share)
        mid_ranks = (np.cumsum(totals) - totals / 2) / totals.sum()
        for n_bins in BINNING.unsupervised_bins:
            yield Binning(column, np.append(0, 1 + (mid_ranks * n_bins).astype(np.int64)))


def _category_binnings(column: int, counts: Floats) -> Iterator[Binning]:
    """Yield a category's common levels apart, and then 2 and 4 sets of levels of alike classes."""
    level_counts = counts[:, 1:-1]
    n_levels = level_counts.shape[1]
    common_apart = np.minimum(np.arange(n_levels), BINNING.common_levels)
    yield Binning(column, _with_gap_and_unlisted(common_apart))
    if n_levels <= 3:
        return

    prior = counts.sum(axis=1, keepdims=True) / counts.sum()
    totals = level_counts.sum(axis=0)
    credibility = np.where(totals >= BINNING.min_rows_to_sort_level, 1.0, 0.0)
    pseudo_count = BINNING.level_pseudo_count
    posterior = (level_counts + pseudo_count * prior) / (totals + pseudo_count)
    deviations = (posterior - prior) * credibility
    # The levels are sorted along the first principal component of their class shares.
    components, _, _ = np.linalg.svd(deviations * np.sqrt(totals), full_matrices=False)
    order = np.argsort(components[:, 0] @ deviations, kind="stable")
    depths = nested_cuts((level_counts * credibility)[:, order], np.array([0]), rounds=2)
    for depth in (0, 1):
        bins = np.cumsum(depths <= depth)[np.argsort(order)] - 1
        yield Binning(column, _with_gap_and_unlisted(bins), int(credibility.sum()))


def _with_gap_and_unlisted(level_bins: Integers) -> Integers:
    """Return the bin of each code, where a gap and an unlisted level have bins of their own."""
    unlisted_bin = level_bins.max(initial=0) + 2
    return np.concatenate([[0], level_bins + 1, [unlisted_bin]])


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column group on the sample, which also names its term.

    Attributes:
        parent: The column group without the last binning.
        binnings: The numbers of its binnings in the search.
        keys: The parent's cell * bins + bin of each cell that occurs, [cells].
        cells: Each row's cell, counted from 1, [rows].
        posterior: The validation rows' held-out posterior, [classes, n].
    """

    parent: "Candidate | None"
    binnings: tuple[int, ...]
    keys: Integers
    cells: Integers
    posterior: Array


@dataclass(frozen=True, eq=False)
class _DrawnResiduals:
    """A sample of pairs of a row and a class, drawn by how wrong a posterior is about them.

    Attributes:
        rows: Each pair's validation row, [pairs].
        classes: Each pair's class, [pairs].
        statistics: The residual, its square for one case, and the Hessian, [3, pairs].
    """

    rows: Integers
    classes: Integers
    statistics: Floats


@dataclass(frozen=True, eq=False)
class _Extension:
    """A column group and one more binning, with the gain that this promises beyond noise."""

    parent: Candidate
    binning: int
    merit: float

    @property
    def binnings(self) -> frozenset[int]:
        """Return all its binnings, in whichever order they were joined."""
        return frozenset((*self.parent.binnings, self.binning))


class GroupSearch:
    """A search for column groups, by greedy chains and then by a beam search on the residuals."""

    def __init__(
        self, rows: ValidationRows, binnings: list[Binning], codes: Integers, seed: int
    ) -> None:
        """Bin codes[columns, rows]. The binnings come by column, the most informative first."""
        self._rows = rows
        self._binnings = binnings
        self._seed = seed
        self._bins = np.stack([each.bins.astype(np.uint8)[codes[each.column]] for each in binnings])
        self._bins_by_row = np.ascontiguousarray(self._bins[:, : rows.n].T)
        self._root_cells = np.ones(self._bins.shape[1], np.int32)
        self._sizes = np.array([binning.size for binning in binnings])
        self._columns = np.array([binning.column for binning in binnings])
        self._tried: set[frozenset[int]] = set()

        # Each column starts from its finest coarse binning, or else from its coarsest one.
        first_binnings = {}
        for number, binning in enumerate(binnings):
            if binning.column not in first_binnings or binning.size <= GROUP_SEARCH.coarse_bins:
                first_binnings[binning.column] = number
        numbers = list(first_binnings.values())
        self._starts = list(map_in_order(lambda number: self._grow(None, number), numbers))

    def run(self, weights: TermWeights) -> None:
        """Add the column groups that are found to `weights`, and fit them roughly."""
        n_chains = min(GROUP_SEARCH.chains, len(self._starts))
        useful = [group for chain in map_in_order(self._chain, range(n_chains)) for group in chain]
        self._offer(weights, useful)

        random = np.random.default_rng(self._seed)
        parents = self._starts
        for round_number in range(GROUP_SEARCH.rounds):
            residuals = self._residuals(weights.posterior, GROUP_SEARCH.round_residuals, random)
            only_coarse = round_number == 0 and len(parents) > GROUP_SEARCH.max_fine_parents
            found = self._best_extensions(parents, residuals, only_coarse)
            if not found:
                break
            self._offer(weights, found)
            useful = [group for group in useful + found if weights[group]]

            shortlist = found[: 2 * GROUP_SEARCH.beam_width]
            weighted_first = sorted(shortlist, key=lambda group: weights[group] == 0)
            beam = weighted_first[: GROUP_SEARCH.beam_width]
            older = [group for group in useful + self._starts if group not in beam]
            revisited = random.permutation(len(older))[: GROUP_SEARCH.revisited]
            parents = beam + [older[k] for k in revisited]

    def frozen(self, weights: TermWeights) -> tuple[ColumnGroup, ...]:
        """Return the column groups that got a weight, each after those that it builds on."""
        stored: list[ColumnGroup] = []
        positions: dict[Candidate | None, int] = {None: NO_PARENT}

        def store(group: Candidate) -> None:
            """Append a column group once, after its parent."""
            if group in positions:
                return
            if group.parent is not None:
                store(group.parent)
            binning = self._binnings[group.binnings[-1]]
            positions[group] = len(stored)
            stored.append(
                ColumnGroup(
                    parent=positions[group.parent],
                    column=binning.column,
                    bin_of_code=tuple(binning.bins.tolist()),
                    cells=tuple(group.keys.tolist()),
                    weight=weights[group],
                )
            )

        for name in weights.names:
            if isinstance(name, Candidate) and weights[name]:
                store(name)
        return tuple(stored)

    def _offer(self, weights: TermWeights, groups: list[Candidate]) -> None:
        """Add the column groups' terms with a penalty for having been selected, and refit."""
        # The search selects by chance where the labels are noisy and the rows are few.
        loss_per_row = min(weights.loss / self._rows.loss_weights.sum(), GROUP_SEARCH.max_noise)
        noise = loss_per_row * min(GROUP_SEARCH.noisy_rows / self._rows.n, 1)
        # The largest of k standard normal draws is about sqrt(2 log k).
        n_pairs = len(self._binnings) ** 2
        selection_z = min(np.sqrt(2 * np.log(n_pairs)), GROUP_SEARCH.max_selection_z)
        # A level that was placed by its rows' labels flatters the column group by about a nat, in
        # proportion to what is still unexplained.
        supervised_levels = np.array(
            [sum(self._binnings[k].supervised_levels for k in group.binnings) for group in groups]
        )
        weights.add(
            {group: self._rows.term_of(group.posterior) for group in groups},
            l1_penalty=SELECTION.base_penalty + supervised_levels * weights.unexplained,
            z_threshold=GROUP_SEARCH.min_z_threshold + selection_z * noise,
            searched=True,
        )
        weights.fit(SOLVER.rough_tolerance)
        weights.drop_unused(GROUP_SEARCH.spare_terms)

    def _chain(self, number: int) -> list[Candidate]:
        """Grow one column group on its own residuals while it gains, and return every second stage.

        This finds rules over many columns, of which no small subset is informative.
        """
        random = np.random.default_rng([self._seed, number])
        group = self._starts[number]
        chain = []
        while len(group.binnings) < GROUP_SEARCH.max_chain_length:
            binning = self._next_in_chain(group, random)
            if binning is None:
                break
            group = self._grow(group, binning)
            if self._is_too_large(group):
                break
            if len(group.binnings) % 2 == 0:
                chain.append(group)
        return chain

    def _next_in_chain(self, group: Candidate, random: np.random.Generator) -> int | None:
        """Return a binning that gains much per bit, or None if none gains more than noise.

        The choice is partly random, so that the chains do not all take the same columns.
        """
        shuffled = random.permutation(len(self._binnings))
        unused = shuffled[~np.isin(shuffled, group.binnings)]
        tried = unused[: max(len(unused) // 2, GROUP_SEARCH.min_chain_candidates)]
        if not len(tried):
            return None
        residuals = self._residuals(group.posterior, GROUP_SEARCH.chain_residuals, random)
        gains, noise = self._gains(group, residuals, tried)
        bits = np.log2(self._sizes[tried] - GROUP_SEARCH.bin_count_offset)
        jitter = random.uniform(GROUP_SEARCH.min_chain_jitter, 1, len(tried))
        merits = gains / bits * jitter
        merits[gains <= noise] = 0
        if merits.max() <= 0:
            return None
        return int(tried[merits.argmax()])

    def _best_extensions(
        self, parents: list[Candidate], residuals: _DrawnResiduals, only_coarse: bool
    ) -> list[Candidate]:
        """Return the extensions by one column that best explain the residuals, best first."""
        allowed = np.flatnonzero(self._sizes <= GROUP_SEARCH.coarse_bins)
        if not only_coarse or len(allowed) < 2:
            allowed = np.arange(len(self._sizes))
        by_parent = map_in_order(lambda each: self._extensions(each, residuals, allowed), parents)
        extensions = [extension for found in by_parent for extension in found]

        best: dict[frozenset[int], _Extension] = {}
        for extension in sorted(extensions, key=lambda each: -each.merit):
            if len(best) < GROUP_SEARCH.extensions_per_round:
                best.setdefault(extension.binnings, extension)
        self._tried.update(best)
        grown = map_in_order(lambda each: self._grow(each.parent, each.binning), [*best.values()])
        return [group for group in grown if not self._is_too_large(group)]

    def _extensions(
        self, parent: Candidate, residuals: _DrawnResiduals, allowed: Integers
    ) -> list[_Extension]:
        """Return a parent's best untried extensions, each by another column, best first."""
        gains, noise = self._gains(parent, residuals, allowed)
        merits = gains - noise
        significant = np.flatnonzero(gains > GROUP_SEARCH.extension_z_threshold * noise)
        used_columns = set(self._columns[list(parent.binnings)])
        found: list[_Extension] = []
        for k in significant[np.argsort(-merits[significant], kind="stable")]:
            extension = _Extension(parent, binning=int(allowed[k]), merit=merits[k])
            column = self._columns[extension.binning]
            if column not in used_columns and extension.binnings not in self._tried:
                used_columns.add(column)
                found.append(extension)
            if len(found) == GROUP_SEARCH.extensions_per_parent:
                break
        return found

    def _is_too_large(self, group: Candidate) -> bool:
        """Return whether a column group has more cells than the budget allows."""
        max_cells_for_classes = GROUP_SEARCH.max_class_cells // self._rows.n_classes
        return len(group.keys) > min(GROUP_SEARCH.max_cells, max_cells_for_classes)

    def _grow(self, parent: Candidate | None, binning: int) -> Candidate:
        """Return the column group of a parent, if there is one, and one more binning."""
        parent_cells = parent.cells if parent else self._root_cells
        n_parent_cells = len(parent.keys) if parent else 1
        parent_posterior = parent.posterior if parent else self._rows.prior
        n_bins = int(self._sizes[binning])
        n_keys = (n_parent_cells + 1) * n_bins
        keys, cells = split_cells(parent_cells, self._bins[binning], n_bins, n_keys)
        counts = self._rows.count(cells, len(keys) + 1)
        posterior = self._rows.held_out_posterior(cells, counts, parent_posterior, TUNING.strength)
        return Candidate(
            parent=parent,
            binnings=(*parent.binnings, binning) if parent else (binning,),
            keys=keys,
            cells=cells,
            posterior=posterior,
        )

    def _residuals(
        self, posterior: Array, n_draws: int, random: np.random.Generator
    ) -> _DrawnResiduals:
        """Draw the residuals of posterior[classes, n] in proportion to their size."""
        rows = self._rows
        first_class = free_classes(rows.n_classes).start
        sizes = np.abs(rows.one_hot[first_class:] - posterior[first_class:]) * rows.loss_weights
        drawn, inverse_probabilities = thin(sizes.ravel(), n_draws, random.random())
        drawn += first_class * rows.n
        classes, drawn_rows = np.divmod(drawn, rows.n)

        probabilities = posterior.ravel()[drawn]
        weights = inverse_probabilities * rows.loss_weights[drawn_rows]
        residuals, hessians = derivatives_of(probabilities, rows.one_hot.ravel()[drawn], weights)
        # Several equal cases that agree are a finding, where one heavy case would be chance.
        squares = residuals**2 / rows.cases[drawn_rows]
        return _DrawnResiduals(drawn_rows, classes, np.stack([residuals, squares, hessians]))

    def _gains(
        self, parent: Candidate, residuals: _DrawnResiduals, binnings: Integers
    ) -> tuple[Floats, Floats]:
        """Return each binning's gain from joining the parent, and its deviation under noise."""
        keys = parent.cells[residuals.rows] * self._rows.n_classes + residuals.classes
        # Distinct sort keys give a stable order from the quicker, unstable sort.
        order = np.argsort(keys * len(keys) + np.arange(len(keys)))
        dense_keys = np.cumsum(np.diff(keys[order], prepend=0) > 0, dtype=np.int64)
        bins = self._bins_by_row[residuals.rows[order]]
        statistics = residuals.statistics.take(order, axis=1)
        gains, variances = residual_gains(dense_keys, bins, binnings, self._sizes, statistics)
        return gains, np.sqrt(variances)
