"""Run pieces of a large job on all cores, with results that do not depend on how many."""

import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from minrisk.base.errors import MinriskError, quote
from minrisk.base.runtime.engine import is_large_job, job_of

T = TypeVar("T")
R = TypeVar("R")

# Each thread may have this many pieces waiting, which bounds the results that are held.
_PIECES_PER_THREAD = 2

_in_worker = ContextVar("in_worker", default=False)
_asked_threads: ContextVar[int | None] = ContextVar("asked_threads", default=None)


@contextmanager
def at_most_threads(n_jobs: object) -> Iterator[None]:
    """Limit the threads that run inside the block.

    As scikit-learn counts them, -1 is all cores and -2 all but one. None changes nothing.
    """
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise MinriskError(f"n_jobs is {quote(n_jobs)}. Give a number of threads, or None for all.")
    limit = _asked_threads.get()
    if n_jobs is not None:
        asked = int(n_jobs)
        if asked < 0:
            asked = max(_cores() + 1 + asked, 1)
        limit = asked if limit is None else min(limit, asked)
    token = _asked_threads.set(limit)
    try:
        yield
    finally:
        _asked_threads.reset(token)


def _cores() -> int:
    """Return the number of cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def thread_count() -> int:
    """Return the usable cores, capped by `n_jobs`, the environment, and any limit on BLAS."""
    limits = [_cores(), _asked_threads.get(), _blas_limit.users_limit]
    for variable in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        value = os.environ.get(variable, "")
        if value.isdecimal():
            limits.append(int(value))
    return min(limit for limit in limits if limit)


def map_in_order(work: Callable[[T], R], pieces: Sequence[T]) -> Iterator[R]:
    """Yield `work(piece)` in the pieces' order, holding only a few results at a time.

    The threads live for one call, so a forked child inherits no dead pool.
    """
    if len(pieces) < 2 or not is_large_job() or _in_worker.get():
        yield from map(work, pieces)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    def as_worker(piece: T) -> R:
        _in_worker.set(True)
        return work(piece)

    pending: deque[Future[R]] = deque()
    with single_threaded_blas():
        threads = thread_count()  # only now is the user's limit on BLAS known
        with ThreadPoolExecutor(threads) as pool:
            for piece in pieces:
                pending.append(pool.submit(copy_context().run, as_worker, piece))
                if len(pending) > _PIECES_PER_THREAD * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def map_job(work: Callable[[T], R], pieces: Sequence[T], cells: float) -> Iterator[R]:
    """Like `map_in_order`, but the work, and not the caller's loop, runs in a job of this size."""

    def results() -> Generator[R, None, None]:
        with job_of(cells):
            yield from map_in_order(work, pieces)

    context = copy_context()
    inner = results()
    try:
        for _ in pieces:
            yield context.run(next, inner)
    finally:
        context.run(inner.close)


def run_all(work: Callable[[T], None], pieces: Sequence[T]) -> None:
    """Call `work` on every piece, for what it writes."""
    deque(map_in_order(work, pieces), maxlen=0)


class _BlasLimit:
    """The limit on BLAS's threads. A process has only one, so overlapping callers share it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None
        # The threads that BLAS had before, as the user may have set with `threadpool_limits`.
        self.users_limit: int | None = None


_blas_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_blas_limit, "lock", threading.Lock()))


@cache
def _blas() -> Any:
    """Return the controller of the BLAS libraries that are loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from competing with our threads, and from summing in an order of its own."""
    with _blas_limit.lock:
        if not _blas_limit.holders:
            counts = [library["num_threads"] for library in _blas().info()]
            _blas_limit.users_limit = min(counts, default=None)
            _blas_limit.limiter = _blas().limit(limits=1)
        _blas_limit.holders += 1
    try:
        yield
    finally:
        with _blas_limit.lock:
            _blas_limit.holders -= 1
            if not _blas_limit.holders:
                _blas_limit.limiter.restore_original_limits()
                _blas_limit.users_limit = None
