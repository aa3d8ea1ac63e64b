"""Learn the terms of the numbers and categories: single columns, blocks, then column groups."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.sample import Sample
from minrisk.models.default.block_terms import Block, Feature, FeatureIndex
from minrisk.models.default.coded_sample import (
    CodedSample,
    ColumnTerms,
    cut_numbers,
    possibly_nominal,
    validate_category,
    validate_number,
)
from minrisk.models.default.column_terms import RESOLUTIONS, NestedBins, Trend, WeightedCategories
from minrisk.models.default.hyperparameters import SELECTION, SOLVER, TUNING
from minrisk.models.default.learn_blocks import (
    BlockShape,
    block_shapes,
    choose_features,
    freeze_block,
    normal_scores,
    validate_blocks,
)
from minrisk.models.default.learn_groups import Binning, GroupSearch, binnings_of
from minrisk.models.default.learn_weights import TermWeights
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.factor import Factor


@dataclass(frozen=True)
class _ColumnName:
    """The name of one column's term at one resolution, by its position in the coding."""

    position: int
    resolution: int


@dataclass(frozen=True)
class _PoolName:
    """The name of the sum of all numbers' terms at one resolution, or of all categories' terms."""

    of_numbers: bool
    resolution: int


@dataclass(frozen=True)
class _TrendName:
    """The name of a monotone number's smooth term, by its position in the coding."""

    position: int


@dataclass(frozen=True)
class _NominalName:
    """The name of the term of a table's column of numbers that is taken as a category."""

    column: int


@dataclass(frozen=True, eq=False)
class _SingleColumns:
    """What validating each column by itself has shown.

    Attributes:
        nested: Each number's nested bins. The numbers come first in the coding.
        ranked: The positions of the columns that vary, the most informative first.
        resolutions: For each position, the resolutions at which it has a term.
        z_threshold: The standard errors that the blocks' terms must clear.
    """

    nested: list[NestedBins]
    ranked: list[int]
    resolutions: list[set[int]]
    z_threshold: float

    def weight(self, weights: TermWeights, position: int, resolution: int) -> float:
        """Return a column's whole weight at a resolution: its own and that of its pool."""
        if resolution not in self.resolutions[position]:
            return 0.0
        pool = _PoolName(of_numbers=position < len(self.nested), resolution=resolution)
        return weights[_ColumnName(position, resolution)] + weights[pool]

    def frozen(self, weights: TermWeights) -> tuple[NestedBins, ...]:
        """Return each number's nested bins with their fitted weights."""
        return tuple(
            NestedBins(
                depths=bins.depths,
                weights=tuple(self.weight(weights, position, k) for k in range(RESOLUTIONS)),
            )
            for position, bins in enumerate(self.nested)
        )


def learn_tabular(
    sample: Sample, coded: CodedSample, weights: TermWeights, seed: int
) -> list[Factor]:
    """Add the columns' terms to `weights`, fit all its terms, and return the factors to store."""
    rows = weights.rows
    singles = _add_single_columns(sample, coded, weights)
    trend_scores = _add_trends(coded, weights)
    _add_nominal_numbers(sample, coded, weights)

    # Neither a block nor a column group could keep a monotone column's order.
    unconstrained = [position for position in singles.ranked if position not in coded.signs]
    features = choose_features(coded, unconstrained, rows.unit)
    z = FeatureIndex.of(features, np.float32).values(coded.codes)
    shapes = block_shapes(len(features), rows.n_classes, sample.distinct_rows) if features else []
    if not singles.nested:  # Column groups describe clusters of categories better, and sooner.
        shapes = [shape for shape in shapes if shape.components == 1]
    weights.add(validate_blocks(rows, z, shapes), _costly_penalty(weights), singles.z_threshold)
    weights.fit(SOLVER.rough_tolerance)
    weights.drop_unused(SELECTION.spare_terms)

    search = _group_search(coded, singles.nested, unconstrained, weights, seed)
    if search:
        search.run(weights)
    _forbid_slight_mixtures(shapes, weights)
    weights.fit(SOLVER.fine_tolerance)
    weights.fit_with_intercepts(SOLVER.fine_tolerance)

    blocks = [freeze_block(rows, z, shape, weights[shape]) for shape in shapes if weights[shape]]
    tabular = Tabular(
        columns=tuple(sorted(coded.coding.numbers + coded.coding.categories)),
        coding=coded.coding,
        unit=rows.unit,
        singles=singles.frozen(weights),
        groups=search.frozen(weights) if search else (),
        features=_features_read_by(blocks, features),
        blocks=tuple(blocks),
        tuning=TUNING,
        intercepts=tuple(zip(rows.labels.classes, weights.intercepts.tolist())),
        trends=_frozen_trends(coded, trend_scores, weights),
    )
    categories = _frozen_categories(coded, singles, weights)
    return [tabular] if categories is None else [tabular, categories]


def _add_single_columns(sample: Sample, coded: CodedSample, weights: TermWeights) -> _SingleColumns:
    """Add a pooled term for each resolution, and the most informative columns' own terms."""
    rows = weights.rows
    nested = cut_numbers(coded, rows.unit)
    n_columns = len(coded.codes)

    def validate(position: int) -> ColumnTerms:
        """Return the held-out terms of the number or category at this position."""
        if position < len(nested):
            return validate_number(rows, coded.codes[position], nested[position])
        return validate_category(rows, sample, coded.coding.columns[position])

    values_per_term = rows.n * (rows.n_classes - 1)
    max_terms = min(SELECTION.max_column_terms, SELECTION.max_term_cells // values_per_term)
    # This is the threshold of an informative column after Bonferroni's correction.
    significant_gain = np.log(n_columns) + SELECTION.informative_gain
    # The best of many columns look good by chance, even on rows that are left out of the counts. So
    # where only some can be taken, those that are not significant go in the coding's order.
    min_ranked_gain = significant_gain if n_columns > SELECTION.max_searched_columns else -np.inf

    pools: dict[_PoolName, Array] = {}
    best: dict[int, ColumnTerms] = {}
    merits: dict[int, float] = {}
    resolutions = []
    n_informative = 0
    for position, column in enumerate(map_in_order(validate, range(n_columns))):
        resolutions.append(set(column.terms))
        if column.gain > SELECTION.informative_gain:
            n_informative += 1
        if column.terms:
            merits[position] = column.gain if column.gain > min_ranked_gain else -position
            best[position] = column
        for resolution, term in column.terms.items():
            pool = _PoolName(of_numbers=position < len(nested), resolution=resolution)
            pools[pool] = pools[pool] + term if pool in pools else term
        while sum(len(kept.terms) for kept in best.values()) > max_terms:
            del best[min(best, key=merits.__getitem__)]

    significant = {position for position in best if best[position].gain > significant_gain}
    shared_z = 0.0 if significant else SELECTION.strict_z_threshold
    weights.add(pools, z_threshold=shared_z)
    insignificant_z = _sparsity_z_threshold(n_columns, n_informative) + shared_z / 2
    terms = {
        _ColumnName(position, resolution): term
        for position, column in best.items()
        for resolution, term in column.terms.items()
    }
    z_thresholds = [
        SELECTION.column_z_threshold if name.position in significant else insignificant_z
        for name in terms
    ]
    weights.add(terms, z_threshold=np.array(z_thresholds))
    return _SingleColumns(
        nested=nested,
        ranked=sorted(merits, key=lambda position: -merits[position]),
        resolutions=resolutions,
        z_threshold=shared_z,
    )


def _sparsity_z_threshold(n_columns: int, n_informative: int) -> float:
    """Return the z threshold sqrt(2 log(columns / informative columns)), or the least one.

    The fewer columns are informative, the likelier it is that a term fits by chance.
    """
    presumed = min(n_informative + SELECTION.presumed_informative, n_columns)
    return max(SELECTION.column_z_threshold, float(np.sqrt(2 * np.log(n_columns / presumed))))


def _add_trends(coded: CodedSample, weights: TermWeights) -> dict[int, Floats]:
    """Add a smooth term for each monotone number, and return its scores [codes] by position."""
    rows = weights.rows
    scores = {
        position: sign * normal_scores(coded, position, rows.unit)
        for position, sign in coded.signs.items()
    }
    terms = {
        _TrendName(position): by_code[coded.codes[position, None, : rows.n]]
        for position, by_code in scores.items()
    }
    weights.add(terms, l1_penalty=0.0)
    return scores


def _add_nominal_numbers(sample: Sample, coded: CodedSample, weights: TermWeights) -> None:
    """Add terms for the whole numbers that are informative as categories, such as postcodes."""
    columns = possibly_nominal(coded, sample.cases.sum())[: SELECTION.max_searched_columns]
    results = map_in_order(lambda column: validate_category(weights.rows, sample, column), columns)
    terms = {
        _NominalName(column): result.terms[0]
        for column, result in zip(columns, results)
        if result.gain > SELECTION.informative_gain
    }
    weights.add(terms, _costly_penalty(weights), SELECTION.strict_z_threshold)


def _costly_penalty(weights: TermWeights) -> float:
    """Return the L1 penalty of a term that makes the model slower or larger, in nats."""
    return SELECTION.base_penalty + SELECTION.costly_term_penalty * weights.loss


def _group_search(
    coded: CodedSample, nested: list[NestedBins], ranked: list[int], weights: TermWeights, seed: int
) -> GroupSearch | None:
    """Return a search among the first `ranked` columns, or None if there is no pair to join."""
    binnings: list[Binning] = []
    for position in ranked[: SELECTION.max_searched_columns]:
        counts = coded.counts[position] / weights.rows.unit
        bins = nested[position] if position < len(nested) else None
        binnings += binnings_of(position, counts, bins)
    if len({binning.column for binning in binnings}) < 2:
        return None
    return GroupSearch(weights.rows, binnings, coded.codes, seed)


def _forbid_slight_mixtures(shapes: list[BlockShape], weights: TermWeights) -> None:
    """Take out each large mixture whose weight is not worth its time, here or in an export."""
    for shape in shapes:
        is_large = shape.components > 2
        is_slight = shape in weights.names and weights[shape] < SELECTION.min_large_block_weight
        if is_large and is_slight:
            weights.forbid(shape)


def _features_read_by(blocks: list[Block], features: list[Feature]) -> tuple[Feature, ...]:
    """Return as many of the first features as the widest block reads."""
    return tuple(features[: max((block.width for block in blocks), default=0)])


def _frozen_trends(
    coded: CodedSample, scores: dict[int, Floats], weights: TermWeights
) -> tuple[Trend, ...]:
    """Return the monotone numbers' trends with their fitted weights."""
    return tuple(
        Trend(
            column=position,
            sign=coded.signs[position],
            scores=tuple(by_code.tolist()),
            weight=weights[_TrendName(position)],
        )
        for position, by_code in scores.items()
    )


def _frozen_categories(
    coded: CodedSample, singles: _SingleColumns, weights: TermWeights
) -> WeightedCategories | None:
    """Return the factor of the categories and of the numbers that got a weight as such, if any."""
    by_column = {}
    for column in coded.coding.numbers:
        if weights[_NominalName(column)]:
            by_column[column] = weights[_NominalName(column)]
    for position, column in enumerate(coded.coding.categories, len(singles.nested)):
        by_column[column] = singles.weight(weights, position, resolution=0)
    if not by_column:
        return None
    columns = tuple(sorted(by_column))
    return WeightedCategories(
        columns=columns,
        unit=weights.rows.unit,
        weights=tuple(by_column[column] for column in columns),
        tuning=TUNING,
    )
