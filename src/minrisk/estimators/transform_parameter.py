"""A parameter named `transform` that scikit-learn does not take for a transformer's method."""

from typing import Any

from minrisk.estimators.base import BayesEstimator
from minrisk.models.plan import Transform


class _WriteOnly:
    """Keeps the value, but makes `hasattr` false: that is how scikit-learn spots a transformer."""

    def __set__(self, estimator: object, value: Transform) -> None:
        vars(estimator)["transform"] = value

    def __get__(self, estimator: object, owner: type | None = None) -> Any:
        raise AttributeError(
            "A classifier has no transform method. Read the parameter as get_params()['transform']."
        )


class TransformingEstimator(BayesEstimator):
    transform = _WriteOnly()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        return {name: vars(self)[name] for name in self._get_param_names()}
