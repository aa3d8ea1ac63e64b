"""Compiled loops over codes and hashes. `minrisk.models.kernels` has the rules for a kernel."""
