"""The terms of blocks: mixtures over many columns' features, estimated from summed moments."""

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

# These two only guard against rounding, and are part of the model file's format. The first is the
# floor of a normal component's log odds against the likeliest one, in nats.
_MIN_LOG_COMPONENT_ODDS = -70.0
# This variance keeps a covariance positive definite.
_JITTER = 1e-6


def nearest_centre(z: Array, centres: Array) -> Integers:
    """Return which of centres[k, features] is nearest to each of z[rows, features], [rows]."""
    # This is half of the squared distance, less what is the same for all centres.
    distances = (centres**2).sum(axis=1) / 2 - z @ centres.T
    return np.asarray(distances.argmin(axis=1))


def _component_moments(
    z: Array, components: Integers, weights: Floats, n_components: int
) -> Floats:
    """Return each component's weighted products of (z, 1), [components, p + 1, p + 1].

    Raw products of z[rows, p] are safe in double precision, as features are centred and bounded.
    """
    sizes = np.bincount(components, minlength=n_components)
    stops = np.cumsum(sizes)
    starts = stops - sizes
    rows = gather_parts(np.ascontiguousarray(z, float), components, weights, starts)
    moments = np.zeros((n_components, rows.shape[1], rows.shape[1]))
    for component in np.flatnonzero(sizes):
        members = rows[starts[component] : stops[component]]
        moments[component] = members.T @ members
    return moments


@dataclass(frozen=True, eq=False)
class Mixture:
    """A fitted block over p features: normals with one covariance, or Student-t's with their own.

    Attributes:
        shared: Whether the components are normals that share a covariance.
        owners: Each component's class, [components].
        prior: The classes' shares of the rows, [classes].
        means: The components' means, [components, p].
        whitening: The inverse Cholesky factor of each covariance, [components or 1, p, p].
        log_weights: The log of each component's rows over its root determinant, [components].
        tuning: The smoothing.
    """

    shared: bool
    owners: Integers
    prior: Floats
    means: Floats
    whitening: Floats
    log_weights: Floats
    tuning: Tuning

    @classmethod
    def of(cls, moments: Floats, shared: bool, tuning: Tuning) -> "Mixture":
        """Estimate a mixture from moments[classes, components, p + 1, p + 1].

        Each covariance is shrunk toward the pooled one, and that toward its diagonal, by p rows.
        """
        class_totals = moments[:, :, -1, -1].sum(axis=1)
        owners, components = np.nonzero(moments[:, :, -1, -1] > 0)
        moments = moments[owners, components]
        p = moments.shape[1] - 1
        sizes = moments[:, -1, -1]
        sums = moments[:, -1, :-1]
        means = sums / sizes[:, None]
        scatters = moments[:, :-1, :-1] - sums[:, :, None] * means[:, None, :]

        pooled = scatters.sum(axis=0) / sizes.sum()
        shrinkage = p / (sizes.sum() + p)
        mean_squares = moments.sum(axis=0).diagonal()[:-1] / sizes.sum()
        ridge = shrinkage * pooled.diagonal() + tuning.ridge * mean_squares + tuning.least_variance
        pooled = (1 - shrinkage) * pooled + np.diag(ridge)
        if shared:
            covariances = pooled[None]
        else:
            covariances = (scatters + p * pooled) / (sizes + p)[:, None, None]

        cholesky = np.linalg.cholesky(covariances + _JITTER * np.eye(p))
        log_root_determinants = np.log(cholesky.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return cls(
            shared=shared,
            owners=owners.copy(),
            prior=class_totals / class_totals.sum(),
            means=means,
            whitening=lower_inverses(cholesky),
            log_weights=np.log(sizes) - log_root_determinants,
            tuning=tuning,
        )

    def evidence(self, z: Array) -> Floats:
        """Return the squashed log(p(class | z) / p(class)) for z[p, rows], [classes, rows]."""
        odds = self._normal_odds(z) if self.shared else self._student_odds(z)
        posterior = (odds / odds.sum(axis=0)).astype(z.dtype, copy=False)
        return self._squashed_log(posterior) - self._squashed_log_prior[:, None]

    def evidence_of_row(self, z: Floats, weight: float) -> list[float]:
        """Return `weight` times the `evidence` for z[p], in a third of its calls of NumPy."""
        if self.shared:
            logs = self._slopes.dot(z) + self._intercepts
            component_odds = np.exp(np.maximum(logs - max(logs.tolist()), _MIN_LOG_COMPONENT_ODDS))
        else:
            deviations = self.whitening @ z - self._whitened_means
            bases = (np.vecdot(deviations, deviations) + self.tuning.freedom) * self._scales
            ratios = min(bases.tolist()) / bases
            component_odds = np.maximum(ratios, LEAST_PART ** (1 / self._power)) ** self._power
        odds = np.bincount(self.owners, component_odds, len(self.prior)).tolist()
        total = sum(odds)
        squash = self.tuning.squash
        evidence = []
        for class_odds, squashed_log_prior in zip(odds, self._squashed_log_prior.tolist()):
            log_posterior = log(max(class_odds / total, self.tuning.least_odds))
            squashed = -squash * log(1 - log_posterior / squash)
            evidence.append(weight * (squashed - squashed_log_prior))
        return evidence

    def term(
        self, axes: tuple[Axis, ...], values: tuple[tuple[float, ...], ...], weight: float
    ) -> MixtureTerm:
        """Return the mixture as a plain term, given each feature's axis and value of each code."""
        return MixtureTerm(
            axes=axes,
            values=values,
            owners=self.owners,
            mean=self.means,
            whitening=self.whitening,
            log_weight=self.log_weights,
            freedom=None if self.shared else self.tuning.freedom,
            least_part=np.exp(_MIN_LOG_COMPONENT_ODDS) if self.shared else LEAST_PART,
            least_odds=self.tuning.least_odds,
            squash=self.tuning.squash,
            shares=self.prior,
            weight=weight,
        )

    def _normal_odds(self, z: Array) -> Array:
        """Return the classes' odds [classes, rows] under a shared covariance, in z's precision."""
        logs = self._slopes.astype(z.dtype) @ z
        logs += self._intercepts[:, None]
        component_odds = np.exp(np.maximum(logs - logs.max(axis=0), _MIN_LOG_COMPONENT_ODDS))
        membership = (self.owners == np.arange(len(self.prior))[:, None]).astype(z.dtype)
        return np.asarray(membership @ component_odds)

    def _student_odds(self, z: Array) -> Floats:
        """Return the classes' odds [classes, rows] under the Student-t components."""
        tiles, centres = self._tiles
        distances = part_distances(np.ascontiguousarray(z, float), tiles, centres)
        odds = np.zeros((len(self.prior), z.shape[1]))
        add_student_odds(
            distances, self.tuning.freedom, self._scales, self._power, self.owners, odds
        )
        return odds

    def _squashed_log(self, probabilities: Array) -> Floats:
        """Return the probabilities' logs, drawn in as `Tuning.squash` describes."""
        logs = np.log(np.maximum(probabilities, self.tuning.least_odds))
        return np.asarray(-self.tuning.squash * np.log(1 - logs / self.tuning.squash))

    @cached_property
    def _squashed_log_prior(self) -> Floats:
        """Return the squashed log of the prior, [classes]."""
        return self._squashed_log(self.prior)

    @cached_property
    def _whitened_means(self) -> Floats:
        """Return each component's mean after its whitening, [components, p]."""
        return np.asarray((self.whitening @ self.means[:, :, None])[:, :, 0])

    @cached_property
    def _slopes(self) -> Floats:
        """Return the slopes of the normals' linear discriminants, [components, p]."""
        return np.asarray(self._whitened_means @ self.whitening[0])

    @cached_property
    def _intercepts(self) -> Floats:
        """Return the intercepts of the normals' linear discriminants, [components]."""
        return np.asarray(self.log_weights - (self._whitened_means**2).sum(axis=1) / 2)

    @cached_property
    def _power(self) -> int:
        """Return the power in a Student-t's odds, (scale * (freedom + distance))^-power."""
        return int(self.tuning.freedom + self.means.shape[1]) // 2

    @cached_property
    def _scales(self) -> Floats:
        """Return the scales in those odds, which carry the components' weights, [components]."""
        return np.asarray(np.exp((self.log_weights.max() - self.log_weights) / self._power))

    @cached_property
    def _tiles(self) -> tuple[Floats, Floats]:
        """Return the whitening and the whitened means in the kernel's layout."""
        return tiled(self.whitening, self._whitened_means)


class Feature(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One input of the blocks.

    Attributes:
        column: The position in the coding of the column that it reads.
        values: A centred value for each code. Exactly 0 means that the code says nothing.
    """

    column: int
    values: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class FeatureIndex:
    """The features as the flat arrays that the kernel looks up.

    Attributes:
        columns: Each feature's position in the coding, [features].
        offsets: Where each feature's values start in the table, [features + 1].
        table: All features' values, end to end.
    """

    columns: Integers
    offsets: Integers
    table: Array

    @classmethod
    def of(cls, features: Sequence[Feature], dtype: type = np.float64) -> "FeatureIndex":
        """Return the index of these features, with values of that type."""
        columns = np.array([feature.column for feature in features], np.int64)
        table: Array = np.array([value for each in features for value in each.values], dtype)
        offsets = offsets_of([len(feature.values) for feature in features])
        return cls(columns=columns, offsets=offsets, table=table)

    def values(self, codes: Integers) -> Array:
        """Return the features [features, rows] of codes[columns, rows]."""
        # The kernel only copies, so float32 can pass as the int32 that it is compiled for anyway.
        bits = self.table.view(np.int32) if self.table.dtype == np.float32 else self.table
        return translate_codes(codes[self.columns], self.offsets, bits).view(self.table.dtype)


def known_share(z: Array) -> Array:
    """Return the share of z[features, rows] that each row has, which scales a block's evidence."""
    n_known = (z != 0).view(np.uint8).sum(axis=0, dtype=np.uint16)
    return np.asarray(n_known / len(z))


class Block(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """The plan of a mixture. A row is counted in the component of its class's nearest centre.

    Attributes:
        width: How many of the first features it reads.
        shared: Whether all components share one covariance.
        centres: The classes with their centres. A class without any, such as one that arrives
            later, has a single component.
        weight: The weight of its evidence.
    """

    width: int
    shared: bool
    centres: tuple[tuple[Label, tuple[tuple[float, ...], ...]], ...]
    weight: float

    def __post_init__(self) -> None:
        """Refuse the fields of a damaged model file."""
        widths = {len(centre) for _, centres in self.centres for centre in centres}
        if self.width < 1 or widths - {self.width}:
            raise ValueError("a block's centres do not fit its features")

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """Return the shape of one class's moments: (components, width + 1, width + 1)."""
        components = max((len(centres) for _, centres in self.centres), default=1)
        return max(components, 1), self.width + 1, self.width + 1

    @cached_property
    def _centres(self) -> dict[Label, Floats]:
        """Return the centres [components, width] of each class that has some."""
        return {label: np.array(centres) for label, centres in self.centres if centres}

    def moments(self, z: Floats, labels: Labels) -> Floats:
        """Return the `class_moments` of the first `width` features of z[rows, features]."""
        return class_moments(z[:, : self.width], labels, self._centres, self.shape[0])


def class_moments(
    z: Array, labels: Labels, centres: dict[Label, Array], max_components: int
) -> Floats:
    """Return the summed products of (z, 1) for z[rows, p], [classes, components, p + 1, p + 1]."""
    components = labels.codes.astype(np.int64) * max_components
    for code, label in enumerate(labels.classes):
        if label in centres:
            rows = np.flatnonzero(labels.codes == code)
            components[rows] += nearest_centre(z[rows], centres[label])
    moments = _component_moments(z, components, labels.weights, labels.n_classes * max_components)
    return moments.reshape(labels.n_classes, max_components, *moments.shape[1:])
