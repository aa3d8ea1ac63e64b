"""Score learnt mails from their sketches, by counts that leave them out.

The mails are scored a few at a time, as a refit must fit into a mail server's limit on memory.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.mail import bulk_counts, store
from minrisk.mail.bulk_counts import CountTable, UInt32s
from minrisk.mail.date_order import Periods
from minrisk.mail.feature_keys import GROUP_COUNT, KEY_BYTES, SKETCH_KEYS
from minrisk.mail.spam_score import Totals

_BATCH_MAILS = 100


class _Batch(NamedTuple):
    """Some sketches' sorted keys and each key's group, both [keys], and each group's full size.

    Groups are numbered through all sketches, so the sizes have the shape [mails * groups].
    """

    keys: UInt32s
    group_of_key: UInt32s
    group_sizes: UInt32s

    def log_odds(self, spam: UInt32s, ham: UInt32s, totals: Totals) -> Floats:
        """Return the log-odds, [mails], from the counts of the keys, both [keys]."""
        weights = bulk_counts.weight_table(spam, ham, totals)
        pairs = weights.pair_of_feature
        group_count = len(self.group_sizes)
        evidence = bulk_counts.group_sums(weights.evidence[pairs], self.group_of_key, group_count)
        presence = bulk_counts.group_sums(weights.presence[pairs], self.group_of_key, group_count)
        # A sum over a group's sampled keys is scaled up to all of its keys.
        expansion = self.group_sizes / np.clip(self.group_sizes, 1, SKETCH_KEYS)
        return bulk_counts.log_odds_of_groups(evidence * expansion, presence * expansion, totals)


def sorted_keys(sketches: Sequence[bytes]) -> UInt32s:
    """Return the keys of all these sketches in order, each as often as it occurs."""
    keys = np.concatenate([np.empty(0, np.uint32), *(_numbers(each)[1] for each in sketches)])
    keys.sort()
    return keys


def leave_one_out(
    sketches: Sequence[bytes], table: CountTable, totals: Totals, *, is_spam: bool
) -> Floats:
    """Return the log-odds, [mails], of counted mails of one class, each without its own counts."""
    if not sketches or not len(table.keys):
        return np.zeros(len(sketches))
    if is_spam:
        totals = totals._replace(spam=max(totals.spam - 1, 0))
    else:
        totals = totals._replace(ham=max(totals.ham - 1, 0))
    scores = []
    for batch in _batches(sketches):
        spam, ham = _counts_of_others(batch.keys, table, is_spam=is_spam)
        scores.append(batch.log_odds(spam, ham, totals))
    return np.concatenate(scores)


class DatedSample:
    """The sketches of a sample of one class's counted mails, each with its period."""

    def __init__(self, sketches: Sequence[bytes], periods: Periods) -> None:
        self._sketches = sketches
        self._periods = periods
        self._keys_by_period = [sorted_keys(self.of(each)) for each in range(periods.max() + 1)]

    @property
    def judged_periods(self) -> range:
        """All periods but the first."""
        return range(1, len(self._keys_by_period))

    def of(self, period: int) -> list[bytes]:
        """Return the sketches of this period."""
        return [sketch for sketch, each in zip(self._sketches, self._periods) if each == period]

    def share_before(self, period: int) -> float:
        """Return the share of the mails that came before this period."""
        return float(np.mean(self._periods < period))

    def counts_before(
        self, period: int, keys: UInt32s, counts: UInt32s, *, holds_mail: bool
    ) -> UInt32s:
        """Return how many of the mails that have each key came before this period, [keys].

        `counts` leaves out the judged mail, and `holds_mail` says whether the sample has it. The
        result is exact for a key whose mails all show it in their sketches. The other mails have
        no known date, and are divided as those with the key are, plus one that is like the class.
        """
        in_periods = [
            np.searchsorted(each, keys, side="right") - np.searchsorted(each, keys)
            for each in self._keys_by_period
        ]
        earlier = np.sum(in_periods[:period], axis=0)
        dated = np.sum(in_periods, axis=0) - int(holds_mail)
        undated = np.maximum(counts - dated, 0)
        earlier_share = (earlier + self.share_before(period)) / (dated + 1)
        estimate = np.minimum(earlier + undated * earlier_share, counts)  # Pruning lowers counts.
        return np.asarray(np.rint(estimate), np.uint32)


def in_date_order(
    spam: DatedSample, ham: DatedSample, table: CountTable, totals: Totals, *, is_spam: bool
) -> Floats:
    """Return the log-odds of one class's judged mails, each by the counts of earlier periods."""
    judged = spam if is_spam else ham
    scores = []
    for period in judged.judged_periods:
        earlier_totals = Totals(
            spam=round(totals.spam * spam.share_before(period)),
            ham=round(totals.ham * ham.share_before(period)),
        )
        for batch in _batches(judged.of(period)):
            in_spam, in_ham = _counts_of_others(batch.keys, table, is_spam=is_spam)
            in_spam = spam.counts_before(period, batch.keys, in_spam, holds_mail=is_spam)
            in_ham = ham.counts_before(period, batch.keys, in_ham, holds_mail=not is_spam)
            scores.append(batch.log_odds(in_spam, in_ham, earlier_totals))
    return np.concatenate(scores)


def _counts_of_others(
    keys: UInt32s, table: CountTable, *, is_spam: bool
) -> tuple[UInt32s, UInt32s]:
    """Return how many spam and ham have each key, without one mail of this class."""
    spam, ham = table.counts_of(keys)
    if is_spam:
        return np.maximum(spam, 1) - 1, ham
    return spam, np.maximum(ham, 1) - 1


def _batches(sketches: Sequence[bytes]) -> Iterator[_Batch]:
    """Yield the sketches in order, unpacked and a few at a time."""
    for start in range(0, len(sketches), _BATCH_MAILS):
        unpacked = [_numbers(each) for each in sketches[start : start + _BATCH_MAILS]]
        group_sizes = np.concatenate([sizes for sizes, _ in unpacked])
        keys = np.concatenate([keys for _, keys in unpacked])
        sample_sizes = np.minimum(group_sizes, SKETCH_KEYS)
        groups = np.repeat(np.arange(len(group_sizes), dtype=np.uint64), sample_sizes)
        entries = (keys.astype(np.uint64) << 32) | groups
        entries.sort()  # The search for sorted keys walks forward through memory.
        yield _Batch((entries >> 32).astype(np.uint32), entries.astype(np.uint32), group_sizes)


def _numbers(sketch: bytes) -> tuple[UInt32s, UInt32s]:
    """Return the full size of each of a sketch's groups, and its keys."""
    if len(sketch) % KEY_BYTES or len(sketch) < KEY_BYTES * GROUP_COUNT:
        raise store.damaged("a sketch of the wrong length")
    numbers = np.frombuffer(sketch, np.uint32)
    group_sizes = numbers[:GROUP_COUNT]
    keys = numbers[GROUP_COUNT:]
    if np.minimum(group_sizes, SKETCH_KEYS).sum() != len(keys):
        raise store.damaged("a sketch of the wrong length")
    return group_sizes, keys
