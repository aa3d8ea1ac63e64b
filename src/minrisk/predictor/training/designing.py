"""Settle a training run's test design from what the user declared and what the rows show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from minrisk.base.notices import Notice
from minrisk.base.wording import refusal
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.kinds import IGNORE, in_plain_words
from minrisk.data.reading.relations import Relations, first_days, times_in
from minrisk.predictor.design.design import Design, RowGroups, TimeOrder
from minrisk.predictor.design.drift import time_columns
from minrisk.predictor.design.search import find_design
from minrisk.predictor.training.training_rows import TrainingRows

_NO_NUMBER = r"\d[-/: ]\w|\d\.\d+\.\d|[A-DF-Za-df-z]"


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
        kinds = relations.with_kinds(kinds)
        together = RowGroups("declared", (relations.group,)) if relations.group else None
        if relations.time is None:
            return cls(Design(together), kinds)
        written = next(cells.chunks())[relations.time].cast(str, strict=False).str.strip_chars()
        days = first_days(written)
        if (days != written).any():  # each later month would be an unseen level
            kinds = {relations.time: IGNORE, **kinds}
        dated = days.str.contains(_NO_NUMBER).any()
        if horizon:
            numbers = days.cast(float, strict=False).to_numpy()
            horizon = horizon.for_column(relations.time, numbers, dated=dated)
        time = TimeOrder(relations.time, dated, declared=True, horizon=horizon)
        return cls(Design(together, time), kinds)


def design_of(rows: TrainingRows, declared: Design, horizon: LabelHorizon | None) -> Design:
    """Return the declared design, completed by a search of the rows."""
    if horizon and declared.time is None:
        declared = replace(declared, time=_only_time(rows, horizon))
    return find_design(rows.samples, declared, reserved=set(rows.relations.columns.values()))


def _only_time(rows: TrainingRows, horizon: LabelHorizon) -> TimeOrder:
    """A horizon needs a time. Where the table has just one, the user need not name it."""
    sample = rows.samples.random
    found = time_columns(sample)
    if len(found) != 1:
        raise refusal("{--horizon} needs the column that says when each row was. Give {--time}.")
    name = sample.name_of(found[0].column)
    times = times_in(sample.table.named(name))
    horizon = horizon.for_column(name, times, dated=found[0].dated)
    return TimeOrder(name, found[0].dated, declared=False, horizon=horizon)


def rows_by_design(rows: TrainingRows, design: Design, given: Mapping[str, str]) -> TrainingRows:
    """Return the rows as the design marks them, without the features that it leaves out."""
    reasons = design.left_out(rows.kinds, given)
    profiles = tuple(
        replace(profile, kind=IGNORE, detail=reasons[profile.name], holds=in_plain_words(IGNORE))
        if profile.name in reasons
        else profile
        for profile in rows.profiles
    )
    if all(profile.kind == IGNORE for profile in profiles):  # nothing else is there to learn from
        profiles = rows.profiles
    return replace(rows.following(design), profiles=profiles)


def findings(design: Design) -> Iterator[Notice]:
    """Yield a notice for each thing that the search found, and that the user did not declare."""
    if design.oversampling:
        yield Notice("oversampled", classes=tuple(design.oversampling.rows_per_original))
    where = "" if design.tests_new_groups else " in the model's folds and the intervals"
    match design.together:
        case RowGroups(reason="entity" | "shared value", columns=columns):
            yield Notice("repeated-entity", *columns, where=where)
        case RowGroups(reason="near copies", columns=columns):
            yield Notice("near-copies", *columns, where=where)
        case RowGroups(reason="copies") if not design.oversampling:
            yield Notice("exact-copies")
    if design.time and design.time.drifts and not design.time.declared:
        yield Notice("later-rows-worse", design.time.column)
