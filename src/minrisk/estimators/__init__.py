"""The models as scikit-learn estimators. Only this package imports scikit-learn."""

from minrisk.estimators.old_pickles import register_old_paths

register_old_paths()
