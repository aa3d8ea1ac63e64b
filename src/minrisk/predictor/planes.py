"""For a model of a few numbers: each pair of them as a plane, to be judged by eye."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.reading.amounts import amounts_in
from minrisk.data.tables.columns import numbers_of
from minrisk.data.tables.labels import Labels, label_array
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Columns, Table
from minrisk.decisions.costs import row_amounts
from minrisk.decisions.rule import apply_rule
from minrisk.models.model import Model
from minrisk.models.terms import QuadraticTerm
from minrisk.models.transforms.blurring import blurred_points
from minrisk.output.report.decision_regions import SIDE, Plane, grid_over
from minrisk.predictor.predictor import Predictor

_MOST_COLUMNS, _MOST_CLASSES = 4, 10


def planes_of(predictor: Predictor, table: Table, labels: Labels) -> Iterator[Plane]:
    """The other columns are gaps there. A cost's column that is no axis is at its median."""
    model, used = predictor.model, predictor.model.plan.used_columns
    are_numbers = all(model.plan.kinds[j] in ("gaussian", "kernel", "poisson") for j in used)
    if not are_numbers or len(used) > _MOST_COLUMNS or len(model.classes) > _MOST_CLASSES:
        return
    codes, carried = labels.among(model.classes).codes, labels.carried
    usual = amounts_in(carried, row_amounts(predictor.costs), len(codes))
    for pair in combinations(used, 2):
        x, names = (
            numbers_of(table, pair).copy(),
            (model.plan.name_of(pair[0]), model.plan.name_of(pair[1])),
        )
        if not (whole := ~np.isnan(x).any(axis=1)).any():
            continue
        x[whole] = np.column_stack([blurred_points(own) for own in x[whole].T])
        grid = grid_over(*np.quantile(x[whole], [0.005, 0.995], axis=0))
        cells = np.full((len(grid), table.n_columns), np.nan)
        counts = [model.plan.kinds[j] == "poisson" for j in pair]
        cells[:, pair] = np.where(counts, np.maximum(grid, 0), grid)
        on_axes = spelling_matcher(dict(zip(names, range(1, 3))))
        amounts = {
            name: grid[:, axis - 1]
            if (axis := on_axes(name))
            else np.full(len(grid), np.median(own))
            for name, own in usual.items()
        }
        posterior = model.probabilities(Table(cells, len(grid), table.names))
        risk_table = apply_rule(posterior, model.classes, predictor.rule, amounts)
        actions = label_array(risk_table.prices.choices)[risk_table.chosen]
        densities = _normal_densities(model, pair, grid)
        if densities is None:
            densities = np.array(
                [_smoothed(x[whole & (codes == k)], grid) for k in range(len(model.classes))]
            )
        yield Plane(names, grid, model.classes, x[whole], codes[whole], densities, actions)


def _normal_densities(model: Model, pair: Columns, grid: Floats) -> Floats | None:
    """[classes, points], if the model takes both columns for normal."""
    n_classes, width = len(model.classes), len(model.plan.kinds)
    mean, covariance = np.full((n_classes, width), np.nan), np.zeros((n_classes, width, width))
    x = grid.copy()
    for term in model.terms():
        if isinstance(term, QuadraticTerm):
            own = np.array(term.inputs.columns, int)
            mean[:, own] = term.centre + term.mean
            covariance[:, own[:, None], own] = np.linalg.pinv(
                term.whitening.swapaxes(1, 2) @ term.whitening
            )
            for column, power in zip(own, term.inputs.powers or ()):
                if column in pair:
                    x[:, pair.index(column)] = power.apply(grid[:, pair.index(column)])
    if np.isnan(mean[:, pair]).any():
        return None
    offsets, precision = x - mean[:, None, pair], np.linalg.pinv(covariance[:, pair][:, :, pair])
    return np.asarray(np.exp(-((offsets @ precision) * offsets).sum(axis=2) / 2))


def _smoothed(rows: Floats, grid: Floats) -> Floats:
    """A kernel density, with Scott's bandwidth."""
    widths = (rows.std(axis=0) if len(rows) else 0) * max(len(rows), 1) ** (-1 / 6) + np.ptp(
        grid, axis=0
    ) / SIDE
    return np.asarray(np.exp(-(((grid[:, None] - rows) / widths) ** 2).sum(axis=2) / 2).sum(axis=1))
