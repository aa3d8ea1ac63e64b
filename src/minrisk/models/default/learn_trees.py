"""Boost trees on top of a plan's evidence, and blend the two if that gains on held-out rows."""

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
from minrisk.models.default.hyperparameters import BOOSTING
from minrisk.models.default.learn_weights import MIN_LOG_ODDS
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.default.tree_terms import LEAF, Corrections, Forest, Tree
from minrisk.models.kernels.column_groups import thin
from minrisk.models.kernels.regression_trees import grow_tree
from minrisk.models.plans import Plan
from minrisk.models.transforms.coding import Coding


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What the trees learn from.

    Attributes:
        codes: Each row's codes, [columns, rows].
        sizes: The number of codes of each column, [columns].
        is_categorical: Whether each column's codes have no order, [columns].
        signs: 1 or -1 for a column with which a tree may only rise or fall, else 0, [columns].
        labels: Each row's class, [rows].
        weights: Each row's weight, [rows].
        log_prior: The log of each class's weight, [classes, 1].
        initial_scores: The scores before any tree, [classes, rows].
    """

    codes: Array
    sizes: Integers
    is_categorical: Flags
    signs: Integers
    labels: Integers
    weights: Floats
    log_prior: Floats
    initial_scores: Floats

    @classmethod
    def of(cls, plan: Plan, tabular: Tabular, sample: Sample, evidence: Floats) -> "TrainingSet":
        """Return the sample in the tabular factor's coding, with the evidence[classes, rows]."""
        coding = tabular.coding
        weights = _loss_weights(sample)
        log_prior = np.log(np.bincount(sample.labels.codes, weights))[:, None]
        categorical = [
            column
            for factor in plan.factors
            if isinstance(factor, WeightedCategories)
            for column in factor.columns
        ]
        signs = {trend.column: trend.sign for trend in tabular.trends}
        return cls(
            codes=coding.codes(sample.table).astype(np.uint16),
            sizes=np.array(coding.sizes),
            is_categorical=np.isin(coding.columns, categorical),
            signs=np.array([signs.get(position, 0) for position in range(len(coding.sizes))]),
            labels=sample.labels.codes,
            weights=weights,
            log_prior=log_prior,
            initial_scores=log_prior + evidence,
        )

    def subset(self, rows: Integers) -> "TrainingSet":
        """Return the training set of these rows."""
        return replace(
            self,
            codes=self.codes[:, rows],
            labels=self.labels[rows],
            weights=self.weights[rows],
            initial_scores=self.initial_scores[:, rows],
        )


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The result of one run of boosting.

    Attributes:
        trees: The trees, whose roots have the value 0.
        intercepts: The sum of the values that the roots had, [classes].
        validation_scores: What both add to the held-out rows, [classes, held-out rows].
        rounds: The number of rounds that were run.
    """

    trees: list[Tree]
    intercepts: Floats
    validation_scores: Floats
    rounds: int


def with_trees(plan: Plan, sample: Sample) -> Plan:
    """Return the plan blended with boosted trees, or as it is if they gain nothing held out."""
    tabular = plan.factors[0]
    if not isinstance(tabular, Tabular) or not _allows_trees(sample):
        return plan
    labels = sample.labels
    masks = _validation_masks(labels)
    for mask in masks:
        if not BOOSTING.min_validation_share < mask.mean() < BOOSTING.max_validation_share:
            return plan

    folds = stratified_folds(labels, BOOSTING.evidence_folds)
    evidence = _out_of_fold_evidence(plan, sample, folds, BOOSTING.evidence_folds)
    data = TrainingSet.of(plan, tabular, sample, BOOSTING.initial_evidence_share * evidence)
    max_rounds = min(BOOSTING.max_rounds, BOOSTING.max_trees // labels.n_classes)
    seed = plan.recipe.seed
    ensembles = list(
        map_in_order(lambda k: boost(data, masks[k], max_rounds, [seed, k]), range(len(masks)))
    )

    held_out = np.concatenate([np.flatnonzero(mask) for mask in masks])
    tree_scores = np.hstack([ensemble.validation_scores for ensemble in ensembles])
    blender = _Blender(
        log_prior=data.log_prior,
        sources=np.stack([evidence[:, held_out], tree_scores]),
        labels=labels.codes[held_out],
        weights=data.weights[held_out],
    )
    blend = blender.fit()
    if not blender.trees_win(blend):
        return plan
    if len(ensembles) > 1:
        shifts = blender.intercept_shifts(blend)
    else:
        # Only the latest rows were held out, and those say too much to stay unlearnt.
        no_rows = np.zeros(sample.table.n_rows, bool)
        ensembles = [boost(data, no_rows, ensembles[0].rounds, [seed, 0])]
        shifts = np.zeros(labels.n_classes)

    evidence_weight, trees_weight = blend.tolist()
    corrections = Corrections(
        classes=labels.classes,
        trees=tuple(tree for ensemble in ensembles for tree in ensemble.trees),
        weight=trees_weight / len(ensembles),
        silent=_unseen_codes(data.codes, tabular.coding),
    )
    tabular = tabular.scaled(evidence_weight)
    tree_intercepts = np.sum([ensemble.intercepts for ensemble in ensembles], axis=0)
    intercepts = tree_intercepts * corrections.weight + shifts
    intercepts += [value for _, value in tabular.intercepts]
    tabular = msgspec.structs.replace(
        tabular, intercepts=tuple(zip(labels.classes, intercepts.tolist())), corrections=corrections
    )
    others = [factor.scaled(evidence_weight) for factor in plan.factors[1:]]
    return msgspec.structs.replace(plan, factors=(tabular, *others))


def trial_run_gains(plan: Plan, sample: Sample) -> bool:
    """Return whether a few rounds on half of the rows add enough to all of the plan's evidence."""
    tabular = plan.factors[0]
    if not isinstance(tabular, Tabular) or not _allows_trees(sample):
        return False
    halves = stratified_folds(sample.labels, 2)
    rows = np.flatnonzero(halves == 0)
    evidence = _out_of_fold_evidence(plan, sample, halves, n_folds=1)
    data = TrainingSet.of(plan, tabular, sample, evidence).subset(rows)
    is_held_out = stratified_folds(sample.labels[rows], BOOSTING.trial_folds) == 0
    ensemble = boost(data, is_held_out, BOOSTING.trial_rounds, [plan.recipe.seed])

    labels = data.labels[is_held_out]
    weights = data.weights[is_held_out]
    scores = data.initial_scores[:, is_held_out]
    before = _of_true_class(_softmax(scores), labels)
    # Only half of the step is taken, as so short a run also fits noise.
    after = _of_true_class(_softmax(scores + ensemble.validation_scores / 2), labels)
    gains = np.log(after / before) * weights
    loss = -np.log(before) @ weights
    is_worthwhile = gains.sum() > BOOSTING.trial_gain * loss
    return bool(is_worthwhile) and _is_significant(gains, BOOSTING.trial_z_threshold)


def boost(data: TrainingSet, is_held_out: Flags, max_rounds: int, seed: list[int]) -> Ensemble:
    """Run Newton boosting, and stop early by the rows that is_held_out[rows] marks.

    With no rows held out, all the rounds are run.
    """
    random = np.random.default_rng(seed)
    # The training rows come first, and the held-out rows after them.
    order = np.argsort(is_held_out, kind="stable")
    n_train = int((~is_held_out).sum())
    codes = data.codes.take(order, axis=1)
    scores = data.initial_scores.take(order, axis=1)
    train_labels, validation_labels = np.split(data.labels[order], [n_train])
    train_weights, validation_weights = np.split(data.weights[order].astype(np.float32), [n_train])
    initial_validation_scores = scores[:, n_train:].copy()

    n_classes = len(scores)
    one_hot = train_labels == np.arange(n_classes)[:, None]
    # Of two classes, trees for the first would only mirror those for the second.
    boosted_classes = [1] if n_classes == 2 else range(n_classes)
    grower = _TreeGrower(data, codes[:, :n_train])
    trees: list[Tree] = []
    intercepts = np.zeros(n_classes)
    best_round = 0
    best_loss = np.inf
    rounds = 0
    for rounds in range(max_rounds + 1):
        posterior = _softmax(scores)
        predicted = _of_true_class(posterior[:, n_train:], validation_labels)
        loss = float(-validation_weights @ np.log(predicted))
        if loss <= best_loss - BOOSTING.min_round_gain * validation_weights.sum():
            best_round = rounds
            best_loss = loss
        if rounds == max_rounds or rounds >= BOOSTING.patience + BOOSTING.overshoot * best_round:
            break

        new_trees = []
        for label in boosted_classes:
            probabilities = posterior[label, :n_train]
            # These are the log likelihood's gradients, so the trees follow them upward.
            gradients = (one_hot[label] - probabilities) * train_weights
            hessians = probabilities * (1 - probabilities) * train_weights
            columns, goes_right, steps = grower.grow(gradients, hessians, random.random())
            root_value = BOOSTING.learning_rate * steps[0]
            intercepts[label] += root_value
            scores[label] += root_value
            if len(columns) > 1:
                values = BOOSTING.learning_rate * (steps - steps[0])
                new_trees.append(Tree.of(label, columns, goes_right, values))
        Forest.of(new_trees).add_to(codes, scores)
        trees += new_trees
    return Ensemble(
        trees=trees,
        intercepts=intercepts,
        validation_scores=scores[:, n_train:] - initial_validation_scores,
        rounds=rounds,
    )


class _TreeGrower:
    """The training rows as the kernel reads them: row by row, with the categories last."""

    def __init__(self, data: TrainingSet, codes: Array) -> None:
        """Lay out codes[columns, training rows]."""
        self._column_order = np.argsort(data.is_categorical, kind="stable")
        self._codes = np.ascontiguousarray(codes[self._column_order].T, np.uint8)
        self._sizes = data.sizes[self._column_order]
        self._signs = data.signs[self._column_order]
        self._n_categorical = int(data.is_categorical.sum())

    def grow(
        self, gradients: Array, hessians: Array, uniform_draw: float
    ) -> tuple[Integers, Flags, Floats]:
        """Grow one tree on rows that are drawn by the size of their derivatives [rows].

        Return each node's column or `LEAF`, the codes that go right [nodes, codes], and each
        node's Newton step.
        """
        n_rows = len(self._codes)
        n_draws = max(int(BOOSTING.subsample * n_rows), min(n_rows, BOOSTING.min_subsample_rows))
        drawn, weights = thin(np.abs(gradients) + hessians, n_draws, uniform_draw)
        scale = BOOSTING.target_hessian / max(hessians.mean(), 1e-9)
        weights *= min(max(scale, 1), BOOSTING.max_derivative_scale)
        derivatives = np.column_stack(
            [gradients.take(drawn) * weights, hessians.take(drawn) * weights]
        )
        codes = self._codes.take(drawn, axis=0)
        columns, goes_right, steps = grow_tree(
            codes, self._sizes, self._signs, self._n_categorical, derivatives
        )
        if self._signs.any():
            steps = _monotone_steps(steps, np.flatnonzero(columns != LEAF), self._signs[columns])
        return np.where(columns == LEAF, LEAF, self._column_order[columns]), goes_right, steps


def _monotone_steps(steps: Floats, splits: Integers, signs: Integers) -> Floats:
    """Return steps[nodes] clipped so that each monotone split has one side all below the other.

    `splits` lists the nodes that split, and signs[nodes] has the direction of each one's column.
    """
    steps = steps.copy()
    lower_bounds = np.full(len(steps), -np.inf)
    upper_bounds = np.full(len(steps), np.inf)
    for number, node in enumerate(splits):
        left = 2 * number + 1
        right = left + 1
        children = slice(left, right + 1)
        steps[children] = np.clip(steps[children], lower_bounds[node], upper_bounds[node])
        lower_bounds[children] = lower_bounds[node]
        upper_bounds[children] = upper_bounds[node]
        if signs[node]:
            lower, higher = (left, right) if signs[node] > 0 else (right, left)
            middle = steps[children].mean()
            upper_bounds[lower] = middle
            lower_bounds[higher] = middle
            steps[lower] = min(steps[lower], middle)
            steps[higher] = max(steps[higher], middle)
    return steps


@dataclass(frozen=True, eq=False)
class _Blender:
    """The held-out rows, on which a blend of two weights is chosen for the evidence and the trees.

    Attributes:
        log_prior: The log of each class's weight, [classes, 1].
        sources: The plan's evidence and then the trees' scores, [2, classes, rows].
        labels: Each row's class, [rows].
        weights: Each row's weight, [rows].
    """

    log_prior: Floats
    sources: Floats
    labels: Integers
    weights: Floats

    def fit(self) -> Floats:
        """Return the blend [2] of least log loss, shrunk toward the one that boosting assumed."""
        initial = np.array([BOOSTING.initial_evidence_share, 1.0])
        rows = np.arange(len(self.labels))
        blend = initial
        for _ in range(BOOSTING.blend_steps):
            posterior = _softmax(self._scores(blend))
            centred = self.sources - (self.sources * posterior).sum(axis=1, keepdims=True)
            gradient = centred[:, self.labels, rows] @ self.weights
            gradient -= BOOSTING.blend_ridge * (blend - initial)
            hessian = np.tensordot(centred * posterior * self.weights, centred, ([1, 2], [1, 2]))
            step = np.linalg.solve(hessian + BOOSTING.blend_ridge * np.eye(2), gradient)
            step = np.clip(step, -BOOSTING.max_blend_step, BOOSTING.max_blend_step)
            blend = np.maximum(blend + step, 0.0)
        return blend

    def trees_win(self, blend: Floats) -> bool:
        """Return whether the blend significantly beats both the plan as it is and the prior."""
        if not self.sources[1].any():
            return False
        predicted = _of_true_class(_softmax(self._scores(blend)), self.labels)
        plan_alone = np.array([1.0, 0.0])
        prior_alone = np.zeros(2)
        for rival in (plan_alone, prior_alone):
            rival_predicted = _of_true_class(_softmax(self._scores(rival)), self.labels)
            gains = self.weights * np.log(predicted / rival_predicted)
            if not _is_significant(gains, BOOSTING.z_threshold):
                return False
        return True

    def intercept_shifts(self, blend: Floats) -> Floats:
        """Return the intercepts [classes] that make each class's mean probability its prior."""
        scores = self._scores(blend)
        wanted_totals = _softmax(self.log_prior)[:, 0] * self.weights.sum()
        shifts = np.zeros(len(self.log_prior))
        for _ in range(BOOSTING.blend_steps):
            predicted_totals = _softmax(scores + shifts[:, None]) @ self.weights
            shifts += np.log(wanted_totals / predicted_totals)
        return shifts

    def _scores(self, blend: Floats) -> Floats:
        """Return the scores [classes, rows] under a blend."""
        return self.log_prior + np.tensordot(blend, self.sources, 1)


def _allows_trees(sample: Sample) -> bool:
    """Return whether the sample has enough rows, and few enough classes, for trees."""
    has_enough_rows = sample.table.n_rows >= BOOSTING.min_rows
    return has_enough_rows and sample.labels.n_classes <= BOOSTING.max_classes


def _out_of_fold_evidence(plan: Plan, sample: Sample, folds: Integers, n_folds: int) -> Floats:
    """Return the centred evidence [classes, rows]. Only the first `n_folds` folds get theirs."""
    labels = replace(sample.labels, given_weights=sample.sampling_weights)
    posterior = out_of_fold_posterior(plan, sample.table, labels, folds, n_folds).T
    log_posterior = np.maximum(safe_log(posterior), BOOSTING.min_log_posterior)
    evidence = log_posterior - np.log(labels.totals())[:, None]
    return np.ascontiguousarray(evidence - evidence.mean(axis=0))


def _loss_weights(sample: Sample) -> Floats:
    """Return weights [rows] that sum to the effective sample size.

    A rare class that the sample kept whole counts in full.
    """
    classes = sample.labels.codes
    oversampling = sample.labels.totals() / np.bincount(classes, sample.sampling_weights)
    weights = sample.sampling_weights * oversampling[classes]
    return np.asarray(weights * weights.sum() / (weights @ weights))


def _validation_masks(labels: Labels) -> list[Flags]:
    """Return the held-out rows [rows] of each ensemble.

    Each gets a fold of whole groups. Rows with times and no groups get a single ensemble, which
    holds out the latest rows.
    """
    times = labels.times
    if labels.groups is None and times is not None and np.ptp(times) > 0:
        cutoff = np.quantile(times, 1 - 1 / BOOSTING.validation_folds)
        return [(times >= cutoff) & (times > times.min())]
    folds = stratified_folds(labels, BOOSTING.validation_folds)
    is_small = len(folds) < BOOSTING.small_sample_rows
    n_ensembles = BOOSTING.small_sample_ensembles if is_small else BOOSTING.ensembles
    return [folds == fold for fold in range(n_ensembles)]


def _unseen_codes(codes: Array, coding: Coding) -> tuple[tuple[int, int], ...]:
    """Return the position and code of each gap or unlisted level that is not in the codes."""
    gaps = [(position, 0) for position in range(len(codes))]
    categories = range(len(coding.edges), len(codes))
    unlisted = [(position, coding.sizes[position] - 1) for position in categories]
    return tuple(
        (position, code) for position, code in gaps + unlisted if code not in codes[position]
    )


def _softmax(scores: Floats) -> Array:
    """Return the posterior of scores[classes, rows] in single precision."""
    odds = np.exp(np.maximum(scores - scores.max(axis=0), MIN_LOG_ODDS), dtype=np.float32)
    return np.asarray(odds / odds.sum(axis=0))


def _of_true_class(posterior: Array, labels: Integers) -> Array:
    """Return the probability [rows] that posterior[classes, rows] gives each row's own class."""
    return np.asarray(posterior[labels, np.arange(len(labels))])


def _is_significant(gains: Floats, z_threshold: float) -> bool:
    """Return whether the sum of gains[rows] is that many standard errors above 0."""
    return bool(gains.sum() > z_threshold * np.sqrt(gains @ gains))
