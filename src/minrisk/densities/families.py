"""The kinds that a column can have. A new family is one file, and one line here."""

from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.categorical import Categorical
from minrisk.densities.factor import Factor
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.kernel_density import KernelDensity
from minrisk.densities.multinomial import Multinomial
from minrisk.densities.poisson import Poisson
from minrisk.densities.text import Text

FAMILIES: dict[str, type[Factor]] = {
    "gaussian": Gaussian,
    "categorical": Categorical,
    "bernoulli": Bernoulli,
    "poisson": Poisson,
    "multinomial": Multinomial,
    "kernel": KernelDensity,
    "text": Text,
}
