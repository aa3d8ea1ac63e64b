"""From a model file to a fitted estimator."""

import os
from typing import Any

import msgspec
from msgspec.structs import astuple
from sklearn.base import clone

from minrisk.estimators.base import BayesEstimator
from minrisk.estimators.gaussian import GaussianBayes
from minrisk.estimators.min_risk import MinRiskClassifier
from minrisk.estimators.naive import NaiveBayes
from minrisk.estimators.scorecard import ScorecardClassifier
from minrisk.estimators.tree import TreeAugmentedBayes
from minrisk.estimators.weighted import BayesClassifier
from minrisk.models.model import Model
from minrisk.storage import model_file
from minrisk.training.fitting import Options

_ESTIMATORS: dict[str, type[BayesEstimator]] = {
    "auto": BayesClassifier,
    "naive": NaiveBayes,
    "tan": TreeAugmentedBayes,
    "lda": GaussianBayes,
    "qda": GaussianBayes,
    "scorecard": ScorecardClassifier,
}


def load(path: str | os.PathLike[str]) -> BayesEstimator | MinRiskClassifier:
    """Read a model file. Nothing in it is run or unpickled.

    A file with costs or a threshold gives a `MinRiskClassifier`, whose `predict` applies it.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     NaiveBayes().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).save(f"{folder}/a.minrisk")
    ...     load(f"{folder}/a.minrisk").predict([[5]])
    array([1])
    """
    saved = model_file.load(path)
    estimator = _ESTIMATORS[saved.model.plan.recipe.model]()
    known = _parameters(saved.model)
    estimator.set_params(**{name: known[name] for name in estimator.get_params()})
    estimator._restore(saved)
    if saved.rule is None and saved.wrapper is None:
        return estimator
    priors = known["priors"] if saved.wrapper and saved.wrapper.has_priors else None
    wrapper = MinRiskClassifier(clone(estimator), saved.costs, priors)._adopt(estimator)
    if cutoff := saved.cutoff:
        wrapper.set_params(positive=cutoff.positive, threshold=cutoff.threshold)
        wrapper._promised = msgspec.to_builtins(cutoff)
    return wrapper


def _parameters(model: Model) -> dict[str, Any]:
    options, recipe = Options.of(model), model.plan.recipe
    covariance = "shared" if recipe.model == "lda" else "full"
    shaping = {"covariance": covariance, "random_state": recipe.seed, "transform": recipe.transform}
    card = recipe.scale and {"scale": astuple(recipe.scale)[:3], "positive": recipe.scale.positive}
    return (
        vars(options)
        | shaping
        | (card or {})
        | {"n_jobs": None, "monotone": dict(recipe.monotone) or None}
    )
