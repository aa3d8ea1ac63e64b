from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from minrisk import Costs, MinriskError, decide
from minrisk.decisions.given_costs import GivenCosts

CLASSES = ["bad", "good"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("true,bad,good\nbad,0,500\n", "no row for 'good'"),
        ("true,bad,good\nbad,0,50%\ngood,1,0\n", "percentage"),
        ("predicted,bad,good\nbad,0,1\ngood,5,0\n", "seems turned"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, text, message):
    path = tmp_path / "costs.csv"
    path.write_text(text)
    with pytest.raises(MinriskError, match=message):
        GivenCosts(path=path).read(None, print).for_classes(CLASSES)


@pytest.mark.parametrize(
    ("text", "classes"),
    [("Costs\n;Bad;GOOD\nbad;0;5,0\ngood;1;0\n", CLASSES), (",1,0\n1,0,5\n0.0,1,0\n", [1, 0])],
)
def test_a_file_in_any_dialect(tmp_path, text, classes):
    (path := tmp_path / "costs.csv").write_text(text)
    assert GivenCosts(path=path).read(None, print).for_classes(classes).matrix(classes)[
        1
    ].tolist() == [
        [0, 5],
        [1, 0],
    ]


def test_a_labelled_matrix_is_read_by_its_labels():
    frame = pd.DataFrame([[0, 1], [5, 0]], index=["good", "bad"], columns=["good", "bad"])
    assert Costs.from_matrix(frame, CLASSES).amounts["bad", "good"] == 5
    assert Costs.from_matrix(pd.DataFrame([[0, 5], [1, 0]]), [1, 0]).amounts[1, 0] == 5


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_labelled_probabilities_are_read_by_their_labels(frame):
    assert decide(frame({"good": [0.9], "bad": [0.1]}), CLASSES).action.tolist() == ["good"]


def test_a_repeated_class_is_refused():
    with pytest.raises(MinriskError, match="repeat"):
        decide([[0.7, 0.3]], ["a", "b", "b"])


def test_equal_costs_hash_alike():
    assert len({Costs({("a", "b"): Decimal(5)}), Costs({("a", "b"): 5})}) == 1
