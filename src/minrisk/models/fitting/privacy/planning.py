"""Keep rare values out of a plan: out of its levels, its tokens, its cuts and its bounds."""

from collections.abc import Collection
from dataclasses import replace
from hashlib import blake2b

import msgspec
import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.reading.kinds import IGNORE
from minrisk.data.tables.columns import as_strings, numbers_of
from minrisk.data.tables.levels import FEW_VALUES, FEWEST_HOLDERS, RARE
from minrisk.data.tables.table import Column, Columns, Strings, Table
from minrisk.data.tables.tokens import hashed, tokens_of
from minrisk.models.default.bag_terms import WeightedTokens
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.densities.factor import DrawSample, Factor
from minrisk.models.densities.kernel_density import KernelDensity, blurred_grid
from minrisk.models.densities.numeric import Numeric
from minrisk.models.densities.text import Text
from minrisk.models.densities.tree import Tree
from minrisk.models.fitting.privacy.bins import with_blurred_bins
from minrisk.models.fitting.privacy.counts import exempt_values
from minrisk.models.fitting.privacy.holders import Holders
from minrisk.models.plan import Plan, Recipe
from minrisk.models.transforms.bins import Edges
from minrisk.models.transforms.blurring import blurred_edges, coarse_step
from minrisk.models.transforms.power import Power

_PROBED_ROWS = 1000  # most columns show in so many that their values are not few
_MOST_REPEATS = 4 * FEWEST_HOLDERS  # of a row, which are enough to show that rows recur


def few_valued_columns(table: Table, columns: Columns) -> Columns:
    """Return those of the columns that have at most 20 values."""

    def has_few(column: Column) -> bool:
        values = column.codes[column.codes >= 0] if isinstance(column, Strings) else column
        parts = values[:_PROBED_ROWS], values
        return all(np.count_nonzero(~np.isnan(np.unique(each))) <= FEW_VALUES for each in parts)

    return tuple(column for column in columns if has_few(table.column(column)))


def with_repeats_restored(holders: Holders) -> Holders:
    """A stream's pool has merged equal rows into one, whose weight is their number."""
    labels = holders.labels
    if labels.whole_totals is None or (labels.weights % 1).any():
        return holders
    repeats = np.minimum(labels.weights, _MOST_REPEATS).astype(np.int64)
    rows = np.repeat(np.arange(len(repeats)), repeats)
    return replace(holders, table=holders.table[rows], labels=labels[rows])


def with_rare_levels_pooled(table: Table, kinds: tuple[str, ...], holders: Holders) -> Table:
    """Return the table with `RARE` in place of each rare level."""
    for column in (j for j, kind in enumerate(kinds) if kind == "categorical"):
        values = as_strings(table.column(column))
        if len(exempt_values(values.levels)) == len(values.levels):
            continue
        tally = holders.of_levels(column)
        shown = tally.common | exempt_values(tally.present)
        if shown >= tally.present:
            continue
        levels = (*(level for level in values.levels if level in shown), RARE)
        places = {level: code for code, level in enumerate(levels)}
        codes = np.array([*(places.get(level, places[RARE]) for level in values.levels), -1])
        table = table.with_column(column, Strings(codes[values.codes], levels))
    return table


def without_all_rare(pooled: Table, kinds: tuple[str, ...], recipe: Recipe) -> tuple[str, ...]:
    """Leave out each column of rare levels alone, unless its gaps may tell, or no other is left."""
    learns_from_gaps = recipe.model in ("auto", "scorecard")

    def is_all_rare(column: Column) -> bool:
        if not isinstance(column, Strings) or column.levels != (RARE,):
            return False
        return not (learns_from_gaps and (column.codes < 0).any())

    left = tuple(IGNORE if is_all_rare(pooled.column(j)) else k for j, k in enumerate(kinds))
    return kinds if set(left) == {IGNORE} else left


def concealed_plan(
    plan: Plan, holders: Holders, sample: DrawSample, few_valued: Collection[int]
) -> Plan:
    """Return the plan with a salt for its words, and with no rare token or exact number.

    The salt is a digest of the plan, so models that could be merged still can be.
    """
    salt = blake2b(msgspec.msgpack.encode(plan), digest_size=16).hexdigest()
    factors: list[Factor] = []
    for factor in plan.factors:
        match factor:
            case Text():
                factor = msgspec.structs.replace(factor, salt=salt)
            case WeightedTokens():
                factor = _without_rare_tokens(factor, holders, salt)
            case Tabular():
                factor = with_blurred_bins(factor, sample(), few_valued)
            case KernelDensity() | Tree():
                edges = _blurred(factor, sample, few_valued)
                factor = msgspec.structs.replace(factor, edges=edges)
            case Numeric(powers=tuple(powers)):
                columns = numbers_of(sample().table, factor.columns).T
                rounded = tuple(map(_with_round_anchor, powers, columns))
                factor = msgspec.structs.replace(factor, powers=rounded)
        factors.append(factor)
    return msgspec.structs.replace(plan, factors=tuple(factors))


def _without_rare_tokens(factor: WeightedTokens, holders: Holders, salt: str) -> WeightedTokens:
    """Hash the rare tokens, but drop the rare runs of letters that have a digit.

    Every such run could be guessed, and a phone number be pieced together from them.
    """
    common = holders.of_tokens(*tokens_of(holders.table, factor.columns[0], factor.tokens)).common
    shown = tuple(token for token in factor.vocabulary if token in common)
    rare = [token for token in factor.vocabulary if token not in common]
    if factor.tokens == "letters":
        rare = [run for run in rare if not any(map(str.isdigit, run))]
    hashes = {hashed(token, salt) for token in rare}
    return msgspec.structs.replace(factor, vocabulary=(*shown, *sorted(hashes)), salt=salt)


def _blurred(
    factor: KernelDensity | Tree, sample: DrawSample, few_valued: Collection[int]
) -> tuple[Edges | None, ...]:
    found = []
    for column, edges in zip(factor.columns, factor.edges):
        if edges is not None and edges != (0.0,) and column not in few_valued:
            rows = sample()
            values = numbers_of(rows.table, (column,))[:, 0]
            if isinstance(factor, Tree):
                edges = blurred_edges(edges, values, rows.holders)
            else:
                edges = blurred_grid(values, rows.represents, rows.holders)
        found.append(edges)
    return tuple(found)


def _with_round_anchor(power: Power, values: Floats) -> Power:
    """The anchor is one row's value. Another changes the result only by a shift and a scale."""
    if not power.anchor:
        return power
    size, span = abs(power.anchor), float(np.nanmax(values) - np.nanmin(values))
    step = coarse_step(min(span or size, 10 * size))
    anchor = np.sign(power.anchor) * (size // step - 0.5) * step
    return msgspec.structs.replace(power, anchor=float(anchor))
