"""Estimate covariances that can be inverted, whatever the columns and their units."""

from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio
from minrisk.models.summaries.moments import CoMoments

# A smaller share of a variance than this is rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class StandardisedNormals:
    """The classes' normals over z = (x[:, kept] - centre) / deviation.

    `covariance` is [classes, d, d], or [1, d, d] if they share it. If columns that are linear
    functions of these were left out, `with_repeats` is the same normals with them put back.
    """

    kept: Integers
    centre: Floats
    deviation: Floats
    mean: Floats
    covariance: Floats
    with_repeats: "StandardisedNormals | None" = None


def estimate_normals(
    moments: CoMoments, shared: bool, shrinkage: float | None, floor: float
) -> StandardisedNormals:
    """Return each class's mean and covariance, shrunk so that it can be inverted.

    `shrinkage` is the weight of the diagonal, or None to choose it by formula. `floor` is the
    least standardised variance in any direction.
    """
    # Standardise the columns that vary.
    single = moments.singles()
    centre, variance = single.pooled()
    kept = np.flatnonzero(variance > 0)
    centre = centre[kept]
    deviation = np.sqrt(variance[kept])
    counts = single.counts[:, kept]
    mean = np.where(counts > 0, (single.mean[:, kept] - centre) / deviation, 0.0)

    def of_kept_pairs(part: Floats) -> Floats:
        return _submatrix(np.broadcast_to(part, moments.products.shape), kept)

    pair_counts = of_kept_pairs(moments.counts)
    squares = of_kept_pairs(moments.squares) / deviation[:, None] ** 2
    products = of_kept_pairs(moments.products) / deviation[:, None] / deviation

    # Estimate the covariances within the classes, and over all rows.
    pooled = _covariance(pair_counts.sum(axis=0), squares.sum(axis=0), products.sum(axis=0), 1.0)
    if shared:
        covariance = pooled[None]
    else:
        covariance = _covariance(pair_counts, squares, products, pooled.diagonal())
    class_rows = counts.mean(axis=1) if len(kept) else np.zeros(len(counts))
    total = pooled + (mean.T * class_rows) @ mean / (class_rows.sum() or 1.0)
    every_column = StandardisedNormals(
        kept=kept, centre=centre, deviation=deviation, mean=mean, covariance=covariance
    )

    # Shrinking would count a column twice if another repeats it, so those are left out.
    independent: Integers = np.arange(len(kept))
    will_shrink = shrinkage != 0 or (class_rows <= len(kept)).any()
    if will_shrink and class_rows.sum() > len(kept) + 1:
        independent = _independent_columns(total)
        pooled = _submatrix(pooled, independent)
        covariance = _submatrix(covariance, independent)
        pair_counts = _submatrix(pair_counts, independent)

    if shrinkage is None:
        pair_freedom = np.maximum(pair_counts - 1, 0).sum(axis=0)
        freedom = np.maximum(counts.max(axis=1, initial=0) - 1, 0).sum()
        pooled = _shrink_pooled(pooled, pair_freedom, freedom)
        if shared:
            covariance = pooled[None]
        else:
            covariance = _toward_pooled(covariance, pooled, class_rows, floor)
    else:
        covariance = _toward_diagonal(covariance, shrinkage)
        # With so few rows the correlations are perfect by necessity, and no estimate exists.
        has_few_rows = (class_rows.max() if shared else class_rows) <= len(independent)
        is_singular = np.linalg.eigvalsh(covariance).min(axis=1, initial=np.inf) < floor
        needs_diagonal = (has_few_rows & is_singular)[:, None, None]
        covariance = np.where(needs_diagonal, _toward_diagonal(covariance, 1.0), covariance)

    if len(independent) == len(kept):
        return replace(every_column, covariance=covariance)
    return _without_repeats(every_column, independent, covariance, total)


def _without_repeats(
    every_column: StandardisedNormals, independent: Integers, covariance: Floats, total: Floats
) -> StandardisedNormals:
    """Return the normals of the `independent` columns, which have this `covariance`.

    The other columns are put back by their regression on those, from the `total` covariance.
    """
    mean = every_column.mean[:, independent]
    slopes = np.linalg.solve(_submatrix(total, independent), total[independent]).T
    return StandardisedNormals(
        kept=every_column.kept[independent],
        centre=every_column.centre[independent],
        deviation=every_column.deviation[independent],
        mean=mean,
        covariance=covariance,
        with_repeats=replace(
            every_column, mean=mean @ slopes.T, covariance=slopes @ covariance @ slopes.T
        ),
    )


def _submatrix(matrices: Floats, columns: Integers) -> Floats:
    """Return these rows and columns of each of the matrices[..., d, d]."""
    return matrices[..., columns[:, None], columns]


def _covariance(
    counts: Floats, squares: Floats, products: Floats, unseen: Floats | float
) -> Floats:
    """Return covariances [..., d, d] from each column's variance and each pair's correlation.

    A pair counts the rows that have both. A column without rows gets the variance `unseen`.
    """
    diagonal = np.arange(counts.shape[-1])
    variance = ratio(squares[..., diagonal, diagonal], counts[..., diagonal, diagonal], unseen)
    norms = np.sqrt(squares)
    correlation = np.clip(ratio(products, norms * norms.swapaxes(-1, -2)), -1, 1)
    correlation[..., diagonal, diagonal] = 1.0
    if (counts != counts[..., :1, :1]).any():
        correlation = _positive_semidefinite(correlation)
    deviation = np.sqrt(variance)
    return np.asarray(correlation * deviation[..., :, None] * deviation[..., None, :])


def _positive_semidefinite(correlation: Floats) -> Floats:
    """Return the correlation matrix, mended so that no eigenvalue is negative.

    Pairs seen in different rows can contradict each other, which shows as a negative
    eigenvalue. Its size is the noise, so no eigenvalue is believed to be smaller.
    """
    values, vectors = np.linalg.eigh(correlation)
    values = np.maximum(values, -values[..., :1])
    mended = (vectors * values[..., None, :]) @ vectors.swapaxes(-1, -2)
    deviation = np.sqrt(mended.diagonal(axis1=-1, axis2=-2))
    return np.asarray(mended / deviation[..., :, None] / deviation[..., None, :])


def _independent_columns(total: Floats) -> Integers:
    """Return the columns that are no linear function of earlier ones.

    This is a Cholesky decomposition of the covariance that skips the others.
    """
    factor = np.zeros_like(total)
    independent = []
    for column in range(len(total)):
        residual = total[column:, column] - factor[column:, :column] @ factor[column, :column]
        if residual[0] > _ROUNDING:
            factor[column:, column] = residual / np.sqrt(residual[0])
            independent.append(column)
    return np.array(independent, np.int64)


def _shrink_pooled(covariance: Floats, pair_rows: Floats, rows: float) -> Floats:
    """Return the covariance shrunk toward its diagonal, by the share that noise explains.

    No direction is widened by more than sampling can narrow it.

    A narrow direction, such as an end time minus a start time, may hold all the evidence.
    """
    deviation = np.sqrt(covariance.diagonal())
    scale = np.outer(deviation, deviation)
    correlation = ratio(covariance, scale)
    is_pair = ~np.eye(len(deviation), dtype=bool) & (scale > 0) & (pair_rows > 0)
    squared = correlation**2
    pair_rows = np.maximum(pair_rows, 1)
    noise = ((1 + squared) / pair_rows)[is_pair].sum()
    share = min(float(ratio(noise, squared[is_pair].sum(), otherwise=1.0)), 1.0)
    if rows <= len(deviation):
        return _toward_diagonal(covariance, share)
    values, vectors = np.linalg.eigh(correlation + np.diag(deviation == 0))
    # The lower edge of the Marchenko-Pastur law, and the noise of pairs seen in different rows.
    narrowing = (1 - np.sqrt(len(deviation) / rows)) ** 2
    gap_noise = np.where(
        is_pair, (1 - squared) ** 2 * np.maximum(1 / pair_rows - 1 / rows, 0.0), 0.0
    )
    slack = np.sqrt(2 * (vectors**2 * (gap_noise @ vectors**2)).sum(axis=0))
    widest = (values + slack) / narrowing
    shrunk = np.minimum((1 - share) * values + share, widest)
    return np.asarray((vectors * shrunk) @ vectors.T * scale)


def _toward_diagonal(covariance: Floats, share: float) -> Floats:
    """Return the covariances [..., d, d] less this share of each entry off the diagonal."""
    return covariance * np.where(np.eye(covariance.shape[-1], dtype=bool), 1.0, 1 - share)


def _toward_pooled(covariance: Floats, pooled: Floats, rows: Floats, floor: float) -> Floats:
    """Return each class's covariance shrunk toward `pooled`, by the share that noise explains."""
    whitener, _ = whitening(pooled, floor)
    relative = whitener @ covariance @ whitener.T
    trace = np.trace(relative, axis1=1, axis2=2)
    squares = (relative**2).sum(axis=(1, 2))
    difference = ((relative - whitener @ pooled @ whitener.T) ** 2).sum(axis=(1, 2))
    noise = ratio(trace**2 + squares, np.maximum(rows - 1, 0) * difference, otherwise=1.0)
    # At least one row's worth, so that a column that is constant in a class rules nothing out.
    share = np.clip(noise, 1 / np.maximum(rows, 1), 1.0)[:, None, None]
    return np.asarray((1 - share) * covariance + share * _floored(pooled, floor))


def _floored(covariance: Floats, floor: float) -> Floats:
    """Return the covariance with no eigenvalue under the floor."""
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray((vectors * np.maximum(values, floor)) @ vectors.T)


def whitening(covariance: Floats, floor: float) -> tuple[Floats, Floats]:
    """Return W with W'W the inverse, and the log determinant. No eigenvalue is under `floor`."""
    values, vectors = np.linalg.eigh(covariance)
    values = np.maximum(values, floor)
    whitener = vectors.swapaxes(-1, -2) / np.sqrt(values)[..., None]
    return np.ascontiguousarray(whitener), np.log(values).sum(axis=-1)
