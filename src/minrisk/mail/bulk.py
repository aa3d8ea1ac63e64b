"""All counts at once, in NumPy: the twin of `counts` for many mails."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minrisk.mail import score
from minrisk.mail.counts import BUCKET_SHIFT, Change, checked, pending_changes
from minrisk.mail.features import SCRAMBLE, Features
from minrisk.mail.store import Database

Keys = NDArray[np.uint32]
GROUPS = len(Features._fields)


@dataclass(frozen=True)
class FeatureCounts:
    """Scrambled keys in order, and how many spam and ham have each."""

    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint32))
    spam: Keys = field(default_factory=lambda: np.empty(0, np.uint32))
    ham: Keys = field(default_factory=lambda: np.empty(0, np.uint32))

    def where(self, kept: NDArray[Any]) -> "FeatureCounts":
        return FeatureCounts(self.keys[kept], self.spam[kept], self.ham[kept])

    def plus(self, changes: Iterable[Change], scramble: int = SCRAMBLE) -> "FeatureCounts":
        parts: dict[tuple[int, int], list[Keys]] = {}
        for change in changes:
            parts.setdefault(change[1:], []).append(distinct(change.keys, scramble))
        if not parts:
            return self
        tallies = {steps: _tally(each) for steps, each in parts.items()}
        keys = _without_repeats(np.concatenate([self.keys, *(k for k, _ in tallies.values())]))
        sums = np.zeros((2, len(keys)), np.int64)
        sums[:, np.searchsorted(keys, self.keys)] = self.spam, self.ham
        for steps, (changed, times) in tallies.items():
            at = np.searchsorted(keys, changed)
            for row, step in zip(sums, steps):
                if step:
                    row[at] += step * times
        spam, ham = np.maximum(sums, 0).astype(np.uint32)
        return FeatureCounts(keys, spam, ham).where((spam | ham) > 0)


def _first_of_runs(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def _without_repeats(values: NDArray[Any]) -> NDArray[Any]:
    """Sorts in place, which is many times faster than the hashing of `np.unique`."""
    values.sort()
    return values.compress(_first_of_runs(values))


def distinct(keys: bytes, scramble: int) -> Keys:
    return _without_repeats(np.frombuffer(keys, np.uint32) * np.uint32(scramble))


def _tally(parts: list[Keys]) -> tuple[Keys, NDArray[np.intp]]:
    keys = np.concatenate(parts)
    keys.sort()
    starts = np.flatnonzero(_first_of_runs(keys))
    return keys[starts], np.diff(starts, append=len(keys))


def load(database: Database) -> FeatureCounts:
    rows = database.execute("SELECT keys, spam, ham FROM counts ORDER BY bucket").fetchall()
    columns = checked(*(b"".join([row[at] for row in rows]) for at in range(3)))
    settled = FeatureCounts(*(np.frombuffer(blob, np.uint32) for blob in columns))
    return settled.plus(pending_changes(database), scramble=1)


def save(database: Database, counts: FeatureCounts) -> None:
    """Store these in the place of all counts and pending changes."""
    buckets = counts.keys >> BUCKET_SHIFT
    starts = np.flatnonzero(_first_of_runs(buckets))
    edges = [*(4 * starts).tolist(), 4 * len(buckets)]
    keys, spam, ham = counts.keys.tobytes(), counts.spam.tobytes(), counts.ham.tobytes()
    spans = zip(buckets[starts].tolist(), edges, edges[1:])
    rows = ((bucket, keys[a:b], spam[a:b], ham[a:b]) for bucket, a, b in spans)
    database.execute("DELETE FROM pending")
    database.execute("DELETE FROM counts")
    database.executemany("INSERT INTO counts VALUES (?, ?, ?, ?)", rows)


def weights_of_pairs(
    spam: NDArray[Any], ham: NDArray[Any], totals: score.Totals
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int32]]:
    """Evidence and presence of each distinct pair of counts, then of none; and each one's pair."""
    pairs = spam.astype(np.uint64) << 32 | ham.astype(np.uint64)
    found, weigh = _without_repeats(pairs.copy()), score.weigher(totals)
    weights = np.array([weigh(*divmod(pair, 1 << 32)) for pair in found.tolist()] + [(0, 0)])
    evidence, presence = weights.T.copy()
    return evidence, presence, np.searchsorted(found, pairs).astype(np.int32)


def scorer(
    counts: FeatureCounts, totals: score.Totals
) -> Callable[[Sequence[Features]], list[float]]:
    """A function from a batch of mails to their log-odds."""
    evidence, presence, pair_of = weights_of_pairs(counts.spam, counts.ham, totals)
    # The last key catches what is beyond all others, and weighs nothing.
    known, unknown = np.append(counts.keys, np.uint32(0xFFFFFFFF)), np.int32(len(evidence) - 1)
    pair_of = np.append(pair_of, unknown)

    def log_odds(mails: Sequence[Features]) -> list[float]:
        groups = [group for mail in mails for group in mail]
        # Sorting by key and then group drops repeats, and makes the search walk forward.
        both = np.empty((sum(map(len, groups)) // 4, 2), np.uint32)
        both[:, 0] = np.repeat(np.arange(len(groups)), [len(group) // 4 for group in groups])
        both[:, 1] = np.frombuffer(b"".join(groups), np.uint32) * np.uint32(SCRAMBLE)
        entries = _without_repeats(both.view(np.uint64).ravel())
        group_of, keys = entries.view(np.uint32).reshape(-1, 2).T
        starts = np.flatnonzero(_first_of_runs(keys))
        at = np.searchsorted(known, keys[starts])
        found = np.where(known[at] == keys[starts], pair_of[at], unknown)
        pair = np.repeat(found, np.diff(starts, append=len(keys)))
        group_of = group_of.astype(np.intp)
        sums = (np.bincount(group_of, values[pair], len(groups)) for values in (evidence, presence))
        evidences, presences = (list(each.reshape(-1, GROUPS).T) for each in sums)
        return list(score.log_odds(evidences, presences, totals).tolist())

    return log_odds
