"""Non-negative term weights by conditional likelihood. This is also the calibration."""

from collections.abc import Hashable

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats
from minrisk.models.default.judged_rows import JudgedRows
from minrisk.models.kernels.column_groups import thin

# A fit stops when a step would gain under this share of the loss: while searching, and at the end.
ROUGH_TOLERANCE, FINE_TOLERANCE = 1e-3, 2e-5
# A normal prior on each weight. Where much noise is left it is tighter, so that alike terms share
# a weight and the reasons do not hang on the seed.
_LEAST_RIDGE, _MOST_RIDGE, _NATS_A_RIDGE = 1.0, 10.0, 200.0
_INTERCEPT_RIDGE = 4.0  # a deviation of 0.5 on each intercept
_SEARCH_DOUBT, _SUSPICION_POWER = 5.0, 8  # standard errors, times this power of `unexplained`
_CURVATURE_PAIRS = 5000  # of a row and a class, sampled for a Newton step
_MOST_STEPS, _MOST_RETREATS, _MOST_TURNS = 40, 12, 8
_STALE_CURVATURE = 0.85  # it is measured again when the loss has fallen to this share
_PROHIBITIVE = 1000.0  # times the whole loss, as a price
_LEAST_GAIN = 0.02  # nats, for a step to be worth taking


class TermWeights:
    """Terms [classes - 1, n] by name, and the weights that minimise
    log loss + sum(price * w) + ridge sum(w^2) / 2.
    """

    def __init__(self, rows: JudgedRows, seed: int, offsets: Array | None = None) -> None:
        """`offsets` is evidence [classes, n] that is already settled."""
        self.rows, self.intercepts = rows, np.zeros(rows.n_classes)
        self.names: list[Hashable] = []
        self.values, self._price_parts, self._suspicion = np.zeros(0), np.zeros((2, 0)), 1.0
        self._terms = np.empty((0, (rows.n_classes - 1) * rows.n), np.float32)
        self._random = np.random.default_rng(seed)
        self._base = np.log(rows.mix)[:, None] + (0 if offsets is None else offsets)
        self._ridge = _LEAST_RIDGE
        self.loss, self.posterior = self._loss(self.values)
        self._first_loss = max(self.loss, 1e-9)

    @property
    def unexplained(self) -> float:
        """The share of the prior's loss that is left."""
        return self.loss / self._first_loss

    def __getitem__(self, name: Hashable) -> float:
        return float(self.values[self.names.index(name)]) if name in self.names else 0.0

    def add(
        self,
        terms: dict[Hashable, Array],
        price: float | Floats = 1.0,
        doubt: float | Floats = 0.0,
        *,
        searched: bool = False,
    ) -> None:
        """`doubt` adds that many standard errors to the price.

        The best of a search is most likely luck where all terms explain next to nothing, so
        `searched` ones cost more for as long as that is so.
        """
        if not terms:
            return
        start, stop = len(self.names), len(self.names) + len(terms)
        if stop > len(self._terms):
            grown = np.empty((stop + 128, self._terms.shape[1]), np.float32)
            grown[:start] = self._terms[:start]
            self._terms = grown
        for row, term in zip(self._terms[start:stop], terms.values()):
            row[:] = term.ravel()
        errors = np.zeros(len(terms))
        if np.any(doubt):
            errors += np.sqrt((self._contrasts(self._terms[start:stop]) ** 2).sum(axis=1))
        self.names += terms
        self.values = np.append(self.values, np.zeros(len(terms)))
        parts = np.stack([price + doubt * errors, _SEARCH_DOUBT * searched * errors])
        self._price_parts = np.hstack([self._price_parts, parts])

    @property
    def prices(self) -> Floats:
        return np.asarray(self._price_parts[0] + self._price_parts[1] * self._suspicion)

    def forbid(self, names: list[Hashable]) -> None:
        for k in map(self.names.index, names):
            self.values[k], self._price_parts[0, k] = 0.0, self._first_loss * _PROHIBITIVE

    def drop_unused(self, spare: int = 0) -> None:
        """Forget the terms of weight zero, but for the `spare` that are nearest to earning one."""
        slack = np.where(self.values > 0, -np.inf, self._gradient())
        kept = np.sort(np.argsort(slack, kind="stable")[: np.count_nonzero(self.values) + spare])
        for new, old in enumerate(kept):
            if new != old:
                self._terms[new] = self._terms[old]
        self.names = [self.names[k] for k in kept]
        self.values, self._price_parts = self.values[kept], self._price_parts[:, kept]

    def fit(self, tolerance: float) -> None:
        """Projected Newton steps. The curvature is sampled now and then, and updated between."""
        if not self.names:
            return
        if self._price_parts[1].any():
            self._suspicion = min(self.unexplained, 1.0) ** _SUSPICION_POWER
        self._ridge = min(max(self.loss / _NATS_A_RIDGE, _LEAST_RIDGE), _MOST_RIDGE)
        self.loss, self.posterior = self._loss(self.values)
        gradient, curvature, measured_at = self._gradient(), np.zeros((0, 0)), np.inf
        for _ in range(_MOST_STEPS):
            if self.loss < _STALE_CURVATURE * measured_at:
                contrasts = self._contrasts(self._terms[: len(self.names)])
                curvature, measured_at = (contrasts @ contrasts.T).astype(np.float64), self.loss
                curvature += np.diag(self._ridge + 1e-3 * curvature.diagonal())
            step = _bounded_minimum(curvature, curvature @ self.values - gradient, self.values > 0)
            step -= self.values
            if -gradient @ step < _LEAST_GAIN + tolerance * self.loss:
                break
            for _ in range(_MOST_RETREATS):
                tried, posterior = self._loss(self.values + step)
                if tried < self.loss:
                    break
                step /= 3
            else:
                break
            self.values, self.posterior, self.loss = self.values + step, posterior, tried
            change = (new := self._gradient()) - gradient
            gradient, pushed = new, curvature @ step
            if change @ step > 0:  # BFGS
                curvature += np.outer(change, change) / (change @ step)
                curvature -= np.outer(pushed, pushed) / (pushed @ step)

    def fit_with_intercepts(self, tolerance: float) -> None:
        """In turns. Weights alone leave a rare class too little, as they shrink all evidence."""
        for _ in range(_MOST_TURNS):
            before = self.loss
            for _ in range(2):
                excess = (self.posterior - self.rows.indicators) @ self.rows.importance
                curvature = (self.posterior * (1 - self.posterior)) @ self.rows.importance
                step = (excess + _INTERCEPT_RIDGE * self.intercepts) / (
                    curvature + _INTERCEPT_RIDGE
                )
                # All classes move at once, and each would close the whole gap.
                self.intercepts -= np.clip(step, -1, 1) * (1 - 1 / len(step))
                self.loss, self.posterior = self._loss(self.values)
            self.fit(tolerance)
            if before - self.loss < _LEAST_GAIN + tolerance * self.loss:
                break

    def _loss(self, values: Floats) -> tuple[float, Array]:
        scores = np.zeros((self.rows.n_classes, self.rows.n), np.float32)
        scores[1:] = (values.astype(np.float32) @ self._terms[: len(values)]).reshape(
            -1, self.rows.n
        )
        scores += self._base + self.intercepts.astype(np.float32)[:, None]
        scores -= scores.max(axis=0)
        odds = np.exp(np.maximum(scores, -40))
        totals = odds.sum(axis=0)
        loss = self.rows.importance @ (np.log(totals) - scores.ravel()[self.rows.truth]).astype(
            float
        )
        return float(loss + self.prices @ values + self._ridge / 2 * values @ values), odds / totals

    def _gradient(self) -> Floats:
        excess = self.posterior[1:] - self.rows.indicators[1:]
        slopes = self._terms[: len(self.names)] @ (excess * self.rows.importance).ravel()
        return np.asarray(slopes + self.prices + self._ridge * self.values)

    def _contrasts(self, terms: Array) -> Array:
        """A with AA' about the curvature, the sum of p_c p_k (e_c - e_k)(e_c - e_k)' over rows
        and pairs of classes. The pairs are drawn by how much they matter.
        """
        posterior, n = self.posterior, self.rows.n
        mass = posterior * (1 - posterior) * self.rows.importance
        mass = mass[1:].ravel() if len(mass) == 2 else mass.ravel() / 2
        drawn, boost = thin(mass, _CURVATURE_PAIRS, self._random.random())
        roots = np.sqrt(mass[drawn] * boost).astype(np.float32)
        if len(posterior) == 2:
            return np.asarray(terms.take(drawn, axis=1) * roots)
        first, rows = np.divmod(drawn, n)
        others = posterior[:, rows]
        others[first, np.arange(len(rows))] = 0
        running = np.cumsum(others, axis=0)
        second = (running < self._random.random(len(rows)) * running[-1]).sum(axis=0)
        high, low = np.maximum(first, second), np.minimum(first, second)
        contrasts = terms.take((high - 1) * n + rows, axis=1)
        contrasts -= terms.take((low - 1) * n + rows, axis=1) * (low > 0)
        return np.asarray(contrasts * roots)


def _bounded_minimum(curvature: Floats, pull: Floats, free: Flags) -> Floats:
    """The w >= 0 that minimises w'Hw / 2 - pull'w, by block principal pivoting from `free`.

    SciPy's nnls cannot start from the last answer, and takes longer to import than a small fit.
    """
    free, fewest, patience = free.copy(), len(pull) + 1, 0
    for _ in range(100):
        values, chosen = np.zeros(len(pull)), np.flatnonzero(free)
        values[chosen] = np.linalg.solve(curvature[chosen][:, chosen], pull[chosen])
        wrong = np.flatnonzero(np.where(free, values < 0, curvature @ values - pull < -1e-6))
        if not len(wrong):
            break
        fewest, patience = (len(wrong), 5) if len(wrong) < fewest else (fewest, patience - 1)
        free[wrong if patience > 0 else wrong[-1:]] ^= True  # one at a time cannot cycle
    return np.maximum(values, 0.0)
