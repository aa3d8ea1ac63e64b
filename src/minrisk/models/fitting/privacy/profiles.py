"""Describe the training columns without a value that only one or two rows had."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.reading.dataset import ColumnProfile, describe_levels, describe_range
from minrisk.data.reading.kinds import IGNORE
from minrisk.data.tables.levels import FEW_VALUES, FEWEST_HOLDERS
from minrisk.data.tables.table import Strings
from minrisk.models.fitting.privacy.counts import exempt_values
from minrisk.models.fitting.privacy.holders import Holders
from minrisk.models.transforms.blurring import LEAST_DAYS, rounded_outward


def concealed_profiles(
    profiles: Sequence[ColumnProfile], holders: Holders
) -> Iterator[ColumnProfile]:
    """Yield the profiles without rare examples, and with a round bound for each rare extreme."""
    for profile, column in zip(profiles, range(holders.table.n_columns), strict=True):
        values = holders.table.column(column)
        if profile.kind == IGNORE:
            yield profile
        elif isinstance(values, Strings):
            tally = holders.of_levels(column)
            shown = tally.common | exempt_values(tally.present)
            yield replace(profile, detail=describe_levels(values, shown))
        elif len(np.unique(known := values[~np.isnan(values)])) > FEW_VALUES:
            is_date = profile.detail.startswith("dates")
            yield replace(profile, detail=describe_range(*_bounds(known, is_date), is_date))
        else:
            yield profile


def _bounds(values: Floats, is_date: bool) -> tuple[float, float]:
    """Return the lowest and the highest value, or a round bound for one that is rare."""
    low, high = float(values.min()), float(values.max())
    if is_date:
        under, over = rounded_outward(low, high, LEAST_DAYS)
    else:
        step = 10.0 ** math.floor(math.log10(high - low) - 0.5)
        under, over = (math.ceil(low / step) - 1) * step, (math.floor(high / step) + 1) * step
    if low >= 0:
        under = max(under, 0.0)
    are_common = [np.count_nonzero(values == each) >= FEWEST_HOLDERS for each in (low, high)]
    return (low if are_common[0] else under), (high if are_common[1] else over)
