"""A multivariate normal for each class, with missing cells marginalised exactly."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from minrisk.base.arrays import Flags, Floats, Integers, is_in_safe_range, ratio
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.factor import DrawSample, Factor, Smoothing
from minrisk.models.kernels.normals import centred_products, square_distances
from minrisk.models.marginals import Marginals
from minrisk.models.summaries.moments import CoMoments
from minrisk.models.terms import QuadraticTerm
from minrisk.models.textbook.naive import columns_of, plan_naive
from minrisk.models.textbook.normal import VARIANCE_FLOOR, Numeric

# A smaller share of a variance than this is rounding error.
_ROUNDING = 1e-12

_CACHED_CELLS = 100_000  # a batch of rows with this many stays in the processor's cache
_FEWEST_BATCH_ROWS = 128  # with fewer, the calls of BLAS cost more than the cache saves
_FEW_CLASSES = 5  # with more, BLAS is faster than one pass of our own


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
    """Return the columns that are not linear functions of earlier ones.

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


class Multivariate(Numeric, frozen=True, tag="multivariate"):
    """The family of correlated numbers, with one covariance if `shared`, or one a class."""

    shared: bool = False
    variance_floor: Annotated[float, Meta(gt=0)] = 1e-9  # as in format 1

    def cells_per_class(self) -> int:
        """Return the size of one class's covariance."""
        return len(self.columns) ** 2

    def summarise(self, batch: Table, labels: Labels) -> CoMoments:
        """Return the co-moments of the columns in each class."""
        x, moments = self.moments(batch, labels)
        return CoMoments.of(x, labels, moments)

    def estimate(self, statistic: CoMoments, smoothing: Smoothing) -> "MultiNormals":
        """Return the classes' normals, with their covariances shrunk."""
        floor = self.variance_floor
        with single_threaded_blas():
            normals = estimate_normals(statistic, self.shared, smoothing.shrinkage, floor)
        return self.density_of(normals)

    def marginals(self, statistic: CoMoments, total: float) -> Marginals:
        """Return each column's mixture of the classes' normals."""
        return self.normal_marginals(statistic.singles(), total)

    def density_of(self, normals: StandardisedNormals) -> "MultiNormals":
        """Return the density of these normals, for which their covariances are inverted."""
        with single_threaded_blas():
            whitener, log_det = whitening(normals.covariance, self.variance_floor)
        return MultiNormals(factor=self, normals=normals, whitener=whitener, log_det=log_det)


@dataclass(frozen=True, eq=False)
class MultiNormals:
    """The fitted multivariate normal of each class.

    log p = -(|whitener (z - mean)|^2 + log_det) / 2. A shared `whitener` has a first axis of 1.
    """

    factor: Multivariate
    normals: StandardisedNormals
    whitener: Floats
    log_det: Floats

    @cached_property
    def precision(self) -> Floats:
        """The inverse [classes or 1, d, d] of each standardised covariance."""
        return self.whitener.swapaxes(1, 2) @ self.whitener

    @cached_property
    def _with_repeats(self) -> "MultiNormals":
        """The density that also has the columns which are linear functions of others."""
        return self.factor.density_of(self.normals.with_repeats or self.normals)

    def terms(self) -> list[QuadraticTerm]:
        """Return the density as one term, in the units of the columns."""
        normals = self.normals
        term = QuadraticTerm(
            inputs=self.factor.inputs(normals.kept),
            centre=normals.centre,
            mean=normals.mean * normals.deviation,
            whitening=self.whitener / normals.deviation,
            with_repeats=self._with_repeats.terms()[0] if normals.with_repeats else None,
        )
        return [term]

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n].

        The values are first tried unchecked: a gap or a bad value shows in the result.
        """
        values = self.factor.unchecked_values(batch)
        x = self._kept(values)
        if x is not values:  # a bad value in a column that is left out would not show
            self.factor.checked(values, batch)
        if not x.size:
            return
        with np.errstate(all="ignore"):
            logs = self._linear(x) if self.factor.shared else self._quadratic(x)
        if is_in_safe_range(logs):
            scores[-len(logs) :] += logs
            return
        self.factor.checked(values, batch)
        logs = np.pad(logs, ((len(scores) - len(logs), 0), (0, 0)))
        rows_with_gaps = np.flatnonzero(np.isnan(logs[-1]))
        if len(rows_with_gaps):
            logs[:, rows_with_gaps] = self._by_column(values[rows_with_gaps]).sum(axis=2)
            logs[:, rows_with_gaps] -= logs[:, rows_with_gaps].max(axis=0)
        scores += logs

    def by_column(self, batch: Table) -> Floats:
        """Return the log density shared out among the columns, as [classes, n, columns]."""
        return self._by_column(self.factor.values(batch))

    def covariances(self) -> Floats:
        """Return the shrunk covariances [classes or 1, d, d], in the units of the columns."""
        normals = self.normals.with_repeats or self.normals
        d = len(self.factor.columns)
        scale = np.outer(normals.deviation, normals.deviation)
        covariances = np.zeros((len(self.whitener), d, d))
        covariances[:, normals.kept[:, None], normals.kept] = normals.covariance * scale
        return covariances

    def coefficients(self) -> tuple[Floats, Floats, Floats]:
        """Return Q, l and k of each class's log density x'Qx + l'x + k, as in `Discriminant`."""
        normals = self.normals
        kept = normals.kept
        n_classes = len(normals.mean)
        d = len(self.factor.columns)
        precision = self.precision / normals.deviation / normals.deviation[:, None]
        mean = normals.centre + normals.mean * normals.deviation
        quadratic = np.zeros((n_classes, d, d))
        quadratic[:, kept[:, None], kept] = -precision / 2
        linear = np.zeros((n_classes, d))
        linear[:, kept] = (precision @ mean[:, :, None])[:, :, 0]
        log_det = self.log_det + np.log(2 * np.pi * normals.deviation**2).sum()
        constant = -((linear[:, kept] * mean).sum(axis=1) + log_det) / 2
        return quadratic, linear, constant

    def _by_column(self, values: Floats) -> Floats:
        """Return each column's share [classes, n, d] of the log density of values[n, d]."""
        normals = self.normals
        x = self._kept(values)
        share_out = self._linear_shares if self.factor.shared else self._quadratic_shares
        shares = np.zeros((len(normals.mean), *values.shape))
        shares[:, :, normals.kept] = share_out((x - normals.centre) / normals.deviation)
        if normals.with_repeats:
            # A column that repeats others adds nothing only while those are present.
            repeats = values[:, np.setdiff1d(normals.with_repeats.kept, normals.kept)]
            rows = np.isnan(x).any(axis=1) & ~np.isnan(repeats).all(axis=1)
            if rows.any():
                shares[:, rows] = self._with_repeats._by_column(values[rows])
        return shares

    def _kept(self, x: Floats) -> Floats:
        """Return the columns of x[n, d] that the normals are over."""
        return x if len(self.normals.kept) == x.shape[1] else x[:, self.normals.kept]

    def _linear(self, x: Floats) -> Floats:
        """Return the log densities [classes, n] under a shared covariance.

        Of few classes, it returns only those after the first, each less the first.
        """
        normals = self.normals
        centres = normals.mean @ self.whitener[0].T
        slopes = centres @ self.whitener[0] / normals.deviation
        constants = (centres**2).sum(axis=1) / 2
        if 1 < len(slopes) <= _FEW_CLASSES and x.flags.c_contiguous:
            relative_slopes = slopes[1:] - slopes[0]
            intercepts = constants[0] - constants[1:]
            return centred_products(x, normals.centre, relative_slopes, intercepts)
        logs = np.empty((len(slopes), len(x)))
        for rows in _cached_batches(len(x), x.shape[1]):
            logs[:, rows] = slopes @ (x[rows] - normals.centre).T
        return np.asarray(logs - constants[:, None])

    def _quadratic(self, x: Floats) -> Floats:
        """Return the log densities [classes, n] where each class has its own covariance."""
        normals = self.normals
        n_classes, d = normals.mean.shape
        centres = (self.whitener @ normals.mean[:, :, None])[:, :, 0]
        stacked = (self.whitener / normals.deviation).reshape(-1, d)
        distances = np.empty((n_classes, len(x)))
        for rows in _cached_batches(len(x), n_classes * d):
            whitened = stacked @ (x[rows] - normals.centre).T
            square_distances(whitened.reshape(n_classes, d, -1), centres, distances[:, rows])
        return np.asarray(-(distances + self.log_det[:, None]) / 2)

    def _linear_shares(self, z: Floats) -> Floats:
        """Return `_quadratic_shares` less what all classes share, which would drown a far row."""
        missing = np.isnan(z)
        whitener = self.whitener[0]
        precision = self.precision[0]
        filled = np.where(missing, 0.0, z)
        _marginalise(filled, missing, precision)
        gradients = filled @ precision
        whitened = filled @ whitener.T
        shares = np.empty((len(self.normals.mean), *z.shape))
        for label, mean in enumerate(self.normals.mean):
            centre = np.where(missing, 0.0, mean)
            _marginalise(centre, missing, precision)
            terms = (centre - filled) * (centre @ precision) - centre * gradients
            terms[missing] = 0.0
            whitened_centre = centre @ whitener.T
            total = (whitened_centre * (whitened_centre - 2 * whitened)).sum(axis=1)
            shares[label] = _share_among_columns(total, terms, missing)
        return shares

    def _quadratic_shares(self, z: Floats) -> Floats:
        """Return each column's share [classes, n, d] of each class's log density.

        Column j gets -(r_j (P r)_j + log variance_j) / 2 for the residual r and precision P,
        and the columns that are present share the rest of the determinant evenly.
        """
        missing = np.isnan(z)
        shares = np.empty((len(self.normals.mean), *z.shape))
        for label, mean in enumerate(self.normals.mean):
            own = label % len(self.whitener)  # which is 0 if all classes share the covariance
            residual = np.where(missing, 0.0, z - mean)
            log_det = self.log_det[own] + _marginalise(residual, missing, self.precision[own])
            variance = self.normals.covariance[own].diagonal()
            log_variance = np.log(np.maximum(variance, self.factor.variance_floor))
            terms = residual * (residual @ self.precision[own]) + log_variance
            terms[missing] = 0.0
            # The whitener keeps digits of the total that a near-singular precision would lose.
            total = ((residual @ self.whitener[own].T) ** 2).sum(axis=1) + log_det
            shares[label] = _share_among_columns(total, terms, missing)
        return shares


def _share_among_columns(total: Floats, terms: Floats, missing: Flags) -> Floats:
    """Return -total / 2 by column: each that is present has its term and a share of the rest."""
    n_present = np.maximum((~missing).sum(axis=1), 1)
    rest = (total - terms.sum(axis=1)) / n_present
    return np.asarray(-(terms + np.where(missing, 0.0, rest[:, None])) / 2)


def _cached_batches(n_rows: int, width: int) -> list[slice]:
    """Return slices of the rows that each fit in the cache, at `width` cells a row."""
    size = max(_CACHED_CELLS // width, _FEWEST_BATCH_ROWS)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def _marginalise(residual: Floats, missing: Flags, precision: Floats) -> Floats:
    """Fill each gap with its conditional mean, and return log det of the gaps' precision.

    The full density there, corrected by that determinant, is the marginal density of the rest.
    """
    correction = np.zeros(len(residual))
    n_gaps = missing.sum(axis=1)
    for count in np.unique(n_gaps[n_gaps > 0]):
        rows_with_count = np.flatnonzero(n_gaps == count)
        for batch in _cached_batches(len(rows_with_count), count**2):
            rows = rows_with_count[batch]
            gap_columns = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            blocks = precision[gap_columns[:, :, None], gap_columns[:, None, :]]
            gradients = np.take_along_axis(residual[rows] @ precision, gap_columns, axis=1)
            residual[rows[:, None], gap_columns] = -np.linalg.solve(blocks, gradients[:, :, None])[
                :, :, 0
            ]
            correction[rows] = np.linalg.slogdet(blocks)[1]
    return correction


def plan_gaussian(kinds: tuple[str, ...], sample: DrawSample, shared: bool) -> list[Factor]:
    """Return one multivariate factor for the Gaussian columns, and naive factors for the rest."""
    numbers = columns_of(kinds, ["gaussian"])
    naive = plan_naive(kinds, sample, without=numbers)
    if not numbers:
        return naive
    return [Multivariate(numbers, shared=shared, variance_floor=VARIANCE_FLOOR), *naive]


@dataclass(frozen=True, eq=False)
class Discriminant:
    """log p(class) + log p(x | class) = x'Qx + l'x + k, over the Gaussian columns.

    Attributes:
        columns: The columns that make up x: names, or positions if they have none.
        quadratic: Q, [classes, d, d]. With a shared covariance it is the same for all classes.
        linear: l, [classes, d].
        constant: k, [classes].
    """

    columns: tuple[str | int, ...]
    quadratic: Floats
    linear: Floats
    constant: Floats
