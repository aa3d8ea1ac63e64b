"""Hot loops on plain arrays, each with a NumPy twin. The only importer of Numba."""
