"""Bayes classification: from a table to the decision with the least expected cost."""

import lazy_loader

__version__ = "0.1.0"

# The names of __init__.pyi, each imported on first use: scikit-learn alone takes a second to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
