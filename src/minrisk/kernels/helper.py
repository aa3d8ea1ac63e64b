"""A second process for many small NumPy calls, which threads cannot run at once."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from minrisk.kernels.forks import may_fork
from minrisk.kernels.threads import at_most_threads, single_threaded_blas, thread_count

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

R = TypeVar("R")

Helper: TypeAlias = "Connection[Any, Any]"


@contextmanager
def helper_process(module: str) -> Iterator["Helper | None"]:
    """Fork a process that imports `module` and waits for one job; or None, where that is unsafe.

    Call this before NumPy and Polars are imported: their threads rule out a fork.
    """
    if not may_fork() or thread_count() < 2 or os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        yield None
        return
    from multiprocessing import Pipe

    (ours, theirs), child = Pipe(), None
    with suppress(OSError):  # out of processes or memory: then we do all the work
        child = os.fork()
    if child == 0:
        try:
            ours.close()
            import_module(module)
            work, threads = theirs.recv()
            threading.Thread(target=_exit_on_hangup, args=[theirs], daemon=True).start()
            with at_most_threads(threads), single_threaded_blas():
                theirs.send(work())
        finally:
            os._exit(0)
    theirs.close()
    try:
        with ours:
            yield ours if child else None
    finally:
        if child:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _exit_on_hangup(connection: Helper) -> None:
    """A process that is killed cannot stop its helper, but its end of the connection closes."""
    connection.poll(None)
    os._exit(0)


@contextmanager
def shared_with(helper: Helper, work: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Hand `work` and half the threads to the helper. Yields a function that awaits the result.

    If the helper fails in any way, the work is done again here, and so raises here.
    """

    def result() -> R:
        with suppress(EOFError, OSError):
            return cast("R", helper.recv())
        return work()

    threads = max(thread_count() // 2, 1)
    with suppress(OSError):
        helper.send((work, threads))
    with at_most_threads(threads):
        yield result
