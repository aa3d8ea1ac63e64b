import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import minrisk
from minrisk.data.tables.labels import as_labels
from minrisk.models.meaning.meaning_factor import VectorSums, linear_terms
from tests.models.meaning.toy_encoder import spelt, texts, vector_of
from tests.output.server.test_server import ask, serving

AS_TEXT = {"note": "text"}
NEW = texts(100, seed=1)


def fitted(rows, meaning, **fit):
    model = minrisk.BayesClassifier(kinds=AS_TEXT, meaning=meaning)
    return model.fit(rows.drop("subject"), rows["subject"], **fit)


def loss(model, rows):
    return log_loss(rows["subject"], model.predict_proba(rows.drop("subject")))


def test_the_distance_term_is_linear_discriminant_analysis():
    rows = texts(30)
    vectors = np.array([vector_of(text) for text in rows["note"]], float)
    sums = VectorSums.of(vectors, as_labels(rows["subject"]))
    distance, direction = linear_terms(sums, sums.scatter / len(rows), shrinkage=0.3)
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(vectors, rows["subject"])
    inputs = np.column_stack([vectors, np.ones(len(rows))])
    ours, theirs = inputs @ distance.T, peer.decision_function(vectors)
    np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=1e-8)
    # Without shrinkage, the direction term has a variance of 1 within the classes.
    _, direction = linear_terms(sums, sums.scatter / len(rows), shrinkage=0.0)
    slopes = direction[:, :-1]
    np.testing.assert_allclose(((slopes @ sums.scatter) * slopes).sum(axis=1), len(rows))


def test_it_decides_texts_whose_words_it_was_never_taught(trained):
    words_alone = fitted(texts(15), meaning=False)
    assert words_alone.score(NEW.drop("subject"), NEW["subject"]) < 0.85
    assert (trained.predict(NEW)["prediction"] == NEW["subject"]).mean() > 0.97


@pytest.mark.filterwarnings("ignore:The rows do not show")
def test_a_language_that_the_encoder_does_not_know_is_no_worse_off(folder):
    def foreign(count, seed):
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=count)
        words = random.integers(60, size=(count, 5)) + 20 * labels[:, None] + 1000
        noise = texts(count, seed)["note"][:count]
        notes = [" ".join([*map(spelt, row), more]) for row, more in zip(words, noise)]
        return pl.DataFrame({"note": notes, "subject": labels})

    rows, new = foreign(200, 0), foreign(500, 1)
    assert loss(fitted(rows, folder), new) < 1.03 * loss(fitted(rows, False), new)


def test_a_meaning_that_does_not_help_is_left_out_aloud(folder):
    rows = pl.DataFrame(
        {"note": [f"{'ab'[k % 2] * 5} x{k}" for k in range(40)], "subject": [0, 1] * 20}
    )
    with pytest.warns(minrisk.MinriskWarning, match="needs no encoder"):
        model = fitted(rows, folder)
    assert model.score(rows.drop("subject"), rows["subject"]) == 1


@pytest.mark.filterwarnings("ignore:The rows do not show")
def test_the_texts_of_one_group_do_not_vouch_for_each_other(folder):
    stems = texts(14)["note"][:40]
    rows = pl.DataFrame(
        {
            "note": [f"{stem} {more}" for stem in stems for more in ("a", "b", "c", "d")],
            "subject": np.repeat([0, 1] * 20, 4),
        }
    )
    model = fitted(rows, folder, groups=np.repeat(np.arange(40), 4))
    assert np.abs(model.predict_proba(NEW.drop("subject")) - 0.5).mean() < 0.15


def test_other_columns_and_trees_go_with_it(folder):
    def with_numbers(rows):
        x, y = np.random.default_rng(len(rows)).normal(size=(2, len(rows)))
        label = (rows["subject"] == "fruit").to_numpy() & (x * y > 0)
        return rows.with_columns(x=x, y=y, subject=label)

    rows, new = with_numbers(texts(80)), with_numbers(NEW)
    assert loss(fitted(rows, folder), new) < 0.8 * loss(fitted(rows, False), new)


def test_a_blank_text_keeps_the_prior_and_any_text_is_scored(folder):
    rows = pl.concat([texts(15), pl.DataFrame({"note": [None, " "], "subject": ["bird"] * 2})])
    model = fitted(rows, folder)
    odd = np.array([[None], [""], [" \n"], ["\ud83d \0"], ["word " * 100_000]], object)
    unnamed = clone(model).set_params(kinds="text").fit(rows[:, :1].to_numpy(), rows["subject"])
    found = unnamed.predict_proba(odd)
    np.testing.assert_allclose(found[:3], np.tile([17, 15, 15], (3, 1)) / 47)
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_update_and_merge_count_the_same_rows_alike(trained):
    more = texts(20, seed=2)
    updated = trained.update(more)
    merged = trained.merge(trained.update(more, empty_copy=True))
    np.testing.assert_allclose(merged.predict_proba(NEW), updated.predict_proba(NEW), atol=1e-9)
    sums = updated.model.summary.statistics[-1].sums
    every = pl.concat([texts(15), more]).filter(subject="bird")
    np.testing.assert_allclose(sums[0], sum(map(vector_of, every["note"])), atol=0.01)


def test_a_new_class_gets_its_meaning_from_an_update(folder):
    rows = texts(15)
    model = fitted(rows.filter(pl.col("subject") != "tool"), folder)
    tools = rows.filter(subject="tool")
    model.partial_fit(tools.drop("subject"), tools["subject"])
    assert model.score(NEW.drop("subject"), NEW["subject"]) > 0.9


def test_files_and_pickles_give_the_same_model(folder, tmp_path):
    model = fitted(texts(15), str(folder))
    model.save(tmp_path / "m")
    X = NEW.drop("subject")
    for twin in minrisk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        refitted = clone(twin).fit(texts(15).drop("subject"), texts(15)["subject"])
        np.testing.assert_array_equal(refitted.predict_proba(X), model.predict_proba(X))
        assert twin.partial_fit(X, NEW["subject"]).class_count_.sum() == 345


def test_the_evidence_adds_up_and_the_reason_names_the_meaning(folder, trained):
    model = fitted(texts(15), folder)
    X = NEW.drop("subject")[:20]
    explained = model.explain(X)
    scores = explained.evidence.sum(axis=1) + explained.prior
    logs = model.predict_log_proba(X)
    np.testing.assert_allclose(scores - scores[:, :1], logs - logs[:, :1], atol=1e-8)
    reasons = trained.predict(X, explain=1)["reason_1"]
    assert reasons.str.contains("^note by its meaning( and '.*')?: ").all()
    blank = trained.predict(pl.DataFrame({"note": ["", X["note"][0]]}), explain=1)["reason_1"]
    assert "meaning" not in (blank[0] or "")


def test_monitor_and_the_reports_work(trained):
    assert trained.monitor(NEW).rows == len(NEW)
    assert [column["name"] for column in trained.describe()["columns"]] == ["note"]
    assert "note" in trained.to_html()


def test_the_server_answers_as_predict_does(trained, tmp_path):
    trained.save(tmp_path / "m")
    rows = NEW.select("note")[:1].to_dicts()
    with serving(tmp_path / "m") as (_, port):
        status, answer = ask(port, "/predict?explain=1", rows)
    assert status == 200
    assert answer["predictions"] == [pytest.approx(trained.predict(rows, explain=1).to_dicts()[0])]


def test_the_exports_refuse(trained):
    for export in trained.to_onnx, lambda: trained.to_sql("sqlite", "t"):
        with pytest.raises(minrisk.MinriskError, match="Free text cannot be exported"):
            export()


def test_a_streamed_file_learns_it_too(folder, streamed, tmp_path):
    texts(40).write_csv(tmp_path / "t.csv")
    streamed()
    predictor = minrisk.train(tmp_path / "t.csv", "subject", meaning=folder, kinds=AS_TEXT)
    assert predictor.model.summary.statistics[-1].counts.tolist() == [40] * 3


def test_train_suggests_it_once_where_labels_are_few(run, folder, tmp_path):
    texts(10).write_csv(tmp_path / "few.csv")
    texts(101).write_csv(tmp_path / "many.csv")
    hint = "--meaning would probably help"
    assert run("train few.csv --target subject").output.count(hint) == 1
    assert hint not in run("train many.csv --target subject").output
    assert hint not in run("train few.csv --target subject --model naive").output
    with_meaning = run("train few.csv --target subject --encoder", folder).output
    assert hint not in with_meaning
    assert "also uses the meaning of the text" in with_meaning
    assert "also uses the meaning of the text" in run("inspect few.minrisk").stdout
    assert "also uses the meaning" not in run("inspect many.minrisk").stdout
    assert "by its meaning" in run("predict few.minrisk many.csv --explain 1").output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"meaning": True, "model": "naive"}, "Only the default model"),
        ({"meaning": True, "kinds": {"note": "categorical"}}, "needs a column of free text"),
        ({"meaning": True, "model": LinearDiscriminantAnalysis()}, "only for minrisk's own"),
        ({"meaning": 3}, "Give True, the name of an encoder, or its folder"),
        ({"meaning": ""}, "Give True, the name of an encoder, or its folder"),
    ],
)
def test_train_refuses_what_cannot_have_a_meaning(options, message):
    with pytest.raises(minrisk.MinriskError, match=message):
        minrisk.train(texts(5), "subject", **options)


def test_the_estimator_refuses_a_table_without_text(folder):
    with pytest.raises(minrisk.MinriskError, match="needs a column of free text"):
        minrisk.BayesClassifier(meaning=folder).fit(np.arange(20)[:, None], [0, 1] * 10)
