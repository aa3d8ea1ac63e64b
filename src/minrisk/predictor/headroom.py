"""Estimate and bound the Bayes error of real data, whose densities nobody knows."""

from collections.abc import Callable
from dataclasses import dataclass

from minrisk.base.arrays import ColumnLike, TableLike
from minrisk.base.errors import MinriskError
from minrisk.data.reading.column_kinds import Kinds, resolve_kinds
from minrisk.data.tables.frames import as_table
from minrisk.data.tables.groups import Relatedness
from minrisk.data.tables.labels import Labels, as_labels
from minrisk.data.tables.table import Sparse, Table
from minrisk.evaluation.estimate import Intervals, LikeNumber, check_share
from minrisk.evaluation.sampling import sampling_design
from minrisk.models.fitting.fit import Options, require_two_classes
from minrisk.models.fitting.holdout import ModelLearner, TableSplit, run_test
from minrisk.models.fitting.splits import Holdout
from minrisk.models.plans import Recipe
from minrisk.models.textbook.naive import FAMILIES
from minrisk.predictor.design.design import Design
from minrisk.predictor.design.find_design import with_groups_found
from minrisk.predictor.design.row_samples import RowSample, Samples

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
    """

    value: float
    high: float
    error: float
    confidence: float

    def __repr__(self) -> str:
        return (
            f"The least possible error with these columns is at most {self.high:.1%}, at "
            f"{100 * self.confidence:g}% confidence. It is estimated at {self.value:.1%}, and the "
            f"default model errs on {self.error:.1%}. It could be much lower if there is a pattern "
            "that the model misses: no sample can rule that out."
        )


def estimate_bayes_error(
    X: TableLike, y: ColumnLike, *, kinds: Kinds = None, confidence: float = 0.95, seed: int = 0
) -> Headroom:
    """Estimate E[1 - max_c p(c | x)] from X[rows, columns] and y[rows], and bound it from above.

    The estimate uses the default model's calibrated probabilities for rows that it did not see.
    The bound is the exact binomial one on its error there, as no model beats the Bayes error.
    Copies, and the rows of one entity, are tested together.

    >>> from minrisk import Problem
    >>> found = estimate_bayes_error(*Problem.named("led7").sample(3000))
    >>> abs(found.value - 0.26) < 0.02 and found.high > 0.26
    True
    """
    table = as_table(X)
    labels = as_labels(y, n_rows=table.n_rows)
    return headroom_of(table, labels, kinds=kinds, confidence=confidence, seed=seed)


def headroom_of(
    table: Table,
    labels: Labels,
    kinds: Kinds,
    confidence: float,
    seed: int,
    on_fold: Callable[[], None] = lambda: None,
) -> Headroom:
    """Do the work of `estimate_bayes_error`, and call `on_fold` after each fold."""
    if check_share(confidence, "confidence") <= 0.5:
        raise MinriskError(f"A confidence of {confidence:g} bounds nothing. Give one above 0.5.")
    # The upper end of a two-sided interval at this level is the one-sided bound.
    one_sided = Intervals(2 * confidence - 1, "exact", seed)
    require_two_classes(labels.classes)
    if table.n_rows < _FEWEST_ROWS:
        raise MinriskError(
            f"{table.n_rows} rows say nothing of the Bayes error. Give {_FEWEST_ROWS} or more."
        )
    table, labels = _with_related_rows_grouped(table, labels, kinds)
    options = Options(Recipe("auto", seed=seed), kinds, related=Relatedness())
    held_out = run_test(TableSplit(table, labels, Holdout(seed)), ModelLearner(options), on_fold)
    wrong = held_out.posterior.argmax(axis=1) != held_out.truth.codes
    error = sampling_design(held_out.truth, one_sided).proportion(wrong)
    value = float(1 - held_out.posterior.max(axis=1).mean())
    return Headroom(
        value=min(value, error.high), high=error.high, error=error.value, confidence=confidence
    )


def _with_related_rows_grouped(table: Table, labels: Labels, kinds: Kinds) -> tuple[Table, Labels]:
    """Return the rows with their groups marked, and without copies made by oversampling.

    A row whose copy was learnt would make the least possible error look lower than it is.
    """
    if isinstance(table.cells, Sparse):
        return table, labels
    all_rows = RowSample(table, labels, resolve_kinds(table, kinds, FAMILIES))
    design = with_groups_found(Samples(all_rows, table.n_rows), Design())
    if design.oversampling:
        table, labels = design.oversampling.without_copies(table, labels)
    return table, design.marked(table, labels)
