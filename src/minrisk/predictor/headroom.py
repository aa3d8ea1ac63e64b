"""Estimate and bound the Bayes error of real data, whose densities nobody knows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Unpack

from minrisk.base import formatting
from minrisk.base.arrays import ColumnLike, TableLike
from minrisk.base.errors import MinriskError
from minrisk.data.reading.column_kinds import Kinds, resolve_kinds
from minrisk.data.reading.dataset import open_for_training, read_training_rows
from minrisk.data.reading.relations import Relations
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Labels, as_labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.evaluation.few_labels.sample_sheet import refuse_sample
from minrisk.evaluation.intervals.estimate import Intervals, LikeNumber, check_share
from minrisk.evaluation.intervals.sampling import sampling_design
from minrisk.models.fitting.fit import Options, require_two_classes
from minrisk.models.fitting.holdout import ModelLearner, TableSplit, run_test, tested_folds
from minrisk.models.fitting.splits import Holdout
from minrisk.models.plans import Recipe
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.find_design import with_groups_of_table
from minrisk.predictor.design.row_samples import RowSample
from minrisk.predictor.listener import Listener, listening
from minrisk.predictor.user_frames import Data, ReadingOptions, dialect_given

# With fewer rows, the bound is too wide to say anything.
_FEWEST_ROWS = 20


@dataclass(frozen=True, repr=False)
class Headroom(LikeNumber):
    """What a sample can say of the Bayes error. It can give no lower bound.

    Attributes:
        value: An estimate: the mean of 1 - the highest probability, on unseen rows.
        high: An upper bound, at the `confidence`.
        error: The default model's own error on those rows.
        confidence: The share of samples on which the bound holds.
        rows: How many labelled rows the sample has.
    """

    value: float
    high: float
    error: float
    confidence: float
    rows: int

    def __repr__(self) -> str:
        high = formatting.percent(self.high, decimals=1)
        value = formatting.percent(self.value, decimals=1)
        error = formatting.percent(self.error, decimals=1)
        return (
            f"The least possible error with these columns is at most {high}, at "
            f"{formatting.confidence_level(self.confidence)} confidence. It is estimated at "
            f"{value}, and the default model errs on {error}. It could be much lower if there is a "
            "pattern that the model misses: no sample can rule that out."
        )


def estimate_bayes_error(
    X: TableLike | Data,
    y: ColumnLike | str,
    *,
    kinds: Kinds = None,
    confidence: float = 0.95,
    seed: int = 0,
    **reading: Unpack[ReadingOptions],
) -> Headroom:
    """Estimate E[1 - max_c p(c | x)] from X[rows, columns] and y[rows], and bound it from above.

    The estimate uses the default model's calibrated probabilities for rows that it did not see.
    The bound is the exact binomial one on its error there, as no model beats the Bayes error.
    Copies, and the rows of one entity, are tested together.

    If `y` is the name of a column, `X` is any data that `train` takes, and is read as there, with
    any options of `read_table`. That is what `minrisk headroom` does.

    >>> from minrisk import Problem
    >>> found = estimate_bayes_error(*Problem.named("led7").sample(3000))
    >>> abs(found.value - 0.26) < 0.02 and found.high > 0.26
    True
    """
    dialect = dialect_given(estimate_bayes_error, reading)
    with listening() as listener:
        if isinstance(y, str):
            if kinds is not None and not isinstance(kinds, Mapping):
                raise MinriskError(
                    "With a target's name, give kinds as a mapping from column to kind."
                )
            named_kinds = {str(name): kind for name, kind in (kinds or {}).items()}
            cells, target, given = open_for_training(X, dialect, y, named_kinds, listener.notify)
            refuse_sample(cells.columns, cells.name)
            dataset, labels, _ = read_training_rows(cells, target, given, FAMILIES, Relations())
            return _headroom_of(dataset.table, labels, dataset.kinds, confidence, seed, listener)
        if reading:
            raise MinriskError("Reading options need y to be the name of a column. Leave them out.")
        table = as_table(X)
        labels = as_labels(y, n_rows=table.n_rows)
        return _headroom_of(table, labels, kinds, confidence, seed, listener)


def _headroom_of(
    table: Table, labels: Labels, kinds: Kinds, confidence: float, seed: int, listener: Listener
) -> Headroom:
    """Return the estimate and the bound for rows that have been read."""
    if check_share(confidence, "confidence") <= 0.5:
        raise MinriskError(
            f"A confidence of {formatting.number(confidence)} bounds nothing. Give one above 0.5."
        )
    # The upper end of a two-sided interval at this level is the one-sided bound.
    one_sided = Intervals(2 * confidence - 1, "exact", seed)
    require_two_classes(labels.classes)
    if table.n_rows < _FEWEST_ROWS:
        raise MinriskError(
            f"{table.n_rows} rows say nothing of the Bayes error. Give {_FEWEST_ROWS} or more."
        )
    n_rows = table.n_rows
    table, labels = _with_related_rows_grouped(table, labels, kinds)
    options = Options(Recipe("auto", seed=seed), kinds, related=Relatedness())
    split = TableSplit(table, labels, Holdout(seed))
    with listener.progress("Testing", tested_folds(labels)) as advance:
        held_out = run_test(split, ModelLearner(options), advance)
    wrong = held_out.posterior.argmax(axis=1) != held_out.truth.codes
    error = sampling_design(held_out.truth, one_sided).proportion(wrong)
    value = float(1 - held_out.posterior.max(axis=1).mean())
    return Headroom(
        value=min(value, error.high),
        high=error.high,
        error=error.value,
        confidence=confidence,
        rows=n_rows,
    )


def _with_related_rows_grouped(table: Table, labels: Labels, kinds: Kinds) -> tuple[Table, Labels]:
    """Return the rows with their groups marked, and without copies made by oversampling.

    A row whose copy was learnt would make the least possible error look lower than it is.
    """
    if isinstance(table.cells, Sparse):
        return table, labels
    all_rows = RowSample(table, labels, resolve_kinds(table, kinds, FAMILIES))
    design = with_groups_of_table(all_rows, Design())
    if design.oversampling:
        table, labels = design.oversampling.without_copies(table, labels)
    return table, design.marked(table, labels)
