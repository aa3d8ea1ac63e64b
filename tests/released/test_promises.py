"""What a release's docs showed still works, and what any release wrote still opens."""

import json
import pickle
import re
import shutil
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import minrisk
from minrisk.mail.imap.journal import key_of, open_journal
from tests.released.answers import answers_of
from tests.released.further_samples import FILED, KEPT, decisions_of
from tests.released.surface import is_documented, surface
from tests.support import fresh_python

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/surface.txt"))


def named(path):
    return str(path.relative_to(HERE))


def promised_facts():
    for listing in HERE.glob("*/documented.txt"):
        words = set(listing.read_text().split())
        facts = listing.with_name("surface.txt").read_text().splitlines()
        yield from (fact for fact in facts if is_documented(fact, words))


def is_kept(fact, offered):
    """Return whether a program that relies on the fact still runs.

    The records give **keywords a place among the arguments and count them as needed, and no call
    depends on either.
    """
    as_keywords = re.sub(r"takes (\w+) at \d+", r"takes **\1", fact)
    if fact in offered or as_keywords in offered:
        return True
    needs = re.fullmatch(r"(\S+) needs only \((.*)\)", fact)
    if not needs:
        return False
    name, before = needs[1], needs[2].split(", ")
    # A call still runs if the last of those have become optional, or were keywords all along.
    for count, first_optional in enumerate(before):
        is_taken = {f"{name} takes **{first_optional}", f"{name} takes {first_optional} at {count}"}
        if f"{name} needs only ({', '.join(before[:count])})" in offered and is_taken & offered:
            return True
    return False


def test_a_fact_is_broken_by_a_new_required_argument_or_a_moved_one():
    offered = {"f needs only (a)", "f takes **options", "f takes a at 0", "g needs only (a, b)"}
    assert is_kept("f needs only (a, options)", offered)
    assert not is_kept("f needs only (a, b)", offered)
    assert not is_kept("g needs only (a)", offered)
    assert not is_kept("f takes a at 1", offered)


def test_only_what_the_docs_showed_is_promised():
    promised = set(promised_facts())
    assert {"evaluation.auc", "minrisk.decide takes costs at 2"} <= promised
    assert {"minrisk train --target", "minrisk evaluate --by"} <= promised
    assert "minrisk train --json has .fitted_rows" not in promised
    assert "minrisk.Predictor takes notices at 1" not in promised


def test_no_documented_name_argument_flag_or_json_key_goes_away(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offered = surface()
    assert sorted(fact for fact in set(promised_facts()) if not is_kept(fact, offered)) == []


@pytest.mark.parametrize("model", sorted(HERE.glob("*/*.minrisk")), ids=named)
def test_a_stored_model_predicts_as_it_did_and_learns_on(model, run, either_engine):
    rows, expected = model.with_name("rows.csv"), pl.read_csv(model.with_suffix(".csv"))
    run("predict -o out.csv", model, rows)
    assert_frame_equal(pl.read_csv("out.csv"), expected)
    loaded = minrisk.load(model)
    found = loaded.predict_proba(minrisk.read_table(rows).select(*loaded.feature_names_in_))
    assert found == pytest.approx(expected[:, 1:].to_numpy(), rel=1e-5)
    loaded.save("again")
    target = "--target phone" if model.stem in ("counts", "words") else ""
    run(f"update again --accept-repeats {target}", rows)  # The rows are some of training's.


OPENERS = {
    ".minrisk": minrisk.load,
    ".pickle": lambda path: pickle.loads(path.read_bytes()),
    ".joblib": joblib.load,
}
STORED = [p for p in sorted(HERE.glob("*/*")) if p.suffix in OPENERS and p.stem != "powers"]


@pytest.mark.parametrize("path", STORED, ids=named)
@pytest.mark.parametrize("again", [False, True])
def test_a_stored_estimator_explains_and_learns_on_as_it_did(path, again):
    estimator = OPENERS[path.suffix](path)
    if again:
        estimator = pickle.loads(pickle.dumps(estimator))
    promise = "a recall of at least 0.8, at 95% confidence" if path.stem == "naive" else None
    assert getattr(estimator, "promise_", None) == promise
    inner = getattr(estimator, "estimator_", estimator)
    is_default_model = isinstance(inner, minrisk.BayesClassifier)
    found, expected = answers_of(estimator, path.parent), path.with_suffix(".json").read_text()
    for name, values in json.loads(expected).items():
        if name == "decisions":
            assert found[name] == values
        elif name == "evidence" and is_default_model:
            # Its evidence is now Shapley values. Two rows' totals still differ by as much.
            totals = [np.diff(np.sum(each, axis=1), axis=0) for each in (found[name], values)]
            np.testing.assert_allclose(*totals, rtol=1e-7, atol=1e-9)
        else:
            np.testing.assert_allclose(found[name], values, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("release", RELEASES, ids=named)
def test_a_pickled_transformer_transforms_as_it_did(release):
    X = minrisk.read_table(release / "rows.csv").select("duration", "east")
    transformer = pickle.loads((release / "powers.pickle").read_bytes())
    for each in transformer, pickle.loads(pickle.dumps(transformer)):
        np.testing.assert_allclose(
            each.transform(X), json.loads((release / "powers.json").read_text())
        )


def test_a_pickle_opens_in_a_process_that_has_not_imported_minrisk():
    code = "import pickle, sys; print(*pickle.load(open(sys.argv[1], 'rb')).classes_)"
    assert fresh_python(code, HERE / "0.1.0" / "auto.pickle") == "bad good"


def old_pickle(module, name, state):
    """Return the pickle of an object whose class was at this path."""
    instance = pickle.GLOBAL + f"{module}\n{name}\n".encode() + pickle.EMPTY_TUPLE + pickle.NEWOBJ
    attributes = pickle.dumps(state, protocol=3).removesuffix(pickle.STOP)
    return instance + attributes + pickle.BUILD + pickle.STOP


def test_pickled_costs_and_predictors_open_without_an_estimator_before_them(tmp_path):
    """They import no estimator, so nothing registers the paths that release 0.2.0 gave them."""
    costs = {"amounts": {("bad", "good"): 5.0}, "actions": None, "reject": 0.6}
    predictor = {"file": (HERE / "0.2.0" / "naive.minrisk").read_bytes()}
    (tmp_path / "old").write_bytes(
        old_pickle("minrisk.decisions.costs", "Costs", costs)
        + old_pickle("minrisk.predictor.predictor", "Predictor", predictor)
    )
    code = (
        "import pickle, sys; stream = open(sys.argv[1], 'rb');"
        "costs = pickle.load(stream); classes = pickle.load(stream).classes;"
        "print(*classes, costs.matrix(classes)[1][0, 1])"
    )
    assert fresh_python(code, tmp_path / "old") == "bad good 5.0"


@pytest.mark.parametrize("release", RELEASES, ids=named)
@pytest.mark.parametrize("restored", [False, True])
def test_a_mail_store_judges_as_it_did_and_forgets_exactly(release, restored, run):
    if restored:
        run("mail restore --store .", release / "dump.jsonl")
    else:
        shutil.copy(release / "mail.sqlite", ".")
    spam_filter, expected = (
        minrisk.MailFilter("."),
        json.loads((release / "verdicts.json").read_text()),
    )
    found = spam_filter.check_all(release / "fresh.mbox")
    assert list(found) == [(label, pytest.approx(p)) for label, p in expected]
    assert spam_filter.stats().automatic == 1
    assert spam_filter.forget(release / "learnt.mbox").unchanged == 0
    assert spam_filter.stats().features == 0


@pytest.mark.parametrize("stored", sorted(HERE.glob("*/further/*.minrisk")), ids=named)
def test_a_stored_predictor_decides_as_it_did(stored, monkeypatch):
    monkeypatch.setenv("MINRISK_ENCODER", str(stored.with_name("encoder")))
    expected = pl.read_csv(stored.with_suffix(".csv"))
    unpickled = pickle.loads(stored.with_suffix(".pickle").read_bytes())
    for predictor in minrisk.Predictor.load(stored), unpickled:
        found = decisions_of(predictor, stored.parent, stored.stem)
        assert_frame_equal(found, expected, check_dtypes=False)


@pytest.mark.parametrize("stored", sorted(HERE.glob("*/further/journal.sqlite")), ids=named)
def test_a_stored_journal_knows_its_mails_and_what_is_left_to_do(stored, tmp_path):
    with open_journal(Path(shutil.copy(stored, tmp_path))) as journal:
        journal.set_folder("inbox", "INBOX", 7)
        assert journal.is_taught()
        assert journal.uids("inbox") == {1, 2}
        assert journal.status(key_of(KEPT)) == "kept"
        assert journal.plans("file") == [(key_of(FILED), 2)]
