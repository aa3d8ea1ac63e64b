"""Predict: a decision, the probabilities and the reasons for each row."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, NoticeTally, Notify
from minrisk.base.runtime.threads import map_job
from minrisk.data.reading.cells import Cells, Part, no_rows
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Carried
from minrisk.data.reading.rules import ModelColumns, open_for_model
from minrisk.data.reading.targets import plain_floats
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.labels import Label, label_array
from minrisk.data.tables.table import Table
from minrisk.decisions.costs import cost_columns, row_amounts
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.given_costs import given_priors
from minrisk.decisions.rule import apply_rule
from minrisk.models.scorecard.card import Card, card_of
from minrisk.models.unseen import Unseen, known_levels
from minrisk.predictor.frames import ROW
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.drift import GrossChanges
from minrisk.predictor.monitoring.other_units import (
    Histograms,
    add_histograms,
    other_units,
    refuse_other_units,
    size_histogram,
    size_histograms,
)
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.reason_columns import reason_columns
from minrisk.predictor.shortlist import Shortlist

MOST_REASONS = 1000


def require_names(predictor: Predictor) -> tuple[str, ...]:
    if (names := predictor.model.plan.names) is None:
        raise MinriskError(
            "The model was fitted on columns without names, so a table's columns cannot be matched "
            "to it. Fit it on a frame whose names are text, or use minrisk.load."
        )
    return names


def open_rows(
    predictor: Predictor, data: object, dialect: Dialect, notify: Notify, *, every_row: bool
) -> tuple[Cells, ModelColumns, dict[str, str]]:
    """The cells under the model's names, its columns, and the data's own name for each renamed."""
    plan = predictor.model.plan
    names = require_names(predictor)
    levels = {
        plan.name_of(column): known for column, known in known_levels(predictor.model).items()
    }
    wanted = ModelColumns(names, plan.kinds, levels)
    cells, own_names = open_for_model(
        data, dialect, notify, wanted, predictor.target, predictor.reading, every_row=every_row
    )
    return cells, wanted, own_names


@dataclass(frozen=True)
class Listing:
    """What to list. `Predictor.predict` describes the fields."""

    keep: Sequence[str] = ()
    explain: int = 0
    only: Label | None = None
    top: int | None = None
    likeliest: int | None = None
    priors: Any = None
    points: bool = False
    accept_units: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.explain, numbers.Integral) or not 0 <= self.explain <= MOST_REASONS:
            raise MinriskError(
                f"explain is {quote(self.explain)}. Give the number of reasons a row, such as 3."
            )
        for name, count in ("top", self.top), ("likeliest", self.likeliest):
            is_whole = isinstance(count, numbers.Integral) and not isinstance(count, bool)
            if count is not None and not (is_whole and count > 0):
                raise MinriskError(f"{name} is {quote(count)}. Give a whole number, 1 or more.")


class _Scored(NamedTuple):
    """What a thread makes of one part."""

    chunk: pl.DataFrame
    table: Table
    posterior: Floats
    reader: ValueReader
    notices: NoticeTally
    sizes: Histograms


def predictions(
    predictor: Predictor, data: object, dialect: Dialect, listener: Listener, listing: Listing
) -> Iterator[pl.DataFrame]:
    """The result in runs of rows, each with the column `ROW`."""
    model = predictor.model
    if listing.priors is not None and predictor.cutoff:
        raise refusal(
            "The model's threshold was set for training's class mix. Leave {--prior} out."
        )
    if not (card := card_of(model.densities) if listing.points else None) and listing.points:
        raise refusal("Only a scorecard has points. Leave {--points} out, or train one.")
    if card and listing.priors is not None:
        raise refusal("A card's points hold for training's class mix. Leave {--prior} out.")
    priors, unseen = given_priors(listing.priors, model.classes), Unseen(model)
    shortlist, gross = (
        Shortlist.of(predictor, listing.only, listing.top),
        GrossChanges(predictor.references),
    )
    finder = predictor.training_row_finder()
    cells, wanted, own_names = open_rows(predictor, data, dialect, listener.notify, every_row=True)
    kept = list(dict.fromkeys(cells.find(name, "to keep") for name in listing.keep))
    carried = Carried(row_amounts(predictor.costs)).found_in(cells, None)

    def scored(part: Part) -> _Scored | None:
        chunk, notices = part.read(cells.reader.notify, {*kept, *wanted.text}), NoticeTally()
        if not chunk.height:
            return None
        reader = replace(cells.reader, notify=notices.add, habits=dict(cells.reader.habits))
        table = wanted.table_of(chunk, reader)
        sizes = size_histograms(predictor.numbers, table)
        for name in set(carried.amounts.values()) - set(wanted.needed):  # only the costs read it
            amounts = plain_floats(chunk[name], reader).to_numpy()
            sizes[name] = size_histogram(amounts)
        return _Scored(chunk, table, model.probabilities(table, priors), reader, notices, sizes)

    def scored_parts() -> Iterator[_Scored]:
        return filter(None, map_job(scored, cells.parts, cells.rows * len(cells.columns)))

    def check_units(first: _Scored) -> None:
        """Refuse before any row is given out. A part that looks wrong may only be sorted."""
        if listing.accept_units or not other_units(predictor, first.sizes, first.notices):
            return
        notices, sizes = NoticeTally(), Histograms()
        for own in scored_parts():
            notices, sizes = notices.merge(own.notices), add_histograms(sizes, own.sizes)
        refuse_other_units(other_units(predictor, sizes, notices))

    def decided(run: _Scored, rows: Integers) -> pl.DataFrame:
        chunk, table, posterior, reader, *_ = run
        amounts = carried.amounts_of(chunk, reader, rows)
        unseen.count(table)
        gross.count(table)
        risk_table = apply_rule(posterior, model.classes, predictor.rule, amounts)
        taken, gains = risk_table.chosen, []
        if shortlist:
            finder.count(table)
            own, merits = shortlist.admit(risk_table, posterior)
            chunk, table, rows = chunk[own], table[own], rows[own]
            posterior, risk_table = posterior[own], risk_table[own]
            taken = np.full(len(own), shortlist.choice)
            gains = [pl.Series("gain", merits)] * bool(listing.top)
        added = _decision_columns(risk_table, posterior, model.classes, listing.likeliest) + gains
        if card:
            added += _point_columns(card, table)
        if listing.explain:
            sides = risk_table.sides(posterior, taken)
            added += reason_columns(predictor.shapley, table, chunk, sides, listing.explain)
        copied = [chunk[name].alias(own_names.get(name, name)) for name in kept]
        if clashing := {c.name for c in added} & {c.name for c in copied}:
            raise MinriskError(
                f"The output has its own column {listed(clashing)}. Rename the kept one."
            )
        return pl.DataFrame([*copied, *added, pl.Series(ROW, rows)])

    def runs() -> Iterator[pl.DataFrame]:
        notices, sizes, start = NoticeTally(), Histograms(), 0
        with listener.progress("Predicting", len(cells.parts)) as advance:
            for own in scored_parts():
                if not start:
                    check_units(own)
                sizes = add_histograms(sizes, own.sizes)
                run = decided(own, start + np.arange(own.chunk.height))
                if shortlist:
                    shortlist.add(run)
                else:
                    yield run
                notices, start = notices.merge(own.notices), start + own.chunk.height
                advance()
        if not start:
            raise no_rows(cells.name)
        rescaled = other_units(predictor, sizes, notices)
        if not listing.accept_units:
            refuse_other_units(rescaled)
        for notice in dict.fromkeys([*notices, *unseen.notices(), *gross.notices(), *rescaled]):
            listener.notify(notice)
        if shortlist:
            yield shortlist.rows()
            if finder.has_training_rows():
                listener.notify(Notice("training-rows", source=cells.name))
            elif listing.top:
                listener.inform(shortlist.in_words())

    return runs()


def _decision_columns(
    risk_table: RiskTable, posterior: Floats, classes: tuple[Label, ...], likeliest: int | None
) -> list[pl.Series]:
    columns = [_labels("prediction", risk_table.prices.choices, risk_table.chosen)]
    if not likeliest:
        return columns + [pl.Series(f"p_{label}", p) for label, p in zip(classes, posterior.T)]
    order = np.argsort(-posterior, axis=1, kind="stable")[:, :likeliest]
    for rank, (codes, p) in enumerate(zip(order.T, np.take_along_axis(posterior, order, 1).T), 1):
        columns += [_labels(f"class_{rank}", classes, codes), pl.Series(f"probability_{rank}", p)]
    return columns


def _point_columns(card: Card, table: Table) -> list[pl.Series]:
    assert table.names is not None
    parts = {"base_points": np.full(table.n_rows, card.base)}
    parts |= {f"points_{table.names[j]}": own for j, own in sorted(card.points_of(table).items())}
    return [
        pl.Series("points", np.sum(list(parts.values()), axis=0)),
        *map(pl.Series, parts, parts.values()),
    ]


def _labels(name: str, labels: tuple[Label, ...], codes: Integers) -> pl.Series:
    return pl.Series(name, written_labels(labels)).gather(codes)


def written_labels(labels: tuple[Label, ...]) -> list[Label]:
    """All of one type, as a column needs them."""
    known = label_array(labels)
    return list(map(str, labels)) if known.dtype == object else known.tolist()


def number_formats(predictor: Predictor, listing: Listing) -> dict[str, str]:
    """How a workbook shows the probabilities and the money."""
    ranks = range(1, len(predictor.model.classes) + 1)
    shares = [
        f"probability_{k}" if listing.likeliest else f"p_{c}"
        for k, c in zip(ranks, predictor.model.classes)
    ]
    money = [*cost_columns(predictor.costs), *["gain"] * bool(listing.top)]
    return dict.fromkeys(money, "#,##0.00") | dict.fromkeys(shares, "0.0%")
