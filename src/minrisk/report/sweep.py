"""The curve thinned to what a page can hold, and the dots of the classic picture."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Array, Floats, ratio
from minrisk.evaluation.estimate import run_starts
from minrisk.evaluation.metrics import Metrics
from minrisk.evaluation.ranking import Curve
from minrisk.evaluation.rounding import limit_texts, threshold_texts

_MOST_DOTS = 400


def thinned(e: Metrics, most: int = 400) -> Curve:
    """Exact points of the curve: all of a short one, else spread by both classes and by score."""
    ranking = e._ranking
    curve = ranking.curve
    if len(curve.thresholds) <= most:
        return curve
    marks = np.linspace(curve.thresholds[-1], curve.thresholds[0], most // 4)
    marks = np.append(marks, operating_score(e))
    sides = ranking.positives, ranking.negatives
    points = [run_starts(side, most // 3, exact_ends=10) for side in sides]
    points.append(np.searchsorted(-curve.thresholds, -marks, "right") - 1)
    kept = np.unique(np.maximum(np.concatenate(points), 0))
    return Curve(curve.thresholds[kept], curve.tp[kept], curve.fp[kept])


def operating_score(e: Metrics) -> float:
    """The threshold; or, for given decisions, the score at which as many rows are flagged.

    Like the ranking's scores, it is higher for the positive class.
    """
    if e.threshold is not None:
        return float(e._reversal.turn(e.threshold)) if e._reversal else e.threshold
    curve = e._ranking.curve
    point = np.searchsorted(curve.tp + curve.fp, (e.counts.tp + e.counts.fp) * (1 + 1e-12), "right")
    return float(curve.thresholds[point - 1]) if point else np.inf


def as_given(e: Metrics, scores: Floats) -> Floats:
    """The ranking's scores or thresholds, on the scale that the user gave."""
    return e._reversal.back(scores) if e._reversal else scores


def written(e: Metrics, thresholds: list[float], digits: int = 6) -> list[str]:
    """Thresholds on the user's scale, in few digits that flag the same rows."""
    if e._reversal:
        return limit_texts(thresholds, e._reversal.given, digits)
    return threshold_texts(thresholds, e._ranking.scores[::-1], digits)


def threshold_text(e: Metrics) -> str | None:
    """The threshold that was set, unless there is none or it is beyond any number."""
    if e.threshold is None or np.isinf(e.threshold):
        return None
    return written(e, [e.threshold])[0]


def flagged_scores(e: Metrics) -> str | None:
    """Which scores are flagged, such as "at least 0.5"."""
    if (text := threshold_text(e)) is None:
        return None
    return f"at most {text}" if e._reversal else f"at least {text}"


@dataclass(frozen=True, eq=False)
class Dots:
    """Positives in the left half of a unit disc, and the others in the right.

    The higher a dot's score, the nearer it is to the centre, so the flagged dots fill a circle.
    """

    x: Floats
    y: Floats
    positive: Array
    scores: Floats
    rows_each: float

    @classmethod
    def of(cls, curve: Curve) -> "Dots":
        total = curve.tp[-1] + curve.fp[-1]
        each = max(float(total) / _MOST_DOTS, min(1.0, float(total) / 4))
        sides = []
        for running in curve.tp, curve.fp:
            count = max(round(running[-1] / each), int(running[-1] > 0))
            marks = (np.arange(count) + 0.5) / max(count, 1) * running[-1]
            # Steps of the golden ratio spread evenly.
            turn = (np.arange(count) * (5**0.5 - 1) / 2 + 0.5) % 1
            sides.append((curve.thresholds[np.searchsorted(running, marks)], turn))
        scores, turn = (np.concatenate(part) for part in zip(*sides))
        positive = np.arange(len(scores)) < len(sides[0][0])
        order = np.argsort(-scores, kind="stable")
        radius = _radius(np.arange(len(order)) + 0.5, len(order))
        margin = np.minimum(0.035 / radius, 1.0)  # keeps clear of the dividing line
        angle = margin + turn[order] * (np.pi - 2 * margin)
        x = np.where(positive[order], -1, 1) * radius * np.sin(angle)
        return cls(x, radius * np.cos(angle), positive[order], scores[order], each)

    def flagged(self, thresholds: Array | float) -> Array:
        """How many dots have at least each score."""
        return np.asarray(np.searchsorted(-self.scores, -np.asarray(thresholds), "right"))

    def radius(self, flagged: Array) -> Floats:
        return _radius(flagged, len(self.scores))


def dots_of(e: Metrics) -> tuple[Dots, int]:
    """The dots, and how many of them are flagged."""
    if can_slide(e):
        dots = Dots.of(e._ranking.curve)
        return dots, int(dots.flagged(operating_score(e)))
    c = e.counts
    dots = Dots.of(Curve(np.array([1.0, 0.0]), np.cumsum([c.tp, c.fn]), np.cumsum([c.fp, c.tn])))
    return dots, int(dots.flagged(1.0))


def has_curve(e: Metrics) -> bool:
    return e.positive is not None and e._scores is not None and bool(e._ranking.positives.any())


def can_slide(e: Metrics) -> bool:
    """Whether the decisions are those of a threshold on the scores."""
    if not has_curve(e) or len(e.classes) > 2 or set(e._outcomes.actions) != set(e.classes):
        return False
    if e._outcomes.amounts is None:
        return False
    if e.threshold is not None:  # even if its decisions are cross-validated
        return True
    curve = e._ranking.curve
    point = np.searchsorted(-curve.thresholds, -operating_score(e), "right")
    reached = (curve.tp[point - 1], curve.fp[point - 1]) if point else (0, 0)
    return bool(np.allclose(reached, (e.counts.tp, e.counts.fp), rtol=1e-9))


def _radius(rank: Array, total: int) -> Floats:
    return np.sqrt(ratio(rank, total))
