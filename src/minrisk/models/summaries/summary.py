"""All that a model remembers of its rows."""

from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError
from minrisk.data.tables.labels import Label, sorted_classes

# No table of counts may have more cells than this, which is 256 MB of floats.
MOST_CELLS = 2**25
_CELLS_PER_MEGABYTE = 2**17


class Statistic(
    msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="statistic"
):
    """What one factor remembers of the rows.

    Every array has the classes on its first axis, and zeros for a class with no rows. Each
    statistic has an array `counts`, which is never negative.

    The fields are the model file's format: see docs/model-file.md before changing one.
    """

    def merge(self, other: Self) -> Self:
        """Return the statistic of both sets of rows. Both have the same classes."""
        raise NotImplementedError

    def layout(self) -> object:
        """Return what the plan fixes about the shapes, or raise ValueError if they disagree."""
        return [values.shape[1:] for values in self.arrays().values()]

    def tidy(self) -> Self:
        """Return the one form that equal rows give, however they were split."""
        return self

    def arrays(self) -> dict[str, Floats]:
        """Return the fields that are arrays, by name."""
        fields = msgspec.structs.asdict(self)
        return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}

    def among(self, positions: Integers, n_classes: int) -> Self:
        """Return the same statistic, with its classes at `positions` in a longer list."""
        widened = {}
        for name, values in self.arrays().items():
            widened[name] = np.zeros((n_classes, *values.shape[1:]))
            widened[name][positions] = values
        return msgspec.structs.replace(self, **widened)


class Summary(msgspec.Struct, frozen=True, eq=False):
    """The sorted classes, their weights, and one statistic for each factor of the plan."""

    classes: tuple[Label, ...]
    totals: Floats
    statistics: tuple[Statistic, ...]

    def merge(self, other: "Summary") -> "Summary":
        """Return the summary of both sets of rows. Classes are matched by label."""
        ours = self.with_classes(other.classes)
        theirs = other.with_classes(self.classes)
        merged = tuple(a.merge(b) for a, b in zip(ours.statistics, theirs.statistics))
        return Summary(ours.classes, ours.totals + theirs.totals, merged)

    def with_classes(self, more: Iterable[Label]) -> "Summary":
        """Return the summary of the same rows, with room for further classes."""
        classes = sorted_classes({*self.classes, *more})
        if len(classes) == len(self.classes):
            return self
        rank = {label: position for position, label in enumerate(classes)}
        positions = np.array([rank[label] for label in self.classes], np.int64)
        totals = np.zeros(len(classes))
        totals[positions] = self.totals
        widened = tuple(part.among(positions, len(classes)) for part in self.statistics)
        return Summary(classes, totals, widened)

    def tidy(self) -> "Summary":
        """Return the one form that equal rows give, however they were split."""
        return Summary(self.classes, self.totals, tuple(part.tidy() for part in self.statistics))


def check_budget(n_classes: int, side: int, what: str, remedy: str) -> None:
    """Refuse, before it is allocated, a table [classes, side, side] that is over the budget."""
    if (cells := n_classes * side**2) > MOST_CELLS:
        raise MinriskError(
            f"The pairs of {side:,} {what} in {n_classes:,} classes would take "
            f"{_excess_text(cells)}. {remedy}"
        )


def check_levels_budget(n_classes: int, slots: int) -> None:
    """Refuse a table [classes, slots] of levels or words that is over the budget."""
    if (cells := n_classes * slots) > MOST_CELLS:
        raise MinriskError(
            f"Counting {slots:,} levels or words in {n_classes:,} classes would take "
            f"{_excess_text(cells)}. Leave out or coarsen the columns with the most values, or "
            "join rare classes."
        )


def _excess_text(cells: int) -> str:
    """Return in words how the size of this many cells compares with the budget."""
    budget = MOST_CELLS // _CELLS_PER_MEGABYTE
    return f"{cells // _CELLS_PER_MEGABYTE:,} MB, over the budget of {budget:,} MB"
