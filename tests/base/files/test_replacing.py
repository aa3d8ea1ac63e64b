"""An output replaces only an empty file, or one of its own kind."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import click
import openpyxl
import polars as pl
import pytest

import minrisk
from examples.make_loans import make_loans
from minrisk.base.files import file_kinds as kinds
from minrisk.base.files.writing import check_replaceable, replacing
from minrisk.cli.main import main
from minrisk.output.export.table_file import write_file
from minrisk.predictor.training import workflow as training
from tests.mail.letters import call, letters

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
LOANS = make_loans(200).select("duration", "income", "housing", "outcome")
TRAIN = "train loans.csv --model naive --independent --target"
PRECIOUS = b"the only copy"


@pytest.fixture(scope="module")
def card():
    return minrisk.train(LOANS, "outcome", model="scorecard", positive="bad", independent=True)


@pytest.fixture
def folder(run, card):
    LOANS.write_csv("loans.csv")
    make_loans(50, seed=1).write_csv("new.csv")
    card.save("m")
    card.update("new.csv", empty_copy=True).save("shard")


def commands_of(group):
    for command in group.commands.values():
        yield from commands_of(command) if isinstance(command, click.Group) else [command]


def test_every_command_that_writes_a_file_has_force():
    for command in commands_of(main):
        names = {parameter.name for parameter in command.params}
        assert ("force" in names) == bool(names & {"output", "report"}), command.name


@pytest.mark.usefixtures("folder", "spam_filter")
@pytest.mark.parametrize(
    "line",
    [
        f"{TRAIN} outcome -o crm.sqlite",
        "update m new.csv -o june.csv.gz",
        "merge m shard -o out",
        *(f"predict m new.csv -o out.{ending}" for ending in ("csv", "tsv", "jsonl", "csv.gz")),
        "predict m new.csv --keep loan_id --explain 2 --points --top 5 -o out.xlsx",
        "predict m new.csv --likeliest 1 -o out.parquet",
        "export m --database sqlite --table t -o out.sql",
        "export m --database postgresql --table t -o out.sql",
        "export m -o out.onnx",
        "export m -o out.xlsx",
        "monitor m new.csv --report index.html",
        "mail dump -o out.jsonl",
    ],
)
def test_a_command_replaces_only_its_own_kind(run, line):
    output = Path(line.split()[-1])
    output.write_bytes(PRECIOUS)
    assert "--force" in run(line, status=2).stderr
    assert output.read_bytes() == PRECIOUS
    run(line, "--force")
    assert output.read_bytes() != PRECIOUS
    run(line)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "line",
    [
        f"{TRAIN} outcome --report",
        f"{TRAIN} outcome -o",
        "evaluate --counts 1 2 3 4 --report",
        "inspect m --report",
        "optimum xor --report",
        "mail evaluate --spam new.csv --ham loans.csv --report",
    ],
)
def test_the_refusal_comes_before_the_work(run, line, monkeypatch):
    monkeypatch.setattr(training, "run_training", lambda *_: pytest.fail("It has begun to train"))
    Path("index.html").write_text("<!doctype html><title>Our shop</title>")
    assert "index.html exists" in run(line, "index.html", status=2).stderr


@pytest.mark.usefixtures("folder")
def test_not_even_force_replaces_an_input(run):
    assert "also an input" in run("predict m new.csv -o new.csv --force", status=2).stderr


def test_python_follows_the_same_rule(card, tmp_path):
    X, y = [[0], [1], [4], [6]], [0, 0, 1, 1]
    writers = [
        card.save,
        minrisk.NaiveBayes().fit(X, y).save,
        minrisk.MinRiskClassifier(minrisk.NaiveBayes()).fit(X, y).save,
        card.monitor(LOANS).to_html,
        minrisk.evaluate(y, predicted=y).to_html,
    ]
    for write in writers:
        (path := tmp_path / "training.csv").write_bytes(PRECIOUS)
        with pytest.raises(minrisk.MinriskError, match="force=True"):
            write(path)
        assert path.read_bytes() == PRECIOUS
        write(path, force=True)
        assert path.read_bytes() != PRECIOUS


@pytest.mark.usefixtures("folder")
def test_files_that_only_look_like_ours_stay(run, card):
    decided = card.predict(LOANS)
    decided.with_columns(called=True).write_csv("worked_on.csv")
    LOANS.with_columns(prediction=1).write_parquet("own.parquet")
    LOANS.write_excel("own.xlsx")
    Path("june.csv.gz").write_bytes(gzip.compress(LOANS.write_csv().encode()))
    Path("view.sql").write_text("CREATE VIEW v AS\n" + card.to_sql("sqlite", "t"))
    with closing(sqlite3.connect("crm")) as database:
        database.execute("CREATE TABLE t (x)")
    names = "worked_on.csv", "own.parquet", "own.xlsx", "june.csv.gz", "view.sql", "crm"
    for name in names:
        for kind in kinds.MODEL, kinds.DECISIONS, kinds.EXPORT, kinds.REPORT, kinds.MAIL_DUMP:
            with pytest.raises(minrisk.MinriskError, match="exists"):
                check_replaceable(name, kind, force=False)
    run("predict m new.csv -o shard", status=2)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet", "xlsx", "csv.gz"])
def test_p_values_are_not_taken_for_our_probabilities(run, ending):
    genes = pl.DataFrame({"gene": ["BRCA1"], "prediction": ["up"], "p_value": 0.03, "p_adj": 0.1})
    for table in genes, genes.drop("p_adj"):
        write_file([table], Path(f"genes.{ending}"), kinds.DECISIONS, force=True)
        run(f"predict m new.csv -o genes.{ending}", status=2)
    for first_cell in None, 'a "long",\n\tmail' * 2000:
        ours = genes.with_columns(gene=pl.lit(first_cell, pl.String), p_adj=0.97)
        for table in ours, ours.clear():
            write_file([table], Path(f"genes.{ending}"), kinds.DECISIONS, force=True)
            check_replaceable(f"genes.{ending}", kinds.DECISIONS, force=False)


@pytest.mark.usefixtures("folder")
def test_an_export_that_was_worked_on_stays(run):
    run("export m -o card.xlsx")
    book = openpyxl.load_workbook("card.xlsx")
    book["Score"]["A2"] = 12
    book.save("card.xlsx")
    run("export m -o card.xlsx", status=2)

    line = "export m --database sqlite --table t -o out.sql"
    run(line)
    statement = Path("out.sql").read_text()
    Path("out.sql").write_text(statement + ";\n")
    run(line)
    Path("out.sql").write_text(statement + ";\nGRANT SELECT ON t TO analysts;\n")
    run(line, status=2)


def test_odd_names_do_not_hide_our_decisions(run):
    name = 'a,"b"\n<c>\t'
    rows = pl.DataFrame({name: [1, 2, 4, 3, 5, 6], "y": ["x,\ty"] * 3 + ["<z>"] * 3})
    rows.write_parquet("rows.parquet")
    minrisk.train(rows, "y", model="naive").save("m")
    for ending in ["csv", "tsv", "xlsx", "parquet.gz"] * 2:
        run(f"predict m rows.parquet -o out.{ending} --keep 1")


def test_an_empty_file_is_replaced_but_not_one_that_comes_meanwhile(card, tmp_path):
    (path := tmp_path / "out").touch()
    card.save(path)
    with (
        pytest.raises(minrisk.MinriskError, match="exists"),
        replacing(path, kinds.MODEL, force=False),
    ):
        path.write_bytes(PRECIOUS)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [PRECIOUS]


@pytest.mark.usefixtures("folder")
def test_the_default_name_keeps_a_model_that_training_cannot_bring_back(run):
    run(f"{TRAIN} outcome")
    run(f"{TRAIN} last")
    assert "another target" in run(f"{TRAIN} housing", status=2).stderr
    run("update loans.minrisk new.csv")
    assert "been updated" in run(f"{TRAIN} outcome", status=2).stderr
    assert run("inspect loans.minrisk --json")["rows"] == 250
    run(f"{TRAIN} outcome -o loans.minrisk")
    grown = minrisk.load("loans.minrisk").partial_fit(LOANS.drop("outcome"), LOANS["outcome"])
    grown.save("loans.minrisk")
    assert "been updated" in run(f"{TRAIN} outcome", status=2).stderr
    run(f"{TRAIN} housing --force")


def test_a_sample_of_a_problem_keeps_a_users_tables(run):
    line = "optimum xor --write-sample ."
    LOANS.write_csv("test.csv")
    assert "test.csv exists" in run(line, status=2).stderr
    assert not Path("train.csv").exists()
    run(line, "--force")
    run(line)


@pytest.mark.usefixtures("run", "spam_filter")
def test_a_stamped_mail_replaces_only_another():
    (mail,) = letters("spam", 1)
    Path("mail").write_bytes(mail)
    line = "minrisk-bogofilter -C -p -e -I mail -O out"
    assert call(line).returncode == call(line).returncode == 0
    Path("out").write_bytes(2 * (b"From a\n" + Path("out").read_bytes() + b"\n\n"))
    assert b"out exists" in call(line).stderr
    assert call(line, "--force").returncode == 0
