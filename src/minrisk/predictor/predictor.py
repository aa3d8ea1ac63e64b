"""`Predictor`: the workflows on a trained model, for Python."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from minrisk.base.errors import MinriskError, listed
from minrisk.base.notices import Notice, warning_of
from minrisk.base.words import printable
from minrisk.data.reading.cells import joined
from minrisk.data.reading.dialect import Dialect
from minrisk.data.tables.labels import Label
from minrisk.evaluation.evaluation import Evaluation
from minrisk.output.export.exporting import onnx_of, sql_of
from minrisk.output.report.plain_words import plain_summary
from minrisk.predictor.contributions import contributions, default_class
from minrisk.predictor.effects import Effects, model_report
from minrisk.predictor.frames import ROW, in_library_of
from minrisk.predictor.inspect import describe_model
from minrisk.predictor.listener import Listener
from minrisk.predictor.monitoring.monitor import monitored
from minrisk.predictor.monitoring.monitoring import Monitoring
from minrisk.predictor.names import name_given, names_given
from minrisk.predictor.predict import Listing, predictions
from minrisk.predictor.records import RecordDecider
from minrisk.predictor.storage import model_file
from minrisk.predictor.storage.model_file import Saved
from minrisk.predictor.training.scope import Period
from minrisk.predictor.training.trained import Trained
from minrisk.predictor.update import merged, updated

_MOST_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A model with its decision rule, its reading rules and its target: what a model file holds.

    `train` and `Predictor.load` make one. It never changes; `update` and `merge` give a new one.

    Attributes:
        notices: What training, or the update, had to say. Each has a `code` and `columns`, and
            `str()` gives its sentence. Like `evaluation`, they are not saved or pickled.
    """

    _saved: Saved
    notices: tuple[Notice, ...] = ()
    _trained: Trained | None = None

    def __post_init__(self) -> None:
        if not isinstance(self._saved, Saved):
            raise MinriskError("Make a Predictor with minrisk.train, or with Predictor.load(path).")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Predictor":
        """Read a file that `minrisk train` or any `save` wrote. Nothing in it is run.

        >>> import tempfile
        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     train(rows, "y", model="naive").save(f"{folder}/a.minrisk")
        ...     Predictor.load(f"{folder}/a.minrisk").classes
        ('a', 'b')
        """
        return cls(model_file.load(path))

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file, whole or not at all. The commands and `minrisk.load` read it.

        It replaces only an empty file or another model, unless `force` is true.
        """
        model_file.save(self._saved, path, force=force)

    @property
    def evaluation(self) -> Evaluation | None:
        """What `evaluate` gives on rows that the model did not see; None unless just trained."""
        return self._trained.evaluation if self._trained else None

    @property
    def periods(self) -> list[Period]:
        """A test by time, period by period: each has a `start`, `end` and `evaluation`."""
        return self._trained.periods if self._trained else []

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels, sorted."""
        return self._saved.model.classes

    def describe(self) -> dict[str, Any]:
        """The target, columns, classes, costs and threshold, as in `minrisk inspect --json`."""
        return describe_model(self._saved)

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
        with warning_of() as notices:
            source = self._saved, data, Dialect.of(reading), Listener(notices.append)
            runs = predictions(
                *source, Listing(kept, explain, only, top, likeliest, priors, points, accept_units)
            )
            result = joined(list(runs))
            return in_library_of(data, result, result.columns.index("prediction"))

    @cached_property
    def _records(self) -> RecordDecider:
        return RecordDecider(self._saved)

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
        with warning_of() as notices:
            runs = contributions(
                self._saved, data, Dialect.of(reading), notices.append, of, against
            )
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
        from minrisk.output.report.effects import draw_waterfall  # Matplotlib is slow to import

        with warning_of() as notices:
            found = joined(
                list(contributions(self._saved, row, Dialect(), notices.append, of, against))
            )
        if found.height != 1:
            raise MinriskError(
                f"A waterfall is of one row, and these are {found.height:,}. Pick one."
            )
        *parts, base = found.drop(ROW).row(0)
        title = f"Log-odds of {default_class(self._saved) if of is None else of}"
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
        return Effects._of(self._saved)

    def monitor(self, data: Any, *, time: str | None = None, **reading: Any) -> Monitoring:
        """Which columns have drifted, and how good the decisions are, as by `minrisk monitor`.

        With the target among the columns, it has the true figures too; with `time`, each period's.

        >>> from minrisk import train
        >>> rows = [{"x": k % 50, "y": k % 50 + k % 7 > 30} for k in range(300)]
        >>> train(rows, "y", model="naive").monitor({"x": [1000 * k for k in range(50)]}).drifted
        ['x']
        """
        with warning_of() as notices:
            source = self._saved, data, Dialect.of(reading), Listener(notices.append)
            return Monitoring(monitored(*source, None if time is None else name_given(time)))

    def to_sql(self, database: str, table: str, keep: str | Sequence[str] = ()) -> str:
        """One SELECT of the kept columns, `prediction` and each `p_<class>`.

        `database` is "duckdb", "postgresql" or "sqlite", and `table` a name or "schema.name".

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> '"loans" AS t' in train(rows, "y", model="naive").to_sql("sqlite", table="loans")
        True
        """
        with warning_of() as notices:
            return sql_of(
                self._saved, database, name_given(table), names_given(keep), notices.append
            )

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto`, with an input [rows, 1] for each column, by the extra `onnx`.

        >>> from minrisk import train
        >>> rows = [{"x": x, "y": y} for x, y in zip([1, 2, 4, 3, 5, 6], "aaabbb")]
        >>> [each.name for each in train(rows, "y", model="naive").to_onnx().graph.output]
        ['prediction', 'probabilities']
        """
        with warning_of() as notices:
            return onnx_of(self._saved, notices.append)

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
    ) -> "Predictor":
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
        with warning_of() as notices:
            source = self._saved, data, Dialect.of(reading), Listener(notices.append)
            target = None if target is None else name_given(target)
            saved = updated(
                *source,
                target=target,
                empty_copy=empty_copy,
                scheduler=scheduler,
                accept_units=accept_units,
                accept_repeats=accept_repeats,
            )
        return Predictor(saved, tuple(notices))

    def merge(self, other: "Predictor", *, accept_repeats: bool = False) -> "Predictor":
        """A new predictor of both predictors' rows, as by `minrisk merge`. See `update`.

        Two that have counted the same rows are refused, unless `accept_repeats` is true.
        """
        if not isinstance(other, Predictor) or other is self:
            raise MinriskError("A predictor merges with another Predictor. Give one of other rows.")
        with warning_of() as notices:
            saved = merged(
                {"this one": self._saved, "The other": other._saved},
                notices.append,
                accept_repeats=accept_repeats,
            )
        return Predictor(saved, tuple(notices))

    def to_html(self, path: str | os.PathLike[str] | None = None, *, force: bool = False) -> str:
        """The report of `minrisk train --report`; unless just trained, that of `inspect --report`.

        With a `path`, it is also written there. It replaces only an empty file or another report,
        unless `force` is true.
        """
        if self._trained:
            return self._trained.to_html(path, force=force)
        return model_report(self._saved, path, force=force)

    def __getstate__(self) -> dict[str, bytes]:
        return {"file": model_file.to_bytes(self._saved)}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        vars(self)["_saved"] = model_file.from_bytes(state["file"])

    def __repr__(self) -> str:
        first, *rest = self._sentences()
        figures = plain_summary(self.evaluation.figures) if self.evaluation else []
        return "\n".join(map(printable, [first, *figures, *rest]))

    def _repr_html_(self) -> str:
        from minrisk.output.report.page import render_summary  # Matplotlib is slow to import

        return render_summary(self.evaluation, self._sentences())

    def _sentences(self) -> list[str]:
        saved, trained = self._saved, self._trained
        model, rule = saved.model, trained.threshold_in_words if trained else saved.cutoff
        first = (
            f"Predictor of {saved.target or 'the classes'} ({listed(model.classes)}): the "
            f"{model.plan.recipe.model} model of {model.summary.totals.sum():,.0f} rows and "
            f"{len(model.plan.used_columns):,} columns."
        ) + (f" {' '.join(trained.headline)} {trained.tested_on}:" if trained else "")
        otherwise = "the action of least expected cost" if saved.costs else "the likeliest class"
        # Caveats come last, and matter most.
        notes = [f"Note: {notice}" for notice in self.notices[::-1][:_MOST_SHOWN]]
        notes += ["The other notices are in .notices."] * (len(self.notices) > _MOST_SHOWN)
        return [first, str(rule or f"Each row gets {otherwise}."), *notes]
