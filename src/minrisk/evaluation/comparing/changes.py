"""Count the rows on which a rival decides otherwise than the first model, and find where."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from minrisk.base.arrays import Flags, Floats, ratio
from minrisk.data.tables.table import Strings
from minrisk.evaluation.metrics.confusion import int_if_whole

# Of the columns that were searched, these limit how many are named, and the segments of each.
_MOST_COLUMNS = 2
_MOST_SEGMENTS = 3
# The chance of naming any column where the changes fall on the rows at random.
_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Changes:
    """How a rival's decisions differ from the first model's, on all rows or in one `segment`.

    Attributes:
        rows: The weight of the rows.
        changed: The weight of those that the two decide differently.
        better: The weight of those on which the rival's decision is right, or with costs, cheaper.
        worse: The weight of those on which the first model's is.
        excess: What the rival's decisions cost in all, minus the first model's. Without costs, an
            error costs 1.
        column: The column that the segment is of, if its name is known.
    """

    segment: str | None
    rows: float
    changed: float
    better: float
    worse: float
    excess: float
    column: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class PairedDecisions:
    """The decisions of a rival and of the first model. All arrays have the shape [rows].

    Attributes:
        excess: What the rival's decision loses on each row, minus what the first model's does.
    """

    is_changed: Flags
    excess: Floats
    weights: Floats

    def overall(self) -> Changes:
        """Return the changes on all rows."""
        return self._within(np.ones(len(self.weights), bool), segment=None, column=None)

    def by_segment(self, segments: Strings, column: str | None) -> list[Changes]:
        """Return the changes in each segment, those with the largest share of changes first."""
        changes = [
            self._within(segments.codes == code, segment=name, column=column)
            for code, name in enumerate(segments.levels)
        ]
        return sorted(changes, key=lambda each: -float(ratio(each.changed, each.rows)))

    def where_concentrated(self, columns: Mapping[str, Strings]) -> list[Changes]:
        """Return the few segments in which the changes gather, of the columns that show it best.

        A column counts only if its segments differ by more than chance, allowing for the search.
        """
        if not columns or self.is_changed.all() or not self.is_changed.any():
            return []
        least_z = NormalDist().inv_cdf(1 - _SIGNIFICANCE_LEVEL / len(columns))
        z_scores = {name: self._concentration(segments) for name, segments in columns.items()}
        clear = [name for name, z in z_scores.items() if z > least_z]
        overall = self.overall()
        usual_share = overall.changed / overall.rows
        found = []
        for name in sorted(clear, key=lambda name: -z_scores[name])[:_MOST_COLUMNS]:
            highest, *others = self.by_segment(columns[name], name)[:_MOST_SEGMENTS]
            halfway = (usual_share + highest.changed / highest.rows) / 2
            found += [highest, *(each for each in others if each.changed > halfway * each.rows)]
        return found

    def _concentration(self, segments: Strings) -> float:
        """Return Pearson's chi-square of the changes by segment, as Wilson and Hilferty's z."""
        is_row = self.weights > 0  # A sample also has entries for the labels that a row lacks.
        codes = segments.codes[is_row]
        is_changed = self.is_changed[is_row]
        sizes = np.bincount(codes)
        degrees = np.count_nonzero(sizes) - 1
        if not degrees:
            return -math.inf
        share = is_changed.mean()
        deviations = np.bincount(codes, is_changed) - share * sizes
        chi_square = ratio(deviations**2, share * (1 - share) * sizes).sum()
        variance = 2 / (9 * degrees)
        return float(np.cbrt(chi_square / degrees) - 1 + variance) / math.sqrt(variance)

    def _within(self, is_inside: Flags, *, segment: str | None, column: str | None) -> Changes:
        """Return the changes among these rows."""

        def weight(rows: Flags) -> float:
            return int_if_whole(round(float(self.weights @ rows), 6))

        return Changes(
            segment=segment,
            rows=weight(is_inside),
            changed=weight(is_inside & self.is_changed),
            better=weight(is_inside & (self.excess < 0)),
            worse=weight(is_inside & (self.excess > 0)),
            excess=float(self.weights @ np.where(is_inside, self.excess, 0.0)),
            column=column,
        )
