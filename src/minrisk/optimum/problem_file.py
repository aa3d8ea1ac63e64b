"""A problem in TOML. It can name SciPy distributions and give them numbers, and nothing else."""

import os
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from minrisk.errors import MinriskError, quote, suggest
from minrisk.optimum.laws import Law, Normal, as_law, mixture_of

_MOST_BYTES = 1_000_000
_JOINT = ("multivariate_normal", "multivariate_t", "multinomial")
_FORMS = ("distribution", "independent", "mixture")


def read_problem(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of `Problem`."""
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise MinriskError(f"{path} is over 1 MB. Define so large a problem in Python.")
        return _arguments(tomllib.loads(data.decode("utf-8-sig")))
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MinriskError(f"{path} is not TOML in UTF-8 ({error}). Correct it.") from None


def _arguments(document: dict[str, Any]) -> dict[str, Any]:
    for key in document.keys() - {"classes", "noise"}:
        raise MinriskError(f"A problem has no {quote(key)}. {suggest(key, ['classes', 'noise'])}")
    classes = document.get("classes")
    if not isinstance(classes, dict) or not all(isinstance(c, dict) for c in classes.values()):
        raise MinriskError("The problem has no classes. Give a table [classes.NAME] for each.")
    priors = {name: table.pop("prior") for name, table in classes.items() if "prior" in table}
    densities = {}
    for name, table in classes.items():
        try:
            densities[name] = _law(table)
        except MinriskError as error:
            raise MinriskError(f"Class {quote(name)}: {error}") from None
    return {"densities": densities, "priors": priors or None, "noise": document.get("noise", 0)}


def _law(table: dict[str, Any]) -> Law:
    forms = [form for form in _FORMS if form in table]
    if len(forms) != 1 or (forms != ["distribution"] and len(table) > 1):
        raise MinriskError(
            f"A density has the keys {quote(list(table))}. Give `distribution` with its "
            "parameters, or else just a list `independent` or `mixture`."
        )
    content = table.pop(forms[0])
    if forms == ["distribution"]:
        return _distribution(content, table)
    is_list = isinstance(content, list) and all(isinstance(part, dict) for part in content)
    if not is_list or not content:
        raise MinriskError(
            f"`{forms[0]}` is not a list of densities. Give one, as [{{...}}, {{...}}]."
        )
    if forms == ["independent"]:
        return as_law([_law(part) for part in content])
    weights = [part.pop("weight") for part in content if "weight" in part]
    return mixture_of([_law(part) for part in content], weights or None)


def _distribution(name: object, parameters: dict[str, Any]) -> Law:
    univariate = stats.rv_continuous | stats.rv_discrete
    everything: dict[str, Any] = vars(stats)
    families = {k: v for k, v in everything.items() if isinstance(v, univariate) or k in _JOINT}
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
            if not abs(shares.sum() - 1) <= 1e-5:  # SciPy would change the last to make up for it
                raise ValueError(f"p sums to {shares.sum():g}, not 1")
            parameters["p"] = shares / shares.sum()
        return as_law(families[name](**parameters))
    except MinriskError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).replace("_parse_args() ", "")
        raise MinriskError(
            f"{name} cannot take its parameters ({cause}). See SciPy's docs."
        ) from None
