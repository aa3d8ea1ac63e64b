"""Predict a decision, the probabilities and the reasons for each row, one batch at a time."""

import numbers
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers, PriorsLike
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, NoticeTally, Notify
from minrisk.base.runtime.threads import map_job
from minrisk.data.reading.cells import Cells, Part, no_rows
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Carried
from minrisk.data.reading.rules import ModelColumns, open_for_model
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.labels import Label, label_array
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Table
from minrisk.decisions.costs import row_amounts
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.given_costs import given_priors
from minrisk.decisions.margins import margins_of
from minrisk.decisions.rule import apply_rule
from minrisk.evaluation.few_labels.sample_file import weighted_sample
from minrisk.evaluation.few_labels.sample_sheet import (
    WEIGHT,
    is_sample,
    refuse_sample,
    sample_columns,
)
from minrisk.explaining.reasons import reason_columns
from minrisk.models.scorecard.card import Card, card_of
from minrisk.models.unseen import Unseen
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.drift import GrossChanges
from minrisk.predictor.monitoring.other_units import SizesRead, UnitCheck, size_histograms
from minrisk.predictor.new_rows import NewRows
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.shortlist import MARGIN, BorderlineRows, Shortlist
from minrisk.predictor.user_frames import ROW

MOST_REASONS = 1000
"""The largest `explain`. It bounds the width of the result."""


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """Which rows and columns to give. `Predictor.predict` describes the fields."""

    keep: Sequence[str] = ()
    explain: int = 0
    only: Label | None = None
    top: int | None = None
    borderline: int | None = None
    likeliest: int | None = None
    priors: PriorsLike | None = None
    points: bool = False
    accept_units: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.explain, numbers.Integral) or not 0 <= self.explain <= MOST_REASONS:
            raise MinriskError(
                f"explain is {quote(self.explain)}. Give the number of reasons a row, such as 3."
            )
        check_counts(top=self.top, borderline=self.borderline, likeliest=self.likeliest)
        if self.borderline and (self.top or self.only is not None):
            raise refusal(
                "{--borderline} lists the least sure rows, and {--top} and {--only} the surest. "
                "Give one or the other."
            )

    @property
    def are_default(self) -> bool:
        """Whether they ask for every row's prediction and probabilities, and nothing else."""
        selects_rows = self.only is not None or self.top or self.borderline
        changes_columns = self.keep or self.explain or self.likeliest or self.points
        return not selects_rows and not changes_columns and self.priors is None


def check_counts(**counts: int | None) -> None:
    """Refuse any of these arguments that is given, and is no whole number of 1 or more."""
    for name, count in counts.items():
        is_whole = isinstance(count, numbers.Integral) and not isinstance(count, bool)
        if count is not None and not (is_whole and count > 0):
            raise MinriskError(f"{name} is {quote(count)}. Give a whole number, 1 or more.")


def checked_priors(predictor: Predictor, priors: PriorsLike | None) -> PriorsLike | None:
    """Return the priors that were given for new rows, or refuse them beside a threshold."""
    if priors is not None and predictor.cutoff:
        raise refusal(
            "The model's threshold was set for training's class mix. Leave {--prior} out."
        )
    checked: PriorsLike | None = given_priors(priors, predictor.classes)
    return checked


def open_rows(
    predictor: Predictor,
    data: object,
    dialect: Dialect,
    notify: Notify,
    *,
    every_row: bool,
    target: str | None = None,
) -> tuple[Cells, ModelColumns, dict[str, str]]:
    """Open new rows for the model.

    Returns the cells under the model's column names, the columns that the model reads, and the
    data's own name for each column that was renamed. Without `every_row`, the rows are to be learnt
    or judged as a whole, so a sample to label is refused unless the model knows its weights. Those
    then follow the labels in the column `target`, or in training's.
    """
    wanted = predictor.model_columns
    cells, own_names = open_for_model(
        data, dialect, notify, wanted, predictor.target, predictor.reading, every_row=every_row
    )
    if every_row:
        return cells, wanted, own_names
    if predictor.reading is None or predictor.reading.weight != WEIGHT:
        refuse_sample(cells.columns, cells.name)
    elif is_sample(cells.columns):
        find = spelling_matcher({name: name for name in cells.columns})
        labels = target or predictor.target
        cells = weighted_sample(cells, find(labels) if labels else None, may_be_blank=True)
    return cells, wanted, own_names


def predictions(
    predictor: Predictor,
    rows: NewRows,
    listener: Listener,
    options: PredictOptions,
    *,
    are_given_out: bool = False,
) -> Iterator[pl.DataFrame]:
    """Return the result in batches of rows, each with the column `ROW`.

    If the batches `are_given_out` one by one, other units are refused before the first. That takes
    some more reading, which a caller that waits for the last batch does not need.
    """
    prediction = _Prediction(
        predictor, rows.data, rows.dialect, listener, replace(options, keep=rows.keep)
    )
    waits_for_all = prediction.shortlist or prediction.borderline or len(prediction.cells.parts) < 2
    if are_given_out and not waits_for_all and not options.accept_units:
        prediction.scoring.units.judge_ahead()
    return prediction.batches()


@dataclass(frozen=True, eq=False, kw_only=True)
class _ScoredPart:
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
        self.gross_changes = GrossChanges(
            [
                each
                for each in self.predictor.references
                if each.name not in self.predictor.grow_with_the_log
            ]
        )

    def parts(self) -> Iterator[_ScoredPart]:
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

    def _score(self, part: Part) -> _ScoredPart | None:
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
        return _ScoredPart(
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


class _Prediction:
    """One call of `predict`. Threads score the parts, which are then decided in their order."""

    def __init__(
        self,
        predictor: Predictor,
        data: object,
        dialect: Dialect,
        listener: Listener,
        options: PredictOptions,
    ) -> None:
        self.predictor = predictor
        self.listener = listener
        self.options = options
        self.card = _required_card(predictor, options) if options.points else None
        priors = checked_priors(predictor, options.priors)
        self.shortlist = Shortlist.of(predictor, options.only, options.top)
        self.borderline = BorderlineRows(options.borderline) if options.borderline else None
        self.training_rows = predictor.training_row_finder()
        self.cells, _, self.own_names = open_rows(
            predictor, data, dialect, listener.notify, every_row=True
        )
        kept = [self.cells.find(name, "to keep") for name in options.keep]
        if kept:  # A sample's labels would mislead without the columns that weigh them.
            kept += sample_columns(self.cells.columns)
        self.kept = list(dict.fromkeys(kept))
        self.scoring = Scoring(
            predictor, self.cells, listener.notify, options.accept_units, priors, self.kept
        )
        self.carried = Carried(row_amounts(predictor.costs)).found_in(self.cells, None)

    def batches(self) -> Iterator[pl.DataFrame]:
        """Yield each part's decisions, or at the end the shortlist of all parts."""
        n_rows = 0
        with self.listener.progress("Predicting", len(self.cells.parts)) as advance:
            for part in self.scoring.parts():
                batch = self._decide(part, first_row=n_rows)
                n_rows += part.cells.height
                if self.shortlist:
                    self.shortlist.add(batch)
                elif self.borderline:
                    self.borderline.add(batch)
                else:
                    yield batch
                advance()
        if self.borderline:
            yield self.borderline.rows()
        if self.shortlist:
            yield self.shortlist.rows()
            if self.training_rows.has_training_rows():
                self.listener.notify(Notice("training-rows", source=self.cells.name))
            elif self.options.top:
                self.listener.inform(self.shortlist.expected_yield())

    def _decide(self, part: _ScoredPart, first_row: int) -> pl.DataFrame:
        """Return the result for the part's rows, or for those that may join a list."""
        predictor = self.predictor
        cells = part.cells
        table = part.table
        posterior = part.posterior
        rows = first_row + np.arange(cells.height)
        amounts = self.carried.amounts_of(cells, part.reader, rows)
        risks = apply_rule(posterior, predictor.classes, predictor.rule, amounts)
        admitted = None
        if self.shortlist:
            self.training_rows.count(table)
            admitted, merits = self.shortlist.admit(risks, posterior)
        elif self.borderline:
            margins = margins_of(posterior, predictor.classes, predictor.rule, risks)
            admitted = self.borderline.admit(margins)
        if admitted is not None:
            cells = cells[admitted]
            table = table[admitted]
            rows = rows[admitted]
            posterior = posterior[admitted]
            risks = risks[admitted]
        explained_actions = risks.chosen
        if self.shortlist:
            explained_actions = np.full(len(rows), self.shortlist.choice)

        added = _decision_columns(risks, posterior, predictor.classes, self.options.likeliest)
        if self.options.top:
            added.append(pl.Series("gain", merits))
        if self.borderline:
            alternatives = margins.alternatives[admitted]
            added.append(_label_column("alternative", risks.prices.choices, alternatives))
            added.append(pl.Series(MARGIN, margins.distances[admitted]))
        if self.card:
            added += _point_columns(self.card, table)
        if self.options.explain:
            sides = risks.sides(posterior, explained_actions)
            added += reason_columns(predictor.shapley, table, cells, sides, self.options.explain)
        kept = [cells[name].alias(self.own_names.get(name, name)) for name in self.kept]
        if clashing := {column.name for column in added} & {column.name for column in kept}:
            raise MinriskError(
                f"The output has its own column {listed(clashing)}. Rename the kept one."
            )
        return pl.DataFrame([*kept, *added, pl.Series(ROW, rows)])


def _required_card(predictor: Predictor, options: PredictOptions) -> Card:
    """Return the model's scorecard, or refuse to give points."""
    card = card_of(predictor.model.native("terms").densities)
    if card is None:
        raise refusal("Only a scorecard has points. Leave {--points} out, or train one.")
    if options.priors is not None:
        raise refusal("A card's points hold for training's class mix. Leave {--prior} out.")
    return card


def _decision_columns(
    risks: RiskTable, posterior: Floats, classes: tuple[Label, ...], likeliest: int | None
) -> list[pl.Series]:
    """Return the prediction, and the probabilities of all classes or of the likeliest ones."""
    columns = [_label_column("prediction", risks.prices.choices, risks.chosen)]
    if not likeliest:
        return columns + [pl.Series(f"p_{label}", p) for label, p in zip(classes, posterior.T)]
    order = np.argsort(-posterior, axis=1, kind="stable")[:, :likeliest]
    ranked = np.take_along_axis(posterior, order, axis=1)
    for rank, (codes, probabilities) in enumerate(zip(order.T, ranked.T), 1):
        columns.append(_label_column(f"class_{rank}", classes, codes))
        columns.append(pl.Series(f"probability_{rank}", probabilities))
    return columns


def _point_columns(card: Card, table: Table) -> list[pl.Series]:
    """Return each row's points, and then the parts that add up to them."""
    assert table.names is not None
    parts = {"base_points": np.full(table.n_rows, card.base)}
    for column, points in sorted(card.points_of(table).items()):
        parts[f"points_{table.names[column]}"] = points
    total = pl.Series("points", np.sum(list(parts.values()), axis=0))
    return [total, *(pl.Series(name, points) for name, points in parts.items())]


def _label_column(name: str, labels: tuple[Label, ...], codes: Integers) -> pl.Series:
    """Return the column of the labels at these positions."""
    return pl.Series(name, written_labels(labels)).gather(codes)


def written_labels(labels: tuple[Label, ...]) -> list[Label]:
    """Return the labels in one type, as a column needs them. Mixed ones become text."""
    array = label_array(labels)
    if array.dtype == object:
        return [str(label) for label in labels]
    return list(array.tolist())
