"""The user's fitted estimator as a model: its probabilities, with our summary of its rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal, NoReturn, Protocol

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats, ratio
from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import Notice
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.columns import as_strings, numbers_of
from minrisk.data.tables.frames import is_from
from minrisk.data.tables.labels import Label, Labels, label_array, python_scalar, shares_of
from minrisk.data.tables.table import SECONDS_PER_DAY, Column, Columns, Strings, Table
from minrisk.models.external.recalibration import LARGEST_ZERO, Recalibration, finite_logs
from minrisk.models.model import FittedModel, NativeJob

Library = Literal["pandas", "polars"]
Form = Literal["number", "integer", "boolean", "date", "duration", "category", "string", "text"]
"""The type of a column in the frame. A "string" keeps its gaps, and a "text" has "" for them."""

_MICROSECONDS_PER_DAY = SECONDS_PER_DAY * 1_000_000
_TRUTHS = ("false", "true")
_FORMS_OF_PANDAS_KINDS: dict[str, Form] = {
    "i": "integer",
    "u": "integer",
    "f": "number",
    "b": "boolean",
    "M": "date",
    "m": "duration",
}
_FORMS_OF_NUMBERS = ("integer", "date", "duration")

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


@dataclass(frozen=True, eq=False)
class Feature:
    """One column of the frame.

    Attributes:
        position: Its place in the table.
        levels: A category's sorted levels in training, so that each has one code in all frames.
        is_flag: Whether the table has it as "true" and "false", which the frame has as numbers.
        constant: One cell that stands in every row, if the column is to tell the estimator nothing.
    """

    name: str
    position: int
    form: Form
    levels: tuple[str, ...] = ()
    is_flag: bool = False
    constant: Column | None = None

    def cells(self, table: Table) -> Array | Strings:
        """Return the column's cells, as levels or as an array of the form's type."""
        column = table.column(self.position)
        if self.constant is not None:
            column = self.constant[np.zeros(table.n_rows, np.int64)]
        if self.form == "category":
            return self._among_levels(as_strings(column))
        if self.form in ("string", "text"):
            strings = as_strings(column)
            gap = "" if self.form == "text" else None
            return np.array([*strings.levels, gap], object)[strings.codes]
        if self.is_flag:
            strings = as_strings(column)
            truths = [_TRUTHS.index(each) if each in _TRUTHS else np.nan for each in strings.levels]
            return _typed(np.array([*truths, np.nan])[strings.codes], self.form)
        numbers = numbers_of(Table([column], table.n_rows, (self.name,)), (0,))
        return _typed(numbers[:, 0], self.form)

    def _among_levels(self, column: Strings) -> Strings:
        """Return the column in the codes of training. Any new levels come after the known ones."""
        if column.levels == self.levels:
            return column
        column = column.compact()
        levels = tuple(dict.fromkeys(self.levels + column.levels))
        code_of = {level: code for code, level in enumerate(levels)}
        codes = np.array([*(code_of[level] for level in column.levels), -1])
        return Strings(codes[column.codes], levels)


def _typed(numbers: Array, form: Form) -> Array:
    """Return floats in the form's type. They stay floats if that cannot hold them, as with gaps."""
    if form in ("date", "duration"):
        dtype = "datetime64[us]" if form == "date" else "timedelta64[us]"
        return np.asarray((numbers * _MICROSECONDS_PER_DAY).round().astype(dtype))
    if form == "number":
        return numbers
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(bool if form == "boolean" else np.int64)
    return whole if (whole == numbers).all() else numbers


@dataclass(frozen=True, eq=False)
class FrameLayout:
    """The library and the columns of the frames that one estimator is given."""

    library: Library
    features: tuple[Feature, ...]

    @classmethod
    def of(
        cls, data: object, table: Table, kinds: Mapping[str, str], prototype: "Prototype"
    ) -> "FrameLayout":
        """Return the layout of the features of the `table` that was read from the user's `data`.

        A pipeline was written for the user's frame, and so gets its library and its types. A bare
        classifier gets numbers and categories, and far more of them take those of pandas.
        """
        own_forms = _forms_in(data) if prototype.is_pipeline else {}
        features = tuple(
            _feature(name, position, table.column(position), kind, own_forms.get(name))
            for position, (name, kind) in enumerate(kinds.items())
            if kind != IGNORE
        )
        layout = cls("polars", features)
        is_polars = isinstance(data, pl.DataFrame | pl.LazyFrame)
        takes_polars = not prototype.needs_pandas if prototype.is_pipeline else not layout.worded
        if (is_polars and takes_polars) or not find_spec("pandas"):
            return layout
        return cls("pandas", features)

    @property
    def worded(self) -> list[str]:
        """The names of the features that hold categories or text."""
        return [each.name for each in self.features if each.form in ("category", "string", "text")]

    def informed_only_by(self, columns: Columns, table: Table) -> "FrameLayout":
        """Return the layout in which every other feature is one of the table's cells throughout.

        Such a feature tells nothing, and a pipeline that names it still finds it.
        """
        features = tuple(
            each
            if each.position in columns
            else replace(each, constant=_a_filled_cell(table.column(each.position)))
            for each in self.features
        )
        return replace(self, features=features)

    def frame_of(self, table: Table) -> Any:
        """Return the frame [rows, features] of the table's rows."""
        columns = {feature.name: feature.cells(table) for feature in self.features}
        return _pandas_frame(columns) if self.library == "pandas" else _polars_frame(columns)


def _a_filled_cell(column: Column) -> Column:
    """Return the first cell that is no gap, as a column of one row."""
    is_filled = column.codes >= 0 if isinstance(column, Strings) else ~np.isnan(column)
    return column[np.array([is_filled.argmax()])]


def _feature(name: str, position: int, column: Column, kind: str, own_form: Form | None) -> Feature:
    """Return the feature of a training column."""
    if kind == "text":
        return Feature(name, position, "text")
    if kind != "categorical":
        return Feature(name, position, own_form if own_form in _FORMS_OF_NUMBERS else "number")
    levels = tuple(sorted(as_strings(column).compact().levels))
    if own_form == "string":
        return Feature(name, position, "string")
    if set(levels) <= set(_TRUTHS):
        form: Form = "boolean" if own_form == "boolean" else "number"
        return Feature(name, position, form, is_flag=True)
    return Feature(name, position, "category", levels)


def _pandas_frame(columns: Mapping[str, Array | Strings]) -> Any:
    """Return the columns as a pandas frame, whose gaps in strings are NaN as in `read_csv`."""
    import pandas as pd

    def series(cells: Array | Strings) -> Any:
        if isinstance(cells, Strings):
            return pd.Categorical.from_codes(cells.codes, pd.Index(cells.levels), validate=False)
        return np.where(pd.isna(cells), np.nan, cells) if cells.dtype == object else cells

    return pd.DataFrame({name: series(cells) for name, cells in columns.items()})


def _polars_frame(columns: Mapping[str, Array | Strings]) -> pl.DataFrame:
    """Return the columns as a Polars frame, whose gaps are all null."""

    def series(name: str, cells: Array | Strings) -> pl.Series:
        if isinstance(cells, Strings):
            levels = pl.Series(name, [None, *cells.levels], pl.Enum(cells.levels))
            return levels.gather(cells.codes + 1)
        if cells.dtype == object:
            return pl.Series(name, cells.tolist(), pl.String)
        return pl.Series(name, cells, nan_to_null=True)

    return pl.DataFrame([series(name, cells) for name, cells in columns.items()])


def _forms_in(data: Any) -> dict[str, Form]:
    """Return the form of each column of a pandas or Polars frame. Other data has none."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return {name: _form_in_polars(dtype) for name, dtype in data.collect_schema().items()}
    if is_from(data, "pandas", "DataFrame"):
        return {str(name): _form_in_pandas(dtype) for name, dtype in data.dtypes.items()}
    return {}


def _form_in_pandas(dtype: Any) -> Form:
    """Return the form of a pandas column's type."""
    if dtype.name == "category":
        return "category"
    return _FORMS_OF_PANDAS_KINDS.get(dtype.kind, "string")


def _form_in_polars(dtype: pl.DataType) -> Form:
    """Return the form of a Polars column's type."""
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    forms: dict[object, Form] = {
        pl.Boolean: "boolean",
        pl.Date: "date",
        pl.Datetime: "date",
        pl.Duration: "duration",
        pl.String: "string",
    }
    return forms.get(dtype.base_type(), "category")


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
        names_classes: Whether a parameter names a class, so that the labels must stay as they are.
    """

    name: str
    is_pipeline: bool
    needs_pandas: bool
    names_classes: bool

    def fitted(self, frame: object, labels: Array, weights: Floats | None) -> Any:
        """Return a clone that has learnt these rows."""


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
        worded = layout.worded
        of_text = f", with categories or text in {listed(worded, 3)}" if worded else ""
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
