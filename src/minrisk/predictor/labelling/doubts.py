"""List the labels that are most likely wrong, by models that saw neither the row nor its group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TypeVar, Unpack, cast

import numpy as np
import polars as pl

from minrisk.base import formatting
from minrisk.base.arrays import Floats, Integers
from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import DOUBT_COLUMNS
from minrisk.base.messages import refusal
from minrisk.base.notices import Notice
from minrisk.base.runtime.threads import single_threaded_blas
from minrisk.data.reading.cells import Cells, joined
from minrisk.data.reading.column_kinds import IGNORE
from minrisk.data.reading.dataset import open_for_training, read_training_rows, text_columns
from minrisk.data.reading.relations import Relations
from minrisk.data.reading.targets import label_values
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.table import Table
from minrisk.evaluation.few_labels.label_noise import LARGE_OVERLAP, true_class_probabilities
from minrisk.evaluation.few_labels.sample_file import with_meant_labels
from minrisk.evaluation.few_labels.sample_sheet import sample_columns
from minrisk.evaluation.intervals.estimate import check_seed
from minrisk.explaining.reasons import reason_columns
from minrisk.explaining.subjects import Subjects
from minrisk.models.fitting.fit import InMemory, Options, require_two_classes
from minrisk.models.fitting.holdout import FOLDS, ModelLearner
from minrisk.models.fitting.splits import assign_folds, check_groups
from minrisk.models.model import Model
from minrisk.models.plans import Recipe
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.design.find_design import Declared, with_groups_of_table
from minrisk.predictor.design.row_samples import RowSample
from minrisk.predictor.listener import Listener, listening
from minrisk.predictor.predicting.predict import PredictOptions, written_labels
from minrisk.predictor.predictor import Predictor
from minrisk.predictor.training.leaks import find_leaks
from minrisk.predictor.user_frames import (
    ROW,
    check_kept,
    dialect_given,
    in_library_of,
    kinds_given,
    name_given,
    names_given,
    refuse_unknown_arguments,
)

if TYPE_CHECKING:
    from minrisk.predictor.user_frames import FrameT, NonFrame, ReadingOptions

# With fewer labelled rows than this, the folds' models are too poor to doubt anybody's label.
_FEWEST_ROWS = 50
# Where the estimate may fall short, a default list is extended to this length, but not beyond the
# number of disputed rows.
_USUAL_LENGTH = 50


_Frame = TypeVar("_Frame")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelCheck(Generic[_Frame]):
    """The result of `check_labels`: how many labels are wrong in all. It prints as sentences.

    Attributes:
        doubts: The frame that `doubtful_labels` returns.
        labelled: The number of rows that have a label.
        estimated: How many of those labels are estimated to be wrong.
        disputed: On how many rows the models find another class likelier than the label.
        may_be_many_more: Whether the classes overlap so much that wrong labels pass for hard rows.
            The estimate may then be far too low.
    """

    doubts: _Frame
    labelled: int
    estimated: int
    disputed: int
    may_be_many_more: bool

    def __repr__(self) -> str:
        if self.may_be_many_more:
            return (
                f"The models disagree with {self.disputed:,} of the {self.labelled:,} labels, but "
                "many of those are their own errors."
            )
        share = formatting.percent(self.estimated / self.labelled)
        words = (
            f"An estimated {self.estimated:,} of the {self.labelled:,} labels are wrong ({share})."
        )
        if self.disputed > self.estimated:
            words += f" The models disagree with {self.disputed:,}, but they err too."
        return words


@dataclass(frozen=True, eq=False, kw_only=True)
class _CrossFit:
    """The labelled rows, each with the probabilities of a model that did not see it.

    Attributes:
        models: One for each fold, which was fitted to the other folds.
        folds: [rows], each row's fold.
        out_of_fold: [rows, classes], the probabilities.
    """

    table: Table
    labels: Labels
    models: list[Model]
    folds: Integers
    out_of_fold: Floats


def doubtful_labels(
    data: FrameT | NonFrame,
    target: str,
    top: int | None = None,
    *,
    keep: str | Sequence[str] = (),
    explain: int = 3,
    group: str | None = None,
    independent: bool = False,
    kinds: Mapping[str, str] | None = None,
    seed: int = 0,
    **reading: Unpack[ReadingOptions],
) -> FrameT:
    """Return the rows whose labels are most likely wrong, the likeliest first. Nothing is changed.

    Each row is judged by a default model that saw neither it nor the rows that `train` would keep
    together with it. The columns are the kept ones, `row` (from 1), `label`, `suggested`, the
    `probability` that the label is wrong, and the reasons for the suggested one. The frame
    is of the data's own library, and of Polars for a path or dicts. `check_labels` also gives the
    estimated number of wrong labels.

    Args:
        data: As for `train`. It is read into memory. Rows without a label are skipped.
        target: The column of labels.
        top: How many rows to list. By default, as many as labels are estimated to be wrong in all.
            If a warning says that this cannot be told, the list is extended to 50 rows, or to the
            number of labels that the models disagree with if that is lower.
        keep: Columns to copy.
        explain: The number of columns `reason_1`, `reason_2`, ...
        group, independent, kinds, seed: As for `train`.
        reading: Any options of `read_table`.

    >>> rows = [{"kg": k / 10, "pet": "cat" if k < 100 else "dog"} for k in range(20, 300)]
    >>> rows[250]["pet"] = "cat"
    >>> doubtful_labels(rows, "pet", top=1).select("row", "label", "suggested").rows()
    [(251, 'cat', 'dog')]
    """
    refuse_unknown_arguments(doubtful_labels, reading)
    checked: LabelCheck[FrameT] = check_labels(
        data,
        target,
        top,
        keep=keep,
        explain=explain,
        group=group,
        independent=independent,
        kinds=kinds,
        seed=seed,
        **reading,
    )
    return checked.doubts


def check_labels(
    data: FrameT | NonFrame,
    target: str,
    top: int | None = None,
    *,
    keep: str | Sequence[str] = (),
    explain: int = 3,
    group: str | None = None,
    independent: bool = False,
    kinds: Mapping[str, str] | None = None,
    seed: int = 0,
    **reading: Unpack[ReadingOptions],
) -> LabelCheck[FrameT]:
    """Estimate how many labels are wrong in all, and list those that most likely are.

    The arguments are those of `doubtful_labels`, whose frame is the result's `doubts`.

    >>> rows = [{"kg": k / 10, "pet": "cat" if k < 100 else "dog"} for k in range(20, 300)]
    >>> rows[250]["pet"] = "cat"
    >>> found = check_labels(rows, "pet", top=1)
    >>> found.labelled, found.estimated < 5, found.doubts["row"].to_list()
    (280, True, [251])
    """
    listing = PredictOptions(keep=names_given(keep), explain=explain, top=top)
    dialect = dialect_given(check_labels, reading)
    kinds = kinds_given(kinds)
    check_seed(seed)
    if independent and group is not None:
        raise refusal("{--independent} shuffles the rows. Leave it or {--group} out.")
    with listening() as listener, single_threaded_blas():
        cells, target, given = open_for_training(
            data, dialect, name_given(target), kinds, listener.notify
        )
        if sample_columns(cells.columns):
            cells = with_meant_labels(cells, target)
        kept = list(dict.fromkeys(cells.find(name, "to keep") for name in listing.keep))
        check_kept(kept, [*DOUBT_COLUMNS, *(f"reason_{rank + 1}" for rank in range(explain))])
        rows = _read(cells, target, given, group, independent=independent, listener=listener)
        cross_fit = _cross_fit(rows, int(seed), listener)
        written = cells.whole({target, *kept, *text_columns(rows.kinds)})
        result = _listed(cross_fit, written, cells, target, replace(listing, keep=kept), listener)
        doubts = in_library_of(data, result.doubts, len(kept))
        return cast("LabelCheck[FrameT]", replace(result, doubts=doubts))


@dataclass(frozen=True, eq=False, kw_only=True)
class _LabelledRows:
    """The rows that have a label, with their groups. `id_column` is a column that names those."""

    table: Table
    labels: Labels
    kinds: dict[str, str]
    id_column: int | None


def _read(
    cells: Cells,
    target: str,
    given: Mapping[str, str],
    group: str | None,
    *,
    independent: bool,
    listener: Listener,
) -> _LabelledRows:
    """Read the labelled rows, and find those that belong together as `train` does.

    Their order in time plays no part, because every row must be judged, even the earliest. A label
    may be checked by a model that has learnt later rows.
    """
    relations = Relations(group=None if group is None else name_given(group))
    relations = relations.found_in(cells, target)
    of_sample = dict.fromkeys(sample_columns(cells.columns), IGNORE)
    declared = Declared.of(cells, relations, {**of_sample, **given}, horizon=None)
    with listener.progress("Reading", None):
        dataset, labels, _ = read_training_rows(cells, target, declared.kinds, FAMILIES, relations)
    table = dataset.table
    require_two_classes(labels.classes)
    if table.n_rows < _FEWEST_ROWS:
        raise MinriskError(
            f"{table.n_rows} labelled rows are too few to doubt any. Give {_FEWEST_ROWS} or more."
        )

    design = declared.design
    if not independent:
        every_row = RowSample(table, labels, tuple(dataset.kinds.values()))
        design = with_groups_of_table(every_row, design, reserved={*relations.text, *of_sample})
    for notice in design.notices():
        listener.notify(notice)
    labels = design.marked(table, labels)
    if design.oversampling:
        labels = design.oversampling.weighted_back(labels)
    check_groups(labels)

    kinds = dataset.kinds | dict.fromkeys(design.left_out(dataset.kinds, given), IGNORE)
    names = list(kinds)
    has_several_features = sum(kind != IGNORE for kind in kinds.values()) > 1
    for leak in find_leaks(table, labels, tuple(kinds.values())):
        if has_several_features and names[leak.column] not in given:
            listener.notify(Notice("leak-hides-doubts", names[leak.column], right=leak.accuracy))
    id_column = names.index(design.group_column) if design.group_column in names else None
    return _LabelledRows(table=table, labels=labels, kinds=kinds, id_column=id_column)


def _cross_fit(rows: _LabelledRows, seed: int, listener: Listener) -> _CrossFit:
    """Fit the default model once for each fold, and score the rows that it did not see."""
    table = rows.table
    labels = rows.labels
    options = Options(Recipe("auto", seed=seed), rows.kinds, related=Relatedness(rows.id_column))
    learner = ModelLearner(options)
    folds = assign_folds(labels, FOLDS, seed)
    out_of_fold = np.empty((table.n_rows, labels.n_classes))
    models = []
    with listener.progress("Checking the labels", FOLDS) as advance:
        for fold in range(FOLDS):
            learnt = np.flatnonzero(folds != fold)
            judged = np.flatnonzero(folds == fold)
            model = learner.fit(InMemory(table[learnt], labels[learnt].compact()), labels.classes)
            out_of_fold[judged] = model.probabilities(table[judged])
            models.append(model)
            advance()
    return _CrossFit(
        table=table, labels=labels, models=models, folds=folds, out_of_fold=out_of_fold
    )


def _listed(
    cross_fit: _CrossFit,
    written: pl.DataFrame,
    cells: Cells,
    target: str,
    listing: PredictOptions,
    listener: Listener,
) -> LabelCheck[pl.DataFrame]:
    """Return how many labels are wrong in all, and the list, which has the column `ROW`.

    `written` has the cells of all the rows, with a label or without.
    """
    given = cross_fit.labels.codes
    of_other_classes = true_class_probabilities(cross_fit.out_of_fold, given)
    of_other_classes[np.arange(len(given)), given] = 0.0
    chance_wrong = np.minimum(of_other_classes.sum(axis=1), 1.0)
    estimated = round(chance_wrong.sum())
    disputed = int(np.count_nonzero(cross_fit.out_of_fold.argmax(axis=1) != given))
    may_be_many_more = disputed - estimated > LARGE_OVERLAP * len(given)
    default_length = estimated
    if may_be_many_more:
        listener.notify(Notice("classes-overlap"))
        default_length = max(estimated, min(disputed, _USUAL_LENGTH))

    doubted = np.argsort(-chance_wrong, kind="stable")[: listing.top or default_length]
    suggested = of_other_classes[doubted].argmax(axis=1)
    has_label = label_values(written[target], cells.reader.quietly()).is_not_null()
    positions = np.flatnonzero(has_label)[doubted]
    written = written[positions]
    classes = pl.Series(written_labels(cross_fit.labels.classes))
    own = [
        pl.Series(positions + 1),
        classes[given[doubted]],
        classes[suggested],
        pl.Series(chance_wrong[doubted]),
    ]
    doubts = pl.DataFrame(
        [
            *(written[name] for name in listing.keep),
            *(values.alias(name) for name, values in zip(DOUBT_COLUMNS, own)),
            *_reasons(cross_fit, doubted, suggested, written, listing.explain),
            pl.Series(ROW, positions),
        ]
    )
    return LabelCheck(
        doubts=doubts,
        labelled=len(given),
        estimated=estimated,
        disputed=disputed,
        may_be_many_more=may_be_many_more,
    )


def _reasons(
    cross_fit: _CrossFit, doubted: Integers, suggested: Integers, written: pl.DataFrame, count: int
) -> list[pl.Series]:
    """Return the reasons for each suggested class against the label, by the row's own model.

    `doubted` has the rows' positions among the labelled ones, and `written` has their cells.
    """
    if not count or not len(doubted):
        return [pl.Series(f"reason_{rank + 1}", dtype=pl.String) for rank in range(count)]
    folds = cross_fit.folds[doubted]
    by_fold = []
    for fold in np.unique(folds):
        own = np.flatnonzero(folds == fold)
        shapley = Predictor(cross_fit.models[fold]).shapley
        sides = suggested[own], cross_fit.labels.codes[doubted[own]]
        rows = cross_fit.table[doubted[own]]
        columns = reason_columns(shapley, rows, written[own], sides, count, Subjects())
        by_fold.append(pl.DataFrame([*columns, pl.Series(ROW, own)]))
    return joined(by_fold).sort(ROW).drop(ROW).get_columns()
