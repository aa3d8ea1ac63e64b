"""Find the test design from what the user declared, once and before any model is fitted."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base.messages import refusal
from minrisk.base.runtime.threads import map_in_order
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.relations import Relations, first_days, times_in
from minrisk.data.tables.groups import value_codes
from minrisk.data.tables.sample import columns_by_name
from minrisk.data.tables.table import holds_dates
from minrisk.predictor.design.design import Design, Oversampling, Reason, RowGroups, TimeOrder
from minrisk.predictor.design.entity_columns import (
    SharedValue,
    choose_entity,
    is_named_entity,
    shared_value,
)
from minrisk.predictor.design.exact_copies import find_copies, oversampled_classes
from minrisk.predictor.design.near_copies import find_near_copies
from minrisk.predictor.design.row_keys import RowKey, SameRegion, SameValue
from minrisk.predictor.design.row_samples import RowSample, Samples
from minrisk.predictor.design.time_drift import (
    TimeColumn,
    drift_p_value,
    drift_sample,
    time_columns,
)

# This many columns are tried as an entity's ID, which bounds the time. One that is named for an
# entity is always tried.
_MOST_COLUMNS = 200
# If a larger share of the rows lacks an ID, near copies are looked for too.
_MOST_GAPS = 0.02
# The significance level of the test for drift: the chance of testing by time where nothing drifts.
_DRIFT_LEVEL = 0.016
# A promise allows for drift that is too weak to be sure of. Bonferroni's correction multiplies the
# least p-value by the number of tests, so under 1 it is less than chance would typically give.
_WEAK_DRIFT_LEVEL = 1.0

# What a date has and a number has not: a separator after a digit, two dots, or a letter but "e".
_SIGN_OF_A_DATE = r"\d[-/: ]\w|\d\.\d+\.\d|[A-DF-Za-df-z]"


def find_design(samples: Samples, declared: Design, reserved: Collection[str]) -> Design:
    """Return the declared design, completed by what the rows show.

    The `reserved` columns already have a role, such as the weight.
    """
    if not samples.random.features:
        return declared
    design = _with_groups_found(samples, declared, reserved)
    design = _with_drift_found(samples.random, design)
    return replace(design, copies_span_times=_copies_span_times(samples.random, design))


def _copies_span_times(sample: RowSample, design: Design) -> bool:
    """Return whether copies were found, and the time was not among the columns compared."""
    if design.time is None or design.together is None or design.together.reason != "copies":
        return False
    return design.time.column not in map(sample.name_of, sample.features)


def _kinds_by_name(sample: RowSample) -> dict[str, str]:
    """Return each column's kind by its name."""
    return {sample.name_of(j): kind for j, kind in enumerate(sample.kinds)}


def with_groups_of_table(
    every_row: RowSample, design: Design, reserved: Collection[str] = ()
) -> Design:
    """Return the design with the groups of a table that is wholly in memory. Time plays no part."""
    if not every_row.features:
        return design
    return _with_groups_found(Samples(every_row, every_row.table.n_rows), design, reserved)


def _with_groups_found(samples: Samples, design: Design, reserved: Collection[str]) -> Design:
    """Return the design with the rows that belong together, by the surest reason for that.

    In order, those are: the user's own column, a column that is named for an entity, a name or code
    whose rows share their label, near copies, any other such value, and exact copies.
    """
    random = samples.random
    if copies := find_copies(samples):
        design = replace(design, oversampling=_oversampling(copies.key, copies.sample))
    if design.together:
        return design
    every = columns_by_name(random.table, tuple(range(len(random.kinds))))
    columns = [j for j in every if random.name_of(j) not in reserved]
    # Copies repeat every value, which would make each column look like an entity's.
    distinct = _without_copies(samples)
    named = _named_entity(distinct if design.oversampling else samples, columns)
    if named is not None:
        together = _by_column("entity", named, random)
        # Rows without an ID may be those of entities that have one elsewhere.
        has_gaps = np.mean(value_codes(random.table.column(named)) < 0) > _MOST_GAPS
        if has_gaps and (near := find_near_copies(distinct.random)):
            together = replace(together, key=near.key)
        return replace(design, together=together)
    shared = _best_shared_value(distinct, columns[:_MOST_COLUMNS])
    # A name is the surest key. So is any shared value where only a sample shows the near copies.
    if shared and (shared.is_name or random.sampling_fraction < 1):
        return replace(design, together=_by_column("shared value", shared.column, random))
    if near := find_near_copies(distinct.random):
        names = tuple(map(random.name_of, sorted(near.columns)))
        if not design.oversampling and not isinstance(near.key, SameRegion):
            design = replace(design, oversampling=_oversampling(near.key, near.sample))
        return replace(design, together=RowGroups("near copies", names, near.key))
    if shared:
        return replace(design, together=_by_column("shared value", shared.column, random))
    if copies:
        return replace(design, together=RowGroups("copies", (), copies.key))
    return design


def _by_column(reason: Reason, column: int, sample: RowSample) -> RowGroups:
    """Return the groups of the rows that have the same value in the column."""
    return RowGroups(reason, (sample.name_of(column),), SameValue(column, sample.features))


def _named_entity(samples: Samples, columns: list[int]) -> int | None:
    """Return the best of the columns that are named for an entity, if there is one."""
    candidates = _each_with_its_samples(samples, columns)
    named = {j: sample for j, sample in candidates if is_named_entity(sample, j)}
    return choose_entity(named) if named else None


def _oversampling(key: RowKey, sample: RowSample) -> Oversampling | None:
    """Return the oversampling that the copies with this key show, if any."""
    if sample.labels.given_weights is not None:  # a survey's weights say what each row stands for
        return None
    classes = oversampled_classes(key(sample.table, 0), sample.labels)
    return Oversampling(key, classes) if classes else None


def _without_copies(samples: Samples) -> Samples:
    """Return the samples with only the first row of each set of exact copies."""
    whole = {column: each.without_copies() for column, each in samples.whole_values.items()}
    return Samples(samples.random.without_copies(), samples.n_rows, whole)


def _each_with_its_samples(samples: Samples, columns: list[int]) -> Iterator[tuple[int, RowSample]]:
    """Yield each column with the random sample, and again with any sample of its whole values."""
    for column in columns:
        yield column, samples.random
        if column in samples.whole_values:
            yield column, samples.whole_values[column]


def _best_shared_value(samples: Samples, columns: list[int]) -> SharedValue | None:
    """Return the column whose equal values look most like one entity's, if any does."""
    candidates = list(_each_with_its_samples(samples, columns))
    findings = map_in_order(lambda each: shared_value(each[1], each[0]), candidates)
    return max(filter(None, findings), default=None)


def _with_drift_found(sample: RowSample, design: Design) -> Design:
    """Return the design with the time by which the rows change, if there is one."""
    sample = drift_sample(sample)
    if design.time is None and not time_columns(sample):
        return design
    kinds = _kinds_by_name(sample)
    # Later rows have new IDs, whether or not anything drifts.
    if design.group_column in kinds and not holds_dates(sample.table.named(design.group_column)):
        kinds[design.group_column] = IGNORE
    labels = design.marked(sample.table, sample.labels)
    sample = RowSample(sample.table, labels, tuple(kinds.values()))
    if design.time:
        assert labels.times is not None
        position = list(kinds).index(design.time.column)
        column = TimeColumn(position, design.time.dated, may_be_a_cause=False)
        drifts = drift_p_value(sample, labels.times, column) < _DRIFT_LEVEL
        return replace(design, time=replace(design.time, drifts=drifts))
    candidates = time_columns(sample)
    for each in candidates:
        times = times_in(sample.table.column(each.column))
        p_value = drift_p_value(sample, times, each) * len(candidates)
        time = TimeOrder(sample.name_of(each.column), each.dated, declared=False, drifts=True)
        if p_value < _DRIFT_LEVEL:
            return replace(design, time=time, weak_drift_column=None)
        drifts_weakly = p_value < _WEAK_DRIFT_LEVEL and not each.may_be_a_cause
        if drifts_weakly and design.weak_drift_column is None:
            design = replace(design, weak_drift_column=time.column)
    return design


@dataclass(frozen=True, eq=False)
class Declared:
    """The design that the user declared, and the kinds by which the table must then be read."""

    design: Design
    kinds: dict[str, str]

    @classmethod
    def of(
        cls,
        cells: Cells,
        relations: Relations,
        kinds: Mapping[str, str],
        horizon: LabelHorizon | None,
    ) -> "Declared":
        """Return what the user declared. Only the first cells of the time column are read."""
        kinds = relations.with_kinds(kinds)
        together = RowGroups("declared", (relations.group,)) if relations.group else None
        if relations.time is None:
            return cls(Design(together), kinds)
        written = next(cells.chunks())[relations.time].cast(str, strict=False).str.strip_chars()
        days = first_days(written)
        if (days != written).any():  # each later month would be an unseen level
            kinds = {relations.time: IGNORE, **kinds}
        dated = days.str.contains(_SIGN_OF_A_DATE).any()
        if horizon:
            numbers = days.cast(float, strict=False).to_numpy()
            horizon = horizon.for_column(relations.time, numbers, dated=dated)
        time = TimeOrder(relations.time, dated, declared=True, horizon=horizon)
        return cls(Design(together, time), kinds)


def with_time_for(horizon: LabelHorizon | None, design: Design, sample: RowSample) -> Design:
    """Return the design with the time that a horizon needs.

    Where the table has just one column of times, the user need not name it.
    """
    if horizon is None or design.time:
        return design
    found = time_columns(sample)
    if len(found) != 1:
        raise refusal("{--horizon} needs the column that holds each row's time. Give {--time}.")
    name = sample.name_of(found[0].column)
    dated = found[0].dated
    horizon = horizon.for_column(name, times_in(sample.table.named(name)), dated=dated)
    return replace(design, time=TimeOrder(name, dated, declared=False, horizon=horizon))
