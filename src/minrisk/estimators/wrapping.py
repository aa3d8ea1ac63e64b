"""What a wrapper needs to know of the estimator inside it: its class mix, and its metadata."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from minrisk.arrays import Floats
from minrisk.errors import MinriskError
from minrisk.notices import Notice, warn
from minrisk.tables.labels import plain
from minrisk.tables.priors import shares_of


def assumed_prior(fitted: Any) -> Floats | None:
    """The class mix that its probabilities assume, through pipelines, searches and wrappers."""
    for name in ("class_prior_", "priors_"):
        if hasattr(fitted, name):
            return np.asarray(getattr(fitted, name))
    if hasattr(fitted, "class_log_prior_"):
        return np.asarray(np.exp(fitted.class_log_prior_))
    if getattr(fitted, "priors", None) is not None:
        return shares_of(fitted.priors, tuple(map(plain, fitted.classes_)))
    if getattr(fitted, "class_weight", None) is not None:
        raise MinriskError(
            "Priors cannot be changed for an estimator with class_weight, as the mix that it "
            "assumes is unknown. Leave class_weight out, and give costs instead."
        )
    inner = getattr(fitted, "best_estimator_", getattr(fitted, "estimator_", None))
    inner = fitted.steps[-1][1] if hasattr(fitted, "steps") else inner
    return assumed_prior(inner) if hasattr(inner, "classes_") else None


def router_of(wrapper: Any, own: Any) -> Any:
    """A wrapper that asks for weights itself, by its `own` request, passes them on as they are."""
    asked = {name: getattr(own, name).requests for name in ("fit", "partial_fit")}
    unset = [name for name in asked if asked[name].get("sample_weight") is None]
    mapping, own = MethodMapping(), deepcopy(own)
    for name in unset:
        mapping.add(caller=name, callee=name)
        getattr(own, name).add_request(param="sample_weight", alias=False)
    router = MetadataRouter(type(wrapper).__name__).add_self_request(own)
    return router.add(estimator=wrapper.estimator, method_mapping=mapping)


def routed_to_fit(wrapper: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments by the names that the inner `fit` has, where it requests them by an alias."""
    if not given or not get_config()["enable_metadata_routing"]:
        return given
    router = wrapper.get_metadata_routing()
    wanted = {name: given[name] for name in router.consumes("fit", given)}
    others = {name: value for name, value in given.items() if name not in wanted}
    return others | dict(router.route_params(caller="fit", params=wanted).estimator.get("fit", {}))


def warn_of_scaled_amounts(amounts: dict[str, Floats]) -> None:
    """A scaler earlier in a pipeline leaves an amount's name, but not its meaning."""
    for name, values in amounts.items():
        if abs(values.mean()) < 1e-6 and abs(values.std() - 1) < 1e-3:
            warn(Notice("scaled-amounts", name))
