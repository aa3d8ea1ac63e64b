import zipfile
from functools import reduce

import numpy as np
import polars as pl
import pytest

import minrisk
from minrisk.data.tables.labels import Labels
from minrisk.models.meaning.meaning_factor import VectorSums
from tests.models.meaning.toy_encoder import texts, vector_of

SECRETS = texts(1, seed=9)["note"].to_list()


def unit_vectors(count, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(count, 32))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def stored_sums(predictor, path):
    predictor.save(path)
    return minrisk.Predictor.load(path).model.summary.statistics[-1]


@pytest.mark.parametrize("seed", range(5))
def test_any_split_of_the_rows_gives_the_same_sums(seed):
    random = np.random.default_rng(seed)
    vectors = unit_vectors(60, seed)
    labels = Labels(tuple(range(15)), random.integers(15, size=60), random.uniform(1, 2, 60))
    parts = np.array_split(random.permutation(60), 7)
    merged = reduce(VectorSums.merge, [VectorSums.of(vectors[k], labels[k]) for k in parts]).tidy()
    whole = VectorSums.of(vectors, labels).tidy()
    for field in "counts", "sums", "products", "hashes":
        np.testing.assert_allclose(getattr(merged, field), getattr(whole, field), atol=1e-12)
        np.testing.assert_allclose(getattr(whole.tidy(), field), getattr(whole, field), atol=1e-12)
    np.testing.assert_array_equal(merged.counts > 0, np.bincount(labels.codes, minlength=15) >= 3)


@pytest.mark.parametrize(
    "notes",
    [SECRETS[:1], SECRETS[:2], SECRETS[:2] * 4, SECRETS[:1] * 200 + SECRETS],
    ids=["one row", "two rows", "copies of two", "one text far outweighs the rest"],
)
@pytest.mark.parametrize("route", ["train", "update", "estimator"])
@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
def test_a_class_of_too_few_texts_leaves_no_vector(folder, trained, tmp_path, notes, route):
    rare = pl.DataFrame({"note": notes, "subject": "zzz"})
    rows = pl.concat([texts(15), rare])
    if route == "train":
        model = minrisk.train(rows, "subject", meaning=folder, kinds={"note": "text"})
    elif route == "update":
        model = trained.update(rare)
    else:
        model = minrisk.BayesClassifier("text", meaning=folder).fit(rows[:, :1], rows["subject"])
    stored = stored_sums(model, tmp_path / "m")
    assert stored.counts.tolist() == [15, 15, 15, 0]
    assert not stored.sums[-1].any()
    assert set(stored.hashes.ravel()) == {0, 2, 3, 4}
    if len(notes) == 1:  # Nor is the row in the products, from which the others could be taken.
        others = np.array([vector_of(text) for text in texts(15)["note"]])
        np.testing.assert_allclose(stored.products, others.T @ others, atol=0.005)


@pytest.mark.parametrize("count", [1, 2])
def test_a_shard_of_one_or_two_rows_holds_nothing_of_their_vectors(trained, tmp_path, count):
    rows = pl.DataFrame({"note": SECRETS[:count], "subject": "bird"})
    stored = stored_sums(trained.update(rows, empty_copy=True), tmp_path / "m")
    assert not stored.sums.any()
    assert not stored.products.any()


def test_the_products_of_a_few_rows_tell_no_more_than_their_mean():
    vectors = unit_vectors(4)
    tidy = VectorSums.of(vectors, Labels(("a",), np.zeros(4, int))).tidy()
    mean = vectors.mean(axis=0)
    np.testing.assert_allclose(tidy.products, 4 * np.outer(mean, mean))


def test_the_file_holds_no_text(trained, tmp_path):
    trained.save(tmp_path / "m")
    document = zipfile.ZipFile(tmp_path / "m").read("model.json").decode()
    assert not any(text in document for text in texts(15)["note"])
