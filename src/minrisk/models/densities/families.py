"""The kinds that a column can have, each named by its family's tag. A new one is listed here."""

from minrisk.models.densities.bernoulli import Bernoulli
from minrisk.models.densities.categorical import Categorical
from minrisk.models.densities.factor import Factor
from minrisk.models.densities.gaussian import Gaussian
from minrisk.models.densities.kernel_density import KernelDensity
from minrisk.models.densities.multinomial import Multinomial
from minrisk.models.densities.poisson import Poisson
from minrisk.models.densities.text import Text

_ALL = Gaussian, Categorical, Bernoulli, Poisson, Multinomial, KernelDensity, Text
FAMILIES: dict[str, type[Factor]] = {str(each.__struct_config__.tag): each for each in _ALL}
