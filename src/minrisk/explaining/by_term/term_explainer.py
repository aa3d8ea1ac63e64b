"""The contract between `Shapley` and the explainers of each kind of term."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.data.tables.table import Table
from minrisk.explaining.typical import Player, codes_on, measures_on
from minrisk.models.terms import Axis


class BatchValues:
    """The Shapley values of a batch of rows, to which each term adds its own.

    Attributes:
        batch: The rows.
        contrast: [classes, rows]. What is explained is the sum of the scores times these weights.
        by_player: Each player's values [rows] so far.
    """

    def __init__(self, batch: Table, contrast: Floats) -> None:
        self.batch = batch
        self.contrast = np.ascontiguousarray(contrast)
        self.by_player: defaultdict[Player, Floats] = defaultdict(lambda: np.zeros(batch.n_rows))
        self._codes: dict[tuple[Player, tuple[str, ...]], Integers] = {}

    def codes(self, axis: Axis) -> Integers:
        """Return each row's code on the axis. Many terms read one axis, so this is cached."""
        key = (Player.of(axis), axis.levels)
        if key not in self._codes:
            self._codes[key] = codes_on(axis, measures_on(axis, self.batch))
        return self._codes[key]

    def add(self, player: Player, by_class: Floats) -> None:
        """Add a player's Shapley values of each class's score, which are [classes, rows]."""
        self.by_player[player] += np.einsum("cn,cn->n", self.contrast, by_class)


def _no_gaps(_values: BatchValues) -> dict[Player, Flags]:
    """Return no gaps, as most terms look a gap up or skip it."""
    return {}


@dataclass(frozen=True, eq=False)
class TermExplainer:
    """How to split the score of one or more terms among their players.

    Attributes:
        base: [classes], the terms' mean score over typical rows.
        add_values: Adds Shapley values that sum to each row's distance from the base.
        steps_per_row: About how much arithmetic that takes.
        marginalised_gaps: Finds each player's gaps [rows] that the model sums or integrates out.
            `add_values` takes those for typical values, and `Shapley` gives them the difference.
    """

    base: Floats
    add_values: Callable[[BatchValues], None]
    steps_per_row: float = 1.0
    marginalised_gaps: Callable[[BatchValues], dict[Player, Flags]] = _no_gaps
