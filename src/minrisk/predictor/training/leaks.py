"""Columns that alone give the label away. They are often filled in after the outcome is known."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.arrays import Floats, Integers
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, notice_sentence
from minrisk.data.tables.columns import words_of
from minrisk.data.tables.groups import stratified_folds
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample, draw_sample
from minrisk.data.tables.table import Columns, Sparse, Table
from minrisk.models.default.coded_sample import CodedSample, cut_numbers
from minrisk.models.default.column_terms import sum_by_bin
from minrisk.models.default.learn_plan import measured_columns
from minrisk.models.textbook.naive import columns_of
from minrisk.predictor.design.row_samples import RowSample

# In fewer rows than this, a column may match the labels by chance.
_FEWEST_ROWS = 30
# These bound the time: the rows of the sample for binned columns, and of that for a text.
_MOST_ROWS = 10_000
_MOST_TEXTS = 3000
# A text with more words times classes than this is not checked, as its counts are too large.
_MOST_WORD_CELLS = 5_000_000
_FOLDS = 5
# Of the errors that always choosing the most frequent class makes, a leak leaves this share.
_ERRORS_LEFT = 0.1


@dataclass(frozen=True)
class Leak:
    """A column that gives the label away, and its `accuracy` when it decides alone."""

    column: int
    accuracy: float


def find_leaks(table: Table, labels: Labels, kinds: tuple[str, ...]) -> list[Leak]:
    """Return the columns that give the label away.

    Each row is predicted from the other rows, and from other groups if the rows have groups.
    """
    labels = replace(labels, given_weights=None)  # A heavy row would predict its own label.
    numbers = tuple(sorted(measured_columns(kinds) + columns_of(kinds, ["bernoulli"])))
    categories = columns_of(kinds, ["categorical"])
    texts = columns_of(kinds, ["text"])
    baseline_error = 1 - labels.totals().max() / table.n_rows
    if table.n_rows < _FEWEST_ROWS or not baseline_error:
        return []
    least = 1 - _ERRORS_LEFT * baseline_error
    found = [Leak(column, _text_accuracy(table, labels, column)) for column in texts]
    if numbers or categories:
        found += _binned_accuracies(table, labels, numbers, categories, least)
    # A date has several parts, and the best of them speaks for its column.
    best = {leak.column: leak for leak in sorted(found, key=lambda leak: leak.accuracy)}
    return [best[column] for column in sorted(best) if best[column].accuracy >= least]


def leak_notices(
    leaks: Mapping[str, Leak], sample: RowSample, trusted: Collection[str]
) -> list[Notice]:
    """Return a notice for each of these columns of the sample, which give the label away.

    Only the user knows whether such a column is a leak. It is `trusted` once they give it a kind.
    """
    notices = []
    for name, leak in leaks.items():
        if name in trusted:
            notices.append(Notice("trusted-leak", name, right=leak.accuracy))
        else:
            kind = sample.kinds[leak.column]
            notices.append(Notice("leak", name, right=leak.accuracy, kind=kind))
    return notices


def refuse_promise_if_leaking(notices: list[Notice]) -> None:
    """Refuse to make a promise if any of the `leak_notices` is of a column that is not trusted."""
    suspected = [each for each in notices if each.code == "leak"]
    if not suspected:
        return
    others = tuple(each.columns[0] for each in suspected[1:])
    template = "No promise is made. {first}"
    if others:
        template += " The same goes for {others}."
    raise refusal(template, first=notice_sentence(suspected[0]), others=others)


def _binned_accuracies(
    table: Table, labels: Labels, numbers: Columns, categories: Columns, least: float
) -> Iterator[Leak]:
    """Yield the accuracy of each way to bin a column that may reach the `least` one."""
    sample = draw_sample(table, labels, tuple(sorted(numbers + categories)), _MOST_ROWS)
    coded = CodedSample.of(sample, numbers, (), categories, {})
    # The sample keeps rare classes whole, so its errors are weighted back to the table's mix.
    scale = labels.totals() / np.maximum(sample.labels.totals(), 1) / table.n_rows
    singles = cut_numbers(coded, 1.0)
    for position, (column, counts) in enumerate(zip(coded.coding.columns, coded.counts)):
        # Few rows need the coarse bins, and many classes need the fine ones.
        binnings = [np.arange(counts.shape[1])]
        if position < len(singles):
            coarse = [bins for resolution, bins in singles[position].binnings() if resolution < 4]
            binnings.append(np.asarray(coarse[-1]))
        for bins in binnings:
            accuracy = _left_out_accuracy(sum_by_bin(counts, bins), scale)
            if accuracy >= least and sample.labels.groups is not None:
                accuracy = _cross_validated_accuracy(bins[coded.codes[position]], sample)
            yield Leak(column, accuracy)


def _left_out_accuracy(counts: Floats, scale: Floats) -> float:
    """Return the leave-one-out accuracy of each bin's most frequent class.

    `counts` has the shape [classes, bins], and `scale` has the weight of one row of each class.
    """
    votes = counts * scale[:, None] + 1e-9 * (counts.sum(axis=1) * scale)[:, None]
    ranked = np.sort(votes, axis=0)
    rival = np.where(votes == ranked[-1], ranked[-2], ranked[-1])
    return float((counts * scale[:, None])[votes - scale[:, None] > rival].sum())


def _cross_validated_accuracy(cells: Integers, sample: Sample) -> float:
    """Return the accuracy of each cell's most frequent class, as the other folds have it."""
    labels = sample.labels
    weights = sample.sampling_weights
    folds = stratified_folds(labels, _FOLDS)
    votes = np.zeros((_FOLDS, int(cells.max()) + 1, labels.n_classes))
    np.add.at(votes, (folds, cells, labels.codes), weights)
    tie_break = 1e-9 * votes.sum(axis=(0, 1))
    chosen = (votes.sum(axis=0) - votes + tie_break).argmax(axis=2)
    return float(np.average(chosen[folds, cells] == labels.codes, weights=weights))


def _text_accuracy(table: Table, labels: Labels, column: int) -> float:
    """Return the better accuracy of all the text's words together, and of its best one alone."""
    numbered = np.arange(table.n_rows, dtype=np.uint64)  # keeps equal texts from being merged
    groups = numbered if labels.groups is None else labels.groups
    sample = draw_sample(table, replace(labels, groups=groups), (column,), _MOST_TEXTS)
    words = words_of(sample.table, column)[0]
    if not 0 < words.n_columns * labels.n_classes <= _MOST_WORD_CELLS:
        return 0.0
    has_word = np.zeros(sample.table.n_rows, np.int64)
    has_word[words.rows[words.columns == _most_telling_word(words, sample)]] = 1
    return max(_cross_validated_accuracy(has_word, sample), _naive_bayes_accuracy(words, sample))


def _word_counts(words: Sparse, labels: Labels, weights: Floats) -> Floats:
    """Return the weight of the rows that have each word, with shape [classes, words]."""
    pairs = np.unique(words.rows.astype(np.int64) * words.n_columns + words.columns)
    rows, columns = np.divmod(pairs, words.n_columns)
    cells = labels.codes[rows].astype(np.int64) * words.n_columns + columns
    counts = np.bincount(cells, weights[rows], labels.n_classes * words.n_columns)
    return np.asarray(counts, np.float64).reshape(labels.n_classes, -1)


def _most_telling_word(words: Sparse, sample: Sample) -> int:
    """Return the word whose presence alone decides the most rows rightly."""
    present = _word_counts(words, sample.labels, sample.sampling_weights)
    totals = np.bincount(sample.labels.codes, sample.sampling_weights, sample.labels.n_classes)
    return int((present.max(axis=0) + (totals[:, None] - present).max(axis=0)).argmax())


def _naive_bayes_accuracy(words: Sparse, sample: Sample) -> float:
    """Return the cross-validated accuracy of multinomial naive Bayes, with add-one smoothing."""
    labels = sample.labels
    folds = stratified_folds(labels, _FOLDS)
    log_prior = np.log(np.bincount(labels.codes, sample.sampling_weights, labels.n_classes) + 1e-9)
    is_right = np.zeros(len(folds), bool)
    for fold in range(_FOLDS):
        counts = _word_counts(words, labels, np.where(folds == fold, 0.0, 1.0)) + 1
        log_likelihoods = np.log(counts / counts.sum(axis=1, keepdims=True))
        sums = [np.bincount(words.rows, own[words.columns], len(folds)) for own in log_likelihoods]
        chosen = (np.column_stack(sums) + log_prior).argmax(axis=1)
        is_right |= (folds == fold) & (chosen == labels.codes)
    return float(np.average(is_right, weights=sample.sampling_weights))
