"""Read a problem from a TOML file, which can only name SciPy's distributions and give numbers."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

from minrisk.base import formatting
from minrisk.base.errors import MinriskError, quote, suggest
from minrisk.evaluation.optimum.distributions import (
    SUM_TOLERANCE,
    Distribution,
    Normal,
    as_distribution,
    mixture_of,
)

_TomlTable: TypeAlias = dict[str, Any]

_MOST_FILE_BYTES = 1_000_000
_MULTIVARIATE_FAMILIES = ("multivariate_normal", "multivariate_t", "multinomial")
# A density in a file has exactly one of these keys.
_FORMS = ("distribution", "independent", "mixture")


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
