"""What `monitor` found, as typed values, and the ways to show it."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeAlias

from minrisk.base.user_text import printable
from minrisk.data.tables.labels import Label
from minrisk.evaluation.intervals.estimate import Estimate
from minrisk.evaluation.promise_check import PromiseCheck
from minrisk.predictor.monitoring.drift import Change

Figures: TypeAlias = Mapping[str, Estimate]
"""Figures by their names, such as "accuracy" and "cost"."""

ASSUMPTION = (
    "The expected figures assume that the model's probabilities are still right: the mix of rows "
    "may have changed, but a row with given values has the same chances as in training."
)
# The report plots at most this many drifted columns, so that it stays quick to draw and to read.
_MOST_PLOTS = 12


@dataclass(frozen=True)
class CellShare:
    """The share of the rows in one of a column's cells, in training and now."""

    cell: str
    before: float
    after: float


@dataclass(frozen=True)
class ColumnDrift:
    """How one column differs from training.

    Attributes:
        changes: The clearest change of each kind. A column without any has not drifted.
        cells: The shares of the cells that hold any rows. They are left out for a period.
        moves: An estimate of the share of decisions that would differ if the column had not
            drifted. It is None for a column without drift, for a text, and for a period.
    """

    name: str
    changes: tuple[Change, ...]
    cells: tuple[CellShare, ...] = ()
    moves: float | None = None


@dataclass(frozen=True)
class ClassShare:
    """The share of the rows that a class has, in training and now.

    `live` is None if the rows have changed in more than their class mix, so that no estimate holds.
    """

    label: Label
    training: float
    live: float | None


@dataclass(frozen=True, eq=False)
class Assessment:
    """The drift and the figures of some rows: all that were checked, or those of one period.

    Attributes:
        rows: How many they are.
        labelled_rows: How many of them have a label.
        columns: First those that have drifted, by how much they move the decisions.
        expected: The figures that the probabilities imply.
        observed: The figures on the labelled rows, if there are any.
        promise: The check of the model's promise, if it has one.
    """

    rows: int
    labelled_rows: int
    columns: tuple[ColumnDrift, ...]
    expected: Figures
    observed: Figures | None
    promise: PromiseCheck | None

    @property
    def drifted(self) -> list[str]:
        """The names of the columns that have drifted."""
        return [column.name for column in self.columns if column.changes]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON of everything but the columns' details."""
        observed = None
        if self.observed is not None:
            observed = {"rows": self.labelled_rows, **_figures_json(self.observed)}
        return {
            "rows": self.rows,
            "drifted": self.drifted,
            "expected": _figures_json(self.expected),
            "observed": observed,
            "promise": asdict(self.promise) if self.promise else None,
        }


@dataclass(frozen=True, eq=False)
class Period:
    """The rows from the time `start` to the time `end`, and their assessment."""

    start: str
    end: str
    assessment: Assessment


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Monitoring:
    """How new rows compare with those that a model was trained on."""

    source: str  # What messages call the data, such as its path.
    rows: int  # All of them, of which `overall` may have checked a random share.
    overall: Assessment
    periods: tuple[Period, ...] | None  # None where no column of times was named.
    positive: Label | None  # The class that the precision, the recall and the AUC are of.
    training: Figures  # Those of training's test.
    has_costs: bool  # Without costs, the cost is the share of wrong decisions.
    are_training_rows: bool
    other_units: tuple[str, ...]  # The columns that are plainly in other units.
    unchecked: tuple[str, ...]  # The amounts that only the costs use.
    growing: tuple[str, ...]  # The drifted features that grow with the length of an event log.
    class_mix: tuple[ClassShare, ...]
    is_class_mix_observed: bool  # Whether it is counted from labels, or else estimated.

    @property
    def drifted(self) -> list[str]:
        """The columns that have drifted; first those that move the decisions most."""
        return self.overall.drifted

    @property
    def has_drift(self) -> bool:
        """Whether any column has drifted, over all rows or in any period. :meta private:"""
        return bool(self.drifted) or any(each.assessment.drifted for each in self.periods or ())

    def to_dict(self) -> dict[str, Any]:
        """Return everything, as `minrisk monitor --json` prints it."""
        class_mix = [
            {"class": each.label, "training": each.training, "live": each.live}
            for each in self.class_mix
        ]
        content = {
            "file": self.source,
            **self.overall.to_dict(),
            "rows": self.rows,
            "rows_checked": self.overall.rows,
            "columns": [_column_json(column) for column in self.overall.columns],
            "positive": self.positive,
            "training_rows": self.are_training_rows,
            "other_units": list(self.other_units),
            "unchecked": list(self.unchecked),
            "growing": list(self.growing),
            "assumption": ASSUMPTION,
            "training": _figures_json(self.training),
            "class_mix": class_mix,
            "class_mix_observed": self.is_class_mix_observed,
        }
        if self.periods is not None:
            content["periods"] = [
                {"start": period.start, "end": period.end, **period.assessment.to_dict()}
                for period in self.periods
            ]
        return content

    def to_html(self, path: str | os.PathLike[str] | None = None, *, force: bool = False) -> str:
        """Return the report as one offline page. With a `path`, it is also written there.

        It replaces only an empty file or another report, unless `force` is true.
        """
        from minrisk.output.report.model_plots import draw_shift  # Matplotlib is slow to import.
        from minrisk.output.report.monitoring_text import monitoring_sections, monitoring_sentences
        from minrisk.output.report.page import render, svg

        drifted = [column for column in self.overall.columns if column.changes]
        plots = []
        for number, column in enumerate(drifted[:_MOST_PLOTS]):
            axes = draw_shift(
                [share.cell for share in column.cells],
                [share.before for share in column.cells],
                [share.after for share in column.cells],
            )
            plots.append((column.name, "", svg(axes, f"shift{number}")))
        return render(
            "monitoring.html",
            path,
            force=force,
            title=f"Monitoring: {Path(self.source).name}",
            subtitle=f"{self.rows:,} rows, against those that the model was trained on.",
            sentences=monitoring_sentences(self),
            sections=list(monitoring_sections(self)),
            plots=plots,
        )

    def __repr__(self) -> str:
        from minrisk.output.report.monitoring_text import monitoring_sections, monitoring_sentences
        from minrisk.output.report.table_layout import section_lines

        lines = [printable(sentence) for sentence in monitoring_sentences(self)]
        for section in monitoring_sections(self):
            lines += ["", *section_lines(section)]
        return "\n".join(lines)


def _column_json(column: ColumnDrift) -> dict[str, Any]:
    """Return the JSON of one column's drift."""
    return {
        "name": column.name,
        "drifted": bool(column.changes),
        "changes": [asdict(change) for change in column.changes],
        "cells": [asdict(cell) for cell in column.cells],
        "moves": column.moves,
    }


def _figures_json(figures: Figures) -> dict[str, Any]:
    """Return the JSON of figures. Only those that were measured on labels have a `method`."""
    content = {}
    for name, estimate in figures.items():
        content[name] = estimate.to_dict() | {"method": estimate.method}
        if not estimate.method:
            del content[name]["method"]
    return content
