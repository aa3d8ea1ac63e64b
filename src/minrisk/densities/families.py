"""The kinds that a column can have. A new family is one file, and one line here."""

from minrisk.densities import (
    bernoulli,
    categorical,
    gaussian,
    kernel_density,
    multinomial,
    poisson,
    text,
)
from minrisk.densities.factor import Factor

FAMILIES: dict[str, type[Factor]] = {
    "gaussian": gaussian.Gaussian,
    "categorical": categorical.Categorical,
    "bernoulli": bernoulli.Bernoulli,
    "poisson": poisson.Poisson,
    "multinomial": multinomial.Multinomial,
    "kernel": kernel_density.KernelDensity,
    "text": text.Text,
}
