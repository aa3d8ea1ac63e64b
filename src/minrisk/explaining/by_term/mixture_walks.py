"""Shapley values of a mixture, estimated from seeded random orders of its players.

A *walk* starts at a made-up row, and gives one player after another the explained row's value.
A player's Shapley value is the mean over the walks of what its step changes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import log
from typing import NamedTuple, TypeAlias

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.explaining.by_term.term_explainer import BatchValues, TermExplainer
from minrisk.explaining.typical import Player, slots_on
from minrisk.models.kernels.mixture_components import add_student_odds
from minrisk.models.kernels.shapley_paths import walk_distances
from minrisk.models.terms import MixtureTerm

# A mixture gets this many walks for each unit of its weight, between these limits. It gets fewer
# where they would take over this many multiplications a row. The manual has their accuracy.
_WALKS_PER_WEIGHT = 400
_FEWEST_WALKS = 8
_MOST_WALKS = 128
_MOST_MULTIPLICATIONS = 1_000_000
# One walk's distances stay in the processor's cache if they are about this many numbers. But
# NumPy's overhead takes over with fewer rows than the fewest.
_CACHED_CELLS = 60_000
_FEWEST_ROWS_AT_ONCE = 128
# The effects explain the same rows once for each class. So the walks to this many of the latest
# chunks of rows are remembered.
_REMEMBERED_CHUNKS = 8

_Walker: TypeAlias = Callable[[Floats], Iterator[Array]]
"""From features[features, rows], it yields each walk's distances [components, steps, rows]."""


def mixture_explainer(term: MixtureTerm) -> TermExplainer:
    """Return the explainer of a mixture, whose values add up exactly but are split by sampling."""
    walks = _Walks(term)
    features_by_code = [
        np.array(by_slot)[slots_on(axis)] for axis, by_slot in zip(term.axes, term.values)
    ]
    n_components = len(term.owners)
    rows_at_once = max(_CACHED_CELLS // (n_components * len(walks.players)), _FEWEST_ROWS_AT_ONCE)

    def add_values(values: BatchValues) -> None:
        features = np.array(
            [by_code[values.codes(axis)] for axis, by_code in zip(term.axes, features_by_code)],
            float,
        )
        for start in range(0, features.shape[1], rows_at_once):
            rows = slice(start, start + rows_at_once)
            by_player = walks.shapley_values(features[:, rows], values.contrast[:, rows])
            for player, of_player in zip(walks.players, by_player):
                values.by_player[player][rows] += of_player

    return TermExplainer(
        base=walks.start_scores.mean(axis=1),
        add_values=add_values,
        steps_per_row=walks.count * n_components * len(term.axes),
    )


class _Walks:
    """A mixture's walks, which are the same for every row.

    Attributes:
        players: Those whose features the mixture reads.
        count: The number of walks.
        start_scores: [classes, walks], the mixture's score where each starts.
    """

    def __init__(self, term: MixtureTerm) -> None:
        self._term = term
        self.players = list(dict.fromkeys(map(Player.of, term.axes)))
        self.count = _walk_count(term)
        player_of_feature = np.array([self.players.index(Player.of(axis)) for axis in term.axes])
        has_feature = player_of_feature == np.arange(len(self.players))[:, None]

        # Each start is walked from in an order and its reverse, which is exact for pairs.
        random = np.random.default_rng(0)
        starts = np.tile(_antithetic_draws(term, self.count // 4, random), (2, 1))
        orders = [random.permutation(len(self.players)) for _ in range(self.count // 2)]
        self._orders = orders + [order[::-1] for order in orders]
        self.start_scores = _scores_at(term, starts.T)

        is_linear = term.freedom is None and len(term.whitening) == 1
        make_walker = _linear_walker if is_linear else _quadratic_walker
        self._walker = make_walker(term, has_feature, starts, self._orders)
        self._has_feature = has_feature.astype(np.float32)
        self._switched = [_switched_players(order) for order in self._orders]
        self._differences = [_step_differences(order) for order in self._orders]
        self._known_at_starts = (starts != 0) @ self._has_feature.T
        self._remembered_steps = lru_cache(_REMEMBERED_CHUNKS)(self._mean_steps)

    def shapley_values(self, features: Floats, contrast: Floats) -> Floats:
        """Return the values [players, rows] of features[features, rows]."""
        steps, total_change = self._remembered_steps(features.tobytes())
        values = np.einsum("cpn,cn->pn", steps, contrast)
        # The steps are in single precision. Their rounding is shared out by the values' sizes.
        rounding = (total_change * contrast).sum(axis=0) - values.sum(axis=0)
        sizes = np.abs(values)
        return np.asarray(values + rounding * ratio(sizes, sizes.sum(axis=0), 1 / len(values)))

    def _mean_steps(self, feature_bytes: bytes) -> tuple[Floats, Floats]:
        """Return how each class's score changes, on average, along the walks to these rows.

        The change at each player's step is [classes, players, rows], and the whole change is
        [classes, rows]. The features come as bytes, so that they can be the key of a cache.
        """
        features = np.frombuffer(feature_bytes).reshape(len(self._term.axes), -1)
        n_classes = len(self.start_scores)
        changes = np.zeros((n_classes, len(self.players), features.shape[1]))
        known_in_rows = self._has_feature @ (features != 0)
        for walk, distances in enumerate(self._walker(features)):
            switched = self._switched[walk]
            known_at_start = self._known_at_starts[walk]
            n_known = switched @ known_in_rows
            n_known += ((1 - switched) @ known_at_start)[:, None]
            flat_distances = distances.reshape(len(distances), -1)
            scores = _scores(self._term, flat_distances, n_known.ravel(), np.float32)
            changes += self._differences[walk] @ scores.reshape(changes.shape)
            changes[:, self._orders[walk][0]] -= self.start_scores[:, walk, None]
        total_change = _scores_at(self._term, features) - self.start_scores.mean(axis=1)[:, None]
        return changes / self.count, total_change


def _walk_count(term: MixtureTerm) -> int:
    """Return the number of walks. It is a multiple of 4: two mirrored starts, in two orders."""
    multiplications = len(term.whitening) * len(term.axes) ** 2
    affordable = _MOST_MULTIPLICATIONS / multiplications
    wanted = min(term.weight * _WALKS_PER_WEIGHT, affordable, _MOST_WALKS)
    return int(max(wanted, _FEWEST_WALKS)) // 4 * 4


def _switched_players(order: Integers) -> Array:
    """Return [steps, players], with 1 for those that have the row's own value after each step."""
    return np.tri(len(order), dtype=np.float32)[:, np.argsort(order)]


def _step_differences(order: Integers) -> Array:
    """Return [players, steps], with 1 at each player's own step and -1 at the step before."""
    differences = np.eye(len(order), dtype=np.float32) - np.eye(len(order), k=-1, dtype=np.float32)
    return differences[np.argsort(order)]


def _distances(term: MixtureTerm, features: Floats) -> Floats:
    """Return the squared Mahalanobis distances [components, rows] of features[features, rows]."""
    whitened = term.whitening @ features - term.whitening @ term.mean[:, :, None]
    return np.asarray((whitened * whitened).sum(axis=1))


class _QuadraticWalk(NamedTuple):
    """The distances as quadratic forms around a walk's start, with the features in its order."""

    feature_order: Integers
    step_ends: Integers
    start: Floats
    precision: Floats
    gradients: Floats
    start_distances: Floats


def _quadratic_walker(
    term: MixtureTerm, has_feature: Flags, starts: Floats, orders: Sequence[Integers]
) -> _Walker:
    """Return the walker of any mixture. `has_feature` is [players, features]."""
    precision = term.whitening.swapaxes(1, 2) @ term.whitening
    precision = np.broadcast_to(precision, (len(term.mean), *precision.shape[1:]))
    walks = []
    for start, order, start_distances in zip(starts, orders, _distances(term, starts.T).T):
        step_of_feature, feature_order = np.nonzero(has_feature[order])
        gradients = 2 * (precision @ (start - term.mean)[:, :, None])[:, feature_order, 0]
        walk = _QuadraticWalk(
            feature_order=feature_order,
            step_ends=np.cumsum(np.bincount(step_of_feature)),
            start=start[feature_order],
            precision=np.ascontiguousarray(precision[:, feature_order][:, :, feature_order]),
            gradients=np.ascontiguousarray(gradients),
            start_distances=np.ascontiguousarray(start_distances),
        )
        walks.append(walk)

    def walker(features: Floats) -> Iterator[Array]:
        for walk in walks:
            moves = features[walk.feature_order] - walk.start[:, None]
            yield walk_distances(
                moves, walk.precision, walk.gradients, walk.start_distances, walk.step_ends
            )

    return walker


def _linear_walker(
    term: MixtureTerm, has_feature: Flags, starts: Floats, orders: Sequence[Integers]
) -> _Walker:
    """Return the walker of normals with one covariance.

    All components share the square, which then cancels. So each player just adds its own amount.
    """
    whitening = term.whitening[0]
    centres = term.mean @ whitening.T
    by_feature = -2 * ((centres - centres.mean(axis=0)) @ whitening)
    slopes = np.where(has_feature, by_feature[:, None], 0.0)  # [components, players, features]
    start_amounts = np.moveaxis(slopes @ starts.T, 2, 0)
    squares = (centres**2).sum(axis=1, keepdims=True)
    walks = []
    for order, amounts in zip(orders, start_amounts):
        switched = _switched_players(order)
        from_start = squares + amounts @ (1 - switched.T)
        walks.append((switched.astype(float), from_start))

    def walker(features: Floats) -> Iterator[Array]:
        row_amounts = slopes @ features
        for switched, from_start in walks:
            distances = switched @ row_amounts
            distances += from_start[:, :, None]
            yield distances

    return walker


def _antithetic_draws(term: MixtureTerm, n_pairs: int, random: np.random.Generator) -> Floats:
    """Return [2 pairs, features] from the mixture, mirrored in their components, with its mean.

    So columns that move together do so here, which a mixture is far more sensitive to than a tree.
    """
    log_masses = term.log_weight - np.linalg.slogdet(term.whitening)[1]
    masses = np.exp(log_masses - np.logaddexp.reduce(log_masses))
    components = np.searchsorted(np.cumsum(masses), (np.arange(n_pairs) + 0.5) / n_pairs)
    white_noise = random.normal(size=(n_pairs, len(term.axes), 1))
    noise = np.linalg.solve(term.whitening[components % len(term.whitening)], white_noise)[..., 0]
    means = term.mean[components] + masses @ term.mean - term.mean[components].mean(axis=0)
    return np.vstack([means + noise, means - noise])


def _scores_at(term: MixtureTerm, features: Floats) -> Array:
    """Return the mixture's scores [classes, rows] of features[features, rows]."""
    return _scores(term, _distances(term, features), np.count_nonzero(features, axis=0), float)


def _scores(term: MixtureTerm, distances: Floats, n_known: Array, dtype: type) -> Array:
    """Return the scores [classes, rows] that `MixtureTerm` defines, in this precision.

    It overwrites distances[components, rows]. `n_known` counts each row's features that are not 0.
    """
    squash = float(term.squash)

    def log_squashed(p: Array) -> Array:
        """Turn p into log(squash - log p), in place."""
        np.maximum(p, term.least_odds, out=p)
        np.log(p, out=p)
        np.subtract(squash, p, out=p)
        return np.asarray(np.log(p, out=p))

    if term.freedom is None:
        odds = _normal_odds(term, distances, dtype)
    else:
        odds = _student_odds(term, distances, term.freedom)
    odds /= odds.sum(axis=0)
    scores = log_squashed(odds.astype(dtype, copy=False))
    scores -= log_squashed(term.shares[:, None].astype(dtype))
    scores *= n_known * (-squash * float(term.weight) / len(term.axes))
    return scores


def _normal_odds(term: MixtureTerm, distances: Floats, dtype: type) -> Array:
    """Return the odds [classes, rows] of normal components. It overwrites the distances."""
    distances -= 2 * term.log_weight[:, None]
    np.subtract(distances.min(axis=0), distances, out=distances)
    log_odds: Array = distances.astype(dtype)
    log_odds *= 0.5
    np.maximum(log_odds, log(term.least_part), out=log_odds)
    by_component = np.exp(log_odds, out=log_odds)
    odds: Array = np.zeros((len(term.shares), distances.shape[1]), dtype)
    for label, of_component in zip(term.owners, by_component):
        odds[label] += of_component
    return odds


def _student_odds(term: MixtureTerm, distances: Floats, freedom: int) -> Array:
    """Return the odds [classes, rows] of Student-t components."""
    power = (freedom + len(term.axes)) // 2
    scale = np.exp((term.log_weight.max() - term.log_weight) / power)
    odds = np.zeros((len(term.shares), distances.shape[1]))
    add_student_odds(np.ascontiguousarray(distances), freedom, scale, power, term.owners, odds)
    return odds
