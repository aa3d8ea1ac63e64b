"""Should a rival replace the classifier in use? A paired verdict on the same labelled rows.

The risk of a wrong "replace" is one-sided, and Bonferroni's rule shares it among the rivals. The
verdict is read off the intervals of the differences at that level, so the two always agree.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from minrisk.base import formatting
from minrisk.base.arrays import Floats, ratio
from minrisk.base.errors import MinriskError
from minrisk.data.tables.table import Strings
from minrisk.evaluation.comparing.changes import (
    Changes,
    PairedDecisions,
)
from minrisk.evaluation.comparing.paired_tests import compare_aucs
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.intervals.estimate import Estimate, Intervals
from minrisk.evaluation.intervals.sampling import SamplingDesign
from minrisk.evaluation.metrics.outcomes import cost_extremes
from minrisk.evaluation.promise_check import PromiseCheck

if TYPE_CHECKING:
    import polars as pl


ComparedFigure: TypeAlias = Literal["cost", "log_loss", "auc", "error"]
Verdict: TypeAlias = Literal["replace", "keep", "cannot tell"]

FIGURE_NAMES: dict[ComparedFigure, str] = {
    "cost": "cost per row",
    "log_loss": "log loss",
    "auc": "AUC",
    "error": "error rate",
}

# Each bound allows for this share of one more extreme row. With a whole row, as in other intervals,
# the verdict would be far stricter than its confidence. See benchmarks/verdicts.py.
_UNSEEN_ROWS = 0.6
# The intervals are approximate, so they spend only this share of the risk that is allowed.
_SPENT_RISK = 0.8
# Two models that tie on every row count as alike from this many rows on. By the rule of three, they
# then differ on under 3% of new rows.
_FEWEST_TIED_ROWS = 100
# The rows that would settle a question are enough to do so with this chance, the usual power.
_POWER = 0.8
# Two models are practically the same if their figures surely differ by under this share.
_NEGLIGIBLE_SHARE = 0.02


@dataclass(frozen=True, eq=False, kw_only=True)
class Standing:
    """One model's row in the table of a comparison.

    Attributes:
        value: Its figure, with the usual interval.
        difference: Its figure minus the first model's, with its interval. None for the first.
        changes: How its decisions differ from the first model's: of all the `rows`, how many are
            `changed`, and on how many it is `better` and `worse`, and by what `excess` of cost
            in all. None for the first.
        segments: The same in each `segment` of a `column`, the largest share of changes first.
        promise: Whether it keeps its promise on these rows. None if it has made none.
    """

    name: str
    evaluation: Evaluation
    value: Estimate
    difference: Estimate | None = None
    changes: Changes | None = None
    segments: tuple[Changes, ...] = ()
    promise: PromiseCheck | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the row as `--json` prints it."""
        overall = self.evaluation.figures.overall
        return {
            "name": self.name,
            "value": self.value.to_dict(),
            "difference": None if self.difference is None else self.difference.to_dict(),
            "changes": None if self.changes is None else vars(self.changes).copy(),
            "segments": [vars(changes).copy() for changes in self.segments],
            "promise": None if self.promise is None else asdict(self.promise),
            "figures": {key: each.to_dict() for key, each in overall.items()},
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComparison:
    """The result of `compare_models`: whether a rival should replace the first model.

    Attributes:
        figure: "cost" where there are costs, else "log_loss". Classifiers without probabilities
            are compared by "auc" if they have scores, and else by their "error" rate.
        verdict: "replace" if a rival is clearly better than the first model, "keep" if none can
            be, and else "cannot tell".
        first: The name of the model in use.
        rival: The name of the rival that the verdict is about.
        models: Each model's figure and its paired difference from the first, best first. Each
            has a `name`, `value`, `difference`, `changes`, `segments`, `promise` and `evaluation`,
            and `comparison[name]` gives one of them.
        more_rows: After "cannot tell", about how many more labelled rows would settle it, if the
            difference is as it seems. None where there is no difference to go by.
        confidence: A rival that is no better gets "replace" in at most 1 - confidence of samples.
        interval_level: The two-sided level of the differences' intervals, which follows from that.
        left_out: How many labelled rows do not count, as a model may have been trained on them.
        unchecked: The models of which it cannot be ruled out that these are their training rows,
            as the table is small beside theirs. The verdict holds only if the rows are new.
    """

    figure: ComparedFigure
    verdict: Verdict
    first: str
    rival: str
    models: tuple[Standing, ...]
    more_rows: int | None
    confidence: float
    interval_level: float
    left_out: int = 0
    unchecked: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Standing:
        return {standing.name: standing for standing in self.models}[name]

    @property
    def summary(self) -> str:
        """The verdict in words, and before it any doubt that the rows are new."""
        if not self.unchecked:
            return self._sentence
        return (
            f"It cannot be checked that these rows are new to {' and '.join(self.unchecked)}, so "
            f"make sure of that: training rows flatter a model. {self._sentence}"
        )

    @property
    def _sentence(self) -> str:
        """The verdict in a sentence or two."""
        difference = self[self.rival].difference
        assert difference is not None
        if self.verdict == "replace":
            return f"Replace {self.first} with {self.rival}: its {self._gap(difference)}."
        if self.verdict == "keep" and not difference.value:
            return f"Keep {self.first}: {self._tie()}."
        if self.verdict == "keep":
            return f"Keep {self.first}: with {self.rival}, the {self._gap(difference)}."
        question = f"Cannot tell whether {self.rival} should replace {self.first}"
        if _has_one_class(self[self.first].evaluation):
            return f"{question}: all these rows are of one class, so add rows of the others."
        if self.more_rows is None:
            return f"{question}: on these rows their {FIGURE_NAMES[self.figure]} is the same."
        more_rows = formatting.count(self.more_rows)
        of_groups = " of new groups" if self[self.first].evaluation.figures.groups else ""
        needed = f"{question}: about {more_rows} more labelled rows{of_groups} would settle it."
        largest = max(abs(difference.low), abs(difference.high))
        if not 0 < largest < _negligible_difference(self[self.first], self.figure):
            return needed
        return (
            f"{self.first} and {self.rival} are practically the same in "
            f"{FIGURE_NAMES[self.figure]}, which differs by at most about "
            f"{formatting.number(largest, digits=2)}. {needed}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as `--json` prints it."""
        figures = self[self.first].evaluation.figures
        return {
            "rows": figures.survey_rows or figures.rows,
            "groups": figures.groups,
            "left_out": self.left_out,
            "unchecked": list(self.unchecked),
            "figure": self.figure,
            "verdict": self.verdict,
            "first": self.first,
            "rival": self.rival,
            "more_rows": self.more_rows,
            "confidence": self.confidence,
            "interval_level": self.interval_level,
            "summary": self.summary,
            "models": [standing.to_dict() for standing in self.models],
        }

    def to_frame(self) -> "pl.DataFrame":
        """Return the table as a Polars frame, with a row for each model, best first."""
        import polars as pl

        rows = []
        for standing in self.models:
            difference = standing.difference
            rows.append(
                {
                    "model": standing.name,
                    self.figure: standing.value.value,
                    "difference": None if difference is None else difference.value,
                    "low": None if difference is None else difference.low,
                    "high": None if difference is None else difference.high,
                    "changed": None if standing.changes is None else standing.changes.changed,
                }
            )
        return pl.DataFrame(rows)

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        title: str = "Comparison",
        *,
        force: bool = False,
    ) -> str:
        """Return the report as one offline page. With a `path`, it is also written there.

        It replaces only an empty file or another report, unless `force` is true.
        """
        from minrisk.output.report.comparison_page import render_comparison

        return render_comparison(self, title, path=path, force=force)

    def __repr__(self) -> str:
        from minrisk.output.report.comparison_tables import comparison_text

        return comparison_text(self)

    def _tie(self) -> str:
        """Return in words that the rival's figure is the first model's on every row."""
        changes = self[self.rival].changes
        if changes is None or not changes.changed:
            return f"{self.rival} is no different on any of these rows"
        same = f"{self.rival} has the same {FIGURE_NAMES[self.figure]}"
        if self.figure == "cost":
            return f"{same}, although it decides some rows differently"
        return f"{same}, and only costs could say whose decisions are better"

    def _gap(self, difference: Estimate) -> str:
        """Return a clear difference in words, such as "log loss is 0.1 lower (0.05 to 0.2)"."""
        as_text = formatting.money if self.figure == "cost" else formatting.figure
        least, most = sorted([abs(difference.low), abs(difference.high)])
        direction = "lower" if difference.value < 0 else "higher"
        return (
            f"{FIGURE_NAMES[self.figure]} is {as_text(abs(difference.value))} {direction} "
            f"({as_text(least)} to {as_text(most)})"
        )


def compare_evaluations(
    evaluations: Mapping[str, Evaluation],
    *,
    by: str | None = None,
    searched: Mapping[str, Strings] | None = None,
) -> ModelComparison:
    """Return the verdict on two or more named evaluations of the same rows under the same costs.

    The first is the classifier in use. `by` names the column of its segments. If it has none, each
    row's segments by the `searched` columns are looked through for where the decisions differ.
    """
    if len(evaluations) < 2:
        raise MinriskError("A comparison takes the model in use and at least one rival.")
    (first_name, first), *rivals = evaluations.items()
    if first.confidence <= 0.5:
        raise MinriskError("A verdict takes a confidence above 0.5. Give one such as 0.95.")
    figure = _common_figure(list(evaluations.values()))
    risk_per_rival = _SPENT_RISK * (1 - first.confidence) / len(rivals)
    interval_level = round(1 - 2 * risk_per_rival, 12)
    intervals = replace(first.design.intervals, confidence=interval_level, unseen_rows=_UNSEEN_ROWS)
    design = first.design.with_intervals(intervals).for_differences()

    standings = [Standing(name=first_name, evaluation=first, value=_value(first, figure))]
    gains = {}
    for name, rival in rivals:
        difference = _difference(first, rival, figure, design)
        gains[name] = _Gain.of(difference, is_higher_better=figure == "auc")
        changes = None
        segments = []
        if decisions := _paired_decisions(first, rival, figure):
            changes = decisions.overall()
            if first.segment_of_row:
                segments = decisions.by_segment(first.segment_of_row, by)
            else:
                segments = decisions.where_concentrated(searched or {})
        standings.append(
            Standing(
                name=name,
                evaluation=rival,
                value=_value(rival, figure),
                difference=difference,
                changes=changes,
                segments=tuple(segments),
            )
        )
    standings.sort(key=lambda each: -gains[each.name].value if each.name in gains else 0.0)

    verdict, candidates = _verdict(gains)
    rival_name = max(candidates, key=lambda name: gains[name].value)
    gain = gains[rival_name]
    more_rows = None
    if _has_one_class(first):  # On such rows, the model that leans to that class always wins.
        verdict = "cannot tell"
    elif gain.least == gain.most == 0 and design.n_rows < _FEWEST_TIED_ROWS:
        verdict = "cannot tell"
        more_rows = math.ceil(_FEWEST_TIED_ROWS - design.n_rows)
    elif verdict == "cannot tell":
        more_rows = _more_rows(gain, design.n_rows, intervals)
    return ModelComparison(
        figure=figure,
        verdict=verdict,
        first=first_name,
        rival=rival_name,
        models=tuple(standings),
        more_rows=more_rows,
        confidence=first.confidence,
        interval_level=interval_level,
    )


@dataclass(frozen=True)
class _Gain:
    """How much better a rival is than the first model, and the least and the most that may be."""

    value: float
    least: float
    most: float

    @classmethod
    def of(cls, difference: Estimate, *, is_higher_better: bool) -> "_Gain":
        """Return the gain that a rival's figure minus the first model's means."""
        if is_higher_better:
            return cls(difference.value, least=difference.low, most=difference.high)
        return cls(-difference.value, least=-difference.high, most=-difference.low)


def _verdict(gains: Mapping[str, _Gain]) -> tuple[Verdict, list[str]]:
    """Return the verdict, and the rivals that it rests on."""
    if clearly_better := [name for name, gain in gains.items() if gain.least > 0]:
        return "replace", clearly_better
    if perhaps_better := [name for name, gain in gains.items() if gain.most > 0]:
        return "cannot tell", perhaps_better
    return "keep", list(gains)


def _negligible_difference(first: Standing, figure: ComparedFigure) -> float:
    """Return the size under which a difference from the first model's figure hardly matters."""
    scale = abs(first.value.value)
    if figure == "auc":
        scale = 1 - scale
    elif figure == "cost":  # A cost that every action incurs must not hide a difference.
        saving = first.evaluation.figures.best_constant.cost - first.value.value
        scale = min(scale, abs(saving))
    return _NEGLIGIBLE_SHARE * scale


def _has_one_class(evaluation: Evaluation) -> bool:
    """Return whether all the rows are of the same true class."""
    return int(np.count_nonzero(evaluation.outcomes.class_totals)) < 2


def _more_rows(gain: _Gain, n_rows: float, intervals: Intervals) -> int | None:
    """Return about how many more rows would show a gain or a loss of this size clearly."""
    if abs(gain.value) <= 1e-9 * (gain.most - gain.least):
        return None
    margin = gain.value - gain.least if gain.value > 0 else gain.most - gain.value
    margin_with_power = margin * (1 + NormalDist().inv_cdf(_POWER) / intervals.z)
    growth = (margin_with_power / gain.value) ** 2
    return int(formatting.round_to_digits(math.ceil(n_rows * (growth - 1)), digits=2))


def _common_figure(evaluations: list[Evaluation]) -> ComparedFigure:
    """Return the most telling figure that all the classifiers have."""
    if evaluations[0].has_costs and all(map(_are_all_rows_charged, evaluations)):
        return "cost"
    if all(each.has_probabilities for each in evaluations):
        return "log_loss"
    if all(each.scores is not None and each.focus for each in evaluations):
        return "error" if evaluations[0].auc.undefined else "auc"
    return "error"


def _are_all_rows_charged(evaluation: Evaluation) -> bool:
    """Return whether every row got an action with a price. An unpriced rejection would be free."""
    outcomes = evaluation.outcomes
    is_charged = outcomes.taken < outcomes.n_priced_actions
    return evaluation.threshold_basis != "refused" and bool(is_charged.all())


def _value(evaluation: Evaluation, figure: ComparedFigure) -> Estimate:
    """Return the evaluation's estimate of the figure."""
    if figure == "error":
        return evaluation.design.proportion(evaluation.outcomes.predicted != evaluation.truth.codes)
    if figure == "cost":
        return evaluation.cost
    return evaluation.auc if figure == "auc" else evaluation.log_loss


def _possible_losses(evaluation: Evaluation, figure: ComparedFigure) -> Floats:
    """Return what each row would add to the figure if it were of each class, [rows, classes]."""
    if figure == "log_loss":
        return evaluation.row_log_losses()
    outcomes = evaluation.outcomes
    positions = np.arange(len(evaluation.classes))
    if figure == "cost":
        return np.column_stack([outcomes.prices.paid(int(k), outcomes.taken) for k in positions])
    return np.where(outcomes.predicted[:, None] == positions, 0.0, 1.0)


def _possible_excess(first: Evaluation, rival: Evaluation, figure: ComparedFigure) -> Floats:
    """Return the rival's possible losses minus the first model's, [rows, the first's classes].

    A class that no row has, and that only the first model predicts, makes no difference.
    """
    of_first = _possible_losses(first, figure)
    of_rival = _possible_losses(rival, figure)
    excess = np.zeros(of_first.shape)
    for position, label in enumerate(first.classes):
        if label in rival.classes:
            excess[:, position] = of_rival[:, rival.classes.index(label)] - of_first[:, position]
    return excess


def _of_true_class(possible: Floats, evaluation: Evaluation) -> Floats:
    """Return each row's entry of possible[rows, classes] for its true class."""
    return possible[np.arange(len(possible)), evaluation.truth.codes]


def _difference(
    first: Evaluation, rival: Evaluation, figure: ComparedFigure, design: SamplingDesign
) -> Estimate:
    """Return the rival's figure minus the first's, with the interval of paired rows."""
    if figure == "auc":
        rival_rows = replace(rival.in_focus.scored_rows, design=design)
        first_rows = replace(first.in_focus.scored_rows, design=design)
        return compare_aucs(rival_rows, first_rows, design).difference
    possible = _possible_excess(first, rival, figure)
    # A rival may save a little on many rows and lose much on a rare one, which the sample lacks.
    # So the interval allows for what the same decisions would have cost under other labels.
    extremes = [-_typical_size(-possible), _typical_size(possible)]
    if design.hides_changes and figure != "log_loss":
        # The changes in the sample do not bound those that it lacks, but the prices do.
        spans = np.ones(1)
        if figure == "cost":
            spans = np.ptp(cost_extremes(first.outcomes.prices), axis=0)
        extremes = [-spans, spans]
    return design.mean(_of_true_class(possible, first), np.array(extremes))


def _typical_size(values: Floats) -> Floats:
    """Return for each class of values[rows, classes] the positive ones' mean, weighted by size."""
    sizes = np.maximum(values, 0)
    return ratio((sizes**2).sum(axis=0), sizes.sum(axis=0))


def _paired_decisions(
    first: Evaluation, rival: Evaluation, figure: ComparedFigure
) -> PairedDecisions | None:
    """Return the two models' decisions side by side, or None if one of them made none."""
    if "refused" in (first.threshold_basis, rival.threshold_basis):
        return None
    place = {action: position for position, action in enumerate(first.outcomes.actions)}
    in_first_order = np.array([place.get(action, -1) for action in rival.outcomes.actions])
    possible = _possible_excess(first, rival, "cost" if figure == "cost" else "error")
    return PairedDecisions(
        is_changed=in_first_order[rival.outcomes.taken] != first.outcomes.taken,
        excess=_of_true_class(possible, first),
        weights=first.truth.weights,
    )
