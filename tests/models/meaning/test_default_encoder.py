"""The real default encoder, which these tests download from the hub."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import minrisk

pytestmark = pytest.mark.external

TAUGHT = {
    "animal": "dog cat horse cow sheep rabbit goat pig donkey mouse",
    "food": "bread cheese soup pasta rice salad pizza cake butter yoghurt",
    "vehicle": "car bus truck tram van taxi bicycle train tractor scooter",
}
UNTAUGHT = {"animal": "zebra puppy", "food": "sandwich noodles", "vehicle": "motorbike minibus"}


def sentences(nouns):
    return pl.DataFrame(
        {"text": f"We talked about the {noun} today", "kind": kind}
        for kind, words in nouns.items()
        for noun in words.split()
    )


def test_the_command_downloads_it_visibly_and_then_needs_no_hub(tmp_path):
    def command(line, **environment):
        environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub")} | environment
        arguments = [sys.executable, "-m", "minrisk", *line.split()]
        done = subprocess.run(
            arguments, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    sentences(TAUGHT).write_csv(tmp_path / "a.csv")
    sentences(UNTAUGHT).write_csv(tmp_path / "b.csv")
    assert "100%" in command("train --meaning a.csv --target kind --kind text text")
    command("predict a.minrisk b.csv -o out.csv", HF_HUB_OFFLINE="1")
    decided = pl.read_csv(tmp_path / "out.csv")["prediction"]
    assert decided.to_list() == sentences(UNTAUGHT)["kind"].to_list()


def test_a_row_gets_the_same_probabilities_alone_and_among_others(tmp_path):
    rows = sentences(TAUGHT)
    predictor = minrisk.train(rows, "kind", meaning=True, kinds={"text": "text"})
    predictor.save(tmp_path / "m")
    new = sentences(UNTAUGHT)
    # Another process remembers no vector.
    program = (
        "import minrisk, sys; "
        "print(*minrisk.Predictor.load(sys.argv[1]).predict_proba([{'text': sys.argv[2]}])[0])"
    )
    alone = subprocess.check_output([sys.executable, "-c", program, tmp_path / "m", new["text"][0]])
    np.testing.assert_allclose(list(map(float, alone.split())), predictor.predict_proba(new)[0])


def test_ten_labels_a_class_are_enough_for_banking77(data):
    table = pl.read_parquet(data / "texts/banking77.parquet").sample(
        fraction=1, shuffle=True, seed=0
    )
    new, rest = table[:1000], table[1000:]
    rows = rest.group_by("class", maintain_order=True).head(10)
    model = minrisk.BayesClassifier(meaning=True).fit(rows.select("text"), rows["class"])
    # TF-IDF and logistic regression have an error of about 0.34, and a log loss of about 1.5.
    assert 1 - model.score(new.select("text"), new["class"]) < 0.2
    found = model.predict_proba(new.select("text"))
    assert log_loss(new["class"], found, labels=model.classes_) < 0.7
