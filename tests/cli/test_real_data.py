import pytest


@pytest.mark.parametrize("model", ["auto", "naive", "tan", "lda", "qda --transform yeo-johnson"])
def test_every_table_trains_and_predicts(run, data, model):
    files = dict.fromkeys(sorted(data.glob("tables/*.parquet")), "class")
    files[data / "files/Telco-Customer-Churn.csv"] = "Churn"
    files[data / "files/titanic.csv"] = "Survived"
    assert len(files) == 19
    for file, target in files.items():
        trained = run(f"train --model {model} --target {target} -o m --json", file)
        assert run("predict m -o out.csv --json", file)["rows"] == trained["rows"]


@pytest.mark.parametrize(("model", "most"), [("naive", 0.60), ("auto", 0.55)])
def test_german_credit_costs_less_than_refusing_everyone(run, data, model, most):
    line = f"train --model {model} --target class --cost bad good 5 --cost good bad 1 --json"
    tests = [run(line, data / "tables/credit_g.parquet", "--seed", k)["test"] for k in range(5)]
    assert tests[0]["best_constant"] == {"action": "bad", "cost": pytest.approx(0.7)}
    assert sum(test["cost"]["value"] for test in tests) / 5 <= most
