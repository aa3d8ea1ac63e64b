"""A model's rule as a program's decision."""

import math
from functools import reduce
from operator import mul

from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import products_of
from minrisk.decisions.prices import priced_choices
from minrisk.output.export.inputs import number_of
from minrisk.output.export.program import Arithmetic, Value
from minrisk.predictor.predictor import Predictor

# An engine's sums and `predict`'s differ by rounding, which stays well under this share of them.
_ROUNDING = 1e-10


def choice(
    program: Arithmetic, predictor: Predictor, p: list[Value]
) -> tuple[tuple[Label, ...], Value]:
    """Return the choices, and each row's position among them.

    The position is a gap where a risk is, and at a tie, which rounding could break either way.
    """
    choices, addends = _risk_addends(program, predictor, p)
    risks = [program.apply("sum", *own).named("risk") for own in addends]
    sizes = [program.apply("sum", *(each.through("abs") for each in own)) for own in addends]
    errors = [(size * _ROUNDING).named("rounding") for size in sizes]

    least = program.apply("least", *risks).named("least risk")
    positions = ((risk <= least).then(k, len(risks)) for k, risk in enumerate(risks))
    first = program.apply("least", *positions).named("first")

    ceilings = (risk + error for risk, error in zip(risks, errors))
    ceiling = program.apply("least", *ceilings).named("ceiling")
    rivals = (
        (risk - error >= ceiling).then(0, (first - k).through("abs"))
        for k, (risk, error) in enumerate(zip(risks, errors))
    )
    clear = (program.apply("sum", *rivals) <= 0).then(first, math.nan)
    has_gap = program.apply("sum", *risks, *p).through("is_gap")
    return choices, has_gap.then(math.nan, clear).named("choice")


def _risk_addends(
    program: Arithmetic, predictor: Predictor, p: list[Value]
) -> tuple[tuple[Label, ...], list[list[Value]]]:
    """Return the choices, and for each the values whose sum is its risk."""
    classes = predictor.model.classes
    if costs := predictor.costs:
        choices, table = priced_choices(costs, classes)
        amounts = {
            name: number_of(program, predictor, own) for name, own in predictor.amounts.items()
        }
        addends = [
            [
                reduce(mul, map(amounts.__getitem__, product), chance * factor)
                for chance, amount in zip(p, by_class)
                for product, factor in products_of(amount).items()
            ]
            for by_class in zip(*table)
        ]
        return choices, addends

    risks = [chance * -1 for chance in p]
    if cutoff := predictor.cutoff:
        position = classes.index(cutoff.positive)
        margin = cutoff.threshold * _ROUNDING
        # Under or over all the others, which lie between -1 and 0.
        unflagged = (p[position] <= cutoff.threshold - margin).then(1, math.nan)
        risks[position] = (p[position] >= cutoff.threshold + margin).then(-2, unflagged)
    return classes, [[risk] for risk in risks]
