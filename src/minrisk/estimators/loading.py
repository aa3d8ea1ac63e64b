"""From a model file to a fitted estimator."""

import os
from typing import Any

from sklearn.base import clone

from minrisk.estimators.base import BayesEstimator
from minrisk.estimators.gaussian import GaussianBayes
from minrisk.estimators.min_risk import MinRiskClassifier
from minrisk.estimators.naive import NaiveBayes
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
    estimator._adopt(saved.model)
    estimator._target, estimator._reading = saved.target, saved.reading
    if cutoff := saved.cutoff:
        wrapper = MinRiskClassifier(
            clone(estimator), positive=cutoff.positive, threshold=cutoff.threshold
        )
        wrapper._adopt(estimator)._promised = cutoff
        return wrapper
    if saved.costs is None:
        return estimator
    return MinRiskClassifier(clone(estimator), saved.costs)._adopt(estimator)


def _parameters(model: Model) -> dict[str, Any]:
    options, recipe = Options.of(model), model.plan.recipe
    return vars(options) | {
        "covariance": "shared" if recipe.model == "lda" else "full",
        "random_state": recipe.seed,
        "transform": recipe.transform,
        "n_jobs": None,
    }
