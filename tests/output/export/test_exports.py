import datetime as dt
import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest

import minrisk
from minrisk import Costs, MinriskError
from minrisk.models.terms import MixtureTerm, TreeTerm
from tests.output.export import engines

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
NAME, LEVELS = 'it\'s "a" \\ name', ["O'Neil", "back\\slash", "{{ x }}", "München", "a*(b", "=1+1"]


def table(n, seed=0, classes=2):
    random = np.random.default_rng(seed)
    x, level = random.normal(size=(3, n)), random.integers(6, size=n)
    day, code = random.integers(18_000, 19_000, n), random.integers(40, size=n)
    score = (
        2 * np.sin(3 * x[0]) * x[1]
        + x[0]
        + x[2]
        + level % 2 * x[2]
        + 2 * (day % 7 == 2)
        + np.cos(7 * code)
    )
    y = np.digitize(score + random.logistic(size=n) / 2, [0.5, 2][: classes - 1])
    columns = {"x": x[0], "both": x[1] + x[0], "amount": np.exp(x[2] + 5).round(2), "code": code}
    columns |= {NAME: np.array(LEVELS)[level], "day": pl.Series(day).cast(pl.Date), "ok": x[1] > 1}
    rows = pl.DataFrame(columns | {"y": np.array(["good", "bad", "o'dd"])[y]})
    return rows.with_columns(pl.when(pl.col("code") > 0).then("x"))


def awkward(predictor):
    """Also rows on bin edges, with gaps, and with other spellings. And which have a gap."""
    rows = table(120, 1).drop("y")
    axes = [axis for term in predictor.model.terms() for axis in getattr(term, "axes", ())]
    edges = next((each.edges for each in axes if each.column == 1 and each.edges), (0.0,))
    rows = rows.with_columns(both=np.resize([*edges, *np.nextafter(edges, 9)][::2], 120))
    changes = [(NAME, " o'NEIL "), (NAME, "MüNCHEN"), ("code", 77), ("day", dt.date(2031, 1, 1))]
    changes += [
        (NAME, "new"),
        (NAME, "N/A"),
        *((name, None) for name in rows.columns if name != "amount"),
    ]
    for row, (name, value) in enumerate(changes):
        rows[row, name] = value
    return rows, (np.arange(120) < len(changes)) | rows["x"].is_null().to_numpy()


BY_ROW = {("bad", "lend"): "0.6*amount + 40", ("bad", "deny"): 0, ("good", "deny"): 30}
MODELS = {
    "auto": {"costs": Costs(BY_ROW | {("good", "lend"): "-0.1*amount"}, reject=25)},
    "three classes": {},
    "naive": {
        "model": "naive",
        "positive": "bad",
        "beta": 2,
        "kinds": {"code": "poisson", "both": "kernel", "ok": "bernoulli"},
    },
    "powers": {
        "model": "naive",
        "transform": "yeo-johnson",
        "priors": {"bad": 0.1, "good": 0.9},
        "kinds": {"code": "categorical"},
    },
    "tan": {"model": "tan"},
    "lda": {"model": "lda"},
    "qda": {"model": "qda"},
    "scorecard": {"model": "scorecard", "costs": {("bad", "good"): "amount/100"}, "missing": ["7"]},
}


@cache
def trained(name):
    classes = 3 if name == "three classes" else 2
    rows, test = table(2500, classes=classes), table(300, 2, classes)
    return minrisk.train(rows, "y", test=test, **MODELS[name])


@pytest.mark.parametrize("name", MODELS)
def test_an_export_decides_as_predict_does(engine, name):
    predictor = trained(name)
    rows, has_gap = awkward(predictor)
    may_lack = has_gap if name in ("tan", "lda", "qda") else None
    wrong, error = engines.differences(engine(predictor, rows), predictor.predict(rows), may_lack)
    assert wrong == 0
    assert error < 1e-9


@pytest.mark.external
def test_postgresql_would_compile_no_statement_for_half_a_million_rows(postgresql):
    predictor = trained("auto")
    query = "EXPLAIN (FORMAT JSON) " + predictor.to_sql("postgresql", "cases")
    ((explained,),) = engines.in_postgresql(postgresql, query, table(1))
    plan = explained[0]["Plan"]
    threshold = float(postgresql.execute("SHOW jit_above_cost").fetchone()[0])
    postgresql.rollback()
    assert plan["Total Cost"] / plan["Plan Rows"] * 500_000 < threshold


def test_those_models_have_every_shape_of_term():
    assert {MixtureTerm, TreeTerm} <= set(map(type, trained("auto").model.terms()))


def test_a_gap_in_an_amount_gives_no_decision(engine):
    rows = table(5, 1).with_columns(amount=pl.lit(None, pl.Float64))
    assert [row[0] for row in engine(trained("auto"), rows)] == [None] * 5


@pytest.mark.parametrize("engine", engines.DATABASES, indirect=True)
def test_a_moment_with_a_zone_counts_in_utc(engine):
    start = dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=9)))
    moments = [start + k * dt.timedelta(minutes=77, milliseconds=37) for k in range(900)]
    rows = pl.DataFrame({"at": [each.isoformat() for each in moments]})
    predictor = minrisk.train(rows.with_columns(y=pl.Series(m.hour < 12 for m in moments)), "y")
    rows = pl.concat([rows, rows.select(pl.col("at").str.replace("+09:00", "Z", literal=True))])
    found = [row[1:] for row in engine(predictor, rows)]
    np.testing.assert_allclose(found, predictor.predict(rows)[:, 1:], atol=1e-9)


def test_the_command_keeps_columns_and_describes_the_graph(run):
    trained("lda").save("m")
    said = run("export m -o m.sql --database sqlite --table cases --keep code --keep", NAME).stderr
    assert "may give NULL" in said
    statement, rows = Path("m.sql").read_text("utf-8"), table(9, 1)
    assert [row[:2] for row in engines.in_sqlite(statement, rows)] == rows["code", NAME].rows()
    assert "{{" not in statement
    with pytest.raises(Exception, match="no such column"):
        engines.in_sqlite(statement, rows.drop("both"))
    run("export m -o m.onnx")
    facts = {each.key: json.loads(each.value) for each in onnx.load("m.onnx").metadata_props}
    assert (facts["classes"], facts["columns"]) == (["bad", "good"], rows.columns[:-1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-o m.sql --database duckdb --table t", "--kind 'note' ignore"),
        ("-o m.onnx", "Free text"),
        ("-o m.xlsx", "Only a scorecard"),
        ("-o m.sql", "--database and --table"),
        ("-o m.onnx --keep x", "for a .sql file"),
        ("-o m.csv", ".sql, .onnx or .xlsx"),
    ],
)
def test_refusals(run, loans_csv, line, message):
    run("train loans.csv --target outcome --model naive")
    assert message in run(f"export loans.minrisk {line}", status=2).stderr
    assert not list(Path().glob("m.*"))


def test_a_statement_past_the_limits_is_refused(monkeypatch):
    monkeypatch.setattr("minrisk.output.export.sql_statement._MOST_CHARACTERS", 1000)
    with pytest.raises(MinriskError, match="as .onnx"):
        trained("three classes").to_sql("duckdb", "t")


@engines.needs_libreoffice
def test_a_workbook_scores_pasted_rows(tmp_path):
    predictor = trained("scorecard")
    rows = awkward(predictor)[0]
    rows = rows.with_columns(pl.col("both").round(9))  # a spreadsheet compares 15 digits
    found = engines.in_workbook(predictor, rows.to_dicts(), tmp_path)
    expected = predictor.predict(rows, points=True)
    for name in "points", "prediction", "p_bad":
        assert found[name][:120] == pytest.approx(expected[name].to_list(), abs=1e-9)
        assert not any(found[name][120:])
