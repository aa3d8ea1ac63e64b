"""Whole jobs, each written once for Python and the commands."""
