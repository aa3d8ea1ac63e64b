"""A decision rule: costs, a threshold, or None for the most probable class."""

from collections.abc import Mapping, Sequence

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.cutoff import Cutoff
from minrisk.decisions.decide import Weighing
from minrisk.tables.labels import Label

Rule = Costs | Cutoff | None


def weigh_by_rule(
    posterior: Floats, classes: Sequence[Label], rule: Rule, amounts: Mapping[str, Floats]
) -> Weighing:
    if isinstance(rule, Cutoff):
        return rule.weigh(posterior, classes)
    return Weighing.of(posterior, classes, as_costs(rule), amounts)
