import datetime as dt

import pytest

from minrisk.data.reading.cells import open_cells
from minrisk.data.reading.dataset import read_training_rows
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Relations


@pytest.fixture
def dated_csv(tmp_path):
    """Ten days, each in many rows. The first row has no label, and a day of its own."""
    rows = [f"{dt.date(2024, 1, 1 + k % 10)},{k % 7},{'abb'[k % 3]}\n" for k in range(600)]
    path = tmp_path / "dated.csv"
    path.write_text("day,x,y\n2020-05-05,1,\n" + "".join(rows))
    return path


@pytest.mark.parametrize("given", [{}, {"day": "gaussian"}])
def test_the_labelled_rows_dates_are_described_as_dates(dated_csv, given):
    cells = open_cells(dated_csv, Dialect(), lambda notice: None)
    dataset, _, _ = read_training_rows(cells, "y", given, ["gaussian"], Relations())
    assert dataset.profiles[0].detail == "dates, 2024-01-01 to 2024-01-10"


@pytest.mark.parametrize("is_streamed", [False, True])
def test_train_describes_many_dates_as_dates(run, streamed, tmp_path, is_streamed):
    days = [dt.date(2024, 1, 1) + dt.timedelta(k % 101) for k in range(600)]
    rows = [f"{day},{k % 7},{'abb'[k % 3]}\n" for k, day in enumerate(days)]
    (tmp_path / "dated.csv").write_text("day,x,y\n" + "".join(rows))
    if is_streamed:
        streamed()
    result = run("train dated.csv --target y --model naive --independent -o m --json")
    assert result["columns"][0]["detail"].startswith("dates, 2024-01-01 to ")
