"""What training found: as data, in words, and as a report."""

import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from minrisk.base.errors import listed
from minrisk.base.notices import notice_sentence
from minrisk.data.history.periods import in_words
from minrisk.data.reading.dataset import ColumnProfile
from minrisk.data.reading.formats.frame import FRAME_NAME
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.decisions.costs import Costs, cost_columns
from minrisk.decisions.rule import Rule
from minrisk.evaluation.evaluation import Evaluation
from minrisk.evaluation.figures import PeriodFigures
from minrisk.models.fitting.holdout import FOLDS
from minrisk.predictor.monitoring.baseline import main_figures
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.periods import Period
from minrisk.predictor.training.scope import Scope, describe_scope

# The report draws the effects of this many columns.
_DRAWN_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class WithoutLeaks:
    """The same test, of a model that lacks the `columns` which give the label away."""

    columns: tuple[str, ...]
    evaluation: Evaluation

    def to_dict(self) -> dict[str, Any]:
        """Return the columns and the main figures, as `--json` prints them."""
        figures = {name: each.to_dict() for name, each in main_figures(self.evaluation).items()}
        return {"columns": self.columns, **figures}


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """What training found, beyond what the model file keeps.

    Attributes:
        source: The name of the data.
        rows: The number of its rows that have a label.
        fitted_rows: The number of those that the model has learnt.
        profiles: What each column holds, without rare values.
        scope: How the model was tested.
        some_rows: A few hundred of the training rows, to draw.
        without_leaks: The test without the columns that may be leaks, if there are any.
    """

    rule: Rule
    evaluation: Evaluation
    source: str
    rows: int
    fitted_rows: int
    profiles: tuple[ColumnProfile, ...]
    scope: Scope
    some_rows: tuple[Table, Labels]
    without_leaks: WithoutLeaks | None = None

    @property
    def headline(self) -> list[str]:
        """Return what the figures stand for, and what they are without any possible leak."""
        if (without := self.without_leaks) is None:
            return [describe_scope(self.scope)]
        ours = main_figures(self.evaluation)
        theirs = main_figures(without.evaluation)
        names = {"accuracy": "the accuracy", "auc": "the AUC"}
        if isinstance(self.rule, Costs):
            names = {"cost": "the cost per row", "auc": "the AUC"}
        names = {key: name for key, name in names.items() if key in ours and key in theirs}
        with_it = " and ".join(f"{name} is {ours[key]}" for key, name in names.items())
        without_it = " and ".join(f"{name} is {theirs[key]}" for key, name in names.items())
        leaks = f"With {listed(without.columns, 3)}, which may be a leak, {with_it}."
        pronoun = "it" if len(without.columns) == 1 else "them"
        return [describe_scope(self.scope), f"{leaks} Without {pronoun}, {without_it}."]

    @cached_property
    def periods(self) -> list[Period]:
        """Return the periods of a test by time, each with its evaluation."""
        return self.scope.periods(self.evaluation)

    @cached_property
    def period_figures(self) -> list[PeriodFigures]:
        """Return the figures of each period, for a table or a plot."""
        return [PeriodFigures(p.start, p.end, p.evaluation.figures) for p in self.periods]

    def to_dict(self, predictor: Predictor) -> dict[str, Any]:
        """Return the result as `minrisk train --json` prints it."""
        model = predictor.model
        method = "cross-validation" if self.scope.cross_validated else "holdout"
        test = {
            "method": method,
            "stands_for": describe_scope(self.scope),
        } | self.evaluation.to_dict()
        caveats = [{"code": each.code, "columns": each.columns} for each in self.scope.caveats]
        periods = {"periods": [p.to_dict() for p in self.period_figures]} if self.periods else {}
        return {
            "file": self.source,
            "target": predictor.target,
            "rows": self.rows,
            "model": model.name,
            "classes": model.classes,
            "columns": list(map(asdict, self.profiles)),
            "test": {**test, "caveats": caveats, **periods},
            "design": self.scope.to_dict(),
            "without_leaks": self.without_leaks and self.without_leaks.to_dict(),
            "cutoff": predictor.cutoff and predictor.cutoff.to_dict(),
            "fitted_rows": self.fitted_rows,
        }

    @property
    def tested_on(self) -> str:
        """Return the heading of the figures, which says on how many rows they were measured."""
        method = f"{FOLDS}-fold cross-validation" if self.scope.cross_validated else "held out"
        rows = self.evaluation.figures.survey_rows or len(self.evaluation.truth.codes)
        sampling = self.evaluation.design
        if self.scope.design.backtest and not self.periods:
            return (
                f"On {rows:,} {self.scope.groups} whose outcomes the model did not see (backtest)"
            )
        groups = ""
        if self.scope.design.together and sampling.has_groups:
            groups = f" of {sampling.n_groups:,} {self.scope.groups}"
        return f"On {round(rows):,} rows{groups} that the model did not see ({method})"

    def to_html(
        self,
        predictor: Predictor,
        path: str | os.PathLike[str] | None = None,
        *,
        flags: bool = False,
        model_file: str | None = None,
        force: bool = False,
    ) -> str:
        """Return the report as one page, and write it to any `path`.

        It gives the command for the `model_file`, and without one the call in Python.
        """
        # These import Matplotlib, which is slow to load.
        from minrisk.output.report.advice import advice_for
        from minrisk.output.report.model_plots import model_pictures
        from minrisk.output.report.page import render_report
        from minrisk.output.report.planes import planes_of
        from minrisk.predictor.inspecting.inspect import effects_of

        effects = effects_of(predictor, _DRAWN_COLUMNS + 2, with_pairs=False)
        planes = planes_of(predictor, *self.some_rows)
        model = model_pictures(
            effects, planes, cost_columns(predictor.costs), n_drawn=_DRAWN_COLUMNS
        )
        where = "" if self.source == FRAME_NAME else f" in {Path(self.source).name}"
        what = predictor.target
        if recipe := predictor.history:
            what = f"{recipe.predicted_event} within {in_words(recipe.horizon)}"
        return render_report(
            self.evaluation,
            f"Predicting {what}{where}",
            path=path,
            force=force,
            subtitle=f"{self.tested_on}.",
            lead=self.headline,
            caveats=[notice_sentence(each).worded(flags=flags) for each in self.scope.caveats],
            periods=self.period_figures,
            target=predictor.target,
            advice=advice_for(predictor, model_file),
            model=model,
        )
