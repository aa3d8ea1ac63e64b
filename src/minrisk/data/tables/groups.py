"""Which rows belong together. Every split of rows asks here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.base.errors import MinriskError
from minrisk.data.kernels.hashes import salt_of, scramble
from minrisk.data.tables.columns import as_strings
from minrisk.data.tables.frames import as_column, is_missing
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Column, Strings


@dataclass(frozen=True)
class Relatedness:
    """Says that the labels' groups, if any, are all there are, so a fit need not look for entities.

    `id_column` is a feature whose values are those groups. It can help only on known ones.
    """

    id_column: int | None = None


def hash_texts(texts: Sequence[str]) -> Array:
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def as_groups(groups: Any, n_rows: int) -> Array:
    """A hash for each row's group, such as a customer's name or number."""
    values = groups if hasattr(groups, "shape") else np.asarray(groups, object)
    values = np.asarray(values)[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n_rows,):
        raise MinriskError(
            f"There are {n_rows:,} rows, but the groups have the shape {values.shape}. "
            "Give one group for each row."
        )
    if isinstance(values, np.ndarray) and values.dtype == object:  # floats would merge long IDs
        values = np.array([None if is_missing(v) else label_of(v) for v in values], object)
    return group_hashes(as_column(values), "The groups")


def group_hashes(column: Column, title: str) -> Array:
    """By each value's text, so that all parts of a table agree."""
    values = as_strings(column)
    if gaps := np.count_nonzero(values.codes < 0):
        raise MinriskError(
            f"{title} must say whose each row is, but {gaps:,} row(s) have a gap. Give each of "
            "them a value, its own if it is related to no other, or leave them out."
        )
    return hash_texts(values.levels)[values.codes]


def value_hashes(column: Column) -> Array:
    """Return a hash of each cell's value that all parts of a table agree on, and 0 for a gap."""
    if isinstance(column, Strings):
        column = column.compact() if len(column.levels) > len(column.codes) else column
        return np.asarray(np.append(hash_texts(column.levels), np.uint64(0))[column.codes])
    numbers = np.asarray(column, np.float64) + 0.0  # which makes both zeros alike
    # Whole numbers too long for a float are told apart by their remainders.
    remainders = column % 4096 if column.dtype.kind in "iu" else np.zeros(len(column))
    remainders = np.where(np.abs(numbers) >= 2**53, remainders, 0).astype(np.uint64)
    hashes = scramble(scramble(numbers.view(np.uint64)) + remainders + np.uint64(1))
    return np.where(np.isnan(numbers), np.uint64(0), hashes)


def value_codes(column: Column) -> Integers:
    """Return each cell's value as a number from 0, and -1 for a gap. Numbers keep their order."""
    if isinstance(column, Strings):
        occurs = np.bincount(column.codes.astype(np.int64) + 1)[1:] > 0
        return np.asarray(np.append(np.cumsum(occurs) - 1, -1)[column.codes])
    return np.where(np.isnan(column), -1, np.unique(column, return_inverse=True)[1])


def uniform_draws(keys: Array, seed: int) -> Floats:
    """A number in [0, 1) for each group or row number, which no other row affects."""
    mixed = scramble(keys.astype(np.uint64) + salt_of(np.array([seed])))
    return np.asarray((mixed >> np.uint64(11)) / 2.0**53)


def stratified_folds(labels: Labels, count: int, order: Integers | None = None) -> Integers:
    """Deal each class's rows to the folds in turn, in their `order` or as they come.

    A group goes whole, as a row of the class of its first.
    """
    order = np.arange(len(labels.codes)) if order is None else order
    owner: Integers = np.arange(len(order))
    if labels.groups is not None:
        _, first, inverse = np.unique(labels.groups[order], return_index=True, return_inverse=True)
        owner[order] = order[first][inverse]
        order = order[np.sort(first)]
    order = order[np.argsort(labels.codes[order], kind="stable")]
    folds = np.empty(len(owner), np.int64)
    folds[order] = np.arange(len(order)) % count
    return folds[owner]


def effective_sample_size(labels: Labels) -> float:
    """How many independent rows would tell the classes' shares as well as these groups do."""
    assert labels.groups is not None
    weights, shares = labels.weights, labels.totals() / labels.weights.sum()
    member = np.unique(labels.groups, return_inverse=True)[1]
    cells, cell = np.unique(member * labels.n_classes + labels.codes, return_inverse=True)
    mass, sizes = np.bincount(cell, weights), np.bincount(member, weights)
    expected = sizes[cells // labels.n_classes] * shares[cells % labels.n_classes]
    spread = mass @ (mass - 2 * expected) + (sizes @ sizes) * (shares @ shares)
    return float(ratio((1 - shares @ shares) * weights.sum() ** 2, max(spread, 0.0), np.inf))


def with_groups(labels: Labels, groups: Any) -> Labels:
    return (
        labels if groups is None else replace(labels, groups=as_groups(groups, len(labels.codes)))
    )
