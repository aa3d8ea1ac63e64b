"""Train: read a table, fit a model, test it on unseen rows, and set its rule."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from minrisk.arrays import safe_log
from minrisk.decisions.costs import Costs, as_costs
from minrisk.decisions.decide import given_amounts
from minrisk.decisions.rule import Rule, weigh_by_rule
from minrisk.errors import MinriskError, once_each, quote, suggest
from minrisk.evaluation.confusion import check_beta
from minrisk.evaluation.estimate import Intervals, check_share
from minrisk.evaluation.inputs import find_positive
from minrisk.kernels import ahead
from minrisk.models.explanation import with_column_evidence
from minrisk.models.monotone import as_monotone
from minrisk.models.plan import ModelName, Recipe, Scale, Transform
from minrisk.monitoring.calibration import CALIBRATED, Calibration, calibration_of
from minrisk.monitoring.reference import Baseline, histograms_of, worth_of
from minrisk.notices import Notice, Notify
from minrisk.reading.cells import Cells
from minrisk.reading.dataset import open_for_training
from minrisk.reading.dialect import Dialect
from minrisk.reading.relations import Relations
from minrisk.reading.rules import ReadingRules
from minrisk.reading.targets import typed_label
from minrisk.runtime.ahead import compiling_ahead
from minrisk.runtime.engine import LARGE_JOB
from minrisk.runtime.threads import single_threaded_blas
from minrisk.storage.model_file import Saved
from minrisk.tables.labels import Label, label_array
from minrisk.training.cutoffs import choose_cutoff
from minrisk.training.fitting import Options, require_two_classes
from minrisk.training.holdout import Tested
from minrisk.training.leaks import leaks
from minrisk.training.suspicions import suspicions
from minrisk.weighted.learning.planning import WORK_A_CELL, fallback_notices
from minrisk.wording import option, refusal
from minrisk.workflows.choices import GivenCosts, at_most_one, given_priors
from minrisk.workflows.evaluate import evaluate
from minrisk.workflows.evaluation import Evaluation
from minrisk.workflows.listener import Listener
from minrisk.workflows.monitor import main_figures
from minrisk.workflows.own_test import check_apart, score_table
from minrisk.workflows.scope import Scope
from minrisk.workflows.trained import Trained
from minrisk.workflows.training_rows import TrainingRows, training_rows

_RANKED_ROWS = 1000  # enough to rank the columns by their evidence
_DRAWN_ROWS = 400


@dataclass(frozen=True)
class Request:
    """What to train. `minrisk.train` describes the fields."""

    target: str
    model: ModelName
    transform: Transform
    costs: GivenCosts
    positive: Label | None
    min_precision: float | None
    min_recall: float | None
    beta: float | None
    confidence: float
    priors: Any
    kinds: Mapping[str, str]
    seed: int
    scheduler: str | None
    relations: Relations
    test: object
    by: str | None = None
    monotone: Any = None
    scale: Any = None

    def __post_init__(self) -> None:
        if self.model not in (names := get_args(ModelName)):
            raise MinriskError(
                f"There is no model {quote(self.model)}. {suggest(self.model, names)}"
            )
        if self.transform and self.model not in ("naive", "lda", "qda"):
            raise refusal(
                "{--transform} would change nothing, as the model {model} goes by the order of "
                "numbers. Leave it out, or choose {--model naive}, lda or qda.",
                model=self.model,
            )
        if as_monotone(self.monotone) and self.model not in ("auto", "scorecard"):
            raise refusal(
                "The model {model} cannot hold {--monotone}. Choose {--model auto} or scorecard.",
                model=self.model,
            )
        if self.scale is not None and self.model != "scorecard":
            raise refusal("{--scale} sets a card's points. Give it with {--model scorecard}.")
        if self.priors is not None and self.model == "scorecard":
            raise refusal(
                "A card's points hold for the table's own class mix. Leave {--prior} out."
            )
        if not isinstance(self.kinds, Mapping):
            raise MinriskError(f"kinds is {quote(self.kinds)}. Give a mapping from column to kind.")
        at_most_one(**self.goal, cost=self.costs or None)
        if self.priors is not None and self.promises:
            raise refusal("A promise holds for the table's own class mix. Leave {--prior} out.")
        Intervals(self.confidence, seed=self.seed)
        for name, value in self.goal.items():
            check_beta(value) if name == "beta" else check_share(value, name)

    @property
    def goal(self) -> dict[str, float]:
        """What a threshold is to be set for, if anything."""
        names = "min_precision", "min_recall", "beta"
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def promises(self) -> bool:
        return bool(self.goal) and self.beta is None


def run_training(data: object, dialect: Dialect, request: Request, listener: Listener) -> Trained:
    with single_threaded_blas(), ExitStack() as helpers:
        return _train(data, dialect, request, listener, helpers)


def _train(
    data: object, dialect: Dialect, request: Request, listener: Listener, helpers: ExitStack
) -> Trained:
    notify, seed, scheduler = listener.notify, request.seed, request.scheduler
    if request.test is data or _is_same_file(data, request.test):
        raise refusal("The {--test} table is the training table. Give other rows, or leave it out.")
    cells, target, kinds = open_for_training(data, dialect, request.target, request.kinds, notify)
    # With a margin, as columns may be left out, and a helper for a small job would be wasted.
    if request.model == "auto" and WORK_A_CELL * cells.rows * len(cells.columns) >= LARGE_JOB:
        helpers.enter_context(compiling_ahead(ahead.KERNELS, ahead.__name__))
    given, test_name = request.costs.read(dialect.decimal, notify), None
    relations = replace(request.relations, carried=given.carried(request.by))
    relations = relations.found_in(cells, target)
    with training_rows(cells, target, kinds, relations, scheduler, listener) as rows:
        require_two_classes(classes := rows.classes)
        costs = given.for_classes(classes)
        label = None if request.positive is None else typed_label(request.positive, classes)
        label = find_positive(classes, label, option(*request.goal) if request.goal else "")
        options = _options(request, cells, rows, label, notify)
        reading = ReadingRules.of(cells, rows.relations)
        if request.test is None:
            tested = rows.fit_and_test(options, seed, request.promises)
        else:
            model, table, labels = rows.fit(options, seed)
            source = request.test, Saved(model, None, target, reading), dialect, rows.relations
            truth, posterior, test_name = score_table(*source, seed, listener, scheduler)
            if relations.group or relations.time:
                rows.check_each(partial(check_apart, truth))
            tested = Tested(model, truth, posterior, False, table, labels, rows.count)
    model = with_column_evidence(tested.model, tested.table, _RANKED_ROWS)
    seen = tested.table, tested.labels, model.plan
    caveats = list(suspicions(*seen, relations, reading.dates or ()))
    scope = Scope(relations, test_name, tested.cross_validated, rows.dated, tuple(caveats))
    carried, kind = relations.carried, kinds.get(relations.carried.by or "", "")
    extras = carried.as_arguments(tested.truth.carried, cells.reader, kind)
    rule, evaluation = _judge(tested, costs, label, request, scope, extras, notify)
    caveats = [*leaks(*seen), *caveats, *_against_the_prior(evaluation)]
    for notice in *fallback_notices(model.plan), *caveats:
        notify(notice)
    figures = {name: (x.value, x.low, x.high) for name, x in main_figures(evaluation).items()}
    calibration: Calibration = ()
    if model.plan.recipe.model not in CALIBRATED and evaluation._truth:
        assert evaluation._scores is not None
        calibration = calibration_of(evaluation._scores, evaluation._truth)
    worth = worth_of(tested.labels.weights, tested.labels.groups)
    histograms = histograms_of(model, tested.table, tested.labels.weights)
    baseline = Baseline(figures, histograms, calibration, relations.group, worth)
    saved = Saved(model, rule, target, reading, positive=label, baseline=baseline)
    scope = replace(scope, caveats=tuple(caveats))
    counts = rows.count, tested.fitted_rows
    drawn = np.random.default_rng(0).permutation(tested.table.n_rows)[:_DRAWN_ROWS]
    some = tested.table[drawn], tested.labels[drawn]
    return Trained(saved, evaluation, cells.name, *counts, rows.profiles, scope, some)


def _is_same_file(*sources: object) -> bool:
    paths = [Path(each).resolve() for each in sources if isinstance(each, str | Path)]
    return len(set(paths)) < len(paths)


def _options(
    request: Request, cells: Cells, rows: TrainingRows, positive: Label | None, notify: Notify
) -> Options:
    """Checked against the classes, before the long work."""
    kinds, is_card = {each.name: each.kind for each in rows.profiles}, request.model == "scorecard"
    if request.transform and "gaussian" not in kinds.values():
        notify(Notice("idle-transform"))
    if is_card and (texts := [name for name, kind in kinds.items() if kind == "text"]):
        notify(Notice("text-on-card", *texts))
    pairs = (
        (cells.find(str(name), "to be monotone"), way)
        for name, way in as_monotone(request.monotone)
    )
    monotone = as_monotone(once_each(pairs, "A direction"), flipped=positive == rows.classes[0])
    seed, scale = (
        int(request.seed) * (is_card or request.model == "auto"),
        Scale.of(request.scale, positive),
    )
    recipe = Recipe(request.model, request.transform, seed, monotone, scale if is_card else None)
    recipe.check_classes(rows.classes)
    if monotone:
        find_positive(rows.classes, positive, option("monotone"))
    options = Options(recipe, kinds, given_priors(request.priors, rows.classes))
    options.settings(rows.classes)
    return options


def _judge(
    tested: Tested,
    costs: Costs | None,
    positive: Label | None,
    request: Request,
    scope: Scope,
    extras: Mapping[str, Any],
    notify: Notify,
) -> tuple[Rule, Evaluation]:
    """The rule, and how it does on the test rows."""
    truth, posterior, survey = tested.truth, tested.posterior, scope.relations.weight is not None
    if survey:  # so that the confusion matrix adds up to the rows
        truth = replace(truth, given_weights=truth.weights / truth.weights.mean())
    if tested.model.settings.priors:
        notify(Notice("test-at-priors"))
        truth = truth.with_shares(tested.model.prior.tolist())
    related: dict[str, Any] = {
        "sample_weight": truth.given_weights,
        "survey_weights": survey,
        "groups": truth.groups,
    }
    rule: Rule = costs
    if request.goal and positive is not None:
        goal = request.goal, request.confidence, scope.proviso
        rule = choose_cutoff(truth, related, posterior, positive, *goal)
    amounts = given_amounts(extras["data"], as_costs(costs), len(posterior))
    weighing = weigh_by_rule(posterior, truth.classes, rule, amounts)
    evaluation = evaluate(
        label_array(truth.classes)[truth.codes],
        posterior,
        label_array(weighing.prices.choices)[weighing.chosen],
        positive,
        costs=costs,
        classes=truth.classes,
        confidence=request.confidence,
        seed=request.seed,
        **related,
        **extras,
    )
    timed = replace(evaluation._scored()[0], times=truth.times)
    return rule, replace(evaluation, _beta=request.beta or 1.0, _truth=timed)


def _against_the_prior(e: Evaluation) -> list[Notice]:
    """A notice unless the log loss is clearly under that of the classes' shares."""
    truth = e._scored()[0]
    prior = -safe_log(truth.totals() / truth.weights.sum())[truth.codes]
    if (excess := e._mean_of(e._log_losses() - prior)).high < 0:
        return []
    doubt, loss = "clearly " * (excess.value < 0), e.log_loss.value
    return [Notice("no-better-than-prior", loss=loss, prior=loss - excess.value, doubt=doubt)]
