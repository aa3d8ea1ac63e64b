"""What a wrapper needs of any scikit-learn classifier: its priors, and metadata routing."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError
from minrisk.data.tables.labels import (
    python_scalar,
    shares_of,
)


def assumed_prior(fitted: Any) -> Floats | None:
    """Return the priors [classes] that a fitted classifier assumes, or None if it does not say.

    It looks inside pipelines, searches and wrappers.
    """
    for name in ("class_prior_", "priors_"):
        if hasattr(fitted, name):
            return np.asarray(getattr(fitted, name))
    if hasattr(fitted, "class_log_prior_"):
        return np.asarray(np.exp(fitted.class_log_prior_))
    if getattr(fitted, "priors", None) is not None:
        return shares_of(fitted.priors, tuple(map(python_scalar, fitted.classes_)))
    if getattr(fitted, "class_weight", None) is not None:
        raise MinriskError(
            "Priors cannot be changed for an estimator with class_weight, as the mix that it "
            "assumes is unknown. Leave class_weight out, and give costs instead."
        )
    if hasattr(fitted, "steps"):
        _, inner = fitted.steps[-1]
    elif hasattr(fitted, "best_estimator_"):
        inner = fitted.best_estimator_
    else:
        inner = getattr(fitted, "estimator_", None)
    return assumed_prior(inner) if hasattr(inner, "classes_") else None


def router_of(wrapper: Any, wrapper_request: Any) -> MetadataRouter:
    """Return the router that passes metadata on to the wrapper's estimator.

    A method for which the wrapper itself requests weights passes them on as they are.
    """
    request = deepcopy(wrapper_request)
    mapping = MethodMapping()
    for method in ("fit", "partial_fit"):
        method_request = getattr(request, method)
        if method_request.requests.get("sample_weight") is None:
            mapping.add(caller=method, callee=method)
            method_request.add_request(param="sample_weight", alias=False)
    router = MetadataRouter(type(wrapper).__name__).add_self_request(request)
    return router.add(estimator=wrapper.estimator, method_mapping=mapping)


def routed_to_fit(wrapper: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments by the names of the inner `fit`, which may request them by aliases."""
    if not given or not get_config()["enable_metadata_routing"]:
        return given
    router = wrapper.get_metadata_routing()
    wanted = {name: given[name] for name in router.consumes("fit", given)}
    others = {name: value for name, value in given.items() if name not in wanted}
    routed = router.route_params(caller="fit", params=wanted)
    return others | dict(routed.estimator.get("fit", {}))
