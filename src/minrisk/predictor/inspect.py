"""Describe how a file is read, and what a model holds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from minrisk.base.notices import Notice, Notify
from minrisk.data.reading import dataset
from minrisk.data.reading.cells import open_cells
from minrisk.data.reading.dialect import SEPARATORS, Dialect, Expected
from minrisk.data.reading.first_pass import is_large
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs, amounts_table
from minrisk.explaining.effects import importances
from minrisk.models.scorecard.card_description import describe_card
from minrisk.models.textbook.naive import FAMILIES
from minrisk.models.textbook.normal import Numeric
from minrisk.models.textbook.tree import tree_edges
from minrisk.predictor.predictor import Predictor


def describe_file(
    path: Path, dialect: Dialect, notify: Notify, kinds: Mapping[str, str]
) -> dict[str, Any]:
    cells = open_cells([path], dialect, notify, Expected(kinds))
    given = dataset.given_kinds(cells, kinds)
    if is_large(cells):
        notify(Notice("partly-described", rows=cells.rows))
        places = dict.fromkeys([0, len(cells.parts) // 2, len(cells.parts) - 1])
        cells = replace(cells, parts=[cells.parts[at] for at in places])
    frame = cells.whole(dataset.text_columns(given))
    profiles = dataset.guess_columns(frame, given, FAMILIES, cells.reader).profiles
    columns = [asdict(profile) for profile in profiles]
    found, names = cells.reader.dialect, {sign: name for name, sign in SEPARATORS.items()}
    guesses = asdict(found) | {
        "separator": names.get(found.separator or "", found.separator),
        "quote": "none" if found.quote == "" else found.quote,
        "date_order": found.date_order or ", ".join(sorted(cells.reader.date_orders)) or None,
    }
    return {"file": cells.name, "rows": frame.height, "dialect": guesses, "columns": columns}


def describe_model(predictor: Predictor) -> dict[str, Any]:
    model, plan = predictor.model, predictor.model.plan
    sizes = importances(predictor.shapley).tolist() if model.summary.totals.any() else []
    evidence = dict(zip(plan.used_columns, sizes))
    columns: list[dict[str, Any]] = [
        {"name": plan.name_of(j), "kind": kind, "evidence": evidence.get(j)}
        for j, kind in enumerate(plan.kinds)
    ]
    numeric = [factor for factor in plan.factors if isinstance(factor, Numeric)]
    powers = [pair for factor in numeric for pair in zip(factor.columns, factor.powers or ())]
    return {
        "model": plan.recipe.model,
        "target": predictor.target,
        "rows": float(model.summary.totals.sum()),
        "classes": model.classes,
        "class_rows": model.summary.totals.tolist(),
        "priors": model.prior.tolist(),
        "cutoff": predictor.cutoff and predictor.cutoff.to_dict(),
        "costs": predictor.costs and _describe_costs(predictor.costs, model.classes),
        "columns": sorted(columns, key=lambda c: 1 if c["evidence"] is None else -c["evidence"]),
        "positive": predictor.positive_class,
        "monotone": predictor.directions,
        "card": describe_card(model, predictor.dates),
        "refit_reason": model.refit_reason,
        "lambdas": {plan.name_of(column): power.exponent for column, power in powers},
        "edges": [dict(zip(("parent", "child", "strength"), edge)) for edge in tree_edges(model)],
    }


def _describe_costs(costs: Costs, classes: Sequence[Label]) -> dict[str, Any]:
    actions, matrix = amounts_table(costs, classes)
    return {"actions": actions, "matrix": matrix, "reject": costs.reject}
