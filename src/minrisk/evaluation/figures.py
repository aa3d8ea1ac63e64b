"""All the figures that apply to an evaluation: the one source of its text, JSON and page."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from minrisk.data.tables.labels import Label
from minrisk.evaluation.evaluation import Evaluation, ThresholdBasis
from minrisk.evaluation.few_labels.sample_figures import SampleFigures, sample_figures
from minrisk.evaluation.few_labels.stratified import StratifiedRows
from minrisk.evaluation.intervals.estimate import Estimate, undefined, with_known_bounds
from minrisk.evaluation.intervals.priors import KnownPriors
from minrisk.evaluation.metrics.confusion import AverageKind, Counts, int_if_whole
from minrisk.evaluation.metrics.gains import Decile, SavingsCurve, deciles, saving, savings_curve
from minrisk.evaluation.metrics.outcomes import ConstantAction
from minrisk.evaluation.metrics.raters import Raters
from minrisk.evaluation.segment_differences import (
    Difference,
    segment_differences,
)

if TYPE_CHECKING:
    import polars as pl

# Figures by the names that they have in JSON, such as "precision".
Estimates: TypeAlias = dict[str, Estimate]

# Weighted counts are rounded to this many decimals, so that a sum of weights reads as whole.
_COUNT_DECIMALS = 6
# These figures are of all classes together. The others are of the class in focus.
_OF_ALL_CLASSES = frozenset(
    ["accuracy", "mcc", "kappa", "coverage", "top_3_accuracy", "log_loss", "brier", "cost"]
)


@dataclass(frozen=True)
class ActionTotals:
    """How many `rows` of each true class got an action, and what they cost in all."""

    action: Label
    rows: list[float]
    cost: float


@dataclass(frozen=True)
class FocusFigures:
    """The class that gains and segments speak of, its action, and the share of rows that get it."""

    label: Label
    action: Label
    flagged: Estimate


@dataclass(frozen=True)
class MeanCalibration:
    """The mean probability that was `predicted`, and the share that was `observed`."""

    predicted: float
    observed: Estimate


@dataclass(frozen=True)
class DisputedRow:
    """A row, counted from 1, and each class's share of its votes."""

    row: int
    shares: dict[str, float]


@dataclass(frozen=True)
class RaterFigures:
    """How far the raters agree, and the rows on which they are most divided."""

    agreement: Estimate
    kappa: Estimate
    disputed: list[DisputedRow]


@dataclass(frozen=True)
class SegmentFigures:
    """A segment's figures, and those in which it clearly differs from the other rows."""

    name: str
    figures: "Figures"
    differences: list[Difference]


@dataclass(frozen=True)
class PeriodFigures:
    """The figures of the rows from `start` to `end`, which are times as text."""

    start: str
    end: str
    figures: "Figures"

    def to_dict(self) -> dict[str, Any]:
        """Return the period as `--json` prints it."""
        return {"start": self.start, "end": self.end, **self.figures.to_dict()}


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The figures of an evaluation. One that does not apply is None, empty or left out.

    Attributes:
        rows: The weight of all rows.
        confusion: The weight of the rows in each cell, [classes][actions].
        overall: The figures of all rows, and of the positive class.
        averages: The averages over the classes, if there are more than two.
        groups: The number of groups, if any has several rows.
        effective_groups: Kish's number of groups, or of a survey's rows.
        survey_rows: The number of rows, if their weights are a survey's.
        priors: Each class's share, if the rows were weighted to have them.
        sample: The further figures of a sample that was drawn to be labelled.
    """

    rows: float
    classes: tuple[Label, ...]
    actions: tuple[Label, ...]
    confusion: list[list[float]]
    positive: Label | None
    threshold: float | None
    threshold_basis: ThresholdBasis | None
    lower_is_positive: bool
    beta: float
    confidence: float
    has_rows: bool
    has_costs: bool
    counts: Counts | None
    overall: Estimates
    by_class: dict[Label, Estimates]
    averages: dict[AverageKind, Estimates]
    best_constant: ConstantAction
    by_action: list[ActionTotals]
    saving: Estimate | None
    savings: SavingsCurve | None
    focus: FocusFigures | None
    gains: list[Decile] | None
    calibration: MeanCalibration | None
    segments: list[SegmentFigures]
    groups: int | None
    effective_groups: float | None
    survey_rows: int | None
    priors: list[float] | None
    raters: RaterFigures | None
    sample: SampleFigures | None

    @property
    def decides_classes(self) -> bool:
        """Whether any action is a class, without which there is no right or wrong decision."""
        if self.threshold_basis == "refused":
            return False
        return not set(self.actions).isdisjoint(self.classes)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as `--json` prints them."""
        result: dict[str, Any] = {
            "rows": self.rows,
            "classes": list(self.classes),
            "actions": list(self.actions),
            "confusion": [list(row) for row in self.confusion],
            "positive": self.positive,
            "threshold": self.threshold,
            "threshold_basis": self.threshold_basis,
            "lower_is_positive": self.lower_is_positive,
            "beta": self.beta,
            "confidence": self.confidence,
            "counts": asdict(self.counts) if self.counts else None,
            **_as_dicts(self.overall),
            "has_costs": self.has_costs,
            "best_constant": {"action": self.best_constant.action, "cost": self.best_constant.cost},
            "by_class": [
                {"class": label, **_as_dicts(estimates)}
                for label, estimates in self.by_class.items()
            ],
        }
        if self.has_costs:
            result["by_action"] = [asdict(totals) for totals in self.by_action]
        if self.has_rows:
            result |= self._figures_of_rows_as_dict()
        sizes = {
            "effective_groups": self.effective_groups,
            "groups": self.groups,
            "survey_rows": self.survey_rows,
        }
        result |= {name: size for name, size in sizes.items() if size is not None}
        if self.priors:
            result["priors"] = self.priors
        if self.sample:
            result["sample"] = self.sample.to_dict()
        for kind, estimates in self.averages.items():
            result[kind] = _as_dicts(estimates)
        if self.raters:
            result["raters"] = {
                "agreement": self.raters.agreement.to_dict(),
                "kappa": self.raters.kappa.to_dict(),
                "disputed": [asdict(row) for row in self.raters.disputed],
            }
        return result

    def to_frame(self, further: Estimates) -> "pl.DataFrame":
        """Return a row for each figure, with the `further` figures of all rows among them."""
        import polars as pl

        rows = self._frame_rows(further, segment=None)
        for segment in self.segments:
            rows += segment.figures._frame_rows({}, segment=segment.name)
        names = dict.fromkeys(["figure", "class", "segment"], pl.String)
        numbers = dict.fromkeys(["value", "low", "high"], pl.Float64)
        return pl.DataFrame(rows, [*names.items(), *numbers.items()], orient="row")

    def _frame_rows(self, further: Estimates, segment: str | None) -> list[tuple[object, ...]]:
        """Return the figure, class, segment, value, low and high of each figure."""
        focus = self.focus.label if self.focus else self.positive
        estimates: dict[tuple[str, Label | None], Estimate] = {}
        for name, estimate in (self.overall | further).items():
            estimates[name, None if name in _OF_ALL_CLASSES else focus] = estimate
        if self.saving is not None:
            estimates["saving", None] = self.saving
        if self.sample and self.sample.missed is not None:
            estimates["missed", focus] = self.sample.missed
        for label, of_class in self.by_class.items():
            estimates |= {(name, label): estimate for name, estimate in of_class.items()}
        for kind, averages in self.averages.items():
            estimates |= {(f"{kind}_{name}", None): each for name, each in averages.items()}
        return [
            (name, None if label is None else str(label), segment, each.value, each.low, each.high)
            for (name, label), each in estimates.items()
        ]

    def _figures_of_rows_as_dict(self) -> dict[str, Any]:
        """Return the part of the JSON that the four counts alone cannot give."""
        result: dict[str, Any] = {}
        if self.saving is not None:
            result["saving"] = self.saving.to_dict()
            result["savings"] = _savings_as_dict(self.savings) if self.savings else None
        if self.focus:
            result["focus"] = {"class": self.focus.label, "action": self.focus.action}
            result["flagged"] = self.focus.flagged.to_dict()
        if "auc" in self.overall:
            result["gains"] = [asdict(decile) for decile in self.gains] if self.gains else None
        result["calibration"] = None
        if self.calibration:
            result["calibration"] = {
                "predicted": self.calibration.predicted,
                "observed": self.calibration.observed.to_dict(),
            }
        if self.segments:
            result["segments"] = [
                {
                    "segment": segment.name,
                    **segment.figures.to_dict(),
                    "differs": [asdict(difference) for difference in segment.differences],
                }
                for segment in self.segments
            ]
        return result


def _as_dicts(estimates: Estimates) -> dict[str, Any]:
    """Return each estimate as plain data, by name."""
    return {name: estimate.to_dict() for name, estimate in estimates.items()}


def _savings_as_dict(curve: SavingsCurve) -> dict[str, Any]:
    """Return the savings curve as plain data."""
    points = [
        {
            "rows": point.rows,
            "saved": {"value": point.saved.value, "low": point.saved.low, "high": point.saved.high},
        }
        for point in curve.points
    ]
    return {
        "action": curve.action,
        "points": points,
        "expected_best": curve.expected_best,
        "cost_on_none": curve.cost_on_none,
        "cost_on_all": curve.cost_on_all,
    }


def figures_of(evaluation: Evaluation) -> Figures:
    """Return all the figures that apply. `Evaluation.figures` keeps the result."""
    outcomes = evaluation.outcomes
    design = evaluation.design
    overall = _overall(evaluation)
    has_gains = "auc" in overall and not overall["auc"].undefined
    if isinstance(design, StratifiedRows):  # Gains have no intervals, and few labels flatter them.
        has_gains = False
    has_saving = evaluation.has_costs and evaluation.has_rows
    has_larger_groups = design.has_groups and design.n_groups < len(design.truth.codes)
    segments = zip(evaluation.segments.items(), segment_differences(evaluation))
    return Figures(
        rows=_rounded_count(outcomes.counts.sum()),
        classes=evaluation.classes,
        actions=outcomes.actions,
        confusion=[list(map(_rounded_count, row)) for row in outcomes.counts.tolist()],
        positive=evaluation.positive,
        threshold=evaluation.threshold,
        threshold_basis=evaluation.threshold_basis,
        lower_is_positive=evaluation.reversal is not None,
        beta=evaluation.beta,
        confidence=evaluation.confidence,
        has_rows=evaluation.has_rows,
        has_costs=evaluation.has_costs,
        counts=None if evaluation.positive is None else evaluation.counts,
        overall=overall,
        by_class={label: _of_class(evaluation.for_class(label)) for label in evaluation.classes},
        averages=_averages(evaluation),
        best_constant=outcomes.best_constant(),
        by_action=_by_action(evaluation) if evaluation.has_costs else [],
        saving=saving(evaluation) if has_saving else None,
        savings=savings_curve(evaluation),
        focus=_focus(evaluation),
        gains=deciles(evaluation.in_focus.scored_rows.ranking.curve) if has_gains else None,
        calibration=_calibration(evaluation),
        segments=[SegmentFigures(name, part.figures, found) for (name, part), found in segments],
        groups=design.n_groups if has_larger_groups else None,
        effective_groups=design.effective_size() if design.has_groups else None,
        survey_rows=_survey_rows(evaluation),
        priors=design.priors if isinstance(design, KnownPriors) else None,
        raters=_rater_figures(evaluation.raters) if evaluation.raters else None,
        sample=sample_figures(evaluation),
    )


def _rounded_count(weight: float) -> float:
    """Return a weight of rows as it is shown, which is as an integer if it is whole."""
    return int_if_whole(round(weight, _COUNT_DECIMALS))


def _overall(evaluation: Evaluation) -> Estimates:
    """Return the figures of all rows, and of the positive class."""
    scores = evaluation.scores
    overall: Estimates = {}
    if evaluation.positive is not None:
        overall["precision"] = evaluation.precision
        overall["recall"] = evaluation.recall
        overall["f"] = evaluation.f(evaluation.beta)
        overall["specificity"] = evaluation.specificity
    overall["accuracy"] = evaluation.accuracy
    overall["mcc"] = evaluation.mcc
    if not set(evaluation.outcomes.actions) <= set(evaluation.classes):
        overall["coverage"] = evaluation.coverage
    if scores is not None:
        if evaluation.focus:
            overall["auc"] = evaluation.auc
            overall["ks"] = evaluation.ks
        if evaluation.positive is not None:
            overall["average_precision"] = evaluation.average_precision
        if scores.ndim == 2 and len(evaluation.classes) > 3:
            overall["top_3_accuracy"] = evaluation.top_accuracy(3)
    if evaluation.has_probabilities:
        overall["log_loss"] = evaluation.log_loss
        overall["brier"] = evaluation.brier
    if evaluation.threshold_basis == "refused":
        overall["cost"] = undefined("no threshold was set")
    else:
        overall["cost"] = evaluation.cost
    return overall


def _of_class(evaluation: Evaluation) -> Estimates:
    """Return the positive class's row in the table of the classes."""
    estimates = {
        "precision": evaluation.precision,
        "recall": evaluation.recall,
        "f": evaluation.f(evaluation.beta),
    }
    scores = evaluation.scores
    if scores is not None and scores.ndim == 2 and len(evaluation.classes) > 2:
        estimates["auc"] = evaluation.auc
    # An interval that is still to be computed would keep each class's ranking of all rows alive.
    return {name: _computed(estimate) for name, estimate in estimates.items()}


def _computed(estimate: Estimate) -> Estimate:
    """Return the estimate with its interval worked out, so that it needs no rows."""
    if estimate.undefined:
        return estimate
    return with_known_bounds(estimate.value, estimate.low, estimate.high, estimate.method)


def _averages(evaluation: Evaluation) -> dict[AverageKind, Estimates]:
    """Return the macro, micro and weighted averages, if there are over two classes."""
    if len(evaluation.classes) <= 2:
        return {}
    return {
        average.kind: {
            "precision": average.precision,
            "recall": average.recall,
            "f": average.f(evaluation.beta),
        }
        for average in (evaluation.macro, evaluation.micro, evaluation.weighted)
    }


def _by_action(evaluation: Evaluation) -> list[ActionTotals]:
    """Return the rows of each class that got each action, and what those cost."""
    outcomes = evaluation.outcomes
    costs = outcomes.cell_costs.sum(axis=0).tolist()
    return [
        ActionTotals(action, rows=list(map(_rounded_count, rows)), cost=cost)
        for action, rows, cost in zip(outcomes.actions, outcomes.counts.T.tolist(), costs)
    ]


def _focus(evaluation: Evaluation) -> FocusFigures | None:
    """Return the class in focus and the share of rows flagged as it, if there is one."""
    focus = evaluation.focus
    if focus is None:
        return None
    flagged = evaluation.design.proportion(evaluation.outcomes.taken == focus.action)
    return FocusFigures(focus.label, evaluation.outcomes.actions[focus.action], flagged)


def _calibration(evaluation: Evaluation) -> MeanCalibration | None:
    """Return the mean stated probability beside the observed share, if any are stated."""
    stated = evaluation.stated_probabilities()
    if stated is None:
        return None
    return MeanCalibration(
        predicted=float(np.average(stated.scores, weights=evaluation.truth.weights)),
        observed=evaluation.design.proportion(stated.is_positive),
    )


def _survey_rows(evaluation: Evaluation) -> int | None:
    """Return how many rows lie behind a survey's weights, or None if it is not a survey."""
    if not evaluation.design.is_survey:
        return None
    if not evaluation.design.has_groups:  # The rows are a sample to label.
        return evaluation.design.n_groups
    if evaluation.raters:  # The truth then has an entry for each class that a row was given.
        return int(np.count_nonzero(evaluation.raters.weights))
    return len(evaluation.truth.codes)


def _rater_figures(raters: Raters) -> RaterFigures:
    """Return how far the raters agree, and the rows that they dispute."""
    disputed = []
    for row in raters.disputed().tolist():
        shares = zip(raters.classes, raters.shares[row].tolist())
        disputed.append(DisputedRow(row + 1, {str(label): s for label, s in shares if s}))
    return RaterFigures(raters.agreement, raters.kappa, disputed)
