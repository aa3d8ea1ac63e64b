import random

import numpy as np
import pytest
from scipy.special import logit

from minrisk import MailFilter
from minrisk.mail import held_out, store
from minrisk.mail.date_order import periods_of
from minrisk.mail.message import parse


def month(label, number):
    """Ten mails. Each month's spam has words of its own, and the ham stays the same."""
    words = random.Random(number if label == "spam" else -1)
    vocabulary = ["".join(words.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(30)]
    draw = random.Random(f"{label}{number}")
    header = f"Date: 15 Jan {2001 + number} 10:00:00 +0000\n\n"
    return [(header + " ".join(draw.choices(vocabulary, k=20))).encode() for _ in range(10)]


def months(label, count):
    return [mail for number in range(count) for mail in month(label, number)]


def taught(folder, count):
    spam_filter = MailFilter(folder)
    spam_filter.learn_sorted(spam=months("spam", count), ham=months("ham", count))
    return spam_filter


@pytest.fixture(scope="module")
def ten_months(tmp_path_factory):
    return taught(tmp_path_factory.mktemp("waves"), 10)


@pytest.mark.parametrize(
    ("header", "time"),
    [
        (b"Received: by a;\n 2 Jan 1970 01:00 +0100\nReceived: by b; 3 Jan 1970 00:00 GMT", 86_400),
        (b"Date: 1 Jan 2030 00:00 GMT\nReceived: by a; 1 Jan 1970 00:01 GMT", 60),
        (b"Received: by a; soon\nDate: Thu, 1 Jan 1970 00:00:09 +0000", 9),
        (b"Date: 1 Jan 99999999999999999999 00:00 GMT", None),
        (b"Subject: x", None),
    ],
)
def test_the_time_of_arrival(header, time):
    assert parse(header + b"\n\nx").arrival_time() == time


def test_no_period_holds_a_mail_as_late_as_one_of_the_next():
    times = np.random.default_rng(0).integers(30, size=200)
    periods = periods_of([None, *times], [0.25, 0.5, 0.75])
    assert periods[0] == 0
    for period in range(3):
        assert times[periods[1:] == period].max() < times[periods[1:] == period + 1].min()


def test_a_score_is_that_of_a_store_with_only_the_earlier_mail(ten_months, tmp_path):
    earlier = taught(tmp_path, 9)
    with store.transaction(earlier.store) as database:
        slope, shift = store.calibration_of(database)
    with store.transaction(ten_months.store) as database:
        found = held_out.scores_in_date_order(database)
    for label, scores in zip(("spam", "ham"), found):
        log_odds = logit([each.probability for each in earlier.check_all(month(label, 9))])
        assert sorted(scores[-10:]) == pytest.approx(sorted((log_odds - shift) / slope), abs=0.02)


def test_the_stated_errors_are_those_of_the_next_wave(ten_months):
    assert "spam" not in [each.label for each in ten_months.check_all(month("spam", 10))]
    expected = ten_months.stats().expected
    assert expected["in_date_order"]
    assert expected["missed_spam"] + expected["unsure_spam"] == expected["spam"] == 50
    found = ten_months.evaluate(spam=months("spam", 10), ham=months("ham", 10), folds=4)
    assert (found.in_date_order, found.mails, found.lost_ham) == (True, 160, 0)
    assert found.missed_spam + found.unsure >= 80


def test_error_rates_are_printed_only_from_enough_mail(ten_months, run, monkeypatch):
    assert not ten_months.stats().expected["is_sufficient"]
    assert "%" not in run("mail stats --store", ten_months.store).stdout
    monkeypatch.setattr("minrisk.mail.upkeep.MIN_BACKTEST_MAILS", 50)
    assert "0.0% of ham lost (0 of 50)" in run("mail stats --store", ten_months.store).stdout
