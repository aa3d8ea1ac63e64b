"""Predict a few plain records without the table reader, which takes most of one row's time.

A record is *plain* if the reader would take all its values as they are, with no notice and no
refusal. All other records take the usual route, so this shortcut skips no check. It makes
`Predictor.predict` of one dict of ten columns about thirty times faster.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.data.reading.values.gaps import USUAL_GAPS
from minrisk.data.tables.labels import Label
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.decisions.rule import apply_rule
from minrisk.predictor.columns import ValueType
from minrisk.predictor.monitoring.drift import FEWEST_BLANK
from minrisk.predictor.monitoring.other_units import FEWEST_VALUES
from minrisk.predictor.predicting.predict import written_labels
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import Record

# A float holds every whole number of up to 15 digits exactly.
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,15}")
_LARGEST_NUMBER = 1e15
_NUMBER_TYPES = (int, float, np.int64, np.float64)
# From this many rows on, the checks of units and of blank columns could find something.
_CHECKED_ROWS = min(FEWEST_BLANK, FEWEST_VALUES)


class PlainRecords:
    """Recognises the records that are plain for one predictor, and predicts them."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._names = predictor.model_columns.names
        self._known_names = {*predictor.columns, predictor.target}
        self._levels = {
            name: {level for level in levels if level.strip().lower() not in USUAL_GAPS}
            for name, levels in predictor.levels.items()
        }
        self._classes = written_labels(predictor.classes)
        self._cost_columns = set(predictor.amounts.values())
        self._references = {reference.name: reference for reference in predictor.references}
        rules = predictor.reading
        self._rules_change_values = bool(rules and (rules.missing or rules.percents))

    def are_plain(self, rows: object) -> bool:
        """Return whether the data is a short list of dicts with plain values in known columns."""
        if self._rules_change_values or type(rows) is not list or not 0 < len(rows) < _CHECKED_ROWS:
            return False
        if not all(type(row) is dict and self._known_names.issuperset(row) for row in rows):
            return False
        return all(
            name in row and self._is_plain(name, value_type, row[name])
            for name, value_type in self._predictor.needed.items()
            for row in rows
        )

    def _is_plain(self, name: str, value_type: ValueType, cell: Any) -> bool:
        """Return whether the reader would take the cell as it is, and say nothing."""
        if cell is None or (type(cell) is float and cell != cell):
            return value_type != "date" and name not in self._cost_columns
        if value_type == "text":  # No spelling of a gap has several words.
            return type(cell) is str and cell.isascii() and " " in cell and cell == cell.strip()
        if value_type == "category":
            if type(cell) not in (str, int, bool) or name in self._cost_columns:
                return False
            return label_of(cell) in self._levels.get(name, ())
        if type(cell) is str and _WHOLE_NUMBER.fullmatch(cell):  # It has no decimal mark to guess.
            cell = int(cell)
        if value_type != "number" or type(cell) not in _NUMBER_TYPES:
            return False
        if not abs(cell) < _LARGEST_NUMBER:
            return False
        return name not in self._references or not self._references[name].is_far(cell)

    def predict(self, rows: Sequence[Record]) -> dict[str, list[Label]]:
        """Return the columns of `Predictor.predict`, for any number of plain records."""
        predictor = self._predictor
        columns = {
            name: _column_of(value_type, [row[name] for row in rows])
            for name, value_type in predictor.needed.items()
        }
        unused = np.array([np.nan] * len(rows))
        table = Table([columns.get(name, unused) for name in self._names], len(rows), self._names)
        posterior = predictor.posterior(table)
        if predictor.rule is None:
            chosen = posterior.argmax(axis=1)
            choices = self._classes
        else:
            amounts = {name: np.asarray(columns[own]) for name, own in predictor.amounts.items()}
            risks = apply_rule(posterior, predictor.classes, predictor.rule, amounts)
            chosen = risks.chosen
            choices = written_labels(risks.prices.choices)
        result = {"prediction": [choices[position] for position in chosen.tolist()]}
        for label, probabilities in zip(predictor.classes, posterior.T.tolist()):
            result[f"p_{label}"] = probabilities
        return result


def _column_of(value_type: ValueType, cells: list[Any]) -> Column:
    """Return plain cells as a column of the typed table."""
    if value_type == "number":
        return np.array(cells, float)
    levels: dict[str, int] = {}
    codes = []
    for cell in cells:
        label = None if cell is None or cell != cell else label_of(cell)
        codes.append(-1 if label is None else levels.setdefault(label, len(levels)))
    return Strings(np.array(codes), tuple(levels))
