"""The interval of a sum of skewed values, such as losses or amounts of money.

A small sample often lacks the rare large values that make up much of the true sum, and then it
also looks less variable than it is. So each end of the interval allows for one more extreme row
on its side, as Fay and Feuer's interval for a weighted sum of counts does.
"""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats, ratio


@dataclass(frozen=True, eq=False)
class Moments:
    """How the independent terms of a sum deviate from their mean. Arrays describe several sums."""

    squares: Floats | float
    cubes: Floats | float
    unseen_below: Floats | float
    """How far one more term could lie below the mean."""
    unseen_above: Floats | float
    """How far one more term could lie above the mean."""

    def margins(self, quantile: float) -> tuple[Floats, Floats]:
        """Return how far the interval reaches below and above the sum.

        `quantile` is that of the normal or of Student's distribution, such as 1.96.
        """
        below = _margin(self.squares, -self.cubes, self.unseen_below, quantile)
        above = _margin(self.squares, self.cubes, self.unseen_above, quantile)
        return below, above


def _margin(
    squares: Floats | float, cubes: Floats | float, unseen: Floats | float, quantile: float
) -> Floats:
    """Return the upper quantile of a gamma distribution with the Bayesian bootstrap's moments."""
    deviation = np.sqrt(np.maximum(squares, 0) + unseen**2)
    skewness = np.clip(2 * ratio(cubes + unseen**3, deviation**3), -2, 2)
    # This is Wilson and Hilferty's approximation, multiplied out so that it holds without skew.
    shifted = quantile - skewness / 6
    bend = shifted * skewness / 6
    standardised = shifted * (1 + bend + bend**2 / 3)
    return np.asarray(np.maximum(unseen + deviation * standardised, 0))
