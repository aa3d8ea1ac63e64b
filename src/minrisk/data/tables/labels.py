"""The class of each row, and its weight, group and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Array, Floats, Integers, ratio, tally
from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.frames import as_column, exceeds_float_precision, is_from, is_missing
from minrisk.data.tables.table import Strings, Table

Label = str | bool | int | float

# Whole numbers under this are coded by a table, which is faster than sorting them.
_SMALL_LABELS = 1 << 16
# This many evenly spaced rows mostly show all classes, which then spares a look at the rest.
_PREVIEW_ROWS = 1000
# How far from 1 the sum of the given priors may be.
_PRIOR_SUM_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i is of class `classes[codes[i]]`. Classes are sorted; no weights means all 1.

    Where the rows are a sample of each class, `whole_totals` has the classes' weights in the whole.
    Rows with equal `groups`, which are hashes, are of one entity and stay together in every split.
    `carried` has the columns that only the figures need: the costs' amounts, and the segments.
    """

    classes: tuple[Label, ...]
    codes: Integers
    given_weights: Floats | None = None
    whole_totals: Floats | None = None
    groups: Array | None = None
    times: Floats | None = None
    carried: Table | None = None

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.classes)

    @property
    def weights(self) -> Floats:
        """The weight [n] of each row."""
        return np.ones(len(self.codes)) if self.given_weights is None else self.given_weights

    def totals(self) -> Floats:
        """Return the total weight [classes] of each class."""
        return tally(self.codes, self.given_weights, self.n_classes)

    def expansion_factors(self) -> Floats:
        """Return how many times more weight each class has in the whole table than here."""
        whole = self.whole_totals
        return np.ones(self.n_classes) if whole is None else ratio(whole, self.totals(), 1.0)

    def __getitem__(self, rows: slice | Integers) -> "Labels":
        return Labels(
            classes=self.classes,
            codes=self.codes[rows],
            given_weights=None if self.given_weights is None else self.given_weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            carried=None if self.carried is None else self.carried[rows],
        )

    def among(self, classes: tuple[Label, ...]) -> "Labels":
        """Return the same rows, coded by a model's classes."""
        place = {label: position for position, label in enumerate(classes)}
        if unknown := [label for label in self.classes if label not in place]:
            raise MinriskError(
                f"The labels hold {quote(unknown[0])}, which is not a class of the model. "
                + suggest(unknown[0], classes)
            )
        positions = np.array([place[label] for label in self.classes], np.int32)
        return replace(self, classes=classes, codes=positions[self.codes], whole_totals=None)

    def with_shares(self, shares: list[float]) -> "Labels":
        """Return the same rows, weighted so that the classes have these shares of the total."""
        totals = self.totals()
        factors = ratio(np.array(shares) * totals.sum(), totals)
        return replace(self, given_weights=self.weights * factors[self.codes])

    def compact(self) -> "Labels":
        """Return the same rows, with only the classes that occur."""
        occurs = np.bincount(self.codes, minlength=self.n_classes) > 0
        classes = tuple(label for label, kept in zip(self.classes, occurs) if kept)
        codes = (np.cumsum(occurs, dtype=np.int32) - 1)[self.codes]
        return replace(self, classes=classes, codes=codes, whole_totals=None)


def as_labels(y: Any, weights: Any = None, n_rows: int | None = None) -> Labels:
    """Return the user's labels and weights, checked and coded.

    >>> labels = as_labels(["b", "a", "b"])
    >>> labels.classes, labels.codes.tolist()
    (('a', 'b'), [1, 0, 1])
    """
    classes, codes = _coded(y)
    if n_rows is not None and len(codes) != n_rows:
        raise MinriskError(
            f"There are {n_rows:,} rows but {len(codes):,} labels. Give one label for each row."
        )
    given = None if weights is None else as_weights(weights, len(codes))
    return Labels(classes, codes.astype(np.int32, copy=False), given)


def as_weights(weights: Any, n_rows: int) -> Floats:
    """Return the user's weights [n_rows], checked. A single number is every row's weight."""
    try:
        values = np.array(weights, np.float64)
    except (TypeError, ValueError):
        raise MinriskError("The weights are not all numbers. Give one number a row.") from None
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.shape != (n_rows,):
        raise MinriskError(
            f"There are {n_rows:,} rows, but the weights have the shape {values.shape}. "
            "Give one weight for each row."
        )
    bad_rows = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
    if len(bad_rows):
        row = bad_rows[0]
        fault = "negative" if values[row] < 0 else "missing or infinite"
        raise MinriskError(
            f"A weight is {fault}: {formatting.number(values[row])} in row {row + 1:,}, counting "
            "from 1. Weights are finite numbers, zero or more."
        )
    if n_rows and not values.any():
        raise MinriskError("All weights are zero. Give at least one row a positive weight.")
    return values


def python_scalar(label: Any) -> Any:
    """Return a NumPy scalar as the Python value that JSON can hold, and any other as it is."""
    return label.item() if isinstance(label, np.generic) else label


def sorted_classes(classes: set[Any]) -> tuple[Label, ...]:
    """Return the classes in order, or refuse a mix of text and numbers."""
    try:
        return tuple(sorted(classes))
    except TypeError:
        raise MinriskError(
            "The labels mix text and numbers. Give them all as text, or all as numbers."
        ) from None


def label_array(labels: tuple[Label, ...]) -> Array:
    """Return the labels as an array, without turning numbers into text."""
    mixed = len({isinstance(label, str) for label in labels}) > 1
    return np.array(labels, object) if mixed else _exact_array(labels)


def _exact_array(labels: Any) -> Array:
    """Return the labels as an array in which every integer keeps its digits.

    NumPy makes floats of integers that fit no one type, such as 7 beside 2**63 + 1.
    """
    values = np.asarray(labels)
    is_listed = isinstance(labels, list | tuple) and values.dtype.kind == "f" and values.ndim == 1
    if (
        is_listed
        and exceeds_float_precision(values)
        and all(isinstance(python_scalar(label), int) for label in labels)
    ):
        return np.array(labels, np.uint64 if min(labels) >= 0 else object)
    return values


def _coded(y: Any) -> tuple[tuple[Label, ...], Integers]:
    """Return the sorted classes of the user's labels, and each row's position [n] among them."""
    is_series = is_from(y, "polars", "Series") or is_from(y, "pandas", "Series")
    if is_series and len(y) and isinstance(next(iter(y)), str) and y.dtype != object:
        column = as_column(y)
        if isinstance(column, Strings):
            _refuse_missing(int((column.codes < 0).sum()))
            labels = _with_sorted_classes(list(column.levels), column.codes).compact()
            return labels.classes, labels.codes
    mixed = isinstance(y, list | tuple) and any(isinstance(label, str) for label in y)
    values = np.asarray(y, object) if mixed else _exact_array(y)
    if values.ndim != 1:
        raise MinriskError(
            f"The labels have the shape {values.shape}, but y should be a 1d array. "
            "Give one label for each row."
        )
    if values.dtype.kind == "c":
        raise MinriskError("Complex data not supported. Give labels as text or whole numbers.")
    if values.dtype.kind in "iubf":
        return _coded_numbers(values)
    positions: dict[Any, int] = {}
    try:
        codes = [positions.setdefault(label, len(positions)) for label in values.tolist()]
    except TypeError:
        raise MinriskError("A label is a list or a record. Give one label a row.") from None
    found = [python_scalar(label) for label in positions]
    _refuse_missing(int(np.array([is_missing(label) for label in found], bool)[codes].sum()))
    if values.dtype.kind in "mM" or not all(isinstance(label, Label) for label in found):
        raise MinriskError("Unknown label type. Give labels as text, whole numbers or booleans.")
    _refuse_continuous(np.array([label for label in found if isinstance(label, float)]))
    labels = _with_sorted_classes(found, np.array(codes, np.int32))
    return labels.classes, labels.codes


def _with_sorted_classes(found: list[Any], codes: Integers) -> Labels:
    """Return the labels `found[codes]`, coded by their sorted classes."""
    classes = sorted_classes(set(found))
    rank = {label: position for position, label in enumerate(classes)}
    return Labels(classes, np.array([rank[label] for label in found], np.int32)[codes])


def _coded_numbers(values: Array) -> tuple[tuple[Label, ...], Integers]:
    """Return what `_coded` does, for an array of numbers or booleans."""
    if values.dtype.kind == "f":
        _refuse_missing(int(np.isnan(values).sum()))
        _refuse_continuous(values)
    if len(values) and values.min() >= 0 and (largest := values.max()) < _SMALL_LABELS:
        codes = values.astype(np.int32)
        occurs = np.zeros(int(largest) + 1, bool)
        occurs[codes[:: len(codes) // _PREVIEW_ROWS + 1]] = True
        if not occurs.all():
            occurs[codes] = True
        if not occurs.all():
            codes = (np.cumsum(occurs, dtype=np.int32) - 1)[codes]
        return tuple(np.flatnonzero(occurs).astype(values.dtype).tolist()), codes
    classes, inverse = np.unique(values, return_inverse=True)
    return tuple(classes.tolist()), inverse


def _refuse_missing(count: int) -> None:
    """Refuse the labels if the `count` of missing ones is not 0."""
    if count:
        raise MinriskError(
            f"{count:,} row(s) have no label (None or NaN). Label them, or leave them out."
        )


def _refuse_continuous(values: Floats) -> None:
    """Refuse labels that are infinite or have fractions."""
    if np.isinf(values).any():
        raise MinriskError("A label is infinite. Correct it, or leave the row out.")
    if (values != np.floor(values)).any():
        raise MinriskError(
            "Unknown label type: continuous. The labels have fractions, like a measurement. "
            "Cut them into classes, or give them as text."
        )


def position_of(label: Label, classes: tuple[Label, ...]) -> int:
    """Return the label's position among the classes, or refuse one that is not a class."""
    if label not in classes:
        raise MinriskError(f"There is no class {quote(label)}. {suggest(label, classes)}")
    return classes.index(label)


def priors_by_class(priors: Any, classes: Sequence[Label]) -> dict[Label, float]:
    """Return each class's prior, from a mapping or from a sequence in the classes' order.

    A mapping may also name classes that have not arrived yet.
    """
    named = isinstance(priors, Mapping) or is_from(priors, "pandas", "Series")
    if named:
        priors = {python_scalar(label): share for label, share in priors.items()}
    try:
        shares = np.array(list(priors.values() if named else priors), np.float64)
    except (TypeError, ValueError):
        raise MinriskError(
            f"The priors are {quote(priors)}. Give a mapping from each class to its share."
        ) from None
    if shares.ndim != 1 or (not named and len(shares) != len(classes)):
        raise MinriskError(
            f"There are {len(shares)} priors for {len(classes)} classes ({listed(classes)}). "
            "Give one for each class, best as a mapping from class to share."
        )
    given = dict(zip(priors if named else classes, shares.tolist()))
    if lacking := [label for label in classes if label not in given]:
        _refuse_unknown(given, classes)
        raise MinriskError(f"No prior is given for {listed(lacking)}. Give one for each class.")
    if not (shares >= 0).all() or abs(shares.sum() - 1) > _PRIOR_SUM_TOLERANCE:
        raise MinriskError(
            f"The priors are {listed(shares)}, which sum to {formatting.number(shares.sum())}. "
            "Give shares that are not negative and sum to 1."
        )
    return given


def shares_of(priors: Any, classes: Sequence[Label]) -> Floats:
    """Return the priors [classes] of exactly these classes, in their order."""
    given = priors_by_class(priors, classes)
    _refuse_unknown(given, classes)
    shares = np.array([given[label] for label in classes])
    return np.asarray(shares / shares.sum())


def _refuse_unknown(given: dict[Label, float], classes: Sequence[Label]) -> None:
    """Refuse a prior for a label that is not among the classes."""
    for label in given:
        if label not in classes:
            raise MinriskError(
                f"The priors name {quote(label)}, which is not a class. {suggest(label, classes)}"
            )
