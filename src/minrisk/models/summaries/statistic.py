"""What every mergeable statistic can do."""

from typing import Self

import msgspec
import numpy as np

from minrisk.base.arrays import Floats, Integers


class Statistic(
    msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="statistic"
):
    """Every array has the classes on its first axis, and zeros for a class with no rows.

    Each statistic has an array `counts`, which is never negative.

    The fields are the model file's format: see docs/model-file.md before changing one.
    """

    def merge(self, other: Self) -> Self:
        """The statistic of both sets of rows. Both have the same classes."""
        raise NotImplementedError

    def layout(self) -> object:
        """What the plan fixes about one class's shapes. Raises ValueError if parts disagree."""
        return [values.shape[1:] for values in self.arrays().values()]

    def tidy(self) -> Self:
        """The one form that equal rows give, however they were split."""
        return self

    def arrays(self) -> dict[str, Floats]:
        fields = msgspec.structs.asdict(self)
        return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}

    def among(self, positions: Integers, n_classes: int) -> Self:
        """The same statistic, with its classes at `positions` in a longer list."""
        widened = {}
        for name, values in self.arrays().items():
            widened[name] = np.zeros((n_classes, *values.shape[1:]))
            widened[name][positions] = values
        return msgspec.structs.replace(self, **widened)
