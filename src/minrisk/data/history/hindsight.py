"""Find the columns that hold hindsight: values that were written after the cut-offs.

A cut-off hides the later events. It cannot hide what they left in the earlier rows of an export, or
in a table of entities, such as a customer's lifetime value or the date of their last order.
"""

import numpy as np
import polars as pl

from minrisk.data.history.entity_table import EntityTable
from minrisk.data.history.event_log import DAY, ENTITY, EventLog
from minrisk.data.history.periods import earlier

# Fewer entities or events than this show nothing.
_FEWEST_COMPARED = 20
# A number is taken for another if their ranks correlate at least this much.
_HIGH_CORRELATION = 0.85
# A column is a trait of the entity if it has a single value in at least this share of them. It
# marks the last events if its gaps and those agree in this share of each.
_NEARLY_ALL = 0.95
# Dates hold hindsight if over this share of them follow a cut-off that knew their entity.
_LATER_DATE_SHARE = 0.01
# A table holds only the remaining entities if those that it lacks return less than this share as
# often as the others, where at least this many of them would be expected to.
_LOST_RATIO = 0.25
_FEWEST_EXPECTED_RETURNS = 15


def hindsight_in_log(log: EventLog, numbers: tuple[str, ...], cutoffs: list[int]) -> list[str]:
    """Return the log's numbers that repeat a total of the entity's, or tell of its next event."""
    events = next(log.buckets())  # It is a random sample of whole entities.
    found = []
    for name in numbers:
        others = tuple(other for other in numbers if other != name)
        values = events.group_by(ENTITY).agg(pl.col(name).drop_nulls().unique())
        is_trait = (values[name].list.len() <= 1).sum() >= _NEARLY_ALL * values.height
        trait = values.select(ENTITY, pl.col(name).list.first())
        is_total = is_trait and _follows_a_total(trait, events, others, cutoffs)
        if is_total or _tells_of_the_next_event(events, name):
            found.append(name)
    return found


def hindsight_in_table(
    table: EntityTable, log: EventLog, numbers: tuple[str, ...], cutoffs: list[int]
) -> list[str]:
    """Return the joined columns that hold a total of the log's `numbers`, or a later date."""
    events = next(log.buckets())
    found = []
    for name in table.columns.kinds:
        trait = table.values.select(ENTITY, name)
        if table.columns.holds_dates(name):
            is_hindsight = _has_later_dates(trait, events, cutoffs)
        else:
            is_number = trait[name].dtype.is_numeric()
            is_hindsight = is_number and _follows_a_total(trait, events, numbers, cutoffs)
        if is_hindsight:
            found.append(name)
    return found


def has_survivorship_bias(table: EntityTable, log: EventLog, cutoff: int, active: str) -> bool:
    """Return whether the table lacks just the entities that have no event after the cut-off."""
    day = pl.col(DAY)
    entities = (
        next(log.buckets())
        .group_by(ENTITY)
        .agg(
            is_active=day.is_between(earlier(cutoff, active), cutoff - 1).any(),
            returns=(day >= cutoff).any(),
        )
    )
    entities = entities.filter("is_active")
    is_listed = entities[ENTITY].is_in(table.values[ENTITY].implode()).to_numpy()
    returns = entities["returns"].to_numpy()
    expected = returns[is_listed].sum() / max(is_listed.sum(), 1) * np.count_nonzero(~is_listed)
    are_few = returns[~is_listed].sum() < _LOST_RATIO * expected
    return bool(are_few and expected >= _FEWEST_EXPECTED_RETURNS)


def _follows_a_total(
    trait: pl.DataFrame, events: pl.DataFrame, numbers: tuple[str, ...], cutoffs: list[int]
) -> bool:
    """Return whether each entity's value goes with a total of the whole log, future and all.

    It must go with that more closely than with the same total up to the latest cut-off.
    """
    is_past = pl.col(DAY) < cutoffs[-1]
    known = events.filter(is_past.any().over(ENTITY))
    for total in (pl.len(), pl.col(DAY).n_unique(), *(pl.col(name).sum() for name in numbers)):
        whole = known.group_by(ENTITY).agg(total.alias("whole"))
        past = known.filter(is_past).group_by(ENTITY).agg(total.alias("past"))
        values = trait.rename({trait.columns[1]: "value"})
        both = values.join(whole, on=ENTITY).join(past, on=ENTITY).drop_nulls()
        with_whole = _rank_correlation(both["value"], both["whole"])
        if with_whole > max(_HIGH_CORRELATION, _rank_correlation(both["value"], both["past"])):
            return True
    return False


def _tells_of_the_next_event(events: pl.DataFrame, name: str) -> bool:
    """Return whether a number is the time to the next event, or is empty just where none comes."""
    wait = (pl.col(DAY).shift(-1) - pl.col(DAY)).over(ENTITY)
    rows = events.select(value=pl.col(name), wait=wait)
    is_empty = rows["value"].is_null()
    n_both = (is_empty & rows["wait"].is_null()).sum()
    n_either = max(is_empty.sum(), rows["wait"].null_count(), _FEWEST_COMPARED)
    waiting = rows.drop_nulls().filter(pl.col("wait") > 0)
    is_the_wait = _rank_correlation(waiting["value"], waiting["wait"]) > _HIGH_CORRELATION
    return bool(n_both >= _NEARLY_ALL * float(n_either)) or is_the_wait


def _has_later_dates(trait: pl.DataFrame, events: pl.DataFrame, cutoffs: list[int]) -> bool:
    """Return whether some entities' dates follow the first cut-off after their first event."""
    first_events = events.group_by(ENTITY).agg(pl.col(DAY).min())
    known = first_events.filter(pl.col(DAY) < cutoffs[-1]).join(trait, on=ENTITY).drop_nulls()
    first_cutoffs = np.array(cutoffs)[np.searchsorted(cutoffs, known[DAY].to_numpy(), "right")]
    n_later = np.count_nonzero(known[trait.columns[1]].to_numpy() >= first_cutoffs)
    return bool(n_later > _LATER_DATE_SHARE * known.height)


def _rank_correlation(first: pl.Series, second: pl.Series) -> float:
    """Return Spearman's correlation, or 0 if the values are too few or do not vary."""
    if len(first) < _FEWEST_COMPARED or first.n_unique() < 2 or second.n_unique() < 2:
        return 0.0
    return float(np.corrcoef(first.rank().to_numpy(), second.rank().to_numpy())[0, 1])
