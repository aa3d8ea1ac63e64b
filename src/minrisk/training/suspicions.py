"""Signs that a test on shuffled rows flatters a model: repeated entities, and decay over time."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from minrisk.arrays import Floats
from minrisk.evaluation.ranking import area_under_curve
from minrisk.models.plan import Plan
from minrisk.models.recounting import cross_counted, recounted
from minrisk.notices import Notice
from minrisk.reading.identifiers import is_named_id
from minrisk.reading.kinds import IGNORE
from minrisk.reading.relations import Relations, first_days
from minrisk.reading.values.dates import read_days
from minrisk.tables.columns import as_strings
from minrisk.tables.entities import FEWEST_ENTITIES, find_entities
from minrisk.tables.labels import Labels
from minrisk.tables.table import Strings, Table
from minrisk.training.splits import first_later_time
from minrisk.weighted.learning.corrections import without_corrections

_MOST_ROWS, _MOST_CELLS = 100_000, 4_000_000  # looked at
_ENTITY = re.compile(
    r"(?i)(?:customer|client|patient|subject|user|account|member|person|participant|respondent|"
    r"household|device|employee|student|kunden?)[\W_]?(?:id|no|nr|number|nummer|code|key|name)?"
)
_TIME = re.compile(r"(?i)(?:.*[\W_])?(?:date|year|month|quarter|week|timestamp)")
_MOST_TIMES = 3  # columns that are tried
# Set by simulation (benchmarks/groups.py): the fall in AUC from which a test counts as flattering,
_ENTITY_GAP, _TIME_GAP = 0.01, 0.02
_LOUD_AGREEMENT = 0.15  # and the agreement of a name's labels that makes intervals too narrow.
_REPEATING = 1.25  # rows for each value
_MOST_CLASSES = 10  # the largest, whose AUCs are averaged


def suspicions(
    table: Table, labels: Labels, plan: Plan, relations: Relations, dates: Collection[str]
) -> Iterator[Notice]:
    """What the user has not declared. Each is checked by counting anew under the plan."""
    plan = without_corrections(plan)
    most = min(_MOST_ROWS, _MOST_CELLS // (table.n_columns + labels.n_classes))
    rows = np.random.default_rng(0).permutation(table.n_rows)[:most]
    table, labels = table[rows], labels[rows]
    if np.count_nonzero(np.bincount(labels.codes) >= FEWEST_ENTITIES) < 2:
        return
    shuffled = cache(lambda: cross_counted(plan, table, labels))
    columns = [
        j for j in range(table.n_columns) if plan.name_of(j) not in relations.columns.values()
    ]
    if relations.group is None:
        yield from islice(_entities(plan, table, labels, columns, shuffled), 1)
    if relations.time is None:
        timed = [j for j in columns if plan.name_of(j) in dates or _TIME.fullmatch(plan.name_of(j))]
        found = (_decay(plan, table, labels, j, shuffled) for j in timed[:_MOST_TIMES])
        yield from islice(filter(None, found), 1)


def _entities(
    plan: Plan, table: Table, labels: Labels, columns: list[int], shuffled: Callable[[], Floats]
) -> Iterator[Notice]:
    for column in columns:
        name, cells = plan.name_of(column), table.column(column)
        if _ENTITY.fullmatch(name) or (is_named_id(name) and plan.kinds[column] == IGNORE):
            sizes = np.bincount(as_strings(cells).codes + 1)[1:]
            if FEWEST_ENTITIES <= np.count_nonzero(sizes) <= sizes.sum() / _REPEATING:
                yield Notice("repeated-entity", name)
    plain = tuple(j for j in columns if plan.kinds[j] not in ("text", "multinomial"))
    for found in find_entities(table, labels, plain):
        names = [plan.name_of(j) for j in found.columns]
        apart = cross_counted(plan, table, replace(labels, groups=found.groups))
        gap = _auc(labels, shuffled()) - _auc(labels, apart)
        is_name = found.is_name(table)
        is_loud = is_name and found.agreement > _LOUD_AGREEMENT and gap > 0
        if gap > _ENTITY_GAP or found.exact or is_loud:
            yield Notice("repeated-entity", *names) if is_name else Notice("near-copies", *names)


def _decay(
    plan: Plan, table: Table, labels: Labels, column: int, shuffled: Callable[[], Floats]
) -> Notice | None:
    times = table.column(column)
    if plan.kinds[column] == IGNORE:
        return None
    if isinstance(times, Strings):  # months, perhaps
        days = read_days(first_days(pl.Series(times.levels, dtype=pl.String))).days
        times = np.append(days.cast(pl.Float64).to_numpy(), np.nan)[times.codes]
    if len(np.unique(known := times[np.isfinite(times)])) < 2:
        return None
    later = np.flatnonzero(is_later := times >= first_later_time(known))
    truth = labels[later]
    if (rarer := int(np.sort(np.bincount(truth.codes, minlength=2))[-2])) < FEWEST_ENTITIES:
        return None
    forward = _auc(truth, recounted(plan, table, labels, (~is_later).astype(int), 1)[later])
    mixed = _auc(truth, shuffled()[later])
    # 0.5 / sqrt(rows) is about two standard errors of the difference.
    if mixed - forward < _TIME_GAP + 0.5 / np.sqrt(rarer):
        return None
    return Notice("later-rows-worse", plan.name_of(column), forward=forward, shuffled=mixed)


def _auc(labels: Labels, posterior: Floats) -> float:
    sizes = np.bincount(labels.codes)
    largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_CLASSES)]
    return float(np.mean([area_under_curve(posterior[:, c], labels.codes == c) for c in largest]))
