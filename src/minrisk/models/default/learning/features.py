"""What the Gaussian blocks see: numbers made roughly normal, and common levels as 0 or 1."""

from functools import cache
from statistics import NormalDist

import numpy as np

from minrisk.base.arrays import Floats, ratio
from minrisk.models.default.learning.columns import CodedSample
from minrisk.models.default.terms.blocks import Feature

MOST_FEATURES = 200
_FEWEST_ROWS = 5


def choose_features(coded: CodedSample, ranked: list[int], unit: float) -> list[Feature]:
    """The `ranked` numbers, then the levels and gaps that differ most between the classes."""
    numbers, flags = [], []
    for column in ranked[:MOST_FEATURES]:
        counts = coded.counts[column] / unit
        rows = counts.sum(axis=0)
        is_number = column < len(coded.coding.edges)
        if is_number and np.count_nonzero(rows[1:]) > 1:
            numbers.append(Feature(column, tuple(normal_scores(coded, column, unit).tolist())))
        share = rows / rows.sum()
        expected = counts.sum(axis=1, keepdims=True) * share
        contrast = ratio((counts - expected) ** 2, expected * (1 - share)).sum(axis=0)
        # A category's most frequent level is implied by the others, and its last code is no level.
        for code in [0] if is_number else [0, *range(2, len(rows) - 1)]:
            if _FEWEST_ROWS <= rows[code] < rows.sum():
                flags.append((-contrast[code], column, code, share))
    # The best of many differ by luck, which cross-validating the block would not see through.
    crowded = len(numbers) + len(flags) > MOST_FEATURES
    clear = 2 * np.log(len(flags) + 1) + len(coded.counts[0]) if crowded else -np.inf
    flags.sort(key=lambda f: (f[0] if -f[0] > clear else 1 - f[3][f[2]], f[1], f[2]))
    for _, column, code, share in flags[: MOST_FEATURES - len(numbers)]:
        values = 2 * ((np.arange(len(share)) == code) - share[code]) * (share > 0)
        numbers.append(Feature(column, tuple(values.round(6).tolist())))
    return numbers


@cache
def _normal_quantiles() -> tuple[Floats, Floats]:
    grid = np.linspace(-4.5, 4.5, 181)
    return np.array([NormalDist().cdf(z) for z in grid]), grid


def normal_scores(coded: CodedSample, column: int, unit: float) -> Floats:
    """For each bin, its normal score plus its clipped standard score, standardised.

    The ranks tame heavy tails, and the values keep linear relations between columns.
    """
    rows = (coded.counts[column] / unit).sum(axis=0)[1:]
    if np.count_nonzero(rows) < 2:
        return np.zeros(len(rows) + 1)
    codes, x = coded.codes[column], np.nan_to_num(coded.numbers[:, column])
    x = x - np.median(x[codes > 0][:101])
    mean = ratio(np.bincount(codes, x, len(rows) + 1), np.bincount(codes, minlength=len(rows) + 1))

    def standardised(values: Floats) -> Floats:
        values = values - rows @ values / rows.sum()
        return ratio(values, np.sqrt(rows @ values**2 / rows.sum()))

    ranks = np.interp((np.cumsum(rows) - rows / 2 + 0.5) / (rows.sum() + 1), *_normal_quantiles())
    scores = np.clip(standardised(ranks + np.clip(standardised(mean[1:]), -4, 4)), -6, 6).round(6)
    return np.append(0.0, np.where(scores == 0, 1e-6, scores))
