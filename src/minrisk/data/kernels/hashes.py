"""Hash rows by their content, with the constants of the SplitMix64 generator."""

import numpy as np

from minrisk.base.arrays import Array
from minrisk.base.runtime.engine import kernel

# 2^64 divided by the golden ratio, whose multiples spread evenly.
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
# The mixing function alternates these multiplications with a shift of about half the bits.
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
_SHIFT = np.uint64(31)


def scramble(bits: Array) -> Array:
    """Mix uint64 values so that every bit of the result depends on every bit of the input."""
    bits = (bits ^ (bits >> _SHIFT)) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> _SHIFT)) * _SECOND_MULTIPLIER
    return np.asarray(bits ^ (bits >> _SHIFT))


def salt_of(columns: Array) -> Array:
    """Return a different uint64 for each column number, so that swapped cells hash differently."""
    return (columns.astype(np.uint64) + np.uint64(1)) * _GOLDEN_GAMMA


def _hash_rows_numpy(bits: Array, salts: Array) -> Array:
    """Do what `hash_rows` does, with NumPy."""
    return np.asarray(scramble(bits + salts).sum(axis=1, dtype=np.uint64))


@kernel(_hash_rows_numpy)
def hash_rows(bits: Array, salts: Array) -> Array:
    """Return one uint64 for each row of bits[n, d]: the sum of its salted, scrambled cells."""
    hashes = np.empty(len(bits), np.uint64)
    for i in range(len(bits)):
        total = np.uint64(0)
        for j in range(len(salts)):
            cell = bits[i, j] + salts[j]
            cell = (cell ^ (cell >> _SHIFT)) * _FIRST_MULTIPLIER
            cell = (cell ^ (cell >> _SHIFT)) * _SECOND_MULTIPLIER
            total += cell ^ (cell >> _SHIFT)
        hashes[i] = total
    return hashes
