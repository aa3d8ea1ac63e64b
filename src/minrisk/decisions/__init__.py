"""Costs and posteriors in, actions out."""
