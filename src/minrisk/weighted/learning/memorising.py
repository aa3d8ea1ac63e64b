"""Keep a model from memorising entities whose rows nobody has marked as groups."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from minrisk.arrays import Array
from minrisk.densities.factor import Factor
from minrisk.models.plan import Plan
from minrisk.models.recounting import cross_counted
from minrisk.tables.entities import Entities, find_entities
from minrisk.tables.sample import Sample
from minrisk.tables.table import Columns
from minrisk.weighted.learning.columns import judge_category
from minrisk.weighted.learning.rows import JudgedRows
from minrisk.weighted.learning.weights import FINE_TOLERANCE, TermWeights
from minrisk.weighted.terms.categories import WeightedCategories
from minrisk.weighted.terms.tuning import TUNING

_MOSTLY_DISTINCT = 0.8
_LEAST_AGREEMENT = 0.3  # under this, memorising gains and loses little
_KEPT_GAIN = 0.7  # a model has memorised if it keeps less of its gain on new entities
_LEAST_PROBABILITY = 1e-6


def without_memorising(
    plan: Plan, sample: Sample, columns: Columns, learn: Callable[[Sample], list[Factor]]
) -> list[Factor]:
    """The plan's factors; or if most of their gain is lost on new entities, better ones."""
    table, labels = sample.table, sample.labels
    if len(np.unique(sample.contents)) < _MOSTLY_DISTINCT * table.n_rows:
        return list(plan.factors)  # rows recur with other labels, so they are separate cases
    for found in find_entities(table, labels, columns):
        if found.agreement > _LEAST_AGREEMENT and _has_memorised(
            plan, sample.grouped(found.groups)
        ):
            factors = learn(sample.grouped(found.groups))
            return factors + _known_entities(
                msgspec.structs.replace(plan, factors=tuple(factors)), sample, found
            )
    return list(plan.factors)


def _has_memorised(plan: Plan, sample: Sample) -> bool:
    """The plan's cuts have seen every row, which flatters it even on groups that are left out."""
    labels, rows = sample.labels, np.arange(sample.table.n_rows)
    prior = labels.totals()[labels.codes] / labels.weights.sum()

    def gain(groups: Array | None) -> float:
        own = cross_counted(plan, sample.table, replace(labels, groups=groups))[rows, labels.codes]
        return float(labels.weights @ np.log(np.maximum(own, _LEAST_PROBABILITY) / prior))

    return gain(labels.groups) < _KEPT_GAIN * gain(None)


def _known_entities(plan: Plan, sample: Sample, found: Entities) -> list[Factor]:
    """A column of names or codes can still be used, as a new entity's is simply unseen."""
    if not found.is_name(sample.table):
        return []
    (column,) = found.columns
    rows = JudgedRows.of(sample, np.ones(sample.table.n_rows))
    posterior = cross_counted(plan, sample.table, replace(sample.labels, groups=found.groups))
    settled = np.log(np.maximum(posterior[: rows.n].T, _LEAST_PROBABILITY) / rows.mix[:, None])
    weights = TermWeights(rows, 0, settled.astype(np.float32))
    weights.add({column: judge_category(rows, sample, column).terms[0]})
    weights.fit(FINE_TOLERANCE)
    return [WeightedCategories((column,), rows.unit, (weights[column],), TUNING)]
