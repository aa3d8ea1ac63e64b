"""The verdict, `--details` and `--prior` in the commands."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score, f1_score, precision_score

import minrisk

EVALUATE = "evaluate s.csv --truth y --positive ill"
PRIORS = "--prior ill 0.02 --prior well 0.98"


@pytest.fixture
def study(run):
    random = np.random.default_rng(0)
    signal = random.normal(size=1200)
    is_ill = random.logistic(size=1200) < 2 * signal - 1
    frame = pl.DataFrame(
        {
            "y": np.where(is_ill, "ill", "well"),
            "old": expit(signal + random.normal(size=1200) - 1),
            "new": expit(2 * signal - 1),
            "accurate": np.where(signal > 0.5, "ill", "well"),
            "wary": np.where(signal > -0.5, "ill", "well"),
            "count": random.integers(1, 4, 1200),
            "ward": random.choice(["a", "b"], 1200),
        }
    )
    frame.write_csv("s.csv")
    return frame


def weights_for_priors(study):
    is_ill = study["y"].to_numpy() == "ill"
    return np.where(is_ill, 0.02 / is_ill.mean(), 0.98 / (1 - is_ill.mean()))


def test_the_verdict_goes_by_cost_and_not_by_accuracy(run, study):
    line = f"{EVALUATE} --predicted accurate --predicted wary --cost ill well 10 --by ward"
    found = run(f"{line} --json")
    assert found["comparisons"][0]["difference"]["value"] > 0
    verdict = found["verdict"]
    assert (verdict["figure"], verdict["verdict"], verdict["rival"]) == ("cost", "replace", "wary")
    costs = [each["cost"]["value"] for each in found["classifiers"]]
    assert verdict["models"][0]["difference"]["value"] == pytest.approx(costs[1] - costs[0])
    assert {each["segment"] for each in verdict["models"][0]["segments"]} == {"a", "b"}
    assert run(line).stdout.splitlines()[-1] == verdict["summary"]
    assert run(f"{EVALUATE} --score old --json")["verdict"] is None


def test_the_report_draws_every_classifier(run, study):
    verdict = run(f"{EVALUATE} --score old --score new --report r.html --json")["verdict"]
    assert (verdict["figure"], verdict["verdict"]) == ("log_loss", "replace")
    page = Path("r.html").read_text("utf-8")
    assert verdict["summary"] in page
    assert page.count(">new</text>") == 5


def test_rows_that_are_rejected_for_free_win_no_verdict(run, study):
    study.with_columns(idle=pl.lit("undecided")).write_csv("s.csv")
    verdict = run(f"{EVALUATE} --predicted wary --predicted idle --cost ill well 5 --json")
    assert (verdict["verdict"]["figure"], verdict["verdict"]["verdict"]) == ("error", "keep")


def test_a_class_that_only_one_column_predicts_is_an_error(run, study):
    odd = study["y"].scatter(range(300), "unsure")
    study.with_columns(odd=odd, same=study["y"]).write_csv("s.csv")
    for first, rival, expected in ("odd", "same", -0.25), ("same", "odd", 0.25):
        models = run(f"{EVALUATE} --predicted {first} --predicted {rival} --json")["verdict"]
        (difference,) = [each["difference"] for each in models["models"] if each["name"] == rival]
        assert difference["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "figure"),
    [
        ("--best cost --cost ill well 5", "cost"),
        ("--best cost --cost ill well 5 --weight count", "log_loss"),
        (f"--threshold 0.3 --cost ill well 50 {PRIORS}", "cost"),
        ("--min-precision 0.999", "log_loss"),
    ],
)
def test_the_verdict_follows_any_way_to_decide(run, study, options, figure):
    found = run(f"{EVALUATE} --score old --score new {options} --json")
    values = [each[figure]["value"] for each in found["classifiers"]]
    assert found["verdict"]["figure"] == figure
    assert found["verdict"]["models"][0]["difference"]["value"] == pytest.approx(
        values[1] - values[0]
    )


def test_details_are_in_json_and_the_report_and_printed_only_if_asked(run, study):
    kappa = cohen_kappa_score(study["y"] == "ill", study["new"] >= 0.5)
    line = f"{EVALUATE} --score new"
    plain = run(line).stdout
    assert "Recall (sensitivity)" in plain
    assert "Precision (PPV)" in plain
    assert "kappa" not in plain
    detailed = run(f"{line} --details --report r.html").stdout
    assert re.search(rf"Cohen's kappa +{kappa:.3f}", detailed)
    is_flagged = study["new"] >= 0.2
    hits = (is_flagged & (study["y"] == "ill")).sum()
    benefit = (hits - (is_flagged.sum() - hits) / 4) / 1200
    assert re.search(rf"\n +0\.2 +{benefit:.3f}", detailed)
    page = Path("r.html").read_text("utf-8")
    for words in "Calibration slope", "Calibration curve", "Flag all", "Flag none", "NPV":
        assert words in page
    assert "NPV" in run("evaluate --counts 45 101 849 5 --details").stdout

    study.select("y", "new").write_csv("t.csv")
    train = "train t.csv --target y --positive ill --model naive"
    assert "Calibration slope" not in run(train).stdout
    assert "Calibration slope" in run(f"{train} --details").stdout
    assert {"npv", "calibration_slope", "decision_curve"} <= run(f"{train} --json")["test"].keys()


def test_the_plots_show_the_curves(study):
    evaluation = minrisk.evaluate(study["y"], study["new"], positive="ill")
    model, treat_all, treat_none = evaluation.plot("decision_curve").lines
    point = list(model.get_xdata()).index(0.2)
    prevalence = (study["y"] == "ill").mean()
    assert model.get_ydata()[point] == pytest.approx(evaluation.net_benefit(0.2).value)
    assert treat_all.get_ydata()[point] == pytest.approx(prevalence - (1 - prevalence) / 4)
    assert not any(treat_none.get_ydata())
    smooth = evaluation.plot("calibration").lines[0]
    assert np.abs(smooth.get_ydata() - smooth.get_xdata()).max() < 0.08  # They are the true ones.
    with pytest.raises(minrisk.MinriskError, match="not probabilities"):
        minrisk.evaluate(study["y"], study["new"] * 9, positive="ill").plot("calibration")


def test_evaluate_gives_the_figures_for_another_class_mix(run, study):
    line = f"{EVALUATE} --score new {PRIORS}"
    (found,) = run(f"{line} --json")["classifiers"]
    is_ill = study["y"] == "ill"
    weights = weights_for_priors(study)
    expected = precision_score(is_ill, study["new"] >= 0.5, sample_weight=weights)
    assert found["precision"]["value"] == pytest.approx(expected)
    assert "for a mix of 2% “ill”, 98% “well”" in run(line).stdout

    def threshold(options):
        return run(f"{EVALUATE} --score new {options} --json")["classifiers"][0]["threshold"]

    def f1(cut):
        return f1_score(is_ill, study["new"] >= cut, sample_weight=weights)

    assert threshold(f"--min-recall 0.8 {PRIORS}") == threshold("--min-recall 0.8")
    assert f1(threshold(f"--beta 1 {PRIORS}")) >= max(map(f1, np.arange(0.3, 1, 0.05)))
    assert "promise the recall" in run(f"{line} --min-precision 0.5", status=2).stderr
    counted = "evaluate --counts 90 10 90 10 --prior positive 0.1 --prior negative 0.9 --json"
    assert run(counted)["classifiers"][0]["precision"]["value"] == pytest.approx(0.5)


def test_train_promises_a_recall_under_priors(run, study):
    study.select("y", "new").write_csv("t.csv")
    train = "train t.csv --target y --positive ill --model naive --min-recall 0.8 --json"
    plain = run(train)["test"]
    trained = run(f"{train} {PRIORS}")
    assert trained["cutoff"]["promise"].startswith("a recall of at least 0.8")
    test = trained["test"]
    assert test["prevalence"]["value"] == pytest.approx(0.02)
    assert test["recall"] == pytest.approx(plain["recall"])
    found = 0.02 * test["recall"]["value"]
    false_alarms = 0.98 * (1 - test["specificity"]["value"])
    assert test["precision"]["value"] == pytest.approx(found / (found + false_alarms))
