"""Tree-augmented naive Bayes for scikit-learn."""

from typing import Any

import numpy as np

from minrisk.arrays import Floats
from minrisk.estimators.base import BayesEstimator
from minrisk.models.plan import Recipe
from minrisk.models.tree import tree_edges
from minrisk.reading.kinds import Kinds
from minrisk.training.fitting import Options


class TreeAugmentedBayes(BayesEstimator):
    """p(row | class) is the product of p(cell | its parent's cell, class).

    The parents form the maximum spanning tree on I(column; column | class). Numbers are binned. A
    missing or unseen value, in a parent too, is summed out exactly. Text, counts, kernel columns
    and categories of over 100 levels stay out of the tree, as naive factors.

    Args:
        kinds: As for `NaiveBayes`.
        alpha: Smoothing: each cell is drawn toward the naive estimate by `alpha` rows a level.
        priors, n_jobs: As for `NaiveBayes`.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, ["same", "differ", "differ", "same"] * 5
    >>> model = TreeAugmentedBayes().fit(X, y)
    >>> model.edges_, model.predict([[1, 0], [1, 1]]).tolist()
    ([(0, 1)], ['differ', 'same'])
    """

    def __init__(
        self, kinds: Kinds = None, alpha: float = 1.0, priors: Any = None, n_jobs: int | None = None
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.priors = priors
        self.n_jobs = n_jobs

    def _options(self) -> Options:
        return Options(Recipe("tan"), self.kinds, self.priors, self.alpha)

    @property
    def edges_(self) -> list[tuple[str | int, str | int]]:
        """The (parent, child) pairs: column names, or positions if the columns have none."""
        return [(parent, child) for parent, child, _ in tree_edges(self._fitted)]

    @property
    def edge_strengths_(self) -> Floats:
        """I(parent; child | class) of each edge, in nats."""
        return np.array([strength for _, _, strength in tree_edges(self._fitted)])
