"""Newton boosting of regression trees on coded rows, with early stopping."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers
from minrisk.models.default.hyperparameters import BOOSTING
from minrisk.models.default.log_likelihood import derivatives_of, float32_posterior, free_classes
from minrisk.models.default.tree_terms import LEAF, Forest, Tree
from minrisk.models.kernels.column_groups import thin
from minrisk.models.kernels.regression_trees import CODES, DEPTH, gather_bins, grow_tree


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What the trees learn from.

    Attributes:
        codes: Each row's codes, as 16-bit integers [columns, rows].
        sizes: The number of codes of each column, [columns].
        is_categorical: Whether each column's codes have no order, [columns].
        signs: 1 or -1 for a column with which a tree may only rise or fall, else 0, [columns].
        labels: Each row's class, [rows].
        weights: Each row's weight, [rows].
        initial_scores: The scores before any tree, [classes, rows].
    """

    codes: Array
    sizes: Integers
    is_categorical: Flags
    signs: Integers
    labels: Integers
    weights: Floats
    initial_scores: Array


@dataclass(frozen=True)
class Schedule:
    """The size and the number of the trees, which grow with the rows.

    Attributes:
        depth: The most levels of a tree.
        width: The most splits on a level.
        bins: The most bins into which a tree merges a number's codes.
        drawn_rows: The rows that are drawn for each tree.
        drawn_columns: The columns that are drawn for each tree.
        learning_rate: The share of each tree's Newton step that is taken.
        ridge: The L2 penalty on a node's value, in units of the Hessian.
        patience: The rounds without a gain after which boosting stops.
        max_rounds: The most rounds, each of which has a tree for each class.
    """

    depth: int
    width: int
    bins: int
    drawn_rows: int
    drawn_columns: int
    learning_rate: float
    ridge: float
    patience: int
    max_rounds: int

    @classmethod
    def of(cls, data: TrainingSet) -> "Schedule":
        """Return the schedule for a training set of this size."""
        settings = BOOSTING
        n_classes, n_rows = data.initial_scores.shape
        n_columns = len(data.sizes)
        size = n_rows / settings.reference_rows
        is_tiny = n_rows < settings.tiny_rows

        width = round(settings.width * max(size, 1) ** settings.width_power)
        if is_tiny:
            width = settings.tiny_width
        depth = settings.depth + settings.depth_per_doubling * math.log2(width / settings.width)
        drawn_rows = min(settings.subsample * n_rows, settings.ample_subsample_rows)
        drawn_rows = max(drawn_rows, settings.large_subsample * n_rows)
        column_share = settings.large_column_share if size > 1 else settings.column_share
        drawn_columns = max(math.ceil(column_share * n_columns), settings.min_columns)
        learning_rate = settings.learning_rate * max(size, 1) ** settings.rate_power
        trees_a_round = len(free_classes(n_classes))
        return cls(
            depth=min(round(depth), DEPTH),
            width=width,
            bins=min(max(n_rows // settings.rows_per_bin, settings.min_bins), CODES),
            drawn_rows=int(max(drawn_rows, min(n_rows, settings.min_subsample_rows))),
            drawn_columns=min(drawn_columns, n_columns),
            learning_rate=min(learning_rate, settings.max_learning_rate),
            ridge=max(settings.ridge * size, settings.min_ridge),
            patience=settings.tiny_patience if is_tiny else settings.patience,
            max_rounds=min(settings.max_rounds, settings.max_trees // trees_a_round),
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


def boost(data: TrainingSet, is_held_out: Flags, schedule: Schedule, seed: list[int]) -> Ensemble:
    """Run Newton boosting, and stop early by the rows that is_held_out[rows] marks.

    The few trees past the best round are kept, because averaging several ensembles undoes their
    overfitting. With no rows held out, all the rounds are run.
    """
    grower = _TreeGrower(data, schedule, np.random.default_rng(seed))
    held_out = np.flatnonzero(is_held_out)
    validation_labels = data.labels[held_out]
    validation_weights = data.weights[held_out].astype(np.float32)
    train_weights = np.where(is_held_out, 0, data.weights).astype(np.float32)
    least_round_gain = BOOSTING.min_round_gain * validation_weights.sum()

    scores = np.array(data.initial_scores, np.float64, order="C")
    n_classes = len(scores)
    trees: list[Tree] = []
    intercepts = np.zeros(n_classes)
    best_round = 0
    best_loss = np.inf
    rounds = 0
    for rounds in range(schedule.max_rounds + 1):
        posterior = float32_posterior(scores)
        loss = float(-validation_weights @ np.log(posterior[validation_labels, held_out]))
        if loss <= best_loss - least_round_gain:
            best_round = rounds
            best_loss = loss
        last_round = schedule.patience + BOOSTING.overshoot * best_round
        if rounds >= min(schedule.max_rounds, last_round):
            break

        new_trees = []
        for label in free_classes(n_classes):
            gradients, hessians = derivatives_of(
                posterior[label], data.labels == label, train_weights
            )
            columns, goes_right, steps = grower.grow(gradients, hessians)
            root_value = schedule.learning_rate * steps[0]
            intercepts[label] += root_value
            scores[label] += root_value
            if len(columns) > 1:
                values = schedule.learning_rate * (steps - steps[0])
                new_trees.append(Tree.of(label, columns, goes_right, values))
        Forest.of(new_trees).add_to(data.codes, scores)
        trees += new_trees
    return Ensemble(
        trees=trees,
        intercepts=intercepts,
        validation_scores=scores[:, held_out] - data.initial_scores[:, held_out],
        rounds=rounds,
    )


class _TreeGrower:
    """Grows each tree on its own random rows, columns and bins.

    That makes a tree cheaper, and the sum of many smoother.
    """

    def __init__(self, data: TrainingSet, schedule: Schedule, random: np.random.Generator) -> None:
        self._data = data
        self._schedule = schedule
        self._random = random
        self._strides = np.where(data.is_categorical, 1, -(-data.sizes // schedule.bins))
        self._is_monotone = bool(data.signs.any())

    def grow(self, gradients: Array, hessians: Array) -> tuple[Integers, Flags, Floats]:
        """Grow one tree on rows that are drawn by the size of their derivatives [rows].

        Return each node's column or `LEAF`, the codes that go right at each split [splits, codes],
        and each node's Newton step.
        """
        data = self._data
        schedule = self._schedule
        masses = np.abs(gradients) + hessians
        rows, weights = thin(masses, schedule.drawn_rows, self._random.random())
        # Where the posterior is nearly always sure, the fixed ridge would drown the derivatives.
        scale = BOOSTING.target_hessian / max(float(hessians.sum()) / len(hessians), 1e-9)
        weights *= min(max(scale, 1), BOOSTING.max_derivative_scale)
        derivatives = np.empty((len(rows), 2))
        np.multiply(gradients.take(rows), weights, out=derivatives[:, 0])
        np.multiply(hessians.take(rows), weights, out=derivatives[:, 1])

        drawn = self._draw_columns()
        bin_of_code = self._draw_bins(drawn)
        signs = data.signs[drawn]
        columns, goes_right, steps = grow_tree(
            gather_bins(data.codes, rows, drawn, bin_of_code),
            bin_of_code[np.arange(len(drawn)), data.sizes[drawn] - 1].astype(np.int64) + 1,
            signs,
            int(data.is_categorical[drawn].sum()),
            derivatives,
            schedule.depth,
            schedule.width,
            schedule.ridge,
            BOOSTING.least_gain,
        )
        splits = np.flatnonzero(columns != LEAF)
        if self._is_monotone:
            steps = _monotone_steps(steps, splits, signs[columns])
        codes_going_right = goes_right[splits[:, None], bin_of_code[columns[splits]]]
        return np.where(columns == LEAF, LEAF, drawn[columns]), codes_going_right, steps

    def _draw_columns(self) -> Integers:
        """Return some of the columns, with the categories last."""
        is_categorical = self._data.is_categorical
        drawn = self._random.permutation(len(is_categorical))[: self._schedule.drawn_columns]
        return np.asarray(drawn[np.argsort(is_categorical[drawn], kind="stable")])

    def _draw_bins(self, columns: Integers) -> Array:
        """Return each column's bin of each code, [columns, codes]. A gap keeps the bin 0.

        A number's bins are runs of its codes that start at a random one, so that any edge can be a
        cut of some tree.
        """
        strides = self._strides[columns]
        shifts = (self._random.random(len(strides)) * strides).astype(np.int64)
        return np.asarray(_runs_of_codes()[strides - 1, shifts])


@cache
def _runs_of_codes() -> Array:
    """Return each code's bin for each length and shift of the runs, [length, shift, codes]."""
    longest = math.ceil(CODES / BOOSTING.min_bins)
    lengths, shifts, codes = np.ogrid[1 : longest + 1, :longest, :CODES]
    bins = (codes + lengths - 1 + shifts % lengths) // lengths
    return np.where(codes == 0, 0, bins).astype(np.uint8)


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
