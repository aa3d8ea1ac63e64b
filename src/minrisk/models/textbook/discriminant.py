"""A multivariate normal for each class, with missing cells marginalised exactly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from minrisk.base.arrays import Flags, Floats, is_in_safe_range
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.factor import DrawSample, Factor, Smoothing
from minrisk.models.kernels.normals import centred_products, square_distances
from minrisk.models.marginals import Marginals
from minrisk.models.summaries.moments import CoMoments
from minrisk.models.terms import QuadraticTerm
from minrisk.models.textbook.covariance import Standardised, estimate_normals, whitening
from minrisk.models.textbook.naive import columns_of, plan_naive
from minrisk.models.textbook.normal import VARIANCE_FLOOR, Numeric

_CACHED_CELLS = 100_000  # a run of rows with this many stays in the processor's cache
_FEW_CLASSES = 5  # with more, BLAS is faster than one pass of our own


class Multivariate(Numeric, frozen=True, tag="multivariate"):
    """The family of correlated numbers, with one covariance if `shared`, or one a class."""

    shared: bool = False
    variance_floor: Annotated[float, Meta(gt=0)] = 1e-9  # as in format 1

    def cells_per_class(self) -> int:
        return len(self.columns) ** 2

    def summarise(self, batch: Table, labels: Labels) -> CoMoments:
        x, moments = self.moments(batch, labels)
        return CoMoments.of(x, labels, moments)

    def estimate(self, statistic: CoMoments, smoothing: Smoothing) -> "MultiNormals":
        floor = self.variance_floor
        with single_threaded_blas():
            normals = estimate_normals(statistic, self.shared, smoothing.shrinkage, floor)
        return self.density_of(normals)

    def marginals(self, statistic: CoMoments, total: float) -> Marginals:
        return self.normal_spreads(statistic.singles(), total)

    def density_of(self, normals: Standardised) -> "MultiNormals":
        with single_threaded_blas():
            return MultiNormals(self, normals, *whitening(normals.covariance, self.variance_floor))


@dataclass(frozen=True, eq=False)
class MultiNormals:
    """The fitted multivariate normal of each class.

    log p = -(|white (z - mean)|^2 + log_det) / 2. A shared `white` has a first axis of 1.
    """

    factor: Multivariate
    normals: Standardised
    white: Floats
    log_det: Floats

    @cached_property
    def precision(self) -> Floats:
        return self.white.swapaxes(1, 2) @ self.white

    @cached_property
    def _whole(self) -> "MultiNormals":
        return self.factor.density_of(self.normals.whole or self.normals)

    def terms(self) -> list[QuadraticTerm]:
        normals, whole = self.normals, self._whole.terms()[0] if self.normals.whole else None
        mean, white = normals.mean * normals.spread, self.white / normals.spread
        return [QuadraticTerm(self.factor.inputs(normals.kept), normals.centre, mean, white, whole)]

    def add_to(self, batch: Table, scores: Floats) -> None:
        values = self.factor.unchecked_values(batch)
        if (x := self._kept(values)) is not values:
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
        if len(gappy := np.flatnonzero(np.isnan(logs[-1]))):
            logs[:, gappy] = self._by_column(values[gappy]).sum(axis=2)
            logs[:, gappy] -= logs[:, gappy].max(axis=0)
        scores += logs

    def by_column(self, batch: Table) -> Floats:
        return self._by_column(self.factor.values(batch))

    def covariances(self) -> Floats:
        """[classes or 1, d, d] in the units of the columns, after shrinking."""
        normals, d = self.normals.whole or self.normals, len(self.factor.columns)
        found, scale = np.zeros((len(self.white), d, d)), np.outer(normals.spread, normals.spread)
        found[:, normals.kept[:, None], normals.kept] = normals.covariance * scale
        return found

    def coefficients(self) -> tuple[Floats, Floats, Floats]:
        """Q, l and k of each class's log density x'Qx + l'x + k, in the units of the columns."""
        normals, d = self.normals, len(self.factor.columns)
        n_classes, kept = len(normals.mean), normals.kept
        precision = self.precision / normals.spread / normals.spread[:, None]
        mean = normals.centre + normals.mean * normals.spread
        quadratic, linear = np.zeros((n_classes, d, d)), np.zeros((n_classes, d))
        quadratic[:, kept[:, None], kept] = -precision / 2
        linear[:, kept] = (precision @ mean[:, :, None])[:, :, 0]
        log_det = self.log_det + np.log(2 * np.pi * normals.spread**2).sum()
        return quadratic, linear, -((linear[:, kept] * mean).sum(axis=1) + log_det) / 2

    def _by_column(self, values: Floats) -> Floats:
        normals, x = self.normals, self._kept(values)
        share_out = self._linear_shares if self.factor.shared else self._quadratic_shares
        shares = np.zeros((len(normals.mean), *values.shape))
        shares[:, :, normals.kept] = share_out((x - normals.centre) / normals.spread)
        if normals.whole:
            # A column that repeats others adds nothing only while those are present.
            repeats = values[:, np.setdiff1d(normals.whole.kept, normals.kept)]
            rows = np.isnan(x).any(axis=1) & ~np.isnan(repeats).all(axis=1)
            if rows.any():
                shares[:, rows] = self._whole._by_column(values[rows])
        return shares

    def _kept(self, x: Floats) -> Floats:
        return x if len(self.normals.kept) == x.shape[1] else x[:, self.normals.kept]

    def _linear(self, x: Floats) -> Floats:
        """Log densities under a shared covariance. Few classes come less the first, without it."""
        normals = self.normals
        centres = normals.mean @ self.white[0].T
        slopes, constants = centres @ self.white[0] / normals.spread, (centres**2).sum(axis=1) / 2
        if 1 < len(slopes) <= _FEW_CLASSES and x.flags.c_contiguous:
            slopes, constants = slopes[1:] - slopes[0], constants[0] - constants[1:]
            return centred_products(x, normals.centre, slopes, constants)
        logs = np.empty((len(slopes), len(x)))
        for rows in _runs(len(x), x.shape[1]):
            logs[:, rows] = slopes @ (x[rows] - normals.centre).T
        return np.asarray(logs - constants[:, None])

    def _quadratic(self, x: Floats) -> Floats:
        normals = self.normals
        n_classes, d = normals.mean.shape
        centres = (self.white @ normals.mean[:, :, None])[:, :, 0]
        stacked = (self.white / normals.spread).reshape(-1, d)
        distances = np.empty((n_classes, len(x)))
        for rows in _runs(len(x), n_classes * d):
            whitened = stacked @ (x[rows] - normals.centre).T
            square_distances(whitened.reshape(n_classes, d, -1), centres, distances[:, rows])
        return np.asarray(-(distances + self.log_det[:, None]) / 2)

    def _linear_shares(self, z: Floats) -> Floats:
        """`_quadratic_shares` less what all classes have in common, which drowns a far row."""
        missing, white, precision = np.isnan(z), self.white[0], self.precision[0]
        filled = np.where(missing, 0.0, z)
        _marginalise(filled, missing, precision)
        pull, whitened = filled @ precision, filled @ white.T
        shares = np.empty((len(self.normals.mean), *z.shape))
        for label, mean in enumerate(self.normals.mean):
            centre = np.where(missing, 0.0, mean)
            _marginalise(centre, missing, precision)
            terms = ((centre - filled) * (centre @ precision) - centre * pull) * ~missing
            target = centre @ white.T
            total = (target * (target - 2 * whitened)).sum(axis=1)
            shares[label] = _shared_out(total, terms, missing)
        return shares

    def _quadratic_shares(self, z: Floats) -> Floats:
        """Each column's share of each class's log density, [classes, n, d].

        Column j gets -(r_j (P r)_j + log variance_j) / 2 for the residual r and precision P,
        and the columns that are present share the rest of the determinant evenly.
        """
        missing = np.isnan(z)
        shares = np.empty((len(self.normals.mean), *z.shape))
        for label, mean in enumerate(self.normals.mean):
            own = label % len(self.white)
            residual = np.where(missing, 0.0, z - mean)
            log_det = self.log_det[own] + _marginalise(residual, missing, self.precision[own])
            variance = self.normals.covariance[own].diagonal()
            log_variance = np.log(np.maximum(variance, self.factor.variance_floor)) * ~missing
            terms = residual * (residual @ self.precision[own]) * ~missing + log_variance
            # Through `white`, the total keeps digits that a near-singular precision would lose.
            total = ((residual @ self.white[own].T) ** 2).sum(axis=1) + log_det
            shares[label] = _shared_out(total, terms, missing)
        return shares


def _shared_out(total: Floats, terms: Floats, missing: Flags) -> Floats:
    """-total / 2 by column: each that is present has its term, and an even share of the rest."""
    rest = (total - terms.sum(axis=1)) / np.maximum((~missing).sum(axis=1), 1)
    return np.asarray(-(terms + rest[:, None] * ~missing) / 2)


def _runs(n_rows: int, width: int) -> list[slice]:
    size = max(_CACHED_CELLS // width, 128)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def _marginalise(residual: Floats, missing: Flags, precision: Floats) -> Floats:
    """Fill each gap with its conditional mean, and return log det of the gaps' precision.

    The full density there, corrected by that determinant, is the marginal density of the rest.
    """
    correction, gaps = np.zeros(len(residual)), missing.sum(axis=1)
    for count in np.unique(gaps[gaps > 0]):
        alike = np.flatnonzero(gaps == count)
        for run in _runs(len(alike), count**2):
            rows = alike[run]
            holes = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            blocks = precision[holes[:, :, None], holes[:, None, :]]
            pull = np.take_along_axis(residual[rows] @ precision, holes, axis=1)
            residual[rows[:, None], holes] = -np.linalg.solve(blocks, pull[:, :, None])[:, :, 0]
            correction[rows] = np.linalg.slogdet(blocks)[1]
    return correction


def plan_gaussian(kinds: tuple[str, ...], sample: DrawSample, shared: bool) -> list[Factor]:
    numbers = columns_of(kinds, ["gaussian"])
    block: list[Factor] = [Multivariate(numbers, None, shared, VARIANCE_FLOOR)] if numbers else []
    return block + plan_naive(kinds, sample, without=numbers)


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
