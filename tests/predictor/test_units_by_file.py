"""Other units are refused before any decision is given out, and each file is judged by itself."""

import polars as pl
import pytest

from minrisk import MinriskError, compare_models
from tests.predictor.test_new_rows import rows, trained

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def in_cents(table):
    return table.with_columns(pl.col("income") * 100)


@pytest.fixture(params=[40, 600])
def months(request, tmp_path):
    """Return three files, of which the second is in cents, and may be small."""
    paths = [tmp_path / f"{month}.csv" for month in ("jan", "feb", "mar")]
    tables = rows(600, 1), in_cents(rows(request.param, 2)), rows(600, 3)
    for path, table in zip(paths, tables):
        table.write_csv(path)
    return paths


def test_a_later_file_in_cents_is_refused_before_the_first_batch(months):
    with pytest.raises(MinriskError, match=r"feb\.csv.*'income'"):
        next(trained().predict_batches(months))


def test_a_shortlist_an_update_and_a_comparison_refuse_one_file_in_cents(months):
    with pytest.raises(MinriskError, match=r"feb\.csv.*'income'"):
        trained().predict(months, only="bad", top=5)
    with pytest.raises(MinriskError, match=r"feb\.csv.*'income'"):
        trained().update(months)
    with pytest.raises(MinriskError, match=r"feb\.csv.*'income'"):
        compare_models({"old": trained(), "new": trained("lda")}, months)


def test_an_accepted_file_in_cents_gets_a_notice(months):
    with pytest.warns(match="'income'") as caught:
        trained().predict(months, accept_units=True)
    assert "other-units" in [each.message.notice.code for each in caught]
    grown = trained().update(months, accept_units=True)
    assert "other-units" in [notice.code for notice in grown.notices]


@pytest.mark.parametrize("start", [900, 1500, 2100])
def test_a_later_stretch_in_cents_is_refused_before_the_first_batch(start, tmp_path, streamed):
    table = rows(3000, 1)
    mixed = [table[:start], in_cents(table[start : start + 900]), table[start + 900 :]]
    pl.concat(mixed).write_csv(path := tmp_path / "year.csv")
    predictor = trained()
    streamed()
    with pytest.raises(MinriskError, match="'income'"):
        next(predictor.predict_batches(path))


def test_files_of_sorted_rows_are_not_in_other_units(tmp_path):
    for number, part in enumerate(rows(3000, 1).sort("income").iter_slices(100)):
        part.write_csv(tmp_path / f"{number}.csv")
    paths = sorted(tmp_path.glob("*.csv"))
    assert trained().predict(paths).height == 3000
    assert trained().update(paths).describe()["rows"] == 3600
