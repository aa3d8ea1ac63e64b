"""Decide a few rows that come as records, as a server gets them."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from minrisk.decisions.rule import weigh_by_rule
from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.models.unseen import known_levels
from minrisk.monitoring.drift import FEWEST_BLANK
from minrisk.notices import Notice
from minrisk.reading.dialect import Dialect
from minrisk.storage.model_file import Saved
from minrisk.tables.levels import label_of
from minrisk.tables.table import Column, Strings, Table
from minrisk.workflows.frames import ROW
from minrisk.workflows.listener import Listener
from minrisk.workflows.predict import Listing, predictions, require_names, written_labels

_WHOLE = re.compile(r"-?[0-9]{1,15}")


class RecordDecider:
    """Rows of plain numbers and known levels skip the reader, which takes most of a row's time."""

    def __init__(self, saved: Saved) -> None:
        require_names(saved)
        self.saved, plan = saved, saved.model.plan
        self._known = {*saved.columns, saved.target}
        self._levels = {plan.name_of(j): own for j, own in known_levels(saved.model).items()}
        self._codes = {
            name: {level: k for k, level in enumerate(own)} for name, own in self._levels.items()
        }
        self._amounts = set(saved.amounts.values())
        self._references = {each.name: each for each in saved.references}
        self._reads_plainly = not (
            saved.reading and (saved.reading.missing or saved.reading.percents)
        )

    def check(self, rows: Any) -> None:
        if not isinstance(rows, list) or not rows or not all(isinstance(row, dict) for row in rows):
            raise MinriskError("The body is no list of objects. Give an object for each row.")
        for number, row in enumerate(rows, 1):
            if unknown := [name for name in row if name not in self._known]:
                advice = suggest(unknown[0], self.saved.needed)
                raise MinriskError(
                    f"Row {number:,} has the unknown column {quote(unknown[0])}. {advice}"
                )
            if lacking := [name for name in self.saved.needed if name not in row]:
                raise MinriskError(f"Row {number:,} lacks {listed(lacking)}. Give null for a gap.")

    def decide(self, rows: Sequence[Mapping[str, Any]], explain: int) -> dict[str, Any]:
        """What `predict --json` gives, and any `notices`."""
        notices: list[Notice] = []
        runs = predictions(
            self.saved, rows, Dialect(), Listener(notices.append), Listing(explain=explain)
        )
        decided = [row for run in runs for row in run.drop(ROW).to_dicts()]
        return self._result(decided) | ({"notices": list(map(str, notices))} if notices else {})

    def are_plain(self, rows: Sequence[Mapping[str, Any]]) -> bool:
        """Whether reading them could neither change a value nor give a notice."""
        if not self._reads_plainly or len(rows) >= FEWEST_BLANK:
            return False
        needed = self.saved.needed.items()
        return all(self._is_plain(name, holds, row[name]) for name, holds in needed for row in rows)

    def _is_plain(self, name: str, holds: str, cell: Any) -> bool:
        if cell is None:
            return holds in ("number", "category") and name not in self._amounts
        if holds == "category":
            is_known = type(cell) in (str, int, bool) and label_of(cell) in self._codes[name]
            return is_known and name not in self._amounts
        if type(cell) is str and _WHOLE.fullmatch(cell):  # no decimal mark, so nothing to guess
            cell = int(cell)
        if holds != "number" or type(cell) not in (int, float) or not abs(cell) < 1e15:
            return False
        return name not in self._references or not self._references[name].is_far(cell)

    def decide_plain(self, requests: Sequence[Sequence[Mapping[str, Any]]]) -> list[dict[str, Any]]:
        """A result for each request. One pass serves them all."""
        saved, rows = self.saved, [row for own in requests for row in own]
        model, columns = saved.model, dict[str, Column]()
        for name in saved.needed:
            cells = [row[name] for row in rows]
            if name in self._codes:
                codes = [
                    -1 if cell is None else self._codes[name][label_of(cell)] for cell in cells
                ]
                columns[name] = Strings(np.array(codes), self._levels[name])
            else:
                columns[name] = np.array(cells, float)
        names, blank = model.plan.names or (), np.full(len(rows), np.nan)
        posterior = model.probabilities(
            Table([columns.get(name, blank) for name in names], len(rows), names)
        )
        amounts = {name: np.asarray(columns[own]) for name, own in saved.amounts.items()}
        weighing = weigh_by_rule(posterior, model.classes, saved.rule, amounts)
        choices, keys = (
            written_labels(weighing.prices.choices),
            ["prediction", *(f"p_{c}" for c in model.classes)],
        )
        decided = (
            dict(zip(keys, [choices[k], *p])) for k, p in zip(weighing.chosen, posterior.tolist())
        )
        return [self._result(list(islice(decided, len(own)))) for own in requests]

    def _result(self, decided: list[dict[str, Any]]) -> dict[str, Any]:
        return {"rows": len(decided), "classes": self.saved.model.classes, "predictions": decided}
