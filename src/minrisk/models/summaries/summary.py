"""All that a model remembers of its rows."""

from collections.abc import Iterable

import msgspec
import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.tables.labels import Label, sorted_classes
from minrisk.models.summaries.statistic import Statistic


class Summary(msgspec.Struct, frozen=True, eq=False):
    """The sorted classes, their weights, and one statistic for each factor of the plan."""

    classes: tuple[Label, ...]
    totals: Floats
    statistics: tuple[Statistic, ...]

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows. Classes are matched by label."""
        ours, theirs = self.with_classes(other.classes), other.with_classes(self.classes)
        merged = tuple(a.merge(b) for a, b in zip(ours.statistics, theirs.statistics))
        return Summary(ours.classes, ours.totals + theirs.totals, merged)

    def with_classes(self, more: Iterable[Label]) -> "Summary":
        """The same rows, with room for further classes."""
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
        return Summary(self.classes, self.totals, tuple(part.tidy() for part in self.statistics))
