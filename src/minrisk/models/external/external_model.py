"""The user's fitted estimator as a model: its probabilities, with our summary of its rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

import numpy as np

from minrisk.base.arrays import Array, Floats, ratio
from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import Notice
from minrisk.data.tables.labels import Label, Labels, label_array, python_scalar, shares_of
from minrisk.data.tables.table import Table
from minrisk.models.external.feature_frames import FrameLayout
from minrisk.models.external.recalibration import LARGEST_ZERO, Recalibration, finite_logs
from minrisk.models.model import FittedModel, NativeJob

_REFUSALS: dict[NativeJob, str] = {
    "save": "A model file never holds a pickle, so it cannot hold your {name}. Store the Predictor "
    "with joblib.dump, or train one of minrisk's own models.",
    "update": "Only minrisk's own models can be updated or merged, as they keep counts, and your "
    "{name} does not. Train it again on all the rows.",
    "export": "Only minrisk's own models can be exported, as it cannot read the inside of your "
    "{name}. Train one of those, or export Predictor.estimator with its own library's tools.",
    "terms": "Only minrisk's own models are sums of terms or points, and your {name} is none. Ask "
    "for its contributions, or train one of those.",
}


class ProbabilisticClassifier(Protocol):
    """A classifier or a pipeline that follows scikit-learn's conventions."""

    def fit(self, X: Any, y: Any, /) -> object:
        """Learn the labels y[rows] from the frame X[rows, columns]."""

    def predict_proba(self, X: Any, /) -> object:
        """Return the probabilities [rows, classes], in the order of `classes_`."""


class Prototype(Protocol):
    """The user's estimator before any fit. `minrisk.estimators` makes one.

    Attributes:
        name: That of the classifier's class.
        is_pipeline: Whether it has steps, which may pick or parse columns by their types.
        needs_pandas: Whether categories in a Polars frame would crash it.
    """

    name: str
    is_pipeline: bool
    needs_pandas: bool

    def fitted(self, frame: object, labels: Array, weights: Floats | None) -> Any:
        """Return a clone that has learnt these rows."""


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """One fitted clone, which scores typed tables.

    Attributes:
        classes: All those of training, of which the clone may have seen only some.
        zero: The probability that the estimator's 0 stands for, where its logarithm is needed.
        recalibration: The correction of the estimator's probabilities, if one clearly helped.
    """

    estimator: Any
    name: str
    layout: FrameLayout
    classes: tuple[Label, ...]
    zero: float = LARGEST_ZERO
    recalibration: Recalibration | None = None

    @classmethod
    def of(
        cls,
        prototype: Prototype,
        layout: FrameLayout,
        table: Table,
        labels: Labels,
        classes: tuple[Label, ...],
    ) -> "FittedEstimator":
        """Return a clone of the prototype that has learnt these rows."""
        frame = layout.frame_of(table)
        written = label_array(labels.classes)[labels.codes]
        with _explaining_failure(prototype.name, "learn", layout):
            estimator = prototype.fitted(frame, written, labels.given_weights)
        return cls(estimator, prototype.name, layout, classes)

    def probabilities(self, table: Table) -> Floats:
        """Return the probabilities [rows, classes], after any recalibration."""
        posterior = self._own_probabilities(table)
        if self.recalibration is None:
            return posterior
        return np.exp(self.recalibration.apply(finite_logs(posterior, self.zero)))

    def _own_probabilities(self, table: Table) -> Floats:
        """Return the estimator's own probabilities [rows, classes]."""
        posterior = np.zeros((table.n_rows, len(self.classes)))
        if not table.n_rows:
            return posterior
        frame = self.layout.frame_of(table)
        with _explaining_failure(self.name, "score", self.layout):
            given = np.asarray(self.estimator.predict_proba(frame), np.float64)
            seen = [self.classes.index(python_scalar(each)) for each in self.estimator.classes_]
        if given.shape != (table.n_rows, len(seen)) or not _are_probabilities(given):
            raise MinriskError(
                f"The predict_proba of your {self.name} gave no probabilities: each row needs one "
                "for each class, from 0 to 1, and they must add up to 1. Check the estimator."
            )
        posterior[:, seen] = given / given.sum(axis=1, keepdims=True)
        return posterior


def _are_probabilities(given: Floats) -> bool:
    """Return whether each row of given[rows, classes] is a distribution, up to rounding."""
    return bool((given >= 0).all() and np.allclose(given.sum(axis=1), 1, atol=1e-3))


@contextmanager
def _explaining_failure(name: str, verb: str, layout: FrameLayout) -> Iterator[None]:
    """Add to any error of the estimator what frame it was given, which the user never saw."""
    try:
        yield
    except Exception as error:
        names = listed(feature.name for feature in layout.features)
        worded = layout.worded
        of_text = f", with categories or text in {listed(worded, 3)}" if worded else ""
        raise MinriskError(
            f"Your {name} could not {verb} the rows. It was given a {layout.library} frame of "
            f"{names}{of_text}. Put any encoder or imputer that it needs before it in a pipeline, "
            "and use kinds to leave a column out or to keep one, such as an ID. It raised "
            f"{type(error).__name__}: {error}"
        ) from error


@dataclass(frozen=True, eq=False)
class ExternalModel(FittedModel):
    """The user's estimator as a model.

    The plan and the summary are those of naive Bayes. They describe the training rows for reading
    and monitoring, and have no part in any probability.

    Attributes:
        sample: Real values of each column, in ascending order, so that its rows are no real rows.
            Reasons are measured against these, as an estimator may refuse any others.
    """

    classifier: FittedEstimator
    sample: Table

    @property
    def name(self) -> str:
        """The name of the classifier's class."""
        return self.classifier.name

    def native(self, job: NativeJob) -> NoReturn:
        """Refuse the job, with the cause and the remedy."""
        raise MinriskError(_REFUSALS[job].format(name=self.name))

    def probabilities(self, table: Table, priors: Any = None) -> Floats:
        """Return the posterior [n, classes]."""
        return self.under_priors(self.classifier.probabilities(table), priors)

    def log_probabilities(self, table: Table, priors: Any = None) -> Floats:
        """Return the log of the posterior [n, classes], which is always finite."""
        return finite_logs(self.probabilities(table, priors), self.classifier.zero)

    def under_priors(self, posterior: Floats, priors: Any = None) -> Floats:
        """Return a posterior for training's class mix under these priors, or the model's own."""
        if priors is None and self.settings.priors is None:
            return posterior
        live = self.prior if priors is None else shares_of(priors, self.classes)
        odds = posterior * ratio(live, self.summary.totals)
        return ratio(odds, odds.sum(axis=1, keepdims=True), otherwise=live)


def calibration_notices(model: FittedModel) -> Iterator[Notice]:
    """Yield one notice if the model is the user's estimator, and has been calibrated."""
    if isinstance(model, ExternalModel) and (found := model.classifier.recalibration):
        yield Notice(
            "calibrated", name=model.name, before=found.loss_before, after=found.loss_after
        )
