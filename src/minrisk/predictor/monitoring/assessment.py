"""Monitor: new rows against what a model knows of its training rows."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats, Integers, ratio, tally
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.notices import Notice, NoticeTally, Notify
from minrisk.data.reading.cells import detached, joined
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Carried, read_groups, read_times, read_weights
from minrisk.data.reading.targets import label_values, plain_floats, typed_label
from minrisk.data.reading.values.dates import is_dated
from minrisk.data.reading.values.reader import ValueReader
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.joining import joined_tables
from minrisk.data.tables.labels import Label, label_array
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Strings, Table
from minrisk.decisions.costs import row_amounts
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.rule import apply_rule
from minrisk.evaluation.estimate import undefined
from minrisk.evaluation.evaluate_rows import evaluate
from minrisk.predictor.contributions import default_class
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.baseline import (
    CALIBRATED,
    Baseline,
    calibrated,
    effective_size_ratio,
    main_figures,
)
from minrisk.predictor.monitoring.drift import Reference, changes, undrifted
from minrisk.predictor.monitoring.expected import ASSUMPTION, class_mix, expected_figures
from minrisk.predictor.monitoring.other_units import other_units, size_histogram, size_histograms
from minrisk.predictor.predict import open_rows
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.scope import periods_of

# A longer table is judged by a random share of its rows.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 200_000, 4_000_000, 5000
_MOVED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class _Rows:
    """`truth` has None for a row whose outcome is still open."""

    table: Table
    amounts: dict[str, Floats]
    posterior: Floats
    truth: Array | None
    times: Floats | None
    weights: Floats
    groups: Array | None

    def __getitem__(self, rows: Integers) -> "_Rows":
        amounts = {name: own[rows] for name, own in self.amounts.items()}
        others = self.truth, self.times, self.groups
        truth, times, groups = (None if own is None else own[rows] for own in others)
        known = self.table[rows], amounts, self.posterior[rows]
        return _Rows(*known, truth, times, self.weights[rows], groups)


def monitored(
    predictor: Predictor, data: object, dialect: Dialect, listener: Listener, time: str | None
) -> dict[str, Any]:
    """What `minrisk monitor --json` prints."""
    heard: list[Notice] = []
    rows, total, source, are_dates = _read(
        predictor, data, dialect, replace(listener, notify=heard.append), time
    )
    sizes = size_histograms(predictor.numbers, rows.table)
    sizes |= {predictor.amounts[name]: size_histogram(own) for name, own in rows.amounts.items()}
    rescaled = other_units(predictor, sizes, heard)
    for notice in dict.fromkeys([*heard, *rescaled]):
        listener.notify(notice)
    if not predictor.baseline:
        unshaped = [each.name for each in predictor.references if not each.is_shaped]
        what = "its test's figures" + f", or the true spread of {listed(unshaped, 3)}" * bool(
            unshaped
        )
        listener.notify(Notice("no-baseline", what=what))
    baseline = predictor.baseline or Baseline()
    finder = predictor.training_row_finder()
    finder.count(rows.table)
    if is_training_table := finder.has_training_rows():
        listener.notify(Notice("training-rows", source=source))
    if not _is_calibrated(predictor):
        listener.notify(Notice("uncalibrated"))
    result = {
        "file": source,
        **_judged(predictor, rows, details=True, are_seen=is_training_table),
        "rows": total,
        "rows_checked": rows.table.n_rows,
        "training_rows": is_training_table,
    }
    result["other_units"] = [each.columns[0] for each in rescaled]
    result["unchecked"] = [
        n for n in predictor.needed if n not in {r.name for r in predictor.references}
    ]
    result["assumption"] = ASSUMPTION
    result["training"] = {
        name: dict(zip(("value", "low", "high"), own)) for name, own in baseline.figures.items()
    }
    result |= _class_mix(predictor, rows)
    if rows.times is not None:
        result["periods"] = [
            {
                "start": start,
                "end": end,
                **_judged(predictor, rows[own], details=False, are_seen=is_training_table),
            }
            for start, end, own in periods_of(rows.times, are_dates)
        ]
    return result


def _is_calibrated(predictor: Predictor) -> bool:
    """Return whether the probabilities are true, or training has noted how to correct them."""
    bands = predictor.baseline.calibration if predictor.baseline else ()
    return predictor.model.plan.recipe.model in CALIBRATED or len(bands) == len(
        predictor.model.classes
    )


def _class_mix(predictor: Predictor, rows: _Rows) -> dict[str, Any]:
    """Return the mix that the labels show, or without any, the one that the rows suggest."""
    model, baseline = predictor.model, predictor.baseline or Baseline()
    observed = np.zeros(len(model.classes))
    if rows.truth is not None:
        observed = np.array([rows.weights @ (rows.truth == label) for label in model.classes])
    if observed.any():
        live = observed / observed.sum()
    else:
        posterior = calibrated(rows.posterior, baseline.calibration)
        live = class_mix(posterior, rows.weights, model.prior)
    mixes = zip(model.classes, model.prior.tolist(), live.tolist())
    return {
        "class_mix": [dict(zip(("class", "training", "live"), mix)) for mix in mixes],
        "class_mix_observed": bool(observed.any()),
    }


def _read(
    predictor: Predictor, data: object, dialect: Dialect, listener: Listener, time: str | None
) -> tuple[_Rows, int, str, bool]:
    """Also the number of all rows, the data's name, and whether its times are dates."""
    model, notices, random = predictor.model, NoticeTally(), np.random.default_rng(0)
    cells, wanted, _ = open_rows(predictor, data, dialect, listener.notify, every_row=False)
    related = (
        predictor.reading and predictor.reading.weight,
        predictor.baseline and predictor.baseline.group,
    )
    find = spelling_matcher(dict(zip(cells.columns, cells.columns)))
    target, weight, group = (find(name) if name else None for name in (predictor.target, *related))
    for name in (name for name in related if name and not find(name)):
        listener.notify(Notice("no-relation", name))
    time = None if time is None else cells.find(time, "to take as the time")
    carried, reader = (
        Carried(row_amounts(predictor.costs)).found_in(cells, None),
        replace(cells.reader, notify=notices.add),
    )
    room = max(
        min(_MOST_ROWS, _MOST_CELLS // (len(cells.columns) + len(model.classes))), _FEWEST_ROWS
    )
    extras = list(dict.fromkeys(filter(None, (target, time, weight, group))))
    parts, others, total = list[Table](), list[pl.DataFrame](), 0
    with listener.progress("Reading", len(cells.parts)) as advance:
        for chunk in cells.chunks(text={*wanted.text, *extras}):
            drawn = np.flatnonzero(random.random(chunk.height) * cells.rows < room)
            own = chunk[drawn]
            table = wanted.table_of(own, reader)
            amounts = [plain_floats(own[name], reader) for name in carried.amounts.values()]
            columns = [*map(table.column, range(table.n_columns)), *map(as_column, amounts)]
            parts.append(Table(columns, len(drawn)))
            others.append(detached(pl.DataFrame([own[name] for name in extras])))
            total += chunk.height
            advance()
    for notice in notices:
        listener.notify(notice)
    whole, other, width = joined_tables(parts), joined(others), len(wanted.names)
    table = Table(list(map(whole.column, range(width))), whole.n_rows, wanted.names)
    filled = {
        name: _filled(np.asarray(whole.column(width + k)), name, listener.notify)
        for k, name in enumerate(carried.amounts)
    }
    times = read_times(other[time], cells.reader) if time else None
    truth = _truth(other[target], cells.reader, model.classes) if target else None
    days = None if times is None else np.asarray(as_column(times), np.float64)
    weights = read_weights(other[weight], cells.reader) if weight else np.ones(table.n_rows)
    groups = read_groups(other[group], cells.reader) if group else None
    rows = _Rows(table, filled, model.probabilities(table), truth, days, weights, groups)
    return rows, total, cells.name, times is not None and is_dated(times)


def _filled(amounts: Floats, name: str, notify: Notify) -> Floats:
    """Lost cells are a fault to report, and so must not end the check."""
    if (known := np.isfinite(amounts)).all():
        return amounts
    usual = float(np.median(amounts[known])) if known.any() else 0.0
    notify(Notice("filled-amounts", name, count=np.count_nonzero(~known), usual=usual))
    return np.where(known, amounts, usual)


def _truth(cells: pl.Series, reader: ValueReader, classes: tuple[Label, ...]) -> Array:
    written = label_values(cells, reader).to_list()
    meant = {each: typed_label(each, classes) for each in set(written) - {None}}
    if new := [label for label in meant.values() if label not in classes]:
        raise MinriskError(
            f"Column {quote(cells.name)} has the label {quote(new[0])}, which the model does not "
            "know. Correct it, or leave the cell empty if the outcome is still open."
        )
    return np.array([meant.get(each) for each in written], object)


def _judged(predictor: Predictor, rows: _Rows, *, details: bool, are_seen: bool) -> dict[str, Any]:
    classes = predictor.model.classes
    positive = default_class(predictor) if len(classes) == 2 else predictor.positive_class
    risk_table = apply_rule(rows.posterior, classes, predictor.rule, rows.amounts)
    columns = sorted(
        _columns(predictor, rows, details), key=lambda c: (not c["drifted"], -(c.get("moves") or 0))
    )
    baseline = predictor.baseline or Baseline()
    chances = calibrated(rows.posterior, baseline.calibration), rows.weights
    expected = expected_figures(*chances, risk_table, classes, positive, baseline.figures)
    observed = _observed(predictor, rows, risk_table, positive)
    if are_seen:
        expected = _withheld(expected, "the rows were trained on")
        observed = observed and _withheld(observed, "the rows were trained on")
    elif not _is_calibrated(predictor):
        expected = _withheld(expected, "the probabilities are not calibrated")
    elif any(change["kind"] != "distribution" for each in columns for change in each["changes"]):
        expected = _withheld(expected, "a column has gaps, levels or values that training lacked")
    return {
        "rows": rows.table.n_rows,
        "drifted": [each["name"] for each in columns if each["drifted"]],
        **({"columns": columns, "positive": positive} if details else {}),
        "expected": expected,
        "observed": observed,
        "promise": _promise(predictor, observed),
    }


def _withheld(figures: dict[str, Any], reason: str) -> dict[str, Any]:
    """Return the figures as undefined ones, since their values would flatter the model."""
    blank = undefined(reason).to_dict()
    return {
        name: each | blank if isinstance(each, dict) else each for name, each in figures.items()
    }


def _columns(predictor: Predictor, rows: _Rows, details: bool) -> Iterator[dict[str, Any]]:
    baseline = predictor.baseline or Baseline()
    worth = effective_size_ratio(rows.weights, rows.groups)
    has_only_weights = predictor.reading and predictor.reading.weight and not baseline.group
    if rows.groups is None and not has_only_weights:  # the rows are related as training's were
        worth *= baseline.effective_size_ratio
    for reference in predictor.references:
        counts = tally(reference.cells_of(rows.table), rows.weights, len(reference.counts))
        found = changes(
            reference, counts, len(predictor.references), (baseline.effective_size_ratio, worth)
        )
        column = {
            "name": reference.name,
            "drifted": bool(found),
            "changes": list(map(asdict, found)),
        }
        if details:
            before = tally(reference.cells, reference.spread.shares, len(counts)).tolist()
            cells = zip(reference.labels, before, ratio(counts, counts.sum()).tolist())
            column["cells"] = [
                dict(zip(("cell", "before", "after"), c)) for c in cells if any(c[1:])
            ]
            column["moves"] = _moved(predictor, rows, reference) if found else None
        yield column


def _moved(predictor: Predictor, rows: _Rows, reference: Reference) -> float:
    """The share of decisions that would differ, had this column not drifted."""
    some = rows[np.random.default_rng(0).permutation(rows.table.n_rows)[:_MOVED_ROWS]]
    table = undrifted(reference, some.table)
    mended = dict(some.amounts)
    for name in (name for name, own in predictor.amounts.items() if own == reference.name):
        if not isinstance(values := table.column(reference.spread.column), Strings):
            mended[name] = np.where(np.isnan(values), mended[name], values)
    sides = (some.posterior, some.amounts), (predictor.model.probabilities(table), mended)
    now, then = (apply_rule(p, predictor.model.classes, predictor.rule, x).chosen for p, x in sides)
    return float(np.mean(now != then))


def _observed(
    predictor: Predictor, rows: _Rows, risk_table: RiskTable, positive: Label | None
) -> dict[str, Any] | None:
    """On the rows that have a label."""
    if rows.truth is None or not set(rows.truth[rows.weights > 0].tolist()) - {None}:
        return None
    known = np.flatnonzero(np.not_equal(rows.truth, np.array(None)))
    own, decided = rows[known], label_array(risk_table.prices.choices)[risk_table.chosen[known]]
    given: dict[str, Any] = {
        "costs": predictor.costs,
        "data": own.amounts or None,
        "classes": predictor.model.classes,
    }
    if (own.weights != 1).any():
        given |= {"sample_weight": own.weights, "survey_weights": True}
    if own.groups is not None and (own.groups != own.groups[0]).any():
        given["groups"] = own.groups
    e = evaluate(rows.truth[known].tolist(), own.posterior, decided, positive, **given)
    return {"rows": len(known)} | {name: each.to_dict() for name, each in main_figures(e).items()}


def _promise(predictor: Predictor, observed: dict[str, Any] | None) -> dict[str, Any] | None:
    """It is broken only if the whole interval is under the target."""
    promise = predictor.cutoff.promise if predictor.cutoff else None
    if promise is None:
        return None
    target = promise.target
    figure = (observed or {}).get(promise.figure)
    status = "unchecked"
    if figure and figure["value"] is not None:
        status = (
            "broken"
            if figure["high"] < target
            else "kept"
            if figure["value"] >= target
            else "unclear"
        )
    return {"figure": promise.figure, "target": target, "status": status}
