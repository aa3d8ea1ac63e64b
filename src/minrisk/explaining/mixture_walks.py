"""Shapley values of a mixture, by seeded walks from made-up rows to the row, a column at a time."""

from collections.abc import Callable, Iterator, Sequence
from math import log

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.explaining.term_explainer import Sharer, Shares
from minrisk.explaining.typical import Aspect, slots_on
from minrisk.models.kernels.mixture_components import add_student_odds
from minrisk.models.kernels.shapley_paths import walk_distances
from minrisk.models.terms import MixtureTerm

# The more a mixture weighs, the more walks it gets, unless each takes too many multiplications.
_FEWEST_WALKS, _MOST_WALKS, _WALKS_A_WEIGHT, _MOST_WORK = 8, 128, 400, 1_000_000
_CACHED_CELLS = 60_000

# From z[features, n], each walk's distances [parts, steps, n].
_Walker = Callable[[Floats], Iterator[Array]]


def share_mixture(term: MixtureTerm) -> Sharer:
    aspects = list(dict.fromkeys(map(Aspect.of, term.axes)))
    owner = np.array([aspects.index(Aspect.of(axis)) for axis in term.axes])
    tables = [np.array(values)[slots_on(axis)] for axis, values in zip(term.axes, term.values)]
    random = np.random.default_rng(0)
    work = len(term.whitening) * len(owner) ** 2
    wanted = min(term.weight * _WALKS_A_WEIGHT, _MOST_WORK / work, _MOST_WALKS)
    walks = int(max(wanted, _FEWEST_WALKS)) // 4 * 4
    # Each start is walked from in an order and its reverse, which is exact for pairs of columns.
    starts = np.tile(_drawn(term, walks // 4, random), (2, 1))
    orders = [random.permutation(len(aspects)) for _ in range(walks // 2)]
    orders += [order[::-1] for order in orders]
    firsts = _scores(term, _distances(term, starts.T), np.count_nonzero(starts, axis=1))
    members = owner == np.arange(len(aspects))[:, None]
    walker = _linear_walker if term.freedom is None and len(term.whitening) == 1 else _walker
    distances_from = walker(term, members, starts, orders)
    known_at = [_steps_of(order) for order in orders], (starts != 0) @ members.T.astype(np.float32)
    rows_at_once = max(_CACHED_CELLS // (len(term.owners) * len(aspects)), 128)

    def values_of(z: Floats, contrast: Floats) -> Floats:
        """Logarithms on the way are in single precision. Their rounding is shared out last."""
        out, narrow = np.zeros((len(aspects), z.shape[1])), contrast.astype(np.float32)
        filled, befores = members.astype(np.float32) @ (z != 0), firsts.T @ contrast
        for order, distances, steps, own, before in zip(
            orders, distances_from(z), *known_at, befores
        ):
            known = steps @ (filled - own[:, None]) + own.sum()
            scores = _scores(term, distances.reshape(len(distances), -1), known.ravel(), np.float32)
            along = (scores.reshape(-1, *known.shape) * narrow[:, None]).sum(axis=0)
            out[order[1:]] += np.diff(along, axis=0)
            out[order[0]] += along[0] - before
        out /= walks
        whole = _scores(term, _distances(term, z), np.count_nonzero(z, axis=0))
        rest = (whole * contrast).sum(axis=0) - befores.mean(axis=0) - out.sum(axis=0)
        return np.asarray(out + rest * ratio(abs(out), abs(out).sum(axis=0), 1 / len(out)))

    def share(shares: Shares) -> None:
        z = np.array([table[shares.codes(axis)] for axis, table in zip(term.axes, tables)])
        for first in range(0, z.shape[1], rows_at_once):
            rows = slice(first, first + rows_at_once)
            for aspect, each in zip(aspects, values_of(z[:, rows], shares.contrast[:, rows])):
                shares.found[aspect][rows] += each

    return Sharer(firsts.mean(axis=1), share, walks * len(term.owners) * len(owner))


def _steps_of(order: Integers) -> Array:
    """[steps, aspects]: 1 for those that are the row's own after each step."""
    return np.tri(len(order), dtype=np.float32)[:, np.argsort(order)]


def _distances(term: MixtureTerm, z: Floats) -> Floats:
    """[parts, n] for z[features, n]."""
    away = term.whitening @ z - term.whitening @ term.mean[:, :, None]
    return np.asarray((away * away).sum(axis=1))


def _walker(
    term: MixtureTerm, members: Flags, starts: Floats, orders: Sequence[Integers]
) -> _Walker:
    precision = term.whitening.swapaxes(1, 2) @ term.whitening
    precision = np.broadcast_to(precision, (len(term.mean), *precision.shape[1:]))
    legs: list[list[Array]] = []
    for start, order, first in zip(starts, orders, _distances(term, starts.T).T):
        steps, features = np.nonzero(members[order])
        pulls = 2 * (precision @ (start - term.mean)[:, :, None])[:, features, 0]
        parts = start[features], precision[:, features][:, :, features], pulls, first
        legs.append([features, np.cumsum(np.bincount(steps)), *map(np.ascontiguousarray, parts)])

    def distances_from(z: Floats) -> Iterator[Array]:
        for features, ends, start, curvature, pulls, first in legs:
            yield walk_distances(z[features] - start[:, None], curvature, pulls, first, ends)

    return distances_from


def _linear_walker(
    term: MixtureTerm, members: Flags, starts: Floats, orders: Sequence[Integers]
) -> _Walker:
    """All parts share the square, which then cancels, so each aspect just adds its own amount."""
    centres = term.mean @ term.whitening[0].T
    slopes = -2 * ((centres - centres.mean(axis=0)) @ term.whitening[0])[:, None] * members
    usual = np.moveaxis(slopes @ starts.T, 2, 0)
    squares = (centres**2).sum(axis=1, keepdims=True)
    legs = [
        (steps.astype(float), squares + own @ (1 - steps.T))
        for steps, own in zip(map(_steps_of, orders), usual)
    ]

    def distances_from(z: Floats) -> Iterator[Array]:
        amounts = slopes @ z
        for steps, rest in legs:
            distances = steps @ amounts
            distances += rest[:, :, None]
            yield distances

    return distances_from


def _drawn(term: MixtureTerm, pairs: int, random: np.random.Generator) -> Floats:
    """[2 pairs, features] from the mixture itself, mirrored in their parts, and with its mean.

    So columns that move together do so here, which a mixture is far more sensitive to than a tree.
    """
    logs = term.log_weight - np.linalg.slogdet(term.whitening)[1]
    masses = np.exp(logs - np.logaddexp.reduce(logs))
    parts = np.searchsorted(np.cumsum(masses), (np.arange(pairs) + 0.5) / pairs)
    white = random.normal(size=(pairs, len(term.axes), 1))
    noise = np.linalg.solve(term.whitening[parts % len(term.whitening)], white)[..., 0]
    means = term.mean[parts] + masses @ term.mean - term.mean[parts].mean(axis=0)
    return np.vstack([means + noise, means - noise])


def _scores(term: MixtureTerm, distances: Floats, known: Array, dtype: type = float) -> Array:
    """[classes, n], as `MixtureTerm` defines them. It uses up distances[parts, n]."""
    width, squash, shape = len(term.axes), float(term.squash), (len(term.shares), len(known))
    odds: Array = np.zeros(shape, float if term.freedom else dtype)
    if term.freedom is None:
        distances -= 2 * term.log_weight[:, None]
        logs: Array = np.subtract(distances.min(axis=0), distances, out=distances).astype(dtype)
        logs *= 0.5
        np.exp(np.maximum(logs, log(term.least_part), out=logs), out=logs)
        for owner, own in zip(term.owners, logs):
            odds[owner] += own
    else:
        power = (term.freedom + width) // 2
        scale = np.exp((term.log_weight.max() - term.log_weight) / power)
        add_student_odds(
            np.ascontiguousarray(distances), term.freedom, scale, power, term.owners, odds
        )

    def log_log(p: Array) -> Array:
        np.log(np.maximum(p, term.least_odds, out=p), out=p)
        return np.asarray(np.log(np.subtract(squash, p, out=p), out=p))

    odds /= odds.sum(axis=0)
    evidence = log_log(odds.astype(dtype, copy=False))
    evidence -= log_log(term.shares[:, None].astype(dtype))
    evidence *= known * (-squash * float(term.weight) / width)
    return evidence
