"""Bayes classification: from a table to the decision with the least expected cost."""

__version__ = "0.3.0"


def __getattr__(name: str) -> object:
    """Import a name of __init__.pyi on its first use, as scikit-learn takes a second to start.

    That file is not read before then, as even this would slow a mail's delivery by a twelfth.
    """
    import lazy_loader

    find, _, names = lazy_loader.attach_stub(__name__, __file__)
    globals().update(__getattr__=find, __all__=names)
    return names if name == "__all__" else find(name)


def __dir__() -> list[str]:
    """Return the public names."""
    from minrisk import __all__

    return list(__all__)
