"""Two or more classifiers on the same rows: paired tests, and the verdict."""
