"""Keep a model from memorising entities whose rows nobody has marked as groups."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.data.tables.entities import find_entities
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Columns
from minrisk.models.cross_validation import cross_validated_posterior
from minrisk.models.default.coded_sample import judge_category
from minrisk.models.default.column_terms import WeightedCategories
from minrisk.models.default.hyperparameters import TUNING
from minrisk.models.default.judged_rows import JudgedRows
from minrisk.models.default.learn_weights import FINE_TOLERANCE, TermWeights
from minrisk.models.factor import Factor
from minrisk.models.plans import Plan

# The limits below were set by simulation, on survey answers and on frequency tables.
_CROWDED = 3.0  # nats: under e^3 possible rows for each one seen, equal rows arise by chance
_OFTEN_CONTESTED = 0.2  # the share of rows that recur with another label
_FEW_ROWS = 200  # too few to tell by their entropy
_MOSTLY_SINGLE, _RARELY_MANY = 0.7, 0.05  # shares of rows that occur once, and over twice
_FEW_PATTERNS = 32  # such a table has no neighbours to confirm a cell
_TOO_PURE = 0.03  # the share of the cells that chance would mix, but that hold one class
_NEARLY_PURE = 0.03  # the share of a cell's cases that are of other classes
_FEW_NEARLY_PURE = 0.25  # such cells for each pure one
_LIGHTER = 0.8  # a pure cell's weight against a mixed one's
_FEW_MIXED = 0.05  # the share of cells


def are_separate_cases(sample: Sample, entropy: float, measured: bool) -> bool:
    """Whether a row's weight is so many cases that happen to be equal.

    `entropy` is that of the columns taken as independent, in nats. `measured` says that their
    values are too fine for two rows to be equal by chance.
    """
    cases = sample.cases
    _, cell, classes_held = np.unique(sample.contents, return_inverse=True, return_counts=True)
    if np.mean(cases == 1) >= _MOSTLY_SINGLE and np.mean(cases > 2) < _RARELY_MANY:
        return True
    if len(classes_held) > _FEW_PATTERNS and _are_pure_by_weight(sample, cell, classes_held == 1):
        return False
    contested = np.mean(classes_held[cell] > 1) > _OFTEN_CONTESTED
    few = len(cases) < _FEW_ROWS and not measured
    return bool(entropy < np.log(len(cases)) + _CROWDED or contested or few)


def _are_pure_by_weight(sample: Sample, cell: Integers, pure: Flags) -> bool:
    """Whether heavy cells hold one class because each is a case or two with a large weight.

    Chance mixes a heavy cell of separate cases. A strong cause may keep it pure, but then others
    are nearly pure, and the pure ones are no lighter than the rest. A rule that makes all cells
    pure is still learnt when they are left out whole, as other cells confirm it.
    """
    sizes, largest = np.bincount(cell, sample.cases), np.zeros(len(pure))
    np.maximum.at(largest, cell, sample.cases)
    mixing = 1 - (sample.labels.totals().max() / sample.labels.weights.sum()) ** (sizes - 1)
    if mixing @ pure <= _TOO_PURE * mixing.sum() + mixing @ (1 - mixing):
        return False
    nearly = ~pure & (sizes - largest <= np.maximum(_NEARLY_PURE * sizes, 1))
    if nearly @ mixing > _FEW_NEARLY_PURE * (pure @ mixing):
        return False
    return bool(np.mean(~pure) < _FEW_MIXED or sizes[pure].mean() < _LIGHTER * sizes[~pure].mean())


_MOSTLY_DISTINCT = 0.8
_LEAST_AGREEMENT = 0.3  # under this, memorising gains and loses little
_KEPT_GAIN = 0.7  # a model has memorised if it keeps less of its gain on new entities
_LEAST_PROBABILITY = 1e-6


def has_separate_cases(sample: Sample) -> bool:
    """Whether many rows recur with other labels, as in a table of frequencies."""
    return len(np.unique(sample.contents)) < _MOSTLY_DISTINCT * sample.table.n_rows


def without_memorising(
    plan: Plan, sample: Sample, columns: Columns, learn: Callable[[Sample], list[Factor]]
) -> tuple[Plan, Array | None, list[Factor]]:
    """The plan, or a better one if most of its gain is lost on new entities.

    Also each row's entity, if there are any, and factors that speak only of the known ones.
    """
    found = [
        each
        for each in find_entities(sample.table, sample.labels, columns)
        if each.agreement > _LEAST_AGREEMENT
    ]
    shuffled = _judged(plan, sample)[0] if found else 0.0
    bonds = []
    for each in found:
        # The plan's cuts have seen every row, which flatters it even on groups that are left out.
        kept, residuals = _judged(plan, grouped := sample.grouped(each.groups))
        if kept < _KEPT_GAIN * shuffled:
            plan = msgspec.structs.replace(plan, factors=tuple(learn(grouped)))
            if not each.is_name(sample.table):
                return plan, each.groups, []
            marked = replace(sample, labels=replace(sample.labels, groups=each.groups))
            return plan, each.groups, known_entities(plan, marked, each.columns[0])
        bonds.append(_bond(residuals, np.asarray(grouped.labels.groups)))
    # Columns that merely move together leave trees nothing to memorise.
    is_bound = max(bonds, default=0) > _LEAST_AGREEMENT
    return plan, found[int(np.argmax(bonds))].groups if is_bound else None, []


def _judged(plan: Plan, sample: Sample) -> tuple[float, Floats]:
    """The plan's gain over the prior in nats, and its residuals [n, classes]."""
    labels = sample.labels
    posterior = cross_validated_posterior(plan, sample.table, labels)
    truth = labels.codes[:, None] == np.arange(labels.n_classes)
    prior = labels.totals()[labels.codes] / labels.weights.sum()
    gain = labels.weights @ np.log(np.maximum(posterior[truth], _LEAST_PROBABILITY) / prior)
    return float(gain), truth - posterior


def _bond(residuals: Floats, groups: Array) -> float:
    """The correlation of the residuals of an entity's rows, which lie together."""
    first = np.flatnonzero(groups[1:] == groups[:-1])
    ours, theirs = residuals[first], residuals[first + 1]
    return float(ratio(2 * (ours * theirs).sum(), (ours**2 + theirs**2).sum()))


def known_entities(plan: Plan, sample: Sample, column: int) -> list[Factor]:
    """Return a term for the column that names the sample's groups. A new name is simply unseen."""
    posterior = cross_validated_posterior(plan, sample.table, sample.labels)
    # Each row is judged by the other rows of its own group.
    sample = replace(sample, labels=replace(sample.labels, groups=None))
    rows = JudgedRows.of(sample, np.ones(sample.table.n_rows))
    settled = np.log(np.maximum(posterior[: rows.n].T, _LEAST_PROBABILITY) / rows.mix[:, None])
    weights = TermWeights(rows, 0, settled.astype(np.float32))
    if not (terms := judge_category(rows, sample, column).terms):
        return []
    weights.add({column: terms[0]})
    weights.fit(FINE_TOLERANCE)
    return [WeightedCategories((column,), rows.unit, (weights[column],), TUNING)]
