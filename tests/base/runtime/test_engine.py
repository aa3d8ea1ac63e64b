from tests.support import fresh_python

WITHOUT_A_COMPILER = """
import warnings
import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from minrisk import NaiveBayes, evaluate
from minrisk.base.runtime import engine

warnings.simplefilter("error", RuntimeWarning)
engine.LARGE_JOB = 0
y = np.arange(3000) % 2
x = np.random.default_rng(0).normal(y[:, None], size=(3000, 3))
expected = GaussianNB(var_smoothing=0).fit(x, y).predict_proba(x)
np.testing.assert_allclose(NaiveBayes().fit(x, y).predict_proba(x), expected)
np.testing.assert_allclose(evaluate(y, x[:, 0]).auc.value, roc_auc_score(y, x[:, 0]))
"""


def test_large_jobs_are_right_with_numba_switched_off():
    fresh_python(WITHOUT_A_COMPILER, NUMBA_DISABLE_JIT="1")
