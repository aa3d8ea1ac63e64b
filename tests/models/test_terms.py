"""Each model's probabilities, worked out a row at a time from its terms and their docstrings."""

import itertools
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax

import minrisk
from minrisk import BayesClassifier, GaussianBayes, NaiveBayes, TreeAugmentedBayes
from minrisk.base.tokenizer import split_words
from minrisk.models.terms import (
    LinearTerm,
    MixtureTerm,
    QuadraticTerm,
    TableTerm,
    TreeTerm,
    WordCounts,
)
from tests.models.default.bookings import awkward, bookings
from tests.released.test_promises import HERE
from tests.support import assert_close


def measure_of(axis, date, row):
    day = pd.Timedelta(days=1)
    if axis.part is None:
        days = (date - pd.Timestamp(0)) / day
        return None if days > axis.horizon.last else days
    cycles = {
        "weekday": date.weekday(),
        "month": date.month - 1,
        "day": date.day - 1,
        "hour": date.hour,
    }
    measure = axis.part.measure
    return cycles[measure] if measure in cycles else (date - row[measure]) / day


def tokens_in(text, tokens):
    words = split_words(text)
    if tokens == "pairs":
        return list(map(" ".join, itertools.pairwise(words)))
    runs = [f" {word} "[k : k + 4] for word in words for k in range(max(len(word) - 1, 1))]
    return runs if tokens == "letters" else words


def slot_of(axis, row):
    value = row[axis.column]
    if isinstance(value, pd.Timestamp):
        value = measure_of(axis, value, row)
    elif axis.horizon:
        value = axis.horizon.stand_in
    if pd.isna(value):
        code = 0
    elif axis.edges is not None:
        code = 1 + sum(edge < value for edge in axis.edges)
    else:
        code = 1 + (axis.levels.index(value) if value in axis.levels else len(axis.levels))
    return code if axis.slots is None else axis.slots[code]


def values_of(inputs, row):
    if isinstance(inputs, WordCounts):
        words = Counter(
            [] if pd.isna(text := row[inputs.column]) else tokens_in(text, inputs.tokens)
        )
        known = [words[word] for word in inputs.vocabulary]
        return np.array([words.total() - sum(known), *known], float)
    x = np.array([row[column] for column in inputs.columns], float)
    if inputs.powers:
        return np.concatenate([power.apply(x[[j]]) for j, power in enumerate(inputs.powers)])
    return np.where(np.isnan(x), x, x > 0) if inputs.presence else x


def looked_up(term, slots):
    return term.scores[:, (term.cells == slots).all(axis=1)].sum(axis=1)


def summed_out(tables, row):
    choices = {}
    for term in tables:
        for axis, listed in zip(term.axes, term.cells.T):
            choices[axis.column] = [slot] if (slot := slot_of(axis, row)) else set(listed)
    filled = (dict(zip(choices, slots)) for slots in itertools.product(*choices.values()))
    joint = [sum(looked_up(t, [own[a.column] for a in t.axes]) for t in tables) for own in filled]
    return logsumexp(joint, axis=0)


def linear(term, row):
    x = values_of(term.inputs, row)
    parts = term.slopes * x + (0 if term.intercepts is None else term.intercepts)
    return np.nansum(parts, axis=1) / (np.nansum(x) ** term.damping or np.inf)


def quadratic(term, row):
    x = values_of(term.inputs, row)
    seen = ~np.isnan(x)
    if (whole := term.with_repeats) and not seen.all():
        repeats = set(whole.inputs.columns) - set(term.inputs.columns)
        if not all(pd.isna(row[column]) for column in repeats):
            return quadratic(whole, row)
    logs = []
    for mean, white in zip(term.mean, itertools.cycle(term.whitening)):
        # With the gaps' columns first, the rest of the triangle whitens what is seen.
        triangle = np.linalg.qr(white[:, np.argsort(seen, kind="stable")], "r")
        rest = triangle[(~seen).sum() :, (~seen).sum() :]
        residual = rest @ (x - term.centre - mean)[seen]
        logs.append(np.log(np.abs(rest.diagonal())).sum() - residual @ residual / 2)
    return np.array(logs)


def mixture(term, row):
    z = np.array([values[slot_of(axis, row)] for axis, values in zip(term.axes, term.values)])
    distances = ((term.whitening @ (z - term.mean)[:, :, None]) ** 2).sum(axis=(1, 2))
    logs = term.log_weight - distances / 2
    if term.freedom:
        logs = term.log_weight - (term.freedom + len(z)) // 2 * np.log(term.freedom + distances)
    parts = np.maximum(np.exp(logs - logs.max()), term.least_part)
    posterior = np.bincount(term.owners, parts, len(term.shares)) / parts.sum()

    def squashed(p):
        return -term.squash * np.log(1 - np.log(np.maximum(p, term.least_odds)) / term.squash)

    return term.weight * np.mean(z != 0) * (squashed(posterior) - squashed(term.shares))


def trees(term, row, classes):
    slots, scores = [slot_of(axis, row) for axis in term.axes], np.zeros(classes)
    for node, owner in zip(term.roots, term.owners):
        while (
            term.children[node] != node
            and (term.asks[node], slots[term.asks[node]]) not in term.silent
        ):
            node = term.children[node] + term.right[node, slots[term.asks[node]]]
        scores[owner] += term.values[node]
    return scores


SHAPES = {
    TableTerm: lambda term, row: looked_up(term, [slot_of(axis, row) for axis in term.axes]),
    LinearTerm: linear,
    QuadraticTerm: quadratic,
    MixtureTerm: mixture,
}


def assert_terms_give_the_probabilities(estimator, X, tolerance=1e-12):
    model = getattr(estimator, "estimator_", estimator)._fitted
    terms = model.terms()
    shapes = SHAPES | {TreeTerm: partial(trees, classes=len(model.classes))}
    joint = [term for term in terms if term.gaps == "sum out"]
    apart = [term for term in terms if term.gaps != "sum out"]
    scores = [
        model.log_prior() + summed_out(joint, row) + sum(shapes[type(t)](t, row) for t in apart)
        for row in X.itertuples(index=False)
    ]
    assert_close(softmax(scores, axis=1), estimator.predict_proba(X), tolerance)
    return terms


def table(n, seed):
    """Three classes on rings, with a parity of two categories, counts, prose and gaps."""
    random = np.random.default_rng(seed)
    y, turn, side = (
        random.integers(3, size=n),
        random.uniform(0, 6.3, n),
        random.integers(2, size=n),
    )
    radius, words = (
        random.normal(2 + y, 0.4),
        np.array(["ab", "cd", "ef", "gh", "ij", f"n{'e' * seed}w"]),
    )
    X = pd.DataFrame(
        {
            "east": radius * np.cos(turn),
            "north": radius * np.sin(turn),
            "size": random.lognormal(y / 2),
            "side": np.array(["l", "r"])[side],
            "hand": np.array(["l", "r", f"other {seed}"])[
                (side + y + (random.random(n) < 0.2)) % 3
            ],
            "cards": random.poisson(1 + y),
            "loans": random.poisson(3 - y),
            "note": [" ".join(random.choice(words[k:], 6 + k)) for k in y],
        }
    )
    return X.mask(random.random(X.shape) < 0.06), y


COUNTS = {"cards": "multinomial", "loans": "multinomial"}
MODELS = {
    "default": BayesClassifier(),
    "default with counts": BayesClassifier(COUNTS | {"size": "bernoulli"}),
    "naive": NaiveBayes({"east": "kernel", "cards": "poisson", "loans": "bernoulli"}),
    "naive with powers": NaiveBayes(COUNTS, priors=[0.2, 0.3, 0.5], transform="yeo-johnson"),
    "tree": TreeAugmentedBayes({"loans": "bernoulli"}),
    "lda": GaussianBayes("shared"),
    "qda": GaussianBayes(transform="yeo-johnson"),
}


@pytest.mark.parametrize("name", MODELS)
def test_terms_give_the_probabilities(name, either_engine):
    terms = assert_terms_give_the_probabilities(MODELS[name].fit(*table(1500, 0)), table(60, 1)[0])
    if name == "default":
        assert {TableTerm, LinearTerm, MixtureTerm} <= set(map(type, terms))
        assert max(len(term.axes) for term in terms if isinstance(term, TableTerm)) > 1


def test_a_mixture_with_one_covariance():
    X, y = minrisk.Problem.named("twonorm").sample(1000)
    X = pd.DataFrame(X).mask(np.random.default_rng(0).random(X.shape) < 0.002)
    terms = assert_terms_give_the_probabilities(BayesClassifier().fit(X, y), X[:60])
    assert None in [term.freedom for term in terms if isinstance(term, MixtureTerm)]


@pytest.mark.parametrize("covariance", ["shared", "full"])
def test_a_column_that_repeats_others_stands_in_for_a_gap(covariance):
    X, y = table(500, 0)
    X = X[["east", "size"]].fillna(0).eval("both = east + size")
    model = GaussianBayes(covariance).fit(X, y)
    # Only the variance floor, 1e-9, makes this covariance invertible, which costs as many digits.
    (term,) = assert_terms_give_the_probabilities(model, X[:20].assign(size=np.nan), 1e-6)
    assert term.with_repeats


@pytest.mark.parametrize("name", ["auto", "naive", "tan", "lda", "qda", "counts", "words"])
def test_a_stored_model_has_terms(name):
    estimator = minrisk.load(HERE / "0.1.0" / f"{name}.minrisk")
    rows = pd.read_csv(HERE / "0.1.0" / "rows.csv")[list(estimator.feature_names_in_)]
    assert_terms_give_the_probabilities(estimator, rows)


@pytest.mark.parametrize("classes", [2, 3])
def test_trees_and_the_parts_of_dates(classes):
    X, y = bookings(2500, classes=classes)
    model = BayesClassifier().fit(X[:2000], y[:2000])
    assert any(isinstance(term, TreeTerm) for term in model._fitted.terms())
    assert_terms_give_the_probabilities(model, awkward(X[1980:2020]))
