"""Test a model on a table of the user's own, without the rows that it has seen."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers
from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice, Notify
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.first_pass import stream_for_model
from minrisk.data.reading.formats.opening import paths_in
from minrisk.data.reading.relations import times_in
from minrisk.data.tables.joining import joined_labels
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import hash_cells
from minrisk.data.tables.table import Columns, Table
from minrisk.models.fitting.holdout import MOST_TESTED_CELLS
from minrisk.models.fitting.splits import are_known_by, check_test
from minrisk.models.model import FittedModel
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.exact_copies import ValueCounts, share_with_twins
from minrisk.predictor.design.row_keys import SameRegion
from minrisk.predictor.design.time_drift import time_columns
from minrisk.predictor.listener import Listener
from minrisk.predictor.predicting.scoring import open_rows
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.labelled_rows import TrainingRows
from minrisk.predictor.training.scope import GivenTest

# Of a test table with more rows than this, a random share is tested.
_MOST_ROWS = 1_000_000
# Where a smaller share of the training rows have an equal one, an equal test row is a copy.
_NO_CHANCE = 0.01
# More rows are equal than chance explains if the excess is this many standard errors.
_CLEAR_Z = 3.0
# A class's test rows are taken for oversampled copies only if at least this many were learnt.
_FEWEST_SEEN_OF_A_CLASS = 10
# A test row's own group number has its position in this many bits, and its part's number above.
_ROW_BITS = 40


@dataclass(frozen=True, eq=False)
class ScoredTable:
    """The test rows' labels and posteriors, and what kind of test they make."""

    truth: Labels
    posterior: Floats
    test: GivenTest


@dataclass(frozen=True, eq=False)
class _ScoredRows:
    """Some rows of the test table, with their labels and posteriors.

    Attributes:
        contents: A hash of each row's features.
        are_rare: Whether each row is one that chance would hardly repeat.
        earliest: The earliest time in each of the columns that may be times.
    """

    truth: Labels
    posterior: Floats
    contents: Array
    are_rare: Flags
    earliest: Floats


@dataclass(frozen=True, eq=False)
class _Overlap:
    """What some training rows share with the test rows.

    Attributes:
        equal_rows, known_groups: The test rows that equal one of them, or are of one's group.
        latest: Their latest time in each of the columns that may be times.
        latest_declared: Their latest time by the design.
        checksum: The sum of their features' hashes.
    """

    equal_rows: Integers
    known_groups: Integers
    latest: Floats
    latest_declared: float
    checksum: int

    def merge(self, other: "_Overlap") -> "_Overlap":
        """Return what both sets of training rows share with the test rows."""
        return _Overlap(
            equal_rows=np.union1d(self.equal_rows, other.equal_rows),
            known_groups=np.union1d(self.known_groups, other.known_groups),
            latest=np.fmax(self.latest, other.latest),
            latest_declared=max(self.latest_declared, other.latest_declared),
            checksum=(self.checksum + other.checksum) % 2**64,
        )


@dataclass(frozen=True)
class _ChanceOfTwin:
    """The `share` of new rows that would equal one of the `training_rows` by chance.

    If the training rows `are_copied`, they say nothing about that chance, and it is taken as 0.
    """

    share: float
    training_rows: int
    are_copied: bool


def _chance_of_twin(rows: TrainingRows, design: Design, features: Columns) -> _ChanceOfTwin:
    """Return that chance, which is about how often the training rows equal each other."""
    has_copies = design.together is not None and design.together.reason == "copies"
    if design.oversampling or has_copies:
        return _ChanceOfTwin(0.0, rows.count, are_copied=True)
    return _ChanceOfTwin(share_with_twins(rows.samples, features), rows.count, are_copied=False)


@dataclass(frozen=True, eq=False)
class GivenTable:
    """The user's test table, and how to open it."""

    data: object
    dialect: Dialect
    seed: int
    scheduler: str | None

    def score(
        self, predictor: Predictor, rows: TrainingRows, design: Design, listener: Listener
    ) -> ScoredTable:
        """Return the model's posteriors for the table's rows that are new to it."""
        cells, wanted, _ = open_rows(
            predictor, self.data, self.dialect, listener.notify, every_row=False
        )
        target = cells.find(str(predictor.target), f"in {cells.name} to take as the truth")
        model = predictor.model
        sample = rows.samples.random
        times = [sample.name_of(each.column) for each in time_columns(sample)]
        times = [name for name in times if name in cells.columns]
        needed = {*times, *(design.together.columns if design.together else ())}
        is_anonymous = _is_anonymous(design, has_columns=needed <= set(cells.columns))
        if is_anonymous:
            design = replace(design, together=None)
        if design.time and not design.time.declared and design.time.column not in times:
            design = replace(design, time=None)
        # Columns that the model has no use for still tell whether two rows are the same.
        needed |= {name for name, kind in rows.kinds.items() if kind != IGNORE}
        extra = {name: rows.read_as[name] for name in needed & set(cells.columns)}
        wanted = replace(wanted, extra={n: k for n, k in extra.items() if n not in wanted.needed})
        counts = _shared_value_counts(rows, {*wanted.needed, *extra})
        with listener.running("Testing", cells, 2, self.scheduler) as runner:
            found = stream_for_model(cells, target, wanted, model.classes, runner, rows.relations)
            if new := [label for label in found.classes if label not in model.classes]:
                raise MinriskError(
                    f"{cells.name} has the label {quote(new[0])}, which no training row has. "
                    "Correct it, leave those rows out, or add some to the training table."
                )
            share = min(_MOST_ROWS, MOST_TESTED_CELLS / len(model.classes)) / found.rows
            scorer = _Scorer(
                model=model,
                design=design,
                counts=counts,
                times=tuple(times),
                share=share,
                seed=self.seed,
            )
            tested = _joined(found.stream.fold(scorer, add), model)
        for notice in found.stream.notices:
            listener.notify(notice)
        features = counts.features
        compare = partial(_overlap, tested.contents, tested.truth.groups, features, tuple(times))
        overlap = rows.parts.fold(compare, _Overlap.merge)
        chance = _chance_of_twin(rows, design, features)
        scored = _without_seen_rows(cells.name, tested, overlap, chance, design, listener.notify)
        test = replace(
            scored.test,
            file=cells.name if paths_in(self.data) else None,
            known_share=None if is_anonymous else scored.test.known_share,
        )
        return replace(scored, test=test)


def _is_anonymous(design: Design, *, has_columns: bool) -> bool:
    """Return whether groups were found, but nothing says of which group each test row is.

    That is so if the groups are mere regions, or unless the test table `has_columns` for them.
    """
    if design.together is None or design.together.key is None:
        return False
    return isinstance(design.together.key, SameRegion) or not has_columns


def _shared_value_counts(rows: TrainingRows, read: set[str]) -> ValueCounts:
    """Count the training rows' values in the features that are `read` from the test table."""
    sample = rows.samples.random
    kinds = tuple(
        read_kind if kind != IGNORE and name in read else IGNORE
        for (name, kind), read_kind in zip(rows.kinds.items(), sample.kinds)
    )
    return ValueCounts.of(replace(rows.samples, random=replace(sample, kinds=kinds)))


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Scores a random `share` of each part of the test table."""

    model: FittedModel
    design: Design
    counts: ValueCounts
    times: tuple[str, ...]
    share: float
    seed: int

    def __call__(self, number: int, table: Table, labels: Labels) -> list[_ScoredRows]:
        drawn = np.random.default_rng([self.seed, number]).random(table.n_rows) < self.share
        rows = np.flatnonzero(drawn & (labels.weights > 0))
        table = table[rows]
        labels = labels[rows]
        # Rows that are groups of their own are numbered far beyond the training rows.
        truth = self.design.marked(table, labels, first_row=(number + 1) << _ROW_BITS)
        earliest = [np.fmin.reduce(times_in(table.named(n)), initial=np.inf) for n in self.times]
        scored = _ScoredRows(
            truth=truth,
            posterior=self.model.probabilities(table),
            contents=hash_cells(table, self.counts.features),
            are_rare=self.counts.are_rare(table),
            earliest=np.array(earliest),
        )
        return [scored]


def _joined(parts: list[_ScoredRows], model: FittedModel) -> _ScoredRows:
    """Return the rows of all parts, with labels among the model's classes."""
    return _ScoredRows(
        truth=joined_labels([part.truth for part in parts]).among(model.classes),
        posterior=np.concatenate([part.posterior for part in parts]),
        contents=np.concatenate([part.contents for part in parts]),
        are_rare=np.concatenate([part.are_rare for part in parts]),
        earliest=np.min([part.earliest for part in parts], axis=0),
    )


def _overlap(
    tested_contents: Array,
    tested_groups: Array | None,
    features: Columns,
    times: tuple[str, ...],
    _: int,
    table: Table,
    labels: Labels,
) -> _Overlap:
    """Return what one part of the training rows shares with the test rows."""
    contents = hash_cells(table, features)
    is_known = np.zeros(len(tested_contents), bool)
    if tested_groups is not None and labels.groups is not None:
        is_known = np.isin(tested_groups, labels.groups)
    latest = [np.fmax.reduce(times_in(table.named(name)), initial=-np.inf) for name in times]
    latest_declared = -np.inf
    if labels.times is not None:
        latest_declared = np.fmax.reduce(labels.times, initial=-np.inf)
    return _Overlap(
        equal_rows=np.flatnonzero(np.isin(tested_contents, contents)),
        known_groups=np.flatnonzero(is_known),
        latest=np.array(latest),
        latest_declared=latest_declared,
        checksum=int(contents.sum()),
    )


def _without_seen_rows(
    name: str,
    tested: _ScoredRows,
    overlap: _Overlap,
    chance: _ChanceOfTwin,
    design: Design,
    notify: Notify,
) -> ScoredTable:
    """Leave out the rows that were learnt, and where enough remain, those of learnt entities."""
    count = len(tested.contents)
    is_later = bool((np.isfinite(tested.earliest) & (tested.earliest > overlap.latest)).any())
    if design.time and (design.time.declared or design.time.horizon):
        _check_later(tested.truth, overlap, design)
        is_later = True
    reason = design.together.reason if design.together else None
    if reason == "declared" and len(overlap.known_groups):
        raise refusal(
            "Some groups have rows in both the training and the {--test} table, so it does not "
            "test new groups. Keep each in one of them, or leave {--group} out if the model is for "
            "known ones."
        )
    is_left_out = np.zeros(count, bool)
    if not is_later and reason != "declared":  # otherwise a row that looks the same is still new
        is_left_out = _seen_rows(tested, overlap, chance)
        if is_left_out.any():
            notify(Notice("seen-test-rows", source=name, count=np.count_nonzero(is_left_out)))
    is_known = np.isin(np.arange(count), overlap.known_groups) & ~is_left_out
    if not is_later and 0 < is_known.sum() <= np.count_nonzero(~is_left_out) / 2:
        notify(Notice("known-test-groups", source=name, count=np.count_nonzero(is_known)))
        is_left_out |= is_known
    kept = np.flatnonzero(~is_left_out)
    truth = tested.truth[kept]
    if not is_later or (truth.times is not None and not np.isfinite(truth.times).all()):
        truth = replace(truth, times=None)
    check_test(truth)
    test = GivenTest(file=name, is_later=is_later, known_share=float(is_known[kept].mean()))
    return ScoredTable(truth, tested.posterior[kept], test)


def _check_later(truth: Labels, overlap: _Overlap, design: Design) -> None:
    """Refuse test rows that start before all the training rows' labels were known."""
    assert truth.times is not None
    assert design.time is not None
    latest = np.array([overlap.latest_declared])
    first_tested = float(np.nanmin(truth.times))
    if not are_known_by(latest, first_tested, None).all():
        raise refusal(
            "Some rows of the {--test} table are no later than training rows, so it does not "
            "test later rows. Give only later ones, or leave {--time} out."
        )
    if (horizon := design.time.horizon) and not are_known_by(latest, first_tested, horizon).all():
        raise refusal(
            "With a {--horizon} of {horizon}, some training rows' labels were not yet known when "
            "the {--test} table starts. Leave those rows out, or test on later ones.",
            horizon=horizon.text,
        )


def _seen_rows(tested: _ScoredRows, overlap: _Overlap, chance: _ChanceOfTwin) -> Flags:
    """Return which test rows are training rows, and refuse the table if that is most of them."""
    count = len(tested.contents)
    is_equal = np.isin(np.arange(count), overlap.equal_rows)
    excess = is_equal.mean() - chance.share
    variance = 2 * chance.share * (1 - chance.share) / min(count, chance.training_rows)
    is_clear = excess > _CLEAR_Z * np.sqrt(variance)
    is_seen = is_equal
    if chance.are_copied or chance.share >= _NO_CHANCE:
        is_seen = is_equal & tested.are_rare & is_clear
    is_same_table = int(tested.contents.sum()) == overlap.checksum
    # Where rows are too coarse to be told one by one, their number still shows it.
    are_too_many_equal = is_clear and not chance.are_copied and excess > (1 - chance.share) / 2
    if is_same_table or is_seen.mean() > 0.5 or are_too_many_equal:
        raise refusal(
            "{equal:,} of the {count:,} rows of the {--test} table are training rows, so it is not "
            "a fair test. Give rows that the model has not seen, or leave it out.",
            equal=np.count_nonzero(is_equal),
            count=count,
        )
    _check_no_class_was_copied(tested.truth, is_seen)
    return is_seen


def _check_no_class_was_copied(truth: Labels, is_seen: Flags) -> None:
    """Refuse a table that was split off after oversampling, whose class mix is not the true one."""
    seen = np.bincount(truth.codes[is_seen], minlength=truth.n_classes)
    rows = np.bincount(truth.codes, minlength=truth.n_classes)
    for label, seen_count, count in zip(truth.classes, seen, rows):
        if seen_count >= _FEWEST_SEEN_OF_A_CLASS and seen_count > count / 2:
            raise refusal(
                "{seen:,} of the {count:,} rows of class {label} in the {--test} table are "
                "training rows, so it is not a fair test. Split the table before any "
                "oversampling, or leave it out.",
                seen=seen_count,
                count=count,
                label=quote(label),
            )
