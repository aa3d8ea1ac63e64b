"""Fold parts in a tree of Dask tasks. A task that dies with its worker is simply run again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar

from minrisk.errors import MinriskError
from minrisk.runtime.threads import at_most_threads

T = TypeVar("T")

_BRANCHES = 4
_PATIENCE_SECONDS = 10


def fold_in_tasks(
    work: Callable[[int, Any], T], parts: Sequence[Any], merge: Callable[[T, T], T]
) -> T:
    """On whichever scheduler is current. Parts may be `dask.delayed` values."""
    from dask.delayed import delayed

    shared = delayed(work, traverse=False)  # sent to each worker once, with its plan
    level = [delayed(alone)(shared, number, part) for number, part in enumerate(parts)]
    while len(level) > 1:
        groups = (level[at : at + _BRANCHES] for at in range(0, len(level), _BRANCHES))
        level = [delayed(reduce)(merge, group) for group in groups]
    result: T = level[0].compute()
    return result


def alone(work: Callable[..., T], *arguments: Any) -> T:
    with at_most_threads(1):  # Dask already keeps every core busy
        return work(*arguments)


@contextmanager
def connected(address: str) -> Iterator[Callable[..., Any]]:
    """The fold of the cluster at this address, for parts that are plain objects."""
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
        client = Client(address, timeout=_PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise MinriskError(
            f"No Dask scheduler answers at {address} ({error}). Check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _PATIENCE_SECONDS)
            yield fold
        except (TimeoutError, KilledWorker, ModuleNotFoundError) as error:
            raise MinriskError(
                f"The cluster at {address} could not do the work ({error}). It needs workers "
                "that have minrisk and about 1 GB of memory each."
            ) from None
