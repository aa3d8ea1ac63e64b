"""Every spelling of a level gets the decision of `predict`, or none."""

import random
import unicodedata
import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk.output.export.cell_formats import SPACES
from tests.output.export import engines
from tests.output.export.small_models import assert_as_predict, is_undecided, of_values

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
LEVELS = {
    "words": ["New York", "İzmir", "Italy", "München", "Straße", "Москва", "Οδός", "m²", "東京"],
    "codes": ["007", "12", "0", "-3", "1.5", "2,25", "01", "1", "A1", "12345678901234567890"],
    "truths": ["yes", "no"],
    "given gaps": ["NA", "null", "a b", "5"],
}
GAPS = ["not known", "-999"]
OTHERS = ["", "NA", "n/a", "NULL", "true", "Y", "0", "1", "Zürich", "Izmir", "Тверь", "0815", *GAPS]
OTHERS += ["#SPILL!", "#überlauf!", "0000-00-00"]


@cache
def trained(name, model="naive"):
    options = {"missing": GAPS} if name == "given gaps" else {}
    return of_values(LEVELS[name], model, kinds={"v": "categorical"}, **options)


def respelt(name, count):
    """Return levels and other words, each changed in up to three random ways."""
    luck = random.Random(0)
    changes = [
        str.upper,
        str.lower,
        str.swapcase,
        str.casefold,
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: unicodedata.normalize("NFKC", text),
        lambda text: luck.choice(SPACES) + text,
        lambda text: text + luck.choice(SPACES),
        lambda text: text.replace(" ", "".join(luck.choices(SPACES, k=luck.randint(1, 3)))),
        lambda text: "".join(luck.choice([each.upper(), each]) for each in text),
        lambda text: "".join(chr(ord(c) + 0xFEE0) if c in "ey1" else c for c in text),  # wide
        lambda text: "0" + text,
        lambda text: text + luck.choice([".", ".0", ",00", ".000", "0", "x"]),
        lambda text: text.replace(".", ","),
    ]
    texts = []
    for _ in range(count):
        text = luck.choice(luck.choice([LEVELS[name], LEVELS[name], OTHERS]))
        for change in luck.choices(changes, k=luck.randint(0, 3)):
            text = change(text)
        texts.append(text)
    return texts


@pytest.mark.parametrize("name", LEVELS)
def test_a_random_spelling_gets_no_other_decision(engine, name):
    predictor, texts = trained(name), respelt(name, 1500)
    found = engine(predictor, pl.DataFrame({"v": texts}))
    decided = [(text, row) for text, row in zip(texts, found) if not is_undecided(row)]
    assert len(decided) > 0.8 * len(texts)
    assert_as_predict([row for _, row in decided], predictor, [text for text, _ in decided])


def test_usual_spellings_and_unseen_levels_are_decided(engine):
    texts = [*LEVELS["words"], "new  YORK", "New\xa0York\u3000", "New\u2009York", "МОСКВА", "ΟΔΌΣ"]
    texts += [
        "Mu\u0308nchen",
        "STRASSE",
        "Zürich",
        "São Paulo",
        "Мурманск",
        "大阪",
        "N/A",
        "",
        None,
    ]
    found = engine(trained("words"), pl.DataFrame({"v": texts}))
    assert_as_predict(found, trained("words"), texts)


def test_a_level_that_only_unicode_folding_finds_gets_no_decision(engine):
    (row,) = engine(trained("words"), pl.DataFrame({"v": ["\uff29taly"]}))
    assert is_undecided(row)


COLLATIONS = {
    "duckdb": ["NOCASE", "NOACCENT", "NOCASE.NOACCENT", "tr"],
    "sqlite": ["NOCASE", "RTRIM"],
    "postgresql": ['"tr-x-icu"', "blind"],
}


def test_no_collation_changes_a_decision(database):
    if database.name == "postgresql":
        if not database.execute("SELECT 1 FROM pg_collation WHERE collname = 'tr-x-icu'").rowcount:
            pytest.skip("This PostgreSQL has no ICU")
        database.execute(
            "CREATE COLLATION blind "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    settings = ["SET default_collation = 'NOCASE.NOACCENT'"] * (database.name == "duckdb")
    texts = ["Italy", "ITALY", "İzmir", "Izmir", "Munchen", "MÜNCHEN", "Ítaly", "NA", "na"]
    for collation in COLLATIONS[database.name]:
        found = database.decide(trained("words"), f"TEXT COLLATE {collation}", texts, *settings)
        assert_as_predict(found, trained("words"), texts)


@pytest.mark.parametrize("kind", ["NUMERIC(5, 2)", "REAL", "DOUBLE PRECISION"])
def test_numbers_that_are_levels_are_matched_in_any_type(database, kind):
    predictor = of_values([0.1, 2.5, 1.0, 20.0, -7.0], kinds={"v": "categorical"})
    cells = [0.1, 2.5, 1.0, 20.0, -7.0, 2.0, 0.11, None]
    assert_as_predict(database.decide(predictor, kind, cells), predictor, cells)


def test_long_whole_numbers_are_levels_by_every_digit(database):
    cells = [2**60, 2**60 + 1, 5]
    predictor = of_values(cells, kinds={"v": "categorical"})
    cells.append(2**60 + 2)
    assert_as_predict(database.decide(predictor, "BIGINT", cells), predictor, cells)


def test_booleans_stand_for_yes_and_no(database):
    cells = [True, False, None]
    assert_as_predict(
        database.decide(trained("truths"), "BOOLEAN", cells), trained("truths"), cells
    )


def test_an_export_of_categories_gives_no_warning():
    predictor = trained("words")
    with warnings.catch_warnings(action="error"):
        assert "münchen" in predictor.to_sql("sqlite", "cases")
        assert predictor.to_onnx().graph.node


def test_onnx_is_quiet_and_right_with_thousands_of_levels(capfd):
    luck = np.random.default_rng(0)
    names = ["".join(each) for each in luck.choice([*"abcdefghijklmnopqrstuvwxyz"], (4000, 9))]
    table = pl.DataFrame({"v": names * 5, "y": luck.choice(["yes", "no"], 20_000, p=[0.4, 0.6])})
    options = {"model": "naive", "kinds": {"v": "categorical"}, "independent": True}
    predictor, texts = minrisk.train(table, "y", **options), [*map(str.title, names), "new"]
    found = engines.in_onnx(predictor.to_onnx(), pl.DataFrame({"v": texts}))
    assert capfd.readouterr().err == ""
    assert_as_predict(found, predictor, texts)


@engines.needs_libreoffice
def test_a_workbook_gives_no_other_points_for_a_random_spelling(tmp_path):
    luck, names = np.random.default_rng(0), ["words", "codes"]
    ranks = {name: luck.integers(len(LEVELS[name]), size=4000) for name in names}
    table = pl.DataFrame({name: np.array(LEVELS[name])[ranks[name]] for name in names})
    table = table.with_columns(y=sum(ranks.values()) / 2 + luck.logistic(size=4000) > 4)
    kinds = dict.fromkeys(names, "categorical")
    predictor = minrisk.train(table, "y", model="scorecard", kinds=kinds, independent=True)
    rows = pl.DataFrame({name: LEVELS[name][:9] + respelt(name, 300) for name in names})
    rows = rows.select(pl.all().str.replace_all("[\v\f]", " "))  # which no sheet can hold

    found = engines.in_workbook(predictor, rows.to_dicts(), tmp_path)["points"][: rows.height]
    expected = predictor.predict(rows, points=True)["points"]
    decided = [(ours, own) for ours, own in zip(found, expected) if ours not in ("#N/A", None)]
    assert found[:9] == expected[:9].to_list()
    assert len(decided) > rows.height / 3
    assert [ours for ours, _ in decided] == [own for _, own in decided]


def test_na_is_a_level_where_training_had_it_among_codes(engine):
    predictor, texts = of_values(["DE", "NA", "FR"], "auto"), ["NA", "na", "DE", "N/A"]
    assert_as_predict(engine(predictor, pl.DataFrame({"v": texts})), predictor, texts)


@cache
def with_rare_levels(model):
    luck = np.random.default_rng(0)
    cells = [*luck.choice(["Rome", "Oslo", "Bern"], 900), *(f"Hamlet{k}" for k in range(100))]
    chance = np.array([{"Rome": 0.2, "Oslo": 0.4, "Bern": 0.6}.get(each, 0.9) for each in cells])
    table = pl.DataFrame({"v": cells, "y": np.where(luck.random(1000) < chance, "yes", "no")})
    return minrisk.train(table, "y", model=model, independent=True)


@pytest.mark.parametrize("model", ["auto", "naive", "scorecard"])
def test_rare_levels_are_decided_as_predict_decides_them(engine, model):
    predictor, texts = with_rare_levels(model), ["Rome", "Hamlet7", "hamlet8", "new", "(other)", ""]
    assert_as_predict(engine(predictor, pl.DataFrame({"v": texts})), predictor, texts)
