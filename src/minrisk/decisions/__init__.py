"""Turn posterior probabilities into actions, by costs or by a threshold."""
