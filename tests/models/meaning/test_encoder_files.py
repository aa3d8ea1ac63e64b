import hashlib
import json
import shutil
import subprocess
import sys
import zipfile

import huggingface_hub.constants
import numpy as np
import pytest

import minrisk
from minrisk.models.meaning import embedding
from minrisk.models.meaning.embedding import embedder_of
from minrisk.models.meaning.encoder_files import find_encoder
from tests.models.meaning.toy_encoder import WORDS, texts, vector_of, write_encoder

COMMIT = "0123456789" * 4
NEW = texts(5, seed=1)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """The hub's cache is empty, and the hub cannot be reached."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


def saved(meaning, path):
    rows = texts(15)
    minrisk.BayesClassifier("text", meaning=meaning).fit(rows[:, :1], rows["subject"]).save(path)
    return path


def predicted(path):
    return minrisk.Predictor.load(path).predict_proba(NEW)


def cached_encoder(tmp_path):
    repository = tmp_path / "hub" / "models--toy--subjects"
    snapshot = write_encoder(repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    return snapshot


def test_the_file_names_the_encoder_its_revision_and_its_checksum(tmp_path):
    snapshot = cached_encoder(tmp_path)
    path = saved("toy/subjects", tmp_path / "m")
    named = json.loads(zipfile.ZipFile(path).read("model.json"))["content"]["recipe"]["encoder"]
    files = (snapshot / "onnx/model.onnx").read_bytes() + (snapshot / "tokenizer.json").read_bytes()
    assert (named["name"], named["revision"]) == ("toy/subjects", COMMIT)
    assert named["checksum"] == hashlib.sha256(files).hexdigest()
    assert find_encoder(f"toy/subjects@{COMMIT}") == find_encoder("toy/subjects")


def test_a_model_file_never_causes_a_download(tmp_path):
    snapshot = cached_encoder(tmp_path)
    path = saved("toy/subjects", tmp_path / "m")
    shutil.rmtree(snapshot)
    advice = f"not on this machine. Get it with `hf download toy/subjects --revision {COMMIT}"
    with pytest.raises(minrisk.MinriskError, match=advice):
        predicted(path)
    with pytest.raises(minrisk.MinriskError, match=advice):
        minrisk.load(path).partial_fit(NEW[:, :1], NEW["subject"])


def test_a_moved_folder_is_found_through_the_variable(tmp_path, monkeypatch):
    path = saved(write_encoder(tmp_path / "here"), tmp_path / "m")
    before = predicted(path)
    (tmp_path / "here").rename(tmp_path / "there")
    with pytest.raises(minrisk.MinriskError, match="not on this machine.*MINRISK_ENCODER"):
        predicted(path)
    monkeypatch.setenv("MINRISK_ENCODER", str(tmp_path / "there"))
    np.testing.assert_array_equal(predicted(path), before)


def test_a_different_encoder_is_refused(tmp_path):
    path = saved(write_encoder(tmp_path / "e"), tmp_path / "m")
    predicted(path)
    write_encoder(tmp_path / "e", seed=1)
    with pytest.raises(minrisk.MinriskError, match="checksum differs"):
        predicted(path)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("onnx/model.onnx", None, "has no encoder that can be used"),
        ("tokenizer.json", None, "has no encoder that can be used"),
        ("onnx/model.onnx", "version https://git-lfs", "does not run"),
        ("tokenizer.json", "{}", "does not run"),
        ("tokenizer_config.json", "[1", "Cannot read .*tokenizer_config.json"),
    ],
)
def test_a_broken_folder_gets_a_clear_error(tmp_path, file, content, message):
    folder = write_encoder(tmp_path / "e")
    (folder / file).unlink(missing_ok=True)
    if content:
        (folder / file).write_text(content)
    with pytest.raises(minrisk.MinriskError, match=message):
        saved(folder, tmp_path / "m")


@pytest.mark.parametrize(
    ("name", "message"),
    [("./nowhere", "nor a model"), ("a b", "nor a model"), ("toy/x", "cannot be downloaded")],
)
def test_a_wrong_name_gets_a_clear_error(name, message):
    with pytest.raises(minrisk.MinriskError, match=message):
        find_encoder(name)


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(minrisk.MinriskError, match="needs the extra 'meaning'"):
        find_encoder(folder)


def test_a_folder_says_how_to_pool_and_where_to_cut(tmp_path):
    folder = write_encoder(tmp_path / "e")

    def vector():
        return embedder_of(find_encoder(folder)).of_texts([" ".join(WORDS[:4])])[0]

    np.testing.assert_allclose(vector(), vector_of(" ".join(WORDS[:4])), atol=1e-3)
    (folder / "tokenizer_config.json").write_text('{"model_max_length": 2}')
    np.testing.assert_allclose(vector(), vector_of(" ".join(WORDS[:2])), atol=1e-3)
    (folder / "1_Pooling").mkdir()
    for mode, word in ("cls_token", WORDS[0]), ("lasttoken", WORDS[1]):
        (folder / "1_Pooling/config.json").write_text(f'{{"pooling_mode_{mode}": true}}')
        np.testing.assert_allclose(vector(), vector_of(word), atol=1e-3)


def test_train_runs_the_encoder_once_for_each_text(tmp_path, monkeypatch):
    import onnxruntime

    runs = []
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda *given: runs.append(1) or run(*given)
    )
    minrisk.train(texts(15), "subject", meaning=write_encoder(tmp_path / "e"))
    assert len(runs) == 1 + 45  # Loading tries it on one text.


def test_texts_that_are_forgotten_get_the_same_vectors_again(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "_REMEMBERED_BYTES", 100)
    embedder = embedder_of(find_encoder(write_encoder(tmp_path / "e")))
    notes = texts(30)["note"].to_list()
    for _ in range(2):
        np.testing.assert_allclose(embedder.of_texts(notes), list(map(vector_of, notes)), atol=1e-3)


def test_a_model_without_meaning_imports_none_of_its_libraries():
    program = (
        "import minrisk, sys; "
        "minrisk.train([{'x': k % 3, 'y': k % 2} for k in range(20)], 'y', model='naive'); "
        "print({'huggingface_hub', 'onnxruntime', 'tokenizers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]) == b"set()\n"
