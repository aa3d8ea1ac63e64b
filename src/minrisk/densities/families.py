"""The kinds that a column can have, each named by its family's tag. A new one is listed here."""

from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.categorical import Categorical
from minrisk.densities.factor import Factor
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.kernel_density import KernelDensity
from minrisk.densities.multinomial import Multinomial
from minrisk.densities.poisson import Poisson
from minrisk.densities.text import Text

_ALL = Gaussian, Categorical, Bernoulli, Poisson, Multinomial, KernelDensity, Text
FAMILIES: dict[str, type[Factor]] = {str(each.__struct_config__.tag): each for each in _ALL}
