import re

import numpy as np
import pytest

import minrisk
from examples.make_loans import make_loans
from minrisk import MinriskError
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
LOANS = make_loans()


def bin_of(value, bins):
    """As a person reads the printed card."""
    if value is None:
        return bins[-1]
    if isinstance(value, str):
        named = [each for each in bins if value in each["bin"].split(", ")]
        return (named or [each for each in bins if "(any other)" in each["bin"]])[0]
    highs = [re.search(r"up to (.*)", each["bin"]) for each in bins]
    return next(
        b for b, high in zip(bins, highs) if not high or value <= float(high[1].replace(",", ""))
    )


@pytest.mark.parametrize(
    ("positive", "scale"), [("bad", None), ("good", (500, 10, 40)), (None, None)]
)
def test_the_points_add_up_by_hand_to_the_probability(positive, scale):
    predictor = minrisk.train(LOANS, "outcome", model="scorecard", positive=positive, scale=scale)
    new = [*LOANS.head(60).to_dicts(), {"duration": None, "income": 1e9, "housing": "boat"}]
    card, found = predictor.describe()["card"], predictor.predict(new, points=True)
    points, odds, double = scale or (600, 50, 20)
    for row, result in zip(new, found.rows(named=True)):
        parts = {c["name"]: bin_of(row[c["name"]], c["bins"])["points"] for c in card["columns"]}
        assert parts == {name: result[f"points_{name}"] for name in parts}
        assert result["points"] == card["base_points"] + sum(parts.values())
        against = odds * 2 ** ((result["points"] - points) / double)
        assert result[f"p_{positive or 'bad'}"] == pytest.approx(1 / (1 + against), rel=1e-12)


def test_the_card_has_the_textbook_figures(run):
    LOANS.write_csv("loans.csv")
    said = run("train loans.csv --target outcome --positive bad --model scorecard")
    assert "'note' is left out" in said.stderr
    bad = (LOANS["outcome"] == "bad").to_numpy()
    for column in run("inspect loans.minrisk --json")["card"]["columns"]:
        bins, value = column["bins"], 0
        names = np.array([bin_of(cell, bins)["bin"] for cell in LOANS[column["name"]]])
        assert len(bins) <= 9
        for each in (each for each in bins if each["rows"]):
            own = names == each["bin"]
            shares = own[~bad].mean(), own[bad].mean()
            assert_close([each["rows"], each["rate"]], [own.sum(), bad[own].mean()])
            assert each["weight_of_evidence"] == pytest.approx(np.log(shares[0] / shares[1]))
            value += (shares[0] - shares[1]) * np.log(shares[0] / shares[1])
        assert column["information_value"] == pytest.approx(value)
        if column["name"] == "income":
            assert all(re.fullmatch(r"(\D*\d+,[05]00)+", each["bin"]) for each in bins[:-1])
    assert "income: information value" in run("inspect loans.minrisk --report r.html").stdout


def test_it_explains_and_merges_like_any_model(tmp_path):
    minrisk.train(LOANS[:1000], "outcome", model="scorecard").save(tmp_path / "m")
    model, X, y = minrisk.load(tmp_path / "m"), LOANS.drop("outcome"), LOANS["outcome"]
    merged = model.merge(model.empty_copy().partial_fit(X[1000:], y[1000:]))
    p = model.partial_fit(X[1000:], y[1000:]).predict_proba(X)
    assert_close(merged.predict_proba(X), p)
    assert_close(merged.explain(X).to_frame().sum_horizontal(), np.log(p[:, 1] / p[:, 0]))


def test_refusals():
    with pytest.raises(MinriskError, match="exactly two classes"):
        minrisk.train(LOANS, "housing", model="scorecard")
    with pytest.raises(MinriskError, match='model="scorecard"'):
        minrisk.train(LOANS, "outcome", scale=(600, 50, 20))
    with pytest.raises(MinriskError, match="The scale is"):
        minrisk.train(LOANS, "outcome", model="scorecard", scale=(600, 0, 20))
    with pytest.raises(MinriskError, match="Only a scorecard"):
        minrisk.train(LOANS, "outcome", model="naive").predict(LOANS, points=True)
