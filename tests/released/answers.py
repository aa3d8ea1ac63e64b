"""What a stored model answers beyond `predict`, through the public interface alone."""

import json
import pickle
import warnings
from pathlib import Path

import joblib

import minrisk


def rows_for(estimator, release: Path):
    """Return the release's rows in the estimator's columns, and their labels."""
    rows = minrisk.read_table(release / "rows.csv")
    labels = rows["outcome"] if "bad" in estimator.classes_ else rows["phone"] == 1
    return rows.select(*estimator.feature_names_in_), labels


def answers_of(estimator, release: Path) -> dict[str, list]:
    """Return the estimator's answers on the release's rows, before and after it learns them."""
    X, y = rows_for(estimator, release)
    answers = {
        "probabilities": estimator.predict_proba(X),
        "decisions": estimator.predict(X),
        "evidence": estimator.explain(X[:10]).evidence,
    }
    with warnings.catch_warnings(action="ignore"):  # of a promise that is withdrawn
        answers["updated"] = estimator.partial_fit(X, y).predict_proba(X)
    return {name: values.tolist() for name, values in answers.items()}


def record_answers(release: Path) -> None:
    """Write each model file's answers and its estimator's pickle beside it."""
    for path in sorted(release.glob("*.minrisk")):
        estimator = minrisk.load(path)
        path.with_suffix(".pickle").write_bytes(pickle.dumps(estimator))
        if path.stem == "words":
            joblib.dump(estimator, path.with_suffix(".joblib"))
        path.with_suffix(".json").write_text(json.dumps(answers_of(estimator, release)) + "\n")
    X = minrisk.read_table(release / "rows.csv").select("duration", "east")
    transformer = minrisk.YeoJohnson().fit(X)
    (release / "powers.pickle").write_bytes(pickle.dumps(transformer))
    (release / "powers.json").write_text(json.dumps(transformer.transform(X).tolist()) + "\n")
