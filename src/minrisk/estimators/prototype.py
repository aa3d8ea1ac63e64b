"""The user's own estimator as `train` needs it: checked, seeded, and cloned for each fit."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import polars.selectors as cs
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError, quote
from minrisk.data.tables.frames import is_from

# scikit-learn's seeds are under this.
_SEED_LIMIT = 2**32


class ScikitLearnPrototype:
    """A copy of the user's estimator, whose random states are the `seed` unless the user set them.

    It refuses anything but a classifier with probabilities.
    """

    def __init__(self, estimator: Any, seed: int) -> None:
        _check_is_estimator(estimator)
        self.name = type(_last_step(estimator)).__name__
        parameters = estimator.get_params()
        self.is_pipeline = bool(_pipelines_in(estimator))
        self.names_classes = any(
            name.split("__")[-1] == "class_weight" and isinstance(value, Mapping)
            for name, value in parameters.items()
        )
        if not hasattr(estimator, "predict_proba"):
            raise MinriskError(
                f"Your {self.name} has no predict_proba, and decisions need probabilities. Give a "
                "classifier that has it, or wrap this one in CalibratedClassifierCV."
            )
        if isinstance(_last_step(estimator), FrozenEstimator):
            raise MinriskError(
                "A FrozenEstimator is never fitted again, so it may have seen the rows that test "
                "it. Give the estimator itself, or judge its scores on new rows with evaluate."
            )
        self._weight_argument = _weight_argument(estimator)
        self.takes_weights = self._weight_argument is not None
        self._unseeded = [
            name
            for name, value in parameters.items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        self._estimator = clone(estimator)
        self.needs_pandas = _feeds_lightgbm(self._estimator)
        for pipeline in _pipelines_in(self._estimator):
            _guard_lightgbm(pipeline)
        self._seed = seed

    def fitted(self, frame: object, labels: Array, weights: Floats | None) -> Any:
        """Return a clone that has learnt these rows."""
        estimator = clone(self._estimator)
        estimator.set_params(**dict.fromkeys(self._unseeded, int(self._seed) % _SEED_LIMIT))
        arguments = {}
        if weights is not None and self._weight_argument:
            arguments[self._weight_argument] = weights
        estimator.fit(frame, labels, **arguments)
        return estimator


def _check_is_estimator(estimator: object) -> None:
    """Refuse a class, and anything else that scikit-learn cannot clone and fit."""
    if isinstance(estimator, type):
        name = estimator.__name__
        raise MinriskError(f"model is the class {name}. Give an instance of it: {name}().")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise MinriskError(
            f"model is {quote(estimator)}. Give a model's name, such as 'auto', or a scikit-learn "
            "classifier, which has fit, predict_proba and get_params."
        )


def _parts_of(estimator: Any) -> list[Any]:
    """Return the estimator and its parameters at any depth, with the estimators inside it."""
    is_estimator = hasattr(estimator, "get_params")
    return [estimator, *estimator.get_params().values()] if is_estimator else []


def _pipelines_in(estimator: Any) -> list[Pipeline]:
    """Return each pipeline that the estimator is or holds."""
    return [part for part in _parts_of(estimator) if isinstance(part, Pipeline)]


def _feeds_lightgbm(estimator: Any) -> bool:
    """Return whether the estimator's input may reach LightGBM without passing any pipeline.

    LightGBM 4.7 ends the whole process when it is given a Polars column that is not of numbers.
    """
    piped = {id(part) for pipeline in _pipelines_in(estimator) for part in _parts_of(pipeline)}
    direct = (part for part in _parts_of(estimator) if id(part) not in piped)
    return any(is_from(part, "lightgbm", "LGBMModel") for part in direct)


def _guard_lightgbm(pipeline: Pipeline) -> None:
    """Put a step before each one that feeds LightGBM, which keeps such columns from it."""
    steps = []
    for name, step in pipeline.steps:
        if _feeds_lightgbm(step):
            steps.append((f"categories_for_{name}", FunctionTransformer(categories_in_pandas)))
        steps.append((name, step))
    pipeline.steps = steps


def categories_in_pandas(features: Any) -> Any:
    """Return a frame that is not all numbers as one of pandas, with strings as categories.

    Anything else is returned as it is.
    """
    if isinstance(features, pl.DataFrame):
        if not features.select(~(cs.numeric() | cs.boolean())).columns:
            return features
        import pandas as pd

        features = pd.DataFrame({column.name: column.to_numpy() for column in features})
    if not is_from(features, "pandas", "DataFrame"):
        return features
    of_strings = [name for name, dtype in features.dtypes.items() if dtype.kind == "O"]
    return features.astype(dict.fromkeys(of_strings, "category"))


def _last_step(estimator: Any) -> Any:
    """Return the classifier at the end of a pipeline, or else the estimator itself."""
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _weight_argument(estimator: Any) -> str | None:
    """Return the argument of `fit` by which weights reach the classifier, or None if none does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        if inner is None or get_config()["enable_metadata_routing"]:  # That needs no step's name.
            return inner
        return f"{name}__{inner}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if members := getattr(estimator, "estimators", None):  # A vote or a stack hands them to all.
        take_weights = (has_fit_parameter(each, "sample_weight") for _, each in members)
        return "sample_weight" if all(take_weights) else None
    # A wrapper, such as a search, hands further arguments on to the estimator inside it.
    wrapped = getattr(estimator, "estimator", None)
    return None if wrapped is None else _weight_argument(wrapped)
