"""Find the positive class: the one that the user names, or the obvious one of a usual pair."""

from collections.abc import Sequence

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import Sentence, refusal
from minrisk.data.tables.labels import Label, python_scalar
from minrisk.data.tables.levels import label_of

# In each of these pairs of classes, the first plainly is the positive one.
_PLAIN_PAIRS = (
    ("1", "0"),
    ("1", "-1"),
    ("true", "false"),
    ("yes", "no"),
    ("y", "n"),
    ("ja", "nein"),
    ("spam", "ham"),
    ("spam", "not spam"),
    ("positive", "negative"),
)


def find_positive(
    classes: Sequence[Label], positive: object, needed_for: str | Sentence = ""
) -> Label | None:
    """Return the class that is given as `positive`, or else the one that plainly is positive.

    If there is neither, return None, or refuse where `needed_for` names what needs one.
    """
    if positive is not None:
        if python_scalar(positive) not in classes:
            raise MinriskError(
                f"The positive class {quote(positive)} is not among the labels. "
                + suggest(positive, classes)
            )
        return classes[list(classes).index(python_scalar(positive))]
    pairs = plain_pairs(classes)
    if pairs and len(classes) == 2:
        return pairs[0][0]
    if pairs and needed_for:
        raise refusal(
            "{purpose} needs a positive class, but beside {pair} the labels hold {others}. If "
            "those are slips, correct them. If they are classes, name the positive one with "
            "{--positive}, and all others count as negative.",
            purpose=needed_for,
            pair=pairs[0],
            others=tuple(label for label in classes if label not in pairs[0]),
        )
    if needed_for:
        raise refusal(
            "{purpose} needs a positive class, and none of {classes} plainly is one. Name it with "
            "{--positive}.",
            purpose=needed_for,
            classes=tuple(classes),
        )
    return None


def plain_pairs(classes: Sequence[Label]) -> list[tuple[Label, Label]]:
    """Return the pairs among the classes of which the first plainly is the positive one."""
    by_spelling = {label_of(label).strip().casefold(): label for label in classes}
    return [
        (by_spelling[yes], by_spelling[no])
        for yes, no in _PLAIN_PAIRS
        if yes in by_spelling and no in by_spelling
    ]
