"""Naive Bayes for scikit-learn."""

from typing import Any

from minrisk.estimators.textbook import TextbookEstimator
from minrisk.models.plan import Recipe, Transform
from minrisk.reading.kinds import Kinds
from minrisk.training.fitting import Options


class NaiveBayes(TextbookEstimator):
    """p(class | row) is proportional to p(class) times the product of p(cell | class).

    One model mixes numbers, categories, counts and text. A missing cell, or a category or word
    that training never saw, is skipped.

    Args:
        kinds: One kind for all columns, or a mapping from column name or position to kind:
            "gaussian", "categorical", "bernoulli", "poisson", "multinomial", "kernel", "text" or
            "ignore". Otherwise numbers are Gaussian, booleans and strings categorical, prose is
            text, and a sparse matrix is multinomial.
        alpha: Additive smoothing, in rows or words. It does not act on Gaussian columns.
        priors: p(class), as a mapping or in the order of `classes_`. By default, the classes'
            shares of the training rows.
        transform: "yeo-johnson" makes each Gaussian column more nearly normal first.
        n_jobs: The most threads to use. By default all cores, within the usual limits.

    >>> X = [[24, "rent"], [31, "rent"], [45, "own"], [52, None]]
    >>> model = NaiveBayes().fit(X, ["bad", "bad", "good", "good"])
    >>> model.predict([[48, "own"], [None, "rent"]]).tolist()
    ['good', 'bad']
    """

    def __init__(
        self,
        kinds: Kinds = None,
        alpha: float = 1.0,
        priors: Any = None,
        transform: Transform = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.priors = priors
        self.transform = transform
        self.n_jobs = n_jobs

    def _options(self) -> Options:
        return Options(
            Recipe("naive", vars(self)["transform"]), self.kinds, self.priors, self.alpha
        )
