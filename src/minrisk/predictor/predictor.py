"""`Predictor`: a trained model, and all that Python, the commands and the server do with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import msgspec
import polars as pl

from minrisk.base.arrays import Floats, PriorsLike
from minrisk.base.errors import MinriskError
from minrisk.base.notices import Notice
from minrisk.data.history.apply_recipe import AsOf
from minrisk.data.history.periods import in_words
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
from minrisk.explaining.effects.observed import Observed
from minrisk.explaining.sampled_shapley import calculator_for
from minrisk.explaining.shapley import ShapleyCalculator
from minrisk.explaining.subjects import Subjects
from minrisk.explaining.typical import TypicalRows
from minrisk.models.external.external_model import ExternalModel
from minrisk.models.model import FittedModel, Model
from minrisk.models.monotone import as_monotone
from minrisk.models.plans import Direction
from minrisk.models.scorecard.card import Card, card_of
from minrisk.models.unseen import known_levels
from minrisk.predictor.columns import ValueType, cumulative_features, date_columns, needed_columns
from minrisk.predictor.listener import Listener, listening
from minrisk.predictor.monitoring.baseline import Baseline
from minrisk.predictor.monitoring.drift import Reference, references_of
from minrisk.predictor.monitoring.fingerprint import TrainingRowFinder
from minrisk.predictor.monitoring.ledger import Ledger
from minrisk.predictor.predicting.new_rows import NewRows
from minrisk.predictor.user_frames import (
    ROW,
    dialect_given,
    in_library_of,
    name_given,
    names_given,
    new_frame_like,
)

# Each public method hands its work to the module of that job, and those modules import this one. So
# a method imports its job only when it is called, which also keeps start-up short.
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto

    from minrisk.evaluation.evaluation import Evaluation
    from minrisk.explaining.effects.result import Effects
    from minrisk.explaining.worked.calculation import Calculation
    from minrisk.predictor.monitoring.findings import Monitoring
    from minrisk.predictor.predicting.records import PlainRecords
    from minrisk.predictor.training.periods import Period
    from minrisk.predictor.training.result import TrainingResult
    from minrisk.predictor.user_frames import Data, FrameT, NonFrame, PathLike, ReadingOptions


class Wrapper(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The mark of a saved `MinRiskClassifier`, and whether the model's priors were given to it."""

    has_priors: bool


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A trained model, together with its decision rule and its rules for reading new rows.

    `minrisk.train` and `Predictor.load` make a predictor, and a model file holds one. A predictor
    never changes, so `update` and `merge` return a new one. Its methods give each notice about the
    data as a `MinriskWarning`. A method's `**reading` takes any options of `read_table`.

    Attributes:
        notices: The notices of the call of `train`, `update` or `merge` that made the predictor.
            Each has a `code` and `columns`, and `str()` gives its sentence. They are not saved.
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
        """Read a model file that `minrisk train` or any `save` wrote. No code in it is run.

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
        """Write the model file, which `Predictor.load`, `minrisk.load` and the commands read.

        The file is written whole or not at all. An existing file is replaced only if it is empty or
        another model file, or if `force` is true.
        """
        from minrisk.predictor.storage import model_file

        model_file.save(self, path, force=force)

    @property
    def evaluation(self) -> Evaluation | None:
        """The `Evaluation` from training's test, on rows that the model did not see.

        It is None after loading, updating or merging. To test a predictor on new labelled rows,
        call `monitor`.
        """
        return self.training.evaluation if self.training else None

    @property
    def periods(self) -> list[Period]:
        """The periods of a test by time. Each has a `start`, an `end` and an `evaluation`."""
        return self.training.periods if self.training else []

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels of the classes, in sorted order."""
        return self.model.classes

    @property
    def estimator(self) -> object | None:
        """The fitted clone of your own estimator, without calibration. Otherwise it is None."""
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
        """Decide each row, and return a table with its `prediction` and each `p_<class>`.

        The prediction follows the decision rule, so it need not be the most probable class. The
        table is of the same library as the data, and keeps a pandas frame's index. For a path or
        dicts it is a Polars frame.

        Args:
            data: The rows, in any form that `train` takes, or one dict. Columns are matched by
                name, and are read by the same rules as in training. A model of an event log takes
                a log, and returns a row for each active entity, with the entity's column first.
            keep: Columns to copy from the data to the result, such as an ID.
            explain: The number of reasons to add, as columns `reason_1`, `reason_2` and so on. The
                strongest reasons for the decision come first, and then those against it.
            only: Return only the rows with this prediction, the most probable first. If the costs
                name columns, or the action is not a class, the rows that gain most come first.
            top: Return this many rows, those that gain most from the action `only` or else from
                the positive class. The added column `gain` is the expected cost of the best other
                action minus that of this action. Without costs, every error costs 1.
            borderline: Return this many rows, those nearest to another decision, which are the
                best ones to label next. The added column `alternative` is that other decision, and
                `margin` is the probability that must move between two classes to reach it.
            likeliest: Give only this many of each row's most probable classes, as the columns
                `class_1`, `probability_1` and so on, in place of every `p_<class>`.
            points: For a scorecard, add each row's `points` and their parts, which are
                `base_points` and a `points_<column>` for each column.
            priors: Each class's share of these rows, if it differs from the share in training.
            accept_units: Decide the rows even if a column is clearly in other units than in
                training, such as cents in place of euros. By default such rows are refused.
            as_of: For an event log, the day on which to decide, such as "2024-07-01". Later events
                do not count. By default it is the day after the last event.
            join: For an event log, the table with one row for each entity.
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
        # A few dicts of plain values skip the table reader, which would take most of their time.
        records: Any = [data] if type(data) is dict else data
        is_plain_call = options.are_default and not reading and as_of is None and join is None
        if is_plain_call and not self.history and self.plain_records.are_plain(records):
            return cast("FrameT", pl.DataFrame(self.plain_records.predict(records)))
        dialect = dialect_given(self.predict, reading)
        with listening() as listener:
            rows = self._new_rows(data, join, as_of, dialect, listener, keep=options.keep)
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
        """Return the probabilities as an array [rows, classes], in the order of `classes`.

        The arguments are those of `predict`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> train(rows, "y", model="naive").predict_proba({"x": [3.5]}).round(2).tolist()
        [[0.5, 0.5]]
        """
        from minrisk.predictor.predicting.predict import PredictOptions, predictions

        options = PredictOptions(priors=priors, accept_units=accept_units)
        dialect = dialect_given(self.predict_proba, reading)
        with listening() as listener:
            rows = replace(self._new_rows(data, join, as_of, dialect, listener), keep=[])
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
        """Yield the table of `predict` as Polars frames, for files that are larger than memory.

        The arguments are those of `predict`. Any warnings come after the last batch.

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
        dialect = dialect_given(self.predict_batches, reading)
        with listening() as listener:
            rows = self._new_rows(data, join, as_of, dialect, listener, keep=options.keep)
            is_streamed = not listener.holds_batches_back
            for batch in predictions(self, rows, listener, options, is_streamed=is_streamed):
                yield batch.drop(ROW)

    def history_table(
        self,
        log: FrameT | NonFrame,
        *,
        as_of: AsOf = None,
        join: Data | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> FrameT:
        """Return the features that `predict` computes from an event log, for each active entity.

        The exports, the server and `contributions` take this table in place of the log. The column
        `outcome` is added if `as_of` is not before the end of training's log, and this log goes on
        for a whole horizon after it.

        >>> from minrisk import History, train
        >>> days = [(who, day) for who in range(40) for day in range(1 + who % 7, 29, 1 + who % 9)]
        >>> log = [{"who": who, "day": f"2024-02-{day:02}"} for who, day in days]
        >>> predictor = train(log, history=History("who", "day", "4d"))
        >>> predictor.history_table(log).columns[:3]
        ['who', 'cutoff', 'days since the last event']
        """
        if self.history is None:
            raise MinriskError(
                "The model was trained on a table. history_table needs a model of an event log."
            )
        dialect = dialect_given(self.history_table, reading)
        with listening() as listener:
            rows = self._new_rows(log, join, as_of, dialect, listener, with_outcomes=True)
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
        """Return each column's Shapley value for each row, as a table [rows, columns + 1].

        The values explain the log-odds, log(p(of) / p(against)). By default `of` is the positive
        class, and `against` is all the other classes together. The last column, `base`, is the mean
        log-odds of typical training rows, so each row of the table adds up to that row's log-odds.
        The table is of the same library as the data.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> found = train(rows, "y", model="naive").contributions([{"x": 6}], "b")
        >>> found.columns, round(found["x"][0], 2)
        (['x', 'base'], 3.75)
        """
        from minrisk.predictor.inspecting.contributions import contributions

        dialect = dialect_given(self.contributions, reading)
        with listening() as listener:
            batches = contributions(self, data, dialect, listener.notify, of, against)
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

        If the data has several rows, `number` picks one, counting from 1. The other arguments are
        those of `predict`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> work = train(rows, "y", model="naive").show_work({"x": 6})
        >>> [step.kind for step in work.steps], work.choice
        (['prior', 'normal'], 'b')
        """
        from minrisk.predictor.inspecting.show_work import calculation_of

        dialect = dialect_given(self.show_work, reading)
        with listening() as listener:
            rows = self._new_rows(row, join, as_of, dialect, listener, keep=names_given(keep))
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
        """Draw one row's `contributions` on the Matplotlib axes `ax`, or new ones, and return them.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> train(rows, "y", model="naive").waterfall({"x": 6}, "b").get_xlabel()
        'Log-odds of b'
        """
        from minrisk.predictor.inspecting.waterfall import waterfall_of

        with listening() as listener:
            return waterfall_of(self, row, listener.notify, of=of, against=against, ax=ax)

    def effects(self) -> Effects:
        """Return each column's importance and effect, the strongest pairs, and the key words.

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

        The expected figures need no labels. If the data has the target column, the observed figures
        are given too. `time` names a column of times, and adds the figures of each period.

        An event log is read as in `predict`. It has observed figures if it goes on for a whole
        horizon after `as_of`.

        >>> from minrisk import train
        >>> rows = [{"x": k % 50, "y": k % 50 + k % 7 > 30} for k in range(300)]
        >>> train(rows, "y", model="naive").monitor({"x": [1000 * k for k in range(50)]}).drifted
        ['x']
        """
        from minrisk.predictor.monitoring.assessment import monitored

        time = None if time is None else name_given(time)
        dialect = dialect_given(self.monitor, reading)
        with listening() as listener:
            rows = self._new_rows(data, join, as_of, dialect, listener, with_outcomes=True)
            return monitored(self, rows, listener, time)

    def to_sql(self, database: str, table: str, keep: str | Sequence[str] = ()) -> str:
        """Return a SELECT statement that gives the kept columns, `prediction` and each `p_<class>`.

        `database` is "duckdb", "postgresql" or "sqlite". `table` is the table that holds the rows,
        as "name" or "schema.name".

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> '"loans" AS t' in train(rows, "y", model="naive").to_sql("sqlite", table="loans")
        True
        """
        from minrisk.output.export.exporting import sql_of

        with listening() as listener:
            return sql_of(self, database, name_given(table), names_given(keep), listener.notify)

    def to_onnx(self) -> ModelProto:
        """Return the model as an `onnx.ModelProto`, with an input [rows, 1] for each column.

        It needs the extra `onnx`.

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
        """Write the model as SQL (.sql), as ONNX (.onnx), or as a scorecard's workbook (.xlsx).

        `database`, `table` and `keep` are the arguments of `to_sql`. An existing file is replaced
        only if it is empty or another export, or if `force` is true.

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
        """Return a new predictor that has also learnt these labelled rows.

        The rows are added to the model's counts. Its bins, weights, trees and decision rule stay as
        they are. A promise is withdrawn, because the new model has not been tested.

        Args:
            data: The new rows, in any form that `train` takes.
            target: The column of labels. By default it is the same as in training.
            empty_copy: Count only the new rows, so that the result can be given to `merge`.
            scheduler: The address of a Dask cluster, as for `train`.
            accept_units: Learn the rows even if a column is clearly in other units than in
                training. By default such rows are refused.
            accept_repeats: Learn the rows even if the model has already counted them. By default
                such rows are refused.
            reading: Any options of `read_table`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> first = train(rows, "y", model="naive")
        >>> shard = first.update([{"x": 0, "y": "a"}, {"x": 3, "y": "a"}], empty_copy=True)
        >>> first.merge(shard).describe()["class_rows"]
        [5.0, 3.0]
        """
        from minrisk.predictor.update import updated

        dialect = dialect_given(self.update, reading)
        with listening() as listener:
            return updated(
                self,
                data,
                dialect,
                listener,
                target=None if target is None else name_given(target),
                empty_copy=empty_copy,
                scheduler=scheduler,
                accept_units=accept_units,
                accept_repeats=accept_repeats,
            )

    def merge(self, other: Predictor, *more: Predictor, accept_repeats: bool = False) -> Predictor:
        """Return a new predictor that has learnt the rows of this one and of all the others.

        Make the others with `update(..., empty_copy=True)`, as the example there shows. Predictors
        that have counted the same rows are refused, unless `accept_repeats` is true.
        """
        from minrisk.predictor.update import merged

        with listening() as listener:
            return merged([self, other, *more], listener, accept_repeats=accept_repeats)

    def to_html(
        self, path: PathLike | None = None, *, model_file: str | None = None, force: bool = False
    ) -> str:
        """Return a report as one HTML page, and also write it to `path` if that is given.

        A predictor that was just trained reports on its test. Any other reports on its `effects`.
        An existing file is replaced only if it is empty or another report, or if `force` is true.
        The report on a test shows how to decide new rows in Python. Given `model_file`, the name of
        the saved model, it shows the `minrisk predict` command instead.
        """
        from minrisk.predictor.inspecting.inspect import model_report

        if self.training is None:
            return model_report(self, path, force=force)
        with listening() as listener:
            return self.training.to_html(
                self, path, flags=listener.uses_flags, model_file=model_file, force=force
            )

    # The members below are for minrisk's own modules, and the reference leaves them out.

    def _new_rows(
        self,
        data: object,
        join: object,
        as_of: AsOf,
        dialect: Dialect,
        listener: Listener,
        *,
        keep: Sequence[str] = (),
        with_outcomes: bool = False,
    ) -> NewRows:
        """Return the rows that the arguments of a public call stand for."""
        sources = Sources(data, join, dialect)
        rows = NewRows.of(
            self.history, sources, as_of, listener.notify, keep=keep, with_outcomes=with_outcomes
        )
        if self.history and rows.day:
            active = in_words(self.history.active)
            listener.inform(
                f"There is a row for each {self.history.who} with an event in the {active} before "
                f"{rows.day}."
            )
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
    def card(self) -> Card | None:
        """The model's scorecard, if it is one. :meta private:"""
        return card_of(self.model.densities) if isinstance(self.model, Model) else None

    @property
    def rejects_by_threshold(self) -> bool:
        """Whether a threshold leaves the unsure rows undecided. :meta private:"""
        return self.cutoff is not None and self.cutoff.positive is None

    @property
    def positive_class(self) -> Label | None:
        """The class that was named as positive, or that plainly is. :meta private:"""
        named = self.cutoff.positive if self.cutoff else self.positive
        return find_positive(self.classes, named)

    @property
    def group_column(self) -> str | None:
        """The column that grouped the training rows, whether named or detected. :meta private:"""
        return self.reading.group if self.reading else None

    @cached_property
    def dates(self) -> frozenset[str]:
        """The columns that held dates in training. :meta private:"""
        return date_columns(self.model.plan, self.reading)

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
        return needed_columns(self.model.plan, self.amounts.values(), self.dates)

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        """The numbers that a decision needs, and that could come in other units. :meta private:"""
        numbers = (name for name, value_type in self.needed.items() if value_type == "number")
        return tuple(name for name in numbers if name not in self.cumulative_features)

    @cached_property
    def cumulative_features(self) -> set[str]:
        """The features that count a log's days or add up its events. :meta private:"""
        return cumulative_features(self.history) if self.history else set()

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

    @cached_property
    def subjects(self) -> Subjects:
        """The features of an event log that share a reason. :meta private:"""
        return Subjects.of(self.model, self.history)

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
