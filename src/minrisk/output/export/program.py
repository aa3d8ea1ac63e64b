"""What a target language must offer for a decision to be written in it, a row at a time.

`translation` computes with `Value`s as with numbers. Each operation asks the value's program, such
as that of SQL, to write the code for it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.models.terms import TreeTerm
from minrisk.output.export.cell_formats import NumberFormat, Spellings

# Stands for a cell that is neither a gap nor surely a number. `predict` refuses one so large.
UNREADABLE_NUMBER = 1e300

Operation: TypeAlias = Literal[
    "add",
    "subtract",
    "multiply",
    "divide",
    "abs",
    "at_most",
    "where",
    "is_gap",
    "exp",
    "log",
    "floor",
    "least",
    "sum",
]


@dataclass(frozen=True, eq=False)
class Value:
    """A double or a boolean for each row. A gap spreads through arithmetic, and compares as false.

    Attributes:
        program: The one that writes the code.
        code: An expression of the target language, or the name of a node.
        uses: The named values that the code reads, where the language needs to know them.
    """

    program: "Arithmetic"
    code: str
    uses: frozenset[str] = frozenset()

    def __add__(self, other: "Operand") -> "Value":
        return self if other == 0 else self.program.apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return self if other == 0 else self.program.apply("subtract", self, other)

    def __mul__(self, other: "Operand") -> "Value":
        return self if other == 1 else self.program.apply("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self if other == 1 else self.program.apply("divide", self, other)

    def __le__(self, other: "Operand") -> "Value":
        return self.program.apply("at_most", self, other)

    def __ge__(self, other: "Operand") -> "Value":
        return self.program.apply("at_most", other, self)

    def __abs__(self) -> "Value":
        return self.program.apply("abs", self)

    def exp(self) -> "Value":
        """Return e to the power of the value."""
        return self.program.apply("exp", self)

    def log(self) -> "Value":
        """Return the natural logarithm."""
        return self.program.apply("log", self)

    def floor(self) -> "Value":
        """Return the value rounded down to a whole number."""
        return self.program.apply("floor", self)

    def is_gap(self) -> "Value":
        """Return whether the value is a gap."""
        return self.program.apply("is_gap", self)

    def named(self, hint: str) -> "Value":
        """Return the same value, computed once however often it is used."""
        return self.program.named(self, hint)

    def filled(self, stand_in: float) -> "Value":
        """Return the value with `stand_in` in place of a gap."""
        value = self.named("part")
        return where(value.is_gap(), stand_in, value)

    def at_least(self, bound: float) -> "Value":
        """Return the larger of the value and the bound. A gap stays one."""
        value = self.named("part")
        return where(value <= bound, bound, value)

    def at_most(self, bound: float) -> "Value":
        """Return the smaller of the value and the bound. A gap stays one."""
        value = self.named("part")
        return where(value >= bound, bound, value)


Operand: TypeAlias = Value | float


def where(condition: Value, if_true: Operand, otherwise: Operand) -> Value:
    """Return for each row one of two operands, as `numpy.where` does."""
    return condition.program.apply("where", condition, if_true, otherwise)


class Arithmetic(Protocol):
    """The operations that lead from probabilities to a decision."""

    def apply(self, operation: Operation, *operands: Operand) -> Value:
        """Return an operation's result. A constant NaN is a gap, which "least" may skip or not."""

    def named(self, value: Value, hint: str) -> Value:
        """Return the value as one that is computed once, under a name like the hint."""

    def number(self, column: str, written: NumberFormat) -> Value:
        """Return an input's number. A cell that it cannot surely read is `UNREADABLE_NUMBER`."""


class Program(Arithmetic, Protocol):
    """The operations that any model's terms need."""

    def level(self, column: str, spellings: Spellings) -> Value:
        """Return the code of an input's level, as `spellings` defines it."""

    def count_under(self, value: Value, edges: Sequence[float]) -> Value:
        """Return how many of the ascending edges are under a value that is not a gap."""

    def entry(self, position: Value, values: Array) -> Value:
        """Return `values[position]`."""

    def find(self, key: Value, keys: Array, values: Array, otherwise: float) -> Value:
        """Return the value beside the key among the ascending `keys`, or else `otherwise`."""

    def linear(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> list[Value]:
        """Return `slopes @ inputs + constants`: a value for each row of slopes[outputs, inputs]."""

    def square_sum(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> Value:
        """Return the sum of the squares of the values that `linear` would give."""

    def trees(self, term: TreeTerm, codes: Mapping[int, Value], roots: Integers) -> Value:
        """Return the sum of the trees with these roots. `codes` has each axis that they ask for."""
