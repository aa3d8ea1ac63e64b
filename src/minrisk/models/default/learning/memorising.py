"""Keep a model from memorising entities whose rows nobody has marked as groups."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Floats, ratio
from minrisk.data.tables.entities import find_entities
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Columns
from minrisk.models.default.learning.columns import judge_category
from minrisk.models.default.learning.rows import JudgedRows
from minrisk.models.default.learning.weights import FINE_TOLERANCE, TermWeights
from minrisk.models.default.terms.categories import WeightedCategories
from minrisk.models.default.terms.tuning import TUNING
from minrisk.models.densities.factor import Factor
from minrisk.models.plan import Plan
from minrisk.models.recounting import cross_counted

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
    posterior = cross_counted(plan, sample.table, labels)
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
    posterior = cross_counted(plan, sample.table, sample.labels)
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
