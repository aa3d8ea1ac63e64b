"""The worked calculation of one decision, as facts: each step with the numbers behind it.

Every array has one value for each class, unless it says otherwise.
"""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np

from minrisk.base.arrays import Floats
from minrisk.data.tables.labels import Label
from minrisk.decisions.rule import Rule


class Step(msgspec.Struct, frozen=True, eq=False, kw_only=True, tag_field="kind"):
    """One line of the calculation, which multiplies each class's product by a factor.

    Attributes:
        log_factors: The natural logarithm of each class's factor.
        column: The column that the line is about, if any.
        value: The row's value there, as the model read it, or one word of a text. None is a gap.
    """

    log_factors: Floats
    column: str | None = None
    value: str | None = None

    @property
    def kind(self) -> str:
        """What kind of step it is, such as "prior", "share" or "normal"."""
        return str(self.__struct_config__.tag)


class Prior(Step, frozen=True, kw_only=True, tag="prior"):
    """The prior: the classes' shares of these `counts` of training rows, or else given ones."""

    counts: Floats | None


class Share(Step, frozen=True, kw_only=True, tag="share"):
    """The likelihood ((counts + alpha) / (totals + alpha * levels)) ** times.

    The level is a `bin`, where a tree has cut a number.
    """

    counts: Floats
    totals: Floats
    alpha: float
    levels: int
    times: float = 1.0
    bin: str | None = None


class ShareGivenParent(Step, frozen=True, kw_only=True, tag="share given parent"):
    """The likelihood (counts + m * naive) / (totals + m), with m = alpha * levels.

    The rows counted are those whose column `parent` has `parent_value`, and `naive` is the share
    among all rows.
    """

    parent: str
    parent_value: str
    counts: Floats
    totals: Floats
    naive: Share


class GapsSummedOut(Step, frozen=True, kw_only=True, tag="gaps summed out"):
    """What a tree's sum over all values of the missing `parents` adds to their children's lines."""

    parents: tuple[str, ...]


class Normal(Step, frozen=True, kw_only=True, tag="normal"):
    """The density at `x` of a normal with this `mean` and standard `deviation`.

    Attributes:
        exponent: That of the Yeo-Johnson transform, if `x` is the value after one.
        given: How many columns before it the normal is conditional on.
        is_date: Whether the value is a date, which counts as its days since 1970.
    """

    x: float
    mean: Floats
    deviation: Floats
    exponent: float | None
    given: int
    is_date: bool


class Rate(Step, frozen=True, kw_only=True, tag="rate"):
    """The Poisson probability of `x`, at the rate (sums + alpha * overall) / (rows + alpha)."""

    x: float
    rate: Floats
    sums: Floats
    rows: Floats
    alpha: float
    overall: float


class SmoothedBin(Step, frozen=True, kw_only=True, tag="smoothed bin"):
    """A bin's share after smoothing by a kernel. Before, it had `counts` of the `totals`."""

    bin: str
    counts: Floats
    totals: Floats


SkipReason = Literal["gap", "unknown level", "unknown words", "alike", "redundant"]


class Skipped(Step, frozen=True, kw_only=True, tag="skipped"):
    """A column that says nothing about this row, so that its factor is 1."""

    reason: SkipReason


class TypicalRow(Step, frozen=True, kw_only=True, tag="typical row"):
    """The mean scores of typical training rows, from which Shapley values are measured."""


class ShapleyValue(Step, frozen=True, kw_only=True, tag="shapley value"):
    """A column's Shapley value. `is_unknown` marks a level that the model does not know."""

    is_unknown: bool


class BasePoints(Step, frozen=True, kw_only=True, tag="base points"):
    """A card's base `points`. The odds against its class are 2 ** ((total - even) / double)."""

    points: int
    even: float
    double: float


class Points(Step, frozen=True, kw_only=True, tag="points"):
    """The `points` of the `bin` that a value falls in."""

    bin: str
    points: int


class Calibration(Step, frozen=True, kw_only=True, tag="calibration"):
    """The step from an estimator's own probabilities, `before`, to the calibrated ones.

    Those are the softmax of offsets + slope * log(before) - damped_slope * log(1 - log(before)).
    """

    before: Floats
    after: Floats
    offsets: Floats
    slope: float
    damped_slope: float


class ExactZero(Step, frozen=True, kw_only=True, tag="exact zero"):
    """The step back to an estimator's 0, from the `stand_in` that Shapley values need for it."""

    stand_in: float


class PriorShift(Step, frozen=True, kw_only=True, tag="prior shift"):
    """The factor live / trained, by which Bayes' rule moves to another mix of the classes."""

    trained: Floats
    live: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calculation:
    """One row's decision, worked out step by step. `print` shows it.

    Attributes:
        target: The name of the column of labels, if it is known.
        classes: The classes, in the order of every array.
        steps: The lines. Each has a `kind`, a `column` and a `value` where it is about one, the
            numbers behind it, and `log_factors` [classes], whose sum is `log_products`.
        against: None if the factors are likelihoods. Else they are odds against this class.
        posterior: [classes], the probabilities that `predict` gives.
        actions: What there was to choose from.
        costs: [classes, actions], what each action costs on this row. Without costs, or under a
            threshold, every error costs 1.
        expected_costs: [actions].
        choice: The `prediction` that `predict` gives.
        rule: The costs or the threshold that made the choice, if any.
        amounts: The row's value of each column that the costs name.
        number, rows: Which row this is, from 1, and of how many.
        kept: The row's cells in the columns that were asked for, to tell whose it is.
    """

    target: str | None
    classes: tuple[Label, ...]
    steps: tuple[Step, ...]
    against: Label | None
    posterior: Floats
    actions: tuple[Label, ...]
    costs: Floats
    expected_costs: Floats
    choice: Label
    rule: Rule
    amounts: dict[str, float]
    number: int
    rows: int
    kept: dict[str, str | None]

    @property
    def log_products(self) -> Floats:
        """The logarithm [classes] of the product of all steps. Its softmax is the posterior."""
        return np.asarray(np.sum([step.log_factors for step in self.steps], axis=0))

    def to_dict(self) -> dict[str, Any]:
        """Return the calculation as `minrisk predict --show-work --json` prints it."""
        facts = {name: value for name, value in vars(self).items() if name != "rule"}
        facts["log_products"] = self.log_products
        facts["threshold"] = getattr(self.rule, "threshold", None)
        return dict(msgspec.to_builtins(facts, enc_hook=lambda array: array.tolist()))

    def __repr__(self) -> str:
        from minrisk.output.report.calculation_text import calculation_lines

        return "\n".join(calculation_lines(self))
