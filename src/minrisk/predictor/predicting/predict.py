"""Predict a decision, the probabilities and the reasons for each row, one batch at a time.

`scoring.py` reads, checks and scores the rows. This module applies the decision rule to the
probabilities, picks the rows that were asked for, and builds the columns of the result.
"""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers, PriorsLike
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
from minrisk.data.reading.dialect import Dialect
from minrisk.data.tables.labels import Label, label_array
from minrisk.data.tables.table import Table
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.margins import margins_of
from minrisk.evaluation.few_labels.sample_sheet import (
    sample_columns,
)
from minrisk.explaining.reasons import reason_columns
from minrisk.models.scorecard.card import Card
from minrisk.predictor.listener import Listener
from minrisk.predictor.predicting.new_rows import NewRows
from minrisk.predictor.predicting.scoring import (
    Decider,
    ScoredPart,
    Scoring,
    checked_priors,
    open_rows,
)
from minrisk.predictor.predicting.shortlist import MARGIN, BorderlineRows, Shortlist
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import ROW, check_kept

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
    """Refuse any of these arguments that is given, and is not a whole number of 1 or more."""
    for name, count in counts.items():
        is_whole = isinstance(count, numbers.Integral) and not isinstance(count, bool)
        if count is not None and not (is_whole and count > 0):
            raise MinriskError(f"{name} is {quote(count)}. Give a whole number, 1 or more.")


def predictions(
    predictor: Predictor,
    rows: NewRows,
    listener: Listener,
    options: PredictOptions,
    *,
    is_streamed: bool = False,
) -> Iterator[pl.DataFrame]:
    """Return the result in batches of rows, each with the column `ROW`.

    If the result `is_streamed` to the user, a column in other units must be refused before the
    first batch. That takes more reading, which a caller that waits for all batches does not need.
    """
    prediction = _Prediction(
        predictor, rows.data, rows.dialect, listener, replace(options, keep=rows.keep)
    )
    waits_for_all = prediction.shortlist or prediction.borderline or len(prediction.cells.parts) < 2
    if is_streamed and not waits_for_all and not options.accept_units:
        prediction.scoring.units.judge_ahead()
    return prediction.batches()


@dataclass(frozen=True, eq=False)
class _DecidedRows:
    """Some scored rows, with each action's expected cost and the rows' positions in the data."""

    cells: pl.DataFrame
    table: Table
    posterior: Floats
    risks: RiskTable
    positions: Integers

    def __getitem__(self, rows: Integers) -> "_DecidedRows":
        return _DecidedRows(
            cells=self.cells[rows],
            table=self.table[rows],
            posterior=self.posterior[rows],
            risks=self.risks[rows],
            positions=self.positions[rows],
        )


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
        self.decider = Decider(predictor, self.cells)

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

    def _decide(self, part: ScoredPart, first_row: int) -> pl.DataFrame:
        """Return the result for the part's rows, or for those that may join a list."""
        predictor = self.predictor
        positions = first_row + np.arange(part.cells.height)
        risks, _ = self.decider.decide(part.cells, part.posterior, part.reader, positions)
        rows = _DecidedRows(part.cells, part.table, part.posterior, risks, positions)
        rows, list_columns = self._admit(rows)

        added = _decision_columns(
            rows.risks, rows.posterior, predictor.classes, self.options.likeliest
        )
        added += list_columns
        if self.card:
            added += _point_columns(self.card, rows.table)
        if self.options.explain:
            added += self._reason_columns(rows)
        kept = [rows.cells[name].alias(self.own_names.get(name, name)) for name in self.kept]
        check_kept((column.name for column in kept), (column.name for column in added))
        return pl.DataFrame([*kept, *added, pl.Series(ROW, rows.positions)])

    def _admit(self, rows: _DecidedRows) -> tuple[_DecidedRows, list[pl.Series]]:
        """Return the rows that may join a list, and the list's own columns. Without one, all do."""
        predictor = self.predictor
        if self.shortlist:
            self.training_rows.count(rows.table)
            admitted, merits = self.shortlist.admit(rows.risks, rows.posterior)
            return rows[admitted], [pl.Series("gain", merits)] if self.options.top else []
        if self.borderline:
            margins = margins_of(rows.posterior, predictor.classes, predictor.rule, rows.risks)
            admitted = self.borderline.admit(margins)
            choices = rows.risks.prices.choices
            return rows[admitted], [
                _label_column("alternative", choices, margins.alternatives[admitted]),
                pl.Series(MARGIN, margins.distances[admitted]),
            ]
        return rows, []

    def _reason_columns(self, rows: _DecidedRows) -> list[pl.Series]:
        """Return the reasons for each row's decision, or for the action that a shortlist lists."""
        actions = rows.risks.chosen
        if self.shortlist:
            actions = np.full(len(rows.positions), self.shortlist.choice)
        sides = rows.risks.sides(rows.posterior, actions)
        predictor = self.predictor
        count = self.options.explain
        return reason_columns(
            predictor.shapley, rows.table, rows.cells, sides, count, predictor.subjects
        )


def _required_card(predictor: Predictor, options: PredictOptions) -> Card:
    """Return the model's scorecard, or refuse to give points."""
    predictor.model.native("terms")  # The user's estimator is refused with its own remedy.
    card = predictor.card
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
