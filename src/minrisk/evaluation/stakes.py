"""How much money one more row could gain or lose, which the intervals of costs allow for."""

import numpy as np

from minrisk.arrays import Floats, ratio
from minrisk.decisions.prices import Prices


def cost_extremes(prices: Prices) -> Floats:
    """Return a low and a high cost for a row of each class, with shape [2, classes]."""
    return _extremes(prices.factors, prices.products)


def saving_extremes(prices: Prices, action: int) -> Floats:
    """Return a low and a high saving of any choice against `action`, with shape [2, classes]."""
    return _extremes(prices.factors[:, :, [action]] - prices.factors, prices.products)


def _extremes(factors: Floats, products: Floats | None) -> Floats:
    if products is None:
        table = factors[0]
        return np.array([table.min(axis=1), table.max(axis=1)])
    # Every row shows its amounts, also where its decision cost nothing. The mean weighted by size
    # is the amount of the row in which a typical unit of money lies.
    gains = _size_weighted_mean(np.maximum(products, 0))
    losses = -_size_weighted_mean(np.maximum(-products, 0))
    tables = np.einsum("sk,kca->sca", np.array([gains, losses]), factors)
    return np.array([tables.min(axis=(0, 2)), tables.max(axis=(0, 2))])


def _size_weighted_mean(amounts: Floats) -> Floats:
    columns = np.ascontiguousarray(amounts.T)  # the sums then do not depend on the memory layout
    return ratio((columns**2).sum(axis=1), columns.sum(axis=1))
