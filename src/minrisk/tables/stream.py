"""Labelled rows in parts, which are worked on one at a time: here, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

from minrisk.arrays import Integers
from minrisk.notices import NoticeTally, Notify
from minrisk.runtime.engine import job_of
from minrisk.runtime.threads import map_in_order
from minrisk.tables.labels import Labels
from minrisk.tables.table import Table

T = TypeVar("T")


class Fold(Protocol):
    """Work on each part with its number, and merge the results in order."""

    def __call__(
        self, work: Callable[[int, Any], T], parts: Sequence[Any], merge: Callable[[T, T], T]
    ) -> T: ...


@dataclass(frozen=True)
class LocalFold:
    """`cells` is the size of the whole job."""

    cells: float
    on_part: Callable[[], None] = lambda: None

    def __call__(
        self, work: Callable[[int, Any], T], parts: Sequence[Any], merge: Callable[[T, T], T]
    ) -> T:
        def results() -> Iterator[T]:
            for result in map_in_order(lambda at: work(at, parts[at]), range(len(parts))):
                self.on_part()
                yield result

        with job_of(self.cells):
            return reduce(merge, results())


@dataclass(frozen=True, eq=False)
class Stream:
    """`load` gives a part's rows. `notices` has what the latest pass over them gave."""

    parts: Sequence[Any]
    load: Callable[[Any, Notify], tuple[Table, Labels]]
    runner: Fold
    starts: Integers | None = None
    """How many rows come before each part, if that is known."""
    notices: NoticeTally = field(default_factory=NoticeTally)

    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        run, both = partial(_on_part, self.load, work), partial(_merge_both, merge)
        result: T
        result, notices = self.runner(run, self.parts, both)
        self.notices.firsts |= notices.firsts
        return result


def _on_part(
    load: Callable[[Any, Notify], tuple[Table, Labels]],
    work: Callable[[int, Table, Labels], T],
    number: int,
    part: Any,
) -> tuple[T, NoticeTally]:
    notices = NoticeTally()
    return work(number, *load(part, notices.add)), notices


def _merge_both(
    merge: Callable[[T, T], T], first: tuple[T, NoticeTally], second: tuple[T, NoticeTally]
) -> tuple[T, NoticeTally]:
    return merge(first[0], second[0]), first[1].merge(second[1])
