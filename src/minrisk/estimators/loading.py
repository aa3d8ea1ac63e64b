"""Load a model file as a fitted estimator."""

import os
from typing import Any

from minrisk.base.errors import MinriskError
from minrisk.estimators.base import BayesEstimator, restore
from minrisk.estimators.min_risk import MinRiskClassifier, with_saved_rule
from minrisk.estimators.textbook import GaussianBayes, NaiveBayes, TreeAugmentedBayes
from minrisk.estimators.weighted import BayesClassifier, ScorecardClassifier
from minrisk.models.fitting.fit import Options
from minrisk.models.model import Model
from minrisk.predictor.storage import model_file

_ESTIMATORS: dict[str, type[BayesEstimator]] = {
    "auto": BayesClassifier,
    "naive": NaiveBayes,
    "tan": TreeAugmentedBayes,
    "lda": GaussianBayes,
    "qda": GaussianBayes,
    "scorecard": ScorecardClassifier,
}


def load(path: str | os.PathLike[str]) -> BayesEstimator | MinRiskClassifier:
    """Read a model file as a fitted scikit-learn estimator. No code in the file is run.

    A file with costs or a threshold gives a `MinRiskClassifier`, whose `predict` applies them. An
    estimator takes values as they are. To read new rows by the rules of `train`, and to get
    reasons, open the file with `Predictor.load` instead.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).save(f"{folder}/a.minrisk")
    ...     load(f"{folder}/a.minrisk").predict([[5]])
    array([1])
    """
    predictor = model_file.load(path)
    if predictor.rejects_by_threshold:
        raise MinriskError(
            f"{path} leaves unsure rows undecided by a threshold, which an estimator cannot "
            "follow. Open it with minrisk.Predictor.load."
        )
    estimator = _ESTIMATORS[predictor.model.plan.recipe.model]()
    known = _parameters_of(predictor.model.native("terms"))
    estimator.set_params(**{name: known[name] for name in estimator.get_params()})
    restore(estimator, predictor)
    if predictor.rule is None and predictor.wrapper is None:
        return estimator
    return with_saved_rule(estimator, predictor)


def _parameters_of(model: Model) -> dict[str, Any]:
    """Return the model's value for each parameter that any of the estimators has."""
    options = Options.of(model)
    recipe = model.plan.recipe
    parameters = {
        "kinds": options.kinds,
        "priors": options.priors,
        "alpha": options.alpha,
        "shrinkage": options.shrinkage,
        "covariance": "shared" if recipe.model == "lda" else "full",
        "transform": recipe.transform,
        "random_state": recipe.seed,
        "monotone": dict(recipe.monotone) or None,
        "meaning": recipe.encoder or False,
        "n_jobs": None,
    }
    if scale := recipe.scale:
        parameters["scale"] = (scale.points, scale.odds, scale.double)
        parameters["positive"] = scale.positive
    return parameters
