"""Remove from a plan the columns that no term reads."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.table import Table
from minrisk.models.default.bag_terms import WeightedCounts, WeightedText, WeightedTokens
from minrisk.models.default.column_terms import WeightedCategories
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.default.tree_terms import Corrections, Forest
from minrisk.models.factor import Factor
from minrisk.models.plans import Plan
from minrisk.models.scorecard.card import Scorecard
from minrisk.models.transforms.coding import Coding


def without_unused_columns(plan: Plan, table: Table) -> Plan:
    """Return the plan of the columns that it uses. One that uses none is left as it is.

    The `table` has the rows that the plan was learnt on.
    """
    used = {column for factor in plan.factors for column in _read_by(factor, table)}
    if not used or used == set(plan.used_columns):
        return plan
    # The intercepts lie on the coding's columns, so it keeps one.
    for factor in plan.factors:
        intercepts = dict(factor.intercepts) if isinstance(factor, Tabular) else {}
        if any(intercepts.values()) and used.isdisjoint(factor.columns):
            used.add(factor.columns[0])
    kinds = tuple(kind if column in used else IGNORE for column, kind in enumerate(plan.kinds))
    factors = (_narrowed(each, used) for each in plan.factors if used.intersection(each.columns))
    return replace(plan, kinds=kinds, factors=tuple(factors))


def _read_by(factor: Factor, table: Table) -> Collection[int]:
    """Return the columns that can change the factor's scores for the table's rows."""
    match factor:
        case Tabular():
            return _read_by_tabular(factor)
        case WeightedCategories():
            return list(compress(factor.columns, factor.weights))
        case WeightedText() | WeightedTokens() | WeightedCounts():
            own = factor.weights
            return (
                factor.columns if any((*own.plain, *own.damped, own.slope, own.intercept)) else ()
            )
        case Scorecard():
            lines = zip(factor.coding.columns, factor.lines, factor.coding.codes(table))
            return [
                column
                for column, line, codes in lines
                if line.sign or np.ptp(np.array(line.bin_of_code)[codes])
            ]
    return factor.columns


def _read_by_tabular(factor: Tabular) -> set[int]:
    """Return the columns that a weight, a group, a mixture or a tree reads."""
    coding = factor.coding
    forest = Forest.of(factor.corrections.trees)
    positions = {k for k, single in enumerate(factor.singles) if any(single.weights)}
    positions.update(group.column for group in factor.groups)
    positions.update(feature.column for feature in factor.features)
    positions.update(trend.column for trend in factor.trends)
    is_split = forest.children > np.arange(len(forest.children))
    positions.update(forest.columns[is_split].tolist())
    # A date's parts follow the numbers in the coding. One may be the distance to another column.
    numbered_parts = enumerate(coding.parts, len(coding.numbers))
    parts = [part for position, part in numbered_parts if position in positions]
    compared = {part.measure for part in parts if isinstance(part.measure, int)}
    return {coding.columns[position] for position in positions} | compared


def _narrowed(factor: Factor, used: set[int]) -> Factor:
    """Return the factor for only the used columns."""
    columns = tuple(column for column in factor.columns if column in used)
    match factor:
        case Tabular():
            return _narrowed_tabular(factor, used, columns)
        case WeightedCategories():
            weights = (w for column, w in zip(factor.columns, factor.weights) if column in used)
            return replace(factor, columns=columns, weights=tuple(weights))
        case Scorecard():
            coding, kept = _narrowed_coding(factor.coding, used)
            lines = tuple(factor.lines[k] for k in kept)
            # Only the one bin that a removed line's rows were in has an offset.
            removed = (line for k, line in enumerate(factor.lines) if k not in kept)
            intercept = factor.intercept + sum(sum(line.offsets) for line in removed)
            return replace(factor, columns=columns, coding=coding, lines=lines, intercept=intercept)
    return factor


def _narrowed_coding(coding: Coding, used: set[int]) -> tuple[Coding, list[int]]:
    """Return the coding of the used columns, and the positions that its rows of codes had."""
    parts = [
        part.column in used and (isinstance(part.measure, str) or part.measure in used)
        for part in coding.parts
    ]
    numbers = [column in used for column in coding.numbers]
    categories = [column in used for column in coding.categories]
    narrowed = Coding(
        numbers=tuple(compress(coding.numbers, numbers)),
        edges=tuple(compress(coding.edges, numbers + parts)),
        categories=tuple(compress(coding.categories, categories)),
        levels=tuple(compress(coding.levels, categories)),
        parts=tuple(compress(coding.parts, parts)),
        horizons=tuple(each for each in coding.horizons if each.column in used),
    )
    return narrowed, np.flatnonzero(numbers + parts + categories).tolist()


def _narrowed_tabular(factor: Tabular, used: set[int], columns: tuple[int, ...]) -> Tabular:
    """Return the factor for only the used columns, with its terms renumbered."""
    coding, kept = _narrowed_coding(factor.coding, used)
    moved = {old: new for new, old in enumerate(kept)}
    return replace(
        factor,
        columns=columns,
        coding=coding,
        singles=tuple(single for k, single in enumerate(factor.singles) if k in moved),
        groups=tuple(replace(each, column=moved[each.column]) for each in factor.groups),
        features=tuple(replace(each, column=moved[each.column]) for each in factor.features),
        trends=tuple(replace(each, column=moved[each.column]) for each in factor.trends),
        corrections=_moved_corrections(factor.corrections, kept),
    )


def _moved_corrections(corrections: Corrections, kept: Sequence[int]) -> Corrections:
    """Return the trees with their columns numbered among the `kept` ones."""
    trees = []
    for tree in corrections.trees:
        asked = np.frombuffer(tree.columns, "<i4")
        columns = np.where(asked < 0, asked, np.searchsorted(kept, asked))
        trees.append(replace(tree, columns=columns.astype("<i4").tobytes()))
    silent = tuple((kept.index(k), code) for k, code in corrections.silent if k in kept)
    return replace(corrections, trees=tuple(trees), silent=silent)
