"""Set a fitted model's rule, and judge both on rows that the model did not see."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs
from minrisk.decisions.cutoff import Cutoff, decide_by_rule
from minrisk.errors import MinriskError
from minrisk.evaluation.evaluate import evaluate
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.rounding import threshold_texts
from minrisk.evaluation.thresholds import choose_threshold
from minrisk.models.explanation import with_column_evidence
from minrisk.models.model import Model
from minrisk.tables.labels import Label, Labels, label_array
from minrisk.training.testing import Tested

_RANKED_ROWS = 1000


@dataclass(frozen=True)
class Goal:
    """What a threshold is for. At most one of the three is set."""

    beta: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None

    @property
    def is_promise(self) -> bool:
        return self.min_precision is not None or self.min_recall is not None


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    cutoff: Cutoff | None
    evaluation: Evaluation
    cross_validated: bool


def set_rule_and_judge(
    tested: Tested,
    *,
    costs: Costs | None,
    goal: Goal | None,
    positive: Label | None,
    confidence: float,
    seed: int,
) -> Trained:
    model, truth, posterior = tested.model, tested.truth, tested.posterior
    if model.settings.priors:
        truth = truth.with_shares(model.prior.tolist())
    cutoff = None
    if goal is not None and positive is not None:
        cutoff = _cutoff(truth, posterior, positive, goal, confidence)
    decision = decide_by_rule(posterior, truth.classes, costs, cutoff)
    evaluation = evaluate(
        label_array(truth.classes)[truth.codes],
        posterior,
        decision,
        positive,
        costs=costs,
        sample_weight=truth.given_weights,
        classes=truth.classes,
        confidence=confidence,
        seed=seed,
    )
    model = with_column_evidence(model, tested.table, _RANKED_ROWS)
    return Trained(model, cutoff, evaluation, tested.cross_validated)


def _cutoff(
    truth: Labels, posterior: Floats, positive: Label, goal: Goal, confidence: float
) -> Cutoff:
    position = truth.classes.index(positive)
    chosen = choose_threshold(
        truth.codes == position,
        posterior[:, position],
        min_precision=goal.min_precision,
        min_recall=goal.min_recall,
        confidence=confidence if goal.is_promise else 0.95,
        beta=goal.beta,
        sample_weight=truth.given_weights,
    )
    if chosen.threshold is None:
        raise MinriskError(
            f"{len(truth.codes):,} rows were kept out of the model to test it. {chosen}"
        )
    threshold = _with_slack(chosen.threshold, np.sort(posterior[:, position]))
    return Cutoff(positive, threshold, chosen.goal if goal.is_promise else None)


def _with_slack(threshold: float, scores: Floats) -> float:
    """A little lower, so that ties stay flagged though their last bits may differ later.

    An overconfident model crowds its scores under 1, and then there is no room for that.
    """
    lowered = threshold * (1 - 1e-12)
    if ((lowered <= scores) & (scores < threshold)).any():
        return threshold
    return float(threshold_texts([lowered], scores)[0])
