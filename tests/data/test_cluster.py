"""A real cluster of worker processes on loopback."""

import os
import sys
from pathlib import Path
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression

import minrisk
from minrisk.data.tables import sample
from tests.support import sorted_rows

MODELS = [
    minrisk.BayesClassifier,
    minrisk.NaiveBayes,
    lambda: minrisk.NaiveBayes(kinds={"size": "kernel"}, transform="yeo-johnson"),
    minrisk.TreeAugmentedBayes,
    minrisk.GaussianBayes,
    lambda: minrisk.MinRiskClassifier(minrisk.GaussianBayes("shared"), {("c", "a"): 9}),
]
ROWS = sorted_rows(3000).assign(weight=lambda frame: np.arange(len(frame)) % 3)
COLUMNS = ["size", "gappy", "colour"]


@pytest.fixture(scope="module")
def address():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # Dask sets thread limits in this process's environment, which later tests would inherit.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=2, scheduler_kwargs=scheduler, **options) as cluster,
    ):
        yield cluster.scheduler_address


@pytest.fixture
def client(address):
    with Client(address) as found:
        yield found


@pytest.mark.parametrize("make", MODELS)
def test_every_model_is_that_of_one_machine(client, make):
    parts = dd.from_pandas(ROWS, npartitions=7)
    ours = make().fit(parts[COLUMNS], parts["y"], parts["weight"])
    alone = make().fit(ROWS[COLUMNS], ROWS["y"], ROWS["weight"])
    found = ours.predict_proba(parts[COLUMNS]).compute()
    assert found == pytest.approx(alone.predict_proba(ROWS[COLUMNS]), abs=1e-6)
    assert (ours.predict(parts[COLUMNS]).compute() == alone.predict(ROWS[COLUMNS])).all()


def test_a_worker_may_be_killed_midway(client, tmp_path):
    def die_once(frame, partition_info):
        if partition_info["number"] == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return frame

    parts = dd.from_pandas(ROWS, npartitions=9)
    parts = parts.map_partitions(die_once, meta=parts._meta)
    ours = minrisk.BayesClassifier().fit(parts[COLUMNS], parts["y"])
    alone = minrisk.BayesClassifier().fit(ROWS[COLUMNS], ROWS["y"])
    assert (tmp_path / "died").exists()
    assert ours.predict_proba(ROWS[COLUMNS]) == pytest.approx(alone.predict_proba(ROWS[COLUMNS]))


@pytest.mark.parametrize("large", [False, True])
def test_the_command_gives_the_same_model(run, address, streamed, large):
    Path("rows").mkdir()
    for start in range(0, 3000, 1000):
        ROWS[start : start + 1000].to_csv(f"rows/{start}.csv", index=False)
    if large:
        streamed()
    run("train rows --target y -o here")
    run(f"train rows --target y -o there --scheduler {address}")
    here, there = (minrisk.load(m).predict_proba(ROWS.drop(columns="y")) for m in ("here", "there"))
    assert there == pytest.approx(here, abs=1e-9)


def test_only_a_bounded_sample_travels_and_gives_the_same_plan(monkeypatch):
    rows = sorted_rows(20_000)
    monkeypatch.setattr(sample, "PLAN_ROWS", 2000)
    monkeypatch.setattr(sample.draw_sample, "__defaults__", (2000, 0))
    sizes, joined = [], sample.Reservoir.rows
    monkeypatch.setattr(
        sample.Reservoir,
        "rows",
        lambda p: sizes.extend(s.table.n_rows for s in p.shards) or joined(p),
    )
    parts = dd.from_pandas(rows, npartitions=11)
    ours = minrisk.NaiveBayes(transform="yeo-johnson").fit(parts[COLUMNS], rows["y"].to_numpy())
    alone = minrisk.NaiveBayes(transform="yeo-johnson").fit(rows[COLUMNS], rows["y"])
    assert 2000 < sum(sizes) <= 5000
    assert ours.predict_proba(rows[COLUMNS]) == pytest.approx(alone.predict_proba(rows[COLUMNS]))


def test_empty_partitions_and_partial_fit():
    parts = dd.from_pandas(ROWS, npartitions=6)
    low, high = parts[parts["y"] == "a"], parts[parts["y"] != "a"]
    ours = (
        minrisk.NaiveBayes()
        .partial_fit(low[COLUMNS], low["y"])
        .partial_fit(high[COLUMNS], high["y"])
    )
    alone = minrisk.NaiveBayes().fit(ROWS[COLUMNS], ROWS["y"])
    expected = alone.predict_proba(ROWS[ROWS["y"] != "a"][COLUMNS])
    assert ours.predict_proba(high[COLUMNS]).compute() == pytest.approx(expected)


def test_labels_of_other_rows_are_refused():
    X, y = (dd.from_pandas(rows, npartitions=3, sort=False) for rows in (ROWS, ROWS[::-1]))
    with pytest.raises(minrisk.MinriskError, match="other rows"):
        minrisk.NaiveBayes().fit(X[COLUMNS], y["y"])


def test_without_the_extra_the_message_says_what_to_install(run, loans_csv, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    said = run("train loans.csv --target outcome --scheduler 127.0.0.1:1", status=2).stderr
    assert '".[dask]"' in said


@pytest.mark.parametrize("make", MODELS)
def test_every_model_fits_with_empty_partitions(make):
    parts = dd.from_pandas(ROWS, npartitions=6)
    parts, rows = parts[parts["y"] != "b"], ROWS[ROWS["y"] != "b"]
    assert 0 in parts.map_partitions(len).compute().tolist()
    ours, alone = make().fit(parts[COLUMNS], parts["y"]), make().fit(rows[COLUMNS], rows["y"])
    assert ours.predict_proba(rows[COLUMNS]) == pytest.approx(alone.predict_proba(rows[COLUMNS]))


@pytest.mark.parametrize(
    "model",
    [
        minrisk.NaiveBayes(),
        minrisk.MinRiskClassifier(minrisk.NaiveBayes()),
        minrisk.MinRiskClassifier(minrisk.NaiveBayes(), {("c", "a"): 9}),
        minrisk.MinRiskClassifier(minrisk.NaiveBayes(), {("c", "a"): 9}, [0.1, 0.2, 0.7]),
    ],
)
def test_scores_and_the_forms_of_labels_and_weights(model):
    parts = dd.from_pandas(ROWS, npartitions=4)
    model.fit(parts[COLUMNS], parts[["y"]], 2.0)
    expected = model.score(ROWS[COLUMNS], ROWS["y"], ROWS["weight"])
    assert model.score(parts[COLUMNS], parts["y"], parts["weight"]) == pytest.approx(expected)
    backwards = dd.from_pandas(ROWS[::-1], npartitions=4, sort=False)
    with pytest.raises(minrisk.MinriskError, match="other rows"):
        model.score(parts[COLUMNS], backwards["y"])


def test_a_class_with_a_prior_of_zero_adds_nothing_to_the_score():
    model = minrisk.MinRiskClassifier(minrisk.NaiveBayes(), {("c", "a"): 9}, [0, 0.5, 0.5])
    wrong = model.fit(ROWS[COLUMNS], ROWS["y"]).predict(ROWS[COLUMNS]) != ROWS["y"]
    expected = -wrong.groupby(ROWS["y"]).mean()[["b", "c"]].mean()
    parts = dd.from_pandas(ROWS, npartitions=4)
    assert model.score(parts[COLUMNS], parts["y"]) == pytest.approx(expected)


def test_what_is_refused_in_memory_is_refused_on_dask():
    parts = dd.from_pandas(ROWS, npartitions=3)
    X, y, naive = parts[["size"]], parts["y"], minrisk.NaiveBayes()
    for call, cause in [
        (lambda: naive.partial_fit(X, y, classes=["a", "b"]), "`classes` lacks"),
        (lambda: naive.fit(X, [1, "a"] * 1500), "mix text and numbers"),
        (lambda: minrisk.NaiveBayes(priors=dict.fromkeys("abcd", 0.25)).fit(X, y), "'d'"),
        (lambda: minrisk.MinRiskClassifier(naive, {("d", "a"): 2}).fit(X, y), "'d'"),
        (lambda: minrisk.MinRiskClassifier(LogisticRegression()).fit(X, y), "compute"),
    ]:
        with pytest.raises(minrisk.MinriskError, match=cause):
            call()


def test_groups_are_kept_together_on_a_cluster(client, address, tmp_path):
    rows = ROWS.assign(who=np.arange(len(ROWS)) // 4)
    parts = dd.from_pandas(rows, npartitions=7)
    ours = minrisk.BayesClassifier().fit(parts[COLUMNS], parts["y"], groups=parts["who"])
    alone = minrisk.BayesClassifier().fit(rows[COLUMNS], rows["y"], groups=rows["who"])
    assert ours.predict_proba(rows[COLUMNS]) == pytest.approx(alone.predict_proba(rows[COLUMNS]))
    rows.assign(day=rows.index % 10).to_csv(path := tmp_path / "rows.csv", index=False)
    related = {"group": "who", "time": "day", "weight": "weight", "model": "naive"}
    there, here = (minrisk.train(path, "y", **related, scheduler=each) for each in (address, None))
    assert there.evaluation.log_loss.high == pytest.approx(here.evaluation.log_loss.high)
