"""Write a sample as a sheet with an empty column, in which a person puts the labels."""

from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

import polars as pl

from minrisk.base.files.file_kinds import Kind, column_names
from minrisk.base.notices import ignore_notice
from minrisk.data.reading.cells import open_cells
from minrisk.data.reading.dialect import Dialect
from minrisk.evaluation.few_labels.sample_sheet import LABEL_COLUMN, STRATUM, WEIGHT
from minrisk.output.export.table_file import write_file


def _is_blank_sheet(stream: BinaryIO) -> bool:
    """Return whether a file is a sample that ends as we write it, and holds no label yet."""
    *_, label, stratum, weight = column_names(stream)
    if not LABEL_COLUMN.fullmatch(label) or (stratum, weight) != (STRATUM, WEIGHT):
        return False
    rows = open_cells(Path(stream.name), Dialect(), ignore_notice).whole({label})
    return bool((rows[label].cast(pl.String).fill_null("") == "").all())


BLANK_SHEET = Kind("blank sample to label", _is_blank_sheet)


def write_label_sheet(sample: pl.DataFrame, path: Path, *, force: bool) -> str:
    """Write the sample with an empty column after the user's own, and return that column's name.

    It is `label`, or `label_2` if the table has one already.
    """
    taken = {name.casefold() for name in sample.columns}
    candidates = chain(["label"], (f"label_{number}" for number in count(2)))
    name = next(candidate for candidate in candidates if candidate not in taken)
    sheet = sample.select(
        pl.exclude(STRATUM, WEIGHT), pl.lit(None, pl.String).alias(name), STRATUM, WEIGHT
    )
    write_file([sheet], path, BLANK_SHEET, force=force)
    return name
