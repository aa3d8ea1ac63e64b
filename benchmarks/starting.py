"""Whole commands on small inputs, where starting up is most of the time."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import race, report

# The same job: read, cross-validate, fit, save.
SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import classification_report
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

X = pd.read_csv(sys.argv[1]).drop(columns=["PassengerId", "Name", "Ticket"])
y, numbers = X.pop("Survived"), list(X.select_dtypes("number"))
one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
columns = make_column_transformer((SimpleImputer(), numbers), remainder=one_hot)
model = make_pipeline(columns, GaussianNB())
print(classification_report(y, cross_val_predict(model, X, y)))
pickle.dump(model.fit(X, y), open("model", "wb"))
"""


def starting() -> None:
    ours = Path(sys.executable).with_name("minrisk")
    titanic = Path(os.environ["MINRISK_DATA"], "files", "titanic.csv").resolve()
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": folder}  # as on the first run after installing

        def command(*line):
            return partial(
                subprocess.run, line, cwd=folder, env=cold, check=True, capture_output=True
            )

        bare = command(sys.executable, "-c", "pass")
        report(
            "--help, beside a bare Python start", *race(command(ours, "--help"), bare, rounds=15)
        )
        train = command(ours, "train", titanic, "--target", "Survived")
        report("train titanic.csv", *race(train, command(sys.executable, "-c", SCRIPT, titanic)))
        # The second process imports Numba, which makes an empty cache, but nothing is compiled.
        assert not list(Path(folder).rglob("*.nbi"))
