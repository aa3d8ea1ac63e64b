"""Thin scikit-learn faces. The only importer of scikit-learn."""
