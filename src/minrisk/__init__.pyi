# The public names. `__init__.py` reads this file to import each on first use.

from .base.errors import MinriskError as MinriskError
from .base.notices import MinriskWarning as MinriskWarning
from .base.notices import Notice as Notice
from .data.reading.read_table import read_table as read_table
from .decisions.costs import Costs as Costs
from .decisions.decide import Decision as Decision
from .decisions.decide import decide as decide
from .estimators.loading import load as load
from .estimators.min_risk import MinRiskClassifier as MinRiskClassifier
from .estimators.textbook import GaussianBayes as GaussianBayes
from .estimators.textbook import NaiveBayes as NaiveBayes
from .estimators.textbook import TreeAugmentedBayes as TreeAugmentedBayes
from .estimators.weighted import BayesClassifier as BayesClassifier
from .estimators.yeo_johnson import YeoJohnson as YeoJohnson
from .evaluation.confusion import Counts as Counts
from .evaluation.estimate import Estimate as Estimate
from .evaluation.evaluate_rows import evaluate as evaluate
from .evaluation.evaluation import Evaluation as Evaluation
from .evaluation.optimum.gap import Gap as Gap
from .evaluation.optimum.gap import gap_of_predictions as gap_of_predictions
from .evaluation.optimum.gap import gap_to_optimum as gap_to_optimum
from .evaluation.optimum.problem import Problem as Problem
from .evaluation.optimum.risk import Optimum as Optimum
from .evaluation.paired_tests import Comparison as Comparison
from .evaluation.paired_tests import compare as compare
from .evaluation.thresholds import Threshold as Threshold
from .evaluation.thresholds import choose_threshold as choose_threshold
from .explaining.effects import Effect as Effect
from .explaining.effects import Effects as Effects
from .explaining.explanation import Explanation as Explanation
from .mail.clues import Clue as Clue
from .mail.clues import Review as Review
from .mail.held_out import MailEvaluation as MailEvaluation
from .mail.learning import Learnt as Learnt
from .mail.learning import LearntSorted as LearntSorted
from .mail.mail_filter import MailFilter as MailFilter
from .mail.mail_filter import Verdict as Verdict
from .mail.upkeep import MailStats as MailStats
from .predictor.headroom import Headroom as Headroom
from .predictor.headroom import estimate_bayes_error as estimate_bayes_error
from .predictor.monitoring.findings import Monitoring as Monitoring
from .predictor.predictor import Predictor as Predictor
from .predictor.rows_to_label import sample_to_label as sample_to_label
from .predictor.training.train import train as train

__version__: str
