"""Recognise the training table again, from a few short hashes of its rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.sample import by_name, hash_cells
from minrisk.data.tables.table import Column, Columns, Strings, Table

_MOST_HASHES = 300
# A hash has only so many bits more than it takes to number the rows. So very many possible rows
# have the same one, and no row can be worked out from it.
_SPARE_BITS = 4
_CHECKSUM_BITS = 32
_LEAST_SEEN_SHARE = 0.1
_CHANCE_ERROR = 0.2  # the relative error that the estimated chance of a match may have
_CLEAR_Z = 4.0


class Fingerprint(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Short hashes of some training rows that had no equal one.

    Attributes:
        rows: How many training rows there were.
        bits: The length of each of the `hashes`.
        chance: That one new row is equal to a given one of those rows.
        checksum: Of all the rows in any order, if they were all in memory.
    """

    rows: Annotated[int, msgspec.Meta(ge=1, le=2**53)]
    bits: Annotated[int, msgspec.Meta(ge=1, le=60)]
    hashes: tuple[Annotated[int, msgspec.Meta(ge=0, le=2**60)], ...]
    chance: Annotated[float, msgspec.Meta(ge=0)]
    checksum: int | None

    @classmethod
    def of(cls, sample: Table, columns: Columns, rows: int) -> "Fingerprint":
        """Make the fingerprint of a table of so many `rows`, from all or a sample of them."""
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
        chosen = single[np.argsort(scramble(single + scramble(distinct).sum()))[:_MOST_HASHES]]
        bits = rows.bit_length() + _SPARE_BITS
        return cls(rows, bits, tuple(np.unique(_short(chosen, bits)).tolist()), chance, checksum)

    @staticmethod
    def found_among(fingerprints: Sequence["Fingerprint | None"], contents: Array) -> list[Flags]:
        """Return for each fingerprint which of its hashes occur among these `row_hashes`."""
        if not any(fingerprints) or not len(contents):
            return [np.zeros(len(each.hashes) if each else 0, bool) for each in fingerprints]
        ascending, found = np.sort(scramble(contents)), []
        for each in fingerprints:
            hashes = np.array(each.hashes if each else (), np.uint64)
            dropped = np.uint64(64 - each.bits if each else 0)
            places = np.searchsorted(ascending, hashes << dropped)
            found.append(ascending.take(places, mode="clip") >> dropped == hashes)
        return found

    def seen_rows(self, found: int, rows: int) -> float:
        """Return about how many of the rows were seen, given the hashes that were `found` in them.

        It is 0 unless more were found than chance can explain.
        """
        hashes = len(self.hashes)
        chance = 1 - math.exp(-rows * (self.chance + 2.0**-self.bits))
        excess = found - hashes * chance
        # The last term allows for the error in the estimate of the chance.
        variance = hashes * chance * (1 - chance) + 1 + (0.2 * hashes * chance * (1 - chance)) ** 2
        if excess <= _CLEAR_Z * math.sqrt(variance):
            return 0.0
        return self.rows * excess / (hashes * (1 - chance))


@dataclass(eq=False)
class TrainingRowFinder:
    """It is shown a table run by run, and then says whether that is largely the training table."""

    fingerprint: Fingerprint | None
    columns: Columns
    _rows: int = 0
    _sum: int = 0
    _found: set[int] = field(default_factory=set)

    def count(self, table: Table) -> None:
        if self.fingerprint is None:
            return
        contents = row_hashes(table, self.columns)
        short = _short(contents, self.fingerprint.bits)
        self._found.update(short[np.isin(short, self.fingerprint.hashes)].tolist())
        self._rows += table.n_rows
        self._sum += int(contents.sum())

    def has_training_rows(self) -> bool:
        """Return whether a tenth or more of the counted rows are clearly training rows."""
        if (known := self.fingerprint) is None or not self._rows:
            return False
        if self._rows == known.rows and _checksum(self._sum) == known.checksum:
            return True
        return known.seen_rows(len(self._found), self._rows) >= _LEAST_SEEN_SHARE * self._rows


def row_hashes(table: Table, columns: Columns) -> Array:
    """Return a hash of each row's cells, which neither column order nor file format changes."""
    rounded = [_in_single_precision(table.column(column)) for column in by_name(table, columns)]
    return hash_cells(Table(rounded, table.n_rows), tuple(range(len(rounded))))


def _in_single_precision(values: Column) -> Column:
    """A format may keep only 32 bits of a fraction. Whole numbers may be codes, and stay exact."""
    if isinstance(values, Strings) or values.dtype != np.float64:
        return values
    with np.errstate(over="ignore"):
        return np.where(values == np.rint(values), values, values.astype(np.float32))


def _short(contents: Array, bits: int) -> Array:
    return np.asarray(scramble(contents) >> np.uint64(64 - bits)).astype(np.int64)


def _checksum(total: int) -> int:
    return total % (1 << _CHECKSUM_BITS)
