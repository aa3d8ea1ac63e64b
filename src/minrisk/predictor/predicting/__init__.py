"""Predict: open new rows, check and score them, and decide each one."""
