"""Bayes classification: from a table to the decision with the least expected cost."""

from importlib import import_module
from typing import TYPE_CHECKING

from minrisk.errors import MinriskError

if TYPE_CHECKING:
    from minrisk.decisions.costs import Costs
    from minrisk.decisions.decide import decide
    from minrisk.estimators.gaussian import GaussianBayes
    from minrisk.estimators.loading import load
    from minrisk.estimators.min_risk import MinRiskClassifier
    from minrisk.estimators.naive import NaiveBayes
    from minrisk.estimators.tree import TreeAugmentedBayes
    from minrisk.estimators.weighted import BayesClassifier
    from minrisk.estimators.yeo_johnson import YeoJohnson
    from minrisk.evaluation.compare import compare
    from minrisk.evaluation.evaluate import evaluate
    from minrisk.evaluation.thresholds import choose_threshold
    from minrisk.mail.mail_filter import MailFilter
    from minrisk.optimum.gap import gap_of_predictions, gap_to_optimum
    from minrisk.optimum.headroom import estimate_bayes_error
    from minrisk.optimum.problem import Problem
    from minrisk.tables.read_table import read_table

__version__ = "0.1.0"

__all__ = [
    "BayesClassifier",
    "Costs",
    "GaussianBayes",
    "MailFilter",
    "MinRiskClassifier",
    "MinriskError",
    "NaiveBayes",
    "Problem",
    "TreeAugmentedBayes",
    "YeoJohnson",
    "choose_threshold",
    "compare",
    "decide",
    "estimate_bayes_error",
    "evaluate",
    "gap_of_predictions",
    "gap_to_optimum",
    "load",
    "read_table",
]

# Imported on first use: scikit-learn alone takes a second to start.
_HOMES = {
    "BayesClassifier": "estimators.weighted",
    "Costs": "decisions.costs",
    "GaussianBayes": "estimators.gaussian",
    "MailFilter": "mail.mail_filter",
    "MinRiskClassifier": "estimators.min_risk",
    "NaiveBayes": "estimators.naive",
    "Problem": "optimum.problem",
    "TreeAugmentedBayes": "estimators.tree",
    "YeoJohnson": "estimators.yeo_johnson",
    "choose_threshold": "evaluation.thresholds",
    "compare": "evaluation.compare",
    "decide": "decisions.decide",
    "estimate_bayes_error": "optimum.headroom",
    "evaluate": "evaluation.evaluate",
    "gap_of_predictions": "optimum.gap",
    "gap_to_optimum": "optimum.gap",
    "load": "estimators.loading",
    "read_table": "tables.read_table",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'minrisk' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"minrisk.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
