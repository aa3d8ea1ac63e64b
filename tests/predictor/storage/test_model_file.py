import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import minrisk
from minrisk import MinriskError, NaiveBayes
from minrisk.models.default.hyperparameters import Tuning
from minrisk.predictor.storage.upgrades import upgraded
from tests.released.answers import rows_for
from tests.support import assert_close

RELEASE = Path(__file__).parents[2] / "released" / "0.1.0"


@pytest.fixture
def path(loans, tmp_path):
    NaiveBayes(kinds={"income": "kernel"}).fit(*loans).save(tmp_path / "m")
    return tmp_path / "m"


def rewrite(path, where, value):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = parent = json.loads(members["model.json"])
    for key in where[:-1]:
        parent = parent[key]
    parent[where[-1]] = value
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        (["version"], 99, "from a newer minrisk"),
        (["format"], "other", "not a minrisk model"),
        (["content", "totals", "shape"], [10**6, 10**6], "stated size"),
        (["content", "totals", "shape"], [1, 2], "totals do not fit"),
        (["content", "classes"], ["good", "bad"], "not distinct and sorted"),
        (["content", "factors", 0, "columns"], [7], "columns that the model does not have"),
        (["content", "factors", 0, "columns"], [0, 1], "does not fit its factor"),
        (["content", "factors", 0, "family"], "os.system", "damaged"),
        (["content", "factors", 2, "edges"], [[1.0]], "does not fit its factor"),
        (["content", "statistics", 1, "levels", 0], ["own"], "do not fit the levels"),
        (["content", "statistics"], [], "damaged"),
    ],
)
def test_an_inconsistent_file_is_refused(path, where, value, message):
    rewrite(path, where, value)
    with pytest.raises(MinriskError, match=message):
        minrisk.load(path)


def test_a_cut_or_flipped_file_is_refused_or_unharmed(path, loans):
    data, expected = path.read_bytes(), minrisk.load(path).predict_proba(loans[0])
    for at in np.random.default_rng(0).integers(len(data), size=200):
        for broken in data[:at], data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]:
            path.write_bytes(broken)
            try:
                assert_close(minrisk.load(path).predict_proba(loans[0]), expected, 0)
            except MinriskError as error:
                assert "damaged" in str(error) or "not a minrisk" in str(error)  # noqa: PT017


def test_a_pickle_is_foreign(path):
    path.write_bytes(pickle.dumps(NaiveBayes()))
    with pytest.raises(MinriskError, match="not a minrisk model file"):
        minrisk.load(path)


@pytest.mark.parametrize("classes", [[False, True], [1, 2], [1.0, 2.0], ["1", "2"]])
def test_labels_keep_their_type(classes, tmp_path):
    NaiveBayes().fit([[0], [1]], classes).save(tmp_path / "m")
    assert repr(minrisk.load(tmp_path / "m").classes_.tolist()) == repr(classes)


def document_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def objects_in(value, where=()):
    if isinstance(value, dict):
        yield where
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from objects_in(inner, (*where, key))


@pytest.mark.parametrize("name", ["auto", "qda", "naive", "counts"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_an_unknown_field_is_refused_at_any_depth(name, saved_again, path):
    path.write_bytes((RELEASE / f"{name}.minrisk").read_bytes())
    if saved_again:
        minrisk.load(path).save(path)
    data, places = path.read_bytes(), objects_in(document_of(path))
    for where in {tuple(k for k in at if isinstance(k, str)): at for at in places}.values():
        path.write_bytes(data)
        rewrite(path, [*where, "novelty"], 1)
        with pytest.raises(
            MinriskError, match="habits" if where[-1:] == ("habits",) else "novelty"
        ):
            minrisk.load(path)


@pytest.mark.parametrize("constant", Tuning.__struct_fields__)
def test_a_model_goes_by_the_constants_in_its_file(constant, path):
    name = "words" if constant == "word_strengths" else "auto"
    (estimator := minrisk.load(RELEASE / f"{name}.minrisk")).save(path)
    X = rows_for(estimator, RELEASE)[0]
    for where in objects_in(document_of(path)):
        if where[-1:] == ("tuning",):
            other = {"word_strengths": [1.0, 9.0], "freedom": 3}.get(constant, 0.3)
            rewrite(path, [*where, constant], other)
    assert np.abs(minrisk.load(path).predict_proba(X) - estimator.predict_proba(X)).max() > 1e-4


def test_an_estimator_pickles_its_model_as_the_file(loans, path):
    model = minrisk.BayesClassifier().fit(*loans)
    model.save(path)
    assert path.read_bytes() in (data := pickle.dumps(model))
    assert set(re.findall(rb"minrisk\.[a-z_.]+", data)) == {b"minrisk.estimators.weighted"}


def test_the_group_column_of_format_2_moves_to_the_reading_rules():
    content = {"factors": [], "origin": {}, "rule": None, "reading": {}}
    content = upgraded(content | {"baseline": {"group": "shop", "worth": 0.1}}, version=2)
    assert (content["reading"], content["baseline"]) == ({"group": "shop"}, {"worth": 0.1})
