import numpy as np
from scipy.special import log_softmax, softmax

from minrisk.data.tables.labels import Labels
from minrisk.models.external.recalibration import clear_gain


def drawn(count, n_classes, seed, spread=1.5):
    """True log probabilities, and labels that are drawn from them."""
    random = np.random.default_rng(seed)
    logs = log_softmax(random.normal(scale=spread, size=(count, n_classes)), axis=1)
    codes = (logs + random.gumbel(size=logs.shape)).argmax(axis=1)
    return logs, Labels(tuple(range(n_classes)), codes)


def test_true_probabilities_are_hardly_ever_corrected():
    assert sum(clear_gain(*drawn(300, 2, seed), 0) is not None for seed in range(100)) <= 2


def test_it_undoes_overconfidence_and_a_false_class_mix():
    logs, truth = drawn(5000, 3, seed=0)
    stated = log_softmax(4 * logs + [2, 0, -1], axis=1)
    gain = clear_gain(stated, truth, 0)
    assert np.abs(np.exp(gain.recalibration.apply(stated)) - np.exp(logs)).mean() < 0.015


def test_no_label_has_a_part_in_its_own_rows_probabilities():
    # Scores that say nothing cannot honestly beat the classes' shares, but would if fitted to.
    for seed in range(5):
        _, truth = drawn(100, 10, seed, spread=0)
        stated, _ = drawn(100, 10, seed + 100, spread=5)
        posterior = clear_gain(stated, truth, 0).posterior
        shares = np.bincount(truth.codes)[truth.codes] / 100
        assert np.log(posterior[np.arange(100), truth.codes]).mean() < np.log(shares).mean()


def test_copies_within_a_group_are_no_further_evidence():
    logs, truth = drawn(40, 2, seed=3)
    rows = np.repeat(np.arange(40), 100)
    assert clear_gain(logs[rows], truth[rows], 0) is not None
    grouped = Labels(truth.classes, truth.codes[rows], groups=rows.astype(np.uint64))
    assert clear_gain(logs[rows], grouped, 0) is None


def test_two_classes_keep_their_order():
    logs, truth = drawn(2000, 2, seed=0)
    stated = log_softmax(logs**3, axis=1)
    corrected = clear_gain(stated, truth, 0).recalibration.apply(stated)
    order = np.argsort(stated[:, 1] - stated[:, 0])
    assert (np.diff(softmax(corrected, axis=1)[order, 1]) >= 0).all()
