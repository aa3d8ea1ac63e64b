"""The strongest Shapley values of each row, as sentences in the user's own names and values."""

import math

import numpy as np
import polars as pl

from minrisk.base import formatting
from minrisk.base.arrays import Array, Floats, Integers
from minrisk.data.reading.values.gaps import stripped
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.explaining.shapley import ShapleyCalculator, pair_contrast
from minrisk.explaining.subjects import Subjects
from minrisk.explaining.typical import Player, TypicalRows, numbers_for
from minrisk.models.marginals import Marginal
from minrisk.models.model import FittedModel
from minrisk.models.transforms.coding import Derived, NumberPair
from minrisk.models.unseen import is_unknown_level

# A value that moves the odds by under 5% is not given as a reason.
_NEGLIGIBLE = math.log(1.05)
# A factor on the odds has no decimal from the first of these on, and no figure above the second.
_WHOLE_FACTORS = 10
_LARGEST_FACTOR = 1000
# A text's reason names at most this many words. Each must have this share of the reason's log-odds,
# or else log-odds of its own that surely tell.
_MOST_WORDS = 3
_LEAST_WORD_SHARE = 0.15
_SURELY_TELLING = 0.2
# A number is average between these quantiles of the training rows, and else low or high.
_AVERAGE_QUANTILES = (0.4, 0.6)
_NUMBER_REMARKS = ("low", "average", "high")
_DATE_REMARKS = ("early", "", "late")


def reason_columns(
    shapley: ShapleyCalculator,
    table: Table,
    cells: pl.DataFrame,
    sides: tuple[Integers, Integers],
    count: int,
    subjects: Subjects,
) -> list[pl.Series]:
    """Return `count` columns of sentences, named `reason_1` and so on.

    What speaks most for the first of a row's two classes comes first, and then what speaks most
    against it. A row that has no more reasons has null.

    Args:
        shapley: The calculator of the model's Shapley values.
        table: The rows as the model reads them.
        cells: The same rows as the user wrote them.
        sides: The positions [rows] of each row's first class, and of its second.
        count: The number of reasons for each row.
        subjects: The features of an event log that share a reason.
    """
    model = shapley.model
    first, second = sides
    explained = shapley.of(table, pair_contrast(len(model.classes), first, second))
    pooled = subjects.pooled(explained.values)
    ranked = reason_order(pooled)[:, :count]
    ranked_values = np.take_along_axis(pooled, ranked, axis=1)

    # The sentences are made a column at a time, and then put in their places. The first is null.
    sentences = [pl.Series([None], dtype=pl.String)]
    sentence_at = np.zeros((count, table.n_rows), np.int64)
    for position in np.unique(ranked).tolist():
        column = model.plan.used_columns[position]
        name = model.plan.name_of(column)
        rows, ranks = np.nonzero((ranked == position) & (np.abs(ranked_values) >= _NEGLIGIBLE))
        values = ranked_values[rows, ranks]
        winners = np.where(values > 0, first[rows], second[rows])
        losers = np.where(values > 0, second[rows], first[rows])
        if model.plan.kinds[column] == "text":
            of_meaning = explained.by_player.get(Player(column, by_meaning=True))
            meaning_shares = (
                np.zeros(len(rows)) if of_meaning is None else of_meaning[rows] / values
            )
            facts = _text_facts(
                shapley, table[rows], column, winners, losers, values, meaning_shares
            )
        else:
            support = {
                player: np.sign(values) * of_player[rows]
                for player, of_player in explained.by_player.items()
                if column in player.columns
            }
            remarks = _remarks(shapley.typical, table[rows], column, support)
            written = _as_written(cells[name][rows], table.column(column)[rows])
            meaning = subjects.missing_meanings.get(name)
            missing = f"missing ({meaning})" if meaning else "missing"
            facts = ("= " + written + remarks).fill_null(missing)
        if subjects.is_pooled(position):
            facts += ", with related features"
        sentence_at[ranks, rows] = sum(map(len, sentences)) + np.arange(len(rows))
        sentences.append(f"{name} " + facts + ": " + _odds_in_words(model, values, winners, losers))

    all_sentences = pl.concat(sentences)
    return [
        all_sentences.gather(places).alias(f"reason_{rank}")
        for rank, places in enumerate(sentence_at, 1)
    ]


def reason_order(values: Floats) -> Integers:
    """Return the positions of Shapley values [..., columns] in the order of their reasons."""
    sizes = np.abs(values)
    return np.lexsort((-sizes, values < 0, sizes < _NEGLIGIBLE))


def _as_written(cells: pl.Series, values: Column) -> pl.Series:
    """Return a column's cells much as they were written, and null where the model saw a gap."""
    is_gap = values.codes < 0 if isinstance(values, Strings) else np.isnan(values)
    if cells.dtype == pl.Duration:
        text = cells.dt.to_string("polars")
    elif cells.dtype == pl.Datetime:
        text = cells.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")
    elif cells.dtype.is_float():
        text = cells.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0")
    else:
        text = stripped(cells.cast(pl.String, strict=False))
    return text.set(pl.Series(is_gap), None)


def _remarks(
    typical: TypicalRows, rows: Table, column: int, support: dict[Player, Floats]
) -> pl.Series:
    """Return a remark on each row's value, such as " (high)" or " (Saturday)", or else "".

    It is on the column's player that gives the most `support` [rows] to the reason. A ratio or
    difference that gives enough for a reason is named too. A level that the model does not know
    is called unknown.
    """
    remarks = np.full(rows.n_rows, "", object)
    leader = np.argmax(list(support.values()), axis=0) if support else np.zeros(rows.n_rows)
    for number, player in enumerate(support):
        marginal = typical.marginals[player]
        if player == Player(column):
            marginal = typical.of_column(column) or marginal
        if isinstance(marginal.points, Strings):
            continue
        led = np.flatnonzero(leader == number)
        x = numbers_for(player, rows[led])
        is_filled = ~np.isnan(x)
        if player.part:
            remarks[led[is_filled]] = [
                _part_in_words(typical.model, column, player.part, value)
                for value in x[is_filled].tolist()
            ]
        elif np.count_nonzero(marginal.shares[1:]) > 2:
            words = np.array(_DATE_REMARKS if typical.is_date(column) else _NUMBER_REMARKS, object)
            quantiles = _quantiles_of(x[is_filled], marginal)
            remarks[led[is_filled]] = words[np.searchsorted(_AVERAGE_QUANTILES, quantiles)]
    _add_number_pairs(remarks, typical.model, rows, support, leader)
    remarks[is_unknown_level(typical.model, rows, column)] = "unknown"
    return pl.Series([f" ({remark})" if remark else "" for remark in remarks], dtype=pl.String)


def _add_number_pairs(
    remarks: Array, model: FittedModel, rows: Table, support: dict[Player, Floats], leader: Array
) -> None:
    """Add the strongest ratio or difference to each remark whose `leader` is another player."""
    is_pair = np.array([isinstance(player.part, NumberPair) for player in support])
    if not is_pair.any():
        return
    of_pairs = np.where(is_pair[:, None], list(support.values()), -np.inf)
    is_unnamed = ~is_pair[leader] & (of_pairs.max(axis=0) >= _NEGLIGIBLE)
    for number, player in enumerate(support):
        named = np.flatnonzero(is_unnamed & (of_pairs.argmax(axis=0) == number))
        if not isinstance(player.part, NumberPair):
            continue
        for row, value in zip(named, numbers_for(player, rows[named]).tolist()):
            if not math.isnan(value):
                pair = _part_in_words(model, player.column, player.part, value)
                remarks[row] = f"{remarks[row]}, {pair}" if remarks[row] else pair


def _quantiles_of(x: Floats, marginal: Marginal) -> Array:
    """Return where each number stands among the training rows: the mid-rank of its bin, 0 to 1."""
    points = np.asarray(marginal.points)[1:]
    shares = marginal.shares[1:]
    cuts = (points[:-1] + points[1:]) / 2 if marginal.edges is None else marginal.edges
    mid_ranks = (np.cumsum(shares) - shares / 2) / shares.sum()
    return np.asarray(mid_ranks[np.searchsorted(cuts, x)])


def pair_formula(model: FittedModel, pair: NumberPair) -> str:
    """Return a ratio or a difference of two columns as a formula, such as "debt / pay"."""
    sign = "/" if pair.operation == "ratio" else "-"
    return f" {sign} ".join(map(model.plan.name_of, pair.columns))


def _part_in_words(model: FittedModel, column: int, part: Derived, value: float) -> str:
    """Return a derived number in words: "Saturday", "3 days after start" or "debt / pay = 2"."""
    if isinstance(part, NumberPair):
        return f"{pair_formula(model, part)} = {formatting.number(value, 4)}"
    if not isinstance(part.measure, int):
        return part.in_words(int(value))
    other = part.measure if column == part.column else part.column
    days_after = value if column == part.column else -value
    side = "before" if days_after < 0 else "after"
    return f"{formatting.days(abs(days_after))} {side} {model.plan.name_of(other)}"


def _text_facts(
    shapley: ShapleyCalculator,
    rows: Table,
    column: int,
    winners: Integers,
    losers: Integers,
    values: Floats,
    meaning_shares: Floats,
) -> pl.Series:
    """Return for each text the words that speak most for its winning class, as "has 'late'".

    Its meaning is named too, where that gives as large a share of the value as a word must.
    """
    words, vocabulary = words_of(rows, column)
    scores = shapley.word_scores(column, vocabulary)
    facts = []
    for row, value in enumerate(values):
        present = np.unique(words.columns[words.starts[row] : words.starts[row + 1]])
        log_odds = scores[winners[row], present] - scores[losers[row], present]
        # Where the cause is what a text lacks, its other words are not to blame.
        least = min(max(_NEGLIGIBLE, _LEAST_WORD_SHARE * abs(value)), _SURELY_TELLING)
        strongest = np.argsort(-log_odds)[:_MOST_WORDS]
        quoted = [f"'{vocabulary[present[k]]}'" for k in strongest if log_odds[k] > least]
        named_words = ", ".join(quoted)
        if len(present) and meaning_shares[row] >= _LEAST_WORD_SHARE:
            facts.append(f"by its meaning and {named_words}" if quoted else "by its meaning")
        else:
            facts.append(f"has {named_words or 'no telling word'}")
    return pl.Series(facts, dtype=pl.String)


def _odds_in_words(
    model: FittedModel, values: Floats, winners: Integers, losers: Integers
) -> pl.Series:
    """Return each Shapley value in words, such as "2.4 times the odds of bad"."""
    labels = pl.Series([f"{label}" for label in model.classes])
    words = _factor_texts(np.abs(values)) + " times the odds of " + labels.gather(winners)
    if len(model.classes) > 2:
        words += " against " + labels.gather(losers)
    return words


def _factor_texts(log_odds: Floats) -> pl.Series:
    """Return each factor on the odds as text. Rows are many, so each distinct one is made once."""
    factors = np.exp(np.minimum(log_odds, math.log(2 * _LARGEST_FACTOR)))
    rounded = np.where(factors < _WHOLE_FACTORS, factors.round(1), factors.round())
    rounded[factors > _LARGEST_FACTOR] = np.inf
    distinct, positions = np.unique(rounded, return_inverse=True)
    texts = []
    for factor in distinct.tolist():
        if factor > _LARGEST_FACTOR:
            texts.append(f"over {_LARGEST_FACTOR:,}")
        else:
            texts.append(formatting.figure(factor, decimals=1 if factor < _WHOLE_FACTORS else 0))
    return pl.Series(texts, dtype=pl.String).gather(positions)
