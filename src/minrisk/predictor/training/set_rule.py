"""Set a tested model's rule, and judge that rule on the test rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Flags, Floats, ratio, relative_ranks, tally
from minrisk.base.errors import MinriskError
from minrisk.base.formatting import threshold_texts
from minrisk.base.messages import option, refusal
from minrisk.base.notices import Notice
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.labels import Label, Labels, label_array
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.decide import given_amounts
from minrisk.decisions.rule import Cutoff, Promise, Rule, apply_rule
from minrisk.evaluation.evaluate_rows import evaluate
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.few_labels.sample_sheet import WEIGHT, Strata
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.evaluation.intervals.priors import prior_factors
from minrisk.evaluation.threshold_tuning import Objective
from minrisk.evaluation.thresholds import choose_threshold
from minrisk.models.fitting.holdout import Tested
from minrisk.models.fitting.splits import LATER_SHARE
from minrisk.models.model import FittedModel
from minrisk.predictor.design.design import Design
from minrisk.predictor.training.request import Goal, Request
from minrisk.predictor.training.scope import Scope

_IF_STABLE = " If you know that nothing changes, give {--independent}."
# A promise is for the rows that come next, over this share of the time that the table spans.
_PROMISED_SPAN = 1 / 6
# This many standard errors are added to a figure's fall over time, which a test often understates.
_FALL_STANDARD_ERRORS = 1.0


@dataclass(frozen=True, eq=False)
class _TestRows:
    """The test rows' labels and posteriors, and whether the labels' weights are a survey's."""

    truth: Labels
    posterior: Floats
    is_survey: bool
    weights: Floats | Strata | None
    """The weights as `evaluate` takes them: the strata, if the rows were a sample to label."""
    priors: Floats | None
    """The share of each class that the figures are for, [classes], if the model was given any."""

    @classmethod
    def of(cls, tested: Tested[FittedModel], scope: Scope) -> "_TestRows":
        """Return the test rows, with the model's priors if it was given any."""
        truth = tested.truth
        has_weights = bool(scope.weight or scope.design.oversampling)
        is_survey = has_weights and truth.given_weights is not None
        if is_survey:  # so that the confusion matrix adds up to the rows
            truth = replace(truth, given_weights=truth.weights / truth.weights.mean())
        priors = None
        if tested.model.settings.priors:
            # A class counts only if it has both a share and test rows.
            priors = np.where(truth.totals() > 0, tested.model.prior, 0.0)
            priors /= priors.sum()
            if not priors[truth.codes].all():
                has_share = priors[truth.codes] > 0
                truth = replace(truth, given_weights=np.where(has_share, truth.weights, 0.0))
        weights: Floats | Strata | None = truth.given_weights
        if scope.weight == WEIGHT and truth.weights.all():
            weights = Strata.of_weights(truth.weights, truth.groups) or weights
        return cls(truth, tested.posterior, is_survey, weights, priors)

    @property
    def groups(self) -> Array | None:
        """The groups as `evaluate` takes them. A sample's strata allow for theirs already."""
        return None if isinstance(self.weights, Strata) else self.truth.groups

    def scores_and_hits(self, positive: Label | None) -> tuple[Floats, Flags]:
        """Return the scores [rows] that a threshold cuts, and the rows that it is right to flag.

        Without a positive class, those are each row's highest probability and whether it is right.
        """
        if positive is None:
            return self.posterior.max(axis=1), self.posterior.argmax(axis=1) == self.truth.codes
        position = self.truth.classes.index(positive)
        return self.posterior[:, position], self.truth.codes == position

    def weights_under_priors(self) -> Floats:
        """Return the weights [rows] with which the classes have the shares of any priors."""
        truth = self.truth
        if self.priors is None:
            return truth.weights
        return np.asarray(truth.weights * prior_factors(truth, self.priors)[truth.codes])

    def objective(self, beta: float, positive: Label | None) -> Objective:
        """Return F-beta, with the positive rows and the others weighted to any priors."""
        _, is_positive = self.scores_and_hits(positive)
        sides = is_positive.astype(np.intp)
        totals = tally(sides, self.truth.weights, 2)
        of_others, of_positives = ratio(tally(sides, self.weights_under_priors(), 2), totals, 1.0)
        return Objective(beta=beta, weight_factors=(float(of_others), float(of_positives)))


@dataclass(frozen=True, eq=False)
class RuleSetter:
    """Sets the decision rule by the request's goal, or else by the costs."""

    request: Request
    costs: Costs | None
    positive: Label | None

    def rule_and_evaluation(
        self, tested: Tested[FittedModel], scope: Scope, extras: Mapping[str, Any]
    ) -> tuple[Rule, Evaluation]:
        """Return the rule, and how it does. `extras` has the `data` and `by` of `evaluate`."""
        request = self.request
        rows = _TestRows.of(tested, scope)
        truth = rows.truth
        rule: Rule = self.costs
        if request.goal:
            rule = self._cutoff(rows, request.goal, scope)
        amounts = given_amounts(extras["data"], as_costs(self.costs), len(rows.posterior))
        risk_table = apply_rule(rows.posterior, truth.classes, rule, amounts)
        evaluation = evaluate(
            label_array(truth.classes)[truth.codes],
            rows.posterior,
            label_array(risk_table.prices.choices)[risk_table.chosen],
            self.positive,
            costs=self.costs,
            classes=truth.classes,
            confidence=request.confidence,
            seed=request.seed,
            sample_weight=rows.weights,
            survey_weights=rows.is_survey,
            groups=rows.groups,
            **extras,
        )
        evaluation = replace(evaluation.with_times(truth.times), beta=request.beta or 1.0)
        if request.beta is not None and isinstance(rule, Cutoff):  # These rows tuned the threshold.
            objective = rows.objective(request.beta, self.positive)
            evaluation = evaluation.cross_validated(rule.threshold, objective)
        return rule, evaluation.under_priors(rows.priors)

    def _cutoff(self, rows: _TestRows, goal: Goal, scope: Scope) -> Cutoff:
        """Return the threshold for the goal, with its promise if the goal is one."""
        if goal.promised_figure is None:
            return Cutoff(self.positive, self._threshold(rows, goal))
        _check_test_can_promise(scope)
        threshold = self._threshold(rows, goal)
        if scope.design.may_drift and rows.truth.times is not None:
            threshold = self._with_room_for_drift(threshold, rows, goal, scope.design)
        promise = Promise(
            figure="accuracy" if self.positive is None else goal.promised_figure,
            target=float(goal.value),
            confidence=float(self.request.confidence),
            proviso=scope.proviso,
        )
        return Cutoff(self.positive, threshold, promise)

    def _threshold(self, rows: _TestRows, goal: Goal) -> float:
        """Return the threshold that reaches the goal on the test rows, or refuse the goal."""
        truth = rows.truth
        scores, is_positive = rows.scores_and_hits(self.positive)
        arguments: dict[str, Any] = {
            goal.name: goal.value,
            "sample_weight": rows.weights,
            "survey_weights": rows.is_survey,
            "groups": rows.groups,
        }
        if goal.promised_figure:  # A recall is the same under any priors, and a precision has none.
            arguments["confidence"] = self.request.confidence
        elif rows.priors is not None:
            arguments["sample_weight"] = rows.weights_under_priors()
            arguments["groups"] = truth.groups
        if self.positive is None:  # The test rows may lack some classes, so the columns go by name.
            names = [f"p_{code}" for code in range(truth.n_classes)]
            columns = pl.DataFrame(rows.posterior, names, orient="row")
            chosen = choose_threshold(truth.codes, columns, **arguments)
        else:
            chosen = choose_threshold(is_positive, scores, **arguments)
        if chosen.reversal_notice:
            raise refusal(
                "The model ranks the {rows:count} test rows the wrong way, with an AUC of "
                "{auc:figure}, so no threshold is set. Check that the columns bear on the label, "
                "and in the same way in all rows.",
                rows=len(scores),
                auc=chosen.reversal_notice.facts["auc"],
            )
        if chosen.threshold is None:
            raise MinriskError(
                f"{len(scores):,} rows were kept out of the model to test it. {chosen}"
            )
        return _with_slack(chosen.threshold, np.sort(scores))

    def _with_room_for_drift(
        self, threshold: float, rows: _TestRows, goal: Goal, design: Design
    ) -> float:
        """Return a stricter threshold, which keeps the promise after the fall that is to come."""
        scores, is_positive = rows.scores_and_hits(self.positive)
        is_flagged = scores >= threshold
        tested_share = LATER_SHARE if design.time else 1.0
        if goal.promised_figure == "precision":
            counted, hits = is_flagged, is_positive
        else:
            counted, hits = is_positive, is_flagged
        fall = expected_fall(rows.truth, counted, hits, tested_share)
        if design.backtest:
            fall += _spread_between_cutoffs(rows.truth, counted, hits)
        try:
            return self._threshold(rows, replace(goal, value=goal.value + fall))
        except MinriskError:
            raise refusal(
                "The rows may change over time (column {column}). The test reaches a {figure} of "
                "{target:number}, but not with room for the further fall of {fall:figure} that "
                "may follow. Ask for less, or give more rows."
                + ("" if design.time else _IF_STABLE),
                column=design.time_column,
                figure=goal.promised_figure,
                target=goal.value,
                fall=fall,
            ) from None


def positive_of(request: Request, classes: tuple[Label, ...]) -> Label | None:
    """Return the positive class, as named or inferred, and refuse a goal that lacks one.

    A precision over more than two classes needs none. It is then that of all the decided rows.
    """
    named = None if request.positive is None else typed_label(request.positive, classes)
    if named is None and request.min_precision is not None and len(classes) > 2:
        return None
    return find_positive(classes, named, option(request.goal.name) if request.goal else "")


def _check_test_can_promise(scope: Scope) -> None:
    """Refuse a promise on the user's test table, if it is easier than new rows will be."""
    if scope.test is None or scope.test.is_later:
        return
    if (time := scope.design.time) and time.drifts:
        raise refusal(
            "The rows change over time (column {column}), and those of the {--test} table are not "
            "later than the training rows, so it cannot back a promise. Give later rows, or leave "
            "it out. If new rows will be drawn just like it, give {--independent}.",
            column=time.column,
        )
    if scope.test.known_share is None:
        raise refusal(
            "Nothing shows that the rows of the {--test} table are of other {groups} than the "
            "training rows, so it cannot back a promise. Give both tables a column of entity IDs, "
            "or leave the table out. If all its rows are new, give {--independent}.",
            groups=scope.groups,
        )
    if scope.test.known_share:
        raise refusal(
            "Most rows of the {--test} table are of {groups} that were learnt, so it cannot back a "
            "promise for new ones. Give rows of other {groups}, or leave it out. If the model is "
            "only for known ones, give {--independent}.",
            groups=scope.groups,
        )


def no_better_than_prior_notices(evaluation: Evaluation) -> list[Notice]:
    """Return a notice unless the log loss is clearly under that of the classes' shares."""
    excess = evaluation.excess_log_loss()
    if excess.high < 0:
        return []
    loss = evaluation.log_loss.value
    prior = loss - excess.value
    return [Notice("no-better-than-prior", loss=loss, prior=prior, may_be_better=excess.value < 0)]


def _with_slack(threshold: float, scores: Floats) -> float:
    """Return a slightly lower threshold, so that ties stay flagged if their last bits change.

    An overconfident model crowds its scores under 1, and then there is no room for that.
    """
    lowered = threshold * (1 - 1e-12)
    if ((lowered <= scores) & (scores < threshold)).any():
        return threshold
    return float(threshold_texts([lowered], scores)[0])


def expected_fall(truth: Labels, counted: Flags, hits: Flags, tested_share: float) -> float:
    """Return how far the share of `hits` among the `counted` rows may fall after the test period.

    A straight line is fitted over the test's times, and followed beyond their end. They make up the
    `tested_share` of the table's time.
    """
    assert truth.times is not None
    has_time = np.isfinite(truth.times)
    weights = np.where(counted & has_time, truth.weights, 0.0)
    if not weights.any():
        return 0.0
    ranks = np.zeros(len(has_time))
    ranks[has_time] = relative_ranks(truth.times[has_time])
    centred: Floats = ranks - np.average(ranks, weights=weights)
    if (spread := float(weights @ centred**2)) < 1e-12:
        return 0.0
    residuals = hits - np.average(hits, weights=weights)
    slope = float(weights @ (centred * residuals)) / spread
    terms = weights * centred * (residuals - slope * centred) / spread
    if truth.groups is not None:
        terms = tally(np.unique(truth.groups, return_inverse=True)[1], terms, 0)
    error = math.sqrt(terms @ terms)
    # From the middle of the counted rows to the middle of the promised ones.
    reach = 1 + _PROMISED_SPAN / 2 / tested_share - float(np.average(ranks, weights=weights))
    return max(reach * (_FALL_STANDARD_ERRORS * error - slope), 0.0)


def _spread_between_cutoffs(truth: Labels, counted: Flags, hits: Flags) -> float:
    """Return the standard deviation, over the cut-offs, of the share of hits among counted rows.

    All entities share a season, so a figure moves between cut-offs by more than its interval says.
    """
    assert truth.times is not None
    times = truth.times[counted]
    shares = [hits[counted][times == time].mean() for time in np.unique(times)]
    return float(np.std(shares, ddof=1)) if len(shares) > 1 else 0.0
