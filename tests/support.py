"""Helpers that several test files share."""

import copy
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import minrisk

BASE, BASE_LABELS = np.array([[0.0], [2], [4], [6]]), [0, 0, 1, 1]
# At x = 2, with variances of 1 and means of 1 and 5, the log-odds are (1 - 9) / 2.
BASE_P1 = 1 / (1 + np.exp(4))

needs_fork = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_twins_agree(kernel, *arguments):
    """Both return the same, and write the same to their arguments.

    Small inputs also go through the loops uncompiled, where an index out of bounds is an error.
    """
    _assert_alike(kernel.compiled, kernel.twin, arguments)
    if max(np.size(argument) for argument in arguments) < 3000:
        with np.errstate(all="ignore"):
            _assert_alike(kernel.loops, kernel.twin, arguments)


def _assert_alike(loops, twin, arguments):
    ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    returned = loops(*ours), twin(*theirs)
    results = zip(*returned) if isinstance(returned[0], tuple) else [returned]
    for found, expected in [*results, *zip(ours, theirs)]:
        if np.asarray(expected).dtype.kind == "f":
            tolerance = 1e-6 if np.asarray(expected).dtype == np.float32 else 1e-9
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(found, expected)


def fresh_python(code, *arguments, status=0, **limits):
    """What `code` prints in a new process, with no limits on threads but these."""
    unlimited = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, env=unlimited | limits, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout.strip()


def limited(**limits):
    """A `preexec_fn` that caps a child's resources, such as AS (bytes) and CPU (seconds)."""
    import resource

    def apply():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (int(value), int(value)))

    return apply


def sorted_rows(count, seed=0):
    """Mixed columns sorted by class `y`. The last class, and its category, are rare."""
    random = np.random.default_rng(seed)
    y = np.sort(random.choice(3, count, p=[0.6, 0.37, 0.03]))
    colour = np.where(random.random(count) < 0.3 + 0.4 * y, "red", "blue")
    return pd.DataFrame(
        {
            "size": random.normal(y),
            "gappy": np.where(y == 0, np.nan, random.normal(-y)),
            "colour": np.where((y == 2) & (random.random(count) < 0.8), "gold", colour),
            "y": np.array(["a", "b", "c"])[y],
        }
    )


FRESH = sorted_rows(2000, seed=1)


def fresh_probabilities(model_file):
    return minrisk.load(model_file).predict_proba(FRESH.drop(columns="y"))
