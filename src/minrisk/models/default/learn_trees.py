"""Boost trees on top of a plan's evidence, and blend the two if that gains on held-out rows."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, safe_log
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.stream import PassOverRows
from minrisk.data.tables.table import Columns
from minrisk.models.default.boosting import Ensemble, Schedule, TrainingSet, boost
from minrisk.models.default.column_terms import WeightedCategories
from minrisk.models.default.hyperparameters import BOOSTING, PAIRS
from minrisk.models.default.learn_pairs import with_pairs
from minrisk.models.default.log_likelihood import float32_posterior
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.default.tree_rows import (
    TreeRows,
    loss_labels,
    rows_of_whole_table,
    sample_evidence,
)
from minrisk.models.default.tree_terms import Corrections
from minrisk.models.plans import Plan
from minrisk.models.transforms.coding import Coding


def with_trees_of_sample(plan: Plan, sample: Sample) -> Plan:
    """Return the plan blended with trees that learn the sample, if they gain on held-out rows."""
    tabular = plan.factors[0]
    if not isinstance(tabular, Tabular) or not _allows_trees(sample):
        return plan
    sample = _with_classes_in_all_folds(sample)
    folds = stratified_folds(sample.labels, BOOSTING.evidence_folds)
    evidence = sample_evidence(plan, sample, folds, BOOSTING.evidence_folds)
    tabular = _with_pairs(plan, tabular, sample, evidence, np.arange(sample.table.n_rows))
    return _with_trees(plan, tabular, TreeRows.of_sample(tabular.coding, sample, evidence))


def with_trees_of_table(
    plan: Plan, sample: Sample, pass_over: PassOverRows, order: Columns, *, is_large: bool
) -> Plan:
    """Return the plan blended with trees that learn the whole table, of which this is a sample.

    If the table `is_large`, the sample must first show that trees can gain anything: by a pair of
    numbers, or else in a short trial. `order` has the columns by which the sample was drawn.
    """
    tabular = plan.factors[0]
    if not isinstance(tabular, Tabular) or not _allows_trees(sample):
        return plan
    halves = stratified_folds(sample.labels, 2)
    evidence = sample_evidence(plan, sample, halves, n_folds=1)
    scored = np.flatnonzero(halves == 0)
    tabular = _with_pairs(plan, tabular, sample, evidence, scored)
    if is_large and not tabular.coding.pairs:
        rows = TreeRows(
            codes=tabular.coding.codes(sample.table[scored]).astype(np.uint16),
            labels=loss_labels(sample)[scored],
            evidence=evidence[:, scored],
        )
        if not _trial_gains(tabular, rows, plan.recipe.seed):
            return plan
    rows = rows_of_whole_table(pass_over, plan, tabular.coding, sample.labels.classes, order)
    return _with_trees(plan, tabular, rows)


def _allows_trees(sample: Sample) -> bool:
    """Return whether the sample has enough rows, and few enough classes, for trees."""
    has_enough_rows = sample.table.n_rows >= BOOSTING.min_rows
    return has_enough_rows and sample.labels.n_classes <= BOOSTING.max_classes


def _with_classes_in_all_folds(sample: Sample) -> Sample:
    """Return the sample in which a class's rows leave a small group that holds most of them.

    The fold of such a group would be scored by counts that hardly know the class. The evidence
    would then look far worse than it is, and lose its weight to the trees.
    """
    labels = sample.labels
    if labels.groups is None:
        return sample
    group_of_row = np.unique(labels.groups, return_inverse=True)[1]
    cells = group_of_row * labels.n_classes + labels.codes
    holds_most = np.bincount(cells)[cells] > np.bincount(labels.codes)[labels.codes] / 2
    is_minor = np.bincount(group_of_row)[group_of_row] < len(cells) / BOOSTING.evidence_folds
    groups = np.where(
        holds_most & is_minor, group_of_row.max() + 1 + np.arange(len(cells)), group_of_row
    )
    return replace(sample, labels=replace(labels, groups=groups))


def _with_pairs(
    plan: Plan, tabular: Tabular, sample: Sample, evidence: Floats, scored: Integers
) -> Tabular:
    """Return the factor with the pairs that explain the errors of the evidence on those rows."""
    scored = scored[: PAIRS.max_rows]
    labels = loss_labels(sample)
    posterior = float32_posterior(_log_prior(labels) + evidence[:, scored])
    return with_pairs(tabular, _categorical_columns(plan), sample, scored, labels, posterior)


def _with_trees(plan: Plan, tabular: Tabular, rows: TreeRows) -> Plan:
    """Return the plan with `tabular` and its trees first, or as it is if those gain nothing."""
    labels = rows.labels
    masks = _validation_masks(labels)
    for mask in masks:
        if not BOOSTING.min_validation_share < mask.mean() < BOOSTING.max_validation_share:
            return plan
    data = _training_set(tabular, rows, BOOSTING.initial_evidence_share)
    schedule = Schedule.of(data)
    seed = plan.recipe.seed
    ensembles: list[Ensemble] = []
    # A small sample has a second batch of ensembles, but only if its first shows any promise.
    for first in range(0, len(masks), BOOSTING.ensembles):
        numbers = range(first, min(first + BOOSTING.ensembles, len(masks)))
        ensembles += map_in_order(lambda k: boost(data, masks[k], schedule, [seed, k]), numbers)
        blender = _Blender.of(rows, masks, ensembles)
        blend = blender.fit()
        is_last = len(ensembles) == len(masks)
        z_threshold = BOOSTING.z_threshold if is_last else BOOSTING.early_z_threshold
        if not blender.trees_win(blend, z_threshold):
            return plan
    is_split_by_time = len(masks) == 1
    if not is_split_by_time:
        shifts = blender.intercept_shifts(blend)
    else:
        # Only the latest rows were held out, and they are too valuable to leave unlearnt.
        no_rows = np.zeros(len(labels.codes), bool)
        ensembles = [
            boost(data, no_rows, replace(schedule, max_rounds=ensembles[0].rounds), [seed, 0])
        ]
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


def _trial_gains(tabular: Tabular, rows: TreeRows, seed: int) -> bool:
    """Return whether a few rounds add anything to all of the plan's evidence on these rows."""
    data = _training_set(tabular, rows, evidence_share=1.0)
    is_held_out = stratified_folds(rows.labels, BOOSTING.trial_folds) == 0
    schedule = replace(Schedule.of(data), max_rounds=BOOSTING.trial_rounds)
    ensemble = boost(data, is_held_out, schedule, [seed])

    labels = data.labels[is_held_out]
    scores = data.initial_scores[:, is_held_out]
    before = _of_true_class(float32_posterior(scores), labels)
    # Only a part of the step is taken, as so short a run on so few rows mostly fits noise.
    step = BOOSTING.trial_step * ensemble.validation_scores
    gains = np.log(_of_true_class(float32_posterior(scores + step), labels) / before)
    gains *= data.weights[is_held_out]
    return _is_significant(gains, BOOSTING.trial_z_threshold)


def _training_set(tabular: Tabular, rows: TreeRows, evidence_share: float) -> TrainingSet:
    """Return the rows as boosting takes them, starting from that share of their evidence.

    A number is split by its order, even where the other terms take it as a code.
    """
    coding = tabular.coding
    signs = np.zeros(len(coding.sizes), np.int64)
    for trend in tabular.trends:
        signs[trend.column] = trend.sign
    initial_scores = _log_prior(rows.labels) + evidence_share * rows.evidence
    return TrainingSet(
        codes=rows.codes,
        sizes=np.array(coding.sizes),
        is_categorical=np.arange(len(coding.sizes)) >= len(coding.edges),
        signs=signs,
        labels=rows.labels.codes,
        weights=rows.labels.weights,
        initial_scores=initial_scores.astype(np.float32),
    )


def _categorical_columns(plan: Plan) -> list[int]:
    """Return the columns whose values have no order, with the numbers that are taken as codes."""
    factors = (factor for factor in plan.factors if isinstance(factor, WeightedCategories))
    return [column for factor in factors for column in factor.columns]


def _log_prior(labels: Labels) -> Floats:
    """Return the log of each class's weight, [classes, 1]. An empty class gets a tiny weight."""
    return safe_log(np.maximum(labels.totals(), BOOSTING.min_class_weight))[:, None]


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

    @classmethod
    def of(cls, rows: TreeRows, masks: list[Flags], ensembles: list[Ensemble]) -> "_Blender":
        """Return the rows that these ensembles held out, which the first of the masks mark."""
        held_out = np.concatenate([np.flatnonzero(mask) for mask in masks[: len(ensembles)]])
        tree_scores = np.hstack([ensemble.validation_scores for ensemble in ensembles])
        return cls(
            log_prior=_log_prior(rows.labels),
            sources=np.stack([rows.evidence[:, held_out], tree_scores]),
            labels=rows.labels.codes[held_out],
            weights=rows.labels.weights[held_out],
        )

    def fit(self) -> Floats:
        """Return the blend [2] of least log loss, shrunk toward the one that boosting assumed."""
        initial = np.array([BOOSTING.initial_evidence_share, 1.0])
        rows = np.arange(len(self.labels))
        blend = initial
        for _ in range(BOOSTING.blend_steps):
            posterior = float32_posterior(self._scores(blend))
            centred = self.sources - (self.sources * posterior).sum(axis=1, keepdims=True)
            gradient = centred[:, self.labels, rows] @ self.weights
            gradient -= BOOSTING.blend_ridge * (blend - initial)
            hessian = np.tensordot(centred * posterior * self.weights, centred, ([1, 2], [1, 2]))
            step = np.linalg.solve(hessian + BOOSTING.blend_ridge * np.eye(2), gradient)
            step = np.clip(step, -BOOSTING.max_blend_step, BOOSTING.max_blend_step)
            blend = np.maximum(blend + step, 0.0)
        return blend

    def trees_win(self, blend: Floats, z_threshold: float) -> bool:
        """Return whether the blend beats the plan and the prior by this many standard errors."""
        if not self.sources[1].any():
            return False
        predicted = _of_true_class(float32_posterior(self._scores(blend)), self.labels)
        plan_alone = np.array([1.0, 0.0])
        prior_alone = np.zeros(2)
        for rival in (plan_alone, prior_alone):
            rival_predicted = _of_true_class(float32_posterior(self._scores(rival)), self.labels)
            gains = self.weights * np.log(predicted / rival_predicted)
            if not _is_significant(gains, z_threshold):
                return False
        return True

    def intercept_shifts(self, blend: Floats) -> Floats:
        """Return the intercepts [classes] that make each class's mean probability its prior."""
        scores = self._scores(blend)
        wanted_totals = float32_posterior(self.log_prior)[:, 0] * self.weights.sum()
        shifts = np.zeros(len(self.log_prior))
        for _ in range(BOOSTING.blend_steps):
            predicted_totals = float32_posterior(scores + shifts[:, None]) @ self.weights
            shifts += np.log(wanted_totals / predicted_totals)
        return shifts

    def _scores(self, blend: Floats) -> Floats:
        """Return the scores [classes, rows] under a blend."""
        return self.log_prior + np.tensordot(blend, self.sources, 1)


def _validation_masks(labels: Labels) -> list[Flags]:
    """Return the held-out rows [rows] of each ensemble.

    Each gets a fold of whole groups. Rows with times and no groups get a single ensemble, which
    holds out the latest rows.
    """
    n_folds = max(BOOSTING.validation_folds, len(labels.codes) // BOOSTING.max_validation_rows)
    times = labels.times
    if labels.groups is None and times is not None and np.ptp(times) > 0:
        cutoff = np.quantile(times, 1 - 1 / n_folds)
        return [(times >= cutoff) & (times > times.min())]
    folds = stratified_folds(labels, n_folds)
    is_small = labels.weights.sum() < BOOSTING.small_sample_rows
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


def _of_true_class(posterior: Array, labels: Integers) -> Array:
    """Return the probability [rows] that posterior[classes, rows] gives each row's own class."""
    return np.asarray(posterior[labels, np.arange(len(labels))])


def _is_significant(gains: Floats, z_threshold: float) -> bool:
    """Return whether the sum of gains[rows] is that many standard errors above 0."""
    return bool(gains.sum() > z_threshold * np.sqrt(gains @ gains))
