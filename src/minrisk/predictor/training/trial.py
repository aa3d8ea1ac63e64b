"""One trial: fit a model, test it on rows that it did not see, and set its decision rule."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import msgspec

from minrisk.base.notices import ignore_notice
from minrisk.data.reading.cells import Cells
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.rules import ReadingRules
from minrisk.decisions.rule import Rule
from minrisk.evaluation.evaluation import Evaluation
from minrisk.models.fitting.fit import Options
from minrisk.models.fitting.holdout import Tested
from minrisk.models.fitting.splits import LATER_SHARE, Holdout, latest_share
from minrisk.models.model import FittedModel
from minrisk.predictor.design.design import Design
from minrisk.predictor.listener import Listener
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.fitters import Fitter
from minrisk.predictor.training.given_table import GivenTable
from minrisk.predictor.training.labelled_rows import TrainingRows
from minrisk.predictor.training.request import Request
from minrisk.predictor.training.result import WithoutLeaks
from minrisk.predictor.training.scope import GivenTest, Scope
from minrisk.predictor.training.set_rule import RuleSetter


@dataclass(frozen=True, eq=False)
class Trial:
    """A tested model, its rule, and the figures of its test."""

    tested: Tested[FittedModel]
    scope: Scope
    rule: Rule
    evaluation: Evaluation


@dataclass(frozen=True, eq=False)
class Tester:
    """Fits and tests models on the same rows and under the same test design."""

    request: Request
    cells: Cells
    dialect: Dialect
    target: str
    user_kinds: Mapping[str, str]
    rows: TrainingRows
    design: Design
    rule_setter: RuleSetter
    fitter: Fitter

    @property
    def reading(self) -> ReadingRules:
        """Return the rules by which new rows are read like the training rows."""
        return ReadingRules.of(self.cells, self.rows.relations, self.design.group_column)

    def _holdout(self) -> Holdout:
        """Return the way to hold out test rows that the design and the request call for."""
        request = self.request
        time = self.design.time
        backtest = self.design.backtest
        later_share = LATER_SHARE if time else None
        # A promise needs many rows, and a period that is long enough to show their trend.
        if time and time.drifts and not time.declared and not request.promises:
            later_share = latest_share(self.rows.samples.random.labels, self.rows.count)
        return Holdout(
            seed=request.seed,
            never_learn_test_rows=request.promises,
            later_share=later_share,
            first_tested=backtest.tested[0] if backtest else None,
            new_groups=self.design.tests_new_groups,
            horizon=time.horizon if time else None,
        )

    def trial(self, options: Options, listener: Listener) -> Trial:
        """Fit a model with these options, test it, and set its rule."""
        given_test = None
        if self.request.test is None:
            split = self.rows.split(self._holdout())
            with self.rows.progress(listener, split.n_fits) as on_fit:
                tested = self.fitter.fit_and_test(split, options, on_fit)
        else:
            tested, given_test = self._test_on_given_table(options, listener)
        scope = Scope(
            design=self.design,
            weight=self.rows.relations.weight,
            test=given_test,
            cross_validated=tested.cross_validated,
        )
        carried = self.rows.relations.carried
        by_kind = self.user_kinds.get(carried.by or "", "")
        extras = carried.as_arguments(tested.truth.carried, self.cells.reader, by_kind)
        rule, evaluation = self.rule_setter.rule_and_evaluation(tested, scope, extras)
        return Trial(tested=tested, scope=scope, rule=rule, evaluation=evaluation)

    def trial_without(
        self,
        columns: tuple[str, ...],
        features: Collection[str],
        options: Options,
        listener: Listener,
    ) -> WithoutLeaks | None:
        """Test a second model that lacks these columns, from which the `features` were made.

        Return None if there are no such columns, or no others to learn from.
        """
        kinds = self.rows.kinds | dict.fromkeys(features, IGNORE)
        usable = set(kinds.values()) - {IGNORE}
        if options.recipe.scale:  # A scorecard cannot hold a text.
            usable.discard("text")
        if not columns or not usable:
            return None
        monotone = tuple(pair for pair in options.recipe.monotone if pair[0] not in features)
        recipe = msgspec.structs.replace(options.recipe, monotone=monotone)
        options = replace(options, recipe=recipe, kinds=kinds)
        trial = self.trial(options, replace(listener, notify=ignore_notice))
        return WithoutLeaks(columns, trial.evaluation)

    def _test_on_given_table(
        self, options: Options, listener: Listener
    ) -> tuple[Tested[FittedModel], GivenTest]:
        """Fit a model to all the training rows, and test it on the user's test table."""
        request = self.request
        with self.rows.progress(listener, None):
            model = self.fitter.fit(self.rows.parts, options)
        table = GivenTable(request.test, self.dialect, request.seed, request.scheduler)
        predictor = Predictor(model, target=self.target, reading=self.reading)
        scored = table.score(predictor, self.rows, self.design, listener)
        tested = Tested(
            model=model,
            truth=scored.truth,
            posterior=scored.posterior,
            cross_validated=False,
            fitted_rows=self.rows.count,
        )
        return tested, scored.test
