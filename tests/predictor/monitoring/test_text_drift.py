"""Drift in free text, which is told from the model's own counts of words."""

import itertools
import string
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import minrisk

WORDS = np.array(
    ["".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=3)]
)


def notes(n, seed, words=WORDS[:4000], blank=0.1, repeats=1):
    """Return texts whose words follow Zipf's law, and of which one word tells the label."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, len(words) + 1)
    drawn = random.choice(words, (n, 10), p=shares / shares.sum())
    is_late = random.random(n) < 0.4
    says_late = is_late ^ (random.random(n) < 0.1)
    texts = [
        " ".join([*row, "late" if says else "fine"] * repeats)
        for row, says in zip(drawn, says_late)
    ]
    texts = [None if random.random() < blank else text for text in texts]
    return pl.DataFrame({"note": pl.Series(texts, dtype=pl.String), "late": is_late})


def kinds_of_change(predictor, rows):
    (column,) = predictor.monitor(rows).to_dict()["columns"]
    return {change["kind"]: change for change in column["changes"]}


@pytest.fixture(scope="module", params=["auto", "naive"])
def predictor(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "m.minrisk"
    minrisk.train(notes(600, 0), "late", model=request.param, independent=True).save(path)
    return minrisk.Predictor.load(path)


@pytest.mark.parametrize("n", [5, 50, 2000])
@pytest.mark.parametrize("repeats", [1, 8])
def test_more_of_the_same_is_no_drift(predictor, n, repeats):
    for seed in 1, 2, 3:
        found = predictor.monitor(notes(n, seed, repeats=repeats).drop("late"))
        assert (found.drifted, found.unchecked) == ([], ())


@pytest.mark.parametrize("blank", [0.0, 0.4, 1.0])
def test_another_share_of_blank_texts_is_named(predictor, blank):
    rows = notes(1000, 1, blank=blank)
    changes = kinds_of_change(predictor, rows)
    assert list(changes) == ["gaps"]
    assert changes["gaps"]["before"] == pytest.approx(notes(600, 0)["note"].is_null().mean())
    assert changes["gaps"]["after"] == pytest.approx(rows["note"].is_null().mean())


def test_a_model_without_a_baseline_names_a_wholly_blank_text(predictor):
    bare = replace(predictor, baseline=None)
    with pytest.warns(minrisk.MinriskWarning):
        drifted = [bare.monitor(notes(300, 1, blank=blank)).drifted for blank in (0.1, 1.0)]
    assert drifted == [[], ["note"]]


def test_another_language_is_named_and_no_figure_is_expected(predictor):
    rows = notes(100, 1, words=WORDS[5000:9000]).drop("late")
    assert kinds_of_change(predictor, rows)["new words"]["after"] == pytest.approx(10 / 11)
    found = predictor.monitor(rows)
    assert found.overall.expected["accuracy"].undefined
    assert "(new words): 91% of the words" in repr(found)
    assert "(new words)" in found.to_html()


def test_unchanged_texts_show_no_rise_in_new_words(predictor):
    (column,) = predictor.monitor(notes(2000, 1)).overall.columns
    (new_words,) = (cell for cell in column.cells if cell.cell == "(new words)")
    assert 0 < new_words.after <= new_words.before


def test_another_subject_in_known_words_is_named(predictor):
    words = WORDS[:4000].copy()
    words[[0, 50]] = words[[50, 0]]
    changes = kinds_of_change(predictor, notes(200, 1, words=words))
    assert list(changes) == ["words"]
    assert changes["words"]["cell"] in (f"'{WORDS[0]}'", f"'{WORDS[50]}'")


def test_new_dates_and_order_numbers_are_no_drift(predictor):
    rows = notes(1000, 1).with_columns(note=pl.format("{} 2031 A{}", "note", pl.int_range(1000)))
    assert predictor.monitor(rows).drifted == []


def test_an_update_makes_its_words_usual(predictor):
    def mixed(seed):
        return pl.concat([notes(300, seed), notes(300, seed, words=WORDS[5000:9000])])

    assert predictor.monitor(mixed(2)).drifted == ["note"]
    updated = predictor.update(notes(600, 1, words=WORDS[5000:9000]))
    assert updated.monitor(mixed(2)).drifted == []


def test_no_rare_word_of_either_table_is_shown():
    def with_name(rows, name):
        first = pl.int_range(pl.len()) == 0
        return rows.with_columns(
            note=pl.when(first).then(pl.lit(f"{name} " * 200)).otherwise("note")
        )

    predictor = minrisk.train(with_name(notes(300, 0), "oppenheimer"), "late", model="naive")
    shown = str(predictor.monitor(with_name(notes(300, 1), "hildegard")).to_dict())
    assert any(f"'{word}'" in shown for word in WORDS[:10])
    assert "oppenheimer" not in shown
    assert "hildegard" not in shown
    assert "#" not in shown


def test_the_class_mix_of_texts_is_estimated_unless_their_words_changed(predictor):
    rows = notes(3000, 1).filter(pl.col("late") | (pl.int_range(3000) % 8 == 0))
    late = predictor.monitor(rows.drop("late")).class_mix[1]
    assert late.live == pytest.approx(rows["late"].mean(), abs=0.1)
    foreign = notes(500, 1, words=WORDS[5000:9000]).drop("late")
    assert predictor.monitor(foreign).class_mix[1].live is None
