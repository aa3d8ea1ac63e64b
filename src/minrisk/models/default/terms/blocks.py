"""Gaussian blocks: the features that they see, and the parts that their rows are counted in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, offsets_of
from minrisk.data.kernels.codes import translate_codes
from minrisk.data.tables.labels import Label, Labels
from minrisk.models.default.terms.mixture import nearest, part_moments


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
            parts[rows] += nearest(z[rows], centres[label])
    moments = part_moments(z, parts, labels.weights, labels.n_classes * most)
    return moments.reshape(labels.n_classes, most, *moments.shape[1:])
