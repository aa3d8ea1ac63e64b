"""What is frozen by the first fit: the columns, their kinds, and the factors that model them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import astuple

from minrisk.base import formatting
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import option, refusal
from minrisk.base.runtime.engine import job_of
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.meaning.encoder_files import Encoder
from minrisk.models.summaries.summary import Statistic, Summary

ModelName = Literal["auto", "naive", "tan", "lda", "qda", "scorecard"]
Transform = Literal["yeo-johnson"] | None
Direction = Literal["up", "down"]

# No number of a scorecard's scale may be this large.
_SCALE_LIMIT = 1e9
# Each batch pays for a summary of every column, so sparse batches are made this much longer.
_SPARSE_BATCH_FACTOR = 8
# Columns that are counted where they lie, with no copy, allow batches this many times as long.
_IN_PLACE_BATCH_FACTOR = 3


class Scale(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A card gives `points` at `odds` to 1 against its class, and `double` more at twice that.

    Without a `positive` class, that is the rarer one.
    """

    points: float = 600.0
    odds: float = 50.0
    double: float = 20.0
    positive: Label | None = None

    @classmethod
    def of(cls, given: Any, positive: Label | None) -> "Scale":
        """Return the scale for a user's three numbers, or the usual one for None."""
        try:
            points, odds, double = map(float, astuple(cls())[:3] if given is None else given)
        except (TypeError, ValueError):
            raise MinriskError(f"scale is {quote(given)}. Give three numbers.") from None
        return cls(points, odds, double, positive)

    def __post_init__(self) -> None:
        given = self.points, self.odds, self.double
        is_in_range = all(abs(value) < _SCALE_LIMIT for value in given)
        if not (is_in_range and self.odds > 0 and self.double >= 1):
            raise MinriskError(
                f"The scale is {listed(given)}. Give the points, the odds above 0 that get "
                "them, and the points that double the odds, at least 1: such as 600, 50 and 20."
            )


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The user's choices that shape a plan, which stores them. To change one takes a new fit.

    `monotone` refers to the second of two classes. With an `encoder`, the default model also weighs
    what each text means.
    """

    model: ModelName = "naive"
    transform: Transform = None
    seed: int = 0
    monotone: tuple[tuple[str | int, Direction], ...] = ()
    scale: Scale | None = None
    encoder: Encoder | None = None

    def check_classes(self, classes: tuple[Label, ...]) -> None:
        """Refuse any number of classes but two, for a scorecard or for monotone columns."""
        if (self.monotone or self.scale) and len(classes) != 2:
            raise refusal(
                "{what} needs exactly two classes, but the rows hold {classes}. Give rows of two.",
                what="A scorecard" if self.scale else option("monotone"),
                classes=classes,
            )


class Settings(msgspec.Struct, frozen=True):
    """The user's choices that turn counts into estimates, and can change without counting again.

    A model stores them beside its plan. `Options.settings` makes them, once the classes are known.
    """

    smoothing: Smoothing = Smoothing()
    priors: tuple[tuple[Label, float], ...] | None = None


class Plan(msgspec.Struct, frozen=True):
    """The columns, their kinds and their factors. Summaries made under equal plans can merge."""

    recipe: Recipe
    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    factors: tuple[Factor, ...]

    @property
    def used_columns(self) -> tuple[int, ...]:
        """The positions of the columns that are not ignored."""
        return tuple(column for column, kind in enumerate(self.kinds) if kind != IGNORE)

    @property
    def keys(self) -> Sequence[str | int]:
        """How users refer to the columns: by name, or by position if they have none."""
        return self.names or range(len(self.kinds))

    def name_of(self, column: int) -> str:
        """Return a column's name, or x0, x1 and so on if the columns have none."""
        return self.names[column] if self.names else f"x{column}"

    def listed_levels(self, column: int) -> set[str]:
        """Return the levels of a column that any factor names."""
        return {level for factor in self.factors for level in factor.listed_levels(column)}

    def width(self, table: Table) -> float:
        """Return how many cells the factors touch in each row of the table."""
        derived = sum(factor.derived_cells() for factor in self.factors)
        if not isinstance(table.cells, Sparse):
            return table.n_columns + derived
        dense = sum(len(factor.columns) for factor in self.factors if not factor.keeps_sparse)
        stored = table.size / max(table.n_rows, 1)
        return dense + derived + stored / _SPARSE_BATCH_FACTOR

    def summarise(self, table: Table, labels: Labels) -> Summary:
        """Return the sufficient statistics of the labelled rows.

        Each factor takes batches of its own size. They depend on the table alone and merge in
        order, so threads change no bit.
        """
        with job_of(table.n_rows * self.width(table)):
            statistics = tuple(self._statistic(factor, table, labels) for factor in self.factors)
        return Summary(labels.classes, labels.totals(), statistics)

    def _statistic(self, factor: Factor, table: Table, labels: Labels) -> Statistic:
        """Return one factor's statistic of the rows."""
        width = msgspec.structs.replace(self, factors=(factor,)).width(table)
        if table.is_by_column and factor.counts_in_place():
            width /= _IN_PLACE_BATCH_FACTOR
        batches = table.batches(width)
        parts = map_in_order(lambda rows: factor.summarise(table[rows], labels[rows]), batches)
        return reduce(lambda first, second: first.merge(second), parts)

    def empty_summary(self, classes: tuple[Label, ...]) -> Summary:
        """Return the summary of no rows, with room for these classes."""
        nothing = Table(np.zeros((0, len(self.kinds))), 0, self.names)
        return self.summarise(nothing, Labels(classes, np.zeros(0, np.int32))).tidy()

    def difference_from(self, other: "Plan") -> str | None:
        """Return in words the first thing that keeps two plans from being equal, if any does."""
        if self.recipe != other.recipe:
            return "they are different models, or have different options"
        if self.names != other.names or len(self.kinds) != len(other.kinds):
            return "their columns differ in number, name or order"
        for column, (ours, theirs) in enumerate(zip(self.kinds, other.kinds)):
            if ours != theirs:
                return (
                    f"column {quote(self.name_of(column))} is {ours} in one, {theirs} in the other"
                )
        return None if self == other else "each learnt its own bins, powers or weights"


class Privacy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What training found out about its table, by which updates keep rare values out alike.

    Attributes:
        few_valued: The columns that had at most 20 values.
        equal_rows_are_usual: Whether equal rows are different people, and not copies of one.
    """

    few_valued: tuple[int, ...]
    equal_rows_are_usual: bool = False


class RefitReason(msgspec.Struct, frozen=True, kw_only=True):
    """How a model has outgrown its plan: it was `planned` for fewer classes or rows than it has.

    >>> print(RefitReason(outgrown="rows", planned=50, counted=1200))
    it was planned on 50 of the 1,200 rows that it now has
    """

    outgrown: Literal["classes", "rows"]
    planned: float
    counted: float

    def __str__(self) -> str:
        preposition = "for" if self.outgrown == "classes" else "on"
        share = f"{formatting.count(self.planned)} of the {formatting.count(self.counted)}"
        return f"it was planned {preposition} {share} {self.outgrown} that it now has"


class Origin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What is remembered of the rows that the plan was learnt on.

    These are findings about the data, and none is a user's choice. Later rows do not change them.

    Attributes:
        rows, classes: The weight and the number of classes that the plan was learnt on.
        enough_rows: From how many rows on more would hardly have changed the plan.
        dates: The columns that held dates, if that was noted.
        zoned, local: Those of them that had times of day, with a time zone and without.
        privacy: How rare values are kept out, or None if the model keeps every value.
    """

    rows: float
    classes: int
    enough_rows: int = 0
    dates: tuple[int, ...] | None = None
    privacy: Privacy | None = None
    zoned: tuple[int, ...] = ()
    local: tuple[int, ...] = ()

    def refit_reason(self, rows: float, classes: int) -> RefitReason | None:
        """Return why a model of this many rows and classes needs a new plan, if it does."""
        if self.enough_rows and classes > self.classes:
            return RefitReason(outgrown="classes", planned=self.classes, counted=classes)
        if self.rows < self.enough_rows and rows > 2 * self.rows:
            return RefitReason(outgrown="rows", planned=self.rows, counted=rows)
        return None
