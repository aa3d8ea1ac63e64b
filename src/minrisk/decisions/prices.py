"""Costs that are worked out for some classes and rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.arrays import Floats, Integers
from minrisk.decisions.amounts import Amount, products_of
from minrisk.decisions.costs import Costs, amounts_table, cost_columns
from minrisk.errors import MinriskError
from minrisk.tables.columns import LARGEST_NUMBER
from minrisk.tables.labels import Label, Labels

UNDECIDED = "undecided"


@dataclass(frozen=True, eq=False)
class Prices:
    """Choice a costs sum_k products[i, k] * factors[k, c, a] where row i is of class c.

    The choices are the actions, and then rejection if that is allowed. Where all rows cost the
    same, there is one factor and no products.
    """

    choices: tuple[Label, ...]
    factors: Floats
    products: Floats | None = None

    @classmethod
    def of(cls, costs: Costs, classes: Sequence[Any], amounts: Mapping[str, Floats]) -> "Prices":
        """`amounts` has the values of the columns that the costs name."""
        choices, table = priced_choices(costs, classes)
        if not cost_columns(costs):
            return cls(choices, np.array([table], np.float64))
        sums = [[products_of(amount) for amount in row] for row in table]
        distinct = dict.fromkeys(product for row in sums for each in row for product in each)
        factors = np.array([[[each.get(k, 0.0) for each in row] for row in sums] for k in distinct])
        ones = np.ones(len(next(iter(amounts.values()))))
        with np.errstate(over="ignore", invalid="ignore"):
            products = np.array(
                [math.prod(map(amounts.__getitem__, k), start=ones) for k in distinct]
            )
            sizes = np.abs(factors).max(axis=(1, 2)) @ np.abs(products)
        if not sizes.max(initial=0) < LARGEST_NUMBER:
            raise MinriskError(f"A row's cost is over {LARGEST_NUMBER:g}. Check its amounts.")
        return cls(choices, factors, products.T)

    def __getitem__(self, rows: slice | Integers) -> "Prices":
        return self if self.products is None else replace(self, products=self.products[rows])

    def risks(self, posterior: Floats) -> Floats:
        """[rows, choices]: the expected costs."""
        if self.products is None:
            return np.asarray(posterior @ self.factors[0])
        return np.asarray(
            sum(p[:, None] * (posterior @ f) for p, f in zip(self.products.T, self.factors))
        )

    def paid(self, classes: Integers | int, choices: Integers | int) -> Floats:
        """[rows]: what each one's choice costs, given its class. Both are positions."""
        if self.products is None:
            return np.asarray(self.factors[0][classes, choices])
        return np.asarray(
            sum(p * f[classes, choices] for p, f in zip(self.products.T, self.factors))
        )

    def on_all(self, truth: Labels, totals: Floats) -> Floats:
        """[choices]: each one's cost on all rows. `totals` is the weight of each class."""
        if self.products is None:
            return np.asarray(totals @ self.factors[0])
        sums = [np.bincount(truth.codes, truth.weights * p, len(totals)) for p in self.products.T]
        return np.asarray(np.einsum("kc,kca->a", sums, self.factors))

    def with_free_rejection(self) -> "Prices":
        factors = np.pad(self.factors, ((0, 0), (0, 0), (0, 1)))
        return Prices((*self.choices, UNDECIDED), factors, self.products)


def priced_choices(
    costs: Costs, classes: Sequence[Any]
) -> tuple[tuple[Label, ...], list[list[Amount]]]:
    """The actions and any rejection, and the amounts as [classes, choices]."""
    choices, table = amounts_table(costs, classes)
    if costs.reject is not None:
        if UNDECIDED in choices:
            raise MinriskError(
                f"{UNDECIDED!r} marks rejected rows, but is also a class or an action. "
                "Rename that one."
            )
        choices, table = (*choices, UNDECIDED), [[*row, costs.reject] for row in table]
    return choices, table
