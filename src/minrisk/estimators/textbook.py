"""What `NaiveBayes` and `GaussianBayes` share: a transform, and estimates that can be read."""

from typing import Any

import numpy as np

from minrisk.arrays import Floats
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.multivariate import MultiNormals
from minrisk.densities.terms import LinearTerm, Numbers, TableTerm
from minrisk.estimators.base import BayesEstimator
from minrisk.models.plan import Transform
from minrisk.summaries.comoments import CoMoments
from minrisk.summaries.moments import Moments


class _WriteOnly:
    """Keeps the value, but makes `hasattr` false: that is how scikit-learn spots a transformer."""

    def __set__(self, estimator: object, value: Transform) -> None:
        vars(estimator)["transform"] = value

    def __get__(self, estimator: object, owner: type | None = None) -> Any:
        raise AttributeError(
            "A classifier has no transform method. Read the parameter as get_params()['transform']."
        )


class TextbookEstimator(BayesEstimator):
    """The estimates have the names that scikit-learn's naive Bayes models give them."""

    transform = _WriteOnly()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        return {name: vars(self)[name] for name in self._get_param_names()}

    @property
    def theta_(self) -> Floats:
        """Each class's means, after any transform: [classes, columns]. NaN if not Gaussian.

        >>> from minrisk import NaiveBayes
        >>> model = NaiveBayes().fit([[0, "a"], [2, "a"], [4, "a"], [8, "b"]], [0, 0, 1, 1])
        >>> model.theta_.tolist(), model.var_[:, 0].tolist()
        ([[1.0, nan], [6.0, nan]], [1.0, 4.0])
        >>> model.categories_[1], np.exp(model.feature_log_prob_[1]).round(2).tolist()
        (['a', 'b'], [[0.75, 0.25], [0.5, 0.5]])
        """
        return self._moments()[0]

    @property
    def var_(self) -> Floats:
        """Each class's variances, laid out as `theta_`."""
        return self._moments()[1]

    @property
    def categories_(self) -> list[list[str]]:
        """Each column's levels as text; none for a column that is not categorical."""
        return [levels for levels, _ in self._categories()]

    @property
    def feature_log_prob_(self) -> list[Floats]:
        """For each column, log p(level | class): [classes, its `categories_`].

        A multinomial or Bernoulli column has one entry: log p(occurrence | class).
        """
        return [logs for _, logs in self._categories()]

    def _moments(self) -> tuple[Floats, Floats]:
        model = self._fitted
        mean, variance = np.full((2, len(model.classes), len(model.plan.kinds)), np.nan)
        factor, statistic = model.plan.factors[0], model.summary.statistics[0]
        density = model.densities[0]
        if isinstance(factor, Gaussian) and isinstance(statistic, Moments):
            mean[:, factor.columns], variance[:, factor.columns] = factor.means_and_variances(
                statistic
            )
        elif isinstance(density, MultiNormals) and isinstance(statistic, CoMoments):
            mean[:, factor.columns] = Gaussian(()).means_and_variances(statistic.singles())[0]
            variance[:, factor.columns] = density.covariances().diagonal(axis1=1, axis2=2)
        return mean, variance

    def _categories(self) -> list[tuple[list[str], Floats]]:
        model = self._fitted
        found: list[tuple[list[str], Floats]] = [([], np.zeros((len(model.classes), 0)))] * len(
            model.plan.kinds
        )
        for term in model.terms():
            if isinstance(term, TableTerm) and (axis := term.axes[0]).levels:
                found[axis.column] = list(axis.levels), term.scores[:, 1:].copy()
            elif isinstance(term, LinearTerm) and isinstance(term.inputs, Numbers):
                logs = term.slopes + (0 if term.intercepts is None else term.intercepts)
                for column, own in zip(term.inputs.columns, logs.T):
                    if model.plan.kinds[column] != "poisson":
                        found[column] = [], own[:, None]
        return found
