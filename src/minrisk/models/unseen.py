"""Categories in a table that a model never saw, and so skips."""

from collections.abc import Iterator

import numpy as np

from minrisk.errors import listed, quote, suggest
from minrisk.models.model import Model
from minrisk.tables.levels import UNSEEN, LevelIndex
from minrisk.tables.table import Table
from minrisk.tables.views import as_strings

_NOTABLE_SHARE = 0.1


def unseen_notices(model: Model, table: Table) -> Iterator[str]:
    """A sentence for each column where many cells are new: often a sign of another spelling."""
    for factor, statistic in zip(model.plan.factors, model.summary.statistics):
        for column, known in zip(factor.columns, getattr(statistic, "levels", ())):
            if model.plan.kinds[column] != "categorical":
                continue
            values = as_strings(table.column(column))
            is_new = LevelIndex((known,), aliases=True).slots_of((values.levels,))[1:] == UNSEEN
            counts = np.bincount(values.codes[values.codes >= 0], minlength=len(is_new))
            if (count := counts[is_new].sum()) > _NOTABLE_SHARE * counts.sum():
                new = [level for level, flagged in zip(values.levels, is_new) if flagged]
                hint = suggest(new[0], known[:1000])
                yield (
                    f"{count:,} of {counts.sum():,} values of {quote(model.plan.name_of(column))} "
                    f"did not occur in training, and are skipped: {listed(new, 3)}."
                    + (f" {hint}" if hint.startswith("Did") else "")
                )
