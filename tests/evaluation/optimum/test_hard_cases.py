"""Problems that could get a wrong value, no value, or only a sampled one."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.stats import laplace, norm

from minrisk import MinriskError, Problem, gap_of_predictions
from tests.support import assert_close


def table(*masses):
    return stats.rv_discrete(values=([0.1, 0.25], masses))


def overlap(first, second, low, high):
    return integrate.quad(lambda x: min(first.pdf(x), second.pdf(x)), low, high, limit=500)[0] / 2


@pytest.mark.parametrize(("spread", "prior"), [(1e5, 0.5), (1e5, 2e-5), (1e3, 0.5)])
def test_one_normal_far_narrower_than_the_other(spread, prior):
    edge = np.sqrt(2 * np.log(prior * spread / (1 - prior)) / (1 - spread**-2))
    expected = prior * 2 * norm.sf(edge) + (1 - prior) * (2 * norm.cdf(edge / spread) - 1)
    problem = Problem({0: [norm(), norm()], 1: [norm(0, spread), norm()]}, [prior, 1 - prior])
    assert_close(problem.bayes_error().value, expected, 1e-6)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([laplace(0), norm()], [laplace(1.3), norm()], np.exp(-0.65) / 2),
        ([stats.uniform(), stats.expon()], [stats.uniform(), stats.expon(0, 2)], 0.375),
        (table(0.3, 0.7), table(0.6, 0.4), 0.35),
        (stats.vonmises(1), stats.uniform(4, 6), 0.0),
        (stats.vonmises(2, 3), stats.vonmises(2), None),
        (stats.norminvgauss(1, 0.5), norm(), None),
    ],
)
def test_exact_values(first, second, expected):
    if expected is None:
        reach = np.pi if first.dist.name == "vonmises" else 12
        expected = overlap(first, second, -reach, reach)
    found = Problem({0: first, 1: second}).bayes_error()
    assert found.method != "monte carlo"
    assert_close(found.value, expected, 1e-6)


def test_a_heavy_discrete_tail_is_sampled():
    found = Problem({0: stats.zipf(2), 1: stats.zipf(3)}).bayes_error(standard_error=1e-3)
    expected = (1 / special.zeta(2) + 1 - 1 / special.zeta(3)) / 2
    assert_close(found.value, expected, 4 * found.standard_error)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Problem({0: stats.poisson(2, 0.1), 1: stats.poisson(3)}), "is a fraction"),
        (lambda: Problem({0: stats.vonmises(2, 0, 3), 1: norm()}), "Leave out its scale"),
        (lambda: Problem({0: stats.multinomial([3, 4], [0.5, 0.5]), 1: norm()}), "not a density"),
        (lambda: Problem.mixture(norm()), "Give a list"),
        (lambda: Problem.named("xor").curve(1, seed=-1), "seed"),
        (lambda: gap_of_predictions("xor", [[0, 0]] * 2, [0, 1]), "Give a Problem"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(MinriskError, match=message):
        call()


def test_a_file_s_multinomial_must_sum_to_one(tmp_path):
    path = tmp_path / "counts.toml"
    path.write_text('[classes.a]\ndistribution = "multinomial"\nn = 3\np = [0.5, 0.2, 0.1]\n')
    with pytest.raises(MinriskError, match=r"p sums to 0\.8"):
        Problem.from_toml(path)
