"""The formulas of the figures, from decisions, from a ranking and from probabilities."""
