"""Labelled rows in parts, which are worked on one at a time: here, or on a cluster."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

from minrisk.kernels.engine import job_of
from minrisk.kernels.threads import map_in_order
from minrisk.tables.files.dialect import Notify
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


@dataclass
class Notices:
    """One of each kind, where every part of a long file might give its own."""

    kinds: dict[str, tuple[str, int]] = field(default_factory=dict)

    def add(self, message: str, parts: int = 1) -> None:
        kind = re.sub(r"(?<![\w'])[\d,]+(?![\w'])|(?:: |, and reads | like ).*", "", message)
        first, count = self.kinds.get(kind, (message, 0))
        self.kinds[kind] = first, count + parts

    def merge(self, other: "Notices") -> "Notices":
        both = Notices(dict(self.kinds))
        for message, parts in other.kinds.values():
            both.add(message, parts)
        return both

    def messages(self) -> Iterator[str]:
        for message, parts in self.kinds.values():
            yield message + f" That is in the first of {parts:,} such parts." * (parts > 1)


@dataclass(frozen=True, eq=False)
class Stream:
    """`load` gives a part's rows. `notices` has what the latest pass over them gave."""

    parts: Sequence[Any]
    load: Callable[[Any, Notify], tuple[Table, Labels]]
    runner: Fold
    notices: Notices = field(default_factory=Notices)

    def fold(self, work: Callable[[int, Table, Labels], T], merge: Callable[[T, T], T]) -> T:
        run, both = partial(_on_part, self.load, work), partial(_merge_both, merge)
        result: T
        result, notices = self.runner(run, self.parts, both)
        self.notices.kinds |= notices.kinds
        return result


def _on_part(
    load: Callable[[Any, Notify], tuple[Table, Labels]],
    work: Callable[[int, Table, Labels], T],
    number: int,
    part: Any,
) -> tuple[T, Notices]:
    notices = Notices()
    return work(number, *load(part, notices.add)), notices


def _merge_both(
    merge: Callable[[T, T], T], first: tuple[T, Notices], second: tuple[T, Notices]
) -> tuple[T, Notices]:
    return merge(first[0], second[0]), first[1].merge(second[1])
