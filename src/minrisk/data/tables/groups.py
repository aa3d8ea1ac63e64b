"""Groups of rows that belong together, and the folds and draws that keep each group whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.base.errors import MinriskError
from minrisk.data.kernels.hashes import salt_of, scramble
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import EXACT_INTEGERS, as_column, is_missing
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Column, Strings

# A group of more rows than this is a place, such as a shop, and not a person.
_LARGEST_PERSON = 50


@dataclass(frozen=True)
class Relatedness:
    """A statement that the rows have no groups but the labels', so a fit need not look for any.

    `id_column` is a feature whose values are those groups. It can help only on known ones.
    """

    id_column: int | None = None


def hash_texts(texts: Sequence[str]) -> Array:
    """Return a 64-bit hash of each text, which is the same in every process."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def as_groups(groups: Any, n_rows: int) -> Array:
    """Return a hash [n_rows] of each row's group, such as a customer's name or number."""
    values = groups if hasattr(groups, "shape") else np.asarray(groups, object)
    if values.shape[1:] == (1,):
        values = np.asarray(values)[:, 0]
    if values.shape != (n_rows,):
        raise MinriskError(
            f"There are {n_rows:,} rows, but the groups have the shape {values.shape}. "
            "Give one group for each row."
        )
    if isinstance(values, np.ndarray) and values.dtype == object:  # floats would merge long IDs
        values = np.array([None if is_missing(v) else label_of(v) for v in values], object)
    return group_hashes(as_column(values), "The groups")


def group_hashes(column: Column, title: str) -> Array:
    """Return a hash of each cell's label, which all parts of a table agree on. Refuse a gap."""
    values = as_strings(column)
    if gaps := np.count_nonzero(values.codes < 0):
        raise MinriskError(
            f"{title} must say whose each row is, but {gaps:,} row(s) have a gap. Give each of "
            "them a value, its own if it is related to no other, or leave them out."
        )
    return hash_texts(values.levels)[values.codes]


def people_in_groups(groups: Array, otherwise: Array) -> Array:
    """Return a number for each row's person: its group if that is small, and else `otherwise`."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(sizes[members] <= _LARGEST_PERSON, groups.astype(np.uint64), otherwise)


def once_for_each_person(people: Array, values: Floats) -> Floats:
    """Return 1 for the first row in which a person has a value, and 0 where they have it again.

    >>> once_for_each_person(np.array([7, 7, 7, 8], np.uint64), np.array([1.0, 1, 2, 1]))
    array([1., 0., 1., 1.])
    """
    pairs = scramble(people) + value_hashes(values)
    counts = np.zeros(len(people))
    counts[np.unique(pairs, return_index=True)[1]] = 1.0
    return counts


def value_hashes(column: Column) -> Array:
    """Return a hash of each cell's value that all parts of a table agree on, and 0 for a gap."""
    if isinstance(column, Strings):
        if len(column.levels) > len(column.codes):
            column = column.compact()
        return np.asarray(np.append(hash_texts(column.levels), np.uint64(0))[column.codes])
    numbers = np.asarray(column, np.float64) + 0.0  # which makes both zeros alike
    # Whole numbers too long for a float are told apart by their remainders.
    remainders = column % 4096 if column.dtype.kind in "iu" else np.zeros(len(column))
    remainders = np.where(np.abs(numbers) >= EXACT_INTEGERS, remainders, 0).astype(np.uint64)
    hashes = scramble(scramble(numbers.view(np.uint64)) + remainders + np.uint64(1))
    return np.where(np.isnan(numbers), np.uint64(0), hashes)


def value_codes(column: Column) -> Integers:
    """Return each cell's value as a number from 0, and -1 for a gap. Numbers keep their order."""
    if isinstance(column, Strings):
        occurs = np.bincount(column.codes.astype(np.int64) + 1)[1:] > 0
        return np.asarray(np.append(np.cumsum(occurs) - 1, -1)[column.codes])
    return np.where(np.isnan(column), -1, np.unique(column, return_inverse=True)[1])


def uniform_draws(keys: Array, seed: int) -> Floats:
    """Return a uniform draw in [0, 1) for each group or row number, which no other row affects."""
    mixed = scramble(keys.astype(np.uint64) + salt_of(np.array([seed])))
    top_53_bits = mixed >> np.uint64(11)  # as many as a float holds
    return np.asarray(top_53_bits / 2.0**53)


def stratified_folds(labels: Labels, count: int, order: Integers | None = None) -> Integers:
    """Return each row's fold [n], from 0 to `count` - 1.

    Each class's rows are dealt to the folds in turn, in their `order` or as they come. A group goes
    whole to the fold that its first row is dealt.
    """
    order = np.arange(len(labels.codes)) if order is None else order
    first_of_group: Integers = np.arange(len(order))
    if labels.groups is not None:
        _, first, inverse = np.unique(labels.groups[order], return_index=True, return_inverse=True)
        first_of_group[order] = order[first][inverse]
        order = order[np.sort(first)]
    order = order[np.argsort(labels.codes[order], kind="stable")]
    folds = np.empty(len(first_of_group), np.int64)
    folds[order] = np.arange(len(order)) % count
    return folds[first_of_group]


def effective_sample_size(labels: Labels) -> float:
    """Return how many independent rows would tell the classes' shares as well as the groups do."""
    assert labels.groups is not None
    weights = labels.weights
    shares = labels.totals() / weights.sum()
    group_of_row = np.unique(labels.groups, return_inverse=True)[1]
    group_sizes = np.bincount(group_of_row, weights)
    # A cell is a group and a class. Only those that have rows are held.
    cell_keys = group_of_row * labels.n_classes + labels.codes
    cells, cell_of_row = np.unique(cell_keys, return_inverse=True)
    observed = np.bincount(cell_of_row, weights)
    expected = group_sizes[cells // labels.n_classes] * shares[cells % labels.n_classes]
    # This is the sum of (observed - expected)^2 over all cells, the empty ones too.
    squared_expected = (group_sizes @ group_sizes) * (shares @ shares)
    squared_residuals = observed @ (observed - 2 * expected) + squared_expected
    row_variance = 1 - shares @ shares
    return float(ratio(row_variance * weights.sum() ** 2, max(squared_residuals, 0.0), np.inf))


def with_groups(labels: Labels, groups: Any) -> Labels:
    """Return the labels with the user's groups, if there are any."""
    if groups is None:
        return labels
    return replace(labels, groups=as_groups(groups, len(labels.codes)))
