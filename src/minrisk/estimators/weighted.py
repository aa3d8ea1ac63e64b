"""The classifiers that learn weights for their evidence: the default model and the scorecard."""

import numbers
from collections.abc import Mapping
from typing import Any

from minrisk.base.arrays import PriorsLike
from minrisk.base.errors import MinriskError, quote
from minrisk.base.notices import warn
from minrisk.data.reading.column_kinds import Kinds
from minrisk.data.tables.labels import Label
from minrisk.data.tables.table import Table
from minrisk.estimators.base import BayesEstimator
from minrisk.models.default.learn_meaning import idle_meaning_notices, require_text
from minrisk.models.default.learn_plan import fallback_notices
from minrisk.models.fitting.fit import Options
from minrisk.models.meaning.encoder_files import Meaning, find_encoder
from minrisk.models.model import Model
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import Recipe, Scale


class BayesClassifier(BayesEstimator):
    """The default model: an accurate, calibrated Bayes classifier with nothing to tune.

    log p(class | row) = log p(class) + sum over terms t of w_t evidence_t(row, class) - normaliser

    Each term is a small Bayes model of one column, of a group of dependent columns, of a Gaussian
    mixture over many columns, or of a text. The weights w_t >= 0 are learnt by cross-validation.
    Boosted trees then correct the sum, if they lower the loss on held-out rows. A missing value
    counts as evidence if training shows that it is informative.

    Args:
        kinds: As for `NaiveBayes`. Numbers of any kind except "multinomial" are binned.
        priors: As for `NaiveBayes`.
        random_state: The seed of every random choice. The same seed gives the same model, for any
            order of the rows and any number of threads.
        n_jobs: As for `NaiveBayes`.
        monotone: For two classes, a mapping from column name or position to "up" or "down". With
            `{"income": "down"}`, the probability of `classes_[1]` never rises as the income grows.
        meaning: Also use the meaning of each text, as for `train`.

    >>> X = [[a, b] for a in range(20) for b in range(20)]
    >>> y = ["same" if (a < 10) == (b < 10) else "differ" for a, b in X]
    >>> BayesClassifier().fit(X, y).predict([[3, 4], [3, 17]]).tolist()
    ['same', 'differ']
    """

    def __init__(
        self,
        kinds: Kinds = None,
        priors: PriorsLike | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        monotone: Mapping[Any, str] | None = None,
        meaning: Meaning = False,
    ) -> None:
        self.monotone = monotone
        self.meaning = meaning
        self.kinds = kinds
        self.priors = priors
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _options(self) -> Options:
        seed = 0 if self.random_state is None else self.random_state
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
            raise MinriskError(
                f"random_state is {quote(seed)}. Give a whole number from 0 to 2^32 - 1."
            )
        recipe = Recipe(
            "auto",
            seed=int(seed),
            monotone=as_monotone(self.monotone),
            encoder=find_encoder(self.meaning),
        )
        return Options(recipe, kinds=self.kinds, priors=self.priors)

    def _check_first_fit(self, model: Model, table: Table) -> None:
        if model.plan.recipe.encoder:
            require_text(model.plan.kinds)
        for notice in *fallback_notices(model.plan), *idle_meaning_notices(model.plan):
            warn(notice)
        super()._check_first_fit(model, table)


class ScorecardClassifier(BayesEstimator):
    """A scorecard that `minrisk.train` made, as `minrisk.load` returns it.

    Its parameters are those of `minrisk.train`, except that `monotone` refers to `classes_[1]`.
    """

    def __init__(
        self,
        kinds: Kinds = None,
        priors: PriorsLike | None = None,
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
        recipe = Recipe(
            "scorecard",
            seed=self.random_state,
            monotone=as_monotone(self.monotone),
            scale=Scale.of(self.scale, self.positive),
        )
        return Options(recipe, kinds=self.kinds, priors=self.priors)
