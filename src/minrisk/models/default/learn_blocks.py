"""Choose the blocks' features, sizes and centres, and cross-validate their evidence."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from minrisk.base.arrays import Array, Floats, ratio
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.labels import Label, Labels
from minrisk.models.default.block_terms import (
    Block,
    Feature,
    Mixture,
    class_moments,
    known_share,
    nearest_centre,
)
from minrisk.models.default.coded_sample import CodedSample, ValidationRows, against_first_class
from minrisk.models.default.hyperparameters import BLOCKS, TUNING

# Features and centres are rounded to these decimals, which keeps the model file small.
_FEATURE_DECIMALS = 6
_CENTRE_DECIMALS = 4
# A feature of exactly 0 means a gap, so a value that would be 0 gets the least one above it.
_NEARLY_ZERO = 1e-6
# The median of this many values is near enough to centre a number before its bins are averaged.
_CENTRING_ROWS = 101


@dataclass(frozen=True, eq=False)
class _Indicator:
    """A level or a gap that may become a feature.

    Attributes:
        position: The column's position in the coding.
        code: The code that is indicated.
        chi_square: How far the code's frequency differs between the classes.
        code_shares: The share of the rows that each of the column's codes has, [codes].
    """

    position: int
    code: int
    chi_square: float
    code_shares: Floats

    def feature(self) -> Feature:
        """Return the centred indicator, doubled so that an even split has a variance of 1."""
        values = np.zeros(len(self.code_shares))
        values[self.code] = 1.0
        values = 2 * (values - self.code_shares[self.code])
        values[self.code_shares == 0] = 0.0
        return Feature(self.position, tuple(values.round(_FEATURE_DECIMALS).tolist()))


def choose_features(coded: CodedSample, ranked: list[int], unit: float) -> list[Feature]:
    """Return the `ranked` numbers, then the levels and gaps that differ most between classes."""
    features = []
    indicators: list[_Indicator] = []
    for position in ranked[: BLOCKS.max_features]:
        counts = coded.counts[position] / unit
        is_number = position < len(coded.coding.edges)
        if is_number and np.count_nonzero(counts.sum(axis=0)[1:]) > 1:
            scores = normal_scores(coded, position, unit)
            features.append(Feature(position, tuple(scores.tolist())))
        indicators += _indicators_of(position, counts, is_number)

    # The best of many differ by chance, and cross-validating the block would not reveal that.
    room = BLOCKS.max_features - len(features)
    critical_value = -np.inf
    if len(indicators) > room:
        n_classes = len(coded.counts[0])
        critical_value = 2 * np.log(len(indicators) + 1) + n_classes

    def rank(indicator: _Indicator) -> tuple[float, int, int]:
        """Put the significant indicators first, and then the others by their frequency."""
        if indicator.chi_square > critical_value:
            return -indicator.chi_square, indicator.position, indicator.code
        return 1 - indicator.code_shares[indicator.code], indicator.position, indicator.code

    return features + [indicator.feature() for indicator in sorted(indicators, key=rank)[:room]]


def _indicators_of(position: int, counts: Floats, is_number: bool) -> list[_Indicator]:
    """Return the indicators of a column with counts[classes, codes] that have enough rows."""
    totals = counts.sum(axis=0)
    shares = totals / totals.sum()
    expected = counts.sum(axis=1, keepdims=True) * shares
    chi_squares = ratio((counts - expected) ** 2, expected * (1 - shares)).sum(axis=0)
    # A category's most frequent level is implied by the others, and its last code is not a level.
    codes = [0] if is_number else [0, *range(2, len(totals) - 1)]
    return [
        _Indicator(position=position, code=code, chi_square=chi_squares[code], code_shares=shares)
        for code in codes
        if BLOCKS.min_indicator_rows <= totals[code] < totals.sum()
    ]


@cache
def _normal_quantiles() -> tuple[Floats, Floats]:
    """Return probabilities and their standard normal quantiles, in steps of 0.05."""
    quantiles = np.linspace(-4.5, 4.5, 181)
    return np.array([NormalDist().cdf(z) for z in quantiles]), quantiles


def normal_scores(coded: CodedSample, position: int, unit: float) -> Floats:
    """Return each bin's normal score plus its clipped standard score, standardised, [codes].

    The ranks tame heavy tails, and the values keep linear relations between columns. A gap gets 0.
    """
    totals = (coded.counts[position] / unit).sum(axis=0)[1:]
    n_codes = len(totals) + 1
    if np.count_nonzero(totals) < 2:
        return np.zeros(n_codes)

    def standardised(values: Floats) -> Floats:
        """Return values[bins] with a mean of 0 and a variance of 1 over the rows."""
        centred = values - totals @ values / totals.sum()
        return ratio(centred, np.sqrt(totals @ centred**2 / totals.sum()))

    codes = coded.codes[position]
    x = np.nan_to_num(coded.numbers[:, position])
    x = x - np.median(x[codes > 0][:_CENTRING_ROWS])
    bin_means = ratio(np.bincount(codes, x, n_codes), np.bincount(codes, minlength=n_codes))
    value_scores = standardised(bin_means[1:])
    value_scores = np.clip(value_scores, -BLOCKS.max_standard_score, BLOCKS.max_standard_score)

    mid_ranks = (np.cumsum(totals) - totals / 2 + 0.5) / (totals.sum() + 1)
    probabilities, quantiles = _normal_quantiles()
    rank_scores = np.interp(mid_ranks, probabilities, quantiles)

    scores = standardised(rank_scores + value_scores)
    scores = np.clip(scores, -BLOCKS.max_feature_value, BLOCKS.max_feature_value)
    scores = scores.round(_FEATURE_DECIMALS)
    return np.append(0.0, np.where(scores == 0, _NEARLY_ZERO, scores))


@dataclass(frozen=True)
class BlockShape:
    """The size of a block, which also names its term.

    Attributes:
        width: How many of the first features it reads.
        components: The most components that a class has.
        shared: Whether all components share one covariance.
    """

    width: int
    components: int
    shared: bool = False


def block_shapes(n_features: int, n_classes: int, table_rows: int) -> list[BlockShape]:
    """Return the blocks to try, within the budget of work.

    They have 1 or 2 components per class with a shared covariance, and 1 or many with their own.
    """
    row_work = max(BLOCKS.table_work / table_rows, BLOCKS.min_row_work_per_class * n_classes)
    class_work = min(row_work, BLOCKS.max_row_work) / n_classes
    linear_width = min(n_features, int((BLOCKS.max_moment_cells / n_classes) ** 0.5))
    shapes = [
        BlockShape(linear_width, components=1, shared=True),
        BlockShape(min(linear_width, BLOCKS.max_mixture_features), components=2, shared=True),
    ]
    for wanted in (1, BLOCKS.large_components):
        affordable = int(class_work / min(n_features, BLOCKS.min_mixture_features) ** 2)
        components = max(1, min(wanted, affordable))
        width = min(n_features, BLOCKS.max_mixture_features, int((class_work / components) ** 0.5))
        shapes.append(BlockShape(width, components))
    return [shape for shape in dict.fromkeys(shapes) if shape.width]


def validate_blocks(
    rows: ValidationRows, z: Array, shapes: list[BlockShape]
) -> dict[BlockShape, Array]:
    """Return each block's out-of-fold term [classes - 1, n], for the features z[features, rows].

    Neither the centres nor the moments that predict a row have seen its fold.
    """
    is_small = len(rows.labels.codes) < BLOCKS.small_sample_rows
    n_folds = BLOCKS.small_sample_folds if is_small else BLOCKS.folds
    folds = stratified_folds(rows.labels, n_folds)
    validation_folds = folds[: rows.n]
    z_by_row = np.ascontiguousarray(z.T)

    def validate_fold(task: tuple[BlockShape, int]) -> Array:
        """Return a block's term on one fold's validation rows, learnt on the other folds."""
        shape, fold = task
        train = np.flatnonzero(folds != fold)
        train_z = z_by_row[train, : shape.width]
        labels = rows.labels[train]
        centres = _kmeans_centres(train_z, labels, shape.components)
        moments = class_moments(train_z, labels, centres, shape.components)
        mixture = Mixture.of(moments, shape.shared, TUNING)
        test_z = z[: shape.width].take(np.flatnonzero(validation_folds == fold), axis=1)
        return against_first_class(mixture.evidence(test_z) * known_share(test_z))

    tasks = [(shape, fold) for shape in shapes for fold in range(min(n_folds, rows.n))]
    terms = {shape: np.zeros((rows.n_classes - 1, rows.n), np.float32) for shape in shapes}
    for (shape, fold), evidence in zip(tasks, map_in_order(validate_fold, tasks)):
        terms[shape][:, validation_folds == fold] = evidence
    return terms


def freeze_block(rows: ValidationRows, z: Array, shape: BlockShape, weight: float) -> Block:
    """Return the block to store, with centres from all rows of z[features, rows]."""
    z_by_row = np.ascontiguousarray(z[: shape.width].T)
    stored = []
    for label, centres in _kmeans_centres(z_by_row, rows.labels, shape.components).items():
        rounded = centres.astype(np.float64).round(_CENTRE_DECIMALS)
        stored.append((label, tuple(map(tuple, rounded.tolist()))))
    return Block(width=shape.width, shared=shape.shared, centres=tuple(stored), weight=weight)


def _kmeans_centres(z: Array, labels: Labels, max_components: int) -> dict[Label, Array]:
    """Return the centres [components, features] of each class that gets more than one.

    K-means starts from the class's first rows of z[rows, features], as their order is random.
    """
    if max_components <= 1:
        return {}
    max_rows = BLOCKS.kmeans_rows_per_component * max_components + BLOCKS.kmeans_rows
    found = {}
    for code, label in enumerate(labels.classes):
        points = z[np.flatnonzero(labels.codes == code)[:max_rows]]
        n_centres = min(max_components, len(points) // BLOCKS.min_rows_per_component)
        if n_centres <= 1:
            continue
        centres = points[:n_centres]
        for _ in range(BLOCKS.kmeans_rounds):
            assigned = nearest_centre(points, centres)
            membership = (assigned == np.arange(n_centres)[:, None]).astype(z.dtype)
            sizes = membership.sum(axis=1, keepdims=True)
            centres = np.where(sizes > 0, membership @ points / np.maximum(sizes, 1), centres)
        found[label] = centres
    return found
