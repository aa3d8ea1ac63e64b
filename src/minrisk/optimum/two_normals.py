"""The exact distribution of the log-odds of two normal classes, in any dimension.

Under either class it is a sum of independent terms a z^2 + b z in standard normal z, so its
characteristic function is known, and Gil-Pelaez's formula inverts that.
"""

import math
from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats
from minrisk.optimum.laws import Normal

_LOG_NEGLIGIBLE = -30  # terms under exp(-30), about 1e-13, no longer change the sum


@dataclass(frozen=True, eq=False)
class QuadraticForm:
    """The random number constant + sum(squares z^2 + slopes z), for standard normal z."""

    squares: Floats
    slopes: Floats
    constant: float

    @classmethod
    def log_ratio(cls, first: Normal, second: Normal, under: Normal) -> "QuadraticForm":
        """log second(x) - log first(x), for x drawn from `under`."""
        a, shift_a = first.white @ under.lower, first.white @ (under.mean - first.mean)
        b, shift_b = second.white @ under.lower, second.white @ (under.mean - second.mean)
        squares, vectors = np.linalg.eigh((a.T @ a - b.T @ b) / 2)
        constant = second.log_peak - first.log_peak + (shift_a @ shift_a - shift_b @ shift_b) / 2
        return cls(squares, (shift_a @ a - shift_b @ b) @ vectors, float(constant))

    @property
    def mean(self) -> float:
        return self.constant + float(self.squares.sum())

    @property
    def deviation(self) -> float:
        return math.sqrt(2 * self.squares @ self.squares + self.slopes @ self.slopes)

    def settled_cdf(self, at: Floats, within: float, most_terms: int = 1 << 21) -> Floats | None:
        """P(form <= at), or None if half the terms give another answer.

        That happens near the form's peak, as when one class is far narrower than the other.
        The midpoint rule is exact but for the mass beyond `reach`.
        """
        if self.deviation < 1e-12:
            return (at >= self.mean).astype(np.float64)
        reach = 8 * self.deviation + 50 * float(np.abs(self.squares).max())
        step, terms = math.pi / reach, 128
        while terms < most_terms and self._log_size(step * terms / 3) > _LOG_NEGLIGIBLE:
            terms *= 2
        k = np.arange(terms) + 0.5
        log_sizes, phases = self._characteristic(step * k)
        sizes = np.exp(log_sizes) / (math.pi * k)
        tapers = _taper(terms), _taper(min(terms, most_terms // 2))
        sums = np.zeros((2, len(at)))
        for i, gap in enumerate(np.clip(at - self.mean, -reach, reach)):
            waves = sizes * np.sin(phases - step * gap * k)
            sums[:, i] = [(waves[: len(taper)] * taper).sum() for taper in tapers]
        found, fewer = np.clip(0.5 - sums, 0.0, 1.0)
        return found if (np.abs(found - fewer) <= within).all() else None

    def _log_size(self, u: float) -> float:
        return float(self._characteristic(np.array([u]))[0][0])

    def _characteristic(self, u: Floats) -> tuple[Floats, Floats]:
        """The log size and the phase of the characteristic function of the form minus its mean."""
        log_sizes, phases = np.zeros((2, len(u)))
        for square, slope in zip(self.squares, self.slopes):
            bend = 2 * square * u
            damping = (slope * u) ** 2 / (2 + 2 * bend**2)
            log_sizes -= np.log1p(bend**2) / 4 + damping
            phases += (np.arctan(bend) - bend) / 2 - damping * bend
        return log_sizes, phases


def _taper(terms: int) -> Floats:
    """In few dimensions the terms die away slowly, and a smooth cut-off does not ring."""
    return np.asarray(np.exp(-36 * ((np.arange(terms) + 0.5) / terms) ** 24))
