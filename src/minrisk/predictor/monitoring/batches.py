"""Know a batch of rows again, whatever its order and format, without keeping any of them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.groups import hash_texts
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Columns, Table
from minrisk.predictor.monitoring.fingerprint import Fingerprint, row_hashes

# A digest is short, so that many batches have the same one, and slow, so that guessing is.
_DIGEST_BYTES, _DIGEST_ROUNDS = 4, 10_000
_MOST_KEPT_HASHES = 100_000
_MOST_CHANCE_ROWS = 20  # a larger batch is never taken to equal another by chance
_LEAST_SHARE_OF_NEW, _LEAST_SHARE_OF_OLD = 0.1, 0.5


class Batch(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Rows that a model has counted.

    Attributes:
        rows: How many they were.
        digest: Of all their features, weights and labels, in any order.
        fingerprint: Recognises many of them among other rows. A small batch has none.
        overlaps: The digests of other batches that were found to share rows with this one.
    """

    rows: Annotated[int, msgspec.Meta(ge=0, le=2**53)]
    digest: int
    fingerprint: Fingerprint | None = None
    overlaps: tuple[int, ...] = ()

    def shares_rows_with(self, other: "Batch") -> bool:
        """Return whether the two are known to have rows in common."""
        is_equal = (self.rows, self.digest) == (other.rows, other.digest)
        return is_equal or self.digest in other.overlaps or other.digest in self.overlaps


def digest_of(content: bytes) -> int:
    """Return a short hash from which the content cannot be worked out."""
    key = hashlib.pbkdf2_hmac("sha256", content, b"minrisk batch", _DIGEST_ROUNDS, _DIGEST_BYTES)
    return int.from_bytes(key)


@dataclass(frozen=True, eq=False)
class BatchScan:
    """What a pass over a batch has seen. The scans of its parts merge in any order.

    Attributes:
        total: The sum of the labelled rows' hashes.
        lowest: The lowest hashes of the rows' features, ascending: a sample that keeps copies.
        found: For each earlier batch, which hashes of its fingerprint have occurred.
    """

    rows: int
    total: int
    lowest: Array
    found: tuple[Flags, ...]

    @classmethod
    def of(
        cls, table: Table, labels: Labels, columns: Columns, earlier: Sequence[Batch] = ()
    ) -> "BatchScan":
        """Scan these columns of one part. A row of weight zero is no row."""
        contents = row_hashes(table, columns)
        if labels.given_weights is not None:  # counts of the same cells differ by their weights
            weights = Table([labels.given_weights], table.n_rows)
            contents = contents + scramble(row_hashes(weights, (0,)))
        by_class = hash_texts([label_of(label) for label in labels.classes])
        counted = labels.weights > 0
        total = int(scramble(contents + by_class[labels.codes])[counted].sum())
        contents = contents[counted]
        found = Fingerprint.found_among([each.fingerprint for each in earlier], contents)
        return cls(len(contents), total, np.sort(contents)[:_MOST_KEPT_HASHES], tuple(found))

    def merge(self, other: "BatchScan") -> "BatchScan":
        """Return the scan of both parts."""
        return BatchScan(
            rows=self.rows + other.rows,
            total=(self.total + other.total) % 2**64,
            lowest=np.sort(np.append(self.lowest, other.lowest))[:_MOST_KEPT_HASHES],
            found=tuple(map(np.logical_or, self.found, other.found)),
        )

    def batch(self, whole_rows: int | None = None) -> Batch:
        """Return the batch of these rows, or of the `whole_rows` that they were drawn from."""
        rows = whole_rows or self.rows
        fingerprint = Fingerprint.of_hashes(self.lowest, self.rows, rows)
        is_telling = fingerprint.seen_rows(len(fingerprint.hashes), rows) > 0
        digest = digest_of(self.total.to_bytes(8))
        return Batch(rows, digest, fingerprint if is_telling else None)

    def coincidence(self) -> float:
        """Return the chance that two of these rows have equal features."""
        counts = np.unique(self.lowest, return_counts=True)[1].astype(np.float64)
        return float(counts @ (counts - 1)) / max(len(self.lowest) * (self.rows - 1), 1)

    def overlapping(self, earlier: Sequence[Batch]) -> list[tuple[Batch, float]]:
        """Return each earlier batch that clearly has many of these rows, and about how many."""
        overlaps = []
        for batch, found in zip(earlier, self.found, strict=True):
            if batch.fingerprint:
                seen = batch.fingerprint.seen_rows(int(found.sum()), self.rows)
                if seen >= min(_LEAST_SHARE_OF_NEW * self.rows, _LEAST_SHARE_OF_OLD * batch.rows):
                    overlaps.append((batch, min(seen, self.rows)))
        return overlaps


def chance_of_equal(rows: int, coincidence: float) -> float:
    """Return about the most that the chance can be that two batches of new rows are equal."""
    return math.factorial(rows) * coincidence**rows if rows <= _MOST_CHANCE_ROWS else 0.0
