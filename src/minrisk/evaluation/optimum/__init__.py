"""The Bayes error: exact for problems with known densities, and bounded for real data."""
