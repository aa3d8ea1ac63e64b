"""How well probabilities match what happened: slope, intercept, observed to expected, and a curve.

The definitions are those of Van Calster and others (2019), "Calibration: the Achilles heel of
predictive analytics".
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Floats, Integers, logistic, ratio
from minrisk.evaluation.few_labels.stratified import StratifiedRows
from minrisk.evaluation.intervals.estimate import (
    LEAST_PROBABILITY,
    Bounds,
    Estimate,
    WeightedFigure,
    undefined,
)
from minrisk.evaluation.metrics.ranking import ScoredRows

# Newton's method has converged when no coefficient moves by more than this.
_TOLERANCE = 1e-10
# It takes under ten steps where there is a solution, so after this many there is none.
_MOST_STEPS = 60
# The smooth curve has this many points, at evenly spaced quantiles of the probabilities.
_CURVE_POINTS = 99
# The band's allowance for groups and misfit is worked out at this many points, and interpolated.
_WIDENED_POINTS = 7
# No row's leverage is taken as more than this, which keeps the variance finite.
_MOST_LEVERAGE = 0.8
# A resample is fitted on this many rows, until no log-odds move by more than the tolerance.
_REFIT_NODES = 40
_REFIT_TOLERANCE = 1e-2
# The quantiles at which a restricted cubic spline has its knots, by the least number of rows that
# the rarer outcome must have. They are Harrell's, from "Regression Modeling Strategies".
_KNOT_QUANTILES = {
    200: (0.05, 0.275, 0.5, 0.725, 0.95),
    75: (0.05, 0.35, 0.65, 0.95),
    25: (0.1, 0.5, 0.9),
}


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """The smoothed share of positives that is `observed` at each `predicted` probability.

    All arrays have the shape [points]. The band from `low` to `high` holds at each point alone.
    """

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    """The calibration of rows whose scores are probabilities."""

    rows: ScoredRows

    @cached_property
    def slope(self) -> Estimate:
        """The slope of a logistic regression of the truth on the log-odds."""
        if reason := self._why_no_slope():
            return undefined(reason)
        fit = _logistic_regression(_with_constant(self._log_odds[:, None]), self.rows)
        if fit is None:
            return undefined("the probabilities all but separate the classes")
        value = float(fit.coefficients[1])

        def bounds() -> Bounds:
            if refitted := fit.refitted_bounds(np.array([0.0, 1.0])):
                return refitted
            variance = float(fit.covariance[1, 1]) * fit.widening(np.array([0.0, 1.0]))
            intervals = self.rows.design.intervals
            return intervals.normal(value, variance, least=-math.inf, most=math.inf)

        is_sample = isinstance(self.rows.design, StratifiedRows)
        return Estimate(value, "stratified" if is_sample else "wald", find_bounds=bounds)

    @cached_property
    def intercept(self) -> Estimate:
        """The shift of all log-odds after which as many positives are expected as were observed."""
        if self._has_one_outcome:
            return undefined("all rows have the same outcome")
        value = self._shift_to(self._observed_share)

        def bounds() -> Bounds:
            excess = self._mean_excess_over(logistic(self._log_odds + value))
            low = self._shift_to(self._observed_share + excess.low)
            high = self._shift_to(self._observed_share + excess.high)
            return low, high

        return Estimate(value, "gamma", find_bounds=bounds)

    @cached_property
    def observed_to_expected(self) -> Estimate:
        """The number of positives, over the sum of the probabilities."""
        expected_share = self._mean(self.rows.scores)
        if not expected_share:
            return undefined("every probability is 0")
        value = self._observed_share / expected_share

        def bounds() -> Bounds:
            excess = self._mean_excess_over(value * self.rows.scores)
            low = max(value + excess.low / expected_share, 0.0)
            return low, value + excess.high / expected_share

        return Estimate(value, "gamma", find_bounds=bounds)

    @cached_property
    def curve(self) -> CalibrationCurve | None:
        """A logistic regression on a spline of the log-odds, or None if there is no slope.

        The spline has more knots the more rows there are, and is a line where they are few.
        """
        if self.slope.undefined:
            return None
        points = np.unique(self._quantiles(np.linspace(0.01, 0.99, _CURVE_POINTS)))
        design = self.rows.design
        is_positive = self.rows.is_positive
        n_rarer = min(design.effective_size(is_positive), design.effective_size(~is_positive))
        allowed = [shares for least, shares in _KNOT_QUANTILES.items() if n_rarer >= least]
        # A spline has no fit where the classes do not overlap between its knots. A simpler one may.
        for shares in (*allowed, ()):
            knots = np.unique(self._quantiles(np.array(shares)))
            fit = _logistic_regression(_spline_basis(self._log_odds, knots), self.rows)
            if fit is not None:
                break
        assert fit is not None  # The last is the line, which has the slope.

        basis = _spline_basis(points, knots)
        fitted = basis @ fit.coefficients
        # A variance takes passes over all rows, so only some points get their own widening.
        some = np.unique(np.linspace(0, len(points) - 1, _WIDENED_POINTS).astype(np.intp))
        if refitted := [ends for k in some if (ends := fit.refitted_bounds(basis[k]))]:
            distances = np.abs(np.transpose(refitted) - fitted[some])
            below, above = (np.interp(points, points[some], side) for side in distances)
        else:
            widening = np.interp(points, points[some], [fit.widening(basis[k]) for k in some])
            variances = widening * np.einsum("pi,ij,pj->p", basis, fit.covariance, basis)
            below = above = design.intervals.z * np.sqrt(variances)
        return CalibrationCurve(
            predicted=logistic(points),
            observed=logistic(fitted),
            low=logistic(fitted - below),
            high=logistic(fitted + above),
        )

    @cached_property
    def _log_odds(self) -> Floats:
        """The log-odds, where a probability of 0 or 1 is taken for a rounded one.

        It moves halfway to the nearest other probability, as it would else outweigh all the rest.
        """
        scores = self.rows.scores
        inner = scores[(scores > 0) & (scores < 1)]
        least = max(inner.min(initial=0.5) / 2, LEAST_PROBABILITY)
        most = min((1 + inner.max(initial=0.5)) / 2, 1 - LEAST_PROBABILITY)
        probabilities = np.clip(scores, least, most)
        return np.asarray(np.log(probabilities) - np.log1p(-probabilities))

    @cached_property
    def _observed_share(self) -> float:
        return self._mean(self.rows.is_positive.astype(np.float64))

    @property
    def _has_one_outcome(self) -> bool:
        outcomes = self.rows.labelled_outcomes
        return bool(outcomes.all() or not outcomes.any())

    def _why_no_slope(self) -> str | None:
        if self._has_one_outcome:
            return "all rows have the same outcome"
        if not np.ptp(self._log_odds):
            return "all rows have the same probability"
        log_odds = self._log_odds[self.rows.has_weight]
        positives = log_odds[self.rows.labelled_outcomes]
        negatives = log_odds[~self.rows.labelled_outcomes]
        if positives.min() >= negatives.max() or positives.max() <= negatives.min():
            return "the probabilities separate the classes"
        return None

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.rows.design.truth.weights))

    def _quantiles(self, shares: Floats) -> Floats:
        weights = self.rows.design.truth.weights
        return np.quantile(self._log_odds, shares, weights=weights, method="inverted_cdf")

    def _mean_excess_over(self, expected: Floats) -> Estimate:
        """Return the mean of the outcomes minus expected[rows], which is 0, with its interval."""
        # One more row may be a positive that nobody expected, or a negative among the likeliest.
        extremes = self.rows.extremes(
            if_negative=-float(expected.max()), if_positive=1 - self._observed_share
        )
        return self.rows.design.mean(self.rows.is_positive - expected, extremes)

    def _shift_to(self, share: float) -> float:
        """Return what must be added to all log-odds for the mean probability to be `share`."""
        if not 0 < share < 1:
            return math.copysign(math.inf, share - 0.5)
        target = math.log(share / (1 - share))
        low = target - float(self._log_odds.max())
        high = target - float(self._log_odds.min())
        shift = min(max(0.0, low), high)
        for _ in range(_MOST_STEPS):  # This is Newton's method, kept within a shrinking bracket.
            probabilities = logistic(self._log_odds + shift)
            shortfall = share - self._mean(probabilities)
            if shortfall > 0:
                low = shift
            else:
                high = shift
            step = shortfall / max(self._mean(probabilities * (1 - probabilities)), 1e-300)
            if abs(step) < _TOLERANCE:
                break
            shift = shift + step if low < shift + step < high else (low + high) / 2
        return shift


def _with_constant(columns: Floats) -> Floats:
    """Return the columns after a column of ones, for the intercept."""
    return np.column_stack([np.ones(len(columns)), columns])


def _spline_basis(values: Floats, knots: Floats) -> Floats:
    """Return the columns [rows, terms] of a cubic spline that is straight beyond its end knots.

    With under three knots it is a line.
    """
    columns = [values]
    if len(knots) >= 3:
        span = knots[-1] - knots[0]
        cubes = (np.maximum(values[:, None] - knots, 0) / span) ** 3
        divided = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        columns += list(span * (divided[:, :-1] - divided[:, -1:]).T)
    return _with_constant(np.column_stack(columns))


@dataclass(frozen=True, eq=False)
class _LogisticFit:
    """A logistic regression of the rows' outcomes on basis[rows, terms]."""

    basis: Floats
    rows: ScoredRows
    coefficients: Floats
    information: Floats

    @cached_property
    def covariance(self) -> Floats:
        """The usual covariance [terms, terms] of the coefficients, for independent rows."""
        return np.asarray(np.linalg.inv(self.information))

    def refitted_bounds(self, contrast: Floats) -> Bounds | None:
        """Return the interval of contrast[terms] @ coefficients, if the design resamples.

        A sample allows for a missed positive at its lowest scores. To first order, the pull of such
        a row is far too large, so each resample gets a fit of its own.
        """
        value = float(contrast @ self.coefficients)
        return self.rows.design.resampled_bounds(value, lambda: self._figure(contrast))

    def _figure(self, contrast: Floats) -> WeightedFigure:
        """Return contrast[terms] @ coefficients, as a function of the rows' weights.

        For speed, each row's weight is shared between the two nearest of a few of the rows.
        """
        log_odds = self.basis[:, 1]
        is_positive = self.rows.is_positive
        distinct, first = np.unique(log_odds, return_index=True)
        nodes = np.unique(np.linspace(0, len(distinct) - 1, _REFIT_NODES).round().astype(np.intp))
        shares = np.column_stack(
            [np.interp(log_odds, distinct[nodes], unit) for unit in np.eye(len(nodes))]
        )

        def refitted(weights: Floats, entries: Integers) -> Floats:
            positives = (weights * is_positive[entries]) @ shares[entries]
            totals = weights @ shares[entries]
            return _refit(self.basis[first[nodes]], positives, totals, self.coefficients) @ contrast

        as_observed = refitted(self.rows.design.truth.weights[None], np.arange(len(log_odds)))
        shift = contrast @ self.coefficients - as_observed
        residuals = is_positive - logistic(self.basis @ self.coefficients)
        return WeightedFigure(
            keys=(log_odds, is_positive),
            influence=residuals * (self.basis @ (self.covariance @ contrast)),
            of_weights=lambda weights, entries: refitted(weights.clip(0), entries) + shift,
        )

    def widening(self, contrast: Floats) -> float:
        """Return the factor of the usual variance of contrast[terms] @ coefficients.

        It is over 1 where the sandwich estimate is larger, as it is if the true curve has another
        shape, and for groups and surveys.
        """
        design = self.rows.design
        is_positive = self.rows.is_positive
        direction = self.covariance @ contrast
        fitted = logistic(self.basis @ self.coefficients)
        influence = (is_positive - fitted) * (self.basis @ direction)
        units = design.unit_weights(lambda: (influence, is_positive))[is_positive.astype(np.intp)]
        # A heavy row draws the fit towards itself, and so hides its own residual. This is HC3.
        spread = np.einsum("ri,ij,rj->r", self.basis, self.covariance, self.basis, optimize=True)
        leverage = np.minimum(units * fitted * (1 - fitted) * spread, _MOST_LEVERAGE)
        squares = design.truth.weights * (influence / (1 - leverage)) ** 2
        design_effect = np.average(units, weights=squares)
        misfit = max(squares.sum() / (contrast @ direction), 1.0)
        return float(misfit * design_effect)


def _refit(basis: Floats, positives: Floats, totals: Floats, start: Floats) -> Floats:
    """Return a logistic regression's coefficients [draws, terms] for each draw of the weights.

    `positives` and `totals` have the shape [draws, rows], and `basis` has [rows, terms].
    """
    n_terms = len(start)
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    coefficients = np.tile(start, (len(totals), 1))
    moving = np.arange(len(totals))
    for _ in range(_MOST_STEPS):
        fitted = 0.5 + 0.5 * np.tanh(coefficients[moving] @ basis.T / 2)
        expected = totals[moving] * fitted
        gradients = (positives[moving] - expected) @ basis
        information = ((expected * (1 - fitted)) @ products).reshape(-1, n_terms, n_terms)
        information += _TOLERANCE * np.eye(n_terms)
        steps = np.linalg.solve(information, gradients[..., None])[..., 0]
        moves = np.abs(steps @ basis.T).max(axis=1)
        # Newton's step is damped by the most that any log-odds move, so that it cannot overshoot.
        coefficients[moving] += steps * ratio(np.log1p(moves), moves, 1.0)[:, None]
        moving = moving[moves > _REFIT_TOLERANCE]
        if not len(moving):
            break
    return coefficients


def _logistic_regression(basis: Floats, rows: ScoredRows) -> _LogisticFit | None:
    """Return the fit of most likelihood by Newton's method, or None if there is none."""
    weights = rows.design.truth.weights
    signs = np.where(rows.is_positive, 1.0, -1.0)

    def loss(coefficients: Floats) -> float:
        return float(weights @ np.logaddexp(0, -signs * (basis @ coefficients)))

    coefficients = np.zeros(basis.shape[1])
    current_loss = loss(coefficients)
    for _ in range(_MOST_STEPS):
        fitted = logistic(basis @ coefficients)
        gradient = basis.T @ (weights * (rows.is_positive - fitted))
        information = (basis.T * (weights * fitted * (1 - fitted))) @ basis
        if np.linalg.matrix_rank(information) < len(information):
            return None
        step = np.linalg.solve(information, gradient)
        if np.abs(step).max() < math.sqrt(_TOLERANCE):  # The error is about the step's square.
            return _LogisticFit(basis, rows, coefficients + step, information)
        while (new_loss := loss(coefficients + step)) > current_loss * (1 + _TOLERANCE):
            step = step / 2
        coefficients = coefficients + step
        current_loss = new_loss
    return None
