"""Recognise the training table, or a later batch, again from a few short hashes of its rows.

A fingerprint also finds where in a table the training rows lie, so that they can be left out.
It cannot tell of any one row whether it was trained on, which keeps the rows private.
But its hashes match far more often along a stretch of training rows than elsewhere, as in a log to
which the new months were added. That stretch is found as the one of most likelihood.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.groups import hash_texts
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.sample import columns_by_name, hash_cells
from minrisk.data.tables.table import Column, Columns, Strings, Table

# A fingerprint has at most this many hashes, which measure an overlap to within about 3 points.
_MOST_HASHES = 300
# A hash has only this many bits more than it takes to number the rows. A great many possible rows
# share each hash, and no row can be worked out from it.
_SPARE_BITS = 4
_CHECKSUM_BITS = 32
# A table counts as the training table if this share of its rows was trained on.
_LEAST_SEEN_SHARE = 0.1
# The relative error that the estimated chance of a match may have.
_CHANCE_ERROR = 0.2
# More matches than chance gives are clear from this many standard deviations on.
_Z_THRESHOLD = 4.0
# Even a small table has rows without a hash, such as those that have an equal one.
_HIGHEST_MATCH_RATE = 0.9

# A digest is short, so that many batches have the same one, and slow, so that guessing is.
_DIGEST_BYTES = 4
_DIGEST_ROUNDS = 10_000
# A scan keeps at most this many hashes, which bounds its memory.
_MOST_KEPT_HASHES = 100_000
# A batch of more rows is never taken to equal another by chance.
_MOST_CHANCE_ROWS = 20
# Two batches overlap if the common rows are this share of the new one, or this of the old one.
_LEAST_SHARE_OF_NEW = 0.1
_LEAST_SHARE_OF_OLD = 0.5
# Rows were copied if this many times more have one number of copies than chance can give.
_COPY_EXCESS = 2.0
# A count of rows is taken to be higher by this many, as one of 0 may come from a mean of 3.
_COUNT_ALLOWANCE = 3

# About the chance of finding a stretch in a table of new rows, which only costs some of them.
_FALSE_STRETCH_CHANCE = 0.001
# Training rows may lie beyond the outermost matches, so the stretch is widened at each end by this
# many mean gaps between matches. It then falls short with a chance of exp(-5), which is under 1%.
_MARGIN_GAPS = 5
# This many standard deviations of matches over chance show training rows among the others. New rows
# reach that in about one table of 5,000. Beside a stretch such rows are likelier, so fewer will do.
_MIXED_Z = 3.7
_REMAINDER_Z = 2.5
# A table of which half is training rows passes for a new one with at most this chance.
_MISSED_OVERLAP_CHANCE = 0.01


class Fingerprint(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Short hashes of some training rows that had no equal one.

    Attributes:
        rows: How many training rows there were.
        bits: The length of each of the `hashes`.
        chance: The probability that one new row is equal to a given one of those rows.
        checksum: The sum of the hashes of all the rows, if they were all in memory.
    """

    rows: Annotated[int, msgspec.Meta(ge=1, le=2**53)]
    bits: Annotated[int, msgspec.Meta(ge=1, le=60)]
    hashes: tuple[Annotated[int, msgspec.Meta(ge=0, le=2**60)], ...]
    chance: Annotated[float, msgspec.Meta(ge=0)]
    checksum: int | None

    @classmethod
    def of(cls, sample: Table, columns: Columns, rows: int) -> "Fingerprint":
        """Make the fingerprint of a table of this many `rows`, from all or a sample of them."""
        return cls.of_hashes(row_hashes(sample, columns), sample.n_rows, rows)

    @classmethod
    def of_hashes(cls, contents: Array, sampled_rows: int, rows: int) -> "Fingerprint":
        """Make it from the `row_hashes` of a sample, or from the lowest of those."""
        checksum = _checksum(int(contents.sum())) if len(contents) == rows else None
        distinct, counts = np.unique(contents, return_counts=True)
        single = distinct[counts == 1]
        # Good and Turing's estimate of the probability of a row that was seen once.
        doubles = int(np.count_nonzero(counts == 2))
        chance = 2 * (doubles + 1) / max(len(single), 1) / max(sampled_rows, 1)
        # The choice rests on a sum that is not stored, so that it tells nothing of the rows.
        order = np.argsort(scramble(single + scramble(distinct).sum()))
        chosen = single[order[:_MOST_HASHES]]
        bits = rows.bit_length() + _SPARE_BITS
        hashes = tuple(np.unique(_shortened(chosen, bits)).tolist())
        return cls(rows=rows, bits=bits, hashes=hashes, chance=chance, checksum=checksum)

    @staticmethod
    def found_among(fingerprints: Sequence["Fingerprint | None"], contents: Array) -> list[Flags]:
        """Return for each fingerprint which of its hashes occur among these `row_hashes`."""
        if not any(fingerprints) or not len(contents):
            return [np.zeros(len(each.hashes) if each else 0, bool) for each in fingerprints]
        ascending = np.sort(scramble(contents))
        found = []
        for fingerprint in fingerprints:
            if fingerprint is None:
                found.append(np.zeros(0, bool))
                continue
            hashes = np.array(fingerprint.hashes, np.uint64)
            dropped_bits = np.uint64(64 - fingerprint.bits)
            positions = np.searchsorted(ascending, hashes << dropped_bits)
            found.append(ascending.take(positions, mode="clip") >> dropped_bits == hashes)
        return found

    def is_of(self, contents: Array) -> bool:
        """Return whether these `row_hashes` are those of the very same rows, in any order."""
        return len(contents) == self.rows and _checksum(int(contents.sum())) == self.checksum

    def matches(self, contents: Array) -> Flags:
        """Return which of these `row_hashes` have one of the short hashes, [rows]."""
        return np.isin(_shortened(contents, self.bits), self.hashes)

    def match_rates(self, rows_per_distinct: float) -> tuple[float, float]:
        """Return about the most that a new row's chance of a match can be, and a training row's.

        Both are for a table's distinct rows, given how often each of those occurs on average.
        """
        of_equal_rows = (1 + 2 * _CHANCE_ERROR) * self.chance * rows_per_distinct
        of_each_hash = of_equal_rows + 2.0**-self.bits
        if_new = len(self.hashes) * of_each_hash
        return if_new, min(if_new + len(self.hashes) / self.rows, _HIGHEST_MATCH_RATE)

    def rows_among(self, contents: Array) -> float:
        """Return about how many of these `row_hashes` are training rows, or 0 if unclear."""
        (found,) = self.found_among([self], contents)
        return self.seen_rows(int(found.sum()), len(contents))

    def seen_rows(self, found: int, rows: int) -> float:
        """Return about how many of the rows were seen, given the hashes that were `found` in them.

        It is 0 unless more were found than chance can explain.
        """
        hashes = len(self.hashes)
        chance = 1 - math.exp(-rows * (self.chance + 2.0**-self.bits))
        excess = found - hashes * chance
        binomial_variance = hashes * chance * (1 - chance)
        variance = binomial_variance + 1 + (_CHANCE_ERROR * binomial_variance) ** 2
        if excess <= _Z_THRESHOLD * math.sqrt(variance):
            return 0.0
        return self.rows * excess / (hashes * (1 - chance))


@dataclass(eq=False)
class TrainingRowFinder:
    """Looks at a table part by part, and then says whether much of it was trained on."""

    fingerprint: Fingerprint | None
    columns: Columns
    _rows: int = 0
    _sum: int = 0
    _found: set[int] = field(default_factory=set)

    def count(self, table: Table) -> None:
        """Look for training's rows in one part of the table."""
        if self.fingerprint is None:
            return
        contents = row_hashes(table, self.columns)
        short = _shortened(contents, self.fingerprint.bits)
        self._found.update(short[np.isin(short, self.fingerprint.hashes)].tolist())
        self._rows += table.n_rows
        self._sum += int(contents.sum())

    def has_training_rows(self) -> bool:
        """Return whether a tenth or more of the counted rows are clearly training rows."""
        known = self.fingerprint
        if known is None or not self._rows:
            return False
        if self._rows == known.rows and _checksum(self._sum) == known.checksum:
            return True
        return known.seen_rows(len(self._found), self._rows) >= _LEAST_SEEN_SHARE * self._rows


def row_hashes(table: Table, columns: Columns) -> Array:
    """Return a hash of each row's cells, which neither column order nor file format changes."""
    rounded = [
        _in_single_precision(table.column(column)) for column in columns_by_name(table, columns)
    ]
    return hash_cells(Table(rounded, table.n_rows), tuple(range(len(rounded))))


def _in_single_precision(values: Column) -> Column:
    """Round fractions to the 32 bits that a file may keep. Whole numbers stay exact."""
    if isinstance(values, Strings) or values.dtype != np.float64:
        return values
    with np.errstate(over="ignore"):
        return np.where(values == np.rint(values), values, values.astype(np.float32))


def _shortened(contents: Array, bits: int) -> Array:
    """Return the rows' hashes as a fingerprint keeps them, with only this many bits."""
    return np.asarray(scramble(contents) >> np.uint64(64 - bits)).astype(np.int64)


def _checksum(total: int) -> int:
    """Return the part of a sum of hashes that a fingerprint keeps."""
    return total % (1 << _CHECKSUM_BITS)


class Batch(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Rows that a model has counted.

    Attributes:
        rows: How many they were.
        digest: A short hash of all their features, weights and labels, in any order.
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
        parts: The `rows` and the `total` of each part.
    """

    rows: int
    total: int
    lowest: Array
    found: tuple[Flags, ...]
    parts: tuple[tuple[int, int], ...]

    @classmethod
    def of(
        cls, table: Table, labels: Labels, columns: Columns, earlier: Sequence[Batch] = ()
    ) -> "BatchScan":
        """Scan these columns of one part. A row of weight zero does not count."""
        contents = row_hashes(table, columns)
        if labels.given_weights is not None:  # Tables of counts may differ only by their weights.
            weights = Table([labels.given_weights], table.n_rows)
            contents = contents + scramble(row_hashes(weights, (0,)))
        class_hashes = hash_texts([label_of(label) for label in labels.classes])
        is_counted = labels.weights > 0
        total = int(scramble(contents + class_hashes[labels.codes])[is_counted].sum())
        contents = contents[is_counted]
        found = Fingerprint.found_among([batch.fingerprint for batch in earlier], contents)
        return cls(
            rows=len(contents),
            total=total,
            lowest=np.sort(contents)[:_MOST_KEPT_HASHES],
            found=tuple(found),
            parts=((len(contents), total),),
        )

    def merge(self, other: "BatchScan") -> "BatchScan":
        """Return the scan of both parts."""
        return BatchScan(
            rows=self.rows + other.rows,
            total=(self.total + other.total) % 2**64,
            lowest=np.sort(np.append(self.lowest, other.lowest))[:_MOST_KEPT_HASHES],
            found=tuple(map(np.logical_or, self.found, other.found)),
            parts=self.parts + other.parts,
        )

    def batch(self, whole_rows: int | None = None) -> Batch:
        """Return the batch of these rows, or of the `whole_rows` that they were drawn from."""
        rows = whole_rows or self.rows
        fingerprint = Fingerprint.of_hashes(self.lowest, self.rows, rows)
        can_recognise = fingerprint.seen_rows(len(fingerprint.hashes), rows) > 0
        digest = digest_of(self.total.to_bytes(8))
        return Batch(rows, digest, fingerprint if can_recognise else None)

    def coincidence(self) -> float:
        """Return the chance that two of these rows have equal features."""
        counts = np.unique(self.lowest, return_counts=True)[1].astype(np.float64)
        return float(counts @ (counts - 1)) / max(len(self.lowest) * (self.rows - 1), 1)

    def repeated_parts(self) -> list[int]:
        """Return the size of each part that equals an earlier one, as a file's copy does."""
        repeats = Counter(self.parts) - Counter(set(self.parts))
        return [rows for rows, _ in repeats.elements()]

    def copied_share(self) -> float:
        """Return the share of the rows that are clearly copies of others among them.

        Let n(k) different rows occur k times each. Independent rows give a mixture of Poisson
        counts, for which n(k)^2 <= n(k - 1) n(k + 1) (k + 1) / k. Copying makes a peak above that.
        """
        counts = np.unique(self.lowest, return_counts=True)[1]
        frequencies = np.append(np.bincount(counts), 0)
        times = np.arange(2, len(frequencies) - 1)
        allowed = frequencies + _COUNT_ALLOWANCE
        by_chance = np.sqrt(allowed[times - 1] * allowed[times + 1] * (times + 1) / times)
        peaks = times[frequencies[times] > _COPY_EXCESS * by_chance]
        return float(frequencies[peaks] @ (peaks - 1)) / max(len(self.lowest), 1)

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


def trained_stretch(fingerprint: Fingerprint, contents: Array) -> Flags | None:
    """Return which rows to leave out, [rows], or None if training rows are mixed in everywhere.

    `contents` has the table's `row_hashes`, in its order.
    """
    is_left_out = np.zeros(len(contents), bool)
    if fingerprint.is_of(contents):
        return ~is_left_out
    # A row that comes again adds no evidence.
    first_rows = np.sort(np.unique(contents, return_index=True)[1])
    if_new, if_trained = fingerprint.match_rates(len(contents) / len(first_rows))
    if not 0 < if_new < if_trained:
        return is_left_out
    is_match = fingerprint.matches(contents[first_rows])
    of_match = math.log(if_trained / if_new)
    of_miss = math.log((1 - if_trained) / (1 - if_new))
    start, stop, evidence = _largest_sum(np.where(is_match, of_match, of_miss))
    if evidence < math.log(max(if_new * len(is_match), 1) / _FALSE_STRETCH_CHANCE):
        is_mixed = _exceeds_chance(is_match, if_new, _MIXED_Z) or fingerprint.rows_among(contents)
        return None if is_mixed else is_left_out

    margin = math.ceil(_MARGIN_GAPS / (if_trained - if_new))
    is_left_out[max(first_rows[start] - margin, 0) : first_rows[stop - 1] + margin + 1] = True
    other_matches = is_match[~is_left_out[first_rows]]
    return None if _exceeds_chance(other_matches, if_new, _REMAINDER_Z) else is_left_out


def rules_out_training_rows(fingerprint: Fingerprint, contents: Array) -> bool:
    """Return whether these `row_hashes` match too seldom for half of them to be training rows."""
    from scipy.special import pdtr

    distinct = np.unique(contents)
    if_new, if_trained = fingerprint.match_rates(len(contents) / len(distinct))
    # New rows are taken to match only by the hashes' shortness, which errs on the safe side.
    least_if_new = len(fingerprint.hashes) * 2.0**-fingerprint.bits
    expected = len(distinct) * (least_if_new + max(if_trained - if_new, 0.0) / 2)
    return bool(pdtr(fingerprint.matches(distinct).sum(), expected) < _MISSED_OVERLAP_CHANCE)


def _exceeds_chance(is_match: Flags, rate: float, z: float) -> bool:
    """Return whether more rows match than this rate explains. One more allows for small counts."""
    expected = rate * len(is_match)
    return bool(is_match.sum() > expected + z * math.sqrt(expected) + 1)


def _largest_sum(values: Floats) -> tuple[int, int, float]:
    """Return the start, the stop and the sum of the run of values[rows] with the largest sum."""
    sums = np.append(0.0, np.cumsum(values))
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: stop + 1].argmin())
    return start, stop, float(sums[stop] - sums[start])
