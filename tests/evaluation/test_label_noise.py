"""The inference of wrong labels, on rows whose true probabilities and classes are known."""

import numpy as np
import pytest
from scipy.special import softmax

from minrisk.evaluation.few_labels.label_noise import true_class_probabilities

ROWS = 6000


def noisy(transitions, spread=8.0):
    """Return the best possible probabilities of the given labels, those labels, and the truth."""
    random = np.random.default_rng(0)
    transitions = np.array(transitions)
    clean = softmax(random.normal(0, spread, (ROWS, len(transitions))), axis=1)
    truth = random.multinomial(1, clean).argmax(axis=1)
    given = random.multinomial(1, transitions[truth]).argmax(axis=1)
    return clean @ transitions, given, truth


@pytest.mark.parametrize(
    "transitions",
    [
        [[0.95, 0.05], [0.05, 0.95]],
        [[1.0, 0.0], [0.15, 0.85]],
        0.88 * np.eye(4) + 0.03,
        0.9 * np.eye(4) + 0.1 * np.roll(np.eye(4), 1, axis=1),
    ],
    ids=["both ways", "one way", "evenly", "to a neighbour"],
)
def test_the_estimate_is_near_the_number_of_changed_labels(transitions):
    out_of_fold, given, truth = noisy(transitions)
    posterior = true_class_probabilities(out_of_fold, given)
    assert posterior.sum(axis=1) == pytest.approx(1)
    chance_wrong = 1 - posterior[np.arange(ROWS), given]
    assert chance_wrong.sum() == pytest.approx(np.sum(given != truth), rel=0.3)


@pytest.mark.parametrize("spread", [0.0, 1.0, 5.0])
def test_hard_rows_are_not_taken_for_wrong_labels(spread):
    out_of_fold, given, _ = noisy(np.eye(2), spread)
    disputed = np.sum(out_of_fold.argmax(axis=1) != given)
    chance_wrong = 1 - true_class_probabilities(out_of_fold, given)[np.arange(ROWS), given]
    assert chance_wrong.sum() < 0.05 * disputed
