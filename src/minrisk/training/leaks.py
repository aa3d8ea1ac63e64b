"""Columns that alone give the label away. They are often filled in after the outcome is known."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from minrisk.arrays import Floats
from minrisk.models.naive import columns_of
from minrisk.models.plan import Plan
from minrisk.notices import Notice
from minrisk.tables.labels import Labels
from minrisk.tables.sample import draw_sample
from minrisk.tables.table import Table
from minrisk.weighted.learning.columns import CodedSample, cut_numbers
from minrisk.weighted.learning.planning import measured_columns
from minrisk.weighted.terms.singles import pooled

_MOST_ROWS, _FEWEST_ROWS = 10_000, 30
# Of the errors that always choosing the most frequent class makes, a leak leaves this share.
_ERRORS_LEFT = 0.1


def leaks(table: Table, labels: Labels, plan: Plan) -> Iterator[Notice]:
    """A notice for each such column, with the share of rows that it alone gets right."""
    kinds = plan.kinds
    labels = replace(labels, given_weights=None)  # a heavy row would vouch for itself
    numbers = tuple(sorted(measured_columns(kinds) + columns_of(kinds, ["bernoulli"])))
    categories = columns_of(kinds, ["categorical"])
    if table.n_rows < _FEWEST_ROWS or not (numbers or categories):
        return
    sample = draw_sample(table, labels, tuple(sorted(numbers + categories)), _MOST_ROWS)
    coded = CodedSample.of(sample, numbers, (), categories, {})
    # The sample keeps rare classes whole, so its errors are weighted back to the table's mix.
    scale = labels.totals() / np.maximum(sample.labels.totals(), 1) / table.n_rows
    baseline = 1 - labels.totals().max() / table.n_rows
    binned = [
        pooled(counts, [bins for resolution, bins in single.binnings() if resolution < 4][-1])
        for counts, single in zip(coded.counts, cut_numbers(coded, 1.0))
    ]
    coarse = binned + coded.counts[len(binned) :]
    found: dict[int, float] = {}
    for column, *binnings in zip(coded.coding.columns, coarse, coded.counts):
        # Few rows need the coarse bins, and many classes need the fine ones.
        right = max(_share_right(counts, scale) for counts in binnings)
        if 1 - right <= _ERRORS_LEFT * baseline:
            found.setdefault(column, right)  # a date's parts are of one column
    yield from (Notice("leak", plan.name_of(j), right=right) for j, right in found.items())


def _share_right(counts: Floats, scale: Floats) -> float:
    """The accuracy of each cell's most frequent class, with each row left out of its own cell."""
    votes = counts * scale[:, None] + 1e-9 * (counts.sum(axis=1) * scale)[:, None]
    ranked = np.sort(votes, axis=0)
    rival = np.where(votes == ranked[-1], ranked[-2], ranked[-1])
    return float((counts * scale[:, None])[votes - scale[:, None] > rival].sum())
