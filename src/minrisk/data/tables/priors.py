"""Check the class shares that a user gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minrisk.base.arrays import Floats
from minrisk.base.errors import MinriskError, listed, quote, suggest
from minrisk.data.tables.frames import is_from
from minrisk.data.tables.labels import Label, plain


def priors_by_class(priors: Any, classes: Sequence[Label]) -> dict[Label, float]:
    """A share for every class, from a mapping or a sequence in the classes' order.

    A mapping may also name classes that have not arrived yet.
    """
    named = isinstance(priors, Mapping) or is_from(priors, "pandas", "Series")
    if named:
        priors = {plain(label): share for label, share in priors.items()}
    try:
        shares = np.array(list(priors.values() if named else priors), np.float64)
    except (TypeError, ValueError):
        raise MinriskError(
            f"The priors are {quote(priors)}. Give a mapping from each class to its share."
        ) from None
    if shares.ndim != 1 or (not named and len(shares) != len(classes)):
        raise MinriskError(
            f"There are {len(shares)} priors for {len(classes)} classes ({listed(classes)}). "
            "Give one for each class, best as a mapping from class to share."
        )
    given = dict(zip(priors if named else classes, shares.tolist()))
    if lacking := [label for label in classes if label not in given]:
        _refuse_unknown(given, classes)
        raise MinriskError(f"No prior is given for {listed(lacking)}. Give one for each class.")
    if not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-5:
        raise MinriskError(
            f"The priors are {listed(shares)}, which sum to {shares.sum():g}. Give shares that are "
            "not negative and sum to 1."
        )
    return given


def shares_of(priors: Any, classes: Sequence[Label]) -> Floats:
    """The priors of exactly these classes, in their order."""
    given = priors_by_class(priors, classes)
    _refuse_unknown(given, classes)
    shares = np.array([given[label] for label in classes])
    return np.asarray(shares / shares.sum())


def _refuse_unknown(given: dict[Label, float], classes: Sequence[Label]) -> None:
    for label in given:
        if label not in classes:
            raise MinriskError(
                f"The priors name {quote(label)}, which is not a class. {suggest(label, classes)}"
            )
