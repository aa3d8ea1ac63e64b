"""Add corrections to a plan, with the share of its own evidence that is still due."""

from dataclasses import replace

import msgspec
import numpy as np

from minrisk.arrays import Array, Flags, Floats, Integers, safe_log
from minrisk.models.plan import Plan
from minrisk.models.recounting import recounted
from minrisk.runtime.threads import map_in_order
from minrisk.tables.groups import deal_folds
from minrisk.tables.labels import Labels
from minrisk.tables.sample import Sample
from minrisk.weighted.learning.boosting import Course, E, boost, softmax
from minrisk.weighted.terms.corrections import Corrections
from minrisk.weighted.terms.tabular import Tabular

_FEWEST_ROWS, _MOST_CLASSES = 200, 30
_MOST_TREES, _MOST_ROUNDS = 1500, 500  # of each bag
_FOLDS, _BAGS = int(E("FOLDS", 6)), int(E("BAGS", 2))  # each bag sets another fold aside
# Trees that may replace some of the evidence do better than trees that must add to all of it.
_STARTING_SHARE = E("SHARE", 0.7)
_LEAST_LOG = -15.0
_SHARE_RIDGE = E("SR", 20.0)  # nats, for a squared step of 1 from the shares that were boosted with
_DOUBT = E("DOUBT", 0.0)  # standard errors, by which the corrected model must win


def corrected(plan: Plan, sample: Sample, rounds: int = _MOST_ROUNDS) -> Plan | None:
    """None if corrections gain nothing on rows that they did not learn from."""
    tabular, labels, n = plan.factors[0], sample.labels, sample.table.n_rows
    if not isinstance(tabular, Tabular) or n < _FEWEST_ROWS or labels.n_classes > _MOST_CLASSES:
        return None
    weights = _importance(sample)
    counted = replace(labels, given_weights=sample.represents)
    posterior = recounted(plan, sample.table, counted, deal_folds(labels, int(E("CV", 5))), 9).T
    evidence = np.maximum(safe_log(posterior), _LEAST_LOG) - np.log(counted.totals())[:, None]
    evidence -= evidence.mean(axis=0)
    prior = np.log(np.bincount(labels.codes, weights))[:, None]
    coding = tabular.coding
    codes = coding.codes(sample.table).astype(np.uint16)
    course = Course(
        codes,
        np.array(coding.sizes),
        len(coding.categories),
        labels.codes,
        weights,
        prior + _STARTING_SHARE * evidence,
    )
    rounds = min(rounds, _MOST_TREES // labels.n_classes)
    asides, seed = _rows_aside(labels), plan.recipe.seed
    bags = list(
        map_in_order(lambda k: boost(course, asides[k], rounds, [seed, k]), range(len(asides)))
    )
    rows = np.concatenate([np.flatnonzero(aside) for aside in asides])
    parts = np.stack([evidence[:, rows], np.hstack([bag.added for bag in bags])])
    shares = _shares(prior, parts, labels[rows].codes, weights[rows])
    if shares is None:
        return None
    if labels.times is not None:  # the latest rows are too telling to stay unlearnt
        bags = [boost(course, np.zeros(n, bool), bags[0].rounds, [seed, 0])]
    weight = shares[1] / len(bags)
    silent = [
        (j, code)
        for j, size in enumerate(coding.sizes)
        for code in {0, size - 1}
        if code not in codes[j]
    ]
    trees = tuple(tree for bag in bags for tree in bag.trees)
    scaled, *others = (factor.scaled(shares[0]) for factor in plan.factors)
    own = np.array([value for _, value in scaled.intercepts]) + weight * sum(
        b.constants for b in bags
    )
    corrections = Corrections(labels.classes, trees, weight, tuple(silent))
    intercepts = tuple(zip(labels.classes, own.tolist()))
    scaled = msgspec.structs.replace(scaled, intercepts=intercepts, corrections=corrections)
    if E("V", 0):
        print(n, shares, [b.rounds for b in bags])
    return msgspec.structs.replace(plan, factors=(scaled, *others))


def _importance(sample: Sample) -> Floats:
    """Weights that sum to the effective rows. A rare class that was kept whole counts in full."""
    codes = sample.labels.codes
    weights = (
        sample.represents * (sample.labels.totals() / np.bincount(codes, sample.represents))[codes]
    )
    return np.asarray(weights * weights.sum() / (weights @ weights))


def _rows_aside(labels: Labels) -> list[Flags]:
    """For each bag: a fold of whole groups, or the latest rows where there are times."""
    if labels.times is not None and np.ptp(labels.times) > 0:
        latest = labels.times >= np.quantile(labels.times, 1 - 1 / _FOLDS)
        return [latest & (labels.times > labels.times.min())]
    folds = deal_folds(labels, _FOLDS)
    return [folds == fold for fold in range(_BAGS)]


def _shares(prior: Floats, parts: Floats, labels: Integers, weights: Floats) -> list[float] | None:
    """The best weights of parts[2, classes, n], evidence and trees; or None if no trees are best."""
    start, rows = np.array([_STARTING_SHARE, 1.0]), np.arange(len(labels))

    def posterior(shares: Floats) -> Array:
        return softmax(prior + np.tensordot(shares, parts, 1))

    shares = start
    for _ in range(5):
        p = posterior(shares)
        centred = parts - (parts * p).sum(axis=1, keepdims=True)
        slope = centred[:, labels, rows] @ weights - _SHARE_RIDGE * (shares - start)
        curvature = np.tensordot(centred * p * weights, centred, ([1, 2], [1, 2]))
        step = np.linalg.solve(curvature + _SHARE_RIDGE * np.eye(2), slope)
        shares = np.maximum(shares + np.clip(step, -0.3, 0.3), 0.0)
    plain = posterior(np.array([1.0, 0.0]))
    gains = weights * np.log(posterior(shares) / plain)[labels, rows]
    if E("FIX", 0):
        shares = start
    return shares.tolist() if gains.sum() > _DOUBT * np.sqrt(gains @ gains) else None
