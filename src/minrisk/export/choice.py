"""A model's rule as a program's decision."""

import math
from functools import reduce
from operator import mul

from minrisk.decisions.costs import products_of
from minrisk.decisions.prices import priced_choices
from minrisk.export.inputs import number_of
from minrisk.export.program import Arithmetic, Value
from minrisk.storage.model_file import Saved
from minrisk.tables.labels import Label


def choice(program: Arithmetic, saved: Saved, p: list[Value]) -> tuple[tuple[Label, ...], Value]:
    """The choices, and each row's position among them. It is a gap where a risk is."""
    choices, risks = saved.model.classes, [each * -1 for each in p]
    if cutoff := saved.cutoff:
        position = choices.index(cutoff.positive)
        # Under or over all the others, which lie between -1 and 0.
        risks[position] = (p[position] >= cutoff.threshold).then(-2, 1)
    elif costs := saved.costs:
        choices, table = priced_choices(costs, choices)
        amounts = {name: number_of(program, saved, own) for name, own in saved.amounts.items()}
        risks = [
            program.apply(
                "sum",
                *(
                    reduce(mul, map(amounts.__getitem__, product), chance * factor)
                    for chance, amount in zip(p, by_class)
                    for product, factor in products_of(amount).items()
                ),
            )
            for by_class in zip(*table)
        ]
    risks = [each.named("risk") for each in risks]
    least = program.apply("least", *risks).named("least risk")
    first = program.apply(
        "least", *((each <= least).then(k, len(risks)) for k, each in enumerate(risks))
    )
    return choices, program.apply("sum", *risks, *p).through("is_gap").then(math.nan, first).named(
        "choice"
    )
