import pickle

import numpy as np
import pytest
from scipy import stats

from minrisk import choose_threshold, evaluate
from minrisk.decisions.rule import Cutoff
from minrisk.evaluation.thresholds import Objective
from minrisk.predictor.training.set_rule import without_tuning_bias


def youden(counts):
    return counts.tp / (counts.tp + counts.fn) - counts.fp / (counts.fp + counts.tn)


@pytest.mark.parametrize("copies", [1, 5])
def test_cross_validated_counts_do_not_flatter(copies):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), copies)
    y = groups % 2
    on_own_rows, held_out = [], []
    for _ in range(150):
        scores = random.normal(size=60)[groups] + y
        chosen = choose_threshold(y, scores, youden=True, groups=groups if copies > 1 else None)
        true = stats.norm.cdf(chosen.threshold) - stats.norm.cdf(chosen.threshold - 1)
        on_own_rows.append(chosen.value - true)
        held_out.append(youden(chosen.cross_validated) - true)
    assert np.mean(on_own_rows) > 0.08
    assert abs(np.mean(held_out)) < 0.04


def test_whole_weights_are_rows_that_fall_in_different_folds():
    y, scores, weights = [1, 0, 1, 0], [2, 2, 1, 1], [800, 100, 200, 900]
    chosen = choose_threshold(y, scores, youden=True, sample_weight=weights)
    assert vars(chosen.cross_validated) == {"tp": 800, "fp": 100, "tn": 900, "fn": 200}


@pytest.mark.parametrize("kind", ["plain", "whole", "survey", "groups", "raters"])
def test_the_evaluation_and_the_sentence_have_the_same_counts(kind):
    random = np.random.default_rng(1)
    y = np.arange(90) % 2
    scores = stats.norm.cdf(random.normal(0.8 * y))
    options = {
        "plain": {},
        "whole": {"sample_weight": random.integers(0, 4, 90)},
        "survey": {"sample_weight": random.lognormal(size=90)},
        "groups": {"groups": np.arange(90) // 3},
        "raters": {"truth": np.column_stack([y, y, random.integers(0, 2, 90)])},
    }[kind]
    options = {"truth": y, "scores": scores, "seed": 3} | options
    chosen = pickle.loads(pickle.dumps(choose_threshold(**options, beta=0.5)))
    plain = evaluate(**options, by=np.arange(90) < 45)
    e = plain.cross_validated(chosen.threshold, Objective(beta=0.5))
    assert vars(e.counts) == pytest.approx(vars(chosen.cross_validated))
    assert f"Cross-validated, that has precision {e.precision:.3f}" in repr(chosen)
    assert e.f(0.5).value < chosen.value
    assert e.auc.value == pytest.approx(plain.auc.value)
    assert sum(each["counts"]["tp"] for each in e.to_dict()["segments"]) == pytest.approx(
        e.counts.tp
    )


def test_the_order_of_the_rows_does_not_matter():
    random = np.random.default_rng(0)
    y = np.arange(50) % 2
    scores = random.normal(y).round(1)
    forwards = choose_threshold(y, scores).cross_validated
    assert choose_threshold(y[::-1], scores[::-1]).cross_validated == forwards


def test_a_lone_positive_row_cannot_choose_its_own_threshold():
    chosen = choose_threshold([1, 0, 0, 0], [4, 3, 2, 1], youden=True)
    assert (chosen.recall, chosen.cross_validated.tp) == (1, 0)


def test_a_models_unflagged_rows_get_the_likeliest_other_class():
    y = np.arange(60) % 3
    e = evaluate(y, 0.1 + 0.7 * np.eye(3)[y], positive=2)
    rule = Cutoff(2, 0.7)
    assert without_tuning_bias(e, rule, None) is e
    judged = without_tuning_bias(e, rule, 1.0)
    assert judged.matrix.tolist() == (20 * np.eye(3)).tolist()
    assert "cross-validated" in judged.to_html()
