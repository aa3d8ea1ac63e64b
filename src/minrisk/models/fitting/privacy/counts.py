"""Keep rare values out of a summary: pool rare levels, hash rare words, round the means of few."""

from collections.abc import Collection, Iterator, Sequence

import msgspec
import numpy as np

from minrisk.base.arrays import Flags
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.levels import FEW_VALUES, FEWEST_HOLDERS, RARE
from minrisk.data.tables.tokens import hashed, is_hashed
from minrisk.models.densities.categorical import Categorical
from minrisk.models.densities.factor import Factor
from minrisk.models.densities.text import Text
from minrisk.models.densities.tree import Tree
from minrisk.models.fitting.privacy.holders import Census, Holders
from minrisk.models.model import Model
from minrisk.models.plan import Plan
from minrisk.models.summaries.comoments import CoMoments
from minrisk.models.summaries.counts import LevelCounts
from minrisk.models.summaries.moments import Moments
from minrisk.models.summaries.pairs import PairCounts
from minrisk.models.summaries.statistic import Statistic
from minrisk.models.summaries.summary import Summary
from minrisk.models.transforms.blurring import coarse_step

_LONGEST_EXEMPT = 30  # characters


def census_of(plan: Plan, holders: Holders) -> Census:
    """Tally every column whose levels or words the plan's summary lists."""
    census = {}
    for factor in plan.factors:
        if isinstance(factor, Text):
            (column,) = factor.columns
            census[column] = holders.of_tokens(*words_of(holders.table, column))
        else:
            census |= {column: holders.of_levels(column) for column in _by_level(factor)}
    return census


def _by_level(factor: Factor) -> list[int]:
    if isinstance(factor, Tree):
        return [column for column, edges in zip(factor.columns, factor.edges) if edges is None]
    return list(factor.columns) if isinstance(factor, Categorical) else []


def exempt_values(values: Collection[str]) -> set[str]:
    """Return the short values, if the column has few. Those are options, and not people."""
    if len(values) > FEW_VALUES or RARE in values:
        return set()
    return {value for value in values if len(value) <= _LONGEST_EXEMPT}


def concealed(
    plan: Plan,
    summary: Summary,
    few_valued: Collection[int],
    census: Census,
    earlier: Sequence[Model] = (),
) -> Summary:
    """Return the tidy summary without its rare values.

    The summary has the rows of the `census`, and those of any `earlier` models. What these name
    already is not rare. Only the `few_valued` columns can be exempt.
    """
    statistics = []
    for number, (factor, statistic) in enumerate(zip(plan.factors, summary.statistics)):
        if isinstance(statistic, LevelCounts | PairCounts):
            before = [model.summary.statistics[number] for model in earlier]
            names = _new_names(plan, factor, statistic, few_valued, census, before)
            statistic = statistic.renamed(tuple(names))
        elif isinstance(statistic, Moments | CoMoments):
            statistic = _with_rounded_means(statistic, np.isin(factor.columns, list(few_valued)))
        statistics.append(statistic)
    return Summary(summary.classes, summary.totals, tuple(statistics))


def _new_names(
    plan: Plan,
    factor: Factor,
    statistic: LevelCounts | PairCounts,
    few_valued: Collection[int],
    census: Census,
    before: Sequence[Statistic],
) -> Iterator[tuple[str, ...]]:
    """Yield for each of the factor's columns what its levels are to be called."""
    for position, (column, levels) in enumerate(zip(factor.columns, statistic.levels)):
        if isinstance(factor, Tree) and factor.edges[position] is not None:
            yield levels  # the numbers of bins
            continue
        shown = census[column].common if column in census else set()
        for each in before:
            assert isinstance(each, LevelCounts | PairCounts)
            shown.update(each.levels[position])
        if isinstance(factor, Text):
            yield _with_hashes(levels, shown, factor.salt)
            continue
        shown.update(plan.listed_levels(column))
        if column in few_valued:
            shown |= exempt_values(levels)
        yield tuple(level if level in shown else RARE for level in levels)


def _with_hashes(words: tuple[str, ...], shown: set[str], salt: str | None) -> tuple[str, ...]:
    """Hash the words that are not shown. A hash whose word is now shown becomes that word."""
    assert salt is not None
    hashes = [word if is_hashed(word) else hashed(word, salt) for word in words]
    spelt = {own: word for own, word in zip(hashes, words) if own != word and word in shown}
    return tuple(
        word if own != word and word in shown else spelt.get(own, own)
        for own, word in zip(hashes, words)
    )


def _with_rounded_means(statistic: Moments | CoMoments, is_exempt: Flags) -> Statistic:
    """Round each mean of one or two values, to about a quarter of its column's deviation."""
    is_thin = (statistic.counts > 0) & (statistic.counts < FEWEST_HOLDERS)
    if not is_thin.any():
        return statistic
    singles = statistic if isinstance(statistic, Moments) else statistic.singles()
    centres, variances = singles.pooled()
    spans = np.where(variances > 0, 8 * np.sqrt(variances), np.abs(centres))
    means = statistic.mean.copy()
    for position in np.flatnonzero(~is_exempt & (spans > 0)):
        step, own = coarse_step(spans[position]), means[:, position]
        means[:, position] = np.where(is_thin[:, position], (own // step + 0.5) * step, own)
    return msgspec.structs.replace(statistic, mean=means)
