"""Read the labels that a person typed into a sample, with the slips that people make."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from minrisk.base.arrays import Array, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.data.tables.frames import is_missing
from minrisk.data.tables.labels import Label, python_scalar
from minrisk.data.tables.levels import folded, label_of, truth_of

# These pairs of answers stay as they are typed. Any other mix of them is read as yes and no.
_ANSWERS = ({"yes", "no"}, {"y", "n"}, {"1", "0"}, {"true", "false"}, {"ja", "nein"})
# A message names at most so many labels, and so many rows of each.
_MOST_NAMED = 8


def labels_with_rows(rows_of: Mapping[Label, Integers]) -> str:
    """Return each label with its count and its first rows, given their positions from 0.

    >>> labels_with_rows({"spma": np.array([2, 6])})
    "'spma' in 2 row(s) (3, 7)"
    """
    parts = []
    for label, rows in list(rows_of.items())[:_MOST_NAMED]:
        numbers = [str(row + 1) for row in rows[:_MOST_NAMED]]
        if len(rows) > _MOST_NAMED:
            numbers.append("...")
        parts.append(f"{quote(label)} in {len(rows):,} row(s) ({', '.join(numbers)})")
    if len(rows_of) > _MOST_NAMED:
        parts.append(f"{len(rows_of) - _MOST_NAMED:,} more")
    return ", ".join(parts)


def normalised_labels(cells: Array, named: Label | None = None) -> Array:
    """Return typed labels, of any shape, with one spelling for each class and None for a blank.

    A class that the user has `named` elsewhere keeps that spelling.

    >>> normalised_labels(np.array(["Spam", "spam ", "spam", " ", "ham"])).tolist()
    ['spam', 'spam', 'spam', None, 'ham']
    >>> normalised_labels(np.array(["Y", "no", 1, None], object)).tolist()
    ['yes', 'no', 'yes', None]
    """
    typed = [None if is_missing(cell) else python_scalar(cell) for cell in cells.ravel()]
    typed = [cell.strip() if isinstance(cell, str) else cell for cell in typed]
    keys = list(map(_spelling_key, typed))
    meant: dict[str, Label | None] = {"": None}
    if named is not None:
        meant[_spelling_key(named)] = named
    counts = Counter(zip(keys, typed))
    # The commonest spelling stands for all, but one with a full stop only if there is no other.
    for key, cell in sorted(counts, key=lambda each: (str(each[1]).endswith("."), -counts[each])):
        meant.setdefault(key, cell)

    used = set(keys) - {""}
    if set(map(truth_of, used)) == {True, False} and used not in _ANSWERS:
        meant |= {key: "yes" if truth_of(key) else "no" for key in used}
    return np.array([meant[key] for key in keys], object).reshape(cells.shape)


def refuse_one_class_only(labels: Array) -> None:
    """Refuse a sample in which the rows of one class were marked, and the others left empty.

    An empty row counts as not yet judged, so the marked class would seem to be the only one.
    `labels` is as `normalised_labels` returns it, with the shape [rows] or [rows, raters].
    """
    is_empty = np.equal(labels, np.array(None)).reshape(len(labels), -1).all(axis=1)
    classes = set(labels.ravel()) - {None}
    if len(classes) == 1 and is_empty.any():
        raise MinriskError(
            f"Every label in the sample is {quote(classes.pop())}, and "
            f"{np.count_nonzero(is_empty):,} row(s) are empty. An empty row counts as not yet "
            "judged, and not as the other class. Type a label in every row that you have judged. "
            "If they really are all of one class, delete the empty rows."
        )


def _spelling_key(cell: object) -> str:
    """Return the text that all spellings of a label share, which is empty for a blank."""
    return "" if cell is None else folded(label_of(cell)).removesuffix(".")
