"""What every term's Shapley values are worked out on, and added to."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.data.tables.table import Table
from minrisk.explaining.typical import Aspect, codes_on, measures_on
from minrisk.models.terms import Axis


class Shares:
    """For a batch, each aspect's share [n] of the scores' sum weighted by contrast[classes, n]."""

    def __init__(self, batch: Table, contrast: Floats) -> None:
        self.batch, self.contrast = batch, np.ascontiguousarray(contrast)
        self.found: defaultdict[Aspect, Floats] = defaultdict(lambda: np.zeros(batch.n_rows))
        self._codes: dict[object, Integers] = {}

    def codes(self, axis: Axis) -> Integers:
        if (key := (Aspect.of(axis), axis.levels)) not in self._codes:
            self._codes[key] = codes_on(axis, measures_on(axis, self.batch))
        return self._codes[key]

    def add(self, aspect: Aspect, by_class: Floats) -> None:
        self.found[aspect] += np.einsum("cn,cn->n", self.contrast, by_class)


@dataclass(frozen=True, eq=False)
class Sharer:
    """Some terms' mean score for each class, and how to share out a row's distance from it."""

    base: Floats
    share: Callable[[Shares], None]
    work: float = 1.0
    """About how many steps that takes for a row."""
    gaps: Callable[[Shares], dict[Aspect, Flags]] = lambda _: {}
    """The gaps whose rows `share` takes for typical, where the model does more with them."""
