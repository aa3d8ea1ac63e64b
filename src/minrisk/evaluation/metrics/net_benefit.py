"""Vickers and Elkin's net benefit, and the decision curve that shows it at many thresholds."""

from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Flags, Floats
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.evaluation.intervals.sampling import SamplingDesign
from minrisk.evaluation.metrics.ranking import ScoredRows

# The thresholds of a decision curve. They are closer at the low end, where screening works.
_THRESHOLDS = np.concatenate(
    [np.arange(1, 10) / 1000, np.arange(1, 20) / 100, np.arange(4, 20) / 20]
)


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """The net benefit at each threshold, with its band from `low` to `high`.

    All arrays have the shape [thresholds]. `treat_all` is the net benefit of flagging every row.
    That of flagging none is always 0.
    """

    thresholds: Floats
    net_benefit: Floats
    low: Floats
    high: Floats
    treat_all: Floats


def net_benefit(
    is_flagged: Flags, is_positive: Flags, design: SamplingDesign, threshold: float
) -> Estimate:
    """Return (TP - FP x t / (1 - t)) / n, where t is the threshold."""
    harm = threshold / (1 - threshold)
    benefits = np.where(is_flagged, np.where(is_positive, 1.0, -harm), 0.0)
    return design.mean(benefits, extremes=np.array([[-harm], [1.0]]))


def decision_curve(rows: ScoredRows) -> DecisionCurve:
    """Return the net benefit of flagging the rows whose probability is at least each threshold."""
    estimates = [
        net_benefit(rows.scores >= threshold, rows.is_positive, rows.design, threshold)
        for threshold in _THRESHOLDS
    ]
    prevalence = np.average(rows.is_positive, weights=rows.design.truth.weights)
    return DecisionCurve(
        thresholds=_THRESHOLDS.copy(),
        net_benefit=np.array([estimate.value for estimate in estimates]),
        low=np.array([estimate.low for estimate in estimates]),
        high=np.array([estimate.high for estimate in estimates]),
        treat_all=np.round((prevalence - _THRESHOLDS) / (1 - _THRESHOLDS), 12),
    )
