"""Find where in a table a model's training rows lie, so that they can be left out.

A fingerprint cannot tell of any one row whether it was trained on, which keeps the rows private.
But its hashes match far more often along a stretch of training rows than elsewhere, as in a log to
which the new months were added. That stretch is found as the one of most likelihood.
"""

import math

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats
from minrisk.predictor.monitoring.fingerprint import Fingerprint

# About the chance of finding a stretch in a table of new rows, which only costs some of them.
_FALSE_STRETCH_CHANCE = 0.001
# Training rows may lie beyond the outermost matches, so the stretch is widened at each end by this
# many mean gaps between matches. It then falls short with a chance of exp(-5), which is under 1%.
_MARGIN_GAPS = 5
# So many standard deviations of matches over chance show training rows among the others. New rows
# reach that in about one table of 5,000. Beside a stretch such rows are likelier, so fewer will do.
_MIXED_Z = 3.7
_REMAINDER_Z = 2.5


def trained_stretch(fingerprint: Fingerprint, contents: Array) -> Flags | None:
    """Return which rows to leave out, [rows], or None if training rows are mixed in everywhere.

    `contents` has the table's `row_hashes`, in its order.
    """
    is_left_out = np.zeros(len(contents), bool)
    if fingerprint.is_of(contents):
        return ~is_left_out
    # A row that comes again is no further evidence.
    first_rows = np.sort(np.unique(contents, return_index=True)[1])
    if_new, if_trained = fingerprint.match_rates(len(contents) / len(first_rows))
    if not 0 < if_new < if_trained:
        return is_left_out
    is_match = fingerprint.matches(contents[first_rows])
    of_match = math.log(if_trained / if_new)
    of_miss = math.log((1 - if_trained) / (1 - if_new))
    start, stop, evidence = _largest_sum(np.where(is_match, of_match, of_miss))
    if evidence < math.log(max(if_new * len(is_match), 1) / _FALSE_STRETCH_CHANCE):
        is_mixed = _exceeds_chance(is_match, if_new, _MIXED_Z) or fingerprint.rows_among(contents)
        return None if is_mixed else is_left_out

    margin = math.ceil(_MARGIN_GAPS / (if_trained - if_new))
    is_left_out[max(first_rows[start] - margin, 0) : first_rows[stop - 1] + margin + 1] = True
    other_matches = is_match[~is_left_out[first_rows]]
    return None if _exceeds_chance(other_matches, if_new, _REMAINDER_Z) else is_left_out


def _exceeds_chance(is_match: Flags, rate: float, z: float) -> bool:
    """Return whether more rows match than this rate explains. One more allows for small counts."""
    expected = rate * len(is_match)
    return bool(is_match.sum() > expected + z * math.sqrt(expected) + 1)


def _largest_sum(values: Floats) -> tuple[int, int, float]:
    """Return the start, the stop and the sum of the run of values[rows] with the largest sum."""
    sums = np.append(0.0, np.cumsum(values))
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: stop + 1].argmin())
    return start, stop, float(sums[stop] - sums[start])
