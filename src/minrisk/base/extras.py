"""Refuse a feature whose optional libraries are not installed."""

from importlib.util import find_spec

from minrisk.base.errors import MinriskError


def require_extra(feature: str, extra: str, *modules: str) -> None:
    """Raise an error that says how to install the `extra`, unless all its `modules` are there.

    The message begins with `feature`, such as "The server".
    """
    if not all(map(find_spec, modules)):
        raise MinriskError(
            f"{feature} needs the extra {extra!r}. Install minrisk again with [{extra}] after its "
            f'path or wheel. In a clone, that is: pip install ".[{extra}]"'
        )
