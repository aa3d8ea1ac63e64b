"""Read and score the rows that `monitor` checks. Of a long table, they are a random sample."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.base.notices import Notice, NoticeTally, Notify
from minrisk.data.reading.cells import detached, joined
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.relations import Carried, read_partial_groups, read_times, read_weights
from minrisk.data.reading.targets import plain_floats, read_known_labels
from minrisk.data.reading.values.dates import is_dated
from minrisk.data.tables.frames import as_column
from minrisk.data.tables.joining import joined_tables
from minrisk.data.tables.levels import spelling_matcher
from minrisk.data.tables.table import Table
from minrisk.decisions.costs import row_amounts
from minrisk.predictor.listener import Listener
from minrisk.predictor.predicting.scoring import open_rows
from minrisk.predictor.predictor import Predictor

# To bound the memory, a table with more rows or cells is judged by a random share of its rows.
_MOST_ROWS = 200_000
_MOST_CELLS = 4_000_000
# However wide the table is, that share has about this many rows.
_FEWEST_ROWS = 5000


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckedRows:
    """The rows that are checked.

    Attributes:
        table: The model's columns.
        amounts: The columns that the costs use, by the costs' names for them.
        posterior: The model's probabilities, [rows, classes].
        truth: The labels, with None for a row whose outcome is still open.
        times: Numbers, or days since 1970.
        groups: A key that the rows of one group share.
    """

    table: Table
    amounts: dict[str, Floats]
    posterior: Floats
    truth: Array | None
    times: Floats | None
    weights: Floats
    groups: Array | None

    def __getitem__(self, positions: Integers) -> "CheckedRows":
        return CheckedRows(
            table=self.table[positions],
            amounts={name: values[positions] for name, values in self.amounts.items()},
            posterior=self.posterior[positions],
            truth=None if self.truth is None else self.truth[positions],
            times=None if self.times is None else self.times[positions],
            weights=self.weights[positions],
            groups=None if self.groups is None else self.groups[positions],
        )

    def labelled(self) -> Integers:
        """Return the positions of the rows that have a label."""
        if self.truth is None:
            return np.zeros(0, np.int64)
        return np.flatnonzero(np.not_equal(self.truth, np.array(None)))


@dataclass(frozen=True, eq=False, kw_only=True)
class DrawnRows:
    """The `rows` that were drawn from the `total_rows` of the data that is called `source`."""

    rows: CheckedRows
    total_rows: int
    source: str
    times_are_dates: bool


def read_checked_rows(
    predictor: Predictor, data: object, dialect: Dialect, listener: Listener, time: str | None
) -> DrawnRows:
    """Read the data in one pass, keep a random share of a long table, and score those rows."""
    model = predictor.model
    cells, wanted, _ = open_rows(predictor, data, dialect, listener.notify, every_row=False)
    find = spelling_matcher({name: name for name in cells.columns})

    def related(name: str | None) -> str | None:
        """Return the data's name for training's column of weights or groups, if it has that."""
        found = find(name) if name else None
        if name and not found:
            listener.notify(Notice("no-relation", name))
        return found

    target = find(predictor.target) if predictor.target else None
    weight = related(predictor.reading.weight if predictor.reading else None)
    group = related(predictor.group_column)
    if time is not None:
        time = cells.find(time, "to take as the time")
    extra_names = list(dict.fromkeys(name for name in (target, time, weight, group) if name))
    amount_names = Carried(row_amounts(predictor.costs)).found_in(cells, None).amounts

    width = len(cells.columns) + len(model.classes)
    sample_size = max(min(_MOST_ROWS, _MOST_CELLS // width), _FEWEST_ROWS)
    random = np.random.default_rng(0)
    notices = NoticeTally()
    reader = replace(cells.reader, notify=notices.add)
    parts: list[Table] = []  # Each has the model's columns, and then the amounts.
    extra_parts: list[pl.DataFrame] = []
    total_rows = 0
    with listener.progress("Reading", len(cells.parts)) as advance:
        for chunk in cells.chunks(text={*wanted.text, *extra_names}):
            positions = np.flatnonzero(random.random(chunk.height) * cells.rows < sample_size)
            drawn = chunk[positions]
            features = wanted.table_of(drawn, reader)
            columns = [features.column(j) for j in range(features.n_columns)]
            for name in amount_names.values():
                columns.append(as_column(plain_floats(drawn[name], reader)))
            parts.append(Table(columns, len(positions)))
            extra_parts.append(detached(pl.DataFrame([drawn[name] for name in extra_names])))
            total_rows += chunk.height
            advance()
    for notice in notices:
        listener.notify(notice)

    whole = joined_tables(parts)
    extras = joined(extra_parts)
    n_features = len(wanted.names)
    table = Table([whole.column(j) for j in range(n_features)], whole.n_rows, wanted.names)
    amounts = {
        name: _filled_amounts(np.asarray(whole.column(j)), name, listener.notify)
        for j, name in enumerate(amount_names, n_features)
    }
    times = read_times(extras[time], cells.reader) if time else None
    rows = CheckedRows(
        table=table,
        amounts=amounts,
        truth=read_known_labels(extras[target], cells.reader, model.classes) if target else None,
        times=None if times is None else np.asarray(as_column(times), np.float64),
        weights=read_weights(extras[weight], cells.reader) if weight else np.ones(table.n_rows),
        groups=read_partial_groups(extras[group], cells.reader) if group else None,
        posterior=model.probabilities(table),
    )
    return DrawnRows(
        rows=rows,
        total_rows=total_rows,
        source=cells.name,
        times_are_dates=times is not None and is_dated(times),
    )


def _filled_amounts(amounts: Floats, name: str, notify: Notify) -> Floats:
    """Return the amounts with the median in each gap, which must not end the check."""
    is_known = np.isfinite(amounts)
    if is_known.all():
        return amounts
    median = float(np.median(amounts[is_known])) if is_known.any() else 0.0
    notify(Notice("filled-amounts", name, count=np.count_nonzero(~is_known), usual=median))
    return np.where(is_known, amounts, median)
