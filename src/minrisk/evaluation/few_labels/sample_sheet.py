"""The columns by which a sample to label is known, and what they say once people have filled it in.

A stratum's name holds its size. So the table's figures can still be found if rows that nobody
labelled were deleted.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.base.arrays import Array, Flags, Floats, Integers, tally
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.base.notices import Notice, Notify
from minrisk.data.tables.frames import is_missing
from minrisk.data.tables.levels import folded, label_of

STRATUM = "minrisk_stratum"
WEIGHT = "minrisk_weight"
# This key in the `attrs` of a pandas frame, which its columns inherit, marks a sample.
SAMPLE_MARK = "minrisk_sample"
# The column that is added for the labels has the first of these names that the table lacks.
LABEL_COLUMN = re.compile(r"label(?:_(\d{1,9}))?")
NO_LABELS = "No row of the sample has a label yet. Fill them in from the top, and save the file."

# The stored form of a stratum: its number, the number of strata, and its rows in the table.
# A stratum of scores adds its side of the threshold.
_STRATUM_NAME = re.compile(
    r"stratum (\d{1,3}) of (\d{1,3}) with (\d{1,15}) rows"
    r"(?: (?P<side>flagged|not flagged) at (?P<threshold>-?\d+(?:\.\d+)?(?:e[+-]\d+)?)"
    r" or (?P<direction>more|less))?"
)
# A spreadsheet may round a weight to a whole number, which changes it by at most this.
_WEIGHT_ROUNDING = 0.5
# Groups are small if a row's own has at most so many rows on average.
_LARGEST_SMALL_GROUP = 2.0
_RESTORE = (
    "Restore the column from the original sheet. `sample` writes that sheet again if you give it "
    "the same options."
)


@dataclass(frozen=True, kw_only=True)
class Cut:
    """The threshold that a sample was drawn for, and whether it flags each stratum [strata]."""

    threshold: float
    lower_is_positive: bool
    is_flagged: Sequence[bool]


def stratum_names(sizes: Integers, cut: Cut | None = None) -> list[str]:
    """Return the name of each stratum, given its number of rows in the table.

    >>> stratum_names(np.array([40, 960]))
    ['stratum 1 of 2 with 40 rows', 'stratum 2 of 2 with 960 rows']
    """
    names = [f"stratum {k + 1} of {len(sizes)} with {size} rows" for k, size in enumerate(sizes)]
    if cut is None:
        return names
    rule = f"at {cut.threshold!r} or {'less' if cut.lower_is_positive else 'more'}"
    sides = ("flagged" if is_flagged else "not flagged" for is_flagged in cut.is_flagged)
    return [f"{name} {side} {rule}" for name, side in zip(names, sides)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Strata:
    """The strata of a sample's rows.

    Attributes:
        names: Each stratum's name, [strata].
        sizes: The number of the table's rows in each stratum, [strata].
        of_row: Each sampled row's stratum, [rows].
        is_labelled: Which of the sampled rows have a label, [rows].
        is_for_table: Whether the figures are those of the sampled table itself, in which a
            labelled row is certain. Otherwise they are for new rows.
        rows_per_case: How many related rows count as one independent row.
    """

    names: Sequence[str]
    sizes: Floats
    of_row: Integers
    is_labelled: Flags
    is_for_table: bool = True
    rows_per_case: float = 1.0

    @classmethod
    def of_weights(cls, weights: Floats, groups: Array | None) -> "Strata | None":
        """Return the strata of some labelled rows of a sample, which their weights tell apart.

        The rows of a group are taken to be wholly alike. Where groups are large, that would waste
        most labels, and the result is None: the rows are then better judged as a survey of groups.
        """
        rows_per_case = 1.0
        if groups is not None:
            group_sizes = np.unique(groups, return_counts=True)[1]
            rows_per_case = float(group_sizes @ group_sizes / len(groups))
        if rows_per_case > _LARGEST_SMALL_GROUP:
            return None
        distinct, of_row = np.unique(weights, return_inverse=True)
        return cls(
            names=list(map(str, distinct)),
            sizes=tally(of_row, weights, len(distinct)),
            of_row=of_row,
            is_labelled=np.ones(len(weights), bool),
            is_for_table=False,
            rows_per_case=rows_per_case,
        )

    def __getitem__(self, rows: Integers) -> "Strata":
        return replace(self, of_row=self.of_row[rows], is_labelled=self.is_labelled[rows])

    @property
    def cut(self) -> Cut | None:
        """The threshold that the sample was drawn for, if the strata's names hold one."""
        stored = [found for name in self.names if (found := _STRATUM_NAME.fullmatch(name))]
        if not stored or not all(found["side"] for found in stored):
            return None
        return Cut(
            threshold=float(stored[0]["threshold"]),
            lower_is_positive=stored[0]["direction"] == "less",
            is_flagged=[found["side"] == "flagged" for found in stored],
        )

    def cut_of(self, scores: Floats, rows: Integers | slice) -> Cut | None:
        """Return the cut, if it parts the scores of these rows as it parted those of the draw.

        A score may lie on the threshold, as it can once a spreadsheet has rounded it.
        """
        cut = self.cut
        if cut is None:
            return None
        is_above = np.array(cut.is_flagged)[self.of_row[rows]] != cut.lower_is_positive
        fits = np.where(is_above, scores >= cut.threshold, scores <= cut.threshold)
        return cut if fits.all() else None

    @property
    def n_labels(self) -> Floats:
        """The number of labelled rows in each stratum, [strata]."""
        return tally(self.of_row[self.is_labelled], None, len(self.sizes))

    @property
    def weights(self) -> Floats:
        """The number of the table's rows that each row stands for, or 0 without a label, [rows]."""
        return np.where(self.is_labelled, (self.sizes / self.n_labels)[self.of_row], 0.0)

    def labelled(self, is_labelled: Flags) -> "Strata":
        """Return the strata with labels in these rows, or refuse if any stratum has none."""
        if len(is_labelled) != len(self.of_row):
            raise MinriskError(
                f"The lengths differ: the truth has {len(is_labelled):,} rows, and the sample "
                f"{len(self.of_row):,}. Give a label for each row, or None where there is none yet."
            )
        if not is_labelled.any():
            raise MinriskError(NO_LABELS)
        result = replace(self, is_labelled=is_labelled)
        if empty := [name for name, count in zip(self.names, result.n_labels) if not count]:
            raise MinriskError(
                f"No row has a label where {STRATUM} is {listed(empty)}, so nothing is known of "
                "that part of the table. Label some of those rows, ideally the same share as in "
                "the other strata."
            )
        return result


def sample_columns(column_names: Iterable[str]) -> dict[str, str]:
    """Return our name for each of a table's columns that is one of a sample's two, in any style.

    >>> sample_columns(["weight", "Minrisk Weight"])
    {'Minrisk Weight': 'minrisk_weight'}
    """
    ours = {name.replace("_", ""): name for name in (STRATUM, WEIGHT)}
    letters = {name: re.sub(r"[\W_]", "", name).casefold() for name in column_names}
    return {name: ours[key] for name, key in letters.items() if key in ours}


def is_label_sheet(column_names: Iterable[str]) -> bool:
    """Return whether a table is a sample to label. One that has lost a column is refused."""
    missing = {STRATUM, WEIGHT}.difference(sample_columns(column_names).values())
    if len(missing) == 1:
        raise MinriskError(
            f"These rows are a sample that has lost its column {missing.pop()}, so their figures "
            f"would mislead. {_RESTORE}"
        )
    return not missing


def check_label_column(column_names: Iterable[str], used: Iterable[str], notify: Notify) -> None:
    """Tell if a sheet's truth is taken from the table's own `label`, and not from the added one."""
    numbers = {
        name: int(found[1] or 1)
        for name in column_names
        if (found := LABEL_COLUMN.fullmatch(name.casefold()))
    }
    used_labels = [name for name in used if name in numbers]
    added = max(numbers, key=numbers.__getitem__, default=None)
    if used_labels and added not in used_labels:
        notify(Notice("other-label-column", used_labels[0], added=added))


def refuse_sample(column_names: Iterable[str], source: str) -> None:
    """Refuse a sample to label, for a job that would take its rows to be typical."""
    if sample_columns(column_names):
        raise MinriskError(
            f"{source} is a sample to label, whose rows are not typical of its table, and this "
            "would not weigh them. Give it to `train`, or to `predict` and then `evaluate`."
        )


def names_in(data: Any) -> list[str]:
    """Return the column names of a frame, a mapping of columns or records, and else none."""
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = data[0]
    names = data if isinstance(data, Mapping) else getattr(data, "column_names", None)
    if names is None:
        names = getattr(data, "columns", ())
    return [name for name in names if isinstance(name, str)]


def column_of(data: Any, name: str) -> Any:
    """Return a column of a frame, a mapping of columns or records."""
    return [row.get(name) for row in data] if isinstance(data, list) else data[name]


def sample_cells(data: Any) -> tuple[Array, Floats] | None:
    """Return the strata and the weights, each [rows], or None if the data is no sample.

    The data is a frame, a mapping of columns or a list of records.
    """
    names = names_in(data)
    if not is_label_sheet(names):
        return None
    cells = {
        ours: np.asarray(column_of(data, own), object)
        for own, ours in sample_columns(names).items()
    }
    return cells[STRATUM], np.array(list(map(_as_number, cells[WEIGHT])))


def _as_number(cell: Any) -> float:
    """Return a cell as a number, or NaN if it is none."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def read_strata(cells: Array, weights: Floats, notify: Notify) -> Strata:
    """Return the strata from a sample's two columns, each [rows], or refuse damaged ones.

    The size of a stratum that someone else has named is the sum of its weights.
    """
    texts = np.array(["" if is_missing(cell) else folded(label_of(cell)) for cell in cells], str)
    _refuse_cells(texts == "", STRATUM, "is empty")
    _refuse_cells(~(np.isfinite(weights) & (weights >= 1)), WEIGHT, "is no number of 1 or more")
    names, first_rows, of_row = np.unique(texts, return_index=True, return_inverse=True)
    is_uneven = np.abs(weights - weights[first_rows][of_row]) > _WEIGHT_ROUNDING
    _refuse_cells(is_uneven, WEIGHT, "differs from that of the same stratum's first row")

    sizes = tally(of_row, weights, len(names))
    stored = [found for name in names if (found := _STRATUM_NAME.fullmatch(name))]
    if stored:
        is_ours = np.isin(texts, [found[0] for found in stored])
        _refuse_cells(~is_ours, STRATUM, "names no stratum")
        _check_all_strata(stored)
        sizes = np.array([float(found[3]) for found in stored])
        _check_row_counts(names.tolist(), sizes, of_row, weights[first_rows], notify)
    return Strata(
        names=names.tolist(), sizes=sizes, of_row=of_row, is_labelled=np.ones(len(cells), bool)
    )


def _refuse_cells(is_bad: Flags, column: str, fault: str) -> None:
    """Refuse the sample if any cell of one of its two columns is bad."""
    if is_bad.any():
        raise MinriskError(
            f"The sample's column {column} {fault} in {np.count_nonzero(is_bad):,} row(s), the "
            f"first in row {is_bad.argmax() + 1:,}. {_RESTORE}"
        )


def _check_all_strata(stored: list[re.Match[str]]) -> None:
    """Refuse the names of a sample's strata, unless there is just one for each number."""
    numbers = [int(found[1]) for found in stored]
    totals = {int(found[2]) for found in stored}
    if len(totals) > 1 or len(set(numbers)) < len(numbers):
        raise MinriskError(
            f"Column {STRATUM} holds the strata of several samples. Evaluate each on its own."
        )
    if lost := sorted(set(range(1, totals.pop() + 1)).difference(numbers)):
        raise MinriskError(
            f"The sample has no row left of stratum {listed(lost)}, so nothing is known of that "
            "part of the table. Put those rows back, and label some."
        )


def _check_row_counts(
    names: list[str], sizes: Floats, of_row: Integers, weights: Floats, notify: Notify
) -> None:
    """Refuse more rows than were drawn, and tell of fewer. `weights` has one for each stratum."""
    counts = np.bincount(of_row)
    are_whole = not (weights % 1).any()
    tolerance = _WEIGHT_ROUNDING if are_whole else _WEIGHT_ROUNDING / 10
    is_too_many = counts > np.minimum(sizes / (weights - tolerance), sizes)
    if is_too_many.any():
        raise MinriskError(
            f"{quote(names[is_too_many.argmax()])} has more rows than its {WEIGHT} allows. Delete "
            "any copies, and give each rater a column. If the weights were changed, restore them."
        )
    if (counts < sizes / (weights + tolerance)).any():
        notify(Notice("sample-rows-gone"))
