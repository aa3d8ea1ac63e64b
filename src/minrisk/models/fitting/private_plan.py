"""Keep unused columns out of a plan, and rare values out of its levels, tokens, cuts and bounds."""

import dataclasses
from collections.abc import Collection, Sequence
from hashlib import blake2b
from itertools import compress
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from minrisk.base.arrays import Floats, Integers
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.columns import as_strings, hash_token, numbers_of, tokens_of
from minrisk.data.tables.levels import FEW_VALUES, MIN_ROWS_PER_VALUE, RARE, exempt_values
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Column, Columns, Strings, Table
from minrisk.models.default.bag_terms import WeightedCounts, WeightedText, WeightedTokens
from minrisk.models.default.column_terms import WeightedCategories
from minrisk.models.default.group_terms import ColumnGroup
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.default.tree_terms import Corrections, Forest
from minrisk.models.factor import DrawSample, Factor
from minrisk.models.fitting.rare_values import People
from minrisk.models.kernels.regression_trees import CODES
from minrisk.models.plans import Plan, Recipe
from minrisk.models.scorecard.card import Scorecard
from minrisk.models.textbook.kernel_density import KernelDensity, blurred_grid
from minrisk.models.textbook.normal import Numeric
from minrisk.models.textbook.text import Text
from minrisk.models.textbook.tree import Tree
from minrisk.models.transforms.bins import (
    LEAST_DAYS,
    BlurredBins,
    Edges,
    blurred_edges,
    coarse_step,
    rounded_outward,
)
from minrisk.models.transforms.coding import Coding, Horizon, values_to_bin
from minrisk.models.transforms.power import Power

T = TypeVar("T")

# Most columns show within this many rows that they have many values, which saves sorting them all.
_PROBED_ROWS = 1000
# This many repeats of each row are enough to show that equal rows are usual.
_MOST_REPEATS = 4 * MIN_ROWS_PER_VALUE


def few_valued_columns(table: Table, columns: Columns) -> Columns:
    """Return those of the columns that have at most 20 values."""

    def has_few(column: Column) -> bool:
        values = column.codes[column.codes >= 0] if isinstance(column, Strings) else column
        parts = values[:_PROBED_ROWS], values
        return all(np.count_nonzero(~np.isnan(np.unique(each))) <= FEW_VALUES for each in parts)

    return tuple(column for column in columns if has_few(table.column(column)))


def with_repeats_restored(people: People) -> People:
    """Return the people of a stream's sample, with its merged equal rows separated again."""
    labels = people.labels
    if labels.whole_totals is None or (labels.weights % 1).any():
        return people
    repeats = np.minimum(labels.weights, _MOST_REPEATS).astype(np.int64)
    rows = np.repeat(np.arange(len(repeats)), repeats)
    return dataclasses.replace(people, table=people.table[rows], labels=labels[rows])


def with_rare_levels_pooled(table: Table, kinds: tuple[str, ...], people: People) -> Table:
    """Return the table with `RARE` in place of each rare level."""
    for column in (j for j, kind in enumerate(kinds) if kind == "categorical"):
        values = as_strings(table.column(column))
        if len(exempt_values(values.levels)) == len(values.levels):
            continue
        tally = people.tally_levels(column)
        shown = tally.common | exempt_values(tally.present)
        if shown >= tally.present:
            continue
        levels = (*(level for level in values.levels if level in shown), RARE)
        places = {level: code for code, level in enumerate(levels)}
        codes = np.array([*(places.get(level, places[RARE]) for level in values.levels), -1])
        table = table.with_column(column, Strings(codes[values.codes], levels))
    return table


def without_all_rare(pooled: Table, kinds: tuple[str, ...], recipe: Recipe) -> tuple[str, ...]:
    """Leave out each column of only rare levels, unless its gaps may matter or it is the last."""
    learns_from_gaps = recipe.model in ("auto", "scorecard")

    def is_all_rare(column: Column) -> bool:
        if not isinstance(column, Strings) or column.levels != (RARE,):
            return False
        return not (learns_from_gaps and (column.codes < 0).any())

    left = tuple(IGNORE if is_all_rare(pooled.column(j)) else k for j, k in enumerate(kinds))
    return kinds if set(left) == {IGNORE} else left


def private_plan(
    plan: Plan, people: People, sample: DrawSample, few_valued: Collection[int]
) -> Plan:
    """Return the plan with a salt for its words, and with no rare token or exact number.

    The salt is a digest of the plan, so models that could be merged still can be.
    """
    salt = blake2b(msgspec.msgpack.encode(plan), digest_size=16).hexdigest()
    factors: list[Factor] = []
    for factor in plan.factors:
        match factor:
            case Text():
                factor = replace(factor, salt=salt)
            case WeightedTokens():
                factor = _without_rare_tokens(factor, people, salt)
            case Tabular():
                factor = with_blurred_bins(factor, sample(), few_valued)
            case KernelDensity() | Tree():
                edges = _blurred_edges_of(factor, sample, few_valued)
                factor = replace(factor, edges=edges)
            case Numeric(powers=tuple(powers)):
                columns = numbers_of(sample().table, factor.columns).T
                rounded = tuple(map(_with_round_anchor, powers, columns))
                factor = replace(factor, powers=rounded)
        factors.append(factor)
    return replace(plan, factors=tuple(factors))


def _without_rare_tokens(factor: WeightedTokens, people: People, salt: str) -> WeightedTokens:
    """Hash the rare tokens, but drop the rare runs of letters that have a digit.

    Every such run could be guessed, and a phone number be pieced together from them.
    """
    common = people.tally_tokens(*tokens_of(people.table, factor.columns[0], factor.tokens)).common
    shown = tuple(token for token in factor.vocabulary if token in common)
    rare = [token for token in factor.vocabulary if token not in common]
    if factor.tokens == "letters":
        rare = [run for run in rare if not any(map(str.isdigit, run))]
    hashes = {hash_token(token, salt) for token in rare}
    return replace(factor, vocabulary=(*shown, *sorted(hashes)), salt=salt)


def _blurred_edges_of(
    factor: KernelDensity | Tree, sample: DrawSample, few_valued: Collection[int]
) -> tuple[Edges | None, ...]:
    """Return the factor's bin edges for each column, moved so that none is a row's number."""
    found = []
    for column, edges in zip(factor.columns, factor.edges):
        if edges is not None and edges != (0.0,) and column not in few_valued:
            rows = sample()
            values = numbers_of(rows.table, (column,))[:, 0]
            if isinstance(factor, Tree):
                edges = blurred_edges(edges, values, rows.people_with(values))
            else:
                edges = blurred_grid(values, rows.sampling_weights, rows.people_with(values))
        found.append(edges)
    return tuple(found)


def _with_round_anchor(power: Power, values: Floats) -> Power:
    """Return the transform with a round anchor in place of one row's value.

    Another anchor changes the result only by a shift and a scale.
    """
    if not power.anchor:
        return power
    size = abs(power.anchor)
    span = float(np.nanmax(values) - np.nanmin(values))
    step = coarse_step(min(span or size, 10 * size))
    anchor = np.sign(power.anchor) * (size // step - 0.5) * step
    return replace(power, anchor=float(anchor))


def with_blurred_bins(factor: Tabular, sample: Sample, few_valued: Collection[int]) -> Tabular:
    """Return the same terms on bins that give away no single row's number.

    The cuts are rounded, and each bin of one or two rows joins its neighbour. This follows the
    learning, so it moves a few rows and changes none of the model's choices.
    """
    coding = factor.coding
    if not coding.numbers:
        return factor
    x = values_to_bin(sample.table, coding.numbers, coding.derived, coding.horizons)
    edges = list(coding.edges)
    singles = list(factor.singles)
    old_codes = [np.arange(size) for size in coding.sizes]  # the old code of each new one
    for k, single in enumerate(factor.singles):
        if edges[k] == (0.0,):  # a flag
            continue
        people = sample.people_with(x[:, k])
        blurred = BlurredBins.of(edges[k], x[:, k], people, depths=single.depths)
        edges[k] = blurred.edges
        old_codes[k] = np.append(0, 1 + blurred.old_bins)  # code 0 is a gap
        singles[k] = replace(single, depths=_take(single.depths, blurred.old_edges))
    horizons = list(coding.horizons)
    for number, horizon in enumerate(horizons):
        if horizon.column not in few_valued:
            k = coding.numbers.index(horizon.column)
            days = numbers_of(sample.table, (horizon.column,))
            horizons[number], edges[k] = _blurred_dates(horizon, edges[k], days[~np.isnan(days)])
    return replace(
        factor,
        coding=replace(coding, edges=tuple(edges), horizons=tuple(horizons)),
        singles=tuple(singles),
        groups=tuple(_recoded_group(each, old_codes[each.column]) for each in factor.groups),
        features=tuple(
            replace(each, values=_take(each.values, old_codes[each.column]))
            for each in factor.features
        ),
        trends=tuple(
            replace(each, scores=_take(each.scores, old_codes[each.column]))
            for each in factor.trends
        ),
        corrections=_recoded_corrections(factor.corrections, old_codes),
    )


def _take(values: Sequence[T], positions: Integers) -> tuple[T, ...]:
    """Return the values at these positions."""
    return tuple(values[k] for k in positions.tolist())


def _blurred_dates(horizon: Horizon, edges: Edges, days: Floats) -> tuple[Horizon, Edges]:
    """Move both ends outward. A cut between the gaps and the days moves with the gaps' stand-in."""
    earliest = float(days.min(initial=horizon.last))
    if earliest == horizon.last:
        return horizon, edges
    first, last = rounded_outward(earliest, horizon.last, 0.0 if (days % 1).any() else LEAST_DAYS)
    if horizon.stand_in is None:
        return replace(horizon, last=last), edges
    if edges and edges[0] < earliest:
        edges = (first - 0.5, *edges[1:])
    return replace(horizon, last=last, stand_in=first - 1), edges


def _recoded_group(group: ColumnGroup, old_codes: Integers) -> ColumnGroup:
    """Return the group for its column's new codes.

    The last code keeps its bin, as the group's cells are numbered by the count of bins.
    """
    bin_of_code = _take(group.bin_of_code, old_codes)
    if max(bin_of_code) + 1 < group.bins:
        bin_of_code = (*bin_of_code[:-1], group.bins - 1)
    return replace(group, bin_of_code=bin_of_code)


def _recoded_corrections(corrections: Corrections, old_codes: Sequence[Integers]) -> Corrections:
    """Return trees that send each new code the way that its old code went."""
    sources = np.tile(np.arange(CODES), (len(old_codes), 1))
    for own, codes in zip(sources, old_codes):
        own[: len(codes)] = codes
    is_recoded = (sources != np.arange(CODES)).any(axis=1)
    trees = []
    for tree in corrections.trees:
        asked = np.frombuffer(tree.columns, "<i4")
        asked = asked[asked >= 0]
        if is_recoded[asked].any():
            bits = np.unpackbits(np.frombuffer(tree.masks, np.uint8), bitorder="little")
            goes_right = bits[sources[asked] + CODES * np.arange(len(asked))[:, None]]
            tree = replace(tree, masks=np.packbits(goes_right, bitorder="little").tobytes())
        trees.append(tree)
    silent = tuple(
        (column, int(code))
        for column, old in corrections.silent
        for code in np.flatnonzero(old_codes[column] == old)
    )
    return replace(corrections, trees=tuple(trees), silent=silent)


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
    # The derived numbers follow the numbers in the coding. Some are read from two columns.
    numbered = enumerate(coding.derived, len(coding.numbers))
    derived = [each for position, each in numbered if position in positions]
    sources = {column for each in derived for column in each.columns}
    return {coding.columns[position] for position in positions} | sources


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
    parts = [used.issuperset(part.columns) for part in coding.parts]
    pairs = [used.issuperset(pair.columns) for pair in coding.pairs]
    numbers = [column in used for column in coding.numbers]
    categories = [column in used for column in coding.categories]
    narrowed = Coding(
        numbers=tuple(compress(coding.numbers, numbers)),
        edges=tuple(compress(coding.edges, numbers + parts + pairs)),
        categories=tuple(compress(coding.categories, categories)),
        levels=tuple(compress(coding.levels, categories)),
        parts=tuple(compress(coding.parts, parts)),
        horizons=tuple(each for each in coding.horizons if each.column in used),
        pairs=tuple(compress(coding.pairs, pairs)),
    )
    return narrowed, np.flatnonzero(numbers + parts + pairs + categories).tolist()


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
