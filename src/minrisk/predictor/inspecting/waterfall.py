"""Draw one row's contributions as a waterfall, from a typical row's log-odds to its own."""

import numpy as np
from matplotlib.axes import Axes

from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notify
from minrisk.data.reading.cells import joined
from minrisk.data.reading.dialect import Dialect
from minrisk.data.tables.labels import Label
from minrisk.predictor.inspecting.contributions import contributions, default_class
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.user_frames import ROW


def waterfall_of(
    predictor: Predictor,
    row: object,
    notify: Notify,
    *,
    of: Label | None,
    against: Label | None,
    ax: Axes | None,
) -> Axes:
    """Draw the waterfall, and return its axes. `Predictor.waterfall` describes the arguments."""
    from minrisk.output.report.model_plots import draw_waterfall

    found = joined(list(contributions(predictor, row, Dialect(), notify, of, against)))
    if found.height != 1:
        raise MinriskError(f"A waterfall is of one row, and these are {found.height:,}. Pick one.")
    *parts, base = found.drop(ROW).row(0)
    title = f"Log-odds of {default_class(predictor) if of is None else of}"
    if against is not None:
        title += f" against {against}"
    return draw_waterfall(found.columns, np.array(parts), ("A typical row", base), title, ax)
