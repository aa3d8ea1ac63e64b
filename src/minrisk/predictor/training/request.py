"""What to train, and the checks of it that need no data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import option, refusal
from minrisk.data.history.learn_recipe import Task
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.relations import Relations
from minrisk.data.tables.labels import Label
from minrisk.decisions.given_costs import GivenCosts, at_most_one
from minrisk.evaluation.intervals.estimate import check_seed, check_share
from minrisk.evaluation.metrics.confusion import check_beta
from minrisk.evaluation.thresholds import PRECISION_UNDER_PRIORS
from minrisk.models.external.protocols import Prototype
from minrisk.models.meaning.encoder_files import Meaning, is_asked_for
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import ModelName, Transform

GoalName = Literal["min_precision", "min_recall", "beta"]

_TESTED_AT_CUTOFF = "An event log is tested at its latest cut-off, so it takes no {name}."
_REFUSED_FOR_LOG = {
    "group": "An event log's rows are grouped by {--who}, so it takes no {name}.",
    "time": "An event log's rows are ordered by {--when}, so it takes no {name}.",
    "horizon": "An event log has its horizon in the History, so it takes no other {name}.",
    "weight": "An event log is learnt as rows of entities, not of events, and those all weigh the "
    "same, so it takes no {name}.",
    "independent": _TESTED_AT_CUTOFF,
    "test": _TESTED_AT_CUTOFF,
    "scheduler": "An event log is learnt on this machine, so it takes no {name}.",
}


@dataclass(frozen=True)
class Goal:
    """What a threshold is set for: the `name` of an argument of `train`, and its value."""

    name: GoalName
    value: float

    @property
    def promised_figure(self) -> Literal["precision", "recall"] | None:
        """Return the figure that is to be at least `value` on new rows, if this is a promise."""
        if self.name == "beta":
            return None
        return "precision" if self.name == "min_precision" else "recall"


@dataclass(frozen=True)
class Request:
    """All the arguments of one call of `minrisk.train`, whose docstring describes the fields.

    The request has either the name of a `model` of minrisk's, or else the `user_estimator`. `task`
    is the user's `History`, if the data is an event log.
    """

    target: str
    model: ModelName | None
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
    meaning: Meaning = False
    scale: Any = None
    alpha: float | None = None
    independent: bool = False
    horizon: str | float | None = None
    user_estimator: Prototype | None = None
    task: Task | None = None
    join: object = None

    def __post_init__(self) -> None:
        self._check_estimator()
        self._check_model()
        self._check_test()
        self._check_goal()
        check_seed(self.seed)

    def check_for_log(self) -> None:
        """Refuse the options that a backtest on an event log has no place for."""
        given = {
            **self.relations.columns,
            "horizon": self.horizon,
            "independent": self.independent or None,
            "test": self.test,
            "scheduler": self.scheduler,
        }
        for name, value in given.items():
            if value is not None:
                raise refusal(_REFUSED_FOR_LOG[name] + " Leave that out.", name=option(name))

    def _check_estimator(self) -> None:
        """Refuse the options that the user's estimator cannot follow."""
        if self.user_estimator is None:
            return
        given = {
            "transform": self.transform,
            "alpha": self.alpha is not None,
            "monotone": as_monotone(self.monotone),
            "scale": self.scale is not None,
            "meaning": is_asked_for(self.meaning),
            "scheduler": self.scheduler,
        }
        for name, is_given in given.items():
            if is_given:
                raise MinriskError(
                    f"{name} is only for minrisk's own models. Leave it out, and set up your "
                    f"{self.user_estimator.name} by its own parameters."
                )

    def _check_model(self) -> None:
        """Refuse an unknown model, and the options that the model cannot follow."""
        if self.model is None:
            return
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
        if self.alpha is not None and self.model not in ("naive", "tan"):
            raise refusal(
                "The model {model} takes no {--alpha}. Leave it out, or choose {--model naive} or "
                "tan.",
                model=self.model,
            )
        if as_monotone(self.monotone) and self.model not in ("auto", "scorecard"):
            raise refusal(
                "The model {model} cannot hold {--monotone}. Choose {--model auto} or scorecard.",
                model=self.model,
            )
        if is_asked_for(self.meaning) and self.model != "auto":
            raise refusal(
                "Only the default model can weigh {--meaning}. Leave it out, or {--model} too."
            )
        if self.scale is not None and self.model != "scorecard":
            raise refusal("{--scale} sets a card's points. Give it with {--model scorecard}.")
        if self.priors is not None and self.model == "scorecard":
            raise refusal(
                "A card's points hold for the table's own class mix. Leave {--prior} out."
            )

    def _check_test(self) -> None:
        """Refuse options for the test that contradict each other."""
        if self.independent and (self.relations.group or self.relations.time or self.label_horizon):
            raise refusal(
                "{--independent} shuffles the rows, so it cannot go with {--group}, {--time} or "
                "{--horizon}. Leave one of them out."
            )

    def _check_goal(self) -> None:
        """Refuse several ways to decide rows, and a goal or a confidence that is out of range."""
        at_most_one(
            min_precision=self.min_precision,
            min_recall=self.min_recall,
            beta=self.beta,
            cost=self.costs or None,
        )
        if self.priors is not None and self.min_precision is not None:
            raise refusal(PRECISION_UNDER_PRIORS)
        check_share(self.confidence, "confidence")
        if self.beta is not None:
            check_beta(self.beta)
        elif self.goal:
            check_share(self.goal.value, self.goal.name)

    @property
    def label_horizon(self) -> LabelHorizon | None:
        """Return how long a label takes to be known, if the user has said."""
        return None if self.horizon is None else LabelHorizon.of(self.horizon)

    @property
    def goal(self) -> Goal | None:
        """Return what a threshold is to be set for, if anything."""
        if self.min_precision is not None:
            return Goal("min_precision", self.min_precision)
        if self.min_recall is not None:
            return Goal("min_recall", self.min_recall)
        if self.beta is not None:
            return Goal("beta", self.beta)
        return None

    @property
    def promises(self) -> bool:
        """Return whether a precision or a recall is to be promised."""
        return self.goal is not None and self.goal.promised_figure is not None
