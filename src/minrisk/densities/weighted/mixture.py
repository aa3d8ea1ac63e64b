"""Normals over a block of features: one covariance for all classes, or Student-t parts in each."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Array, Floats, Integers, ratio
from minrisk.kernels.blocks import square_distances

_FREEDOM = 10
_RIDGE = 0.002
# A log posterior L becomes -s log(1 - L / s): the same near 0, but a far tail is not believed.
_SQUASH = 3.0
_CACHED_CELLS = 100_000


def nearest(z: Array, centres: Array) -> Integers:
    """The centre[k, p] that is nearest to each of z[n, p]."""
    return np.asarray(((centres**2).sum(axis=1) / 2 - z @ centres.T).argmin(axis=1))


def part_moments(z: Array, parts: Integers, weights: Floats, count: int) -> Floats:
    """[count, p + 1, p + 1]: each part's weighted products of (z, 1).

    Raw products are safe here, as the features are centred and bounded.
    """
    order = np.argsort(parts.astype(np.uint16 if count < 1 << 16 else np.int64), kind="stable")
    rows = np.empty((len(z), z.shape[1] + 1), z.dtype)
    rows[:, :-1], rows[:, -1] = z[order], 1
    rows *= np.sqrt(weights[order, None]).astype(z.dtype)
    moments = np.zeros((count, rows.shape[1], rows.shape[1]))
    sizes = np.bincount(parts, minlength=count)
    ends = np.cumsum(sizes)
    for part in np.flatnonzero(sizes):
        block = rows[ends[part] - sizes[part] : ends[part]]
        moments[part] = block.T @ block
    return moments


@dataclass(frozen=True, eq=False)
class Mixture:
    """Part k belongs to class `owners[k]`. With a shared covariance, `white` has one entry."""

    shared: bool
    owners: Integers
    shares: Floats
    mean: Floats
    white: Floats
    log_weight: Floats

    @classmethod
    def of(cls, moments: Floats, shared: bool) -> "Mixture":
        """Estimate from moments[classes, parts, p + 1, p + 1], shrinking toward the pooled one."""
        totals = moments[:, :, -1, -1].sum(axis=1)
        owners, parts = np.nonzero(moments[:, :, -1, -1] > 0)
        moments = moments[owners, parts]
        rows, sums, p = moments[:, -1, -1], moments[:, -1, :-1], moments.shape[1] - 1
        mean = sums / rows[:, None]
        scatter = moments[:, :-1, :-1] - sums[:, :, None] * mean[:, None, :]
        pooled, doubt = scatter.sum(axis=0) / rows.sum(), p / (rows.sum() + p)
        spread = moments.sum(axis=0).diagonal()[:-1] / rows.sum()
        pooled = (1 - doubt) * pooled + np.diag(doubt * pooled.diagonal() + _RIDGE * spread + 1e-4)
        covariance = pooled[None] if shared else (scatter + p * pooled) / (rows + p)[:, None, None]
        lower = np.linalg.cholesky(covariance)
        log_weight = np.log(rows) - np.log(lower.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return cls(shared, owners, totals / totals.sum(), mean, np.linalg.inv(lower), log_weight)

    def evidence(self, z: Array) -> Floats:
        """The squashed log(p(class | z) / p(class)), [classes, n], for features z[p, n]."""
        present, starts = np.unique(self.owners, return_index=True)
        by_class = np.add.reduceat(self._odds(z), starts, axis=0)
        logs = np.log(np.maximum(by_class / by_class.sum(axis=0), 1e-30))
        evidence = np.zeros((len(self.shares), z.shape[1]))
        evidence[present] = _squashed(logs) - _squashed(np.log(self.shares[present, None]))
        return evidence

    def pulls(self, z: Floats) -> Floats:
        """[classes, p, n]: each feature's term in log p(z | class) - log p(0 | class).

        That is -z_j (P (z - 2 mean))_j / 2 for the precision P of the class's likeliest part.
        """
        odds, pulls = self._odds(z), np.zeros((len(self.shares), *z.shape))
        for label in np.unique(self.owners):
            own = np.flatnonzero(self.owners == label)
            best = own[odds[own].argmax(axis=0)]
            for part in np.unique(best):
                rows, white = best == part, self.white[0 if self.shared else part]
                near = z[:, rows]
                pulls[label][:, rows] = (
                    -near * (white.T @ (white @ (near - 2 * self.mean[part, :, None]))) / 2
                )
        return pulls

    def _odds(self, z: Array) -> Array:
        """Each part's weighted density, relative to the row's highest: [parts, n]."""
        centres = (self.white @ self.mean[:, :, None])[:, :, 0].astype(z.dtype)
        if self.shared:
            logs = (centres @ self.white[0]).astype(z.dtype) @ z
            logs += (self.log_weight - (centres**2).sum(axis=1) / 2)[:, None]
            return np.asarray(np.exp(logs - logs.max(axis=0)))
        parts, p = centres.shape
        power = (_FREEDOM + p) // 2
        stacked = self.white.reshape(-1, p).astype(z.dtype)
        scale = np.exp((self.log_weight.max() - self.log_weight) / power).astype(z.dtype)[:, None]
        odds = np.empty((parts, z.shape[1]), z.dtype)
        step = max(_CACHED_CELLS // (parts * p), 64)
        for start in range(0, z.shape[1], step):
            whitened = stacked @ z[:, start : start + step]
            square_distances(whitened.reshape(parts, p, -1), centres, odds[:, start : start + step])
        odds += _FREEDOM
        odds *= scale
        # The density is (freedom + distance)^-power. Under the floor it would be a slow denormal.
        closeness = np.maximum(odds.min(axis=0) / odds, z.dtype.type(1e-32 ** (1 / power)))
        return _whole_power(closeness, power)


def _squashed(logs: Array) -> Array:
    return np.asarray(-_SQUASH * np.log(1 - logs / _SQUASH))


def _whole_power(base: Array, power: int) -> Array:
    """By squaring, which is many times faster than np.power."""
    result = base.copy()
    for bit in bin(power)[3:]:
        result *= result
        if bit == "1":
            result *= base
    return result


def share_out(evidence: Floats, pulls: Floats, known: Array) -> Floats:
    """Split evidence[classes, n] over the features, as [classes, p, n].

    The pulls are scaled down to the evidence's size. What is left goes by their sizes, or evenly
    to the known features if they are all zero.
    """
    pulls = pulls - pulls.mean(axis=0)
    centred = evidence - evidence.mean(axis=0)
    total = pulls.sum(axis=1)
    scale = np.minimum(ratio(np.abs(centred).sum(axis=0), np.abs(total).sum(axis=0), 1.0), 1.0)
    sizes = np.abs(pulls).sum(axis=0)
    parts = ratio(sizes, sizes.sum(axis=0), otherwise=ratio(known, known.sum(axis=0)))
    return np.asarray(pulls * scale + (evidence - total * scale)[:, None] * parts)
