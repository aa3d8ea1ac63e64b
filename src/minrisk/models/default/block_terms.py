"""Gaussian blocks: the features that they see, and the parts that their rows are counted in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, offsets_of
from minrisk.data.kernels.codes import translate_codes
from minrisk.data.tables.labels import Label, Labels
from minrisk.models.default.hyperparameters import Tuning
from minrisk.models.kernels.mixture_components import (
    LEAST_PART,
    add_student_odds,
    gather_parts,
    lower_inverses,
    part_distances,
    tiled,
)
from minrisk.models.terms import Axis, MixtureTerm

# These two only guard against rounding, and are part of the model file's format.
_LEAST_LOG_PART = -70.0  # a normal part's log odds against the likeliest
_JITTER = 1e-6  # keeps a covariance positive definite


def nearest_centre(z: Array, centres: Array) -> Integers:
    """The centre[k, p] that is nearest to each of z[n, p]."""
    return np.asarray(((centres**2).sum(axis=1) / 2 - z @ centres.T).argmin(axis=1))


def part_moments(z: Array, parts: Integers, weights: Floats, count: int) -> Floats:
    """[count, p + 1, p + 1]: each part's weighted products of (z, 1).

    Raw products are safe here, in double precision, as the features are centred and bounded.
    """
    sizes = np.bincount(parts, minlength=count)
    ends = np.cumsum(sizes)
    rows = gather_parts(np.ascontiguousarray(z, float), parts, weights, ends - sizes)
    moments = np.zeros((count, rows.shape[1], rows.shape[1]))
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
    tuning: Tuning

    @classmethod
    def of(cls, moments: Floats, shared: bool, tuning: Tuning) -> "Mixture":
        """Estimate from moments[classes, parts, p + 1, p + 1], shrinking toward the pooled one."""
        totals = moments[:, :, -1, -1].sum(axis=1)
        owners, parts = np.nonzero(moments[:, :, -1, -1] > 0)
        moments = moments[owners, parts]
        rows, sums, p = moments[:, -1, -1], moments[:, -1, :-1], moments.shape[1] - 1
        mean = sums / rows[:, None]
        scatter = moments[:, :-1, :-1] - sums[:, :, None] * mean[:, None, :]
        pooled, doubt = scatter.sum(axis=0) / rows.sum(), p / (rows.sum() + p)
        spread = moments.sum(axis=0).diagonal()[:-1] / rows.sum()
        ridge = doubt * pooled.diagonal() + tuning.ridge * spread + tuning.least_variance
        pooled = (1 - doubt) * pooled + np.diag(ridge)
        covariance = pooled[None] if shared else (scatter + p * pooled) / (rows + p)[:, None, None]
        lower = np.linalg.cholesky(covariance + _JITTER * np.eye(p))
        log_weight = np.log(rows) - np.log(lower.diagonal(axis1=1, axis2=2)).sum(axis=1)
        shares = totals / totals.sum()
        return cls(shared, owners.copy(), shares, mean, lower_inverses(lower), log_weight, tuning)

    def evidence(self, z: Array) -> Floats:
        """The squashed log(p(class | z) / p(class)), [classes, n], for features z[p, n]."""
        odds = np.zeros((len(self.shares), z.shape[1]), z.dtype if self.shared else float)
        if self.shared:
            logs = self._linear(z)
            members = (self.owners == np.arange(len(odds))[:, None]).astype(z.dtype)
            odds += members @ np.exp(np.maximum(logs - logs.max(axis=0), _LEAST_LOG_PART))
        else:
            add_student_odds(
                self._distances(z), self.tuning.freedom, self._scale, self._power, self.owners, odds
            )
        return (
            self._squashed((odds / odds.sum(axis=0)).astype(z.dtype, copy=False))
            - self._usual[:, None]
        )

    def evidence_of_row(self, z: Floats, weight: float) -> list[float]:
        """`weight` times the `evidence` for z[p], in a third of its calls of NumPy."""
        if self.shared:
            logs = self._slopes.dot(z) + self._intercepts
            parts = np.exp(np.maximum(logs - max(logs.tolist()), _LEAST_LOG_PART))
        else:
            away = self.white @ z - self._centres
            remoteness = (np.vecdot(away, away) + self.tuning.freedom) * self._scale
            closeness = min(remoteness.tolist()) / remoteness
            parts = np.maximum(closeness, LEAST_PART ** (1 / self._power)) ** self._power
        odds = np.bincount(self.owners, parts, len(self.shares)).tolist()
        total, least, squash = sum(odds), self.tuning.least_odds, self.tuning.squash
        return [
            -weight * (squash * log(1 - log(max(own / total, least)) / squash) + usual)
            for own, usual in zip(odds, self._usual.tolist())
        ]

    @cached_property
    def _usual(self) -> Floats:
        return self._squashed(self.shares)

    def _squashed(self, probabilities: Array) -> Floats:
        logs = np.log(np.maximum(probabilities, self.tuning.least_odds))
        return np.asarray(-self.tuning.squash * np.log(1 - logs / self.tuning.squash))

    def term(
        self, axes: tuple[Axis, ...], values: tuple[tuple[float, ...], ...], weight: float
    ) -> MixtureTerm:
        tuning, parts = self.tuning, (self.owners, self.mean, self.white, self.log_weight)
        freedom = None if self.shared else tuning.freedom
        least = np.exp(_LEAST_LOG_PART) if self.shared else LEAST_PART
        limits = tuning.least_odds, tuning.squash
        return MixtureTerm(axes, values, *parts, freedom, least, *limits, self.shares, weight)

    @cached_property
    def _centres(self) -> Floats:
        return np.asarray((self.white @ self.mean[:, :, None])[:, :, 0])

    @cached_property
    def _power(self) -> int:
        """A part's weighted density is (scale * (freedom + distance))^-power."""
        return int(self.tuning.freedom + self.mean.shape[1]) // 2

    @cached_property
    def _scale(self) -> Floats:
        return np.asarray(np.exp((self.log_weight.max() - self.log_weight) / self._power))

    @cached_property
    def _slopes(self) -> Floats:
        return np.asarray(self._centres @ self.white[0])

    @cached_property
    def _intercepts(self) -> Floats:
        return np.asarray(self.log_weight - (self._centres**2).sum(axis=1) / 2)

    def _linear(self, z: Array) -> Array:
        """Each part's weighted log density under the shared covariance, less what all share."""
        logs = self._slopes.astype(z.dtype) @ z
        logs += self._intercepts[:, None]
        return np.asarray(logs)

    @cached_property
    def _tiles(self) -> tuple[Floats, Floats]:
        return tiled(self.white, self._centres)

    def _distances(self, z: Array) -> Floats:
        return part_distances(np.ascontiguousarray(z, float), *self._tiles)


class Feature(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A centred value for each code of a column. Exactly 0 means that the code says nothing."""

    column: int
    values: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class FeatureIndex:
    columns: Integers
    offsets: Integers
    table: Array

    @classmethod
    def of(cls, features: Sequence[Feature], dtype: type = np.float64) -> "FeatureIndex":
        columns = np.array([feature.column for feature in features], np.int64)
        table: Array = np.array([value for each in features for value in each.values], dtype)
        return cls(columns, offsets_of([len(feature.values) for feature in features]), table)

    def values(self, codes: Integers) -> Array:
        """[features, n]"""
        # As the integers that the kernel is compiled for anyway.
        bits = self.table.view(np.int32) if self.table.dtype == np.float32 else self.table
        return translate_codes(codes[self.columns], self.offsets, bits).view(self.table.dtype)


def known_share(z: Array) -> Array:
    """A block's evidence counts by the share of its features that a row has."""
    return np.asarray((z != 0).view(np.uint8).sum(axis=0, dtype=np.uint16) / len(z))


class Block(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """A mixture over the first `width` features. A row counts in its class's nearest centre.

    A class without centres, such as one that arrives later, has a single part.
    """

    width: int
    shared: bool
    centres: tuple[tuple[Label, tuple[tuple[float, ...], ...]], ...]
    weight: float

    def __post_init__(self) -> None:
        shapes = {len(centre) for _, centres in self.centres for centre in centres}
        if self.width < 1 or shapes - {self.width}:
            raise ValueError("a block's centres do not fit its features")

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """Of one class's moments."""
        parts = max((len(centres) for _, centres in self.centres), default=1)
        return max(parts, 1), self.width + 1, self.width + 1

    @cached_property
    def _centres(self) -> dict[Label, Floats]:
        return {label: np.array(centres) for label, centres in self.centres if centres}

    def moments(self, z: Floats, labels: Labels) -> Floats:
        """[classes, parts, width + 1, width + 1] for features z[n, at least width]."""
        return class_moments(z[:, : self.width], labels, self._centres, self.shape[0])


def class_moments(z: Array, labels: Labels, centres: dict[Label, Array], most: int) -> Floats:
    parts = labels.codes.astype(np.int64) * most
    for code, label in enumerate(labels.classes):
        if label in centres:
            rows = np.flatnonzero(labels.codes == code)
            parts[rows] += nearest_centre(z[rows], centres[label])
    moments = part_moments(z, parts, labels.weights, labels.n_classes * most)
    return moments.reshape(labels.n_classes, most, *moments.shape[1:])
