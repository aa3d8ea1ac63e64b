"""Promises on rows that come in groups: python benchmarks/groups.py [PART].

Groups have log-normal sizes, with a mean of about 8. `dependence` is the share of the variance,
in both a row's score and the cause of its label, that its group holds.
"""

import sys
import warnings

import numpy as np
from scipy.special import expit
from sklearn.metrics import log_loss

import minrisk

DEPENDENCES = 0.1, 0.5, 0.9, 1.0


def members_of(random, groups: int):
    return np.repeat(np.arange(groups), np.ceil(random.lognormal(1.6, 0.9, groups)).astype(int))


def shared(random, members, dependence: float):
    own, common = random.normal(size=len(members)), random.normal(size=members[-1] + 1)
    return dependence**0.5 * common[members] + (1 - dependence) ** 0.5 * own


def scored(random, groups: int, dependence: float):
    members = members_of(random, groups)
    signal, luck = (shared(random, members, dependence) for _ in range(2))
    return signal + 0.6 * luck > 0.4, expit(2.8 * (signal - 0.4)), members


def promises(runs: int = 1000) -> None:
    random = np.random.default_rng(0)
    curve = minrisk.evaluate(*scored(random, 500_000, 0)[:2]).curve
    print("groups, dependence, promise: missed, made; and missed when the groups are not given")
    for groups in 100, 500:
        for dependence in DEPENDENCES:
            for figure, target in ("precision", 0.7), ("precision", 0.9), ("recall", 0.8):
                reached, results = getattr(curve, figure), []
                for _ in range(runs):
                    y, scores, members = scored(random, groups, dependence)
                    for given in members, None:
                        goal = {f"min_{figure}": target, "groups": given}
                        cut = minrisk.choose_threshold(y, scores, **goal).threshold
                        at = curve.thresholds[::-1].searchsorted(cut or 0)
                        results += [
                            bool(cut) and reached[~min(at, len(reached) - 1)] < target,
                            bool(cut),
                        ]
                missed, made, unaware, _ = np.reshape(results, (-1, 4)).mean(axis=0)
                print(groups, dependence, figure, target, f"{missed:.1%} {made:.0%}; {unaware:.1%}")


def probabilities(runs: int = 10) -> None:
    random = np.random.default_rng(0)
    for rows, columns in (200, 10), (600, 60), (300, 200), (5000, 30):
        excess = []
        for _ in range(runs):
            X, y = random.normal(size=(rows + 9000, columns)), random.random(rows + 9000) < 0.4
            p = minrisk.BayesClassifier().fit(X[:rows], y[:rows]).predict_proba(X[rows:])
            excess.append(
                log_loss(y[rows:], p) - log_loss(y[rows:], np.full(9000, y[:rows].mean()))
            )
        print(f"noise, {rows} x {columns}: {np.mean(excess):.4f}, at most {max(excess):.4f}")
    for rows in 3000, 10_000, 200_000:
        ratios = []
        for _ in range(runs):
            X = random.integers(300, size=(rows + 30_000, 10))
            effects = random.normal(0, 0.3, (10, 300, 3))[np.arange(10), X].sum(axis=1)
            y = (effects + np.array([0, -1.5, -3.2]) + random.gumbel(size=effects.shape)).argmax(
                axis=1
            )
            model = minrisk.BayesClassifier("categorical").fit(X[:rows], y[:rows])
            ratios.append(model.predict_proba(X[rows:]).mean(axis=0) / model.class_prior_)
        worst = np.abs(np.array(ratios) - 1).max()
        print(f"{rows} rows: a class's mean probability is off by at most {worst:.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", minrisk.MinriskWarning)
    for part in sys.argv[1:] or ["promises", "probabilities"]:
        globals()[part]()
