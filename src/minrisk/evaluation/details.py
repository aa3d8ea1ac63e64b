"""The further figures that a journal expects: predictive values, calibration and net benefit.

They take longer than the usual ones, so only JSON, the report and `--details` ask for them.
"""

from dataclasses import asdict, dataclass
from typing import Any

from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.evaluation.metrics.calibration import CalibrationCurve
from minrisk.evaluation.metrics.net_benefit import DecisionCurve


@dataclass(frozen=True, eq=False, kw_only=True)
class Details:
    """The further figures of an evaluation. One that does not apply is None or left out.

    Attributes:
        estimates: The figures by the names that they have in JSON, such as "npv".
        net_benefit_threshold: The threshold at which `estimates` has the net benefit.
    """

    estimates: dict[str, Estimate]
    net_benefit_threshold: float | None
    calibration_curve: CalibrationCurve | None
    decision_curve: DecisionCurve | None

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as `--json` prints them."""
        result: dict[str, Any] = {name: each.to_dict() for name, each in self.estimates.items()}
        if self.net_benefit_threshold is not None:
            result["net_benefit"]["threshold"] = self.net_benefit_threshold
        if self.calibration_curve:
            result["calibration_curve"] = _as_lists(self.calibration_curve)
        if self.decision_curve:
            result["decision_curve"] = _as_lists(self.decision_curve)
        return result


def _as_lists(curve: CalibrationCurve | DecisionCurve) -> dict[str, list[float]]:
    """Return the curve's arrays as lists, by name."""
    return {name: values.tolist() for name, values in asdict(curve).items()}


def details_of(evaluation: Evaluation) -> Details:
    """Return the further figures that apply. `Evaluation.details` keeps the result."""
    focused = evaluation.in_focus
    has_positive = focused.positive is not None
    has_probabilities = evaluation.has_probabilities
    estimates = {}
    if has_positive:
        estimates["prevalence"] = focused.prevalence
    if evaluation.figures.decides_classes:
        if evaluation.positive is not None:
            estimates["npv"] = evaluation.npv
            estimates["positive_likelihood_ratio"] = evaluation.positive_likelihood_ratio
            estimates["negative_likelihood_ratio"] = evaluation.negative_likelihood_ratio
        estimates["kappa"] = evaluation.kappa
    if has_probabilities:
        estimates["calibration_slope"] = evaluation.calibration_slope
        estimates["calibration_intercept"] = evaluation.calibration_intercept
        estimates["observed_to_expected"] = evaluation.observed_to_expected
    threshold = _given_probability_threshold(evaluation) if has_positive else None
    if threshold is not None:
        estimates["net_benefit"] = evaluation.net_benefit(threshold)
    return Details(
        estimates=estimates,
        net_benefit_threshold=threshold,
        calibration_curve=evaluation.calibration_curve if has_probabilities else None,
        decision_curve=evaluation.decision_curve if has_probabilities and has_positive else None,
    )


def _given_probability_threshold(evaluation: Evaluation) -> float | None:
    """Return the threshold on the positive class's probability, unless these rows chose it."""
    threshold = evaluation.threshold
    if threshold is None or evaluation.threshold_basis or not evaluation.has_probabilities:
        return None
    if evaluation.reversal:
        threshold = 1 - threshold
    return threshold if 0 < threshold < 1 else None
