"""The test design as one value, and how it marks the rows of a table or of a stream's part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from minrisk.base.notices import Notice
from minrisk.data.history.recipe import HistoryRecipe
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.relations import times_in
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.table import Table
from minrisk.predictor.design.row_keys import RowKey
from minrisk.predictor.design.row_samples import originals

Reason = Literal["declared", "entity", "shared value", "near copies", "copies"]

IDENTIFIES_ENTITY = "identifies each row's entity"
"""The reason why a column of entities is left out of the features."""


@dataclass(frozen=True, eq=False)
class RowGroups:
    """Why some rows belong together.

    Attributes:
        reason: "declared" by the user; a column that names an "entity", such as a customer; a
            "shared value" of a column, where only the labels show that it matters; "near copies";
            or exact "copies".
        columns: The columns in which the rows of a group are alike.
        key: Gives each row's group. It is None for a declared column, which the reader handles.
    """

    reason: Reason
    columns: tuple[str, ...]
    key: RowKey | None = None


@dataclass(frozen=True)
class TimeOrder:
    """The column that orders the rows in time.

    Attributes:
        dated: Whether the times are days since 1970, rather than plain numbers.
        declared: Whether the user named the column. The reader then attaches the times.
        drifts: Whether the rows were found to change over time.
        horizon: How long a label takes to be known.
    """

    column: str
    dated: bool
    declared: bool
    drifts: bool = False
    horizon: LabelHorizon | None = None


@dataclass(frozen=True)
class Backtest:
    """The cut-offs of an event log that a test learns from and tests at, as days since 1970.

    The log's `n_events` events of `n_entities` entities became a table of `n_rows` rows.
    """

    recipe: HistoryRecipe
    learnt: tuple[int, ...]
    tested: tuple[int, ...]
    n_events: int
    n_entities: int
    n_rows: int


@dataclass(frozen=True, eq=False)
class Oversampling:
    """Some classes were inflated by copying their rows, which new rows will not be.

    `rows_per_original` has the mean number of rows for each original, in those classes.
    """

    key: RowKey
    rows_per_original: Mapping[Label, float]

    def without_copies(self, table: Table, labels: Labels) -> tuple[Table, Labels]:
        """Return the first row of each original. This needs the whole table."""
        oversampled = [labels.classes.index(label) for label in self.rows_per_original]
        is_kept = ~np.isin(labels.codes, oversampled)
        is_kept[originals(self.key(table, 0), labels)] = True
        kept = np.flatnonzero(is_kept)
        return table[kept], labels[kept]

    def weighted_back(self, labels: Labels) -> Labels:
        """Return labels in which each class weighs as much as its originals. This suits a part."""
        factors = np.array([1 / self.rows_per_original.get(each, 1.0) for each in labels.classes])
        return replace(labels, given_weights=labels.weights * factors[labels.codes])


@dataclass(frozen=True, eq=False)
class Design:
    """How the rows are related. The test, its intervals, a promise and the model all follow it.

    With no field set, the rows are independent, and the test shuffles them.

    Attributes:
        together: Which rows stay on one side of every split.
        time: The column by which the later rows are tested.
        oversampling: The classes whose copied rows count once.
        weak_drift_column: A column of times by which the rows may drift, though too little to be
            sure. The test does not go by it, but a promise allows for it.
        copies_span_times: Whether exact copies of a row occur at different times, so that a test
            by time alone would split them.
        backtest: For the table of an event log, which of its times are tested.
    """

    together: RowGroups | None = None
    time: TimeOrder | None = None
    oversampling: Oversampling | None = None
    weak_drift_column: str | None = None
    copies_span_times: bool = False
    backtest: Backtest | None = None

    @property
    def may_drift(self) -> bool:
        """Return whether a promise must allow for the rows to change."""
        return self.time.drifts if self.time else self.weak_drift_column is not None

    @property
    def time_column(self) -> str | None:
        """Return the column whose times the labels carry."""
        return self.time.column if self.time else self.weak_drift_column

    @property
    def tests_new_groups(self) -> bool:
        """Return whether no group is both learnt and tested.

        A test by time is of the future of the same entities, unless the user declared the groups.
        No row is tested whose exact copy was learnt.
        """
        if self.together is None:
            return False
        return self.time is None or self.together.reason == "declared" or self.copies_span_times

    @property
    def group_column(self) -> str | None:
        """Return the one column whose values are the groups, if there is one."""
        if self.together is None or self.together.reason in ("near copies", "copies"):
            return None
        return self.together.columns[0]

    def marked(self, table: Table, labels: Labels, first_row: int = 0) -> Labels:
        """Return the labels with the groups and times that were found.

        `first_row` is the position of the table's first row, if it is a part of a larger one.
        """
        if self.together and self.together.key:
            labels = replace(labels, groups=self.together.key(table, first_row))
        if self.time_column and not (self.time and self.time.declared):
            labels = replace(labels, times=times_in(table.named(self.time_column)))
        return labels

    def notices(self) -> Iterator[Notice]:
        """Yield a notice for each thing that was found, and that the user did not declare."""
        if self.backtest:
            return
        if self.oversampling:
            yield Notice("oversampled", classes=tuple(self.oversampling.rows_per_original))
        tests_known_groups = not self.tests_new_groups
        match self.together:
            case RowGroups(reason="entity" | "shared value", columns=columns):
                yield Notice("repeated-entity", *columns, tests_known_groups=tests_known_groups)
            case RowGroups(reason="near copies", columns=columns):
                yield Notice("near-copies", *columns, tests_known_groups=tests_known_groups)
            case RowGroups(reason="copies") if not self.oversampling:
                yield Notice("exact-copies")
        if self.time and self.time.drifts and not self.time.declared:
            yield Notice("later-rows-worse", self.time.column)

    def left_out(self, kinds: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
        """Return the columns that the design takes from the features, each with its reason.

        A kind that the user has `given` keeps a column in.
        """
        reasons = {}
        reason = self.together.reason if self.together else None
        # A shared value may be a category, such as a shop. It stays a feature, except in a test by
        # time, where it would carry an entity's earlier labels forward.
        carries_labels = (
            reason == "shared value" and self.time and self.time.column != self.group_column
        )
        if self.group_column and (reason == "entity" or carries_labels):
            reasons[self.group_column] = IDENTIFIES_ENTITY
        if self.time and kinds.get(self.time.column) == "categorical":
            reasons[self.time.column] = "each later period would be new"
        return {
            column: words
            for column, words in reasons.items()
            if column not in given and kinds[column] != IGNORE
        }
