"""Fit, score and predict with Dask: on a Dask DataFrame, or on the cluster at an address."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from numbers import Real
from operator import add
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from minrisk.base.arrays import Array, Integers
from minrisk.base.errors import MinriskError
from minrisk.base.runtime.threads import at_most_threads
from minrisk.data.tables.frames import as_table, is_from
from minrisk.data.tables.groups import with_groups
from minrisk.data.tables.labels import Label, Labels, as_labels
from minrisk.data.tables.stream import Stream
from minrisk.data.tables.table import Table

T = TypeVar("T")
Score: TypeAlias = Callable[[Table, Labels], float]

# Each task of the tree merges this many results.
_FAN_IN = 4
# How long to wait for the scheduler to answer, and then for its first worker.
_SCHEDULER_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 60


def fold_in_tasks(
    work: Callable[[int, Any], T], parts: Sequence[Any], merge: Callable[[T, T], T]
) -> T:
    """Merge the results of `work(number, part)` in a tree of tasks, on the current scheduler.

    Parts may be `dask.delayed` values. A task that dies with its worker is simply run again.
    """
    from dask.delayed import delayed

    shared_work = delayed(work, traverse=False)  # sent to each worker once, with its plan
    task = delayed(_on_one_thread)
    level = [task(shared_work, number, part) for number, part in enumerate(parts)]
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [delayed(reduce)(merge, level[start : start + _FAN_IN]) for start in starts]
    result: T = level[0].compute()
    return result


def _on_one_thread(work: Callable[..., T], *arguments: object) -> T:
    """Return the result of the work, for which no further threads are started."""
    with at_most_threads(1):  # Dask already keeps every core busy
        return work(*arguments)


@contextmanager
def connected(address: str) -> Iterator[Callable[..., Any]]:
    """Connect to a scheduler, and yield its `fold_in_tasks` for parts that are plain objects."""
    try:
        from dask.delayed import delayed
        from distributed import Client, KilledWorker
    except ImportError:
        raise MinriskError(
            "A scheduler needs the extra 'dask', here and on every worker. Install minrisk again "
            'with [dask] after its path or wheel. In a clone, that is: pip install ".[dask]"'
        ) from None

    def fold(work: Callable[..., T], parts: Sequence[Any], merge: Callable[[T, T], T]) -> T:
        return fold_in_tasks(work, [delayed(part, traverse=False) for part in parts], merge)

    try:
        client = Client(address, timeout=_SCHEDULER_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise MinriskError(
            f"No Dask scheduler answers at {address} ({error}). Check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
            yield fold
        except (TimeoutError, KilledWorker, ModuleNotFoundError) as error:
            raise MinriskError(
                f"The cluster at {address} could not do the work ({error}). It needs workers "
                "that have minrisk and about 1 GB of memory each."
            ) from None


def is_dask(X: object) -> bool:
    """Return whether X is a Dask DataFrame, without importing Dask."""
    return is_from(X, "dask.dataframe", "DataFrame")


def stream_of(
    X: Any,
    y: object,
    *,
    weights: object = None,
    groups: object = None,
    table_of: Callable[[Any], Table] = as_table,
) -> Stream:
    """Return a Dask DataFrame's labelled partitions. `table_of` converts each on its worker."""
    if y is None:
        raise MinriskError("The labels are None. Give a Dask Series with the partitions of X.")
    parts = zip(
        _partitions_of(X),
        _partitioned_like(X, y, "labels"),
        _partitioned_like(X, weights, "weights"),
        _partitioned_like(X, groups, "groups"),
    )
    return Stream(list(parts), partial(_load_partition, table_of), fold_in_tasks)


def _partitions_of(collection: Any) -> list[Any]:
    """Return a Dask collection's partitions as delayed values."""
    # Optimising X and y each on its own could cut them at different rows.
    return list(collection.to_delayed(optimize_graph=False))


def _partitioned_like(X: Any, values: Any, name: str) -> list[Any]:
    """Return the values that belong to each partition of X. An error calls them `name`."""
    if values is None or (name == "weights" and isinstance(values, Real)):
        return [values] * X.npartitions
    if is_dask(values) and len(values.columns) == 1:
        values = values[values.columns[0]]
    if not hasattr(values, "to_delayed"):
        return _split_in_memory(X, values, name)
    if values.npartitions != X.npartitions:
        raise MinriskError(
            f"X has {X.npartitions:,} partitions, and the {name} have {values.npartitions:,}. "
            "Take both from one Dask DataFrame."
        )
    return _partitions_of(values)


def _split_in_memory(X: Any, values: object, name: str) -> list[Array]:
    """Cut values that are in memory where the partitions of X end."""
    # A list is kept as objects, since NumPy would turn numbers among text into text.
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if not array.ndim:
        raise MinriskError(f"The {name} are one value. Give a Dask Series, with one a row.")
    ends = np.cumsum(X.map_partitions(len).compute().to_numpy())
    if len(array) != ends[-1]:
        raise MinriskError(
            f"There are {ends[-1]:,} rows but {len(array):,} {name}. Give one a row."
        )
    return list(np.split(array, ends[:-1]))


def _load_partition(
    table_of: Callable[[Any], Table], part: tuple[Any, ...], _: object
) -> tuple[Table, Labels]:
    """Return a partition's table and labels. One whose weights are all 0 counts as empty."""
    frame, y, weights, groups = part
    series = (each for each in (y, weights, groups) if is_from(each, "pandas", "Series"))
    if not all(each.index.equals(frame.index) for each in series):
        raise MinriskError(
            "A partition of X has other rows than that of the labels, weights or groups. Take "
            "all from one Dask DataFrame."
        )
    if np.shape(weights) == (len(frame),) and not np.any(weights):
        return table_of(frame.iloc[:0]), as_labels(np.asarray(y)[:0], None, 0)
    return table_of(frame), with_groups(as_labels(y, weights, len(frame)), groups)


class _PartScore(NamedTuple):
    """The score and the total weight of a partition's rows, or of those of one class."""

    label: Label | None
    score: float
    weight: float


def mean_score(score: Score, stream: Stream, priors: Mapping[Label, float] | None = None) -> float:
    """Return a score that is a weighted mean over rows, with the classes weighted to any priors."""
    parts = stream.fold(partial(_score_partition, score, priors), add)
    if not parts:
        raise MinriskError("There is no row to score. Give at least one with a positive weight.")
    labels, scores, weights = zip(*parts)
    if priors:
        totals: defaultdict[Label, float] = defaultdict(float)
        for label, weight in zip(labels, weights):
            totals[label] += weight
        weights = tuple(priors[c] * weight / totals[c] for c, weight in zip(labels, weights))
    return float(np.average(scores, weights=weights))


def _score_partition(
    score: Score, priors: Mapping[Label, float] | None, _: int, table: Table, labels: Labels
) -> list[_PartScore]:
    """Score the whole partition, or with priors each class in it whose prior is not 0."""
    subsets: dict[Label | None, slice | Integers] = {None: slice(None)}
    if priors:
        subsets = {
            label: np.flatnonzero(labels.codes == code)
            for code, label in enumerate(labels.classes)
            if priors.get(label) != 0
        }
    scores = []
    for label, rows in subsets.items():
        weight = float(labels.weights[rows].sum())
        if weight:
            scores.append(_PartScore(label, score(table[rows], labels[rows].compact()), weight))
    return scores


def lazy_rows(predict: Callable[[Any], Array], X: Any) -> Any:
    """Return a Dask array of each partition's predictions."""
    import dask.array
    from dask.delayed import delayed

    # `_meta` is Dask's empty frame with the columns of X, so wrong columns are refused at once.
    empty = predict(X._meta)
    shape = (np.nan, *empty.shape[1:])
    shared_predict = delayed(predict, traverse=False)
    tasks = [delayed(_on_one_thread)(shared_predict, part) for part in _partitions_of(X)]
    blocks = [dask.array.from_delayed(task, shape, meta=empty) for task in tasks]
    return dask.array.concatenate(blocks)
