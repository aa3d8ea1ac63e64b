"""What a column does to the odds: the mean log-odds of typical rows that are given each value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from minrisk.base.arrays import Array, Floats, ratio, tally
from minrisk.data.tables.labels import Label
from minrisk.data.tables.table import Column, Strings, day_text
from minrisk.explaining.closed_forms import word_scores
from minrisk.explaining.shapley import Shapley, columns_behind, pair_contrast, rest_contrast
from minrisk.explaining.typical import Aspect, TypicalRows, measures_on
from minrisk.models.marginals import Marginal
from minrisk.models.terms import Axis
from minrisk.models.textbook.naive import columns_of
from minrisk.models.transforms.bins import Edges, bin_names, quantile_edges

_MOST_BINS, _MOST_LEVELS, _PAIR_BINS, _PAIR_COLUMNS, _MOST_PAIRS, _MOST_WORDS = 40, 50, 8, 6, 4, 12
_DATED_ROWS = 1200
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
        log_odds: [points, classes], of each class against the others, less that of a typical row.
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


class EffectFinder:
    """It sets some columns of typical rows to one value after another."""

    def __init__(self, shapley: Shapley, columns: int) -> None:
        """It is to try so many `columns`."""
        self._shapley, self._typical = shapley, shapley.typical
        count = _TRIED_CELLS // (max(columns, 1) * _MOST_BINS * len(shapley.model.plan.kinds))
        self._rows = self._typical.rows(min(max(count, _FEWEST_ROWS), _MOST_ROWS))

    def effects(self, column: int) -> Iterator[Effect]:
        """The column's, and then those of its dates' parts. A text has none."""
        if not (spread := self._typical.of_column(column)):
            return
        effect, points = self._coarse(spread, _MOST_BINS, _MOST_LEVELS)
        logs = self._log_probabilities({column: points}, len(effect.shares) + 1)
        found = _against_the_rest(logs).mean(axis=1)
        found -= np.average(found, axis=0, weights=np.append(effect.gap_share, effect.shares))
        gap = found[0] if effect.gap_share else None
        aspects = [each for each in self._typical.marginals if column in columns_behind(each)]
        if not any(each.part for each in aspects):
            yield replace(effect, log_odds=found[1:], gap=gap)
            return
        for aspect in (each for each in aspects if each.column == column):
            own = self._of_date(aspect)
            if not aspect.part:
                yield replace(own, gap=gap)
            elif own.shares @ np.abs(own.log_odds).max(axis=1) > _NOTABLE:
                yield own

    def _of_date(self, aspect: Aspect) -> Effect:
        """No date's part can be set by itself, so this is its mean Shapley value at each value."""
        spread, part, model = self._typical.marginals[aspect], aspect.part, self._shapley.model
        effect, random = self._coarse(spread, _MOST_BINS, 0)[0], np.random.default_rng(0)
        rows = self._typical.rows(_DATED_ROWS)
        days = np.floor(np.asarray(rows.column(aspect.column))) - random.integers(
            31, size=_DATED_ROWS
        )
        if part and isinstance(part.measure, int):
            apart = np.resize(effect.values, _DATED_ROWS)
            days = np.asarray(rows.column(part.measure)) + apart
            effect = replace(
                effect, name=f"{effect.name}, days since {model.plan.name_of(part.measure)}"
            )
        elif part:
            days += random.random(_DATED_ROWS) * (part.measure == "hour")
        else:
            days = np.resize(effect.values, _DATED_ROWS)
        rows = rows.with_column(aspect.column, days)
        x = np.asarray(measures_on(Axis(aspect.column, (), part=part), rows))
        cells = np.where(np.isnan(x), len(effect.values), np.searchsorted(effect.edges or (), x))
        scores, means = model.log_probabilities(rows).T, []
        for label in range(len(model.classes)):
            contrast = rest_contrast(scores, self._shapley.base(), label)[0]
            values = self._shapley.of(rows, contrast).aspects.get(aspect, np.zeros(len(x)))
            sums, counts = (tally(cells, each, len(effect.values) + 1) for each in (values, None))
            means.append(ratio(sums, counts)[:-1])
        effect = replace(effect, log_odds=np.column_stack(means), is_date=not part)
        if not part or isinstance(part.measure, int):
            return effect
        names = np.array([part.in_words(round(value)) for value in effect.values], object)
        return replace(effect, name=f"{effect.name}, {part.measure}", values=names, edges=None)

    def pairs(self, ranked: Sequence[int]) -> list[Pair]:
        """The strongest, among the first few of these columns."""
        spreads = list(filter(None, map(self._typical.of_column, ranked)))[:_PAIR_COLUMNS]
        sides = [(each.column, *self._coarse(each, _PAIR_BINS, _PAIR_BINS)) for each in spreads]
        pairs = []
        for (j, first, a), (k, second, b) in combinations(sides, 2):
            if min(shape := (len(first.shares), len(second.shares))) < 2:
                continue
            rows, columns = 1 + np.indices(shape).reshape(2, -1)
            logs = self._log_probabilities({j: a[rows], k: b[columns]}, len(rows))
            p, q = (each.shares / each.shares.sum() for each in (first, second))
            # The odds against several classes bend by themselves, so the scores tell what is joint.
            both = _against_the_rest(logs), _against_others(logs)
            means = (each.mean(axis=1).reshape(*shape, -1) for each in both)
            found, joint = (each - np.einsum("a,b,abc->c", p, q, each) for each in means)
            joint = joint - np.tensordot(p, joint, 1) - np.einsum("b,abc->ac", q, joint)[:, None]
            strength = float(p @ np.abs(joint).max(axis=2) @ q)
            pairs.append(
                Pair((first.name, second.name), (first.labels, second.labels), found, strength)
            )
        strong = (pair for pair in pairs if pair.strength > _NOTABLE)
        return sorted(strong, key=lambda pair: -pair.strength)[:_MOST_PAIRS]

    def _coarse(self, spread: Marginal, bins: int, levels: int) -> tuple[Effect, Column]:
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
        is_date = self._typical.is_date(spread.column)
        effect = Effect(
            name, values, edges, own, np.zeros(0), None, float(spread.shares[0]), is_date
        )
        return effect, points[np.append(0, kept + 1)]

    def _log_probabilities(self, given: Mapping[int, Column], count: int) -> Floats:
        """[count, rows, classes], for so many values of the given columns."""
        which, row = np.divmod(np.arange(count * self._rows.n_rows), self._rows.n_rows)
        rows = self._rows[row]
        for column, values in given.items():
            rows = rows.with_column(column, values[which])
        logs = self._typical.model.log_probabilities(rows)
        return np.where(np.isinf(logs), _LEAST_LOG, logs).reshape(count, -1, logs.shape[1])


def _against_the_rest(logs: Floats) -> Floats:
    """log(p / (1 - p)), also where the likeliest class's p rounds to 1."""
    is_top = np.arange(logs.shape[-1]) == logs.argmax(axis=-1, keepdims=True)
    others = np.where(is_top, -np.inf, logs)
    rest_of_top = np.logaddexp.reduce(others, axis=-1, keepdims=True)
    return np.asarray(logs - np.where(is_top, rest_of_top, np.log1p(-np.exp(others))))


def telling_words(typical: TypicalRows) -> dict[str, dict[Label, list[tuple[str, float]]]]:
    """For each text and class, words and their log-odds in a text of the usual length."""
    model, found = typical.model, {}
    for column in columns_of(model.plan.kinds, ["text"]):
        vocabulary, counts = typical.words[column, "words"].spelt_out()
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
