"""Fit any of the models to rows, and predict rows that it did not see."""
