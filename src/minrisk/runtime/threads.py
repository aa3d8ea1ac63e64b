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

from minrisk.errors import MinriskError, quote
from minrisk.runtime.engine import is_large_job, job_of

T = TypeVar("T")
R = TypeVar("R")

_in_worker = ContextVar("in_worker", default=False)
_asked_threads: ContextVar[int | None] = ContextVar("asked_threads", default=None)


@contextmanager
def at_most_threads(n_jobs: object) -> Iterator[None]:
    """Limit the threads that run inside the block.

    As scikit-learn counts them, -1 is all cores and -2 all but one. None changes nothing.
    """
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise MinriskError(f"n_jobs is {quote(n_jobs)}. Give a number of threads, or None for all.")
    asked = outer = _asked_threads.get()
    if n_jobs is not None:
        asked = int(n_jobs) if int(n_jobs) > 0 else max(_cores() + 1 + int(n_jobs), 1)
    token = _asked_threads.set(min(filter(None, (asked, outer)), default=None))
    try:
        yield
    finally:
        _asked_threads.reset(token)


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def thread_count() -> int:
    """The usable cores, capped by `n_jobs`, the environment, and the limit on BLAS's threads."""
    named = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    limits = [int(limit) for limit in named if limit.isdecimal()]
    return min(filter(None, [_cores(), _asked_threads.get(), _limit.outside, *limits]))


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
    with single_threaded_blas(), ThreadPoolExecutor(threads := thread_count()) as pool:
        for piece in pieces:
            pending.append(pool.submit(copy_context().run, as_worker, piece))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_job(work: Callable[[T], R], pieces: Sequence[T], cells: float) -> Iterator[R]:
    """`map_in_order` as a job of so many cells, of which the caller's own loop is no part."""

    def results() -> Generator[R, None, None]:
        with job_of(cells):
            yield from map_in_order(work, pieces)

    context, inner = copy_context(), results()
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
        self.outside: int | None = None  # what the user allows, as by `threadpool_limits`


_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.Lock()))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from competing with our threads, and from summing in an order of its own."""
    with _limit.lock:
        if not _limit.holders:
            _limit.outside = min((each["num_threads"] for each in _blas().info()), default=None)
            _limit.limiter = _blas().limit(limits=1)
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if not _limit.holders:
                _limit.limiter.restore_original_limits()
                _limit.outside = None
