"""The truth as users give it, and the other columns lined up with it.

Votes become weighted entries: a row has one entry for each class that some rater gave it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from minrisk.base.arrays import Array, Flags, Floats, Integers, ratio
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import warn
from minrisk.data.kernels.hashes import scramble
from minrisk.data.tables.frames import as_column, is_missing
from minrisk.data.tables.groups import as_groups
from minrisk.data.tables.labels import Label, Labels, as_labels, as_weights, python_scalar
from minrisk.data.tables.table import Strings
from minrisk.decisions.decide import Decision
from minrisk.evaluation.few_labels.sample_sheet import Strata, read_strata, sample_cells
from minrisk.evaluation.few_labels.stratified import StratifiedRows, are_ranges, with_other_labels
from minrisk.evaluation.few_labels.typed_labels import (
    labels_with_rows,
    normalised_labels,
    refuse_one_class_only,
)
from minrisk.evaluation.inputs.positive_class import find_positive, plain_pairs
from minrisk.evaluation.inputs.score_columns import (
    check_columns,
    check_reversible,
    column_names_of,
    sorted_by_class,
)
from minrisk.evaluation.inputs.segments import segments_of
from minrisk.evaluation.intervals.estimate import Intervals
from minrisk.evaluation.intervals.sampling import SamplingDesign, sampling_design
from minrisk.evaluation.metrics.raters import Raters

# A list, an array, or a series or frame of any library, with an item for each row.
PerRow: TypeAlias = ArrayLike | Sequence[object]


@dataclass(frozen=True, eq=False)
class Truth:
    """The checked truth, which lines up the other columns that the user gave with its entries.

    Attributes:
        labels: An entry for each class that a row was given. Rows without weight have none.
        rows: The row that each entry is of.
        n_rows: The number of rows that the user gave.
        vote_shares: With votes, each class's share of them, [n_rows, classes].
        n_votes: With votes, how many each row got, if that is known.
        is_survey: Whether a row is one case whatever its weight, so that weights are not counts.
        strata: The strata, if the rows are a sample to label.
    """

    labels: Labels
    rows: Integers | slice
    n_rows: int
    vote_shares: Floats | None = None
    n_votes: Floats | None = None
    is_survey: bool = False
    strata: Strata | None = None

    @property
    def voted_rows(self) -> Integers | None:
        """The row that each entry is of, or None if the truth is not votes."""
        return None if self.vote_shares is None else np.arange(self.n_rows)[self.rows]

    def with_other_labels(self) -> "Truth":
        """Return a sample's truth with the entries that its design needs. Others stay as given."""
        if self.strata is None:
            return self
        labels, like = with_other_labels(self.labels)
        return replace(self, labels=labels, rows=np.arange(self.n_rows)[self.rows][like])

    def design(self, intervals: Intervals, scores: Floats | None = None) -> SamplingDesign:
        """Return how the entries were sampled, for a threshold on any scores[entries].

        A sample's truth must be `with_other_labels`.
        """
        if self.strata is None:
            return sampling_design(self.labels, intervals, self.is_survey)
        strata = self.strata.of_row[self.rows]
        return StratifiedRows(
            self.labels,
            intervals,
            is_survey=True,
            strata=self.strata,
            decisions_follow_strata=scores is not None and are_ranges(strata, scores),
        )

    def scores(self, scores: PerRow | None) -> Floats:
        """Return the checked scores of the entries, with shape [entries] or [entries, columns]."""
        try:
            if isinstance(scores, np.ma.MaskedArray):
                scores = np.ma.filled(scores.astype(float), np.nan)
            values = _without_single_axis(np.asarray(scores, float))
        except (TypeError, ValueError):
            raise MinriskError(
                "The scores are not all numbers. Give labels as predicted=."
            ) from None
        if values.ndim not in (1, 2) or len(values) != self.n_rows:
            raise self._length_error(f"the scores have the shape {values.shape}")
        if not np.isfinite(values).all():
            bad = np.unique(np.nonzero(~np.isfinite(values))[0])
            raise MinriskError(
                f"{len(bad):,} of the scores are missing (NaN) or infinite, the first in row "
                f"{bad[0] + 1:,}, counting from 1. Give every row a score, or leave those rows out."
            )
        return values[self.rows]

    def positive_scores(
        self, scores: PerRow | None, positive: Label | None, *, purpose: str, negate: bool
    ) -> tuple[Label, Floats]:
        """Return the positive class and its scores[entries], which `purpose` needs.

        With `negate`, the scores must be one column, whose sign is changed.
        """
        classes = self.labels.classes
        values = self.scores(scores)
        if values.ndim == 1:
            self.refuse_stray_labels(positive)
        if negate:
            values = -check_reversible(values)
        if values.ndim == 2:
            named, values = sorted_by_class(column_names_of(scores), values, classes)
            if named:
                values = values[:, [named.index(label) for label in classes]]
        label = find_positive(classes, positive, purpose)
        assert label is not None
        position = classes.index(label)
        if values.ndim == 2:
            check_columns(values, classes)
            values = values[:, position]
        if not self.labels.totals()[position]:
            raise MinriskError(
                f"No row of {quote(label)} has any weight. Give some a weight above 0."
            )
        return label, values

    def refuse_stray_labels(self, positive: Label | None, decided: Collection[Label] = ()) -> None:
        """Refuse a sample's third label, for a classifier that knows only two classes.

        People type those labels, and a slip would count as a negative, many times over.
        """
        classes = self.labels.classes
        if self.strata is None or not self.strata.is_for_table or len(classes) <= 2:
            return
        rows = np.arange(self.n_rows)[self.rows]
        is_given = self.labels.weights > 0
        rows_of = {
            label: rows[is_given & (self.labels.codes == code)]
            for code, label in enumerate(classes)
        }
        pairs = plain_pairs(classes)
        usual = max(pairs, key=lambda pair: sum(len(rows_of[each]) for each in pair), default=())
        first, second, *strays = sorted(
            classes,
            key=lambda label: (
                label == positive,
                label in decided,
                label in usual,
                len(rows_of[label]),
            ),
            reverse=True,
        )
        raise MinriskError(
            f"The classifier tells two classes apart, but beside {quote(first)} and "
            f"{quote(second)} the sample has {labels_with_rows({s: rows_of[s] for s in strays})}. "
            "The header is not counted as a row. Correct each to one of the two classes, or clear "
            "it if you cannot decide."
        )

    def highest_scores(self, scores: PerRow) -> tuple[Floats, Flags]:
        """Return each entry's highest score among all classes', and whether that class is right."""
        values = self.scores(scores)
        labels = self.labels
        named, values = sorted_by_class(column_names_of(scores), values, labels.classes)
        if named:
            labels = labels.among(named)
        check_columns(values, labels.classes)
        return values.max(axis=1), values.argmax(axis=1) == labels.codes

    def segments(self, by: PerRow | Strings) -> Strings:
        """Return the segment of each entry."""
        if not isinstance(by, Strings) and np.ndim(by) != 1:  # type: ignore[arg-type]
            raise MinriskError("by is not one column. Give each row's segment.")
        column = as_column(by)
        length = len(column.codes if isinstance(column, Strings) else column)
        if length != self.n_rows:
            raise self._length_error(f"by has {length:,}")
        weights = None if self.is_survey else self.labels.given_weights
        return segments_of(column[self.rows], weights)

    def decisions(self, predicted: PerRow | Decision) -> Array:
        """Return the decision for each entry."""
        if isinstance(predicted, Decision):
            predicted = predicted.action
        dtype = object if isinstance(predicted, list | tuple) else None
        values = _without_single_axis(np.asarray(predicted, dtype))
        if values.shape != (self.n_rows,):
            raise self._length_error(f"the predictions have the shape {values.shape}")
        return values[self.rows]

    def raters(self, intervals: Intervals) -> "Raters | None":
        """Return the agreement of the raters, if the truth is their votes."""
        if self.vote_shares is None or self.voted_rows is None:
            return None
        weights = np.bincount(self.voted_rows, self.labels.weights, self.n_rows).astype(np.float64)
        if self.is_survey:  # The weights are made to add up to Kish's effective number of rows.
            weights *= weights.sum() / (weights @ weights)
        return Raters(
            classes=self.labels.classes,
            shares=self.vote_shares,
            n_votes=self.n_votes,
            weights=weights,
            intervals=intervals,
        )

    def _length_error(self, other: str) -> MinriskError:
        return MinriskError(
            f"The lengths differ: the truth has {self.n_rows:,} rows, and {other}. "
            "Give both for the same rows."
        )


def _without_single_axis(values: Array) -> Array:
    """Return values[rows, 1] as [rows], and any other array as it is."""
    return values[:, 0] if values.shape[1:] == (1,) else values


def weights_or_strata(weights: PerRow | Strata | None, data: object) -> PerRow | Strata | None:
    """Return the strata if `data` is a sample to label, and else the weights."""
    cells = sample_cells(data)
    if cells is None:
        return weights
    strata, own_weights = cells
    if weights is not None and not np.array_equal(np.asarray(weights), own_weights):
        raise MinriskError("A sample to label has its own weights. Leave sample_weight out.")
    return read_strata(strata, own_weights, warn)


def sample_weights(weights: PerRow | Strata | None, data: object) -> PerRow | Strata | None:
    """Return the strata or the weights, and refuse any `data` that is not a sample to label."""
    result = weights_or_strata(weights, data)
    if data is not None and not isinstance(result, Strata):
        raise MinriskError("data is not a sample to label, so it would not be used. Leave it out.")
    return result


def read_truth(
    truth: PerRow | None,
    *,
    weights: PerRow | Strata | None,
    groups: PerRow | None,
    survey_weights: bool,
    vote_share: PerRow | None = None,
    positive: Label | None = None,
    allow_one_class: bool = False,
) -> Truth:
    """Check one label a row, a column for each rater, or the positive class's share of the votes.

    Fractional weights cannot count rows, so they are a survey's. Shares of votes are not weights.
    """
    if (truth is None) == (vote_share is None):
        raise MinriskError("Give either the truth, or the positive class's vote_share.")
    if isinstance(weights, Strata):
        if groups is not None:
            raise MinriskError(
                "A sample's rows were drawn one by one, so its intervals hold for the table "
                "whatever its groups are. Leave the groups out."
            )
        if vote_share is None:
            truth, is_labelled = _typed_labels(truth, positive)
        else:
            vote_share, is_labelled = _typed_shares(vote_share)
        strata = weights.labelled(is_labelled)
        result = read_truth(
            truth,
            weights=strata.weights,
            groups=None,
            survey_weights=True,
            vote_share=vote_share,
            positive=positive,
            allow_one_class=allow_one_class,
        )
        labels = replace(result.labels, groups=np.arange(result.n_rows)[result.rows])
        return replace(result, labels=labels, strata=strata)
    if vote_share is not None:
        result = _from_vote_share(vote_share, weights, positive)
    elif _is_table(truth):
        result = _from_raters(np.asarray(truth, object), weights)
    else:
        result = _from_labels(truth, weights)
    if not result.n_rows:
        raise MinriskError("The truth is empty. Give at least one row of each class.")
    occurring = np.flatnonzero(result.labels.totals())
    if len(occurring) < 2 and not allow_one_class:
        raise MinriskError(
            f"The truth has only one class, {quote(result.labels.classes[occurring[0]])}, so there "
            "is nothing to tell apart. Add rows of another class, or to evaluate a batch, name the "
            "positive class."
        )
    if survey_weights and result.labels.given_weights is None:
        raise refusal(
            "{--survey-weights} says what the weights mean, but none are given. Add them."
        )
    are_fractional = weights is not None and bool((as_weights(weights, result.n_rows) % 1).any())
    result = replace(result, is_survey=bool(survey_weights) or are_fractional)
    return _with_groups(result, groups)


def _typed_labels(truth: PerRow | None, positive: Label | None) -> tuple[PerRow, Flags]:
    """Return a sample's labels as they were meant, and which rows have any.

    A row without one gets a copy of another row's, which its weight of 0 then leaves out.
    """
    cells = normalised_labels(np.atleast_1d(np.asarray(truth, object)), python_scalar(positive))
    refuse_one_class_only(cells)
    is_labelled = np.not_equal(cells, np.array(None)).reshape(len(cells), -1).any(axis=1)
    cells[~is_labelled] = cells[is_labelled.argmax()]
    return cells.tolist(), is_labelled


def _typed_shares(vote_share: PerRow) -> tuple[PerRow, Flags]:
    """Return a sample's shares of the votes, with 0 for a blank, and which rows have one."""
    cells = np.atleast_1d(np.array(vote_share, object))
    is_labelled = ~np.vectorize(is_missing, otypes=[bool])(cells)
    cells[~is_labelled] = 0.0
    return cells, is_labelled


def _with_groups(truth: Truth, groups: PerRow | None) -> Truth:
    """Return the truth with its groups. In a survey without groups, each row is its own."""
    if groups is not None:
        keys = as_groups(groups, truth.n_rows)
        if (keys == keys[0]).all():
            raise MinriskError(
                "All rows belong to one group, which says nothing about other groups. Give the "
                "rows of several groups."
            )
    elif truth.is_survey:
        keys = scramble(np.arange(truth.n_rows, dtype=np.uint64))
    else:
        return truth
    return replace(truth, labels=replace(truth.labels, groups=keys[truth.rows]))


def _is_table(truth: object) -> bool:
    """Return whether the truth has several values for each row."""
    if isinstance(truth, list | tuple):
        return bool(truth) and isinstance(truth[0], list | tuple)
    return len(getattr(truth, "shape", ())) == 2


def _from_labels(truth: PerRow | None, weights: PerRow | None) -> Truth:
    """Return the truth of one label for each row, without the rows of weight 0."""
    labels = as_labels(truth, weights)
    rows: Integers | slice = slice(None)
    if labels.given_weights is not None and not labels.given_weights.all():
        rows = np.flatnonzero(labels.given_weights)
    return Truth(labels[rows], rows, n_rows=len(labels.codes))


def _from_raters(cells: Array, weights: PerRow | None) -> Truth:
    """Return the truth of cells[rows, raters], in which a missing value is not a vote."""
    if cells.ndim != 2:
        raise MinriskError("The raters' rows differ in length. Fill the gaps with None.")
    if cells.shape[1] == 1:
        return _from_labels(cells[:, 0], weights)
    is_vote = ~np.vectorize(is_missing, otypes=[bool])(cells)
    unlabelled = np.flatnonzero(~is_vote.any(axis=1))
    if len(unlabelled):
        raise MinriskError(
            f"Row {unlabelled[0] + 1:,} has no rater's label. Label it, or leave it out."
        )
    labels = as_labels(cells[is_vote])
    votes = np.zeros((len(cells), labels.n_classes))
    np.add.at(votes, (np.nonzero(is_vote)[0], labels.codes), 1)
    n_votes = votes.sum(axis=1)
    truth = _from_shares(labels.classes, ratio(votes, n_votes[:, None]), weights)
    return replace(truth, n_votes=n_votes)


def _from_vote_share(vote_share: PerRow, weights: PerRow | None, positive: Label | None) -> Truth:
    """Return the truth of two classes, given each row's share of positive votes."""
    try:
        share = np.asarray(vote_share, np.float64)
    except (TypeError, ValueError):
        share = np.array(np.nan)
    if share.ndim != 1 or not ((share >= 0) & (share <= 1)).all():
        raise MinriskError(
            "A vote share is missing or not from 0 to 1. Give one such share for each row."
        )
    classes: tuple[Label, Label] = (0, 1)
    if positive is not None and positive != 1:
        classes = (f"not {positive}", python_scalar(positive))
    return _from_shares(classes, np.column_stack([1 - share, share]), weights)


def _from_shares(classes: tuple[Label, ...], shares: Floats, weights: PerRow | None) -> Truth:
    """Return the truth in which each row's weight is split by shares[rows, classes]."""
    row_weights = as_weights(1.0 if weights is None else weights, len(shares))
    mass = shares * row_weights[:, None]
    rows, codes = np.nonzero(mass)
    labels = Labels(classes, codes, mass[rows, codes])
    return Truth(labels, rows, n_rows=len(shares), vote_shares=shares)
