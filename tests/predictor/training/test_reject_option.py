"""A promise of the share of right decisions, which hands the unsure rows to a person."""

import sqlite3
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import minrisk

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

CLASSES = np.array(["bill", "fault", "sales"])
CENTRES = np.array([[0, 0], [2.5, 0], [0, 2.5]])


def make_tickets(count, seed):
    random = np.random.default_rng(seed)
    codes = random.integers(3, size=count)
    a, b = (CENTRES[codes] + random.normal(size=(count, 2))).T
    return pl.DataFrame({"a": a, "b": b, "y": CLASSES[codes]})


NEW = make_tickets(5000, seed=1)


@pytest.fixture(scope="module")
def router():
    return minrisk.train(make_tickets(4500, seed=0), "y", model="lda", min_precision=0.95)


def test_the_promise_holds_in_simulation():
    """The model is twice too sure, and each row's chance to be right is known."""
    random = np.random.default_rng(0)
    log_odds = 2 * random.normal(size=(200_000, 4))
    true = softmax(log_odds, axis=1)
    stated = softmax(2 * log_odds, axis=1)
    highest = stated.max(axis=1)
    chance_right = true.max(axis=1)
    n_broken = 0
    n_made = 0
    for rows in np.split(np.arange(200_000), 200):
        truth = (random.random((1000, 1)) > true[rows].cumsum(axis=1)[:, :-1]).sum(axis=1)
        threshold = minrisk.choose_threshold(truth, stated[rows], min_precision=0.8).threshold
        if threshold is not None:
            n_made += 1
            n_broken += chance_right[highest >= threshold].mean() < 0.8
    assert n_made > 180
    assert n_broken <= 10


def test_predict_leaves_the_unsure_rows_undecided(router, tmp_path):
    router.save(tmp_path / "r.minrisk")
    loaded = minrisk.Predictor.load(tmp_path / "r.minrisk")
    cutoff = loaded.describe()["cutoff"]
    assert cutoff["positive"] is None
    assert cutoff["promise"].startswith("an accuracy of at least 0.95 on the decided rows")
    result = loaded.predict(NEW)
    probabilities = result.drop("prediction").to_numpy()
    is_sure = probabilities.max(axis=1) >= cutoff["threshold"]
    expected = np.where(is_sure, CLASSES[probabilities.argmax(axis=1)], "undecided")
    assert result["prediction"].to_list() == expected.tolist()
    assert 0.3 < is_sure.mean() < 0.9
    assert (expected == NEW["y"].to_numpy())[is_sure].mean() >= 0.95
    assert router.evaluation.coverage.value == pytest.approx(is_sure.mean(), abs=0.05)
    assert loaded.predict(NEW[:20].to_dicts())["prediction"].to_list() == expected[:20].tolist()
    assert loaded.predict(NEW, only="undecided", explain=1).height == (~is_sure).sum()
    with pytest.raises(minrisk.MinriskError, match=r"Predictor\.load"):
        minrisk.load(tmp_path / "r.minrisk")


def test_the_exports_decide_alike(router):
    expected = router.predict(NEW[:500])["prediction"].to_list()
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE tickets (a REAL, b REAL)")
    database.executemany("INSERT INTO tickets VALUES (?, ?)", NEW[:500].drop("y").rows())
    assert [row[0] for row in database.execute(router.to_sql("sqlite", "tickets"))] == expected
    database.close()
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(router.to_onnx().SerializeToString())
    inputs = {name: NEW[:500, name].to_numpy()[:, None] for name in ("a", "b")}
    assert session.run(["prediction"], inputs)[0].ravel().tolist() == expected


def test_monitor_checks_the_promise_and_update_withdraws_it(router):
    found = router.monitor(NEW)
    assert found.overall.promise.status == "kept"
    assert found.overall.expected["cost"].value == pytest.approx(
        found.overall.observed["cost"].value, abs=0.01
    )
    shuffled = NEW.with_columns(pl.col("y").shuffle(seed=0))
    assert router.monitor(shuffled).overall.promise.status == "broken"
    updated = router.update(NEW)
    assert updated.describe()["cutoff"] == router.describe()["cutoff"] | {"promise": None}


def test_a_model_without_errors_and_a_test_without_a_class_can_promise():
    codes = np.append(np.arange(900) % 3, 3)
    noise = np.random.default_rng(0).normal(size=901)
    rows = {"x": 20 * codes + noise, "y": codes}
    predictor = minrisk.train(rows, "y", model="lda", min_precision=0.9, kinds={"x": "gaussian"})
    assert predictor.evaluation.accuracy.value == 1


def test_the_commands_promise_it_or_say_what_they_can(run):
    make_tickets(3000, seed=0).write_csv("t.csv")
    NEW.write_csv("new.csv")
    train = "train t.csv --target y --model lda --min-precision"
    assert "The most that they can promise" in run(f"{train} 0.999", status=2).stderr
    assert "undecided" in run(f"{train} 0.9 --report t.html").stdout
    assert "is otherwise left undecided" in " ".join(run("inspect t.minrisk").stdout.split())
    run("predict t.minrisk new.csv --keep y -o out.csv")
    line = "evaluate out.csv --truth y --score p_bill --score p_fault --score p_sales"
    (found,) = run(f"{line} --min-precision 0.95 --report e.html --json")["classifiers"]
    highest = pl.read_csv("out.csv").select(pl.max_horizontal("^p_.*$")).to_series()
    assert found["coverage"]["value"] == pytest.approx((highest >= found["threshold"]).mean())
    assert found["accuracy"]["value"] > 0.95
    assert "Rows whose highest score is at least" in Path("e.html").read_text("utf-8")
    assert "decide the rows whose highest score" in run(f"{line} --min-precision 0.95").stdout
    refused = run(f"{line} --min-precision 0.9999 --json")["classifiers"][0]
    assert refused["threshold_basis"] == "refused"


def test_a_comparison_checks_the_promise_on_the_decided_rows(router):
    plain = minrisk.train(make_tickets(600, seed=2), "y", model="lda")
    decided = router.predict(NEW, keep="y").filter(pl.col("prediction") != "undecided")
    accuracy = (decided["prediction"] == decided["y"]).mean()
    found = minrisk.compare_models({"old": plain, "new": router}, NEW)
    assert (found["old"].promise, found["new"].promise.status) == (None, "kept")
    assert f"new {decided.height / NEW.height:.0%} {accuracy:.3f}" in " ".join(repr(found).split())
