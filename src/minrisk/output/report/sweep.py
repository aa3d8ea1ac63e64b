"""What other thresholds would give: the curve thinned for a page, its dots, and its sliders.

The page's scripts compute nothing. They only display the texts of each stop.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Array, Flags, Floats, ratio
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.metrics.confusion import ClassCounts
from minrisk.evaluation.metrics.gains import SavingsCurve
from minrisk.evaluation.metrics.ranking import Curve, run_starts, with_none_flagged
from minrisk.evaluation.threshold_tuning import flagging_costs, mean_costs
from minrisk.output.report.figure_words import money_bounds

# A curve is thinned to about this many points, about as many as a plot is pixels wide.
_MOST_POINTS = 400
# This many points at each end of a curve are all kept, since single rows matter there.
_EXACT_ENDS = 10
# The picture of the rows has about this many dots at most, so that they do not overlap.
_MOST_DOTS = 400
# The dots keep this far from the line between the classes, as a share of the disc's radius.
_DIVIDER_GAP = 0.035


def thinned(evaluation: Evaluation) -> Curve:
    """Return exact points of the curve: all of a short one, else spread by class and by score."""
    ranking = evaluation.scored_rows.ranking
    curve = ranking.curve
    if len(curve.thresholds) <= _MOST_POINTS:
        return curve
    marks = np.linspace(curve.thresholds[-1], curve.thresholds[0], _MOST_POINTS // 4)
    marks = np.append(marks, operating_score(evaluation))
    points = [
        run_starts(ranking.positives, _MOST_POINTS // 3, _EXACT_ENDS),
        run_starts(ranking.negatives, _MOST_POINTS // 3, _EXACT_ENDS),
        np.searchsorted(-curve.thresholds, -marks, "right") - 1,
    ]
    kept = np.unique(np.maximum(np.concatenate(points), 0))
    return Curve(curve.thresholds[kept], tp=curve.tp[kept], fp=curve.fp[kept])


def operating_score(evaluation: Evaluation) -> float:
    """Return the threshold, or for given decisions, the score at which as many rows are flagged.

    Like the ranking's scores, it is higher for the positive class.
    """
    threshold = evaluation.threshold
    if threshold is not None:
        return float(evaluation.reversal.apply(threshold)) if evaluation.reversal else threshold
    curve = evaluation.scored_rows.ranking.curve
    n_flagged = evaluation.counts.tp + evaluation.counts.fp
    n_points = np.searchsorted(curve.flagged, n_flagged * (1 + 1e-12), "right")
    return float(curve.thresholds[n_points - 1]) if n_points else np.inf


def as_given(evaluation: Evaluation, scores: Floats) -> Floats:
    """Return the ranking's scores or thresholds on the scale that the user gave."""
    return evaluation.reversal.undo(scores) if evaluation.reversal else scores


def flagged_scores(evaluation: Evaluation) -> str | None:
    """Return which scores are flagged, such as "at least 0.5", if a threshold says so."""
    text = _threshold_text(evaluation)
    if text is None:
        return None
    return f"at most {text}" if evaluation.reversal else f"at least {text}"


def _threshold_text(evaluation: Evaluation) -> str | None:
    """Return the threshold that was set, unless there is none or it is infinite."""
    if evaluation.threshold is None or np.isinf(evaluation.threshold):
        return None
    if evaluation.positive is None:
        highest = np.sort(evaluation.required_scores.max(axis=1))
        return formatting.threshold_texts([evaluation.threshold], highest)[0]
    return _as_texts(evaluation, [evaluation.threshold], digits=6)[0]


def _as_texts(evaluation: Evaluation, thresholds: list[float], digits: int) -> list[str]:
    """Return thresholds that are on the user's scale, in few digits that flag the same rows."""
    if evaluation.reversal:
        return formatting.limit_texts(thresholds, evaluation.reversal.given, digits)
    ascending = evaluation.scored_rows.ranking.scores[::-1]
    return formatting.threshold_texts(thresholds, ascending, digits)


def has_curve(evaluation: Evaluation) -> bool:
    """Return whether there are scores for a positive class, and rows of it."""
    if evaluation.positive is None or evaluation.scores is None:
        return False
    return bool(evaluation.scored_rows.is_positive.any())


def threshold_costs(evaluation: Evaluation) -> Floats | None:
    """Return the costs as [is positive, is flagged], if they are such and alike for all rows."""
    outcomes = evaluation.outcomes
    classes = evaluation.classes
    if len(classes) != 2 or not set(classes) <= set(outcomes.actions):
        return None
    if outcomes.cost_matrix is None:
        return None
    return flagging_costs(outcomes.cost_matrix, classes, outcomes.actions, evaluation.positive)


def can_slide(evaluation: Evaluation) -> bool:
    """Return whether the decisions are those of a threshold on the scores."""
    if not has_curve(evaluation) or threshold_costs(evaluation) is None:
        return False
    if len(evaluation.outcomes.actions) > 2:
        return False
    if evaluation.threshold is not None:  # This holds even if its decisions are cross-validated.
        return True
    curve = with_none_flagged(evaluation.scored_rows.ranking.curve)
    point = _point_at(curve, operating_score(evaluation))
    reached = (curve.tp[point], curve.fp[point])
    return bool(np.allclose(reached, (evaluation.counts.tp, evaluation.counts.fp), rtol=1e-9))


def _point_at(curve: Curve, threshold: float) -> int:
    """Return the point that flags what the threshold does, on a curve that starts with none."""
    return int(np.count_nonzero(curve.thresholds >= threshold)) - 1


@dataclass(frozen=True, eq=False)
class Dots:
    """The rows as dots: positives in the left half of a unit disc, and the others in the right.

    The higher a dot's score, the nearer it is to the centre, so the flagged dots fill a circle.
    All arrays are in descending order of score, and a dot stands for `rows_each` rows.
    """

    x: Floats
    y: Floats
    positive: Flags
    scores: Floats
    rows_each: float

    @classmethod
    def of(cls, curve: Curve) -> "Dots":
        """Return the dots of the rows behind a curve."""
        total = float(curve.tp[-1] + curve.fp[-1])
        rows_each = max(total / _MOST_DOTS, min(1.0, total / 4))
        positives = _dot_scores(curve.thresholds, curve.tp, rows_each)
        negatives = _dot_scores(curve.thresholds, curve.fp, rows_each)
        scores = np.concatenate([positives, negatives])
        order = np.argsort(-scores, kind="stable")
        is_positive = order < len(positives)

        # Steps of the golden ratio spread each class's dots evenly over its half turn.
        rank_in_class = np.where(is_positive, order, order - len(positives))
        turn = (rank_in_class * (5**0.5 - 1) / 2 + 0.5) % 1
        radius = np.sqrt((np.arange(len(order)) + 0.5) / len(order))
        margin = np.minimum(_DIVIDER_GAP / radius, 1.0)
        angle = margin + turn * (np.pi - 2 * margin)
        return cls(
            x=np.where(is_positive, -1, 1) * radius * np.sin(angle),
            y=radius * np.cos(angle),
            positive=is_positive,
            scores=scores[order],
            rows_each=rows_each,
        )

    def flagged(self, thresholds: Array | float) -> Array:
        """Return how many dots have at least each score."""
        return np.asarray(np.searchsorted(-self.scores, -np.asarray(thresholds), "right"))

    def radius(self, n_flagged: Array | int) -> Floats:
        """Return the radius of the circle that holds `n_flagged` dots."""
        return np.sqrt(ratio(n_flagged, len(self.scores)))


def _dot_scores(thresholds: Floats, running_weight: Floats, rows_each: float) -> Floats:
    """Return evenly spaced quantiles of one class's scores: at least one, if it has any rows."""
    total = running_weight[-1]
    if not total:
        return np.zeros(0)
    n_dots = max(round(total / rows_each), 1)
    marks = (np.arange(n_dots) + 0.5) / n_dots * total
    return np.asarray(thresholds[np.searchsorted(running_weight, marks)])


def dots_of(evaluation: Evaluation) -> tuple[Dots, int]:
    """Return the dots, and how many of them are flagged."""
    if can_slide(evaluation):
        dots = Dots.of(evaluation.scored_rows.ranking.curve)
        return dots, int(dots.flagged(operating_score(evaluation)))
    # The decisions stand in for the scores: a flagged row has 1, and any other 0.
    counts = evaluation.counts
    curve = Curve(
        thresholds=np.array([1.0, 0.0]),
        tp=np.cumsum([counts.tp, counts.fn]),
        fp=np.cumsum([counts.fp, counts.tn]),
    )
    dots = Dots.of(curve)
    return dots, int(dots.flagged(1.0))


class SliderStops(TypedDict):
    """The JSON for slider.js. Each list has an item for each stop, and `start` is the first shown.

    `flagged` counts the flagged dots, and `radius` is that of their circle.
    """

    start: int
    thresholds: list[float | None]
    texts: dict[str, list[str]]
    flagged: list[int]
    radius: list[float]


class BudgetStops(TypedDict):
    """The JSON for budget.js. Each list has an item for each stop."""

    start: int
    texts: dict[str, list[str]]


def slider_stops(evaluation: Evaluation, dots: Dots) -> SliderStops:
    """Return the stops from flagging all rows to flagging none.

    The one to start at shows the evaluation's own decisions, which may be cross-validated.
    """
    curve = with_none_flagged(thinned(evaluation))
    start = _point_at(curve, operating_score(evaluation))
    texts = _figure_texts(evaluation, curve, start)

    thresholds = as_given(evaluation, curve.thresholds).tolist()
    if evaluation.threshold is not None:
        thresholds[start] = evaluation.threshold
    if_infinite = {"inf": "above all scores", "-inf": "below all scores"}
    written = _as_texts(evaluation, thresholds, digits=3)
    written[start] = _threshold_text(evaluation) or written[start]
    texts["threshold"] = [if_infinite.get(text, text) for text in written]

    n_flagged = dots.flagged(curve.thresholds)[::-1]
    return SliderStops(
        start=len(thresholds) - 1 - start,
        thresholds=[None if np.isinf(threshold) else threshold for threshold in thresholds[::-1]],
        texts={name: values[::-1] for name, values in texts.items()},
        flagged=n_flagged.tolist(),
        radius=(100 * dots.radius(n_flagged)).round(2).tolist(),
    )


def _figure_texts(evaluation: Evaluation, curve: Curve, start: int) -> dict[str, list[str]]:
    """Return each figure at each point of the curve, with the evaluation's own at `start`."""
    cost_matrix = threshold_costs(evaluation)
    assert cost_matrix is not None
    tp = curve.tp.copy()
    fp = curve.fp.copy()
    fn = tp[-1] - tp
    tn = fp[-1] - fp
    costs = mean_costs(curve, cost_matrix)
    tp[start] = evaluation.counts.tp
    fp[start] = evaluation.counts.fp
    fn[start] = evaluation.counts.fn
    tn[start] = evaluation.counts.tn
    costs[start] = evaluation.outcomes.cost

    total = curve.tp[-1] + curve.fp[-1]
    counts = ClassCounts.of(np.array([[tp, fn], [fp, tn]]).transpose(2, 0, 1))
    figures = {
        "precision": counts.f(0.0)[:, 0],
        "recall": counts.f(np.inf)[:, 0],
        "f": counts.f(evaluation.beta)[:, 0],
        "specificity": counts.f(np.inf)[:, 1],
        "accuracy": (tp + tn) / total,
        "mcc": counts.mcc(),
        "cost": costs,
    }
    cells = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    texts = {name: list(map(formatting.figure, values)) for name, values in figures.items()}
    texts |= {name: list(map(formatting.count, values)) for name, values in cells.items()}
    if evaluation.has_costs:
        saved = (evaluation.outcomes.best_constant().cost - costs) * total
        texts["saved"] = list(map(formatting.money, saved))
    return texts


def budget_stops(curve: SavingsCurve) -> BudgetStops:
    """Return a stop for each point of the curve of the money saved."""
    texts = {
        "rows": [formatting.count(point.rows) for point in curve.points],
        "saved": [formatting.money(point.saved.value) for point in curve.points],
        "likely": [money_bounds(point.saved) for point in curve.points],
    }
    return BudgetStops(start=curve.expected_best or 0, texts=texts)
