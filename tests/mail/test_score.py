import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from minrisk import MailFilter, MinriskError
from minrisk.mail.spam_score import MailCosts, Totals, weight_function
from tests.mail.letters import letter, letters


def test_weights_with_equal_totals_by_hand():
    weigh = weight_function(Totals(50, 50))
    assert weigh(1, 0) == pytest.approx((math.log(9), 1))
    assert weigh(1, 30) == pytest.approx((math.log(1.125 / 30.125), 1))
    assert weigh(5, 7) == weigh(0, 0) == (0, 0)


def test_presence_is_the_chance_of_surviving_the_thinning():
    weigh = weight_function(Totals(10, 100))
    assert weigh(0, 1) == pytest.approx((-0.1 * math.log(9), 0.1))
    assert weigh(0, 7)[1] == pytest.approx(binom.sf(0, 7, 0.1))
    assert weigh(1, 7)[1] == pytest.approx(binom.pmf(0, 7, 0.1))


@pytest.mark.parametrize("costs", list(product([3, 100], [2, 5], [0.1, 1, 9])))
def test_the_verdict_is_the_cheapest(costs):
    lost, missed, unsure = costs
    for p in np.random.default_rng(0).beta(0.3, 0.3, 200):
        risks = {"spam": (1 - p) * lost, "ham": p * missed, "unsure": unsure}
        assert MailCosts(*costs).cutoffs().label(p) == min(risks, key=risks.get)


def test_costs_must_be_positive():
    with pytest.raises(MinriskError, match="cost of a lost ham is nan"):
        MailFilter(lost_ham_cost=math.nan)


@pytest.mark.parametrize(("spam", "ham"), [(0, 0), (200, 0), (1, 1), (200, 2), (2, 200)])
def test_it_is_unsure_while_it_has_learnt_little(spam, ham, tmp_path):
    young = MailFilter(tmp_path)
    young.learn(letters("spam", spam), "spam")
    young.learn(letters("ham", ham), "ham")
    assert {young.check(letter(label, 999)).label for label in ("spam", "ham")} == {"unsure"}


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_25_of_each_decide_clear_cases(spam_filter, label):
    assert {verdict.label for verdict in spam_filter.check_all(letters(label, 30, 100))} == {label}


def test_text_without_spaces_is_evidence(tmp_path):
    texts = {
        "spam": "今すぐ無料で賞金を受け取ってください",
        "ham": "明日の会議の議題を確認しました",
    }
    japanese = MailFilter(tmp_path)
    for label, text in texts.items():
        japanese.learn([f"Message-ID: <{n}>\n\n{text}".encode() for n in range(25)], label)
    assert japanese.check("\n無料で賞金を".encode()).label == "spam"
    assert "賞金" in [clue.text for clue in japanese.explain("\n無料で賞金を".encode())]


@pytest.mark.parametrize("header", ["X-Bogosity: Ham", "x-minrisk : Ham,\n p=0", "X-Spam-Flag: no"])
def test_a_verdict_header_is_no_evidence(spam_filter, header):
    mail = letter("spam", 99)
    assert spam_filter.check(f"{header}\n".encode() + mail) == spam_filter.check(mail)


def test_many_mails_score_as_single_ones(spam_filter):
    spam_filter.learn(letters("ham", 10, 50), "ham")  # unequal totals, and pending changes
    mails = [*letters("ham", 40, 20), *letters("spam", 40, 20), b"", b"To: x"]
    together = [verdict.probability for verdict in spam_filter.check_all(mails)]
    assert together == pytest.approx([spam_filter.check(m).probability for m in mails], rel=1e-9)


def test_clues_name_the_words_and_add_up(spam_filter):
    mail = b"From: x@work.example\nSubject: =?utf-8?b?Y2FzaW5v?=\n\nzebra mortgage"
    clues, p = spam_filter.explain(mail), spam_filter.check(mail).probability
    assert sum(clue.evidence for clue in clues) == pytest.approx(math.log(p / (1 - p)))
    evidence = {(clue.place, clue.text): clue.evidence for clue in clues}
    assert evidence["subject", "casino"] > 0 > evidence["from", "work"]
    assert evidence["text", "mortgage"] > 0
