"""The record that the calibration is fitted to: a sample of the features of a sample of mails.

Both samples go by hash, so that neither depends on the order of learning.
"""

from array import array
from collections.abc import Iterable

from minrisk.mail import store
from minrisk.mail.features import SCRAMBLE, Features, scrambled

GROUPS = len(Features._fields)
MOST_MAILS, SKETCH_KEYS = 1000, 500  # of each kind; of each group of features


def sketch_of(features: Features, *, in_bulk: bool) -> bytes:
    """The number of distinct keys in each group, and then each group's lowest scrambled keys."""
    if in_bulk:
        from minrisk.mail.bulk import distinct

        groups = [distinct(keys, SCRAMBLE) for keys in features]
        lowest = [keys[:SKETCH_KEYS].tobytes() for keys in groups]
        return b"".join([array("I", map(len, groups)).tobytes(), *lowest])
    lists = [sorted(set(scrambled(keys))) for keys in features]
    return array(
        "I", [*map(len, lists), *(k for keys in lists for k in keys[:SKETCH_KEYS])]
    ).tobytes()


def admitted(database: store.Database, candidates: Iterable[tuple[bytes, bool]]) -> set[bytes]:
    """Make room for those of these mails, by digest and kind, that belong in the record."""
    chosen, candidates = set[bytes](), list(candidates)
    for kind in {kind for _, kind in candidates}:
        held = {
            row[0] for row in database.execute("SELECT id FROM sketches WHERE spam = ?", (kind,))
        }
        ordered = sorted(held.union(identity for identity, own in candidates if own == kind))
        chosen |= set(ordered[:MOST_MAILS]) - held
        if len(ordered) > MOST_MAILS:
            query = "DELETE FROM sketches WHERE spam = ? AND id >= ?"
            database.execute(query, (kind, ordered[MOST_MAILS]))
    return chosen
