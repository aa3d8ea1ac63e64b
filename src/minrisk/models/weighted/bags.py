"""Judge words and sparse counts, each row without its own."""

import numpy as np

from minrisk.arrays import Array, offsets_of
from minrisk.densities.linear import Matrix, class_sums
from minrisk.densities.weighted.bags import BAG_STRENGTHS, WeightedCounts, WeightedText, damping
from minrisk.densities.weighted.shrinking import class_shares
from minrisk.models.weighted.rows import Rows, against_first
from minrisk.tables.sparse import Sparse
from minrisk.tables.table import Table
from minrisk.tables.views import words_of

Bag = WeightedCounts | WeightedText


def judge_bag(rows: Rows, table: Table, bag: Bag) -> list[Array]:
    """The bag's four terms, in the order of its weights."""
    x = words_of(table, bag.columns[0])[0] if isinstance(bag, WeightedText) else bag.values(table)
    counts = class_sums(x, rows.labels)
    shares = class_shares(counts.sum(axis=1))[:, 0]
    judged = _with_repeats_summed(x[: rows.n])
    owners, words, values = judged.rows, judged.columns, judged.values
    own, labels = rows.own[owners] * values, rows.judged[owners]
    sums = np.empty((len(BAG_STRENGTHS), rows.n_classes, rows.n))
    for label, share in enumerate(shares):
        others = np.maximum(counts[label, words] - own * (labels == label), 0.0) / share
        for row, strength in zip(sums, BAG_STRENGTHS):
            # The word's total is the same for all classes, so it drops out.
            logs = np.log(others + strength * rows.n_classes)
            row[label] = np.bincount(owners, values * logs, rows.n)
    return [against_first(plain * scale) for plain in sums for scale in (1.0, damping(judged))]


def _with_repeats_summed(x: Matrix) -> Sparse:
    if isinstance(x, Sparse):
        cells, inverse = np.unique(x.rows * x.n_columns + x.columns, return_inverse=True)
        values = np.bincount(inverse, x.values, len(cells))
    else:
        cells = np.flatnonzero(x)
        values = x.ravel()[cells]
    owners, columns = np.divmod(cells, max(x.shape[1], 1))
    return Sparse(
        values, columns, offsets_of(np.bincount(owners, minlength=x.shape[0])), x.shape[1]
    )
