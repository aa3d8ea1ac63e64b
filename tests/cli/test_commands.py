import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import minrisk
from tests.support import assert_close

TRAIN = "train loans.csv --target outcome"


def read(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_train_then_predict_is_what_the_library_does(run, loans, loans_csv):
    trained = run(f"{TRAIN} --model naive --cost bad good 5")
    assert "'row' is left out as a row counter" in trained.stderr
    assert "5-fold cross-validation" in trained.stdout
    X, y = loans
    expected = minrisk.MinRiskClassifier(minrisk.NaiveBayes(), {("bad", "good"): 5}).fit(X, y)
    loans_csv.iloc[:, ::-1].to_parquet("new.parquet")
    for file in "loans.csv", "new.parquet":
        result = read(run(f"predict loans.minrisk {file} --keep outcome"))
        assert list(result) == ["outcome", "prediction", "p_bad", "p_good"]
        assert result.prediction.tolist() == expected.predict(X).tolist()
        assert_close(result[["p_bad", "p_good"]], expected.predict_proba(X))
    assert minrisk.load("loans.minrisk").predict(X).tolist() == expected.predict(X).tolist()


def test_the_figures_follow_from_the_confusion_matrix(run, loans_csv):
    test = run(f"{TRAIN} --cost bad good 5 --reject-cost 0.4 --json")["test"]
    (found, missed, bad_left), (refused, accepted, good_left) = test["confusion"]
    assert found + missed + bad_left == (loans_csv.outcome == "bad").sum()
    assert test["cost"]["value"] == pytest.approx(
        (5 * missed + refused + 0.4 * (bad_left + good_left)) / 300
    )
    assert test["by_class"][0]["precision"]["value"] == pytest.approx(found / (found + refused))
    assert test["by_class"][1]["recall"]["value"] == pytest.approx(accepted / (refused + accepted))
    assert test["best_constant"] == {"action": "undecided", "cost": pytest.approx(0.4)}


def test_the_test_rows_are_unseen(run):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.integers(60, size=(200, 20))).map("v{}".format)
    noise.assign(y=random.integers(2, size=200)).to_csv("noise.csv", index=False)
    assert run("train noise.csv --target y --json")["test"]["cost"]["value"] > 0.4


def test_a_cost_file_and_inspect(run, loans_csv):
    Path("costs.csv").write_text("true;lend;deny\ngood;-0,5;0\nbad;5;0\n")
    run(f"{TRAIN} --costs costs.csv --prior bad 0.1 --prior good 0.9")
    model = run("inspect loans.minrisk --json")
    assert model["costs"] == {
        "actions": ["lend", "deny"],
        "matrix": [[5, 0], [-0.5, 0]],
        "reject": None,
    }
    assert model["priors"] == [0.1, 0.9]
    assert "least expected cost" in run("inspect loans.minrisk").stdout
    assert "category" in run("inspect loans.csv").stdout
    assert set(read(run("predict loans.minrisk loans.csv")).prediction) == {"lend", "deny"}


def test_reasons_priors_and_numeric_labels(run):
    Path("t.csv").write_text("x,y\n0,0\n2,0\n4,1\n6,1\n")
    Path("new.csv").write_text("x\n2\n3\n")
    run("train t.csv --target y --model naive --cost 1 0 1")
    result = read(run("predict t.minrisk new.csv --explain 1 --prior 0 0.2 --prior 1 0.8"))
    assert result.reason_1[0] == "x = 2 (low): 55 times the odds of 0"  # e^4
    assert_close(result.p_1[1], 0.8)


def test_inspect_shows_the_tree_and_the_lambdas(run, loans, loans_csv):
    run(f"{TRAIN} --model tan")
    edges = run("inspect loans.minrisk --json")["edges"]
    assert [(e["parent"], e["child"]) for e in edges] == minrisk.TreeAugmentedBayes().fit(
        *loans
    ).edges_
    assert f"{edges[0]['strength']:.4f}" in run("inspect loans.minrisk").stdout
    run(f"{TRAIN} --model qda --transform yeo-johnson")
    expected = stats.yeojohnson_normmax(loans_csv.income.dropna())
    assert_close(run("inspect loans.minrisk --json")["lambdas"]["income"], expected, 1e-4)
    assert "Leave it out" in run(f"{TRAIN} --model tan --transform yeo-johnson", status=2).stderr


def test_a_leak_is_warned_of_and_ranks_first(run, loans_csv):
    assert "gives the label away" not in run(TRAIN).stderr
    reminded = np.where(loans_csv.outcome == "bad", np.arange(300) % 3 + 1, np.nan)
    loans_csv.assign(reminders=reminded).to_csv("loans.csv")
    assert "'reminders' alone gives the label away: it gets 100%" in run(TRAIN).stderr
    model = run("inspect loans.minrisk --json")
    assert (model["model"], model["columns"][0]["name"]) == ("auto", "reminders")
    result = read(run("predict loans.minrisk loans.csv --explain 1"))
    assert result.reason_1[result.prediction == "good"].str.startswith("reminders missing: ").all()


def test_users_text_stays_text(run):
    Path("t.csv").write_text("\x1b[31mx,note,y\n0,=1+1,@a\n2,-5,@a\n4,+x,b\n6,ok,b\n")
    assert "\\x1b[31mx" in run("train t.csv --target y --model naive").stdout
    result = read(run("predict t.minrisk t.csv --keep note"))
    assert result.note.tolist() == ["'=1+1", "-5", "'+x", "ok"]
    assert result.prediction[0] == "'@a"


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("x,yy\n1,a\n2,b\n", "", "no column 'y' to take as the target. Did you mean 'yy'?"),
        ("x,y\n1,a\n2,a\n", "", "only one class"),
        ("x,y\n", "", "empty"),
        ("", "", "empty"),
        ("x,y\n1,a\ninf,b\n", "", "'x' holds an infinite value"),
        ("x,y\n1,a\n2,b\n", "--cost c a 5", "'c', which is no class"),
        ("x,y\n1,a\n2,b\n", "--cost a b 5 --cost a b 6", "given twice"),
        ("x,y\n1,a\n2,b\n", "--kind z text", "no column 'z'"),
        ("x,y\n1,a\n2,b\n", "-o t.csv", "is a table"),
        ("x,y\n1,a\n2,b\n", "-o no/m", "folder that does not exist"),
    ],
)
def test_bad_training_input_writes_nothing(run, tmp_path, content, flags, message):
    Path("t.csv").write_text(content)
    assert message in run(f"train t.csv --target y {flags}", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_predict_reports_new_spellings_and_spares_its_input(run, loans_csv):
    run(TRAIN)
    loans_csv.assign(housing=loans_csv.housing + "s").to_csv("new.csv")
    assert "'owns', 'rents'. Did you mean 'own'?" in run("predict loans.minrisk new.csv").stderr
    assert "also an input" in run("predict loans.minrisk new.csv -o new.csv", status=2).stderr


def test_a_missing_column_leaves_the_old_output(run, loans_csv):
    run(TRAIN)
    loans_csv.rename(columns={"income": "incme"}).to_csv("new.csv")
    Path("out.csv").write_text("old")
    error = run("predict loans.minrisk new.csv -o out.csv --force", status=2).stderr
    assert "needs: 'income'. Did you mean 'incme'?" in error
    assert Path("out.csv").read_text() == "old"
