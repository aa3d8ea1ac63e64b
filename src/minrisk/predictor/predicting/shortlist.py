"""Short lists of rows: the best ones for an action, or those nearest to another decision."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.base.formatting import expected_count, money
from minrisk.base.messages import refusal
from minrisk.data.reading.cells import detached, joined
from minrisk.data.reading.targets import typed_label
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import UNDECIDED, actions_of, as_costs, cost_columns
from minrisk.decisions.decide import RiskTable
from minrisk.decisions.margins import Margins
from minrisk.predictor.predictor import Predictor

# The sentence on a list names this many of the classes that it is expected to hold.
_NAMED_CLASSES = 3

MARGIN = "margin"
"""The column of each row's distance from another decision."""


@dataclass(frozen=True, kw_only=True)
class ExpectedYield:
    """What a budget's list is expected to hold and to save. `str()` gives it in sentences.

    Attributes:
        class_rows: The expected number of listed rows of each class, the largest first.
        saving: The expected gain of all listed rows against their best other action.
        is_money: Whether savings are in the costs' unit, and not a number of errors.
        losing_rows: How many rows at the list's end are expected to lose.
        best_saving: The saving without those.
    """

    action: Label
    rows: int
    class_rows: dict[Label, float]
    saving: float
    is_money: bool
    losing_rows: int
    best_saving: float

    def __str__(self) -> str:
        largest = list(self.class_rows.items())[:_NAMED_CLASSES]
        held = ", ".join(
            f"{expected_count(rows)} of the class {quote(label)}" for label, rows in largest
        )
        listed = "1 row" if self.rows == 1 else f"{self.rows:,} rows"
        words = (
            f"The list has {listed}. By the model's probabilities, its expected counts are {held}. "
            f"Choosing {quote(self.action)} for the whole list, and not each row's best other "
            f"action, should {self._effect(self.saving)}."
        )
        if self.losing_rows == self.rows > 0:
            words += " Another action is better for every listed row."
        elif self.losing_rows:
            last = "row" if self.losing_rows == 1 else f"{self.losing_rows:,} rows"
            words += (
                f" Another action is better for the last {last}. The rest of the list should "
                f"{self._effect(self.best_saving)}."
            )
        return words

    def _effect(self, saving: float) -> str:
        """Return what a saving or a loss does, such as "save 120" or "avoid about 3 errors"."""
        if self.is_money:
            return f"save {money(saving)}" if saving >= 0 else f"lose {money(-saving)}"
        count = expected_count(abs(saving))
        verb = "avoid" if saving >= 0 else "add"
        return f"{verb} about {count} {'error' if count == '1' else 'errors'}"


@dataclass(eq=False)
class _BestRows:
    """The rows of the highest merit so far: `size` of them, or all. Equal ones stay in order.

    With a size, it never holds three times that many rows.
    """

    size: int | None
    _batches: list[pl.DataFrame] = field(default_factory=list)
    _merits: list[Floats] = field(default_factory=list)
    _merit_to_beat: float = -np.inf

    def contenders(self, merits: Floats) -> Integers:
        """Return the positions of a batch's rows that may be among the best."""
        rows = np.flatnonzero(merits > self._merit_to_beat)
        return rows[_best_first(merits[rows])[: self.size]]

    def add(self, batch: pl.DataFrame, merits: Floats) -> None:
        """Take some rows, with their merits[rows]."""
        self._batches.append(detached(batch))
        self._merits.append(merits)
        if self.size and sum(map(len, self._merits)) >= self.size:
            _, best_merits = self.best()
            self._merit_to_beat = best_merits[-1]

    def best(self) -> tuple[pl.DataFrame, Floats]:
        """Return the best rows and their merits, the highest first, and forget all others."""
        merits = np.concatenate(self._merits)
        order = _best_first(merits)[: self.size]
        self._batches = [detached(joined(self._batches)[order])]
        self._merits = [merits[order]]
        return self._batches[0], self._merits[0]


@dataclass(eq=False)
class Shortlist:
    """The best rows so far. Offer it each batch by `admit`, and `add` the rows that it took.

    A row's merit is its gain from the action. Without a budget or costs by row, and if the action
    is a class, it is the probability of that class.

    Attributes:
        choices: All actions that the predictor's rule can take.
        choice: The position of the listed action among them.
        top: The budget, which is the most rows to list.
    """

    predictor: Predictor
    choices: tuple[Label, ...]
    choice: int
    top: int | None
    _listed: _BestRows = field(init=False)
    _posteriors: _BestRows = field(init=False)
    _admitted_merits: Floats = field(init=False)

    def __post_init__(self) -> None:
        self._listed = _BestRows(self.top)
        self._posteriors = _BestRows(self.top)

    @classmethod
    def of(cls, predictor: Predictor, only: Label | None, top: int | None) -> "Shortlist | None":
        """Return an empty list for these options of `predict`, or None if they select no rows."""
        if only is None and top is None:
            return None
        costs = as_costs(predictor.costs)
        choices = tuple(actions_of(costs, predictor.classes))
        if costs.reject is not None or predictor.rejects_by_threshold:
            choices += (UNDECIDED,)
        action = predictor.positive_class if only is None else typed_label(only, choices)
        if action is None or action not in choices:
            if only is None:
                raise refusal(
                    "{--top} needs an action to list rows for. Give {--only} one of {choices}.",
                    choices=choices,
                )
            raise MinriskError(f"The model never predicts {quote(only)}. {suggest(only, choices)}")
        if top and len(choices) < 2:
            raise refusal("There is no other action to gain against. Leave {--top} out.")
        return cls(predictor=predictor, choices=choices, choice=choices.index(action), top=top)

    def admit(self, risks: RiskTable, posterior: Floats) -> tuple[Integers, Floats]:
        """Return the positions of the batch's rows that may be listed, and their merits."""
        classes = self.predictor.classes
        action = self.choices[self.choice]
        has_costs_by_row = bool(cost_columns(as_costs(self.predictor.costs)))
        if action in classes and not self.top and not has_costs_by_row:
            merits = posterior[:, classes.index(action)]
        else:
            merits = risks.gains(self.choice)
        if self.top:
            rows = self._listed.contenders(merits)
            self._posteriors.add(pl.DataFrame(posterior[rows], orient="row"), merits[rows])
        else:
            rows = np.flatnonzero(risks.chosen == self.choice)
        self._admitted_merits = merits[rows]
        return rows, self._admitted_merits

    def add(self, batch: pl.DataFrame) -> None:
        """Take the result for the rows that were admitted last."""
        self._listed.add(batch, self._admitted_merits)

    def rows(self) -> pl.DataFrame:
        """Return the finished list."""
        return self._listed.best()[0]

    def expected_yield(self) -> ExpectedYield:
        """Return what a budget's finished list is expected to hold and to save."""
        posteriors, gains = self._posteriors.best()
        posterior = posteriors.to_numpy()
        classes = self.predictor.classes
        class_rows = posterior.sum(axis=0)
        # A threshold was set for another goal than the fewest errors, so no row loses by it.
        losing_rows = 0 if self.predictor.cutoff else int(np.count_nonzero(gains < 0))
        return ExpectedYield(
            action=self.choices[self.choice],
            rows=len(gains),
            class_rows={classes[k]: float(class_rows[k]) for k in np.argsort(-class_rows)},
            saving=float(gains.sum()),
            is_money=self.predictor.costs is not None,
            losing_rows=losing_rows,
            best_saving=float(gains[gains > 0].sum()),
        )


def _best_first(merits: Floats) -> Integers:
    """Return the positions by descending merit. Equal rows stay in their order."""
    return np.argsort(-merits, kind="stable")


class BorderlineRows:
    """The `size` nearest rows so far. Offer it each batch by `admit`, and `add` those it took."""

    def __init__(self, size: int) -> None:
        self._nearest = _BestRows(size)

    def admit(self, margins: Margins) -> Integers:
        """Return the positions of the batch's rows that may be listed.

        A row that has its decision whatever its class is never listed.
        """
        return self._nearest.contenders(-margins.distances)

    def add(self, batch: pl.DataFrame) -> None:
        """Take the result for the rows that were admitted last, which has the column `MARGIN`."""
        self._nearest.add(batch, -batch[MARGIN].to_numpy())

    def rows(self) -> pl.DataFrame:
        """Return the finished list, the nearest row first."""
        return self._nearest.best()[0]
