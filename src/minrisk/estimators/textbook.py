"""The textbook classifiers: naive Bayes, discriminant analysis, and tree-augmented naive Bayes."""

from typing import Any, Literal

import numpy as np

from minrisk.base.arrays import Floats, PriorsLike
from minrisk.base.errors import MinriskError, quote
from minrisk.data.reading.column_kinds import Kinds
from minrisk.estimators.base import BayesEstimator
from minrisk.models.fitting.fit import Options
from minrisk.models.plans import Recipe, Transform
from minrisk.models.summaries.moments import CoMoments, Moments
from minrisk.models.terms import LinearTerm, Numbers, TableTerm
from minrisk.models.textbook.discriminant import Discriminant, MultiNormals
from minrisk.models.textbook.normal import Gaussian
from minrisk.models.textbook.tree import tree_edges


class _WriteOnly:
    """A parameter that cannot be read as an attribute.

    scikit-learn takes anything with an attribute `transform` for a transformer.
    """

    def __set__(self, estimator: object, value: Transform) -> None:
        vars(estimator)["transform"] = value

    def __get__(self, estimator: object, owner: type | None = None) -> Any:
        raise AttributeError(
            "A classifier has no transform method. Read the parameter as get_params()['transform']."
        )


class TextbookEstimator(BayesEstimator):
    """The base of `NaiveBayes` and `GaussianBayes`, whose estimates have scikit-learn's names."""

    transform = _WriteOnly()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name."""
        return {name: vars(self)[name] for name in self._get_param_names()}

    @property
    def theta_(self) -> Floats:
        """Each class's means [classes, columns], after any transform. Other kinds have NaN.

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
        """Each class's variances [classes, columns], after any transform. Other kinds have NaN."""
        return self._moments()[1]

    @property
    def categories_(self) -> list[list[str]]:
        """Each column's levels, as text. The list is empty if the column is not categorical."""
        return [levels for levels, _ in self._level_log_probabilities()]

    @property
    def feature_log_prob_(self) -> list[Floats]:
        """The log p(level | class) of each column, as an array [classes, its `categories_`].

        A multinomial or Bernoulli column has one entry: log p(occurrence | class).
        """
        return [logs for _, logs in self._level_log_probabilities()]

    def _moments(self) -> tuple[Floats, Floats]:
        """Return the means and variances. Any Gaussian columns are in the plan's first factor."""
        model = self._fitted
        shape = (len(model.classes), len(model.plan.kinds))
        means = np.full(shape, np.nan)
        variances = np.full(shape, np.nan)
        factor = model.plan.factors[0]
        statistic = model.summary.statistics[0]
        density = model.densities[0]
        columns = factor.columns
        if isinstance(factor, Gaussian) and isinstance(statistic, Moments):
            means[:, columns], variances[:, columns] = factor.means_and_variances(statistic)
        elif isinstance(density, MultiNormals) and isinstance(statistic, CoMoments):
            means[:, columns], _ = Gaussian(()).means_and_variances(statistic.singles())
            variances[:, columns] = density.covariances().diagonal(axis1=1, axis2=2)
        return means, variances

    def _level_log_probabilities(self) -> list[tuple[list[str], Floats]]:
        """Return each column's levels, and their log probabilities [classes, levels]."""
        model = self._fitted
        no_levels = np.zeros((len(model.classes), 0))
        by_column: list[tuple[list[str], Floats]] = [([], no_levels) for _ in model.plan.kinds]
        for term in model.terms():
            if isinstance(term, TableTerm) and term.axes[0].levels:
                axis = term.axes[0]
                without_gaps = term.scores[:, 1:].copy()
                by_column[axis.column] = (list(axis.levels), without_gaps)
            elif isinstance(term, LinearTerm) and isinstance(term.inputs, Numbers):
                logs = term.slopes if term.intercepts is None else term.slopes + term.intercepts
                for column, by_class in zip(term.inputs.columns, logs.T):
                    if model.plan.kinds[column] != "poisson":
                        by_column[column] = ([], by_class[:, None].copy())
        return by_column


class NaiveBayes(TextbookEstimator):
    """Naive Bayes, for any mix of numbers, categories, counts and text.

    p(class | row) is proportional to p(class) times the product of p(cell | class) over the row's
    cells. A missing cell is skipped, and so is a category or a word that training never saw.

    Args:
        kinds: One kind for all columns, or a mapping from column name or position to kind. The
            kinds are "gaussian", "categorical", "bernoulli", "poisson", "multinomial", "kernel",
            "text" and "ignore". By default numbers are Gaussian, booleans and strings are
            categorical, prose is text, and a sparse matrix is multinomial.
        alpha: The amount that is added to each count of a level or a word (additive smoothing). It
            does not affect Gaussian columns.
        priors: p(class), as a mapping or in the order of `classes_`. The default is each class's
            share of the training rows.
        transform: "yeo-johnson" first makes each Gaussian column more nearly normal.
        n_jobs: The most threads to use. By default all cores are used, within any limit that
            `OMP_NUM_THREADS`, joblib or threadpoolctl sets.

    >>> X = [[24, "rent"], [31, "rent"], [45, "own"], [52, None]]
    >>> model = NaiveBayes().fit(X, ["bad", "bad", "good", "good"])
    >>> model.predict([[48, "own"], [None, "rent"]]).tolist()
    ['good', 'bad']
    """

    def __init__(
        self,
        kinds: Kinds = None,
        alpha: float = 1.0,
        priors: PriorsLike | None = None,
        transform: Transform = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.priors = priors
        self.transform = transform
        self.n_jobs = n_jobs

    def _options(self) -> Options:
        recipe = Recipe("naive", transform=vars(self)["transform"])
        return Options(recipe, kinds=self.kinds, priors=self.priors, alpha=self.alpha)


class GaussianBayes(TextbookEstimator):
    """Linear or quadratic discriminant analysis, which also takes categories and text.

    p(row | class) is a multivariate normal over the numbers, times a naive Bayes factor for each
    other column. A missing cell is marginalised out, and training still uses the rest of its row.

    Args:
        covariance: "full" gives each class its own covariance, and so a quadratic boundary (QDA).
            "shared" gives all classes the same one, and so a linear boundary (LDA).
        shrinkage: How far the covariance S is shrunk toward its diagonal. A number s gives
            (1 - s) S + s diag(S), so 0 is the maximum-likelihood model. "auto" chooses the amount
            by a formula that does not depend on the columns' units.
        priors: As for `NaiveBayes`.
        transform: As for `NaiveBayes`.
        kinds: As for `NaiveBayes`. The "gaussian" columns form the multivariate normal.
        n_jobs: As for `NaiveBayes`.

    >>> model = GaussianBayes("shared", shrinkage=0).fit([[0], [2], [4], [6]], [0, 0, 1, 1])
    >>> model.predict_proba([[3]]).round(6), model.discriminant_.linear.round(6).tolist()
    (array([[0.5, 0.5]]), [[1.0], [5.0]])
    """

    def __init__(
        self,
        covariance: Literal["full", "shared"] = "full",
        shrinkage: float | Literal["auto"] = "auto",
        priors: PriorsLike | None = None,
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
        recipe = Recipe(
            "lda" if self.covariance == "shared" else "qda", transform=vars(self)["transform"]
        )
        return Options(recipe, kinds=self.kinds, priors=self.priors, shrinkage=self.shrinkage)

    @property
    def means_(self) -> Floats:
        """The same as `theta_`, under the name that scikit-learn's discriminants use."""
        return self.theta_

    @property
    def covariance_(self) -> Floats:
        """The shrunk covariance of the d Gaussian columns: [classes, d, d], or [d, d] if shared."""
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
        block = model.densities[0]
        log_prior = model.log_prior()
        if not isinstance(block, MultiNormals):
            quadratic = np.zeros((len(log_prior), 0, 0))
            linear = np.zeros((len(log_prior), 0))
            return Discriminant((), quadratic, linear, log_prior)
        quadratic, linear, constant = block.coefficients()
        columns = tuple(model.plan.keys[column] for column in block.factor.columns)
        return Discriminant(columns, quadratic, linear, constant + log_prior)


class TreeAugmentedBayes(BayesEstimator):
    """Tree-augmented naive Bayes (TAN), in which each column may depend on one other column.

    p(row | class) is the product of p(cell | parent's cell, class). The columns and their parents
    form the spanning tree with the most conditional mutual information, I(column; parent | class).
    Numbers are binned. A missing or unseen value is summed out exactly, also in a parent. Text,
    counts, kernel columns and categories with over 100 levels stay out of the tree, and are
    modelled as in naive Bayes.

    Args:
        kinds: As for `NaiveBayes`.
        alpha: The smoothing. Each conditional distribution is shrunk toward the naive Bayes
            estimate, which counts as `alpha` rows for each level.
        priors, n_jobs: As for `NaiveBayes`.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, ["same", "differ", "differ", "same"] * 5
    >>> model = TreeAugmentedBayes().fit(X, y)
    >>> model.edges_, model.predict([[1, 0], [1, 1]]).tolist()
    ([(0, 1)], ['differ', 'same'])
    """

    def __init__(
        self,
        kinds: Kinds = None,
        alpha: float = 1.0,
        priors: PriorsLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.priors = priors
        self.n_jobs = n_jobs

    def _options(self) -> Options:
        return Options(Recipe("tan"), kinds=self.kinds, priors=self.priors, alpha=self.alpha)

    @property
    def edges_(self) -> list[tuple[str | int, str | int]]:
        """The (parent, child) pairs: column names, or positions if the columns have none."""
        return [(parent, child) for parent, child, _ in tree_edges(self._fitted)]

    @property
    def edge_strengths_(self) -> Floats:
        """Each edge's conditional mutual information I(parent; child | class), in nats."""
        return np.array([strength for _, _, strength in tree_edges(self._fitted)])
