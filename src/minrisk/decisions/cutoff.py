"""Deciding by a threshold on one class's probability."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs
from minrisk.decisions.decide import Weighing
from minrisk.errors import MinriskError, quote, suggest
from minrisk.tables.labels import Label


class Cutoff(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="threshold"):
    """Flag `positive` where its probability is at least `threshold`.

    `promise` says in words what that was promised to keep on new rows, if anything.
    """

    positive: Label
    threshold: float
    promise: str | None = None

    def __str__(self) -> str:
        threshold = repr(float(self.threshold)).removesuffix(".0")
        promise = f" That promises {self.promise}." if self.promise else ""
        return f"{self.positive} is flagged from a probability of {threshold}.{promise}"

    def check(self, classes: Sequence[Label]) -> None:
        if self.positive not in classes:
            raise MinriskError(
                f"The threshold's positive class, {quote(self.positive)}, is not a class. "
                + suggest(self.positive, classes)
            )
        if not isinstance(self.threshold, int | float) or not 0 <= self.threshold <= 1:
            raise MinriskError(f"The threshold is {quote(self.threshold)}. Give a probability.")

    def weigh(self, posterior: Floats, classes: Sequence[Label]) -> Weighing:
        """A row that is not flagged gets the likeliest of the other classes. An error costs 1."""
        self.check(classes)
        position = list(classes).index(self.positive)
        others = np.where(np.arange(len(classes)) == position, -1, posterior).argmax(axis=1)
        chosen = np.where(posterior[:, position] >= self.threshold, position, others)
        return replace(Weighing.of(posterior, classes, Costs(), {}), chosen=chosen)
