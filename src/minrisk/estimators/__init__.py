"""Thin scikit-learn faces. The only importer of scikit-learn."""

from minrisk.estimators import compatibility as compatibility
