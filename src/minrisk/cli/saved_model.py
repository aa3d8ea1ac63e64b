"""Open files for a saved model, as `predict` and `update` do."""

from collections.abc import Sequence
from pathlib import Path

from minrisk.cli.output import notice
from minrisk.errors import MinriskError
from minrisk.models.unseen import known_levels
from minrisk.storage.model_file import Saved
from minrisk.tables.cells import Cells
from minrisk.tables.files.dialect import Dialect
from minrisk.tables.planned import Wanted, open_for_model


def open_rows(
    saved: Saved, files: Sequence[Path], dialect: Dialect, *, every_row: bool
) -> tuple[Cells, Wanted, dict[str, str]]:
    plan = saved.model.plan
    if plan.names is None:
        raise MinriskError(
            "The model was fitted on columns without names, so a file's columns cannot be matched "
            "to it. Fit it on a data frame, or use it in Python."
        )
    levels = {plan.name_of(column): known for column, known in known_levels(saved.model).items()}
    wanted = Wanted(plan.names, plan.kinds, levels)
    cells, own_names = open_for_model(
        files, dialect, notice, wanted, saved.target, saved.reading, every_row=every_row
    )
    return cells, wanted, own_names
