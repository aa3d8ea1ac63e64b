"""The rows for one action, best first: all that get it, or as many as a budget allows."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.formatting import money
from minrisk.base.messages import refusal
from minrisk.data.reading.cells import detached, joined
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import actions_of, as_costs
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.prices import UNDECIDED
from minrisk.predictor.predictor import Predictor


@dataclass(eq=False)
class Shortlist:
    """It is offered each run of rows with `admit`, and then given those that it took with `add`.

    `choice` is the action's position among `choices`. With `top`, it holds no more rows than that.
    """

    predictor: Predictor
    choices: tuple[Label, ...]
    choice: int
    top: int | None
    _runs: list[pl.DataFrame] = field(default_factory=list)
    _merits: list[Floats] = field(default_factory=list)
    _posteriors: list[Floats] = field(default_factory=list)
    _bar: float = -np.inf

    @classmethod
    def of(cls, predictor: Predictor, only: Label | None, top: int | None) -> "Shortlist | None":
        if only is None and top is None:
            return None
        classes, costs = predictor.model.classes, as_costs(predictor.costs)
        choices = (*actions_of(costs, classes), *[UNDECIDED] * (costs.reject is not None))
        if only is not None:
            if (action := typed_label(only, choices)) not in choices:
                raise MinriskError(
                    f"The model never predicts {quote(only)}. {suggest(only, choices)}"
                )
        else:
            positive = predictor.positive_class
            if positive is None or (action := positive) not in choices:
                raise refusal(
                    "{--top} needs an action to list rows for. Give {--only} one of {choices}.",
                    choices=choices,
                )
        if top and len(choices) < 2:
            raise refusal("There is no other action to gain against. Leave {--top} out.")
        return cls(predictor, choices, choices.index(action), top)

    def admit(self, risk_table: RiskTable, posterior: Floats) -> tuple[Integers, Floats]:
        """The rows that may be listed, and their merits: their gains, or a class's probability."""
        classes, action = self.predictor.model.classes, self.choices[self.choice]
        by_class = action in classes and not self.top
        merits = posterior[:, classes.index(action)] if by_class else risk_table.gains(self.choice)
        rows = np.flatnonzero(merits > self._bar if self.top else risk_table.chosen == self.choice)
        if self.top:
            rows = rows[_best_first(merits[rows])[: self.top]]
            self._posteriors.append(posterior[rows])
        self._merits.append(merits[rows])
        return rows, merits[rows]

    def add(self, run: pl.DataFrame) -> None:
        self._runs.append(detached(run))
        if self.top and sum(map(len, self._merits)) >= self.top:
            self._settle()
            self._bar = self._merits[0][-1]

    def rows(self) -> pl.DataFrame:
        self._settle()
        return self._runs[0]

    def _settle(self) -> None:
        order = _best_first(merits := np.concatenate(self._merits))[: self.top]
        self._runs, self._merits = [detached(joined(self._runs)[order])], [merits[order]]
        self._posteriors = [np.concatenate(self._posteriors)[order]] if self.top else []

    def in_words(self) -> str:
        """What a budget's finished list is expected to hold and to save."""
        (gains,), (posterior,), classes = (
            self._merits,
            self._posteriors,
            self.predictor.model.classes,
        )
        expected, action = posterior.sum(axis=0), quote(self.choices[self.choice])
        held = (f"{expected[k]:,.0f} of {quote(classes[k])}" for k in np.argsort(-expected)[:3])
        saving = money(float(gains.sum())) + " errors" * (not self.predictor.costs)
        words = (
            f"The {len(gains):,} rows for {action} are expected to hold about {', '.join(held)}, "
            f"and to save {saving} against the best other action."
        )
        # A threshold was set for another goal than the fewest errors.
        if not self.predictor.cutoff and (losing := np.count_nonzero(gains < 0)):
            words += (
                f" The last {losing:,} of them are expected to lose: without those, the list "
                f"saves {money(float(gains[gains > 0].sum()))}."
            )
        return words


def _best_first(merits: Floats) -> Integers:
    return np.argsort(-merits, kind="stable")
