"""Look inside a predictor: what it holds, and how it arrives at the decision for a row."""
