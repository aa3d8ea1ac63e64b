"""What a model file holds, and the checks that it passes before it is used.

`archive.py` has the container, and `upgrades.py` the steps from older formats.
"""

import io
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Union

import msgspec

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import MODEL
from minrisk.base.files.writing import replacing
from minrisk.data.history.recipe import HistoryRecipe
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.rules import ReadingRules
from minrisk.data.tables.labels import Label, priors_by_class, sorted_classes
from minrisk.decisions.costs import Costs, actions_of
from minrisk.decisions.formulas import Amount
from minrisk.decisions.rule import Cutoff, Rule
from minrisk.models.default.bag_terms import WeightedCounts, WeightedText, WeightedTokens
from minrisk.models.default.column_terms import WeightedCategories
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.factor import Factor, Smoothing
from minrisk.models.meaning.meaning_factor import VectorSums, WeightedMeaning
from minrisk.models.model import Model
from minrisk.models.plans import Origin, Plan, Recipe, Settings
from minrisk.models.scorecard.card import Scorecard
from minrisk.models.summaries.counts import CountsAndSums, LevelCounts, PairCounts, SlotCounts
from minrisk.models.summaries.moments import CoMoments, Moments
from minrisk.models.summaries.summary import Statistic, Summary
from minrisk.models.textbook.discriminant import Multivariate
from minrisk.models.textbook.naive import FAMILIES
from minrisk.models.textbook.tree import Tree
from minrisk.predictor.monitoring.baseline import Baseline
from minrisk.predictor.monitoring.ledger import Ledger
from minrisk.predictor.predictor import Predictor, Wrapper
from minrisk.predictor.storage.archive import damaged, pack, unpack

if TYPE_CHECKING:
    _AnyFactor = Factor
    _AnyStatistic = Statistic
else:  # These are the only types that a file can name.
    _WEIGHTED = Tabular, WeightedCategories, WeightedCounts, WeightedText, WeightedTokens
    _AnyFactor = Union[
        *FAMILIES.values(), Multivariate, Tree, Scorecard, WeightedMeaning, *_WEIGHTED
    ]
    _AnyStatistic = (
        Moments | SlotCounts | LevelCounts | CoMoments | PairCounts | CountsAndSums | VectorSums
    )


class _Costs(msgspec.Struct, forbid_unknown_fields=True, tag="costs"):
    """Costs as they are stored, with a (true class, action, amount) triple for each."""

    amounts: list[tuple[Label, Label, Amount]]
    reject: Amount | None
    actions: tuple[Label, ...] | None


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    """The smoothing and the priors, which turn the summaries into estimates."""

    alpha: Annotated[float, msgspec.Meta(ge=0)]
    shrinkage: Annotated[float, msgspec.Meta(ge=0, le=1)] | None
    priors: tuple[tuple[Label, float], ...] | None


class _Content(msgspec.Struct, forbid_unknown_fields=True):
    """Everything that a model file holds. docs/model-file.md describes the fields."""

    target: str | None
    reading: ReadingRules | None
    rule: _Costs | Cutoff | None
    settings: _Settings
    origin: Origin
    recipe: Recipe
    classes: tuple[Label, ...]
    totals: Floats
    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    factors: tuple[_AnyFactor, ...]
    statistics: tuple[_AnyStatistic, ...]
    wrapper: Wrapper | None = None
    positive: Label | None = None
    baseline: Baseline | None = None
    ledger: Ledger | None = None
    history: HistoryRecipe | None = None


def save(predictor: Predictor, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write the model file, whole or not at all."""
    data = to_bytes(predictor)
    with replacing(path, MODEL, force=force) as stream:
        stream.write(data)


def load(path: str | os.PathLike[str]) -> Predictor:
    """Return the predictor in a model file of any released format."""
    try:
        with Path(path).open("rb") as stream:
            return replace(read(stream, path), loaded_from=str(path))
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def to_bytes(predictor: Predictor) -> bytes:
    """Return the bytes of the predictor's model file."""
    model = predictor.model.native("save")
    smoothing = model.settings.smoothing
    ledger = predictor.stored_ledger
    content = _Content(
        target=predictor.target,
        reading=predictor.reading,
        rule=_stored_rule(predictor),
        settings=_Settings(
            alpha=smoothing.alpha, shrinkage=smoothing.shrinkage, priors=model.settings.priors
        ),
        origin=model.origin,
        recipe=model.plan.recipe,
        classes=model.classes,
        totals=model.summary.totals,
        names=model.plan.names,
        kinds=model.plan.kinds,
        factors=model.plan.factors,
        statistics=model.summary.statistics,
        wrapper=predictor.wrapper,
        positive=predictor.positive,
        baseline=predictor.baseline,
        ledger=ledger if ledger and ledger.describes(model) else None,
        history=predictor.history,
    )
    return pack(content)


def _stored_rule(predictor: Predictor) -> _Costs | Cutoff | None:
    """Return the rule as it is stored. Costs that do not fit the classes are refused."""
    costs = predictor.costs
    if costs is None:
        return predictor.cutoff
    actions_of(costs, predictor.classes)
    amounts = [(true, action, amount) for (true, action), amount in costs.amounts.items()]
    return _Costs(amounts=amounts, reject=costs.reject, actions=costs.actions)


def from_bytes(data: bytes) -> Predictor:
    """Return the predictor whose model file a pickle holds."""
    return read(io.BytesIO(data), "in the pickle")


def read(stream: BinaryIO, path: object) -> Predictor:
    """Return the predictor in the stream, after all checks. Messages call the file `path`."""
    content = unpack(stream, _Content, path)
    plan = Plan(
        recipe=content.recipe, names=content.names, kinds=content.kinds, factors=content.factors
    )
    summary = Summary(classes=content.classes, totals=content.totals, statistics=content.statistics)
    smoothing = Smoothing(alpha=content.settings.alpha, shrinkage=content.settings.shrinkage)
    priors = content.settings.priors
    try:
        _check_plan(plan)
        _check_summary(summary, plan)
        if priors is not None:
            priors_by_class(dict(priors), summary.classes)
        if content.positive not in (None, *summary.classes):
            raise ValueError("the positive class is not a class")
        rule = _checked_rule(content.rule, summary.classes)
    except ValueError as error:
        raise damaged(path, error) from None
    model = Model(plan, summary, Settings(smoothing, priors), content.origin)
    return Predictor(
        model=model,
        rule=rule,
        target=content.target,
        reading=content.reading,
        wrapper=content.wrapper,
        positive=content.positive,
        baseline=content.baseline,
        stored_ledger=content.ledger,
        history=content.history,
    )


def _checked_rule(stored: _Costs | Cutoff | None, classes: tuple[Label, ...]) -> Rule:
    """Return the stored rule, or raise an error if it does not fit the classes."""
    if isinstance(stored, _Costs):
        amounts = {(true, action): amount for true, action, amount in stored.amounts}
        costs = Costs(amounts, stored.reject, actions=stored.actions)
        actions_of(costs, classes)
        return costs
    if stored:
        stored.check(classes)
    return stored


def _check_plan(plan: Plan) -> None:
    """Raise an error unless the kinds, the names and the factors fit the same columns."""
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
    """Raise an error unless every shape fits the plan, as the kernels do not check bounds."""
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
