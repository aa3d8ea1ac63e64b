"""The settings that steer the learning of a scorecard. None of them is an option for users.

Unless a field gives another origin, its value is a rule of thumb. benchmarks/shapes.py measures
the scorecard that they make together, so run it after changing one.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class CardBinSettings:
    """How a column is cut into a few bins."""

    max_bins: int = 8
    """The most bins of a column, beside those of gaps and special values."""
    candidate_bins: int = 40
    """The number of quantile bins among whose edges a number's cuts are chosen."""
    min_cut_gain: float = 3.0
    """The nats that one more cut must gain. The best of 40 cuts gains about this by chance."""
    min_rows: float = 10.0
    """The fewest rows in a bin, and of a level that is listed."""
    min_share: float = 0.01
    """The least share of the rows in a bin, unless its cut is decisive."""
    decisive_gain: float = 30.0
    """The nats over which a cut is decisive."""
    min_level_share: float = 0.002
    """The least share of the rows of a level that is listed."""
    max_levels: int = 100
    """The most levels of a category that are listed."""


@dataclass(frozen=True)
class SpecialValueSettings:
    """How values such as -9 or 999, which stand for a reason, are told from measurements."""

    max_values: int = 12
    """The most special values of a column."""
    min_rows: float = 10.0
    """The fewest rows of a special value that gets a bin."""
    min_share: float = 0.001
    """The least share of the rows of a special value that gets a bin."""
    long_scale_values: int = 15
    """The distinct values beside which a lone -1, or a far value, is no end of the scale."""
    max_share_beyond: float = 0.01
    """The share of the measured rows that may lie further out than a special value."""
    neighbours: int = 5
    """The nearest measured values with which a value is compared."""
    apart_ratio: float = 2.5
    """A value stands apart if its distance is over this many times its neighbours' spacing."""
    spike_ratio: float = 5.0
    """A value is a spike if it has this many times the rows of each of its neighbours."""
    far_ratio: float = 2.0
    """A value is far if its distance is over this many times the range of all others."""
    min_bin_width: float = 1e-3
    """The least width of a special value's bin, in the column's own units."""
    relative_bin_width: float = 1e-6
    """That width as a share of the value. It exceeds the rounding error of a 32-bit float."""


@dataclass(frozen=True)
class CardFitSettings:
    """How the logistic regression over the bins is fitted."""

    sweeps: int = 12
    """The passes over all columns for their weights, and then as many for their bins' offsets."""
    weight_ridge: float = 5.0
    """The precision of the normal prior that draws each column's weight toward 0."""
    offset_ridge: float = 40.0
    """The same for each bin's offset, which is a deviation of about 0.16 nats."""
    intercept_ridge: float = 1.0
    """The amount that is added to the intercept's Hessian, which keeps its step finite."""
    max_step: float = 1.0
    """The most that one Newton step changes an offset or the intercept, in nats."""
    max_weight_step: float = 0.5
    """The most that one Newton step changes a weight."""


CARD_BINS = CardBinSettings()
SPECIAL_VALUES = SpecialValueSettings()
CARD_FIT = CardFitSettings()
