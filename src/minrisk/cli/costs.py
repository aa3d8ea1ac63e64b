"""Costs from flags and from a file."""

from typing import TYPE_CHECKING, Any

from minrisk.base.errors import MinriskError
from minrisk.cli.options import FILE, flag, together

if TYPE_CHECKING:
    from minrisk.predictor.choices import GivenCosts

cost_options = together(
    flag(
        "--cost TRUE ACTION AMOUNT",
        "What ACTION costs when the class is TRUE: a number, a column, or a sum of products such "
        "as '0.6*amount + 40'. Other errors cost 1.",
        (str, str, str),
        name="amounts",
        multiple=True,
    ),
    flag(
        "--costs",
        "A cost matrix: a row for each true class, named in the first column, and a column "
        "for each action.",
        FILE,
        name="costs_file",
    ),
    flag(
        "--reject-cost AMOUNT",
        "The cost of handing a row to a person. Riskier rows are left 'undecided'.",
    ),
)


def costs_from(flags: dict[str, Any]) -> "GivenCosts":
    """The costs that were given. It takes their three options out of `flags`."""
    from minrisk.predictor.choices import GivenCosts

    cells, path, reject = (flags.pop(name) for name in ("amounts", "costs_file", "reject_cost"))
    if path and cells:
        raise MinriskError("Both --cost and --costs are given. Put all costs in one of them.")
    return GivenCosts(tuple(cells), path, reject)
