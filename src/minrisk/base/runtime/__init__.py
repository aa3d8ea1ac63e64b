"""Threads, forks, and the choice between compiled loops and NumPy."""
