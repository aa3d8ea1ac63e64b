"""Shapley values of a mixture, by seeded walks from made-up rows to the row, a column at a time."""

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.densities.terms import MixtureTerm
from minrisk.explaining.shares import Sharer, Shares
from minrisk.explaining.typical import Aspect, slots_on
from minrisk.kernels.mixtures import add_student_odds
from minrisk.kernels.paths import walk_distances

# The more a mixture weighs, the more walks it gets, unless each takes too many multiplications.
_FEWEST_WALKS, _MOST_WALKS, _WALKS_A_WEIGHT, _MOST_WORK = 8, 128, 400, 1_000_000
_CACHED_CELLS = 100_000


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
    precision = term.whitening.swapaxes(1, 2) @ term.whitening
    offsets = starts[:, None] - term.mean
    pulls = 2 * (precision @ offsets[..., None])[..., 0]
    distances = (offsets * pulls).sum(axis=2) / 2
    firsts = _scores(term, distances.T, np.count_nonzero(starts, axis=1))
    rows_at_once = max(_CACHED_CELLS // (len(term.owners) * len(owner)), 64)

    def share(shares: Shares) -> None:
        z = np.array([table[shares.codes(axis)] for axis, table in zip(term.axes, tables)])
        out = np.zeros((len(aspects), z.shape[1]))
        for walk, order in enumerate(orders):
            features = np.argsort(np.argsort(order)[owner], kind="stable")
            ends, start = np.cumsum(np.bincount(owner)[order]), starts[walk, features, None]
            pull = np.ascontiguousarray(pulls[walk][:, features])
            curvature = np.ascontiguousarray(precision[:, features][:, :, features])
            for first in range(0, z.shape[1], rows_at_once):
                rows = slice(first, first + rows_at_once)
                steps = (own := z[features, rows]) - start
                if term.freedom is None and len(precision) == 1:  # all parts share the square
                    moved = np.cumsum(pull[:, :, None] * steps, axis=1)[:, ends - 1]
                else:
                    moved = walk_distances(np.ascontiguousarray(steps), curvature, pull, ends)
                moved += distances[walk, :, None, None]
                known = np.cumsum(1 * (own != 0) - (start != 0), axis=0)[ends - 1]
                known += np.count_nonzero(start)
                scores = _scores(term, moved.reshape(len(moved), -1), known.ravel())
                contrast = shares.contrast[:, rows]
                along = np.einsum("ckn,cn->kn", scores.reshape(-1, *known.shape), contrast)
                out[order, rows] += np.diff(along, axis=0, prepend=firsts[:, walk][None] @ contrast)
        for aspect, each in zip(aspects, out):
            shares.found[aspect] += each / walks

    return Sharer(firsts.mean(axis=1), share, walks * len(term.owners) * len(owner))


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


def _scores(term: MixtureTerm, distances: Floats, known: Integers) -> Floats:
    """[classes, n], as `MixtureTerm` defines them, from distances[parts, n]."""
    odds, width = np.zeros((len(term.shares), distances.shape[1])), len(term.axes)
    if term.freedom is None:
        logs = term.log_weight[:, None] - distances / 2
        members = term.owners == np.arange(len(odds))[:, None]
        odds += members @ np.maximum(np.exp(logs - logs.max(axis=0)), term.least_part)
    else:
        power = (term.freedom + width) // 2
        scale = np.exp((term.log_weight.max() - term.log_weight) / power)
        add_student_odds(
            np.ascontiguousarray(distances), term.freedom, scale, power, term.owners, odds
        )

    def squashed(p: Floats) -> Floats:
        return -term.squash * np.log(1 - np.log(np.maximum(p, term.least_odds)) / term.squash)

    evidence = squashed(odds / odds.sum(axis=0)) - squashed(term.shares[:, None])
    return np.asarray(term.weight * known / width * evidence)
