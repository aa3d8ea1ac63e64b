"""Where the densities of a problem come from: the classic problems by name, and TOML files.

A file can name SciPy distributions and give them numbers, and nothing else.
"""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from minrisk.base import formatting
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.data.tables.labels import Label
from minrisk.evaluation.optimum.distributions import (
    SUM_TOLERANCE,
    Distribution,
    NoisySegment,
    Normal,
    as_distribution,
    mixture_of,
)

Densities: TypeAlias = dict[Label, object]
_TomlTable: TypeAlias = dict[str, Any]

# The mean of one class in Breiman's twonorm, which lies 2 standard deviations from the origin.
_TWONORM_MEAN = np.full(20, 2 / np.sqrt(20))
# The lit segments of each digit on a seven-segment display.
_SEGMENTS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"

_MOST_FILE_BYTES = 1_000_000
_MULTIVARIATE_FAMILIES = ("multivariate_normal", "multivariate_t", "multinomial")
# A density in a file has exactly one of these keys.
_FORMS = ("distribution", "independent", "mixture")


def _diagonal_normal(mean: ArrayLike, variance: ArrayLike = 1.0) -> Normal:
    """Return the normal distribution whose columns are independent."""
    return Normal(mean, np.diag(np.broadcast_to(variance, np.shape(mean))))


def _flowers() -> Densities:
    """Return two normal classes in a plane, with different covariances."""
    return {
        "blue": Normal([5.8, 2.6], [[0.5, 0.2], [0.2, 0.3]]),
        "green": Normal([4.6, 3.0], [[0.9, -0.35], [-0.35, 0.5]]),
    }


def _xor() -> Densities:
    """Return the densities in which each class has two opposite corners of a square."""
    return {
        0: mixture_of([_diagonal_normal([-1, -1], 0.25), _diagonal_normal([1, 1], 0.25)]),
        1: mixture_of([_diagonal_normal([-1, 1], 0.25), _diagonal_normal([1, -1], 0.25)]),
    }


def _twonorm() -> Densities:
    """Return two standard normal classes with opposite means."""
    return {0: _diagonal_normal(_TWONORM_MEAN), 1: _diagonal_normal(-_TWONORM_MEAN)}


def _ringnorm(inner_mean: ArrayLike) -> Densities:
    """Return a narrow normal class inside a wide one, in 20 dimensions."""
    return {0: _diagonal_normal(np.zeros(20), 4.0), 1: _diagonal_normal(inner_mean)}


def _threenorm() -> Densities:
    """Return the mixture of twonorm's classes, against a third normal."""
    alternating_signs = (-1) ** np.arange(20)
    return {
        0: mixture_of(list(_twonorm().values())),
        1: _diagonal_normal(_TWONORM_MEAN * alternating_signs),
    }


def _waveform() -> Densities:
    """In Breiman's problem, each class is a random blend of two of three triangles."""
    positions = np.arange(1, 22)
    left, middle, right = (np.maximum(6.0 - np.abs(positions - top), 0) for top in (7, 11, 15))
    return {
        0: NoisySegment(left, right),
        1: NoisySegment(left, middle),
        2: NoisySegment(right, middle),
    }


def _led7() -> Densities:
    """In Breiman's problem, each of a digit's seven segments is wrong one time in ten."""
    lamps = {"0": stats.bernoulli(0.1), "1": stats.bernoulli(0.9)}
    return {digit: [lamps[on] for on in lit] for digit, lit in enumerate(_SEGMENTS.split())}


def _fukunaga(mean: ArrayLike, variance: ArrayLike) -> Densities:
    """In Fukunaga's problems, the first class is a standard normal in eight dimensions."""
    return {0: _diagonal_normal(np.zeros(8)), 1: _diagonal_normal(mean, variance)}


NAMED: dict[str, Callable[[], Densities]] = {
    "flowers": _flowers,
    "xor": _xor,
    "twonorm": _twonorm,
    "ringnorm": lambda: _ringnorm(_TWONORM_MEAN / 2),
    "ringnorm-delve": lambda: _ringnorm(_TWONORM_MEAN),
    "threenorm": _threenorm,
    "waveform": _waveform,
    "led7": _led7,
    "fukunaga-i-i": lambda: _fukunaga(mean=2.56 * np.eye(8)[0], variance=1.0),
    "fukunaga-i-4i": lambda: _fukunaga(mean=np.zeros(8), variance=4.0),
    "fukunaga-i-lambda": lambda: _fukunaga(
        mean=[3.86, 3.10, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01],
        variance=[8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73],
    ),
}
"""The classic problems. All have equal priors."""


@dataclass(frozen=True)
class ProblemFile:
    """What a problem file states. `Problem` checks the priors and the noise."""

    densities: dict[str, Distribution]
    priors: dict[str, float] | None
    noise: int


def read_problem(path: str | os.PathLike[str]) -> ProblemFile:
    """Read a problem from a TOML file."""
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(_MOST_FILE_BYTES + 1)
        if len(data) > _MOST_FILE_BYTES:
            raise MinriskError(f"{path} is over 1 MB. Define so large a problem in Python.")
        return _parse_problem(tomllib.loads(data.decode("utf-8-sig")))
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MinriskError(f"{path} is not TOML in UTF-8 ({error}). Correct it.") from None


def _parse_problem(document: _TomlTable) -> ProblemFile:
    """Return the problem that a TOML document defines, or refuse it."""
    allowed = ["classes", "noise"]
    for key in document:
        if key not in allowed:
            raise MinriskError(f"A problem has no {quote(key)}. {suggest(key, allowed)}")
    classes = document.get("classes")
    if not isinstance(classes, dict) or not all(isinstance(c, dict) for c in classes.values()):
        raise MinriskError("The problem has no classes. Give a table [classes.NAME] for each.")
    priors = {name: table.pop("prior") for name, table in classes.items() if "prior" in table}
    densities = {}
    for name, table in classes.items():
        try:
            densities[name] = _parse_density(table)
        except MinriskError as error:
            raise MinriskError(f"Class {quote(name)}: {error}") from None
    return ProblemFile(densities, priors=priors or None, noise=document.get("noise", 0))


def _parse_density(table: _TomlTable) -> Distribution:
    """Return the distribution that a TOML table defines, or refuse it."""
    forms = [form for form in _FORMS if form in table]
    if len(forms) != 1 or (forms != ["distribution"] and len(table) > 1):
        raise MinriskError(
            f"A density has the keys {quote(list(table))}. Give `distribution` with its "
            "parameters, or else just a list `independent` or `mixture`."
        )
    form = forms[0]
    content = table.pop(form)
    if form == "distribution":
        return _parse_family(content, parameters=table)
    is_list = isinstance(content, list) and all(isinstance(part, dict) for part in content)
    if not is_list or not content:
        raise MinriskError(f"`{form}` is not a list of densities. Give one, as [{{...}}, {{...}}].")
    if form == "independent":
        return as_distribution([_parse_density(part) for part in content])
    weights = [part.pop("weight") for part in content if "weight" in part]
    return mixture_of([_parse_density(part) for part in content], weights or None)


def _parse_family(name: object, parameters: _TomlTable) -> Distribution:
    """Return the member of SciPy's family `name` that has these parameters."""
    families: dict[str, Any] = {
        key: family
        for key, family in vars(stats).items()
        if key in _MULTIVARIATE_FAMILIES
        or isinstance(family, stats.rv_continuous | stats.rv_discrete)
    }
    if not isinstance(name, str) or name not in families:
        raise MinriskError(f"There is no distribution {quote(name)}. {suggest(name, families)}")
    try:
        for key, value in parameters.items():
            if np.asarray(value).dtype.kind not in "iuf":
                raise ValueError(f"{key} is not a number or a list of numbers")
        if name == "multivariate_normal" and parameters.keys() == {"mean", "cov"}:
            covariance = np.asarray(parameters["cov"])
            size = np.size(parameters["mean"])
            if covariance.shape in ((), (size,)):  # variances, as SciPy takes them
                covariance = covariance * np.eye(size)
            return Normal(parameters["mean"], covariance)
        if name == "multinomial" and "p" in parameters:
            shares = np.asarray(parameters["p"], np.float64)
            # SciPy would change the last share to make up for a wrong sum.
            if not abs(shares.sum() - 1) <= SUM_TOLERANCE:
                raise ValueError(f"p sums to {formatting.number(shares.sum())}, not 1")
            parameters["p"] = shares / shares.sum()
        return as_distribution(families[name](**parameters))
    except MinriskError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).replace("_parse_args() ", "")
        raise MinriskError(
            f"{name} cannot take its parameters ({cause}). See SciPy's docs."
        ) from None
