"""A stored scorecard for scikit-learn. `minrisk.train` makes one, and `minrisk.load` gives this."""

from collections.abc import Mapping
from typing import Any

from minrisk.estimators.base import BayesEstimator
from minrisk.models.monotone import as_monotone
from minrisk.models.plan import Recipe, Scale
from minrisk.reading.kinds import Kinds
from minrisk.tables.labels import Label
from minrisk.training.fitting import Options


class ScorecardClassifier(BayesEstimator):
    """Its parameters are those of `minrisk.train`, but that `monotone` speaks of `classes_[1]`."""

    def __init__(
        self,
        kinds: Kinds = None,
        priors: Any = None,
        monotone: Mapping[Any, str] | None = None,
        scale: tuple[float, float, float] | None = None,
        positive: Label | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.priors = priors
        self.monotone = monotone
        self.scale = scale
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _options(self) -> Options:
        shaping = as_monotone(self.monotone), Scale.of(self.scale, self.positive)
        return Options(
            Recipe("scorecard", None, self.random_state, *shaping), self.kinds, self.priors
        )
