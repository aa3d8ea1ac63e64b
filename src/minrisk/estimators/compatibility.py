"""The module paths that estimators pickled by 0.1.0 name. minrisk itself never unpickles.

A pickle imports its estimator's class before the model inside it, and so this module too. Such a
pickle gives each stored class's fields by position: add new ones at the end, with a default.
Later pickles hold a model file's bytes, and need nothing here.
"""

import sys

from minrisk.decisions import rule
from minrisk.densities import kernel_density
from minrisk.reading import rules
from minrisk.summaries import counts
from minrisk.weighted.terms import bags, blocks, categories, groups, singles, tabular

sys.modules |= {
    "minrisk.decisions.cutoff": rule,
    "minrisk.densities.kernel": kernel_density,
    "minrisk.densities.weighted.bags": bags,
    "minrisk.densities.weighted.blocks": blocks,
    "minrisk.densities.weighted.categories": categories,
    "minrisk.densities.weighted.groups": groups,
    "minrisk.densities.weighted.singles": singles,
    "minrisk.densities.weighted.tabular": tabular,
    "minrisk.tables.reading": rules,
}
vars(counts)["Counts"] = counts.SlotCounts
vars(rules)["Reading"] = rules.ReadingRules
