"""Whole-block checks and hashes."""

import numpy as np

from minrisk.arrays import Array, Floats
from minrisk.runtime.engine import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_HALF = np.uint64(31)


def count_outside(values: Floats, low: float, high: float) -> int:
    """How many of the values lie outside [low, high]. NaN does not."""
    return int(np.count_nonzero((values < low) | (values > high)))


def scramble(bits: Array) -> Array:
    """Mix uint64 values so that every bit of the result depends on every bit of the input."""
    bits = (bits ^ (bits >> _HALF)) * _FIRST
    bits = (bits ^ (bits >> _HALF)) * _SECOND
    return np.asarray(bits ^ (bits >> _HALF))


def salt_of(columns: Array) -> Array:
    """A different uint64 for each column number, so that swapped cells hash differently."""
    return (columns.astype(np.uint64) + np.uint64(1)) * _GOLDEN


def _hash_rows(bits: Array, salts: Array) -> Array:
    return np.asarray(scramble(bits + salts).sum(axis=1, dtype=np.uint64))


@kernel(_hash_rows)
def hash_rows(bits: Array, salts: Array) -> Array:
    """One uint64 for each row of bits[n, d]: the sum of its salted, scrambled cells."""
    hashes = np.empty(len(bits), np.uint64)
    for i in range(len(bits)):
        total = np.uint64(0)
        for j in range(len(salts)):
            cell = bits[i, j] + salts[j]
            cell = (cell ^ (cell >> _HALF)) * _FIRST
            cell = (cell ^ (cell >> _HALF)) * _SECOND
            total += cell ^ (cell >> _HALF)
        hashes[i] = total
    return hashes
