import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit

from minrisk import MailFilter
from minrisk.mail import held_out, store
from minrisk.mail.message import parse
from tests.mail.letters import letter, letters, mbox

RELEASE = Path(__file__).parents[1] / "released" / "0.1.0"


def faint(label, number):
    """Mail on which the usual calibration is too timid: most clues point nowhere."""
    draw = random.Random(f"{label}{number}")
    words = [f"{label}{draw.randrange(20)}", *(f"w{draw.randrange(9000)}" for _ in range(25))]
    return f"Message-ID: <{draw.getrandbits(50)}>\n\n{' '.join(words)}\n".encode()


SPAM, HAM = ([faint(label, k) for k in range(150)] for label in ("spam", "ham"))


def rows(spam_filter, query):
    with closing(sqlite3.connect(Path(spam_filter.store, "mail.sqlite"))) as database:
        return database.execute(query).fetchall()


def line_of(spam_filter):
    return rows(spam_filter, "SELECT slope, shift FROM calibration")[0]


def taught(folder, *lessons):
    spam_filter = MailFilter(folder)
    for mails, label in lessons:
        spam_filter.learn(mails, label)
    return spam_filter


@pytest.fixture(scope="module")
def calibrated_store(tmp_path_factory):
    return taught(tmp_path_factory.mktemp("calibrated"), (HAM, "ham"), (SPAM, "spam")).store


@pytest.fixture
def calibrated(calibrated_store, tmp_path):
    return MailFilter(shutil.copytree(calibrated_store, tmp_path / "a"))


def test_the_fit_finds_the_true_line():
    # Unit normals at -1 and 2 have the log-odds 3x - 1.5.
    draw = np.random.default_rng(0)
    found = held_out.fit_calibration(draw.normal(2, 1, 40_000), draw.normal(-1, 1, 20_000))
    assert found == pytest.approx((3, -1.5), abs=0.08)


def test_it_lowers_the_loss_on_new_mail(calibrated):
    fresh = [faint(label, k) for label in ("spam", "ham") for k in range(200, 400)]
    odds = logit([verdict.probability for verdict in calibrated.check_all(fresh)])
    (slope, shift), signs = line_of(calibrated), np.repeat([1, -1], 200)
    before, after = (-np.log(expit(signs * x)).mean() for x in ((odds - shift) / slope, odds))
    assert after < 0.95 * before
    assert calibrated.check(fresh[0]).probability == pytest.approx(expit(odds[0]))


def test_a_recorded_score_is_that_of_a_store_without_the_mail(tmp_path):
    spam, ham = letters("spam", 9), letters("ham", 9)  # too few for a correction
    whole = taught(tmp_path / "a", (spam, "spam"), (ham, "ham"))
    recorded = np.frombuffer(rows(whole, "SELECT spam FROM calibration")[0][0])
    first = min(spam, key=lambda mail: parse(mail).digest())
    whole.forget(first)
    assert recorded[0] == pytest.approx(logit(whole.check(first).probability))


def test_neither_the_order_nor_a_mended_mistake_leaves_a_trace(calibrated, tmp_path):
    stray = faint("spam", 999)
    lessons = (SPAM[50:], "spam"), ([*HAM, *SPAM[:50], stray], "ham"), (SPAM[:50], "spam")
    other = taught(tmp_path / "b", *lessons)
    other.forget(stray)
    assert line_of(other) == pytest.approx(line_of(calibrated))
    assert line_of(other) != (1, 0)


def test_its_own_verdicts_are_not_recorded(calibrated):
    query = "SELECT id FROM sketches ORDER BY id"
    before = line_of(calibrated), rows(calibrated, query)
    for number in range(200, 220):
        calibrated.filter(faint("ham", number), learn=True)
    assert calibrated.stats().automatic > 5
    assert (line_of(calibrated), rows(calibrated, query)) == before


def test_the_record_is_bounded_and_the_same_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_SKETCHES", 20)
    one = taught(tmp_path / "a", (SPAM, "spam"))
    other = taught(tmp_path / "b", (SPAM[90:], "spam"), (SPAM[:10], "spam"), (SPAM[10:90], "spam"))
    query = "SELECT * FROM sketches ORDER BY id"
    assert rows(one, query) == rows(other, query)
    assert len(rows(one, query)) == 20


def test_stats_expect_what_new_mail_shows(calibrated):
    expected = calibrated.stats().expected
    labels = [v.label for v in calibrated.check_all([faint("spam", k) for k in range(200, 700)])]
    assert expected["unsure_spam"] / 150 == pytest.approx(labels.count("unsure") / 500, abs=0.12)
    assert (expected["lost_ham"], expected["ham"]) == (0, 150)


def test_undated_mail_gives_no_error_rate(calibrated, run, monkeypatch):
    monkeypatch.setattr("minrisk.mail.upkeep.MIN_BACKTEST_MAILS", 100)
    assert "Backtest  none" in run("mail stats --store", calibrated.store).stdout


def test_a_store_of_format_1_is_upgraded_by_its_first_lesson(tmp_path):
    shutil.copy(RELEASE / "mail.sqlite", tmp_path)
    old = MailFilter(tmp_path)
    before = old.stats()
    assert rows(old, "PRAGMA user_version") == [(1,)]
    (tmp_path / "known").write_bytes(mbox(letters("spam", 14)))
    assert old.learn(tmp_path / "known", "spam").unchanged == 14
    old.forget(letter("spam", 99))
    assert rows(old, "PRAGMA user_version") == [(3,)]
    assert (old.stats().features, old.stats().expected["spam"]) == (before.features, 14)
