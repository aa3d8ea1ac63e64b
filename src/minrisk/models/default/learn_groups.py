"""Search for groups of columns whose joint counts say more than the terms so far."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.runtime.threads import map_in_order
from minrisk.models.default.coded_sample import nested_cuts
from minrisk.models.default.column_terms import NestedBins
from minrisk.models.default.group_terms import NO_PARENT, ColumnGroup
from minrisk.models.default.hyperparameters import TUNING
from minrisk.models.default.judged_rows import JudgedRows
from minrisk.models.default.learn_weights import ROUGH_TOLERANCE, TermWeights
from minrisk.models.kernels.column_groups import residual_gains, split_cells, thin

_COMMON_LEVELS = 15
# Rarer levels are not sorted by their classes: they would carry their own labels into the groups.
_TRUSTED_ROWS = 20


@dataclass(frozen=True, eq=False)
class Binning:
    """`bins` has the bin of each of the column's codes. The labels placed `fitted` of them."""

    column: int
    bins: Integers
    fitted: int = 0

    @property
    def size(self) -> int:
        return int(self.bins.max()) + 1


def binnings_of(column: int, counts: Floats, single: NestedBins | None) -> list[Binning]:
    """The distinct binnings of a column with counts[classes, codes], coarsest first."""
    occurs = counts.sum(axis=0) > 0
    found: dict[tuple[bytes, int], Binning] = {}
    binnings = _of_number(column, counts, single) if single else _of_category(column, counts)
    for binning in binnings:
        used = binning.bins[occurs]
        if (changes := used[1:] != used[:-1]).any():
            name = changes.tobytes(), int(np.count_nonzero(np.bincount(used)))
            found.setdefault(name, binning)
    return sorted(found.values(), key=lambda binning: binning.size)


def _of_number(column: int, counts: Floats, single: NestedBins) -> Iterator[Binning]:
    yield from (Binning(column, bins) for resolution, bins in single.binnings() if resolution < 4)
    if counts.shape[1] > 10:  # thirds and sixths fall between those, which smooths the sum
        mass = counts[:, 1:].sum(axis=0)
        mass = np.minimum(mass, mass.sum() / 8)
        rank = (np.cumsum(mass) - mass / 2) / mass.sum()
        for parts in (3, 6):
            yield Binning(column, np.append(0, 1 + (rank * parts).astype(np.int64)))


def _of_category(column: int, counts: Floats) -> Iterator[Binning]:
    """The common levels apart; then 2 and 4 sets of levels that have alike classes."""
    levels = counts[:, 1:-1]

    def framed(bins: Integers, fitted: int = 0) -> Binning:
        """Missing and unlisted values keep bins of their own."""
        return Binning(column, np.concatenate([[0], bins + 1, [bins.max(initial=0) + 2]]), fitted)

    yield framed(np.minimum(np.arange(levels.shape[1]), _COMMON_LEVELS))
    if levels.shape[1] > 3:
        shares, rows = counts.sum(axis=1, keepdims=True) / counts.sum(), levels.sum(axis=0)
        trusted = rows >= _TRUSTED_ROWS
        lean = ((levels + 5 * shares) / (rows + 5) - shares) * trusted
        axis = np.linalg.svd(lean * np.sqrt(rows), full_matrices=False)[0][:, 0]
        order = np.argsort(axis @ lean, kind="stable")
        depths = nested_cuts((levels * trusted)[:, order], np.array([0]), 2)
        for depth in (0, 1):
            yield framed(np.cumsum(depths <= depth)[np.argsort(order)] - 1, int(trusted.sum()))


_CHAINS, _CHAIN_LENGTH = 6, 16
_ROUNDS, _KEPT_A_ROUND, _BEAM, _REVISITED = 2, 30, 12, 6
_CLEAR = 3.0  # standard deviations above noise
_DOUBT = 0.2  # standard errors
_MOST_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Candidate:
    """A group on the sample: each row's cell, and the judged rows' posterior without themselves."""

    parent: "Candidate | None"
    binnings: tuple[int, ...]
    keys: Integers
    cells: Integers
    posterior: Array


@dataclass(frozen=True, eq=False)
class _Residuals:
    """The pairs of a row and a class that a posterior gets most wrong."""

    rows: Integers
    classes: Integers
    parts: Floats
    """[3, pairs]: the residual, its square for each case, and the curvature."""


class GroupSearch:
    def __init__(
        self, rows: JudgedRows, binnings: list[Binning], codes: Integers, seed: int
    ) -> None:
        """The binnings come column by column, the most telling column first."""
        self.rows, self.binnings, self.seed = rows, binnings, seed
        self.bins = np.stack([b.bins.astype(np.uint8)[codes[b.column]] for b in binnings])
        self.bins_by_row = np.ascontiguousarray(self.bins[:, : rows.n].T)
        self.root = np.ones(self.bins.shape[1], np.int32)
        self.sizes = np.array([binning.size for binning in binnings])
        self.columns = np.array([binning.column for binning in binnings])
        self.seen: set[frozenset[int]] = set()
        openings = {}  # each column's finest binning of about four bins
        for number, binning in enumerate(binnings):
            if binning.column not in openings or binning.size <= 5:
                openings[binning.column] = number
        self.openings = list(map_in_order(lambda v: self._grow(None, v), list(openings.values())))

    def run(self, weights: TermWeights) -> None:
        """Add groups to the weights, named by their `Candidate`, and fit them."""
        chains = map_in_order(self._chain, range(min(_CHAINS, len(self.openings))))
        useful = [group for chain in chains for group in chain]
        self._offer(weights, useful)
        random, parents = np.random.default_rng(self.seed), self.openings
        for round_ in range(_ROUNDS):
            residuals = self._residuals(weights.posterior, 3000, random)
            found = self._extensions(parents, residuals, coarse=round_ == 0 and len(parents) > 24)
            if not found:
                break
            self._offer(weights, found)
            useful = [group for group in useful + found if weights[group]]
            parents = sorted(found[: 2 * _BEAM], key=lambda group: not weights[group])[:_BEAM]
            older = [group for group in useful + self.openings if group not in parents]
            parents += [older[k] for k in random.permutation(len(older))[:_REVISITED]]

    def _offer(self, weights: TermWeights, groups: list[Candidate]) -> None:
        # Luck picks groups where the labels are noisy and the rows are few.
        noise = min(weights.loss / self.rows.importance.sum(), 0.7) * min(2000 / self.rows.n, 1)
        luck = min(np.sqrt(2 * np.log(len(self.binnings) ** 2)), _CLEAR)  # of the best of all pairs
        terms: dict[Hashable, Array] = {g: self.rows.evidence(g.posterior) for g in groups}
        # A level that was placed by its rows' labels flatters the group by about a nat, in
        # proportion to what is still unexplained.
        fitted = np.array([sum(self.binnings[b].fitted for b in g.binnings) for g in groups])
        weights.add(terms, 1 + fitted * weights.unexplained, _DOUBT + luck * noise, searched=True)
        weights.fit(ROUGH_TOLERANCE)
        weights.drop_unused(spare=20)

    def _chain(self, number: int) -> list[Candidate]:
        """Grow one group for its own sake, as far as it gains. This finds rules of many parts."""
        random, group, chain = np.random.default_rng([self.seed, number]), self.openings[number], []
        while len(group.binnings) < _CHAIN_LENGTH:
            # Chance keeps the chains from all taking the same columns.
            order = random.permutation(len(self.binnings))
            tried = order[~np.isin(order, group.binnings)]
            if not len(tried := tried[: max(len(tried) // 2, 40)]):
                break
            gain, noise = self._gains(group, self._residuals(group.posterior, 1500, random), tried)
            merit = gain / np.log2(self.sizes[tried] - 0.9) * random.uniform(0.4, 1, len(tried))
            merit[gain <= noise] = 0
            if merit.max() <= 0:
                break
            if self._too_large(group := self._grow(group, int(tried[merit.argmax()]))):
                break
            if len(group.binnings) % 2 == 0:
                chain.append(group)
        return chain

    def _extensions(
        self, parents: list[Candidate], residuals: _Residuals, coarse: bool
    ) -> list[Candidate]:
        """The parents' extensions by one column that best explain the residuals, best first."""
        allowed = np.flatnonzero(self.sizes <= 5) if coarse else np.arange(len(self.sizes))
        if len(allowed) < 2:
            allowed = np.arange(len(self.sizes))
        ranked = []
        gains = map_in_order(lambda parent: self._gains(parent, residuals, allowed), parents)
        for parent, (gain, noise) in zip(parents, gains):
            taken = set(self.columns[list(parent.binnings)])
            most = len(taken) + 4
            clear = np.flatnonzero(gain > _CLEAR * noise)
            for k in sorted(clear, key=lambda k: noise[k] - gain[k]):
                binning = int(allowed[k])
                name = frozenset((*parent.binnings, binning))
                is_new = self.columns[binning] not in taken and name not in self.seen
                if is_new and len(taken) < most:
                    taken.add(self.columns[binning])
                    ranked.append((gain[k] - noise[k], name, parent, binning))
        best: dict[frozenset[int], tuple[Candidate, int]] = {}
        for _, name, parent, binning in sorted(ranked, key=lambda entry: -entry[0]):
            if len(best) < _KEPT_A_ROUND:
                best.setdefault(name, (parent, binning))
        self.seen.update(best)
        grown = map_in_order(lambda choice: self._grow(*choice), list(best.values()))
        return [group for group in grown if not self._too_large(group)]

    def _too_large(self, group: Candidate) -> bool:
        return len(group.keys) > min(_MOST_CELLS, 16 * _MOST_CELLS // self.rows.n_classes)

    def _grow(self, parent: Candidate | None, binning: int) -> Candidate:
        above, before = (parent.cells, len(parent.keys)) if parent else (self.root, 1)
        size = int(self.sizes[binning])
        keys, cells = split_cells(above, self.bins[binning], size, (before + 1) * size)
        counts = self.rows.count(cells, len(keys) + 1)
        start = parent.posterior if parent else self.rows.prior
        posterior = self.rows.posterior(cells, counts, start, TUNING.strength)
        binnings = (*parent.binnings, binning) if parent else (binning,)
        return Candidate(parent, binnings, keys, cells, posterior)

    def _residuals(self, posterior: Array, count: int, random: np.random.Generator) -> _Residuals:
        rows, first = self.rows, int(len(posterior) == 2)  # one of two classes says it all
        misses = np.abs(rows.indicators[first:] - posterior[first:]) * rows.importance
        drawn, boost = thin(misses.ravel(), count, random.random())
        drawn += first * rows.n
        classes, chosen = np.divmod(drawn, rows.n)
        p, scale = posterior.ravel()[drawn], boost * rows.importance[chosen]
        residual = (rows.indicators.ravel()[drawn] - p) * scale
        # Several equal cases that agree are a finding, where one heavy case would be luck.
        parts = np.stack([residual, residual**2 / rows.cases[chosen], p * (1 - p) * scale])
        return _Residuals(chosen, classes, parts)

    def _gains(
        self, parent: Candidate, residuals: _Residuals, binnings: Integers
    ) -> tuple[Floats, Floats]:
        """Each binning's gain from joining the parent, and that gain's deviation under noise."""
        keys = parent.cells[residuals.rows] * self.rows.n_classes + residuals.classes
        order = np.argsort(keys * len(keys) + np.arange(len(keys)))
        keys = np.cumsum(np.diff(keys[order], prepend=0) > 0)
        bins, parts = self.bins_by_row[residuals.rows[order]], residuals.parts.take(order, axis=1)
        gain, variance = residual_gains(keys, bins, binnings, self.sizes, parts)
        return gain, np.sqrt(variance)

    def frozen(self, weights: TermWeights) -> tuple[ColumnGroup, ...]:
        """The groups that earned a weight, each after the smaller ones that it builds on."""
        groups: dict[Candidate | None, tuple[int, ColumnGroup]] = {}

        def place(group: Candidate | None) -> int:
            if group is None:
                return NO_PARENT
            if group not in groups:
                parent, binning = place(group.parent), self.binnings[group.binnings[-1]]
                bins, cells = tuple(binning.bins.tolist()), tuple(group.keys.tolist())
                stored = ColumnGroup(parent, binning.column, bins, cells, weights[group])
                groups[group] = len(groups), stored
            return groups[group][0]

        for name in weights.names:
            if isinstance(name, Candidate) and weights[name]:
                place(name)
        return tuple(group for _, group in groups.values())
