"""Hot loops on plain arrays, each with a NumPy twin."""
