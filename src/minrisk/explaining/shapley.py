"""Each column's Shapley value of the log-odds, against rows whose columns are drawn one by one.

The values of a sum are the sums of its terms' values, so each term needs only its own columns.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio
from minrisk.base.runtime.engine import is_large_job, job_of
from minrisk.base.runtime.threads import map_in_order, single_threaded_blas
from minrisk.data.tables.table import Table
from minrisk.explaining.closed_forms import share_linear, share_quadratic, share_table, share_words
from minrisk.explaining.mixture_walks import share_mixture
from minrisk.explaining.term_explainer import Sharer, Shares
from minrisk.explaining.tree_paths import share_paths
from minrisk.explaining.typical import Aspect, TypicalRows
from minrisk.models.terms import (
    LinearTerm,
    MixtureTerm,
    QuadraticTerm,
    TableTerm,
    Term,
    TreeTerm,
    WordCounts,
)

_STEPS_A_CELL = 5  # of a sharer's work, for what a cell of prediction costs
_BATCH_ROWS, _BATCH_STEPS = 2048, 2_000_000


@dataclass(frozen=True, eq=False)
class Contributions:
    """values[rows, used columns] and base[rows] add up to the contrast of the scores.

    `aspects` has the values [rows] once more, with the parts of a column apart.
    """

    values: Floats
    base: Floats
    aspects: dict[Aspect, Floats]


class Shapley:
    def __init__(self, typical: TypicalRows) -> None:
        self.typical = typical
        self.model = model = typical.model
        self._sharers = [list(_sharers(self.typical, list(d.terms()))) for d in model.densities]
        self._work = sum(each.work for own in self._sharers for each in own)
        self._bases = [
            sum((e.base for e in own), np.zeros(len(model.classes))) for own in self._sharers
        ]

    @property
    def mean_evidence(self) -> Floats:
        """The mean over typical rows of what all terms add to each class's score, [classes]."""
        return np.asarray(sum(self._bases))

    def base(self, priors: Any = None) -> Floats:
        """Each class's score for a typical row."""
        return np.asarray(self.model.log_prior(priors) + sum(self._bases))

    def of(self, table: Table, contrast: Floats, priors: Any = None) -> Contributions:
        """For each row's scores, weighted by contrast[classes, rows], whose columns sum to 0."""
        place = {column: k for k, column in enumerate(self.model.plan.used_columns)}
        values = np.zeros((table.n_rows, len(place)))
        aspects: defaultdict[Aspect, Floats] = defaultdict(lambda: np.zeros(table.n_rows))
        with job_of(table.n_rows * self._work / _STEPS_A_CELL), single_threaded_blas():
            size = _BATCH_ROWS if is_large_job() else max(int(_BATCH_STEPS // (self._work + 1)), 1)
            runs = [slice(start, start + size) for start in range(0, table.n_rows, size)]
            found = map_in_order(lambda rows: self._share(table[rows], contrast[:, rows]), runs)
            for rows, shares in zip(runs, found):
                for aspect, own in shares.items():
                    aspects[aspect][rows] = own
        for aspect, own in aspects.items():
            for column in (columns := columns_behind(aspect)):
                values[:, place[column]] += own / len(columns)
        with np.errstate(invalid="ignore"):  # a class whose prior is 0
            base = np.where(contrast != 0, contrast * self.base(priors)[:, None], 0).sum(axis=0)
        return Contributions(values, base, dict(aspects))

    def _share(self, batch: Table, contrast: Floats) -> dict[Aspect, Floats]:
        total: defaultdict[Aspect, Floats] = defaultdict(lambda: np.zeros(batch.n_rows))
        for density, sharers, base in zip(self.model.densities, self._sharers, self._bases):
            shares = Shares(batch, contrast)
            for each in sharers:
                each.share(shares)
            if gaps := _joint_gaps(sharers, shares):
                density.add_to(batch, scores := np.zeros(contrast.shape))
                rest = ((scores - base[:, None]) * contrast).sum(axis=0) - sum(
                    shares.found.values()
                )
                count = sum(gaps.values())
                for aspect, is_gap in gaps.items():
                    shares.found[aspect] += ratio(rest * is_gap, count)
            for aspect, own in shares.found.items():
                total[aspect] += own
        return total


def columns_behind(aspect: Aspect) -> list[int]:
    """The days between two dates belong to both."""
    other = aspect.part and aspect.part.measure
    return [aspect.column, other] if isinstance(other, int) else [aspect.column]


def _joint_gaps(sharers: list[Sharer], shares: Shares) -> dict[Aspect, Flags]:
    """The gaps that are summed or integrated out. What that adds to a score is theirs."""
    gaps = {aspect: own for each in sharers for aspect, own in each.gaps(shares).items()}
    return {aspect: own for aspect, own in gaps.items() if own.any()}


def _sharers(typical: TypicalRows, terms: list[Term]) -> Iterator[Sharer]:
    tables, trees, words = [], [], []
    for term in terms:
        match term:
            case TableTerm() if len(term.axes) == 1 or term.gaps == "sum out":
                yield share_table(typical, term)
            case TableTerm():
                tables.append(term)
            case TreeTerm():
                trees.append(term)
            case LinearTerm(inputs=WordCounts()):
                words.append(term)
            case LinearTerm():
                yield share_linear(typical, term)
            case QuadraticTerm():
                yield share_quadratic(typical, term)
            case MixtureTerm():
                yield share_mixture(term)
    if tables or trees:
        yield share_paths(typical, tables, trees)
    if words:
        yield share_words(typical, words)


def pair_contrast(n_classes: int, first: Integers, second: Integers) -> Floats:
    """For each row's log-odds of the first class against the second."""
    classes = np.arange(n_classes)[:, None]
    return np.asarray(1.0 * (classes == first) - (classes == second))


def rest_contrast(scores: Floats, base: Floats, own: int) -> tuple[Floats, float]:
    """For the log-odds of one class against all others, from scores[classes, n]; and their base.

    Each other class counts by its mean odds on the straight way from the base to the row, over that
    of all of them. So the pairs' values add up to the whole change.
    """
    others = np.arange(len(base)) != own
    row, usual = scores[others] - scores[own], (base[others] - base[own])[:, None]
    totals = [np.logaddexp.reduce(each, axis=0) for each in (row, usual)]
    contrast = np.zeros(scores.shape)
    with np.errstate(invalid="ignore"):
        contrast[others] = -np.nan_to_num(np.exp(_log_mean(row, usual) - _log_mean(*totals)))
    contrast[own] = -contrast.sum(axis=0)
    return contrast, -float(totals[1][0])


def _log_mean(a: Floats, b: Floats) -> Floats:
    """log((e^a - e^b) / (a - b))."""
    gap = np.abs(a - b)
    return np.asarray(np.maximum(a, b) + np.log(ratio(-np.expm1(-gap), gap, 1.0)))
