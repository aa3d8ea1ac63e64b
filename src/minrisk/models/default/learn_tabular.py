"""Learn the terms of the numbers and categories: singles, then blocks, then groups."""

from collections.abc import Hashable

import numpy as np

from minrisk.base.arrays import Array
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.sample import Sample
from minrisk.models.default import coded_sample as by_column
from minrisk.models.default.block_terms import FeatureIndex
from minrisk.models.default.coded_sample import CodedSample, ColumnTerms
from minrisk.models.default.column_terms import RESOLUTIONS, NestedBins, Trend, WeightedCategories
from minrisk.models.default.hyperparameters import TUNING
from minrisk.models.default.judged_rows import JudgedRows
from minrisk.models.default.learn_blocks import (
    block_shapes,
    choose_features,
    freeze_block,
    judge_blocks,
    normal_scores,
)
from minrisk.models.default.learn_groups import GroupSearch, binnings_of
from minrisk.models.default.learn_weights import FINE_TOLERANCE, ROUGH_TOLERANCE, TermWeights
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.factor import Factor

# Bounds on time and memory: terms of single columns, their cells, and the columns of groups.
_MOST_OWN_TERMS, _MOST_TERM_CELLS, _MOST_GROUP_COLUMNS = 360, 25_000_000, 64
# Among hundreds of terms some fit by luck, so each must clear this many standard errors.
_DOUBT = 0.7
_WARY = 1.2  # and all must clear this many where no column is surely telling
_CLEAR_GAIN = 2.0  # nats, from which a column is telling
_PRESUMED_TELLING = 0.3  # columns, where none is
_BLOCK_PRICE = 0.001  # a block is slow to predict with, so it must gain this share of the loss
_SLIGHT = 0.03  # a weight that is not worth a large mixture's time, here or in an export
_SPARE_TERMS = 60  # kept without a weight, as later terms may make them useful


def learn_tabular(
    sample: Sample,
    coded: CodedSample,
    rows: JudgedRows,
    weights: TermWeights,
    table_rows: int,
    seed: int,
) -> list[Factor]:
    """Add the terms to `weights`, fit them all, and freeze those that earn a weight."""
    coding = coded.coding
    singles = by_column.cut_numbers(coded, rows.unit)
    ranked, resolutions, wary = _add_singles(sample, coded, singles, rows, weights)
    ranked = [j for j in ranked if j not in coded.signs]  # no block or group keeps an order
    slopes = {j: sign * normal_scores(coded, j, rows.unit) for j, sign in coded.signs.items()}
    weights.add(
        {("trend", j): own[coded.codes[j, None, : rows.n]] for j, own in slopes.items()}, 0.0
    )

    _add_codes(sample, coded, rows, weights)

    features = choose_features(coded, ranked, rows.unit)
    z = FeatureIndex.of(features, np.float32).values(coded.codes)
    shapes = block_shapes(len(features), rows.n_classes, table_rows) if features else []
    if not singles:  # groups describe clusters of categories better, and sooner
        shapes = [shape for shape in shapes if shape.parts == 1]
    weights.add(judge_blocks(rows, z, shapes), 1 + _BLOCK_PRICE * weights.loss, wary)
    weights.fit(ROUGH_TOLERANCE)
    weights.drop_unused(_SPARE_TERMS)

    single_of, binnings = dict(enumerate(singles)), []
    for j in ranked[:_MOST_GROUP_COLUMNS]:
        binnings += binnings_of(j, coded.counts[j] / rows.unit, single_of.get(j))
    has_pairs = len({each.column for each in binnings}) > 1
    search = GroupSearch(rows, binnings, coded.codes, seed) if has_pairs else None
    if search:
        search.run(weights)
    weights.forbid(
        [s for s in shapes if s.parts > 2 and s in weights.names and weights[s] < _SLIGHT]
    )
    weights.fit(FINE_TOLERANCE)
    weights.fit_with_intercepts(FINE_TOLERANCE)

    def weight_of(column: int, resolution: int) -> float:
        if resolution not in resolutions[column]:
            return 0.0
        pooled = weights["pool", column < len(singles), resolution]
        return weights["single", column, resolution] + pooled

    weighted = tuple(
        NestedBins(single.depths, tuple(weight_of(j, k) for k in range(RESOLUTIONS)))
        for j, single in enumerate(singles)
    )
    blocks = tuple(
        freeze_block(rows, z, shape, weights[shape]) for shape in shapes if weights[shape]
    )
    seen = tuple(features[: max((block.width for block in blocks), default=0)])
    groups = search.frozen(weights) if search else ()
    intercepts = tuple(zip(rows.labels.classes, weights.intercepts.tolist()))
    columns = tuple(sorted(coding.numbers + coding.categories))
    terms = weighted, groups, seen, blocks
    trends = tuple(
        Trend(j, coded.signs[j], tuple(own.tolist()), weights["trend", j])
        for j, own in slopes.items()
    )
    factors: list[Factor] = [
        Tabular(columns, coding, rows.unit, *terms, TUNING, intercepts, trends=trends)
    ]
    by_level = {j: weights["code", j] for j in coding.numbers if weights["code", j]}
    by_level |= {j: weight_of(k, 0) for k, j in enumerate(coding.categories, len(singles))}
    if by_level:
        listed, each = zip(*sorted(by_level.items()))
        factors.append(WeightedCategories(listed, rows.unit, each, TUNING))
    return factors


def _add_codes(sample: Sample, coded: CodedSample, rows: JudgedRows, weights: TermWeights) -> None:
    """Numbers that may be codes are tried as categories too, if their values alone tell."""
    tried = by_column.possible_codes(coded, sample.cases.sum())[:_MOST_GROUP_COLUMNS]
    judged = map_in_order(lambda column: by_column.judge_category(rows, sample, column), tried)
    terms: dict[Hashable, Array] = {
        ("code", j): own.terms[0] for j, own in zip(tried, judged) if own.gain > _CLEAR_GAIN
    }
    weights.add(terms, 1 + _BLOCK_PRICE * weights.loss, _WARY)


def _add_singles(
    sample: Sample,
    coded: CodedSample,
    singles: list[NestedBins],
    rows: JudgedRows,
    weights: TermWeights,
) -> tuple[list[int], list[set[int]], float]:
    """The most telling columns get weights of their own, and all share one for each resolution.

    Returns the columns that vary, the most telling first, each column's resolutions, and the
    doubt that other terms deserve.
    """

    def judge(column: int) -> ColumnTerms:
        if column < len(singles):
            return by_column.judge_number(rows, coded.codes[column], singles[column])
        return by_column.judge_category(rows, sample, coded.coding.columns[column])

    room = min(_MOST_OWN_TERMS, _MOST_TERM_CELLS // (rows.n * (rows.n_classes - 1)))
    pools: dict[Hashable, Array] = {}
    best: dict[int, ColumnTerms] = {}
    gains, resolutions, telling = {}, [], 0
    # The best of many columns look good by luck, even to rows that are left out of the counts. So
    # where only some can be taken, those that are not clearly telling go in the table's order.
    count = len(coded.codes)
    clear = np.log(count) + _CLEAR_GAIN if count > _MOST_GROUP_COLUMNS else -np.inf
    for column, judged in enumerate(map_in_order(judge, range(len(coded.codes)))):
        resolutions.append(set(judged.terms))
        telling += judged.gain > _CLEAR_GAIN
        if judged.terms:
            gains[column] = judged.gain if judged.gain > clear else -column
            best[column] = judged
        for resolution, term in judged.terms.items():
            name = "pool", column < len(singles), resolution
            pools[name] = pools[name] + term if name in pools else term
        while sum(len(kept.terms) for kept in best.values()) > room:
            del best[min(best, key=gains.__getitem__)]
    # The fewer columns tell anything, the likelier it is that a term which fits does so by luck.
    doubt = max(_DOUBT, np.sqrt(2 * np.log(count / min(telling + _PRESUMED_TELLING, count))))
    sure = {j for j in best if best[j].gain > np.log(count) + _CLEAR_GAIN}
    wary = 0.0 if sure else _WARY
    weights.add(pools, doubt=wary)
    own: dict[Hashable, Array] = {
        ("single", j, k): t for j in best for k, t in best[j].terms.items()
    }
    doubts = [_DOUBT if j in sure else doubt + wary / 2 for j in best for _ in best[j].terms]
    weights.add(own, doubt=np.array(doubts))
    return sorted(gains, key=lambda column: -gains[column]), resolutions, wary
