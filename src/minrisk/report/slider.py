"""What the page shows at each stop of its slider. The script only displays these strings."""

from typing import Any

import numpy as np

from minrisk.evaluation.confusion import Tally
from minrisk.evaluation.estimate import figure
from minrisk.evaluation.figures import Figures
from minrisk.evaluation.metrics import Metrics
from minrisk.evaluation.tuning import mean_costs, with_none_flagged
from minrisk.report.business import money_bounds
from minrisk.report.plots import cost_amounts
from minrisk.report.sweep import Dots, as_given, operating_score, thinned, threshold_text, written
from minrisk.report.text import count, money


def slider_stops(e: Metrics, dots: Dots) -> dict[str, Any]:
    """The stops from flagging all rows to flagging none, and the one to start at.

    That one shows the evaluation's own decisions, which may be cross-validated.
    """
    curve, amounts = with_none_flagged(thinned(e)), cost_amounts(e)
    assert amounts is not None
    start = int(np.count_nonzero(curve.thresholds >= operating_score(e))) - 1
    tp, fp = curve.tp.copy(), curve.fp.copy()
    fn, tn = tp[-1] - tp, fp[-1] - fp
    cells = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    for name, cell in cells.items():
        cell[start] = getattr(e.counts, name)
    costs = mean_costs(curve, amounts)
    costs[start] = e._outcomes.cost
    total = curve.tp[-1] + curve.fp[-1]
    tally = Tally.of(np.array([[tp, fn], [fp, tn]]).transpose(2, 0, 1))
    figures = {
        "precision": tally.f(0.0)[:, 0],
        "recall": tally.f(np.inf)[:, 0],
        "f": tally.f(e._beta)[:, 0],
        "specificity": tally.f(np.inf)[:, 1],
        "accuracy": (tp + tn) / total,
        "mcc": tally.mcc(),
        "cost": costs,
    }
    texts = {name: list(map(figure, values)) for name, values in figures.items()}
    texts |= {name: list(map(count, cell)) for name, cell in cells.items()}
    if e._has_costs:
        blind = e._outcomes.best_constant()[1]
        texts["saved"] = list(map(money, (blind - costs) * total))
    thresholds = as_given(e, curve.thresholds).tolist()
    if e.threshold is not None:
        thresholds[start] = e.threshold
    beyond = {"inf": "above all scores", "-inf": "below all scores"}
    texts["threshold"] = [beyond.get(text, text) for text in written(e, thresholds, digits=3)]
    texts["threshold"][start] = threshold_text(e) or texts["threshold"][start]
    flagged = dots.flagged(curve.thresholds)
    return {
        "start": len(thresholds) - 1 - start,
        "thresholds": [None if np.isinf(t) else t for t in thresholds[::-1]],
        "texts": {name: values[::-1] for name, values in texts.items()},
        "flagged": flagged[::-1].tolist(),
        "radius": (100 * dots.radius(flagged))[::-1].round(2).tolist(),
    }


def budget_stops(curve: Figures) -> dict[str, Any]:
    """A stop for each point of the money saved."""
    points = curve["points"]
    texts = {
        "rows": [count(point["rows"]) for point in points],
        "saved": [money(point["saved"]["value"]) for point in points],
        "likely": [money_bounds(point["saved"]) for point in points],
    }
    return {"start": curve["expected_best"] or 0, "texts": texts}
