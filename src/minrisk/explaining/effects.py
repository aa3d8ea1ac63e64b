"""What a column does to the odds: the mean log-odds of typical rows that are given each value."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from minrisk.arrays import Array, Floats
from minrisk.densities.spread import Spread
from minrisk.explaining.forms import word_scores
from minrisk.explaining.shapley import Shapley, pair_contrast
from minrisk.explaining.typical import Aspect, Typical
from minrisk.models.naive import columns_of
from minrisk.tables.dates import day_text, holds_dates
from minrisk.tables.labels import Label
from minrisk.tables.table import Column, Strings, Table
from minrisk.transforms.bins import Edges, bin_names, quantile_edges
from minrisk.transforms.calendar import DatePart

_MOST_BINS, _MOST_LEVELS, _PAIR_BINS, _PAIR_COLUMNS, _MOST_PAIRS, _MOST_WORDS = 40, 50, 8, 6, 4, 12
_DATES, _SWEEPS = 500, 5  # dates that are tried, and rounds that tell their parts apart
# Typical rows: for the importances, and for each value of a column. Wide tables get fewer.
_RANKING_ROWS, _RANKING_CELLS = 500, 2_000_000
_FEWEST_ROWS, _MOST_ROWS, _TRIED_CELLS = 16, 100, 30_000_000
_NOTABLE = 0.02  # log-odds, on average: of a date's part, or of what only a pair has
_WORD_DOUBT = 5.0  # occurrences, under which a word counts for half
_LEAST_LOG = -700.0


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """One column's effect, or that of a part of its dates.

    Attributes:
        name: The column's, followed by the part if it is one.
        values: [points] numbers, days since 1970 if `is_date`, or the commonest levels.
        edges: The cuts between the numbers, where each stands for a bin.
        shares: [points], of the training rows.
        log_odds: [points, classes], of each class against the mean of the others' log
            probabilities, less that of a typical row.
        gap: [classes], the same for a missing value; None if training had none.
        gap_share: Of the training rows.
    """

    name: str
    values: Array
    edges: Edges | None
    shares: Floats
    log_odds: Floats
    gap: Floats | None = None
    gap_share: float = 0.0
    is_date: bool = False

    @property
    def labels(self) -> list[str]:
        """Each point in words."""
        if self.values.dtype == object:
            return list(self.values)
        if self.edges is not None and (self.is_date or not self._is_whole):
            return bin_names(self.edges, self.is_date, digits=4)
        return [day_text(round(x)) if self.is_date else f"{x:,.6g}" for x in self.values.tolist()]

    @property
    def _is_whole(self) -> bool:
        return bool((np.diff(self.values) == 1).all() and not (self.values % 1).any())

    def __repr__(self) -> str:
        return f"<Effect of {self.name} at {len(self.values)} values>"


@dataclass(frozen=True, eq=False)
class Pair:
    """Two columns that act together: log_odds[first's labels, second's, classes], as in `Effect`.

    `strength` is the mean size of what their own effects leave unexplained.
    """

    names: tuple[str, str]
    labels: tuple[list[str], list[str]]
    log_odds: Floats
    strength: float


@dataclass(frozen=True, eq=False, repr=False)
class ModelEffects:
    """What `workflows.effects.Effects` offers, without the ways to show it."""

    classes: tuple[Label, ...]
    positive: Label | None
    importance: dict[str, float]
    columns: dict[str, Effect]
    pairs: list[Pair]
    words: dict[str, dict[Label, list[tuple[str, float]]]]


def importances(shapley: Shapley) -> Floats:
    """[used columns]: the mean size of a Shapley value, for typical rows' likeliest two classes."""
    model = shapley.model
    rows = shapley.typical.rows(min(_RANKING_ROWS, max(_RANKING_CELLS // len(model.plan.kinds), 8)))
    order = np.argsort(-model.log_probabilities(rows), axis=1)
    contrast = pair_contrast(len(model.classes), order[:, 0], order[:, :2][:, -1])
    return np.asarray(np.abs(shapley.of(rows, contrast).values).mean(axis=0))


class Trials:
    """Typical rows, in which some columns are set to one value after another."""

    def __init__(self, typical: Typical, dates: Collection[str], columns: int) -> None:
        """It is to try so many `columns`. `dates` names those that hold dates."""
        self._typical, self._dates, plan = typical, dates, typical.model.plan
        count = _TRIED_CELLS // (max(columns, 1) * _MOST_BINS * len(plan.kinds))
        self._rows = typical.rows(min(max(count, _FEWEST_ROWS), _MOST_ROWS))

    def effects(self, column: int) -> Iterator[Effect]:
        """The column's, and then those of its dates' parts. A text has none."""
        if not (spread := self._typical.of_column(column)):
            return
        effect, points = self._coarse(spread, _MOST_BINS, _MOST_LEVELS)
        found = self._mean_log_odds({column: points}, len(effect.shares) + 1)
        gap, own, parts = found[0], found[1:], list[Effect]()
        cycles = [a.part for a in self._typical.spreads if a.column == column and a.part]
        if cycles := [part for part in cycles if not isinstance(part.measure, int)]:
            own, parts = self._by_cycles(spread, effect, cycles)
        usual = (effect.shares @ own + effect.gap_share * gap) / (
            effect.shares.sum() + effect.gap_share
        )
        yield replace(effect, log_odds=own - usual, gap=gap - usual if effect.gap_share else None)
        yield from parts

    def pairs(self, ranked: Sequence[int]) -> list[Pair]:
        """The strongest, among the first few of these columns."""
        spreads = list(filter(None, map(self._typical.of_column, ranked)))[:_PAIR_COLUMNS]
        sides = [(each.column, *self._coarse(each, _PAIR_BINS, _PAIR_BINS)) for each in spreads]
        pairs = []
        for (j, first, a), (k, second, b) in combinations(sides, 2):
            if min(shape := (len(first.shares), len(second.shares))) < 2:
                continue
            rows, columns = 1 + np.indices(shape).reshape(2, -1)
            found = self._mean_log_odds({j: a[rows], k: b[columns]}, len(rows)).reshape(*shape, -1)
            p, q = (each.shares / each.shares.sum() for each in (first, second))
            found = found - np.einsum("a,b,abc->c", p, q, found)
            joint = found - np.tensordot(p, found, 1) - np.einsum("b,abc->ac", q, found)[:, None]
            strength = float(p @ np.abs(joint).max(axis=2) @ q)
            pairs.append(
                Pair((first.name, second.name), (first.labels, second.labels), found, strength)
            )
        strong = (pair for pair in pairs if pair.strength > _NOTABLE)
        return sorted(strong, key=lambda pair: -pair.strength)[:_MOST_PAIRS]

    def _coarse(self, spread: Spread, bins: int, levels: int) -> tuple[Effect, Column]:
        """An effect without its odds; and the points to try, after a gap."""
        name, shares = self._typical.model.plan.name_of(spread.column), spread.shares[1:]
        edges, points, used = None, spread.points, np.flatnonzero(shares)
        if isinstance(points, Strings):
            kept = used[np.argsort(-shares[used], kind="stable")[:levels]]
            values, own = np.array(points.levels, object)[kept], shares[kept]
        else:
            starts = used[:1]
            if len(used) > 1:
                cuts = quantile_edges(used.astype(float), shares[used], bins)
                starts = used[np.searchsorted(used, np.append(-1, cuts))]
            own, running = np.add.reduceat(shares, starts), np.cumsum(shares)
            kept = np.searchsorted(running, running[starts] - shares[starts] + own / 2)
            values = np.asarray(points[1:][kept])
            edges = None if spread.edges is None else tuple(spread.edges[k - 1] for k in starts[1:])
        is_date = holds_dates(points) or name in self._dates
        effect = Effect(
            name, values, edges, own, np.zeros(0), None, float(spread.shares[0]), is_date
        )
        return effect, points[np.append(0, kept + 1)]

    def _by_cycles(
        self, spread: Spread, effect: Effect, cycles: list[DatePart]
    ) -> tuple[Floats, list[Effect]]:
        """What many dates do, split among their place in time and their parts."""
        random, points = np.random.default_rng(0), np.asarray(spread.points)[1:]
        running = np.cumsum(spread.weights[1:])
        days = np.interp((np.arange(_DATES) + 0.5) / _DATES * running[-1], running, points)
        days = np.floor(days) - random.integers(7, size=_DATES) * (days > points[0] + 7)
        days -= random.random(_DATES) * any(part.measure == "hour" for part in cycles)
        found = self._mean_log_odds({spread.column: days}, _DATES)
        keys = [np.searchsorted(effect.edges or (), days)]
        keys += [part.of({part.column: days}).astype(int) for part in cycles]
        sizes = [np.bincount(keys[0], minlength=len(effect.shares)), *map(np.bincount, keys[1:])]
        means, rest = (
            [np.zeros((len(n), found.shape[1])) for n in sizes],
            found - found.mean(axis=0),
        )
        for _ in range(_SWEEPS):
            for key, size, mean in zip(keys[::-1], sizes[::-1], means[::-1]):
                np.add.at(step := np.zeros(mean.shape), key, rest / size[key, None])
                mean += step
                rest -= step[key]
        parts = []
        for part, size, mean in zip(cycles, sizes[1:], means[1:]):
            if size @ np.abs(mean).max(axis=1) > _NOTABLE * _DATES:
                seen = np.flatnonzero(size)
                names = np.array(list(map(part.in_words, seen.tolist())), object)
                real = self._typical.spreads[Aspect(part.column, part)]
                shares = np.array([real.shares[np.asarray(real.points) == k].sum() for k in seen])
                title = f"{effect.name}, {part.measure}"
                parts.append(Effect(title, names, None, shares, mean[seen]))
        return means[0] + found.mean(axis=0), parts

    def _mean_log_odds(self, given: Mapping[int, Column], count: int) -> Floats:
        """[count, classes], for so many values of the given columns."""
        which, row = np.divmod(np.arange(count * self._rows.n_rows), self._rows.n_rows)
        columns = [
            given[j][which] if j in given else self._rows.column(j)[row]
            for j in range(self._rows.n_columns)
        ]
        logs = self._typical.model.log_probabilities(Table(columns, len(row), self._rows.names))
        logs = np.where(np.isinf(logs), _LEAST_LOG, logs).reshape(count, -1, logs.shape[1])
        return _against_others(logs.mean(axis=1))


def telling_words(typical: Typical) -> dict[str, dict[Label, list[tuple[str, float]]]]:
    """For each text and class, words and their log-odds in a text of the usual length."""
    model, found = typical.model, {}
    for column in columns_of(model.plan.kinds, ["text"]):
        spread = typical.words[column, "words"]
        vocabulary, counts = spread.inputs.vocabulary, spread.counts
        odds = _against_others(word_scores(typical, column, vocabulary).T).T
        best = np.argsort(-odds * counts / (counts + _WORD_DOUBT), axis=1)[:, :_MOST_WORDS]
        found[model.plan.name_of(column)] = {
            label: [(vocabulary[k], float(own[k])) for k in ranked if own[k] > _NOTABLE]
            for label, own, ranked in zip(model.classes, odds, best)
        }
    return found


def _against_others(scores: Floats) -> Floats:
    """Each class's score on the last axis, less the mean of the others'."""
    count = scores.shape[-1]
    return np.asarray((count * scores - scores.sum(axis=-1, keepdims=True)) / max(count - 1, 1))
