"""Tell equal rows that are separate cases from a weighty case, which must not vouch for itself."""

import numpy as np

from minrisk.base.arrays import Flags, Integers
from minrisk.data.tables.sample import Sample

# The limits below were set by simulation, on survey answers and on frequency tables.
_CROWDED = 3.0  # nats: under e^3 possible rows for each one seen, equal rows arise by chance
_OFTEN_CONTESTED = 0.2  # the share of rows that recur with another label
_FEW_ROWS = 200  # too few to tell by their entropy
_MOSTLY_SINGLE, _RARELY_MANY = 0.7, 0.05  # shares of rows that occur once, and over twice
_FEW_PATTERNS = 32  # such a table has no neighbours to confirm a cell
_TOO_PURE = 0.03  # the share of the cells that chance would mix, but that hold one class
_NEARLY_PURE = 0.03  # the share of a cell's cases that are of other classes
_FEW_NEARLY_PURE = 0.25  # such cells for each pure one
_LIGHTER = 0.8  # a pure cell's weight against a mixed one's
_FEW_MIXED = 0.05  # the share of cells


def are_separate_cases(sample: Sample, entropy: float, measured: bool) -> bool:
    """Whether a row's weight is so many cases that happen to be equal.

    `entropy` is that of the columns taken as independent, in nats. `measured` says that their
    values are too fine for two rows to be equal by chance.
    """
    cases = sample.cases
    _, cell, classes_held = np.unique(sample.contents, return_inverse=True, return_counts=True)
    if np.mean(cases == 1) >= _MOSTLY_SINGLE and np.mean(cases > 2) < _RARELY_MANY:
        return True
    if len(classes_held) > _FEW_PATTERNS and _are_pure_by_weight(sample, cell, classes_held == 1):
        return False
    contested = np.mean(classes_held[cell] > 1) > _OFTEN_CONTESTED
    few = len(cases) < _FEW_ROWS and not measured
    return bool(entropy < np.log(len(cases)) + _CROWDED or contested or few)


def _are_pure_by_weight(sample: Sample, cell: Integers, pure: Flags) -> bool:
    """Whether heavy cells hold one class because each is a case or two with a large weight.

    Chance mixes a heavy cell of separate cases. A strong cause may keep it pure, but then others
    are nearly pure, and the pure ones are no lighter than the rest. A rule that makes all cells
    pure is still learnt when they are left out whole, as other cells confirm it.
    """
    sizes, largest = np.bincount(cell, sample.cases), np.zeros(len(pure))
    np.maximum.at(largest, cell, sample.cases)
    mixing = 1 - (sample.labels.totals().max() / sample.labels.weights.sum()) ** (sizes - 1)
    if mixing @ pure <= _TOO_PURE * mixing.sum() + mixing @ (1 - mixing):
        return False
    nearly = ~pure & (sizes - largest <= np.maximum(_NEARLY_PURE * sizes, 1))
    if nearly @ mixing > _FEW_NEARLY_PURE * (pure @ mixing):
        return False
    return bool(np.mean(~pure) < _FEW_MIXED or sizes[pure].mean() < _LIGHTER * sizes[~pure].mean())
