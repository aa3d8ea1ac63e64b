"""The terms that share one coding of the numbers and categories: singles, groups and blocks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers, offsets_of
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.kernels.codes import add_lookups, count_codes
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.row import is_one_row
from minrisk.data.tables.table import Table
from minrisk.models.default.block_terms import (
    Block,
    Feature,
    FeatureIndex,
    Mixture,
    known_share,
)
from minrisk.models.default.column_terms import NestedBins, Trend
from minrisk.models.default.group_terms import ColumnGroup, GroupIndex, check_groups
from minrisk.models.default.hyperparameters import Tuning
from minrisk.models.default.one_row import RowScorer
from minrisk.models.default.tree_terms import Corrections, Forest
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.marginals import Marginals, coded_marginals
from minrisk.models.summaries.counts import CountsAndSums
from minrisk.models.terms import Term, axes_of, coded_terms
from minrisk.models.transforms.coding import Coding


class Tabular(Factor, frozen=True, dict=True, tag="tabular"):
    """Groups and features name a column by its position in the coding.

    `unit` is the weight that smoothing takes for one row. Each column whose value is like one
    of training's carries an equal part of a class's intercept, so an empty row keeps the prior.
    """

    coding: Coding
    unit: float
    singles: tuple[NestedBins, ...]
    groups: tuple[ColumnGroup, ...]
    features: tuple[Feature, ...]
    blocks: tuple[Block, ...]
    tuning: Tuning = Tuning()
    intercepts: tuple[tuple[Label, float], ...] = ()
    corrections: Corrections = Corrections()
    trends: tuple[Trend, ...] = ()

    def __post_init__(self) -> None:
        sizes = self.coding.sizes
        check_groups(self.groups, sizes)
        fits = (
            tuple(sorted(self.coding.numbers + self.coding.categories)) == self.columns
            and [len(single.depths) for single in self.singles] == list(map(len, self.coding.edges))
            and all(0 <= each.column < len(sizes) for each in self.features)
            and all(len(each.values) == sizes[each.column] for each in self.features)
            and all(block.width <= len(self.features) for block in self.blocks)
            and self.corrections.fits(sizes)
            and all(0 <= each.column < len(self.singles) for each in self.trends)
            and all(len(each.scores) == sizes[each.column] for each in self.trends)
        )
        if not fits or not self.unit > 0:
            raise ValueError("the terms do not fit the columns")

    @cached_property
    def group_index(self) -> GroupIndex:
        return GroupIndex.of(self.groups)

    @cached_property
    def feature_index(self) -> FeatureIndex:
        return FeatureIndex.of(self.features)

    def scaled(self, share: float) -> "Tabular":
        """The same terms with that share of their evidence."""
        change = msgspec.structs.replace
        return change(
            self,
            singles=tuple(
                change(s, weights=tuple(share * w for w in s.weights)) for s in self.singles
            ),
            groups=tuple(change(group, weight=share * group.weight) for group in self.groups),
            blocks=tuple(change(block, weight=share * block.weight) for block in self.blocks),
            trends=tuple(change(trend, weight=share * trend.weight) for trend in self.trends),
            intercepts=tuple((label, share * value) for label, value in self.intercepts),
        )

    def listed_levels(self, column: int) -> tuple[str, ...]:
        return dict(zip(self.coding.categories, self.coding.levels)).get(column, ())

    def derived_cells(self) -> int:
        return len(self.groups) + sum(block.width + block.shape[0] for block in self.blocks)

    def cells_per_class(self) -> int:
        return sum(self.coding.sizes) + sum(math.prod(block.shape) for block in self.blocks)

    def summarise(self, batch: Table, labels: Labels) -> CountsAndSums:
        codes = self.coding.codes(batch)
        rows = labels.codes, labels.weights, labels.n_classes
        counts = [
            count_codes(codes, self.coding.offsets, *rows),
            count_codes(self.group_index.follow(codes), self.group_index.offsets, *rows),
        ]
        z = np.ascontiguousarray(self.feature_index.values(codes).T)
        with single_threaded_blas():
            sums = [block.moments(z, labels).reshape(labels.n_classes, -1) for block in self.blocks]
        return CountsAndSums(np.hstack(counts), np.hstack([np.zeros((labels.n_classes, 0)), *sums]))

    def marginals(self, statistic: CountsAndSums, total: float) -> Marginals:
        return coded_marginals(axes_of(self.coding), statistic.counts.sum(axis=0))

    def density(
        self, statistic: CountsAndSums, smoothing: Smoothing, classes: Sequence[Label]
    ) -> "TabularEvidence":
        offsets = self.coding.offsets
        by_code, by_cell = np.split(statistic.counts, offsets[-1:], axis=1)
        intercepts = np.array(list(map(dict(self.intercepts).get, classes, [0.0] * len(classes))))
        singles = np.outer(intercepts / len(self.coding.sizes), by_code.any(axis=0))
        for single, (start, stop) in zip(self.singles, pairwise(offsets)):
            singles[:, start:stop] += single.evidence(
                by_code[:, start:stop], self.unit, self.tuning
            )
        for trend in self.trends:
            own = slice(*offsets[trend.column : trend.column + 2])
            singles[:, own] = trend.held(singles[:, own], by_code[:, own])
        totals = by_code[:, : offsets[1]].sum(axis=1)
        groups = self.group_index.evidence(by_cell, totals, self.unit, self.tuning)
        ends = offsets_of([math.prod(block.shape) for block in self.blocks])
        moments = np.split(statistic.sums / self.unit, ends[1:-1], axis=1)
        with single_threaded_blas():
            mixtures = [
                Mixture.of(own.reshape(-1, *block.shape), block.shared, self.tuning)
                for block, own in zip(self.blocks, moments)
            ]
        return TabularEvidence(
            self, singles, np.ascontiguousarray(groups), mixtures, self.corrections.among(classes)
        )


@dataclass(frozen=True, eq=False)
class TabularEvidence:
    factor: Tabular
    singles: Floats
    groups: Floats
    mixtures: list[Mixture]
    forest: Forest

    def terms(self) -> Iterator[Term]:
        factor, axes = self.factor, axes_of(self.factor.coding)
        yield from coded_terms(axes, self.singles)
        yield from factor.group_index.terms(axes, self.groups)
        for block, mixture in zip(factor.blocks, self.mixtures):
            features = factor.features[: block.width]
            yield mixture.term(
                tuple(axes[each.column] for each in features),
                tuple(each.values for each in features),
                block.weight,
            )
        if factor.corrections.trees:
            yield factor.corrections.term(self.forest, axes)

    def add_to(self, batch: Table, scores: Floats) -> None:
        if is_one_row(batch):
            self._add_row(self.factor.coding.codes_of_row(batch), scores[:, 0])
            return
        with single_threaded_blas():
            self._add(self.factor.coding.codes(batch), scores)

    @cached_property
    def _row_scorer(self) -> RowScorer:
        factor, table = self.factor, np.hstack([self.singles, self.groups])
        silent = factor.corrections.silent
        return RowScorer.of(table, factor.coding.offsets, factor.group_index, self.forest, silent)

    def _add_row(self, codes: list[int], total: Floats) -> None:
        total += self._row_scorer.scores(codes)
        index = self.factor.feature_index
        features = index.table[np.array(codes)[index.columns] + index.offsets[:-1]]
        for block, mixture in zip(self.factor.blocks, self.mixtures):
            z = features[: block.width]
            total += mixture.evidence_of_row(z, block.weight * int(np.count_nonzero(z)) / len(z))

    def _add(self, codes: Integers, total: Floats) -> None:
        factor = self.factor
        add_lookups(codes, factor.coding.offsets, self.singles, total)
        add_lookups(
            factor.group_index.follow(codes), factor.group_index.offsets, self.groups, total
        )
        features = factor.feature_index.values(codes)
        for block, mixture in zip(factor.blocks, self.mixtures):
            z = features[: block.width]
            total += block.weight * known_share(z) * mixture.evidence(z)
        if factor.corrections.trees:
            self.forest.add_to(factor.corrections.silenced(codes), total)
