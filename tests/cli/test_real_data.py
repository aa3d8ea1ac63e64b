from pathlib import Path

import polars as pl
import pytest


@pytest.mark.parametrize("model", ["auto", "naive", "tan", "lda", "qda --transform yeo-johnson"])
def test_every_table_trains_and_predicts(run, data, model):
    files = {Path(path.name): "class" for path in sorted(data.glob("tables/*.parquet"))}
    for file in files:  # the benchmarks take them whole
        table = pl.read_parquet(data / "tables" / file)
        table.sample(min(table.height, 150 if model == "auto" else 1000), seed=0).write_parquet(
            file
        )
    files[data / "files/Telco-Customer-Churn.csv"] = "Churn"
    files[data / "files/titanic.csv"] = "Survived"
    assert len(files) >= 19
    for file, target in files.items():
        trained = run(f"train --model {model} --target {target} -o m --json", file)
        assert run("predict m -o out.csv --json", file)["rows"] == trained["rows"]


@pytest.mark.parametrize(("model", "most"), [("naive", 0.60), ("auto", 0.55)])
def test_german_credit_costs_less_than_refusing_everyone(run, data, model, most):
    line = f"train --model {model} --target class --cost bad good 5 --cost good bad 1 --json"
    tests = [run(line, data / "tables/credit_g.parquet", "--seed", k)["test"] for k in range(5)]
    assert tests[0]["best_constant"] == {"action": "bad", "cost": pytest.approx(0.7)}
    assert sum(test["cost"]["value"] for test in tests) / 5 <= most


@pytest.mark.parametrize(
    ("name", "target", "rows"),
    [
        ("titanic3.xls", "survived", 1309),
        ("Raisin_Dataset.xlsx", "Class", 900),
        ("winequality-red.csv", "quality", 1599),
        ("berlin_unfaelle_2019_latin1.csv", "UKATEGORIE", 13_390),
        ("adult.data", "15", 32_561),
        ("horse-colic.data", "24", 300),
        ("hypothyroid.arff", "Class", 3772),
        ("sms-spam.tsv", "1", 5574),
    ],
)
def test_files_as_people_saved_them(run, data, name, target, rows):
    assert run(f"train --target {target} -o m --json", data / "files" / name)["rows"] == rows
    assert run("predict m -o out.csv --json", data / "files" / name)["rows"] == rows
