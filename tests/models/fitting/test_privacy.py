"""Nothing that only one or two training rows had can be read from a model or its outputs."""

import datetime
import io
import json
import pickle
import re
import zipfile

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import as_labels
from minrisk.evaluation.inputs.segments import segments_of
from minrisk.models.fitting.fit import InMemory, Options, fit
from minrisk.models.fitting.rare_values import Tally
from minrisk.models.plans import Recipe
from minrisk.models.transforms.bins import blurred_edges
from minrisk.output.server.case_form import form_columns
from minrisk.output.server.openapi import openapi_of

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

MODELS = ["auto", "naive", "tan", "lda", "qda", "scorecard"]
SECRET = re.compile(rb"(?i)secret|07700900|7654321|7\.654321")
SALARY, BIRTHDAY = 7654321.0, datetime.date(2011, 3, 17)


def customers(count=300, seed=0):
    """Every planted value has "secret" in it, or a number of its own, and has one or two rows."""
    random = np.random.default_rng(seed)
    is_bad = random.random(count) < 0.4
    towns = [f"town{k}" for k in random.integers(0, 6, count) + 4 * is_bad]
    towns[:40] = [f"secret{seed}town{k // 2 if k < 20 else k}" for k in range(40)]
    moods = np.where(is_bad ^ (random.random(count) < 0.2), "angry", "calm")
    notes = [f"the customer was {mood} about the bill today" for mood in moods]
    notes[50] = f"patient secret{'abc'[seed]}name gave the phone 0770090012{seed} to us"
    plans = np.where(is_bad ^ (random.random(count) < 0.3), "basic", "plus").tolist()
    plans[60:62] = "gold", "the secret arrangement that was made with the mayor"
    salaries = random.normal(50_000 - 9000 * is_bad, 8000).round()
    salaries[70] = SALARY
    days = random.integers(0, 5000, count) + 3000 * is_bad
    born = [datetime.date(1970, 1, 1) + datetime.timedelta(int(each)) for each in days]
    born[80] = BIRTHDAY
    return pl.DataFrame(
        {
            "town": towns,
            "email": [f"secret{seed}_{k // 2}@example.org" for k in random.permutation(count)],
            "note": notes,
            "plan": plans,
            "salary": salaries,
            "born": born,
            "y": np.where(is_bad, "bad", "good"),
        }
    )


def train(rows, **options):
    kinds = {"plan": "categorical"} | options.pop("kinds", {})
    return minrisk.train(rows, "y", independent=True, kinds=kinds, **options)


def members(predictor, tmp_path):
    predictor.save(path := tmp_path / "model.minrisk")
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def stored_numbers(files):
    found = []
    json.loads(files["model.json"], parse_float=lambda text: found.append(float(text)))
    arrays = (np.frombuffer(data, "<f8") for name, data in files.items() if name != "model.json")
    return np.concatenate([found, *arrays])


def assert_keeps_secrets(predictor, tmp_path):
    files = members(predictor, tmp_path)
    assert [name for name, data in files.items() if SECRET.search(data)] == []
    numbers = stored_numbers(files)
    assert not np.isin([SALARY, (BIRTHDAY - datetime.date(1970, 1, 1)).days], numbers).any()


@pytest.mark.parametrize("model", MODELS)
def test_no_model_file_or_description_holds_a_rare_value(model, tmp_path):
    rows = customers()
    predictor = train(rows, model=model)
    assert_keeps_secrets(predictor, tmp_path)
    saved = predictor
    described = [
        saved.describe(),
        openapi_of(saved, False),
        [column.field() for column in form_columns(saved)],
        predictor.training.to_dict(predictor),
    ]
    assert not SECRET.search(repr(described).encode() + pickle.dumps(predictor))
    assert str(BIRTHDAY) not in repr(described)
    assert "town5" in repr(described)
    assert predictor.evaluation.auc.value > 0.8
    assert predictor.predict(rows.drop("email")).equals(predictor.predict(rows))


@pytest.mark.parametrize("model", ["auto", "tan", "scorecard"])
def test_no_export_holds_a_rare_value(model):
    predictor = train(customers().drop("note"), model=model)
    sql = predictor.to_sql("sqlite", "rows")
    assert "town5" in sql
    assert not SECRET.search(sql.encode())
    if model != "tan":
        assert not SECRET.search(predictor.to_onnx().SerializeToString())


def test_the_report_holds_no_rare_value():
    page = train(customers().drop("salary", "born"), model="naive").to_html()
    assert "angry" in page
    assert not SECRET.search(page.encode())


@pytest.mark.parametrize("model", ["auto", "naive", "tan"])
def test_update_and_merge_add_no_rare_value(model, tmp_path):
    first = train(customers(), model=model)
    few = customers(seed=1)[35:52]  # so few rows have under 20 values in every column
    for rows in customers(seed=2), few:
        assert_keeps_secrets(first.update(rows), tmp_path)
        assert_keeps_secrets(first.merge(first.update(rows, empty_copy=True)), tmp_path)


def test_an_update_learns_a_new_level_that_three_rows_have(tmp_path):
    more = customers(seed=1)[100:].with_columns(town=pl.lit("newtown"))
    first = train(customers(), model="naive")
    assert b"newtown" not in members(first.update(more[:2]), tmp_path)["model.json"]
    assert b"newtown" in members(first.update(more[:3]), tmp_path)["model.json"]


def test_copies_and_weights_do_not_make_a_value_common(tmp_path):
    rows = customers()
    assert_keeps_secrets(train(pl.concat([rows, *[rows[48:51], rows[:2]] * 9])), tmp_path)
    heavy = rows.with_columns(weight=pl.Series([90.0] * 20 + [1.0] * 280))
    assert_keeps_secrets(train(heavy, model="scorecard", weight="weight"), tmp_path)


def test_the_rows_of_one_person_do_not_make_a_value_common(tmp_path):
    people = customers(120).with_row_index("person")
    rows = pl.concat([people.with_columns(visit=k) for k in range(4)])
    kinds = {"plan": "categorical", "person": "ignore"}
    predictor = minrisk.train(rows, "y", model="naive", group="person", kinds=kinds)
    assert_keeps_secrets(predictor, tmp_path)


def test_equal_rows_count_each_where_they_are_usual():
    rows = pl.DataFrame({"code": [f"c{k % 30}" for k in range(600)], "y": [0, 1] * 300})
    predictor = minrisk.train(
        rows, "y", model="naive", independent=True, kinds={"code": "categorical"}
    )
    assert predictor.evaluation.accuracy.value == 1


def test_a_short_rare_option_of_a_small_column_is_kept(tmp_path):
    assert b'"gold"' in members(train(customers(), model="naive"), tmp_path)["model.json"]


def test_a_rare_level_is_decided_like_a_new_one():
    rows = customers()[:40]
    for model in "auto", "naive", "tan":
        predictor = train(customers(), model=model)
        unseen = rows.with_columns(town=pl.lit("nowhere"))
        assert predictor.predict(rows).equals(predictor.predict(unseen))


@pytest.mark.parametrize(
    "options", [{"kinds": {"salary": "kernel"}}, {"transform": "yeo-johnson"}, {"model": "lda"}]
)
def test_no_extreme_and_no_mean_of_one_row_is_stored(options, tmp_path):
    rows = customers().with_row_index()
    rows = rows.with_columns(y=pl.when(index=70).then(pl.lit("odd")).otherwise("y")).drop("index")
    numbers = stored_numbers(members(train(rows, **{"model": "naive"} | options), tmp_path))
    low, high = rows["salary"].min(), SALARY
    halfway = (rows["salary"].sort()[-2] + high) / 2
    assert not np.isin([low, high, halfway, low - (high - low) / 4], numbers).any()


def test_hashed_words_decide_as_spelt_ones_and_reasons_name_them(tmp_path):
    notes = [f"we spoke about the usual {['cats', 'dogs'][k % 2]} again" for k in range(40)]
    rows = pl.DataFrame({"note": notes, "y": ["a", "b"] * 20})
    rows[0, "note"] = "secretword " * 9
    predictor = minrisk.train(rows, "y", model="naive", independent=True, kinds={"note": "text"})
    assert_keeps_secrets(predictor, tmp_path)
    exact = minrisk.NaiveBayes(kinds="text").fit(rows.select("note"), rows["y"])
    asked = pl.DataFrame({"note": ["secretword", "otherword"]})
    found = predictor.predict(asked, explain=1)
    np.testing.assert_allclose(found["p_a"], exact.predict_proba(asked)[:, 0])
    assert "has 'secretword'" in found["reason_1"][0]

    # The word's counts stay together when it becomes common.
    more = pl.DataFrame({"note": [f"secretword {k}" for k in range(3)], "y": ["b"] * 3})
    exact.partial_fit(more.select("note"), more["y"])
    for grown in predictor.update(more), predictor.merge(predictor.update(more, empty_copy=True)):
        np.testing.assert_allclose(grown.predict(asked)["p_a"], exact.predict_proba(asked)[:, 0])


def test_training_again_gives_the_same_bytes(tmp_path):
    rows = customers(150)
    assert members(train(rows), tmp_path) == members(train(rows), tmp_path)


@pytest.mark.parametrize("model", ["auto", "scorecard"])
def test_a_column_without_weight_is_not_stored_or_needed(model, tmp_path):
    rows = customers().select(pl.lit("everywhere").alias("country"), pl.all())
    predictor = train(rows, model=model)
    assert b"everywhere" not in members(predictor, tmp_path)["model.json"]
    assert predictor.predict(rows.drop("country")).equals(predictor.predict(rows))


def test_removing_columns_and_rounding_cuts_changes_no_training_row_of_a_full_bin():
    random = np.random.default_rng(0)
    x = random.integers(0, 40, (4000, 3)) * 1013.0
    is_high = x > 20_000
    y = (is_high[:, 0] ^ is_high[:, 1]) & (x[:, 2] > x[:, 0] / 2) ^ (random.random(4000) < 0.05)
    table, labels = as_table(np.insert(x, [0, 2], 7.0, axis=1)), as_labels(y)
    rows = InMemory(table, labels)
    exact, private = (fit(rows, Options(Recipe("auto"), private=p)) for p in (False, True))
    assert private.plan.used_columns == (1, 2, 4)
    np.testing.assert_allclose(private.probabilities(table), exact.probabilities(table), atol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_blurred_bins_hold_three_rows_and_no_cut_is_a_value(seed):
    random = np.random.default_rng(seed)
    values = (random.lognormal(0, 2, 60) * 10.0 ** random.integers(1, 9)).round(seed % 3)
    distinct = np.unique(values)
    edges = blurred_edges(tuple((distinct[1:] + distinct[:-1]) / 2), values, np.ones(60))
    assert len(edges) >= 8
    assert np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1).min() >= 3
    assert not np.isin(edges, values).any()


@pytest.mark.parametrize("seed", range(10))
def test_merged_tallies_find_the_values_with_three_holders(seed):
    random = np.random.default_rng(seed)
    names = tuple(map(str, range(30)))
    codes, holders = random.integers(0, 30, 120), random.integers(0, 5, 120).astype(np.uint64)
    first = Tally.of(names, codes[:50], holders[:50])
    second = Tally.of(names[::-1], 29 - codes[50:], holders[50:])
    expected = {str(code) for code in codes if len(set(holders[codes == code])) >= 3}
    assert first.merge(second).common == expected


@pytest.mark.parametrize("model", ["auto", "naive"])
def test_a_streamed_file_keeps_the_same_values_out(model, tmp_path, streamed):
    rows = customers()
    rows.write_csv(path := tmp_path / "customers.csv")
    held = train(path, model=model)
    streamed()
    predictor = train(path, model=model)
    assert_keeps_secrets(predictor, tmp_path)
    np.testing.assert_allclose(predictor.predict(rows)["p_bad"], held.predict(rows)["p_bad"])


@pytest.mark.parametrize("hours", [24 * 7, 31])
def test_no_period_starts_or_ends_at_the_time_of_one_row(hours):
    random = np.random.default_rng(0)
    first = datetime.datetime(2020, 1, 1, 0, 0 if hours % 24 == 0 else 7)
    times = [first + datetime.timedelta(hours=hours * k) for k in range(300)]
    rows = pl.DataFrame({"when": times, "x": random.normal(size=300), "y": [0, 1] * 150})
    periods = minrisk.train(rows, "y", model="naive", time="when").periods
    starts = [datetime.datetime.fromisoformat(period.start) for period in periods]
    ends = [datetime.datetime.fromisoformat(period.end) for period in periods]
    tested = times[200:]
    assert len(periods) == 6
    assert not {*starts, *ends} & {tested[0], tested[-1]}
    assert len({*starts, *ends} & {*tested}) <= 2  # a round bound may meet a row by chance
    for period, start, end in zip(periods, starts, ends):
        assert period.evaluation.matrix.sum() == sum(start <= time <= end for time in tested)


def test_an_export_has_no_input_for_an_unused_column():
    rows = customers().drop("note").with_columns(country=pl.lit("everywhere"))
    inputs = {each.name for each in train(rows).to_onnx().graph.input}
    assert "town" in inputs
    assert not inputs & {"country", "email"}


def test_a_segment_of_one_row_is_not_named():
    branches = ["secret", *(f"branch{k % 21}" for k in range(630))]
    segments = segments_of(as_table(pl.DataFrame({"branch": branches})).column(0), None)
    assert segments.levels[-2:] == ("branch20", "(1 small one)")


@pytest.mark.parametrize("weight", [1, 500])
def test_a_long_remark_is_no_segment_however_few_the_values_or_heavy_its_row(weight):
    plans = ["the secret arrangement that was made with the mayor", *["basic", "plus"] * 30]
    column = as_table(pl.DataFrame({"plan": plans})).column(0)
    segments = segments_of(column, np.append(weight, np.ones(60)))
    assert segments.levels == ("basic", "plus", "(1 small one)")


@pytest.mark.parametrize("name", ["salary", "born"])
def test_segments_of_numbers_and_dates_show_no_single_rows_value(name):
    segments = segments_of(as_table(customers().select(name)).column(0), None)
    names = " ".join(segments.levels).replace(",", "")
    assert not SECRET.search(names.encode())
    assert str(BIRTHDAY) not in names
    assert np.bincount(segments.codes) == pytest.approx([60] * 5, abs=1)
