"""Quadratic and linear discriminant analysis for scikit-learn."""

from typing import Any, Literal

import numpy as np

from minrisk.arrays import Floats
from minrisk.densities.multivariate import MultiNormals
from minrisk.errors import MinriskError, quote
from minrisk.estimators.textbook import TextbookEstimator
from minrisk.models.gaussian import Discriminant
from minrisk.models.plan import Recipe, Transform
from minrisk.reading.kinds import Kinds
from minrisk.training.fitting import Options


class GaussianBayes(TextbookEstimator):
    """p(row | class) is a multivariate normal over the numbers, times naive factors for the rest.

    Missing cells are marginalised, and cost no whole row in training.

    Args:
        covariance: "full" gives each class its own, and a quadratic boundary (QDA). "shared"
            gives all one, and a linear boundary (LDA).
        shrinkage: "auto" shrinks by a formula that does not depend on units. A number s gives
            (1 - s) S + s diag(S), so 0 is the maximum-likelihood model.
        priors: As for `NaiveBayes`.
        transform: "yeo-johnson" makes each Gaussian column more nearly normal first.
        kinds: As for `NaiveBayes`. The "gaussian" columns form the normal.
        n_jobs: As for `NaiveBayes`.

    >>> model = GaussianBayes("shared", shrinkage=0).fit([[0], [2], [4], [6]], [0, 0, 1, 1])
    >>> model.predict_proba([[3]]).round(6), model.discriminant_.linear.round(6).tolist()
    (array([[0.5, 0.5]]), [[1.0], [5.0]])
    """

    def __init__(
        self,
        covariance: Literal["full", "shared"] = "full",
        shrinkage: float | Literal["auto"] = "auto",
        priors: Any = None,
        transform: Transform = None,
        kinds: Kinds = None,
        n_jobs: int | None = None,
    ) -> None:
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.priors = priors
        self.transform = transform
        self.kinds = kinds
        self.n_jobs = n_jobs

    def _options(self) -> Options:
        if self.covariance not in ("full", "shared"):
            raise MinriskError(f"covariance is {quote(self.covariance)}. Give 'full' or 'shared'.")
        recipe = Recipe("lda" if self.covariance == "shared" else "qda", vars(self)["transform"])
        return Options(recipe, self.kinds, self.priors, shrinkage=self.shrinkage)

    @property
    def means_(self) -> Floats:
        """`theta_`, by the name that scikit-learn's discriminants give it."""
        return self.theta_

    @property
    def covariance_(self) -> Floats:
        """Of the d Gaussian columns, after shrinking: [classes, d, d], or [d, d] if shared."""
        block = self._fitted.densities[0]
        if not isinstance(block, MultiNormals):
            return np.zeros((len(self.classes_), 0, 0))
        return block.covariances()[0] if block.factor.shared else block.covariances()

    @property
    def discriminant_(self) -> Discriminant:
        """The quadratic, linear and constant coefficients of each class's score.

        With a transform, they apply to the columns as `YeoJohnson` transforms them.
        """
        model = self._fitted
        block, prior = model.densities[0], model.log_prior()
        if not isinstance(block, MultiNormals):
            return Discriminant((), np.zeros((len(prior), 0, 0)), np.zeros((len(prior), 0)), prior)
        quadratic, linear, constant = block.coefficients()
        columns = tuple(model.plan.keys[column] for column in block.factor.columns)
        return Discriminant(columns, quadratic, linear, constant + prior)
