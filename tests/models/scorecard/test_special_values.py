"""Codes such as -9 and 999 get bins of their own, and plain scales get none."""

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk.models.scorecard.special_values import special_values
from tests.output.export import engines

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
RATES = {-9: 0.8, -8: 0.05, -7: 0.7, 999: 0.9}


def months(n=4000):
    random = np.random.default_rng(4)
    x = random.integers(0, 120, n)
    chance = 1 / (1 + np.exp(0.03 * x))
    for k, (code, rate) in enumerate(RATES.items()):
        x[k::25], chance[k::25] = code, rate
    return pl.DataFrame({"x": x, "y": np.where(random.random(n) < chance, "bad", "good")})


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        (range(120), [-9, -8, -7]),
        (range(120), [-1]),
        (range(120), [-9, -1, 999]),
        (range(14), [96, 98]),
        (range(60), [997, 998, 999]),
        (range(1, 6), [9]),
        (range(1, 6), [88, 99]),
        (range(-40, 40), [-999]),
        (range(-5000, 0, 7), [365_243]),
        (np.arange(200) / 10, [99.9]),
        (range(100), []),
        (range(10), []),
        (range(-5, 30), []),
        (range(-3, 4), []),
        (range(-20, 100, 5), []),
        ([-1, 0, 1], []),
        ([9, 19, 49, 99, 199, 499, 999], []),
    ],
    ids=str,
)
def test_codes_are_told_from_the_scale(scale, codes):
    values = np.sort(np.r_[scale, codes].astype(float))
    assert special_values(values, np.full(len(values), 30.0)).tolist() == codes


def test_a_rare_code_gets_no_bin():
    assert special_values(np.r_[-9.0, np.arange(50)], np.r_[3.0, [30] * 50]).tolist() == []


@pytest.mark.parametrize("monotone", [None, {"x": "down"}])
def test_each_code_has_its_own_rate_and_the_scale_keeps_its_ends(monotone):
    card = minrisk.train(months(), "y", positive="bad", model="scorecard", monotone=monotone)
    assert card.predict({"x": list(RATES)})["p_bad"].to_list() == pytest.approx(
        list(RATES.values()), abs=0.12
    )
    ends = card.predict({"x": [-20, 0, 119, 998, 1500]})["p_bad"].to_list()
    assert ends[0] == ends[1] > ends[2] == ends[3] == ends[4]
    bins = card.describe()["card"]["columns"][0]["bins"]
    named = {each["bin"]: each["rows"] for each in bins if each["bin"].startswith("exactly")}
    assert named == {f"exactly {code}": pytest.approx(160) for code in RATES}


@engines.needs_libreoffice
def test_a_workbook_gives_the_codes_their_points(tmp_path):
    card = minrisk.train(months(), "y", positive="bad", model="scorecard")
    rows = [{"x": x} for x in (*RATES, -20, -7.5, 0, 60, 998, 1500)]
    found = engines.in_workbook(card, rows, tmp_path)
    assert found["points"][:10] == card.predict(rows, points=True)["points"].to_list()
