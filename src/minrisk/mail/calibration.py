"""A correction of the log-odds that was fitted to the user's own mail. `refitting` finds it."""

from array import array
from typing import Any, NamedTuple

from minrisk.mail import score, store
from minrisk.mail.verdict import Cutoffs


class Calibration(NamedTuple):
    slope: float = 1.0
    shift: float = 0.0

    def apply(self, odds: float) -> float:
        return self.slope * odds + self.shift


class Expectation(NamedTuple):
    """What became of the recorded mails, each judged without its own counts."""

    spam: int = 0
    ham: int = 0
    lost_ham: int = 0
    unsure_ham: int = 0
    missed_spam: int = 0
    unsure_spam: int = 0


def calibration_of(database: store.Database) -> Calibration:
    return Calibration(*_stored(database, "slope, shift") or ())


def expectation_of(database: store.Database, cutoffs: Cutoffs) -> Expectation:
    if not (blobs := _stored(database, "spam, ham")):
        return Expectation()
    if any(len(blob) % 8 for blob in blobs):
        raise store.damaged("scores of the wrong length")
    apply = calibration_of(database).apply
    spam, ham = (
        [cutoffs.label(score.probability_of(apply(x))) for x in array("d", b)] for b in blobs
    )
    errors = ham.count("spam"), ham.count("unsure"), spam.count("ham"), spam.count("unsure")
    return Expectation(len(spam), len(ham), *errors)


def _stored(database: store.Database, columns: str) -> tuple[Any, ...] | None:
    if store.version_of(database) == 1:
        return None
    row: tuple[Any, ...] | None = database.execute(f"SELECT {columns} FROM calibration").fetchone()
    return row
