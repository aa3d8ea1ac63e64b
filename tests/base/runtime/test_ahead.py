import numpy as np

import minrisk
from minrisk.base.runtime import ahead
from minrisk.base.runtime.engine import job_of
from minrisk.models.kernels.ahead import KERNELS


def test_the_helper_compiles_the_very_types_that_a_fit_needs():
    from numba.core.sigutils import normalize_signature

    X = np.random.default_rng(0).normal(size=(3000, 4))
    with job_of(np.inf):
        minrisk.BayesClassifier().fit(X, np.sin(3 * X[:, 0]) * X[:, 1] > 0).predict(X)
    for each, types in KERNELS.items():
        assert normalize_signature(f"({types})")[0] in each.compiled.signatures


def test_a_helper_that_fails_holds_up_nothing(monkeypatch):
    monkeypatch.setattr(ahead, "_is_cold", lambda _: True)
    monkeypatch.setattr(ahead, "thread_count", lambda: 2)
    last = list(KERNELS)[-1]
    monkeypatch.setattr(last, "await_cache", None)
    with ahead.compiling_ahead(KERNELS, "no_such_module"):
        assert last.await_cache() is None
