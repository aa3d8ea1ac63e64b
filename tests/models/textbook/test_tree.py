from itertools import product

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from minrisk import MinriskError, NaiveBayes, TreeAugmentedBayes
from tests.support import assert_close

PARENTS = {1: 0, 2: 1, 3: 1, 4: 3, 5: 0}


def sample_tree(rows):
    random = np.random.default_rng(0)
    y = random.integers(2, size=rows)
    X = random.integers(3, size=(rows, 6))
    for child, parent in PARENTS.items():
        X[:, child] = np.where(random.random(rows) < 0.6, (X[:, parent] + y) % 3, X[:, child])
    return X, y


@pytest.mark.parametrize("kinds", [None, "categorical"])
def test_recovers_a_known_tree(kinds, either_engine):
    X, y = sample_tree(2000)
    model = TreeAugmentedBayes(kinds).fit(X, y)
    assert {child: parent for parent, child in model.edges_} == PARENTS
    for (a, b), strength in zip(model.edges_, model.edge_strengths_):
        parts = [np.mean(y == c) * mutual_info_score(X[y == c, a], X[y == c, b]) for c in (0, 1)]
        assert_close(strength, sum(parts))


def joint_by_formula(X, y, row, label):
    own = X[y == label]
    naive = [(np.sum(own[:, j] == row[j]) + 1) / (len(own) + 3) for j in range(6)]
    joint = np.mean(y == label) * naive[0]
    for child, parent in PARENTS.items():
        under = own[own[:, parent] == row[parent], child]
        joint *= (np.sum(under == row[child]) + 3 * naive[child]) / (len(under) + 3)
    return joint


@pytest.mark.parametrize("gap", [np.nan, 77])
def test_every_pattern_of_gaps_equals_enumeration(gap, either_engine):
    X, y = sample_tree(400)
    joint = [joint_by_formula(X, y, row, c) for row in product(range(3), repeat=6) for c in (0, 1)]
    joint = np.reshape(joint, (3,) * 6 + (2,))
    rows = np.where(list(product([True, False], repeat=6)), gap, X[:64])
    expected = np.array(
        [
            joint[tuple(int(v) if v < 3 else slice(None) for v in row)].reshape(-1, 2).sum(axis=0)
            for row in rows
        ]
    )
    model = TreeAugmentedBayes("categorical").fit(X, y)
    assert_close(model.predict_proba(rows), expected / expected.sum(axis=1, keepdims=True))
    prior, evidence = model.explain(rows).log_odds(1, against=0)
    assert_close(prior + evidence.sum(axis=1), np.log(expected[:, 1] / expected[:, 0]))
    assert_close(evidence[~(rows < 3)], 0)


def test_learns_xor_which_naive_bayes_cannot():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    y = (X[:, 0] > 0) ^ (X[:, 2] > 0)
    assert TreeAugmentedBayes().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.93
    assert NaiveBayes().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) < 0.6


def test_ties_go_to_the_earliest_column():
    X, y = sample_tree(100)
    assert TreeAugmentedBayes().fit(X[:, [0] * 4], y).edges_ == [(0, 1), (0, 2), (0, 3)]


def test_units_change_no_posterior(loans):
    X, y = loans
    moved = X.assign(income=X.income * 1e-7 + 3)
    expected = TreeAugmentedBayes().fit(X, y).predict_proba(X)
    assert_close(TreeAugmentedBayes().fit(moved, y).predict_proba(moved), expected)


def test_empty_and_many_levelled_columns_stay_out_of_the_tree(loans):
    X, y = loans
    X = X.assign(empty=np.nan, code=[f"c{row % 150}" for row in range(300)])
    joined = set(np.ravel(TreeAugmentedBayes().fit(X, y).edges_))
    assert joined == {"duration", "income", "housing", "phone"}


def test_pair_counts_past_the_budget_are_refused():
    X = np.tile(np.arange(50)[:, None], 200)
    with pytest.raises(MinriskError, match="10,200 levels and bins in 2 classes .* budget of 256"):
        TreeAugmentedBayes("categorical").fit(X, np.arange(50) % 2)


@pytest.mark.parametrize("position", [0, 3])
def test_a_constant_column_changes_nothing(position):
    X, y = sample_tree(60)
    padded = np.insert(X, position, 5, axis=1)
    expected = TreeAugmentedBayes().fit(X, y).predict_proba(X)
    assert_close(TreeAugmentedBayes().fit(padded, y).predict_proba(padded), expected)
