"""What keeping rare values out costs in accuracy: MINRISK_DATA=... privacy.py [SUITE]...

The default model is fitted on the splits of accuracy.py, as `BayesClassifier` fits it and as
`train` does. Each suite's score is that of accuracy.py.
"""

import sys

import numpy as np
import pandas as pd
from real_tables import PEERS, data_folder, figures, ratios, read_table, splits

from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import as_labels
from minrisk.models.fitting.fit import InMemory, Options, fit
from minrisk.models.plans import Recipe


def table_ratios(suite: str, name: str, X, y, *, private: bool) -> tuple[float, float]:
    runs = []
    for X_train, X_test, y_train, y_test in splits(X, y):
        options = Options(Recipe("auto"), private=private)
        model = fit(InMemory(as_table(X_train), as_labels(y_train)), options)
        runs.append(figures(model.probabilities(as_table(X_test)), y_test))
    error, log_loss, _ = np.mean(runs, axis=0)
    return ratios(suite, name, error, log_loss)


def score(suite: str) -> None:
    results = {}
    for path in sorted(data_folder().glob(f"{suite}/*.parquet")):
        X, y = read_table(path)
        exact, private = (table_ratios(suite, path.stem, X, y, private=p) for p in (False, True))
        results[path.stem] = exact[0], private[0], exact[1], private[1]
    names = ["error", "error, private", "log loss", "log loss, private"]
    table = pd.DataFrame(results, index=names).T
    table.loc[suite] = np.exp(np.log(table).mean())
    print(table.round(4).to_string(), flush=True)


if __name__ == "__main__":
    for suite in sys.argv[1:] or PEERS:
        score(suite)
