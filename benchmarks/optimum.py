"""The default model and the Bayes error estimate beside the truth: 5,000 rows, three seeds."""

import numpy as np

import minrisk

print(f"{'percent':<12}{'Bayes error':>12}{'mean gap':>10}{'largest':>9}{'estimate is off by':>24}")
for name in "twonorm", "ringnorm", "threenorm", "waveform", "led7":
    problem = minrisk.Problem.named(name)
    floor = problem.bayes_error().value
    gaps = [
        minrisk.gap_to_optimum(minrisk.BayesClassifier(), problem, seed=s).value for s in range(3)
    ]
    found = [minrisk.estimate_bayes_error(*problem.sample(5000, s)).value - floor for s in range(3)]
    misses = " ".join(f"{100 * miss:+.2f}" for miss in found)
    floor, mean, largest = 100 * floor, 100 * np.mean(gaps), 100 * max(gaps)
    print(f"{name:<12}{floor:>12.2f}{mean:>10.2f}{largest:>9.2f}{misses:>24}")
