"""What calibrated probabilities say of decisions whose outcomes are not yet known."""

import math
from collections.abc import Mapping

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.tables.labels import Label
from minrisk.decisions.decide import RiskTable, shift_priors
from minrisk.evaluation.estimate import Intervals

_MOST_STEPS, _SETTLED = 500, 1e-6

ASSUMPTION = (
    "The expected figures assume that a row's probabilities are still right for it. Which rows "
    "come may change, but not what their values mean."
)


def expected_figures(
    posterior: Floats,
    weights: Floats,
    risk_table: RiskTable,
    classes: tuple[Label, ...],
    positive: Label | None,
    tested: Mapping[str, tuple[float, float, float]],
) -> dict[str, dict[str, float]]:
    """Each figure's value, low and high.

    An interval has the chance in these rows' outcomes, and the doubt that training's test left.
    """
    choices = risk_table.prices.choices
    is_right = np.array([[choice == label for label in classes] for choice in choices])[
        risk_table.chosen
    ]
    paid = np.column_stack(
        [risk_table.prices.paid(k, risk_table.chosen) for k in range(len(classes))]
    )
    decided, every = is_right.any(axis=1, keepdims=True), np.ones(posterior.shape)
    ratios = {"accuracy": (is_right, decided * every), "cost": (paid, every)}
    if positive is not None and positive in choices:
        own, flagged = (
            np.array([label == positive for label in classes]),
            risk_table.chosen[:, None] == choices.index(positive),
        )
        ratios |= {
            "precision": (flagged & own, flagged * every),
            "recall": (flagged & own, decided & own),
        }
    figures = {}
    for name, (top, bottom) in ratios.items():
        top, bottom = top * weights[:, None], bottom * weights[:, None]
        if not (total := float((posterior * bottom).sum())):
            continue
        value = float((posterior * top).sum()) / total
        effects = (top - value * bottom) / total
        variance = (
            (posterior * effects**2).sum(axis=1) - (posterior * effects).sum(axis=1) ** 2
        ).sum()
        _, low, high = tested.get(name, (0, 0, 0))
        reach = math.hypot(Intervals().z * math.sqrt(max(variance, 0)), (high - low) / 2)
        low, high = value - reach, value + reach
        bounds = max(low, min(float(paid.min()), 0.0)), high if name == "cost" else min(high, 1.0)
        figures[name] = dict(zip(("value", "low", "high"), (value, *bounds)))
    return figures


def class_mix(posterior: Floats, weights: Floats, prior: Floats) -> Floats:
    """The likeliest mix if only the classes' shares have moved (Saerens and others, 2002)."""
    mix = prior
    for _ in range(_MOST_STEPS):
        mix, before = weights @ shift_priors(posterior, prior, mix) / weights.sum(), mix
        if np.abs(mix - before).max() < _SETTLED:
            break
    return mix
