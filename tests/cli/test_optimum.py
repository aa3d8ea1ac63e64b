import re
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import norm

SMALL = "--n-train 300 --n-test 3000 --repeats 1"
MANUAL = (Path(__file__).parents[2] / "docs/optimum.md").read_text("utf-8")


def test_a_crash_loses_no_other_result(run):
    Path("flaky.py").write_text(
        "class Broken:\n def fit(self, X, y):\n  print('noise'); raise "
        "SystemExit('boom')\n predict = fit"
    )
    others = "--classifier flaky:Broken --classifier sklearn.svm:LinearSVC"
    result = run(f"optimum xor {SMALL} {others} --report r.html --json")
    ranked = [each["name"] for each in result["classifiers"]]
    assert set(ranked[:3]) == {"auto", "tan", "qda"}
    assert "sklearn.svm:LinearSVC" in ranked
    assert result["failures"] == {"flaky:Broken": "SystemExit: boom"}
    assert re.findall("<h3>Boundary of (.*?)<", Path("r.html").read_text("utf-8")) == ranked
    assert len(ranked) == 6


def test_the_manuals_problem_file(run):
    Path("p.toml").write_text(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert "integration, exact" in run(f"optimum p.toml {SMALL} --cost sick well 5").stdout


def test_a_classifier_in_another_program(run):
    run("optimum twonorm --n-test 20000 --write-sample s")
    assert pd.read_csv("s/train.csv").shape == (5000, 21)
    test = pd.read_csv("s/test.csv")
    test.assign(prediction=(test.x0 < 0) * 1).to_csv("mine.csv", index=False)
    worst = run(f"optimum twonorm {SMALL} --predictions mine.csv --json")["classifiers"][-1]
    assert worst["name"] == "mine.csv"
    assert worst["error"] == pytest.approx(norm.cdf(-2 / 20**0.5), abs=0.01)


def test_headroom_claims_no_lower_bound(run, loans_csv):
    found = run("headroom loans.csv --target outcome --json")
    assert 0 < found["error"] < found["high"] < (loans_csv.outcome == "bad").mean()
    assert "could be much lower" in " ".join(
        run("headroom loans.csv --target outcome").stdout.split()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flower", "Did you mean 'flowers'"),
        ("xor --classifier nothing:Here", "Cannot load"),
        ("no.toml", "Cannot read"),
    ],
)
def test_refusals(run, line, message):
    assert message in run(f"optimum {line}", status=2).stderr
