"""The user's fitted estimator as a model: its probabilities, with our summary of its rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from minrisk.base.arrays import Floats, ratio
from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import Notice
from minrisk.data.tables.labels import Label, Labels, label_array, python_scalar, shares_of
from minrisk.data.tables.table import Table
from minrisk.models.external.frame_layout import FrameLayout
from minrisk.models.external.protocols import Prototype
from minrisk.models.external.recalibration import LARGEST_ZERO, Recalibration, finite_logs
from minrisk.models.model import FittedModel, NativeJob

_REFUSALS: dict[NativeJob, str] = {
    "save": "A model file never holds a pickle, so it cannot hold your {name}. Store the Predictor "
    "with joblib.dump, or name one of minrisk's own models in train, such as model='auto'.",
    "update": "Only minrisk's own models, such as model='auto', can be updated or merged. Train "
    "your {name} again on all the rows.",
    "export": "Only minrisk's own models, such as model='auto', can be exported. Train one of "
    "them, or export your {name}, which is Predictor.estimator, with its own library's tools.",
    "terms": "Only minrisk's own models, such as model='auto', are sums of terms or points. Train "
    "one of them, or ask for the contributions of your {name}.",
}


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """One fitted clone, which scores typed tables.

    Attributes:
        classes: All those of training, of which the clone may have seen only some.
        numbered: The class that each of the clone's labels 0, 1 and so on stands for, if it took
            no others.
        zero: The probability that the estimator's 0 stands for, where its logarithm is needed.
        recalibration: The correction of the estimator's probabilities, if one clearly helped.
    """

    estimator: Any
    name: str
    layout: FrameLayout
    classes: tuple[Label, ...]
    numbered: tuple[Label, ...] | None = None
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
        """Return a clone of the prototype that has learnt these rows.

        Some classifiers, such as XGBoost's, take only the labels 0, 1 and so on. No convention says
        which, so one that refuses the rows is given them once more with the classes numbered.
        """
        if np.ptp(labels.weights) > 0 and not prototype.takes_weights:
            raise MinriskError(
                f"Your {prototype.name} takes no sample_weight, so it cannot learn weighted rows, "
                "such as those of a survey or of a sample to label. Give a classifier that takes "
                "it, or rows without weights."
            )
        frame = layout.frame_of(table)
        written = label_array(labels.classes)[labels.codes]
        with _explaining_failure(prototype.name, "learn", layout):
            try:
                estimator = prototype.fitted(frame, written, labels.given_weights)
                numbered = None
            except (TypeError, ValueError):
                occurring, numbers = np.unique(labels.codes, return_inverse=True)
                if prototype.names_classes or np.array_equal(written, numbers):
                    raise
                estimator = prototype.fitted(frame, numbers, labels.given_weights)
                numbered = tuple(labels.classes[code] for code in occurring)
        return cls(estimator, prototype.name, layout, classes, numbered)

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
            learnt = self.numbered or map(python_scalar, self.estimator.classes_)
            seen = [self.classes.index(label) for label in learnt]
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
        non_numeric = layout.non_numeric
        of_text = f", with categories or text in {listed(non_numeric, 3)}" if non_numeric else ""
        raise MinriskError(
            f"Your {name} could not {verb} the rows. It raised {type(error).__name__}: {error}\n"
            f"It was given a {layout.library} frame of {names}{of_text}. If it needs an encoder or "
            "an imputer, put that before it in a pipeline. With kinds, you can leave a column out "
            "or keep one, such as an ID."
        ) from error


@dataclass(frozen=True, eq=False)
class ExternalModel(FittedModel):
    """The user's estimator as a model.

    The plan and the summary are those of naive Bayes. They describe the training rows for reading
    and monitoring, and do not affect any probability.

    Attributes:
        background: Real values of each column. Each column is sorted by itself, so none of its
            rows is a real row. Reasons are measured against these values, because an estimator
            may refuse any others.
    """

    classifier: FittedEstimator
    background: Table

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
