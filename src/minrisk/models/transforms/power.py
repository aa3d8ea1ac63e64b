"""The Yeo-Johnson transform of one column, in a form that keeps years and timestamps apart.

psi(x) = ((1 + x)^lambda - 1) / lambda for x >= 0, and -((1 - x)^(2 - lambda) - 1) / (2 - lambda)
below. Far from zero that rounds to a constant. So a column of one sign is measured from its value
nearest zero, the anchor, which changes psi only by a shift and a scale.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import map_in_order

_LARGEST = 1e300  # results are clipped to this, so that they stay finite
_LARGEST_LOG = 600  # the same for a logarithm that is about to be undone
_TINY_EXPONENT = 1e-200  # under this, the limit at zero takes the place of dividing by it

# The likelihood is worked out on this many narrow bins, not on every value.
_BINS = 1024
# |(lambda - 1) log(1 + |x|)| stays under this, so that nothing overflows.
_LARGEST_LOG_SLOPE = 100.0
# An exponent that merges distinct values keeps this share of its distance from 1, this many times.
_BACK_OFF_SHARE = 0.75
_MOST_BACK_OFFS = 100


class Power(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A fitted transform: (psi(x), measured from `anchor`, minus `shift`) / `scale`."""

    exponent: float = 1.0
    anchor: float = 0.0
    shift: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not self.scale > 0:
            raise ValueError("a power's scale is not positive")

    def apply(self, x: Floats) -> Floats:
        """Return the transformed values, which are finite and keep their order. NaN stays NaN."""
        sign, exponent, anchor, far_scale = self.mirrored()
        z = sign * x
        with np.errstate(over="ignore", divide="ignore"):
            psi = _box_cox(exponent, np.log1p((np.maximum(z, 0.0) - anchor) / (1 + anchor)))
            if (is_across := z < 0).any():
                psi[is_across] -= far_scale * _box_cox(2 - exponent, np.log1p(-z[is_across]))
            return np.clip((sign * psi - self.shift) / self.scale, -_LARGEST, _LARGEST)

    def invert(self, y: Floats) -> Floats:
        """Return the inverse, which is infinite from a bound that the transform only nears."""
        sign, exponent, anchor, far_scale = self.mirrored()
        with np.errstate(over="ignore", divide="ignore"):
            psi = sign * (y * self.scale + self.shift)
            at_zero = _box_cox(exponent, np.array(-math.log1p(anchor)))
            z = anchor + (1 + anchor) * np.expm1(
                _inverse_box_cox(exponent, np.maximum(psi, at_zero))
            )
            is_across = psi < at_zero
            z[is_across] = -np.expm1(
                _inverse_box_cox(2 - exponent, (at_zero - psi[is_across]) / far_scale)
            )
        return sign * z

    def mirrored(self) -> tuple[float, float, float, float]:
        """Return the transform as one whose anchor is not negative.

        That is the sign to give x, the exponent, the anchor, and the scale of the values across
        zero from the anchor. It holds since psi(-x, 2 - lambda) = -psi(x, lambda).
        """
        is_negative = self.anchor < 0
        sign = -1.0 if is_negative else 1.0
        exponent = 2 - self.exponent if is_negative else self.exponent
        anchor = abs(self.anchor)
        log_scale = min(max(-exponent * math.log1p(anchor), -_LARGEST_LOG), _LARGEST_LOG)
        return sign, exponent, anchor, math.exp(log_scale)


def _box_cox(exponent: float, logs: Floats) -> Floats:
    """Return (x^exponent - 1) / exponent from the logs of x, or its limit at an exponent of 0."""
    return np.expm1(exponent * logs) / exponent if abs(exponent) > _TINY_EXPONENT else logs.copy()


def _inverse_box_cox(exponent: float, psi: Floats) -> Floats:
    """Return the logs for which `_box_cox` gives psi."""
    if abs(exponent) > _TINY_EXPONENT:
        return np.log1p(np.maximum(exponent * psi, -1.0)) / exponent
    return psi


def apply_powers(powers: Sequence[Power], x: Floats) -> Floats:
    """Return x[n, d] with each column transformed by its power."""
    out = np.empty(x.shape, order="F")
    for column, power in enumerate(powers):
        out[:, column] = power.apply(x[:, column])
    return out


def fit_powers(x: Floats, weights: Floats, standardize: bool = True) -> tuple[Power, ...]:
    """Return a `Power` for each column of x[n, d], fitted to its values that are not NaN."""

    def fit_column(column: int) -> Power:
        values = np.ascontiguousarray(x[:, column])
        seen = ~np.isnan(values) & (weights > 0)
        if seen.all():
            return _fit_power(values, weights, standardize)
        return _fit_power(values[seen], weights[seen], standardize)

    with job_of(x.size):
        return tuple(map_in_order(fit_column, range(x.shape[1])))


def _fit_power(values: Floats, weights: Floats, standardize: bool) -> Power:
    """Return the power of greatest likelihood that keeps the distinct values apart."""
    if not len(values):
        return Power()
    low = float(values.min())
    high = float(values.max())
    anchor = min(max(low, 0.0), high)
    if low == high:
        return Power(anchor=anchor) if standardize else Power()
    logs = np.copysign(np.log1p((np.abs(values) - abs(anchor)) / (1 + abs(anchor))), values)
    points, shares = _condensed(logs, weights)
    exponent = _best_exponent(points, shares)
    for _ in range(_MOST_BACK_OFFS):
        power = Power(exponent, anchor) if standardize else Power(exponent)
        psi = power.apply(values)
        if standardize:
            mean = float(weights @ psi / weights.sum())
            span = float(np.ptp(psi)) or 1.0  # keeps the squares of tiny values from vanishing
            variance = weights @ ((psi - mean) / span) ** 2 / weights.sum()
            deviation = span * float(np.sqrt(variance))
            power = Power(exponent, anchor, shift=mean, scale=deviation or 1.0)
        if _is_invertible(power, values, low, high):
            break
        exponent = 1 + (exponent - 1) * _BACK_OFF_SHARE
    return power


def _condensed(logs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return two points for each narrow bin that have its mean and variance, and their shares.

    The likelihood is smooth, so these give the exponent of all the values to about 1e-6.
    """
    low = logs.min()
    width = np.ptp(logs) / _BINS or 1.0
    place = (logs - low) / width
    bins = place.astype(np.intp)
    place -= bins
    mass = np.bincount(bins, weights)
    used = np.flatnonzero(mass)
    mean = np.bincount(bins, weights * place)[used] / mass[used]
    variance = np.bincount(bins, weights * place**2)[used] / mass[used] - mean**2
    deviation = np.sqrt(np.maximum(variance, 0.0))
    points = low + width * np.concatenate([used + mean - deviation, used + mean + deviation])
    return points, np.tile(mass[used] / (2 * mass.sum()), 2)


def _best_exponent(logs: Floats, shares: Floats) -> float:
    """Return the exponent of greatest likelihood, as the root of the likelihood's slope.

    The log likelihood is -log(var(psi)) / 2 + (lambda - 1) mean(logs), which is concave.
    """
    from scipy.optimize import brentq

    largest_log = float(np.abs(logs).max())
    if largest_log < 1e-100:
        return 1.0
    order = np.argsort(logs < 0, kind="stable")
    logs = logs[order]
    shares = shares[order]
    split = int((logs >= 0).sum())
    above = logs[:split]
    below = -logs[split:]

    def slope(exponent: float) -> float:
        psi = np.concatenate([_box_cox(exponent, above), -_box_cox(2 - exponent, below)])
        derivatives = np.concatenate(
            [_box_cox_derivative(exponent, above), _box_cox_derivative(2 - exponent, below)]
        )
        psi -= shares @ psi
        weighted = shares * psi
        return float(shares @ logs - weighted @ derivatives / (weighted @ psi))

    rising = slope(1.0) > 0
    direction = (1 if rising else -1) / largest_log
    near = 1.0
    for amount in (1.0, 4.0, 16.0, _LARGEST_LOG_SLOPE):
        far = 1 + direction * amount
        if (slope(far) > 0) != rising:
            return float(brentq(slope, near, far, xtol=1e-12 / largest_log))
        near = far
    return near


def _box_cox_derivative(exponent: float, logs: Floats) -> Floats:
    """Return the derivative of `_box_cox` by the exponent, by a series where digits cancel."""
    z = exponent * logs
    small = np.abs(z) < 1e-2
    safe = np.where(small, 1.0, z)
    exact = (safe * np.exp(safe) - np.expm1(safe)) / safe**2
    series = 1 / 2 + z * (1 / 3 + z * (1 / 8 + z * (1 / 30 + z / 144)))
    return logs**2 * np.where(small, series, exact)


def _is_invertible(power: Power, values: Floats, low: float, high: float) -> bool:
    """Return whether distinct values stay distinct, and the inverse finds them again.

    Only a flat end is worth sorting them to find out.
    """
    span = high - low
    # The slope changes on the scale of 1 + |x|, so a longer step would miss a flat end.
    scales = np.minimum(span, 1 + np.abs([low, high]))
    steps = scales / 1024
    ends = power.apply(np.array([low, low + steps[0], high - steps[1], high]))
    largest = np.abs(ends).max()
    if largest > 1e150:
        return False
    if (np.diff(ends)[::2] > 1e-5 * largest * (scales / span)).all():
        return True
    limits = np.array([low, high])
    if (np.abs(power.invert(ends[::3]) - limits) > 1e-6 * span + 1e-13 * np.abs(limits)).any():
        return False
    distinct = np.unique(values)
    # Values that differ only in their last digits cannot be kept apart by any exponent.
    apart = np.diff(distinct) > 1e-13 * np.abs(distinct[1:])
    apart &= np.diff(distinct) > 1e-13 * np.abs(np.median(distinct) - power.anchor)
    return bool((np.diff(power.apply(distinct))[apart] > 0).all())
