"""CatBoost and EBM, with their defaults, on business/: python benchmarks/other_models.py [NAME].

The ratios are those of accuracy.py. EBM has one outer bag, as its default of 14 takes hours.
"""

import sys
import warnings

import numpy as np
from real_tables import data_folder, figures, for_peers, ratios, read_table, splits


def catboost(X, y, X_test):
    from catboost import CatBoostClassifier

    words = list(X.select_dtypes("category"))
    X, X_test = (
        each.astype(dict.fromkeys(words, object)).fillna(dict.fromkeys(words, ""))
        for each in (X, X_test)
    )
    model = CatBoostClassifier(cat_features=words, verbose=False, allow_writing_files=False)
    return model.fit(X, y).predict_proba(X_test)


def ebm(X, y, X_test):
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(outer_bags=1).fit(X, y).predict_proba(X_test)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["catboost", "ebm"]:
        found = []
        for path in sorted(data_folder().glob("business/*.parquet")):
            X, y = read_table(path)
            X, X_test, y, truth = next(splits(for_peers(X), y))
            proba = {"catboost": catboost, "ebm": ebm}[name](X, y, X_test)
            found.append(ratios("business", path.stem, *figures(proba, truth)[:2]))
            print(name, path.stem, *np.round(found[-1], 3), flush=True)
        print(name, "score", *np.exp(np.log(found).mean(axis=0)).round(3))
