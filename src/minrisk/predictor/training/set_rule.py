"""Set a tested model's rule, and judge that rule on the test rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.base.arrays import Flags, Floats, relative_ranks, tally
from minrisk.base.errors import MinriskError
from minrisk.base.formatting import threshold_texts
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
from minrisk.data.tables.labels import Label, Labels, label_array
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.decide import given_amounts
from minrisk.decisions.rule import Cutoff, Promise, Rule, apply_rule
from minrisk.evaluation.evaluate_rows import evaluate
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.threshold_tuning import Objective
from minrisk.evaluation.thresholds import choose_threshold
from minrisk.models.fitting.holdout import Tested
from minrisk.models.fitting.splits import LATER_SHARE
from minrisk.models.model import Model
from minrisk.predictor.training.request import Request
from minrisk.predictor.training.scope import Scope

_IF_STABLE = " If you know that nothing changes, give {--independent}."


@dataclass(frozen=True, eq=False)
class Judge:
    """Judges tests by the request's goal or costs."""

    request: Request
    costs: Costs | None
    positive: Label | None

    def rule_and_evaluation(
        self, tested: Tested[Model], scope: Scope, extras: Mapping[str, Any]
    ) -> tuple[Rule, Evaluation]:
        """Return the rule, and how it does. `extras` has the `data` and `by` of `evaluate`."""
        request, truth, posterior = self.request, tested.truth, tested.posterior
        is_survey = truth.given_weights is not None and bool(
            scope.weight or scope.design.oversampling
        )
        if is_survey:  # so that the confusion matrix adds up to the rows
            truth = replace(truth, given_weights=truth.weights / truth.weights.mean())
        if tested.model.settings.priors:
            truth = truth.with_shares(tested.model.prior.tolist())
        related: dict[str, Any] = {
            "sample_weight": truth.given_weights,
            "survey_weights": is_survey,
            "groups": truth.groups,
        }
        rule: Rule = self.costs
        if request.goal:
            rule = self._cutoff(truth, related, posterior, scope)
        amounts = given_amounts(extras["data"], as_costs(self.costs), len(posterior))
        risk_table = apply_rule(posterior, truth.classes, rule, amounts)
        evaluation = evaluate(
            label_array(truth.classes)[truth.codes],
            posterior,
            label_array(risk_table.prices.choices)[risk_table.chosen],
            self.positive,
            costs=self.costs,
            classes=truth.classes,
            confidence=request.confidence,
            seed=request.seed,
            **related,
            **extras,
        )
        evaluation = replace(evaluation.with_times(truth.times), beta=request.beta or 1.0)
        return rule, without_tuning_bias(evaluation, rule, request.beta)

    def _cutoff(
        self, truth: Labels, related: Mapping[str, Any], posterior: Floats, scope: Scope
    ) -> Cutoff:
        """Where the rows drift, a promise is kept with a margin for the fall that is to come."""
        request, positive = self.request, self.positive
        assert positive is not None
        if request.promises:
            _check_test_can_promise(scope)

        def cutoff_for(goal: Mapping[str, float]) -> Cutoff:
            return choose_cutoff(truth, related, posterior, positive, goal, request.confidence)

        cutoff, design = cutoff_for(request.goal), scope.design
        if not request.promises:
            return cutoff
        ((name, target),) = request.goal.items()
        promise = Promise(
            figure="precision" if name == "min_precision" else "recall",
            target=float(target),
            confidence=float(request.confidence),
            proviso=scope.proviso,
        )
        if not design.may_drift or truth.times is None:
            return Cutoff(positive, cutoff.threshold, promise)
        position = truth.classes.index(positive)
        flagged, is_positive = posterior[:, position] >= cutoff.threshold, truth.codes == position
        counted, hits = (
            (flagged, is_positive) if name == "min_precision" else (is_positive, flagged)
        )
        fall = expected_fall(truth, counted, hits, tested_share=LATER_SHARE if design.time else 1.0)
        try:
            stricter = cutoff_for({name: target + fall})
        except MinriskError:
            raise refusal(
                "The rows may change over time (column {column}). The test reaches a {figure} of "
                "{target:g}, but not with room for the further fall of {fall:.2f} that may follow. "
                "Ask for less, or give more rows." + ("" if design.time else _IF_STABLE),
                column=design.time_column,
                figure=promise.figure,
                target=target,
                fall=fall,
            ) from None
        return Cutoff(positive, stricter.threshold, promise)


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
            "training rows, so it cannot back a promise. Give both tables a column that says whose "
            "each row is, or leave the table out. If all its rows are new, give {--independent}.",
            groups=scope.groups,
        )
    if scope.test.known_share:
        raise refusal(
            "Most rows of the {--test} table are of {groups} that were learnt, so it cannot back a "
            "promise for new ones. Give rows of other {groups}, or leave it out. If the model is "
            "only for known ones, give {--independent}.",
            groups=scope.groups,
        )


def against_the_prior(e: Evaluation) -> list[Notice]:
    """Return a notice unless the log loss is clearly under that of the classes' shares."""
    excess = e.excess_log_loss()
    if excess.high < 0:
        return []
    doubt, loss = "clearly " if excess.value < 0 else "", e.log_loss.value
    return [Notice("no-better-than-prior", loss=loss, prior=loss - excess.value, doubt=doubt)]


def choose_cutoff(
    truth: Labels,
    related: Mapping[str, Any],
    posterior: Floats,
    positive: Label,
    goal: Mapping[str, float],
    confidence: float,
) -> Cutoff:
    """`goal` has one of `choose_threshold`'s beta, min_precision and min_recall.

    `related` has its arguments for weights and groups.
    """
    position, is_promise = truth.classes.index(positive), "beta" not in goal
    arguments: dict[str, Any] = {**goal, "confidence": confidence} if is_promise else {**goal}
    scores = posterior[:, position]
    chosen = choose_threshold(truth.codes == position, scores, **related, **arguments)
    if chosen.reversal_notice:
        auc = chosen.reversal_notice.facts["auc"]
        raise MinriskError(
            f"The model ranks the {len(truth.codes):,} test rows the wrong way, with an AUC of "
            f"{auc:.2f}, so no threshold is set. Check that the columns "
            "bear on the label, and in the same way in all rows."
        )
    if chosen.threshold is None:
        raise MinriskError(
            f"{len(truth.codes):,} rows were kept out of the model to test it. {chosen}"
        )
    threshold = _with_slack(chosen.threshold, np.sort(scores))
    return Cutoff(positive, threshold)


def without_tuning_bias(evaluation: Evaluation, rule: Rule, beta: float | None) -> Evaluation:
    """Cross-validate the decisions, if the rule's threshold was tuned for F-beta on these rows."""
    if beta is None or not isinstance(rule, Cutoff):
        return evaluation
    return evaluation.cross_validated(rule.threshold, Objective(beta=beta))


def _with_slack(threshold: float, scores: Floats) -> float:
    """A little lower, so that ties stay flagged though their last bits may differ later.

    An overconfident model crowds its scores under 1, and then there is no room for that.
    """
    lowered = threshold * (1 - 1e-12)
    if ((lowered <= scores) & (scores < threshold)).any():
        return threshold
    return float(threshold_texts([lowered], scores)[0])


# A promise is for the rows that come next, over this share of the time that the table spans.
_PROMISED_SPAN = 1 / 6
_STANDARD_ERRORS = 1.0  # that are added to the fall, which a test often understates


def expected_fall(truth: Labels, counted: Flags, hits: Flags, tested_share: float) -> float:
    """Return how far the share of `hits` among the `counted` rows may fall after the test period.

    A straight line is fitted over the test's times, and followed beyond their end. They make up the
    `tested_share` of the table's time.
    """
    assert truth.times is not None
    has_time = np.isfinite(truth.times)
    if not (weights := truth.weights * (counted & has_time)).any():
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
    return max(reach * (_STANDARD_ERRORS * error - slope), 0.0)
