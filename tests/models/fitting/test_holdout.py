"""A table and a stream are split by the same rules, and tested by the same function."""

from dataclasses import dataclass, replace
from operator import add

import numpy as np
import pytest

from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import as_labels
from minrisk.data.tables.stream import LocalFold, Stream
from minrisk.models.fitting.fit import InMemory
from minrisk.models.fitting.holdout import TableSplit, fit_and_test
from minrisk.models.fitting.splits import Holdout
from minrisk.models.fitting.stream_split import StreamSplit

ROWS = np.arange(900)
GROUPS, TIMES = (ROWS // 9).astype(np.uint64), (ROWS % 9).astype(float)
TABLE = as_table(ROWS[:, None] * 1.0)  # each row's only cell is its number
LABELS = as_labels(np.random.default_rng(0).random(900) < 0.4)


@dataclass
class Memoriser:
    """Knows the numbers of the rows that it has learnt."""

    learnt: list

    def probabilities(self, table):
        """The first column says whether the row was learnt, and the second which row it is."""
        numbers = table.column(0)
        return np.column_stack([np.isin(numbers, self.learnt), numbers])


class MemorisingLearner:
    def fit(self, rows, classes):
        return Memoriser(rows.fold(lambda _, table, __: table.column(0).astype(int).tolist(), add))


def table_split(labels, holdout):
    return TableSplit(TABLE, labels, holdout)


def stream_split(labels, holdout):
    starts = np.arange(0, 900, 70)
    parts = [ROWS[start : start + 70] for start in starts]
    stream = Stream(parts, lambda rows, _: (TABLE[rows], labels[rows]), LocalFold(900), starts)
    return StreamSplit(stream, InMemory(TABLE, labels), 900, holdout, is_large=False)


@pytest.fixture(params=[table_split, stream_split])
def split(request):
    return request.param


@pytest.mark.parametrize(("by_group", "by_time"), [(True, False), (False, True), (True, True)])
def test_no_group_or_later_row_is_on_both_sides(split, by_group, by_time):
    labels = replace(LABELS, groups=GROUPS if by_group else None, times=TIMES if by_time else None)
    holdout = Holdout(
        never_learn_test_rows=True, later_share=1 / 3 if by_time else None, new_groups=by_group
    )
    result = fit_and_test(split(labels, holdout), MemorisingLearner(), lambda: None)
    learnt, tested = result.model.learnt, result.posterior[:, 1].astype(int)
    assert len(learnt) == result.fitted_rows
    assert not by_group or not np.isin(GROUPS[learnt], GROUPS[tested]).any()
    assert not by_time or TIMES[learnt].max() < TIMES[tested].min() == 6


def test_each_test_row_is_scored_unseen_and_the_final_model_has_all_rows(split):
    fits = []
    divided = split(LABELS, Holdout())
    result = fit_and_test(divided, MemorisingLearner(), lambda: fits.append(1))
    was_learnt, tested = result.posterior.T.astype(int)
    assert not was_learnt.any()
    assert len(set(tested)) == len(tested) > 140
    assert (result.truth.codes == LABELS.codes[tested]).all()
    assert sorted(result.model.learnt) == ROWS.tolist()
    assert len(fits) == divided.n_fits
