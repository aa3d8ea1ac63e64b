"""A quick test of a plan: count some rows under it, and predict the others."""

from functools import reduce

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.base.runtime.threads import map_in_order, run_all
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.models.model import Model
from minrisk.models.plans import Origin, Plan, Settings
from minrisk.models.summaries.summary import Summary

_FOLDS = 3


def out_of_fold_posterior(
    plan: Plan, table: Table, labels: Labels, folds: Integers, count: int
) -> Floats:
    """[rows, classes]: the posterior of each of the first `count` folds, from all other rows."""
    parts = [np.flatnonzero(folds == fold) for fold in range(int(folds.max()) + 1)]
    summaries = list(map_in_order(lambda rows: plan.summarise(table[rows], labels[rows]), parts))
    posterior = np.zeros((table.n_rows, labels.n_classes))

    def predict(fold: int) -> None:
        others = reduce(Summary.merge, summaries[:fold] + summaries[fold + 1 :]).tidy()
        model = Model(plan, others, Settings(), Origin(0.0, labels.n_classes))
        posterior[parts[fold]] = model.probabilities(table[parts[fold]])

    run_all(predict, range(min(count, len(parts))))
    return posterior


def cross_validated_posterior(plan: Plan, table: Table, labels: Labels) -> Floats:
    """Each row's posterior from counts that lack its fold, and so its group."""
    return out_of_fold_posterior(plan, table, labels, stratified_folds(labels, _FOLDS), _FOLDS)
