"""What a model makes of each column: the result of `Predictor.effects`, with its plots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import polars as pl

from minrisk.base import formatting
from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import GAP
from minrisk.data.tables.table import day_text
from minrisk.models.transforms.bins import Edges, bin_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TellingWords: TypeAlias = dict[Label, list[tuple[str, float]]]
"""For each class, the words of one text column that speak most for it, with their log-odds."""


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """One column's effect, or that of a part of its dates.

    Attributes:
        name: The column's, followed by the part if it is one.
        values: [points] numbers, days since 1970 if `is_date`, or the commonest levels.
        edges: The cuts between the numbers, where each stands for a bin.
        shares: [points], of the training rows.
        log_odds: [points, classes], of each class against the others, less that of a typical row.
            It is the mean Shapley value of the training rows that have the value.
        gap: [classes], the same for a missing value; None if training had none.
        gap_share: Of the training rows.
        rates: [points, classes], each class's observed share of the training rows that have the
            value. It is NaN for under three rows, and None if the model file holds no rates.
        gap_rates: [classes], the same for a missing value.
        n_left_out: How many rarer levels the model knows besides.
    """

    name: str
    values: Array
    edges: Edges | None
    shares: Floats
    log_odds: Floats
    gap: Floats | None = None
    gap_share: float = 0.0
    is_date: bool = False
    rates: Floats | None = None
    gap_rates: Floats | None = None
    n_left_out: int = 0

    @property
    def labels(self) -> list[str]:
        """Each point in words."""
        return point_labels(self.values, self.edges, is_date=self.is_date)

    def __repr__(self) -> str:
        return f"<Effect of {self.name} at {len(self.values)} values>"


@dataclass(frozen=True, eq=False)
class Pair:
    """Two columns that act together.

    Attributes:
        names: The two columns.
        labels: Each one's points in words.
        log_odds: [first's points, second's points, classes], as in `Effect`.
        strength: The mean size of the interaction, which their own effects leave unexplained.
    """

    names: tuple[str, str]
    labels: tuple[list[str], list[str]]
    log_odds: Floats
    strength: float


@dataclass(frozen=True)
class Overlap:
    """Two columns, by their `names`, that say much the same. The `association` is from 0 to 1."""

    names: tuple[str, str]
    association: float


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """What a model makes of each column, against typical training rows. It holds no row.

    Attributes:
        classes: In the order of each last axis.
        positive: The class whose odds are drawn; None for several at once.
        importance: Each column's mean absolute Shapley value, the largest first.
        columns: Each `Effect` by its name, in that order.
        pairs: The strongest pairs, with their `names`, `labels`, `log_odds` and `strength`.
        words: For each text column and class, its telling words with their log-odds.
        overlaps: The pairs of columns that carry much the same information, with their `names`
            and their `association`, from 0 to 1.
        is_of_real_rows: Whether the effects hold for real rows. If not, they are those of typical
            rows, in which each column is drawn by itself.
    """

    classes: tuple[Label, ...]
    positive: Label | None
    importance: dict[str, float]
    columns: dict[str, Effect]
    pairs: list[Pair]
    words: dict[str, TellingWords]
    overlaps: list[Overlap]
    is_of_real_rows: bool

    def to_frame(self) -> pl.DataFrame:
        """Return the `share`, `log_odds` and `rate` of each `column`, `value` and `class`."""
        rows = []
        for name, effect in self.columns.items():
            rates = np.full(effect.log_odds.shape, np.nan) if effect.rates is None else effect.rates
            points = list(zip(effect.labels, effect.shares, effect.log_odds, rates))
            if effect.gap is not None:
                no_rates = np.full(len(self.classes), np.nan)
                gap_rates = no_rates if effect.gap_rates is None else effect.gap_rates
                points.append((GAP, effect.gap_share, effect.gap, gap_rates))
            for value, share, by_class, rate_by_class in points:
                for label, log_odds, rate in zip(self.classes, by_class, rate_by_class):
                    rows.append((name, value, label, share, log_odds, rate))
        names = ["column", "value", "class", "share", "log_odds", "rate"]
        return pl.DataFrame(rows, names, orient="row").with_columns(pl.col("rate").fill_nan(None))

    def plot(self, column: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw a column's effect, or without one the importances, on Matplotlib axes."""
        from minrisk.output.report.model_plots import draw_effect, draw_importance, draw_words

        if column is None:
            return draw_importance(self.importance, ax)
        if column in self.words:
            return draw_words(self.words[column], ax)
        if column not in self.columns:
            raise MinriskError(
                f"There is no column {quote(column)}. {suggest(column, self.importance)}"
            )
        return draw_effect(self.columns[column], self.classes, self.positive, ax)

    def __repr__(self) -> str:
        return f"<Effects of {len(self.importance):,} columns: {listed(self.importance, 5)}>"


def point_labels(values: Array, edges: Edges | None, *, is_date: bool) -> list[str]:
    """Return each point in words: a level, the bin that it stands for, a date, or a number."""
    if values.dtype == object:
        return list(values)
    are_consecutive_integers = (np.diff(values) == 1).all() and not (values % 1).any()
    if edges is not None and (is_date or not are_consecutive_integers):
        return bin_names(edges, is_date, digits=formatting.ROUGH_DIGITS)
    if is_date:
        return [day_text(round(day)) for day in values.tolist()]
    return [formatting.number(value) for value in values.tolist()]
