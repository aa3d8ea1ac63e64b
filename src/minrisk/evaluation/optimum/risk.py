"""The Bayes risk of known classes, and the best curves that any classifier can reach on them."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs
from minrisk.evaluation.estimate import LikeNumber
from minrisk.evaluation.optimum.distributions import Mixture, Normal
from minrisk.evaluation.optimum.quadrature import grid_for, integrate_least_risk, joint_masses
from minrisk.evaluation.ranking import Curve, Ranking, run_starts

# The error of a result that is called exact. It leaves a margin under the documented 1e-6.
_EXACT_TOLERANCE = 7e-7
# The grids that are tried in turn, as shares of the most nodes.
_GRID_FINENESSES = (0.15, 0.2, 0.27, 0.4, 0.6, 1.0)
# Monte Carlo draws rows in batches, until it is precise enough or has drawn the most.
_BATCH_DRAWS = 100_000
_MOST_DRAWS = 200_000_000
# A curve needs only some three decimals, and so less work than the Bayes risk.
_CURVE_FINENESS = 0.4
_CURVE_DRAWS = 1_000_000
_CURVE_TOLERANCE = 1e-3
_CURVE_TERMS = 1 << 15
# For two normal classes, the draws only choose the curve's thresholds.
_THRESHOLD_DRAWS = 400_000
_THRESHOLDS_PER_CLASS = 250
# Terms of a series under exp(-30), about 1e-13, no longer change its sum.
_LOG_NEGLIGIBLE = -30


@dataclass(frozen=True)
class Optimum(LikeNumber):
    """The Bayes error, or the Bayes risk under costs.

    Attributes:
        value: The least mean error, or mean cost, that any classifier can have.
        method: "two gaussians", "enumeration" or "integration", which are exact to 1e-6; or
            "monte carlo".
        standard_error: That of a Monte Carlo estimate, and otherwise 0.
    """

    value: float
    method: str
    standard_error: float = 0.0


def cost_matrix(costs: Costs, classes: tuple[Label, ...]) -> Floats:
    """Return the cost of each action, and then of any rejection, as [classes, choices]."""
    _, matrix = costs.matrix(classes)
    if costs.reject is None:
        return matrix
    return np.column_stack([matrix, [costs.reject] * len(matrix)])


def exact_risk(classes: Mixture, costs: Floats) -> Optimum | None:
    """Return the Bayes risk under costs[classes, choices], or None if no exact method serves."""
    log_ratios = _log_likelihood_ratios(classes)
    if log_ratios and len(classes.dimensions) > 1:
        risk = _two_normals_risk(log_ratios, costs * classes.weights[:, None])
        if risk is not None:
            return Optimum(risk, "two gaussians")
    discrete = all(dimension.discrete for dimension in classes.dimensions)
    risks = []
    for fineness in (1.0,) if discrete else _GRID_FINENESSES:
        grid = grid_for(classes.dimensions, fineness)
        if grid is None:
            return None
        risk, mass = integrate_least_risk(classes, grid, costs)
        risks.append(risk)
        # An integral is called exact only if it found all the mass, and two coarser grids agree.
        has_converged = len(risks) > 2 and np.ptp(risks[-3:]) <= _EXACT_TOLERANCE * np.ptp(costs)
        if abs(mass - 1) < _EXACT_TOLERANCE and (discrete or has_converged):
            return Optimum(risk, "enumeration" if discrete else "integration")
    return None


def monte_carlo_risk(classes: Mixture, costs: Floats, standard_error: float, seed: int) -> Optimum:
    """Estimate the Bayes risk under costs[classes, choices], to the given standard error.

    It averages the least risk given x, which varies far less than the cost of a drawn class.
    """
    random = np.random.default_rng(seed)
    means = []
    variances = []
    while True:
        posterior = classes.posterior(classes.sample(_BATCH_DRAWS, random))
        least_risks = (posterior @ costs).min(axis=1)
        means.append(least_risks.mean())
        variances.append(least_risks.var(ddof=1))
        draws = _BATCH_DRAWS * len(means)
        error = math.sqrt(np.mean(variances) / draws)
        if error <= standard_error or draws >= _MOST_DRAWS:
            return Optimum(float(np.mean(means)), "monte carlo", error)


def optimal_curve(classes: Mixture, positive: int, seed: int) -> Curve:
    """Return the ROC curve of the true posterior of two classes.

    Its `tp` and `fp` are shares of all rows.
    """
    log_ratios = _log_likelihood_ratios(classes, positive)
    grid = None if log_ratios else grid_for(classes.dimensions, _CURVE_FINENESS)
    if grid is None:
        draws = _THRESHOLD_DRAWS if log_ratios else _CURVE_DRAWS
        rows = classes.sample(draws, np.random.default_rng(seed))
        masses = classes.posterior(rows).T / draws
    else:
        masses = joint_masses(classes, grid)
        masses = masses[:, masses.sum(axis=0) > 0]
    curve = _curve_of_masses(masses, positive)
    if not log_ratios or len(curve.thresholds) == 1:
        return curve
    exact = _two_normals_curve(log_ratios, curve.thresholds, classes.weights, positive)
    return curve if exact is None else exact


def _curve_of_masses(masses: Floats, positive: int) -> Curve:
    """Return the curve at some hundreds of thresholds, from masses[2 classes, points]."""
    scores = (masses[positive] / masses.sum(axis=0)).round(12)
    # Each point counts as a positive row and as a negative one, weighted by the two masses.
    is_positive = np.repeat([True, False], len(scores))
    weights = masses[[positive, 1 - positive]].ravel()
    ranking = Ranking.of(np.tile(scores, 2), is_positive, weights)
    kept = np.union1d(
        run_starts(ranking.positives, _THRESHOLDS_PER_CLASS, exact_ends=20),
        run_starts(ranking.negatives, _THRESHOLDS_PER_CLASS, exact_ends=20),
    )
    return Curve(ranking.scores[kept], ranking.curve.tp[kept], ranking.curve.fp[kept])


@dataclass(frozen=True, eq=False)
class QuadraticForm:
    """The random number constant + sum(quadratic z^2 + linear z), for standard normal z.

    The log-likelihood ratio of two normal classes has this form under either class.
    """

    quadratic: Floats
    linear: Floats
    constant: float

    @classmethod
    def log_ratio(cls, first: Normal, second: Normal, under: Normal) -> "QuadraticForm":
        """Return log second(x) - log first(x), for x drawn from `under`."""
        # Whitened for the first class, x is a z + shift_a. For the second, it is b z + shift_b.
        a = first.whitening @ under.cholesky
        b = second.whitening @ under.cholesky
        shift_a = first.whitening @ (under.mean - first.mean)
        shift_b = second.whitening @ (under.mean - second.mean)
        eigenvalues, eigenvectors = np.linalg.eigh((a.T @ a - b.T @ b) / 2)
        linear = (shift_a @ a - shift_b @ b) @ eigenvectors
        constant = second.log_peak - first.log_peak + (shift_a @ shift_a - shift_b @ shift_b) / 2
        return cls(quadratic=eigenvalues, linear=linear, constant=float(constant))

    @property
    def mean(self) -> float:
        return self.constant + float(self.quadratic.sum())

    @property
    def deviation(self) -> float:
        return math.sqrt(2 * self.quadratic @ self.quadratic + self.linear @ self.linear)

    def cdf(self, at: Floats, tolerance: float, most_terms: int = 1 << 21) -> Floats | None:
        """Return P(form <= at), by Gil-Pelaez's inversion of the characteristic function.

        The result is None if half the terms give another answer. That happens near the form's
        peak, as when one class is far narrower than the other.
        """
        if self.deviation < 1e-12:
            return (at >= self.mean).astype(np.float64)
        # The midpoint rule with this step is exact, but for the mass beyond the radius.
        radius = 8 * self.deviation + 50 * float(np.abs(self.quadratic).max())
        step = math.pi / radius
        terms = 128
        while terms < most_terms and self._log_modulus(step * terms / 3) > _LOG_NEGLIGIBLE:
            terms *= 2
        midpoints = np.arange(terms) + 0.5
        log_moduli, phases = self._characteristic_function(step * midpoints)
        amplitudes = np.exp(log_moduli) / (math.pi * midpoints)
        tapers = [_taper(terms), _taper(min(terms, most_terms // 2))]
        sums = np.zeros((len(tapers), len(at)))
        for i, distance in enumerate(np.clip(at - self.mean, -radius, radius)):
            series = amplitudes * np.sin(phases - step * distance * midpoints)
            sums[:, i] = [(series[: len(taper)] * taper).sum() for taper in tapers]
        with_all_terms, with_fewer_terms = np.clip(0.5 - sums, 0.0, 1.0)
        has_converged = (np.abs(with_all_terms - with_fewer_terms) <= tolerance).all()
        return with_all_terms if has_converged else None

    def _log_modulus(self, frequency: float) -> float:
        log_moduli, _ = self._characteristic_function(np.array([frequency]))
        return float(log_moduli[0])

    def _characteristic_function(self, frequencies: Floats) -> tuple[Floats, Floats]:
        """Return its log modulus and its phase, for the form minus its mean."""
        log_moduli = np.zeros(len(frequencies))
        phases = np.zeros(len(frequencies))
        for quadratic, linear in zip(self.quadratic, self.linear):
            scaled = 2 * quadratic * frequencies
            damping = (linear * frequencies) ** 2 / (2 + 2 * scaled**2)
            log_moduli -= np.log1p(scaled**2) / 4 + damping
            phases += (np.arctan(scaled) - scaled) / 2 - damping * scaled
        return log_moduli, phases


def _taper(terms: int) -> Floats:
    """Return the weights of an exponential filter, which ends a slow series without ringing."""
    return np.asarray(np.exp(-36 * ((np.arange(terms) + 0.5) / terms) ** 24))


def _log_likelihood_ratios(classes: Mixture, positive: int = 1) -> list[QuadraticForm]:
    """Return the log ratio of the positive class to the other, under the other and under itself.

    The list is empty unless there are two classes, and both are normal.
    """
    if len(classes.components) != 2:
        return []
    first = classes.components[1 - positive]
    second = classes.components[positive]
    if not (isinstance(first, Normal) and isinstance(second, Normal)):
        return []
    return [QuadraticForm.log_ratio(first, second, under) for under in (first, second)]


def _two_normals_risk(log_ratios: list[QuadraticForm], weighted_costs: Floats) -> float | None:
    """Return the Bayes risk for costs [2 classes, choices] that are multiplied by the priors.

    The best choice changes only at likelihood ratios where two choices cost the same.
    """
    if log_ratios[0].deviation < 1e-9:  # the classes are the same
        return float(weighted_costs.sum(axis=0).min())
    differences = (one - other for one, other in combinations(weighted_costs.T, 2))
    break_even = np.unique([math.log(-d[0] / d[1]) for d in differences if d[0] * d[1] < 0])
    cdfs = [ratio.cdf(break_even, tolerance=_EXACT_TOLERANCE / 2) for ratio in log_ratios]
    if any(cdf is None for cdf in cdfs):
        return None
    masses = np.diff(np.array(cdfs), prepend=0.0, append=1.0)
    return float((weighted_costs.T @ masses).min(axis=0).sum())


def _two_normals_curve(
    log_ratios: list[QuadraticForm], thresholds: Floats, priors: Floats, positive: int
) -> Curve | None:
    """Return the exact curve at these thresholds, or None if its series does not converge."""
    thresholds = thresholds[(thresholds > 0) & (thresholds < 1)]
    cuts = np.log(thresholds / (1 - thresholds) * priors[1 - positive] / priors[positive])
    cdfs = [ratio.cdf(cuts, _CURVE_TOLERANCE, most_terms=_CURVE_TERMS) for ratio in log_ratios]
    if any(cdf is None for cdf in cdfs):
        return None
    # A last threshold of 0 flags every row.
    thresholds = np.append(thresholds, 0.0)
    rates = np.column_stack([1 - np.array(cdfs), [1.0, 1.0]])
    false_positive_rate, recall = np.maximum.accumulate(rates, axis=1)
    fp = priors[1 - positive] * false_positive_rate
    tp = priors[positive] * recall
    flags_some = tp + fp > 1e-9
    return Curve(thresholds[flags_some], tp[flags_some], fp[flags_some])
