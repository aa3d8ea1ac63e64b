"""From co-moments to covariances that can be inverted, whatever the columns and the units."""

from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.models.summaries.moments import CoMoments

# A smaller share of a variance than this is rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Standardised:
    """The classes' normals over z = (x[:, kept] - centre) / spread.

    `covariance` is [classes, d, d], or [1, d, d] if they share it. If columns that are linear
    functions of these were left out, `whole` is the same normals with them put back.
    """

    kept: Integers
    centre: Floats
    spread: Floats
    mean: Floats
    covariance: Floats
    whole: "Standardised | None" = None


def estimate_normals(
    moments: CoMoments, shared: bool, shrinkage: float | None, floor: float
) -> Standardised:
    """Each class's mean and covariance, shrunk so that it can be inverted.

    `shrinkage` is the weight of the diagonal, or None to choose it by formula.

    `floor` is the least standardised variance in any direction.
    """
    single = moments.singles()
    centre, variance = single.pooled()
    kept = np.flatnonzero(variance > 0)
    centre, spread = centre[kept], np.sqrt(variance[kept])
    counts = single.counts[:, kept]
    mean = np.where(counts > 0, (single.mean[:, kept] - centre) / spread, 0.0)

    def cut(part: Floats) -> Floats:
        return np.broadcast_to(part, moments.products.shape)[:, kept[:, None], kept]

    squares, products = cut(moments.squares) / spread[:, None] ** 2, cut(moments.products)
    products = products / spread[:, None] / spread
    pair_counts = cut(moments.counts)
    pooled = _covariance(pair_counts.sum(axis=0), squares.sum(axis=0), products.sum(axis=0), 1.0)
    rows = counts.mean(axis=1) if len(kept) else np.zeros(len(counts))
    own = pooled[None] if shared else _covariance(pair_counts, squares, products, pooled.diagonal())
    every = Standardised(kept, centre, spread, mean, own)
    free: Integers = np.arange(len(kept))
    total = pooled + (mean.T * rows) @ mean / (rows.sum() or 1.0)
    if (shrinkage != 0 or (rows <= len(kept)).any()) and rows.sum() > len(kept) + 1:
        # Shrinking would count a column twice if another repeats it.
        free = _independent_columns(total)
        kept, centre, spread, mean = kept[free], centre[free], spread[free], mean[:, free]
        pooled, own = pooled[free[:, None], free], own[:, free[:, None], free]
        pair_counts = pair_counts[:, free[:, None], free]
    if shrinkage is None:
        spare = np.maximum(pair_counts - 1, 0).sum(axis=0)
        spare_rows = np.maximum(counts.max(axis=1, initial=0) - 1, 0).sum()
        pooled = _shrink_pooled(pooled, spare, spare_rows)
        own = pooled[None] if shared else _toward_pooled(own, pooled, rows, floor)
    else:
        own = _toward_diagonal(own, shrinkage)
        # With so few rows the correlations are perfect by necessity, and no estimate exists.
        scarce = (rows.max() if shared else rows) <= len(kept)
        singular = np.linalg.eigvalsh(own).min(axis=1, initial=np.inf) < floor
        own = np.where((scarce & singular)[:, None, None], _toward_diagonal(own, 1.0), own)
    if len(free) == len(every.kept):
        return replace(every, covariance=own)
    lift = np.linalg.solve(total[free[:, None], free], total[free]).T
    whole = replace(every, mean=mean @ lift.T, covariance=lift @ own @ lift.T)
    return Standardised(kept, centre, spread, mean, own, whole)


def _covariance(
    counts: Floats, squares: Floats, products: Floats, unseen: Floats | float
) -> Floats:
    """Each column's own variance, and each pair's correlation over the rows that have both."""
    diagonal = np.arange(counts.shape[-1])
    variance = ratio(squares[..., diagonal, diagonal], counts[..., diagonal, diagonal], unseen)
    deviations = np.sqrt(squares)
    correlation = np.clip(ratio(products, deviations * deviations.swapaxes(-1, -2)), -1, 1)
    correlation[..., diagonal, diagonal] = 1.0
    if (counts != counts[..., :1, :1]).any():
        correlation = _consistent(correlation)
    spread = np.sqrt(variance)
    return np.asarray(correlation * spread[..., :, None] * spread[..., None, :])


def _consistent(correlation: Floats) -> Floats:
    """The correlation matrix, mended so that no eigenvalue is negative.

    Pairs seen in different rows can contradict each other, which shows as a negative
    eigenvalue. Its size is the noise, so no eigenvalue is believed to be smaller.
    """
    values, vectors = np.linalg.eigh(correlation)
    values = np.maximum(values, -values[..., :1])
    mended = (vectors * values[..., None, :]) @ vectors.swapaxes(-1, -2)
    spread = np.sqrt(mended.diagonal(axis1=-1, axis2=-2))
    return np.asarray(mended / spread[..., :, None] / spread[..., None, :])


def _independent_columns(total: Floats) -> Integers:
    """The columns that are no linear function of earlier ones: a Cholesky that skips the rest."""
    factor, free = np.zeros_like(total), []
    for column in range(len(total)):
        rest = total[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > _ROUNDING:
            factor[column:, column] = rest / np.sqrt(rest[0])
            free.append(column)
    return np.array(free, np.int64)


def _shrink_pooled(covariance: Floats, pair_rows: Floats, rows: float) -> Floats:
    """Shrink toward the diagonal, but widen no direction by more than sampling can narrow it.

    A narrow direction, such as an end time minus a start time, may hold all the evidence.
    """
    spread = np.sqrt(covariance.diagonal())
    scale = np.outer(spread, spread)
    correlation = ratio(covariance, scale)
    pairs = ~np.eye(len(spread), dtype=bool) & (scale > 0) & (pair_rows > 0)
    squared, pair_rows = correlation**2, np.maximum(pair_rows, 1)
    noise = ((1 + squared) / pair_rows)[pairs].sum()
    share = min(float(ratio(noise, squared[pairs].sum(), otherwise=1.0)), 1.0)
    if rows <= len(spread):
        return _toward_diagonal(covariance, share)
    values, vectors = np.linalg.eigh(correlation + np.diag(spread == 0))
    # The lower edge of the Marchenko-Pastur law, and the noise of pairs seen in different rows.
    narrowing = (1 - np.sqrt(len(spread) / rows)) ** 2
    gap_noise = pairs * (1 - squared) ** 2 * np.maximum(1 / pair_rows - 1 / rows, 0.0)
    slack = np.sqrt(2 * (vectors**2 * (gap_noise @ vectors**2)).sum(axis=0))
    widest = (values + slack) / narrowing
    shrunk = np.minimum((1 - share) * values + share, widest)
    return np.asarray((vectors * shrunk) @ vectors.T * scale)


def _toward_diagonal(covariance: Floats, share: float) -> Floats:
    return covariance * np.where(np.eye(covariance.shape[-1], dtype=bool), 1.0, 1 - share)


def _toward_pooled(own: Floats, pooled: Floats, rows: Floats, floor: float) -> Floats:
    """Shrink each class by the share of its difference from `pooled` that noise explains."""
    white, _ = whitening(pooled, floor)
    relative = white @ own @ white.T
    trace, squares = np.trace(relative, axis1=1, axis2=2), (relative**2).sum(axis=(1, 2))
    difference = ((relative - white @ pooled @ white.T) ** 2).sum(axis=(1, 2))
    noise = ratio(trace**2 + squares, np.maximum(rows - 1, 0) * difference, otherwise=1.0)
    # At least one row's worth, so that a column that is constant in a class rules nothing out.
    share = np.clip(noise, 1 / np.maximum(rows, 1), 1.0)[:, None, None]
    return np.asarray((1 - share) * own + share * _floored(pooled, floor))


def _floored(covariance: Floats, floor: float) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray((vectors * np.maximum(values, floor)) @ vectors.T)


def whitening(covariance: Floats, floor: float) -> tuple[Floats, Floats]:
    """W with W'W the inverse, and the log determinant, with a floor under every direction."""
    values, vectors = np.linalg.eigh(covariance)
    values = np.maximum(values, floor)
    white = vectors.swapaxes(-1, -2) / np.sqrt(values)[..., None]
    return np.ascontiguousarray(white), np.log(values).sum(axis=-1)
