import numpy as np

from minrisk.data.tables.frames import as_table
from minrisk.data.tables.labels import as_labels
from minrisk.data.tables.sample import draw_sample
from tests.support import assert_close


def test_a_capped_sample_keeps_rare_classes_and_totals_and_ignores_order():
    X, y = np.arange(20_000.0)[:, None], np.arange(20_000) < 20
    ours, backwards = (
        draw_sample(as_table(X[::step]), as_labels(y[::step]), (0,), most=500) for step in (1, -1)
    )
    assert np.bincount(ours.labels.codes).tolist() == [480, 20]
    assert_close(np.bincount(ours.labels.codes, ours.sampling_weights), [19_980, 20])
    assert_close(ours.table.cells, backwards.table.cells, 0)
