"""The costs as numbers: a cost matrix for each row, and the expected costs that follow from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError
from minrisk.data.tables.columns import LARGEST_NUMBER
from minrisk.data.tables.labels import Label, Labels
from minrisk.decisions.costs import (
    UNDECIDED,
    Costs,
    cost_columns,
    priced_choices,
)
from minrisk.decisions.formulas import (
    distinct_products,
    products_of,
)


@dataclass(frozen=True, eq=False)
class Prices:
    """The cost matrix of each row.

    Where row i is of class c, choice a costs sum_k products[i, k] * factors[k, c, a].

    Attributes:
        choices: The actions, and then rejection if that is allowed.
        factors: [products, classes, choices], the coefficients in the costs' formulas.
        products: [rows, products], the value of each product of columns. Where all rows cost the
            same, this is None and `factors` holds one matrix.
    """

    choices: tuple[Label, ...]
    factors: Floats
    products: Floats | None = None

    @classmethod
    def of(cls, costs: Costs, classes: Sequence[Label], amounts: Mapping[str, Floats]) -> "Prices":
        """Work out the costs. `amounts` has the values [rows] of each column that they name."""
        choices, table = priced_choices(costs, classes)
        if not cost_columns(costs):
            return cls(choices, np.array([table], np.float64))
        formulas = [products_of(amount) for row in table for amount in row]
        distinct = distinct_products(table)
        coefficients = [[formula.get(product, 0.0) for formula in formulas] for product in distinct]
        factors = np.reshape(coefficients, (len(distinct), len(table), len(choices)))
        ones = np.ones(len(next(iter(amounts.values()))))
        with np.errstate(over="ignore", invalid="ignore"):
            products = np.array(
                [math.prod((amounts[name] for name in names), start=ones) for names in distinct]
            )
            bounds = np.abs(factors).max(axis=(1, 2)) @ np.abs(products)
        if not bounds.max(initial=0) < LARGEST_NUMBER:
            raise MinriskError(
                f"A row's cost is over {formatting.number(LARGEST_NUMBER)}. Check its amounts."
            )
        return cls(choices, factors, products.T)

    def __getitem__(self, rows: slice | Integers) -> "Prices":
        if self.products is None:
            return self
        return replace(self, products=self.products[rows])

    def risks(self, posterior: Floats) -> Floats:
        """Return the expected costs [rows, choices] under posterior[rows, classes]."""
        if self.products is None:
            return np.asarray(posterior @ self.factors[0])
        terms = zip(self.products.T, self.factors)
        return np.asarray(sum(values[:, None] * (posterior @ matrix) for values, matrix in terms))

    def paid(self, classes: Integers | int, choices: Integers | int) -> Floats:
        """Return what each row's choice costs given its class, [rows]. Both are positions."""
        if self.products is None:
            return np.asarray(self.factors[0][classes, choices])
        terms = zip(self.products.T, self.factors)
        return np.asarray(sum(values * matrix[classes, choices] for values, matrix in terms))

    def on_all(self, truth: Labels, totals: Floats) -> Floats:
        """Return the total cost of taking one choice on all rows, [choices].

        `totals` is the weight of each class.
        """
        if self.products is None:
            return np.asarray(totals @ self.factors[0])
        sums_by_class = [
            np.bincount(truth.codes, truth.weights * values, len(totals))
            for values in self.products.T
        ]
        return np.asarray(np.einsum("kc,kca->a", sums_by_class, self.factors))

    def with_free_rejection(self) -> "Prices":
        """Return these prices with rejection as one more choice, which costs nothing."""
        factors = np.pad(self.factors, ((0, 0), (0, 0), (0, 1)))
        return Prices((*self.choices, UNDECIDED), factors, self.products)
