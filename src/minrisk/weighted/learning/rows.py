"""The sample that terms are judged on, by evidence that never saw its own row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.arrays import Array, Floats, Integers, ratio
from minrisk.kernels.codes import count_codes
from minrisk.kernels.groups import leave_one_out
from minrisk.tables.labels import Labels
from minrisk.tables.sample import Sample

_MOST_JUDGED = 24_000
_MOST_JUDGED_CELLS = 160_000


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """All rows are counted, with the weights in `labels`; the first `n` are also judged.

    Attributes:
        own: [n], the weight that a row leaves out of the counts that judge it.
        importance: [n], its weight in the loss. A rare class that the sample kept whole counts
            in full here, and in proportion in the counts.
        unit: The weight in the whole table that stands for one row.
    """

    labels: Labels
    own: Floats
    importance: Array
    unit: float

    @classmethod
    def of(cls, sample: Sample, entropy: float, measured: bool) -> "JudgedRows":
        """`entropy` is that of the columns taken as independent, in nats. `measured` says that
        their values are too fine for two rows to be equal by chance.
        """
        weights, codes = sample.labels.weights, sample.labels.codes
        cases = sample.cases if _are_repeats(sample, entropy, measured) else np.ones(len(weights))
        unit, left_out = float(weights.sum() / cases.sum()), 1 / cases
        counted = sample.represents * weights.sum() / sample.represents.sum() / unit
        by_class = ratio(np.bincount(codes, weights / unit), np.bincount(codes, counted))
        n = min(len(codes), _MOST_JUDGED, _MOST_JUDGED_CELLS // (sample.labels.n_classes - 1))
        labels = Labels(sample.labels.classes, codes, counted)
        importance = (counted * by_class[codes])[:n].astype(np.float32)
        return cls(labels, (counted * left_out)[:n], importance, unit)

    @property
    def n(self) -> int:
        return len(self.own)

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
        """[classes, n]: what every chain of cells starts from."""
        return np.repeat(self.shares.astype(np.float32)[:, None], self.n, axis=1)

    def count(self, cells: Integers, size: int) -> Floats:
        labels = self.labels
        return count_codes(
            cells[None], np.array([0, size]), labels.codes, labels.weights, self.n_classes
        )

    def posterior(self, cells: Integers, counts: Floats, parent: Array, strength: float) -> Array:
        """p(class | cell) for the judged rows, each without itself: [classes, n]."""
        return leave_one_out(counts, cells, self.labels.codes, self.own, parent, strength)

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


def _are_repeats(sample: Sample, entropy: float, measured: bool) -> bool:
    """Whether a row's weight is so many cases that happen to be equal, or one weighty case.

    One weighty case must be left out whole, or it would vouch for itself. Cases are equal by
    chance where there are few possible rows, where many rows recur with another label, or where
    most rows occur just once.
    """
    cases = sample.cases
    if entropy < np.log(len(cases)) + 3 or sample.contested > 0.2:
        return True
    if len(cases) < 200 and not measured:
        return True
    return bool(np.mean(cases == 1) >= 0.7 and np.mean(cases > 2) < 0.05)
