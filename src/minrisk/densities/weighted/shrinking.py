"""How the default model turns class counts into evidence."""

import numpy as np

from minrisk.arrays import Floats, ratio
from minrisk.kernels.groups import LEAST_PROBABILITY

# A cell is drawn toward the coarser cell around it by this many rows.
STRENGTH = 8.0
# A column's finer bins mostly repeat its coarser ones, so they are drawn harder.
FINE_STRENGTH = 24.0


def shrunk(counts: Floats, parent: Floats, strength: float) -> Floats:
    """p(class | cell) = (n_class + m parent) / (n + m), for counts[classes, cells]."""
    top = counts + strength * parent
    return np.maximum(ratio(top, top.sum(axis=0)), LEAST_PROBABILITY)


def class_shares(totals: Floats) -> Floats:
    """[classes, 1]: what a cell says before it has any rows."""
    return np.maximum(ratio(totals, totals.sum()), LEAST_PROBABILITY)[:, None]
