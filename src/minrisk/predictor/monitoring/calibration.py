"""What a textbook model's probabilities were worth in its test. Naive Bayes is far too sure."""

import numpy as np

from minrisk.base.arrays import Floats, Integers, ratio, tally
from minrisk.data.tables.labels import Labels

Calibration = tuple[tuple[float, ...], ...]
"""For each class, how often it was true in each band of its log-odds."""

CALIBRATED = "auto", "scorecard"  # the models that need none of this
_STEPS = np.array([0.5, 1, 2, 3, 4, 6, 9, 14, 24])
_EDGES = np.concatenate([-_STEPS[::-1], [0], _STEPS])
BANDS = len(_EDGES) + 1


def _bands(p: Floats) -> Integers:
    return np.searchsorted(1 / (1 + np.exp(-_EDGES)), p)


def calibration_of(posterior: Floats, truth: Labels) -> Calibration:
    """Each band has one more row, with the share of that band over all classes."""
    bands, weights = _bands(posterior).T, truth.weights / truth.weights.mean()
    rows = np.array([tally(own, weights, BANDS) for own in bands])
    hits = np.array([tally(b, weights * (truth.codes == k), BANDS) for k, b in enumerate(bands)])
    stated = 1 / (1 + np.exp(-np.append(_EDGES[0], _EDGES)))
    pooled = (hits.sum(axis=0) + stated) / (rows.sum(axis=0) + 1)
    return tuple(map(tuple, ((hits + pooled) / (rows + 1)).tolist()))


def calibrated(posterior: Floats, calibration: Calibration) -> Floats:
    """Unchanged if there is none, or the model has since learnt another class."""
    if len(calibration) != posterior.shape[1]:
        return posterior
    shares = np.array(calibration)[np.arange(len(calibration)), _bands(posterior)]
    return ratio(shares, shares.sum(axis=1, keepdims=True))
