"""Estimate the figures and the class mix of rows without labels, from their probabilities."""

import math

import numpy as np

from minrisk.base.arrays import Array, Floats, ratio
from minrisk.data.tables.labels import Label
from minrisk.decisions.decide import RiskTable, shift_priors
from minrisk.evaluation.intervals.estimate import Estimate, Intervals, with_known_bounds
from minrisk.predictor.monitoring.findings import Figures

# Estimating the class mix stops after this many steps, or once no share moves by more than this.
_MOST_STEPS = 500
_TOLERANCE = 1e-6


def expected_figures(
    posterior: Floats,
    weights: Floats,
    risk_table: RiskTable,
    *,
    classes: tuple[Label, ...],
    positive: Label | None,
    tested: Figures,
) -> dict[str, Estimate]:
    """Return the figures to expect if each row's class is drawn from posterior[rows, classes].

    An interval joins the chance in these rows' outcomes with the width of the same figure's
    interval in training's test, `tested`. A figure that applies to no row is left out.
    """
    choices = risk_table.prices.choices
    chosen = risk_table.chosen
    # Each array says what a row would count if its class were that of the column: [rows, classes].
    is_right = np.array([[choice == label for label in classes] for choice in choices])[chosen]
    paid = np.column_stack([risk_table.prices.paid(k, chosen) for k in range(len(classes))])
    is_decided = np.asarray(is_right.any(axis=1, keepdims=True))
    fractions: dict[str, tuple[Array, Array]] = {
        "accuracy": (is_right, is_decided),
        "cost": (paid, np.ones(posterior.shape)),
    }
    if positive is not None and positive in choices:
        is_positive = np.array([label == positive for label in classes])
        is_flagged = chosen[:, None] == choices.index(positive)
        fractions["precision"] = (is_flagged & is_positive, is_flagged)
        fractions["recall"] = (is_flagged & is_positive, is_decided & is_positive)

    least = min(float(paid.min()), 0.0)
    figures = {}
    for name, (numerator, denominator) in fractions.items():
        moments = _expected_ratio(posterior, weights, numerator, denominator)
        if moments is None:
            continue
        value, standard_error = moments
        tested_margin = (tested[name].high - tested[name].low) / 2 if name in tested else 0.0
        margin = math.hypot(Intervals().z * standard_error, tested_margin)
        low = max(value - margin, least)
        high = value + margin if name == "cost" else min(value + margin, 1.0)
        figures[name] = with_known_bounds(value, low, high)
    return figures


def _expected_ratio(
    posterior: Floats, weights: Floats, numerator: Array, denominator: Array
) -> tuple[float, float] | None:
    """Return the ratio of two expected sums, and its standard error by the delta method.

    Both arrays broadcast to [rows, classes]. The result is None if the denominator's sum is zero.
    """
    numerator = numerator * weights[:, None]
    denominator = denominator * weights[:, None]
    total = float((posterior * denominator).sum())
    if not total:
        return None
    value = float((posterior * numerator).sum()) / total
    influence = (numerator - value * denominator) / total
    mean_squares = (posterior * influence**2).sum(axis=1)
    means = (posterior * influence).sum(axis=1)
    variance = (mean_squares - means**2).sum()
    return value, math.sqrt(max(variance, 0))


def class_mix(posterior: Floats, weights: Floats, prior: Floats) -> Floats:
    """Return the likeliest shares of the classes, if only those have moved from the `prior`.

    This is the expectation-maximisation of Saerens and others (2002).
    """
    mix = prior
    for _ in range(_MOST_STEPS):
        before = mix
        mix = weights @ shift_priors(posterior, prior, before) / weights.sum()
        if np.abs(mix - before).max() < _TOLERANCE:
            break
    return mix


def weights_at_training_mix(posterior: Floats, prior: Floats, mix: Floats) -> Floats:
    """Return each row's factor [rows] that undoes a change of the class mix from `prior` to `mix`.

    If only the mix has changed, the new rows' density is training's times `posterior @ (mix /
    prior)`. Rows that are weighted by the inverse are then distributed like the training rows.

    >>> weights_at_training_mix(np.eye(2), np.array([0.5, 0.5]), np.array([0.8, 0.2]))
    array([0.625, 2.5  ])
    """
    density_ratios = posterior @ ratio(mix, prior)
    return ratio(np.ones(len(posterior)), density_ratios)


def with_absent_rows(counts: Floats, trained_shares: Floats, total: float) -> Floats:
    """Return reweighted counts[cells], filled up to the `total` where training had more rows.

    No weight brings back a class of which the new rows have none. Its rows may have been in any
    cell, so they are taken to have been in those that fall short.
    """
    shortfalls = np.maximum(trained_shares * total - counts, 0)
    absent = max(total - counts.sum(), 0)
    return np.asarray(counts + absent * ratio(shortfalls, shortfalls.sum()))
