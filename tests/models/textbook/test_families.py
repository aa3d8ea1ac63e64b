import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

from minrisk import MinriskError, NaiveBayes
from tests.support import BASE, BASE_LABELS, assert_close

pytestmark = pytest.mark.usefixtures("either_engine")


@pytest.fixture
def counts():
    random = np.random.default_rng(0)
    y = random.integers(3, size=400)
    return random.poisson(random.uniform(0.3, 3, (3, 5))[y]), y, random.uniform(0.5, 2, 400)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        ("gaussian", naive_bayes.GaussianNB(var_smoothing=0)),
        ("categorical", naive_bayes.CategoricalNB(alpha=0.5)),
        ("bernoulli", naive_bayes.BernoulliNB(alpha=0.5)),
        ("multinomial", naive_bayes.MultinomialNB(alpha=0.5)),
    ],
)
def test_agrees_with_scikit_learn(counts, kind, peer, layout):
    X, y, weights = counts
    X = np.minimum(X, 4)  # CategoricalNB also smooths over levels that never occur
    ours = NaiveBayes(kinds=kind, alpha=0.5).fit(layout(X), y, weights)
    assert_close(ours.predict_log_proba(layout(X)), peer.fit(X, y, weights).predict_log_proba(X))
    assert_close(ours.predict_proba(layout(X)), peer.predict_proba(X))


@pytest.mark.parametrize("alpha", [0, 5])
def test_poisson_agrees_with_scipy(counts, alpha):
    X, y, _ = counts
    average_rows = np.tile(X.mean(axis=0), (alpha, 1))
    rates = [np.vstack([X[y == c], average_rows]).mean(axis=0) for c in range(3)]
    joint = [
        np.log(np.mean(y == c)) + stats.poisson.logpmf(X, rate).sum(axis=1)
        for c, rate in enumerate(rates)
    ]
    ours = NaiveBayes(kinds="poisson", alpha=alpha).fit(X, y)
    assert_close(ours.predict_proba(X), special.softmax(joint, axis=0).T)


def test_kernel_density_agrees_with_the_unbinned_one():
    random = np.random.default_rng(0)
    sides = random.normal(random.choice([-2, 2], 500), 0.7), random.normal(0, 1, 500)
    grid = np.linspace(-2.5, 2.5, 41)
    densities = np.array([stats.gaussian_kde(x, 0.9 * 500**-0.2)(grid) for x in sides])
    ours = NaiveBayes(kinds="kernel").fit(np.hstack(sides)[:, None], np.repeat([0, 1], 500))
    assert_close(ours.predict_proba(grid[:, None]), (densities / densities.sum(axis=0)).T, 0.02)


def test_text_is_multinomial_over_words():
    texts = ["win cash now", "cash cash prize", "lunch at noon", "see you at lunch", "win lunch"]
    y, new = [1, 1, 0, 0, 0], ["Cash at noon", "unheard words"]
    words = CountVectorizer().fit(texts)
    peer = naive_bayes.MultinomialNB().fit(words.transform(texts), y)
    ours = NaiveBayes(kinds="text").fit([[text] for text in texts], y)
    assert_close(ours.predict_proba([[t] for t in new]), peer.predict_proba(words.transform(new)))


@pytest.mark.parametrize("kind", ["gaussian", "categorical", "bernoulli", "poisson", "kernel"])
def test_a_missing_cell_is_as_a_model_without_that_column(counts, kind):
    X, y, _ = counts
    gaps = np.column_stack([X[:, :4], np.full(400, np.nan)])
    without = NaiveBayes(kinds=kind).fit(X[:, :4], y).predict_proba(X[:, :4])
    assert_close(NaiveBayes(kinds=kind).fit(X, y).predict_proba(gaps), without)
    assert_close(NaiveBayes(kinds=kind).fit(gaps, y).predict_proba(X), without)


def test_kinds_are_inferred_unless_given(loans):
    inferred = ["gaussian", "gaussian", "categorical", "categorical", "text"]
    assert list(NaiveBayes().fit(*loans).kinds_.values()) == inferred
    given = NaiveBayes(kinds={"duration": "kernel", 4: "ignore"}).fit(*loans)
    assert list(given.kinds_.values()) == ["kernel", *inferred[1:4], "ignore"]
    assert_close(given.predict_proba(loans[0].drop(columns="note")), given.predict_proba(loans[0]))
    assert NaiveBayes().fit(sparse.csr_array(BASE), BASE_LABELS).kinds_ == {0: "multinomial"}


def test_no_smoothing_gives_the_plain_fractions():
    for kind in "bernoulli", "categorical":
        model = NaiveBayes(kinds=kind, alpha=0).fit([[0], [1], [1], [1]], BASE_LABELS)
        assert_close(model.predict_proba([[1], [0]]), [[1 / 3, 2 / 3], [1, 0]])


def test_an_empty_document_gives_the_prior():
    text = NaiveBayes(kinds="text", priors=[0.9, 0.1]).fit([["a b"], ["c"]], [0, 1])
    assert_close(text.predict_proba([[""], [None]]), [[0.9, 0.1]] * 2)
    counts = NaiveBayes(priors=[0.9, 0.1]).fit(sparse.eye_array(2), [0, 1])
    assert_close(counts.predict_proba(sparse.csr_array((1, 2))), [[0.9, 0.1]])


def test_a_category_is_the_same_as_a_whole_number_a_float_or_a_boolean():
    model = NaiveBayes().fit([[True], [True], [False]], ["a", "a", "b"])
    for value in True, 1, 1.0, " True ":  # 2/3 * 3/4 against 1/3 * 1/3
        assert_close(model.predict_proba([[value]])[0, 0], 9 / 11)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"kinds": "gausian"}, "Did you mean 'gaussian'"),
        ({"kinds": {"Income": "kernel"}}, "Did you mean 'income'"),
        ({"kinds": {"housing": "poisson"}}, "'housing' is modelled as numbers, but holds"),
        ({"kinds": "ignore"}, "Every column is left out"),
        ({"alpha": -1}, "alpha is -1"),
        ({"priors": [0.5, 0.6]}, "sum to 1.1"),
        ({"priors": [1.0]}, "1 priors for 2 classes"),
        ({"priors": {"bad": 0.5, "god": 0.5}}, "Did you mean 'good'"),
    ],
)
def test_bad_parameters(loans, parameters, message):
    with pytest.raises(MinriskError, match=message):
        NaiveBayes(**parameters).fit(*loans)
