"""A Dask DataFrame as a stream to fit to, and as rows to predict."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from operator import add
from typing import Any

import numpy as np

from minrisk.arrays import Array, Integers
from minrisk.distributed.cluster import alone, fold_in_tasks
from minrisk.errors import MinriskError
from minrisk.tables.frames import as_table, is_from
from minrisk.tables.groups import with_groups
from minrisk.tables.labels import Label, Labels, as_labels
from minrisk.tables.stream import Stream
from minrisk.tables.table import Table

Score = Callable[[Table, Labels], float]


def is_dask(X: Any) -> bool:
    return is_from(X, "dask.dataframe", "DataFrame")


def stream_of(
    X: Any, y: Any, weights: Any, table_of: Callable[[Any], Table], groups: Any = None
) -> Stream:
    if y is None:
        raise MinriskError("The labels are None. Give a Dask Series with the partitions of X.")
    # Optimising each on its own could cut them at different rows.
    frames = X.to_delayed(optimize_graph=False)
    others = _beside(X, y, "labels"), _beside(X, weights, "weights"), _beside(X, groups, "groups")
    parts = zip(frames, *others)
    return Stream(list(parts), partial(_load, table_of), fold_in_tasks)


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    if values is None:
        return [None] * X.npartitions
    if name == "weights" and isinstance(values, Real):
        return [values] * X.npartitions
    if is_dask(values) and len(values.columns) == 1:
        values = values[values.columns[0]]
    if not hasattr(values, "to_delayed"):
        # As objects, since NumPy would turn numbers among text into text.
        values = np.asarray(values, object if isinstance(values, list | tuple) else None)
        if not values.ndim:
            raise MinriskError(f"The {name} are one value. Give a Dask Series, with one a row.")
        ends = np.cumsum(X.map_partitions(len).compute().to_numpy())
        if len(values) != ends[-1]:
            raise MinriskError(
                f"There are {ends[-1]:,} rows but {len(values):,} {name}. Give one a row."
            )
        return list(np.split(values, ends[:-1]))
    if values.npartitions != X.npartitions:
        raise MinriskError(
            f"X has {X.npartitions:,} partitions, and the {name} have {values.npartitions:,}. "
            "Take both from one Dask DataFrame."
        )
    return list(values.to_delayed(optimize_graph=False))


def _load(
    table_of: Callable[[Any], Table], part: tuple[Any, ...], _: object
) -> tuple[Table, Labels]:
    frame, y, weights, groups = part
    indexed = (each for each in (y, weights, groups) if is_from(each, "pandas", "Series"))
    if not all(each.index.equals(frame.index) for each in indexed):
        raise MinriskError(
            "A partition of X has other rows than that of the labels, weights or groups. Take "
            "all from one Dask DataFrame."
        )
    if np.shape(weights) == (len(frame),) and not np.any(weights):
        frame, y, weights, groups = frame.iloc[:0], np.asarray(y)[:0], None, None
    return table_of(frame), with_groups(as_labels(y, weights, len(frame)), groups)


def mean_score(
    score: Score, X: Any, y: Any, weights: Any, shares: Mapping[Label, float] | None = None
) -> float:
    """The mean of a score that is a weighted mean over rows, with the classes at `shares`."""
    parts = stream_of(X, y, weights, as_table).fold(partial(_scored, score, shares), add)
    if not parts:
        raise MinriskError("There is no row to score. Give at least one with a positive weight.")
    labels, means, masses = zip(*parts)
    if shares:
        totals: defaultdict[Label, float] = defaultdict(float)
        for label, mass in zip(labels, masses):
            totals[label] += mass
        masses = tuple(shares[label] * mass / totals[label] for label, mass in zip(labels, masses))
    return float(np.average(means, weights=masses))


def _scored(
    score: Score, shares: Mapping[Label, float] | None, _: int, table: Table, labels: Labels
) -> list[tuple[Label | None, float, float]]:
    """The score and the weight of the partition, or of each class in it that counts."""
    groups: dict[Label | None, slice | Integers] = {None: slice(None)}
    if shares:
        counted = [c for c, label in enumerate(labels.classes) if shares.get(label) != 0]
        groups = {labels.classes[c]: np.flatnonzero(labels.codes == c) for c in counted}
    return [
        (label, score(table[rows], labels[rows].compact()), mass)
        for label, rows in groups.items()
        if (mass := float(labels.weights[rows].sum()))
    ]


def lazy_rows(predict: Callable[[Any], Array], X: Any) -> Any:
    """A Dask array of each partition's predictions. Columns are checked at once, on no rows."""
    import dask.array
    from dask.delayed import delayed

    empty, shared = predict(X._meta), delayed(predict, traverse=False)
    shape = (np.nan, *empty.shape[1:])
    blocks = (delayed(alone)(shared, part) for part in X.to_delayed(optimize_graph=False))
    return dask.array.concatenate([dask.array.from_delayed(b, shape, meta=empty) for b in blocks])
