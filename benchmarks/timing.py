"""Time our work beside a peer's, turn by turn, and print the ratio."""

import os
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def race(*works: Callable, rounds: int = 5) -> tuple[float, ...]:
    """The median seconds of each, after one run of the first that pays for compiling."""
    works[0]()
    seconds = np.empty((rounds, len(works)))
    for row in seconds:
        for side, work in enumerate(works):
            time.sleep(0.2)  # lets the other side's spinning BLAS or OpenMP threads go idle
            start = time.perf_counter()
            work()
            row[side] = time.perf_counter() - start
    return tuple(np.median(seconds, axis=0))


def stream_over(*arrays: np.ndarray) -> None:
    """Read every byte once, on all cores."""
    cores = os.cpu_count()
    parts = [part for array in arrays for part in np.array_split(array.ravel("K"), cores)]
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(np.max, parts))


def peak_megabytes(work: Callable) -> float:
    """What NumPy and Numba allocate, the result included."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def header() -> None:
    print(f"{'':<52}{'minrisk':>11}{'peer':>11}{'faster':>9}{'passes':>8}{'peak MB':>9}")


def report(name: str, ours: float, peer: float, more: str = "") -> None:
    print(f"{name:<52}{ours:>9.3f} s{peer:>9.3f} s{peer / ours:>8.2f}x{more}", flush=True)


def measure(
    name: str, ours: Callable, peers: list[Callable], inputs: list, rounds: int = 5
) -> None:
    """Against the fastest of the peers, and against one streaming pass over the inputs."""
    own, one_pass, *theirs = race(ours, lambda: stream_over(*inputs), *peers, rounds=rounds)
    report(name, own, min(theirs), f"{own / one_pass:>8.1f}{peak_megabytes(ours):>9.0f}")
