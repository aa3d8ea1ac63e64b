"""Fit and test either one of minrisk's own models, or the user's estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn, Protocol

import numpy as np

from minrisk.base.errors import MinriskError, listed
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.models.external.external_model import ExternalModel, FittedEstimator
from minrisk.models.external.frame_layout import FrameLayout
from minrisk.models.external.protocols import Prototype
from minrisk.models.external.recalibration import clear_gain, finite_logs, stand_in_for_zero
from minrisk.models.fitting.fit import InMemory, Options, Rows, fit, fit_to_describe
from minrisk.models.fitting.holdout import ModelLearner, TableSplit, Tested, TestSplit, fit_and_test
from minrisk.models.fitting.splits import Holdout
from minrisk.models.model import FittedModel
from minrisk.predictor.training.labelled_rows import TrainingRows
from minrisk.predictor.training.request import Request

# An external model keeps this many real values of each column, to measure its reasons against.
_SAMPLED_VALUES = 500
# They are the quantiles of at most this many random rows, which bounds the time to sort them.
_SORTED_ROWS = 5000


class Fitter(Protocol):
    """Fits the model that `train` returns."""

    def fit(self, rows: Rows, options: Options) -> FittedModel:
        """Return the model of all the rows."""

    def fit_and_test(
        self, split: TestSplit, options: Options, on_fit: Callable[[], None]
    ) -> Tested[FittedModel]:
        """Return the split's final model, and its test. `on_fit` is called after each fit."""


def fitter_for(request: Request, data: object, rows: TrainingRows) -> Fitter:
    """Return the fitter of the model that the request asks for."""
    if request.user_estimator is None:
        return NativeFitter()
    table = rows.samples.random.table
    layout = FrameLayout.of(data, table, rows.kinds, request.user_estimator)
    return ExternalFitter(request.user_estimator, layout, request.seed)


class NativeFitter:
    """The fitter of minrisk's own models."""

    def fit(self, rows: Rows, options: Options) -> FittedModel:
        return fit(rows, options)

    def fit_and_test(
        self, split: TestSplit, options: Options, on_fit: Callable[[], None]
    ) -> Tested[FittedModel]:
        tested = fit_and_test(split, ModelLearner(options), on_fit)
        return tested.with_model(tested.model)


@dataclass(frozen=True, eq=False)
class ExternalFitter:
    """The fitter of the user's estimator, which it calibrates where that clearly helps.

    A row's label never influences the probabilities by which that row is tested.
    """

    prototype: Prototype
    layout: FrameLayout
    seed: int

    def __post_init__(self) -> None:
        layout = self.layout
        if self.prototype.needs_pandas and layout.library != "pandas" and layout.non_numeric:
            columns = listed(layout.non_numeric, 3)
            raise MinriskError(
                f"Your {self.prototype.name} takes categories, as in {columns}, only from pandas. "
                "Install that, or encode them in a pipeline."
            )

    def fit(self, rows: Rows, options: Options) -> FittedModel:
        whole = _in_memory(rows)
        learner = _CalibratedClones(self._clones(whole, options), self.seed)
        return self._model(learner.fit(whole, whole.labels.classes), whole, options)

    def fit_and_test(
        self, split: TestSplit, options: Options, on_fit: Callable[[], None]
    ) -> Tested[FittedModel]:
        clones = self._clones(_in_memory(split.rows), options)
        is_refitted = split.final_model == "refitted"
        if is_refitted and split.truth().times is None:
            # Shuffled test rows are the out-of-fold rows, so calibration needs no further fit.
            tested = _calibrated(fit_and_test(split, clones, on_fit), self.seed)
        else:
            # Nothing may be learnt from the rows that a promise rests on, or from later rows.
            tested = fit_and_test(split, _CalibratedClones(clones, self.seed), on_fit)
        learnt = split.rows if is_refitted else split.learnt(0)
        model = self._model(tested.model, _in_memory(learnt), options)
        return replace(tested, posterior=model.under_priors(tested.posterior)).with_model(model)

    def _clones(self, rows: InMemory, options: Options) -> "_Clones":
        """Return the learner of the estimator, which knows only the options' columns."""
        layout = self.layout.with_other_columns_constant(options.features(rows.table), rows.table)
        return _Clones(self.prototype, layout)

    def _model(self, fitted: FittedEstimator, rows: InMemory, options: Options) -> ExternalModel:
        """Return the model of an estimator that has learnt these rows."""
        described = fit_to_describe(rows, options, fitted.classes)
        return ExternalModel(
            plan=described.plan,
            summary=described.summary,
            settings=described.settings,
            origin=described.origin,
            classifier=fitted,
            background=_background_of(rows.table, rows.labels, self.layout),
        )


@dataclass(frozen=True, eq=False)
class _Clones:
    """The learner that fits a new clone of the estimator each time."""

    prototype: Prototype
    layout: FrameLayout

    def fit(self, rows: Rows, classes: tuple[Label, ...]) -> FittedEstimator:
        whole = _in_memory(rows)
        return FittedEstimator.of(self.prototype, self.layout, whole.table, whole.labels, classes)

    def update(self, model: FittedEstimator, rows: Rows) -> NoReturn:
        raise TypeError("Only the test of a stream updates, and an estimator gets no stream.")


@dataclass(frozen=True, eq=False)
class _CalibratedClones:
    """The learner that calibrates each clone on folds of the very rows that it learns."""

    clones: _Clones
    seed: int

    def fit(self, rows: Rows, classes: tuple[Label, ...]) -> FittedEstimator:
        whole = _in_memory(rows)
        try:
            split = TableSplit(whole.table, whole.labels.among(classes), Holdout(self.seed))
        except MinriskError:  # There are too few groups for folds, and so to show a clear gain.
            return self.clones.fit(whole, classes)
        return _calibrated(fit_and_test(split, self.clones, lambda: None), self.seed).model

    def update(self, model: FittedEstimator, rows: Rows) -> NoReturn:
        self.clones.update(model, rows)


def _calibrated(tested: Tested[FittedEstimator], seed: int) -> Tested[FittedEstimator]:
    """Return the estimator and its out-of-fold posterior, both calibrated if that clearly helps."""
    zero = stand_in_for_zero(tested.posterior)
    model = replace(tested.model, zero=zero)
    gain = clear_gain(finite_logs(tested.posterior, zero), tested.truth, seed)
    if gain is None:
        return replace(tested, model=model)
    model = replace(model, recalibration=gain.recalibration)
    return replace(tested, model=model, posterior=gain.posterior)


def _in_memory(rows: Rows) -> InMemory:
    """Return the rows, which for an estimator are always read whole."""
    assert isinstance(rows, InMemory)
    return rows


def _background_of(table: Table, labels: Labels, layout: FrameLayout) -> Table:
    """Return evenly spaced quantiles of each feature, by the rows' weights."""
    rows = np.random.default_rng(0).permutation(table.n_rows)[:_SORTED_ROWS]
    weights = labels.weights[rows]
    quantiles = (np.arange(_SAMPLED_VALUES) + 0.5) / _SAMPLED_VALUES
    columns: list[Column] = [np.full(_SAMPLED_VALUES, np.nan)] * table.n_columns
    for feature in layout.features:
        column = table.column(feature.position)[rows]
        order = np.argsort(column.codes if isinstance(column, Strings) else column)
        cumulative = np.cumsum(weights[order])
        drawn = column[order[np.searchsorted(cumulative, quantiles * cumulative[-1])]]
        if isinstance(drawn, Strings) and feature.form == "text":
            drawn = drawn.compact()
        columns[feature.position] = drawn
    return Table(columns, _SAMPLED_VALUES, table.names)
