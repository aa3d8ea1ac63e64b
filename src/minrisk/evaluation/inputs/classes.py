"""Work out which classes there are, from the truth, the scores' columns and the predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minrisk.base.arrays import Array, Floats
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.data.tables.labels import Label, Labels, python_scalar, sorted_classes
from minrisk.data.tables.levels import look_alikes
from minrisk.decisions.costs import (
    UNDECIDED,
    Costs,
)
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.evaluation.inputs.score_columns import (
    check_columns,
    column_names_of,
    sorted_by_class,
)
from minrisk.evaluation.inputs.truth import PerRow, Truth
from minrisk.evaluation.metrics.outcomes import (
    Choices,
    new_classes,
    with_predicted_classes,
)

# A column with more classes than this is taken for an ID, whose matrix would fill the memory.
_MOST_CLASSES = 2000


def match_classes(
    truth: Truth,
    scores: PerRow | None,
    *,
    choices: Choices | None,
    classes: Sequence[Label] | Array | None,
    positive: Label | None,
    costs: Costs,
) -> tuple[Labels, Floats | None]:
    """Return the labels coded by all the classes there are, and the scores in their order.

    The truth may lack classes that `classes`, the scores' columns or the predictions name.
    """
    labels = truth.labels
    values = None if scores is None else truth.scores(scores)
    if classes is None and values is not None and values.ndim == 2:
        classes, values = sorted_by_class(column_names_of(scores), values, labels.classes)
    if classes is None and labels.n_classes == 1:
        classes = _classes_of_batch(labels.classes[0], python_scalar(positive), choices)
    if classes is not None:
        labels = labels.among(tuple(dict.fromkeys(map(python_scalar, classes))))
    elif choices and (values is None or values.ndim == 1):
        labels = with_predicted_classes(labels, choices, costs)
    if labels.n_classes > _MOST_CLASSES:
        raise MinriskError(
            f"There are {labels.n_classes:,} classes, like an ID. Check the columns."
        )
    if values is not None and values.ndim == 2:
        check_columns(values, labels.classes)
    return labels, values


def check_typed_labels(truth: Truth, choices: Choices | None, positive: Label | None) -> None:
    """Refuse a sample's stray labels, if the classifier plainly knows just two classes."""
    decided = [action for action in choices.actions if action != UNDECIDED] if choices else []
    has_positive = positive is not None or find_positive(decided, None) is not None
    if not decided or (len(decided) <= 2 and has_positive):
        truth.refuse_stray_labels(positive, decided)


def _classes_of_batch(only: Label, positive: Label, choices: Choices | None) -> tuple[Label, ...]:
    """Return at least two classes for a batch whose rows are all of the class `only`."""
    named = {only, positive}
    if choices:
        named.update(choices.actions)
    named.discard(UNDECIDED)
    if len(named) == 1:
        named.add(f"not {only}" if isinstance(only, str) else type(only)(not only))
    if pair := look_alikes(named):
        raise MinriskError(f"The classes would be {listed(pair)}. Spell them alike.")
    return sorted_classes(named)


def with_other_class_named(truth: Truth, choices: Choices, costs: Costs) -> Truth:
    """Return a truth of vote shares, whose negative class is named as the predictions name it."""
    other, positive = truth.labels.classes
    new = new_classes(truth.labels, choices, costs)
    if not new:
        return truth
    if len(new) > 1 or other in choices.actions or positive not in choices.actions:
        raise MinriskError(
            f"Vote shares tell {quote(positive)} from one other class, but the predictions hold "
            f"{listed(choices.actions)}. Name the positive class, and predict it or one other."
        )
    return replace(truth, labels=replace(truth.labels, classes=(new[0], positive)))


def against_the_rest(labels: Labels, positive: Label) -> Labels:
    """Return two classes, as one column of scores can only tell its class from the rest."""
    if labels.n_classes <= 2:
        return labels
    codes = (labels.codes == labels.classes.index(positive)).astype(np.int32)
    return replace(labels, classes=(f"not {positive}", positive), codes=codes)
