"""Confidence intervals, and the ways of sampling rows that they allow for."""
