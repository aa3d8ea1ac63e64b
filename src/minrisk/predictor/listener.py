"""Who hears of a workflow's notices and progress, and where its parts are worked on."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

from minrisk.base.notices import Notify
from minrisk.data.cluster import connected
from minrisk.data.reading.cells import Cells
from minrisk.data.tables.stream import Fold, LocalFold

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]
"""Takes a description and a number of steps, and yields the call that advances by one."""


@dataclass(frozen=True)
class Listener:
    notify: Notify
    progress: Progress = lambda description, steps: nullcontext(lambda: None)
    inform: Callable[[str], None] = lambda sentence: None
    """Hears what is worth saying of a result, and is no warning."""

    @contextmanager
    def running(self, job: str, cells: Cells, passes: int, scheduler: str | None) -> Iterator[Fold]:
        """The fold over the cells' parts: on this machine's threads, or on a Dask cluster."""
        if scheduler is None:
            with self.progress(job, passes * len(cells.parts)) as advance:
                yield LocalFold(cells.rows * len(cells.columns), advance)
        else:
            with connected(scheduler) as fold, self.progress(f"{job} on {scheduler}", None):
                yield fold
