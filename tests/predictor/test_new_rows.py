"""The same rows never count twice, and a column in other units is refused."""

import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minrisk
from minrisk import MinriskError, Predictor
from minrisk.predictor.monitoring.fingerprint import BatchScan
from minrisk.predictor.monitoring.other_units import rescaling, size_histogram

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def rows(count, seed):
    random = np.random.default_rng(seed)
    bad = random.random(count) < 0.4
    return pl.DataFrame(
        {
            "income": random.lognormal(10 - bad, 0.6).round(2),
            "rate": random.beta(2 + bad, 8).round(3),
            "flag": (random.random(count) < 0.02).astype(int),
            "day": np.datetime64("2020-01-01") + 1000 * seed + random.integers(0, 300, count),
            "plan": random.choice(["basic", "plus"], count),
            "y": np.where(bad, "bad", "good"),
        }
    )


def fit(table, model="naive", **options):
    return minrisk.train(table, "y", model=model, independent=True, **options)


@cache
def trained(model="naive"):
    return fit(rows(600, 0), model)


def counted(predictor):
    return predictor.describe()["rows"]


@pytest.mark.parametrize("count", [1, 200])
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_batch_is_known_in_any_order_and_format(tmp_path, count, ending):
    june = rows(count, 1)
    trained().update(june).update(rows(50, 2)).save(tmp_path / "m")
    again = june.reverse().select(june.columns[::-1]).with_columns(note=pl.lit("sent again"))
    path = tmp_path / f"june.{ending}"
    if ending == "parquet":
        again.cast({pl.Float64: pl.Float32, pl.Int64: pl.Int8}).write_parquet(path)
    else:
        again.write_csv(path) if ending == "csv" else again.write_excel(path)
    with pytest.raises(MinriskError, match="all of which the model has already counted"):
        Predictor.load(tmp_path / "m").update(path)


@pytest.mark.parametrize("model", ["naive", "auto"])
def test_the_training_rows_are_known_alone_in_part_and_among_others(model):
    old = rows(600, 0)
    for batch in old.reverse(), old[:200], pl.concat([old, rows(600, 1)]):
        with pytest.raises(MinriskError, match=r"already counted.*accept_repeats=True"):
            trained(model).update(batch)
    assert counted(trained(model).update(old, accept_repeats=True)) == 1200
    assert counted(trained(model).update(rows(600, 1))) == 1200


@pytest.mark.parametrize("columns", [["income", "plan", "y"], ["flag", "plan", "y"]])
def test_a_streamed_table_is_known_again(run, streamed, monkeypatch, columns):
    rows(3000, 0).select(columns).write_csv("old.csv")
    rows(3000, 0).select(columns).reverse().write_csv("again.csv")
    rows(3000, 1).select(columns).write_csv("new.csv")
    streamed()
    monkeypatch.setattr("minrisk.data.reading.first_pass._SAMPLED_ROWS", 1000)
    run("train old.csv --target y --model naive --independent -o m")
    before = Path("m").read_bytes()
    assert "--accept-repeats" in run("update m again.csv", status=2).stderr
    assert Path("m").read_bytes() == before
    run("update m new.csv")


@pytest.mark.parametrize("columns", [["income", "plan", "y"], ["plan", "y"]])
@pytest.mark.parametrize("empty_copy", [False, True])
def test_a_file_and_its_copy_do_not_both_count(tmp_path, columns, empty_copy):
    predictor = fit(rows(600, 0).select(columns))
    june, copy, july = (tmp_path / name for name in ("june.csv", "copy.parquet", "july.csv"))
    rows(100, 1).write_csv(june)
    rows(100, 1).reverse().write_parquet(copy)
    rows(90, 2).write_csv(july)
    for files in [june, june], [june, july, copy]:
        with pytest.raises(MinriskError, match=r"count twice.*accept_repeats=True"):
            predictor.update(files, empty_copy=empty_copy)
    assert counted(predictor.update([june, july])) == 790
    assert counted(predictor.update([june, copy], accept_repeats=True)) == 800


def test_a_batch_that_repeats_its_own_rows_is_refused():
    june = rows(400, 1)
    shares = {"50%": [june, june], "67%": [june[:30]] * 3, "20%": [june[:300], june[200:]]}
    for share, pieces in shares.items():
        with pytest.raises(MinriskError, match=f"About {share} of the rows"):
            trained().update(pl.concat(pieces))
    assert counted(trained().update(pl.concat([june, june[:3]]))) == 1003


def test_copies_are_new_rows_where_training_had_as_many():
    in_pairs = fit(pl.concat([rows(300, 0)] * 2))
    assert counted(in_pairs.update(pl.concat([rows(100, 1)] * 2))) == 800


@given(st.integers(0, 1000), st.integers(1, 5000), st.integers(1, 2000))
def test_independent_rows_are_not_taken_for_copies(seed, values, count):
    hashes = np.random.default_rng(seed).integers(0, values, count)
    scan = BatchScan(rows=count, total=0, lowest=np.sort(hashes), found=(), parts=())
    assert scan.copied_share() == 0


def test_merged_models_share_no_rows():
    first, june, july = trained(), rows(100, 1), rows(100, 2)
    shard = first.update(june, empty_copy=True)
    pairs = [
        (first, fit(rows(600, 0).reverse())),
        (first, first.update(june)),
        (first.update(june).update(july), shard),
        (first.merge(shard), first.update(june.reverse(), empty_copy=True)),
        (first, first.update(rows(600, 0)[:300], empty_copy=True)),
    ]
    for one, other in pairs:
        for left, right in (one, other), (other, one):
            with pytest.raises(MinriskError, match="count twice"):
                left.merge(right)
    both = shard.merge(first.update(july, empty_copy=True)).merge(first)
    assert counted(both) == 800
    with pytest.raises(MinriskError, match="already counted"):
        both.update(july)


def test_an_older_file_merges_with_neither_itself_nor_its_descendant():
    folder = Path(__file__).parent.parent / "released" / "0.1.0"
    old = Predictor.load(folder / "naive.minrisk")
    for other in Predictor.load(folder / "naive.minrisk"), old.update(folder / "rows.csv"):
        with pytest.raises(MinriskError, match="count twice"):
            old.merge(other)


def test_equal_rows_are_new_where_rows_often_repeat():
    table = rows(300, 0).select("plan", "y")
    assert counted(fit(table).update(table[:1]).update(table[:1])) == 302


def test_the_same_cells_with_other_weights_are_another_batch():
    table = rows(300, 0).with_columns(w=pl.int_range(300) % 3 + 1)
    assert counted(fit(table, weight="w").update(table.with_columns(w=pl.col("w") + 3))) > 300


def test_the_ledger_holds_no_value(tmp_path):
    row = rows(1, 1).with_columns(income=pl.lit(31415.92))
    trained().update(row).save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        assert b"31415" not in archive.read("model.json")
    last = Predictor.load(tmp_path / "m").ledger.batches[-1]
    assert (last.digest < 2**32, last.fingerprint) == (True, None)


@pytest.mark.parametrize("model", ["naive", "auto"])
@pytest.mark.parametrize(
    ("column", "factor"), [("income", 100), ("income", 1e-3), ("income", 11), ("rate", 100)]
)
def test_other_units_are_refused_unless_accepted(model, column, factor):
    predictor, batch = trained(model), rows(60, 1).with_columns(pl.col(column) * factor)
    for use in predictor.predict, predictor.update:
        with pytest.raises(MinriskError, match=f"'{column}' seems.*accept_units=True"):
            use(batch)
        with pytest.warns(minrisk.MinriskWarning, match="other units"):
            use(batch, accept_units=True)
    assert predictor.monitor(batch).to_dict()["other_units"] == [column]


@pytest.mark.parametrize("written", ["€{}", "{} EUR"])
def test_another_currency_sign_is_refused_even_in_one_row(written):
    def priced(table, form):
        return table.with_columns(income=pl.format(form, "income"))

    predictor = fit(priced(rows(300, 0), written))
    for use in predictor.predict, predictor.update:
        for count in 1, 20:
            with pytest.raises(MinriskError, match="another currency"):
                use(priced(rows(count, 1), "¥{}"))
        for same in "{} €", "{} EUR", "{}":
            use(priced(rows(20, 1), same))
    yen = priced(rows(20, 1), "¥{}")
    assert predictor.predict(yen, accept_units=True).height == 20
    assert predictor.monitor(yen).to_dict()["other_units"] == ["income"]


def test_one_of_two_files_in_cents_is_refused():
    cents = rows(200, 2).with_columns(pl.col("income") * 100)
    with pytest.raises(MinriskError, match="'income' seems"):
        trained().update(pl.concat([rows(400, 1), cents]))


def test_usual_changes_are_no_other_units():
    new = rows(2000, 5)
    batches = [
        new.with_columns(pl.col("income") * 2),
        new.sort("income").head(20),
        new.sort("income").tail(20),
        new.sort("rate").head(50),
        new.filter(flag=1),
        new[:1].with_columns(income=1e9),
        pl.concat([new[:4], new[4:5].with_columns(income=1e9)]),
    ]
    for batch in batches:
        assert trained().predict(batch).height == batch.height
        assert counted(trained().update(batch)) == 600 + batch.height


def is_rescaled(old, new):
    return rescaling(size_histogram(old), size_histogram(new)) is not None


@pytest.mark.parametrize("centre", [7, 8.2, 9.5, 10.6])
def test_a_near_currency_shows_in_a_tight_column_and_a_selection_of_rows_does_not(centre):
    old, new, many = (np.random.default_rng(n).lognormal(centre, 0.4, n) for n in (700, 500, 20000))
    assert all(is_rescaled(old, factor * new) for factor in (3, 4.3, 5, 0.25))
    assert not any(is_rescaled(old, factor * new) for factor in (0.5, 1.3, 2))
    assert not is_rescaled(old, np.sort(many)[-200:])
    assert not is_rescaled(old, np.sort(many)[:200])


def test_fahrenheit_is_another_unit_and_a_later_month_is_not():
    celsius = np.random.default_rng(0).normal(37, 0.6, 500)
    assert is_rescaled(celsius, 1.8 * celsius + 32)
    assert not is_rescaled(np.tile([2, 3], 200), np.tile([8, 12], 200))


def test_an_amount_that_only_the_costs_use_is_checked():
    predictor = fit(rows(300, 0), kinds={"income": "ignore"}, costs={("bad", "good"): "income"})
    with pytest.raises(MinriskError, match="'income' seems"):
        predictor.predict(rows(50, 1).with_columns(pl.col("income") * 100))


def test_a_long_file_is_judged_whole_and_before_any_output(run, streamed):
    trained().save("m")
    new = rows(3000, 1)
    cents = new.with_columns(pl.col("income") * 100)
    cents.write_csv("cents.csv")
    pl.concat([cents[:200], new]).write_csv("rich_first.csv")
    streamed()
    refused = run("predict m cents.csv", status=2)
    assert (refused.stdout, "--accept-units" in refused.stderr) == ("", True)
    assert run("predict m rich_first.csv --json")["rows"] == 3200
    assert "other units" in run("monitor m cents.csv").stderr


@given(st.integers(0, 1000), st.floats(0.1, 1.2), st.floats(-8, 15), st.integers(20, 500))
def test_a_factor_of_a_thousand_is_found_and_a_doubling_is_not(seed, spread, centre, count):
    random = np.random.default_rng(seed)
    old, new = (random.lognormal(centre, spread, size) for size in (1000, count))
    found = {
        factor: rescaling(size_histogram(old), size_histogram(factor * new)) is not None
        for factor in (1e-3, 0.6, 1, 2, 1e3)
    }
    assert found == {1e-3: True, 0.6: False, 1: False, 2: False, 1e3: True}
