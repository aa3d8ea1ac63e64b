"""`train` with a scikit-learn classifier in place of one of minrisk's models."""

import itertools
import math
import pickle
import sys
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import minrisk
from minrisk import MinriskError
from minrisk.data.reading import first_pass
from minrisk.models.external import frame_layout
from minrisk.predictor.training import labelled_rows
from tests.support import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def loans(count, seed=0):
    """Rows whose true log-odds of `bad` are 1.5 debt - income - 1, and 1 more in the north."""
    random = np.random.default_rng(seed)
    debt, income = random.normal(size=(2, count))
    region = random.choice(["north", "south", "west"], count)
    log_odds = 1.5 * debt - income - 1 + (region == "north")
    is_bad = random.random(count) < 1 / (1 + np.exp(-log_odds))
    amount = random.uniform(100, 1000, count).round(2)
    columns = {"debt": debt, "income": income, "region": region, "amount": amount}
    return pd.DataFrame(columns | {"y": np.where(is_bad, "bad", "good")})


LOANS = loans(900)
NUMBERS = LOANS[["debt", "income", "y"]]
NEW = loans(4000, seed=1)


def pipeline(**options):
    """It takes no gap and no unknown level, and picks its columns by their types."""
    encode = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")),
        (StandardScaler(), make_column_selector(dtype_include="number")),
    )
    return make_pipeline(encode, LogisticRegression(**options))


def codes(predictor):
    return [notice.code for notice in predictor.notices]


@pytest.fixture
def recorder():
    """An estimator that gives the classes' shares, and lists every frame that its clones get."""

    class Recorder(ClassifierMixin, BaseEstimator):
        fits, scored = [], []

        def fit(self, X, y, sample_weight=None):
            assert not hasattr(self, "classes_")
            self.fits.append((X, sample_weight))
            self.classes_, counts = np.unique(y, return_counts=True)
            self.shares_ = counts / len(y)
            self.learnt_ = X
            return self

        def predict_proba(self, X):
            self.scored.append((self.learnt_, X))
            return np.tile(self.shares_, (len(X), 1))

    return Recorder()


@pytest.fixture(scope="module")
def priced():
    costs = {("bad", "good"): "amount", ("good", "bad"): 100}
    return minrisk.train(LOANS, "y", model=pipeline(), costs=costs, by="region")


def test_it_gives_the_probabilities_of_the_pipeline_fitted_by_hand(priced):
    by_hand = pipeline().fit(LOANS.drop(columns="y"), LOANS["y"])
    expected = by_hand.predict_proba(NEW.drop(columns="y"))
    assert "calibrated" not in codes(priced)
    assert_close(priced.predict_proba(NEW), expected)
    assert_close(priced.predict(NEW.head(1).to_dict("records"))["p_bad"], expected[:1, 0])
    assert_close(priced.estimator[-1].coef_, by_hand[-1].coef_)
    is_refused = expected[:, 0] * NEW["amount"] > expected[:, 1] * 100
    assert (priced.predict(NEW)["prediction"] == "bad").equals(is_refused)


def test_it_has_segments_a_budget_a_report_and_monitoring(priced):
    assert len(priced.evaluation.segments) == 3
    assert len(priced.predict(NEW, top=7, only="bad")) == 7
    assert "LogisticRegression model of 900 rows" in repr(priced)
    assert "<svg" in priced.to_html()
    assert [each["name"] for each in priced.describe()["columns"]][:2] == ["debt", "income"]
    assert priced.effects().pairs == []
    assert priced.monitor(NEW).drifted == []
    assert priced.monitor(NEW.assign(debt=NEW["debt"] + 1)).drifted == ["debt"]
    with pytest.raises(MinriskError, match="other units"):
        priced.predict(NEW.assign(amount=NEW["amount"] * 1000))


@pytest.mark.parametrize("columns", [["debt", "income"], ["debt", "income", "amount"]])
def test_the_report_of_a_few_numbers_gives_the_estimator_no_gap(columns):
    assert "<svg" in minrisk.train(LOANS[[*columns, "y"]], "y", model=GaussianNB()).to_html()


def test_each_fit_has_a_clone_that_never_scores_a_group_that_it_learnt(recorder):
    rows = NUMBERS.assign(shop=np.arange(900) % 60, mark=np.arange(900) % 60 + 0.5)
    minrisk.train(rows, "y", model=recorder, group="shop")
    assert not hasattr(recorder, "classes_")
    assert len(recorder.fits) == 6
    assert sum(len(scored) for _, scored in recorder.scored) == 900
    for learnt, scored in recorder.scored:
        assert set(learnt["mark"]).isdisjoint(scored["mark"])


def typed_rows():
    random = np.random.default_rng(0)
    return LOANS.assign(
        id=np.arange(900),
        visits=random.integers(9, size=900),
        owner=random.random(900) < 0.5,
        since=pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(999, size=900), "D"),
    )


def test_a_path_becomes_a_pandas_frame_of_numbers_and_categories(recorder, tmp_path):
    rows = typed_rows()
    rows.to_csv(tmp_path / "a.csv", index=False)
    predictor = minrisk.train(tmp_path / "a.csv", "y", model=recorder, independent=True)
    frame = recorder.fits[0][0]
    assert list(frame) == ["debt", "income", "region", "amount", "visits", "owner", "since"]
    assert list(frame["region"].cat.categories) == ["north", "south", "west"]
    assert list(frame["region"]) == list(rows["region"])
    assert list(frame["owner"]) == list(rows["owner"] * 1.0)
    assert list(frame["since"]) == list((rows["since"] - pd.Timestamp("1970-01-01")).dt.days)

    predictor.predict(rows.head(3).assign(region=["WEST", "east", None]))
    assert list(recorder.scored[-1][1]["region"].cat.codes) == [2, 3, -1]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_pipeline_gets_the_library_and_the_types_of_the_users_frame(recorder, library):
    rows = typed_rows().drop(columns="id").astype({"since": "datetime64[us]"})
    rows.loc[3, "region"] = None
    if library == "polars":
        rows = pl.DataFrame({name: rows[name].to_numpy() for name in rows if name != "region"})
        rows = rows.insert_column(2, pl.Series("region", [None, *LOANS["region"][1:]]))
    minrisk.train(rows, "y", model=make_pipeline(recorder), independent=True)
    features = [name for name in rows.columns if name != "y"]
    assert recorder.fits[0][0].equals(rows[features])


def test_a_bare_classifier_gets_polars_only_without_categories_or_without_pandas(
    recorder, monkeypatch
):
    def last_frame(rows):
        minrisk.train(pl.DataFrame(rows.to_dict("list")), "y", model=recorder)
        return recorder.fits[-1][0]

    assert isinstance(last_frame(NUMBERS), pl.DataFrame)
    assert last_frame(LOANS)["region"].dtype.name == "category"
    monkeypatch.setattr(frame_layout, "find_spec", lambda name: None)
    assert last_frame(LOANS)["region"].dtype == pl.Enum(["north", "south", "west"])
    monkeypatch.setitem(sys.modules, "lightgbm", SimpleNamespace(LGBMModel=type(recorder)))
    with pytest.raises(MinriskError, match="'region', only from pandas"):
        last_frame(LOANS)


class OnlyNumbered(LogisticRegression):
    """A classifier that takes only the labels 0, 1 and so on, as XGBoost's does."""

    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(set(y)))):
            raise ValueError("The labels are not numbered.")
        return super().fit(X, y)


@pytest.mark.parametrize("labels", [{}, {"bad": 3, "good": 7}])
def test_a_classifier_that_takes_only_numbered_labels_gets_them(labels):
    rows = NUMBERS.assign(y=NUMBERS["y"].map(labels)) if labels else NUMBERS
    found = minrisk.train(rows, "y", model=make_pipeline(StandardScaler(), OnlyNumbered()))
    usual = minrisk.train(rows, "y", model=make_pipeline(StandardScaler(), LogisticRegression()))
    assert found.classes == usual.classes
    assert_close(found.predict_proba(NEW), usual.predict_proba(NEW))


def test_class_weights_never_pass_to_numbered_classes():
    with pytest.raises(MinriskError, match="could not learn"):
        minrisk.train(NUMBERS, "y", model=LogisticRegression(class_weight={0: 1, 1: 5}))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline("passthrough", model),
        lambda model: make_pipeline(make_pipeline(VotingClassifier([("a", model)], voting="soft"))),
        lambda model: VotingClassifier([("a", model), ("b", make_pipeline(model))], voting="soft"),
    ],
)
@pytest.mark.parametrize("dtype", [pl.Categorical, pl.String])
def test_no_polars_category_reaches_lightgbm(recorder, wrap, dtype, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", SimpleNamespace(LGBMModel=type(recorder)))
    rows = pl.DataFrame(LOANS.to_dict("list")).cast({"region": dtype})
    minrisk.train(rows, "y", model=wrap(recorder))
    frames = [frame for frame, _ in recorder.fits] + [frame for _, frame in recorder.scored]
    assert {type(frame) for frame in frames} == {pd.DataFrame}


def test_lightgbm_in_a_pipeline_gets_strings_as_categories(recorder, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", SimpleNamespace(LGBMModel=type(recorder)))
    minrisk.train(LOANS, "y", model=make_pipeline(recorder))
    assert recorder.fits[-1][0]["region"].dtype.name == "category"


def test_a_file_that_would_be_streamed_is_read_whole(recorder, tmp_path, monkeypatch):
    for module in first_pass, labelled_rows:
        monkeypatch.setattr(module, "is_large", lambda cells: True)
    NUMBERS.to_csv(tmp_path / "a.csv", index=False)
    minrisk.train(tmp_path / "a.csv", "y", model=recorder)
    assert len(recorder.fits[0][0]) == 900


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), make_pipeline(model)),
        lambda model: VotingClassifier([("a", model)], voting="soft"),
    ],
)
def test_weights_reach_the_classifier(recorder, wrap):
    weights = np.where(NUMBERS["debt"] > 0, 3.0, 1.0)
    minrisk.train(NUMBERS.assign(w=weights), "y", model=wrap(recorder), weight="w")
    frame, given = recorder.fits[0]
    assert frame.shape == (900, 2)
    assert_close(given / given.mean(), weights / weights.mean())


def test_weights_reach_the_classifier_by_metadata_routing(recorder):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(recorder.set_fit_request(sample_weight=True))
        minrisk.train(NUMBERS.assign(w=np.arange(900) % 2 + 1), "y", model=model, weight="w")
    assert len(set(recorder.fits[0][1])) == 2


def test_the_seed_reaches_an_estimator_that_has_none():
    def probabilities(seed, **options):
        model = make_pipeline(RandomForestClassifier(2, max_depth=2, **options))
        predictor = minrisk.train(NUMBERS, "y", model=model, seed=seed)
        return predictor.estimator.predict_proba(NEW[["debt", "income"]])

    assert (probabilities(1) == probabilities(2, random_state=1)).all()
    assert (probabilities(1) != probabilities(2)).any()


@pytest.mark.parametrize(
    "options",
    [{}, {"time": "day"}, {"test": loans(900, 2)}, {"min_recall": 0.7, "positive": "bad"}],
    ids=["shuffled", "by time", "given table", "promise"],
)
def test_a_model_with_a_false_class_mix_is_calibrated_under_every_design(options):
    rows = NUMBERS.assign(day=np.arange(900) // 10) if "time" in options else NUMBERS
    model = LogisticRegression(class_weight={"bad": 10, "good": 1})
    predictor = minrisk.train(rows, "y", model=model, **options)
    assert "calibrated" in codes(predictor)
    assert "are calibrated" in repr(predictor)
    best = LogisticRegression().fit(NEW[["debt", "income"]], NEW["y"])
    least = log_loss(NEW["y"], best.predict_proba(NEW[["debt", "income"]]))
    assert log_loss(NEW["y"], predictor.predict_proba(NEW.assign(day=90))) < least + 0.02
    assert predictor.evaluation.log_loss.value < least + 0.1
    if "min_recall" in options:
        flagged = predictor.predict(NEW)["prediction"] == "bad"
        assert flagged[NEW["y"] == "bad"].mean() >= 0.7


def test_the_labels_of_a_test_table_have_no_part_in_the_calibration():
    model = DecisionTreeClassifier()
    alone = minrisk.train(NUMBERS, "y", model=model)
    tested = minrisk.train(NUMBERS, "y", model=model, test=NEW)
    assert "calibrated" in codes(alone)
    assert_close(tested.predict_proba(NEW), alone.predict_proba(NEW))
    assert_close(tested.evaluation.log_loss.value, log_loss(NEW["y"], alone.predict_proba(NEW)))


def test_priors_shift_the_probabilities_by_bayes_rule():
    priors = {"bad": 0.05, "good": 0.95}
    plain = minrisk.train(NUMBERS, "y", model=LogisticRegression())
    shifted = minrisk.train(NUMBERS, "y", model=LogisticRegression(), priors=priors)
    shares = NUMBERS["y"].value_counts(normalize=True)[["bad", "good"]].to_numpy()
    odds = plain.predict_proba(NEW) * [0.05, 0.95] / shares
    expected = odds / odds.sum(axis=1, keepdims=True)
    assert_close(shifted.predict_proba(NEW), expected)
    assert_close(plain.predict_proba(NEW, priors=priors), expected)
    assert shifted.evaluation.log_loss.value < -(0.05 * math.log(0.05) + 0.95 * math.log(0.95))


def test_a_class_that_a_fold_lacks_keeps_its_place():
    rows = NUMBERS.copy()
    rows.loc[0, "y"] = "absent"
    predictor = minrisk.train(rows, "y", model=LogisticRegression())
    assert predictor.classes == ("absent", "bad", "good")
    assert predictor.evaluation.accuracy.value > 0.7
    odds = predictor.predict_proba(NEW.head(5))
    found = predictor.contributions(NEW.head(5), of="bad").sum(axis=1)
    assert_close(found, np.log(odds[:, 1] / (1 - odds[:, 1])))


def test_a_pipeline_that_names_a_leak_is_also_tested_without_it():
    rows = NUMBERS.assign(repaid=(NUMBERS["y"] == "good") * 1.0)
    pick = make_column_transformer(("passthrough", ["debt", "income", "repaid"]))
    predictor = minrisk.train(rows, "y", model=make_pipeline(pick, LogisticRegression()))
    honest = minrisk.train(NUMBERS, "y", model=LogisticRegression()).evaluation.accuracy.value
    assert predictor.evaluation.accuracy.value == 1
    assert_close(predictor.training.without_leaks.evaluation.accuracy.value, honest, 0.01)


def test_the_contributions_of_a_linear_model_are_its_centred_summands():
    predictor = minrisk.train(NUMBERS, "y", model=LogisticRegression())
    X = NEW[["debt", "income"]].head(50)
    found = predictor.contributions(X, of="good")
    expected = (X - NUMBERS[["debt", "income"]].mean()) * predictor.estimator.coef_[0]
    assert_close(found[["debt", "income"]], expected, 0.02)
    assert_close(found.sum(axis=1), predictor.estimator.decision_function(X))
    assert_close(predictor.contributions(X[7:8], of="good"), found[7:8])


def test_sampled_values_are_near_those_of_all_orders_against_all_rows():
    names = ["debt", "income", "amount"]
    products = FunctionTransformer(lambda X: np.c_[X.debt, X.income, X.debt * X.amount / 500])
    model = make_pipeline(products, LogisticRegression())
    predictor = minrisk.train(LOANS[[*names, "y"]], "y", model=model)
    row = {"debt": 2.0, "income": -1.0, "amount": 900.0}

    def worth(known):
        rows = LOANS[names].assign(**{name: row[name] for name in known})
        return predictor.estimator.decision_function(rows).mean()

    expected = dict.fromkeys(names, 0.0)
    for order in itertools.permutations(names):
        for step, name in enumerate(order):
            expected[name] += (worth(order[: step + 1]) - worth(order[:step])) / 6
    found = predictor.contributions([row], of="good")
    assert_close(found.select(names).row(0), list(expected.values()), 0.05)


def test_reasons_name_the_value_that_decided(priced):
    row = {"debt": 3.0, "income": 0.0, "region": "north", "amount": 500.0}
    reasons = priced.predict([row], explain=2).row(0)[-2:]
    assert reasons[0].startswith("debt = 3 (high): ")
    assert reasons[1].startswith("region = north: ")
    assert all(reason.endswith("times the odds of bad") for reason in reasons)


def test_a_pipeline_gives_a_texts_telling_word_and_a_bare_classifier_gets_no_text():
    random = np.random.default_rng(0)
    words = ["the", "loan", "was", "for", "car", "house", "and", "then", "we", "paid", "much"]
    notes = [
        " ".join([*random.choice(words, 7), "overdue" if y == "bad" and k % 4 else "noted"])
        for k, y in enumerate(LOANS["y"][:300])
    ]
    rows = NUMBERS[:300].assign(note=[None, *notes[1:]])
    read = make_column_transformer((TfidfVectorizer(), "note"), remainder="passthrough")
    predictor = minrisk.train(rows, "y", model=make_pipeline(read, LogisticRegression()))
    row = {"debt": 0.0, "income": 0.0, "note": "the car loan was overdue and then we paid"}
    assert predictor.predict([row], explain=1)["reason_1"][0].startswith("note has 'overdue'")
    assert predictor.effects().words["note"]["bad"][0][0] == "overdue"

    bare = minrisk.train(rows, "y", model=LogisticRegression())
    assert "text-needs-pipeline" in codes(bare)
    assert list(bare.estimator.feature_names_in_) == ["debt", "income"]


def test_what_needs_counts_or_terms_is_refused_and_writes_nothing(priced, tmp_path):
    ours = minrisk.train(LOANS, "y", model="naive")
    refused = [
        (lambda: priced.save(tmp_path / "a.minrisk"), "joblib.dump"),
        (lambda: priced.update(NEW), "again on all the rows"),
        (lambda: priced.merge(ours), "again on all the rows"),
        (lambda: ours.merge(priced), "again on all the rows"),
        (lambda: priced.to_sql("sqlite", "loans"), "can be exported"),
        (priced.to_onnx, "can be exported"),
        (lambda: priced.export(tmp_path / "a.xlsx"), "can be exported"),
        (lambda: priced.predict(NEW, points=True), "points"),
    ]
    for call, words in refused:
        with pytest.raises(MinriskError, match=words):
            call()
    assert not list(tmp_path.iterdir())


def test_the_users_own_pickle_keeps_the_calibration_the_rule_and_the_reasons(tmp_path):
    model = DecisionTreeClassifier()
    predictor = minrisk.train(NUMBERS, "y", model=model, costs={("bad", "good"): 4})
    expected = predictor.predict(NEW[:20], explain=1)
    joblib.dump(predictor, tmp_path / "a.joblib")
    for again in joblib.load(tmp_path / "a.joblib"), pickle.loads(pickle.dumps(predictor)):
        assert again.predict(NEW[:20], explain=1).equals(expected)
        assert again.monitor(NEW).drifted == []
        assert "DecisionTreeClassifier" in again.to_html()


class Scores(LogisticRegression):
    def predict_proba(self, X):
        return np.exp(super().predict_proba(X))


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (LinearSVC(), {}, "LinearSVC has no predict_proba"),
        (make_pipeline(StandardScaler(), LinearSVC()), {}, "CalibratedClassifierCV"),
        (LogisticRegression, {}, r"LogisticRegression\(\)"),
        (None, {}, "Give a model's name"),
        (FrozenEstimator(GaussianNB().fit([[0], [1]] * 2, [0, 1, 1, 0])), {}, "never fitted again"),
        (KNeighborsClassifier(), {"weight": "amount"}, "takes no sample_weight"),
        (GridSearchCV(KNeighborsClassifier(), {}), {"weight": "amount"}, "no sample_weight"),
        (GaussianNB(), {"monotone": {"debt": "up"}}, "monotone is only for"),
        (GaussianNB(), {"transform": "yeo-johnson"}, "transform is only for"),
        (GaussianNB(), {}, "(?s)It raised.*categories or text in 'region'.*pipeline"),
        (Scores(), {"kinds": {"region": "ignore"}}, "gave no probabilities"),
    ],
)
def test_an_unfit_model_gets_the_cause_and_the_remedy(model, options, words):
    with pytest.raises(MinriskError, match=words):
        minrisk.train(LOANS, "y", model=model, **options)


def test_predict_proba_of_our_own_models_equals_that_of_scikit_learn():
    expected = GaussianNB().fit(NUMBERS[["debt", "income"]], NUMBERS["y"])
    found = minrisk.train(NUMBERS, "y", model="naive").predict_proba(NEW)
    assert_close(found, expected.predict_proba(NEW[["debt", "income"]]), 0.01)


def labelled_sheet():
    """Return a sample to label, in which the rows with much debt are overrepresented."""
    scored = NUMBERS.assign(score=1 / (1 + np.exp(2 - 2 * NUMBERS["debt"])))
    sheet = minrisk.sample_to_label(scored, rows=200, score="score")
    return sheet[["debt", "income", "y", "minrisk_stratum", "minrisk_weight"]]


def test_the_weights_of_a_sample_to_label_reach_the_classifier(recorder):
    sheet = labelled_sheet()
    minrisk.train(sheet, "y", model=recorder)
    assert all(given is not None for _, given in recorder.fits)
    given = max((given for _, given in recorder.fits), key=len)
    assert_close(given, sheet["minrisk_weight"] / sheet["minrisk_weight"].mean(), 1e-6)
    with pytest.raises(MinriskError, match="^Your KNeighborsClassifier takes no sample_weight"):
        minrisk.train(sheet, "y", model=KNeighborsClassifier())


def test_priors_oversampling_and_equal_weights_need_no_sample_weight():
    oversampled = pd.concat([NUMBERS, *[NUMBERS[NUMBERS["y"] == "bad"]] * 2])
    priors = {"bad": 0.1, "good": 0.9}
    predictor = minrisk.train(oversampled, "y", model=KNeighborsClassifier(), priors=priors)
    assert predictor.estimator.n_samples_fit_ == len(NUMBERS)
    predictor = minrisk.train(NUMBERS.assign(w=2), "y", model=KNeighborsClassifier(), weight="w")
    assert predictor.estimator.n_samples_fit_ == len(NUMBERS)
