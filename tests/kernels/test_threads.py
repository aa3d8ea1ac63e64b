import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from minrisk import MinriskError, NaiveBayes
from minrisk.kernels import threads
from minrisk.models.plan import Plan

X = np.random.default_rng(0).normal(size=(300_000, 10))
Y = X[:, 0] > 0


def probabilities(_=None):
    return NaiveBayes().fit(X, Y).predict_proba(X)[:5].tolist()


def test_threads_and_joblib_give_the_same_bits():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(probabilities, range(4))) == [probabilities()] * 4
    assert Parallel(2)(delayed(probabilities)() for _ in range(2)) == [probabilities()] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="cannot fork")
@pytest.mark.filterwarnings("ignore:This process")
def test_a_forked_child_works_on():
    expected = probabilities()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(probabilities).get(60) == expected


def test_compiling_needs_no_folder_for_its_cache():
    code = f"from {__name__} import *; print(probabilities())"
    nowhere = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    done = subprocess.run([sys.executable, "-c", code], env=nowhere, capture_output=True, text=True)
    assert done.stdout.strip() == str(probabilities()), done.stderr


def test_limits_on_threads(monkeypatch):
    seen, summarise = set(), Plan.summarise
    monkeypatch.setattr(
        Plan, "summarise", lambda *a: seen.add(threading.get_ident()) or summarise(*a)
    )
    monkeypatch.setattr(threads, "_cores", lambda: 2)
    for name in "OMP_NUM_THREADS", "NUMBA_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)

    def used(blas=2, **options):
        seen.clear()
        with threadpool_limits(blas):
            NaiveBayes(**options).fit(X, Y)
        return len(seen)

    assert [used(), used(n_jobs=1), used(n_jobs=-2), used(blas=1)] == [2, 1, 1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert used() == 1
    with pytest.raises(MinriskError, match="n_jobs is 0"):
        used(n_jobs=0)
