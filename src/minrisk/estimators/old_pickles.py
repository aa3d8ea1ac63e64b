"""Open the estimators that users pickled with earlier releases. minrisk itself never unpickles.

A pickle names each class by its module. Python imports this package before any module in it, and
a pickle names its estimator before what that holds, so the old paths are registered in time.

Since release 0.2.0 an estimator pickles its model as a model file, which `storage.upgrades`
migrates. Release 0.1.0 pickled the model's own objects, with their fields by position.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, TypeAlias

from minrisk.predictor.predictor import Predictor
from minrisk.predictor.storage.upgrades import promise_from_words

State: TypeAlias = dict[str, Any]

# Each key is a path under `minrisk` that users' pickles name, and so never changes. Its value is
# where the class is today.
CLASSES = {
    "decisions.costs:Costs": "minrisk.decisions.costs:Costs",
    "densities.factor:Smoothing": "minrisk.models.factor:Smoothing",
    "estimators.gaussian:GaussianBayes": "minrisk.estimators.textbook:GaussianBayes",
    "estimators.naive:NaiveBayes": "minrisk.estimators.textbook:NaiveBayes",
    "estimators.scorecard:ScorecardClassifier": "minrisk.estimators.weighted:ScorecardClassifier",
    "estimators.tree:TreeAugmentedBayes": "minrisk.estimators.textbook:TreeAugmentedBayes",
    "models.model:Model": "minrisk.models.model:Model",
}

# The same for the classes that release 0.1.0 pickled by position. With each come today's names of
# the fields, in the order of that release. Any further values are of fields that are gone.
STRUCTS = {
    "decisions.cutoff:Cutoff": ("builtins:dict", "positive threshold promise"),
    "densities.bernoulli:Bernoulli": (
        "minrisk.models.textbook.count_families:Bernoulli",
        "columns",
    ),
    "densities.categorical:Categorical": (
        "minrisk.models.textbook.categorical:Categorical",
        "columns",
    ),
    "densities.gaussian:Gaussian": ("minrisk.models.textbook.normal:Gaussian", "columns powers"),
    "densities.kernel:KernelDensity": (
        "minrisk.models.textbook.kernel_density:KernelDensity",
        "columns edges",
    ),
    "densities.multinomial:Multinomial": (
        "minrisk.models.textbook.count_families:Multinomial",
        "columns",
    ),
    "densities.multivariate:Multivariate": (
        "minrisk.models.textbook.discriminant:Multivariate",
        "columns powers shared",
    ),
    "densities.poisson:Poisson": ("minrisk.models.textbook.count_families:Poisson", "columns"),
    "densities.text:Text": ("minrisk.models.textbook.text:Text", "columns"),
    "densities.tree:Tree": ("minrisk.models.textbook.tree:Tree", "columns edges"),
    "densities.weighted.bags:BagWeights": (
        "minrisk.models.default.bag_terms:BagWeights",
        "unit plain damped slope intercept",
    ),
    "densities.weighted.bags:WeightedCounts": (
        "minrisk.models.default.bag_terms:WeightedCounts",
        "columns presence weights",
    ),
    "densities.weighted.bags:WeightedText": (
        "minrisk.models.default.bag_terms:WeightedText",
        "columns weights",
    ),
    "densities.weighted.blocks:Block": (
        "minrisk.models.default.block_terms:Block",
        "width shared centres weight",
    ),
    "densities.weighted.blocks:Feature": (
        "minrisk.models.default.block_terms:Feature",
        "column values",
    ),
    "densities.weighted.categories:WeightedCategories": (
        "minrisk.models.default.column_terms:WeightedCategories",
        "columns unit weights",
    ),
    "densities.weighted.groups:Group": (
        "minrisk.models.default.group_terms:ColumnGroup",
        "parent column bin_of_code cells weight",
    ),
    "densities.weighted.singles:Single": (
        "minrisk.models.default.column_terms:NestedBins",
        "depths weights",
    ),
    "densities.weighted.tabular:Tabular": (
        "minrisk.models.default.tabular_factor:Tabular",
        "columns coding unit singles groups features blocks",
    ),
    "models.origin:Origin": ("minrisk.models.plans:Origin", "rows classes enough_rows"),
    "models.plan:Plan": ("minrisk.models.plans:Plan", "recipe names kinds factors"),
    "models.plan:Recipe": ("minrisk.models.plans:Recipe", "model transform seed"),
    "models.plan:Settings": ("minrisk.models.plans:Settings", "smoothing priors"),
    "summaries.comoments:CoMoments": (
        "minrisk.models.summaries.moments:CoMoments",
        "counts mean squares products",
    ),
    "summaries.counts:Counts": ("minrisk.models.summaries.counts:SlotCounts", "counts"),
    "summaries.counts:CountsAndSums": (
        "minrisk.models.summaries.counts:CountsAndSums",
        "counts sums",
    ),
    "summaries.counts:LevelCounts": (
        "minrisk.models.summaries.counts:LevelCounts",
        "levels counts",
    ),
    "summaries.moments:Moments": (
        "minrisk.models.summaries.moments:Moments",
        "counts mean squares",
    ),
    "summaries.pairs:PairCounts": ("minrisk.models.summaries.counts:PairCounts", "levels counts"),
    "summaries.summary:Summary": (
        "minrisk.models.summaries.summary:Summary",
        "classes totals statistics",
    ),
    "tables.reading:Reading": (
        "minrisk.data.reading.rules:ReadingRules",
        "columns header separator decimal date_order missing exact_text dates percents",
    ),
    "transforms.coding:Coding": (
        "minrisk.models.transforms.coding:Coding",
        "numbers edges categories levels",
    ),
    "transforms.power:Power": (
        "minrisk.models.transforms.power:Power",
        "exponent anchor shift scale",
    ),
}


def register_old_paths() -> None:
    """Make each path that old pickles name lead to today's class.

    A struct is built by keyword, so today's fields may be in any order.
    """
    for old_path, path in CLASSES.items():
        _register(old_path, resolve_name(path))
    for old_path, (path, fields) in STRUCTS.items():
        _register(old_path, partial(_build, resolve_name(path), fields.split()))


def _register(old_path: str, constructor: Callable[..., object]) -> None:
    """Put the constructor at the path, unless something is there."""
    module_name, name = f"minrisk.{old_path}".split(":")
    try:
        module = import_module(module_name)
    except ModuleNotFoundError:
        module = sys.modules[module_name] = ModuleType(module_name)
    vars(module).setdefault(name, constructor)


def _build(struct: Callable[..., object], fields: Sequence[str], *values: object) -> object:
    """Return the struct of values that were pickled by position."""
    return struct(**dict(zip(fields, values)))


def upgraded_classifier(classifier: type, state: State) -> State:
    """Return the pickled attributes of one of our models, as they are today.

    A parameter that was added later gets its default.
    """
    parameters = inspect.signature(classifier).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    state = defaults | state
    positive = state.pop("_positive", None)
    if "_model" in state:
        state["_predictor"] = Predictor(
            model=state.pop("_model"),
            target=state.pop("_target", None),
            reading=state.pop("_reading", None),
            positive=positive,
            baseline=state.pop("_baseline", None),
        )
    return state


def upgraded_cutoff(fields: State) -> State:
    """Return the fields of a pickled threshold, with its promise as values and not as words."""
    if isinstance(fields["promise"], str):
        return fields | {"promise": promise_from_words(fields["promise"])}
    return fields


def upgraded_power(power: Any) -> State:
    """Return the fields of a pickled power by name.

    Release 0.1.0 pickled the `Power` itself, and release 0.2.0 a tuple of its fields.
    """
    names = ("exponent", "anchor", "shift", "scale")
    if isinstance(power, dict):
        return power
    if isinstance(power, tuple):
        return dict(zip(names, power))
    return {name: getattr(power, name) for name in names}
