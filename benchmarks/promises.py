"""How often promises fail: promises.py [RUNS].

The truth about a threshold comes from the known densities, through a fine table of both classes.
"""

import sys
import warnings

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression

import minrisk

TARGET = 0.9
GRID = np.linspace(-8, 12, 20_001)


def normal(mean: float, deviation: float = 1.0):
    mass = stats.norm.pdf(GRID, mean, deviation)
    return mass / mass.sum()


def rounded(mass):
    return np.bincount(np.round(np.arange(len(GRID)), -3), mass, len(GRID))


# The share of all rows that is positive, and negative, at each score.
DISTRIBUTIONS = {
    "far apart": (0.3 * normal(3), 0.7 * normal(0)),
    "overlapping": (0.3 * normal(2), 0.7 * normal(0)),
    "ties": (0.3 * rounded(normal(3)), 0.7 * rounded(normal(0))),
    "label noise": (0.285 * normal(3) + 0.035 * normal(0), 0.015 * normal(3) + 0.665 * normal(0)),
    "negatives on top": (0.3 * normal(3), 0.695 * normal(0) + 0.005 * normal(8)),
    "rare": (0.05 * normal(4), 0.95 * normal(0)),
    "unreachable": (0.899 * 0.3 * normal(3, 0.5), 0.101 * 0.3 * normal(3, 0.5) + 0.7 * normal(-3)),
}


def draw(masses, rows: int, random):
    cells = random.choice(2 * len(GRID), rows, p=np.concatenate(masses) / np.sum(masses))
    return (cells < len(GRID)).astype(int), GRID[cells % len(GRID)]


def truth_at(masses, threshold: float) -> tuple[float, float]:
    tp, fp = (mass[threshold - 1e-9 <= GRID].sum() for mass in masses)
    return tp / (tp + fp), tp / masses[0].sum()


def calibration(masses) -> tuple[float, float]:
    """The best logistic curve. MAPIE tests a grid of probabilities, and does badly without one."""
    y, scores = draw(masses, 200_000, np.random.default_rng(1))
    curve = LogisticRegression().fit(scores[:, None], y)
    return curve.coef_[0, 0], curve.intercept_[0]


def mapie_threshold(y, scores, slope: float, intercept: float) -> float | None:
    from mapie.risk_control import BinaryClassificationController

    def predict(X):
        p = stats.logistic.cdf(slope * X[:, 0] + intercept)
        return np.column_stack([1 - p, p])

    with warnings.catch_warnings(action="ignore"):
        peer = BinaryClassificationController(predict, "precision", TARGET, confidence_level=0.95)
        best = peer.calibrate(scores[:, None], y).best_predict_param
    return None if best is None else (stats.logistic.ppf(best) - intercept) / slope


def promises(runs: int) -> None:
    print(f"{'':<24}{'missed: precision':>18}{'recall':>8}{'mean recall':>13}{'MAPIE':>7}")
    for name, masses in DISTRIBUTIONS.items():
        curve = calibration(masses)
        for rows in 200, 1000, 5000:
            random, results, peer = np.random.default_rng(0), [], []
            for run in range(runs):
                y, scores = draw(masses, rows, random)
                if not y.any():
                    continue
                precise = minrisk.choose_threshold(y, scores, min_precision=TARGET).threshold
                thorough = minrisk.choose_threshold(y, scores, min_recall=TARGET).threshold
                precision, recall = (1, 0) if precise is None else truth_at(masses, precise)
                found = 1 if thorough is None else truth_at(masses, thorough)[1]
                results.append((precision < TARGET, found < TARGET, recall))
                if run < runs // 5:  # the peer is slower
                    theirs = mapie_threshold(y, scores, *curve)
                    peer.append(0 if theirs is None else truth_at(masses, theirs)[1])
            a, b, recall = np.mean(results, axis=0)
            print(
                f"{name:<18}{rows:>6}{a:>18.1%}{b:>8.1%}{recall:>13.3f}{np.mean(peer):>7.3f}",
                flush=True,
            )
    print(f"The standard error of a 5% rate is {np.sqrt(0.05 * 0.95 / runs):.1%}.")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    promises(runs)
