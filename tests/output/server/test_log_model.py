"""A model of an event log in the server, which is given each entity's features."""

import asyncio

import polars as pl
import pytest

import minrisk
from examples.make_orders import make_shop
from minrisk.output.server.answers import answer
from minrisk.output.server.current_model import CurrentModel
from minrisk.predictor.predicting.predict import PredictOptions


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
def test_counts_that_grew_with_the_log_are_answered_as_predict_does(tmp_path):
    orders, _ = make_shop(400)
    history = minrisk.History("customer_id", "date", "90d")
    predictor = minrisk.train(orders, history=history, model="naive")
    predictor.save(tmp_path / "m")
    grown = pl.col(predictor.cumulative_features & set(predictor.needed)) * 1000
    rows = predictor.history_table(orders).with_columns(grown).drop("cutoff").to_dicts()

    served = asyncio.run(CurrentModel(tmp_path / "m").predictor())
    found = answer(served, rows, PredictOptions())
    assert found["predictions"] == predictor.predict(rows).drop("customer_id").to_dicts()
    assert "notices" not in found
