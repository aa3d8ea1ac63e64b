"""A decision rule: costs, a threshold, or None for the most probable class."""

from collections.abc import Sequence

from minrisk.arrays import Floats
from minrisk.decisions.costs import Costs
from minrisk.decisions.cutoff import Cutoff
from minrisk.decisions.decide import Decision, decide
from minrisk.tables.labels import Label

Rule = Costs | Cutoff | None


def decide_by_rule(posterior: Floats, classes: Sequence[Label], rule: Rule) -> Decision:
    if isinstance(rule, Cutoff):
        return rule.decide(posterior, classes)
    return decide(posterior, classes, rule)
