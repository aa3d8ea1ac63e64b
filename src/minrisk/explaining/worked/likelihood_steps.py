"""The steps of a textbook model: the prior, and then each column's likelihood.

A step's factor is worked out here from the counts or the normal that the step shows, as a reader
would. So it is the whole likelihood, with the constants that the fitted densities drop.
"""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, ratio, safe_log
from minrisk.data.tables.columns import recode, words_of
from minrisk.data.tables.levels import slot_offsets
from minrisk.explaining.worked.calculation import (
    GapsSummedOut,
    Normal,
    Prior,
    Rate,
    Share,
    ShareGivenParent,
    SmoothedBin,
    Step,
)
from minrisk.explaining.worked.read_row import ReadRow
from minrisk.models.factor import Density, Factor
from minrisk.models.summaries.counts import LevelCounts, PairCounts, SlotCounts
from minrisk.models.summaries.moments import Moments
from minrisk.models.terms import Numbers
from minrisk.models.textbook.categorical import Categorical
from minrisk.models.textbook.count_families import Bernoulli, Multinomial, Poisson, matrix_of
from minrisk.models.textbook.discriminant import MultiNormals
from minrisk.models.textbook.kernel_density import KernelDensity
from minrisk.models.textbook.lookup import Lookup
from minrisk.models.textbook.normal import Normals, Numeric
from minrisk.models.textbook.text import Words
from minrisk.models.textbook.tree import ROOT, TreeDensity
from minrisk.models.transforms.bins import bin_names


def likelihood_steps(row: ReadRow, live: Floats | None) -> list[Step]:
    """Return the prior and the likelihoods, in the table's order. `live` are any given priors."""
    model = row.model.native("terms")
    steps: list[Step] = []
    for factor, statistic, density in zip(
        model.plan.factors, model.summary.statistics, model.densities
    ):
        steps += _steps_of(row, factor, statistic, density)
    position: dict[str | None, int] = {row.name(j): j for j in model.plan.used_columns}
    steps.sort(key=lambda step: position.get(step.column, math.inf))
    if live is None:
        return [Prior(log_factors=safe_log(model.prior), counts=model.summary.totals), *steps]
    return [Prior(log_factors=safe_log(live), counts=None), *steps]


def _steps_of(row: ReadRow, factor: Factor, statistic: Any, density: Density) -> Iterator[Step]:
    """Return the steps of one factor's columns."""
    match factor, density:
        case Categorical(), _:
            return _level_steps(row, factor, statistic)
        case Bernoulli(), _:
            return _presence_steps(row, factor, statistic)
        case Poisson(), _:
            return _rate_steps(row, factor, statistic)
        case Multinomial(), _:
            return _multinomial_steps(row, factor, statistic)
        case KernelDensity() as kernel, Lookup() as lookup:
            return _kernel_steps(row, kernel, statistic, lookup)
        case _, Words() as words:
            return _word_steps(row, statistic, words)
        case _, Normals() as normals:
            return _normal_steps(row, statistic, normals)
        case _, MultiNormals() as correlated:
            return _conditional_normal_steps(row, correlated)
        case _, TreeDensity() as tree:
            return _tree_steps(row, statistic, tree)
    raise TypeError(f"{type(factor).__name__} is not a family of a textbook model.")


def _share(
    row: ReadRow, column: int, value: str | None, counts: Floats, level: int, times: float = 1.0
) -> Share:
    """Return the step of one level among counts[classes, levels], repeated `times` times."""
    alpha = row.model.settings.smoothing.alpha
    levels = counts.shape[1]
    totals = counts.sum(axis=1)
    shares = ratio(counts[:, level] + alpha, totals + alpha * levels, otherwise=1 / levels)
    return Share(
        log_factors=times * safe_log(shares),
        column=row.name(column),
        value=value,
        counts=counts[:, level],
        totals=totals,
        alpha=alpha,
        levels=levels,
        times=times,
    )


def _level_steps(row: ReadRow, factor: Factor, statistic: LevelCounts) -> Iterator[Step]:
    """Yield each category's share. The pool of rare levels counts as one level in the totals."""
    by_column = np.split(statistic.counts, slot_offsets(statistic.levels)[1:-1], axis=1)
    for column, levels, counts in zip(factor.columns, statistic.levels, by_column):
        known, index = row.model.categories[column]
        value = row.value(column)
        (slot,) = index.slots_of_row([value])
        if slot > 0:
            yield _share(row, column, value, counts[:, 1:], levels.index(known[slot - 1]))
        else:
            yield row.skipped(column, "unknown level")


def _numbers(row: ReadRow, inputs: Numbers) -> list[float]:
    """Return the row's counts in these columns, with NaN for a gap."""
    return list(np.asarray(matrix_of(row.table, inputs))[0].tolist())


def _presence_steps(row: ReadRow, factor: Factor, statistic: SlotCounts) -> Iterator[Step]:
    """Yield the share of the rows in which each column is present, or absent, as it is here."""
    values = _numbers(row, Numbers(factor.columns, presence=True))
    for j, (column, x) in enumerate(zip(factor.columns, values)):
        if math.isnan(x):
            yield row.skipped(column, "gap")
            continue
        present, seen = statistic.counts[:, :, j].T
        counts = np.column_stack([np.maximum(seen - present, 0.0), present])
        yield _share(row, column, row.value(column), counts, int(x))


def _multinomial_steps(row: ReadRow, factor: Factor, statistic: SlotCounts) -> Iterator[Step]:
    """Yield each column's share of all counts, to the power of the row's count."""
    for j, (column, x) in enumerate(zip(factor.columns, _numbers(row, Numbers(factor.columns)))):
        if math.isnan(x):
            yield row.skipped(column, "gap")
        else:
            yield _share(row, column, row.value(column), statistic.counts, j, times=x)


def _rate_steps(row: ReadRow, factor: Factor, statistic: SlotCounts) -> Iterator[Step]:
    """Yield each count's Poisson probability."""
    alpha = row.model.settings.smoothing.alpha
    for j, (column, x) in enumerate(zip(factor.columns, _numbers(row, Numbers(factor.columns)))):
        sums, rows = statistic.counts[:, :, j].T
        overall = float(ratio(sums.sum(), rows.sum()))
        if math.isnan(x) or not overall:
            yield row.skipped(column, "alike")
            continue
        rate = ratio(sums + alpha * overall, rows + alpha, otherwise=overall)
        yield Rate(
            log_factors=x * safe_log(rate) - rate - math.lgamma(x + 1),
            column=row.name(column),
            value=row.value(column),
            x=x,
            rate=rate,
            sums=sums,
            rows=rows,
            alpha=alpha,
            overall=overall,
        )


def _kernel_steps(
    row: ReadRow, factor: KernelDensity, statistic: SlotCounts, density: Lookup
) -> Iterator[Step]:
    """Yield the smoothed share of each number's bin."""
    codes, offsets, table = density.locate(density.table, row.table)
    for j, (column, code) in enumerate(zip(factor.columns, codes[:, 0].tolist())):
        if not code:
            yield row.skipped(column, "gap")
            continue
        yield SmoothedBin(
            log_factors=table[:, offsets[j] + code],
            column=row.name(column),
            value=row.value(column),
            bin=bin_names(factor.edges[j], row.is_date(column))[code - 1],
            counts=statistic.counts[:, offsets[j] + code],
            totals=statistic.counts[:, offsets[j] + 1 : offsets[j + 1]].sum(axis=1),
        )


def _word_steps(row: ReadRow, statistic: LevelCounts, density: Words) -> Iterator[Step]:
    """Yield each known word's share of its class's words, and then one step for all others."""
    column = density.inputs.column
    words, vocabulary = words_of(row.table, column)
    if not vocabulary:
        yield row.skipped(column, "unknown words")
        return
    unknown = []
    slots = density.inputs.index.slots_of(vocabulary).tolist()
    for word, slot, times in zip(vocabulary, slots, words.dense()[0].tolist()):
        if slot > 0:
            yield _share(row, column, word, statistic.counts[:, 1:], slot - 1, times)
        else:
            unknown.append(word)
    if unknown:
        skipped = row.skipped(column, "unknown words")
        yield msgspec.structs.replace(skipped, value=" ".join(unknown))


def _normal(
    row: ReadRow, factor: Numeric, j: int, x: float, mean: Floats, deviation: Floats, given: int = 0
) -> Normal:
    """Return the step of the factor's column `j`, whose value after any transform is `x`."""
    column = factor.columns[j]
    z = (x - mean) / deviation
    return Normal(
        log_factors=-(z**2) / 2 - np.log(deviation * math.sqrt(2 * math.pi)),
        column=row.name(column),
        value=row.value(column),
        x=float(x),
        mean=mean,
        deviation=deviation,
        exponent=factor.powers[j].exponent if factor.powers else None,
        given=given,
        is_date=row.is_date(column),
    )


def _normal_steps(row: ReadRow, statistic: Moments, density: Normals) -> Iterator[Step]:
    """Yield each number's normal density."""
    factor = density.factor
    mean, variance = factor.means_and_variances(statistic)
    for j, x in enumerate(factor.values(row.table)[0]):
        if np.isnan(x) or not density.scale[:, j].any():
            yield row.skipped(factor.columns[j], "alike")
        else:
            yield _normal(row, factor, j, x, mean[:, j], np.sqrt(variance[:, j]))


def _conditional_normal_steps(row: ReadRow, density: MultiNormals) -> Iterator[Step]:
    """Yield a multivariate normal by the chain rule: each number's normal, given those before it.

    With the covariance L L' of the numbers that are present, and L triangular, the conditional
    standard deviations are the diagonal of L.
    """
    factor = density.factor
    x = factor.values(row.table)[0]
    normals = density.normals
    if normals.with_repeats:
        # A column that repeats others counts only where one of those is missing.
        repeats = np.setdiff1d(normals.with_repeats.kept, normals.kept)
        if np.isnan(x[normals.kept]).any() and not np.isnan(x[repeats]).all():
            normals = normals.with_repeats
            density = factor.density_of(normals)
    is_present = ~np.isnan(x[normals.kept])
    used = normals.kept[is_present]
    for j in np.setdiff1d(np.arange(len(x)), used).tolist():
        yield row.skipped(factor.columns[j], "redundant")
    if not len(used):
        return

    # A QR decomposition of a root keeps digits that the covariance itself would lose.
    roots = np.linalg.inv(density.whitener)[:, is_present]
    lower = np.linalg.qr(roots.swapaxes(1, 2)).R.swapaxes(1, 2)
    scale = normals.deviation[is_present]
    standardised = (x[used] - normals.centre[is_present]) / scale
    class_means = normals.mean[:, is_present]
    innovations = np.linalg.solve(lower, (standardised - class_means)[:, :, None])
    shifts = (np.tril(lower, -1) @ innovations)[:, :, 0]
    mean = normals.centre[is_present] + scale * (class_means + shifts)
    deviation = np.broadcast_to(scale * np.abs(lower.diagonal(axis1=1, axis2=2)), mean.shape)
    for given, j in enumerate(used.tolist()):
        yield _normal(row, factor, j, x[j], mean[:, given], deviation[:, given], given)


def _tree_steps(row: ReadRow, statistic: PairCounts, density: TreeDensity) -> Iterator[Step]:
    """Yield each column's share among the rows that have its parent's value.

    A column whose parent is missing gets its naive share, which one last step corrects.
    """
    columns = density.factor.columns
    counts = statistic.without_rare().counts
    singles = counts.diagonal(axis1=1, axis2=2)
    offsets = density.index.offsets
    codes = recode(density.factor.codes(row.table), density.index)[:, 0].tolist()
    for column, code in zip(columns, codes):
        if not code:
            yield row.skipped(column, "unknown level")

    steps: list[Step] = []
    missing_parents = []
    for node in density.nodes:
        child = node.edge.child
        parent = node.edge.parent
        if not codes[child]:
            continue
        slots = slice(offsets[child] + 1, offsets[child + 1])
        level = codes[child] - 1
        naive = _share(row, columns[child], row.value(columns[child]), singles[:, slots], level)
        naive = msgspec.structs.replace(naive, bin=_bin_name(row, density, child, level))
        if parent == ROOT or len(density.levels[parent]) == 1:
            steps.append(naive)
        elif not codes[parent]:
            steps.append(naive)
            missing_parents.append(row.name(columns[parent]))
        else:
            parent_slot = offsets[parent] + codes[parent]
            joint = counts[:, parent_slot, slots] + counts[:, slots, parent_slot]
            parent_bin = _bin_name(row, density, parent, codes[parent] - 1)
            parent_value = parent_bin or str(row.value(columns[parent]))
            steps.append(
                _given_parent(naive, joint, level, row.name(columns[parent]), parent_value)
            )
    yield from steps
    if missing_parents:
        whole = density.by_column(row.table)[:, 0].sum(axis=1)
        yield GapsSummedOut(
            log_factors=whole - np.sum([step.log_factors for step in steps], axis=0),
            parents=tuple(dict.fromkeys(missing_parents)),
        )


def _given_parent(
    naive: Share, joint: Floats, level: int, parent: str, parent_value: str
) -> ShareGivenParent:
    """Return the step of one level among joint[classes, levels], the rows of a parent's value."""
    naive_shares = np.exp(naive.log_factors)
    prior_rows = naive.alpha * naive.levels
    totals = joint.sum(axis=1)
    shares = ratio(joint[:, level] + prior_rows * naive_shares, totals + prior_rows, naive_shares)
    return ShareGivenParent(
        log_factors=safe_log(shares),
        column=naive.column,
        value=naive.value,
        parent=parent,
        parent_value=parent_value,
        counts=joint[:, level],
        totals=totals,
        naive=naive,
    )


def _bin_name(row: ReadRow, density: TreeDensity, j: int, level: int) -> str | None:
    """Return the name of a level of the tree's column `j`, if that is a bin of numbers."""
    edges = density.factor.edges[j]
    if edges is None:
        return None
    return bin_names(edges, row.is_date(density.factor.columns[j]))[int(density.levels[j][level])]
