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
