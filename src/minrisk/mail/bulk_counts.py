"""Hold all feature counts in NumPy arrays, to learn or to score many mails at once.

`feature_counts` gives the same results for a few mails, without the time that NumPy takes to start.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from minrisk.base.arrays import Floats
from minrisk.mail import spam_score
from minrisk.mail.feature_counts import (
    BUCKET_SHIFT,
    Change,
    count_type,
    narrowest_type,
    pending_changes,
)
from minrisk.mail.feature_keys import GROUP_COUNT, KEY_BYTES, SCRAMBLE, SKETCH_KEYS, Features
from minrisk.mail.spam_score import Totals
from minrisk.mail.store import Database

UInt32s = NDArray[np.uint32]
Unsigned = TypeVar("Unsigned", np.uint32, np.uint64)

# The counts are read in parts, by the keys' top 5 bits, which bounds the memory in use.
_PART_SHIFT = 27
_PART_COUNT = 2 ** (8 * KEY_BYTES - _PART_SHIFT)
_BUCKETS_PER_PART = 2 ** (_PART_SHIFT - BUCKET_SHIFT)


def _empty() -> UInt32s:
    """Return an array without keys or counts."""
    return np.empty(0, np.uint32)


@dataclass(frozen=True)
class CountTable:
    """The sorted, scrambled keys, and how many spam and ham have each. All are [features]."""

    keys: UInt32s = field(default_factory=_empty)
    spam: UInt32s = field(default_factory=_empty)
    ham: UInt32s = field(default_factory=_empty)

    def where(self, is_kept: NDArray[np.bool_]) -> "CountTable":
        """Return the table of the features that the mask keeps."""
        return CountTable(self.keys[is_kept], self.spam[is_kept], self.ham[is_kept])

    def only(self, wanted: UInt32s) -> "CountTable":
        """Return the table of the features whose keys are among these sorted ones."""
        if not len(wanted):
            return CountTable()
        _, is_wanted = _search(wanted, self.keys)
        return self.where(is_wanted)

    def counts_of(self, keys: UInt32s) -> tuple[UInt32s, UInt32s]:
        """Return how many spam and how many ham have each key, both [keys]."""
        if not len(self.keys):
            return np.zeros_like(keys), np.zeros_like(keys)
        positions, is_known = _search(self.keys, keys)
        return self.spam[positions] * is_known, self.ham[positions] * is_known

    def plus(self, changes: Iterable[Change], *, are_scrambled: bool = False) -> "CountTable":
        """Return the table after the changes, without the features that no mail has any more."""
        multiplier = 1 if are_scrambled else SCRAMBLE
        keys_by_steps: dict[tuple[int, int], list[UInt32s]] = {}
        for change in changes:
            steps = change.spam, change.ham
            keys_by_steps.setdefault(steps, []).append(_distinct_keys(change.keys, multiplier))
        if not keys_by_steps:
            return self
        tallies = {steps: _tally(arrays) for steps, arrays in keys_by_steps.items()}
        changed_keys = [changed for changed, _ in tallies.values()]
        keys = _sorted_distinct(np.concatenate([self.keys, *changed_keys]))

        spam = np.zeros(len(keys), np.int32)
        ham = np.zeros(len(keys), np.int32)
        positions = np.searchsorted(keys, self.keys)
        spam[positions] = self.spam
        ham[positions] = self.ham
        for (spam_step, ham_step), (changed, repeats) in tallies.items():
            positions = np.searchsorted(keys, changed)
            if spam_step:
                spam[positions] += spam_step * repeats
            if ham_step:
                ham[positions] += ham_step * repeats

        # Only forgetting a pruned feature would go below zero.
        table = CountTable(
            keys=keys,
            spam=np.maximum(spam, 0, out=spam).view(np.uint32),
            ham=np.maximum(ham, 0, out=ham).view(np.uint32),
        )
        return table.where((table.spam | table.ham) > 0)


def load(database: Database, only: UInt32s | None = None) -> CountTable:
    """Return the counts of the store, with its pending changes.

    With `only`, which has sorted keys, the others are dropped as they are read.
    """
    tables = [part if only is None else part.only(only) for part in parts(database)]
    return CountTable(
        keys=np.concatenate([table.keys for table in tables]),
        spam=np.concatenate([table.spam for table in tables]),
        ham=np.concatenate([table.ham for table in tables]),
    )


def parts(database: Database) -> Iterator[CountTable]:
    """Yield the counts of the store, with its pending changes, in parts and in the keys' order."""
    pending = pending_changes(database)
    for part in range(_PART_COUNT):
        changes = [change._replace(keys=_keys_in_part(change.keys, part)) for change in pending]
        yield _stored_part(database, part).plus(changes, are_scrambled=True)


def _bucket_range(part: int) -> tuple[int, int]:
    """Return the first bucket of this part, and the first of the next."""
    return part * _BUCKETS_PER_PART, (part + 1) * _BUCKETS_PER_PART


def _keys_in_part(packed: bytes, part: int) -> bytes:
    """Return those of the packed, scrambled keys that belong to this part."""
    keys = np.frombuffer(packed, np.uint32)
    return bytes(keys[keys >> _PART_SHIFT == part].tobytes())


def _stored_part(database: Database, part: int) -> CountTable:
    """Return the counts in the buckets of this part."""
    query = "SELECT keys, spam, ham FROM counts WHERE bucket >= ? AND bucket < ? ORDER BY bucket"
    rows = database.execute(query, _bucket_range(part)).fetchall()
    if not rows:
        return CountTable()
    spam = [np.frombuffer(counts, count_type(keys, counts)) for keys, counts, _ in rows]
    ham = [np.frombuffer(counts, count_type(keys, counts)) for keys, _, counts in rows]
    return CountTable(
        keys=np.frombuffer(b"".join([keys for keys, _, _ in rows]), np.uint32),
        spam=np.concatenate(spam, dtype=np.uint32),
        ham=np.concatenate(ham, dtype=np.uint32),
    )


def save(database: Database, table: CountTable) -> None:
    """Store the table in the place of all counts and pending changes."""
    database.execute("DELETE FROM pending")
    database.execute("DELETE FROM counts")
    _write_buckets(database, table)


def repack(database: Database) -> None:
    """Write the pending changes into the buckets, and each count in its narrowest type."""
    for part, table in enumerate(parts(database)):
        database.execute("DELETE FROM counts WHERE bucket >= ? AND bucket < ?", _bucket_range(part))
        _write_buckets(database, table)
    database.execute("DELETE FROM pending")


def _write_buckets(database: Database, table: CountTable) -> None:
    """Add a row for each bucket of the table."""
    buckets = table.keys >> BUCKET_SHIFT
    starts = np.flatnonzero(_is_run_start(buckets))
    spans = list(map(slice, starts.tolist(), [*starts[1:].tolist(), len(buckets)]))

    def packed(counts: UInt32s) -> Iterator[bytes]:
        for span, largest in zip(spans, np.maximum.reduceat(counts, starts).tolist()):
            yield counts[span].astype(narrowest_type(largest)).tobytes()

    keys = (table.keys[span].tobytes() for span in spans)
    rows = zip(buckets[starts].tolist(), keys, packed(table.spam), packed(table.ham))
    database.executemany("INSERT INTO counts VALUES (?, ?, ?, ?)", rows)


def sketch_of(features: Features) -> bytes:
    """Return the same sketch as `feature_keys.sketch_of`, in less time."""
    groups = [_distinct_keys(keys, SCRAMBLE) for keys in features]
    sizes = np.array([len(keys) for keys in groups], np.uint32)
    return b"".join([sizes.tobytes(), *(keys[:SKETCH_KEYS].tobytes() for keys in groups)])


class WeightTable(NamedTuple):
    """The weights of features. Few pairs of counts are distinct, so each is weighed only once.

    Attributes:
        evidence: The evidence of each distinct pair, then 0 for an unknown feature, [pairs + 1].
        presence: The presence, likewise.
        pair_of_feature: The index of each feature's pair, [features].
    """

    evidence: Floats
    presence: Floats
    pair_of_feature: NDArray[np.int32]


def weight_table(spam: UInt32s, ham: UInt32s, totals: Totals) -> WeightTable:
    """Weigh the features that have these spam and ham counts, both [features]."""
    pairs = (spam.astype(np.uint64) << 32) | ham.astype(np.uint64)
    distinct_pairs = _sorted_distinct(pairs.copy())
    weight = spam_score.weight_function(totals)
    weights = [weight(pair >> 32, pair & 0xFFFFFFFF) for pair in distinct_pairs.tolist()]
    weights.append((0.0, 0.0))
    evidence, presence = np.array(weights).T.copy()
    return WeightTable(evidence, presence, np.searchsorted(distinct_pairs, pairs).astype(np.int32))


def group_sums(values: Floats, groups: NDArray[np.integer], group_count: int) -> Floats:
    """Return the sum of the values of each group, [group_count]."""
    return np.asarray(np.bincount(groups, weights=values, minlength=group_count), np.float64)


def log_odds_of_groups(evidence: Floats, presence: Floats, totals: Totals) -> Floats:
    """Return the log-odds, [mails], from the sums over each group, both [mails * groups]."""
    evidence_by_group = list(evidence.reshape(-1, GROUP_COUNT).T)
    presence_by_group = list(presence.reshape(-1, GROUP_COUNT).T)
    return spam_score.log_odds(evidence_by_group, presence_by_group, totals)


class BatchScorer:
    """Scores batches of mails by one table of counts."""

    def __init__(self, table: CountTable, totals: Totals) -> None:
        self._totals = totals
        self._weights = weight_table(table.spam, table.ham, totals)
        self._unknown_pair = np.int32(len(self._weights.evidence) - 1)
        # A last key, which weighs nothing, ends the search for those beyond all others.
        self._keys = np.append(table.keys, np.uint32(0xFFFFFFFF))
        self._pair_of_key = np.append(self._weights.pair_of_feature, self._unknown_pair)

    def log_odds(self, mails: Sequence[Features]) -> list[float]:
        """Return each mail's uncalibrated log-odds of spam."""
        groups = [group for mail in mails for group in mail]
        group_of_entry, keys = _distinct_entries(groups)
        pairs = self._pairs_of(keys)
        evidence = group_sums(self._weights.evidence[pairs], group_of_entry, len(groups))
        presence = group_sums(self._weights.presence[pairs], group_of_entry, len(groups))
        return list(log_odds_of_groups(evidence, presence, self._totals).tolist())

    def _pairs_of(self, keys: UInt32s) -> NDArray[np.int32]:
        """Return the index of the weight of each sorted key. Equal keys are searched for once."""
        starts = np.flatnonzero(_is_run_start(keys))
        distinct = keys[starts]
        positions = np.searchsorted(self._keys, distinct)
        is_known = self._keys[positions] == distinct
        pairs = np.where(is_known, self._pair_of_key[positions], self._unknown_pair)
        return np.repeat(pairs, np.diff(starts, append=len(keys)))


def _search(ordered: UInt32s, keys: UInt32s) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return each key's position among the sorted ones, and whether it is there, both [keys].

    `ordered` must not be empty. An absent key gets a position that is valid as an index.
    """
    positions = np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)
    return positions, ordered[positions] == keys


def _distinct_entries(groups: list[bytes]) -> tuple[NDArray[np.intp], UInt32s]:
    """Return the group's index and the scrambled key of each distinct such pair, sorted by key."""
    sizes = [len(group) // KEY_BYTES for group in groups]
    entries = np.empty((sum(sizes), 2), np.uint32)
    entries[:, 0] = np.repeat(np.arange(len(groups)), sizes)
    entries[:, 1] = np.frombuffer(b"".join(groups), np.uint32) * np.uint32(SCRAMBLE)
    # As one little-endian number, an entry has its key in the high half.
    distinct = _sorted_distinct(entries.view(np.uint64).ravel())
    group_of_entry, keys = distinct.view(np.uint32).reshape(-1, 2).T
    return group_of_entry.astype(np.intp), keys


def _distinct_keys(packed: bytes, multiplier: int) -> UInt32s:
    """Return the distinct keys after scrambling them by the multiplier, in order."""
    return _sorted_distinct(np.frombuffer(packed, np.uint32) * np.uint32(multiplier))


def _tally(arrays: list[UInt32s]) -> tuple[UInt32s, NDArray[np.intp]]:
    """Return the distinct keys in order, and how often each occurs."""
    keys = np.concatenate(arrays)
    keys.sort()
    starts = np.flatnonzero(_is_run_start(keys))
    return keys[starts], np.diff(starts, append=len(keys))


def _sorted_distinct(values: NDArray[Unsigned]) -> NDArray[Unsigned]:
    """Return the distinct values. It sorts them in place, which is far faster than `np.unique`."""
    values.sort()
    return values.compress(_is_run_start(values))


def _is_run_start(ordered: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Return which of the sorted values differ from the one before."""
    is_start = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_start[1:])
    return is_start
