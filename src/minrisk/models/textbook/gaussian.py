"""Linear and quadratic discriminants: the numbers form one normal, and the rest stay naive."""

from dataclasses import dataclass

from minrisk.base.arrays import Floats
from minrisk.models.densities.factor import DrawSample, Factor
from minrisk.models.densities.gaussian import VARIANCE_FLOOR
from minrisk.models.densities.multivariate import Multivariate
from minrisk.models.textbook.naive import columns_of, plan_naive


def plan_gaussian(kinds: tuple[str, ...], sample: DrawSample, shared: bool) -> list[Factor]:
    numbers = columns_of(kinds, ["gaussian"])
    block: list[Factor] = [Multivariate(numbers, None, shared, VARIANCE_FLOOR)] if numbers else []
    return block + plan_naive(kinds, sample, without=numbers)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """log p(class) + log p(x | class) = x'Qx + l'x + k, over the Gaussian columns.

    Attributes:
        columns: The columns that make up x: names, or positions if they have none.
        quadratic: Q, [classes, d, d]. With a shared covariance it is the same for all classes.
        linear: l, [classes, d].
        constant: k, [classes].
    """

    columns: tuple[str | int, ...]
    quadratic: Floats
    linear: Floats
    constant: Floats
