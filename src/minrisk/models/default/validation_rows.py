"""The rows on which terms are compared, by evidence that saw neither the row nor its group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.data.kernels.codes import count_codes
from minrisk.data.tables.groups import effective_sample_size
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample
from minrisk.models.default.hyperparameters import SAMPLING
from minrisk.models.kernels.column_groups import leave_group_out, leave_one_out

# This weight, in rows, keeps the log share of a class without validation rows finite.
_CLASS_PSEUDO_COUNT = 1e-3


@dataclass(frozen=True, eq=False)
class ValidationRows:
    """A sample whose rows are all counted, and whose first `n` rows also validate the terms.

    Attributes:
        labels: The labels of all rows, with the weights by which they are counted.
        cases: How many independent cases each validation row is, [n]. One case is left out of the
            counts that predict the row, or its whole group if it has one.
        loss_weights: Each validation row's weight in the loss, [n]. A rare class that the sample
            kept whole counts in full here, and in proportion in the counts.
        unit: The weight in the whole table that stands for one independent row.
    """

    labels: Labels
    cases: Floats
    loss_weights: Array
    unit: float

    @classmethod
    def of(cls, sample: Sample, cases: Floats) -> "ValidationRows":
        """Return the sample's validation rows. Each of its rows is so many cases[rows]."""
        labels = sample.labels
        effective_size = float(cases.sum())
        if labels.groups is not None:
            effective_size = min(effective_size, effective_sample_size(labels))
        unit = float(labels.weights.sum() / effective_size)

        count_weights = (
            sample.sampling_weights * labels.weights.sum() / sample.sampling_weights.sum() / unit
        )
        oversampling = ratio(
            np.bincount(labels.codes, labels.weights / unit),
            np.bincount(labels.codes, count_weights),
        )
        loss_weights = count_weights * oversampling[labels.codes]
        if labels.groups is not None:
            cases = count_weights

        n = min(
            len(labels.codes),
            SAMPLING.max_validation_rows,
            SAMPLING.max_validation_cells // (labels.n_classes - 1),
        )
        return cls(
            labels=Labels(labels.classes, labels.codes, count_weights, groups=labels.groups),
            cases=cases[:n],
            loss_weights=loss_weights[:n].astype(np.float32),
            unit=unit,
        )

    @property
    def n(self) -> int:
        """Return the number of validation rows."""
        return len(self.cases)

    @property
    def n_classes(self) -> int:
        """Return the number of classes."""
        return self.labels.n_classes

    @cached_property
    def case_weights(self) -> Floats:
        """Return the weight of one case of each validation row, [n]."""
        return np.asarray(self.labels.weights[: self.n] * (1 / self.cases))

    @cached_property
    def group_starts(self) -> Integers | None:
        """Return where each group of validation rows starts and the last ends, [groups + 1]."""
        groups = self.labels.groups
        if groups is None:
            return None
        starts = np.flatnonzero(np.r_[True, groups[1:] != groups[:-1], True])
        return starts[: np.searchsorted(starts, self.n) + 1]

    @cached_property
    def true_classes(self) -> Integers:
        """Return each validation row's class, [n]."""
        return self.labels.codes[: self.n]

    @cached_property
    def one_hot(self) -> Array:
        """Return 1 for each validation row's class and 0 for the others, [classes, n]."""
        return np.asarray(self.true_classes == np.arange(self.n_classes)[:, None], np.float32)

    @cached_property
    def true_positions(self) -> Integers:
        """Return where each row's class is in a flattened [classes, n] array, [n]."""
        return self.true_classes.astype(np.int64) * self.n + np.arange(self.n)

    @cached_property
    def count_shares(self) -> Floats:
        """Return the classes' shares of the counts, [classes]."""
        return np.asarray(self.labels.totals() / self.labels.weights.sum())

    @cached_property
    def loss_shares(self) -> Array:
        """Return the classes' shares of the loss weights, [classes]."""
        totals = np.bincount(self.true_classes, self.loss_weights, self.n_classes)
        smoothed = totals + _CLASS_PSEUDO_COUNT
        return np.asarray(smoothed / smoothed.sum(), np.float32)

    @cached_property
    def prior(self) -> Array:
        """Return the classes' shares of the counts for each validation row, [classes, n]."""
        return np.repeat(self.count_shares.astype(np.float32)[:, None], self.n, axis=1)

    def count(self, cells: Integers, n_cells: int) -> Floats:
        """Return the counts [classes, n_cells] of all rows, whose cells are cells[rows]."""
        offsets = np.array([0, n_cells])
        labels = self.labels
        return count_codes(cells[None], offsets, labels.codes, labels.weights, self.n_classes)

    def held_out_posterior(
        self, cells: Integers, counts: Floats, parent: Array, strength: float
    ) -> Array:
        """Return p(class | cell) for each validation row without it or its group, [classes, n].

        The counts[classes, cells] are shrunk toward parent[classes, n] by `strength` rows.
        """
        labels = self.labels
        if self.group_starts is None:
            return leave_one_out(counts, cells, labels.codes, self.case_weights, parent, strength)
        return leave_group_out(
            counts, cells, labels.codes, labels.weights, self.group_starts, parent, strength
        )

    def term_of(self, posterior: Array) -> Array:
        """Return each class's log likelihood ratio to the first class, [classes - 1, n]."""
        inverse_prior_odds = (self.count_shares[0] / self.count_shares[1:, None]).astype(np.float32)
        return np.asarray(np.log(posterior[1:] / posterior[0] * inverse_prior_odds))

    def gain(self, posterior: Array) -> float:
        """Return by how many nats posterior[classes, n] predicts the rows better than the prior."""
        lift = posterior.ravel()[self.true_positions] / self.prior.ravel()[self.true_positions]
        normalisers = (self.loss_shares / self.prior[:, 0]) @ posterior
        return float(self.loss_weights @ np.log(lift / normalisers))


def against_first_class(evidence: Array) -> Array:
    """Return evidence[classes, n] less that of the first class, as a term [classes - 1, n]."""
    return np.asarray(evidence[1:] - evidence[0], np.float32)
