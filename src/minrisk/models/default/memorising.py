"""Keep a model from memorising repeated rows, or entities that nobody has marked as groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.data.tables.entities import find_entities
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Columns
from minrisk.models.cross_validation import cross_validated_posterior
from minrisk.models.default.coded_sample import ValidationRows, validate_category
from minrisk.models.default.column_terms import WeightedCategories
from minrisk.models.default.hyperparameters import MEMORISING, SOLVER, TUNING
from minrisk.models.default.learn_weights import TermWeights
from minrisk.models.factor import Factor
from minrisk.models.plans import Plan


def repeats_are_independent(sample: Sample, entropy: float, is_continuous: bool) -> bool:
    """Return whether a row's weight counts separate cases that happen to be equal.

    Otherwise it is one case that was copied or given a survey weight.

    Args:
        sample: The distinct rows.
        entropy: The entropy of a row in nats, with the columns taken as independent.
        is_continuous: Whether the values are too fine for two rows to be equal by chance.
    """
    cases = sample.cases
    are_mostly_single = np.mean(cases == 1) >= MEMORISING.min_single_share
    if are_mostly_single and np.mean(cases > 2) < MEMORISING.max_frequent_share:
        return True
    _, patterns, n_classes = np.unique(sample.contents, return_inverse=True, return_counts=True)
    has_many_patterns = len(n_classes) > MEMORISING.few_patterns
    if has_many_patterns and _are_pure_by_weight(sample, patterns, is_pure=n_classes == 1):
        return False
    is_crowded = entropy < np.log(len(cases)) + MEMORISING.crowded_entropy
    is_contested = np.mean(n_classes[patterns] > 1) > MEMORISING.contested_share
    is_too_small_to_tell = len(cases) < MEMORISING.few_rows and not is_continuous
    return bool(is_crowded or is_contested or is_too_small_to_tell)


def _are_pure_by_weight(sample: Sample, patterns: Integers, is_pure: Flags) -> bool:
    """Return whether heavy patterns have one class because each is a case with a large weight.

    Chance mixes the classes in a heavy pattern of separate cases. A strong cause may keep it pure,
    but then other patterns are nearly pure, and the pure ones are no lighter than the rest. A rule
    that makes all patterns pure is still learnt when each is left out whole, as others confirm it.

    Args:
        sample: The distinct rows.
        patterns: The number of each row's combination of cell values, [rows].
        is_pure: Whether each pattern has a single class, [patterns].
    """
    sizes = np.bincount(patterns, sample.cases)
    majority_share = sample.labels.totals().max() / sample.labels.weights.sum()
    p_mixed = 1 - majority_share ** (sizes - 1)
    # Each pattern counts by the probability that chance would have mixed it.
    surprisingly_pure = p_mixed @ is_pure
    expected_pure = p_mixed @ (1 - p_mixed)
    if surprisingly_pure <= MEMORISING.excess_pure_share * p_mixed.sum() + expected_pure:
        return False

    largest_class = np.zeros(len(is_pure))
    np.maximum.at(largest_class, patterns, sample.cases)
    max_exceptions = np.maximum(MEMORISING.nearly_pure_share * sizes, 1)
    is_nearly_pure = ~is_pure & (sizes - largest_class <= max_exceptions)
    if p_mixed @ is_nearly_pure > MEMORISING.nearly_pure_ratio * surprisingly_pure:
        return False
    if np.mean(~is_pure) < MEMORISING.few_mixed_share:
        return True
    return bool(sizes[is_pure].mean() < MEMORISING.pure_weight_ratio * sizes[~is_pure].mean())


def is_frequency_table(sample: Sample) -> bool:
    """Return whether many of the sample's rows recur with other labels."""
    n_patterns = len(np.unique(sample.contents))
    return n_patterns < MEMORISING.min_pattern_share * sample.table.n_rows


@dataclass(frozen=True, eq=False)
class EntityPlan:
    """A plan, and what the entities of its rows call for.

    Attributes:
        plan: The plan that predicts for a new entity.
        entities: Each sample row's entity, [rows], if the trees must keep those rows together.
        factors: Further factors, which give evidence only for entities that training has seen.
    """

    plan: Plan
    entities: Array | None = None
    factors: tuple[Factor, ...] = ()


def without_memorising(
    plan: Plan, sample: Sample, columns: Columns, learn: Callable[[Sample], list[Factor]]
) -> EntityPlan:
    """Look for entities in the columns, and learn again by them if the plan has memorised them.

    A plan has memorised if it loses much of its gain when whole entities are left out.
    """
    candidates = [
        candidate
        for candidate in find_entities(sample.table, sample.labels, columns)
        if candidate.agreement > MEMORISING.min_intraclass_correlation
    ]
    if not candidates:
        return EntityPlan(plan)

    shuffled_gain, _ = _gain_and_residuals(plan, sample)
    correlations = []
    for candidate in candidates:
        grouped = sample.grouped(candidate.groups)
        # The plan's cuts have seen every row, which flatters it even on groups that are left out.
        grouped_gain, residuals = _gain_and_residuals(plan, grouped)
        if grouped_gain < MEMORISING.min_kept_gain * shuffled_gain:
            plan = msgspec.structs.replace(plan, factors=tuple(learn(grouped)))
            if not candidate.is_name(sample.table):
                return EntityPlan(plan, candidate.groups)
            marked = replace(sample, labels=replace(sample.labels, groups=candidate.groups))
            factors = known_entity_factors(plan, marked, candidate.columns[0])
            return EntityPlan(plan, candidate.groups, factors)
        correlations.append(_intraclass_correlation(residuals, np.asarray(grouped.labels.groups)))

    # Columns that merely move together leave the trees nothing to memorise.
    if max(correlations) > MEMORISING.min_intraclass_correlation:
        return EntityPlan(plan, candidates[int(np.argmax(correlations))].groups)
    return EntityPlan(plan)


def _gain_and_residuals(plan: Plan, sample: Sample) -> tuple[float, Floats]:
    """Return the cross-validated gain over the prior in nats, and the residuals [rows, classes]."""
    labels = sample.labels
    posterior = cross_validated_posterior(plan, sample.table, labels)
    one_hot = labels.codes[:, None] == np.arange(labels.n_classes)
    prior = labels.totals()[labels.codes] / labels.weights.sum()
    predicted = np.maximum(posterior[one_hot], MEMORISING.min_probability)
    gain = labels.weights @ np.log(predicted / prior)
    return float(gain), one_hot - posterior


def _intraclass_correlation(residuals: Floats, groups: Array) -> float:
    """Return the correlation of residuals[rows, classes] between neighbours in sorted groups."""
    has_neighbour = np.flatnonzero(groups[1:] == groups[:-1])
    first = residuals[has_neighbour]
    second = residuals[has_neighbour + 1]
    return float(ratio(2 * (first * second).sum(), (first**2 + second**2).sum()))


def known_entity_factors(plan: Plan, sample: Sample, column: int) -> tuple[Factor, ...]:
    """Return a factor for the column that names the sample's groups, unless it is constant.

    Its weight is fitted on top of the plan. A new name is an unseen level, and adds nothing.
    """
    posterior = cross_validated_posterior(plan, sample.table, sample.labels)
    # Without groups, each row is predicted by the other rows of its own entity.
    ungrouped = replace(sample, labels=replace(sample.labels, groups=None))
    rows = ValidationRows.of(ungrouped, np.ones(sample.table.n_rows))
    terms = validate_category(rows, ungrouped, column).terms
    if not terms:
        return ()
    posterior = np.maximum(posterior[: rows.n].T, MEMORISING.min_probability)
    plan_evidence = np.log(posterior / rows.loss_shares[:, None])
    weights = TermWeights(rows, seed=0, offsets=plan_evidence.astype(np.float32))
    weights.add({column: terms[0]})
    weights.fit(SOLVER.fine_tolerance)
    factor = WeightedCategories(
        columns=(column,), unit=rows.unit, weights=(weights[column],), tuning=TUNING
    )
    return (factor,)
