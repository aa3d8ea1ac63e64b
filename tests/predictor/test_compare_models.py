import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import minrisk
from minrisk import MinriskError, compare_models
from minrisk.data.kernels.hashes import scramble
from minrisk.evaluation.comparing.verdict import compare_evaluations
from minrisk.predictor.monitoring.fingerprint import (
    Fingerprint,
    rules_out_training_rows,
    trained_stretch,
)

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")

COSTS = {("bad", "good"): "0.5*amount", ("good", "bad"): 100}


def make_loans(count, seed):
    """Return loans whose risk depends on the debt, and is far higher in the north."""
    random = np.random.default_rng(seed)
    debt = random.normal(size=count)
    region = random.choice(["north", "south", "east", "west"], count)
    is_bad = random.logistic(size=count) < 1.5 * debt + 4 * (region == "north") - 2
    return pl.DataFrame(
        {
            "debt": debt,
            "region": region,
            "age": random.uniform(20, 70, count).round(1),
            "amount": random.uniform(200, 900, count).round(),
            "y": np.where(is_bad, "bad", "good"),
        }
    )


PAST = make_loans(1000, seed=0)
MARCH = make_loans(1500, seed=1)


def trained(data=PAST, **options):
    return minrisk.train(data, "y", **{"model": "naive", "independent": True} | options)


@pytest.fixture(scope="module")
def models():
    return {
        "old": trained(costs=COSTS, kinds={"region": "ignore"}),
        "new": trained(costs={("bad", "good"): 3}),
    }


def rounded(figures):
    """Return the figures without their last digits, which depend on the order of summing."""
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 9))


def decisions_and_costs(model, data):
    decided = model.predict(data)["prediction"].to_numpy()
    is_bad = data["y"].to_numpy() == "bad"
    missed = np.where(is_bad & (decided == "good"), data["amount"].to_numpy() / 2, 0)
    return decided, missed + np.where(~is_bad & (decided == "bad"), 100, 0)


def test_each_decides_by_its_own_rule_and_pays_the_first_ones_costs(models):
    found = compare_models(models, MARCH)
    old_decisions, old_costs = decisions_and_costs(models["old"], MARCH)
    new_decisions, new_costs = decisions_and_costs(models["new"], MARCH)
    assert (found.figure, found.verdict, found.left_out) == ("cost", "replace", 0)
    assert [each.name for each in found.models] == ["new", "old"]
    assert found["old"].value.value == pytest.approx(old_costs.mean())
    assert found["new"].difference.value == pytest.approx((new_costs - old_costs).mean())
    changes = found["new"].changes
    assert changes.changed == (old_decisions != new_decisions).sum()
    assert changes.better == (new_costs < old_costs).sum()
    assert changes.excess == pytest.approx((new_costs - old_costs).sum())
    assert changes.worse == (new_costs > old_costs).sum()
    assert compare_models(dict(reversed(models.items())), MARCH).verdict == "keep"


def test_without_costs_the_log_loss_decides(models):
    plain = replace(models["old"], rule=None)
    reviewing = trained(costs={("bad", "review"): 0.2, ("good", "review"): 0.2})
    found = compare_models({"plain": plain, "reviewing": reviewing}, MARCH)
    expected = log_loss(MARCH["y"] == "good", reviewing.predict(MARCH)["p_good"])
    assert (found.figure, found.verdict) == ("log_loss", "replace")
    assert found["reviewing"].value.value == pytest.approx(expected)


def test_the_segments_are_those_where_the_changes_gather(models):
    blind = replace(models["old"], rule=None)
    seeing = replace(models["new"], rule=None)
    top = compare_models({"old": blind, "new": seeing}, MARCH)["new"].segments[0]
    assert (top.column, top.segment) == ("region", "north")
    assert top.rows == (MARCH["region"] == "north").sum()
    by_age = compare_models(models, MARCH, by="age")["new"]
    assert [each.column for each in by_age.segments] == ["age"] * 5
    assert sum(each.changed for each in by_age.segments) == by_age.changes.changed


def test_groups_are_allowed_for_without_being_told(models):
    few = MARCH[:150].with_columns(customer_id=pl.format("C{}", pl.int_range(150)))
    visits = pl.concat([few] * 8).with_columns(pl.col("debt") + pl.int_range(1200) * 1e-7)

    def width(found):
        return found["new"].difference.high - found["new"].difference.low

    with pytest.warns(minrisk.MinriskWarning, match="customer_id"):
        found = compare_models(models, visits)
    assert found.to_dict()["groups"] == 150
    assert width(found) == pytest.approx(width(compare_models(models, few)), rel=0.15)
    assert width(found) == pytest.approx(width(compare_models(models, visits, group="customer_id")))
    assert compare_models(models, pl.concat([MARCH[:150]] * 8)).to_dict()["groups"] == 150


def test_independent_rows_are_not_grouped(models, run):
    copies = pl.concat([MARCH[:150]] * 8)
    copies.write_csv("copies.csv")
    for name, model in models.items():
        model.save(name)
    found = run("compare old new --on copies.csv --independent --json")
    assert (found["rows"], found["groups"]) == (1200, None)
    with pytest.raises(MinriskError, match="Leave it or group"):
        compare_models(models, copies, independent=True, group="region")


def test_each_promise_is_checked_beside_the_flagged_rows():
    promising = {
        "old": trained(min_precision=0.7, positive="bad"),
        "new": trained(min_recall=0.6, positive="bad"),
        "other": trained(min_precision=0.7, positive="good"),
    }
    found = compare_models(promising, MARCH)
    is_bad = MARCH["y"] == "bad"
    for name in "old", "new":
        is_flagged = promising[name].predict(MARCH)["prediction"] == "bad"
        precision, recall = is_bad.filter(is_flagged).mean(), is_flagged.filter(is_bad).mean()
        line = rf"{name} +{is_flagged.sum()} +{precision:.3f} \(.*\) +{recall:.3f} \("
        assert re.search(line, repr(found))
    assert "old keeps its promise of a precision of at least 0.7" in repr(found)
    statuses = {each["name"]: each["promise"]["status"] for each in found.to_dict()["models"]}
    assert statuses == {"old": "kept", "new": "kept", "other": "unchecked"}
    shuffled = MARCH.with_columns(pl.col("y").shuffle(seed=0))
    assert compare_models(promising, shuffled)["old"].promise.status == "broken"
    beside_plain = compare_models({"plain": trained(), "old": promising["old"]}, MARCH)
    assert beside_plain["old"].promise.status == "kept"


def test_trainings_group_and_weight_columns_are_used(models):
    def surveyed(data):
        number = pl.int_range(data.height)
        return data.with_columns(shop=number % 40, w=1 + number % 3)

    first = trained(surveyed(PAST), costs=COSTS, group="shop", weight="w", independent=False)
    march = surveyed(MARCH)
    found = compare_models({"first": first, "new": models["new"]}, march)
    _, costs = decisions_and_costs(first, march)
    assert found.to_dict()["groups"] == 40
    assert found["first"].value.value == pytest.approx(np.average(costs, weights=march["w"]))


def test_a_sample_to_label_is_weighted_back_to_its_table(models):
    scored = MARCH.with_columns(models["old"].predict(MARCH)["p_bad"])
    picked = minrisk.sample_to_label(scored, score="p_bad", rows=300, threshold=0.7)
    _, costs = decisions_and_costs(models["old"], picked)
    expected = np.average(costs, weights=picked["minrisk_weight"])
    assert compare_models(models, picked)["old"].value.value == pytest.approx(expected, rel=1e-3)


def test_a_sample_gets_the_verdict_that_evaluate_gives_it(models):
    scored = MARCH.with_columns(models["old"].predict(MARCH)["p_bad"])
    picked = minrisk.sample_to_label(scored, score="p_bad", rows=300, threshold=0.7)
    picked = picked.with_columns(pl.when(pl.int_range(300) < 200).then("y"))
    evaluations = {
        name: minrisk.evaluate(
            picked["y"],
            model.predict_proba(picked),
            model.predict(picked)["prediction"],
            costs=COSTS,
            data=picked,
        )
        for name, model in models.items()
    }
    expected = compare_evaluations(evaluations)["new"].difference
    typed = pl.when(pl.int_range(300) % 3 == 0).then(pl.col("y").str.to_uppercase() + ".")
    resaved = picked.with_columns(y=typed.otherwise("y"))
    found = compare_models(models, resaved.rename({"minrisk_weight": "Minrisk Weight"}))
    assert found["new"].difference.to_dict() == pytest.approx(expected.to_dict())
    assert found["new"].changes.rows == pytest.approx(MARCH.height)


def test_rows_without_a_label_do_not_count(models):
    still_open = MARCH.with_columns(pl.when(pl.int_range(1500) >= 500).then(pl.col("y", "amount")))
    found, expected = (compare_models(models, rows).to_dict() for rows in (still_open, MARCH[500:]))
    assert rounded(found) == rounded(expected)


def test_several_files_are_compared_as_one_though_one_has_no_labels(models, tmp_path):
    still_open = MARCH[:500].with_columns(y=None, amount=None)
    for number, part in enumerate([MARCH[500:900], still_open, MARCH[900:]]):
        part.write_csv(tmp_path / f"{number}.csv")
    found = compare_models(models, sorted(tmp_path.glob("*.csv")))["new"].difference
    expected = compare_models(models, MARCH[500:])["new"].difference
    assert found.to_dict() == pytest.approx(expected.to_dict())


def test_a_column_that_no_model_needs_may_be_unreadable(models):
    odd = MARCH.with_columns(day=pl.lit("01/02/2024"), pair=pl.concat_list("age", "debt"))
    assert compare_models(models, odd).to_dict() == compare_models(models, MARCH).to_dict()


def test_levels_that_a_model_never_saw_get_a_notice(models):
    with pytest.warns(minrisk.MinriskWarning, match="did not occur in training"):
        compare_models(models, MARCH.with_columns(pl.col("region").replace("north", "top")))


def test_a_stretch_of_training_rows_does_not_count(models):
    with pytest.warns(minrisk.MinriskWarning, match="hold training rows of 'old'"):
        found = compare_models(models, pl.concat([PAST, MARCH]))
    assert 1000 <= found.left_out < 1100
    rest = compare_models(models, MARCH[found.left_out - 1000 :])
    assert found["new"].difference.value == rest["new"].difference.value


def test_a_log_that_is_mostly_training_rows_is_trimmed(models):
    found = compare_models(models, pl.concat([PAST, MARCH[:300]]))
    assert 1000 <= found.left_out < 1050
    assert found.unchecked == ()


def test_the_verdict_says_when_training_rows_cannot_be_ruled_out(models):
    many = make_loans(100_000, seed=2)
    found = compare_models({"old": models["old"], "large": trained(many)}, many[:200])
    assert found.to_dict()["unchecked"] == ["large"]
    assert "cannot be checked that these rows are new to large" in found.summary
    assert "cannot be checked" in found.to_html()


@pytest.mark.parametrize("n_rows", [300, 1000, 3000, 10_000])
def test_a_table_of_half_training_rows_does_not_pass_for_a_new_one(n_rows):
    random = np.random.default_rng(0)
    past = random.integers(2**63, size=100_000, dtype=np.uint64)
    fingerprint = Fingerprint.of_hashes(past, 100_000, 100_000)
    n_passed = 0
    n_new_passed = 0
    for _ in range(100):
        new = random.integers(2**63, size=n_rows, dtype=np.uint64)
        mixed = np.append(new[: n_rows // 2], random.choice(past, n_rows // 2, replace=False))
        n_passed += rules_out_training_rows(fingerprint, mixed)
        n_new_passed += rules_out_training_rows(fingerprint, new)
    assert n_passed <= 3
    assert n_new_passed >= 95 or n_rows < 10_000


def test_rows_that_were_added_by_an_update_do_not_count(models):
    updated = models["new"].update(MARCH[:400])
    assert 400 <= compare_models(models | {"updated": updated}, MARCH).left_out < 500


@pytest.mark.parametrize(
    "data",
    [
        PAST,
        pl.concat([PAST, MARCH[:40]]),
        pl.concat([PAST, MARCH[:300]]).sample(fraction=1, shuffle=True, seed=0),
        pl.concat([PAST[:120], MARCH]).sample(fraction=1, shuffle=True, seed=0),
    ],
)
def test_a_table_whose_training_rows_cannot_be_left_out_is_refused(models, data):
    with pytest.raises(MinriskError, match="are training rows of 'old'"):
        compare_models(models, data)


@pytest.mark.parametrize(("n_trained", "n_new"), [(100, 300), (5000, 500), (3000, 20_000)])
def test_a_stretch_holds_the_training_rows_and_new_tables_have_none(n_trained, n_new):
    random = np.random.default_rng(0)
    n_whole = 0
    n_false = 0
    for _ in range(40):
        contents = random.integers(2**63, size=n_trained + n_new, dtype=np.uint64)
        fingerprint = Fingerprint.of_hashes(contents[:n_trained], n_trained, n_trained)
        stretch = trained_stretch(fingerprint, contents)
        n_whole += stretch is not None and stretch[:n_trained].all() and not stretch[-1]
        of_new = trained_stretch(fingerprint, contents[n_trained:])
        n_false += of_new is None or of_new.any()
    assert n_whole >= 38
    assert n_false == 0


def test_new_rows_that_often_equal_training_rows_by_chance_all_count():
    random = np.random.default_rng(0)
    for _ in range(40):
        contents = scramble(random.zipf(1.3, 6000).astype(np.uint64))
        fingerprint = Fingerprint.of_hashes(contents[:3000], 3000, 3000)
        assert not trained_stretch(fingerprint, contents[3000:]).any()


def test_wrong_models_and_tables_get_a_clear_error(models):
    old = models["old"]
    other_classes = trained(PAST.with_columns(pl.col("y").replace("bad", "late")))
    rejecting = trained(costs=minrisk.Costs(reject=0.2))
    cases = [
        ({"old": old}, MARCH, "at least one rival"),
        ([old, old], MARCH, "by name"),
        ({"old": old, "b": minrisk.NaiveBayes()}, MARCH, "'b' is a NaiveBayes, not a Predictor"),
        ({"old": old, "b": other_classes}, MARCH, "'b' has the classes 'good', 'late'"),
        ({"old": old, "b": replace(old, target="z")}, MARCH, "'b' predicts 'z'"),
        ({"old": old, "b": rejecting}, MARCH, "'undecided', for which the first model's costs"),
        (models, "-", "a pipe does not allow"),
        (models, MARCH.drop("y"), "has no column 'y'"),
        (models, MARCH.with_columns(y=None), "has no labels"),
        (models, MARCH.with_columns(y=pl.lit("lost")), "has the label 'lost'"),
        (models, MARCH.drop("region"), "lacks 1 column"),
        (models, MARCH.with_columns(pl.col("age") * 1000), "other units"),
    ]
    for given, data, message in cases:
        with pytest.raises(MinriskError, match=message):
            compare_models(given, data)
    assert compare_models(models, MARCH.rename({"y": "z"}), target="z").verdict == "replace"


def test_the_command_prints_what_python_finds(models, run):
    for name, model in models.items():
        model.save(f"{name}.minrisk")
    MARCH.with_columns(pl.col("region").alias("<b>area")).write_csv("march.csv")
    expected = compare_models(models, "march.csv")
    line = "compare old.minrisk new.minrisk --on march.csv"
    printed = run(f"{line} --json")
    assert printed["verdict"] == "replace"
    assert printed["models"][0]["difference"]["low"] == expected["new"].difference.low
    text = run(f"{line} --by <b>area --report r.html").stdout
    assert text.splitlines()[-1] == expected.summary
    assert re.search(r"<b>area: north +\d+", text)
    page = Path("r.html").read_text("utf-8")
    assert "<b>area" not in page
    for heading in "ROC curve", "Precision and recall", "Calibration curve", "Decision curve":
        assert heading in page
    for row in "kappa", "Calibration slope", "Cost change":
        assert row in page
    assert page.count(">new</text>") == 5  # Each plot names it.
    twice = run("compare old.minrisk ./old.minrisk --on march.csv", status=2)
    assert "given twice" in twice.stderr
    assert "one rival" in run("compare old.minrisk --on march.csv", status=2).stderr
    Path("next").mkdir()
    models["new"].save("next/old.minrisk")
    same_stem = run("compare old.minrisk next/old.minrisk --on march.csv --json")
    assert same_stem["rival"] == str(Path("next/old.minrisk"))


def test_a_group_column_that_training_detected_is_used(models):
    def visits(data, customers):
        return data.with_columns(customer_id=pl.format("C{}", pl.int_range(pl.len()) % customers))

    first = trained(visits(PAST, 200), independent=False)
    assert first.reading.group == "customer_id"
    # Too few customers come twice for the column to be detected again. Five rows have no ID.
    has_id = pl.int_range(pl.len()) >= 5
    march = visits(MARCH[:300], 290).with_columns(pl.when(has_id).then("customer_id"))
    pair = {"first": first, "new": models["new"]}
    assert compare_models(pair, march).to_dict()["groups"] == 295
    assert compare_models(pair, visits(MARCH[:300], 1)).to_dict()["rows"] == 300

    def width(data):
        accuracy = first.monitor(data).to_dict()["observed"]["accuracy"]
        return accuracy["high"] - accuracy["low"]

    assert width(pl.concat([march[5:]] * 8)) == pytest.approx(width(march), rel=0.15)
    assert first.monitor(visits(MARCH[:300], 1)).rows == 300
