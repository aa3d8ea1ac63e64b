"""One row takes a short way, which must give what a batch gives."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import minrisk

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")


def customers(n, classes=2):
    draw = np.random.default_rng(n)
    a, b, c = draw.normal(size=(3, n))
    shop, days = draw.integers(6, size=n), draw.integers(700, size=n)
    signal = np.sin(4 * a) * np.sign(b) + (np.hypot(b, c) > 1) + (shop == 2) * a + (days % 7 > 4)
    y = np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)
    columns = {
        "a": a.round(2),
        "b": b,
        "c": np.where(draw.random(n) < 0.1, np.nan, c),
        "shop": [f"shop {k}" for k in shop],
        "day": [dt.date(2020, 1, 1) + dt.timedelta(int(k)) for k in days],
    }
    return pl.DataFrame(columns), y


def with_surprises(X):
    at = pl.int_range(pl.len()) % 7
    shop = pl.when(at == 1).then(pl.lit("new")).when(at == 2).then(pl.lit("SHOP 2"))
    return X.with_columns(a=pl.when(at != 0).then("a"), shop=shop.when(at != 3).then("shop"))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_default_model_scores_a_row_as_in_a_batch(classes):
    model = minrisk.BayesClassifier().fit(*customers(3000, classes))
    shapes = {type(term).__name__ for term in model._fitted.terms()}
    assert shapes == {"TableTerm", "MixtureTerm", "TreeTerm"}
    rows = with_surprises(customers(42)[0])
    frame = rows.to_pandas()
    for library in rows, frame, frame.astype({"shop": "category", "b": "Float64"}):
        alone = np.vstack([model.predict_proba(library[k : k + 1]) for k in range(42)])
        np.testing.assert_allclose(alone, model.predict_proba(rows), rtol=1e-9)
    with pytest.raises(minrisk.MinriskError, match="'b' holds an infinite"):
        model.predict_proba(rows[:1].with_columns(b=np.inf))


@pytest.mark.parametrize(
    "rule", [{}, {"costs": {(1, 0): "2 + size"}}, {"positive": 1, "min_recall": 0.8}]
)
def test_a_record_is_decided_as_a_frame_of_it(rule):
    X, y = customers(400)
    note = pl.Series([f"note {k} says {'yes' if k % 3 and v else 'no'}" for k, v in enumerate(y)])
    X = X.drop("day").with_columns(size=pl.col("b").abs(), note=note)
    predictor = minrisk.train(X.with_columns(y=y), "y", kinds={"note": "text"}, **rule)
    rows = with_surprises(X[:14])
    plain = 10 if "shop" in predictor.needed else 14  # an unused column is never odd
    assert sum(predictor.plain_records.are_plain([row]) for row in rows.to_dicts()) == plain
    alone = pl.concat(map(predictor.predict, rows.to_dicts()))
    assert_frame_equal(alone, predictor.predict(rows), rel_tol=1e-9)


@pytest.mark.parametrize("model", ["auto", "naive", "tan", "lda", "qda", "scorecard"])
def test_every_model_takes_a_record_and_warns_of_new_levels(model):
    X, y = customers(300)
    y = np.where(X["shop"] == "shop 1", 1, y)  # so that every model uses the column
    predictor = minrisk.train(X.drop("day").with_columns(y=y), "y", model=model)
    row = X.drop("day")[:1]
    assert_frame_equal(predictor.predict(row.to_dicts()[0]), predictor.predict(row))
    with pytest.warns(minrisk.MinriskWarning, match="did not occur"):
        predictor.predict(X.with_columns(shop=pl.lit("new")))
