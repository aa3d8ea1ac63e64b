"""Train: read a table, fit a model, test it on unseen rows, and set its rule."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

from minrisk.decisions.costs import Costs
from minrisk.decisions.rule import Rule, decide_by_rule
from minrisk.densities.families import FAMILIES
from minrisk.errors import MinriskError, quote, suggest
from minrisk.evaluation.confusion import check_beta
from minrisk.evaluation.estimate import Intervals, check_share
from minrisk.evaluation.inputs import find_positive
from minrisk.models.explanation import with_column_evidence
from minrisk.models.plan import ModelName, Recipe, Transform
from minrisk.notices import Notice, Notify
from minrisk.reading.cells import Cells
from minrisk.reading.dataset import ColumnProfile, open_for_training, read_training_rows
from minrisk.reading.dialect import Dialect
from minrisk.reading.first_pass import is_large, stream_for_training
from minrisk.reading.rules import ReadingRules
from minrisk.reading.targets import typed_label
from minrisk.runtime.threads import single_threaded_blas
from minrisk.storage.model_file import Saved
from minrisk.tables.labels import Label, label_array
from minrisk.training.cutoffs import choose_cutoff
from minrisk.training.fitting import Options, require_two_classes
from minrisk.training.holdout import Tested, fit_and_test, tested_folds
from minrisk.training.leaks import leaks
from minrisk.training.streaming import fit_and_test_stream
from minrisk.weighted.learning.planning import fallback_notices
from minrisk.wording import option, refusal
from minrisk.workflows.choices import GivenCosts, at_most_one, given_priors
from minrisk.workflows.evaluate import evaluate
from minrisk.workflows.evaluation import Evaluation
from minrisk.workflows.listener import Listener
from minrisk.workflows.trained import Trained

_RANKED_ROWS = 1000  # enough to rank the columns by their evidence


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


@dataclass(frozen=True, eq=False)
class _TrainingRows:
    """Rows held in memory, or streamed."""

    profiles: tuple[ColumnProfile, ...]
    classes: tuple[Label, ...]
    count: int
    fit: Callable[[Options], Tested]


def run_training(data: object, dialect: Dialect, request: Request, listener: Listener) -> Trained:
    notify, seed = listener.notify, request.seed
    cells, target, kinds = open_for_training(data, dialect, request.target, request.kinds, notify)
    read = _held if request.scheduler is None and not is_large(cells) else _streamed
    with single_threaded_blas():
        with read(cells, target, kinds, request, listener) as rows:
            classes, found = rows.classes, {each.name: each.kind for each in rows.profiles}
            require_two_classes(classes)
            if request.transform and "gaussian" not in found.values():
                notify(Notice("idle-transform"))
            costs = request.costs.for_classes(classes, dialect.decimal, notify)
            recipe = Recipe(request.model, request.transform, int(seed) * (request.model == "auto"))
            options = Options(recipe, found, given_priors(request.priors, classes))
            options.settings(classes)  # refuses bad priors before the long work
            label = None if request.positive is None else typed_label(request.positive, classes)
            label = find_positive(classes, label, option(*request.goal) if request.goal else "")
            tested = rows.fit(options)
        rule, evaluation = _judge(tested, costs, label, request, notify)
        model = with_column_evidence(tested.model, tested.table, _RANKED_ROWS)
        for notice in (
            *fallback_notices(model.plan),
            *leaks(tested.table, tested.labels, model.plan),
        ):
            notify(notice)
    saved = Saved(model, rule, target, ReadingRules.of(cells))
    return Trained(saved, evaluation, cells.name, rows.count, rows.profiles, tested.cross_validated)


@contextmanager
def _held(
    cells: Cells, target: str, kinds: Mapping[str, str], request: Request, listener: Listener
) -> Iterator[_TrainingRows]:
    with listener.progress("Reading", None):
        dataset, labels = read_training_rows(cells, target, kinds, FAMILIES)
    table = dataset.table
    with listener.progress("Training", tested_folds(table.n_rows) + 1) as advance:
        fit = partial(
            fit_and_test,
            table,
            labels,
            seed=request.seed,
            on_fit=advance,
            keep_apart=request.promises,
        )
        yield _TrainingRows(dataset.profiles, labels.classes, table.n_rows, fit)


@contextmanager
def _streamed(
    cells: Cells, target: str, kinds: Mapping[str, str], request: Request, listener: Listener
) -> Iterator[_TrainingRows]:
    with listener.running("Training", cells, 3, request.scheduler) as runner:
        found = stream_for_training(cells, target, kinds, FAMILIES, runner)
        fit = partial(
            fit_and_test_stream,
            found.stream,
            rows=found.rows,
            seed=request.seed,
            keep_apart=request.promises,
            replan=not is_large(cells),  # a small file gets the model that it would get in memory
        )
        yield _TrainingRows(found.profiles, found.classes, found.rows, fit)
    for notice in *[Notice("streamed")] * is_large(cells), *found.stream.notices:
        listener.notify(notice)


def _judge(
    tested: Tested, costs: Costs | None, positive: Label | None, request: Request, notify: Notify
) -> tuple[Rule, Evaluation]:
    """The rule, and how it does on the test rows."""
    truth, posterior = tested.truth, tested.posterior
    if tested.model.settings.priors:
        notify(Notice("test-at-priors"))
        truth = truth.with_shares(tested.model.prior.tolist())
    rule: Rule = costs
    if request.goal and positive is not None:
        rule = choose_cutoff(truth, posterior, positive, request.goal, request.confidence)
    evaluation = evaluate(
        label_array(truth.classes)[truth.codes],
        posterior,
        decide_by_rule(posterior, truth.classes, rule),
        positive,
        costs=costs,
        sample_weight=truth.given_weights,
        classes=truth.classes,
        confidence=request.confidence,
        seed=request.seed,
    )
    return rule, replace(evaluation, _beta=request.beta or 1.0)
