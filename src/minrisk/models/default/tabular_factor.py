"""The factor of all terms that share one coding: numbers, column groups, blocks and trees."""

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
from minrisk.models.default.row_scorer import RowScorer
from minrisk.models.default.tree_terms import Corrections, Forest
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.marginals import Marginals, coded_marginals
from minrisk.models.summaries.counts import CountsAndSums
from minrisk.models.terms import Term, axes_of, coded_terms
from minrisk.models.transforms.bins import Edges
from minrisk.models.transforms.coding import Coding, NumberPair


class Tabular(Factor, frozen=True, dict=True, tag="tabular"):
    """The plan of the coded columns' terms, which name a column by its position in the coding.

    Attributes:
        coding: The fine bins and the listed levels.
        unit: The weight that smoothing counts as one row.
        singles: Each number's nested bins.
        groups: The column groups, each after its parent.
        features: The inputs of the blocks.
        blocks: The mixtures.
        tuning: The smoothing.
        intercepts: The classes with their intercepts. Each column whose code training has seen
            carries an equal part of them, so an empty row keeps the prior.
        corrections: The boosted trees.
        trends: The constraints of the monotone numbers.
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
        """Refuse the fields of a damaged model file."""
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
        """Return the column groups as flat arrays."""
        return GroupIndex.of(self.groups)

    @cached_property
    def feature_index(self) -> FeatureIndex:
        """Return the blocks' features as flat arrays."""
        return FeatureIndex.of(self.features)

    def scaled(self, share: float) -> "Tabular":
        """Return the factor with that share of its evidence. The trees stay as they are."""
        replace = msgspec.structs.replace
        singles = [
            replace(single, weights=tuple(share * weight for weight in single.weights))
            for single in self.singles
        ]
        return replace(
            self,
            singles=tuple(singles),
            groups=tuple(replace(group, weight=share * group.weight) for group in self.groups),
            blocks=tuple(replace(block, weight=share * block.weight) for block in self.blocks),
            trends=tuple(replace(trend, weight=share * trend.weight) for trend in self.trends),
            intercepts=tuple((label, share * value) for label, value in self.intercepts),
        )

    def with_pairs(self, pairs: Sequence[NumberPair], edges: Sequence[Edges]) -> "Tabular":
        """Return the factor with these pairs in its coding, for trees that come later."""
        replace = msgspec.structs.replace
        coding = self.coding

        def moved(position: int) -> int:
            """Return the new position of a column, as the categories come after the pairs."""
            return position + len(pairs) if position >= len(coding.edges) else position

        return replace(
            self,
            coding=replace(coding, pairs=(*coding.pairs, *pairs), edges=(*coding.edges, *edges)),
            singles=(*self.singles, *(NestedBins((0,) * len(each)) for each in edges)),
            groups=tuple(replace(each, column=moved(each.column)) for each in self.groups),
            features=tuple(replace(each, column=moved(each.column)) for each in self.features),
        )

    def listed_levels(self, column: int) -> tuple[str, ...]:
        """Return the levels of a table's column that have codes of their own."""
        return dict(zip(self.coding.categories, self.coding.levels)).get(column, ())

    def derived_cells(self) -> int:
        """Return about how many values are worked out for a row, beside its codes."""
        return len(self.groups) + sum(block.width + block.shape[0] for block in self.blocks)

    def cells_per_class(self) -> int:
        """Return about how many counts and moments are kept for each class."""
        return sum(self.coding.sizes) + sum(math.prod(block.shape) for block in self.blocks)

    def summarise(self, batch: Table, labels: Labels) -> CountsAndSums:
        """Return each class's counts of the codes and of the cells, and the blocks' moments."""
        n_classes = labels.n_classes
        codes = self.coding.codes(batch)
        cells = self.group_index.follow(codes)
        counts = [
            count_codes(codes, self.coding.offsets, labels.codes, labels.weights, n_classes),
            count_codes(cells, self.group_index.offsets, labels.codes, labels.weights, n_classes),
        ]
        z = np.ascontiguousarray(self.feature_index.values(codes).T)
        moments = [np.zeros((n_classes, 0))]
        with single_threaded_blas():
            moments += [block.moments(z, labels).reshape(n_classes, -1) for block in self.blocks]
        return CountsAndSums(np.hstack(counts), np.hstack(moments))

    def marginals(self, statistic: CountsAndSums, total: float) -> Marginals:
        """Return each column's distribution over all classes."""
        return coded_marginals(axes_of(self.coding), statistic.counts.sum(axis=0))

    def density(
        self, statistic: CountsAndSums, smoothing: Smoothing, classes: Sequence[Label]
    ) -> "TabularEvidence":
        """Return the terms' weighted evidence. The factor has its own smoothing."""
        offsets = self.coding.offsets
        code_counts, cell_counts = np.split(statistic.counts, offsets[-1:], axis=1)
        class_totals = code_counts[:, : offsets[1]].sum(axis=1)
        by_cell = self.group_index.evidence(cell_counts, class_totals, self.unit, self.tuning)
        return TabularEvidence(
            factor=self,
            by_code=self._evidence_by_code(code_counts, classes),
            by_cell=np.ascontiguousarray(by_cell),
            mixtures=self._mixtures(statistic.sums),
            forest=self.corrections.forest_for(classes),
        )

    def _evidence_by_code(self, counts: Floats, classes: Sequence[Label]) -> Floats:
        """Return the single columns' evidence with the intercepts, for counts[classes, codes]."""
        offsets = self.coding.offsets
        intercept_of = dict(self.intercepts)
        intercepts = np.array([intercept_of.get(label, 0.0) for label in classes])
        intercepts_per_column = intercepts[:, None] / len(self.coding.sizes)
        evidence = np.where(counts.any(axis=0), intercepts_per_column, 0.0)
        for single, (start, stop) in zip(self.singles, pairwise(offsets)):
            evidence[:, start:stop] += single.evidence(
                counts[:, start:stop], self.unit, self.tuning
            )
        for trend in self.trends:
            codes = slice(offsets[trend.column], offsets[trend.column + 1])
            evidence[:, codes] = trend.monotone_evidence(evidence[:, codes], counts[:, codes])
        return evidence

    def _mixtures(self, sums: Floats) -> list[Mixture]:
        """Return each block's mixture, from all their moments side by side in sums[classes, k]."""
        offsets = offsets_of([math.prod(block.shape) for block in self.blocks])
        by_block = np.split(sums / self.unit, offsets[1:-1], axis=1)
        with single_threaded_blas():
            return [
                Mixture.of(moments.reshape(-1, *block.shape), block.shared, self.tuning)
                for block, moments in zip(self.blocks, by_block)
            ]


@dataclass(frozen=True, eq=False)
class TabularEvidence:
    """The fitted terms of a `Tabular` factor.

    Attributes:
        factor: Their plan.
        by_code: The single columns' evidence, [classes, all codes].
        by_cell: The column groups' evidence, [classes, all cells].
        mixtures: Each block's mixture.
        forest: The trees.
    """

    factor: Tabular
    by_code: Floats
    by_cell: Floats
    mixtures: list[Mixture]
    forest: Forest

    def terms(self) -> Iterator[Term]:
        """Yield the evidence as plain terms."""
        factor = self.factor
        axes = axes_of(factor.coding)
        yield from coded_terms(axes, self.by_code)
        yield from factor.group_index.terms(axes, self.by_cell)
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
        """Add the batch's evidence to scores[classes, rows]."""
        if is_one_row(batch):
            self._add_row(self.factor.coding.codes_of_row(batch), scores[:, 0])
            return
        with single_threaded_blas():
            self._add(self.factor.coding.codes(batch), scores)

    @cached_property
    def _row_scorer(self) -> RowScorer:
        """Return the tables and trees in the form that is quickest for one row."""
        factor = self.factor
        table = np.hstack([self.by_code, self.by_cell])
        silent = factor.corrections.silent
        return RowScorer.of(table, factor.coding.offsets, factor.group_index, self.forest, silent)

    def _add_row(self, codes: list[int], scores: Floats) -> None:
        """Add the evidence of one row's codes to scores[classes]."""
        scores += self._row_scorer.scores(codes)
        index = self.factor.feature_index
        features = index.table[np.array(codes)[index.columns] + index.offsets[:-1]]
        for block, mixture in zip(self.factor.blocks, self.mixtures):
            z = features[: block.width]
            weight = block.weight * int(np.count_nonzero(z)) / len(z)
            scores += mixture.evidence_of_row(z, weight)

    def _add(self, codes: Integers, scores: Floats) -> None:
        """Add the evidence of codes[columns, rows] to scores[classes, rows]."""
        factor = self.factor
        add_lookups(codes, factor.coding.offsets, self.by_code, scores)
        cells = factor.group_index.follow(codes)
        add_lookups(cells, factor.group_index.offsets, self.by_cell, scores)
        features = factor.feature_index.values(codes)
        for block, mixture in zip(factor.blocks, self.mixtures):
            z = features[: block.width]
            scores += block.weight * known_share(z) * mixture.evidence(z)
        if factor.corrections.trees:
            self.forest.add_to(factor.corrections.silenced(codes), scores)
