"""The means of real training rows that `train` stores for the effects. No row is stored.

Typical rows draw each column by itself, so some cannot exist, such as a customer with no internet
and an internet add-on. Where columns act together, only real rows show what a value does.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import msgspec
import numpy as np

from minrisk.base.arrays import Flags, Floats, Integers, ratio, tally
from minrisk.base.runtime.engine import is_large_job, job_of
from minrisk.data.tables.levels import MIN_ROWS_PER_VALUE
from minrisk.data.tables.table import Strings, Table
from minrisk.explaining.effects.grids import MOST_BINS, Grid, grid_of
from minrisk.explaining.shapley import Shapley, rest_contrast
from minrisk.explaining.typical import TypicalRows
from minrisk.models.default.hyperparameters import SAMPLING
from minrisk.models.fitting.rare_values import People
from minrisk.models.model import FittedModel, Model
from minrisk.models.transforms.bins import Edges, check_edges

# In these models a value adds the same to every row's scores, so any rows give the same effect.
ADDITIVE_MODELS = "naive", "lda", "scorecard"
# The number of rows whose Shapley values are computed is limited by a budget of arithmetic steps.
# The smallest budget that affords the fewest rows is used, and if none does, no row is explained.
# The first budget is for small tables only. The first two fit NumPy, so Numba need not be loaded.
_MOST_EXPLAINED_ROWS = 2000
_FEWEST_EXPLAINED_ROWS = 100
_STEP_BUDGETS = 4_000_000, 20_000_000, 64_000_000
# A number has one bin for this many explained rows, so that its means are steady. The fewest bins
# are always allowed.
_ROWS_PER_BIN = 25
_FEWEST_BINS = 10
# Rates are counted on at most this many rows, for at most this many columns, and while the model
# file gets no more than this many of them.
_MOST_COUNTED_ROWS = 50_000
_MOST_COLUMNS = 60
_MOST_RATES = 20_000
# The people who have a value are first counted among this many rows.
_FIRST_ROWS = 300
# A mean is kept to this many decimals.
_DECIMALS = 3
# The means still describe a model whose rows have grown by this factor through updates.
_MOST_GROWTH = 1.25
# Two columns carry much the same information from this association on. It is measured on this many
# rows, with at most this many levels of a column, which each have at least this many of those rows.
_LEAST_ASSOCIATION = 0.85
_ASSOCIATED_ROWS = 2000
_ASSOCIATED_LEVELS = 20
_FEWEST_LEVEL_ROWS = 10

Means = tuple[tuple[float, ...] | None, ...]
"""A mean for each class, for the gaps and then each point. It is None for under three people."""


class ObservedColumn(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The training rows of one column, by its `levels` or by the bins between its `edges`.

    Attributes:
        rates: Each class's share of the rows.
        log_odds: The rows' mean Shapley value, for each class against the others, if measured.
    """

    column: int
    levels: tuple[str, ...] | None
    edges: Edges | None
    rates: Means
    log_odds: Means | None

    def __post_init__(self) -> None:
        check_edges([self.edges or ()], 1)
        n_points = len(self.edges or ()) + 1 if self.levels is None else len(self.levels)
        if any(len(means) != n_points + 1 for means in self.all_means):
            raise ValueError("a column's observed means do not fit its values")

    @property
    def all_means(self) -> list[Means]:
        """The rates, and the log-odds if there are any."""
        return [self.rates] if self.log_odds is None else [self.rates, self.log_odds]

    def on_grid(self, means: Means, grid: Grid, n_classes: int) -> Floats:
        """Return the means as [gap and points of the grid, classes], with NaN for none."""
        if self.levels is not None:
            by_level = dict(zip(self.levels, means[1:]))
            means = (means[0], *(by_level.get(level) for level in grid.values))
        elif grid.edges != self.edges:
            means = (None,) * (len(grid.values) + 1)
        return np.array([mean or (np.nan,) * n_classes for mean in means], float)


class Observed(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What real training rows showed.

    Attributes:
        totals: The weight of each class in the model, when they were observed.
        explained_rows: Of how many rows the Shapley values were worked out, which may be none.
        importance: Each used column's mean absolute Shapley value in those, the largest first.
        columns: The means of each value, of the most important columns.
        overlaps: The two columns, and their association, of each pair that says much the same.
    """

    totals: tuple[float, ...]
    explained_rows: int
    importance: tuple[tuple[int, float], ...]
    columns: tuple[ObservedColumn, ...]
    overlaps: tuple[tuple[int, int, float], ...]

    def __post_init__(self) -> None:
        every = (mean for each in self.columns for means in each.all_means for mean in means)
        if any(mean is not None and len(mean) != len(self.totals) for mean in every):
            raise ValueError("an observed mean does not fit the classes")

    def describes(self, model: FittedModel) -> bool:
        """Return whether this is still the observed model, but for a few added rows."""
        totals = model.summary.totals
        used = set(model.plan.used_columns)
        ranked = {column for column, _ in self.importance}
        paired = {column for overlap in self.overlaps for column in overlap[:2]}
        if len(totals) != len(self.totals) or not paired <= used or (ranked and ranked != used):
            return False
        return bool((totals <= _MOST_GROWTH * np.array(self.totals)).all())


def observe(typical: TypicalRows, people: People) -> Observed:
    """Return what these training rows show of the model's columns."""
    model = typical.model
    order = np.random.default_rng(0).permutation(people.table.n_rows)
    weights = people.labels.weights
    counted = order[weights[order] > 0][:_MOST_COUNTED_ROWS]
    explained = counted[:0]
    importance: dict[int, float] = {}
    values = None
    if isinstance(model, Model) and model.plan.recipe.model not in ADDITIVE_MODELS:
        shapley = Shapley(typical)
        # If learning has used the compiled kernels, explaining uses them too.
        n_cells = len(counted) * len(model.plan.kinds)
        with job_of(n_cells * len(model.classes) * SAMPLING.work_per_cell):
            explained = counted[: _affordable_rows(shapley, len(counted))]
            if len(explained):
                importance, values = _explain(shapley, people.table[explained], weights[explained])

    table = people.table[counted]
    is_class = people.labels.codes[counted, None] == np.arange(len(model.classes))
    columns = []
    bases = {}
    n_bins = min(max(len(explained) // _ROWS_PER_BIN, _FEWEST_BINS), MOST_BINS)
    ranked = list(importance or model.plan.used_columns)
    for grid in _grids(typical, ranked, n_bins if len(explained) else MOST_BINS):
        codes = grid.codes_of(table)
        log_odds = None
        if values is not None:
            of_column = values[:, model.plan.used_columns.index(grid.column)]
            log_odds = _means(grid, codes[: len(explained)], of_column, people, explained)
        observed = ObservedColumn(
            column=grid.column,
            levels=tuple(grid.values) if grid.edges is None else None,
            edges=grid.edges,
            rates=_means(grid, codes, is_class.astype(float), people, counted),
            log_odds=log_odds,
        )
        columns.append(observed)
        bases[grid.column] = _basis(codes[:_ASSOCIATED_ROWS], is_number=grid.edges is not None)
    return Observed(
        totals=tuple(model.summary.totals.tolist()),
        explained_rows=len(explained),
        importance=tuple(importance.items()),
        columns=tuple(columns),
        overlaps=tuple(sorted(_overlaps(bases), key=lambda overlap: -overlap[2])),
    )


def _affordable_rows(shapley: Shapley, n_rows: int) -> int:
    """Return how many rows can be explained, for each class, within the bound on the steps."""
    n_classes = len(shapley.model.classes)
    n_passes = 1 if n_classes == 2 else n_classes + 1
    for steps in _STEP_BUDGETS[1:] if is_large_job() else _STEP_BUDGETS:
        affordable = int(steps // (n_passes * (shapley.steps_per_row + 1)))
        if affordable >= min(_FEWEST_EXPLAINED_ROWS, n_rows):
            return min(affordable, _MOST_EXPLAINED_ROWS)
    return 0


def _explain(shapley: Shapley, table: Table, weights: Floats) -> tuple[dict[int, float], Floats]:
    """Return the rows' importances, and their Shapley values [rows, used columns, classes]."""
    scores = shapley.model.log_probabilities(table).T

    def against_rest(label: int) -> Floats:
        return shapley.of(table, rest_contrast(scores, shapley.base, label)[0]).values

    if len(scores) == 2:
        of_likeliest = against_rest(1)
        by_class = [-of_likeliest, of_likeliest]
    else:
        of_likeliest = shapley.of_likeliest(table)
        by_class = [against_rest(label) for label in range(len(scores))]
    sizes = np.average(np.nan_to_num(np.abs(of_likeliest), posinf=0), axis=0, weights=weights)
    importance = {
        column: round(size, 2 * _DECIMALS) for column, size in shapley.ranked(sizes).items()
    }
    return importance, np.stack(by_class, axis=-1)


def _grids(typical: TypicalRows, ranked: Sequence[int], n_bins: int) -> Iterator[Grid]:
    """Yield the grids of the first columns that have levels or bins, while there is room."""
    room = _MOST_RATES
    for marginal in filter(None, map(typical.of_column, ranked[:_MOST_COLUMNS])):
        grid = grid_of(typical, marginal, None if isinstance(marginal.points, Strings) else n_bins)
        size = len(grid.values) * len(typical.model.classes)
        if 0 < size <= room and (grid.edges is not None or grid.values.dtype == object):
            room -= size
            yield grid


def _means(grid: Grid, codes: Integers, values: Floats, people: People, rows: Integers) -> Means:
    """Return the means of values[rows, classes] by the codes that these rows have on the grid."""
    n_codes = len(grid.values) + 2
    weights = people.labels.weights[rows]
    sums = np.column_stack([tally(codes, weights * of_class, n_codes) for of_class in values.T])
    means = ratio(sums, tally(codes, weights, n_codes)[:, None]).round(_DECIMALS) + 0.0
    is_kept = _has_enough_people(codes, n_codes, people, rows) & np.isfinite(means).all(axis=1)
    return tuple(tuple(mean) if kept else None for mean, kept in zip(means[:-1].tolist(), is_kept))


def _has_enough_people(codes: Integers, n_codes: int, people: People, rows: Integers) -> Flags:
    """Return for each code whether enough different people have it for its mean to be stored."""

    def has_enough(among: Flags | slice) -> Flags:
        is_new_person = people.once_each(codes[among].astype(float), rows[among])
        return tally(codes[among], is_new_person, n_codes) >= MIN_ROWS_PER_VALUE

    # Counting people takes a sort. The first rows settle most codes, so few others need one.
    in_first_rows = has_enough(slice(_FIRST_ROWS))
    return in_first_rows | has_enough(~in_first_rows[codes])


def _basis(codes: Integers, *, is_number: bool) -> Floats:
    """Return an orthonormal basis [rows, d] of a number's centred ranks, or a category's levels."""
    counts = np.bincount(codes, minlength=1)
    if is_number:
        counts[0] = 0  # A gap gets the middle rank.
        if counts.sum() - counts.max() < _FEWEST_LEVEL_ROWS:
            return np.zeros((len(codes), 0))
        ranks = np.cumsum(counts) - counts / 2
        ranks[0] = counts.sum() / 2
        vectors = ranks[codes, None]
    else:
        commonest = np.argsort(-counts, kind="stable")[:_ASSOCIATED_LEVELS]
        levels = commonest[counts[commonest] >= _FEWEST_LEVEL_ROWS]
        if len(codes) - counts[levels].sum() < _FEWEST_LEVEL_ROWS:
            levels = levels[1:]  # The other levels imply the commonest.
        vectors = (codes[:, None] == levels).astype(float)
    return np.linalg.qr(vectors - vectors.mean(axis=0))[0]


def _overlaps(bases: dict[int, Floats]) -> Iterator[tuple[int, int, float]]:
    """Yield the pairs of columns that are closely associated, with that association.

    It is the root mean square of their canonical correlations, less what chance gives. That is
    Spearman's correlation for two numbers, Cramér's V for two categories, and the correlation
    ratio of the ranks for one of each.
    """
    varying = {column: basis for column, basis in bases.items() if basis.shape[1]}
    for first, second in combinations(varying, 2):
        correlations = varying[first].T @ varying[second]
        by_chance = correlations.size / len(varying[first])
        mean_square = float((correlations**2).sum() - by_chance) / min(correlations.shape)
        if mean_square >= _LEAST_ASSOCIATION**2:
            yield first, second, round(mean_square**0.5, 2)
