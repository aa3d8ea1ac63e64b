"""Find the differences and ratios of two numbers that explain what the other terms get wrong.

A tree needs many splits to follow a diagonal, and only one on the right difference or ratio.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Columns, Table
from minrisk.models.default.hyperparameters import BINNING, PAIRS
from minrisk.models.default.log_likelihood import derivatives_of, free_classes
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.transforms.bins import Edges, distinct_values, quantile_edges
from minrisk.models.transforms.coding import NumberPair


@dataclass(frozen=True, eq=False)
class Residuals:
    """The derivatives of some rows' log likelihood, each with the shape [classes, rows].

    Of two classes, only the second is there, since the first mirrors it.
    """

    gradients: Floats
    hessians: Floats

    @classmethod
    def of(cls, posterior: Array, labels: Array, weights: Floats) -> "Residuals":
        """Return the residuals of posterior[classes, rows]."""
        classes = np.array(free_classes(len(posterior)))
        gradients, hessians = derivatives_of(
            posterior[classes], labels == classes[:, None], weights
        )
        return cls(gradients, hessians)

    def by_bin(self, bins: Array) -> tuple[Floats, Floats, Floats]:
        """Return the sums [classes, bins] of the gradients, their squares and the Hessians."""
        parts = self.gradients, self.gradients**2, self.hessians
        sums, squares, hessians = (
            np.array([np.bincount(bins, row, PAIRS.bins + 1) for row in part], np.float64)
            for part in parts
        )
        return sums, squares, hessians

    def gain(self, bins: Array) -> tuple[float, float]:
        """Return the nats that a step in each bin would gain on new rows, and those of noise.

        The second is the standard deviation of the first, if the bins were uninformative.
        """
        sums, squares, hessians = self.by_bin(bins)
        hessians += PAIRS.ridge
        # On its own rows a step gains sums² / 2H. Chance makes squares / 2H of that, and on new
        # rows it costs as much again, as in Akaike's criterion.
        gain = ((sums**2 - 2 * squares) / hessians).sum() / 2
        return float(gain), float(np.sqrt(((squares / hessians) ** 2).sum() / 2))

    def after_step(self, bins: Array) -> "Residuals":
        """Return the residuals that are left after a Newton step in each bin."""
        sums, _, hessians = self.by_bin(bins)
        steps = sums / (hessians + PAIRS.ridge)
        return Residuals(self.gradients - steps[:, bins] * self.hessians, self.hessians)


def with_pairs(
    tabular: Tabular,
    categorical: Collection[int],
    sample: Sample,
    rows: Integers,
    labels: Labels,
    posterior: Array,
) -> Tabular:
    """Return the factor with the pairs that lower the loss, for trees to split on.

    Args:
        tabular: The factor, which has no trees yet.
        categorical: The columns whose values have no order.
        sample: The rows from which the pairs' bins are learnt.
        rows: The positions of those on which the pairs are compared.
        labels: The sample's labels, with their weights in the loss.
        posterior: The model's out-of-fold probabilities for those rows, [classes, rows].
    """
    compared = labels[rows]
    residuals = Residuals.of(posterior, compared.codes, compared.weights)
    loss = float(-np.log(posterior[compared.codes, np.arange(len(rows))]) @ compared.weights)
    pairs = _find_pairs(sample.table[rows], _pairable(tabular, categorical), residuals, loss)
    if not pairs:
        return tabular
    numbers = {j: numbers_of(sample.table, (j,))[:, 0] for pair in pairs for j in pair.columns}
    edges = [_fine_edges(pair.of(numbers), sample.labels.weights) for pair in pairs]
    return tabular.with_pairs(pairs, edges)


def _pairable(tabular: Tabular, categorical: Collection[int]) -> Columns:
    """Return the columns that are measurements, the most informative first.

    A date has its own differences, and a pair would break the order of a monotone column.
    """
    coding = tabular.coding
    barred = {*categorical, *(horizon.column for horizon in coding.horizons)}
    barred.update(coding.numbers[trend.column] for trend in tabular.trends)
    # The features come strongest first. Their `column` is a position in the coding, which has
    # the numbers before all else.
    ranked = [feature.column for feature in tabular.features]
    positions = dict.fromkeys([*ranked, *range(len(coding.numbers))])
    return tuple(
        coding.numbers[position]
        for position in positions
        if position < len(coding.numbers)
        and coding.numbers[position] not in barred
        and len(coding.edges[position]) >= PAIRS.min_edges
    )


def _find_pairs(
    table: Table, ranked: Columns, residuals: Residuals, loss: float
) -> list[NumberPair]:
    """Return the pairs that explain a share of the held-out `loss`, the best first.

    `ranked` has the columns that may be paired, the most informative first.
    """
    ranked = ranked[: PAIRS.max_correlated_columns]
    if len(ranked) < 2:
        return []
    ordered = tuple(sorted(ranked))
    numbers = dict(zip(ordered, np.ascontiguousarray(numbers_of(table, ordered).T)))
    bins_of_column = {column: _quantile_bins(numbers[column]) for column in ranked}
    # A pair gets no credit for what one of its columns explains by itself.
    for bins in bins_of_column.values():
        residuals = residuals.after_step(bins)
    candidates = {
        pair: _quantile_bins(pair.of(numbers)) for pair in _candidates(numbers, bins_of_column)
    }

    found: list[NumberPair] = []
    while candidates and len(found) < PAIRS.max_pairs:
        gains = {pair: residuals.gain(bins) for pair, bins in candidates.items()}
        candidates = {
            pair: candidates[pair]
            for pair, (gain, noise) in gains.items()
            if gain > max(PAIRS.min_gain * loss, PAIRS.z_threshold * noise)
        }
        if candidates:
            found.append(max(candidates, key=lambda pair: gains[pair][0]))
            residuals = residuals.after_step(candidates.pop(found[-1]))
    return found


def _candidates(numbers: dict[int, Floats], bins: dict[int, Array]) -> list[NumberPair]:
    """Return the pairs among the first columns, and those whose ranks are most closely related.

    The keys of `bins` are the columns, the most informative first.
    """
    ranked = list(bins)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num(np.abs(np.corrcoef(np.array(list(bins.values())))))
    every = list(combinations(range(len(ranked)), 2))
    closest = sorted(every, key=lambda pair: -round(correlations[pair], 9))[
        : PAIRS.correlated_pairs
    ]
    chosen = dict.fromkeys([*(pair for pair in every if pair[1] < PAIRS.max_columns), *closest])

    spreads = {column: _spread(numbers[column]) for column in ranked}
    pairs = []
    for first, second in ((ranked[a], ranked[b]) for a, b in chosen):
        narrow, wide = sorted([spreads[first], spreads[second]])
        if wide <= PAIRS.max_spread_ratio * narrow:  # Otherwise the difference is the wider one.
            pairs.append(NumberPair(first, second, "difference"))
        # The divisor is the column with fewer values that are not positive.
        first, second = sorted([first, second], key=lambda j: -np.count_nonzero(numbers[j] <= 0))
        if (numbers[second] < 0).mean() <= PAIRS.max_negative_share:
            pairs.append(NumberPair(first, second, "ratio"))
    return pairs


def _spread(values: Floats) -> float:
    """Return the mean absolute deviation of the values that are not gaps."""
    known = values[~np.isnan(values)]
    return float(np.abs(known - known.mean()).mean()) if len(known) else 0.0


def _quantile_bins(values: Floats) -> Array:
    """Return each value's bin, of a few that have about as many rows. The gaps have the last."""
    known = np.sort(values[: PAIRS.edge_rows])
    known = known[~np.isnan(known)]
    edges = known[len(known) * np.arange(1, PAIRS.bins) // PAIRS.bins] if len(known) else known
    return np.where(np.isnan(values), PAIRS.bins, np.searchsorted(edges, values))


def _fine_edges(values: Floats, weights: Floats) -> Edges:
    """Return the fine edges of a pair's values.

    No edge parts values that differ only by rounding, as 0.3 - 0.1 and 0.4 - 0.2 do.
    """
    fractions, exponents = np.frexp(values)
    rounded = np.ldexp(
        np.round(fractions * PAIRS.steps_an_octave) / PAIRS.steps_an_octave, exponents
    )
    return tuple(quantile_edges(*distinct_values(rounded, weights), BINNING.max_bins).tolist())
