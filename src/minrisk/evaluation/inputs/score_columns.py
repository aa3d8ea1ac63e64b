"""What columns of scores mean: which class each is for, and which way its scores run.

A column is for a class if it is named like `dog`, `prob_dog` or `P(dog)`.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.messages import Sentence, refusal
from minrisk.base.notices import Notice
from minrisk.data.tables.labels import Label, Labels, sorted_classes
from minrisk.data.tables.levels import label_of, spelling_matcher
from minrisk.evaluation.intervals.estimate import Intervals
from minrisk.evaluation.intervals.sampling import sampling_design
from minrisk.evaluation.metrics.ranking import Ranking

# The start or the end that columns' names share has at most this many characters.
_LONGEST_AFFIX = 40
# A row's probabilities may miss a sum of 1 by this much, as they do when rounded in a file.
_SUM_TOLERANCE = 1e-2
# This is the normal quantile at 99%, so useless scores are called reversed in 1% of samples.
_Z_THRESHOLD = 2.326
# The test for reversed scores takes at most this many rows of a class, so that it stays quick.
_MOST_ROWS_A_CLASS = 50_000

_REVERSE = "If lower scores mean {positive!r}, give {--lower-is-positive}."
_DO_NOT_REVERSE = (
    "Lower scores were taken to mean {positive!r}. Check that class and the column's name, or "
    "leave out {--lower-is-positive}."
)


def column_names_of(frame: object) -> list[str]:
    """Return the names of a frame's columns, or none for a plain array."""
    return list(map(str, getattr(frame, "column_names", getattr(frame, "columns", ()))))


def named_classes(names: Sequence[str], classes: Sequence[Label]) -> list[Label] | None:
    """Return each column's class, if the names differ only in that. They may name further classes.

    >>> named_classes(["P(Sea lion)", "P(cat)", "P(dog)"], ["cat", "sea_lion"])
    ['sea_lion', 'cat', 'dog']
    """
    exact = {label_of(label): label for label in classes}
    find = spelling_matcher({_spaced(text): label for text, label in exact.items()})
    for stems in _without_shared_affixes(names):
        found = [exact.get(stem, find(_spaced(stem))) for stem in stems]
        known = [label for label in found if label is not None]
        if not len(known) == len(set(known)) == len(classes):
            continue
        if len(known) == len(names):
            return known
        is_numbered = not isinstance(classes[0], str)
        if is_numbered and not all(re.fullmatch(r"-?[0-9]{1,18}", stem) for stem in stems):
            continue
        counts_from_zero = stems == [str(position) for position in range(len(names))]
        if counts_from_zero and names[0][:1] not in "pP":  # These are positions, not classes.
            continue
        new_class = int if is_numbered else str
        return [new_class(stem) if label is None else label for stem, label in zip(stems, found)]
    return None


def class_of_probability(name: str, classes: Sequence[Label]) -> Label | None:
    """Return the class whose probability a single column holds, if its name plainly says so.

    >>> [class_of_probability(name, ["bad", "good"]) for name in ("p_bad", "P(Good)", "goods")]
    ['bad', 'good', None]
    """
    found = re.fullmatch(r"(?:p|prob|proba|probability)(?:[_. ](.+)|\((.+)\))", name, re.I)
    if not found:
        return None
    text = found[1] or found[2]
    exact = {label_of(label): label for label in classes}
    return exact.get(text, spelling_matcher(exact)(text))


def sorted_by_class(
    names: Sequence[str], scores: Floats, classes: Sequence[Label]
) -> tuple[tuple[Label, ...] | None, Floats]:
    """Return the sorted classes that the columns name, and scores[rows, classes] in that order.

    Columns that name no classes go by position. Then the classes are None.
    """
    found = named_classes(names, classes)
    if not found:
        _check_positions(names, classes)
        return None, scores
    ordered = sorted_classes(set(found))
    return ordered, scores[:, [found.index(label) for label in ordered]]


def _check_positions(names: Sequence[str], classes: Sequence[Label]) -> None:
    """Refuse a column whose name holds another class than the one that its position is for."""
    words = [label for label in classes if isinstance(label, str) and len(label) > 1]
    by_spelling = {word.casefold(): word for word in words}
    for name, expected in zip(names, classes):
        mentioned = [
            label
            for spelling, label in by_spelling.items()
            if re.search(rf"(?<![a-z]){re.escape(spelling)}", name.casefold())
        ]
        if mentioned and str(expected).casefold() not in name.casefold():
            raise MinriskError(
                f"Column {quote(name)} stands where the scores of {quote(expected)} belong. Name "
                f"the columns alike, such as p_{expected}, or put them in the order "
                f"{listed(classes)}."
            )


def _spaced(text: str) -> str:
    """Return the text with spaces for the underscores, dots and hyphens inside it."""
    return re.sub(r"(?<=\w)[_.-](?=\w)", " ", text)


def _without_shared_affixes(names: Sequence[str]) -> Iterator[list[str]]:
    """Yield the names without each start and end that they share, first without the longest."""
    if not names:
        return
    for start in _shared_prefix_lengths(names):
        for end in _shared_prefix_lengths([name[start:][::-1] for name in names]):
            cuts = [(name, at) for name in names for at in (start, len(name) - end)]
            if not any(_splits_a_number(name, at) for name, at in cuts):
                yield [name[start : len(name) - end] for name in names]


def _shared_prefix_lengths(texts: Sequence[str]) -> list[int]:
    """Return the length of each start that all the texts share, from the longest down to 0."""
    longest = min(*map(len, texts), _LONGEST_AFFIX)
    return [n for n in range(longest, -1, -1) if len({text[:n] for text in texts}) == 1]


def _splits_a_number(text: str, at: int) -> bool:
    """Return whether the position lies between two digits."""
    return 0 < at < len(text) and text[at - 1 : at + 1].isdecimal()


def check_columns(scores: Floats, classes: Sequence[Label]) -> None:
    """Refuse scores[rows, columns] unless they have one column for each class."""
    if scores.shape[1] != len(classes):
        raise MinriskError(
            f"The scores have {scores.shape[1]} columns for the {len(classes)} classes "
            f"{listed(classes)}. Give one a class, and name them with classes=model.classes_."
        )


def within_unit_range(scores: Floats) -> bool:
    """Return whether all the scores are from 0 to 1."""
    return bool(scores.min() >= 0 and scores.max() <= 1)


def are_probabilities(scores: Floats) -> bool:
    """Return whether scores[rows] or scores[rows, classes] can be probabilities."""
    adds_up = scores.ndim == 1 or bool(np.abs(scores.sum(axis=1) - 1).max() < _SUM_TOLERANCE)
    return adds_up and within_unit_range(scores)


def as_columns(probabilities: Floats, position: int) -> Floats:
    """Return probabilities[rows, classes], also from those of the class at `position` of two."""
    if probabilities.ndim == 2:
        return probabilities
    if position:
        return np.column_stack([1 - probabilities, probabilities])
    return np.column_stack([probabilities, 1 - probabilities])


@dataclass(frozen=True, eq=False)
class Reversal:
    """A map from scores that are lower for the positive class to scores that are higher.

    A probability becomes its complement, and any other score minus its rank. No two are merged.

    Attributes:
        given: The distinct scores that the user gave, ascending.
        reversed: What each of them becomes, descending.

    >>> reversal = Reversal.of(np.array([0.75, 1e-30, 1e-20]))
    >>> reversal.reversed.tolist(), float(reversal.undo(0.25))
    ([1.0, 0.9999999999999999, 0.25], 0.75)
    """

    given: Floats
    reversed: Floats

    @classmethod
    def of(cls, scores: Floats) -> "Reversal":
        """Return the reversal of scores[rows]."""
        given = np.unique(scores)
        ranks = np.arange(len(given))
        if not within_unit_range(given):
            return cls(given, -1 - ranks.astype(np.float64))
        # Complements that round to the same float are set one unit in the last place apart.
        bits = (1 - given).view(np.int64)
        return cls(given, (np.minimum.accumulate(bits + ranks) - ranks).view(np.float64))

    def apply(self, limits: Array | float) -> Floats:
        """Return the reversed thresholds that flag the given scores of at most these limits."""
        n_flagged = np.searchsorted(self.given, limits, "right")
        return np.asarray(np.append(np.inf, self.reversed)[n_flagged])

    def undo(self, thresholds: Array | float) -> Floats:
        """Return the highest given score that each reversed threshold flags."""
        n_flagged = np.searchsorted(-self.reversed, -np.asarray(thresholds), "right")
        return np.asarray(np.append(-np.inf, self.given)[n_flagged])


def check_reversible(scores: Floats | None) -> Floats:
    """Return the scores, or refuse to reverse them unless they are one column."""
    if scores is None or scores.ndim != 1:
        raise refusal(
            "{--lower-is-positive} turns one column of scores. Give one, or leave it out."
        )
    return scores


def notice_if_reversed(
    scores: Floats, labels: Labels, positive: Label, *, lower_is_positive: bool
) -> Notice | None:
    """Return a notice if the AUC of scores[rows] is clearly under 0.5, by Mann and Whitney's test.

    With `lower_is_positive` the scores were reversed already, so the notice has another remedy.
    """
    if labels.given_weights is not None and not labels.given_weights.all():
        weighted = np.flatnonzero(labels.given_weights)
        scores = scores[weighted]
        labels = labels[weighted]
    is_positive = labels.codes == labels.classes.index(positive)
    sides = [np.flatnonzero(is_positive), np.flatnonzero(~is_positive)]
    if not all(map(len, sides)):
        return None
    sides = [rows[:: math.ceil(len(rows) / _MOST_ROWS_A_CLASS)] for rows in sides]
    rows = np.concatenate(sides)
    auc = Ranking.of(scores[rows], is_positive[rows], labels[rows].given_weights).area
    if auc >= 0.5:
        return None
    sizes = [sampling_design(labels[side], Intervals()).effective_size() for side in sides]
    variance = sum(1 / size for size in sizes) / 12
    if 0.5 - auc <= _Z_THRESHOLD * math.sqrt(variance):
        return None
    remedy = Sentence(_DO_NOT_REVERSE if lower_is_positive else _REVERSE, {"positive": positive})
    return Notice("reversed-scores", auc=auc, where="", remedy=remedy)
