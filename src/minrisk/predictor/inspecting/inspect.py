"""Describe how a file is read, and what a model holds."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from minrisk.base.notices import Notice, Notify
from minrisk.data.reading import dataset
from minrisk.data.reading.cells import open_cells
from minrisk.data.reading.dataset import ColumnProfile
from minrisk.data.reading.dialect import SEPARATORS, Dialect, Expected
from minrisk.data.reading.first_pass import is_large
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import amounts_table
from minrisk.decisions.formulas import Amount
from minrisk.decisions.rule import Cutoff
from minrisk.explaining.effects.partial_dependence import find_effects, importance_of, overlaps_of
from minrisk.explaining.effects.result import Effects, Overlap
from minrisk.explaining.reasons import pair_formula
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.model import FittedModel, Model
from minrisk.models.plans import Direction, RefitReason
from minrisk.models.scorecard.card import CardDescription, describe_card
from minrisk.models.textbook.naive import FAMILIES
from minrisk.models.textbook.normal import Numeric
from minrisk.models.textbook.tree import tree_edges
from minrisk.models.transforms.coding import NumberPair
from minrisk.predictor.inspecting.contributions import default_class
from minrisk.predictor.predictor import Predictor

# A model's page draws the effects of this many columns, and lists the others.
_DRAWN_COLUMNS = 30


@dataclass(frozen=True)
class FileDescription:
    """How a table is read.

    Attributes:
        file: Its name.
        rows: How many rows were read. Of a large file, that is only some.
        dialect: The options that were given or guessed.
        date_orders: The orders of day, month and year that its dates were found in.
        columns: What each column holds.
    """

    file: str
    rows: int
    dialect: Dialect
    date_orders: tuple[str, ...]
    columns: tuple[ColumnProfile, ...]

    @property
    def options(self) -> dict[str, str | int | bool | tuple[str, ...] | None]:
        """The value of each reading option, spelt as a user gives it."""
        dialect = self.dialect
        separator_names = {sign: name for name, sign in SEPARATORS.items()}
        return asdict(dialect) | {
            "separator": separator_names.get(dialect.separator or "", dialect.separator),
            "quote": "none" if dialect.quote == "" else dialect.quote,
            "date_order": dialect.date_order or ", ".join(self.date_orders) or None,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return what `minrisk inspect FILE --json` prints."""
        columns = [asdict(profile) for profile in self.columns]
        return {"file": self.file, "rows": self.rows, "dialect": self.options, "columns": columns}


@dataclass(frozen=True)
class RankedColumn:
    """A column and its mean absolute Shapley value, which is None if the model does not use it."""

    name: str
    kind: str
    importance: float | None


@dataclass(frozen=True)
class CostTable:
    """The costs as matrix[classes][actions], and the cost of leaving a row undecided."""

    actions: tuple[Label, ...]
    matrix: list[list[Amount]]
    reject: Amount | None


@dataclass(frozen=True)
class TreeEdge:
    """The `child` column depends on the `parent`, with this mutual information given the class."""

    parent: str | int
    child: str | int
    strength: float


@dataclass(frozen=True)
class ModelDescription:
    """What a model holds.

    Attributes:
        model: Its name, as `--model` spells it.
        target: The column that it predicts, if it knows.
        rows: The total weight of its training rows.
        classes, class_rows, priors: The labels, with each one's weight and prior.
        cutoff, costs: The decision rule. Without either, a row gets its likeliest class.
        columns: All of them, the most important first.
        positive: The positive class, if there is one.
        monotone: The direction in which each monotone column moves the `monotone_class`.
        card: The points, if it is a scorecard.
        refit_reason: Why it should be trained anew, if it should.
        lambdas: The Yeo-Johnson exponent of each transformed column.
        edges: The tree of a tree-augmented model, parents first.
        overlaps: The pairs of columns that carry much the same information.
        derived: The formulas of the ratios and differences of columns that the model reads.
    """

    model: str
    target: str | None
    rows: float
    classes: tuple[Label, ...]
    class_rows: list[float]
    priors: list[float]
    cutoff: Cutoff | None
    costs: CostTable | None
    columns: list[RankedColumn]
    positive: Label | None
    monotone: dict[str | int, Direction]
    card: CardDescription | None
    refit_reason: RefitReason | None
    lambdas: dict[str, float]
    edges: list[TreeEdge]
    overlaps: list[Overlap]
    derived: list[str]

    @property
    def monotone_class(self) -> Label:
        """The class that the directions are of: the positive one, or else the second."""
        return self.classes[-1] if self.positive is None else self.positive

    def to_dict(self) -> dict[str, Any]:
        """Return what `minrisk inspect MODEL --json` prints, but for the file's name."""
        columns = [
            {"name": column.name, "kind": column.kind, "evidence": column.importance}
            for column in self.columns
        ]
        cutoff = self.cutoff.to_dict() if self.cutoff else None
        refit_reason = str(self.refit_reason) if self.refit_reason else None
        return asdict(self) | {"cutoff": cutoff, "columns": columns, "refit_reason": refit_reason}


def describe_file(
    path: Path, dialect: Dialect, notify: Notify, kinds: Mapping[str, str]
) -> FileDescription:
    """Return how a table is read. Of a large one, only the first, middle and last parts are."""
    cells = open_cells([path], dialect, notify, Expected(kinds))
    given = dataset.given_kinds(cells, kinds)
    if is_large(cells):
        notify(Notice("partly-described", rows=cells.rows))
        positions = sorted({0, len(cells.parts) // 2, len(cells.parts) - 1})
        cells = replace(cells, parts=[cells.parts[position] for position in positions])
    frame = cells.whole(dataset.text_columns(given))
    profiles = dataset.guess_columns(frame, given, FAMILIES, cells.reader).profiles
    return FileDescription(
        file=cells.name,
        rows=frame.height,
        dialect=cells.reader.dialect,
        date_orders=tuple(sorted(cells.reader.seen.date_orders)),
        columns=profiles,
    )


def describe_model(predictor: Predictor) -> ModelDescription:
    """Return what the predictor's model holds, and how it decides."""
    model = predictor.model
    costs = None
    if predictor.costs:
        actions, matrix = amounts_table(predictor.costs, model.classes)
        costs = CostTable(actions, matrix, predictor.costs.reject)
    edges = tree_edges(model) if isinstance(model, Model) else []
    return ModelDescription(
        model=model.name,
        target=predictor.target,
        rows=float(model.summary.totals.sum()),
        classes=model.classes,
        class_rows=model.summary.totals.tolist(),
        priors=model.prior.tolist(),
        cutoff=predictor.cutoff,
        costs=costs,
        columns=_ranked_columns(predictor),
        positive=predictor.positive_class,
        monotone=predictor.directions,
        card=describe_card(model, predictor.dates) if isinstance(model, Model) else None,
        refit_reason=model.refit_reason,
        lambdas=_lambdas(model),
        edges=[TreeEdge(parent, child, strength) for parent, child, strength in edges],
        overlaps=overlaps_of(model, predictor.observed),
        derived=[pair_formula(model, pair) for pair in _number_pairs(model)],
    )


def _number_pairs(model: FittedModel) -> list[NumberPair]:
    """Return the ratios and differences that the default model has chosen."""
    tabulars = [factor for factor in model.plan.factors if isinstance(factor, Tabular)]
    return [pair for factor in tabulars for pair in factor.coding.pairs]


def _ranked_columns(predictor: Predictor) -> list[RankedColumn]:
    """Return the used columns by their importance, and then the others."""
    plan = predictor.model.plan
    importance = importance_of(predictor.shapley, predictor.observed)
    unused = [column for column in range(len(plan.kinds)) if column not in importance]
    return [
        RankedColumn(plan.name_of(column), plan.kinds[column], importance.get(column))
        for column in (*importance, *unused)
    ]


def _lambdas(model: FittedModel) -> dict[str, float]:
    """Return the Yeo-Johnson exponent of each column that has one."""
    return {
        model.plan.name_of(column): power.exponent
        for factor in model.plan.factors
        if isinstance(factor, Numeric)
        for column, power in zip(factor.columns, factor.powers or ())
    }


def effects_of(
    predictor: Predictor, most_columns: int | None = None, *, with_pairs: bool = True
) -> Effects:
    """Return the model's effects, of all columns or only of this many of the most important."""
    has_two_classes = len(predictor.classes) == 2
    positive = default_class(predictor) if has_two_classes else predictor.positive_class
    return find_effects(
        predictor.shapley,
        predictor.observed,
        positive,
        most_columns=most_columns,
        with_pairs=with_pairs,
    )


def model_report(predictor: Predictor, path: str | os.PathLike[str] | None, *, force: bool) -> str:
    """Return the page of `minrisk inspect --report`, and write it to `path` if there is one."""
    from minrisk.output.report.model_plots import render_model_page

    effects = effects_of(predictor, _DRAWN_COLUMNS)
    return render_model_page(
        describe_model(predictor), effects, n_drawn=_DRAWN_COLUMNS, path=path, force=force
    )
