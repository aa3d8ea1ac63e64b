"""`Predictor`: the workflows on a trained model, for Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import Notice, collect_warnings
from minrisk.base.user_text import printable
from minrisk.data.reading.amounts import find_amounts
from minrisk.data.reading.cells import joined
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.rules import ReadingRules
from minrisk.data.tables.labels import Label
from minrisk.decisions.costs import Costs, row_amounts
from minrisk.decisions.rule import Cutoff, Rule
from minrisk.evaluation.truth import find_positive
from minrisk.explaining.shapley import Shapley
from minrisk.explaining.typical import TypicalRows
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.marginals import marginal_of_bins
from minrisk.models.model import Model
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import Direction
from minrisk.predictor.frames import ROW, in_library_of, name_given, names_given
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.baseline import Baseline
from minrisk.predictor.monitoring.drift import Reference, references_of
from minrisk.predictor.monitoring.fingerprint import TrainingRowFinder
from minrisk.predictor.monitoring.ledger import Ledger

# Each workflow takes a Predictor and imports this module. So a method imports its workflow when
# it is called, which also spares every job the start-up time of the others.
if TYPE_CHECKING:
    from minrisk.evaluation.evaluation import Evaluation
    from minrisk.predictor.effects import Effects
    from minrisk.predictor.monitoring.findings import Monitoring
    from minrisk.predictor.records import RecordDecider
    from minrisk.predictor.training.result import TrainingResult
    from minrisk.predictor.training.scope import Period

_MOST_SHOWN = 5


class Wrapper(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The mark of a saved `MinRiskClassifier`, and whether the model's priors were given to it."""

    has_priors: bool


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A model with its decision rule, its reading rules and its target: what a model file holds.

    `train` and `Predictor.load` make one. It never changes; `update` and `merge` give a new one.

    Attributes:
        notices: What training, or the update, had to say. Each has a `code` and `columns`, and
            `str()` gives its sentence. Like `evaluation`, they are not saved or pickled.
    """

    model: Model
    rule: Rule = None
    target: str | None = None
    reading: ReadingRules | None = None
    wrapper: Wrapper | None = None
    positive: Label | None = None
    baseline: Baseline | None = None
    ledger: Ledger | None = None
    notices: tuple[Notice, ...] = ()
    training: TrainingResult | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise MinriskError("Make a Predictor with minrisk.train, or with Predictor.load(path).")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Predictor:
        """Read a file that `minrisk train` or any `save` wrote. Nothing in it is run.

        >>> import tempfile
        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     train(rows, "y", model="naive").save(f"{folder}/a.minrisk")
        ...     Predictor.load(f"{folder}/a.minrisk").classes
        ('a', 'b')
        """
        from minrisk.predictor.storage import model_file

        return model_file.load(path)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file, whole or not at all. The commands and `minrisk.load` read it.

        It replaces only an empty file or another model, unless `force` is true.
        """
        from minrisk.predictor.storage import model_file

        model_file.save(self, path, force=force)

    @property
    def evaluation(self) -> Evaluation | None:
        """What `evaluate` gives on rows that the model did not see; None unless just trained."""
        return self.training.evaluation if self.training else None

    @property
    def periods(self) -> list[Period]:
        """A test by time, period by period: each has a `start`, `end` and `evaluation`."""
        return self.training.periods if self.training else []

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels, sorted."""
        return self.model.classes

    def describe(self) -> dict[str, Any]:
        """The target, columns, classes, costs and threshold, as in `minrisk inspect --json`."""
        from minrisk.predictor.inspect import describe_model

        return describe_model(self)

    def predict(
        self,
        data: Any,
        keep: str | Sequence[str] = (),
        explain: int = 0,
        only: Label | None = None,
        top: int | None = None,
        *,
        likeliest: int | None = None,
        points: bool = False,
        priors: Any = None,
        accept_units: bool = False,
        **reading: Any,
    ) -> Any:
        """The table of `minrisk predict`: the kept columns, `prediction`, and each `p_<class>`.

        It comes in the data's own library, with a pandas frame's index; for a path or dicts, in
        Polars. Each notice is a warning.

        Args:
            data: As for `train`, or one dict. Columns are matched by name, and read by the rules
                of training.
            keep: Columns to copy.
            explain: Add this many columns `reason_1`, `reason_2`, ...: the strongest for the
                decision first, and then those against it.
            only: List only the rows with this prediction, the likeliest of that class first; for an
                action that is no class, those that gain most from it.
            top: List this many rows that gain most from the action of `only`, or else from the
                positive class. Their `gain` is the expected cost of the best other action, less
                that of this one. Without costs, every error costs 1.
            likeliest: In place of every `p_<class>`, give this many pairs of columns `class_1`,
                `probability_1`, ...
            points: Add a scorecard's `points`, and their parts: `base_points`, and
                `points_<column>` for each column.
            priors: Each class's share of these rows, where that differs from training.
            accept_units: Decide the rows even if a column is plainly in other units than in
                training, such as cents for euros. Without it, they are refused.
            reading: Any options of `read_table`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> calls = train(rows, "y", model="naive").predict(rows, keep="x", explain=1, only="b")
        >>> calls["x"].to_list(), calls["reason_1"][0]
        ([6, 5, 4], 'x = 6 (high): 43 times the odds of b')
        """
        from minrisk.predictor.predict import Listing, predictions

        rows = [data] if type(data) is dict else data
        is_bare = (names_given(keep) or (), explain, only, top, likeliest, points) == (
            (),
            0,
            None,
            None,
            None,
            False,
        )
        if (
            is_bare
            and type(explain) is int
            and priors is None
            and not reading
            and self._records.takes(rows)
        ):
            return pl.DataFrame(self._records.plain_columns(rows))
        kept = names_given(keep)
        with collect_warnings() as notices:
            source = self, data, Dialect.of(reading), Listener(notices.append)
            runs = predictions(
                *source, Listing(kept, explain, only, top, likeliest, priors, points, accept_units)
            )
            result = joined(list(runs))
            return in_library_of(data, result, result.columns.index("prediction"))

    @cached_property
    def _records(self) -> RecordDecider:
        from minrisk.predictor.records import RecordDecider

        return RecordDecider(self)

    def contributions(
        self, data: Any, of: Label | None = None, against: Label | None = None, **reading: Any
    ) -> Any:
        """Each column's Shapley value of log(p(of) / p(against)), as [rows, columns + 1].

        The last column, `base`, is the mean log-odds of typical training rows, and a row adds up
        to its own. `of` is by default the positive class, and `against` all the others. The frame
        is of the data's own library, as for `predict`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> found = train(rows, "y", model="naive").contributions([{"x": 6}], "b")
        >>> found.columns, round(found["x"][0], 2)
        (['x', 'base'], 3.75)
        """
        from minrisk.predictor.contributions import contributions

        with collect_warnings() as notices:
            runs = contributions(self, data, Dialect.of(reading), notices.append, of, against)
            return in_library_of(data, joined(list(runs)))

    def waterfall(
        self, row: Any, of: Label | None = None, against: Label | None = None, ax: Any = None
    ) -> Any:
        """Draw one row's `contributions` on Matplotlib axes, or on new ones, and return them.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> train(rows, "y", model="naive").waterfall({"x": 6}, "b").get_xlabel()
        'Log-odds of b'
        """
        from minrisk.output.report.model_plots import draw_waterfall
        from minrisk.predictor.contributions import contributions, default_class

        with collect_warnings() as notices:
            found = joined(list(contributions(self, row, Dialect(), notices.append, of, against)))
        if found.height != 1:
            raise MinriskError(
                f"A waterfall is of one row, and these are {found.height:,}. Pick one."
            )
        *parts, base = found.drop(ROW).row(0)
        title = f"Log-odds of {default_class(self) if of is None else of}"
        title += "" if against is None else f" against {against}"
        return draw_waterfall(found.columns, np.array(parts), ("A typical row", base), title, ax)

    def effects(self) -> Effects:
        """Each column's importance and effect on the odds, the strongest pairs, and telling words.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> effects = train(rows, "y", model="naive").effects()
        >>> list(effects.importance), effects.columns["x"].log_odds.shape
        (['x'], (6, 2))
        """
        from minrisk.predictor.effects import Effects

        return Effects._of(self)

    def monitor(self, data: Any, *, time: str | None = None, **reading: Any) -> Monitoring:
        """Which columns have drifted, and how good the decisions are, as by `minrisk monitor`.

        With the target among the columns, it has the true figures too; with `time`, each period's.

        >>> from minrisk import train
        >>> rows = [{"x": k % 50, "y": k % 50 + k % 7 > 30} for k in range(300)]
        >>> train(rows, "y", model="naive").monitor({"x": [1000 * k for k in range(50)]}).drifted
        ['x']
        """
        from minrisk.predictor.monitoring.assessment import monitored
        from minrisk.predictor.monitoring.findings import Monitoring

        with collect_warnings() as notices:
            source = self, data, Dialect.of(reading), Listener(notices.append)
            return Monitoring(monitored(*source, None if time is None else name_given(time)))

    def to_sql(self, database: str, table: str, keep: str | Sequence[str] = ()) -> str:
        """One SELECT of the kept columns, `prediction` and each `p_<class>`.

        `database` is "duckdb", "postgresql" or "sqlite", and `table` a name or "schema.name".

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> '"loans" AS t' in train(rows, "y", model="naive").to_sql("sqlite", table="loans")
        True
        """
        from minrisk.output.export.exporting import sql_of

        with collect_warnings() as notices:
            return sql_of(self, database, name_given(table), names_given(keep), notices.append)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto`, with an input [rows, 1] for each column, by the extra `onnx`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> [each.name for each in train(rows, "y", model="naive").to_onnx().graph.output]
        ['prediction', 'probabilities']
        """
        from minrisk.output.export.exporting import onnx_of

        with collect_warnings() as notices:
            return onnx_of(self, notices.append)

    def update(
        self,
        data: Any,
        *,
        target: str | None = None,
        empty_copy: bool = False,
        scheduler: str | None = None,
        accept_units: bool = False,
        accept_repeats: bool = False,
        **reading: Any,
    ) -> Predictor:
        """A new predictor that has also counted these rows, as by `minrisk update`.

        Its bins, weights and decision rule stay, but a promise is withdrawn. With `empty_copy`, it
        has counted only these rows, for a later `merge`. `target` is by default that of training.

        Rows that it has already counted are refused, unless `accept_repeats` is true. So is a
        column that is plainly in other units than in training, unless `accept_units` is true.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> first = train(rows, "y", model="naive")
        >>> shard = first.update([{"x": 0, "y": "a"}, {"x": 3, "y": "a"}], empty_copy=True)
        >>> first.merge(shard).describe()["class_rows"]
        [5.0, 3.0]
        """
        from minrisk.predictor.update import updated

        with collect_warnings() as notices:
            source = self, data, Dialect.of(reading), Listener(notices.append)
            target = None if target is None else name_given(target)
            predictor = updated(
                *source,
                target=target,
                empty_copy=empty_copy,
                scheduler=scheduler,
                accept_units=accept_units,
                accept_repeats=accept_repeats,
            )
        return replace(predictor, notices=tuple(notices), training=None)

    def merge(self, other: Predictor, *, accept_repeats: bool = False) -> Predictor:
        """A new predictor of both predictors' rows, as by `minrisk merge`. See `update`.

        Two that have counted the same rows are refused, unless `accept_repeats` is true.
        """
        from minrisk.predictor.update import merged

        if not isinstance(other, Predictor) or other is self:
            raise MinriskError("A predictor merges with another Predictor. Give one of other rows.")
        with collect_warnings() as notices:
            predictor = merged(
                {"this one": self, "The other": other},
                notices.append,
                accept_repeats=accept_repeats,
            )
        return replace(predictor, notices=tuple(notices), training=None)

    def to_html(self, path: str | os.PathLike[str] | None = None, *, force: bool = False) -> str:
        """The report of `minrisk train --report`; unless just trained, that of `inspect --report`.

        With a `path`, it is also written there. It replaces only an empty file or another report,
        unless `force` is true.
        """
        from minrisk.predictor.effects import model_report

        if self.training:
            return self.training.to_html(self, path, force=force)
        return model_report(self, path, force=force)

    @property
    def costs(self) -> Costs | None:
        """The costs by which rows are decided, if any. :meta private:"""
        return self.rule if isinstance(self.rule, Costs) else None

    @property
    def cutoff(self) -> Cutoff | None:
        """The threshold by which rows are decided, if any. :meta private:"""
        return self.rule if isinstance(self.rule, Cutoff) else None

    @property
    def positive_class(self) -> Label | None:
        """The class that was named as positive, or that plainly is. :meta private:"""
        named = self.cutoff.positive if self.cutoff else self.positive
        return find_positive(self.classes, named)

    @cached_property
    def dates(self) -> frozenset[str]:
        """The columns that held dates in training. :meta private:"""
        plan = self.model.plan
        names = set(self.reading.dates or ()) if self.reading else set()
        # Without reading rules, only the default model knows.
        for factor in plan.factors:
            if isinstance(factor, Tabular):
                names.update(plan.name_of(each.column) for each in factor.coding.horizons)
        return frozenset(names)

    @cached_property
    def columns(self) -> list[str]:
        """All the columns that training's table had, used or not. :meta private:"""
        plan = self.model.plan
        modelled = [plan.name_of(column) for column in range(len(plan.kinds))]
        read = self.reading.columns if self.reading else ()
        return list(dict.fromkeys([*modelled, *read]))

    @cached_property
    def amounts(self) -> dict[str, str]:
        """The table's column for each name that the costs use. :meta private:"""
        return find_amounts(self.columns, row_amounts(self.costs))

    @cached_property
    def needed(self) -> dict[str, str]:
        """The columns that a decision needs, each with the type of its values.

        The type is "number", "date", "category" or "text". :meta private:
        """
        plan = self.model.plan
        types = {}
        for column in plan.used_columns:
            name = plan.name_of(column)
            if plan.kinds[column] == "categorical":
                types[name] = "category"
            elif plan.kinds[column] == "text":
                types[name] = "text"
            else:
                types[name] = "date" if name in self.dates else "number"
        for name in self.amounts.values():
            types.setdefault(name, "date" if name in self.dates else "number")
        return types

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        """The columns that a decision needs as numbers, which dates are not. :meta private:"""
        return tuple(name for name, holds in self.needed.items() if holds == "number")

    @cached_property
    def references(self) -> list[Reference]:
        """Each column's distribution in training, to measure drift against. :meta private:"""
        return references_of(self._typical)

    @cached_property
    def counted(self) -> Ledger:
        """The record of the rows that the model has counted.

        It is inferred for an older file, and for an estimator's model. :meta private:
        """
        if self.ledger and self.ledger.describes(self.model):
            return self.ledger
        return Ledger.inferred(self.model, self.references)

    def training_row_finder(self) -> TrainingRowFinder:
        """Return a new finder of training's own rows in a table. :meta private:"""
        fingerprint = self.baseline.fingerprint if self.baseline else None
        return TrainingRowFinder(fingerprint, self.model.plan.used_columns)

    @property
    def directions(self) -> dict[str | int, Direction]:
        """The monotone columns' directions for the positive class, or else the second class.

        :meta private:
        """
        is_first = self.positive_class == self.classes[0]
        return dict(as_monotone(dict(self.model.plan.recipe.monotone), flipped=is_first))

    @cached_property
    def shapley(self) -> Shapley:
        """The calculator of the model's Shapley values. :meta private:"""
        return Shapley(self._typical)

    @cached_property
    def _typical(self) -> TypicalRows:
        stored = self.baseline.histograms if self.baseline else ()
        spreads = {
            h.column: marginal_of_bins(h.column, h.edges, np.array(h.counts)) for h in stored
        }
        return TypicalRows(self.model, spreads, self.dates)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle as the model file, which every later release opens."""
        from minrisk.predictor.storage import model_file

        try:
            return {"file": model_file.to_bytes(self)}
        except UnicodeError:  # no file holds half a surrogate pair
            bare = replace(self, notices=(), training=None)
            return {field.name: getattr(bare, field.name) for field in fields(bare)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from minrisk.predictor.storage import model_file

        if "file" in state:
            state = vars(model_file.from_bytes(state["file"]))
        vars(self).update(state)

    def __repr__(self) -> str:
        from minrisk.output.report.plain_words import plain_summary

        first, *rest = self._sentences()
        figures = plain_summary(self.evaluation.figures) if self.evaluation else []
        return "\n".join(map(printable, [first, *figures, *rest]))

    def _repr_html_(self) -> str:
        from minrisk.output.report.page import render_summary  # Matplotlib is slow to import

        return render_summary(self.evaluation, self._sentences())

    def _sentences(self) -> list[str]:
        trained = self.training
        model, rule = self.model, trained.threshold_in_words if trained else self.cutoff
        first = (
            f"Predictor of {self.target or 'the classes'} ({listed(model.classes)}): the "
            f"{model.plan.recipe.model} model of {model.summary.totals.sum():,.0f} rows and "
            f"{len(model.plan.used_columns):,} columns."
        ) + (f" {' '.join(trained.headline)} {trained.tested_on}:" if trained else "")
        otherwise = "the action of least expected cost" if self.costs else "the likeliest class"
        # Caveats come last, and matter most.
        notes = [f"Note: {notice}" for notice in self.notices[::-1][:_MOST_SHOWN]]
        notes += ["The other notices are in .notices."] * (len(self.notices) > _MOST_SHOWN)
        return [first, str(rule or f"Each row gets {otherwise}."), *notes]
