"""The solver of the terms' weights, against a general optimiser."""

import numpy as np
import pytest
from scipy import optimize, special

from minrisk.data.tables.labels import as_labels
from minrisk.models.default.coded_sample import ValidationRows, against_first_class
from minrisk.models.default.learn_weights import TermWeights

ROWS = 150


def rows_and_evidence(n_classes, signals):
    """Each term's evidence [classes, rows] is noise, plus its signal for the true class."""
    random = np.random.default_rng(0)
    y = np.arange(ROWS) % n_classes
    rows = ValidationRows(as_labels(y, None, ROWS), np.ones(ROWS), np.ones(ROWS, np.float32), 1.0)
    evidence = random.normal(size=(len(signals), n_classes, ROWS))
    evidence[:, y, np.arange(ROWS)] += np.array(signals)[:, None]
    return rows, evidence


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_weights_minimise_the_penalised_log_loss(n_classes):
    rows, evidence = rows_and_evidence(n_classes, [1.0, 0.5, 0.0, -1.0])
    weights = TermWeights(rows, seed=0)
    weights.add(dict(enumerate(map(against_first_class, evidence))), l1_penalty=2.0)
    weights.fit(tolerance=0.0)

    def objective(values):
        """The classes are even, and a loss under 200 nats has a ridge of 1."""
        logs = special.log_softmax(np.tensordot(values, evidence, 1), axis=0)
        log_loss = -logs[rows.true_classes, np.arange(ROWS)].sum()
        return log_loss + 2.0 * values.sum() + values @ values / 2

    best = optimize.minimize(objective, np.zeros(4), bounds=[(0, None)] * 4)
    assert weights.loss == pytest.approx(objective(weights.values), abs=1e-3)
    assert weights.loss == pytest.approx(best.fun, abs=0.05)
    assert weights[3] == 0


@pytest.mark.parametrize(("z_threshold", "is_kept"), [(0.0, True), (6.0, False)])
def test_a_z_threshold_drops_a_weak_term_and_keeps_a_strong_one(z_threshold, is_kept):
    rows, (strong, weak) = rows_and_evidence(2, [3.0, 0.3])
    fitted = []
    for evidence in strong, weak:
        weights = TermWeights(rows, seed=0)
        weights.add({"term": against_first_class(evidence)}, z_threshold=z_threshold)
        weights.fit(tolerance=0.0)
        fitted.append(weights["term"])
    assert fitted[0] > 0
    assert (fitted[1] > 0) == is_kept
