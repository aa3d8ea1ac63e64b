"""What a model file holds, and the checks that it passes before it is used."""

import math
import os
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Union

import msgspec

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs
from minrisk.decisions.cutoff import Cutoff
from minrisk.densities.factor import Factor
from minrisk.densities.families import FAMILIES
from minrisk.densities.multivariate import Multivariate
from minrisk.densities.tree import Tree
from minrisk.densities.weighted.bags import WeightedCounts, WeightedText
from minrisk.densities.weighted.categories import WeightedCategories
from minrisk.densities.weighted.tabular import Tabular
from minrisk.models.model import Model
from minrisk.models.origin import Origin
from minrisk.models.plan import Plan, Recipe, Settings
from minrisk.storage.archive import damaged, read_archive, write_archive
from minrisk.summaries.comoments import CoMoments
from minrisk.summaries.counts import Counts, CountsAndSums, LevelCounts
from minrisk.summaries.moments import Moments
from minrisk.summaries.pairs import PairCounts
from minrisk.summaries.statistic import Statistic
from minrisk.summaries.summary import Summary
from minrisk.tables.kinds import IGNORE
from minrisk.tables.labels import Label, sorted_classes
from minrisk.tables.priors import priors_by_class
from minrisk.tables.reading import Reading

if TYPE_CHECKING:
    _AnyFactor = Factor
    _AnyStatistic = Statistic
else:  # the only types that a file can name
    _AnyFactor = Union[
        *FAMILIES.values(),
        Multivariate,
        Tree,
        Tabular,
        WeightedCategories,
        WeightedCounts,
        WeightedText,
    ]
    _AnyStatistic = Moments | Counts | LevelCounts | CoMoments | PairCounts | CountsAndSums


@dataclass(frozen=True, eq=False)
class Saved:
    """A model with its decision rule, and the name of the column that it predicts."""

    model: Model
    costs: Costs | None = None
    target: str | None = None
    cutoff: Cutoff | None = None
    reading: Reading | None = None


class _Costs(msgspec.Struct):
    amounts: list[tuple[Label, Label, float]]
    reject: float | None
    actions: tuple[Label, ...] | None


class _Content(msgspec.Struct, forbid_unknown_fields=True):
    target: str | None
    reading: Reading | None
    recipe: Recipe
    settings: Settings
    origin: Origin
    costs: _Costs | None
    cutoff: Cutoff | None
    classes: tuple[Label, ...]
    totals: Floats
    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    factors: tuple[_AnyFactor, ...]
    statistics: tuple[_AnyStatistic, ...]


def save(saved: Saved, path: str | os.PathLike[str]) -> None:
    model, costs = saved.model, None
    if saved.costs is not None:
        saved.costs.matrix(model.classes)
        amounts = [(*pair, amount) for pair, amount in saved.costs.amounts.items()]
        costs = _Costs(amounts, saved.costs.reject, saved.costs.actions)
    parts = msgspec.structs.asdict(model.plan) | msgspec.structs.asdict(model.summary)
    write_archive(
        path,
        _Content(
            saved.target,
            saved.reading,
            settings=model.settings,
            origin=model.origin,
            costs=costs,
            cutoff=saved.cutoff,
            **parts,
        ),
    )


def load(path: str | os.PathLike[str]) -> Saved:
    content = read_archive(path, _Content)
    plan = Plan(content.recipe, content.names, content.kinds, content.factors)
    summary = Summary(content.classes, content.totals, content.statistics)
    try:
        _check_plan(plan)
        _check_summary(summary, plan)
        _check_settings(content.settings, summary)
        if content.origin.evidence and len(content.origin.evidence) != len(plan.used_columns):
            raise ValueError("the evidence does not fit the columns")
        if content.cutoff:
            content.cutoff.check(summary.classes)
        costs = None
        if content.costs is not None:
            amounts = {(true, action): amount for true, action, amount in content.costs.amounts}
            costs = Costs(amounts, content.costs.reject, actions=content.costs.actions)
            costs.matrix(summary.classes)
    except ValueError as error:
        raise damaged(path, error) from None
    return Saved(
        Model(plan, summary, content.settings, content.origin),
        costs,
        content.target,
        content.cutoff,
        content.reading,
    )


def _check_plan(plan: Plan) -> None:
    if not set(plan.kinds) <= {*FAMILIES, IGNORE}:
        raise ValueError("a column has an unknown kind")
    if plan.names is not None and not len(set(plan.names)) == len(plan.names) == len(plan.kinds):
        raise ValueError("the names do not fit the columns")
    used = set(plan.used_columns)
    for factor in plan.factors:
        ascending = all(low < high for low, high in pairwise(factor.columns))
        if not factor.columns or not ascending or not used.issuperset(factor.columns):
            raise ValueError("a factor names columns that the model does not have")


def _check_summary(summary: Summary, plan: Plan) -> None:
    """The kernels do not check bounds, so every shape is checked against the plan here."""
    if not summary.classes or sorted_classes(set(summary.classes)) != summary.classes:
        raise ValueError("the classes are not distinct and sorted")
    if summary.totals.shape != (len(summary.classes),) or (summary.totals < 0).any():
        raise ValueError("the totals do not fit the classes")
    for factor, statistic in zip(plan.factors, summary.statistics, strict=True):
        arrays = statistic.arrays()
        if any(len(values) != len(summary.classes) for values in arrays.values()):
            raise ValueError("a statistic does not fit the classes")
        if (arrays["counts"] < 0).any():
            raise ValueError("a count is negative")
        # The empty statistic that gives the right shapes must itself be safe to allocate.
        if factor.cells_per_class() > sum(values[0].size for values in arrays.values()):
            raise ValueError("a statistic is smaller than its factor needs")
    for statistic, expected in zip(summary.statistics, plan.empty_summary((0,)).statistics):
        if type(statistic) is not type(expected) or statistic.layout() != expected.layout():
            raise ValueError("a statistic does not fit its factor")


def _check_settings(settings: Settings, summary: Summary) -> None:
    smoothing = settings.smoothing
    if not (0 <= smoothing.alpha < math.inf and 0 <= (smoothing.shrinkage or 0) <= 1):
        raise ValueError("the smoothing is out of range")
    if settings.priors is not None:
        priors_by_class(dict(settings.priors), summary.classes)
