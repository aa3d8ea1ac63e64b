"""Correct a classifier's probabilities, where its out-of-fold rows show that this clearly helps.

The correction is Platt's scaling with one more term. A class's new score is

    offset[class] + slope * log p - damped_slope * log(1 - log p).

The last term grows slowly, and so tames a model whose log-odds run into the hundreds. Neither
slope is negative, so with two classes the rows keep their order.
"""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Floats, Integers, log_softmax, tally
from minrisk.data.tables.labels import Labels
from minrisk.models.fitting.splits import assign_folds

# Each row is judged under a correction that was learnt on the others of this many folds.
_FOLDS = 5
# A correction clearly helps if a one-sided paired t-test on the rows' log losses has this p-value.
_SIGNIFICANCE = 0.025
# The parameters are pulled towards no correction, with the weight of about this many rows.
_RIDGE_ROWS = 0.1
# The search ends once no parameter changes the mean log loss faster than this.
_GRADIENT_TOLERANCE = 1e-4
# A probability of 0 is taken for half the least one that the model gave, and for at most this.
LARGEST_ZERO = 1e-3


def stand_in_for_zero(posterior: Floats) -> float:
    """Return the probability that a model's 0 stands for, to judge by its posterior."""
    least = posterior.min(initial=1.0, where=posterior > 0)
    return float(np.clip(least / 2, np.finfo(float).tiny, LARGEST_ZERO))


def finite_logs(posterior: Floats, zero: float) -> Floats:
    """Return the logarithm of the probabilities, with `zero` in place of each 0."""
    return np.log(np.where(posterior > 0, posterior, zero))


@dataclass(frozen=True, eq=False)
class Recalibration:
    """The correction.

    Attributes:
        parameters: The two slopes, and then each class's offset.
        loss_before, loss_after: The cross-validated log loss without it, and with it.
    """

    parameters: Floats
    loss_before: float
    loss_after: float

    def apply(self, logs: Floats) -> Floats:
        """Return the corrected log probabilities [rows, classes] of these."""
        return _corrected(self.parameters, _terms_of(logs)).T


@dataclass(frozen=True, eq=False)
class ClearGain:
    """A correction that clearly helps.

    Attributes:
        recalibration: The one that was learnt on all the rows.
        posterior: The rows' probabilities [rows, classes], each under a correction that was learnt
            without the row's fold.
    """

    recalibration: Recalibration
    posterior: Floats


def clear_gain(logs: Floats, truth: Labels, seed: int) -> ClearGain | None:
    """Return the correction of out-of-fold logs[rows, classes], unless it does not clearly help."""
    terms = _terms_of(logs)
    weights = truth.weights / truth.weights.mean()
    rows = np.arange(len(weights))
    losses = -logs[rows, truth.codes]
    parameters = _fitted(terms, truth.codes, weights, start=_identity(truth.n_classes))
    corrected = _corrected(parameters, terms)
    # What does not help the very rows that it was learnt on needs no further test.
    if not _is_clear(losses + corrected[truth.codes, rows], weights, truth):
        return None

    folds = assign_folds(truth, _FOLDS, seed)
    for fold in np.unique(folds):
        is_held_out = folds == fold
        # The loss is convex, so where the search starts does not change where it ends.
        of_others = _fitted(terms, truth.codes, np.where(is_held_out, 0.0, weights), parameters)
        corrected[:, is_held_out] = _corrected(of_others, terms[:, :, is_held_out])
    new_losses = -corrected[truth.codes, rows]
    if not _is_clear(losses - new_losses, weights, truth):
        return None
    recalibration = Recalibration(
        parameters=parameters,
        loss_before=float(np.average(losses, weights=weights)),
        loss_after=float(np.average(new_losses, weights=weights)),
    )
    return ClearGain(recalibration, np.exp(corrected).T)


def _identity(n_classes: int) -> Floats:
    """Return the parameters that change no probability."""
    return np.concatenate([[1.0, 0.0], np.zeros(n_classes)])


def _terms_of(logs: Floats) -> Floats:
    """Return what the two slopes multiply, as [2, classes, rows], from logs[rows, classes]."""
    by_class = np.ascontiguousarray(logs.T)
    return np.stack([by_class, -np.log1p(-by_class)])


def _corrected(parameters: Floats, terms: Floats) -> Floats:
    """Return the corrected log probabilities [classes, rows]."""
    slope, damped_slope = parameters[:2]
    return log_softmax(slope * terms[0] + damped_slope * terms[1] + parameters[2:, None])


def _fitted(terms: Floats, codes: Integers, weights: Floats, start: Floats) -> Floats:
    """Return the parameters with the least weighted log loss."""
    from scipy.optimize import minimize

    n_classes = terms.shape[1]
    identity = _identity(n_classes)
    shares = weights / len(weights)
    ridge = _RIDGE_ROWS / len(weights)
    true_cells = codes.astype(np.int64) * len(codes) + np.arange(len(codes))
    flat_terms = terms.reshape(2, -1)
    observed = np.append(flat_terms[:, true_cells] @ shares, tally(codes, shares, n_classes))

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        logs = _corrected(parameters, terms)
        masses = np.exp(logs) * shares
        expected = np.append(flat_terms @ masses.ravel(), masses.sum(axis=1))
        distance = parameters - identity
        loss = ridge * (distance @ distance) / 2 - logs.take(true_cells) @ shares
        return float(loss), expected - observed + ridge * distance

    bounds = [(0.0, np.inf)] * 2 + [(-np.inf, np.inf)] * n_classes
    found = minimize(
        loss_and_gradient,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"gtol": _GRADIENT_TOLERANCE},
    )
    return np.asarray(found.x)


def _is_clear(gains: Floats, weights: Floats, truth: Labels) -> bool:
    """Return whether the rows' mean gain is significantly above 0. A group counts as one case."""
    from scipy.special import stdtrit

    mean = np.average(gains, weights=weights)
    deviations = weights * (gains - mean) / weights.sum()
    if truth.groups is not None:
        groups, group_of_row = np.unique(truth.groups, return_inverse=True)
        deviations = tally(group_of_row, deviations, len(groups))
    n_cases = len(deviations)
    if n_cases < 2:
        return False
    standard_error = np.sqrt(deviations @ deviations * n_cases / (n_cases - 1))
    return bool(mean > stdtrit(n_cases - 1, 1 - _SIGNIFICANCE) * standard_error)
