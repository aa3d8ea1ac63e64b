"""The Shapley values of each kind of term that a fitted model is a sum of."""
