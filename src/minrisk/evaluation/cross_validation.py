"""Judge a tuned threshold by decisions on rows that did not choose it."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from minrisk.arrays import Flags, Integers
from minrisk.evaluation.grouping import grouping_of
from minrisk.evaluation.metrics import Metrics
from minrisk.evaluation.outcomes import Choices, count_outcomes
from minrisk.evaluation.tuning import Objective, flagged_out_of_fold

M = TypeVar("M", bound=Metrics)


def cross_validated(e: M, threshold: float, objective: Objective) -> M:
    """Return the evaluation with each fold flagged by the threshold that the other folds chose.

    `threshold` is the one that all rows chose. The figures of the scores stay as they are.
    """
    truth, scores = e._scored()
    own_scores, is_positive, _ = e._own_scores()
    voted_rows = None
    if e.raters:
        voted_rows = np.nonzero(e.raters.shares * e.raters._weights[:, None])[0]
    seed = e._intervals.seed
    flagged = flagged_out_of_fold(own_scores, is_positive, truth, objective, seed, voted_rows)

    # A row that counts as several may be flagged in part, and then becomes two rows.
    parts = np.column_stack([truth.weights - flagged, flagged])
    rows, is_flagged = np.nonzero(parts)
    truth = truth[rows]
    if truth.given_weights is not None:
        truth = replace(truth, given_weights=parts[rows, is_flagged])

    choices = Choices(e.classes, _decided(e, rows, is_flagged == 1))
    outcomes = count_outcomes(truth, choices, e._outcomes.prices[rows])
    survey = bool(e._grouping and e._grouping.survey)
    return replace(
        e,
        threshold=threshold,
        _threshold_basis="cross-validated",
        _outcomes=outcomes,
        _truth=truth,
        _scores=scores[rows],
        _grouping=grouping_of(truth, outcomes, survey, e._intervals),
        _segmenting=e._segmenting and e._segmenting[rows],
        _shared={},
    )


def _decided(e: Metrics, rows: Integers, is_flagged: Flags) -> Integers:
    """Return each row's class. One that is not flagged gets the likeliest of the others."""
    scores = e._scored()[1]
    if scores.ndim == 1:
        return np.where(is_flagged, e._position, 1 - e._position)
    others = np.where(np.arange(len(e.classes)) == e._position, -np.inf, scores[rows])
    return np.where(is_flagged, e._position, others.argmax(axis=1))
