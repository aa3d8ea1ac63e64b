"""What every family of densities does: plan some columns, summarise them, and estimate."""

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
"""A function that draws the sample to plan on. Most families need none, and so never call it."""


@dataclass(frozen=True)
class Smoothing:
    """How counts become estimates. It can change without counting again."""

    alpha: float = 1.0
    """The pseudo-count that is added to each level's count."""
    shrinkage: float | None = None
    """The weight of a covariance's diagonal, or None to choose it by formula."""


class Density(Protocol):
    """A fitted log p(columns | class), up to a constant that is the same for all classes."""

    def add_to(self, batch: Table, scores: Floats) -> None:
        """Add the log density to scores[classes, n]."""

    def terms(self) -> Iterable[Term]:
        """Return the log density as plain data."""


class Factor(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="family"):
    """The frozen plan for some columns, which are independent of the others given the class.

    The fields are the model file's format: see docs/model-file.md before changing one.
    """

    columns: Columns

    keeps_sparse: ClassVar[bool] = False
    """Whether the family reads a sparse matrix without making it dense."""

    @classmethod
    def plan(cls, columns: Columns, sample: DrawSample) -> list[Self]:
        """Return the factors that model these columns."""
        return [cls(columns)]

    def scaled(self, share: float) -> Self:
        """Return the factor with that share of its evidence. Only one with weights has this."""
        raise NotImplementedError

    def known_levels(self, statistic: Any) -> Iterable[tuple[int, tuple[str, ...]]]:
        """Return each column whose counted levels it knows, with those that are not rare."""
        levels, _ = slots_without_rare(getattr(statistic, "levels", ()))
        return zip(self.columns, levels)

    def listed_levels(self, column: int) -> tuple[str, ...]:
        """Return the levels of a column that the plan itself names."""
        return ()

    def derived_cells(self) -> int:
        """Return how many cells it works out for each row, beyond those that it reads."""
        return 0

    def counts_in_place(self) -> bool:
        """Return whether it summarises a frame without a copy, so a long batch costs nothing."""
        return False

    def cells_per_class(self) -> int:
        """Return about the fewest cells that the statistic has for a class, without making it."""
        return len(self.columns)

    def summarise(self, batch: Table, labels: Labels) -> Statistic:
        """Return the statistic of a batch, which may have no rows."""
        raise NotImplementedError

    def marginals(self, statistic: Any, total: float) -> Marginals:
        """Return the marginal distribution of each column, over rows of this `total` weight."""
        raise NotImplementedError

    def density(self, statistic: Any, smoothing: Smoothing, classes: Sequence[Label]) -> Density:
        """Return the density of `estimate`, with whatever the plan holds for classes by label."""
        return self.estimate(statistic, smoothing)

    def estimate(self, statistic: Any, smoothing: Smoothing) -> Density:
        """Return the density that the statistic gives under this smoothing."""
        raise NotImplementedError
