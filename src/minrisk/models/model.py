"""A fitted model: every prediction derives from `log prior + the factors' log densities`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np

from minrisk.base.arrays import Floats, Integers, log_softmax, ratio, write_softmax
from minrisk.base.errors import MinriskError
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import run_all
from minrisk.data.tables.labels import Label, shares_of
from minrisk.data.tables.levels import LevelIndex
from minrisk.data.tables.table import Table
from minrisk.models.factor import Density
from minrisk.models.plans import Origin, Plan, RefitReason, Settings
from minrisk.models.summaries.summary import Summary
from minrisk.models.terms import Term

NativeJob = Literal["save", "update", "export", "terms"]
"""What only minrisk's own models can do. Merging counts as updating."""


@dataclass(frozen=True, eq=False)
class FittedModel(ABC):
    """What a `Predictor` needs of a model: its training rows in summary, and its probabilities.

    It is either a `Model`, or an `ExternalModel` around the user's own estimator. Both have a plan,
    the summary of the rows counted under it, and the settings for the estimates.
    """

    plan: Plan
    summary: Summary
    settings: Settings
    origin: Origin

    def __post_init__(self) -> None:
        self.plan.recipe.check_classes(self.classes)

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields alone. The cached estimates are made again from the summary."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def classes(self) -> tuple[Label, ...]:
        """The sorted labels of the classes."""
        return self.summary.classes

    @property
    def refit_reason(self) -> RefitReason | None:
        """Why the frozen plan no longer suits the rows, if it does not."""
        totals = self.summary.totals
        return self.origin.refit_reason(float(totals.sum()), int(np.count_nonzero(totals)))

    @cached_property
    def categories(self) -> dict[int, tuple[tuple[str, ...], LevelIndex]]:
        """The known levels of each categorical column, and their index."""
        return {
            column: (known, LevelIndex((known,), aliases=True))
            for factor, statistic in zip(self.plan.factors, self.summary.statistics)
            for column, known in factor.known_levels(statistic)
            if self.plan.kinds[column] == "categorical"
        }

    @cached_property
    def prior(self) -> Floats:
        """The given priors, or else the classes' shares of the training weight."""
        shares = self.summary.totals
        if self.settings.priors is not None:
            given = dict(self.settings.priors)
            shares = np.array([given[label] for label in self.classes])
        return ratio(shares, shares.sum())

    def log_prior(self, priors: Any = None) -> Floats:
        """Return the log [classes] of the given priors, or else of the model's own."""
        if priors is None:
            return self._log_prior.copy()
        with np.errstate(divide="ignore"):
            return np.log(shares_of(priors, self.classes))

    @cached_property
    def _log_prior(self) -> Floats:
        """The log of `prior`, which is -inf for a class without weight."""
        with np.errstate(divide="ignore"):
            return np.log(self.prior)

    @property
    @abstractmethod
    def name(self) -> str:
        """What the kind of model is called, such as "auto" or "LGBMClassifier"."""

    @abstractmethod
    def probabilities(self, table: Table, priors: Any = None) -> Floats:
        """Return the posterior [n, classes]."""

    @abstractmethod
    def log_probabilities(self, table: Table, priors: Any = None) -> Floats:
        """Return the log of the posterior [n, classes]."""

    @abstractmethod
    def native(self, job: NativeJob) -> "Model":
        """Return the model as a sum of terms, or refuse the job if it is none."""


@dataclass(frozen=True, eq=False)
class Model(FittedModel):
    """One of minrisk's own models, whose densities are estimated from the summary."""

    @property
    def name(self) -> str:
        """The kind of model, as `--model` spells it."""
        return self.plan.recipe.model

    def native(self, job: NativeJob) -> "Model":
        """Return the model itself, which can do any job."""
        return self

    @cached_property
    def densities(self) -> tuple[Density, ...]:
        """The fitted density of each factor, estimated on first use."""
        if not self.summary.totals.any():
            raise MinriskError("This model has counted no rows. Add some with partial_fit first.")
        parts = zip(self.plan.factors, self.summary.statistics)
        return tuple(
            factor.density(part, self.settings.smoothing, self.classes) for factor, part in parts
        )

    def terms(self) -> list[Term]:
        """Return the model as plain data. With `log_prior`, the terms sum to a class's score."""
        return [term for density in self.densities for term in density.terms()]

    def probabilities(self, table: Table, priors: Any = None) -> Floats:
        """Return the posterior [n, classes]."""
        out = np.empty((table.n_rows, len(self.classes)))
        self._score(table, priors, lambda scores, rows: write_softmax(scores, out[rows]))
        return out

    def log_probabilities(self, table: Table, priors: Any = None) -> Floats:
        """Return the log of the posterior [n, classes]."""
        out = np.empty((table.n_rows, len(self.classes)))
        self._score(table, priors, lambda scores, rows: np.copyto(out[rows], log_softmax(scores).T))
        return out

    def most_probable(self, table: Table, priors: Any = None) -> Integers:
        """Return the position [n] in `classes` of each row's most probable class."""
        return np.asarray(self.probabilities(table, priors).argmax(axis=1))

    def _score(self, table: Table, priors: Any, finish: Callable[[Floats, slice], None]) -> None:
        """Hand `finish` each batch's joint log likelihoods [classes, rows], and its rows."""
        densities = self.densities
        log_prior = self.log_prior(priors)

        def score_batch(rows: slice) -> None:
            batch = table if table.n_rows == 1 else table[rows]
            scores = log_prior[:, None].repeat(batch.n_rows, axis=1)
            for density in densities:
                density.add_to(batch, scores)
            finish(scores, rows)

        if table.n_rows == 1:
            score_batch(slice(1))
            return
        width = self.plan.width(table) + len(log_prior)
        with job_of(table.n_rows * width):
            run_all(score_batch, table.batches(width))
