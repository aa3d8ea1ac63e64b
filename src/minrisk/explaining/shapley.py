"""Each column's Shapley value of the log-odds, against rows whose columns are independent.

The values of a sum are the sums of its terms' values, so each term needs only its own columns.
A *contrast* says which log-odds are meant: it weighs the classes' scores, by weights that sum to 0.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio
from minrisk.base.runtime.engine import is_large_job, job_of
from minrisk.base.runtime.threads import map_in_order, single_threaded_blas
from minrisk.data.tables.table import Table
from minrisk.explaining.by_term.closed_forms import (
    linear_explainer,
    meaning_explainer,
    quadratic_explainer,
    table_explainer,
    word_scores,
    words_explainer,
)
from minrisk.explaining.by_term.mixture_walks import mixture_explainer
from minrisk.explaining.by_term.term_explainer import BatchValues, TermExplainer
from minrisk.explaining.by_term.tree_paths import paths_explainer
from minrisk.explaining.typical import Player, TypicalRows
from minrisk.models.factor import Density
from minrisk.models.terms import (
    LinearTerm,
    MeaningTerm,
    MixtureTerm,
    QuadraticTerm,
    TableTerm,
    Term,
    TreeTerm,
    WordCounts,
)

# A job's size is counted in cells of prediction. One costs about this many of an explainer's steps.
_STEPS_PER_CELL = 25
# The compiled kernels take batches of this many rows.
_COMPILED_BATCH_ROWS = 2048
# NumPy keeps a number for each step of each row, so its batches have at most this many steps.
_NUMPY_BATCH_STEPS = 2_000_000
# The importances are means over this many typical rows. A wide table gets fewer, to keep within
# this many cells, but never under the fewest.
_IMPORTANCE_ROWS = 500
_IMPORTANCE_CELLS = 2_000_000
_FEWEST_IMPORTANCE_ROWS = 8


@dataclass(frozen=True, eq=False)
class ShapleyValues:
    """Shapley values which, with the base, add up to each row's contrast of the scores.

    Attributes:
        values: [rows, used columns].
        base: [rows], the mean of the row's contrast over typical rows.
        by_player: The same values [rows], with the players of one column apart.
    """

    values: Floats
    base: Floats
    by_player: dict[Player, Floats]


class ShapleyCalculator(ABC):
    """The calculator of one model's Shapley values, against its `typical` rows."""

    importance_rows = _IMPORTANCE_ROWS

    def __init__(self, typical: TypicalRows) -> None:
        self.typical = typical
        self.model = typical.model

    @property
    @abstractmethod
    def base(self) -> Floats:
        """The mean over typical rows of each class's score, with its log prior, [classes]."""

    @abstractmethod
    def word_scores(self, column: int, words: tuple[str, ...]) -> Floats:
        """Return what each word of a text column adds to the scores, as [classes, words]."""

    @abstractmethod
    def _by_player(self, table: Table, contrast: Floats) -> dict[Player, Floats]:
        """Return each player's values [rows]."""

    @cached_property
    def importance(self) -> dict[int, float]:
        """Each used column's mean absolute Shapley value, the largest first.

        The mean is over typical rows, and for each of them the log-odds are those of its two
        likeliest classes. It stands in where `train` has noted none of real rows.
        """
        model = self.model
        affordable = max(_IMPORTANCE_CELLS // len(model.plan.kinds), _FEWEST_IMPORTANCE_ROWS)
        rows = self.typical.rows(min(self.importance_rows, affordable))
        return self.ranked(np.abs(self.of_likeliest(rows)).mean(axis=0))

    def ranked(self, sizes: Floats) -> dict[int, float]:
        """Return sizes[used columns] by their columns' positions, the largest first."""
        used = self.model.plan.used_columns
        return {used[k]: float(sizes[k]) for k in np.argsort(-sizes, kind="stable")}

    def of_likeliest(self, table: Table) -> Floats:
        """Return the values [rows, used columns] of each row's likeliest class against the next."""
        # A model of only one class so far compares it with itself.
        likeliest = np.argsort(-self.model.log_probabilities(table), axis=1)[:, :2]
        contrast = pair_contrast(len(self.model.classes), likeliest[:, 0], likeliest[:, -1])
        return self.of(table, contrast).values

    def of(self, table: Table, contrast: Floats) -> ShapleyValues:
        """Return the Shapley values of the rows' scores, weighted by contrast[classes, rows]."""
        by_player = self._by_player(table, contrast)
        position = {column: k for k, column in enumerate(self.model.plan.used_columns)}
        values = np.zeros((table.n_rows, len(position)))
        for player, player_values in by_player.items():
            for column in player.columns:
                values[:, position[column]] += player_values / len(player.columns)
        with np.errstate(invalid="ignore"):  # A class whose prior is 0 has an infinite score.
            base = np.where(contrast != 0, contrast * self.base[:, None], 0).sum(axis=0)
        return ShapleyValues(values, base, by_player)


class Shapley(ShapleyCalculator):
    """The calculator for one of minrisk's own models, which works term by term."""

    def __init__(self, typical: TypicalRows) -> None:
        super().__init__(typical)
        densities = typical.model.native("terms").densities
        self._densities = [_DensityExplainer(typical, density) for density in densities]

    @property
    def steps_per_row(self) -> float:
        """About how much work one row's values are."""
        return sum(density.steps_per_row for density in self._densities)

    @property
    def mean_evidence(self) -> Floats:
        """The mean over typical rows of what all terms add to each class's score, [classes]."""
        return np.asarray(sum(density.base for density in self._densities))

    @property
    def base(self) -> Floats:
        """The mean over typical rows of each class's score, with its log prior, [classes]."""
        return np.asarray(self.model.log_prior() + self.mean_evidence)

    def word_scores(self, column: int, words: tuple[str, ...]) -> Floats:
        """Return what each word adds to a text of the mean length, as [classes, words]."""
        return word_scores(self.typical, column, words)

    def _by_player(self, table: Table, contrast: Floats) -> dict[Player, Floats]:
        """Return each player's values [rows], which are worked out in batches, on threads."""

        def explain_batch(rows: slice) -> list[dict[Player, Floats]]:
            batch = table[rows]
            return [density.values_of(batch, contrast[:, rows]) for density in self._densities]

        steps_per_row = self.steps_per_row
        totals: defaultdict[Player, Floats] = defaultdict(lambda: np.zeros(table.n_rows))
        with job_of(table.n_rows * steps_per_row / _STEPS_PER_CELL), single_threaded_blas():
            size = _COMPILED_BATCH_ROWS
            if not is_large_job():
                size = max(int(_NUMPY_BATCH_STEPS // (steps_per_row + 1)), 1)
            batches = [slice(start, start + size) for start in range(0, table.n_rows, size)]
            for rows, of_densities in zip(batches, map_in_order(explain_batch, batches)):
                for by_player in of_densities:
                    for player, values in by_player.items():
                        totals[player][rows] += values
        return dict(totals)


class _DensityExplainer:
    """The explainers of one density's terms, with their total `base` and `steps_per_row`."""

    def __init__(self, typical: TypicalRows, density: Density) -> None:
        self._density = density
        self._explainers = list(_explainers(typical, density.terms()))
        no_score = np.zeros(len(typical.model.classes))
        self.base = sum((explainer.base for explainer in self._explainers), no_score)
        self.steps_per_row = sum(explainer.steps_per_row for explainer in self._explainers)

    def values_of(self, batch: Table, contrast: Floats) -> dict[Player, Floats]:
        """Return each player's Shapley values [rows] of this density."""
        values = BatchValues(batch, contrast)
        gaps: dict[Player, Flags] = {}
        for explainer in self._explainers:
            explainer.add_values(values)
            gaps |= explainer.marginalised_gaps(values)
        gaps = {player: is_gap for player, is_gap in gaps.items() if is_gap.any()}
        if gaps:
            self._credit_gaps(values, gaps)
        return values.by_player

    def _credit_gaps(self, values: BatchValues, gaps: dict[Player, Flags]) -> None:
        """Split what summing or integrating a row's gaps out adds to its score evenly over them."""
        scores = np.zeros(values.contrast.shape)
        self._density.add_to(values.batch, scores)
        total = ((scores - self.base[:, None]) * values.contrast).sum(axis=0)
        unexplained = total - sum(values.by_player.values())
        n_gaps = sum(gaps.values())
        for player, is_gap in gaps.items():
            values.by_player[player] += ratio(np.where(is_gap, unexplained, 0.0), n_gaps)


def _explainers(typical: TypicalRows, terms: Iterable[Term]) -> Iterator[TermExplainer]:
    """Yield explainers for all the terms. Those made of paths share one, as do those of words."""
    tables, trees, words = [], [], []
    for term in terms:
        match term:
            case TableTerm() if len(term.axes) == 1 or term.gaps == "sum out":
                yield table_explainer(typical, term)
            case TableTerm():
                tables.append(term)
            case TreeTerm():
                trees.append(term)
            case LinearTerm(inputs=WordCounts()):
                words.append(term)
            case LinearTerm():
                yield linear_explainer(typical, term)
            case QuadraticTerm():
                yield quadratic_explainer(typical, term)
            case MixtureTerm():
                yield mixture_explainer(term)
            case MeaningTerm():
                yield meaning_explainer(typical, term)
    if tables or trees:
        yield paths_explainer(typical, tables, trees)
    if words:
        yield words_explainer(typical, words)


def pair_contrast(n_classes: int, first: Integers, second: Integers) -> Floats:
    """Return the contrast [classes, rows] of each row's first class against its second."""
    classes = np.arange(n_classes)[:, None]
    return np.asarray((classes == first).astype(float) - (classes == second).astype(float))


def rest_contrast(scores: Floats, base: Floats, label: int) -> tuple[Floats, float]:
    """Return the contrast of one class against all others, and the log-odds at the base.

    `scores` is [classes, rows], and `base` is [classes]. Each other class is weighted by its mean
    odds on the straight line from the base to the row, over the mean odds of all of them. So the
    values against each add up to the whole change in the log-odds.
    """
    is_other = np.arange(len(base)) != label
    at_row = scores[is_other] - scores[label]
    at_base = (base[is_other] - base[label])[:, None]
    total_at_row = np.logaddexp.reduce(at_row, axis=0)
    total_at_base = np.logaddexp.reduce(at_base, axis=0)
    contrast = np.zeros(scores.shape)
    with np.errstate(invalid="ignore"):
        log_weights = _log_mean_exp(at_row, at_base) - _log_mean_exp(total_at_row, total_at_base)
        contrast[is_other] = -np.nan_to_num(np.exp(log_weights))
    contrast[label] = -contrast.sum(axis=0)
    return contrast, -float(total_at_base[0])


def _log_mean_exp(a: Floats, b: Floats) -> Floats:
    """Return the logarithm of the mean of e^x from a to b, which is (e^a - e^b) / (a - b)."""
    distance = np.abs(a - b)
    return np.asarray(np.maximum(a, b) + np.log(ratio(-np.expm1(-distance), distance, 1.0)))
