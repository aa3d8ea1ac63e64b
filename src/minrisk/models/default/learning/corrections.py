"""Add corrections to a plan, with the share of its own evidence that is still due."""

from dataclasses import replace

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, safe_log
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.groups import deal_folds
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample
from minrisk.models.default.learning.boosting import Course, boost, softmax
from minrisk.models.default.terms.categories import WeightedCategories
from minrisk.models.default.terms.corrections import Corrections
from minrisk.models.default.terms.tabular import Tabular
from minrisk.models.plan import Plan
from minrisk.models.recounting import recounted
from minrisk.models.transforms.coding import Coding

_FEWEST_ROWS, _MOST_CLASSES = 200, 30
_MOST_TREES, _MOST_ROUNDS = 1500, 500  # of each bag
_COUNTED_FOLDS = 3
# Each bag sets another of the folds aside. Few rows need more bags to tell when to stop.
_FOLDS, _BAGS, _BAGS_OF_FEW, _FEW_ROWS = 8, 2, 4, 4000
# Trees that may replace some of the evidence do better than trees that must add to all of it.
_STARTING_SHARE = 0.5
_SHARE_RIDGE, _NEWTON_STEPS, _LONGEST_STEP = 10.0, 5, 0.3
_TRIAL_FOLDS, _TRIAL_ROUNDS = 3, 6
_TRIAL_GAIN, _TRIAL_DOUBT = 0.005, 2.0  # a share of the loss, and standard errors
_LEAST_ASIDE, _MOST_ASIDE = 0.02, 0.75  # shares of the rows, which uneven groups can miss
_LEAST_LOG = -15.0
_DOUBT = 1.0  # standard errors, by which the corrected model must win


def corrected(plan: Plan, sample: Sample) -> Plan:
    """The plan as it is, unless trees gain on rows that they did not learn from."""
    tabular, labels, n = plan.factors[0], sample.labels, sample.table.n_rows
    if not isinstance(tabular, Tabular) or not _can_correct(sample):
        return plan
    evidence = _evidence(plan, sample, deal_folds(labels, _COUNTED_FOLDS), _COUNTED_FOLDS)
    course, prior = _course(plan, tabular, sample, _STARTING_SHARE * evidence)
    rounds, seed = min(_MOST_ROUNDS, _MOST_TREES // labels.n_classes), plan.recipe.seed
    asides = _rows_aside(labels)
    if not all(_LEAST_ASIDE < aside.mean() < _MOST_ASIDE for aside in asides):
        return plan
    bags = list(
        map_in_order(lambda k: boost(course, asides[k], rounds, [seed, k]), range(len(asides)))
    )
    rows = np.concatenate([np.flatnonzero(aside) for aside in asides])
    parts = np.stack([evidence[:, rows], np.hstack([bag.added for bag in bags])])
    if not (shares := _shares(prior, parts, labels.codes[rows], course.weights[rows])):
        return plan
    shifts = np.zeros(labels.n_classes)
    if len(bags) > 1:
        shifts = _shifts(prior, np.tensordot(shares, parts, 1), course.weights[rows])
    else:  # the latest rows are too telling to stay unlearnt
        bags = [boost(course, np.zeros(n, bool), bags[0].rounds, [seed, 0])]
    weight, trees = shares[1] / len(bags), tuple(tree for bag in bags for tree in bag.trees)
    corrections = Corrections(
        labels.classes, trees, weight, _never_met(course.codes, tabular.coding)
    )
    tabular = tabular.scaled(shares[0])
    constants = np.sum([bag.constants for bag in bags], axis=0) * weight + shifts
    constants += [value for _, value in tabular.intercepts]
    intercepts = tuple(zip(labels.classes, map(float, constants)))
    tabular = msgspec.structs.replace(tabular, intercepts=intercepts, corrections=corrections)
    others = (factor.scaled(shares[0]) for factor in plan.factors[1:])
    return msgspec.structs.replace(plan, factors=(tabular, *others))


def promises_gain(plan: Plan, sample: Sample) -> bool:
    """A short trial on half the rows, from all of the evidence, before a long run on many."""
    if not isinstance(tabular := plan.factors[0], Tabular) or not _can_correct(sample):
        return False
    folds = deal_folds(sample.labels, 2)
    rows = np.flatnonzero(folds == 0)
    whole = _course(plan, tabular, sample, _evidence(plan, sample, folds, 1))[0]
    labels, weights, start = whole.labels[rows], whole.weights[rows], whole.start[:, rows]
    course = replace(whole, codes=whole.codes[:, rows], labels=labels, weights=weights, start=start)
    aside = deal_folds(sample.labels[rows], _TRIAL_FOLDS) == 0
    added = boost(course, aside, _TRIAL_ROUNDS, [plan.recipe.seed]).added
    own, start = (labels[aside], np.arange(aside.sum())), start[:, aside]
    # Half a step, as so short a run also fits noise.
    gains = np.log(softmax(start + added / 2) / softmax(start))[own] * weights[aside]
    loss = -np.log(softmax(start)[own]) @ weights[aside]
    return bool(gains.sum() > max(_TRIAL_DOUBT * np.sqrt(gains @ gains), _TRIAL_GAIN * loss))


def _can_correct(sample: Sample) -> bool:
    return sample.table.n_rows >= _FEWEST_ROWS and sample.labels.n_classes <= _MOST_CLASSES


def _course(
    plan: Plan, tabular: Tabular, sample: Sample, evidence: Floats
) -> tuple[Course, Floats]:
    """Also the log prior, [classes, 1], from which it starts with the evidence."""
    labels, weights = sample.labels.codes, _importance(sample)
    prior = np.log(np.bincount(labels, weights))[:, None]
    by_level = [j for f in plan.factors if isinstance(f, WeightedCategories) for j in f.columns]
    coding, signs = tabular.coding, {each.column: each.sign for each in tabular.trends}
    codes, sizes = coding.codes(sample.table).astype(np.uint16), np.array(coding.sizes)
    layout = (
        np.isin(coding.columns, by_level),
        np.array([signs.get(j, 0) for j in range(len(codes))]),
    )
    return Course(codes, sizes, *layout, labels, weights, prior + evidence), prior


def _evidence(plan: Plan, sample: Sample, folds: Integers, count: int) -> Floats:
    """[classes, n]: for the rows of the first `count` folds, from counts that lack their own."""
    labels = replace(sample.labels, given_weights=sample.represents)
    posterior = recounted(plan, sample.table, labels, folds, count).T
    evidence = np.maximum(safe_log(posterior), _LEAST_LOG) - np.log(labels.totals())[:, None]
    return np.ascontiguousarray(evidence - evidence.mean(axis=0))


def _importance(sample: Sample) -> Floats:
    """Weights that sum to the effective rows. A rare class that was kept whole counts in full."""
    codes, stood_for = sample.labels.codes, sample.represents
    weights = stood_for * (sample.labels.totals() / np.bincount(codes, stood_for))[codes]
    return np.asarray(weights * weights.sum() / (weights @ weights))


def _rows_aside(labels: Labels) -> list[Flags]:
    """For each bag, a fold of whole groups; or for rows that have only times, the latest ones."""
    if labels.groups is None and labels.times is not None and np.ptp(labels.times) > 0:
        latest = labels.times >= np.quantile(labels.times, 1 - 1 / _FOLDS)
        return [latest & (labels.times > labels.times.min())]
    folds = deal_folds(labels, _FOLDS)
    return [folds == fold for fold in range(_BAGS_OF_FEW if len(folds) < _FEW_ROWS else _BAGS)]


def _never_met(codes: Array, coding: Coding) -> tuple[tuple[int, int], ...]:
    """The columns' gaps and unlisted levels that no row has."""
    ends = [(j, 0) for j in range(len(codes))]
    ends += [(j, coding.sizes[j] - 1) for j in range(len(coding.edges), len(codes))]
    return tuple((j, code) for j, code in ends if code not in codes[j])


def _shares(prior: Floats, parts: Floats, labels: Integers, weights: Floats) -> list[float]:
    """The best weights of parts[2, classes, n], evidence and trees; none if no trees do as well."""
    start, rows = np.array([_STARTING_SHARE, 1.0]), np.arange(len(labels))

    def posterior(shares: Floats) -> Array:
        return softmax(prior + np.tensordot(shares, parts, 1))

    shares = start
    for _ in range(_NEWTON_STEPS):
        p = posterior(shares)
        centred = parts - (parts * p).sum(axis=1, keepdims=True)
        slope = centred[:, labels, rows] @ weights - _SHARE_RIDGE * (shares - start)
        curvature = np.tensordot(centred * p * weights, centred, ([1, 2], [1, 2]))
        step = np.linalg.solve(curvature + _SHARE_RIDGE * np.eye(2), slope)
        shares = np.maximum(shares + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), 0.0)
    rivals = np.array([[1.0, 0.0], [0.0, 0.0]])  # the plan as it is, and the prior
    gains = [weights * np.log(posterior(shares) / posterior(s))[labels, rows] for s in rivals]
    wins = parts[1].any() and all(each.sum() > _DOUBT * np.sqrt(each @ each) for each in gains)
    return shares.tolist() if wins else []


def _shifts(prior: Floats, evidence: Floats, weights: Floats) -> Floats:
    """Intercepts that give each class its share as its mean probability, at the new weights."""
    shifts, wanted = np.zeros(len(prior)), softmax(prior)[:, 0]
    for _ in range(_NEWTON_STEPS):
        shifts += np.log(
            wanted * weights.sum() / (softmax(prior + evidence + shifts[:, None]) @ weights)
        )
    return shifts
