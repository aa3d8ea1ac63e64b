"""Decide a few rows that come as records, as a server or a loop in Python has them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.base.notices import Notice
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.values.gaps import USUAL_GAPS
from minrisk.data.tables.levels import label_of
from minrisk.data.tables.table import Column, Strings, Table
from minrisk.decisions.rule import apply_rule
from minrisk.models.unseen import known_levels
from minrisk.predictor.frames import ROW
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.drift import FEWEST_BLANK
from minrisk.predictor.monitoring.other_units import FEWEST_VALUES
from minrisk.predictor.predict import Listing, predictions, require_names, written_labels
from minrisk.predictor.predictor import Predictor

_WHOLE = re.compile(r"-?[0-9]{1,15}")
_NUMBERS = int, float, np.int64, np.float64


class RecordDecider:
    """Rows of plain numbers and known levels skip the reader, which takes most of a row's time."""

    def __init__(self, predictor: Predictor) -> None:
        require_names(predictor)
        self.predictor, plan = predictor, predictor.model.plan
        self._known = {*predictor.columns, predictor.target}
        self._levels = {
            plan.name_of(j): {each for each in own if each.strip().lower() not in USUAL_GAPS}
            for j, own in known_levels(predictor.model).items()
        }
        self._classes = written_labels(predictor.model.classes)
        self._amounts = set(predictor.amounts.values())
        self._references = {each.name: each for each in predictor.references}
        self._reads_plainly = not (
            predictor.reading and (predictor.reading.missing or predictor.reading.percents)
        )

    def check(self, rows: Any) -> None:
        if not isinstance(rows, list) or not rows or not all(isinstance(row, dict) for row in rows):
            raise MinriskError("The body is no list of objects. Give an object for each row.")
        for number, row in enumerate(rows, 1):
            if unknown := [name for name in row if name not in self._known]:
                advice = suggest(unknown[0], self.predictor.needed)
                raise MinriskError(
                    f"Row {number:,} has the unknown column {quote(unknown[0])}. {advice}"
                )
            if lacking := [name for name in self.predictor.needed if name not in row]:
                raise MinriskError(f"Row {number:,} lacks {listed(lacking)}. Give null for a gap.")

    def decide(self, rows: Sequence[Mapping[str, Any]], listing: Listing) -> dict[str, Any]:
        """What `predict --json` gives, and any `notices`.

        A row gets no more reasons than the model has columns.
        """
        columns = len(self.predictor.model.plan.used_columns)
        listing = replace(listing, explain=min(listing.explain, columns))
        notices: list[Notice] = []
        runs = predictions(self.predictor, rows, Dialect(), Listener(notices.append), listing)
        decided = [row for run in runs for row in run.drop(ROW).to_dicts()]
        return self._result(decided) | ({"notices": list(map(str, notices))} if notices else {})

    def takes(self, data: Any) -> bool:
        """Whether the data is one plain record."""
        is_one = type(data) is list and len(data) == 1 and type(data[0]) is dict
        return is_one and self._known.issuperset(data[0]) and self.are_plain(data)

    def are_plain(self, rows: Sequence[Mapping[str, Any]]) -> bool:
        """Whether reading them could neither change a value nor give a notice."""
        if not self._reads_plainly or len(rows) >= min(FEWEST_BLANK, FEWEST_VALUES):
            return False
        needed = self.predictor.needed.items()
        return all(
            name in row and self._is_plain(name, holds, row[name])
            for name, holds in needed
            for row in rows
        )

    def _is_plain(self, name: str, holds: str, cell: Any) -> bool:
        if cell is None or (type(cell) is float and cell != cell):
            return holds != "date" and name not in self._amounts
        if holds == "text":  # no spelling of a gap has several words
            return type(cell) is str and cell.isascii() and " " in cell and cell == cell.strip()
        if holds == "category":
            is_known = type(cell) in (str, int, bool) and label_of(cell) in self._levels.get(
                name, ()
            )
            return is_known and name not in self._amounts
        if type(cell) is str and _WHOLE.fullmatch(cell):  # no decimal mark, so nothing to guess
            cell = int(cell)
        if holds != "number" or type(cell) not in _NUMBERS or not abs(cell) < 1e15:
            return False
        return name not in self._references or not self._references[name].is_far(cell)

    @staticmethod
    def _column(holds: str, cells: list[Any]) -> Column:
        if holds == "number":
            return np.array(cells, float)
        labels = [None if cell is None or cell != cell else label_of(cell) for cell in cells]
        codes: dict[str | None, int] = {None: -1}
        coded = [codes.setdefault(label, len(codes) - 1) for label in labels]
        return Strings(np.array(coded), tuple(filter(None, codes)))

    def plain_columns(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
        """The columns of `predict`, for rows that are plain."""
        predictor, model = self.predictor, self.predictor.model
        columns = {
            name: self._column(holds, [row[name] for row in rows])
            for name, holds in predictor.needed.items()
        }
        names, blank = model.plan.names or (), np.array([np.nan] * len(rows))
        posterior = model.probabilities(
            Table([columns.get(name, blank) for name in names], len(rows), names)
        )
        if predictor.rule is None:
            chosen, choices = posterior.argmax(axis=1), self._classes
        else:
            amounts = {name: np.asarray(columns[own]) for name, own in predictor.amounts.items()}
            risk_table = apply_rule(posterior, model.classes, predictor.rule, amounts)
            chosen, choices = risk_table.chosen, written_labels(risk_table.prices.choices)
        shares = {f"p_{label}": p for label, p in zip(model.classes, posterior.T.tolist())}
        return {"prediction": [choices[k] for k in chosen.tolist()], **shares}

    def decide_plain(self, requests: Sequence[Sequence[Mapping[str, Any]]]) -> list[dict[str, Any]]:
        """A result for each request. One pass serves them all."""
        columns = self.plain_columns([row for own in requests for row in own])
        decided = (dict(zip(columns, row)) for row in zip(*columns.values()))
        return [self._result(list(islice(decided, len(own)))) for own in requests]

    def _result(self, decided: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "rows": len(decided),
            "classes": self.predictor.model.classes,
            "predictions": decided,
        }
