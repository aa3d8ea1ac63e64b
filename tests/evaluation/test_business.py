import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score, top_k_accuracy_score

from minrisk import MinriskError, decide, evaluate
from minrisk.decisions.costs import Costs
from minrisk.evaluation.metrics.gains import savings_curve
from minrisk.evaluation.segment_differences import segment_differences
from minrisk.output.report.plain_words import verdict
from minrisk.output.report.text_tables import class_table

COSTS = {(1, "call"): "5 + 0.5*value", (0, "call"): 5, (1, "wait"): "value", (0, "wait"): 0}


def customers(n, seed=0):
    random = np.random.default_rng(seed)
    p = special.expit(random.normal(-1, 1.5, n))
    return (random.random(n) < p) * 1, p, random.lognormal(3, 1.3, n)


def test_gains_and_ks_by_hand_and_by_scipy():
    y, p, _ = customers(1000)
    figures, ranked = evaluate(y, p).to_dict(), y[np.argsort(-p)]
    for k, each in enumerate(figures["gains"], 1):
        assert each["gain"] == pytest.approx(ranked[: 100 * k].sum() / y.sum())
        assert each["lift"] == pytest.approx(ranked[: 100 * k].mean() / y.mean())
        assert each["rate"] == pytest.approx(ranked[100 * k - 100 : 100 * k].mean())
    assert figures["ks"]["value"] == pytest.approx(stats.ks_2samp(p[y == 1], p[y == 0]).statistic)


def test_tied_rows_in_the_order_of_their_labels_do_not_flatter():
    figures = evaluate([1] * 30 + [0] * 70, [0.3] * 100, costs={(1, 0): 5}).to_dict()
    assert [each["lift"] for each in figures["gains"]] == pytest.approx([1] * 10)
    assert [each["rows"] for each in figures["savings"]["points"]] == [0, 100]


def test_money_by_hand():
    y, p, value = customers(500)
    figures = evaluate(y, p, costs=COSTS, data={"value": value}).to_dict()
    gain, saved = p * value / 2 - 5, y * value / 2 - 5
    curve, running = figures["savings"], np.append(0, np.cumsum(saved[np.argsort(-gain)]))
    for point in curve["points"]:
        assert point["saved"]["value"] == pytest.approx(running[point["rows"]])
    assert curve["points"][curve["expected_best"]]["rows"] == (gain > 0).sum()
    assert curve["cost_on_none"] == pytest.approx(y @ value)
    assert figures["cost"]["value"] * 500 == pytest.approx(y @ value - saved[gain > 0].sum())
    assert figures["saving"]["value"] == pytest.approx(saved[gain > 0].sum() - max(saved.sum(), 0))
    assert figures["by_action"][0]["rows"] == np.bincount(y[gain > 0]).tolist()


@pytest.mark.parametrize("copies", [1, 4])
def test_the_savings_interval_holds_the_truth(copies):
    _, p, value = customers(1_000_000)
    truth, hits = np.maximum(p * value / 2 - 5, 0).mean() * 300 * copies, 0
    for seed in range(1, 61):
        y, p, value, who = (np.repeat(a, copies) for a in (*customers(300, seed), np.arange(300)))
        e = evaluate(y, p, costs=COSTS, data={"value": value}, groups=who if copies > 1 else None)
        curve = savings_curve(e)
        saved = curve.points[curve.expected_best].saved
        hits += saved.low < truth < saved.high
    assert hits >= 53


def test_auc_needs_no_positive_class():
    y, p, _ = customers(300)
    e = evaluate(np.array(["a", "b"])[y], np.column_stack([1 - p, p]))
    assert e.positive is None
    assert e.auc.value == e.to_dict()["auc"]["value"] == pytest.approx(roc_auc_score(y, p))


def test_top_accuracy_is_scikit_learns():
    random = np.random.default_rng(0)
    y, proba = random.integers(6, size=400), random.dirichlet(np.ones(6), 400)
    found = evaluate(y, proba).to_dict()["top_3_accuracy"]["value"]
    assert found == pytest.approx(top_k_accuracy_score(y, proba, k=3))


def test_a_segment_has_the_figures_of_its_own_rows():
    y, p, value = customers(600)
    region = np.array(["north", "south", None] * 195 + list("abcde") * 3, object)
    decision = decide(np.column_stack([1 - p, p]), [0, 1], COSTS, data={"value": value})
    whole = evaluate(y, p, decision, costs=COSTS, data={"value": value}, by=region).to_dict()
    segments = whole.pop("segments")
    assert [each["segment"] for each in segments] == [
        "north",
        "south",
        "(missing)",
        "(5 small ones)",
    ]
    own = region == "south"
    alone = evaluate(y[own], p[own], costs=COSTS, data={"value": value[own]}).to_dict()
    assert segments[1] == alone | {"segment": "south", "differs": []}
    assert alone.keys() == whole.keys()
    assert alone["flagged"]["value"] == pytest.approx(np.mean(decision.action[own] == "call"))
    assert alone["calibration"]["predicted"] == pytest.approx(p[own].mean())


def test_numbers_are_cut_into_fifths():
    y, p, _ = customers(500)
    assert list(evaluate(y, p, by=np.arange(500)).segments)[::4] == ["0 to 99", "400 to 499"]
    with pytest.raises(MinriskError, match="taken for a column's name"):
        evaluate(y, p, by="region")


def test_only_the_segment_that_differs_is_named():
    y, p, _ = customers(4000)
    region = np.arange(4000) % 4
    figures = evaluate(y, np.where(region == 2, p / 3, p), by=region).to_dict()
    assert [bool(each["differs"]) for each in figures["segments"]] == [False, False, True, False]


@pytest.mark.parametrize("copies", [1, 5])
def test_alike_segments_are_rarely_named(copies):
    named = 0
    for seed in range(40):
        y, p, _, who = (np.repeat(a, copies) for a in (*customers(800, seed), np.arange(800)))
        named += any(
            segment_differences(evaluate(y, p, by=who % 20, groups=who if copies > 1 else None))
        )
    assert named <= 2


def test_of_two_segments_the_miscalibrated_one_is_named():
    y, p, _ = customers(5000)
    is_big = np.arange(5000) < 4000
    found = segment_differences(evaluate(y, np.where(is_big, p / 2, p), by=is_big))
    named = [any(each.figure == "calibration" for each in own) for own in found]
    assert named == [False, True]


def test_the_verdict_owns_up_to_rejected_rows():
    y, p, _ = customers(500)
    decided = decide(np.column_stack([1 - p, p]), [0, 1], Costs(reject=0.2))
    said = " ".join(verdict(evaluate(y, p, decided).figures))
    assert said.startswith(f"{decided.rejected.mean():.0%} of the rows are handed on")


def test_a_segment_is_compared_with_all_the_other_rows():
    region = np.repeat([0, 1, 2], [400, 300, 500])
    flagged = np.random.default_rng(0).random(1200) < np.array([0.9, 0.55, 0.05])[region]
    found = segment_differences(evaluate(np.arange(1200) % 2 == 0, predicted=flagged, by=region))
    named = {k: each for k in range(3) for each in found[k] if each.figure == "flagged"}
    assert named.keys() == {0, 2}
    for k, each in named.items():
        assert each.others == pytest.approx(flagged[region != k].mean())


@pytest.mark.parametrize("taken_for_it", [0, 1])
def test_a_class_whose_rows_are_all_rejected_counts_and_is_weakest(taken_for_it):
    truth = [f"c{k:02}" for k in range(25) for _ in range(4)]
    decided = truth[:-4] + ["undecided"] * 4
    decided[:taken_for_it] = ["c24"] * taken_for_it
    e = evaluate(truth, predicted=decided)
    assert e.macro.recall.value == pytest.approx((24 - taken_for_it / 4) / 25)
    assert e.macro.precision.value == pytest.approx(24 / 25)
    assert class_table(e.figures, brief=True)[1][0] == "c24"
