"""The contract of a family: plan some columns, summarise them, estimate their density."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import msgspec

from minrisk.base.arrays import Floats
from minrisk.data.tables.labels import Label, Labels
from minrisk.data.tables.levels import slots_without_rare
from minrisk.data.tables.sample import Sample
from minrisk.data.tables.table import Columns, Table
from minrisk.models.marginals import Marginals
from minrisk.models.summaries.summary import Statistic
from minrisk.models.terms import Term

DrawSample = Callable[[], Sample]
"""Most families need no sample, so it is drawn only when asked for."""


@dataclass(frozen=True)
class Smoothing:
    """How counts become estimates. It can change without counting again."""

    alpha: float = 1.0
    shrinkage: float | None = None
    """The weight of a covariance's diagonal, or None to choose it by formula."""


class Density(Protocol):
    """log p(columns | class), up to a constant that is the same for all classes."""

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n]."""

    def terms(self) -> Iterable[Term]:
        """The log density as plain data."""


class Factor(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="family"):
    """The frozen plan for some columns, which are independent of the others given the class.

    The fields are the model file's format: see docs/model-file.md before changing one.
    """

    columns: Columns

    keeps_sparse: ClassVar[bool] = False

    @classmethod
    def plan(cls, columns: Columns, sample: DrawSample) -> list[Self]:
        """The factors that model these columns."""
        return [cls(columns)]

    def scaled(self, share: float) -> Self:
        """The same with that share of its evidence. Only a factor that has weights can be."""
        raise NotImplementedError

    def known_levels(self, statistic: Any) -> Iterable[tuple[int, tuple[str, ...]]]:
        """The columns of which it knows every counted level but the rare ones, with those."""
        return zip(self.columns, slots_without_rare(getattr(statistic, "levels", ()))[0])

    def listed_levels(self, column: int) -> tuple[str, ...]:
        """The levels of a column that the plan itself names."""
        return ()

    def derived_cells(self) -> int:
        """How many cells it works out for each row, beyond those that it reads."""
        return 0

    def counts_in_place(self) -> bool:
        """Whether it summarises a frame's columns one by one, so a long batch costs nothing."""
        return False

    def cells_per_class(self) -> int:
        """About the least that the statistic holds for a class, known without allocating it."""
        return len(self.columns)

    def summarise(self, batch: Table, labels: Labels) -> Statistic:
        """Count a batch, which may have no rows."""
        raise NotImplementedError

    def marginals(self, statistic: Any, total: float) -> Marginals:
        """Of its columns, over rows of this total weight."""
        raise NotImplementedError

    def density(self, statistic: Any, smoothing: Smoothing, classes: Sequence[Label]) -> Density:
        """`estimate`, and whatever the plan holds for classes by their labels."""
        return self.estimate(statistic, smoothing)

    def estimate(self, statistic: Any, smoothing: Smoothing) -> Density:
        raise NotImplementedError
