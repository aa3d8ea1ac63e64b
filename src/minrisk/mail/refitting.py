"""Fit the calibration to a bounded record of the mails that a user has labelled.

The record has sketches, not scores: a score would depend on what had been learnt by then.
"""

import numpy as np

from minrisk.arrays import Floats
from minrisk.mail import bulk, score, store
from minrisk.mail.calibration import Calibration
from minrisk.mail.sketches import GROUPS, SKETCH_KEYS

_FEWEST_MAILS = 10  # of each kind
_PULL = np.array([0.6, 0.5])  # of the slope and the shift, toward no correction
# The gain in log likelihood from which a correction starts to count, and counts fully. Chance
# alone gives two parameters a gain of 1, and passes 2.5 one time in twelve.
_DOUBTED_GAIN, _TRUSTED_GAIN = 2.5, 5.0
_LEAST_SLOPE = 0.25
_MOST_STEPS = 100


def refit(database: store.Database, counts: bulk.FeatureCounts | None = None) -> None:
    totals, query = (
        store.totals_of(database),
        "SELECT keys FROM sketches WHERE spam = ? ORDER BY id",
    )
    counts = counts or bulk.load(database)
    spam, ham = (
        left_out([row[0] for row in database.execute(query, (kind,))], kind, counts, totals)
        for kind in (True, False)
    )
    row = *fitted(spam, ham), 0, spam.tobytes(), ham.tobytes()
    database.execute("DELETE FROM calibration")
    database.execute("INSERT INTO calibration VALUES (?, ?, ?, ?, ?)", row)


def left_out(
    sketches: list[bytes], is_spam: bool, counts: bulk.FeatureCounts, totals: score.Totals
) -> Floats:
    """The log-odds of mails of one kind, each without its own counts."""
    if any(len(each) % 4 or len(each) < 4 * GROUPS for each in sketches):
        raise store.damaged("a sketch of the wrong length")
    arrays = [np.frombuffer(each, np.uint32) for each in sketches]
    if not arrays or not len(counts.keys):
        return np.zeros(len(arrays))
    sizes = np.concatenate([each[:GROUPS] for each in arrays])
    keys, kept = np.concatenate([each[GROUPS:] for each in arrays]), np.minimum(sizes, SKETCH_KEYS)
    if kept.sum() != len(keys):
        raise store.damaged("a sketch of the wrong length")
    # Sorted, so that the search walks forward.
    entries = keys.astype(np.uint64) << 32 | np.repeat(np.arange(len(kept), dtype=np.uint64), kept)
    entries.sort()
    keys, groups = (entries >> 32).astype(np.uint32), entries.astype(np.uint32)
    at = np.minimum(np.searchsorted(counts.keys, keys), len(counts.keys) - 1)
    others = counts.where(at)
    is_known, steps = others.keys == keys, (int(is_spam), int(not is_spam))
    spam, ham = (
        (np.maximum(own, step) - step) * is_known
        for own, step in zip((others.spam, others.ham), steps)
    )
    totals = score.Totals(*(max(total - step, 0) for total, step in zip(totals, steps)))
    evidence, presence, pair = bulk.weights_of_pairs(spam, ham, totals)
    growth = sizes / np.maximum(kept, 1)
    sums = (np.bincount(groups, each[pair], len(kept)) * growth for each in (evidence, presence))
    evidences, presences = (list(each.reshape(-1, GROUPS).T) for each in sums)
    return np.asarray(score.log_odds(evidences, presences, totals))


def fitted(spam: Floats, ham: Floats) -> Calibration:
    """Logistic regression on the log-odds, with both kinds weighing the same.

    >>> fitted(np.array([1.0, 2.0]), np.array([-1.0]))
    Calibration(slope=1.0, shift=0.0)
    """
    if min(len(spam), len(ham)) < _FEWEST_MAILS:
        return Calibration()
    sizes, usual = np.array([len(spam), len(ham)]), np.array(Calibration())
    weights = np.repeat(sizes.mean() / sizes, sizes)
    signed = np.column_stack([np.append(spam, -ham), np.repeat([1.0, -1.0], sizes)])

    def loss(line: Floats, pull: Floats | float = _PULL) -> float:
        return float(
            weights @ np.logaddexp(0, -signed @ line) + np.sum(pull * (line - usual) ** 2) / 2
        )

    line = usual
    for _ in range(_MOST_STEPS):
        wrong = np.exp(-np.logaddexp(0, signed @ line))
        curvature = signed.T * (weights * wrong * (1 - wrong)) @ signed + np.diag(_PULL)
        step = np.linalg.solve(curvature, signed.T @ (weights * wrong) - _PULL * (line - usual))
        while loss(line + step) > loss(line) + 1e-9:
            step /= 2
        line = line + step
        if np.abs(step).max() < 1e-9:
            break
    share = np.interp(loss(usual, 0) - loss(line, 0), [_DOUBTED_GAIN, _TRUSTED_GAIN], [0, 1])
    slope, shift = (usual + share * (line - usual)).tolist()
    return Calibration(max(slope, _LEAST_SLOPE), shift)
