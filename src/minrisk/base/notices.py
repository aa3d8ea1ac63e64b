"""Notices, which say what a user should know of a result, and the warnings that carry them."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from minrisk.base.messages import Sentence
from minrisk.base.notice_templates import NOTICE_TEMPLATES, VARIANT_TEMPLATES


@dataclass(frozen=True, init=False, repr=False)
class Notice:
    """Something to know about the data or a result. `str()` gives it as a sentence.

    Attributes:
        code: What kind of notice it is, such as "stray-cells". It stays the same in later releases.
        columns: The columns that it is about.
        facts: The figures and examples in the sentence. Their names may change.
    """

    code: str
    columns: tuple[str, ...]
    facts: Mapping[str, Any] = field(hash=False)

    def __init__(self, code: str, *columns: str, **facts: object) -> None:
        vars(self).update(code=code, columns=columns, facts=facts)

    def __str__(self) -> str:
        return str(notice_sentence(self))

    def __repr__(self) -> str:
        return f"<{self.code}: {self}>"


def notice_sentence(notice: Notice) -> Sentence:
    """Return the notice's template and facts, which a command can word with its own flags."""
    template = NOTICE_TEMPLATES[notice.code]
    for name, fact in notice.facts.items():
        if (notice.code, name) in VARIANT_TEMPLATES and fact:
            template = VARIANT_TEMPLATES[notice.code, name]
    if notice.facts.get("parts", 1) > 1:
        template += " That is in the first of {parts:,} such parts."
    named = {"column": next(iter(notice.columns), None), "columns": notice.columns}
    return Sentence(template, {**named, **notice.facts})


Notify = Callable[[Notice], None]
"""A function that is handed each notice as it arises."""


def ignore_notice(_: Notice) -> None:
    """Drop the notice. This is the `Notify` for work whose notices another pass gives."""


@dataclass
class NoticeTally:
    """The notices of a file's parts, of which it keeps the first for each code, column and file.

    `firsts` has each such notice, with the number of parts that gave one like it.
    """

    firsts: dict[object, tuple[Notice, int]] = field(default_factory=dict)

    def add(self, notice: Notice, parts: int = 1) -> None:
        """Count a notice once for each of the `parts` that gave it."""
        subject = notice.code, notice.columns, notice.facts.get("source")
        first, count = self.firsts.get(subject, (notice, 0))
        self.firsts[subject] = first, count + parts

    def merge(self, other: "NoticeTally") -> "NoticeTally":
        """Return a tally of our notices and then the other's."""
        both = NoticeTally(dict(self.firsts))
        for notice, parts in other.firsts.values():
            both.add(notice, parts)
        return both

    def __iter__(self) -> Iterator[Notice]:
        for first, parts in self.firsts.values():
            if parts > 1:
                yield Notice(first.code, *first.columns, **first.facts, parts=parts)
            else:
                yield first


class MinriskWarning(UserWarning):
    """The class of every warning that minrisk gives. `notice` has its `code` and `columns`.

    >>> import minrisk
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = minrisk.BayesClassifier().fit([[0], [1]], ["a", "b"])
    >>> caught[0].category.__name__, caught[0].message.notice.code
    ('MinriskWarning', 'too-few-rows')
    """

    notice: Notice


def warn(notice: Notice, category: type[MinriskWarning] = MinriskWarning) -> None:
    """Warn at the line that called into minrisk."""
    warning = category(str(notice))
    warning.notice = notice
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("minrisk.", "contextlib")):
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def collect_warnings() -> Iterator[list[Notice]]:
    """Yield a list that any thread may add notices to, and warn of each when the block ends."""
    notices: list[Notice] = []
    yield notices
    for notice in notices:
        warn(notice)
