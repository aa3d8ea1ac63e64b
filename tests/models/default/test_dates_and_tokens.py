"""Dates by their parts, numbers as codes, and text by pairs and letters."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import minrisk
from minrisk import BayesClassifier
from minrisk.data.tables.frames import as_column
from minrisk.models.default import learn_bags as bags
from minrisk.models.default.hyperparameters import SamplingSettings
from minrisk.models.transforms.coding import DatePart
from tests.support import assert_close


def stays(count=2400):
    random = np.random.default_rng(0)
    minutes = np.sort(random.integers(1500 * 1440, size=count))
    booked = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(minutes, "min"))
    return pd.DataFrame(
        {"booked": booked, "paid": booked + pd.to_timedelta(random.integers(20, size=count), "D")}
    ), random.random(count)


def later_auc(X, y):
    model = BayesClassifier().fit(X[:1800], y[:1800])
    return roc_auc_score(y[1800:], model.predict_proba(X[1800:])[:, 1])


@given(st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1)), st.booleans())
def test_parts_are_those_of_the_calendar(moment, on_the_hour):
    moment = moment.replace(microsecond=0, **({"minute": 0, "second": 0} if on_the_hour else {}))
    found = [
        DatePart(0, cycle).of({0: as_column([moment])})[0]
        for cycle in ("weekday", "month", "day", "hour")
    ]
    assert found == [moment.weekday(), moment.month - 1, moment.day - 1, moment.hour]


@pytest.mark.parametrize(
    "rule",
    [
        lambda X: X.booked.dt.day_of_week >= 5,
        lambda X: X.booked.dt.month.isin([2, 5, 11]),
        lambda X: X.booked.dt.day > 23,
        lambda X: X.booked.dt.hour < 6,
        lambda X: (X.paid - X.booked).dt.days < 5,
    ],
)
def test_each_part_is_found_for_later_dates(rule):
    X, luck = stays()
    y = luck < np.where(rule(X), 0.8, 0.1)
    assert later_auc(X, y) > roc_auc_score(y[1800:], rule(X)[1800:]) - 0.04


def test_dates_are_known_however_they_come(tmp_path, streamed):
    X, luck = stays()
    X, y = X[["booked"]], luck < np.where(X.booked.dt.day_of_week >= 5, 0.8, 0.1)
    for rows in (pl.from_pandas(X), X.astype(object), X.assign(booked=X.booked.dt.date)):
        assert later_auc(rows, y) > 0.8
    X.assign(y=y).to_csv(tmp_path / "stays.csv", index=False)
    assert minrisk.train(tmp_path / "stays.csv", "y").evaluation.auc.value > 0.8
    streamed()
    assert minrisk.train(tmp_path / "stays.csv", "y").evaluation.auc.value > 0.8


@pytest.mark.parametrize("gaps", [0, 1, 200])
def test_a_later_date_does_not_get_the_last_bins_luck(gaps):
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(2000) // 200, "D"))
    y = np.random.default_rng(0).random(2000) < np.where(days.dt.day.isin([5, 6, 10]), 0.95, 0.2)
    y[:gaps], days[:gaps] = True, pd.NaT
    model = BayesClassifier().fit(days.to_frame("day"), y)
    last, later = model.predict_proba(
        pd.DataFrame({"day": pd.to_datetime(["2024-01-10", "2024-02-01"])})
    )[:, 1]
    assert last > 0.85
    assert later == pytest.approx(y.mean(), abs=0.1)


def test_numbers_are_tried_as_codes():
    random = np.random.default_rng(0)
    code, risk = random.integers(1500, size=12_000), random.choice([0.1, 0.9], 1500)
    y = random.random(12_000) < risk[code]
    X = code[:, None] * 7 + 1000
    assert BayesClassifier().fit(X[:9000], y[:9000]).score(X[9000:], y[9000:]) > 0.83  # of 0.9


def test_word_order_and_spelling_tell():
    random = np.random.default_rng(0)
    y, filler = random.random(400) < 0.5, random.integers(10**6, size=400)
    model = BayesClassifier(kinds="text")
    model.fit(
        [f"{'dog bites man' if own else 'man bites dog'} {k}" for own, k in zip(y, filler)], y
    )
    assert model.predict(["a dog bites", "a man bites"]).tolist() == [True, False]
    model.fit([f"{'refund' if own else 'deliver'}{k}" for own, k in zip(y, filler)], y)
    assert model.predict(["refunded", "delivery"]).tolist() == [True, False]


def test_the_vocabulary_stays_within_its_bound(monkeypatch):
    monkeypatch.setattr(bags, "SAMPLING", SamplingSettings(max_tokens=30))
    y = np.arange(300) % 2
    texts = [f"{'ab cd' if own else 'cd ab'} w{k}" for k, own in enumerate(y)]
    model = BayesClassifier(kinds="text").fit(texts, y)
    again = BayesClassifier(kinds="text").fit(texts[::-1], y[::-1])
    assert_close(again.predict_proba(texts), model.predict_proba(texts), 1e-6)
    model.partial_fit([f"ab cd new{k} words{k}" for k in range(100)], [1] * 100)
    pairs = next(t.inputs for t in model._fitted.terms() if t.inputs.tokens == "pairs")
    assert len(pairs.vocabulary) == 30
    assert {"ab cd", "cd ab"} <= set(pairs.vocabulary)
