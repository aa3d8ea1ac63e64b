"""Time our work beside a peer's, turn by turn, and print the ratio."""

import time
from collections.abc import Callable

import numpy as np


def race(ours: Callable, peer: Callable, rounds: int = 5) -> tuple[float, float]:
    """The median seconds of each, after one run of ours that pays for compiling."""
    ours()
    seconds = np.empty((rounds, 2))
    for row in seconds:
        for side, work in enumerate((ours, peer)):
            time.sleep(0.2)  # lets the other side's spinning BLAS or OpenMP threads go idle
            start = time.perf_counter()
            work()
            row[side] = time.perf_counter() - start
    return tuple(np.median(seconds, axis=0))


def report(name: str, ours: float, peer: float) -> None:
    print(f"{name:<52}{ours:>9.3f} s{peer:>9.3f} s{peer / ours:>8.1f}x", flush=True)


def header() -> None:
    print(f"{'':<52}{'minrisk':>11}{'peer':>11}{'faster':>9}")


def race_models(name: str, ours, peer, X, y, same: bool = True, rounds: int = 5) -> None:
    """Race fit and predict_proba, and check the answers where the models are the same."""
    report(f"{name}, fit", *race(lambda: ours.fit(X, y), lambda: peer.fit(X, y), rounds))
    report(
        f"{name}, predict_proba",
        *race(lambda: ours.predict_proba(X), lambda: peer.predict_proba(X), rounds),
    )
    if same:
        np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)
