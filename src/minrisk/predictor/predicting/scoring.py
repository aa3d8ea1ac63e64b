"""Open new rows for a model, check them against training, and compute their probabilities."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from minrisk.base.arrays import Floats, Integers, PriorsLike
from minrisk.base.messages import refusal
from minrisk.base.notices import NoticeTally, Notify
from minrisk.base.runtime.threads import map_job
from minrisk.data.reading.cells import Cells, Part, no_rows
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Carried
from minrisk.data.reading.rules import ModelColumns, open_for_model
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Table
from minrisk.decisions.costs import row_amounts
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.given_costs import given_priors
from minrisk.decisions.rule import apply_rule
from minrisk.evaluation.few_labels.sample_file import weighted_sample
from minrisk.evaluation.few_labels.sample_sheet import (
    WEIGHT,
    is_label_sheet,
    refuse_sample,
)
from minrisk.models.unseen import Unseen
from minrisk.predictor.monitoring.drift import GrossChanges
from minrisk.predictor.monitoring.other_units import SizesRead, UnitCheck, size_histograms
from minrisk.predictor.predictor import Predictor


def checked_priors(predictor: Predictor, priors: PriorsLike | None) -> PriorsLike | None:
    """Return the priors that were given for new rows, or refuse them beside a threshold."""
    if priors is not None and predictor.cutoff:
        raise refusal(
            "The model's threshold was set for training's class mix. Leave {--prior} out."
        )
    checked: PriorsLike | None = given_priors(priors, predictor.classes)
    return checked


def open_as_given(
    predictor: Predictor, data: object, dialect: Dialect, notify: Notify, *, every_row: bool
) -> tuple[Cells, dict[str, str]]:
    """Do the first step of `open_rows`, which treats a sample to label like any other table."""
    wanted = predictor.model_columns
    return open_for_model(
        data, dialect, notify, wanted, predictor.target, predictor.reading, every_row=every_row
    )


def open_rows(
    predictor: Predictor,
    data: object,
    dialect: Dialect,
    notify: Notify,
    *,
    every_row: bool,
    target: str | None = None,
) -> tuple[Cells, ModelColumns, dict[str, str]]:
    """Open new rows under the model's reading rules.

    Return the cells under the model's column names, the columns that the model reads, and the
    data's own name for each column that was renamed.

    With `every_row`, each row is to get its own result. Otherwise the rows are to be learnt or
    evaluated as a whole, so a sample to label is refused unless the model was trained on one. The
    sample's weights are then worked out from the column `target`, or from training's target.
    """
    wanted = predictor.model_columns
    cells, own_names = open_as_given(predictor, data, dialect, notify, every_row=every_row)
    if every_row:
        return cells, wanted, own_names
    if predictor.reading is None or predictor.reading.weight != WEIGHT:
        refuse_sample(cells.columns, cells.name)
    elif is_label_sheet(cells.columns):
        find = spelling_matcher({name: name for name in cells.columns})
        labels = target or predictor.target
        cells = weighted_sample(cells, find(labels) if labels else None, may_be_blank=True)
    return cells, wanted, own_names


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredPart:
    """One part of the data, read and scored by one thread.

    Attributes:
        cells: The cells as they were written.
        table: The values as the model takes them.
        posterior: The probabilities, with shape [rows, classes].
        file: The position of the part's file among the table's.
        read: How large each column's numbers are, and the notices of reading the part.
    """

    cells: pl.DataFrame
    table: Table
    posterior: Floats
    reader: ValueReader
    file: int
    read: SizesRead


@dataclass(eq=False)
class Scoring:
    """A model's probabilities for an open table, with all the checks that new rows get.

    Attributes:
        kept: Further columns whose cells must stay as they were written.
    """

    predictor: Predictor
    cells: Cells
    notify: Notify
    accept_units: bool
    priors: PriorsLike | None = None
    kept: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.wanted = self.predictor.model_columns
        self.units = UnitCheck(self.predictor, self.cells, accepts=self.accept_units)
        self.unseen_levels = Unseen(self.predictor.model)
        cumulative = self.predictor.cumulative_features
        steady = [each for each in self.predictor.references if each.name not in cumulative]
        self.gross_changes = GrossChanges(steady)

    def parts(self) -> Iterator[ScoredPart]:
        """Yield the parts that have rows, in their order, and then check them as a whole."""
        by_file: dict[int, SizesRead] = defaultdict(SizesRead)
        n_cells = self.cells.rows * len(self.cells.columns)
        for part in filter(None, map_job(self._score, self.cells.parts, n_cells)):
            by_file[part.file] = by_file[part.file].merge(part.read)
            self.unseen_levels.count(part.table)
            self.gross_changes.count(part.table)
            yield part
        if not by_file:
            raise no_rows(self.cells.name)
        self._check_whole(by_file)

    def _score(self, part: Part) -> ScoredPart | None:
        """Read and score one part, or return None if it has no rows. Any thread may run this."""
        shared_reader = self.cells.reader
        cells = part.read(shared_reader.notify, {*self.kept, *self.wanted.text})
        if not cells.height:
            return None
        notices = NoticeTally()
        reader = replace(shared_reader, notify=notices.add, formats=dict(shared_reader.formats))
        table = self.wanted.table_of(cells, reader)
        sizes = size_histograms(self.predictor.numbers, table)
        sizes |= self.units.sizes_only_in_costs(cells, reader)
        return ScoredPart(
            cells=cells,
            table=table,
            posterior=self.predictor.posterior(table, self.priors),
            reader=reader,
            file=part.file,
            read=SizesRead(sizes, notices),
        )

    def _check_whole(self, by_file: Mapping[int, SizesRead]) -> None:
        """Refuse a file or the whole in other units, and give the notices of all parts."""
        rescaled = self.units.judge(by_file)
        notices = [
            *reduce(SizesRead.merge, by_file.values()).notices,
            *self.unseen_levels.notices(),
            *self.gross_changes.notices(),
            *rescaled,
        ]
        for notice in dict.fromkeys(notices):
            self.notify(notice)


class Decider:
    """Applies a predictor's rule to scored rows, with any amounts that its costs take from them."""

    def __init__(self, predictor: Predictor, cells: Cells) -> None:
        """Refuse a table that lacks a column of those amounts."""
        self._predictor = predictor
        self._carried = Carried(row_amounts(predictor.costs)).found_in(cells, None)

    def decide(
        self, cells: pl.DataFrame, posterior: Floats, reader: ValueReader, positions: Integers
    ) -> tuple[RiskTable, dict[str, Floats]]:
        """Return the decisions and the amounts of the rows at these positions in the table."""
        amounts = self._carried.amounts_of(cells, reader, positions)
        risks = apply_rule(posterior, self._predictor.classes, self._predictor.rule, amounts)
        return risks, amounts
