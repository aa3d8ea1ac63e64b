import pickle
from pkgutil import resolve_name

import pytest

import minrisk
from minrisk.estimators.old_pickles import STRUCTS


@pytest.mark.parametrize("old_path", [path for path in STRUCTS if "Cutoff" not in path])
def test_a_struct_still_takes_the_fields_that_old_pickles_give_it(old_path):
    path, names = STRUCTS[old_path]
    old_fields = tuple(names.split())
    fields = resolve_name(path).__struct_fields__
    assert set(old_fields) <= set(fields)
    if path == f"minrisk.{old_path}":  # the pickle calls the class itself, by position
        assert fields[: len(old_fields)] == old_fields


def test_a_model_whose_text_no_file_can_hold_is_pickled_all_the_same():
    X = [["\ud83d"], ["\ud83d"], ["b"], ["b"]]
    model = minrisk.NaiveBayes().fit(X, [0, 0, 1, 1])
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == [0, 0, 1, 1]
