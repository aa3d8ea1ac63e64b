"""Pool the Shapley values of an event log's related features, so that they give one reason.

A log's features are many and correlated, so each has only a small share of the evidence. Shapley
values add up, so the sum over one subject's features is the evidence of that subject.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.history.features import features_by_subject, missing_value_meanings
from minrisk.data.history.recipe import HistoryRecipe
from minrisk.models.model import FittedModel


@dataclass(frozen=True)
class Subjects:
    """What reasons need to know of a log's features. The default suits a model of a table.

    Attributes:
        pools: For each subject that has several features, their positions among the used columns.
        missing_meanings: What a missing value means, by the feature's name.
    """

    pools: tuple[list[int], ...] = ()
    missing_meanings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: FittedModel, recipe: HistoryRecipe | None) -> "Subjects":
        """Return the subjects of a model, which has a `recipe` if it was trained on a log."""
        if recipe is None:
            return cls()
        names = map(model.plan.name_of, model.plan.used_columns)
        position_of = {name: position for position, name in enumerate(names)}
        pools = [
            [position_of[name] for name in features if name in position_of]
            for features in features_by_subject(recipe)
        ]
        return cls(tuple(pool for pool in pools if len(pool) > 1), missing_value_meanings(recipe))

    def is_pooled(self, position: int) -> bool:
        """Return whether the used column at this position shares its reason with others."""
        return any(position in pool for pool in self.pools)

    def pooled(self, values: Floats) -> Floats:
        """Return Shapley values [rows, columns] with each subject's sum on a single feature.

        That is the feature which speaks most strongly in the sum's direction. The others get 0.

        >>> Subjects(pools=([0, 1, 2],)).pooled(np.array([[2.0, 3.0, -4.0, 5.0]]))
        array([[0., 1., 0., 5.]])
        """
        pooled = values.copy()
        rows = np.arange(len(values))
        for pool in self.pools:
            sums = values[:, pool].sum(axis=1)
            strongest = (values[:, pool] * np.sign(sums)[:, None]).argmax(axis=1)
            pooled[:, pool] = 0
            pooled[rows, np.array(pool)[strongest]] = sums
        return pooled
