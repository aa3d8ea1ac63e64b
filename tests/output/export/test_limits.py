"""Exports keep to the limits of databases and of Excel."""

import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import minrisk
from minrisk import MinriskError
from minrisk.output.export.card_workbook import nested
from tests.output.export import engines
from tests.output.export.small_models import of_values

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
in_postgresql = pytest.mark.parametrize("database", [engines.POSTGRESQL], indirect=True)


def of_columns(names, model="naive", **options):
    luck = np.random.default_rng(0)
    y = luck.integers(2, size=700)
    table = pl.DataFrame({name: luck.normal(y / 2) for name in names} | {"y": y})
    return minrisk.train(
        table[:600], "y", model=model, test=table[600:], independent=True, **options
    )


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("postgresql", ["q" * 63 + "price", "q" * 63 + "speed"]),
        ("postgresql", ["q" * 62 + "é", "q" * 62 + "я"]),
        ("duckdb", ["B", "b"]),
        ("sqlite", ["B", "b"]),
        ("sqlite", ["Y", "x"]),
    ],
)
def test_inputs_that_a_database_takes_for_one_column_are_refused(name, columns):
    with pytest.raises(MinriskError, match="apart. Rename one"):
        of_columns(columns).to_sql(name, "cases")


def test_inputs_that_a_database_tells_apart_are_read_apart(database):
    first, second = ("B", "b") if database.name == "postgresql" else ("É", "é")
    predictor = of_columns([first, second])
    database.execute(f'CREATE TABLE cases AS SELECT 2 AS "{first}", -1 AS "{second}"')
    (row,) = database.execute(predictor.to_sql(database.name, "cases")).fetchall()
    assert row == pytest.approx(predictor.predict(pl.DataFrame({first: 2, second: -1})).row(0))


def planned(database, query):
    """Return the plan of a query on `decided`, a view of 50,000 rows."""
    predictor = of_values([f"level {k}" for k in range(50)])
    database.execute("CREATE TABLE cases (id INTEGER PRIMARY KEY, v TEXT)")
    database.execute("INSERT INTO cases SELECT GENERATE_SERIES(1, 50000), 'level 3'")
    database.execute("ANALYZE cases")
    database.execute(f"CREATE VIEW decided AS {predictor.to_sql('postgresql', 'cases', 'id')}")
    return database.execute(query).fetchone()[0][0]


def nodes_of(node):
    return [node, *(each for child in node.get("Plans", ()) for each in nodes_of(child))]


@in_postgresql
def test_a_view_that_is_asked_for_one_row_decides_only_that(database):
    plan = planned(database, "EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM decided WHERE id = 5")
    nodes = nodes_of(plan["Plan"])
    assert "Index Scan" in [node["Node Type"] for node in nodes]
    assert {node["Actual Rows"] * node["Actual Loops"] for node in nodes} == {1}


@in_postgresql
def test_a_whole_table_is_decided_without_jit_compilation(database):
    plan = planned(database, "EXPLAIN (FORMAT JSON) SELECT * FROM decided")
    threshold = float(database.execute("SHOW jit_above_cost").fetchone()[0])
    assert "JIT" not in plan
    assert plan["Plan"]["Total Cost"] < threshold / 10


def test_a_wide_card_keeps_to_excels_arguments(run, monkeypatch):
    monkeypatch.setattr("minrisk.output.export.card_workbook.SCORED_ROWS", 1)
    of_columns([f"c{j}" for j in range(270)], "scorecard").save("m")
    run("export m -o card.xlsx")
    with zipfile.ZipFile("card.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet2.xml").decode()
    assert sheet.count("INDEX(Card!") > 255
    assert max(formula.count(",") for formula in re.findall("<f>(.*?)</f>", sheet)) < 255


def test_a_long_list_of_arguments_is_nested():
    ones = ",".join(["1"] * 255)
    assert nested("SUM", ["1"] * 511) == f"SUM(SUM({ones}),SUM({ones}),SUM(1))"


def test_a_card_past_excels_longest_formula_is_refused(run):
    of_columns(["v"], "scorecard", missing=list(map(str, range(1000, 2000)))).save("m")
    assert "too large for Excel" in run("export m -o card.xlsx", status=2).stderr


def test_a_kept_cell_that_looks_like_rich_text_stays_text(run):
    of_values(["a", "b"]).save("m")
    Path("rows.csv").write_text("note,v\n<r>a & b</r>,a\n")
    run("predict m rows.csv --keep note -o out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == "<r>a & b</r>"
