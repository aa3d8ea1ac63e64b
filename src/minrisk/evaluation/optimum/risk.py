"""The Bayes risk of known classes, and the best curves that any classifier can reach on them.

A problem of few dimensions is summed or integrated over.
A discrete dimension is enumerated. A continuous one is cut into panels, each of which is
integrated by the two-point Gauss-Legendre rule. A *cell* is one value or panel of each dimension.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special, stats

from minrisk.base.arrays import Flags, Floats, Integers
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs
from minrisk.evaluation.intervals.estimate import LikeNumber
from minrisk.evaluation.metrics.ranking import Curve, Ranking, run_starts
from minrisk.evaluation.optimum.distributions import Dimension, Mixture, Normal

# The size of a grid is bounded, so that an integral takes seconds.
_MOST_POINTS = 5_000_000
_MOST_CONTINUOUS_DIMENSIONS = 2
# The points of one continuous dimension. With fewer, an integral would not be exact.
_FEWEST_NODES = 1000
_MOST_NODES = 200_000
# The panels that follow each marginal distribution, however many marginals there are.
_FEWEST_PANELS = 20
# The probability that is left out in each tail, and its distance in standard deviations.
_TAIL_MASS = 1e-13
_TAIL_DEVIATIONS = 7.3
# The cells that are held in memory at a time.
_CHUNK_CELLS = 50_000
# Where a cell is evaluated, in half widths from its middle. A density may jump at the very corner.
_GAUSS_POINT = 3**-0.5
_NEAR_CORNER = 1 - 1e-6
# A cell is split while one choice for all of it loses this share of the range of the costs.
_NEGLIGIBLE_REGRET = 1e-10
# The exponential of a larger number would be close to overflow.
_HIGHEST_LOG_DENSITY = 700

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


class Cells(NamedTuple):
    """Intervals or boxes, by their middles and half widths. A discrete value has no width."""

    middles: Floats
    half_widths: Floats


Grid: TypeAlias = list[Cells]
"""The values or panels of each dimension."""


def grid_for(dimensions: list[Dimension], fineness: float = 1.0) -> Grid | None:
    """Return a grid over the dimensions, or None if it would be too large.

    `fineness` is the share of the most nodes that each continuous dimension gets.
    """
    n_continuous = sum(not dimension.discrete for dimension in dimensions)
    has_marginals = all(dimension.marginals for dimension in dimensions)
    if n_continuous > _MOST_CONTINUOUS_DIMENSIONS or not has_marginals:
        return None
    enumerated = {}
    combinations = 1
    for column, dimension in enumerate(dimensions):
        if not dimension.discrete:
            continue
        values = _support(dimension)
        if values is None:
            return None
        combinations *= len(values)
        if combinations > _MOST_POINTS:
            return None
        enumerated[column] = Cells(values, half_widths=np.zeros(len(values)))
    nodes = min((_MOST_POINTS / combinations) ** (1 / max(n_continuous, 1)), _MOST_NODES)
    if n_continuous and nodes < _FEWEST_NODES:
        return None
    return [
        enumerated[column] if dimension.discrete else _panels(dimension, int(nodes * fineness))
        for column, dimension in enumerate(dimensions)
    ]


def joint_masses(classes: Mixture, grid: Grid) -> Floats:
    """Return the joint probability of each class and point of the grid, [classes, points]."""
    chunks = (_masses(classes, cells, _GAUSS_POINT) for cells in _cells_of(grid))
    return np.hstack([chunk.reshape(len(classes.components), -1) for chunk in chunks])


def integrate_least_risk(classes: Mixture, grid: Grid, costs: Floats) -> tuple[float, float]:
    """Return the integral of the least risk under costs[classes, choices], and the mass found.

    The integrand has a kink where the best choice changes, so only those cells are split further.
    """
    integral = total_mass = 0.0
    directions = _corner_directions(classes)
    for chunk in _cells_of(grid):
        pending = [chunk]
        while pending:
            cells = pending.pop()
            masses = _masses(classes, cells, _GAUSS_POINT)
            risks = np.tensordot(costs.T, masses, 1)
            has_kink = _has_kink(classes, cells, risks, costs)
            integral += float(risks[..., ~has_kink].min(axis=0).sum())
            total_mass += float(masses[..., ~has_kink].sum())
            pending += _split(cells, has_kink, directions)
    return integral, total_mass


def _has_kink(classes: Mixture, cells: Cells, risks: Floats, costs: Floats) -> Flags:
    """Return whether the best choice changes within each cell, and the cell can still be split.

    `risks` is [choices, corners, cells], at the Gauss points.
    """
    is_continuous = np.array([not dimension.discrete for dimension in classes.dimensions])
    if not is_continuous.any():
        return np.zeros(len(cells.middles), bool)
    corner_risks = np.tensordot(costs.T, _masses(classes, cells, _NEAR_CORNER), 1)
    probed = np.concatenate([risks, corner_risks], axis=1)
    regret = (probed - probed.min(axis=0)).sum(axis=1).min(axis=0)
    # A cell as narrow as the spacing of the floats around it has no halves.
    is_wide = cells.half_widths > 1e-14 * np.abs(cells.middles) + 1e-290
    can_split = (is_wide == is_continuous).all(axis=1)
    return np.asarray(can_split & (regret > _NEGLIGIBLE_REGRET * np.ptp(costs)))


def _split(cells: Cells, chosen: Flags, directions: Floats) -> Iterator[Cells]:
    """Halve the chosen cells in each continuous dimension, and yield the parts in chunks."""
    middles = cells.middles[chosen]
    quarter_widths = cells.half_widths[chosen] / 2
    for rows in _chunks(len(middles), _CHUNK_CELLS // len(directions)):
        parts = [middles[rows] + direction * quarter_widths[rows] for direction in directions]
        yield Cells(np.vstack(parts), np.tile(quarter_widths[rows], (len(directions), 1)))


def _chunks(count: int, size: int) -> Iterator[Integers]:
    """Yield the numbers from 0 to under `count`, in runs of at most `size`."""
    for start in range(0, count, size):
        yield np.arange(start, min(start + size, count))


def _cells_of(grid: Grid) -> Iterator[Cells]:
    """Yield all cells of the grid, in chunks of [cells, dimensions]."""
    shape = [len(side.middles) for side in grid]
    for numbers in _chunks(math.prod(shape), _CHUNK_CELLS):
        indices = np.unravel_index(numbers, shape)
        middles = [side.middles[index] for side, index in zip(grid, indices)]
        half_widths = [side.half_widths[index] for side, index in zip(grid, indices)]
        yield Cells(np.column_stack(middles), np.column_stack(half_widths))


def _corner_directions(classes: Mixture) -> Floats:
    """Return the signs that lead from a cell's middle to its corners, [corners, dimensions]."""
    signs = [(0.0,) if dimension.discrete else (-1.0, 1.0) for dimension in classes.dimensions]
    return np.array(list(product(*signs)))


def _masses(classes: Mixture, cells: Cells, offset: float) -> Floats:
    """Return the mass that a point toward each corner stands for, [classes, corners, cells].

    The points lie `offset` half widths from the middle.
    """
    directions = _corner_directions(classes)
    points = [cells.middles + direction * offset * cells.half_widths for direction in directions]
    logs = classes.joint_log_densities(np.vstack(points))
    densities = np.exp(np.minimum(logs, _HIGHEST_LOG_DENSITY))
    volumes = cells.half_widths[:, directions.any(axis=0)].prod(axis=1)
    return np.asarray(densities.reshape(-1, len(directions), len(cells.middles)) * volumes)


def _support(dimension: Dimension) -> Floats | None:
    """Return the values of a discrete dimension, or None if a tail is too heavy to list."""
    supports = []
    for marginal in dimension.marginals:
        if hasattr(marginal, "xk"):
            supports.append(marginal.xk)
            continue
        # SciPy may look for a heavy tail's end by adding up every mass before it.
        low = float(marginal.ppf(_TAIL_MASS))
        if not any(marginal.sf(low + width) <= _TAIL_MASS for width in (1000, _MOST_POINTS)):
            return None
        supports.append(np.arange(low, marginal.isf(_TAIL_MASS) + 1))
    return np.asarray(np.unique(np.concatenate(supports)), np.float64)


def _panels(dimension: Dimension, nodes: int) -> Cells:
    """Return panels that follow the marginals' quantiles, and end where their supports do."""
    distinct = {tuple(each.ppf([0.01, 0.3, 0.5, 0.99])): each for each in dimension.marginals}
    count = max(nodes // (2 * len(distinct)), _FEWEST_PANELS)
    edges = np.concatenate(
        [[*_panel_edges(marginal, count), *marginal.support()] for marginal in distinct.values()]
    )
    edges = np.unique(edges[np.isfinite(edges)])
    half_widths = np.diff(edges) / 2
    return Cells(edges[:-1] + half_widths, half_widths)


def _panel_edges(marginal: Any, count: int) -> Floats:
    """Return points that lie close together in the bulk, and reach far into both tails."""
    steps = np.linspace(-1, 1, count)
    # `_ppf` is the documented method that a SciPy family overrides with its formula.
    if type(marginal.dist)._ppf is not stats.rv_continuous._ppf:
        z = _TAIL_DEVIATIONS * np.sinh(2 * steps) / np.sinh(2)
        return np.asarray(marginal.ppf(special.ndtr(z)))
    # Without a formula SciPy searches for each quantile, slowly, and fails in the far tails.
    low, median, high = marginal.ppf([0.3, 0.5, 0.7])
    return np.asarray(np.clip(median + (high - low) * np.sinh(9 * steps), *marginal.support()))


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
