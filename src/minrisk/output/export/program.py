"""What a target language must offer for a decision to be written in it, a row at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from minrisk.base.arrays import Array, Floats, Integers
from minrisk.models.terms import TreeTerm
from minrisk.output.export.cell_formats import NumberFormat, Spellings

# Stands for a cell that is neither a gap nor surely a number. `predict` refuses one so large.
UNREADABLE_NUMBER = 1e300


@dataclass(frozen=True, eq=False)
class Value:
    """A double or a truth for each row. A gap spreads through arithmetic, and compares as false."""

    program: "Arithmetic"
    code: Any

    def __add__(self, other: "Operand") -> "Value":
        return self.program.apply("add", self, other) if other else self

    def __sub__(self, other: "Operand") -> "Value":
        return self.program.apply("subtract", self, other) if other else self

    def __mul__(self, other: "Operand") -> "Value":
        return self if other == 1 else self.program.apply("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self if other == 1 else self.program.apply("divide", self, other)

    def __le__(self, other: "Operand") -> "Value":
        return self.program.apply("at_most", self, other)

    def __ge__(self, other: "Operand") -> "Value":
        return self.program.apply("at_most", other, self)

    def then(self, value: "Operand", otherwise: "Operand") -> "Value":
        return self.program.apply("where", self, value, otherwise)

    def through(self, function: str) -> "Value":
        return self.program.apply(function, self)

    def named(self, hint: str) -> "Value":
        """The same, worked out once however often it is used."""
        return self.program.named(self, hint)

    def filled(self, stand_in: float) -> "Value":
        own = self.named("part")
        return own.through("is_gap").then(stand_in, own)

    def at_least(self, bound: float) -> "Value":
        own = self.named("part")
        return (own <= bound).then(bound, own)

    def at_most(self, bound: float) -> "Value":
        own = self.named("part")
        return (own >= bound).then(bound, own)


Operand: TypeAlias = Value | float


class Arithmetic(Protocol):
    """Enough to go from probabilities to a decision."""

    def apply(self, operation: str, *operands: Operand) -> Value:
        """Apply an operation, by its name.

        They are add, subtract, multiply, divide, abs, at_most, where, is_gap, exp, log, floor,
        least and sum. A constant NaN is a gap. `least` may or may not skip one.
        """

    def named(self, value: Value, hint: str) -> Value: ...

    def number(self, column: str, written: NumberFormat) -> Value:
        """Read an input. A cell that it cannot surely read is `UNREADABLE_NUMBER`."""


class Program(Arithmetic, Protocol):
    """Enough for any model's terms."""

    def level(self, column: str, spellings: Spellings) -> Value: ...

    def count_under(self, value: Value, edges: Sequence[float]) -> Value:
        """How many of the ascending edges are under a value that is no gap."""

    def entry(self, position: Value, values: Array) -> Value: ...

    def find(self, key: Value, keys: Array, values: Array, otherwise: float) -> Value:
        """The value beside the key, among ascending keys."""

    def linear(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> list[Value]:
        """A value for each row of slopes[outputs, inputs]."""

    def square_sum(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> Value:
        """Of the values that `linear` would give."""

    def trees(self, term: TreeTerm, codes: Mapping[int, Value], roots: Integers) -> Value:
        """The sum of these trees. `codes` has those of each axis that they ask for."""
