"""Infer which labels are wrong, from probabilities by models that did not see the rows.

A model that disagrees with a label is often wrong itself, so counting disagreements finds far too
many. What tells wrong labels from hard rows is that they also occur where the model is surest. So
the given label is modelled as a noisy copy of a true class:

    p(true = c | x)      = softmax(sharpness * log q(c | x) + bias_c)
    p(given = g | x)     = sum_c p(true = c | x) T[c, g]

Here q is the out-of-fold probability, which the wrong labels in training have blurred, and T is the
transition matrix. A few shapes of T are fitted by penalised likelihood, and the Bayesian
information criterion chooses one. Bayes' rule then gives each row's true class.

The criterion may prefer no noise at all. That does not mean that no label is wrong, as a few wrong
labels are too little evidence for it. The result is then averaged over the possible rates.

With many rows, a model may have learnt the noise itself, and so be sure of no row. Such a plateau
is taken out of q first.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from minrisk.base.arrays import Floats, Integers

# No model is trusted to be surer than this that a row is not of some class.
_LEAST_PROBABILITY = 1e-6
# The noise is fitted on a random sample of at most this many rows times classes, to bound the time.
_MOST_CELLS = 1_000_000
# The bounds of the sharpness, and of a class's share of wrong labels. From a half on, the true
# classes could swap their names.
_SHARPNESS_BOUNDS = (0.0, 10.0)
_HIGHEST_RATE = 0.45
# The search starts from this rate.
_FIRST_RATE = 0.02
# The mean of a rate's exponential prior. Where the rows say nothing of a rate, it keeps that low.
_PRIOR_RATE = 0.1
# Where the models err on more than this share of the rows, beside the wrong labels, the estimate
# has been seen to fall far short. `benchmarks/doubts.py` shows it.
LARGE_OVERLAP = 0.15
# An average over the rates takes this many, evenly spaced on a logarithmic scale.
_N_AVERAGED_RATES = 16
# Where a class is mistaken for one other, that one gets this share of its wrong labels.
_MIX_UP_SHARE = 0.9
# There is a plateau if the models are disputed about as often on each class's surest quarter of
# rows as on its second quarter, which is within this factor, and if their doubt of those rows is in
# no class over this probability.
_PLATEAU_FACTOR = 1.5
_HIGHEST_PLATEAU = 0.25
# Taking out a plateau leaves at least this share of a probability, so the rows keep their order.
_LEAST_REMAINDER = 1e-3


@dataclass(frozen=True, eq=False)
class _NoiseModel:
    """One shape of the transition matrix, and the rows to fit it to.

    Its parameters are the sharpness, a bias for each class, and then the rates.

    Attributes:
        log_probabilities: [rows, classes], those of models that did not see the rows.
        given: [rows], the position of each row's label.
        drawn: The positions of the rows that the parameters are fitted to.
        destinations: [classes, classes], how each true class's wrong labels are spread.
        n_rates: 1 if all classes have the same share of wrong labels, or else one for each class.
        fixed_rate: The share of wrong labels, if it is held fixed and not fitted.
    """

    log_probabilities: Floats
    given: Integers
    drawn: Integers
    destinations: Floats
    n_rates: int
    fixed_rate: float | None = None

    @property
    def least_rate(self) -> float:
        """The rate of half a wrong row, by which rows can be ranked where none seems wrong."""
        return 0.5 / len(self.drawn)

    def fit(self) -> tuple[float, Floats]:
        """Return half the Bayesian information criterion, and the best parameters."""
        logs = self.log_probabilities[self.drawn]
        on_drawn_rows = replace(self, log_probabilities=logs, given=self.given[self.drawn])
        n_rows, n_classes = logs.shape
        rate_bounds = (self.least_rate, _HIGHEST_RATE)
        n_free_rates = self.n_rates
        if self.fixed_rate is not None:
            rate_bounds = (self.fixed_rate, self.fixed_rate)
            n_free_rates = 0
        start = np.concatenate([[1.0], np.zeros(n_classes), np.full(self.n_rates, _FIRST_RATE)])
        bounds = [
            _SHARPNESS_BOUNDS,
            *[(-np.inf, np.inf)] * n_classes,
            *[rate_bounds] * self.n_rates,
        ]
        best = minimize(on_drawn_rows.loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
        return best.fun + n_free_rates * np.log(n_rows) / 2, best.x

    def joint(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return p(true class | x) and p(true class, given label | x), each [rows, classes]."""
        sharpness, biases, rates = self._unpacked(parameters)
        before_label = softmax(sharpness * self.log_probabilities + biases, axis=1)
        transitions = np.eye(len(biases)) + rates[:, None] * self._change_per_rate
        return before_label, before_label * transitions.T[self.given]

    def posterior(self, parameters: Floats) -> Floats:
        """Return p(true class | x, given label), with shape [rows, classes]."""
        _, joint = self.joint(parameters)
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def loss(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior and its gradient. A bias's prior is standard normal."""
        _, biases, rates = self._unpacked(parameters)
        before_label, joint = self.joint(parameters)
        likelihoods = joint.sum(axis=1, keepdims=True)
        loss = -np.log(likelihoods).sum() + biases @ biases / 2 + rates.sum() / _PRIOR_RATE

        by_score = before_label - joint / likelihoods
        by_sharpness = np.sum(by_score * self.log_probabilities)
        by_bias = by_score.sum(axis=0) + biases
        by_rate = -np.sum(before_label * self._change_per_rate.T[self.given] / likelihoods, axis=0)
        if self.n_rates == 1:
            by_rate = by_rate.sum(keepdims=True)
        return loss, np.concatenate([[by_sharpness], by_bias, by_rate + 1 / _PRIOR_RATE])

    @property
    def _change_per_rate(self) -> Floats:
        """The derivative of the transition matrix by each true class's rate."""
        return self.destinations - np.eye(len(self.destinations))

    def _unpacked(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """Return the sharpness, the biases [classes] and the rates [n_rates]."""
        return float(parameters[0]), parameters[1 : -self.n_rates], parameters[-self.n_rates :]


def true_class_probabilities(out_of_fold: Floats, given: Integers) -> Floats:
    """Return p(true class | row, given label), with shape [rows, classes].

    Args:
        out_of_fold: [rows, classes], from models that saw neither the row nor its group.
        given: [rows], the position of each row's label.
    """
    posterior = _under_best_noise_model(out_of_fold, given)
    plateau = _plateau_of(out_of_fold, given)
    if plateau is not None:
        found_share = 0.0
        if posterior is not None:
            found_share = 1 - posterior[np.arange(len(given)), given].mean()
        plateau_share = 1 - np.diag(plateau)[out_of_fold.argmax(axis=1)].mean()
        if _PLATEAU_FACTOR * found_share < plateau_share:
            unmixed = out_of_fold @ np.linalg.inv(plateau)
            out_of_fold = np.maximum(unmixed, _LEAST_REMAINDER * out_of_fold)
            posterior = _under_best_noise_model(out_of_fold, given)
    return _averaged_over_rates(out_of_fold, given) if posterior is None else posterior


def _under_best_noise_model(out_of_fold: Floats, given: Integers) -> Floats | None:
    """Return the posterior under the shape of noise that fits best, or None if no noise does."""
    models = _noise_models(out_of_fold, given)
    criteria, parameters = zip(*(model.fit() for model in models))
    best = int(np.argmin(criteria))
    criterion_without_noise, _ = replace(models[0], fixed_rate=models[0].least_rate).fit()
    if criterion_without_noise <= criteria[best]:
        return None
    return models[best].posterior(parameters[best])


def _averaged_over_rates(out_of_fold: Floats, given: Integers) -> Floats:
    """Return the posterior under evenly spread noise, averaged over the rate's own posterior.

    Every order of magnitude of the rate is equally likely beforehand, up to about `_PRIOR_RATE`.
    Where the classes overlap much, the rows say nothing of the rate, and an average would only
    repeat that prior. Then just the least rate is used, which ranks the rows.
    """
    even_noise = _noise_models(out_of_fold, given)[0]
    rates = np.geomspace(even_noise.least_rate, _HIGHEST_RATE, _N_AVERAGED_RATES)
    if np.mean(out_of_fold.argmax(axis=1) != given) > LARGE_OVERLAP:
        rates = rates[:1]
    models = [replace(even_noise, fixed_rate=rate) for rate in rates]
    losses, parameters = zip(*(model.fit() for model in models))
    average = np.zeros(out_of_fold.shape)
    for weight, model, own in zip(softmax(-np.array(losses)), models, parameters):
        average += weight * model.posterior(own)
    return average


def _noise_models(out_of_fold: Floats, given: Integers) -> list[_NoiseModel]:
    """Return each shape of noise. The first has one rate, and spreads wrong labels evenly."""
    n_rows, n_classes = out_of_fold.shape
    logs = np.log(np.maximum(out_of_fold, _LEAST_PROBABILITY))
    drawn = np.random.default_rng(0).permutation(n_rows)[: _MOST_CELLS // n_classes]
    return [
        _NoiseModel(logs, given, drawn, destinations, n_rates)
        for destinations in _candidate_destinations(out_of_fold, given)
        for n_rates in (1, n_classes)
    ]


def _plateau_of(out_of_fold: Floats, given: Integers) -> Floats | None:
    """Return the mean probabilities of each class's surest rows, [classes, classes], on a plateau.

    Where classes merely overlap, surer rows are disputed less often, and the result is None.
    """
    likeliest = out_of_fold.argmax(axis=1)
    is_disputed = likeliest != given
    disputed_by_quarter = np.zeros(2)
    means = []
    for code, probabilities in enumerate(out_of_fold.T):
        rows = np.flatnonzero(likeliest == code)
        surest_first = rows[np.argsort(-probabilities[rows], kind="stable")]
        quarters = surest_first[: 2 * (len(rows) // 4)].reshape(2, -1)
        if not quarters.size or probabilities[quarters].mean() < 1 - _HIGHEST_PLATEAU:
            return None
        disputed_by_quarter += is_disputed[quarters].sum(axis=1)
        means.append(out_of_fold[quarters[0]].mean(axis=0))
    in_surest, in_second = disputed_by_quarter
    return np.array(means) if in_second < _PLATEAU_FACTOR * in_surest else None


def _candidate_destinations(out_of_fold: Floats, given: Integers) -> list[Floats]:
    """Return the ways to spread wrong labels: evenly, and mostly on each class's usual mix-up."""
    n_classes = out_of_fold.shape[1]
    identity = np.eye(n_classes)
    evenly = (1 - identity) / (n_classes - 1)
    if n_classes == 2:
        return [evenly]
    confusion = np.zeros((n_classes, n_classes))
    np.add.at(confusion, (out_of_fold.argmax(axis=1), given), out_of_fold.max(axis=1))
    np.fill_diagonal(confusion, -1)
    mix_ups = identity[confusion.argmax(axis=1)]
    return [evenly, _MIX_UP_SHARE * mix_ups + (1 - _MIX_UP_SHARE) * evenly]
