"""Read and decide one case that a person has typed into the case page.

The case is read and checked like a row in `predict`, with one difference. `predict` takes an
unreadable value for a gap. Here the person can correct the value, so the case is not decided.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notice, ignore_notice
from minrisk.data.reading.dataset import read_as
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.rules import ModelColumns
from minrisk.data.reading.targets import plain_floats
from minrisk.data.reading.values.numerals import UnclearMarkError
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.columns import LARGEST_NUMBER, words_of
from minrisk.data.tables.labels import Label
from minrisk.data.tables.table import Strings, Table
from minrisk.decisions.decide import RiskTable
from minrisk.explaining.reasons import reason_columns, reason_order
from minrisk.explaining.shapley import ShapleyValues, pair_contrast
from minrisk.explaining.typical import Player
from minrisk.models.unseen import is_unknown_level
from minrisk.predictor.predicting.one_row import DecidedRow, decide_one_row
from minrisk.predictor.predicting.scoring import Scoring, open_rows
from minrisk.predictor.predictor import Predictor

Fault: TypeAlias = Literal["unreadable", "unclear mark", "required", "impossible", "other units"]

_OTHER_UNITS = ("other-currency", "other-units")


@dataclass(frozen=True)
class Reading:
    """What the model makes of one typed value.

    Attributes:
        value: A number, a date as days since 1970, a level or a text. It is None for a gap.
        fault: Why the value keeps the case from being decided, or None.
        notices: The notices that `predict` would give about the value.
        is_unknown: Whether it is a level, or has only words, that the model does not know.
    """

    value: float | str | None = None
    fault: Fault | None = None
    notices: tuple[Notice, ...] = ()
    is_unknown: bool = False


@dataclass(frozen=True)
class Reason:
    """A sentence of `predict --explain`, with its Shapley value for the first of the `sides`."""

    sentence: str
    log_odds: float


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseDecision:
    """The decision on one case.

    Attributes:
        posterior: The probabilities, with shape [classes].
        costs: The case's cost matrix, with shape [classes, choices].
        risks: The expected cost of each choice, and the one taken, as a table of one row.
        sides: The class that speaks most for the decision, and the one most against it.
        reasons: Those for the decision, the strongest first, and then those against it.
        typical_log_odds: The log-odds of the first side against the second for a typical row.
        log_odds: Those of this case, which are the typical ones plus all the Shapley values.
        points: The points of each column, if the model is a scorecard.
    """

    posterior: Floats
    costs: Floats
    risks: RiskTable
    sides: tuple[Label, Label]
    reasons: list[Reason]
    typical_log_odds: float
    log_odds: float
    points: dict[str, int] | None


@dataclass(frozen=True, eq=False)
class Case:
    """The reading of each needed column, and the decision unless one of those has a fault."""

    readings: dict[str, Reading]
    decision: CaseDecision | None = None


def decide_case(predictor: Predictor, typed: Mapping[str, str]) -> Case:
    """Read the text that was typed for each needed column, and decide the case if all is sound."""
    row = {name: typed[name] or None for name in predictor.needed}
    cells, wanted, _ = open_rows(predictor, [row], Dialect(), ignore_notice, every_row=True)
    written = cells.whole(wanted.text)
    readings = {name: _read(predictor, wanted, written[name], cells.reader) for name in row}
    if any(reading.fault for reading in readings.values()):
        return Case(readings)

    # Other units are accepted only so that they come as a notice, which names their column.
    notices: list[Notice] = []
    try:
        decided = decide_one_row(Scoring(predictor, cells, notices.append, accept_units=True))
    except MinriskError:
        refused = [name for name in row if _is_refused(predictor, written, name, cells.reader)]
        if not refused:
            raise
        faults = {name: replace(readings[name], fault="impossible") for name in refused}
        return Case(readings | faults)
    for name, reading in readings.items():
        readings[name] = _with_notices(reading, [each for each in notices if name in each.columns])
    if any(reading.fault for reading in readings.values()):
        return Case(readings)

    first, second = decided.risks.sides(decided.posterior[None], decided.risks.chosen)
    contrast = pair_contrast(len(predictor.classes), first, second)
    shapley = predictor.shapley.of(decided.table, contrast)
    for name in _columns_of_unknown_values(predictor, decided.table, shapley):
        readings[name] = replace(readings[name], is_unknown=readings[name].value is not None)
    decision = CaseDecision(
        posterior=decided.posterior,
        costs=decided.costs,
        risks=decided.risks,
        sides=(predictor.classes[first[0]], predictor.classes[second[0]]),
        reasons=_reasons(predictor, decided, (first, second), shapley.values[0]),
        typical_log_odds=float(shapley.base[0]),
        log_odds=float(shapley.base[0]) + sum(shapley.values[0].tolist()),
        points=_points(predictor, decided.table),
    )
    return Case(readings, decision)


def _read(
    predictor: Predictor, wanted: ModelColumns, cell: pl.Series, reader: ValueReader
) -> Reading:
    """Return the reading of one cell, which is read alone so that a refusal is its own."""
    name = cell.name
    notices: list[Notice] = []
    reader = replace(reader, notify=notices.append)
    value: float | str | None
    try:
        if name in predictor.amounts.values():
            value = plain_floats(cell, reader)[0]
            if value is None:
                return Reading(fault="unreadable" if cell.count() else "required")
        if name in wanted.needed:
            kind = wanted.kinds[wanted.names.index(name)]
            column = read_as(cell, kind, reader, wanted.levels.get(name))
            if isinstance(column, Strings):
                value = column.levels[column.codes[0]] if column.codes[0] >= 0 else None
            else:
                value = None if np.isnan(column[0]) else float(column[0])
    except UnclearMarkError:
        return Reading(fault="unclear mark")
    except MinriskError:
        return Reading(fault="unreadable")
    if isinstance(value, float) and not abs(value) < LARGEST_NUMBER:
        return Reading(fault="unreadable")
    return _with_notices(Reading(value), notices)


def _is_refused(predictor: Predictor, row: pl.DataFrame, name: str, reader: ValueReader) -> bool:
    """Return whether the model refuses this column's value alone, as it does a negative count."""
    alone = pl.DataFrame([cell if cell.name == name else cell.clear(1) for cell in row])
    try:
        predictor.posterior(predictor.model_columns.table_of(alone, reader))
    except MinriskError:
        return True
    return False


def _with_notices(reading: Reading, notices: list[Notice]) -> Reading:
    """Return the reading with these notices about its column, and with any fault that they show."""
    codes = {notice.code for notice in notices}
    fault: Fault | None = None
    if "stray-cells" in codes:
        fault = "unreadable"
    elif codes.intersection(_OTHER_UNITS):
        fault = "other units"
    return Reading(reading.value, fault, tuple(notices))


def _columns_of_unknown_values(
    predictor: Predictor, table: Table, shapley: ShapleyValues
) -> list[str]:
    """Return the columns that hold an unknown level, or a text without any known word.

    A text whose meaning is read can give evidence without a known word, so it is never among them.
    """
    plan = predictor.model.plan
    names = []
    for column in plan.used_columns:
        if plan.kinds[column] != "text":
            is_unknown = is_unknown_level(predictor.model, table, column)[0]
        elif Player(column, by_meaning=True) in shapley.by_player:
            is_unknown = False
        else:
            _, vocabulary = words_of(table, column)
            word_scores = predictor.shapley.word_scores(column, vocabulary)
            is_unknown = not np.ptp(word_scores, axis=0).any()
        if is_unknown:
            names.append(plan.name_of(column))
    return names


def _reasons(
    predictor: Predictor, row: DecidedRow, sides: tuple[Integers, Integers], values: Floats
) -> list[Reason]:
    """Return all of the case's reasons. `values` has the Shapley value of each used column."""
    subjects = predictor.subjects
    sentences = reason_columns(
        predictor.shapley, row.table, row.cells, sides, len(values), subjects
    )
    pooled = subjects.pooled(values[None])[0]
    return [
        Reason(sentence[0], float(pooled[position]))
        for position, sentence in zip(reason_order(pooled), sentences)
        if sentence[0] is not None
    ]


def _points(predictor: Predictor, table: Table) -> dict[str, int] | None:
    """Return each column's points, or None if the model is not a scorecard."""
    card = predictor.card
    if card is None:
        return None
    by_column = sorted(card.points_of(table).items())
    return {predictor.model.plan.name_of(column): int(points[0]) for column, points in by_column}
