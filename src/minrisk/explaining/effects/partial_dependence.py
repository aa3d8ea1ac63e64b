"""Find a model's effects, from what `train` observed of real rows.

Where it noted no mean, an effect is the mean log-odds of typical rows that are all given one value.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from minrisk.base.arrays import Floats, ratio, tally
from minrisk.data.tables.labels import Label
from minrisk.data.tables.table import Column, Table
from minrisk.explaining.effects.grids import MOST_BINS, Grid, grid_of
from minrisk.explaining.effects.observed import ADDITIVE_MODELS, Observed
from minrisk.explaining.effects.result import Effect, Effects, Overlap, Pair, TellingWords
from minrisk.explaining.shapley import ShapleyCalculator, rest_contrast
from minrisk.explaining.typical import Player, numbers_for
from minrisk.models.model import FittedModel, Model
from minrisk.models.transforms.coding import DatePart, NumberPair

# Pairs are sought among this many of the most important columns, at this many points of each. At
# most this many pairs are kept.
_PAIRED_COLUMNS = 6
_PAIR_POINTS = 8
_MOST_PAIRS = 4
# Each value is tried on this many typical rows. A wide table gets fewer, so that all its effects
# score about this many cells, but never under the fewest.
_MOST_ROWS = 100
_SCORED_CELLS = 30_000_000
_FEWEST_ROWS = 16
# A column of many levels gets fewer too, so that it scores about this many rows.
_ROWS_PER_COLUMN = 6400
# The effects of a date and of its parts are means over this many typical rows.
_DATED_ROWS = 1200
# Those rows' dates are moved back by under this many days, to fall on every day of a month.
_DATE_JITTER_DAYS = 31
# A date's part, an interaction or a word is left out unless it moves the log-odds by this much.
_NOTABLE = 0.02
# This many words are listed for a class. One that occurred this often ranks by half its log-odds.
_MOST_WORDS = 12
_HALF_WEIGHT_COUNT = 5.0
# This stands for the logarithm of 0. It is about that of the smallest float.
_LEAST_LOG = -700.0


def importance_of(shapley: ShapleyCalculator, observed: Observed | None) -> dict[int, float]:
    """Return each used column's importance, the largest first. Every ranking is this one."""
    return dict(observed.importance) if observed and observed.importance else shapley.importance


def overlaps_of(model: FittedModel, observed: Observed | None) -> list[Overlap]:
    """Return the pairs of columns that carry much the same information, the closest first."""
    return [
        Overlap((model.plan.name_of(first), model.plan.name_of(second)), association)
        for first, second, association in (observed.overlaps if observed else ())
    ]


def find_effects(
    shapley: ShapleyCalculator,
    observed: Observed | None,
    positive: Label | None,
    *,
    most_columns: int | None,
    with_pairs: bool,
) -> Effects:
    """Return the model's importances and telling words, and the first columns' effects."""
    plan = shapley.model.plan
    importance = importance_of(shapley, observed)
    ranked = list(importance)
    chosen = ranked[:most_columns]
    finder = _EffectFinder(shapley, observed, n_columns=len(chosen))
    texts = [column for column, kind in enumerate(plan.kinds) if kind == "text"]
    is_additive = isinstance(shapley.model, Model) and plan.recipe.model in ADDITIVE_MODELS
    return Effects(
        classes=shapley.model.classes,
        positive=positive,
        importance={plan.name_of(column): size for column, size in importance.items()},
        columns={effect.name: effect for column in chosen for effect in finder.effects(column)},
        pairs=finder.pairs(ranked) if with_pairs else [],
        words={plan.name_of(column): _telling_words(shapley, column) for column in texts},
        overlaps=overlaps_of(shapley.model, observed),
        is_of_real_rows=is_additive or bool(observed and observed.explained_rows),
    )


class _EffectFinder:
    """Sets some columns of typical rows to one value after another, and scores those rows."""

    def __init__(
        self, shapley: ShapleyCalculator, observed: Observed | None, n_columns: int
    ) -> None:
        """Draw as many typical rows as the effects of `n_columns` columns can afford."""
        self._shapley = shapley
        self._typical = shapley.typical
        self._model = shapley.model
        self._observed = {each.column: each for each in observed.columns} if observed else {}
        cells_per_row = max(n_columns, 1) * MOST_BINS * len(self._model.plan.kinds)
        affordable = _SCORED_CELLS // cells_per_row
        self._rows = self._typical.rows(min(max(affordable, _FEWEST_ROWS), _MOST_ROWS))

    def effects(self, column: int) -> Iterator[Effect]:
        """Yield the column's effect, and then those of its dates' parts. A text has none."""
        marginal = self._typical.of_column(column)
        if marginal is None:
            return
        observed = self._observed.get(column)
        grid = grid_of(self._typical, marginal, given_edges=observed.edges if observed else None)
        log_probabilities = self._log_probabilities({column: grid.cells}, len(grid.shares) + 1)
        log_odds = _logit(log_probabilities).mean(axis=1)
        log_odds -= np.average(log_odds, axis=0, weights=np.append(grid.gap_share, grid.shares))
        if observed and observed.log_odds:
            of_real_rows = observed.on_grid(observed.log_odds, grid, len(self._model.classes))
            log_odds = np.where(np.isnan(of_real_rows), log_odds, of_real_rows)
        gap = log_odds[0] if grid.gap_share else None

        players = [
            player
            for player in self._typical.marginals
            if column in player.columns and not isinstance(player.part, NumberPair)
        ]
        if not any(player.part for player in players):
            yield self._with_rates(grid.effect(log_odds[1:], gap), grid)
            return
        for player in players:
            if player.column != column:
                continue
            if isinstance(player.part, DatePart):
                effect = self._date_part_effect(player, player.part)
                if effect.shares @ np.abs(effect.log_odds).max(axis=1) > _NOTABLE:
                    yield effect
            else:
                effect = grid.effect(self._mean_shapley_values(player, grid), gap)
                yield self._with_rates(replace(effect, is_date=True), grid)

    def _with_rates(self, effect: Effect, grid: Grid) -> Effect:
        """Return the effect with the classes' observed rates at each point, if they are stored."""
        observed = self._observed.get(grid.column)
        if observed is None:
            return effect
        rates = observed.on_grid(observed.rates, grid, len(self._model.classes))
        return replace(effect, rates=rates[1:], gap_rates=None if effect.gap is None else rates[0])

    def pairs(self, ranked: Sequence[int]) -> list[Pair]:
        """Return the pairs that interact most, among the first few of these columns."""
        marginals = list(filter(None, map(self._typical.of_column, ranked)))[:_PAIRED_COLUMNS]
        grids = [grid_of(self._typical, marginal, _PAIR_POINTS) for marginal in marginals]
        varying = [grid for grid in grids if len(grid.values) > 1]
        pairs = [self._pair(first, second) for first, second in combinations(varying, 2)]
        notable = [pair for pair in pairs if pair.strength > _NOTABLE]
        return sorted(notable, key=lambda pair: -pair.strength)[:_MOST_PAIRS]

    def _pair(self, first: Grid, second: Grid) -> Pair:
        """Return the joint effect of two columns, and the strength of their interaction."""
        shape = (len(first.values), len(second.values))
        first_cells, second_cells = 1 + np.indices(shape).reshape(2, -1)
        given = {first.column: first.cells[first_cells], second.column: second.cells[second_cells]}
        log_probabilities = self._log_probabilities(given, len(first_cells))
        p = first.shares / first.shares.sum()
        q = second.shares / second.shares.sum()

        def centred_means(by_row: Floats) -> Floats:
            means = by_row.mean(axis=1).reshape(*shape, -1)
            return np.asarray(means - np.einsum("a,b,abc->c", p, q, means))

        # The odds against several classes bend by themselves, so the scores tell what is joint.
        scores = centred_means(_less_mean_of_others(log_probabilities))
        of_second = np.tensordot(p, scores, 1)
        of_first = np.einsum("b,abc->ac", q, scores)[:, None]
        interaction = scores - of_second - of_first
        return Pair(
            names=(first.name, second.name),
            labels=(first.labels, second.labels),
            log_odds=centred_means(_logit(log_probabilities)),
            strength=float(p @ np.abs(interaction).max(axis=2) @ q),
        )

    def _date_part_effect(self, player: Player, part: DatePart) -> Effect:
        """Return the mean Shapley value of a part of a date, such as its weekday, at each point.

        A weekday cannot be set without the date, so partial dependence would mix their effects.
        """
        marginal = self._typical.marginals[player]
        grid = grid_of(self._typical, marginal)
        effect = grid.effect(self._mean_shapley_values(player, grid))
        if isinstance(part.measure, int):
            name = f"{grid.name}, days since {self._model.plan.name_of(part.measure)}"
            return replace(effect, name=name, is_date=False)
        words = np.array([part.in_words(round(value)) for value in grid.values], object)
        name = f"{grid.name}, {part.measure}"
        return replace(effect, name=name, values=words, edges=None, is_date=False)

    def _mean_shapley_values(self, player: Player, grid: Grid) -> Floats:
        """Return the player's mean Shapley value at each point, as [points, classes]."""
        rows = self._dated_rows(player, grid)
        x = numbers_for(player, rows)
        n_points = len(grid.values)
        # The gaps are tallied after the last point, and then dropped.
        points = np.where(np.isnan(x), n_points, np.searchsorted(grid.edges or (), x))
        counts = tally(points, None, n_points + 1)
        scores = self._model.log_probabilities(rows).T
        means = []
        for label in range(len(self._model.classes)):
            contrast, _ = rest_contrast(scores, self._shapley.base, label)
            values = self._shapley.of(rows, contrast).by_player.get(player, np.zeros(len(x)))
            means.append(ratio(tally(points, values, n_points + 1), counts)[:-1])
        return np.column_stack(means)

    def _dated_rows(self, player: Player, grid: Grid) -> Table:
        """Return typical rows whose dates give the player each of the grid's values."""
        rows = self._typical.rows(_DATED_ROWS)
        part = player.part
        if not isinstance(part, DatePart):
            days = np.resize(grid.values, _DATED_ROWS)
        elif isinstance(part.measure, int):
            days = np.asarray(rows.column(part.measure)) + np.resize(grid.values, _DATED_ROWS)
        else:
            random = np.random.default_rng(0)
            days = np.floor(np.asarray(rows.column(player.column)))
            days -= random.integers(_DATE_JITTER_DAYS, size=_DATED_ROWS)
            if part.measure == "hour":
                days += random.random(_DATED_ROWS)
        return rows.with_column(player.column, days)

    def _log_probabilities(self, given: Mapping[int, Column], n_points: int) -> Floats:
        """Return [points, rows, classes], with the given columns' cells in every typical row."""
        n_rows = min(self._rows.n_rows, max(_ROWS_PER_COLUMN // n_points, _FEWEST_ROWS))
        point, row = np.divmod(np.arange(n_points * n_rows), n_rows)
        rows = self._rows[row]
        for column, cells in given.items():
            rows = rows.with_column(column, cells[point])
        logs = self._model.log_probabilities(rows)
        return np.where(np.isinf(logs), _LEAST_LOG, logs).reshape(n_points, -1, logs.shape[1])


def _telling_words(shapley: ShapleyCalculator, column: int) -> TellingWords:
    """Return each class's words, with their log-odds in a text of the mean length."""
    typical = shapley.typical
    vocabulary, counts = typical.words[column, "words"].spelt_out()
    log_odds = _less_mean_of_others(shapley.word_scores(column, vocabulary).T).T
    discounted = log_odds * counts / (counts + _HALF_WEIGHT_COUNT)
    strongest = np.argsort(-discounted, axis=1)[:, :_MOST_WORDS]
    return {
        label: [(vocabulary[k], float(of_class[k])) for k in words if of_class[k] > _NOTABLE]
        for label, of_class, words in zip(typical.model.classes, log_odds, strongest)
    }


def _logit(log_probabilities: Floats) -> Floats:
    """Return log(p / (1 - p)) along the last axis, also where the largest p rounds to 1."""
    n_classes = log_probabilities.shape[-1]
    is_top = np.arange(n_classes) == log_probabilities.argmax(axis=-1, keepdims=True)
    others = np.where(is_top, -np.inf, log_probabilities)
    rest_of_top = np.logaddexp.reduce(others, axis=-1, keepdims=True)
    return np.asarray(log_probabilities - np.where(is_top, rest_of_top, np.log1p(-np.exp(others))))


def _less_mean_of_others(scores: Floats) -> Floats:
    """Return each class's score on the last axis, less the mean of the other classes'."""
    n_classes = scores.shape[-1]
    total = scores.sum(axis=-1, keepdims=True)
    return np.asarray((n_classes * scores - total) / max(n_classes - 1, 1))
