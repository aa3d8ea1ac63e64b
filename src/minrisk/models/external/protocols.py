"""What training needs of the user's estimator, stated without importing scikit-learn."""

from typing import Any, Protocol

from minrisk.base.arrays import Array, Floats


class ProbabilisticClassifier(Protocol):
    """A classifier or a pipeline that follows scikit-learn's conventions."""

    def fit(self, X: Any, y: Any, /) -> object:
        """Learn the labels y[rows] from the frame X[rows, columns]."""

    def predict_proba(self, X: Any, /) -> object:
        """Return the probabilities [rows, classes], in the order of `classes_`."""


class Prototype(Protocol):
    """The user's estimator before any fit. `minrisk.estimators` makes one.

    Attributes:
        name: The name of the classifier's class.
        is_pipeline: Whether it has steps, which may pick or parse columns by their types.
        needs_pandas: Whether categories in a Polars frame would crash it.
        names_classes: Whether a parameter names a class, so that the labels must stay as they are.
        takes_weights: Whether the rows' weights can reach the classifier.
    """

    name: str
    is_pipeline: bool
    needs_pandas: bool
    names_classes: bool
    takes_weights: bool

    def fitted(self, frame: object, labels: Array, weights: Floats | None) -> Any:
        """Return a clone that has learnt these rows."""
