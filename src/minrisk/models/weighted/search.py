"""Search for groups of columns whose joint counts say more than the terms so far."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Array, Floats, Integers
from minrisk.densities.weighted.groups import NO_PARENT, Group
from minrisk.densities.weighted.shrinking import STRENGTH
from minrisk.kernels.groups import residual_gains
from minrisk.kernels.threads import map_in_order
from minrisk.models.weighted.rows import Rows
from minrisk.models.weighted.views import View
from minrisk.models.weighted.weights import Weights, thin

_CHAINS, _CHAIN_LENGTH = 6, 16
_ROUNDS, _KEPT_A_ROUND, _BEAM, _REVISITED = 4, 30, 12, 6
_CLEAR = 3.0  # standard deviations above noise
_DOUBT = 0.3
_MOST_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Candidate:
    """A group on the sample: each row's cell, and the judged rows' posterior without themselves."""

    parent: "Candidate | None"
    views: tuple[int, ...]
    keys: Integers
    cells: Integers
    posterior: Array


@dataclass(frozen=True, eq=False)
class _Residuals:
    """The pairs of a row and a class that a posterior gets most wrong, and their views' bins."""

    rows: Integers
    classes: Integers
    residual: Floats
    curvature: Floats
    bins: Integers


class GroupSearch:
    def __init__(self, rows: Rows, views: list[View], codes: Integers, seed: int) -> None:
        """The views come column by column, the most telling column first."""
        self.rows, self.views, self.seed = rows, views, seed
        self.bins = np.stack([view.bins.astype(np.uint8)[codes[view.column]] for view in views])
        self.sizes = np.array([view.size for view in views])
        self.columns = np.array([view.column for view in views])
        self.seen: set[frozenset[int]] = set()
        openings = {}
        for number, view in enumerate(views):  # each column's finest view of about four bins
            if view.column not in openings or view.size <= 5:
                openings[view.column] = number
        self.openings = list(map_in_order(lambda v: self._grow(None, v), list(openings.values())))

    def run(self, weights: Weights) -> None:
        """Add groups to the weights, named by their `Candidate`, and fit them."""
        chains = map_in_order(self._chain, range(min(_CHAINS, len(self.openings))))
        useful = [group for chain in chains for group in chain]
        self._offer(weights, useful)
        random, parents = np.random.default_rng(self.seed), self.openings
        for round_ in range(_ROUNDS):
            residuals = self._residuals(weights.posterior, 4000, random)
            found = self._extensions(parents, residuals, coarse=round_ == 0 and len(parents) > 24)
            if not found:
                break
            self._offer(weights, found)
            useful = [group for group in useful + found if weights[group]]
            parents = sorted(found[: 2 * _BEAM], key=lambda group: not weights[group])[:_BEAM]
            older = [group for group in useful + self.openings if group not in parents]
            parents += [older[k] for k in random.permutation(len(older))[:_REVISITED]]

    def _offer(self, weights: Weights, groups: list[Candidate]) -> None:
        weights.add({group: self.rows.evidence(group.posterior) for group in groups}, doubt=_DOUBT)
        weights.fit(tolerance=1e-3)
        weights.drop_unused(spare=20)

    def _chain(self, number: int) -> list[Candidate]:
        """Grow one group for its own sake, as far as it gains. This finds rules of many parts."""
        random, group, chain = np.random.default_rng([self.seed, number]), self.openings[number], []
        while len(group.views) < _CHAIN_LENGTH:
            gain, noise = self._gains(group, self._residuals(group.posterior, 2000, random))
            # Chance keeps the chains from all taking the same columns.
            merit = gain / np.log2(self.sizes - 0.9) * random.uniform(0.3, 1, len(gain))
            merit[(gain <= 2 * noise) | np.isin(np.arange(len(gain)), group.views)] = 0
            if merit.max() <= 0 or self._too_large(group := self._grow(group, int(merit.argmax()))):
                break
            if len(group.views) % 2 == 0:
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
            taken = set(self.columns[list(parent.views)])
            most = len(taken) + 4
            for k in sorted(
                np.flatnonzero(gain > _CLEAR * noise), key=lambda k: noise[k] - gain[k]
            ):
                view = int(allowed[k])
                name = frozenset((*parent.views, view))
                if len(taken) < most and self.columns[view] not in taken and name not in self.seen:
                    taken.add(self.columns[view])
                    ranked.append((gain[k] - noise[k], name, parent, view))
        best: dict[frozenset[int], tuple[Candidate, int]] = {}
        for _, name, parent, view in sorted(ranked, key=lambda entry: -entry[0]):
            if len(best) < _KEPT_A_ROUND:
                best.setdefault(name, (parent, view))
        self.seen.update(best)
        grown = map_in_order(lambda choice: self._grow(*choice), list(best.values()))
        return [group for group in grown if not self._too_large(group)]

    def _too_large(self, group: Candidate) -> bool:
        return len(group.keys) > min(_MOST_CELLS, 16 * _MOST_CELLS // self.rows.n_classes)

    def _grow(self, parent: Candidate | None, view: int) -> Candidate:
        above = parent.cells if parent else np.int32(1)
        keys = above * np.int32(self.sizes[view]) + self.bins[view]
        occurs = np.bincount(keys) > 0
        cells = np.cumsum(occurs, dtype=np.int32)[keys]
        counts = self.rows.count(cells, np.count_nonzero(occurs) + 1)
        start = parent.posterior if parent else self.rows.prior
        posterior = self.rows.posterior(cells, counts, start, STRENGTH)
        views = (*parent.views, view) if parent else (view,)
        return Candidate(parent, views, np.flatnonzero(occurs), cells, posterior)

    def _residuals(self, posterior: Array, count: int, random: np.random.Generator) -> _Residuals:
        residual = -posterior
        residual.ravel()[self.rows.truth] += 1
        first = int(len(residual) == 2)  # one of two classes says it all
        importance = self.rows.importance
        drawn, boost = thin((np.abs(residual[first:]) * importance).ravel(), count, random)
        classes, rows = np.divmod(drawn, self.rows.n)
        p, scale = posterior[classes + first, rows], boost * importance[rows]
        bins = self.bins.take(rows, axis=1)
        # A row that stands for several equal cases counts as several, or it would look like luck.
        copies = np.clip(self.rows.labels.weights[rows] / self.rows.own[rows], 1, 16)
        copies = np.minimum(copies, np.abs(residual[classes + first, rows]) * scale + 1).astype(int)
        each = (
            np.repeat(np.arange(len(rows)), copies)
            if len(rows) < count / 2
            else np.arange(len(rows))
        )
        scale = scale / np.bincount(each, minlength=len(rows))
        values = residual[classes + first, rows] * scale, p * (1 - p) * scale
        bins = bins if len(each) == len(rows) else bins.take(each, axis=1)
        return _Residuals(rows[each], classes[each], values[0][each], values[1][each], bins)

    def _gains(
        self, parent: Candidate, residuals: _Residuals, allowed: Integers | None = None
    ) -> tuple[Floats, Floats]:
        """For each view, the gain from joining the parent, and its deviation under noise."""
        keys = parent.cells[residuals.rows] * self.rows.n_classes + residuals.classes
        keys = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        bins, sizes = residuals.bins, self.sizes
        if allowed is not None and len(allowed) < len(sizes):
            bins, sizes = bins[allowed], sizes[allowed]
        gain, variance = residual_gains(keys, bins, sizes, residuals.residual, residuals.curvature)
        return gain, np.sqrt(variance)

    def frozen(self, weights: Weights) -> tuple[Group, ...]:
        """The groups that earned a weight, each after the smaller ones that it builds on."""
        groups: dict[Candidate | None, tuple[int, Group]] = {}

        def place(group: Candidate | None) -> int:
            if group is None:
                return NO_PARENT
            if group not in groups:
                parent, view = place(group.parent), self.views[group.views[-1]]
                bins, cells = tuple(view.bins.tolist()), tuple(group.keys.tolist())
                groups[group] = len(groups), Group(parent, view.column, bins, cells, weights[group])
            return groups[group][0]

        for name in weights.names:
            if isinstance(name, Candidate) and weights[name]:
                place(name)
        return tuple(group for _, group in groups.values())
