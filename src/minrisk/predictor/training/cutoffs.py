"""Set a model's threshold on rows that it did not see."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.data.tables.labels import Label, Labels
from minrisk.decisions.rule import Cutoff, Rule
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.formatting import threshold_texts
from minrisk.evaluation.threshold_tuning import Objective
from minrisk.evaluation.thresholds import choose_threshold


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
