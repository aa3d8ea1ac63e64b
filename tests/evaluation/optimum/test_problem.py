import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.stats import multivariate_normal, norm

from minrisk import Costs, MinriskError, Problem
from tests.support import assert_close

WRONG_SIDE = norm.cdf(-2)  # of each of XOR's two coordinates


@pytest.mark.parametrize(
    ("name", "expected", "method"),
    [
        ("twonorm", 0.02275013, "two gaussians"),
        ("ringnorm", 0.01496541, "two gaussians"),
        ("ringnorm-delve", 0.01239661, "two gaussians"),
        ("fukunaga-i-i", 0.10027257, "two gaussians"),
        ("fukunaga-i-4i", 0.09001327, "two gaussians"),
        ("fukunaga-i-lambda", 0.01800630, "two gaussians"),
        ("led7", 0.25997752, "enumeration"),
        ("xor", 2 * WRONG_SIDE * (1 - WRONG_SIDE), "integration"),
        ("threenorm", 0.10463316, "monte carlo"),
        ("waveform", 0.1329332, "monte carlo"),
    ],
)
def test_published_bayes_errors(name, expected, method):
    found = Problem.named(name, noise=2).bayes_error()
    assert (found.method, found.standard_error <= 1e-4) == (method, True)
    assert_close(found.value, expected, 4 * found.standard_error or 1e-6)


@pytest.mark.parametrize("ratio", [1.0, 1.001, 4, 1e4])
def test_one_informative_dimension_among_two(ratio):
    """The slowest case for the inversion, against the classes' own distribution functions."""
    spread = ratio**0.5
    cuts = np.sort(np.roots([1 - 1 / ratio, 2 / ratio, -1 / ratio - np.log(ratio)]))
    masses = [np.diff(law.cdf(cuts), prepend=0, append=1) for law in (norm(), norm(1, spread))]
    for extra in [], [norm()]:
        problem = Problem({0: [norm(), *extra], 1: [norm(1, spread), *extra]})
        assert_close(problem.bayes_error().value, np.min(masses, axis=0).sum() / 2, 1e-6)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (stats.uniform(0, 2), stats.uniform(1, 2), 0.25),
        (stats.cauchy(-1), stats.cauchy(1), 0.25),
        (stats.expon(), stats.expon(scale=2), 0.375),
        (stats.poisson(1), stats.poisson(3), (1 - 2 / np.e + 4 / np.e**3) / 2),
        ([stats.bernoulli(0.5), norm(-1)], [stats.bernoulli(0.5), norm(1)], norm.cdf(-1)),
        (stats.multinomial(1, [0.2, 0.8]), stats.multinomial(1, [0.6, 0.4]), 0.3),
        ([norm(), norm()], [norm(), norm()], 0.5),
    ],
)
def test_exact_by_arithmetic(a, b, expected):
    found = Problem({"a": a, "b": b}).bayes_error()
    assert found.standard_error == 0
    assert_close(found.value, expected, 1e-6)


def random_normal(random, d):
    root = random.normal(size=(d, d))
    return multivariate_normal(random.normal(size=d), root @ root.T + 0.2 * np.eye(d))


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([(2, 1), (3, 1), (2, 2), (2, 5)]))
def test_exact_and_monte_carlo_agree_under_any_costs(seed, shape):
    random, (classes, d) = np.random.default_rng(seed), shape
    laws = {c: random_normal(random, d) for c in range(classes)}
    problem = Problem(laws, random.dirichlet(np.full(classes, 5)))
    costs = Costs({(0, 1): random.uniform(0.2, 5)}, reject=random.uniform(0.1, 0.6))
    exact = problem.bayes_error(costs)
    drawn = problem.bayes_error(costs, monte_carlo=True, standard_error=0.01)
    assert exact.method != "monte carlo"
    assert_close(drawn.value, exact.value, 4.5 * drawn.standard_error + 1e-6)


def test_samples_follow_the_posterior_and_the_seed():
    laws = {"b": Problem.mixture([norm(-2), stats.laplace(2)], [0.3, 0.7]), "a": norm()}
    problem = Problem(laws, priors=[0.2, 0.8], noise=1)
    X, y = problem.sample(40_000, seed=3)
    b = 0.2 * (0.3 * norm.pdf(X[:, 0], -2) + 0.7 * stats.laplace.pdf(X[:, 0], 2))
    assert_close(problem.posterior(X)[:, 1], b / (b + 0.8 * norm.pdf(X[:, 0])))
    assert_close(np.mean(problem.predict(X) != y), problem.bayes_error().value, 0.005)
    assert_close(problem.sample(40_000, seed=3)[0], X, 0)


@pytest.mark.parametrize(
    ("third", "tolerance"), [(norm(), 1e-4), (stats.expon(), 2e-3), (None, 1e-4)]
)
def test_the_optimal_curves(third, tolerance):
    rest = [norm(), third] if third else [stats.bernoulli(0.5)]
    curve = Problem({0: [norm(), *rest], 1: [norm(2), *rest]}, [0.7, 0.3]).curve()
    inner = (curve.false_positive_rate > 0.01) & (curve.false_positive_rate < 0.99)
    rate = curve.false_positive_rate[inner]
    recall = norm.cdf(2 + norm.ppf(rate))
    assert_close(curve.recall[inner], recall, tolerance)
    assert_close(curve.precision[inner], 0.3 * recall / (0.3 * recall + 0.7 * rate), tolerance)
    assert_close(
        integrate.trapezoid(curve.recall, curve.false_positive_rate), norm.cdf(2**0.5), 2e-3
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Problem({0: norm(), 1: norm(1)}, [0.5, 0.6]), "sum to 1.1"),
        (lambda: Problem({0: norm(), 1: [norm(), norm()]}), "dimensions differ"),
        (lambda: Problem({0: norm(), 1: stats.poisson(1)}), "discrete in some"),
        (lambda: Problem({0: norm(), 1: norm(0, -1)}), "out of range"),
        (lambda: Problem({0: norm(), 1: "norm"}), "not a density"),
        (lambda: Problem.named("twonrom"), "Did you mean 'twonorm'"),
        (lambda: Problem.named("xor").posterior([[1]]), "dimensions differ"),
        (lambda: Problem.mixture([norm(), norm()], [1, 1]), "sum to 1"),
    ],
)
def test_bad_problems(make, message):
    with pytest.raises(MinriskError, match=message):
        make()


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (
            'distribution = "multivariate_normal"\nmean = [0, 0]\ncov = [[1, 2], [2, 1]]',
            "'b'.*not positive definite",
        ),
        (
            'distribution = "multivariate_normal"\nmean = [0]\ncov = [[1, 0], [0, 1]]',
            "dimensions differ",
        ),
        ('distribution = "__import__"', "no distribution"),
        ('distribution = "describe"', "no distribution"),
        ('distribution = "norm"\nloc = "exit()"', "loc is not a number"),
        ('distribution = "norm"\nmean = 1', "cannot take its parameters"),
        ("mixture = 3", "not a list"),
        ("=", "not TOML"),
    ],
)
def test_bad_files(density, message, tmp_path):
    (tmp_path / "p.toml").write_text(f'[classes.a]\ndistribution = "norm"\n[classes.b]\n{density}')
    with pytest.raises(MinriskError, match=message):
        Problem.from_toml(tmp_path / "p.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 1_000_001, "over 1 MB"),
        ("nois = 0.1", "Did you mean 'noise'"),
        ("classes = 2", "no classes"),
        ("classes.a = { loc = 1 }", "Give `distribution`"),
    ],
    ids=range(4),
)
def test_refusals(tmp_path, text, cause):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(MinriskError, match=cause):
        Problem.from_toml(tmp_path / "p.toml")
