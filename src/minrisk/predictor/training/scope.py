"""What the figures of a test stand for (new rows, new groups or later rows), also in words."""

from dataclasses import dataclass
from typing import Any, Literal

from minrisk.base import formatting
from minrisk.base.errors import listed, quote
from minrisk.base.notices import Notice
from minrisk.data.history.periods import date_of, in_words
from minrisk.decisions.rule import Proviso
from minrisk.evaluation.evaluation import Evaluation
from minrisk.predictor.design.column_names import entities_named
from minrisk.predictor.design.design import Backtest, Design, TimeOrder
from minrisk.predictor.training.periods import Period, evaluated_periods


@dataclass(frozen=True)
class GivenTest:
    """What is known of the test table that the user gave.

    Attributes:
        file: The name of its file or files, or None for a table in memory.
        is_later: Whether all of its rows are later than the training rows.
        known_share: The share of its tested rows that are of entities which were learnt, or
            None if that cannot be told.
    """

    file: str | None
    is_later: bool
    known_share: float | None


@dataclass(frozen=True)
class Scope:
    """How a model was tested. `describe_scope` puts it into words.

    Attributes:
        weight: The column of survey weights.
        test: The user's test table. Without one, training rows were held out.
        caveats: The notices that belong next to the figures.
    """

    design: Design
    weight: str | None
    test: GivenTest | None
    cross_validated: bool
    caveats: tuple[Notice, ...] = ()

    @property
    def groups(self) -> str:
        """Return what the groups are called, such as "customers"."""
        others = "entities" if self.design.backtest else "groups"
        return entities_named(self.design.group_column or "") or others

    @property
    def proviso(self) -> Proviso:
        """Return the rows that a promise on this test is for."""
        new_groups = None
        group_column = None
        if self.design.tests_new_groups and (self.test is None or self.test.known_share == 0):
            group_column = self.design.group_column
            new_groups = self.groups if group_column else "cases"
        later_rows: Literal["changing", "stable"] | None = None
        if self.design.may_drift:
            later_rows = "changing"
        elif self.design.time:
            later_rows = "stable"
        return Proviso(new_groups=new_groups, group_column=group_column, later_rows=later_rows)

    def to_dict(self) -> dict[str, Any]:
        """Return the design as `--json` prints it."""
        together = self.design.together
        time = self.design.time
        oversampling = self.design.oversampling
        backtest = self.design.backtest
        return {
            "together": together and together.reason,
            "columns": list(together.columns) if together else [],
            "time": time and time.column,
            "drifts": bool(time and time.drifts),
            "horizon": time and time.horizon and time.horizon.text,
            "oversampled": list(oversampling.rows_per_original) if oversampling else [],
            "backtest": backtest
            and {
                "events": backtest.n_events,
                "entities": backtest.n_entities,
                "active": backtest.recipe.active,
                "learnt": [str(date_of(day)) for day in backtest.learnt],
                "tested": [str(date_of(day)) for day in backtest.tested],
            },
        }

    def periods(self, evaluation: Evaluation) -> list[Period]:
        """Return the figures of each period of a test by time, and none for any other test."""
        times = evaluation.truth.times
        backtest = self.design.backtest
        if times is None or self.design.time is None or (backtest and len(backtest.tested) == 1):
            return []
        return evaluated_periods(evaluation, times, self.design.time.dated)


def describe_scope(scope: Scope) -> str:
    """Return a few sentences on the test rows, and on any oversampling or weights."""
    if scope.test:
        sentences = [_given_test(scope, scope.test)]
    elif scope.design.backtest:
        sentences = _backtest(scope.design.backtest, scope.groups)
    elif scope.design.time:
        sentences = [_later_rows(scope, scope.design.time)]
    else:
        sentences = [_shuffled_rows(scope)]
    if oversampling := scope.design.oversampling:
        classes = listed(oversampling.rows_per_original)
        sentences.append(f"The rows of {classes} were oversampled, so their copies count once.")
    if scope.weight:
        sentences.append(
            f"The rows are weighted by {quote(scope.weight)}, so the counts are those of as many "
            "typical rows."
        )
    return " ".join(sentences)


def _backtest(backtest: Backtest, entities: str) -> list[str]:
    """Describe the rows of an event log, and their test."""
    recipe = backtest.recipe
    event = recipe.predicted_event
    first, *_ = backtest.tested
    when = f"at the cut-off of {date_of(first)}"
    if len(backtest.tested) > 1:
        when = f"at {len(backtest.tested)} cut-offs from {date_of(first)} on"
    n_learnt = len(backtest.learnt)
    earlier = f"{n_learnt} earlier cut-offs" if n_learnt > 1 else "one earlier cut-off"
    return [
        f"The log's {backtest.n_events:,} events of {backtest.n_entities:,} {entities} became "
        f"{backtest.n_rows:,} training rows.",
        f"Each row describes one of the {entities} on a past date, called a cut-off, and its "
        f"outcome is yes if {event} followed within {in_words(recipe.horizon)}. A cut-off has "
        f"rows only for the {entities} that had an event in the previous "
        f"{in_words(recipe.active)}.",
        f"The model was backtested {when}, after learning from {earlier}. In another season, the "
        "figures can differ by more than their intervals.",
    ]


def _later_rows(scope: Scope, time: TimeOrder) -> str:
    """Describe a test by time."""
    design = scope.design
    column = design.group_column
    rows = f"later rows (column {time.column})"
    if design.copies_span_times:
        rows += " of which no copy was learnt"
    elif design.tests_new_groups:
        rows += f" of new {scope.groups} (column {column})"
    why = ", as the rows change over time" if time.drifts and not time.declared else ""
    gap = f", with a gap of {time.horizon.text} before them" if time.horizon else ""
    whose = ""
    if column and not design.tests_new_groups:
        whose = f" of these {scope.groups} (column {column})"
    return f"Tested on {rows}{gap}{why}. The figures stand for the future{whose}."


def _shuffled_rows(scope: Scope) -> str:
    """Describe a test on shuffled rows, or on shuffled groups of rows."""
    together = scope.design.together
    if together is None:
        return (
            "Tested on shuffled rows, held out from training. Expect about these figures on "
            "similar new rows."
        )
    if column := scope.design.group_column:
        return (
            f"Tested on new {scope.groups} (column {column}), with each one's rows kept "
            f"together. The figures stand for {scope.groups} that the model has not seen."
        )
    if together.reason == "copies":
        return (
            "Tested on new rows, with exact copies kept together. The figures stand for rows "
            "of which the model has seen no copy."
        )
    return (
        f"Tested on new cases, with near copies kept together (rows that are alike in "
        f"{listed(together.columns, 3)}). The figures stand for cases unlike any seen."
    )


def _given_test(scope: Scope, test: GivenTest) -> str:
    """Describe a test on the user's test table."""
    rows = "later rows" if test.is_later else "rows"
    column = scope.design.group_column
    whose = ""
    if test.known_share is None:
        whose = f", which may be of {scope.groups} that were learnt"
    elif test.known_share:
        known = formatting.percent(test.known_share)
        whose = f", of which {known} are of {scope.groups} that were learnt"
    elif column:
        whose = f", all of new {scope.groups}"
    if whose and column:
        whose += f" (column {column})"
    table = test.file or "the test table"
    return f"Tested on the {rows} of {table}{whose}. The figures stand for such rows."
