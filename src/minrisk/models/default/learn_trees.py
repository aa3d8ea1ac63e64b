"""Add corrections to a plan, with the share of its own evidence that is still due."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, safe_log
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample
from minrisk.models.cross_validation import out_of_fold_posterior
from minrisk.models.default.column_terms import WeightedCategories
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.default.tree_terms import Corrections, Forest, Tree
from minrisk.models.kernels.column_groups import thin
from minrisk.models.kernels.regression_trees import grow_tree
from minrisk.models.plans import Plan
from minrisk.models.transforms.coding import Coding

_RATE, _ROW_SHARE = 0.2, 0.5
_FEWEST_DRAWN = 2000
# A bag ends this many rounds after this multiple of its best one. It keeps them all, as the mean of
# several bags bears more rounds than each does.
_PATIENCE, _OVERSHOOT = 7, 1.1
_LEAST_GAIN = 1e-4  # nats a row, without which a table that is learnt perfectly would never stop
# Where the posterior is nearly always sure, a tree's fixed ridge would drown what is left. So the
# slopes are scaled up toward this mean curvature, by at most this factor.
_USUAL_CURVATURE, _MOST_SCALE = 0.1, 20.0


@dataclass(frozen=True, eq=False)
class Course:
    """What the trees learn from: codes[d, n], of which the `unordered` columns are categories.

    A tree never falls with a column whose sign is 1, or rises with one whose sign is -1. `start` is
    the scores [classes, n] before any tree.
    """

    codes: Array
    sizes: Integers
    unordered: Flags
    signs: Integers
    labels: Integers
    weights: Floats
    start: Floats


@dataclass(frozen=True, eq=False)
class Boosted:
    """`added` is what the trees and the `constants` add to the rows set aside, [classes, rows]."""

    trees: list[Tree]
    constants: Floats
    added: Floats
    rounds: int


def softmax(scores: Floats) -> Array:
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -40), dtype=np.float32)
    return np.asarray(odds / odds.sum(axis=0))


def boost(course: Course, aside: Flags, rounds: int, seed: list[int]) -> Boosted:
    """With no rows `aside`, all the rounds are kept."""
    random, order, n = (
        np.random.default_rng(seed),
        np.argsort(aside, kind="stable"),
        int((~aside).sum()),
    )
    codes, scores = course.codes.take(order, axis=1), course.start.take(order, axis=1)
    asked = np.argsort(course.unordered, kind="stable")  # the kernel wants the categories last
    by_row = np.ascontiguousarray(codes[asked, :n].T, np.uint8)
    labels, weights = course.labels[order], course.weights[order].astype(np.float32)
    truth = labels[:n] == np.arange(len(scores))[:, None]
    trees: list[Tree] = []
    constants, start = np.zeros(len(scores)), scores[:, n:].copy()
    best, least, done = 0, np.inf, 0
    for done in range(rounds + 1):
        posterior = softmax(scores)
        loss = float(-weights[n:] @ np.log(posterior[labels[n:], np.arange(n, len(labels))]))
        if loss <= least - _LEAST_GAIN * weights[n:].sum():
            best, least = done, loss
        if done == rounds or done >= _PATIENCE + _OVERSHOOT * best:
            break
        grown = []
        for owner in range(int(len(scores) == 2), len(scores)):  # one of two classes says it all
            p = posterior[owner, :n]
            slopes = (truth[owner] - p) * weights[:n], p * (1 - p) * weights[:n]
            columns, right, steps = _grow(course, asked, by_row, *slopes, random.random())
            constants[owner] += _RATE * steps[0]
            scores[owner] += _RATE * steps[0]
            if len(columns) > 1:
                grown.append(Tree.of(owner, columns, right, _RATE * (steps - steps[0])))
        Forest.of(grown).add_to(codes, scores)
        trees += grown
    return Boosted(trees, constants, scores[:, n:] - start, done)


def _grow(
    course: Course, asked: Integers, by_row: Array, residuals: Array, curvatures: Array, luck: float
) -> tuple[Integers, Flags, Floats]:
    """One tree, on rows that are drawn by how much they matter."""
    count = max(int(_ROW_SHARE * len(by_row)), min(len(by_row), _FEWEST_DRAWN))
    drawn, scale = thin(np.abs(residuals) + curvatures, count, luck)
    scale *= min(max(_USUAL_CURVATURE / max(curvatures.mean(), 1e-9), 1), _MOST_SCALE)
    slopes = np.column_stack([residuals.take(drawn) * scale, curvatures.take(drawn) * scale])
    layout = course.sizes[asked], course.signs[asked], int(course.unordered.sum())
    columns, right, steps = grow_tree(by_row.take(drawn, axis=0), *layout, slopes)
    if course.signs.any():
        steps = _bounded(steps, np.flatnonzero(columns >= 0), layout[1][columns])
    return np.where(columns < 0, -1, asked[columns]), right, steps


def _bounded(steps: Floats, splits: Integers, signs: Integers) -> Floats:
    """Under a split on a monotone column, all of one side stays below all of the other."""
    steps, bounds = steps.copy(), np.tile([-np.inf, np.inf], (len(steps), 1))
    for k, node in enumerate(splits):
        sides = slice(2 * k + 1, 2 * k + 3)
        steps[sides], bounds[sides] = np.clip(steps[sides], *bounds[node]), bounds[node]
        if signs[node]:
            lower, higher = (2 * k + 1, 2 * k + 2)[:: signs[node]]
            bounds[lower, 1] = bounds[higher, 0] = middle = steps[sides].mean()
            steps[lower], steps[higher] = min(steps[lower], middle), max(steps[higher], middle)
    return steps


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
    evidence = _evidence(plan, sample, stratified_folds(labels, _COUNTED_FOLDS), _COUNTED_FOLDS)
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
    folds = stratified_folds(sample.labels, 2)
    rows = np.flatnonzero(folds == 0)
    whole = _course(plan, tabular, sample, _evidence(plan, sample, folds, 1))[0]
    labels, weights, start = whole.labels[rows], whole.weights[rows], whole.start[:, rows]
    course = replace(whole, codes=whole.codes[:, rows], labels=labels, weights=weights, start=start)
    aside = stratified_folds(sample.labels[rows], _TRIAL_FOLDS) == 0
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
    posterior = out_of_fold_posterior(plan, sample.table, labels, folds, count).T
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
    folds = stratified_folds(labels, _FOLDS)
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
