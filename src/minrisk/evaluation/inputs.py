"""Check the truth, the scores and the positive class. Votes become weighted rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.arrays import Array, Floats, Integers, ratio
from minrisk.decisions.decide import Decision
from minrisk.errors import MinriskError, listed, quote, suggest
from minrisk.evaluation.score_columns import by_class, column_names_of
from minrisk.kernels.hashes import scramble
from minrisk.tables.frames import as_column, is_missing
from minrisk.tables.groups import as_groups
from minrisk.tables.labels import Label, Labels, as_labels, as_weights, plain
from minrisk.tables.levels import label_of
from minrisk.tables.segments import segments_of
from minrisk.tables.table import Strings
from minrisk.wording import Sentence, refusal

_PLAIN_PAIRS = [("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no"), ("ja", "nein")]
_PLAIN_PAIRS += [("spam", "ham"), ("spam", "not spam"), ("positive", "negative")]


@dataclass(frozen=True, eq=False)
class Truth:
    """`labels` has an entry for each class that a row was given; `rows` says which row that is.

    With votes, `shares` is [n_rows, classes] and `votes` counts each row's, if that is known.
    `survey` says that a row is one case whatever its weight, and not so many cases.
    """

    labels: Labels
    rows: Integers | slice
    n_rows: int
    shares: Floats | None = None
    votes: Floats | None = None
    survey: bool = False

    def scores(self, scores: Any, name: str = "scores", by_name: bool = True) -> Floats:
        """The scores of the entries: [entries] or [entries, classes].

        A frame's columns that are named for the classes are put in the classes' order.
        """
        try:
            masked = np.ma.is_masked(scores)
            values = np.asarray(scores.astype(float).filled(np.nan) if masked else scores, float)
        except (TypeError, ValueError):
            raise MinriskError(
                f"The {name} are not all numbers. Give labels as predicted=."
            ) from None
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim not in (1, 2) or len(values) != self.n_rows:
            raise MinriskError(
                f"The lengths differ: the truth has {self.n_rows:,} rows, and the {name} have the "
                f"shape {values.shape}. Give both for the same rows."
            )
        if not np.isfinite(values).all():
            bad = np.unique(np.nonzero(~np.isfinite(values))[0])
            raise MinriskError(
                f"{len(bad):,} of the {name} are missing (NaN) or infinite, the first in row "
                f"{bad[0] + 1:,}, counting from 1. Give every row a score, or leave those rows out."
            )
        if by_name and values.ndim == 2:
            classes = self.labels.classes
            named, values = by_class(column_names_of(scores), values, classes)
            values = values[:, list(map(named.index, classes))] if named else values
        return values[self.rows]

    def segments(self, by: Any) -> Strings:
        if not isinstance(by, Strings) and np.ndim(by) != 1:
            raise MinriskError(
                "by is not one column. Give each row's segment, not a column's name."
            )
        column = as_column(by)
        if (count := len(column.codes if isinstance(column, Strings) else column)) != self.n_rows:
            raise MinriskError(
                f"The lengths differ: the truth has {self.n_rows:,} rows, and by has {count:,}. "
                "Give both for the same rows."
            )
        return segments_of(column[self.rows], None if self.survey else self.labels.given_weights)

    def decisions(self, predicted: Any) -> Array:
        predicted = predicted.action if isinstance(predicted, Decision) else predicted
        values = np.asarray(predicted, object if isinstance(predicted, list | tuple) else None)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.shape != (self.n_rows,):
            raise MinriskError(
                f"The lengths differ: the truth has {self.n_rows:,} rows, and the predictions have "
                f"the shape {values.shape}. Give both for the same rows."
            )
        return values[self.rows]


def read_truth(
    truth: Any, weights: Any, vote_share: Any = None, positive: Any = None, *, lone: bool = False
) -> Truth:
    """From one label a row, a column for each rater, or the positive class's share of the votes.

    `lone` allows a truth of one class. Fractional weights cannot count rows, so they are a
    survey's. Shares of the votes are no weights.
    """
    if (truth is None) == (vote_share is None):
        raise MinriskError("Give either the truth, or the positive class's vote_share.")
    if vote_share is not None:
        result = _from_shares(vote_share, weights, positive)
    elif len(getattr(truth, "shape", ())) == 2 or _is_nested(truth):
        result = _from_raters(np.asarray(truth, object), weights)
    else:
        labels = as_labels(truth, weights)
        rows: Integers | slice = slice(None)
        if labels.given_weights is not None and not labels.given_weights.all():
            rows = np.flatnonzero(labels.given_weights)
        result = Truth(labels[rows], rows, len(labels.codes))
    if not result.n_rows:
        raise MinriskError("The truth is empty. Give at least one row of each class.")
    if len(occurring := np.flatnonzero(result.labels.totals())) < 2 - lone:
        raise MinriskError(
            f"The truth has only one class, {quote(result.labels.classes[occurring[0]])}, so there "
            "is nothing to tell apart. Add rows of another class, or to evaluate a batch, name the "
            "positive class."
        )
    if weights is not None and (as_weights(weights, result.n_rows) % 1).any():
        return replace(result, survey=True)
    return result


def in_groups(truth: Truth, groups: Any, survey_weights: bool) -> Truth:
    """With survey weights and no groups, each row is a group of its own."""
    if survey_weights and truth.labels.given_weights is None:
        raise refusal(
            "{--survey-weights} says what the weights mean, but none are given. Add them."
        )
    survey = truth.survey or bool(survey_weights)
    if groups is None and not survey:
        return truth
    keys = (
        scramble(np.arange(truth.n_rows, dtype=np.uint64))
        if groups is None
        else as_groups(groups, truth.n_rows)
    )
    if groups is not None and (keys == keys[0]).all():
        raise MinriskError("All rows are of one group, which says nothing of others. Give several.")
    return replace(truth, labels=replace(truth.labels, groups=keys[truth.rows]), survey=survey)


def _is_nested(truth: Any) -> bool:
    return isinstance(truth, list | tuple) and bool(truth) and isinstance(truth[0], list | tuple)


def _from_raters(cells: Array, weights: Any) -> Truth:
    if cells.ndim != 2:
        raise MinriskError("The raters' rows differ in length. Fill the gaps with None.")
    if cells.shape[1] == 1:
        return read_truth(cells[:, 0], weights)
    given = ~np.vectorize(is_missing, otypes=[bool])(cells)
    if len(silent := np.flatnonzero(~given.any(axis=1))):
        raise MinriskError(
            f"Row {silent[0] + 1:,} has no rater's label. Label it, or leave it out."
        )
    labels = as_labels(cells[given])
    tallies = np.zeros((len(cells), labels.n_classes))
    np.add.at(tallies, (np.nonzero(given)[0], labels.codes), 1)
    votes = tallies.sum(axis=1)
    return _spread(labels.classes, ratio(tallies, votes[:, None]), votes, weights)


def _from_shares(vote_share: Any, weights: Any, positive: Any) -> Truth:
    try:
        share = np.asarray(vote_share, np.float64)
    except (TypeError, ValueError):
        share = np.array(np.nan)
    if share.ndim != 1 or not ((share >= 0) & (share <= 1)).all():
        raise MinriskError("A vote share is missing or not from 0 to 1. Give one such share a row.")
    named: tuple[Label, Label] = (0, 1)
    if positive is not None and positive != 1:
        named = (f"not {positive}", plain(positive))
    return _spread(named, np.column_stack([1 - share, share]), None, weights)


def _spread(
    classes: tuple[Label, ...], shares: Floats, votes: Floats | None, weights: Any
) -> Truth:
    mass = shares * as_weights(1.0 if weights is None else weights, len(shares))[:, None]
    rows, codes = np.nonzero(mass)
    return Truth(Labels(classes, codes, mass[rows, codes]), rows, len(shares), shares, votes)


def find_positive(
    classes: Sequence[Label], positive: Any, needed_for: str | Sentence = ""
) -> Label | None:
    """The given class, or the one that plainly is positive. Else None, or an error if needed."""
    if positive is not None:
        if plain(positive) not in classes:
            raise MinriskError(
                f"The positive class {quote(positive)} is not among the labels. "
                + suggest(positive, classes)
            )
        return classes[list(classes).index(plain(positive))]
    spelt = {label_of(label).strip().casefold(): label for label in classes}
    for yes, no in _PLAIN_PAIRS:
        if len(classes) == 2 and spelt.keys() == {yes, no}:
            return spelt[yes]
    if needed_for:
        raise refusal(
            "{purpose} needs a positive class, and none of {classes} plainly is one. Name it with "
            "{--positive}.",
            purpose=needed_for,
            classes=tuple(classes),
        )
    return None


def one_class_scores(
    truth: Truth, scores: Any, positive: Any, purpose: str, name: str = "scores"
) -> tuple[Label, Floats, Array]:
    """The positive class, its scores, and which entries are of it."""
    classes, values = truth.labels.classes, truth.scores(scores, name)
    label = find_positive(classes, positive, purpose)
    assert label is not None
    if values.ndim == 2:
        values = check_columns(values, classes)[:, classes.index(label)]
    is_positive = truth.labels.codes == classes.index(label)
    if not is_positive.any():
        raise MinriskError(f"No row of {quote(label)} has any weight. Give some a weight above 0.")
    return label, values, is_positive


def check_columns(scores: Floats, classes: Sequence[Label]) -> Floats:
    if scores.shape[1] != len(classes):
        raise MinriskError(
            f"The scores have {scores.shape[1]} columns for the {len(classes)} classes "
            f"{listed(classes)}. Give one a class, and name them with classes=model.classes_."
        )
    return scores


def as_columns(scores: Floats, positive: int) -> Floats:
    """[rows, classes], also from the probabilities of the class at that position, of two."""
    if scores.ndim == 2:
        return scores
    if scores.min() < 0 or scores.max() > 1:
        raise MinriskError(
            f"The scores run from {scores.min():.4g} to {scores.max():.4g}, but weighing costs "
            "takes probabilities. Give those, or the decisions too."
        )
    return np.column_stack([1 - scores, scores] if positive else [scores, 1 - scores])
