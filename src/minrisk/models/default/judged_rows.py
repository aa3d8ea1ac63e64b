"""The sample that terms are judged on, by evidence that saw neither its row nor its group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.base.arrays import Array, Floats, Integers, ratio
from minrisk.data.kernels.codes import count_codes
from minrisk.data.tables.groups import effective_sample_size
from minrisk.data.tables.labels import Labels
from minrisk.data.tables.sample import Sample
from minrisk.models.kernels.column_groups import leave_group_out, leave_one_out

# Bounds on the work: rows that are judged, and rows times classes.
_MOST_JUDGED, _MOST_JUDGED_CELLS = 12_000, 160_000


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """All rows are counted, with the weights in `labels`; the first `n` are also judged.

    Attributes:
        cases: [n], how many independent cases a row is. One is left out of the counts that judge
            it, or all of its group if it has one.
        importance: [n], its weight in the loss. A rare class that the sample kept whole counts
            in full here, and in proportion in the counts.
        unit: The weight in the whole table that stands for one row.
    """

    labels: Labels
    cases: Floats
    importance: Array
    unit: float

    @classmethod
    def of(cls, sample: Sample, cases: Floats) -> "JudgedRows":
        weights, codes, groups = sample.labels.weights, sample.labels.codes, sample.labels.groups
        independent = float(cases.sum())
        if groups is not None:
            independent = min(independent, effective_sample_size(sample.labels))
        unit = float(weights.sum() / independent)
        counted = sample.represents * weights.sum() / sample.represents.sum() / unit
        by_class = ratio(np.bincount(codes, weights / unit), np.bincount(codes, counted))
        n = min(len(codes), _MOST_JUDGED, _MOST_JUDGED_CELLS // (sample.labels.n_classes - 1))
        labels = Labels(sample.labels.classes, codes, counted, groups=groups)
        importance = (counted * by_class[codes])[:n].astype(np.float32)
        return cls(labels, (cases if groups is None else counted)[:n], importance, unit)

    @property
    def n(self) -> int:
        return len(self.cases)

    @cached_property
    def own(self) -> Floats:
        """[n]: the weight of one case of each row."""
        return np.asarray(self.labels.weights[: self.n] * (1 / self.cases))

    @cached_property
    def group_starts(self) -> Integers | None:
        """Where each group of judged rows starts, and where the last one ends."""
        if (groups := self.labels.groups) is None:
            return None
        starts = np.flatnonzero(np.r_[True, groups[1:] != groups[:-1], True])
        return starts[: np.searchsorted(starts, self.n) + 1]

    @property
    def n_classes(self) -> int:
        return self.labels.n_classes

    @cached_property
    def judged(self) -> Integers:
        return self.labels.codes[: self.n]

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.labels.totals() / self.labels.weights.sum())

    @cached_property
    def mix(self) -> Array:
        """The classes' shares of the loss, which differ where rare classes were kept whole."""
        mix = np.bincount(self.judged, self.importance, self.n_classes) + 1e-3
        return np.asarray(mix / mix.sum(), np.float32)

    @cached_property
    def prior(self) -> Array:
        """[classes, n]: the classes' shares, repeated for each judged row."""
        return np.repeat(self.shares.astype(np.float32)[:, None], self.n, axis=1)

    def count(self, cells: Integers, size: int) -> Floats:
        labels = self.labels
        return count_codes(
            cells[None], np.array([0, size]), labels.codes, labels.weights, self.n_classes
        )

    def posterior(self, cells: Integers, counts: Floats, parent: Array, strength: float) -> Array:
        """p(class | cell) for the judged rows, each without itself or its group: [classes, n]."""
        labels, starts = self.labels, self.group_starts
        if starts is None:
            return leave_one_out(counts, cells, labels.codes, self.own, parent, strength)
        return leave_group_out(
            counts, cells, labels.codes, labels.weights, starts, parent, strength
        )

    def evidence(self, posterior: Array) -> Array:
        """A term: the log likelihood ratio of each class to the first, [classes - 1, n]."""
        odds = (self.shares[0] / self.shares[1:, None]).astype(np.float32)
        return np.asarray(np.log(posterior[1:] / posterior[0] * odds))

    def gain(self, posterior: Array) -> float:
        """How much better than the prior the posterior predicts the judged rows, in nats."""
        ours = posterior.ravel()[self.truth] / self.prior.ravel()[self.truth]
        totals = (self.mix / self.prior[:, 0]) @ posterior
        return float(self.importance @ np.log(ours / totals))

    @cached_property
    def indicators(self) -> Array:
        """[classes, n]: 1 for each judged row's own class."""
        return np.asarray(self.judged == np.arange(self.n_classes)[:, None], np.float32)

    @cached_property
    def truth(self) -> Integers:
        """Where each row's own class is in a flattened [classes, n]."""
        return self.judged.astype(np.int64) * self.n + np.arange(self.n)


def against_first(evidence: Array) -> Array:
    """Evidence [classes, n] as a term."""
    return np.asarray(evidence[1:] - evidence[0], np.float32)
