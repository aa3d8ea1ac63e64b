"""What to train, and the checks of it that need no data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.messages import refusal
from minrisk.data.reading.horizon import LabelHorizon
from minrisk.data.reading.relations import Relations
from minrisk.data.tables.labels import Label
from minrisk.decisions.given_costs import GivenCosts, at_most_one
from minrisk.evaluation.confusion import check_beta
from minrisk.evaluation.estimate import Intervals, check_share
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import ModelName, Transform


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
    independent: bool = False
    horizon: str | float | None = None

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
        if self.independent and (self.relations.group or self.relations.time or self.label_horizon):
            raise refusal(
                "{--independent} shuffles the rows, so it cannot go with {--group}, {--time} or "
                "{--horizon}. Leave one of them out."
            )
        at_most_one(**self.goal, cost=self.costs or None)
        if self.priors is not None and self.promises:
            raise refusal("A promise holds for the table's own class mix. Leave {--prior} out.")
        Intervals(self.confidence, seed=self.seed)
        for name, value in self.goal.items():
            check_beta(value) if name == "beta" else check_share(value, name)

    @property
    def label_horizon(self) -> LabelHorizon | None:
        return None if self.horizon is None else LabelHorizon.of(self.horizon)

    @property
    def goal(self) -> dict[str, float]:
        """What a threshold is to be set for, if anything."""
        names = "min_precision", "min_recall", "beta"
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def promises(self) -> bool:
        return bool(self.goal) and self.beta is None
