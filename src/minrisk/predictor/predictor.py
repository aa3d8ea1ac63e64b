"""`Predictor`: a trained model, and all that Python, the commands and the server do with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, cast

import msgspec
import numpy as np
import polars as pl

from minrisk.base.arrays import Floats, PriorsLike
from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notice
from minrisk.data.history.apply_recipe import AsOf
from minrisk.data.history.features import feature_kinds, value_features
from minrisk.data.history.recipe import HistoryRecipe
from minrisk.data.history.tables import Sources
from minrisk.data.reading.amounts import find_amounts
from minrisk.data.reading.cells import joined
from minrisk.data.reading.dialect import Dialect
from minrisk.data.reading.formats.frame import NamedFrame
from minrisk.data.reading.rules import ModelColumns, ReadingRules
from minrisk.data.tables.labels import Label
from minrisk.data.tables.table import Table
from minrisk.decisions.costs import Costs, row_amounts
from minrisk.decisions.rule import Cutoff, Rule
from minrisk.evaluation.inputs.positive_class import find_positive
from minrisk.explaining.observed import Observed
from minrisk.explaining.sampled_shapley import calculator_for
from minrisk.explaining.shapley import ShapleyCalculator
from minrisk.explaining.typical import TypicalRows
from minrisk.models.default.tabular_factor import Tabular
from minrisk.models.external.external_model import ExternalModel
from minrisk.models.model import FittedModel, Model
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import Direction
from minrisk.models.unseen import known_levels
from minrisk.predictor.listener import Listener, listening
from minrisk.predictor.monitoring.baseline import Baseline
from minrisk.predictor.monitoring.drift import Reference, references_of
from minrisk.predictor.monitoring.fingerprint import TrainingRowFinder
from minrisk.predictor.monitoring.ledger import Ledger
from minrisk.predictor.predicting.new_rows import NewRows
from minrisk.predictor.user_frames import (
    ROW,
    in_library_of,
    name_given,
    names_given,
    new_frame_like,
)

# The module of each job takes a Predictor and imports this one. So a method imports its job when it
# is called, which also spares every job the start-up time of the others.
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto

    from minrisk.evaluation.evaluation import Evaluation
    from minrisk.explaining.calculation import Calculation
    from minrisk.explaining.effects import Effects
    from minrisk.predictor.monitoring.findings import Monitoring
    from minrisk.predictor.predicting.records import PlainRecords
    from minrisk.predictor.training.periods import Period
    from minrisk.predictor.training.result import TrainingResult
    from minrisk.predictor.user_frames import Data, FrameT, NonFrame, PathLike, ReadingOptions

ValueType: TypeAlias = Literal["number", "date", "category", "text"]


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

    model: FittedModel
    rule: Rule = None
    target: str | None = None
    reading: ReadingRules | None = None
    wrapper: Wrapper | None = None
    positive: Label | None = None
    baseline: Baseline | None = None
    stored_ledger: Ledger | None = None
    notices: tuple[Notice, ...] = ()
    training: TrainingResult | None = None
    loaded_from: str | None = None
    history: HistoryRecipe | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, FittedModel):
            raise MinriskError("Make a Predictor with minrisk.train, or with Predictor.load(path).")

    @classmethod
    def load(cls, path: PathLike) -> Predictor:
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

    def save(self, path: PathLike, *, force: bool = False) -> None:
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

    @property
    def estimator(self) -> object | None:
        """The fitted clone of the estimator that `train` was given, before any calibration."""
        return self.model.classifier.estimator if isinstance(self.model, ExternalModel) else None

    def describe(self) -> dict[str, Any]:
        """Return the target, columns, classes and rule, as `minrisk inspect --json` prints them."""
        from minrisk.predictor.inspecting.inspect import describe_model

        return describe_model(self).to_dict()

    def predict(
        self,
        data: FrameT | NonFrame,
        keep: str | Sequence[str] = (),
        explain: int = 0,
        only: Label | None = None,
        top: int | None = None,
        *,
        borderline: int | None = None,
        likeliest: int | None = None,
        points: bool = False,
        priors: PriorsLike | None = None,
        accept_units: bool = False,
        as_of: AsOf = None,
        join: Data | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> FrameT:
        """Return a table of the kept columns, `prediction`, and each `p_<class>`.

        It comes in the data's own library, with a pandas frame's index; for a path or dicts, in
        Polars. Each notice is a warning.

        Args:
            data: As for `train`, or one dict. Columns are matched by name, and read by the rules
                of training. A model of an event log takes a log, and gives a row for each active
                entity, with its column first.
            keep: Columns to copy.
            explain: Add this many columns `reason_1`, `reason_2`, ...: the strongest for the
                decision first, and then those against it.
            only: List only the rows with this prediction, the likeliest of that class first; for an
                action that is no class, those that gain most from it.
            top: List this many rows that gain most from the action of `only`, or else from the
                positive class. Their `gain` is the expected cost of the best other action, less
                that of this one. Without costs, every error costs 1.
            borderline: List this many rows that are nearest to another decision, which are the
                ones to label next. That decision is their `alternative`, and their `margin` is the
                probability that must pass from one class to another to reach it.
            likeliest: In place of every `p_<class>`, give this many pairs of columns `class_1`,
                `probability_1`, ...
            points: Add a scorecard's `points`, and their parts: `base_points`, and
                `points_<column>` for each column.
            priors: Each class's share of these rows, where that differs from training.
            accept_units: Decide the rows even if a column is plainly in other units than in
                training, such as cents for euros. Without it, they are refused.
            as_of: For a log, the day on which to decide, such as "2024-07-01". Later events do not
                count. By default it is the day after the last event.
            join: For a log, the table with one row for each entity.
            reading: Any options of `read_table`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> calls = train(rows, "y", model="naive").predict(rows, keep="x", explain=1, only="b")
        >>> calls["x"].to_list(), calls["reason_1"][0]
        ([6, 5, 4], 'x = 6 (high): 43 times the odds of b')
        """
        from minrisk.predictor.predicting.predict import PredictOptions, predictions

        options = PredictOptions(
            keep=names_given(keep),
            explain=explain,
            only=only,
            top=top,
            borderline=borderline,
            likeliest=likeliest,
            priors=priors,
            points=points,
            accept_units=accept_units,
        )
        records: Any = [data] if type(data) is dict else data
        is_plain_call = options.are_default and not reading and as_of is None and join is None
        if is_plain_call and not self.history and self.plain_records.are_plain(records):
            return cast("FrameT", pl.DataFrame(self.plain_records.predict(records)))
        with listening() as listener:
            rows = self._new_rows(data, join, as_of, reading, listener, keep=options.keep)
            result = joined(list(predictions(self, rows, listener, options)))
            n_kept = result.columns.index("prediction")
            return cast("FrameT", rows.result_frame(result, n_kept))

    def predict_proba(
        self,
        data: Data,
        *,
        priors: PriorsLike | None = None,
        accept_units: bool = False,
        as_of: AsOf = None,
        join: Data | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Floats:
        """Return the `p_<class>` of `predict` as an array [rows, classes], ordered as `classes`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> train(rows, "y", model="naive").predict_proba({"x": [3.5]}).round(2).tolist()
        [[0.5, 0.5]]
        """
        from minrisk.predictor.predicting.predict import PredictOptions, predictions

        options = PredictOptions(priors=priors, accept_units=accept_units)
        with listening() as listener:
            rows = replace(self._new_rows(data, join, as_of, reading, listener), keep=[])
            table = joined(list(predictions(self, rows, listener, options)))
        return table.drop("prediction", ROW).to_numpy(order="c", writable=True)

    def predict_batches(
        self,
        data: Data,
        *,
        keep: str | Sequence[str] = (),
        explain: int = 0,
        only: Label | None = None,
        top: int | None = None,
        borderline: int | None = None,
        likeliest: int | None = None,
        points: bool = False,
        priors: PriorsLike | None = None,
        accept_units: bool = False,
        as_of: AsOf = None,
        join: Data | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Iterator[pl.DataFrame]:
        """Yield the table of `predict` in Polars frames, so that files may be larger than memory.

        This is what `minrisk predict` writes. The warnings come after the last batch.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> [batch.shape for batch in train(rows, "y", model="naive").predict_batches(rows)]
        [(6, 3)]
        """
        from minrisk.predictor.predicting.predict import PredictOptions, predictions

        options = PredictOptions(
            keep=names_given(keep),
            explain=explain,
            only=only,
            top=top,
            borderline=borderline,
            likeliest=likeliest,
            priors=priors,
            points=points,
            accept_units=accept_units,
        )
        with listening() as listener:
            rows = self._new_rows(data, join, as_of, reading, listener, keep=options.keep)
            are_given_out = not listener.holds_batches_back
            batches = predictions(self, rows, listener, options, are_given_out=are_given_out)
            for batch in batches:
                yield batch.drop(ROW)

    def history_table(
        self,
        log: FrameT | NonFrame,
        *,
        as_of: AsOf = None,
        join: Data | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> FrameT:
        """Return the features that `predict` makes of an event log, a row for each active entity.

        The exports, the server and `contributions` take these columns. With an `as_of` that is a
        horizon before the end of the log and after training's, the `outcome` is added.

        >>> from minrisk import History, train
        >>> days = [(who, day) for who in range(40) for day in range(1 + who % 7, 29, 1 + who % 9)]
        >>> log = [{"who": who, "day": f"2024-02-{day:02}"} for who, day in days]
        >>> predictor = train(log, history=History("who", "day", "4d"))
        >>> predictor.history_table(log).columns[:3]
        ['who', 'cutoff', 'days since the last event']
        """
        if self.history is None:
            raise MinriskError("The model was trained on a table. Give one of an event log.")
        with listening() as listener:
            rows = self._new_rows(log, join, as_of, reading, listener, with_outcomes=True)
        if not isinstance(rows.data, NamedFrame):
            raise MinriskError("The data already holds the model's features. Give the event log.")
        return cast("FrameT", new_frame_like(log, rows.data.frame))

    def contributions(
        self,
        data: FrameT | NonFrame,
        of: Label | None = None,
        against: Label | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> FrameT:
        """Return each column's Shapley value of log(p(of) / p(against)), as [rows, columns + 1].

        The last column, `base`, is the mean log-odds of typical training rows, and a row adds up
        to its own. `of` is by default the positive class, and `against` all the others. The frame
        is of the data's own library, as for `predict`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> found = train(rows, "y", model="naive").contributions([{"x": 6}], "b")
        >>> found.columns, round(found["x"][0], 2)
        (['x', 'base'], 3.75)
        """
        from minrisk.predictor.inspecting.contributions import contributions

        with listening() as listener:
            batches = contributions(self, data, Dialect.of(reading), listener.notify, of, against)
            return cast("FrameT", in_library_of(data, joined(list(batches))))

    def show_work(
        self,
        row: Data,
        number: int | None = None,
        *,
        keep: str | Sequence[str] = (),
        priors: PriorsLike | None = None,
        accept_units: bool = False,
        as_of: AsOf = None,
        join: Data | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Calculation:
        """Return one row's decision worked out step by step, to print and to check by hand.

        Of several rows, `number` picks one, counting from 1. The rest is as for `predict`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> work = train(rows, "y", model="naive").show_work({"x": 6})
        >>> [step.kind for step in work.steps], work.choice
        (['prior', 'normal'], 'b')
        """
        from minrisk.predictor.inspecting.show_work import calculation_of

        with listening() as listener:
            rows = self._new_rows(row, join, as_of, reading, listener, keep=names_given(keep))
            return calculation_of(
                self, rows, listener.notify, number=number, priors=priors, accept_units=accept_units
            )

    def waterfall(
        self,
        row: Data,
        of: Label | None = None,
        against: Label | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw one row's `contributions` on Matplotlib axes, or on new ones, and return them.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> train(rows, "y", model="naive").waterfall({"x": 6}, "b").get_xlabel()
        'Log-odds of b'
        """
        from minrisk.output.report.model_plots import draw_waterfall
        from minrisk.predictor.inspecting.contributions import contributions, default_class

        with listening() as listener:
            found = joined(list(contributions(self, row, Dialect(), listener.notify, of, against)))
        if found.height != 1:
            raise MinriskError(
                f"A waterfall is of one row, and these are {found.height:,}. Pick one."
            )
        *parts, base = found.drop(ROW).row(0)
        title = f"Log-odds of {default_class(self) if of is None else of}"
        if against is not None:
            title += f" against {against}"
        return draw_waterfall(found.columns, np.array(parts), ("A typical row", base), title, ax)

    def effects(self) -> Effects:
        """Return each column's importance and effect, the strongest pairs, and telling words.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> effects = train(rows, "y", model="naive").effects()
        >>> list(effects.importance), effects.columns["x"].log_odds.shape
        (['x'], (6, 2))
        """
        from minrisk.predictor.inspecting.inspect import effects_of

        return effects_of(self)

    def monitor(
        self,
        data: Data,
        *,
        time: str | None = None,
        as_of: AsOf = None,
        join: Data | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Monitoring:
        """Return which columns have drifted, and how good the decisions on these rows are.

        With the target among the columns, it has the true figures too; with `time`, each period's.
        An event log is taken as by `predict`, and has the true figures if it goes on for a horizon
        after `as_of`.

        >>> from minrisk import train
        >>> rows = [{"x": k % 50, "y": k % 50 + k % 7 > 30} for k in range(300)]
        >>> train(rows, "y", model="naive").monitor({"x": [1000 * k for k in range(50)]}).drifted
        ['x']
        """
        from minrisk.predictor.monitoring.assessment import monitored

        time = None if time is None else name_given(time)
        with listening() as listener:
            rows = self._new_rows(data, join, as_of, reading, listener, with_outcomes=True)
            return monitored(self, rows.data, rows.dialect, listener, time)

    def to_sql(self, database: str, table: str, keep: str | Sequence[str] = ()) -> str:
        """Return one SELECT of the kept columns, `prediction` and each `p_<class>`.

        `database` is "duckdb", "postgresql" or "sqlite", and `table` a name or "schema.name".

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> '"loans" AS t' in train(rows, "y", model="naive").to_sql("sqlite", table="loans")
        True
        """
        from minrisk.output.export.exporting import sql_of

        with listening() as listener:
            return sql_of(self, database, name_given(table), names_given(keep), listener.notify)

    def to_onnx(self) -> ModelProto:
        """Return an ONNX model with an input [rows, 1] for each column. It needs the extra `onnx`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> [each.name for each in train(rows, "y", model="naive").to_onnx().graph.output]
        ['prediction', 'probabilities']
        """
        from minrisk.output.export.exporting import onnx_of

        with listening() as listener:
            return onnx_of(self, listener.notify)

    def export(
        self,
        path: PathLike,
        *,
        database: str | None = None,
        table: str | None = None,
        keep: str | Sequence[str] = (),
        force: bool = False,
    ) -> None:
        """Write `to_sql` to a .sql file, `to_onnx` to .onnx, or a scorecard's workbook to .xlsx.

        It replaces only an empty file or another export, unless `force` is true.

        >>> import pathlib, tempfile
        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "a.sql")
        ...     train(rows, "y", model="naive").export(path, database="sqlite", table="loans")
        ...     '"loans" AS t' in path.read_text()
        True
        """
        from minrisk.output.export.exporting import export_file

        with listening() as listener:
            export_file(
                self,
                Path(path),
                database=database,
                table=table,
                keep=names_given(keep),
                notify=listener.notify,
                force=force,
            )

    def update(
        self,
        data: Data,
        *,
        target: str | None = None,
        empty_copy: bool = False,
        scheduler: str | None = None,
        accept_units: bool = False,
        accept_repeats: bool = False,
        **reading: Unpack[ReadingOptions],
    ) -> Predictor:
        """Return a new predictor that has also counted these rows.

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

        with listening() as listener:
            return updated(
                self,
                data,
                Dialect.of(reading),
                listener,
                target=None if target is None else name_given(target),
                empty_copy=empty_copy,
                scheduler=scheduler,
                accept_units=accept_units,
                accept_repeats=accept_repeats,
            )

    def merge(self, other: Predictor, *more: Predictor, accept_repeats: bool = False) -> Predictor:
        """Return a new predictor of all these predictors' rows. `update` has an example.

        Two that have counted the same rows are refused, unless `accept_repeats` is true.
        """
        from minrisk.predictor.update import merged

        with listening() as listener:
            return merged([self, other, *more], listener, accept_repeats=accept_repeats)

    def to_html(self, path: PathLike | None = None, *, force: bool = False) -> str:
        """Return the report on the test if it was just trained, and else that on its effects.

        With a `path`, it is also written there. It replaces only an empty file or another report,
        unless `force` is true.
        """
        from minrisk.predictor.inspecting.inspect import model_report

        if self.training is None:
            return model_report(self, path, force=force)
        with listening() as listener:
            return self.training.to_html(self, path, flags=listener.uses_flags, force=force)

    # The members below are for minrisk's own modules, and the reference leaves them out.

    def _new_rows(
        self,
        data: object,
        join: object,
        as_of: AsOf,
        reading: ReadingOptions,
        listener: Listener,
        *,
        keep: Sequence[str] = (),
        with_outcomes: bool = False,
    ) -> NewRows:
        """Return the rows that the arguments of a public call stand for."""
        sources = Sources(data, join, Dialect.of(reading))
        rows = NewRows.of(
            self.history, sources, as_of, listener.notify, keep=keep, with_outcomes=with_outcomes
        )
        if rows.day:
            listener.inform(f"The rows are the entities that are active on {rows.day}.")
        return rows

    def posterior(self, table: Table, priors: PriorsLike | None = None) -> Floats:
        """Return the probabilities [rows, classes] for rows that have been read. :meta private:"""
        return self.model.probabilities(table, priors)

    @cached_property
    def model_columns(self) -> ModelColumns:
        """The names, kinds and levels by which new rows are read. :meta private:"""
        plan = self.model.plan
        if plan.names is None:
            raise MinriskError(
                "The model was fitted on columns without names, so a table's columns cannot be "
                "matched to it. Fit it on a frame whose names are text, or use minrisk.load."
            )
        return ModelColumns(plan.names, plan.kinds, self.levels)

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels that the model knows of each categorical column. :meta private:"""
        plan = self.model.plan
        return {plan.name_of(column): known for column, known in known_levels(self.model).items()}

    @cached_property
    def plain_records(self) -> PlainRecords:
        """The shortcut for a few records that need no reading. :meta private:"""
        from minrisk.predictor.predicting.records import PlainRecords

        return PlainRecords(self)

    @property
    def costs(self) -> Costs | None:
        """The costs by which rows are decided, if any. :meta private:"""
        return self.rule if isinstance(self.rule, Costs) else None

    @property
    def cutoff(self) -> Cutoff | None:
        """The threshold by which rows are decided, if any. :meta private:"""
        return self.rule if isinstance(self.rule, Cutoff) else None

    @property
    def rejects_by_threshold(self) -> bool:
        """Whether a threshold leaves the unsure rows undecided. :meta private:"""
        return self.cutoff is not None and self.cutoff.positive is None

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
    def needed(self) -> dict[str, ValueType]:
        """The columns that a decision needs, each with the type of its values. :meta private:"""
        plan = self.model.plan
        types: dict[str, ValueType] = {}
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
        """The numbers that a decision needs, and that could come in other units. :meta private:"""
        numbers = (name for name, value_type in self.needed.items() if value_type == "number")
        return tuple(name for name in numbers if name not in self.grow_with_the_log)

    @cached_property
    def grow_with_the_log(self) -> set[str]:
        """The features that count a log's days or add up its events. :meta private:"""
        if self.history is None:
            return set()
        columns = value_features(self.history)
        steady = {name for name in columns if not self.history.joined.holds_dates(columns[name])}
        return feature_kinds(self.history).keys() - steady

    @cached_property
    def references(self) -> list[Reference]:
        """Each column's distribution in training, to measure drift against. :meta private:"""
        return references_of(self._typical)

    @cached_property
    def ledger(self) -> Ledger:
        """The record of the rows that the model has counted.

        It is the stored one, but is inferred for an older file and for an estimator's model.
        :meta private:
        """
        if self.stored_ledger and self.stored_ledger.describes(self.model):
            return self.stored_ledger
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
    def shapley(self) -> ShapleyCalculator:
        """The calculator of the model's Shapley values. :meta private:"""
        return calculator_for(self._typical)

    @property
    def observed(self) -> Observed | None:
        """What training's real rows showed, while it is true of the model. :meta private:"""
        observed = self.baseline.observed if self.baseline else None
        return observed if observed and observed.describes(self.model) else None

    def with_observed(self, observed: Observed | None) -> Predictor:
        """Return the predictor with this record of its real rows. :meta private:"""
        if self.baseline is None:
            return self
        return replace(self, baseline=msgspec.structs.replace(self.baseline, observed=observed))

    @cached_property
    def _typical(self) -> TypicalRows:
        """The distribution of the training rows, as far as the model file keeps it."""
        marginals = self.baseline.marginals() if self.baseline else {}
        return TypicalRows(self.model, marginals, self.dates)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle as the model file, which every later release opens, if one can hold the model."""
        from minrisk.predictor.storage import model_file

        if isinstance(self.model, Model):
            with suppress(UnicodeError):  # No file holds half a surrogate pair.
                return {"file": model_file.to_bytes(self)}
        bare = replace(self, notices=(), training=None)
        return {field.name: getattr(bare, field.name) for field in fields(bare)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from minrisk.predictor.storage import model_file

        if "file" in state:
            state = vars(model_file.from_bytes(state["file"]))
        vars(self).update(state)

    def __repr__(self) -> str:
        from minrisk.output.report.model_text import summary_text

        return summary_text(self)

    def _repr_html_(self) -> str:
        from minrisk.output.report.model_text import summary_html

        return summary_html(self)
