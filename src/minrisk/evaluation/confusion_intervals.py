"""The intervals of figures of a confusion matrix, such as F and MCC, by a Bayesian bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.evaluation.confusion import Tally
from minrisk.evaluation.estimate import RESAMPLES, Intervals
from minrisk.evaluation.grouping import Grouping

Figure = Callable[[Tally], Floats]

# Imagined rows keep an empty cell from looking certain. As in Clopper and Pearson's interval, they
# are wrong for the lower end and right for the upper end.
_PRIOR_ROWS = 1.5
_MOST_DRAWS = 5_000_000
_FEWEST_RESAMPLES = 200
_RELATIVE_STEP = 1e-8


@dataclass(frozen=True, eq=False)
class MatrixBootstrap:
    """Resamples of matrix[true class, decided class], in which a class's `units` are one row."""

    matrix: Floats
    units: Floats
    intervals: Intervals

    def bounds(self, value: float, figure: Figure) -> tuple[float, float]:
        """Return the interval of a figure that is higher for better decisions."""
        worse, better = self._resamples
        low = self.intervals.percentiles(value, figure(worse))[0]
        high = self.intervals.percentiles(value, figure(better))[1]
        return low, high

    @cached_property
    def _resamples(self) -> tuple[Tally, Tally]:
        """The tallies with imagined wrong rows, and those with imagined right rows."""
        random = self.intervals.random()
        n_classes = len(self.matrix)
        classes = np.arange(n_classes)
        actual, chosen = np.nonzero(self.matrix)
        count = int(np.clip(_MOST_DRAWS // max(len(actual), 1), _FEWEST_RESAMPLES, RESAMPLES))

        units = self.units[actual]
        cells = units * random.gamma(self.matrix[actual, chosen] / units, size=(count, len(units)))
        is_right = actual == chosen
        seen = Tally(
            actual=_sums_by_class(cells, actual, n_classes),
            chosen=_sums_by_class(cells, chosen, n_classes),
            hits=_sums_by_class(cells[:, is_right], actual[is_right], n_classes),
        )

        imagined = self.units * random.gamma(_PRIOR_ROWS / n_classes, size=(count, n_classes))
        offsets = random.integers(1, max(n_classes, 2), size=(count, 1))
        mistaken = _sums_by_class(imagined, (classes + offsets) % n_classes, n_classes)
        worse = Tally(seen.actual + imagined, seen.chosen + mistaken, seen.hits)
        better = Tally(seen.actual + imagined, seen.chosen + imagined, seen.hits + imagined)
        return worse, better


def _sums_by_class(draws: Floats, classes: Integers, n_classes: int) -> Floats:
    """Sum draws[resamples, cells] by the cells' classes, to shape [resamples, classes]."""
    places = np.arange(len(draws))[:, None] * n_classes + classes
    sums = np.bincount(places.ravel(), draws.ravel(), len(draws) * n_classes)
    return sums.reshape(-1, n_classes).astype(np.float64)


def class_units(
    matrix: Floats, figure: Figure, grouping: Grouping, actual: Integers, chosen: Integers
) -> Floats:
    """Return the weight that counts as one independent row of each class, for this figure.

    `actual` and `chosen` are each row's place in the matrix. A row with no class has chosen -1.
    """
    tally = Tally.of(matrix)
    by_actual, by_chosen, by_hits = _gradients(tally, figure)
    influence = by_actual[actual] + by_chosen[chosen]
    influence += np.where(actual == chosen, by_hits[actual], 0.0)
    influence[chosen < 0] = 0.0
    if not (matrix - np.diag(tally.hits)).any():  # the differences are only rounding
        influence[:] = 0.0
    rarest = np.where(tally.actual > 0, tally.actual, np.inf).argmin()
    of_others, of_rarest = grouping.units(influence, actual == rarest)
    units = np.full(len(matrix), of_others, np.float64)
    units[rarest] = of_rarest
    return units


def _gradients(tally: Tally, figure: Figure) -> list[Floats]:
    """Return the figure's slopes by each class's `actual`, `chosen` and `hits`."""
    n_classes = len(tally.actual)
    step = _RELATIVE_STEP * tally.actual.sum()
    parts = {name: np.tile(part, (n_classes, 1)) for name, part in vars(tally).items()}
    gradients = []
    for name, part in parts.items():
        moved = Tally(**(parts | {name: part + step * np.eye(n_classes)}))
        gradients.append(np.nan_to_num((figure(moved) - figure(tally)) / step))
    return gradients
