import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from minrisk import Costs, MinriskError, compare, decide, evaluate
from tests.support import assert_close


def of_counts(tp, fp=0, fn=0, tn=5, **options):
    return evaluate(counts={"tp": tp, "fp": fp, "fn": fn, "tn": tn}, **options)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((45, 101, 5), [0.3082, 0.9, 0.3549, 0.4592, 0.6503]),
        ((7, 1, 43), [0.875, 0.14, 0.4268, 0.2414, 0.1683]),
    ],
)
def test_the_search_engine_and_the_oil_driller(counts, expected):
    e = of_counts(*counts)
    assert_close(
        [e.precision.value, e.recall.value, *(e.f(b).value for b in (0.5, 1, 2))], expected, 5e-5
    )


@pytest.mark.parametrize(
    ("hits", "total", "exact", "wilson"),
    [
        (0, 10, (0, 0.308497108), (0, 0.277532800)),
        (26, 40, (0.483155546, 0.793717509), (0.495058808, 0.778654711)),
        (90, 100, (0.823777402, 0.950995311), (0.825634338, 0.944770863)),
    ],
)
def test_intervals_as_in_r(hits, total, exact, wilson):
    for interval, expected in ("exact", exact), ("wilson", wilson):
        recall = of_counts(hits, fn=total - hits, interval=interval).recall
        assert_close((recall.low, recall.high), expected)


def test_delong_as_in_proc(data):
    asah = pd.read_csv(data / "reference/asah.csv")
    for name, expected in {
        "s100b": (0.731368564, 0.630118212, 0.832618916),
        "ndka": (0.611957995, 0.501244999, 0.722670990),
        "wfns": (0.823678862, 0.748534888, 0.898822836),
    }.items():
        auc = evaluate(asah.outcome, asah[name], positive="Poor", interval="delong").auc
        assert_close((auc.value, auc.low, auc.high), expected)
    pairs = {
        ("s100b", "ndka"): 0.164295175,
        ("s100b", "wfns"): 0.027175782,
        ("ndka", "wfns"): 0.005145580,
    }
    for (a, b), p_value in pairs.items():
        assert_close(compare(asah.outcome, asah[a], asah[b], positive="Poor").p_value, p_value)


def test_delong_and_mcnemar_by_their_definitions():
    random = np.random.default_rng(0)
    y = np.arange(60) % 3 == 0
    a, b = random.normal(y, 1, (2, 60)).round()
    wins = [(np.sign(s[y, None] - s[~y]) + 1) / 2 for s in (a, b)]
    gap = wins[0] - wins[1]
    error = np.sqrt(gap.mean(axis=1).var(ddof=1) / 20 + gap.mean(axis=0).var(ddof=1) / 40)
    assert_close(compare(y, a, b).p_value, 2 * stats.norm.sf(abs(gap.mean()) / error))
    assert compare(y, a, a).p_value == 1
    right_a, right_b = (a > 0) == y, (b > 0) == y
    expected = stats.binomtest(np.sum(right_a & ~right_b), np.sum(right_a != right_b)).pvalue
    assert_close(compare(y, predicted_a=a > 0, predicted_b=b > 0).p_value, expected)


rows = st.tuples(
    st.booleans(), st.sampled_from([0.1, 0.3, 0.5, 0.7, 0.95]), st.sampled_from([0.5, 1, 3])
)


@given(st.lists(rows, min_size=4, max_size=40), st.booleans())
def test_two_classes_agree_with_scikit_learn(rows, weighted):
    y, scores, weights = map(np.array, zip(*rows))
    flagged, given = scores >= 0.5, {"sample_weight": weights if weighted else None}
    assume(0 < y.sum() < len(y) and 0 < flagged.sum() < len(y))
    e = evaluate(y, scores, **given)
    for ours, theirs in [
        (e.precision, metrics.precision_score(y, flagged, **given)),
        (e.recall, metrics.recall_score(y, flagged, **given)),
        (e.specificity, metrics.recall_score(~y, ~flagged, **given)),
        (e.accuracy, metrics.accuracy_score(y, flagged, **given)),
        (e.f(2), metrics.fbeta_score(y, flagged, beta=2, **given)),
        (e.mcc, metrics.matthews_corrcoef(y, flagged, **given)),
        (e.auc, metrics.roc_auc_score(y, scores, **given)),
        (e.average_precision, metrics.average_precision_score(y, scores, **given)),
        (e.log_loss, metrics.log_loss(y, scores, **given)),
        (e.brier, metrics.brier_score_loss(y, scores, **given)),
    ]:
        assert_close(ours.value, theirs)
        assert ours.low - 1e-12 <= ours.value <= ours.high + 1e-12
    roc = metrics.roc_curve(y, scores, drop_intermediate=False, **given)
    assert_close(
        [e.curve.false_positive_rate, e.curve.recall, e.curve.thresholds], np.array(roc)[:, 1:]
    )
    assert_close(e.curve.precision, metrics.precision_recall_curve(y, scores, **given)[0][-2::-1])


@given(st.integers(0, 2**32))
def test_many_classes_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    y, weights = np.append(random.integers(4, size=76), range(4)), random.random(80)
    proba = random.dirichlet(np.ones(4), 80)
    e, predicted = evaluate(y, proba, sample_weight=weights), proba.argmax(axis=1)
    assert_close(e.matrix, metrics.confusion_matrix(y, predicted, sample_weight=weights))
    assert_close(e.mcc.value, metrics.matthews_corrcoef(y, predicted, sample_weight=weights))
    assert_close(e.log_loss.value, metrics.log_loss(y, proba, sample_weight=weights))
    assert_close(e.brier.value, metrics.brier_score_loss(y, proba, sample_weight=weights))
    assert_close(
        e.by_class[2].auc.value, metrics.roc_auc_score(y == 2, proba[:, 2], sample_weight=weights)
    )
    for mean in e.macro, e.micro, e.weighted:
        theirs = metrics.precision_recall_fscore_support(
            y, predicted, beta=2, average=mean.kind, sample_weight=weights
        )
        assert_close([mean.precision.value, mean.recall.value, mean.f(2).value], theirs[:3])


def test_the_bootstrap_is_seeded_and_near_a_plain_one():
    random = np.random.default_rng(0)
    y = random.random(3000) < 0.3
    p = stats.norm.cdf(random.normal(1.5 * y - 1))
    plain = [
        (
            metrics.average_precision_score(y[k], p[k]),
            metrics.f1_score(y[k], p[k] >= 0.5),
            np.mean((y - p)[k] ** 2),
        )
        for k in random.integers(3000, size=(300, 3000))
    ]
    e = evaluate(y, p)
    for ours, bounds in zip(
        (e.average_precision, e.f(), e.brier), np.quantile(plain, [0.025, 0.975], axis=0).T
    ):
        assert_close((ours.low, ours.high), bounds, 0.15 * np.ptp(bounds))
    assert e.mcc.low == evaluate(y, p).mcc.low != evaluate(y, p, seed=1).mcc.low
    assert pickle.loads(pickle.dumps(e)).brier.high == e.brier.high


def test_a_few_huge_losses_among_many_rows_widen_the_interval():
    y = np.arange(500_000) % 2 == 0
    right = np.where(np.arange(len(y)) < 700, 1e-12, np.linspace(0.99, 0.999, len(y)))
    ours, losses = evaluate(y, np.where(y, right, 1 - right)).log_loss, -np.log(right)
    width = 2 * 1.96 * losses.std() / np.sqrt(len(y))
    assert ours.high - ours.low == pytest.approx(width, rel=0.07)


def test_light_weights_keep_the_interval_of_a_loss_within_its_range():
    y, right = np.arange(2000) % 2, np.arange(2000) % 20 > 1
    e = evaluate(y, np.where(right, y, 1.0 - y), sample_weight=np.full(2000, 1 / 2000))
    assert 0 <= e.brier.low < 0.1 < e.brier.high <= 1
    assert e.log_loss.low >= 0


def test_a_nearly_perfect_average_precision_allows_for_a_few_unseen_positives():
    y = np.arange(1_000_000) % 2 == 0
    ours = evaluate(y, np.random.default_rng(0).normal(7.5 * y)).average_precision
    assert 1 < (ours.high - ours.low) * y.sum() < 5


def test_reading_a_value_draws_no_resample(monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", None)
    e = evaluate([0, 1, 1], [0.2, 0.4, 0.9])
    assert (e.auc.value, e.average_precision.value, e.f().value) == (1, 1, 2 / 3)


def test_undefined_figures_say_so_and_perfect_ones_keep_some_doubt():
    e = evaluate([0, 1, 2], predicted=[0, 1, 1])
    assert np.isnan([e.by_class[2].precision.value, e.macro.precision.high]).all()
    assert e.by_class[2].precision.undefined == "no row is taken for 2"
    perfect = evaluate([0, 0, 1, 1], [-1, 0, 1, 2])
    assert perfect.log_loss.undefined == "the scores are not probabilities"
    assert max(perfect.auc.low, perfect.f().low, perfect.mcc.low, perfect.accuracy.low) < 0.6


def test_rejections_and_costs():
    costs = Costs({(1, 0): 5}, reject=0.5)
    e = evaluate([1, 1, 1, 0, 0], predicted=[1, 0, "undecided", 0, "undecided"], costs=costs)
    assert (e.coverage.value, e.recall.value, e.accuracy.value, e.cost.value) == (
        0.6,
        0.5,
        2 / 3,
        1.2,
    )
    decision = decide([[0.5, 0.5], [1, 0]], [0, 1], Costs(reject=0.1))
    assert evaluate([1, 0], predicted=decision).coverage.value == 0.5
    with pytest.raises(MinriskError, match="rejects no row"):
        evaluate([1, 0], [0.5, 0.0], threshold=0.5, costs=costs)


def test_reliability_counts_each_bin():
    bins = evaluate([1, 0, 0, 0, 1, 1], [0.2] * 4 + [0.9] * 2).reliability
    assert_close([bins.predicted, bins.observed, bins.weight], [[0.2, 0.9], [0.25, 1], [4, 2]])


def test_raters():
    votes = [["blue"] * 3, ["blue", "blue", "green"], ["green"] * 3, ["green", None, "green"]]
    e = evaluate(votes, [0.9, 0.6, 0.2, 0.7], positive="blue")
    assert_close([e.counts.tp, e.counts.fp], [5 / 3, 4 / 3])
    chance = (5 / 12) ** 2 + (7 / 12) ** 2
    assert_close(
        [e.raters.agreement.value, e.raters.kappa.value], [5 / 6, (5 / 6 - chance) / (1 - chance)]
    )
    assert e.raters.disputed().tolist() == [1]
    shares = evaluate(scores=[0.9, 0.6, 0.2, 0.7], vote_share=[1, 2 / 3, 0, 0], positive="blue")
    assert_close([shares.auc.value, shares.log_loss.value], [e.auc.value, e.log_loss.value])


@pytest.mark.parametrize(
    "pair", [(0, 1), (False, True), ("No", "Yes"), ("nein", "ja"), ("ham", "spam")]
)
def test_a_plain_positive_class_is_inferred(pair):
    assert evaluate(pair, [0.1, 0.9]).positive == pair[1]


def test_any_other_is_asked_for_only_when_needed():
    e = evaluate([1, 2, 2], predicted=[1, 2, 1])
    assert (e.positive, e.by_class[1].precision.value) == (None, 0.5)
    with pytest.raises(MinriskError, match="by_class"):
        _ = e.precision


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0.1, np.nan]), "1 of the scores are missing .NaN.*row 2"),
        (([0, 1], [0.1]), "lengths differ"),
        (([0, 1], None, [0]), "lengths differ"),
        (([1, 1], [0.1, 0.2]), "only one class"),
        ((["bad", "good"], [0.1, 0.2], None, "Bad"), "Did you mean 'bad'"),
        ((["bad", "good"], [0.1, 0.2]), "needs a positive class"),
        (([0, 1], None, ["0", "1"]), "Spell both alike"),
        (([0, 1], None, [0, 1], 1, 0.7), "threshold would not be used"),
        (([0, 1], np.ones((2, 3))), "3 columns for the 2 classes"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(MinriskError, match=message):
        evaluate(*arguments)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("prefix", ["", "p_"])
def test_score_columns_are_matched_by_name(frame, prefix):
    truth, scores = (
        ["bad", "good"],
        frame({f"{prefix}good": [0.1, 0.8], f"{prefix}bad": [0.9, 0.2]}),
    )
    assert evaluate(truth, scores).accuracy.value == 1
    assert evaluate(truth, scores, classes=["good", "bad"]).accuracy.value == 1
    assert compare(truth, scores, [1, 0], "bad").a.value == 1


def test_predictions_name_the_class_that_vote_shares_do_not():
    e = evaluate(vote_share=[1, 0.25], predicted=["blue", "green"], positive="blue")
    assert (e.classes, e.accuracy.value) == (("green", "blue"), 0.875)
    with pytest.raises(MinriskError, match="one other class"):
        evaluate(vote_share=[1, 0, 0], predicted=["blue", "green", "red"], positive="blue")


def test_misspelt_predictions_and_masked_scores_are_refused():
    for spelling in "Bad", "bad ":
        with pytest.raises(MinriskError, match="Spell both alike"):
            evaluate(["bad", "good"], predicted=[spelling, "good"])
    with pytest.raises(MinriskError, match="missing"):
        evaluate([0, 1], np.ma.masked_less([0.1, 0.9], 0.5))


def test_compare_takes_decisions_in_any_form():
    decided = decide(np.eye(2), [0, 1])
    found = compare([0, 1], predicted_a=decided, predicted_b=pd.DataFrame({"b": [0, 0]}))
    assert found.difference.value == 0.5


def test_four_rows_prove_no_difference():
    found = compare([0, 0, 1, 1], [1, 2, 3, 4], [5, 5, 5, 5])
    assert found.p_value == 0.5
    assert found.difference.low < 0
