"""The strongest evidence for each row, in the user's own column names and values."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.table import Strings, Table
from minrisk.explaining.closed_forms import word_scores
from minrisk.explaining.shapley import Shapley, columns_behind, pair_contrast
from minrisk.explaining.typical import Aspect, TypicalRows, measures_on
from minrisk.models.model import Model
from minrisk.models.terms import Axis
from minrisk.models.transforms.calendar import DatePart

_NEGLIGIBLE = math.log(1.05)
_MOST_WORDS, _WORD_SHARE, _SURELY_TELLING = (
    3,
    0.15,
    0.2,
)  # words, a share of the reason, and log-odds
_MIDDLE_RANKS = 0.4, 0.6  # among the training rows
_OF_NUMBERS, _OF_DATES = (" (low)", " (average)", " (high)"), (" (early)", "", " (late)")


def reasons(
    shapley: Shapley,
    table: Table,
    sides: tuple[Integers, Integers],
    count: int,
    cells: Callable[[int, Integers], pl.Series],
) -> list[pl.Series]:
    """`count` columns of sentences: what speaks most for the first of each row's two classes,
    and then what speaks most against it.

    `cells(column, rows)` gives values as the user wrote them, and null for a gap.
    """
    model, classes = shapley.model, shapley.model.classes
    found = shapley.of(table, pair_contrast(len(classes), *sides))
    sizes = np.abs(found.values)
    places = np.lexsort((-sizes, found.values < 0, sizes < _NEGLIGIBLE))[:, :count]
    margins = np.take_along_axis(found.values, places, axis=1)
    labels, texts = (
        pl.Series([f"{label}" for label in classes]),
        [pl.Series([None], dtype=pl.String)],
    )
    sentences = np.zeros((count, table.n_rows), np.int64)  # places among the texts
    for place in np.unique(places).tolist():
        rows, ranks = np.nonzero((places == place) & (np.abs(margins) >= _NEGLIGIBLE))
        column, own = model.plan.used_columns[place], margins[rows, ranks]
        winners, losers = (np.where(own > 0, a[rows], b[rows]) for a, b in (sides, sides[::-1]))
        if model.plan.kinds[column] == "text":
            words = _telling_words(
                shapley.typical, table[rows], column, (winners, losers), np.abs(own)
            )
            values = pl.Series(words, dtype=pl.String)
        else:
            pulls = {
                aspect: np.sign(own) * each[rows]
                for aspect, each in found.aspects.items()
                if column in columns_behind(aspect)
            }
            remarks = _remarks(shapley.typical, table[rows], column, pulls)
            shown = cells(column, rows)
            values = ("= " + shown + pl.Series(remarks.tolist(), dtype=pl.String)).fill_null(
                "missing"
            )
        ending = " times the odds of " + labels.gather(winners)
        if len(classes) > 2:
            ending += " against " + labels.gather(losers)
        start = f"{model.plan.name_of(column)} " + values
        sentences[ranks, rows] = np.arange(len(rows)) + sum(map(len, texts))
        texts.append(start + ": " + _times(np.abs(own)) + ending)
    return list(map(pl.concat(texts).gather, sentences))


def _remarks(typical: TypicalRows, rows: Table, column: int, pulls: dict[Aspect, Floats]) -> Array:
    """For each row, what the aspect that pulls hardest makes of its value."""
    remarks = np.full(rows.n_rows, "", object)
    strongest = np.argmax(list(pulls.values()), axis=0) if pulls else remarks
    for number, aspect in enumerate(pulls):
        spread, own = typical.marginals[aspect], np.flatnonzero(strongest == number)
        spread = (aspect == Aspect(column) and typical.of_column(column)) or spread
        if isinstance(points := spread.points, Strings):
            continue
        x = np.asarray(measures_on(Axis(aspect.column, (), part=aspect.part), rows[own]))
        own, x = own[~np.isnan(x)], x[~np.isnan(x)]
        if aspect.part:
            words = [
                _part_in_words(typical.model, column, aspect.part, each) for each in x.tolist()
            ]
            remarks[own] = [f" ({each})" for each in words]
        elif np.count_nonzero(shares := spread.shares[1:]) > 2:
            marks = (points[1:-1] + points[2:]) / 2 if spread.edges is None else spread.edges
            ranks = ((np.cumsum(shares) - shares / 2) / shares.sum())[np.searchsorted(marks, x)]
            names = np.array(_OF_DATES if typical.is_date(column) else _OF_NUMBERS, object)
            remarks[own] = names[np.searchsorted(_MIDDLE_RANKS, ranks)]
    return remarks


def _part_in_words(model: Model, column: int, part: DatePart, value: float) -> str:
    if not isinstance(part.measure, int):
        return part.in_words(int(value))
    other, days = (part.measure, value) if column == part.column else (part.column, -value)
    return f"{abs(days):.4g} days {'before' if days < 0 else 'after'} {model.plan.name_of(other)}"


def _telling_words(
    typical: TypicalRows, rows: Table, column: int, sides: tuple[Integers, Integers], sizes: Floats
) -> list[str]:
    (words, vocabulary), found = words_of(rows, column), []
    by_word = word_scores(typical, column, vocabulary)
    for start, stop, winner, loser, size in zip(words.starts, words.starts[1:], *sides, sizes):
        ids = np.unique(words.columns[start:stop])
        margins = by_word[winner, ids] - by_word[loser, ids]
        # Where the cause is what a text lacks, its other words are not to blame.
        least = min(max(_NEGLIGIBLE, _WORD_SHARE * size), _SURELY_TELLING)
        best = (
            vocabulary[ids[k]] for k in np.argsort(-margins)[:_MOST_WORDS] if margins[k] > least
        )
        found.append("has " + (", ".join(f"'{word}'" for word in best) or "no telling word"))
    return found


def _times(log_odds: Floats) -> pl.Series:
    odds = np.exp(np.minimum(log_odds, 7))
    rounded = np.where(odds < 10, odds.round(1), np.where(odds > 1000, np.inf, odds.round()))
    distinct, at = np.unique(rounded, return_inverse=True)
    words = [f"{x:.1f}" if x < 10 else f"{x:,.0f}".replace("inf", "over 1,000") for x in distinct]
    return pl.Series(words, dtype=pl.String).gather(at)
