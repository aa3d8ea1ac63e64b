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

_LARGEST = 1e300
_TINY_EXPONENT = 1e-200  # under this, the limit at zero takes the place of dividing by it


class Power(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """(psi(x), measured from `anchor`, minus `shift`) / `scale`."""

    exponent: float = 1.0
    anchor: float = 0.0
    shift: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not self.scale > 0:
            raise ValueError("a power's scale is not positive")

    def apply(self, x: Floats) -> Floats:
        """Finite and non-decreasing for all finite x. NaN stays NaN."""
        sign, exponent, anchor, far_scale = self.mirrored()
        z = sign * x
        with np.errstate(over="ignore", divide="ignore"):
            bent = bend(exponent, np.log1p((np.maximum(z, 0.0) - anchor) / (1 + anchor)))
            if (far := z < 0).any():
                bent[far] -= far_scale * bend(2 - exponent, np.log1p(-z[far]))
            return np.clip((sign * bent - self.shift) / self.scale, -_LARGEST, _LARGEST)

    def invert(self, y: Floats) -> Floats:
        """The inverse. It is infinite at and past a bound that the transform only approaches."""
        sign, exponent, anchor, far_scale = self.mirrored()
        with np.errstate(over="ignore", divide="ignore"):
            bent = sign * (y * self.scale + self.shift)
            at_zero = bend(exponent, np.array(-math.log1p(anchor)))
            z = anchor + (1 + anchor) * np.expm1(_unbend(exponent, np.maximum(bent, at_zero)))
            far = bent < at_zero
            z[far] = -np.expm1(_unbend(2 - exponent, (at_zero - bent[far]) / far_scale))
        return sign * z

    def mirrored(self) -> tuple[float, float, float, float]:
        """psi(-x, 2 - lambda) = -psi(x, lambda), so a negative anchor needs no code of its own."""
        sign, exponent = (-1.0, 2 - self.exponent) if self.anchor < 0 else (1.0, self.exponent)
        anchor = abs(self.anchor)
        return sign, exponent, anchor, math.exp(min(max(-exponent * math.log1p(anchor), -600), 600))


def bend(exponent: float, logs: Floats) -> Floats:
    """(exp(exponent * logs) - 1) / exponent, and its limit at zero."""
    return np.expm1(exponent * logs) / exponent if abs(exponent) > _TINY_EXPONENT else logs.copy()


def _unbend(exponent: float, bent: Floats) -> Floats:
    if abs(exponent) > _TINY_EXPONENT:
        return np.log1p(np.maximum(exponent * bent, -1.0)) / exponent
    return bent


def apply_powers(powers: Sequence[Power], x: Floats) -> Floats:
    """Transform each column of x[n, d]."""
    out = np.empty(x.shape, order="F")
    for column, power in enumerate(powers):
        out[:, column] = power.apply(x[:, column])
    return out


_BINS = 1024
# |(lambda - 1) log(1 + |x|)| stays under this, so that nothing overflows.
_MOST_BEND = 100.0


def fit_powers(x: Floats, weights: Floats, standardize: bool = True) -> tuple[Power, ...]:
    """One `Power` for each column of x[n, d], from its values that are not NaN."""

    def fit_column(column: int) -> Power:
        values = np.ascontiguousarray(x[:, column])
        seen = ~np.isnan(values) & (weights > 0)
        if seen.all():
            return _fit_power(values, weights, standardize)
        return _fit_power(values[seen], weights[seen], standardize)

    with job_of(x.size):
        return tuple(map_in_order(fit_column, range(x.shape[1])))


def _fit_power(values: Floats, weights: Floats, standardize: bool) -> Power:
    if not len(values):
        return Power()
    low, high = float(values.min()), float(values.max())
    anchor = min(max(low, 0.0), high)
    if low == high:
        return Power(anchor=anchor) if standardize else Power()
    logs = np.copysign(np.log1p((np.abs(values) - abs(anchor)) / (1 + abs(anchor))), values)
    exponent = _best_exponent(*_condensed(logs, weights))
    for _ in range(100):
        power = Power(exponent, anchor) if standardize else Power(exponent)
        bent = power.apply(values)
        if standardize:
            mean = float(weights @ bent / weights.sum())
            reach = float(np.ptp(bent)) or 1.0  # keeps the squares of tiny values from vanishing
            spread = reach * float(np.sqrt(weights @ ((bent - mean) / reach) ** 2 / weights.sum()))
            power = Power(exponent, anchor, mean, spread or 1.0)
        if _keeps_apart(power, values, low, high):
            break
        exponent = 1 + (exponent - 1) * 0.75
    return power


def _condensed(logs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Two points for each narrow bin, with its mean and variance.

    The likelihood is smooth, so these give the exponent of all the values to about 1e-6.
    """
    low, width = logs.min(), np.ptp(logs) / _BINS or 1.0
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
    """The root of the slope of -log(var(psi)) / 2 + (lambda - 1) mean(logs), which is concave."""
    from scipy.optimize import brentq

    reach = float(np.abs(logs).max())
    if reach < 1e-100:
        return 1.0
    order = np.argsort(logs < 0, kind="stable")
    logs, shares, split = logs[order], shares[order], int((logs >= 0).sum())
    above, below = logs[:split], -logs[split:]

    def slope(exponent: float) -> float:
        psi = np.concatenate([bend(exponent, above), -bend(2 - exponent, below)])
        change = np.concatenate([_bend_slope(exponent, above), _bend_slope(2 - exponent, below)])
        psi -= shares @ psi
        weighted = shares * psi
        return float(shares @ logs - weighted @ change / (weighted @ psi))

    rising = slope(1.0) > 0
    direction, near = (1 if rising else -1) / reach, 1.0
    for amount in (1.0, 4.0, 16.0, _MOST_BEND):
        far = 1 + direction * amount
        if (slope(far) > 0) != rising:
            return float(brentq(slope, near, far, xtol=1e-12 / reach))
        near = far
    return near


def _bend_slope(exponent: float, logs: Floats) -> Floats:
    """The derivative of `bend` by the exponent; by its series where the exact form cancels."""
    z = exponent * logs
    small = np.abs(z) < 1e-2
    safe = np.where(small, 1.0, z)
    exact = (safe * np.exp(safe) - np.expm1(safe)) / safe**2
    series = 1 / 2 + z * (1 / 3 + z * (1 / 8 + z * (1 / 30 + z / 144)))
    return logs**2 * np.where(small, series, exact)


def _keeps_apart(power: Power, values: Floats, low: float, high: float) -> bool:
    """Whether distinct values stay distinct, and the inverse finds them again.

    Only a flat end is worth sorting them to find out.
    """
    span = high - low
    # The slope changes on the scale of 1 + |x|, so a longer step would miss a flat end.
    reaches = np.minimum(span, 1 + np.abs([low, high]))
    steps = reaches / 1024
    ends = power.apply(np.array([low, low + steps[0], high - steps[1], high]))
    largest = np.abs(ends).max()
    if largest > 1e150:
        return False
    if (np.diff(ends)[::2] > 1e-5 * largest * (reaches / span)).all():
        return True
    limits = np.array([low, high])
    if (np.abs(power.invert(ends[::3]) - limits) > 1e-6 * span + 1e-13 * np.abs(limits)).any():
        return False
    distinct = np.unique(values)
    # Values that differ only in their last digits cannot be kept apart by any exponent.
    apart = np.diff(distinct) > 1e-13 * np.abs(distinct[1:])
    apart &= np.diff(distinct) > 1e-13 * np.abs(np.median(distinct) - power.anchor)
    return bool((np.diff(power.apply(distinct))[apart] > 0).all())
