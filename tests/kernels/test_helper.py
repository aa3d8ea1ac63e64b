"""A fork needs a process without threads, so each test starts one."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import fresh_python, needs_fork

pytestmark = needs_fork

SHARE = """
import os
from minrisk.kernels.helper import helper_process, shared_with

ours = os.getpid()
def work():
    {there}
    return os.getpid() == ours

with helper_process("json") as helper:
    if helper:
        with shared_with(helper, work) as result:
            print("here" if result() else "there")
    else:
        print("no helper")
try:
    os.wait()
except ChildProcessError:
    pass
else:
    print("a child is left")
"""
TRAIN = """
from minrisk.cli.entry import main
from minrisk.kernels import helper

shared_with = helper.shared_with
helper.shared_with = lambda *given: open("shared", "w").close() or shared_with(*given)
main()
"""


@pytest.mark.parametrize(
    ("there", "place"),
    [
        ("", "there"),
        ("assert os.getpid() == ours", "here"),
        ("os.getpid() == ours or os._exit(9)", "here"),
    ],
)
def test_work_that_the_helper_fails_at_is_done_here(there, place):
    assert fresh_python(SHARE.format(there=there)) == place


def test_the_helper_stops_working_when_the_first_process_is_killed():
    there = "os.kill(ours, 9); import time; time.sleep(60); print('left behind', flush=True)"
    assert fresh_python(SHARE.format(there=there), status=-9) == ""


@pytest.mark.parametrize("library", ["OMP", "NUMBA", "OPENBLAS"])
def test_a_limit_of_one_thread_rules_out_the_helper(library):
    assert fresh_python(SHARE.format(there=""), **{f"{library}_NUM_THREADS": "1"}) == "no helper"


def test_training_prints_the_same_with_and_without(loans_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = [
        "train",
        "loans.csv",
        "--target",
        "outcome",
        "--beta",
        "2",
        "--positive",
        "bad",
        "--json",
    ]
    alone = fresh_python(TRAIN, *line, OMP_NUM_THREADS="1")
    assert not Path("shared").exists()
    assert fresh_python(TRAIN, *line) == alone
    assert Path("shared").exists()


def test_the_threads_of_blas_change_no_bit_of_a_trained_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).lognormal(size=(14_000, 15))
    rows[::50, 2] = np.nan
    pl.DataFrame(rows).with_columns(y=rows[:, 0] + rows[::-1, 1] > 9).write_parquet("rows.parquet")
    line = ["train", "rows.parquet", "--target", "y", "--model", "lda", "--json"]
    alone = fresh_python(TRAIN, *line, OMP_NUM_THREADS="1"), Path("rows.minrisk").read_bytes()
    assert (fresh_python(TRAIN, *line), Path("rows.minrisk").read_bytes()) == alone
