"""How a job reports its notices and its progress.

In Python, each notice becomes a warning when the call ends. The commands and the server make the
same public calls inside `reporting_to`, with a listener that prints or collects the notices.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from minrisk.base.notices import Notice, Notify, ignore_notice, warn
from minrisk.data.cluster import connected
from minrisk.data.reading.cells import Cells
from minrisk.data.tables.stream import Fold, LocalFold

Progress: TypeAlias = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]
"""Takes a description and a number of steps, and yields the call that advances by one step."""


def _no_progress(description: str, steps: int | None) -> AbstractContextManager[Callable[[], None]]:
    """Return a `Progress` context that shows nothing."""
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class Listener:
    """The callbacks through which a job reports.

    Attributes:
        notify: Takes each notice.
        progress: Shows the progress of a long step.
        inform: Takes a remark on a result that is not a warning. Its `str()` is the sentence.
        uses_flags: Whether a report names options as the commands do, and not as Python does.
        holds_batches_back: Whether the output shows no decision until the last batch is done.
        heard: The notices of the job so far, for a listener that `listening` made.
    """

    notify: Notify
    progress: Progress = _no_progress
    inform: Callable[[object], None] = lambda remark: None
    uses_flags: bool = False
    holds_batches_back: bool = False
    heard: list[Notice] = field(default_factory=list)

    @contextmanager
    def running(self, job: str, cells: Cells, passes: int, scheduler: str | None) -> Iterator[Fold]:
        """Yield the fold over the cells' parts: on this machine's threads, or on a Dask cluster."""
        if scheduler is None:
            with self.progress(job, passes * len(cells.parts)) as advance:
                yield LocalFold(cells.rows * len(cells.columns), advance)
        else:
            with connected(scheduler) as fold, self.progress(f"{job} on {scheduler}", None):
                yield fold


_installed: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Make the public calls in the block report to the listener, and give no warnings."""
    token = _installed.set(listener)
    try:
        yield
    finally:
        _installed.reset(token)


@contextmanager
def listening() -> Iterator[Listener]:
    """Yield the listener for one public call. Any thread may notify it.

    Outside `reporting_to`, the caller is warned of each notice once the call has succeeded.
    """
    installed = _installed.get()
    outer = installed or Listener(ignore_notice)
    heard: list[Notice] = []

    def notify(notice: Notice) -> None:
        heard.append(notice)
        outer.notify(notice)

    yield replace(outer, notify=notify, heard=heard)
    if installed is None:
        for notice in heard:
            warn(notice)
